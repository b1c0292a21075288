//! Heterogeneous jobs, whose components start at one time on different nodes, or not at all.
//!
//! Only the first component is in the queue, in a class of its own. Its turn is that of all.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_cluster::{Class, Decision, State};
use drover_model::allocation::Allocation;
use drover_model::node::Node;
use drover_model::reason::Reason;
use drover_model::shape::Licenses;
use drover_model::{IndexSet, JobId, NodeIndex, Text, TimeLimit};
use drover_placement::{Amount, Nodes, Spares, Usage};
use fixedbitset::FixedBitSet;

use crate::Scheduler;
use crate::attempt::{Attempt, free_licenses};
use crate::floor::Floor;
use crate::line::{Ticket, Turn};
use crate::plan::Plan;
use crate::timeline::{Span, Time};

/// The search for a time that suits all components settles for less after so many rounds.
const ROUNDS: usize = 8;

/// For each component, its tickets in the order of its partitions; and the leader.
pub(crate) struct Party(Vec<Vec<Arc<Ticket>>>, JobId);

/// For each component, where it runs and for how long.
pub(crate) type Seating = Vec<(Allocation, TimeLimit)>;

/// The licenses of all components together.
pub(crate) fn licenses_of(seating: &Seating) -> Vec<Licenses> {
    let mut wanted = BTreeMap::<_, u32>::new();
    for licenses in seating.iter().flat_map(|(allocation, _)| &allocation.licenses) {
        let sum = wanted.entry(licenses.name.clone()).or_default();
        *sum = sum.saturating_add(licenses.count);
    }
    wanted.into_iter().map(|(name, count)| Licenses { name, count }).collect()
}

/// The nodes with nothing running.
struct Idle<'a>(&'a State, Usage);

impl Nodes for Idle<'_> {
    fn get(&self, node: NodeIndex) -> Option<(&Node, &Usage)> {
        Some((self.0.node(node)?, &self.1))
    }

    fn spares(&self) -> Option<&Spares> {
        None
    }

    fn barred(&self, _: NodeIndex) -> IndexSet {
        IndexSet::default()
    }

    fn allowance(&self, _: NodeIndex, _: &mut Vec<Amount>) -> bool {
        false
    }
}

impl Scheduler {
    /// `None` if the nodes that take jobs could not hold all components even when idle.
    pub(crate) fn party(&mut self, state: &State, class: &Class) -> Option<Party> {
        let party = self.gather(state, class.leader?);
        match party {
            Some(_) => self.outlook.reasons.remove(class),
            None => self.outlook.reasons.insert(class.clone(), Reason::ReqNodeNotAvail),
        };
        party
    }

    fn gather(&mut self, state: &State, leader: JobId) -> Option<Party> {
        let tickets =
            state.components(leader).map(|job| self.line.tickets_for(state, &Class::of(job), || Some(&job.owner)).ok());
        let (party, idle) = (Party(tickets.collect::<Option<_>>()?, leader), Idle(state, Usage::default()));
        let place = |_, ticket: &Ticket, open: &FixedBitSet| {
            ticket.fit.request.place(state.layout(), &idle, open, ticket.class.uid, &[])
        };
        party.seat(&self.floor.usable, place).map(|_| party)
    }

    pub(crate) fn start_together(&mut self, decision: &mut Decision, leader: JobId, seating: Seating) {
        decision.start_together(leader, seating);
        self.follow(decision);
        self.outlook.first_in_line.retain(|&id| id != leader);
        self.backfill.stale = true;
    }
}

impl Party {
    /// Room for all components from now on, among the `open` nodes and in the gaps of the plan, and without the
    /// licenses that are `spoken` for.
    pub fn find_room(
        &self,
        state: &Decision,
        floor: &Floor,
        open: &FixedBitSet,
        spoken: &[Text],
        plan: Option<&Plan>,
    ) -> Option<Seating> {
        let seating = self.seat(open, |_, ticket, open| {
            let span = Span::of_run(state.now(), ticket.time_limit);
            let licenses = free_licenses(state, &ticket.fit, span).find(|set| {
                set.iter().all(|it| !spoken.contains(&it.name))
                    && plan.is_none_or(|plan| plan.has_licenses(state, set, span))
            })?;
            let mut attempt = Attempt::new(state, floor, self.1, ticket, span)?;
            attempt.plan = plan;
            attempt.place(open, licenses)
        })?;
        let wanted = licenses_of(&seating);
        wanted.iter().all(|it| state.license_shortfall(it, []) == 0).then_some(())?;
        let longest = Span::of_run(state.now(), seating.iter().map(|seat| seat.1).max()?);
        plan.is_none_or(|plan| plan.has_licenses(state, &wanted, longest)).then_some(seating)
    }

    /// The licenses that some component could use.
    pub fn licenses(&self) -> impl Iterator<Item = &Licenses> {
        self.0.iter().flatten().flat_map(|ticket| ticket.fit.request.license_options()).flatten()
    }

    /// The nodes that some component could use.
    pub fn reach(&self) -> FixedBitSet {
        let partitions = self.0.iter().flatten().map(|ticket| ticket.fit.request.scope().members());
        partitions.fold(FixedBitSet::new(), |all, members| &all | members)
    }

    /// Books all components for the earliest time that is found to suit them all.
    pub fn book(&self, state: &State, plan: &mut Plan, floor: &mut Floor, turn: Turn, mut from: Time) {
        // These searches start late on purpose, so what they find bounds no other job's.
        let cursors = plan.cursors.clone();
        for _ in 0..ROUNDS {
            while plan.release(turn.place.job).is_some() {}
            let tried = from;
            for ticket in self.0.iter().filter_map(|tickets| tickets.first()) {
                if let Some(slot) = plan.search(state, floor, ticket, from) {
                    plan.book(state.layout(), turn, &ticket.fit.request, &slot);
                    from = from.max(slot.span.start);
                }
            }
            plan.cursors.clone_from(&cursors);
            if from == tried {
                break;
            }
        }
    }

    /// A component may take the very nodes that a later one needs, so that one then chooses first. `place` is given
    /// the component's offset.
    pub fn seat(
        &self,
        open: &FixedBitSet,
        mut place: impl FnMut(usize, &Ticket, &FixedBitSet) -> Option<Allocation>,
    ) -> Option<Seating> {
        let mut order: Vec<_> = (0..self.0.len()).collect();
        for _ in 0..self.0.len() {
            let (mut open, mut seated) = (open.clone(), BTreeMap::new());
            let unseated = order.iter().position(|&component| {
                let room = self.0[component].iter().find_map(|it| Some((place(component, it, &open)?, it.time_limit)));
                room.iter().flat_map(|(given, _)| &given.shares).for_each(|share| open.remove(share.node.place()));
                room.map(|room| seated.insert(component, room)).is_none()
            });
            match unseated {
                None => return Some(seated.into_values().collect()),
                Some(0) => return None,
                Some(late) => order[..=late].rotate_right(1),
            }
        }
        None
    }
}
