//! A job as a row of a listing, and the facts about it that several fields need.

mod data;
mod fields;
mod identity;
mod merits;
mod progress;
mod resources;

use std::collections::BTreeSet;

pub(crate) use data::canceller;
use drover_model::job::{Hold, Job, JobState};
use drover_model::reason::Reason;
use drover_model::shape::{Memory, Shape};
use drover_model::step::Step;
use drover_model::{IndexSet, JobId, NodeIndex, Seconds, Text, Timestamp};
use drover_wire::listing::Style;
pub use fields::FIELDS;
pub(crate) use identity::write_label;
use itertools::Either;
pub(crate) use progress::{put_limit, put_outcome};

use crate::Scene;

/// What all the rows of a listing share.
pub struct Context<'a> {
    pub(crate) scene: &'a Scene<'a>,
    pub(crate) style: Style,
    /// Starts and ends are moved into it.
    pub(crate) window: Option<Window>,
    merits: merits::Merits,
}

/// Both ends belong to it.
#[derive(Clone, Copy)]
pub struct Window {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Window {
    /// No start is never, and no end is for good.
    pub fn overlaps(self, start: Option<Timestamp>, end: Option<Timestamp>) -> bool {
        start.is_some_and(|start| start <= self.until) && end.is_none_or(|end| end >= self.from)
    }
}

impl<'a> Context<'a> {
    pub(crate) fn new(scene: &'a Scene<'a>, style: Style, window: Option<Window>) -> Context<'a> {
        Context { scene, style, window, merits: Default::default() }
    }

    /// A start and an end, as far as they lie in the window.
    pub(crate) fn cut(
        &self,
        start: Option<Timestamp>,
        end: Option<Timestamp>,
    ) -> (Option<Timestamp>, Option<Timestamp>) {
        let Some(Window { from, until }) = self.window else { return (start, end) };
        let until = until.min(self.scene.now);
        let inside = |time: Timestamp| time.max(from).min(until);
        (start.map(inside), end.or(start.map(|_| until)).map(inside))
    }
}

/// Which of a record's array tasks a row stands for.
#[derive(Clone)]
pub enum Tasks {
    All,
    One(u32),
    Several(Box<IndexSet>),
    /// Its own, and those of other pending records of the array.
    Merged(Box<Merged>),
}

#[derive(Clone)]
pub struct Merged {
    pub(crate) tasks: IndexSet,
    /// Why the other records wait, where that is not why the row's own does.
    pub(crate) other_reasons: BTreeSet<Reason>,
}

impl From<IndexSet> for Tasks {
    fn from(tasks: IndexSet) -> Tasks {
        tasks.only().map_or_else(|| Tasks::Several(Box::new(tasks)), Tasks::One)
    }
}

#[derive(Clone)]
pub struct JobRow<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) job: &'a Job,
    pub(crate) tasks: Tasks,
    /// Set where a pending job has a row for each of its partitions.
    pub(crate) partition: Option<&'a Text>,
}

impl<'a> JobRow<'a> {
    pub(crate) fn new(context: &'a Context<'a>, job: &'a Job, tasks: Tasks) -> JobRow<'a> {
        JobRow { context, job, tasks, partition: None }
    }

    /// A row for each task if that is asked for, else this one.
    pub(crate) fn unfold(self, each_task: bool) -> impl Iterator<Item = JobRow<'a>> {
        match self.task_set().filter(|_| each_task) {
            None => Either::Left(std::iter::once(self)),
            Some(tasks) => {
                let indexes = Vec::from_iter(tasks.ranges()).into_iter().flat_map(|(first, last)| first..=last);
                Either::Right(indexes.map(move |task| JobRow { tasks: Tasks::One(task), ..self }))
            }
        }
    }

    /// Reads the parts of the record that most fields need into the cache.
    pub(crate) fn warm(&self) {
        let (job, spec) = (self.job, &*self.job.spec);
        let name = spec.name.as_bytes().first().copied();
        std::hint::black_box((job.id, job.hold, job.is_pending(), spec.demand.partitions.len(), name));
    }

    /// `None` outside an array, and for a row that was narrowed to one task.
    fn task_set(&self) -> Option<&IndexSet> {
        match &self.tasks {
            Tasks::All => self.job.array.as_ref().map(|part| &part.tasks),
            Tasks::One(_) => None,
            Tasks::Several(tasks) => Some(tasks),
            Tasks::Merged(merged) => Some(&merged.tasks),
        }
    }

    pub(crate) fn first_task(&self) -> Option<u32> {
        if let Tasks::One(task) = self.tasks { Some(task) } else { self.task_set()?.first() }
    }

    fn only_task(&self) -> Option<u32> {
        if let Tasks::One(task) = self.tasks { Some(task) } else { self.task_set()?.only() }
    }

