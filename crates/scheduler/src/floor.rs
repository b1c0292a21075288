//! The nodes as they are now: which take jobs, which have an idle CPU, and where a job could start.

use std::cell::Cell;

use drover_cluster::State;
use drover_model::allocation::Allocation;
use drover_model::job::Job;
use drover_model::node::Node;
use drover_model::shape::Licenses;
use drover_model::{JobId, NodeIndex, Shared};
use drover_placement::{Amount, Nodes, Request, Usage};
use fixedbitset::FixedBitSet;
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use rustc_hash::FxHashMap;

use crate::line::{Fit, Ticket};
use crate::plan::Plan;
use crate::timeline::Span;

#[derive(Default)]
pub(crate) struct Floor {
    seen: OrdMap<JobId, Shared<Job>>,
    pub usable: FixedBitSet,
    /// The usable nodes that have an idle CPU.
    open: FixedBitSet,
    /// How many usable nodes each request takes when they are idle, by its number.
    widths: FxHashMap<usize, Option<usize>>,
}

impl Floor {
    pub fn new(state: &State) -> Floor {
        let mut floor = Floor { seen: state.jobs().clone(), ..Floor::default() };
        floor.survey(state);
        floor
    }

    pub fn survey(&mut self, state: &State) {
        self.usable = FixedBitSet::with_capacity(state.layout().size());
        self.open = self.usable.clone();
        self.widths.clear();
        for node in state.nodes().filter(|node| node.takes_jobs()) {
            self.usable.insert(node.index.place());
            self.look_at(state, node.index);
        }
    }

    /// Returns the nodes where something was taken or freed, or where a job's end has moved.
    pub fn follow(&mut self, state: &State, mut on_end: impl FnMut(&Job)) -> Vec<NodeIndex> {
        let mut touched = Vec::new();
        for change in self.seen.diff(state.jobs()) {
            let (old, new) = match change {
                DiffItem::Add(_, new) => (None, Some(new)),
                DiffItem::Update { old, new } => (Some(old.1), Some(new.1)),
                DiffItem::Remove(_, old) => (Some(old), None),
            };
            if let Some((old, new)) = old.zip(new)
                && old.is_running()
                && new.end.is_some()
            {
                on_end(new);
            }
            let hold = |job: &Shared<Job>| {
                let run = job.run.as_ref()?;
                Some((job.attempt, job.expires_at(), run.suspended_at, job.end.as_ref().map(|_| run.occupied.len())))
            };
            if old.and_then(hold) != new.and_then(hold) {
                old.into_iter().chain(new).for_each(|job| add_held_nodes(job, &mut touched));
            }
        }
        self.seen = state.jobs().clone();
        touched.sort_unstable();
        touched.dedup();
        touched.iter().for_each(|&node| self.look_at(state, node));
        touched
    }

    fn look_at(&mut self, state: &State, node: NodeIndex) {
        let idle = state.usage().get(node.place()).is_some_and(|usage| state.layout().has_idle_cpu(node, usage));
        self.open.set(node.place(), idle && self.usable.contains(node.place()));
    }

    /// `None` if the nodes that take jobs could not hold it even when idle.
    pub fn width(&mut self, state: &State, fit: &Fit) -> Option<usize> {
        *self.widths.entry(fit.number).or_insert_with(|| fit.request.width_on(state.layout(), &self.usable))
    }

    /// The nodes that may have room for a request.
    pub fn open_to(&self, request: &Request) -> &FixedBitSet {
        if request.oversubscribes() { &self.usable } else { &self.open }
    }
}

fn add_held_nodes(job: &Job, nodes: &mut Vec<NodeIndex>) {
    match (&job.run, &job.end) {
        (Some(run), None) => nodes.extend(run.allocation.shares.iter().map(|share| share.node)),
        (Some(run), Some(_)) => nodes.extend(&run.occupied),
        (None, _) => {}
    }
}

/// The sets of licenses that would do for a request and are free now.
pub(crate) fn free_licenses<'a>(state: &State, request: &'a Request) -> impl Iterator<Item = &'a Vec<Licenses>> {
    request.license_options().iter().filter(|option| {
        option.iter().all(|wanted| {
            let known = state.config().licenses.iter().find(|known| known.name == wanted.name);
            wanted.count <= known.map_or(0, |known| known.count).saturating_sub(state.licenses_in_use(&wanted.name))
        })
    })
}

/// One try at starting a job now.
pub(crate) struct Attempt<'a> {
    state: &'a State,
    /// What the job must leave alone for as long as it may run.
    plan: Option<(&'a Plan, Span)>,
    /// The nodes that were looked at.
    pub work: Cell<u64>,
}

impl<'a> Attempt<'a> {
    pub fn new(state: &'a State, plan: Option<(&'a Plan, Span)>) -> Attempt<'a> {
        Attempt { state, plan, work: Cell::new(1) }
    }

    pub fn place(&self, ticket: &Ticket, open: &FixedBitSet, licenses: &[Licenses]) -> Option<Allocation> {
        ticket.fit.request.place(self.state.layout(), self, open, ticket.class.uid, licenses)
    }
}

impl Nodes for Attempt<'_> {
    fn get(&self, node: NodeIndex) -> Option<(&Node, &Usage)> {
        Some((self.state.node(node)?, self.state.usage().get(node.place())?))
    }

    fn allowance(&self, node: NodeIndex, room: &mut Vec<Amount>) -> bool {
        self.work.set(self.work.get() + 1);
        self.plan.inspect(|(plan, span)| plan.timeline(node).room(*span, room)).is_some()
    }
}
