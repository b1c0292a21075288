//! How the reservations bear on a job: the one that it runs in, and those that it must stay out of.

use std::ops::Range;

use drover_cluster::State;
use drover_model::node::Gres;
use drover_model::reservation::{Flag, Reservation};
use drover_model::{IndexSet, NodeIndex, Seconds, Shared, Timestamp};
use drover_placement::{Amount, Layout};

use crate::timeline::{NEVER, Span, Time};

/// A job that is still shut out after so many occurrences of reservations, beyond one for each, always will be.
const HOPS: usize = 8 * 24;

/// How a job comes to run in a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    /// It asked to, so it keeps to the reservation's nodes and time.
    Named,
    /// `MAGNETIC` draws it in. It never agreed to be ended with the reservation, so it must end in time.
    Drawn,
    /// `FLEX` lets it run anywhere and at any time.
    Roaming,
}

#[derive(Default)]
pub(crate) struct Pass {
    pub own: Option<(Shared<Reservation>, Entry)>,
    /// `ResvOverRun`, unless it is unlimited.
    overrun: Option<Seconds>,
    others: Vec<Shared<Reservation>>,
}

/// The reservations that one run of a job would meet.
pub(crate) struct Bars<'a> {
    own: Option<&'a Reservation>,
    pub others: Vec<&'a Reservation>,
}

impl Pass {
    pub fn new(state: &State, own: Option<(Shared<Reservation>, Entry)>) -> Pass {
        let others = state.reservations_against(own.as_ref().map(|own| &*own.0)).cloned().collect();
        Pass { own, overrun: state.config().scheduling.reservation_overrun.seconds(), others }
    }

    /// Whether no reservation has any bearing.
    pub fn is_open(&self) -> bool {
        self.own.is_none() && self.others.is_empty()
    }

    /// The reservation whose time the job keeps to.
    pub fn bound_to(&self) -> Option<&Reservation> {
        self.own.as_ref().filter(|own| own.1 != Entry::Roaming).map(|own| &*own.0)
    }

    /// Whether its room is a part of some node, which the plan cannot tell from the rest.
    pub fn is_among_cores(&self) -> bool {
        self.bound_to().is_some_and(|own| own.confines() && own.nodes.values().any(Option::is_some))
    }

    /// `None` if the job's own reservation does not let it run then.
    pub fn bars(&self, span: Span) -> Option<Bars<'_>> {
        let stretch = self.stretch(span)?;
        let others = self.others.iter().map(|other| &**other).filter(|other| other.meets(&stretch).is_some()).collect();
        Some(Bars { own: self.bound_to().filter(|own| own.confines()), others })
    }

    /// The time that a run would take, which the end of its reservation may cut short.
    fn stretch(&self, span: Span) -> Option<Range<Timestamp>> {
        let (start, end) = (Timestamp::from_seconds(span.start), Timestamp::from_seconds(span.end));
        let Some((own, entry)) = self.own.as_ref().filter(|own| own.1 != Entry::Roaming) else {
            return Some(start..end);
        };
        let open = own
            .occurrence_after(start)
            .filter(|open| open.start <= start && (*entry == Entry::Named || end <= open.end))?;
        Some(start..self.overrun.filter(|_| !own.has(Flag::Flex)).map_or(end, |overrun| end.min(open.end + overrun)))
    }

    /// The first time from `start` on at which the reservations would let the job onto some of a node.
    pub fn next_chance(&self, node: NodeIndex, mut start: Time, length: Time) -> Time {
        for _ in 0..HOPS + self.others.len() {
            let next = match self.stretch(Span::new(start, length)) {
                None => self.next_opening(Timestamp::from_seconds(start)),
                Some(stretch) => {
                    let whole = self.others.iter().filter(|other| other.nodes.get(&node) == Some(&None));
                    let Some((other, met)) = whole.filter_map(|other| Some((other, other.meets(&stretch)?))).next()
                    else {
                        return start;
                    };
                    (!other.has(Flag::Float)).then_some(met.end)
                }
            };
            let Some(next) = next else { break };
            start = next.seconds();
        }
        NEVER
    }

    fn next_opening(&self, after: Timestamp) -> Option<Timestamp> {
        let own = self.bound_to().filter(|own| !own.has(Flag::Float))?;
        let next = own.occurrence_after(after)?;
        if next.start > after { Some(next.start) } else { Some(own.occurrence_after(next.end)?.start) }
    }

    /// When the next of the reservations that it must stay out of ends.
    pub fn next_end(&self, after: Time) -> Option<Time> {
        let fixed = self.others.iter().filter(|other| !other.has(Flag::Float));
        fixed.filter_map(|other| Some(other.occurrence_after(Timestamp::from_seconds(after))?.end.seconds())).min()
    }
}

impl Bars<'_> {
    pub fn is_empty(&self) -> bool {
        self.own.is_none() && self.others.is_empty()
    }

    /// The CPUs of a node that are not for the job.
    pub fn cpus(&self, layout: &Layout, node: NodeIndex) -> IndexSet {
        let outside =
            self.own.and_then(|own| own.nodes.get(&node)?.as_ref()).map(|own| layout.all_cpus(node).difference(own));
        let reserved = self.others.iter().filter_map(|other| other.nodes.get(&node));
        reserved.fold(outside.unwrap_or_default(), |barred, cpus| match cpus {
            Some(cpus) => barred.union(cpus),
            None => layout.all_cpus(node),
        })
    }

    /// Lowers a node's row to what the reservations leave.
    pub fn limit(&self, layout: &Layout, node: NodeIndex, room: &mut [Amount]) {
        if !self.is_empty() {
            layout.withhold(node, self.cpus(layout, node).len(), room);
            self.ration(layout, node, room, |_, _| 0);
        }
    }

    pub fn has_gres(&self) -> bool {
        self.own.iter().chain(&self.others).any(|it| !it.gres.is_empty())
    }

    /// Lowers a node's row to the generic resources of the job's own reservation, else to those of no other. `held` says
    /// how much of one the jobs of a reservation hold there, or without one, all jobs.
    pub fn ration(
        &self,
        layout: &Layout,
        node: NodeIndex,
        room: &mut [Amount],
        held: impl Fn(&Gres, Option<&Reservation>) -> u64,
    ) {
        let own = self.own.filter(|own| own.nodes.contains_key(&node));
        for gres in own.iter().flat_map(|own| &own.gres) {
            layout.ration(node, gres, gres.count.saturating_sub(held(gres, own)), room);
        }
        let others = self.others.iter().filter(|other| other.nodes.contains_key(&node));
        let reserved = others.flat_map(|&other| other.gres.iter().map(move |gres| (other, gres)));
        for (_, gres) in reserved.clone() {
            let alike = reserved.clone().filter(|(_, it)| gres.covers(&it.name, it.kind.as_ref()));
            let spare: u64 = alike.map(|(other, it)| it.count.saturating_sub(held(it, Some(other)))).sum();
            layout.ration(node, gres, layout.gres_on(node, gres).saturating_sub(spare + held(gres, None)), room);
        }
    }
}
