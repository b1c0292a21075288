//! The future of every node and license: what the running jobs hold, and what is booked for those that wait.

use std::ops::Range;
use std::sync::OnceLock;

use drover_cluster::{Planned, State};
use drover_model::job::Job;
use drover_model::shape::Licenses;
use drover_model::{JobId, NodeIndex, Shared, Text, Timestamp};
use drover_placement::{Amount, Layout, Portion, Request};
use rustc_hash::FxHashMap;

use crate::line::Turn;
use crate::pool::{Load, Pools};
use crate::scrap::Scrap;
use crate::timeline::{Span, Time, Timeline, length};

#[derive(Default)]
pub(crate) struct Plan {
    /// By node.
    agendas: Vec<Agenda>,
    pub loads: Vec<Load>,
    pub pools: Pools,
    /// A column for each license.
    pub licenses: Timeline,
    /// What each running job with licenses has taken from that timeline.
    licensed: FxHashMap<JobId, (Time, Vec<Amount>)>,
    bookings: Vec<Booking>,
    /// The bookings' nodes and rows end to end, so that a plan is a few allocations to make and to drop.
    nodes: Vec<NodeIndex>,
    costs: Vec<Amount>,
    /// The first standing booking of each record.
    firsts: FxHashMap<JobId, u32>,
    /// For each request and length, the latest start that was found. Bookings only take room, so no later search for
    /// the same can end sooner.
    pub cursors: FxHashMap<(usize, Time), Time>,
    /// Roughly the number of nodes that were looked at since the plan was begun.
    pub work: u64,
}

#[derive(Default)]
struct Agenda {
    timeline: Timeline,
    /// Each running job with its end and its row, by id.
    running: Vec<(JobId, Time, Vec<Amount>)>,
    /// The standing bookings with their starts. They are put in order when asked for, which few nodes are.
    booked: Vec<(Time, usize)>,
    /// A list of this node and no other.
    alone: OnceLock<Shared<Vec<NodeIndex>>>,
}

/// The tasks of one record are booked one after the other, so their bookings are neighbours.
struct Booking {
    turn: Turn,
    span: Span,
    /// The job's own, then those that it fences.
    nodes: Range<u32>,
    own: u32,
    /// The row of licenses, then a row for each node.
    costs: u32,
}

impl Booking {
    fn nodes(&self) -> Range<usize> {
        self.nodes.start as usize..self.nodes.end as usize
    }
}

/// When and where a job fits.
pub(crate) struct Slot {
    pub span: Span,
    pub portions: Vec<Portion>,
    pub licenses: Vec<Amount>,
}

impl Plan {
    /// Knows of no running job until [`Plan::read_node`] has been called for its nodes.
    pub fn new(state: &State, now: Time) -> Plan {
        let layout = state.layout();
        let timelines = (0..layout.size() as u32).map(|node| Timeline::new(layout.capacity(NodeIndex(node))));
        let licenses: Vec<Amount> = layout.licenses().iter().map(|all| state.usable_licenses(all).into()).collect();
        let mut loads = vec![Load::new(now); layout.size()];
        for reservation in state.reservations().iter().filter(|it| it.active_at.is_some()) {
            let whole = reservation.nodes.iter().filter(|node| node.1.is_none());
            whole.for_each(|(node, _)| loads[node.place()] = Load::new(reservation.end().seconds()));
        }
        Plan {
            agendas: timelines.map(|timeline| Agenda { timeline, ..Agenda::default() }).collect(),
            loads,
            licenses: Timeline::new(&licenses),
            work: layout.size() as u64,
            ..Plan::default()
        }
    }

    pub fn discard(self, scrap: &mut Scrap) {
        scrap.add(self.agendas);
    }

    pub fn timeline(&self, node: NodeIndex) -> &Timeline {
        &self.agendas[node.place()].timeline
    }

    /// Fills in what is left of a node throughout a span.
    pub fn room(&self, layout: &Layout, node: NodeIndex, span: Span, room: &mut Vec<Amount>) {
        self.timeline(node).room(span, room);
        layout.without_divided_gpus(node, room);
    }

    /// Whether some licenses are left throughout a span.
    pub fn has_licenses(&self, state: &State, wanted: &[Licenses], span: Span) -> bool {
        wanted.is_empty()
            || self.licenses.earliest(span.start, span.end - span.start, &license_row(state, wanted)).0 == span.start
    }

