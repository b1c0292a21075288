//! Signals as something to wait for, beside other descriptors.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Instant;

use drover_tree::timeout_until;
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

pub struct Signals {
    queue: SignalFd,
    /// The mask that this process was started with.
    inherited: SigSet,
}

pub enum Woken {
    Signal(Signal),
    Ready,
    TimedOut,
}

impl Signals {
    /// To be called before any thread starts. A signal that the caller has set to be ignored, as `nohup` does, stays so.
    pub fn catch(signals: &[Signal]) -> io::Result<Signals> {
        let caught: SigSet = signals.iter().copied().filter(|&signal| !is_ignored(signal)).collect();
        let inherited = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Signals { queue: SignalFd::with_flags(&caught, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?, inherited })
    }

    /// A signal that has arrived.
    pub fn take(&self) -> Option<Signal> {
        Signal::try_from(self.queue.read_signal().ok()??.ssi_signo.cast_signed()).ok()
    }

    /// Until a signal arrives, `other` can be read, or the deadline passes.
    pub fn wait(&self, other: Option<BorrowedFd>, deadline: Option<Instant>) -> io::Result<Woken> {
        loop {
            let watched = [self.as_fd()].into_iter().chain(other);
            let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            match poll(&mut watched, timeout_until(deadline)) {
                Ok(0) if deadline.is_some_and(|deadline| deadline <= Instant::now()) => return Ok(Woken::TimedOut),
                Ok(_) if watched.get(1).is_some_and(|other| other.any() == Some(true)) => return Ok(Woken::Ready),
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            if let Some(signal) = self.take() {
                return Ok(Woken::Signal(signal));
            }
        }
    }

    /// Lets a child start with the mask that this process inherited, after `first` has run in it.
    pub fn spare(&self, command: &mut Command, first: fn() -> nix::Result<()>) {
        let inherited = self.inherited;
        // SAFETY: setting the mask is async-signal-safe, and callers pass a `first` that only makes system calls.
        unsafe { command.pre_exec(move || Ok(first().and_then(|()| inherited.thread_set_mask())?)) };
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: without a new action the call only fills in the present one, and does so whenever it returns zero.
    unsafe {
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
