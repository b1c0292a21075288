//! What users and operators do to jobs: cancel, signal, hold, release, requeue, suspend and resume.

use drover_model::filter::JobRef;
use drover_model::job::{End, Happening, Hold, Job, JobState, Outcome, Requeue, Run};
use drover_model::order::{JobAction, JobOrder, JobRefusal};
use drover_model::parallel::Stop;
use drover_model::reason::Reason;
use drover_model::run::Reach;
use drover_model::spec::JobKind;
use drover_model::step::Step;
use drover_model::{Code, IndexSet, JobId, Refusal, Shared, StepId, Uid};
use itertools::Itertools;

use super::lifecycle::may_requeue;
use super::signals::{SIGCONT, SIGKILL, SIGSTOP};
use super::{Decision, Past};
use crate::{Change, Picked};

impl Decision<'_> {
    /// Returns the ids of the order that it could not be carried out on. `past` must answer [`crate::State::forgotten`]
    /// for a dependency that the order sets.
    pub fn order_jobs(&mut self, order: &JobOrder, by: Uid, past: &Past) -> Vec<JobRefusal> {
        let detach = |picked: Picked| (picked.job.id, picked.tasks);
        if order.filter.jobs.is_empty() {
            let theirs = |picked: &Picked| self.may_order(by, picked.job) && !picked.job.is_finished();
            let mut picked: Vec<_> = self.select(&order.filter).filter(theirs).map(detach).collect();
            // An update that finds only the jobs of others is refused for the first of those.
            if picked.is_empty() && matches!(order.action, JobAction::Update(_)) {
                let seen = |picked: &Picked| self.may_see_job(by, picked.job) && !picked.job.is_finished();
                picked.extend(self.select(&order.filter).find(seen).map(detach));
            }
            let outcomes = picked.into_iter().map(|(id, _)| (id, self.act(id, None, None, &order.action, by, past)));
            let refused =
                outcomes.filter_map(|(id, outcome)| Some(JobRefusal { job: id.into(), refusal: outcome.err()? }));
            return refused
                .filter(|it| it.refusal.code == Code::JobNotPending || !is_about_state(&it.refusal))
                .collect();
        }
        let mut refused = Vec::new();
        for name in &order.filter.jobs {
            let picked = self.resolve(name);
            let of_array = picked.first().and_then(|it| it.job.array.as_ref()).is_some_and(|part| part.id == name.id);
            if of_array && (name.step, name.attempt) == (None, None) && concerns_each(&order.action) {
                let records = picked.into_iter().map(|it| (it.job.clone(), it.tasks)).collect();
                refused.extend(self.order_tasks(name, records, order, by, past));
                continue;
            }
            let mut outcomes = Vec::from_iter(picked.is_empty().then(|| Err(self.no_such_job(name))));
            let picked: Vec<_> =
                picked.into_iter().filter(|picked| order.filter.admits(picked.job)).map(detach).collect();
            outcomes
                .extend(picked.into_iter().map(|(id, tasks)| self.act(id, tasks, name.step, &order.action, by, past)));
            // An order to several records is meant for those that it suits.
            let some_done = outcomes.iter().any(Result::is_ok);
            let mut refusals = outcomes.into_iter().filter_map(Result::err);
            let refusal = refusals.find(|refusal| !some_done || !is_about_state(refusal));
            refused.extend(refusal.map(|refusal| JobRefusal { job: name.clone(), refusal }));
        }
        refused
    }

    /// `records` are those that `name` picks. Returns one refusal for each cause, with the tasks that it holds for.
    fn order_tasks(
        &mut self,
        name: &JobRef,
        records: Vec<(Shared<Job>, Option<IndexSet>)>,
        order: &JobOrder,
        by: Uid,
        past: &Past,
    ) -> Vec<JobRefusal> {
        let (mut causes, mut found, mut some_done) = (Vec::<(Refusal, Vec<_>)>::new(), Vec::new(), false);
        let mut dropped = Vec::new();
        for (job, some) in records {
            let own = some.as_ref().or(job.array.as_ref().map(|part| &part.tasks)).cloned().unwrap_or_default();
            found.extend(own.ranges());
            if !order.filter.admits(&job) {
                continue;
            }
            let Err(refusal) = self.act(job.id, some, None, &order.action, by, past) else {
                some_done = true;
                continue;
            };
            if name.tasks.is_none() && job.is_finished() && job.run.is_none() && is_about_state(&refusal) {
                dropped.extend(own.ranges());
            }
            match causes.iter_mut().find(|cause| cause.0.code == refusal.code) {
                Some(cause) => cause.1.extend(own.ranges()),
                None => causes.push((refusal, own.ranges().collect())),
            }
        }
        let missing = name.tasks.as_ref().map(|named| named.difference(&IndexSet::from_ranges(found)));
        causes.extend(missing.map(|tasks| (Code::UnknownJob.into(), tasks.ranges().collect())));
        // Tasks that were cancelled before their start no longer count as part of an array that goes on.
        let excused = IndexSet::from_ranges(if some_done { dropped } else { Vec::new() });
        let refusals = causes.into_iter().filter_map(|(refusal, tasks)| {
            let tasks = Some(IndexSet::from_ranges(tasks).difference(&excused)).filter(|tasks| !tasks.is_empty())?;
            let details = [&*refusal.detail, if some_done { "the order holds for the other tasks" } else { "" }];
            let refusal = refusal.code.because(details.iter().filter(|detail| !detail.is_empty()).join("; "));
            Some(JobRefusal { job: JobRef { tasks: Some(tasks), ..name.id.into() }, refusal })
        });
        refusals.collect()
    }

    fn no_such_job(&self, name: &JobRef) -> Refusal {
        let left = name.tasks.is_none() && name.id <= self.last_job && name.id.0 >= self.config.jobs.first_id;
        Code::UnknownJob.because(if left { "it has finished and left the queue; see sacct" } else { "" })
    }

    fn act(
        &mut self,
        id: JobId,
        tasks: Option<IndexSet>,
        step: Option<StepId>,
        action: &JobAction,
        by: Uid,
        past: &Past,
    ) -> Result<(), Refusal> {
        let mut job = self.current(id).ok_or(Code::UnknownJob)?;
        self.require_say(&job, by)?;
        let action = match action {
            JobAction::Signal { signal: SIGKILL, reach: Reach::BatchShell } => match step {
                None if self.script_runs(&job)? => action,
                _ => &JobAction::Cancel,
            },
            _ => action,
        };
        if let Some(outcome) = step.is_none().then(|| self.act_on_recurring(&job, action, by)).flatten() {
            return outcome;
        }
        // Tasks that ended before their start share a record too, and these two actions still apply to it.
        let applies = job.is_pending() || matches!(action, JobAction::Requeue { .. } | JobAction::Update(_));
        if let Some(tasks) = tasks.filter(|_| applies) {
            let parted = self.part(id, tasks);
            job = self.current(parted).ok_or(Code::UnknownJob)?;
        }
        if let Some(component) = job.het.as_ref().filter(|_| job.is_follower() && job.is_pending()) {
            match action {
                JobAction::Hold { .. } | JobAction::Release | JobAction::Requeue { .. } => {
                    job = self.current(component.leader).ok_or(Code::UnknownJob)?
                }
                JobAction::Cancel | JobAction::CancelRecurring => {
                    return Err(
                        Code::JobPending.because(format!("its components wait together; cancel {}", component.leader))
                    );
                }
                _ => {}
            }
        }
        match (action, step) {
            (JobAction::Cancel | JobAction::CancelRecurring, None) => self.cancel(&job, by),
            (JobAction::Cancel | JobAction::CancelRecurring | JobAction::Signal { .. }, Some(_))
                if job.is_pending() =>
            {
                Ok(())
            }
            (JobAction::Cancel | JobAction::CancelRecurring, Some(StepId::Batch)) => {
                self.signal(&job, SIGKILL, Reach::Step(StepId::Batch), by)
            }
            (JobAction::Cancel | JobAction::CancelRecurring, Some(step)) => {
                self.stop_step(&job, running_step(&job, step)?, Stop { outcome: Outcome::Cancelled, by: Some(by) });
                Ok(())
            }
            (JobAction::Update(changes), Some(step)) => self.update_step(&job, running_step(&job, step)?, changes),
            (JobAction::Signal { signal, reach }, step) => {
                self.signal(&job, *signal, step.map_or(*reach, Reach::Step), by)
            }
            (JobAction::Hold { as_user }, _) => self.hold(&job, *as_user, by),
            (JobAction::Notify(text), _) => self.notify(&job, text, by),
            (JobAction::Release, _) => self.release(&job, by),
            (JobAction::Requeue { hold, only_incomplete }, _) => self.order_requeue(&job, *hold, *only_incomplete, by),
            (JobAction::Suspend, _) => self.suspend(&job, true, by),
            (JobAction::Resume, _) => self.suspend(&job, false, by),
            (JobAction::Update(changes), _) => self.update(&job, changes, by, past),
        }
    }

    /// Whether there is a shell that `scancel --batch` can kill. Until then, it cancels the job.
    fn script_runs(&self, job: &Job) -> Result<bool, Refusal> {
        if job.is_running() && job.spec.policy.kind != JobKind::Batch {
            return Err(Code::NoScript.because("it is no batch job; cancel it without --batch"));
        }
        Ok(job.state() == JobState::Running && self.reason(job, self.now) != Reason::Prolog)
    }

    fn cancel(&mut self, job: &Job, by: Uid) -> Result<(), Refusal> {
        if job.end.as_ref().is_some_and(|end| end.requeue.is_none()) {
            return Err(Code::JobDone.into());
        }
        let reason = if job.is_pending() { self.reason(job, self.now) } else { Reason::None };
        self.end(job.id, End { by: Some(by), reason, ..End::new(self.now, Outcome::Cancelled) });
        Ok(())
    }

    fn signal(&mut self, job: &Job, signal: i32, reach: Reach, by: Uid) -> Result<(), Refusal> {
        let is_stopped = running(job)?.stopped_at.is_some();
        match (reach, signal) {
            (Reach::Step(id), SIGKILL) => _ = running_step(job, id)?,
            // As in Slurm, a signal to a step that is gone is no error.
            (Reach::Step(id), _) if running_step(job, id).is_err() => return Ok(()),
            (Reach::Step(_), _) => {}
            (_, SIGSTOP) if !is_stopped => self.change(job.id, Change::Stopped(Some(self.now))),
            (_, SIGCONT) if is_stopped => self.change(job.id, Change::Stopped(None)),
            _ => {}
        }
        self.send_signal(job, signal, reach);
        self.note(job.id, Some(by), Happening::Signalled(signal));
        Ok(())
    }

    /// Without a step that stands for the job, it is `salloc` that is told, from the timeline.
    fn notify(&mut self, job: &Job, text: &str, by: Uid) -> Result<(), Refusal> {
        let run = running(job)?;
        crate::admission::check_size("message", text.len(), drover_model::limits::LABEL_BYTES)?;
        let text = drover_model::Text::from(text.replace(char::is_control, " "));
        let is_whole = |step: &&Shared<Step>| step.parallel.as_ref().is_some_and(|it| it.origin.ends_job);
        let step = run.steps.get(&StepId::Batch).or_else(|| run.running_steps().find(is_whole));
        if let Some((step, first)) = step.and_then(|step| Some((step.id, step.shares.first()?.node))) {
            self.instruct(first, drover_model::run::Instruction::Notify(job.run_id(), step, text.clone()));
        }
        self.note(job.id, Some(by), Happening::Notified(text));
        self.effect(crate::Effect::Progressed(job.id));
        Ok(())
    }

    /// A running job goes on, and is held if it is requeued.
    pub(super) fn hold(&mut self, job: &Job, as_user: bool, by: Uid) -> Result<(), Refusal> {
        if job.is_finished() {
            return Err(Code::JobFinished.into());
        }
        let hold = if as_user || !self.is_operator(by) { Hold::User } else { Hold::Admin };
        // The owner's hold must not soften an operator's.
        if job.hold != Some(hold) && (job.hold.is_none() || self.is_operator(by)) {
            self.set_hold(job.id, Some(hold), by);
        }
        Ok(())
    }

    /// Also ends a priority that an operator fixed.
    pub(super) fn release(&mut self, job: &Job, by: Uid) -> Result<(), Refusal> {
        match job.hold {
            _ if job.is_finished() => return Err(Code::JobFinished.into()),
            None if !self.is_operator(by) => return Ok(()),
            Some(Hold::Admin | Hold::TooManyRequeues) => self.require_operator(by, "lift this hold")?,
            None | Some(Hold::User | Hold::SpecialExit | Hold::ReservationGone) => {}
        }
        if job.spec.demand.priority.is_some() {
            let mut spec = job.spec.clone();
            spec.edit().demand.edit().priority = None;
            self.respecify(job, spec);
        }
        if job.hold.is_some() {
            self.set_hold(job.id, None, by);
        }
        Ok(())
    }

    fn set_hold(&mut self, id: JobId, hold: Option<Hold>, by: Uid) {
        self.change(id, Change::Held(hold));
        self.note(id, Some(by), if hold.is_some() { Happening::Held } else { Happening::Released });
        self.reconsider(id);
    }

    fn order_requeue(
        &mut self,
        job: &Shared<Job>,
        hold: Option<Hold>,
        only_incomplete: bool,
        by: Uid,
    ) -> Result<(), Refusal> {
        if job.spec.policy.kind != JobKind::Batch {
            return Err(Code::BatchOnly.into());
        }
        if !may_requeue(job) {
            return Err(Code::Disabled.because(format!("job {} has Requeue=0", job.label())));
        }
        if !self.is_whole(job) {
            return Err(Code::Disabled.because(format!("a component of job {} has left the queue", job.label())));
        }
        if job.is_pending() {
            return if hold.is_some() { self.hold(job, true, by) } else { Err(Code::JobPending.into()) };
        }
        if only_incomplete && job.end.as_ref().is_some_and(|end| end.outcome == Outcome::Completed) {
            return Err(Code::JobFinished.into());
        }
        let returning = Vec::from_iter(self.components(job.id).map(|job| &**job).filter(|job| job.is_finished()));
        if !returning.is_empty() {
            self.check_room(returning.iter().map(|job| job.count()).sum())?;
            self.check_submit_limits(&returning, None)?;
        }
        let end = job.end.as_deref().cloned().unwrap_or(End { by: Some(by), ..End::new(self.now, Outcome::Requeued) });
        self.end(job.id, End { requeue: Some(Requeue { hold }), ..end });
        Ok(())
    }

    fn suspend(&mut self, job: &Job, suspend: bool, by: Uid) -> Result<(), Refusal> {
        if !self.is_coordinator(by, job.spec.demand.account.as_ref()) {
            self.require_operator(by, "suspend and resume jobs")?;
        }
        let run = running(job)?;
        match (suspend, run.suspended_at.is_some()) {
            (true, true) if run.awaits.is_none() => {}
            (true, _) => self.pause(job.id, None, Some(by)),
            (false, false) => return Err(Code::JobNotSuspended.into()),
            (false, true) => self.resume_when_free(job, by)?,
        }
        Ok(())
    }
}

fn running(job: &Job) -> Result<&Run, Refusal> {
    let run = job.run.as_deref().filter(|_| job.end.is_none());
    Ok(run.ok_or(if job.is_pending() { Code::JobPending } else { Code::JobDone })?)
}

fn running_step(job: &Job, id: StepId) -> Result<&Step, Refusal> {
    let step = running(job)?
        .steps
        .get(&id)
        .ok_or_else(|| Code::UnknownJob.because(format!("job {} has no step {id}", job.label())))?;
    if step.end.is_none() { Ok(step) } else { Err(Code::JobDone.into()) }
}

/// Whether it is a failure that the action does not suit some of the tasks of an array.
fn concerns_each(action: &JobAction) -> bool {
    use JobAction::{Hold, Release, Requeue, Resume, Suspend, Update};
    matches!(action, Hold { .. } | Release | Requeue { only_incomplete: false, .. } | Suspend | Resume | Update(_))
}

/// The action does not suit a job in that state.
fn is_about_state(refusal: &Refusal) -> bool {
    use Code::{JobDone, JobFinished, JobNotPending, JobNotSuspended, JobPending, JobSuspended};
    matches!(refusal.code, JobDone | JobFinished | JobNotPending | JobNotSuspended | JobPending | JobSuspended)
}
