//! Plans every waiting job in order of priority, a slice at a time, and starts those that delay no other.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use drover_cluster::{Decision, Planned, State};
use drover_model::allocation::Allocation;
use drover_model::{JobId, NodeIndex, TimeLimit, Timestamp, Uid};
use rustc_hash::FxHashMap;

use crate::Scheduler;
use crate::floor::{Attempt, Floor, free_licenses};
use crate::line::{Moves, Ticket, Turn};
use crate::plan::{Plan, license_row};
use crate::timeline::{Span, Time, length};

/// The most work of one run, give or take one job: about half a millisecond.
const SLICE: u64 = 4_000;
/// A plan stands for a millisecond for each so much work that it took, so replanning takes about a tenth of a core.
const WORK_PER_MILLISECOND: u64 = 1_000;
/// The tasks of one array that are booked ahead.
pub(crate) const BOOKED_TASKS: u64 = 64;
/// When room is freed on a node, so many of the jobs that are booked there next are tried at once.
const SUCCESSORS: usize = 4;

#[derive(Default)]
pub(crate) struct Backfill {
    round: Option<Round>,
    /// A new plan might be better than the one that stands.
    pub stale: bool,
    /// No new plan is begun before this.
    rest_until: Timestamp,
    pub due: Option<Timestamp>,
}

/// One plan in the making. Every job up to `cursor` is booked or in `again`, so whatever the plan leaves free is not
/// wanted by a job that comes before the one in hand.
struct Round {
    plan: Plan,
    began: Timestamp,
    cursor: Option<Turn>,
    /// The nodes whose running jobs the plan has yet to read. Nothing is decided until there are none.
    unread: Vec<NodeIndex>,
    /// Jobs to try out of turn: latecomers, and those that are next on a node where room was freed.
    again: BTreeSet<Turn>,
    /// For each request and user, the shortest length that could not start since room was last freed.
    refused: FxHashMap<(usize, Uid), Time>,
    /// Without backfill: the latest start in each partition, which no later job passes.
    latest: FxHashMap<usize, Time>,
    /// It has been through the whole queue.
    complete: bool,
}

impl Backfill {
    /// Drops a plan that names nodes which take no more jobs, or lacks some that do.
    pub fn abandon(&mut self) {
        self.round = None;
    }

    /// Says whether the queue changed ahead of what is planned.
    pub fn follow(&mut self, touched: &[NodeIndex], moves: &Moves) -> bool {
        let Some(round) = &mut self.round else { return false };
        round.unread.extend(touched);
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

    /// A job, or one task of it, has started without the plan.
    pub fn started(&mut self, job: JobId) {
        self.round.iter_mut().for_each(|round| _ = round.plan.release(job));
    }
}

impl Scheduler {
    pub(crate) fn plan_some(&mut self, decision: &mut Decision) {
        let now = decision.now();
        let backfill = &mut self.backfill;
        if self.line.all.is_empty() {
            *backfill = Backfill::default();
            return;
        }
        let rested = backfill.rest_until <= now;
        if backfill.round.as_ref().is_none_or(|round| backfill.stale && round.complete && rested) {
            (backfill.round, backfill.stale) = (Some(Round::new(decision, now)), false);
        }
        let enough = backfill.round.as_ref().map_or(0, |round| round.plan.work) + SLICE;
        while let Some(round) = &mut self.backfill.round {
            if round.plan.work >= enough {
                self.backfill.due = Some(now);
                return;
            }
            if let Some(node) = round.unread.pop() {
                round.read(decision, node, now);
            } else if let Some(turn) = round.again.pop_first() {
                self.consider(decision, turn);
            } else if let Some((&turn, _)) =
                self.line.all.range((round.cursor.map_or(Unbounded, Excluded), Unbounded)).next()
            {
                round.cursor = Some(turn);
                self.consider(decision, turn);
            } else {
                if !std::mem::replace(&mut round.complete, true) {
                    self.backfill.rest_until =
                        Timestamp(round.began.0 + (round.plan.work / WORK_PER_MILLISECOND) as i64);
                }
                break;
            }
        }
        self.backfill.due = self.backfill.stale.then_some(self.backfill.rest_until);
    }

