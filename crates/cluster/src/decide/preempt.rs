//! Makes a running job give way, suspends it, and lets it go on.

use drover_model::job::{End, Happening, Job, Outcome, Requeue};
use drover_model::partition::PreemptMode;
use drover_model::preemption::{Awaits, Notice};
use drover_model::run::{Instruction, Reach};
use drover_model::{Code, JobId, Refusal, Uid};

use super::Decision;
use super::lifecycle::may_requeue;
use super::signals::{SIGCONT, SIGTERM};
use crate::{Change, Effect, Terms};

impl Decision<'_> {
    /// The scheduler answers for `terms` being the victim's. A heterogeneous job is cancelled or requeued whole.
    pub fn preempt(&mut self, victim: JobId, terms: Terms, preemptor: JobId) {
        let is_untold = |job: &Job| job.is_running() && job.run.as_ref().is_some_and(|run| run.preempted.is_none());
        let Some(job) = self.current(victim).filter(|job| is_untold(job)) else { return };
        if terms.mode == PreemptMode::Suspend {
            self.note(victim, None, Happening::Preempted(preemptor));
            return self.pause(victim, Some(Awaits::Cpus), None);
        }
        let suspended = job.run.as_ref().is_some_and(|run| run.suspended_at.is_some());
        let until = if suspended { self.now } else { self.now + terms.grace };
        let requeue = terms.mode == PreemptMode::Requeue && may_requeue(&job);
        let components = Vec::from_iter(self.components(victim).filter(|job| is_untold(job)).cloned());
        for job in &components {
            self.note(job.id, None, Happening::Preempted(preemptor));
            self.give_notice(job, Notice { at: self.now, until, requeue });
        }
        for job in &components {
            if until <= self.now && self.job(job.id).is_some_and(|job| job.is_running()) {
                self.end(job.id, End::new(self.now, Outcome::Preempted));
            }
        }
    }

    fn give_notice(&mut self, job: &Job, notice: Notice) {
        self.change(job.id, Change::Preempted(notice));
        let own = job.spec.policy.warning.filter(|_| self.config.scheduling.preemption.send_user_signal);
        let signals = match own {
            Some(own) => vec![(own.signal, if own.batch { Reach::BatchShell } else { Reach::Steps })],
            None if notice.until > self.now => vec![(SIGCONT, Reach::Steps), (SIGTERM, Reach::Steps)],
            None => Vec::new(),
        };
        for (signal, reach) in signals {
            self.send_signal(job, signal, reach);
        }
    }

    /// Suspends a job, or changes what a suspended one waits for.
    pub fn pause(&mut self, id: JobId, awaits: Option<Awaits>, by: Option<Uid>) {
        let Some(job) = self.current(id).filter(|job| job.is_running()) else { return };
        if job.run.as_ref().is_some_and(|run| run.awaits != awaits) {
            self.change(id, Change::Awaits(awaits));
        }
        if job.run.as_ref().is_some_and(|run| run.suspended_at.is_none()) {
            self.change(id, Change::Suspended(self.now));
            self.instruct_all(&job, &Instruction::Suspend(job.run_id()));
            if awaits != Some(Awaits::Slice) {
                self.note(id, by, Happening::Suspended);
            }
        }
    }

    /// The caller answers for the job's CPUs being free.
    pub fn unpause(&mut self, id: JobId, by: Option<Uid>) {
        let Some(job) = self.current(id).filter(|job| job.is_running()) else { return };
        self.change(id, Change::Resumed(self.now));
        self.watch_budgets(&job);
        self.instruct_all(&job, &Instruction::Resume(job.run_id()));
        self.effect(Effect::Progressed(id));
        if job.run.as_ref().is_some_and(|run| run.awaits != Some(Awaits::Slice)) {
            self.note(id, by, Happening::Resumed);
        }
    }

    /// An operator's order to resume. A job whose CPUs have been given away gets in line for them.
    pub(super) fn resume_when_free(&mut self, job: &Job, by: Uid) -> Result<(), Refusal> {
        let Some(other) = self.in_the_way_of(job).cloned() else {
            self.unpause(job.id, Some(by));
            return Ok(());
        };
        if job.run.as_ref().is_some_and(|run| run.awaits.is_none()) {
            self.pause(job.id, Some(Awaits::Cpus), Some(by));
        }
        let why = format!("job {} has CPUs of job {}, which will go on when they are free", other.label(), job.label());
        Err(Code::NodesBusy.because(why))
    }
}

/// A job that was told to give way counts as preempted however it then ends by itself. An order that
/// replaces that end, as a requeue does, stands as it is.
pub(super) fn with_notice(job: &Job, end: End) -> End {
    let by_itself =
        end.by.is_none() && matches!(end.outcome, Outcome::Completed | Outcome::Failed | Outcome::Preempted);
    match job.run.as_ref().and_then(|run| run.preempted).filter(|_| by_itself && job.end.is_none()) {
        Some(notice) => End { requeue: notice.requeue.then(Requeue::default), ..End::new(end.at, Outcome::Preempted) },
        None => end,
    }
}
