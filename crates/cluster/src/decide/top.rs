//! `scontrol top`: moves jobs ahead of their owner's other jobs, and of nobody else's.

use std::cmp::Reverse;

use drover_model::filter::JobRef;
use drover_model::job::Job;
use drover_model::order::JobRefusal;
use drover_model::{Code, JobId, Refusal, Uid};
use itertools::Itertools;

use super::Decision;

impl Decision<'_> {
    /// Either all are moved, in the order given, or none is.
    pub fn top(&mut self, names: &[JobRef], by: Uid) -> Result<(), JobRefusal> {
        let mut picks = Vec::new();
        for name in names {
            let refuse = |refusal| JobRefusal { job: name.clone(), refusal };
            let (waiting, others): (Vec<_>, Vec<_>) =
                self.resolve(name).into_iter().partition(|it| it.job.is_pending());
            // For an array, the tasks that have started do not count.
            let checked = waiting.iter().chain(&others).take(waiting.len().max(1));
            checked
                .map(|it| self.check_top(it.job, by))
                .reduce(Result::and)
                .unwrap_or(Err(Code::UnknownJob.into()))
                .map_err(refuse)?;
            picks.extend(waiting.into_iter().map(|picked| (picked.job.id, picked.tasks)));
        }
        let parted =
            picks.into_iter().unique_by(|pick| pick.0).map(|(id, tasks)| tasks.map_or(id, |it| self.part(id, it)));
        let mut left = parted.collect_vec();
        while let Some(first) = left.first().and_then(|&id| self.current(id)) {
            let (group, rest) = left.iter().partition(|&&id| self.job(id).is_some_and(|job| are_peers(job, &first)));
            left = rest;
            self.move_ahead(&first, group);
        }
        Ok(())
    }

    fn check_top(&self, job: &Job, by: Uid) -> Result<(), Refusal> {
        self.require_say(job, by)?;
        if !self.config.upkeep.user_top {
            self.require_operator(by, "use top, since SchedulerParameters lacks enable_user_top")?;
        }
        match &job.spec.demand {
            _ if !job.is_pending() => Err(Code::JobNotPending.into()),
            _ if job.hold.is_some() => Err(Code::Disabled.because("the job is held; release it first")),
            demand if demand.priority.is_some() => Err(Code::Disabled.because("an operator has fixed its priority")),
            demand if demand.partitions.len() > 1 => Err(Code::Disabled.because("the job is in several partitions")),
            _ => Ok(()),
        }
    }

    /// Its priority, also where that lies below the least that is shown.
    fn unclamped_priority(&self, job: &Job) -> i64 {
        let (mut plain, nice) = (job.clone(), job.spec.demand.nice.max(0));
        plain.spec.edit().demand.edit().nice = (job.spec.demand.nice - nice).saturating_sub(1);
        i64::from(self.priority(&plain, self.now)) - i64::from(nice)
    }

    /// The peers swap priorities, by their nice values, so that their owner gains nothing on the whole.
    fn move_ahead(&mut self, first: &Job, chosen: Vec<JobId>) {
        let movable = |job: &&Job| job.is_pending() && job.hold.is_none() && job.spec.demand.priority.is_none();
        let peers = self.jobs.values().map(|job| &**job).filter(movable).filter(|job| are_peers(job, first));
        let mut peers = peers.map(|job| (self.unclamped_priority(job), job.id)).collect_vec();
        peers.sort_by_key(|&(priority, id)| (Reverse(priority), id));
        let places = peers.iter().map(|peer| peer.0).collect_vec();
        let ranks: std::collections::BTreeMap<_, _> = chosen.into_iter().zip(0..).collect();
        peers.sort_by_key(|(_, id)| ranks.get(id).copied().unwrap_or(usize::MAX));
        let mut ceiling = i64::MAX;
        for ((priority, id), place) in peers.into_iter().zip(places) {
            let wanted = place.min(ceiling);
            if ranks.contains_key(&id) {
                ceiling = wanted - 1;
            }
            let Some(job) = self.current(id).filter(|_| wanted != priority) else { continue };
            let mut spec = job.spec.clone();
            let nice = i64::from(spec.demand.nice) + priority - wanted;
            spec.edit().demand.edit().nice = nice.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            self.respecify(&job, spec);
        }
    }
}

fn are_peers(one: &Job, other: &Job) -> bool {
    let (a, b) = (&one.spec.demand, &other.spec.demand);
    one.owner.uid == other.owner.uid && (&a.partitions, &a.account, &a.qos) == (&b.partitions, &b.account, &b.qos)
}
