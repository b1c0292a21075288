//! Heterogeneous jobs: components that are submitted, started and ended as one.

use drover_model::allocation::Allocation;
use drover_model::job::{Component, End, Hold, Job, Outcome};
use drover_model::order::Submission;
use drover_model::{Code, JobId, Refusal, Shared, Text, TimeLimit, Uid, limits};

use super::{Decision, Past};
use crate::{Change, State};

impl State {
    /// The components of the heterogeneous job that this job is part of, or else the job alone.
    pub fn components(&self, id: JobId) -> impl Iterator<Item = &Shared<Job>> {
        let alone = Component { leader: id, count: 1 };
        let component = self.job(id).and_then(|job| job.het.as_deref().copied()).unwrap_or(alone);
        component.members().filter_map(|id| self.job(id))
    }
}

impl Decision<'_> {
    /// Where there are several components, makes `leader` the first and returns the others. Only it waits in the
    /// queue, so what holds the job back must be its own.
    pub(super) fn draft_followers(
        &self,
        leader: &mut Job,
        submission: &Submission,
        by: Uid,
        warnings: &mut Vec<Text>,
    ) -> Result<Vec<Job>, Refusal> {
        if submission.followers.is_empty() {
            return Ok(Vec::new());
        }
        let count = submission.followers.len() as u32 + 1;
        if count > limits::COMPONENTS {
            return Err(Code::BadRequest.because(format!("a job has at most {} components", limits::COMPONENTS)));
        }
        if submission.followers.iter().chain([submission]).any(|component| component.array.is_some()) {
            return Err(Code::BadArray.because("a heterogeneous job cannot be an array"));
        }
        self.check_room(count.into())?;
        let component = Component { leader: leader.id, count };
        let requeue = leader.spec.policy.requeue;
        let join = |job: &mut Job| {
            job.het = Some(Box::new(component));
            job.spec.edit().policy.edit().requeue = requeue;
        };
        join(leader);
        let waits = |own: &Submission| (own.hold, own.dependency.clone(), own.spec.policy.begin);
        let draft = |(id, own): (JobId, &Submission)| {
            if waits(own) != waits(submission) && waits(own) != Default::default() {
                return Err(Code::BadDependency.because("give --dependency, --begin and --hold in the first component"));
            }
            let mut spec = own.spec.clone();
            let policy = spec.edit().policy.edit();
            (policy.kind, policy.begin, policy.mail) = (submission.spec.policy.kind, None, Vec::new());
            let (script, granted) = (submission.script.clone(), own.granted.clone());
            let own = Submission { spec, script, granted, ..Submission::default() };
            let (mut job, more) = self.draft(&own, leader.owner.clone(), by, &Past::new(), self.now)?;
            warnings.extend(more);
            job.id = id;
            join(&mut job);
            Ok(job)
        };
        component.members().skip(1).zip(&submission.followers).map(draft).collect()
    }

    /// The leader starts last, since its script is told of all components.
    pub fn start_together(&mut self, leader: JobId, seating: Vec<(Allocation, TimeLimit)>) {
        let ids: Vec<_> = self.components(leader).map(|job| job.id).collect();
        for (id, (allocation, time_limit)) in ids.into_iter().zip(seating).rev() {
            if self.job(id).is_some_and(|job| job.eligible_at.is_none()) {
                self.change(id, Change::Eligible(Some(self.now)));
            }
            self.start(id, allocation, time_limit);
        }
    }

    /// A job of which a component has been forgotten cannot run again.
    pub(super) fn is_whole(&self, job: &Job) -> bool {
        job.het.as_ref().is_none_or(|component| self.components(job.id).count() == component.count as usize)
    }

    /// Ends the other components, unless the one that has ended is a follower that did so in the ordinary way. The
    /// latest end says for all whether the job goes back to the queue.
    pub(super) fn end_together(&mut self, ended: &Job) {
        let (Some(component), Some(end)) = (&ended.het, ended.end.as_deref()) else { return };
        let goes_back = |job: &Shared<Job>| job.end.as_ref().is_some_and(|end| end.requeue.is_some());
        let ordinary = end.outcome != Outcome::NodeFail && !self.components(ended.id).any(goes_back);
        if ended.is_follower() && ended.run.is_some() && ordinary {
            return;
        }
        // Under a lone `srun`, each component ends with its own part of the step.
        let ends_by_itself = |job: &Job| {
            let mut steps = job.run.iter().flat_map(|run| run.running_steps());
            matches!(end.outcome, Outcome::Completed | Outcome::Failed)
                && steps.any(|step| step.parallel.as_ref().is_some_and(|parallel| parallel.origin.ends_job))
        };
        for id in component.members() {
            // The end of one component can change that of this one, or requeue all.
            let Some(end) = self.job(ended.id).and_then(|job| job.end.as_deref().cloned()) else { return };
            let Some(job) = self.current(id) else { continue };
            match job.end.as_deref() {
                None if !ends_by_itself(&job) => self.end(id, end),
                Some(own) if own.requeue.is_some() != end.requeue.is_some() => {
                    let end = if end.requeue.is_some() { End { requeue: end.requeue, ..own.clone() } } else { end };
                    self.record_end(id, end);
                    self.conclude(id);
                }
                _ => {}
            }
        }
    }

    /// Does nothing until the nodes of every component are clear. Whatever holds one of them then holds the first,
    /// and a hold that only an operator lifts comes before any other.
    pub(super) fn requeue_together(&mut self, id: JobId) {
        let due = |job: &Shared<Job>| {
            let end = job.end.as_deref().filter(|_| job.run.as_ref().is_none_or(|run| run.is_clear()))?;
            Some((job.clone(), end.clone(), [end.requeue?.hold, job.hold]))
        };
        let Some(all) = self.components(id).map(due).collect::<Option<Vec<_>>>() else { return };
        let holds = all.iter().flat_map(|(.., holds)| *holds).flatten();
        let hold = holds.min_by_key(|hold| matches!(hold, Hold::User | Hold::SpecialExit | Hold::ReservationGone));
        for (job, end, _) in all.iter().rev() {
            self.requeue(job, end, hold);
        }
    }
}
