//! Heterogeneous jobs: components that are submitted, started and ended as one.

use drover_model::allocation::Allocation;
use drover_model::job::{Component, End, Job, Outcome};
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
        let join = |job: &mut Job| {
            job.het = Some(Box::new(component));
            job.spec.edit().policy.edit().requeue = Some(false);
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
            let own = Submission { spec, script: submission.script.clone(), ..Submission::default() };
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

    /// Ends the other components, unless the one that has ended is a follower that did so in the ordinary way.
    pub(super) fn end_together(&mut self, ended: &Job) {
        let Some(end) = ended.end.as_deref() else { return };
        if ended.is_follower() && ended.run.is_some() && end.outcome != Outcome::NodeFail {
            return;
        }
        // Under a lone `srun`, each component ends with its own part of the step.
        let ends_by_itself = |job: &Job| {
            let mut steps = job.run.iter().flat_map(|run| run.running_steps());
            matches!(end.outcome, Outcome::Completed | Outcome::Failed)
                && steps.any(|step| step.parallel.as_ref().is_some_and(|parallel| parallel.origin.ends_job))
        };
        for id in ended.het.iter().flat_map(|component| component.members()) {
            if self.job(id).is_some_and(|job| job.end.is_none() && !ends_by_itself(job)) {
                self.end(id, End { requeue: None, ..end.clone() });
            }
        }
    }
}