    /// Outside an array, the job's own id.
    pub(crate) fn array_id(&self) -> JobId {
        self.job.array.as_ref().map_or(self.job.id, |part| part.id)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.job.run.iter().flat_map(|run| run.steps.values()).map(|step| &**step)
    }

    fn now(&self) -> Timestamp {
        self.context.scene.now
    }

    fn shape(&self) -> &'a Shape {
        &self.job.spec.demand.shape
    }

    fn memory(&self) -> Option<Memory> {
        self.job.allocation().map_or(self.job.needs.memory, |given| given.memory)
    }

    /// Given, else asked for.
    pub(crate) fn node_count(&self) -> u32 {
        self.job.allocation().map_or(self.job.needs.nodes, |given| given.shares.len() as u32)
    }

    /// As [`Self::node_count`], with an estimate for a job that has not started.
    fn likely_node_count(&self) -> u32 {
        self.job.needs.estimated_nodes.filter(|_| self.job.run.is_none()).unwrap_or_else(|| self.node_count())
    }

    pub(crate) fn cpu_count(&self) -> u32 {
        self.job.allocation().map_or(self.job.needs.cpus, |given| given.cpu_count())
    }

    /// The nodes that a completing job still holds.
    fn left_to_clear(&self) -> Option<&'a [NodeIndex]> {
        self.job.run.as_ref().filter(|_| self.job.state() == JobState::Completing).map(|run| &*run.occupied)
    }

    fn priority(&self) -> u32 {
        if self.hold_in_store().is_some() { 0 } else { self.context.merits.priority(self.context.scene, self.job) }
    }

    pub(crate) fn reason(&self) -> Reason {
        match self.hold_in_store() {
            Some(Hold::Admin) => Reason::JobHeldAdmin,
            Some(_) => Reason::JobHeldUser,
            None => self.context.scene.state.reason(self.job, self.now()),
        }
    }

    /// A running job's hold, which takes effect if it is requeued.
    fn hold_in_store(&self) -> Option<Hold> {
        self.job.hold.filter(|_| self.job.is_running())
    }

    /// What last held the job back, other than its turn.
    pub(crate) fn last_obstacle(&self) -> Reason {
        match self.reason() {
            Reason::Priority | Reason::Resources | Reason::None => {}
            reason if self.job.run.is_none() => return reason,
            _ => {}
        }
        let waited = self.job.eligible_at.is_some_and(|eligible| eligible > self.job.submitted_at);
        match (&self.job.dependency, self.job.spec.policy.begin) {
            (Some(_), _) if waited => Reason::Dependency,
            (_, Some(_)) if waited => Reason::BeginTime,
            _ => Reason::None,
        }
    }

    pub(crate) fn started_at(&self) -> Option<Timestamp> {
        self.job.run.as_ref().map(|run| run.started_at)
    }

    pub(crate) fn ended_at(&self) -> Option<Timestamp> {
        self.job.end.as_ref().map(|end| end.at)
    }

    /// For a job that waits for its begin time, that time.
    pub(crate) fn eligible_at(&self) -> Option<Timestamp> {
        let awaited =
            |&begin: &Timestamp| self.job.is_pending() && begin > self.now() || self.reason() == Reason::BeginTime;
        self.job.eligible_at.or_else(|| self.job.spec.policy.begin.filter(awaited))
    }

    /// Past or expected. A job that ended without running counts as started then.
    fn expected_start(&self) -> Option<Timestamp> {
        let planned = || self.context.scene.state.planned(self.job).map(|plan| plan.start.max(self.now()));
        let begin = || self.eligible_at().filter(|&begin| begin > self.now());
        self.started_at().or(self.ended_at()).or_else(planned).or_else(begin)
    }

    /// The start and the end, as far as they lie in the listing's window.
    fn span(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        self.context.cut(self.started_at(), self.ended_at())
    }

    fn elapsed(&self) -> Seconds {
        let whole = self.job.elapsed(self.now());
        match self.span() {
            (Some(start), Some(end)) => whole.min(end.since(start)),
            _ => whole,
        }
    }

    pub(crate) fn suspended(&self) -> Seconds {
        let Some(run) = &self.job.run else { return Seconds(0) };
        let current = run.suspended_at.map_or(0, |since| self.ended_at().unwrap_or(self.now()).since(since).0);
        Seconds(run.suspended_for.0 + current)
    }

    /// How long it waited once it was eligible.
    fn waited(&self) -> Seconds {
        let until = self.started_at().or(self.ended_at()).unwrap_or(self.now());
        self.job.eligible_at.map_or(Seconds(0), |eligible| until.since(eligible))
    }

    /// A span times the job's CPUs.
    fn on_all_cpus(&self, span: Seconds) -> Seconds {
        Seconds(span.0.saturating_mul(self.cpu_count().into()))
    }
}
