//! The lookups that follow from the records. Every change to a job passes through [`Index::replace`].

use std::collections::BTreeSet;
use std::iter::zip;
use std::sync::Arc;

use drover_model::allocation::{Allocation, place_of};
use drover_model::dependency::{Kind, Part, Term};
use drover_model::job::Job;
use drover_model::preemption::Awaits;
use drover_model::{JobId, NodeIndex, Shared, Text, Timestamp, Uid};
use drover_placement::{Claim, Usage};
use imbl::{OrdMap, OrdSet, Vector};
use itertools::Either;

use crate::array::Standing;
use crate::due;
use crate::on_demand::OnDemand;
use crate::queue::{Class, Place, Queue};
use crate::state::Revisions;

#[derive(Clone, Default)]
pub(crate) struct Index {
    /// Age has a weight in the priority.
    pub by_age: bool,
    pub revisions: Revisions,

    pub node_names: OrdMap<Text, NodeIndex>,
    /// The nodes of the config that have a `NodeHostname`.
    pub hostnames: OrdSet<(Text, NodeIndex)>,
    pub node_timers: OrdSet<(Timestamp, NodeIndex)>,
    /// The nodes that are to be rebooted or switched off once they have no job, and those of them that have none.
    awaiting_idle: OrdSet<NodeIndex>,
    pub vacated: OrdSet<NodeIndex>,
    pub usage: Vector<Arc<Usage>>,
    pub last_busy: OrdMap<NodeIndex, Timestamp>,
    pub on_node: OrdSet<(NodeIndex, JobId)>,
    pub holding: OrdSet<JobId>,
    pub licenses: OrdMap<Text, u32>,
    /// The jobs that hold resources in each reservation.
    pub reserved: OrdSet<(Text, JobId)>,
    pub fences: OrdMap<NodeIndex, JobId>,
    /// How many shares have each IMEX channel that is in use.
    pub channels: OrdMap<u16, u32>,
    /// The suspended jobs that wait for their CPUs.
    pub awaiting: OrdSet<JobId>,

    pub queue: Queue,
    /// The eligible records of throttled arrays, by array and first task. Only the first is in `queue`, and only while
    /// the array has room.
    throttled: OrdMap<(JobId, u32), Throttled>,
    let_through: OrdMap<JobId, (Class, Place)>,

    pub job_timers: OrdSet<(Timestamp, JobId)>,
    /// By end.
    pub finished: OrdSet<(Timestamp, JobId)>,
    /// Jobs and tasks.
    pub unfinished: u64,
    /// The unfinished jobs of each user and name: the started ones first, then by id.
    pub namesakes: OnDemand<BTreeSet<Namesake>>,
    /// The jobs that have ended and still hold resources, by end.
    pub completing: OnDemand<BTreeSet<(Timestamp, JobId)>>,
    /// By array: the records of one task each, then (with no task) those of several.
    pub members: OrdSet<(JobId, Member)>,
    pub watchers: OrdSet<(Watch, JobId, u32)>,
    /// The record of each user's that came last. It may have left memory.
    pub latest_of: OrdMap<Uid, JobId>,
}

/// With the most tasks that may run.
type Throttled = (Class, Place, u32);
pub(crate) type Namesake = (Uid, Text, bool, JobId);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Member {
    Task(u32, JobId),
    Several(JobId),
}

/// What an open term of a dependency waits to hear of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watch {
    Part(JobId, Part),
    /// Any task of the array, for a record of several tasks with `aftercorr`.
    EachTask(JobId),
    /// The other jobs of its user and name, for `singleton`.
    Namesakes,
}

/// A job's entries in the index.
#[derive(Default)]
pub(crate) struct Entries {
    queued: Option<(Class, Place)>,
    throttled: Option<((JobId, u32), Throttled)>,
    timer: Option<(Timestamp, JobId)>,
    finished: Option<(Timestamp, JobId)>,
    unfinished: u64,
    namesake: Option<Namesake>,
    completing: Option<(Timestamp, JobId)>,
    member: Option<(JobId, Member)>,
    held: Option<Held>,
    awaiting: Option<JobId>,
    pub tally: Option<(JobId, Standing, u64)>,
}

#[derive(PartialEq, Eq)]
struct Held {
    job: JobId,
    owner: Uid,
    allocation: Shared<Allocation>,
    suspended: bool,
    /// After the end, the nodes that are not clear yet.
    only: Option<Vec<NodeIndex>>,
}