    /// Starts as much of a record as may start now, and books what is left unless it is booked already.
    fn consider(&mut self, decision: &mut Decision, turn: Turn) {
        let Some(ticket) = self.line.all.get(&turn).cloned() else { return };
        let (job, now) = (turn.place.job, decision.now().seconds());
        let possible = self.explain(decision, &ticket);
        let backfill = decision.config().scheduling.backfill;
        let Some(round) = &mut self.backfill.round else { return };
        round.plan.work += 4;
        if possible && backfill && !self.floor.open_to(&ticket.fit.request).is_clear() {
            let booking = round.plan.release(job);
            if let Some((allocation, limit)) = round.find_gap(decision, &self.floor, &ticket, now)
                && decision.start(job, allocation, limit).is_some()
            {
                round.again.insert(turn);
                round.plan.work += 100;
                self.follow(decision);
                self.outlook.first_in_line.retain(|&id| decision.job(id).is_some_and(|job| job.is_pending()));
                return;
            }
            booking.into_iter().for_each(|booking| round.plan.restore(booking));
        }
        if !round.plan.has_booked(job) {
            for _ in 0..decision.job(job).map_or(0, |job| job.count()).min(BOOKED_TASKS) {
                let from = round.latest.get(&turn.partition).map_or(now, |&latest| latest.max(now));
                let Some(slot) = round.plan.search(decision, &mut self.floor, &ticket, from) else { break };
                round.plan.book(decision.layout(), turn, &ticket.fit.request, &slot);
                if !backfill && ticket.fit.request.scope().confined_to().is_none() {
                    round.latest.insert(turn.partition, slot.span.start);
                }
            }
        }
        match round.plan.booking(job) {
            Some((start, nodes)) => {
                let node_list = decision.layout().host_list(nodes.iter().copied());
                self.outlook.plans.insert(job, Planned { start: Timestamp::from_seconds(start), node_list })
            }
            None => self.outlook.plans.remove(&job),
        };
    }
}

impl Round {
    fn new(state: &State, now: Timestamp) -> Round {
        Round {
            plan: Plan::new(state, now.seconds()),
            began: now,
            cursor: None,
            unread: (0..state.layout().size() as u32).map(NodeIndex).collect(),
            again: BTreeSet::new(),
            refused: FxHashMap::default(),
            latest: FxHashMap::default(),
            complete: false,
        }
    }

    fn read(&mut self, state: &State, node: NodeIndex, now: Timestamp) {
        self.plan.work += 1;
        if self.plan.read_node(state, node, now.seconds()) {
            self.refused.clear();
            self.again.extend(self.plan.next_on(node).take(SUCCESSORS));
        }
    }

    /// Room for a job from now on that the plan wants for no other, with the longest time limit that it allows.
    fn find_gap(
        &mut self,
        state: &State,
        floor: &Floor,
        ticket: &Ticket,
        now: Time,
    ) -> Option<(Allocation, TimeLimit)> {
        let shortest = ticket.class.demand.time_min.map_or(ticket.time_limit, |least| least.min(ticket.time_limit));
        let key = (ticket.fit.number, ticket.class.uid);
        if self.refused.get(&key).is_some_and(|&refused| refused <= length(shortest)) {
            return None;
        }
        let mut gap =
            |limit: TimeLimit| Some((self.place(state, floor, ticket, Span::new(now, length(limit)))?, limit));
        if let Some(found) = gap(ticket.time_limit) {
            return Some(found);
        }
        let Some(mut found) = (shortest < ticket.time_limit).then(|| gap(shortest)).flatten() else {
            self.refused.insert(key, length(shortest));
            return None;
        };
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

    fn place(&mut self, state: &State, floor: &Floor, ticket: &Ticket, span: Span) -> Option<Allocation> {
        let request = &ticket.fit.request;
        let licenses = free_licenses(state, request).find(|set| {
            set.is_empty()
                || self.plan.licenses.earliest(span.start, span.end - span.start, &license_row(state, set)).0
                    == span.start
        })?;
        let attempt = Attempt::new(state, Some((&self.plan, span)));
        let allocation = attempt.place(ticket, floor.open_to(request), licenses);
        self.plan.work += attempt.work.get();
        allocation
    }
}
