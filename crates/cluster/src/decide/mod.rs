//! Turns inputs into events and effects. Each submodule holds the decisions of one subject.

mod accounts;
mod accrual;
mod channels;
mod components;
mod configure;
mod crontabs;
mod dependency;
mod dynamic;
mod exemptions;
mod extern_step;
mod history;
mod hooks;
mod import;
mod interactive;
mod lifecycle;
mod mail;
mod monitoring;
mod node_orders;
mod nodes;
mod orders;
pub(crate) mod power;
mod preempt;
mod queued_steps;
pub(crate) mod reboot;
mod reports;
mod reservations;
mod shrink;
mod signals;
mod steps;
mod submit;
mod timers;
mod top;
mod transfer;
mod triggers;
mod update;
pub(crate) mod usage;

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

use drover_model::job::{Happening, Job, Moment};
use drover_model::run::Instruction;
use drover_model::spec::JobSpec;
use drover_model::{IndexSet, JobId, NodeIndex, Shared, Timestamp, Uid};

pub use self::dependency::Past;
pub use self::hooks::HookChange;
use crate::{Change, Effect, Event, Outlook, State};

/// Reads as the [`State`], which it changes only by applying the events that it records.
pub struct Decision<'a> {
    state: &'a mut State,
    now: Timestamp,
    decided: Decided,
    /// Jobs that have started or finished, whose dependents have not been looked at yet.
    news: VecDeque<Shared<Job>>,
    tended: reservations::Tended,
    watch: Option<Box<triggers::Watch>>,
    /// The layout's revision when the tenures were last looked at.
    recorded: u64,
    /// The nodes without a line that were added, and are in no partition yet.
    newcomers: Vec<NodeIndex>,
    /// For the feed, if that is open.
    updates: Vec<drover_model::update::Update>,
}

#[derive(Debug, Default)]
pub struct Decided {
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
}

impl Deref for Decision<'_> {
    type Target = State;
    fn deref(&self) -> &State {
        self.state
    }
}

impl<'a> Decision<'a> {
    pub fn new(state: &'a mut State, now: Timestamp) -> Decision<'a> {
        let tended = reservations::Tended { layout: state.revisions().layout, events: 0 };
        let watch = triggers::Watch::of(state, 0);
        Decision {
            watch,
            tended,
            recorded: tended.layout,
            state,
            now,
            decided: Decided::default(),
            news: VecDeque::new(),
            newcomers: Vec::new(),
            updates: Vec::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The events so far.
    pub fn events(&self) -> &[Event] {
        &self.decided.events
    }

    /// Grows with each event and each effect.
    pub(crate) fn extent(&self) -> usize {
        self.decided.events.len() + self.decided.effects.len()
    }

    /// Does what time has made due, and follows starts and ends through to the jobs that depend on them.
    pub fn settle(&mut self) {
        self.admit_newcomers();
        self.ring_timers();
        self.tend_reservations();
        self.review_limits();
        self.record_tenures();
        while let Some(job) = self.news.pop_front() {
            self.tell_dependents(&job);
        }
        self.tend_vacated();
        self.watch_triggers();
        self.grant_accrual();
        self.retire();
    }

    /// `false` when a start since the last [`Decision::settle`] may have freed other jobs.
    pub fn is_settled(&self) -> bool {
        self.news.is_empty()
    }

    pub fn finish(mut self) -> Decided {
        self.settle();
        self.record_outages();
        let updates = std::mem::take(&mut self.updates);
        self.publish(updates);
        self.decided
    }

    /// Publishes the scheduler's reasons and plans.
    pub fn set_outlook(&mut self, outlook: Arc<Outlook>) {
        self.state.outlook = outlook;
    }

    pub(crate) fn set_standing(&mut self, standing: crate::priority::Standing, changed: bool) {
        self.state.standing = Arc::new(standing);
        self.state.index.revisions.shares += u64::from(changed);
    }

    /// The archive now holds every run below this sequence number.
    pub fn archived(&mut self, sequence: u64) {
        if sequence > self.state.archived {
            self.emit(Event::Archived(sequence));
        }
    }

    pub(crate) fn emit(&mut self, event: Event) {
        match self.state.feed {
            None => self.state.apply(&event),
            Some(_) => self.updates.extend(self.state.apply_watched(&event, self.now)),
        }
        self.decided.events.push(event);
    }

    fn change(&mut self, job: JobId, change: Change) {
        self.emit(Event::Changed(job, change));
    }

    /// For an edit that leaves what the job needs, and its time limit, as they are.
    fn respecify(&mut self, job: &Job, spec: Shared<JobSpec>) {
        self.change(job.id, Change::Respecified { spec, needs: job.needs.clone(), time_limit: job.time_limit });
    }

    fn note(&mut self, job: JobId, by: Option<Uid>, what: Happening) {
        self.change(job, Change::Noted(Moment { at: self.now, by, what }));
    }

    fn effect(&mut self, effect: Effect) {
        self.decided.effects.push(effect);
    }

    fn instruct(&mut self, node: NodeIndex, instruction: Instruction) {
        self.effect(Effect::Instruct(node, instruction));
    }

    /// Sends the instruction to every node where the job may have processes.
    fn instruct_all(&mut self, job: &Job, instruction: &Instruction) {
        for &node in job.run.iter().flat_map(|run| &run.occupied) {
            self.instruct(node, instruction.clone());
        }
    }

    /// The record as it stands now, held apart from the state so that events can be emitted meanwhile.
    fn current(&self, id: JobId) -> Option<Shared<Job>> {
        self.job(id).cloned()
    }

    /// Gives some of a record's tasks a record of their own, unless they are all that it has.
    fn part(&mut self, job: JobId, tasks: IndexSet) -> JobId {
        if self.job(job).is_none_or(|job| job.count() == tasks.len()) {
            return job;
        }
        let id = self.next_job_id();
        self.emit(Event::Split { job, tasks, id });
        id
    }
}