    /// The CPUs of a node that a partition's running jobs may still hold at a time.
    pub fn held_by(&self, state: &State, partition: &Text, node: NodeIndex, time: Time) -> u64 {
        let running = self.agendas[node.place()].running.iter().filter(|held| held.1 > time);
        let given = running.filter_map(|held| state.job(held.0)?.allocation()).filter(|it| it.partition == *partition);
        given.filter_map(|given| Some(state.layout().share_on(given, node)?.cpus.len())).sum()
    }

    /// Whether a job that comes before a turn is booked on a node before a time.
    pub fn is_promised(&self, node: NodeIndex, before: Turn, until: Time) -> bool {
        let mut booked = self.agendas[node.place()].booked.iter();
        booked.any(|&(start, number)| start < until && self.bookings[number].turn < before)
    }

    /// Enters the jobs that hold a node.
    pub fn read_node(&mut self, state: &State, node: NodeIndex, now: Time) {
        self.work += 1;
        for job in state.jobs_on(node).chain(state.fenced_by(node)) {
            self.set_running(state, node, job.id, holding(state, job, node, now), now);
        }
    }

    /// Brings the plan up to date with what one job holds of a node, and says whether that may have left more room.
    pub fn read_job(&mut self, state: &State, node: NodeIndex, id: JobId, now: Time) -> bool {
        self.set_running(state, node, id, state.job(id).and_then(|job| holding(state, job, node, now)), now)
    }

    fn set_running(
        &mut self,
        state: &State,
        node: NodeIndex,
        id: JobId,
        held: Option<(Time, Vec<Amount>)>,
        now: Time,
    ) -> bool {
        self.work += 2;
        let (agenda, load) = (&mut self.agendas[node.place()], &mut self.loads[node.place()]);
        let at = agenda.running.partition_point(|running| running.0 < id);
        let before = agenda.running.get(at).is_some_and(|running| running.0 == id).then(|| agenda.running.remove(at));
        let after = held.map(|(end, cost)| (id, end, cost));
        let changed = before != after;
        if changed {
            before.iter().for_each(|(_, end, cost)| agenda.timeline.give_back(Span::until(*end), cost));
            if let Some(&(_, end, ref cost)) = after.as_ref() {
                agenda.timeline.take(Span::until(end), cost);
                load.add(Span { start: now, end }, cost, state.layout().capacity(node));
            }
            load.idle_from = agenda.timeline.idle_from().max(now).max(load.not_before);
        }
        after.into_iter().for_each(|after| agenda.running.insert(at, after));
        if !state.layout().licenses().is_empty() {
            self.read_licenses(state, id, now);
        }
        changed && before.is_some()
    }

    fn read_licenses(&mut self, state: &State, id: JobId, now: Time) {
        if let Some((end, row)) = self.licensed.remove(&id) {
            self.licenses.give_back(Span::until(end), &row);
        }
        let job = state.job(id).filter(|job| job.is_running());
        if let Some((job, given)) =
            job.and_then(|job| Some((job, job.allocation().filter(|it| !it.licenses.is_empty())?)))
        {
            let (end, row) = (expected_end(job, now), license_row(state, &given.licenses));
            self.licenses.take(Span::until(end), &row);
            self.licensed.insert(id, (end, row));
        }
    }

    pub fn book(&mut self, layout: &Layout, turn: Turn, request: &Request, slot: &Slot) {
        let number = self.bookings.len();
        let (own, fenced) = (slot.portions.len(), request.fence(slot.portions.iter().map(|portion| portion.node)));
        // Each node has a row of costs, so those are the first to outgrow their numbers, at 16 GB.
        let Ok(costs) = i32::try_from(self.costs.len()).map(i32::cast_unsigned) else { return };
        let nodes = self.nodes.len() as u32..(self.nodes.len() + own + fenced.len()) as u32;
        self.bookings.push(Booking { turn, span: slot.span, nodes, own: own as u32, costs });
        self.costs.extend(&slot.licenses);
        let (mut room, mut cost) = (Vec::new(), Vec::new());
        for portion in &slot.portions {
            self.timeline(portion.node).room(slot.span, &mut room);
            request.cost(layout, portion, &room, &mut cost);
            self.loads[portion.node.place()].add(slot.span, &cost, layout.capacity(portion.node));
            self.nodes.push(portion.node);
            self.costs.extend(&cost);
        }
        fenced.iter().for_each(|&node| self.costs.extend(layout.capacity(node)));
        self.nodes.extend(fenced);
        self.enter(number, true);
        self.firsts.entry(turn.place.job).or_insert(number as u32);
    }

