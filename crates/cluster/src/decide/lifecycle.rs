//! A job's way from the queue through its run to its end, and back when it is requeued.

use drover_model::allocation::{Allocation, Share};
use drover_model::environment::of_components;
use drover_model::job::{Earlier, End, Happening, Hold, Job, Outcome, Run};
use drover_model::parallel::Stop;
use drover_model::run::{Instruction, Launch};
use drover_model::spec::{JobKind, MailEvent};
use drover_model::step::{Step, StepEnd};
use drover_model::{JobId, NodeIndex, Seconds, Shared, StepId, Text, TimeLimit, Timestamp, Uid};

use super::Decision;
use super::extern_step::extern_step;
use crate::{Change, Class, Effect, Event, due};

/// A run that ends sooner than this counts towards backing off.
const SHORT_RUN: Seconds = Seconds(10);
const NOTABLE_WAIT: Seconds = Seconds(1);
const FREE_REQUEUES: u32 = 3;
const LONGEST_BACK_OFF: u64 = 120;

impl Decision<'_> {
    /// As [`Decision::start`], under the QOS of one of the classes that the job waits in.
    pub fn start_in(&mut self, class: &Class, id: JobId, allocation: Allocation, limit: TimeLimit) -> Option<JobId> {
        let waiting = self.job(id).filter(|job| job.is_pending() && job.eligible_at.is_some())?;
        if waiting.spec.demand.qos == class.demand.qos {
            return self.start(id, allocation, limit);
        }
        let id = match waiting.array.as_ref().and_then(|part| part.tasks.first()) {
            Some(task) => self.part(id, task.into()),
            None => id,
        };
        self.put_under(id, class.demand.qos.as_ref());
        self.start(id, allocation, limit)
    }

    fn put_under(&mut self, id: JobId, qos: Option<&Text>) {
        let Some(job) = self.current(id).filter(|job| job.spec.demand.qos.as_ref() != qos) else { return };
        let mut spec = job.spec.clone();
        spec.edit().demand.edit().qos = qos.cloned();
        self.respecify(&job, spec);
    }

    /// Starts a job of the queue, or the first task of a record of several, and returns the id that runs. The scheduler
    /// answers for the allocation being free.
    pub fn start(&mut self, id: JobId, mut allocation: Allocation, time_limit: TimeLimit) -> Option<JobId> {
        let waiting = self.job(id).filter(|job| job.is_pending() && job.eligible_at.is_some())?;
        let priority = self.priority(waiting, self.now);
        let demand = &waiting.spec.demand;
        let ask = demand.time_min.and_then(|_| self.ask_for(demand, &allocation, time_limit));
        let time_limit = ask.map_or(time_limit, |ask| self.time_within_limits(&ask, self.now));
        let waited = waiting.eligible_at.is_some_and(|since| since + NOTABLE_WAIT <= self.now);
        let waited_for = waited.then(|| self.outlook.reason(waiting));
        let batch = waiting.spec.policy.kind == JobKind::Batch && !waiting.is_follower();
        let channels = self.channels_for(id, &allocation).unwrap_or_default();
        allocation.shares.iter_mut().zip(channels).for_each(|(share, channel)| share.channel = Some(channel));
        let id = match waiting.array.as_ref().and_then(|part| part.tasks.first()) {
            Some(task) => self.part(id, task.into()),
            None => id,
        };
        self.charge_start(id, &allocation);
        let overtime = self.partition(&allocation.partition).and_then(|partition| partition.over_time_limit);
        let overtime = overtime.unwrap_or(self.config.jobs.over_time_limit);
        let mut run = Run { started_at: self.now, priority, overtime, waited_for, ..Run::default() };
        if let Some(step) = batch_step(&allocation, self.now).filter(|_| batch) {
            run.occupied = step.shares.iter().map(|share| share.node).collect();
            run.steps.insert(step.id, step.into());
        }
        run.reservation_id = allocation.reservation.as_ref().and_then(|name| Some(self.tenures.open.get(name)?.id));
        run.charge = self.job(id).and_then(|job| self.charge_of(job, &allocation));
        run.allocation = allocation.into();
        self.change(id, Change::Started { run: Box::new(run), time_limit });
        let job = self.current(id)?;
        self.watch_budgets(&job);
        self.prepare(&job);
        self.tell_maker(&job);
        self.mail(&job, MailEvent::Begin);
        self.news.push_back(job);
        Some(id)
    }

    fn tell_maker(&mut self, job: &Job) {
        if job.spec.policy.kind != JobKind::Batch {
            self.effect(Effect::Progressed(job.id));
        }
    }

    pub(super) fn launch(&mut self, job: &Shared<Job>) {
        let stored = |digest: &Option<_>| digest.as_ref().and_then(|digest| self.blob(digest));
        if let Some(script) = stored(&job.payload.script).filter(|_| job.is_ready())
            && let Some(node) = job.allocation().and_then(Allocation::batch_node)
        {
            let mut environment = stored(&job.payload.environment).unwrap_or_default();
            if job.het.is_some() {
                let components: Vec<&Job> = self.components(job.id).map(|job| &**job).collect();
                environment =
                    [&environment, &of_components(&components, &self.config.cluster_name)[..]].concat().into();
            }
            let launch = Launch { job: job.clone(), script, environment };
            self.instruct(node, Instruction::Launch(Box::new(launch)));
        }
    }

    /// Puts a pending job into the queue or takes it out, after a change to its hold, dependency or begin time.
    pub(super) fn reconsider(&mut self, id: JobId) {
        let Some(job) = self.job(id).filter(|job| job.is_pending()) else { return };
        let eligible = due::eligible_from(job).is_some_and(|from| from <= self.now);
        if eligible != job.eligible_at.is_some() {
            self.change(id, Change::Eligible(eligible.then_some(self.now)));
        }
    }

    /// Decides the outcome, and has the job's processes ended.
    pub(super) fn end(&mut self, id: JobId, end: End) {
        self.end_except_on(id, end, None);
    }

    /// `ending` is a node that clears the run without being told.
    pub(super) fn end_except_on(&mut self, id: JobId, end: End, ending: Option<NodeIndex>) {
        let end = match self.job(id) {
            Some(job) => {
                let end = super::preempt::with_notice(job, end);
                End { requeue: end.requeue.filter(|_| self.is_whole(job)), ..end }
            }
            None => end,
        };
        let outcome = end.outcome;
        if self.job(id).and_then(|job| job.run.as_ref()).is_some_and(|run| run.suspended_at.is_some()) {
            self.change(id, Change::Resumed(end.at));
        }
        // A second end, as when a finished job is requeued, must not take its nodes again.
        if self.job(id).is_some_and(|job| job.end.is_none()) {
            self.await_epilogs(id);
        }
        self.record_end(id, end);
        let Some(job) = self.current(id) else { return };
        self.drop_queued_steps(&job);
        self.tell_maker(&job);
        if let Some(&unaware) = job.run.as_ref().filter(|_| job.awaits_power()).and_then(|run| run.occupied.first()) {
            self.end_together(&job);
            return self.clear(id, unaware);
        }
        for &node in job.run.iter().flat_map(|run| &run.occupied).filter(|&&node| Some(node) != ending) {
            self.instruct(node, Instruction::Finish { run: job.run_id(), outcome });
        }
        self.end_together(&job);
        self.conclude(id);
    }

    /// Notes an end that this one replaces, so that the run is not counted or logged twice.
    pub(super) fn record_end(&mut self, id: JobId, end: End) {
        let earlier = self.job(id).and_then(|job| {
            let before = job.end.as_deref()?;
            Some(if job.is_finished() { Earlier::Finished } else { before.earlier.unwrap_or(Earlier::Ending) })
        });
        self.change(id, Change::Ended(Box::new(End { earlier, ..end })));
    }

    pub(super) fn clear(&mut self, id: JobId, node: NodeIndex) {
        let end = self.job(id).and_then(|job| job.end.as_deref());
        let lost = end.is_none_or(|end| end.outcome == Outcome::NodeFail);
        self.clear_as(id, node, if lost { Outcome::NodeFail } else { Outcome::Cancelled }, end.and_then(|end| end.by));
    }

    /// `outcome` is that of the steps that the node has not reported on.
    pub(super) fn clear_as(&mut self, id: JobId, node: NodeIndex, outcome: Outcome, by: Option<Uid>) {
        let Some(job) = self.current(id) else { return };
        let Some(run) = &job.run else { return };
        let at = job.end.as_ref().map_or(self.now, |end| end.at);
        let unreported = StepEnd { at, outcome, exit: Default::default(), usage: Default::default(), by, detail: None };
        let batch = run.steps.get(&StepId::Batch).filter(|step| step.end.is_none());
        for step in run.running_steps().chain(batch).filter(|step| step.place_of(node).is_some()) {
            let survives = step.parallel.as_ref().is_some_and(|parallel| parallel.origin.survives_loss);
            if self.part_ended(&job, step, node, unreported.clone()).is_none() && job.end.is_none() && !survives {
                self.stop_step(&job, step, Stop { outcome, by });
            }
        }
        // The logins to the job's other nodes go on.
        if let Some(step) = extern_step(&job) {
            self.part_ended(&job, step, node, unreported);
        }
        self.prolog_is_over(&job, node);
        self.change(id, Change::Cleared(node, self.now));
        self.conclude(id);
    }

    /// Does what follows an end, if nothing of the job is left on any node.
    pub(super) fn conclude(&mut self, id: JobId) {
        let Some(job) = self.current(id).filter(|job| job.run.as_ref().is_none_or(|run| run.is_clear())) else {
            return;
        };
        let Some(end) = &job.end else { return };
        if end.requeue.is_some() {
            return self.requeue_together(id);
        }
        self.mail(&job, MailEvent::End);
        self.log_completion(id, end);
        if self.recurs(&job, end) {
            return self.back_to_queue(&job, end, job.hold, None);
        }
        let array = job.array.as_ref().map(|part| part.id).filter(|&array| array != id);
        for finished in array.into_iter().chain([id]) {
            if self.result(finished).is_some() {
                self.effect(Effect::Finished(finished));
            }
        }
        self.news.push_back(job);
    }

    pub(super) fn requeue(&mut self, job: &Shared<Job>, end: &End, hold: Option<Hold>) {
        self.mail(job, MailEvent::Requeue);
        self.log_completion(job.id, end);
        let node_failures = job.timeline.iter().filter(|moment| moment.what == Happening::Requeued(Outcome::NodeFail));
        let worn_out =
            end.outcome == Outcome::NodeFail && node_failures.count() as u32 >= self.config.jobs.max_batch_requeue;
        let hold = hold.or(worn_out.then_some(Hold::TooManyRequeues)).filter(|_| !job.is_follower());
        let keeps_failing = job.attempt >= FREE_REQUEUES && job.elapsed(self.now) < SHORT_RUN && hold.is_none();
        let back_off =
            keeps_failing.then(|| Seconds(2u64.saturating_pow(job.attempt - FREE_REQUEUES).min(LONGEST_BACK_OFF)));
        let begin = self.config.jobs.requeue_delay.max(back_off).map(|delay| self.now + delay);
        self.back_to_queue(job, end, hold, begin);
    }

    fn back_to_queue(&mut self, job: &Job, end: &End, hold: Option<Hold>, begin: Option<Timestamp>) {
        let begin = self.next_recurrence(job.id).or(begin);
        self.emit(Event::Requeued { job: job.id, at: self.now, hold, begin });
        let mut choices = job.spec.demand.qos_choices.iter().flat_map(|all| all.iter());
        if let Some(highest) = choices.find(|name| self.accounts.qos_named(name).is_some()) {
            self.put_under(job.id, Some(highest));
        }
        self.note(job.id, end.by, Happening::Requeued(end.outcome));
        self.reconsider(job.id);
    }
}

fn batch_step(allocation: &Allocation, now: Timestamp) -> Option<Step> {
    let share = allocation.shares.get(allocation.batch_share as usize)?;
    let node_list =
        if allocation.shares.len() == 1 { allocation.node_list.clone() } else { allocation.batch_node_name()?.into() };
    Some(Step {
        id: StepId::Batch,
        name: "batch".into(),
        started_at: now,
        time_limit: TimeLimit::Unlimited,
        node_list,
        shares: vec![Share { tasks: 1, ..share.clone() }].into(),
        end: None,
        parallel: None,
    })
}

/// Whether a run that its node failed goes back to the queue.
pub(super) fn may_requeue(job: &Job) -> bool {
    job.spec.policy.kind == JobKind::Batch && job.spec.policy.requeue == Some(true)
}
