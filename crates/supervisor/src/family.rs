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

/// Sends SIGTSTP to the processes that catch it or wait for it, and says whether there are any.
pub fn warn_of_stop(spared: &[Pid]) -> bool {
    let mut processes = descendants();
    processes.retain(|process| !spared.contains(process) && heeds(*process, libc::SIGTSTP));
    processes.iter().for_each(|&process| system::signal(process, libc::SIGTSTP));
    !processes.is_empty()
}

fn heeds(process: Pid, signal: i32) -> bool {
    let status = std::fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    String::from_utf8_lossy(&status)
        .lines()
        .filter_map(|line| line.strip_prefix("SigCgt:").or_else(|| line.strip_prefix("SigBlk:")))
        .any(|mask| u128::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask >> (signal - 1) & 1 == 1))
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