impl Index {
    pub fn entries(&self, job: &Job) -> Entries {
        let standing = Standing::of(job);
        let over = matches!(standing, Standing::Finished(..));
        let waiting = (job.is_pending() && job.eligible_at.is_some() && !job.is_follower())
            .then(|| (Class::of(job), Place::of(job, self.by_age)));
        let gate = job.array.as_ref().and_then(|part| Some(((part.id, part.tasks.first()?), part.throttle?)));
        let (queued, throttled) = match (waiting, gate) {
            (Some((class, place)), Some((key, most))) => (None, Some((key, (class, place, most)))),
            (waiting, _) => (waiting, None),
        };
        let held = job.run.as_ref().filter(|run| job.end.is_none() || !run.occupied.is_empty()).map(|run| Held {
            job: job.id,
            owner: job.owner.uid,
            allocation: run.allocation.clone(),
            suspended: !run.holds_cpus(),
            only: job.end.as_ref().map(|_| run.occupied.clone()),
        });
        let member = job.task().map_or(Member::Several(job.id), |task| Member::Task(task, job.id));
        Entries {
            queued,
            throttled,
            timer: due::of_job(job).map(|at| (at, job.id)),
            finished: job.end.as_ref().filter(|_| over).map(|end| (end.at, job.id)),
            unfinished: if over { 0 } else { job.count() },
            namesake: self.namesakes.is_built().then(|| namesake(job)).flatten(),
            completing: held.as_ref().and(job.end.as_ref()).map(|end| (end.at, job.id)),
            member: job.array.as_ref().map(|part| (part.id, member)),
            held,
            awaiting: job.run.as_ref().filter(|run| run.awaits == Some(Awaits::Cpus)).map(|_| job.id),
            tally: job.array.as_ref().map(|part| (part.id, standing, job.count())),
        }
    }

    pub fn replace(&mut self, old: Entries, new: Entries) {
        self.requeue(old.queued, new.queued);
        if old.throttled != new.throttled {
            old.throttled.map(|(key, _)| self.throttled.remove(&key));
            self.throttled.extend(new.throttled);
        }
        swap(&mut self.job_timers, old.timer, new.timer);
        swap(&mut self.finished, old.finished, new.finished);
        self.namesakes.swap(old.namesake, new.namesake);
        self.completing.swap(old.completing, new.completing);
        swap(&mut self.members, old.member, new.member);
        self.unfinished = self.unfinished + new.unfinished - old.unfinished;
        swap(&mut self.awaiting, old.awaiting, new.awaiting);
        self.rehold(old.held, new.held);
    }

    /// Lets a throttled array's next record into the queue, or takes it out, by how many of its tasks run.
    pub fn gate(&mut self, array: JobId, running: u64) {
        let next = self.throttled.range((array, 0)..=(array, u32::MAX)).next().map(|(_, next)| next);
        let new = next.filter(|next| running < u64::from(next.2)).map(|(class, place, _)| (class.clone(), *place));
        let old = self.let_through.get(&array).cloned();
        if old != new {
            self.let_through.remove(&array);
            self.let_through.extend(new.clone().map(|entry| (array, entry)));
            self.requeue(old, new);
        }
    }

    /// For an eligible job: whether its array's throttle keeps it out of the queue.
    pub fn is_throttled(&self, job: &Job) -> bool {
        let part = job.array.as_ref().filter(|part| part.throttle.is_some());
        part.is_some_and(|part| self.let_through.get(&part.id).is_none_or(|(_, place)| place.job != job.id))
    }

    fn requeue(&mut self, old: Option<(Class, Place)>, new: Option<(Class, Place)>) {
        if old == new {
            return;
        }
        self.revisions.queue += 1;
        if let Some((class, place)) = old {
            class.siblings().for_each(|sibling| self.leave(&sibling, place));
            self.leave(&class, place);
        }
        if let Some((class, place)) = new {
            class.siblings().for_each(|sibling| _ = self.queue.entry(sibling).or_default().insert(place));
            self.queue.entry(class).or_default().insert(place);
        }
    }

    fn leave(&mut self, class: &Class, place: Place) {
        if let Some(places) = self.queue.get_mut(class) {
            places.remove(&place);
            if places.is_empty() {
                self.queue.remove(class);
            }
        }
    }

    fn rehold(&mut self, old: Option<Held>, new: Option<Held>) {
        if old == new {
            return;
        }
        for claim in old.iter().flat_map(|old| old.claims_beyond(new.as_ref())) {
            self.on_node.remove(&(claim.1.share.node, claim.0));
            self.usage_of(&claim.1).into_iter().for_each(|usage| usage.remove(&claim.1));
            self.note_vacancy(claim.1.share.node);
            claim.1.share.channel.inspect(|&channel| self.count_channel(channel, -1));
            self.revisions.freed += 1;
        }
        for claim in new.iter().flat_map(|new| new.claims_beyond(old.as_ref())) {
            self.on_node.insert((claim.1.share.node, claim.0));
            self.usage_of(&claim.1).into_iter().for_each(|usage| usage.add(&claim.1));
            self.note_vacancy(claim.1.share.node);
            claim.1.share.channel.inspect(|&channel| self.count_channel(channel, 1));
            self.revisions.taken += 1;
        }
        if let (Some(held), None) | (None, Some(held)) = (&old, &new) {
            swap(&mut self.holding, old.as_ref().map(|old| old.job), new.as_ref().map(|new| new.job));
            let reserved = |held: &Held| Some((held.allocation.reservation.clone()?, held.job));
            swap(&mut self.reserved, old.as_ref().and_then(reserved), new.as_ref().and_then(reserved));
            for &node in &held.allocation.fenced {
                _ = if new.is_some() { self.fences.insert(node, held.job) } else { self.fences.remove(&node) };
            }
        }
        let [before, after] = [&old, &new].map(|held| held.as_ref().map_or(&[][..], |it| &it.allocation.licenses));
        if before != after {
            before.iter().for_each(|it| *self.licenses.entry(it.name.clone()).or_default() -= it.count);
            after.iter().for_each(|it| *self.licenses.entry(it.name.clone()).or_default() += it.count);
            // The plan has counted on a running job's licenses until its end.
            self.revisions.availability += u64::from(old.is_some() && new.is_some());
        }
    }

