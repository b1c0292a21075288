//! What the tasks of an array come to together.

use std::collections::BTreeMap;

use drover_model::job::{Job, Outcome};
use drover_model::step::Exit;
use minicbor::{Decode, Encode};

/// Counts every task, also those that have left memory, for as long as one of them is in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Tally {
    #[n(0)]
    pub pending: u64,
    /// Started and not finished.
    #[n(1)]
    pub running: u64,
    #[n(2)]
    pub finished: BTreeMap<(Outcome, Exit), u64>,
    /// Of the finished, those that have left memory.
    #[n(3)]
    pub retired: u64,
}

/// Where one record counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Pending,
    Running,
    Finished(Outcome, Exit),
}

impl Standing {
    pub fn of(job: &Job) -> Standing {
        match &job.end {
            Some(end) if job.is_finished() => Standing::Finished(end.outcome, job.exit),
            _ if job.is_pending() => Standing::Pending,
            _ => Standing::Running,
        }
    }
}

impl Tally {
    pub(crate) fn count(&mut self, standing: Standing, tasks: i64) {
        let counter = match standing {
            Standing::Pending => &mut self.pending,
            Standing::Running => &mut self.running,
            Standing::Finished(outcome, exit) => self.finished.entry((outcome, exit)).or_default(),
        };
        *counter = counter.saturating_add_signed(tasks);
        self.finished.retain(|_, count| *count > 0);
    }

    pub(crate) fn all_retired(&self) -> bool {
        self.pending + self.running == 0 && self.finished.values().sum::<u64>() == self.retired
    }

    /// The worst outcome and the highest exit, once every task has finished.
    pub fn result(&self) -> Option<(Outcome, Exit)> {
        let results = || self.finished.keys().filter(|_| self.pending + self.running == 0);
        Some((results().map(|result| result.0).max()?, results().map(|result| result.1).max()?))
    }
}
