//! Plans every waiting job in order of priority, a slice at a time, and starts those that delay no other.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;

use drover_cluster::{Decision, State};
use drover_model::allocation::Allocation;
use drover_model::config::BackfillPolicy;
use drover_model::{JobId, NodeIndex, Seconds, Text, TimeLimit, Timestamp};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::Scheduler;
use crate::attempt::{Attempt, free_licenses};
use crate::floor::Floor;
use crate::line::{Moves, Ticket, Turn};
use crate::plan::Plan;
use crate::scrap::Scrap;
use crate::timeline::{Span, Time, length};

/// The most work of one run, give or take one job: about half a millisecond.
const SLICE: u64 = 4_000;
/// A plan stands for a millisecond for each so much work that it took, so replanning takes about a tenth of a core.
const WORK_PER_MILLISECOND: u64 = 1_000;
/// A queue of more records than this takes too long to plan for a start to wait on that.
pub(crate) const LONG_QUEUE: usize = 1_000;
/// With a long queue, little is in the cache, and the same work takes several times as long.
const LONG_QUEUE_SLICE: u64 = 1_000;
/// A plan that is made in less time than this never pauses.
const LONG_PLAN: Seconds = Seconds(2);
/// Readers see a plan that is half made after so many runs.
const WITHHELD_RUNS: u32 = 256;
/// The tasks of one array that are booked ahead.
pub(crate) const BOOKED_TASKS: u64 = 64;
/// When room is freed on a node, so many of the jobs that are booked there next are tried at once.
const SUCCESSORS: usize = 4;

/// Room for a job from now on that the plan wants for no other, and the longest time limit that it allows.
type Gap = (Allocation, TimeLimit);

#[derive(Default)]
pub(crate) struct Backfill {
    round: Option<Round>,
    /// A new plan might be better than the one that stands.
    pub stale: bool,
    /// No new plan is begun before this.
    rest_until: Timestamp,
    /// The last run did only what could not wait.
    hurried: bool,
    pub due: Option<Timestamp>,
    /// The runs in a row whose estimates readers have not been shown.
    withheld: u32,
}

/// One plan in the making. Every job up to `cursor` is booked or in `again`, so whatever the plan leaves free is not
/// wanted by a job that comes before the one in hand.
struct Round {
    plan: Plan,
    began: Timestamp,
    cursor: Option<Turn>,
    /// The nodes whose running jobs the plan has yet to read. Nothing is decided until there are none.
    unread: Range<u32>,
    /// The jobs whose hold on a node has changed since the plan last looked.
    touched: Vec<(NodeIndex, JobId)>,
    /// Jobs to try out of turn: latecomers, and records of which a part has just started.
    again: BTreeSet<Turn>,
    /// The jobs that are booked next on a node where room was freed.
    successors: BTreeSet<Turn>,
    /// For each request, the shortest length that could not start since room was last freed.
    refused: FxHashMap<usize, Time>,
    /// The same with preemption, and for each QOS, since that says whom a job may preempt.
    opposed: FxHashMap<(usize, Option<Text>), Time>,
    /// Without backfill: the latest start in each partition, which no later job passes.
    latest: FxHashMap<usize, Time>,
    /// Under a policy that books only the first job of each partition: the partitions where that is done.
    led: Vec<usize>,
    /// It has been through the whole queue.
    complete: bool,
}

impl Backfill {
    /// Drops a plan that names nodes which take no more jobs, or lacks some that do.
    pub fn abandon(&mut self, scrap: &mut Scrap) {
        if let Some(round) = self.round.take() {
            round.plan.discard(scrap);
        }
    }

    /// Says whether the queue changed ahead of what is planned.
    pub fn follow(&mut self, touched: &[(NodeIndex, JobId)], moves: &Moves) -> bool {
        let Some(round) = &mut self.round else { return false };
        round.touched.extend(touched);
        let mut disturbed = false;
        for turn in &moves.left {
            while round.plan.release(turn.place.job).is_some() {
                disturbed = true;
            }
        }
        for &turn in moves.joined.iter().filter(|&&turn| Some(turn) <= round.cursor) {
            round.again.insert(turn);
            disturbed = true;
        }
        disturbed
    }

    /// Whether a run that only went on with the plan should keep its estimates back. Each showing makes the next
    /// estimates copy the parts of the map that they change.
    pub fn withholds(&mut self) -> bool {
        let is_half_made = self.round.as_ref().is_some_and(|round| !round.complete);
        self.withheld = if is_half_made { (self.withheld + 1) % WITHHELD_RUNS } else { 0 };
        self.withheld > 0
    }

