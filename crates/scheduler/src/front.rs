//! Starts jobs in strict order of priority, until each partition has one that must wait.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound::{Excluded, Unbounded};

use drover_cluster::{Decision, State};
use drover_model::Text;
use drover_model::allocation::Allocation;
use drover_model::reason::Reason;
use fixedbitset::FixedBitSet;

use crate::Scheduler;
use crate::floor::{Attempt, free_licenses};
use crate::line::{Ticket, Turn};

/// After so many classes that wait for licenses or for nodes of their own choice, the rest is left to the plan.
const MOST_PASSED: usize = 256;

/// What the jobs ahead are waiting for, which no later job may take.
#[derive(Default)]
struct Spoken {
    nodes: FixedBitSet,
    /// The nodes for which some job is first in line.
    awaited: FixedBitSet,
    licenses: Vec<Text>,
}

impl Scheduler {
    pub(crate) fn start_in_order(&mut self, decision: &mut Decision) {
        let mut spoken = Spoken::default();
        let mut turns: BinaryHeap<_> =
            self.line.fronts.iter().filter_map(|front| front.first().copied()).map(Reverse).collect();
        let mut passes = if decision.config().scheduling.backfill { MOST_PASSED } else { usize::MAX };
        self.outlook.first_in_line.clear();
        while let Some(Reverse(turn)) = turns.pop() {
            // A job that has started in one partition is gone from the others.
            if let Some(ticket) = self.line.all.get(&turn).cloned() {
                if !self.explain(decision, &ticket) {
                    self.line.park(turn);
                } else if let Some(allocation) = self.find_room(decision, &ticket, &spoken) {
                    if decision.start(turn.place.job, allocation, ticket.time_limit).is_some() {
                        self.backfill.started(turn.place.job);
                        self.follow(decision);
                        self.backfill.stale = true;
                        turns.push(Reverse(turn));
                        continue;
                    }
                } else if self.wait(decision, turn, &ticket, &mut spoken) {
                    continue;
                } else if passes == 0 {
                    break;
                } else {
                    passes -= 1;
                }
            }
            turns.extend(
                self.line.fronts[turn.partition].range((Excluded(turn), Unbounded)).next().copied().map(Reverse),
            );
        }
        self.outlook.first_in_line.retain(|&id| decision.job(id).is_some_and(|job| job.is_pending()));
        self.outlook.first_in_line.sort_unstable();
    }

    fn find_room(&mut self, state: &State, ticket: &Ticket, spoken: &Spoken) -> Option<Allocation> {
        let (key, request) = ((ticket.fit.number, ticket.class.uid), &ticket.fit.request);
        if self.stuck.get(&key).is_some_and(|kept_from| kept_from.is_subset(&spoken.nodes)) {
            return None;
        }
        let licenses =
            free_licenses(state, request).find(|set| set.iter().all(|it| !spoken.licenses.contains(&it.name)))?;
        let mut open = self.floor.open_to(request).clone();
        open.difference_with(&spoken.nodes);
        let allocation = Attempt::new(state, None).place(ticket, &open, licenses);
        if allocation.is_none() {
            self.stuck.insert(key, spoken.nodes.clone());
        }
        allocation
    }

    /// Keeps what a job waits for from those behind it, and says whether that is all of its partition.
    fn wait(&mut self, state: &State, turn: Turn, ticket: &Ticket, spoken: &mut Spoken) -> bool {
        let request = &ticket.fit.request;
        spoken.licenses.extend(request.license_options().iter().flatten().map(|licenses| licenses.name.clone()));
        if free_licenses(state, request).next().is_none() {
            return false;
        }
        let Some(members) = state.layout().members(request.partition()) else { return true };
        let listed = request.scope().listed();
        let needs_only_listed = self.floor.width(state, &ticket.fit).is_some_and(|width| width <= listed.len());
        let awaited =
            if needs_only_listed { listed.iter().map(|node| node.place()).collect() } else { members.clone() };
        self.outlook.first_in_line.extend((!awaited.is_subset(&spoken.awaited)).then_some(turn.place.job));
        spoken.awaited.union_with(&awaited);
        // The plan may have it spread over other nodes too, and knows best what may still start there.
        let may_spread = state.config().scheduling.backfill && !request.scope().is_confined();
        spoken.nodes.union_with(if may_spread { members } else { &awaited });
        !needs_only_listed
    }

    /// Brings the reason of a ticket's class up to date, and says whether the nodes that take jobs could hold it.
    pub(crate) fn explain(&mut self, state: &State, ticket: &Ticket) -> bool {
        let possible = self.floor.width(state, &ticket.fit).is_some();
        let mut others =
            || self.line.tickets_of(&ticket.class).iter().any(|it| self.floor.width(state, &it.fit).is_some());
        if !possible && !others() {
            self.outlook.reasons.insert(ticket.class.clone(), Reason::ReqNodeNotAvail);
        } else if free_licenses(state, &ticket.fit.request).next().is_none() {
            self.outlook.reasons.insert(ticket.class.clone(), Reason::Licenses);
        } else if self.outlook.reasons.contains_key(&ticket.class) {
            self.outlook.reasons.remove(&ticket.class);
        }
        possible
    }
}
