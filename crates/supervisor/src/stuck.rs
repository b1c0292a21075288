//! Naming the processes that outlast SIGKILL.

use std::time::{Duration, Instant};

use drover_containment::{describe, family};
use drover_model::{Seconds, Text};

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Patience {
    /// The first SIGKILL, or the last complaint.
    since: Option<Instant>,
}

impl Patience {
    pub fn begin(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    /// The processes that are left, each time that `timeout` has passed.
    pub fn complaint(&mut self, timeout: Seconds) -> Option<Text> {
        self.since.filter(|since| since.elapsed() >= Duration::from_secs(timeout.0.max(1)))?;
        self.since = Some(Instant::now());
        let left = Vec::from_iter(family::descendants().into_iter().filter_map(describe));
        let (named, others) = left.split_at(left.len().min(MOST_NAMED));
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        Some(if left.is_empty() {
            "a process in its cgroup".into()
        } else {
            format!("process {}{others}", named.join(", ")).into()
        })
    }
}
