//! One try at starting a job now, within all that binds it: reservations, labels, suspended jobs and the plan.

use std::cell::Cell;

use drover_cluster::{Preemptor, State};
use drover_model::allocation::{Allocation, Share, Tenancy};
use drover_model::hook::Hook;
use drover_model::job::Job;
use drover_model::node::Node;
use drover_model::power::Power;
use drover_model::preemption::Awaits;
use drover_model::shape::Licenses;
use drover_model::{IndexSet, JobId, NodeIndex, Timestamp};
use drover_placement::{Amount, Nodes, Spares, Usage};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::floor::Floor;
use crate::line::{Fit, Ticket};
use crate::pass::Bars;
use crate::plan::Plan;
use crate::timeline::Span;

pub(crate) struct Attempt<'a> {
    state: &'a State,
    floor: &'a Floor,
    job: JobId,
    ticket: &'a Ticket,
    span: Span,
    bars: Bars<'a>,
    /// Some suspended job waits for its CPUs.
    claimed: bool,
    /// `None` on a cluster without preemption.
    pub preemptor: Option<Preemptor<'a>>,
    /// What the job must leave alone for as long as it may run.
    pub plan: Option<&'a Plan>,
    pub supposed: Supposed,
    /// The nodes that were looked at.
    pub work: Cell<u64>,
}

/// How an attempt pretends that the nodes differ from the state.
#[derive(Default)]
pub(crate) struct Supposed {
    pub usage: FxHashMap<NodeIndex, Usage>,
    /// The jobs that have left their CPUs.
    pub ousted: FxHashSet<JobId>,
}

impl<'a> Attempt<'a> {
    /// `None` if the job's reservation is not in force.
    pub fn new(state: &'a State, floor: &'a Floor, job: JobId, ticket: &'a Ticket, span: Span) -> Option<Attempt<'a>> {
        let preemptor = state.config().scheduling.preemption.rule.and_then(|_| state.job(job)).and_then(|job| {
            let demand = &ticket.class.demand;
            let merit = |partition: &_| state.merit(demand, &job.needs, partition);
            let priority = state.priority_by(job, Timestamp::from_seconds(span.start), merit);
            let partition = state.partition(ticket.fit.request.partition())?;
            Some(Preemptor { job, demand, partition, priority })
        });
        let bars = ticket.fit.pass.bars(span)?;
        Some(Attempt {
            state,
            floor,
            job,
            ticket,
            span,
            bars,
            claimed: state.awaiting_cpus().next().is_some(),
            preemptor,
            plan: None,
            supposed: Supposed::default(),
            work: Cell::new(1),
        })
    }

    pub fn place(&self, open: &FixedBitSet, licenses: &[Licenses]) -> Option<Allocation> {
        let Fit { request, pass, .. } = &*self.ticket.fit;
        let among = |nodes| request.place(self.state.layout(), self, nodes, self.ticket.class.uid, licenses);
        // No node is switched on for a job that fits on those that are on.
        let awake = self.floor.awake.as_ref().map(|awake| awake & open);
        let awake = awake.filter(|awake| !awake.is_clear() && !open.is_subset(awake));
        let allocation = awake.as_ref().and_then(among).or_else(|| among(open))?;
        let is_off = |share: &&Share| self.state.node(share.node).is_some_and(|node| node.power == Power::Off);
        if self.state.config().power.max_powered.is_some()
            && !self.state.may_power_up(allocation.shares.iter().filter(is_off).count())
        {
            return None;
        }
        self.state.channels_for(self.job, &allocation)?;
        Some(Allocation { reservation: pass.own.as_ref().map(|own| own.0.name.clone()), ..allocation })
    }

    /// The other jobs on a node, each with its share.
    fn neighbours(&self, node: NodeIndex) -> impl Iterator<Item = (&'a Job, &'a Share)> {
        let jobs = self.state.jobs_on(node).filter(|job| !self.supposed.ousted.contains(&job.id));
        jobs.filter_map(move |job| Some((&**job, self.state.layout().share_on(job.allocation()?, node)?)))
    }

    /// An epilog may clean up after its user, so nothing new starts beside one.
    fn awaits_epilog(&self, node: NodeIndex) -> bool {
        let is_leaving = |job: &Job| job.run.as_ref().is_some_and(|run| run.awaits(|awaited| awaited.epilog));
        self.state.config().hooks.has(Hook::Epilog) && self.neighbours(node).any(|(job, _)| is_leaving(job))
    }

    fn clashes_by_label(&self, node: NodeIndex) -> bool {
        self.neighbours(node).any(|(job, share)| {
            (share.tenancy == Tenancy::Label || self.ticket.fit.request.keeps_to_label())
                && job.spec.demand.mcs_label != self.ticket.class.demand.mcs_label
        })
    }

    /// A job that waits for its CPUs keeps them from all that could not have preempted it. And where jobs take turns
    /// or give way, only those of one partition share a CPU.
    fn keeps_its_cpus(&self, job: &Job, parts: bool) -> bool {
        let Some(run) = &job.run else { return false };
        match (run.suspended_at, run.awaits) {
            (Some(_), Some(Awaits::Cpus)) => self.preemptor.is_none_or(|it| self.state.gives_way(job, &it).is_none()),
            (Some(_), None) => false,
            _ => parts && run.allocation.partition != *self.ticket.fit.request.partition(),
        }
    }
}

impl Nodes for Attempt<'_> {
    fn get(&self, node: NodeIndex) -> Option<(&Node, &Usage)> {
        let fenced = self.state.fenced_by(node).is_some_and(|job| !self.supposed.ousted.contains(&job.id));
        if fenced
            || self.awaits_epilog(node)
            || self.state.config().scheduling.mcs.source.is_some() && self.clashes_by_label(node)
        {
            return None;
        }
        let usage = self.supposed.usage.get(&node).or_else(|| Some(self.state.usage().get(node.place())?))?;
        Some((self.state.node(node)?, usage))
    }