    fn count_channel(&mut self, channel: u16, change: i32) {
        let shares = self.channels.remove(&channel).unwrap_or(0).saturating_add_signed(change);
        self.channels.extend((shares > 0).then_some((channel, shares)));
    }

    pub fn await_idle(&mut self, node: NodeIndex, awaits: bool) {
        if awaits {
            self.awaiting_idle.insert(node);
            self.note_vacancy(node);
        } else if self.awaiting_idle.remove(&node).is_some() {
            self.vacated.remove(&node);
        }
    }

    fn note_vacancy(&mut self, node: NodeIndex) {
        if self.awaiting_idle.contains(&node) {
            let idle = self.usage.get(node.place()).is_some_and(|usage| usage.jobs() == 0);
            _ = if idle { self.vacated.insert(node) } else { self.vacated.remove(&node) };
        }
    }

    fn usage_of(&mut self, claim: &Claim) -> Option<&mut Usage> {
        self.usage.get_mut(claim.share.node.place()).map(Arc::make_mut)
    }

    /// Apart from [`Index::replace`], which would cost a job's every change as much as its list of dependencies.
    pub fn watch(&mut self, job: &Job, watching: bool) {
        for (number, term) in job.dependency.iter().flat_map(|dependency| dependency.terms.open()) {
            for watch in Watch::of(term, job) {
                if watching && job.is_pending() {
                    self.watchers.insert((watch, job.id, number));
                } else {
                    self.watchers.remove(&(watch, job.id, number));
                }
            }
        }
    }
}

impl Watch {
    pub fn of(term: &Term, job: &Job) -> impl Iterator<Item = Watch> + use<> {
        let named = if term.kind == Kind::Singleton { Watch::Namesakes } else { Watch::Part(term.job, term.part) };
        let paired = term.kind == Kind::AfterCorr && term.part == Part::AllTasks && job.array.is_some();
        let partner = job.task().map_or(Watch::EachTask(term.job), |task| Watch::Part(term.job, Part::Task(task)));
        std::iter::once(named).chain(paired.then_some(partner))
    }
}

impl Held {
    fn holds(&self, node: NodeIndex) -> bool {
        self.only.as_ref().is_none_or(|nodes| nodes.binary_search(&node).is_ok())
    }

    /// Its claims that the same job does not have at another moment.
    fn claims_beyond<'a>(&'a self, other: Option<&'a Held>) -> impl Iterator<Item = (JobId, Claim<'a>)> {
        let Allocation { shares, partition, .. } = &*self.allocation;
        // A run keeps its allocation unless it shrinks, so only the nodes that differ need touching.
        let other = other.filter(|it| (it.suspended, it.allocation.shares.len()) == (self.suspended, shares.len()));
        let stays = move |node| other.is_some_and(|other| other.holds(node));
        let shares = match self.only.as_deref().zip(other.and_then(|other| other.only.as_deref())) {
            Some((own, others)) => {
                let nodes = differing(own, others).iter().filter(move |&&node| !stays(node));
                Either::Left(nodes.filter_map(|&node| shares.get(place_of(shares, node)?)))
            }
            None => Either::Right(shares.iter().filter(move |share| self.holds(share.node) && !stays(share.node))),
        };
        shares.map(move |share| (self.job, Claim { share, owner: self.owner, partition, suspended: self.suspended }))
    }
}

/// A list without most of the beginning and the end that it has in common with another.
fn differing<'a>(own: &'a [NodeIndex], other: &[NodeIndex]) -> &'a [NodeIndex] {
    const STRIDE: usize = 64;
    // Without an early exit, a whole stride is compared in a few instructions.
    let same = |(a, b): &(&[NodeIndex], &[NodeIndex])| zip(*a, *b).fold(true, |same, (a, b)| same & (a == b));
    let start = STRIDE * zip(own.chunks_exact(STRIDE), other.chunks_exact(STRIDE)).take_while(same).count();
    let (own, other) = (&own[start..], &other[start..]);
    let end = STRIDE * zip(own.rchunks_exact(STRIDE), other.rchunks_exact(STRIDE)).take_while(same).count();
    &own[..own.len() - end]
}

/// `None` once the job is over.
pub(crate) fn namesake(job: &Job) -> Option<Namesake> {
    let is_over = matches!(Standing::of(job), Standing::Finished(..));
    (!is_over).then(|| (job.owner.uid, job.spec.name.clone(), job.run.is_none(), job.id))
}

pub(crate) fn swap<T: Ord + Clone>(set: &mut OrdSet<T>, old: Option<T>, new: Option<T>) {
    if old != new {
        if let Some(old) = old {
            set.remove(&old);
        }
        set.extend(new);
    }
}
