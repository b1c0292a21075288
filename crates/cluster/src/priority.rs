//! A job's priority, computed when it is read.

use drover_model::Timestamp;
use drover_model::job::Job;

use crate::State;

impl State {
    /// Zero for a held job. A job that has started keeps the priority that it started with.
    pub fn priority(&self, job: &Job, _now: Timestamp) -> u32 {
        let demand = &job.spec.demand;
        match &job.run {
            Some(run) => run.priority,
            None if job.hold.is_some() => 0,
            None => demand.priority.unwrap_or((1u32 << 31).saturating_add_signed(demand.nice.saturating_neg()).max(1)),
        }
    }
}
