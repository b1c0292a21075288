//! The worker process that runs `job_submit.lua` and `cli_filter.lua`. No daemon and no command runs Lua itself.

mod cli_filter;
mod codes;
mod fields;
mod job_submit;
mod json;
mod records;
mod script;
mod spelling;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use drover_hooks::lua::{FromWorker, ToWorker};
use drover_model::{Digest, limits};
use drover_wire::frame;
use nix::sys::signal::Signal;

use crate::script::Script;

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let path = arguments.into_iter().next().map(PathBuf::from).unwrap_or_default();
    match serve(&path) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

fn serve(path: &Path) -> io::Result<()> {
    // A script that loops does not notice that its socket has closed.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    let asking = socket.try_clone()?;
    let jobs = move |from, most| {
        frame::write(&mut &asking, &FromWorker::Jobs { from, most })?;
        match frame::read(&mut &asking)? {
            ToWorker::Jobs(jobs) => Ok(jobs),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    };
    let mut script = Script::new(path, jobs).map_err(|error| io::Error::other(error.to_string()))?;
    let mut messages = BufReader::with_capacity(64 << 10, &socket);
    loop {
        let reply = match frame::read(&mut messages)? {
            ToWorker::Site(site) => {
                script.set_site(site).map_err(|error| io::Error::other(error.to_string()))?;
                continue;
            }
            ToWorker::Load { source, functions } => FromWorker::Answered(script.load(&source, &functions).into()),
            ToWorker::Call { call, stamp } => match stamp.and_then(|known| changed(path, known)) {
                Some(changed) => changed,
                None => FromWorker::Answered(script.call(call).into()),
            },
            ToWorker::Jobs(_) => return Err(io::ErrorKind::InvalidData.into()),
        };
        frame::write(&mut &socket, &reply)?;
    }
}

fn changed(path: &Path, known: Digest) -> Option<FromWorker> {
    let facts = fs::metadata(path)
        .map(|file| [file.ino().cast_signed(), file.size().cast_signed(), file.ctime(), file.ctime_nsec()]);
    let stamp = Digest::of(facts.unwrap_or_default().map(i64::to_le_bytes).as_flattened());
    (stamp != known).then(|| {
        let source = drover_commands::values::read_file(path, limits::DEFAULT_SCRIPT_BYTES);
        let source = source.map(Into::into).map_err(|error| format!("cannot be read: {error}").into());
        FromWorker::Changed { stamp, source }
    })
}