    /// Whether the plan has been in the making for long, and the next would not be begun yet if it were complete.
    pub fn is_ahead(&self, now: Timestamp) -> bool {
        let round = self.round.as_ref().filter(|round| !round.complete);
        round.is_some_and(|round| (round.began + LONG_PLAN..round.rest_until()).contains(&now))
    }

    /// A job, or one task of it, has started without the plan.
    pub fn started(&mut self, job: JobId) {
        self.round.iter_mut().for_each(|round| _ = round.plan.release(job));
    }
}

impl Scheduler {
    /// With a long queue, a run that brings `news` only answers those, and leaves the rest to the next. Never two in a
    /// row, so that the plan gets made however busy the cluster is.
    pub(crate) fn plan_some(&mut self, decision: &mut Decision, news: bool) {
        let now = decision.now();
        let backfill = &mut self.backfill;
        if self.line.all.is_empty() {
            // The plan serves the next job too, or a queue that keeps running empty would have one made for each.
            if backfill.round.as_ref().is_none_or(|round| round.rest_until() <= now) {
                *backfill = Backfill::default();
            }
            backfill.due = None;
            return;
        }
        let rested = backfill.rest_until <= now;
        let is_long = self.line.all.len() > LONG_QUEUE;
        backfill.hurried = news && is_long && !backfill.hurried;
        let hurried = backfill.hurried;
        if backfill.round.as_ref().is_none_or(|round| backfill.stale && round.complete && rested && !hurried) {
            backfill.abandon(&mut self.scrap);
            (backfill.round, backfill.stale) = (Some(Round::new(decision, now)), false);
        }
        let slice = if is_long { LONG_QUEUE_SLICE } else { SLICE };
        // What has changed is read beside the slice, or a busy cluster would leave no time for anything else.
        backfill.round.iter_mut().for_each(|round| round.catch_up(decision, now));
        let enough = backfill.round.as_ref().map_or(0, |round| round.plan.work) + slice;
        while let Some(round) = &mut self.backfill.round {
            round.catch_up(decision, now);
            if round.plan.work >= enough {
                self.backfill.due = Some(now);
                return;
            }
            // Likewise, ends can bring successors faster than they are tried.
            let presses_on = news && !hurried && !round.complete && round.plan.work + slice / 2 >= enough;
            if let Some(node) = round.unread.next_back() {
                round.plan.read_node(decision, NodeIndex(node), now.seconds());
            } else if let Some(turn) = round.next_out_of_turn(!presses_on) {
                if let Some(ticket) = self.line.all.get(&turn).cloned() {
                    self.consider(decision, turn, ticket);
                }
            } else if let Some((&turn, ticket)) =
                self.line.all.range((round.cursor.map_or(Unbounded, Excluded), Unbounded)).next()
            {
                if hurried {
                    self.backfill.due = Some(now);
                    return;
                }
                round.cursor = Some(turn);
                self.consider(decision, turn, ticket.clone());
            } else if !std::mem::replace(&mut round.complete, true) {
                self.backfill.rest_until = round.rest_until();
            } else {
                break;
            }
        }
        self.backfill.due = self.backfill.stale.then_some(self.backfill.rest_until);
    }

