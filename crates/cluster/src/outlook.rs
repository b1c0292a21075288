//! The scheduler's latest word on the jobs that wait. It travels with the views and is never logged.

use drover_model::job::Job;
use drover_model::reason::Reason;
use drover_model::{JobId, NodeIndex, Shared, Timestamp};
use imbl::OrdMap;

use crate::queue::Class;
use crate::{Restraint, State};

#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// The classes that wait for something other than their turn and free nodes.
    pub reasons: OrdMap<Class, Reason>,
    /// The limit that last held each class. It counts only while the class has its word as the reason.
    pub restraints: OrdMap<Class, Restraint>,
    /// The jobs whose turn it is, ascending.
    pub first_in_line: Vec<JobId>,
    pub plans: OrdMap<JobId, Planned>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planned {
    pub start: Timestamp,
    pub nodes: Shared<Vec<NodeIndex>>,
}

impl Outlook {
    /// For a job in the queue.
    pub fn reason(&self, job: &Job) -> Reason {
        match self.reasons.get(&Class::of(job)) {
            Some(&reason) => reason,
            None if self.first_in_line.binary_search(&job.id).is_ok() => Reason::Resources,
            None => Reason::Priority,
        }
    }

    pub fn planned(&self, job: &Job) -> Option<Planned> {
        self.plans.get(&job.id).cloned()
    }
}

impl State {
    /// The limit that a job waits for, with how much of it is taken now.
    pub fn restraint_of(&self, job: &Job, now: Timestamp) -> Option<Restraint> {
        let leader = job.het.as_ref().and_then(|component| self.job(component.leader)).map_or(job, |leader| leader);
        let mut restraint = self.outlook().restraints.get(&Class::of(leader))?.clone();
        if let Restraint::Limit { bound, used, .. } = &mut restraint {
            *used = self.used(bound, now);
        }
        (self.reason_for(&restraint) == self.reason(job, now)).then_some(restraint)
    }
}