    pub fn has_booked(&self, job: JobId) -> bool {
        self.firsts.contains_key(&job)
    }

    /// Takes back a record's first booking, and returns it for [`Plan::restore`].
    pub fn release(&mut self, job: JobId) -> Option<usize> {
        let number = self.firsts.remove(&job)? as usize;
        self.enter(number, false);
        if self.bookings.get(number + 1).is_some_and(|next| next.turn == self.bookings[number].turn) {
            self.firsts.insert(job, number as u32 + 1);
        }
        Some(number)
    }

    pub fn restore(&mut self, number: usize) {
        self.enter(number, true);
        self.firsts.insert(self.bookings[number].turn.place.job, number as u32);
    }

    /// For which turn a record's first booking was made, when it starts, and where.
    pub fn booking(&self, job: JobId) -> Option<(Turn, Time, &[NodeIndex])> {
        let booking = &self.bookings[*self.firsts.get(&job)? as usize];
        Some((booking.turn, booking.span.start, &self.nodes[booking.nodes()][..booking.own as usize]))
    }

    /// The same for readers. Most jobs have one node, and those share its list.
    pub fn planned(&self, job: JobId) -> Option<Planned> {
        let (_, start, nodes) = self.booking(job)?;
        let nodes = match nodes {
            [only] => self.agendas[only.place()].alone.get_or_init(|| nodes.to_vec().into()).clone(),
            _ => nodes.to_vec().into(),
        };
        Some(Planned { start: Timestamp::from_seconds(start), nodes })
    }

    /// The jobs that are booked on a node, the soonest first.
    pub fn next_on(&mut self, node: NodeIndex) -> impl Iterator<Item = Turn> {
        self.agendas[node.place()].booked.sort();
        self.agendas[node.place()].booked.iter().map(|&(_, number)| self.bookings[number].turn)
    }

    fn enter(&mut self, number: usize, standing: bool) {
        let booking = &self.bookings[number];
        let (span, nodes, mut costs) = (booking.span, booking.nodes(), &self.costs[booking.costs as usize..]);
        let mut shift = |timeline: &mut Timeline| {
            let cost;
            (cost, costs) = costs.split_at(timeline.width());
            match standing {
                _ if cost.iter().all(|&amount| amount == 0) => {}
                true => timeline.take(span, cost),
                false => timeline.give_back(span, cost),
            }
        };
        shift(&mut self.licenses);
        for node in &self.nodes[nodes.clone()] {
            let agenda = &mut self.agendas[node.place()];
            shift(&mut agenda.timeline);
            match standing {
                true => agenda.booked.push((span.start, number)),
                false => agenda.booked.retain(|booked| booked.1 != number),
            }
        }
        self.work += 3 * nodes.len() as u64;
    }
}

/// Until when a job holds what of a node.
fn holding(state: &State, job: &Job, node: NodeIndex, now: Time) -> Option<(Time, Vec<Amount>)> {
    let (layout, run) = (state.layout(), job.run.as_ref()?);
    let is_held = job.end.is_none() || run.occupied.binary_search(&node).is_ok();
    let cost = match layout.share_on(&run.allocation, node).filter(|_| is_held) {
        Some(share) => {
            let partition = state.partition(&run.allocation.partition).map(|partition| &**partition);
            // A job that will go on by itself wants its CPUs back.
            layout.cost(share, partition, run.suspended_at.is_some() && run.awaits.is_none())
        }
        None => state.fenced_by(node).filter(|by| by.id == job.id).map(|_| layout.capacity(node).to_vec())?,
    };
    Some((expected_end(job, now), cost))
}

/// A job that is past its end is expected to be gone in a moment.
fn expected_end(job: &Job, now: Time) -> Time {
    let end = job.run.as_ref().filter(|_| job.end.is_none()).map(|run| {
        let paused = run.suspended_at.map_or(0, |since| now - since.seconds()) + run.suspended_for.0 as Time;
        let expiry = run.started_at.seconds() + length(job.time_limit) + paused;
        run.preempted.map_or(expiry, |notice| expiry.min(notice.until.seconds()))
    });
    end.unwrap_or(now).max(now + 1)
}

pub(crate) fn license_row(state: &State, wanted: &[Licenses]) -> Vec<Amount> {
    let count = |known: &Licenses| wanted.iter().find(|it| it.name == known.name).map_or(0, |it| it.count.into());
    state.layout().licenses().iter().map(count).collect()
}
