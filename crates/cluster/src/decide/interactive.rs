//! A job of `salloc` or `srun`, from its maker's taking it over to its end.

use drover_model::job::{End, Job, Outcome};
use drover_model::parallel::{StepKey, StepRequest};
use drover_model::shape::{Dealing, Per, Shape};
use drover_model::spec::JobKind;
use drover_model::step::Exit;
use drover_model::{Code, JobId, Refusal, StepId, Uid};

use super::Decision;
use crate::Change;

impl Decision<'_> {
    /// Checks that the job has started, and starts the step that it was made for, if any. A job whose step can never
    /// run is ended.
    pub fn hand_over(
        &mut self,
        id: JobId,
        steps: &[StepRequest],
        key: StepKey,
        by: Uid,
    ) -> Result<Vec<(JobId, StepId)>, Refusal> {
        let job = self.job(id).ok_or(Code::UnknownJob)?;
        self.require_owner(job, by)?;
        if let Some(end) = &job.end {
            let cause = end.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            return Err(Code::JobDone.because(format!("Job allocation {id} has been revoked{cause}")));
        }
        let parts: Vec<_> = self.components(id).zip(steps).map(|(job, step)| filling(job, step)).collect();
        self.start_parts(&parts, key, by).inspect_err(|refusal| self.abandon(id, &refusal.to_string()))
    }

    /// Takes back a job that was to start at once or not at all, and says why it did not.
    pub fn withdraw(&mut self, id: JobId) -> Refusal {
        let reason = self.job(id).map(|job| self.reason(job, self.now).name()).unwrap_or_default();
        let why = format!("it could not start at once ({reason}), which --immediate asks for");
        let limit = self.job(id).and_then(|job| self.restraint_of(job, self.now)).map(|it| self.refusal(&it));
        self.abandon(id, &why);
        limit.unwrap_or_else(|| Code::NodesBusy.because(why))
    }

    /// The maker of an interactive job gives it back, with how its command ended.
    pub fn relinquish(&mut self, id: JobId, exit: Exit, by: Uid) -> Result<(), Refusal> {
        let job = self.current(id).ok_or(Code::UnknownJob)?;
        self.require_owner(&job, by)?;
        if job.spec.policy.kind == JobKind::Batch {
            return Err(Code::BadRequest.because(format!("job {id} is a batch job")));
        }
        if job.is_pending() {
            self.end(id, End { by: Some(by), ..End::new(self.now, Outcome::Cancelled) });
        } else if job.end.is_none() {
            self.change(id, Change::Exited(exit));
            self.end(id, End::by_exit(self.now, exit));
        }
        Ok(())
    }

    /// Ends an interactive job that its maker will not give back.
    pub fn abandon(&mut self, id: JobId, why: &str) {
        if self.job(id).is_some_and(|job| job.end.is_none() && job.spec.policy.kind != JobKind::Batch) {
            self.end(id, End { detail: Some(why.into()), ..End::new(self.now, Outcome::Cancelled) });
        }
    }
}

/// The step that a job was made for: on all its nodes, and with all its memory and generic resources.
fn filling(job: &Job, step: &StepRequest) -> StepRequest {
    let (asked, shares) = (&step.shape, job.allocation().map_or(&[][..], |given| &given.shares));
    let derived = asked.tasks_per_gpu.is_some() || asked.gres.iter().any(|gres| gres.per == Per::Task);
    let arbitrary = asked.distribution.as_ref().is_some_and(|method| method.nodes == Some(Dealing::Arbitrary));
    let shape = Shape {
        nodes: Some((shares.len() as u32).into()),
        tasks: asked.tasks.or(derived.then(|| shares.iter().map(|share| share.tasks).sum())),
        required_nodes: asked.required_nodes.clone().filter(|_| arbitrary),
        constraint: None,
        memory: None,
        gres: Vec::new(),
        ..asked.clone()
    };
    // A lone task of no stated size has its node, as under `--exclusive`.
    let exact = step.exact
        && [shape.tasks, shape.tasks_per_node, shape.cpus_per_task, shape.cpus_per_gpu].iter().any(Option::is_some);
    StepRequest { job: job.id.into(), shape, exact, no_gres: false, ..step.clone() }
}
