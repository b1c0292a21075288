//! Who gives way to whom, and whether a suspended job can have its CPUs back.

use std::collections::BTreeSet;

use drover_model::allocation::{Share, Tenancy};
use drover_model::job::Job;
use drover_model::partition::{Oversubscribe, Partition, PreemptMode};
use drover_model::preemption::PreemptRule;
use drover_model::spec::Demand;
use drover_model::{NodeIndex, Seconds, Shared, Timestamp};

use crate::State;

/// What of a waiting job decides whom it may preempt.
#[derive(Clone, Copy)]
pub struct Preemptor<'a> {
    pub job: &'a Job,
    /// With the QOS that it would start under.
    pub demand: &'a Demand,
    pub partition: &'a Partition,
    pub priority: u32,
}

/// On what terms a running job gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// Never `Off`.
    pub mode: PreemptMode,
    pub grace: Seconds,
    /// The end of its exempt time.
    pub from: Timestamp,
    /// Jobs of a lower rank give way first.
    pub rank: u64,
}

impl State {
    /// `None` if the job never gives way to any.
    pub fn terms_of(&self, job: &Job) -> Option<Terms> {
        let (settings, run) = (&self.config.scheduling.preemption, job.run.as_ref()?);
        let (rule, partition) = (settings.rule?, self.partition(&run.allocation.partition)?);
        let (payer, tier) = (self.payer(&job.spec.demand, partition), partition.priority_tier.into());
        let (mode, grace, rank) = match (rule, payer.qos) {
            (PreemptRule::Partition, _) => (partition.preempt_mode, partition.grace_time, tier),
            (PreemptRule::Qos, qos) => {
                let mode = qos?.preemption.mode.filter(|&mode| mode != PreemptMode::Off);
                (mode, qos?.preemption.grace_time, u64::from(qos?.priority) << 16 | tier)
            }
        };
        let mode = mode.unwrap_or(self.config.scheduling.preempt_mode);
        let exempt = self.both_qos(&payer).find_map(|qos| qos.preemption.exempt_time).unwrap_or(settings.exempt_time);
        let exempt = if mode == PreemptMode::Suspend { Seconds(0) } else { exempt };
        let exposed = mode != PreemptMode::Off && settings.exempt_priority.is_none_or(|least| run.priority < least);
        exposed.then_some(Terms { mode, grace, from: run.started_at + exempt, rank })
    }

    /// Whether any job could rank below this one, which spares a look at all that run.
    pub fn may_preempt(&self, preemptor: &Preemptor) -> bool {
        let settings = &self.config.scheduling.preemption;
        match settings.rule {
            None => false,
            Some(PreemptRule::Partition) => {
                self.partitions.iter().any(|it| it.priority_tier < preemptor.partition.priority_tier)
            }
            Some(PreemptRule::Qos) => (self.accounts.qos_of(preemptor.demand))
                .is_some_and(|qos| !qos.preemption.victims.is_empty() || qos.preemption.within || settings.within),
        }
    }

    /// The terms on which a job gives way to this one, if it does. A heterogeneous job does only if all its running
    /// components do, on the mildest of their terms.
    pub fn gives_way(&self, job: &Job, to: &Preemptor) -> Option<Terms> {
        let own = self.gives_way_alone(job, to)?;
        if job.het.is_none() {
            return Some(own);
        }
        let mildness = |mode: &PreemptMode| (*mode == PreemptMode::Suspend, *mode == PreemptMode::Requeue);
        self.components(job.id).filter(|it| it.is_running()).try_fold(own, |all, component| {
            let Terms { mode, grace, from, rank } = self.gives_way_alone(component, to)?;
            let mode = std::cmp::max_by_key(all.mode, mode, mildness);
            Some(Terms { mode, grace: all.grace.max(grace), from: all.from.max(from), rank: all.rank.max(rank) })
        })
    }

    fn gives_way_alone(&self, job: &Job, to: &Preemptor) -> Option<Terms> {
        let (terms, run) = (self.terms_of(job)?, job.run.as_ref()?);
        let settings = &self.config.scheduling.preemption;
        let (outranked, by_priority) = match settings.rule? {
            PreemptRule::Partition => {
                let own = self.partition(&run.allocation.partition)?;
                (own.priority_tier < to.partition.priority_tier, own.preempt_by_priority)
            }
            PreemptRule::Qos => {
                let (own, other) = (self.accounts.qos_of(&job.spec.demand)?, self.accounts.qos_of(to.demand)?);
                match own.id == other.id {
                    true => (own.preemption.within || settings.within, true),
                    false => (other.preemption.victims.contains(&own.id), own.preemption.by_priority),
                }
            }
        };
        (outranked && (!(by_priority || settings.by_priority) || run.priority < to.priority)).then_some(terms)
    }

    /// Jobs of a higher tier are started first, whatever their priority. Under `preempt/qos` a job must come before
    /// all that it may preempt, or they would take back the nodes that were cleared for it.
    pub fn tier(&self, demand: &Demand, partition: &Partition) -> u32 {
        let by_qos = self.config.scheduling.preemption.rule == Some(PreemptRule::Qos);
        let mut level = BTreeSet::from_iter(self.accounts.qos_of(demand).filter(|_| by_qos).map(|qos| qos.id));
        let mut depth = 0;
        while !level.is_empty() && depth < u16::MAX {
            let victims = level.iter().filter_map(|&id| self.accounts.qos(id)).flat_map(|qos| &qos.preemption.victims);
            (level, depth) = (victims.copied().collect(), depth + 1);
        }
        u32::from(depth) << 16 | u32::from(partition.priority_tier)
    }

    /// The suspended jobs that go on once their CPUs are free.
    pub fn awaiting_cpus(&self) -> impl Iterator<Item = &Shared<Job>> {
        self.index.awaiting.iter().filter_map(|id| self.job(*id))
    }

    /// The job that keeps a node idle through `--exclusive=topo`.
    pub fn fenced_by(&self, node: NodeIndex) -> Option<&Shared<Job>> {
        self.job(*self.index.fences.get(&node)?)
    }

    /// A job that holds CPUs which a suspended one needs to go on.
    pub fn in_the_way_of(&self, job: &Job) -> Option<&Shared<Job>> {
        let given = job.allocation()?;
        let sharers = match self.partition(&given.partition).map(|partition| partition.oversubscribe) {
            Some(Oversubscribe::Yes(count) | Oversubscribe::Force(count)) => count.into(),
            _ => 1,
        };
        given.shares.iter().find_map(|own| {
            let holds =
                |other: &&Shared<Job>| other.id != job.id && other.run.as_ref().is_some_and(|run| run.holds_cpus());
            let others = self.jobs_on(own.node).filter(holds);
            let others = others.filter_map(|it| Some((it, self.layout().share_on(it.allocation()?, own.node)?)));
            let meets = |share: &Share| {
                [own.tenancy, share.tenancy].contains(&Tenancy::Node) || !share.cpus.intersection(&own.cpus).is_empty()
            };
            let others: Vec<_> = others.filter(|other| meets(other.1)).collect();
            let is_crowded = |cpu| others.iter().filter(|other| other.1.cpus.contains(cpu)).count() >= sharers;
            let full = own.tenancy != Tenancy::Oversubscribed || own.cpus.iter().any(is_crowded);
            let shares = |(other, share): &&(&Shared<Job>, &Share)| {
                share.tenancy == Tenancy::Oversubscribed && other.partitions() == job.partitions()
            };
            others.iter().find(|other| full || !shares(other)).map(|other| other.0)
        })
    }
}
