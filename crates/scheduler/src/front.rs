//! Starts jobs in strict order of priority, until each partition has one that must wait.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use drover_cluster::Decision;
use drover_model::allocation::Allocation;
use drover_model::reason::Reason;
use drover_model::shape::Licenses;
use drover_model::{JobId, Text};
use fixedbitset::FixedBitSet;

use crate::Scheduler;
use crate::attempt::{Attempt, free_licenses};
use crate::backfill::LONG_QUEUE;
use crate::line::{Ticket, Turn};
use crate::timeline::Span;

/// After so many classes that wait for licenses or for nodes of their own choice, the rest is left to the plan.
const MOST_PASSED: usize = 256;

/// With a long queue, one run starts so many jobs in order, so that the first does not wait for all that follow.
const MOST_STARTS: usize = 12;

/// What the jobs ahead are waiting for, which no later job may take.
#[derive(Default)]
struct Spoken {
    nodes: FixedBitSet,
    /// The nodes for which some job is first in line.
    awaited: FixedBitSet,
    licenses: Vec<Text>,
}

impl Scheduler {
    /// Says whether it left some for the next run.
    pub(crate) fn start_in_order(&mut self, decision: &mut Decision) -> bool {
        let mut starts = if self.line.all.len() > LONG_QUEUE { MOST_STARTS } else { usize::MAX };
        let mut spoken = Spoken::default();
        let mut turns: BTreeSet<_> = self.line.fronts.iter().filter_map(|front| front.first().copied()).collect();
        // The partitions in which no more jobs may start.
        let mut closed = FixedBitSet::new();
        let mut passes = if decision.config().scheduling.backfill { MOST_PASSED } else { usize::MAX };
        self.outlook.first_in_line.clear();
        while starts > 0 {
            if let Some(released) = self.release_next(decision, turns.first().copied()) {
                turns.insert(released);
                continue;
            }
            let Some(turn) = turns.pop_first() else { break };
            if closed.contains(turn.partition) {
                continue;
            }
            self.effort.tried += 1;
            // A job that has started in one partition is gone from the others.
            let ticket = self.line.all.get(&turn).cloned();
            if let Some(ticket) = ticket.and_then(|ticket| self.ticket_for_now(decision, turn, ticket)) {
                if self.is_held(decision, &ticket) {
                    self.park_held(turn, &ticket.class);
                } else if ticket.class.leader.is_some() {
                    if self.seat_or_wait(decision, turn, &ticket, &mut spoken) {
                        closed.grow_and_insert(turn.partition);
                    }
                } else if !self.explain(decision, &ticket) {
                    self.line.park(turn);
                } else if let Some(allocation) = self.find_room(decision, turn.place.job, &ticket, &spoken) {
                    if self.is_held_with(decision, &ticket, [(&allocation, ticket.time_limit)]) {
                        self.line.park(turn);
                    } else if self.start_in_turn(decision, turn, allocation, &ticket) {
                        starts -= 1;
                        turns.insert(turn);
                        continue;
                    }
                } else if self.is_held(decision, &ticket) {
                    // Preempting would have taken it over a limit.
                    self.line.park(turn);
                } else if self.wait(decision, turn, &ticket, &mut spoken) {
                    closed.grow_and_insert(turn.partition);
                } else if passes == 0 {
                    closed = (0..self.line.fronts.len()).collect();
                } else {
                    passes -= 1;
                }
            }
            turns.extend(self.line.fronts[turn.partition].range((Excluded(turn), Unbounded)).next());
        }
        self.backfill.stale |= self.follow(decision);
        self.outlook.first_in_line.retain(|&id| decision.job(id).is_some_and(|job| job.is_pending()));
        self.outlook.first_in_line.sort_unstable();
        starts == 0
    }

    /// The floor looks only at the job's nodes. To follow all jobs, it would keep a copy of them that makes the next
    /// start copy its way through the map.
    fn start_in_turn(&mut self, decision: &mut Decision, turn: Turn, allocation: Allocation, ticket: &Ticket) -> bool {
        let nodes: Vec<_> = allocation.shares.iter().map(|share| share.node).collect();
        if decision.start_in(&ticket.class, turn.place.job, allocation, ticket.time_limit).is_none() {
            return false;
        }
        self.backfill.started(turn.place.job);
        nodes.into_iter().for_each(|node| self.floor.look_at(decision, node));
        self.follow_queue(decision, &[]);
        self.backfill.stale = true;
        true
    }

    /// Starts all components of a heterogeneous job, or keeps the nodes and licenses that they could use from the jobs
    /// behind. Says whether it keeps all of the turn's partition.
    fn seat_or_wait(&mut self, decision: &mut Decision, turn: Turn, ticket: &Ticket, spoken: &mut Spoken) -> bool {
        let Some(party) = self.party(decision, &ticket.class) else {
            self.line.park(turn);
            return false;
        };
        let mut open = self.floor.usable.clone();
        open.difference_with(&spoken.nodes);
        let preempts = decision.config().scheduling.preemption.rule.is_some()
            && party.licenses().all(|it| !spoken.licenses.contains(&it.name));
        let seating = loop {
            let seating = party.find_room(decision, &self.floor, &open, &spoken.licenses, None);
            if seating.is_some()
                || !preempts
                || !self.make_room_together(decision, turn.place.job, ticket, &party, &open)
            {
                break seating;
            }
        };
        if let Some(seating) = seating {
            if self.is_held_with(decision, ticket, seating.iter().map(|(given, limit)| (given, *limit))) {
                self.line.park(turn);
            } else {
                self.start_together(decision, turn.place.job, seating);
            }
            return false;
        }
        spoken.licenses.extend(party.licenses().map(|licenses| licenses.name.clone()));
        let reach = party.reach();
        self.outlook.first_in_line.extend((!reach.is_subset(&spoken.awaited)).then_some(turn.place.job));
        spoken.awaited.union_with(&reach);
        spoken.nodes.union_with(&reach);
        ticket.fit.pass.bound_to().is_none()
    }

