//! Signalling all descendants.

use std::collections::BTreeSet;

use drover_containment::family::descendants;
pub use drover_containment::family::{children, with_descendants};
use nix::unistd::Pid;

use crate::system;

pub fn signal_all(signals: &[i32], spared: &[Pid]) {
    let mut processes = descendants();
    processes.retain(|process| !spared.contains(process));
    for &signal in signals {
        processes.iter().for_each(|&process| system::signal(process, signal));
    }
}

/// Goes round again for those that were forked meanwhile, but not for ever: processes can wake each other.
pub fn stop_all() {
    let mut stopped = BTreeSet::new();
    for _ in 0..100 {
        let running: Vec<_> = descendants().into_iter().filter(|&process| stopped.insert(process)).collect();
        if running.is_empty() {
            return;
        }
        running.into_iter().for_each(|process| system::signal(process, libc::SIGSTOP));
    }
}
