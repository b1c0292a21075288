//! What a copy of the supervisor does as the job's user, where it may wait on the user's files and programs.

use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use drover_model::environment::{assignment, name_of};
use drover_model::{Bytes, limits};
use drover_tree::launch;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use crate::last_line;
use crate::recipe::Program;
use crate::system::Waiter;
use crate::task::{overlay, variable};

/// How long one task prolog or epilog may run.
pub const HOOK_PATIENCE: Duration = Duration::from_secs(300);

pub enum Chore {
    /// Run these, and then the task with the variables that they set.
    Prologs(Vec<Bytes>),
    /// Run these, after the task of this process id.
    Epilogs(Vec<Bytes>, Pid),
    /// Copy the input to the output, with this before each line.
    Label(String),
    /// Write the input to a file.
    Receive(launch::File),
}

impl Chore {
    /// The status to exit with, unless the program is to run now.
    pub fn run(&self, program: Option<&mut Program>) -> Option<u8> {
        let done = match (self, program) {
            (Chore::Prologs(hooks), Some(program)) => match hooks.iter().try_for_each(|hook| prolog(hook, program)) {
                Ok(()) => return None,
                failed => failed,
            },
            (Chore::Epilogs(hooks, task), Some(program)) => {
                let outcomes: Vec<_> =
                    hooks.iter().map(|hook| run_hook(hook, "epilog_task", program, *task, Stdio::null())).collect();
                outcomes.into_iter().collect()
            }
            (Chore::Prologs(_) | Chore::Epilogs(..), None) => Ok(()),
            (Chore::Label(label), _) => copy_labelled(label),
            (Chore::Receive(file), _) => {
                // The sender prints this behind the node's name.
                let received = receive(file).inspect_err(|error| eprintln!("cannot write {}: {error}", file.path));
                return Some(received.is_err().into());
            }
        };
        Some(done.inspect_err(|error| eprint!("{}", last_line::error(&error.to_string()))).is_err().into())
    }
}

fn prolog(hook: &Bytes, program: &mut Program) -> io::Result<()> {
    let output = File::from(memfd_create(c"prolog", MFdFlags::MFD_CLOEXEC)?);
    run_hook(hook, "prolog_task", program, Pid::this(), output.try_clone()?.into())
        .map_err(|error| io::Error::other(format!("TaskProlog failed: {error}")))?;
    io::Seek::rewind(&mut &output)?;
    for line in io::BufReader::new(output.take(limits::ENVIRONMENT_BYTES as u64)).split(b'\n') {
        let line = line?;
        let line = line.trim_ascii_start();
        let change = if let Some(text) = line.strip_prefix(b"print ") {
            io::stdout().write_all(&[text, b"\n"].concat())?;
            continue;
        } else if let Some((name, value)) = line.strip_prefix(b"export ").and_then(assignment) {
            [name.trim_ascii(), b"=", value].concat()
        } else if let Some(name) = line.strip_prefix(b"unset ") {
            name_of(name).trim_ascii().to_vec()
        } else {
            continue;
        };
        let changed: Vec<_> = overlay(program.variables(), [&change[..]].into_iter()).map(<[u8]>::to_vec).collect();
        program.set_variables(changed.iter().map(|entry| &entry[..]));
    }
    Ok(())
}

fn run_hook(hook: &Bytes, context: &str, program: &Program, task: Pid, output: Stdio) -> io::Result<()> {
    let failed = |cause: &dyn std::fmt::Display| io::Error::other(format!("{hook}: {cause}"));
    let own = variable("SLURM_TASK_PID", task);
    let variables = program.variables().chain([&own[..]]).filter_map(assignment);
    let variables = variables.map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)));
    let mut command = Command::new(Path::new(".").join(Path::new(hook)));
    command.env_clear().envs(variables).env("SLURM_SCRIPT_CONTEXT", context).stdin(Stdio::null()).stdout(output);
    let mut process = command.spawn().map_err(|error| failed(&error))?;

    let deadline = Instant::now() + HOOK_PATIENCE;
    let ended = SigSet::from(Signal::SIGCHLD);
    ended.thread_block()?;
    let waiter = Waiter::new()?;
    while process.try_wait()?.is_none() && Instant::now() < deadline {
        waiter.wait(Vec::new(), Some(deadline))?;
    }
    ended.thread_unblock()?;
    match process.try_wait()? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(failed(&status)),
        None => process.kill().and(Err(failed(&format_args!("it ran for over {} s", HOOK_PATIENCE.as_secs())))),
    }
}

/// Each write is whole lines, so tasks can share the file.
fn copy_labelled(label: &str) -> io::Result<()> {
    const LONGEST_LINE: u64 = 64 << 10;
    // Signals that are meant for the tasks must not cost their last words.
    SigSet::all().thread_block()?;
    let mut input = io::BufReader::new(io::stdin().lock());
    let mut output = BufWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let mut line = Vec::from(label);
    while (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        output.write_all(&line)?;
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line = if line.ends_with(b"\n") { label.into() } else { Vec::new() };
    }
    output.flush()
}

/// The file appears whole or not at all, so nodes that share a file system cannot mix their copies.
fn receive(file: &launch::File) -> io::Result<()> {
    let path = Path::new(&file.path);
    if !file.replace && path.symlink_metadata().is_ok() {
        return Err(nix::Error::EEXIST.into());
    }
    if let Some(folder) = path.parent().filter(|_| file.makes_folder) {
        fs::create_dir_all(folder)?;
    }
    let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    let draft = path.with_file_name(format!(".sbcast-{}-{nanos}", process::id()));
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let mut fill = || {
        let size = io::copy(&mut io::stdin().lock(), &mut copy)?;
        if size != file.size {
            return Err(io::Error::other(format!("{size} of its {} bytes arrived", file.size)));
        }
        copy.set_permissions(PermissionsExt::from_mode(file.mode & 0o777))?;
        if let Some((accessed, changed)) = file.times {
            let time = |seconds: i64| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.max(0) as u64);
            copy.set_times(FileTimes::new().set_accessed(time(accessed)).set_modified(time(changed)))?;
        }
        copy.sync_data()?;
        fs::rename(&draft, path)
    };
    fill().inspect_err(|_| drop(fs::remove_file(&draft)))
}
