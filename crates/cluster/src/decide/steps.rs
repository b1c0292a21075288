//! The steps of `srun`, from their grant to the last node's report.

use drover_model::allocation::Allocation;
use drover_model::filter::JobRef;
use drover_model::job::{Job, Outcome, Run};
use drover_model::parallel::{Parallel, StepKey, StepRequest, Stop, Ticket, Underway};
use drover_model::run::Instruction;
use drover_model::step::{Step, StepEnd};
use drover_model::{Code, IndexSet, JobId, NodeIndex, Refusal, Shared, StepId, Uid, codec, limits};

use super::Decision;
use crate::admission::check_size;
use crate::{Change, Effect, State};

impl State {
    /// The one running job that an id means, for its owner or root.
    pub fn running_job(&self, name: &JobRef, by: Uid) -> Result<&Shared<Job>, Refusal> {
        // Inside the last task of an array, SLURM_JOB_ID is the array's id and means that task.
        let own = self.job(name.id).filter(|_| name.tasks.is_none() && name.component.is_none());
        let job = own.or_else(|| self.resolve(name).first().map(|picked| picked.job));
        let job = job.ok_or_else(|| Code::UnknownJob.because(format!("job {name} is not in the queue")))?;
        self.require_owner(job, by)?;
        match job.run {
            _ if job.end.is_some() => Err(Code::JobDone.because(format!("job {name} has expired"))),
            None => Err(Code::JobPending.into()),
            Some(_) => Ok(job),
        }
    }
}