    /// Starts as much of a record as may start now, and books what is left unless it is booked already.
    fn consider(&mut self, decision: &mut Decision, turn: Turn, ticket: Arc<Ticket>) {
        self.effort.planned += 1;
        let Some(ticket) = self.ticket_for_now(decision, turn, ticket) else { return };
        if self.is_held(decision, &ticket) {
            return self.pass_over(turn);
        }
        if ticket.class.leader.is_some() {
            return self.consider_together(decision, turn, &ticket);
        }
        let (job, now) = (turn.place.job, decision.now().seconds());
        let possible = self.explain(decision, &ticket);
        let backfill = decision.config().scheduling.backfill;
        let Some(round) = &mut self.backfill.round else { return };
        round.plan.work += 4;
        let tasks = decision.job(job).map_or(0, |job| job.count());
        let open = self.floor.open_to(&ticket.fit.request);
        let mut gap = None;
        if possible && backfill && !open.is_clear() {
            // A job that is tried again only moves up on its own nodes, which costs no search of the cluster.
            let own =
                round.plan.booking(job).filter(|booking| booking.0 == turn && tasks == 1).map(|booking| {
                    booking.2.iter().map(|node| node.place()).filter(|&node| open.contains(node)).collect()
                });
            let booking = round.plan.release(job);
            gap = match booking {
                Some(_) => round.find_gap(decision, &self.floor, job, own.as_ref().unwrap_or(open), &ticket, now),
                None => round.find_first_gap(decision, &self.floor, job, open, &ticket, now),
            };
            booking.into_iter().for_each(|booking| round.plan.restore(booking));
        }
        if possible && backfill && gap.is_none() && decision.config().scheduling.preemption.rule.is_some() {
            gap = self.force_gap(decision, turn, &ticket);
        }
        if gap.as_ref().is_some_and(|(given, limit)| self.is_held_with(decision, &ticket, [(given, *limit)])) {
            return self.pass_over(turn);
        }
        let Some(round) = &mut self.backfill.round else { return };
        if let Some((allocation, limit)) = gap
            && let Some(started) = decision.start_in(&ticket.class, job, allocation, limit)
        {
            decision.mark_backfilled(started);
            self.effort.backfilled += 1;
            round.plan.release(job);
            round.again.insert(turn);
            round.plan.work += 100;
            self.follow(decision);
            self.outlook.first_in_line.retain(|&id| decision.job(id).is_some_and(|job| job.is_pending()));
            return;
        }
        let is_open = !round.again.contains(&turn) && !round.led.contains(&turn.partition);
        if !round.plan.has_booked(job) && is_open && ticket.reserves(turn.place, decision.now()) {
            let only_first = backfill && decision.config().scheduling.policy != BackfillPolicy::Conservative;
            for _ in 0..tasks.min(if only_first { 1 } else { BOOKED_TASKS }) {
                let from = round.latest.get(&turn.partition).map_or(now, |&latest| latest.max(now));
                let Some(slot) = round.plan.search(decision, &mut self.floor, &ticket, from) else { break };
                round.plan.book(decision.layout(), turn, &ticket.fit.request, &slot);
                round.led.extend(only_first.then_some(turn.partition));
                if !backfill && ticket.fit.request.scope().listed().is_empty() {
                    round.latest.insert(turn.partition, slot.span.start);
                }
            }
        }
        self.publish(job);
    }

    /// As [`Scheduler::consider`], for all components of a heterogeneous job.
    fn consider_together(&mut self, decision: &mut Decision, turn: Turn, ticket: &Ticket) {
        let (job, party) = (turn.place.job, self.party(decision, &ticket.class));
        let (Some(party), Some(round)) = (party, &mut self.backfill.round) else { return };
        round.plan.work += self.floor.usable.len() as u64;
        while round.plan.release(job).is_some() {}
        let gap = || party.find_room(decision, &self.floor, &self.floor.usable, &[], Some(&round.plan));
        if let Some(seating) = decision.config().scheduling.backfill.then(gap).flatten() {
            if self.is_held_with(decision, ticket, seating.iter().map(|(given, limit)| (given, *limit))) {
                return self.pass_over(turn);
            }
            self.effort.backfilled += seating.len() as u64;
            self.effort.backfilled_components += seating.len() as u64;
            return self.start_together(decision, job, seating);
        }
        if ticket.reserves(turn.place, decision.now()) {
            party.book(decision, &mut round.plan, &mut self.floor, turn, decision.now().seconds());
        }
        self.publish(job);
    }

    /// Books nothing for a job that a limit holds.
    fn pass_over(&mut self, turn: Turn) {
        let (job, Some(round)) = (turn.place.job, &mut self.backfill.round) else { return };
        round.plan.work += 4;
        while round.plan.booking(job).is_some_and(|booking| booking.0 == turn) {
            round.plan.release(job);
        }
        self.publish(job);
    }

    fn publish(&mut self, job: JobId) {
        match self.backfill.round.as_ref().and_then(|round| round.plan.planned(job)) {
            Some(planned) => self.outlook.plans.insert(job, planned),
            None => self.outlook.plans.remove(&job),
        };
    }

