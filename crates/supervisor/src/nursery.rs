//! The small process that forks supervisors, and ends whatever a killed one leaves behind.

use std::backtrace::Backtrace;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags};
use nix::sys::prctl;
use nix::sys::socket::{AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair};
use nix::unistd::{self, Pid};

use crate::system::{self, Waiter};
use crate::{Folder, family, serve};

const SWEEP_AGAIN: Duration = Duration::from_millis(200);

/// The agent's hold on its nursery. Once this is dropped, the nursery ends with the last of its supervisors.
pub struct Nursery {
    program: Command,
    process: Child,
    socket: OwnedFd,
}

impl Nursery {
    /// `program` is one that calls [`main`].
    pub fn start(mut program: Command) -> io::Result<Nursery> {
        let (process, socket) = run(&mut program)?;
        Ok(Nursery { program, process, socket })
    }

    /// Makes the folder and a supervisor for it. Orders may be sent at once; if the fork fails, the stream ends.
    pub fn supervisor(&mut self, folder: &Folder) -> io::Result<UnixStream> {
        if self.process.try_wait()?.is_some() {
            (self.process, self.socket) = run(&mut self.program)?;
        }
        let (listener, stream, door) = folder.create()?;
        let path = [IoSlice::new(folder.path().as_os_str().as_bytes())];
        let rights = [ControlMessage::ScmRights(&[listener.as_raw_fd(), door.as_raw_fd()])];
        sendmsg::<()>(self.socket.as_raw_fd(), &path, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
        Ok(stream)
    }
}

fn run(program: &mut Command) -> io::Result<(Child, OwnedFd)> {
    if !std::fs::exists("/proc/thread-self/children")? {
        return Err(io::Error::other("a job's processes cannot be found: use a kernel with CONFIG_PROC_CHILDREN"));
    }
    let (ours, theirs) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
    // It outlives the agent, and so must not hold a pipe that someone reads to its end.
    let process = program.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    program.stdin(Stdio::null());
    Ok((process?, ours))
}

/// The nursery's program. Its standard input is the agent's socket.
pub fn main(_arguments: Vec<OsString>) -> ExitCode {
    match serve_agent() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("drover supervisor: {error}; only slurmd starts this program");
            ExitCode::FAILURE
        }
    }
}

fn serve_agent() -> io::Result<()> {
    system::start_clean()?;
    unistd::setsid()?;
    unistd::chdir("/")?;
    prctl::set_name(c"drover-nursery")?;
    prctl::set_child_subreaper(true)?;
    let mut agent = Some(io::stdin().as_fd().try_clone_to_owned()?);
    unistd::dup2_stdin(File::open("/dev/null")?)?;

    let waiter = Waiter::new()?;
    let mut supervisors = BTreeSet::new();
    let mut sweep_at = None;
    loop {
        let watched = agent.iter().map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN));
        let woken = waiter.wait(watched.collect(), sweep_at)?;
        if let Some(socket) = agent.as_ref().filter(|socket| woken.is_ready(socket.as_fd())) {
            match system::receive(socket.as_fd())? {
                Some((path, [listener, door])) => supervisors.extend(system::fork(|| {
                    agent = None;
                    supervise(&Folder::at(OsString::from_vec(path).into()), listener, door, &waiter)
                })),
                None => agent = None,
            }
        }
        let mut orphans = sweep_at.is_some();
        let any_left = system::reap(|child| orphans |= !(supervisors.remove(&child.pid()) && child.exit.is_success()));
        if !any_left && agent.is_none() {
            return Ok(());
        }
        sweep_at = (orphans && kill_orphans(&supervisors)).then(|| Instant::now() + SWEEP_AGAIN);
    }
}

/// A supervisor has no log, so it leaves the cause of its own failure for the agent.
fn supervise(folder: &Folder, listener: OwnedFd, door: OwnedFd, waiter: &Waiter) -> io::Result<()> {
    let own = folder.clone();
    std::panic::set_hook(Box::new(move |panic| {
        own.leave_last_words(&format!("{panic}\n{}", Backtrace::force_capture()))
    }));
    let served = serve::serve(folder.clone(), listener.into(), door, waiter);
    served.inspect_err(|error| folder.leave_last_words(&error.to_string()))
}

/// Says whether there were any.
fn kill_orphans(supervisors: &BTreeSet<Pid>) -> bool {
    let mut orphans = family::children(Pid::this());
    orphans.retain(|child| !supervisors.contains(child));
    let doomed = family::with_descendants(orphans);
    doomed.iter().for_each(|&process| system::signal(process, libc::SIGKILL));
    !doomed.is_empty()
}
