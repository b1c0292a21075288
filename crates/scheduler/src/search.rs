//! Finds when and where a waiting job fits into the plan.

use drover_cluster::State;
use drover_model::NodeIndex;
use drover_placement::Amount;

use crate::floor::Floor;
use crate::line::Ticket;
use crate::plan::{Plan, Slot, license_row};
use crate::timeline::{Span, Time, length};

/// The nodes that are looked at, by each guess, beyond those that the job needs.
const SPARE_NODES: usize = 3;
/// So many times are tried one by one. After that the search leaps, and may find a later start than the earliest.
const PATIENCE: usize = 16;
/// Reading this many steps of a timeline costs about as much as looking at a node.
const STEPS_PER_WORK: usize = 16;

struct Candidate {
    node: NodeIndex,
    floor: [Amount; 2],
    /// It has no room for the job before this.
    not_before: Time,
}

impl Plan {
    /// `None` only if the nodes that take jobs cannot hold the job.
    pub fn search(&mut self, state: &State, floor: &mut Floor, ticket: &Ticket, from: Time) -> Option<Slot> {
        let (layout, request) = (state.layout(), &ticket.fit.request);
        let length = length(ticket.time_limit);
        let key = (ticket.fit.number, length);
        let from = self.cursors.get(&key).map_or(from, |&cursor| cursor.max(from));
        let mut count = floor.width(state, &ticket.fit)? + SPARE_NODES;
        loop {
            let pool = self.pools.of(layout, &floor.usable, &ticket.fit);
            let sample = pool.sample(&self.loads, count);
            let is_whole = sample.is_none();
            let mut nodes = sample.unwrap_or_else(|| pool.nodes.clone());
            nodes.extend(request.required_nodes());
            nodes.sort_unstable_by_key(|&node| (layout.weight(node), node));
            nodes.dedup();
            let candidate = |node| Candidate { node, floor: request.floor(layout, node), not_before: Time::MIN };
            let mut candidates: Vec<Candidate> = nodes.into_iter().map(candidate).collect();
            let slot = self.search_among(state, ticket, &mut candidates, Span::new(from, length));
            if is_whole {
                self.cursors.extend(slot.as_ref().map(|slot| (key, slot.span.start)));
                return slot;
            }
            if slot.is_some() {
                candidates.iter().for_each(|it| self.loads[it.node.place()].disappoint(it.not_before));
                return slot;
            }
            count *= 4;
        }
    }

    fn search_among(
        &mut self,
        state: &State,
        ticket: &Ticket,
        candidates: &mut [Candidate],
        first: Span,
    ) -> Option<Slot> {
        let (layout, request) = (state.layout(), &ticket.fit.request);
        let licenses: Vec<_> = request.license_options().iter().map(|set| license_row(state, set)).collect();
        let (mut start, length) = (first.start, first.end - first.start);
        let mut room = Vec::new();
        for failures in 0usize.. {
            let option;
            (start, option) =
                self.first_chance(candidates, request.least_nodes() as usize, &licenses, start, length)?;
            let span = Span::new(start, length);
            let ready = candidates.iter().filter(|it| it.not_before <= start).map(|it| it.node);
            let portions = request.select(layout, ready, |node| {
                self.timeline(node).room(span, &mut room);
                request.offer(layout, node, &room)
            });
            self.work += candidates.len() as u64;
            if let Some(portions) = portions {
                return Some(Slot { span, portions, licenses: licenses[option].clone() });
            }
            let timelines = || candidates.iter().map(|it| self.timeline(it.node));
            let next = timelines().filter_map(|timeline| timeline.changes_after(start).first().copied()).min()?;
            let last = timelines().map(|timeline| timeline.idle_from()).max()?;
            let leap = (last - start) / (2 * PATIENCE).saturating_sub(failures).max(1) as Time;
            start = if failures < PATIENCE { next } else { next.max(start + leap) };
        }
        None
    }

    /// The first time from `start` on at which enough nodes pass the quick test, and which licenses are free then.
    fn first_chance(
        &mut self,
        candidates: &mut [Candidate],
        nodes: usize,
        licenses: &[Vec<Amount>],
        mut start: Time,
        length: Time,
    ) -> Option<(Time, usize)> {
        let mut times = Vec::with_capacity(candidates.len());
        loop {
            for candidate in candidates.iter_mut().filter(|it| it.not_before < start) {
                let steps;
                (candidate.not_before, steps) = self.timeline(candidate.node).earliest(start, length, &candidate.floor);
                self.work += 1 + (steps / STEPS_PER_WORK) as u64;
            }
            times.clear();
            times.extend(candidates.iter().map(|candidate| candidate.not_before));
            let by_nodes = *(nodes <= times.len()).then(|| times.select_nth_unstable(nodes - 1).1)?;
            let free_at = |row: &[Amount]| match row.iter().all(|&count| count == 0) {
                true => by_nodes,
                false => self.licenses.earliest(by_nodes, length, row).0,
            };
            let (time, option) = licenses.iter().enumerate().map(|(option, row)| (free_at(row), option)).min()?;
            if time == start {
                return Some((start, option));
            }
            start = time;
        }
    }
}
