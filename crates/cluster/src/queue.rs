//! The eligible jobs, grouped so that the scheduler's cost follows the kinds of job and not their number.

use drover_model::job::Job;
use drover_model::spec::Demand;
use drover_model::{JobId, Shared, Timestamp, Uid};
use imbl::{OrdMap, OrdSet};

/// Jobs of one class fit the same places and differ in priority only by age, so if the first cannot start, none can.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    pub uid: Uid,
    pub demand: Shared<Demand>,
    /// A heterogeneous job, of which only this first component is queued, has a class to itself.
    pub leader: Option<JobId>,
}

/// A record's place in its class; the least goes first. One record may stand for many tasks of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Since when it gains by waiting: [`Place::WITHHELD`] if it does not, and zero where age has no weight.
    pub since: Timestamp,
    /// The id that its submit got: the array's, for a task.
    pub submit: JobId,
    pub job: JobId,
}

/// No class is empty.
pub type Queue = OrdMap<Class, OrdSet<Place>>;

impl Class {
    pub fn of(job: &Job) -> Class {
        Class {
            uid: job.owner.uid,
            demand: job.spec.demand.clone(),
            leader: job.het.as_ref().map(|component| component.leader),
        }
    }

    /// The classes that its jobs wait in besides: one for each other QOS that they may start under.
    pub(crate) fn siblings(&self) -> impl Iterator<Item = Class> {
        let choices = self.demand.qos_choices.iter().filter(|_| self.leader.is_none()).flat_map(|all| all.iter());
        choices.filter(|&qos| Some(qos) != self.demand.qos.as_ref()).map(|qos| {
            let mut sibling = self.clone();
            sibling.demand.edit().qos = Some(qos.clone());
            sibling
        })
    }

    /// The place of its QOS among those that its jobs may start under.
    pub fn choice(&self) -> usize {
        let mut choices = self.demand.qos_choices.iter().flat_map(|all| all.iter());
        choices.position(|qos| Some(qos) == self.demand.qos.as_ref()).unwrap_or(0)
    }
}

impl Place {
    pub const WITHHELD: Timestamp = Timestamp(i64::MAX);

    pub(crate) fn of(job: &Job, by_age: bool) -> Place {
        Place {
            since: if by_age { job.accruing_since().unwrap_or(Place::WITHHELD) } else { Timestamp(0) },
            submit: job.array.as_ref().map_or(job.id, |part| part.id),
            job: job.id,
        }
    }
}
