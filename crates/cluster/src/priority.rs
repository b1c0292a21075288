//! A job's priority, computed when it is read.

use drover_model::Timestamp;
use drover_model::job::Job;
use drover_model::partition::Partition;
use drover_model::shape::Needs;
use drover_model::spec::Demand;

use crate::State;

/// Under `priority/basic` all jobs have this, less their nice value, and go in the order of submission.
const BASIC: i64 = 1 << 31;

/// The part of a priority that waiting does not change, which all jobs of a class have in common in one partition.
#[derive(Clone, Copy, Debug)]
pub struct Merit {
    points: i64,
    /// What waiting for `max_age` adds.
    age_weight: u32,
    /// In milliseconds, and never zero.
    max_age: i64,
}

impl Merit {
    /// The priority at `now` before it is rounded and kept above zero, in units that only serve to compare. For a job
    /// that became eligible after `now` the age is negative, so ranks that were taken at one instant stay comparable.
    pub fn rank(&self, eligible_at: Timestamp, now: Timestamp) -> i128 {
        let age = now.0.saturating_sub(eligible_at.0).min(self.max_age);
        i128::from(self.points) * i128::from(self.max_age) + i128::from(self.age_weight) * i128::from(age)
    }

    /// From when on waiting adds nothing.
    pub fn ripe_at(&self, eligible_at: Timestamp) -> Timestamp {
        Timestamp(eligible_at.0.saturating_add(if self.age_weight == 0 { 0 } else { self.max_age }))
    }
}

impl State {
    /// Zero for a held job. A job that has started keeps the priority that it started with, and one that waits in
    /// several partitions shows its highest.
    pub fn priority(&self, job: &Job, now: Timestamp) -> u32 {
        if let Some(run) = &job.run {
            return run.priority;
        }
        if job.hold.is_some() {
            return 0;
        }
        let demand = &job.spec.demand;
        let partitions = demand.partitions.iter().filter_map(|name| self.partition(name));
        let merits = partitions.map(|partition| self.merit(demand, &job.needs, partition));
        let points = merits.map(|merit| merit.rank(job.eligible_at.unwrap_or(now), now) / i128::from(merit.max_age));
        points.max().unwrap_or(1).clamp(1, u32::MAX.into()) as u32
    }

    pub fn merit(&self, demand: &Demand, needs: &Needs, partition: &Partition) -> Merit {
        let settings = &self.config.scheduling.priority;
        let max_age = (Timestamp(0) + settings.max_age).0.max(1);
        let (points, age_weight) = match demand.priority {
            Some(fixed) => (fixed.into(), 0),
            None if settings.multifactor => {
                let size = f64::from(settings.weight_job_size) * self.size_factor(needs);
                let place = f64::from(settings.weight_partition) * self.partition_factor(partition);
                ((size + place) as i64 - i64::from(demand.nice), settings.weight_age)
            }
            None => (BASIC - i64::from(demand.nice), 0),
        };
        Merit { points, age_weight, max_age }
    }

    /// The mean of the job's parts of the cluster's nodes and of its CPUs.
    fn size_factor(&self, needs: &Needs) -> f64 {
        let layout = self.layout();
        let nodes = f64::from(needs.nodes.max(1));
        let cpus = (f64::from(needs.cpus) / layout.cpus().max(1) as f64).min(1.0);
        if self.config.scheduling.priority.favor_small {
            (1.0 / nodes + 1.0 - cpus) / 2.0
        } else {
            ((nodes / layout.in_name_order().len().max(1) as f64).min(1.0) + cpus) / 2.0
        }
    }

    fn partition_factor(&self, partition: &Partition) -> f64 {
        let highest = self.partitions.iter().map(|partition| partition.priority_job_factor).max().unwrap_or(0);
        f64::from(partition.priority_job_factor) / f64::from(highest.max(1))
    }
}
