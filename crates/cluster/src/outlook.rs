//! The scheduler's latest word on the jobs that wait. It travels with the views and is never logged.

use drover_model::job::Job;
use drover_model::reason::Reason;
use drover_model::{Text, Timestamp};
use imbl::OrdMap;

use crate::queue::Class;

#[derive(Clone, Debug, Default)]
pub struct Outlook {
    pub reasons: OrdMap<Class, Reason>,
    pub plans: OrdMap<drover_model::JobId, Planned>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planned {
    pub start: Timestamp,
    pub node_list: Text,
}

impl Outlook {
    /// For a job in the queue.
    pub fn reason(&self, job: &Job) -> Reason {
        self.reasons.get(&Class::of(job)).copied().unwrap_or(Reason::None)
    }

    pub fn planned(&self, job: &Job) -> Option<Planned> {
        self.plans.get(&job.id).cloned()
    }
}
