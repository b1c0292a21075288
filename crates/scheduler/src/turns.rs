//! Lets suspended jobs go on when their CPUs are free, and has jobs that share CPUs take turns (gang scheduling).

use std::cmp::Reverse;

use drover_cluster::Decision;
use drover_model::allocation::Tenancy;
use drover_model::job::Job;
use drover_model::partition::Oversubscribe;
use drover_model::preemption::Awaits;
use drover_model::{IndexSet, JobId, NodeIndex, Timestamp};
use rustc_hash::FxHashMap;

use crate::Scheduler;

impl Scheduler {
    /// The highest rank goes first, then the job that has waited longest.
    pub(crate) fn resume_waiting(&mut self, decision: &mut Decision) {
        let place = |job: &Job| {
            (Reverse(decision.terms_of(job).map(|terms| terms.rank)), job.run.as_ref().and_then(|run| run.suspended_at))
        };
        let mut waiting: Vec<_> = decision.awaiting_cpus().map(|job| (place(job), job.id)).collect();
        waiting.sort_unstable();
        for (_, id) in waiting {
            if decision.job(id).is_some_and(|job| decision.in_the_way_of(job).is_none()) {
                decision.unpause(id, None);
                self.follow(decision);
                self.backfill.stale = true;
            }
        }
    }

    /// Runs a set of jobs that have no CPU in common. Within a slice those that run keep their turn, and at its end
    /// those that have waited longest get it.
    pub(crate) fn take_turns(&mut self, decision: &mut Decision) {
        let settings = &decision.config().scheduling.preemption;
        let shares = |oversubscribe| matches!(oversubscribe, Oversubscribe::Yes(2..) | Oversubscribe::Force(2..));
        let slicing = settings.gang && decision.partitions().iter().any(|partition| shares(partition.oversubscribe));
        // A new scheduler looks once in any case, for jobs that an earlier config left waiting.
        if !slicing && self.slice.replace(0).is_some() {
            return;
        }
        let length = settings.time_slice.0.max(1) as i64;
        let slice = decision.now().seconds() / length;
        let rotates = self.slice.replace(slice).is_some_and(|last| last != slice);

        let mut gang: Vec<(bool, Option<Timestamp>, JobId)> = Vec::new();
        for (job, run) in
            decision.holding().filter(|job| job.is_running()).filter_map(|job| Some((job, job.run.as_ref()?)))
        {
            if run.holds_cpus() && run.allocation.shares.iter().any(|share| share.tenancy == Tenancy::Oversubscribed) {
                gang.push((run.suspended_at.is_some() != rotates, run.suspended_at, job.id));
            }
        }
        gang.sort_unstable();
        let mut busy: FxHashMap<NodeIndex, IndexSet> = FxHashMap::default();
        let mut going_on = Vec::new();
        for (_, suspended_at, id) in gang {
            let shares = decision.job(id).and_then(|job| job.allocation()).map_or(&[][..], |given| &given.shares);
            let is_free = |node, cpus: &IndexSet| busy.get(&node).is_none_or(|busy| busy.intersection(cpus).is_empty());
            if !slicing || shares.iter().all(|share| is_free(share.node, &share.cpus)) {
                for share in shares {
                    let cpus = busy.entry(share.node).or_default();
                    *cpus = cpus.union(&share.cpus);
                }
                going_on.extend(suspended_at.map(|_| id));
            } else {
                decision.pause(id, Some(Awaits::Slice), None);
                self.wake_at(Timestamp::from_seconds((slice + 1) * length));
            }
        }
        going_on.into_iter().for_each(|id| decision.unpause(id, None));
        self.follow(decision);
    }
}
