//! A command's one worker, which holds `cli_filter.lua` from before the options are applied until after the submit.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use drover_model::Text;
use drover_wire::frame;

use super::{Answer, Call, FromWorker, Site, ToWorker, fate};
use crate::kill_group;

/// Longer than the controller allows, since only the script's own user waits.
const DEADLINE: Duration = Duration::from_secs(30);
const FUNCTIONS: [&str; 3] = ["slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit"];

/// Each error is a sentence that names the script.
pub struct Session {
    path: PathBuf,
    child: Child,
    socket: UnixStream,
}

impl Session {
    /// Returns what loading the script gave, too.
    pub fn open(path: &Path, cluster: Text) -> Result<(Session, Answer), String> {
        let start = || {
            let source = std::fs::read(path)?;
            let (mut command, mut socket) = super::worker(path)?;
            socket.set_read_timeout(Some(DEADLINE))?;
            frame::write(&mut socket, &ToWorker::Site(Site { cluster, ..Site::default() }))?;
            io::Result::Ok((Session { path: path.to_owned(), child: command.spawn()?, socket }, source))
        };
        let (mut session, source) = start().map_err(|error| format!("cannot run {}: {error}", path.display()))?;
        let answer =
            session.ask(&ToWorker::Load { source: source.into(), functions: FUNCTIONS.map(Text::from).into() })?;
        Ok((session, answer))
    }

    pub fn call(&mut self, call: Call) -> Result<Answer, String> {
        self.ask(&ToWorker::Call { call, stamp: None })
    }

    fn ask(&mut self, message: &ToWorker) -> Result<Answer, String> {
        let late = match frame::write(&mut self.socket, message).and_then(|()| frame::read(&mut self.socket)) {
            Ok(FromWorker::Answered(answer)) => return Ok(*answer),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Some(DEADLINE.as_secs()),
            _ => None,
        };
        kill_group(matches!(self.child.try_wait(), Ok(None)).then(|| self.child.id()));
        Err(format!("{} {}", self.path.display(), fate(self.child.wait(), late)))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The worker is idle or dead. An idle one ends when its socket does, and closes the script's files first.
        let _ = self.socket.shutdown(std::net::Shutdown::Both).and_then(|()| self.child.wait());
    }
}