    fn spares(&self) -> Option<&Spares> {
        Some(&self.floor.spares).filter(|_| self.supposed.usage.is_empty())
    }

    fn barred(&self, node: NodeIndex) -> IndexSet {
        let (layout, settings) = (self.state.layout(), &self.state.config().scheduling.preemption);
        let reserved = self.bars.cpus(layout, node);
        let parts = self.ticket.fit.request.oversubscribes() && (settings.gang || settings.rule.is_some());
        if !parts && !self.claimed {
            return reserved;
        }
        self.neighbours(node).filter(|(job, _)| self.keeps_its_cpus(job, parts)).fold(
            reserved,
            |barred, (job, share)| {
                let alone = share.tenancy == Tenancy::Node
                    || share.tenancy == Tenancy::User && job.owner.uid != self.ticket.class.uid;
                if alone { layout.all_cpus(node) } else { barred.union(&share.cpus) }
            },
        )
    }

    fn allowance(&self, node: NodeIndex, room: &mut Vec<Amount>) -> bool {
        self.work.set(self.work.get() + 1);
        let layout = self.state.layout();
        let planned = self.plan.inspect(|plan| plan.room(layout, node, self.span, room)).is_some();
        if !self.bars.has_gres() {
            return planned;
        }
        if !planned {
            layout.capacity(node).clone_into(room);
        }
        self.bars.ration(layout, node, room, |gres, within| {
            let is_in = |job: &Job| {
                within.is_none_or(|it| job.allocation().and_then(|given| given.reservation.as_ref()) == Some(&it.name))
            };
            self.neighbours(node)
                .filter(|(job, _)| is_in(job))
                .map(|(job, _)| self.state.gres_held(job, node, gres))
                .sum()
        });
        true
    }
}

/// The sets of licenses that would do for a job and are free now, and not reserved for others while it would run.
pub(crate) fn free_licenses<'a>(state: &State, fit: &'a Fit, span: Span) -> impl Iterator<Item = &'a Vec<Licenses>> {
    let is_free = move |wanted: &Licenses| shortfall(state, fit, span, wanted) == 0;
    fit.request.license_options().iter().filter(move |option| option.iter().all(is_free))
}

/// How many licenses of one name would have to come back for a job to have those that it wants.
pub(crate) fn shortfall(state: &State, fit: &Fit, span: Span, wanted: &Licenses) -> u32 {
    state.license_shortfall(wanted, fit.pass.bars(span).map(|bars| bars.others).unwrap_or_default())
}