    /// A turn's ticket, held to `--switches` for as long as its job is to wait for that.
    pub(crate) fn ticket_for_now(
        &mut self,
        decision: &Decision,
        turn: Turn,
        ticket: Arc<Ticket>,
    ) -> Option<Arc<Ticket>> {
        let Some(fit) = ticket.fit.within_switches.clone() else { return Some(ticket) };
        let (most, asked) =
            (decision.config().scheduling.max_switch_wait, ticket.class.demand.shape.switches?.max_wait);
        let until = decision.job(turn.place.job)?.eligible_at? + asked.map_or(most, |asked| asked.min(most));
        if until <= decision.now() || self.floor.width(decision, &fit).is_none() {
            return Some(ticket);
        }
        self.wake_at(until);
        let mut strict = Ticket::clone(&ticket);
        strict.fit = fit;
        Some(Arc::new(strict))
    }

    /// Preempts where that helps.
    fn find_room(
        &mut self,
        decision: &mut Decision,
        job: JobId,
        ticket: &Ticket,
        spoken: &Spoken,
    ) -> Option<Allocation> {
        let (fit, settings) = (&ticket.fit, &decision.config().scheduling);
        let preempts = settings.preemption.rule.is_some();
        let is_plain = fit.pass.is_open() && !preempts && settings.mcs.source.is_none();
        let key = (fit.number, ticket.class.uid, (!is_plain).then(|| ticket.class.demand.clone()));
        if self.stuck.get(&key).is_some_and(|kept_from| kept_from.is_subset(&spoken.nodes)) {
            return None;
        }
        let span = Span::of_run(decision.now(), ticket.time_limit);
        let is_unspoken = |set: &&Vec<Licenses>| set.iter().all(|it| !spoken.licenses.contains(&it.name));
        let reclaims =
            settings.preemption.reclaim_licenses && fit.request.license_options().iter().all(|it| is_unspoken(&it));
        let unspoken = |nodes: &FixedBitSet| {
            let mut nodes = nodes.clone();
            nodes.difference_with(&spoken.nodes);
            nodes
        };
        loop {
            // A victim without processes gives its licenses back at once.
            let licenses = free_licenses(decision, fit, span).find(is_unspoken);
            if licenses.is_none() && !reclaims {
                return None;
            }
            let open = unspoken(self.floor.open_to(&fit.request));
            let attempt = Attempt::new(decision, &self.floor, job, ticket, span)?;
            if let Some(allocation) = licenses.and_then(|licenses| attempt.place(&open, licenses)) {
                return Some(allocation);
            }
            if !preempts || !self.make_room(decision, job, ticket, &unspoken(&self.floor.usable)) {
                self.stuck.insert(key, spoken.nodes.clone());
                return None;
            }
        }
    }

    /// Keeps what a job waits for from those behind it, and says whether that is all of its partition.
    fn wait(&mut self, state: &Decision, turn: Turn, ticket: &Ticket, spoken: &mut Spoken) -> bool {
        let (request, members) = (&ticket.fit.request, ticket.fit.request.scope().members());
        spoken.licenses.extend(request.license_options().iter().flatten().map(|licenses| licenses.name.clone()));
        if free_licenses(state, &ticket.fit, Span::of_run(state.now(), ticket.time_limit)).next().is_none() {
            // Later jobs may use its nodes meanwhile, if the plan shows that they will be gone in time.
            if state.config().scheduling.backfill {
                spoken.nodes.union_with(members);
            }
            return false;
        }
        let listed = request.scope().listed();
        let needs_only_listed = self.floor.width(state, &ticket.fit).is_some_and(|width| width <= listed.len());
        let around = listed.iter().chain(listed.iter().flat_map(|&node| request.needs_idle(node)));
        let awaited = if needs_only_listed { around.map(|node| node.place()).collect() } else { members.clone() };
        self.outlook.first_in_line.extend((!awaited.is_subset(&spoken.awaited)).then_some(turn.place.job));
        spoken.awaited.union_with(&awaited);
        // The plan may have it spread over other nodes too, and knows best what may still start there.
        let may_spread = state.config().scheduling.backfill && !request.scope().is_confined();
        spoken.nodes.union_with(if may_spread { members } else { &awaited });
        !needs_only_listed && ticket.fit.pass.bound_to().is_none()
    }

    /// Brings the reason of a ticket's class up to date, and says whether it could start if the nodes were idle.
    pub(crate) fn explain(&mut self, state: &Decision, ticket: &Ticket) -> bool {
        let span = |ticket: &Ticket| Span::of_run(state.now(), ticket.shortest_limit());
        let hindrance = self.floor.hindrance(state, &ticket.fit, span(ticket));
        let mut others = || {
            self.line
                .tickets_of(&ticket.class)
                .iter()
                .any(|it| self.floor.hindrance(state, &it.fit, span(it)).is_none())
        };
        if let Some(reason) = hindrance.filter(|_| !others()) {
            self.outlook.reasons.insert(ticket.class.clone(), reason);
        } else if free_licenses(state, &ticket.fit, span(ticket)).next().is_none() {
            self.outlook.reasons.insert(ticket.class.clone(), Reason::Licenses);
        } else if self.outlook.reasons.contains_key(&ticket.class) {
            self.outlook.reasons.remove(&ticket.class);
        }
        hindrance.is_none()
    }
}
