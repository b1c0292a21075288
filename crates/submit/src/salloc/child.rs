//! The command of `salloc`, which is lent the terminal as a shell lends it to a job.

use std::io::{self, stdin};
use std::process::Command;

use drover_model::step::Exit;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp, getpid, setpgid, tcgetpgrp, tcsetpgrp};

use crate::signals::Signals;

pub struct Child {
    pid: Pid,
    /// The terminal's settings before the command had it. Where there are some, the command leads a process group.
    terminal: Option<Termios>,
}

impl Child {
    /// `signals` must catch SIGCHLD and SIGTTOU.
    pub fn spawn(mut command: Command, signals: &Signals) -> io::Result<Child> {
        // In a pipeline or a script, the terminal is not this process's to give away.
        let terminal = tcgetattr(stdin()).ok().filter(|_| tcgetpgrp(stdin()) == Ok(getpid()));
        let take_terminal = || setpgid(getpid(), getpid()).and_then(|()| tcsetpgrp(stdin(), getpid()));
        signals.spare(&mut command, if terminal.is_some() { take_terminal } else { || Ok(()) });
        let mut child = Child { pid: getpid(), terminal };
        child.pid = Pid::from_raw(command.spawn()?.id().cast_signed());
        Ok(child)
    }

    pub fn has_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn signal(&self, signal: i32) {
        let signal = Signal::try_from(signal).unwrap_or(Signal::SIGTERM);
        // It fails only if the command is gone already.
        let _ = if self.has_terminal() { killpg(self.pid, signal) } else { kill(self.pid, signal) };
    }

    /// How the command ended, if it has. If it has stopped, this process stops with it.
    pub fn follow(&self) -> io::Result<Option<Exit>> {
        match waitpid(self.pid, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(_, code)) => Ok(Some(Exit { code: code as u8, signal: 0 })),
            Ok(WaitStatus::Signaled(_, signal, _)) => Ok(Some(Exit { code: 0, signal: signal as u8 })),
            // A real-time signal, which has no name.
            Err(Errno::EINVAL) => Ok(Some(Exit { code: 1, signal: 0 })),
            Ok(WaitStatus::Stopped(..)) if self.has_terminal() => {
                kill(getpid(), Signal::SIGTSTP)?;
                if tcgetpgrp(stdin()) == Ok(getpgrp()) {
                    tcsetpgrp(stdin(), self.pid)?;
                }
                self.signal(Signal::SIGCONT as i32);
                Ok(None)
            }
            Ok(_) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Child {
    /// A terminal that has hung up needs no restoring.
    fn drop(&mut self) {
        if let Some(settings) = &self.terminal {
            let _ = tcsetpgrp(stdin(), getpgrp()).and_then(|()| tcsetattr(stdin(), SetArg::TCSADRAIN, settings));
        }
    }
}