impl Decision<'_> {
    /// Starts all parts of a step, or none. In different components of a job they get the same number.
    pub fn start_parts(
        &mut self,
        parts: &[StepRequest],
        key: StepKey,
        by: Uid,
    ) -> Result<Vec<(JobId, StepId)>, Refusal> {
        if let [only] = parts {
            return Ok(vec![self.start_step(only, key, by)?]);
        }
        if parts.len() > limits::COMPONENTS as usize {
            return Err(Code::BadRequest.because(format!("a step has at most {} components", limits::COMPONENTS)));
        }
        let (mut least, mut idle) = (0, true);
        for part in parts {
            let job = self.running_job(&part.job, by)?;
            let run = job.run.as_deref().ok_or(Code::JobPending)?;
            (least, idle) = (least.max(next_number(run)), idle && run.underway.is_empty() && job.is_ready());
        }
        let start_all = |decision: &mut Decision| -> Result<Vec<_>, Refusal> {
            parts.iter().map(|part| decision.start_part(part, key, by, least)).collect()
        };
        match start_all(&mut Decision::new(&mut self.state.clone(), self.now)) {
            Err(Refusal { code: Code::NodesBusy, .. }) if idle => {
                Err(Code::TooManyCpus.because("the step's components do not fit into the job side by side"))
            }
            trial => trial.and_then(|_| start_all(self)),
        }
    }

    /// `key` is fresh and random. After `Code::NodesBusy` or `Code::JobSuspended`, it is worth asking again when the job
    /// has changed.
    pub fn start_step(&mut self, request: &StepRequest, key: StepKey, by: Uid) -> Result<(JobId, StepId), Refusal> {
        self.start_part(request, key, by, 0)
    }

    fn start_part(
        &mut self,
        request: &StepRequest,
        key: StepKey,
        by: Uid,
        least: u32,
    ) -> Result<(JobId, StepId), Refusal> {
        let job = self.running_job(&request.job, by)?.clone();
        let run = job.run.as_deref().ok_or(Code::JobPending)?;
        if let Some(step) =
            run.running_steps().find(|step| step.underway().is_some_and(|underway| underway.token == request.token))
        {
            return Ok((job.id, step.id));
        }
        if run.suspended_at.is_some() {
            return Err(Code::JobSuspended.into());
        }
        if run.is_configuring() {
            return Err(Code::NodesBusy.because("its nodes are starting, or PrologSlurmctld is still running"));
        }
        if !job.is_ready() {
            return Err(Code::NodesBusy.because("the job's prolog is still running"));
        }
        check_sizes(request)?;
        let id = self.next_step_id(run, request, least)?;
        let (shares, node_list) = self.fit_step(&job.spec.demand.shape, run, request)?;
        let underway = Underway {
            token: request.token,
            key,
            unreported: (0..shares.len() as u32).collect(),
            suspended_before: Some(run.suspended_for).filter(|time| time.0 > 0),
            ..Underway::default()
        };
        let parallel = Parallel {
            origin: request.origin.clone(),
            shape: request.shape.clone().into(),
            underway: Some(underway.into()),
        };
        // The limit of a queued step may have been changed since it was asked for.
        let time_limit = run.steps.get(&id).map_or(request.time_limit, |queued| queued.time_limit);
        let step = Step {
            id,
            name: request.name.clone(),
            started_at: self.now,
            time_limit,
            node_list,
            shares: shares.into(),
            end: None,
            parallel: Some(parallel.into()),
        };
        self.start_prologs(
            &job,
            step.shares.iter().map(|share| share.node).filter(|node| run.occupied.binary_search(node).is_err()),
        );
        self.send_tickets(&job, &step, None);
        self.change(job.id, Change::StepStarted(step.into()));
        Ok((job.id, id))
    }

    pub(super) fn next_step_id(&self, run: &Run, request: &StepRequest, least: u32) -> Result<StepId, Refusal> {
        match next_number(run).max(least) {
            _ if let Some(id) = request.queued => match run.steps.get(&id).is_some_and(|step| step.is_queued()) {
                true => Ok(id),
                false => Err(Code::JobDone.because(format!("step {id} was cancelled while it waited"))),
            },
            _ if request.interactive && run.steps.contains_key(&StepId::Interactive) => {
                Err(Code::Duplicate.because("the job already has its interactive step"))
            }
            _ if request.interactive => Ok(StepId::Interactive),
            number if number >= self.config.jobs.max_steps => {
                Err(Code::TooManySteps.because(format!("MaxStepCount={}", self.config.jobs.max_steps)))
            }
            number => Ok(StepId::Numbered(number)),
        }
    }

    /// To the step's nodes that have not reported its end, or to one of them.
    pub(super) fn send_tickets(&mut self, job: &Job, step: &Step, only: Option<NodeIndex>) {
        let (Some(run), Some(underway)) = (&job.run, step.underway()) else { return };
        let given = &*run.allocation;
        let outline = Allocation { shares: Vec::new(), batch_share: 0, ..given.clone() };
        // A step's shares are in the order of its job's.
        let mut held = given.shares.iter();
        for (place, share) in (0..).zip(step.shares.iter()) {
            if underway.unreported.contains(place) && only.is_none_or(|node| node == share.node) {
                let whole = held.find(|whole| whole.node == share.node);
                let allocation = Allocation { shares: whole.cloned().into_iter().collect(), ..outline.clone() }.into();
                let run = Run { started_at: run.started_at, allocation, overtime: run.overtime, ..Run::default() };
                let job = job.outline(run).into();
                let ticket = Ticket { job, step: step.id, key: underway.key, share: share.clone(), place };
                self.instruct(share.node, Instruction::Admit(Box::new(ticket)));
            }
        }
    }

    /// Cancels the step that was granted or queued under this token, if there is one.
    pub fn withdraw_step(&mut self, job: &JobRef, token: u64, by: Uid) {
        let Ok(job) = self.running_job(job, by).cloned() else { return };
        let mut steps = job.run.iter().flat_map(|run| run.steps.values().rev());
        if let Some(step) = steps.find(|step| step.underway().is_some_and(|underway| underway.token == token)) {
            self.stop_step(&job, step, Stop { outcome: Outcome::Cancelled, by: Some(by) });
        }
    }

    /// Has the nodes end one step, while the job goes on.
    pub(super) fn stop_step(&mut self, job: &Job, step: &Step, stop: Stop) {
        if step.is_queued() {
            self.drop_queued_step(job.id, step, stop.by);
        } else if step.underway().is_some_and(|underway| underway.stop.is_none()) {
            self.change(job.id, Change::StepStopped(step.id, stop));
            for share in step.shares.iter() {
                self.instruct(
                    share.node,
                    Instruction::Stop { run: job.run_id(), step: step.id, outcome: stop.outcome },
                );
            }
        }
    }

    /// One node's part of a step has ended. Returns the step's end if that part was the last.
    pub(super) fn part_ended(&mut self, job: &Job, step: &Step, node: NodeIndex, mut part: StepEnd) -> Option<StepEnd> {
        let place = step.place_of(node)?;
        let end = match step.underway() {
            None => part,
            Some(underway) if !underway.unreported.contains(place) => return None,
            Some(underway) => {
                // `srun` stops a step that a node has failed, and that failure is still why it ended.
                let is_cause = |end: &StepEnd| end.outcome == Outcome::Failed && end.detail.is_some();
                let cause =
                    underway.so_far.iter().chain([&part]).find(|end| is_cause(end)).map(|end| end.detail.clone());
                if let Some(stop) = underway.stop.filter(|_| part.outcome != Outcome::OutOfMemory) {
                    (part.outcome, part.by) = (stop.outcome, stop.by);
                }
                let mut so_far = underway.so_far.clone().into_iter().fold(part, StepEnd::merge);
                if let Some(detail) = cause.filter(|_| so_far.outcome == Outcome::Cancelled) {
                    (so_far.outcome, so_far.by, so_far.detail) = (Outcome::Failed, None, detail);
                }
                if underway.unreported != IndexSet::from(place) {
                    self.change(job.id, Change::StepProgressed { step: step.id, place, so_far: Box::new(so_far) });
                    return None;
                }
                so_far
            }
        };
        self.change(job.id, Change::StepEnded(step.id, Box::new(end.clone())));
        self.effect(Effect::Progressed(job.id));
        Some(end)
    }
}

pub(super) fn check_sizes(request: &StepRequest) -> Result<(), Refusal> {
    check_size("step's name", request.name.len(), limits::LABEL_BYTES)?;
    check_size("step's description", codec::encode(request).len(), limits::SPEC_BYTES)
}

fn next_number(run: &Run) -> u32 {
    match run.steps.get_max() {
        Some((StepId::Numbered(last), _)) => last + 1,
        _ => 0,
    }
}
