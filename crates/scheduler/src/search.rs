//! Finds when and where a waiting job fits into the plan.

use drover_cluster::State;
use drover_model::NodeIndex;
use drover_model::reservation::Reservation;
use drover_model::shape::Licenses;
use drover_placement::{Amount, Least};

use crate::floor::Floor;
use crate::line::Ticket;
use crate::pass::Pass;
use crate::plan::{Plan, Slot, license_row};
use crate::timeline::{NEVER, Span, Time, length};

/// The nodes that are looked at, by each guess, beyond those that the job needs.
const SPARE_NODES: usize = 2;
/// For a search of all the nodes that a job may use.
const THOROUGH: Patience = Patience { steps: 16, leaps: 16 };
/// For a search of a sample, which gives only a guess at the earliest start in any case.
const HASTY: Patience = Patience { steps: 0, leaps: 4 };
/// Reservations that repeat offer new times for ever, so the search gives up after so many.
const MOST_TRIES: usize = 256;
/// Reading this many steps of a timeline costs about as much as looking at a node.
const STEPS_PER_WORK: usize = 16;

/// So many times are tried one by one. Then the search leaps to where its nodes are idle, and may find a later start
/// than the earliest.
#[derive(Clone, Copy)]
struct Patience {
    steps: usize,
    leaps: usize,
}

struct Candidate {
    node: NodeIndex,
    floor: Least,
    /// It has no room for the job before this.
    not_before: Time,
}

