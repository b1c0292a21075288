//! Finding and signalling all descendants. A subreaper inherits its orphans, so none can leave its tree.

use std::collections::BTreeSet;
use std::fs;

use nix::unistd::Pid;

use crate::system;

/// The kernel lists children by thread, and a process that has just ended has none.
pub fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|pid| pid.parse().ok())
        .map(Pid::from_raw)
        .collect()
}

/// These processes and all below them, parents first.
pub fn with_descendants(mut processes: Vec<Pid>) -> Vec<Pid> {
    let mut seen: BTreeSet<_> = processes.iter().copied().collect();
    let mut next = 0;
    while let Some(&parent) = processes.get(next) {
        processes.extend(children(parent).into_iter().filter(|&child| seen.insert(child)));
        next += 1;
    }
    processes
}

fn descendants() -> Vec<Pid> {
    with_descendants(children(Pid::this()))
}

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
