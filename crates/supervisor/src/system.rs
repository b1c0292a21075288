//! The system calls of a supervisor that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::Instant;
use std::{fs, mem};

use drover_model::step::Exit;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{ForkResult, Pid};
use syscalls::{Sysno, syscall};

/// The size of the kernel's signal set, in bytes.
pub const SIGNAL_SET: usize = 8;

/// Sheds what the agent was started with, which every task would inherit: ignored signals and open descriptors.
/// Call it before any file is opened.
pub fn start_clean() -> io::Result<()> {
    let default_action = [0u64; 4];
    for signal in 1..=8 * SIGNAL_SET {
        // SAFETY: zeros are the kernel's `sigaction` for the default action. It refuses SIGKILL and SIGSTOP, harmlessly.
        let _ = unsafe { syscall!(Sysno::rt_sigaction, signal, default_action.as_ptr(), 0, SIGNAL_SET) };
    }
    (Signal::SIGCHLD | Signal::SIGPIPE).thread_set_mask()?;
    let names = fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let open: Vec<RawFd> = names.filter_map(|name| name.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed already.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Runs `life` in a copy of this process, which then exits. Neither a nursery nor a supervisor ever starts a thread.
pub fn fork(life: impl FnOnce() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: this process has one thread, so no lock is held in the copy.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let failed = !matches!(panic::catch_unwind(AssertUnwindSafe(life)), Ok(Ok(())));
            // SAFETY: ends the copy without running the original's exit handlers.
            unsafe { libc::_exit(failed.into()) }
        }
    }
}

/// A path and the descriptor sent with it; `None` once the sender has hung up.
pub fn receive(socket: BorrowedFd) -> io::Result<Option<(PathBuf, OwnedFd)>> {
    let mut path = vec![0; libc::PATH_MAX as usize];
    let mut space = nix::cmsg_space!(RawFd);
    let mut parts = [IoSliceMut::new(&mut path)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let Some(ControlMessageOwned::ScmRights(sent)) = message.cmsgs()?.next() else { return Ok(None) };
    // SAFETY: the kernel has just made this descriptor, and nothing else knows of it.
    let descriptor = sent.first().map(|&raw| unsafe { OwnedFd::from_raw_fd(raw) });
    let length = message.bytes;
    path.truncate(length);
    Ok(descriptor.map(|descriptor| (OsString::from_vec(path).into(), descriptor)))
}

/// Takes a number, since real-time signals have no `Signal`. A process that is gone needs none.
pub fn signal(process: Pid, signal: i32) {
    // SAFETY: no memory is passed.
    unsafe { libc::kill(process.as_raw(), signal) };
}

/// The proof that a child is gone, which only [`reap`] gives.
pub struct Reaped {
    pid: Pid,
    pub exit: Exit,
    pub usage: libc::rusage,
}

impl Reaped {
    pub fn pid(&self) -> Pid {
        self.pid
    }
}

/// Hands over every child that has ended, and says whether any is left.
pub fn reap(mut each: impl FnMut(Reaped)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `rusage` is all integers.
        let mut usage = unsafe { mem::zeroed() };
        // SAFETY: both pointers are to live locals.
        let pid = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage) };
        if pid <= 0 {
            return pid == 0;
        }
        let exit = match libc::WIFSIGNALED(status) {
            true => Exit { code: 0, signal: libc::WTERMSIG(status) as u8 },
            false => Exit { code: libc::WEXITSTATUS(status) as u8, signal: 0 },
        };
        each(Reaped { pid: Pid::from_raw(pid), exit, usage });
    }
}

/// Where a nursery or a supervisor sleeps. It serves whichever process uses it, so forks share one.
pub struct Waiter(SignalFd);

/// Why the wait ended; neither, at the deadline.
pub struct Woken {
    pub child: bool,
    pub socket: bool,
}

impl Waiter {
    pub fn new() -> io::Result<Waiter> {
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Waiter(SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)?))
    }

    pub fn wait(&self, socket: Option<BorrowedFd>, deadline: Option<Instant>) -> io::Result<Woken> {
        let children = std::os::fd::AsFd::as_fd(&self.0);
        let mut watched = [children, socket.unwrap_or(children)].map(|source| PollFd::new(source, PollFlags::POLLIN));
        let timeout = deadline.map_or(PollTimeout::NONE, |deadline| {
            let rounded_up = deadline.saturating_duration_since(Instant::now()).as_millis() + 1;
            rounded_up.try_into().unwrap_or(PollTimeout::MAX)
        });
        poll(&mut watched, timeout)?;
        let [child, ready] = watched.map(|source| source.any().unwrap_or(true));
        if child {
            self.0.read_signal()?;
        }
        Ok(Woken { child, socket: ready && socket.is_some() })
    }
}