impl Plan {
    /// `None` only if the nodes that take jobs cannot hold the job, reservations never let it run, or it runs on reserved cores.
    pub fn search(&mut self, state: &State, floor: &mut Floor, ticket: &Ticket, from: Time) -> Option<Slot> {
        let (layout, request) = (state.layout(), &ticket.fit.request);
        let length = length(ticket.time_limit);
        let key = (ticket.fit.number, length);
        let from = self.cursors.get(&key).map_or(from, |&cursor| cursor.max(from));
        if from >= NEVER || ticket.fit.pass.is_among_cores() {
            return None;
        }
        let mut count = floor.width(state, &ticket.fit)? + SPARE_NODES;
        loop {
            let pool = self.pools.of(layout, &floor.usable, &ticket.fit);
            let sample = if request.needs_neighbours() { None } else { pool.sample(&self.loads, count) };
            let is_whole = sample.is_none();
            let mut nodes = sample.unwrap_or_else(|| pool.nodes.clone());
            nodes.extend(request.required_nodes());
            nodes.sort_unstable();
            nodes.dedup();
            nodes.sort_by_key(|&node| layout.weight(node));
            let mut floor_of = request.floors(layout);
            let candidate = |node| Candidate { node, floor: floor_of(node), not_before: Time::MIN };
            let mut candidates: Vec<Candidate> = nodes.into_iter().map(candidate).collect();
            candidates.iter().for_each(|it| self.timeline(it.node).warm());
            let patience = if is_whole { THOROUGH } else { HASTY };
            let slot = self.search_among(state, ticket, &mut candidates, Span::new(from, length), patience);
            if is_whole {
                self.cursors.insert(key, slot.as_ref().map_or(NEVER, |slot| slot.span.start));
                return slot;
            }
            if slot.is_some() {
                candidates
                    .iter()
                    .filter(|it| it.not_before < NEVER)
                    .for_each(|it| self.loads[it.node.place()].disappoint(it.not_before));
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
        Patience { steps, leaps }: Patience,
    ) -> Option<Slot> {
        let (layout, request) = (state.layout(), &ticket.fit.request);
        // No end of a job brings back the remote licenses that are in use elsewhere.
        let can_come = |wanted: &Licenses| {
            layout.license(&wanted.name).is_some_and(|all| wanted.count <= state.usable_licenses(all))
        };
        let sets = request.license_options().iter().filter(|set| set.iter().all(can_come));
        let licenses: Vec<_> = sets.map(|set| license_row(state, set)).collect();
        let (mut start, length) = (first.start, first.end - first.start);
        let (mut room, pass) = (Vec::new(), &ticket.fit.pass);
        let most_cpus = state
            .partition(request.partition())
            .and_then(|it| it.max_cpus_per_node)
            .filter(|_| !request.oversubscribes());
        for failures in 0..if pass.is_open() { usize::MAX } else { MOST_TRIES } {
            let option;
            (start, option) =
                self.first_chance(candidates, pass, request.least_nodes() as usize, &licenses, start, length)?;
            let span = Span::new(start, length);
            let ready = candidates.iter().filter(|it| it.not_before <= start).map(|it| it.node);
            let bars = pass.bars(span);
            let unreserved =
                bars.as_ref().is_some_and(|bars| self.leaves_licenses(state, &bars.others, &licenses[option], span));
            let portions = bars.filter(|_| unreserved).and_then(|bars| {
                request.select(layout, ready, |node| {
                    let mut read = |node| {
                        self.room(layout, node, span, &mut room);
                        bars.limit(layout, node, &mut room);
                        room == layout.capacity(node)
                    };
                    request.needs_idle(node).iter().all(|&other| read(other)).then(|| read(node))?;
                    if let Some(most) = most_cpus
                        && let held @ 1.. = self.held_by(state, request.partition(), node, start)
                    {
                        let left = u64::from(most).saturating_sub(held);
                        layout.withhold(node, layout.all_cpus(node).len().saturating_sub(left), &mut room);
                    }
                    request.offer(layout, node, &room)
                })
            });
            self.work += candidates.len() as u64;
            if let Some(portions) = portions {
                return Some(Slot { span, portions, licenses: licenses[option].clone() });
            }
            let timelines = || candidates.iter().map(|it| self.timeline(it.node));
            let fenced = candidates.iter().flat_map(|it| request.needs_idle(it.node)).map(|&node| self.timeline(node));
            let awaited = timelines().chain(fenced).chain((!unreserved).then_some(&self.licenses));
            let changes = awaited.filter_map(|timeline| timeline.change_after(start));
            let next = changes.chain(pass.next_end(start)).min()?;
            let last = timelines().map(|timeline| timeline.idle_from()).max()?;
            let leap = (last.max(start) - start) / (steps + leaps).saturating_sub(failures).max(1) as Time;
            start = if failures < steps { next } else { next.max(start + leap) };
        }
        None
    }

    /// Whether a row of licenses is left beside those that some reservations have.
    fn leaves_licenses(&self, state: &State, reservations: &[&Reservation], wanted: &[Amount], span: Span) -> bool {
        let mut room = Vec::new();
        if !reservations.is_empty() {
            self.licenses.room(span, &mut room);
        }
        room.iter().zip(wanted).zip(state.layout().licenses()).all(|((left, wanted), known)| {
            let spare = reservations.iter().map(|it| Amount::from(state.spare_licenses(it, &known.name)));
            *wanted == 0 || left - spare.sum::<Amount>() >= *wanted
        })
    }

    /// The first time from `start` on at which enough nodes pass the quick test, and which licenses are free then.
    fn first_chance(
        &mut self,
        candidates: &mut [Candidate],
        pass: &Pass,
        nodes: usize,
        licenses: &[Vec<Amount>],
        mut start: Time,
        length: Time,
    ) -> Option<(Time, usize)> {
        let mut times = Vec::with_capacity(candidates.len());
        loop {
            for candidate in candidates.iter_mut().filter(|it| it.not_before < start) {
                let mut from = start;
                while candidate.not_before < from {
                    let steps;
                    (candidate.not_before, steps) =
                        self.timeline(candidate.node).earliest(from, length, &candidate.floor);
                    self.work += 1 + (steps / STEPS_PER_WORK) as u64;
                    if !pass.is_open() && candidate.not_before < NEVER {
                        from = pass.next_chance(candidate.node, candidate.not_before, length);
                    }
                }
            }
            times.clear();
            times.extend(candidates.iter().map(|candidate| candidate.not_before));
            let by_nodes = *(nodes <= times.len())
                .then(|| times.select_nth_unstable(nodes - 1).1)
                .filter(|time| **time < NEVER)?;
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
