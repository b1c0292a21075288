//! Watches the processes beneath this one and the signals sent to it, and ends those processes.

#![allow(unsafe_code)]

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, bail};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// Lists the children of a process that has one thread.
const CHILDREN: &str = "/proc/thread-self/children";
const TIME_TO_DIE: Duration = Duration::from_secs(10);

pub struct Descendants {
    signals: SignalFd,
}

pub enum Event {
    /// A child, with its status as a shell reports it.
    Ended(Pid, u8),
    /// Ctrl-C or Ctrl-\, which the terminal has sent to the command too. `SIGUSR1` passes the news on.
    Keyboard,
    Signal(Signal),
}

pub fn status_of(signal: Signal) -> u8 {
    128 + signal as u8
}

/// Starts a program with none of the signals blocked that are blocked here.
pub fn spawn(command: &mut Command) -> io::Result<Pid> {
    // SAFETY: the closure only calls pthread_sigmask, which is async-signal-safe, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
    Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
}

impl Descendants {
    /// From here on, orphans beneath this process become its children, and signals wait for [`Descendants::next`].
    pub fn adopt() -> anyhow::Result<Descendants> {
        use Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1};
        let watched = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1]);
        // With SIGTTOU blocked, a process outside the terminal's foreground can always write its messages.
        (watched | Signal::SIGTTOU).thread_block()?;
        prctl::set_child_subreaper(true).context("cannot adopt the cluster's processes")?;
        Ok(Descendants { signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)? })
    }

    /// `None` once the deadline has passed.
    pub fn next(&self, deadline: Option<Instant>) -> anyhow::Result<Option<Event>> {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(child, code)) => return Ok(Some(Event::Ended(child, code as u8))),
                Ok(WaitStatus::Signaled(child, signal, _)) => return Ok(Some(Event::Ended(child, status_of(signal)))),
                Ok(_) | Err(Errno::ECHILD) => {}
                Err(error) => return Err(error).context("cannot wait for the cluster's processes"),
            }
            if let Some(received) = self.signals.read_signal()? {
                let typed = received.ssi_code == nix::libc::SI_KERNEL;
                match Signal::try_from(received.ssi_signo.cast_signed())? {
                    Signal::SIGCHLD => continue,
                    Signal::SIGINT | Signal::SIGQUIT if typed => return Ok(Some(Event::Keyboard)),
                    Signal::SIGUSR1 => return Ok(Some(Event::Keyboard)),
                    signal => return Ok(Some(Event::Signal(signal))),
                }
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = left.map_or(Ok(PollTimeout::NONE), PollTimeout::try_from)?;
            if poll(&mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)], timeout) == Ok(0) {
                return Ok(None);
            }
        }
    }

    /// Signals a child and gives it some time to end. Returns its status if it did.
    pub fn stop(&self, child: Pid, signal: Signal, patience: Duration) -> anyhow::Result<Option<u8>> {
        kill(child, signal)?;
        let deadline = Instant::now() + patience;
        loop {
            match self.next(Some(deadline))? {
                Some(Event::Ended(ended, status)) if ended == child => return Ok(Some(status)),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    /// Kills one generation after another as each is adopted. Only children are signalled, whose ids cannot pass to
    /// another process before they are reaped here.
    pub fn end_all(&self) -> anyhow::Result<()> {
        let deadline = Instant::now() + TIME_TO_DIE;
        loop {
            let children = fs::read_to_string(CHILDREN).context(CHILDREN)?;
            if children.is_empty() {
                return Ok(());
            }
            if Instant::now() > deadline {
                bail!("cannot end the processes {}", children.trim());
            }
            for child in children.split_whitespace() {
                // One that has changed its user is reported once the time is up.
                let _ = kill(Pid::from_raw(child.parse()?), Signal::SIGKILL);
            }
            self.next(Some(Instant::now() + Duration::from_millis(100)))?;
            while self.next(Some(Instant::now()))?.is_some() {}
        }
    }
}
