//! The signals that admins send a daemon.

use std::io;

use tokio::signal::unix::{self, SignalKind, signal};

use crate::log;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGTERM or SIGINT.
    Stop,
    /// SIGHUP.
    Reload,
}

pub struct Signals {
    terminate: unix::Signal,
    interrupt: unix::Signal,
    hang_up: unix::Signal,
    rotate: unix::Signal,
}

impl Signals {
    /// Needs a running runtime.
    pub fn new() -> io::Result<Signals> {
        // A handler stays for good, and with it these two turn from a death into a failed write.
        for fatal in [SignalKind::pipe(), SignalKind::from_raw(nix::libc::SIGXFSZ)] {
            drop(signal(fatal)?);
        }
        Ok(Signals {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
            rotate: signal(SignalKind::user_defined2())?,
        })
    }

    /// Safe to cancel. SIGUSR2 and SIGHUP reopen the log.
    pub async fn next(&mut self) -> Signal {
        loop {
            tokio::select! {
                _ = self.terminate.recv() => return Signal::Stop,
                _ = self.interrupt.recv() => return Signal::Stop,
                _ = self.rotate.recv() => log::reopen(),
                _ = self.hang_up.recv() => {
                    log::reopen();
                    return Signal::Reload;
                }
            }
        }
    }
}