    /// Preempts on nodes that no job ahead is booked on for as long as this one may run.
    fn force_gap(&mut self, decision: &mut Decision, turn: Turn, ticket: &Ticket) -> Option<Gap> {
        let (job, span, request) =
            (turn.place.job, Span::of_run(decision.now(), ticket.time_limit), &ticket.fit.request);
        let round = self.backfill.round.as_mut().filter(|_| request.license_options().iter().all(Vec::is_empty))?;
        Attempt::new(decision, &self.floor, job, ticket, span)?
            .preemptor
            .filter(|preemptor| decision.may_preempt(preemptor))?;
        let key = (ticket.fit.number, ticket.class.demand.qos.clone());
        if round.opposed.get(&key).is_some_and(|&opposed| opposed <= length(ticket.time_limit)) {
            return None;
        }
        let is_open = |node: &NodeIndex| {
            self.floor.usable.contains(node.place()) && !round.plan.is_promised(*node, turn, span.end)
        };
        let open: FixedBitSet =
            request.scope().nodes(decision.layout()).filter(is_open).map(NodeIndex::place).collect();
        let occupants = open.ones().filter_map(|node| decision.usage().get(node)).map(|usage| u64::from(usage.jobs()));
        round.plan.work += 4 * (request.scope().members().count_ones(..) as u64 + occupants.sum::<u64>());
        let place = |state: &State, floor: &Floor| Attempt::new(state, floor, job, ticket, span)?.place(&open, &[]);
        let mut allocation = place(decision, &self.floor);
        if allocation.is_none() && self.make_room(decision, job, ticket, &open) {
            allocation = place(decision, &self.floor);
            // It is booked anew once the plan has read that its victims are leaving.
            let round = self.backfill.round.as_mut().filter(|_| allocation.is_none());
            round.into_iter().for_each(|round| _ = (round.plan.release(job), round.again.insert(turn)));
        } else if allocation.is_none() {
            self.backfill.round.as_mut()?.opposed.insert(key, length(ticket.time_limit));
        }
        Some((allocation?, ticket.time_limit))
    }
}

impl Round {
    fn new(state: &State, now: Timestamp) -> Round {
        Round {
            plan: Plan::new(state, now.seconds()),
            began: now,
            cursor: None,
            unread: 0..state.layout().size() as u32,
            touched: Vec::new(),
            again: BTreeSet::new(),
            successors: BTreeSet::new(),
            refused: FxHashMap::default(),
            opposed: FxHashMap::default(),
            latest: FxHashMap::default(),
            led: Vec::new(),
            complete: false,
        }
    }

    fn rest_until(&self) -> Timestamp {
        Timestamp(self.began.0 + (self.plan.work / WORK_PER_MILLISECOND) as i64)
    }

    fn catch_up(&mut self, state: &State, now: Timestamp) {
        for (node, job) in self.touched.drain(..) {
            if self.plan.read_job(state, node, job, now.seconds()) {
                self.refused.clear();
                self.opposed.clear();
                self.successors.extend(self.plan.next_on(node).take(SUCCESSORS));
            }
        }
    }

    fn next_out_of_turn(&mut self, with_successors: bool) -> Option<Turn> {
        let successor = self.successors.first().filter(|_| with_successors);
        let turn = *self.again.first().into_iter().chain(successor).min()?;
        self.again.remove(&turn);
        self.successors.remove(&turn);
        Some(turn)
    }

    /// For a job that has no booking, which fares no better than an earlier one of its shape.
    fn find_first_gap(
        &mut self,
        state: &State,
        floor: &Floor,
        job: JobId,
        open: &FixedBitSet,
        ticket: &Ticket,
        now: Time,
    ) -> Option<Gap> {
        let shortest = length(ticket.shortest_limit());
        if self.refused.get(&ticket.fit.number).is_some_and(|&refused| refused <= shortest) {
            return None;
        }
        let gap = self.find_gap(state, floor, job, open, ticket, now);
        if gap.is_none() {
            self.refused.insert(ticket.fit.number, shortest);
        }
        gap
    }

    fn find_gap(
        &mut self,
        state: &State,
        floor: &Floor,
        job: JobId,
        open: &FixedBitSet,
        ticket: &Ticket,
        now: Time,
    ) -> Option<Gap> {
        let mut gap = |limit: TimeLimit| {
            Some((self.place(state, floor, job, open, ticket, Span::new(now, length(limit)))?, limit))
        };
        if let Some(found) = gap(ticket.time_limit) {
            return Some(found);
        }
        let mut found = gap(Some(ticket.shortest_limit()).filter(|&shortest| shortest < ticket.time_limit)?)?;
        let minutes = |limit: TimeLimit| (length(limit) / 60) as u32;
        let mut too_long = minutes(ticket.time_limit);
        while minutes(found.1) + 1 < too_long {
            let middle = minutes(found.1).midpoint(too_long);
            match gap(TimeLimit::Minutes(middle)) {
                Some(longer) => found = longer,
                None => too_long = middle,
            }
        }
        Some(found)
    }

    fn place(
        &mut self,
        state: &State,
        floor: &Floor,
        job: JobId,
        open: &FixedBitSet,
        ticket: &Ticket,
        span: Span,
    ) -> Option<Allocation> {
        let licenses = free_licenses(state, &ticket.fit, span).find(|set| self.plan.has_licenses(state, set, span))?;
        let mut attempt = Attempt::new(state, floor, job, ticket, span)?;
        attempt.plan = Some(&self.plan);
        let allocation = attempt.place(open, licenses);
        self.plan.work += attempt.work.get();
        allocation
    }
}
