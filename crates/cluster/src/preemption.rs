//! Who gives way to whom, and whether a suspended job can have its CPUs back.

use drover_model::allocation::{Share, Tenancy};
use drover_model::job::Job;
use drover_model::partition::{Oversubscribe, Partition, PreemptMode};
use drover_model::preemption::PreemptRule;
use drover_model::{NodeIndex, Seconds, Shared, Timestamp};

use crate::State;

/// What of a waiting job decides whom it may preempt.
#[derive(Clone, Copy)]
pub struct Preemptor<'a> {
    pub job: &'a Job,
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
    pub rank: u32,
}

impl State {
    /// `None` if the job never gives way to any.
    pub fn terms_of(&self, job: &Job) -> Option<Terms> {
        let (settings, run) = (&self.config.scheduling.preemption, job.run.as_ref()?);
        let (mode, grace, rank) = match settings.rule? {
            PreemptRule::Partition => {
                let partition = self.partition(&run.allocation.partition)?;
                (partition.preempt_mode, partition.grace_time, partition.priority_tier.into())
            }
        };
        let mode = mode.unwrap_or(self.config.scheduling.preempt_mode);
        let exempt = if mode == PreemptMode::Suspend { Seconds(0) } else { settings.exempt_time };
        let exposed = mode != PreemptMode::Off && settings.exempt_priority.is_none_or(|least| run.priority < least);
        exposed.then_some(Terms { mode, grace, from: run.started_at + exempt, rank })
    }

    /// Whether any job could rank below this one, which spares a look at all that run.
    pub fn may_preempt(&self, preemptor: &Preemptor) -> bool {
        match self.config.scheduling.preemption.rule {
            None => false,
            Some(PreemptRule::Partition) => {
                self.partitions.iter().any(|it| it.priority_tier < preemptor.partition.priority_tier)
            }
        }
    }

    /// The terms on which a job gives way to this one, if it does.
    pub fn gives_way(&self, job: &Job, to: &Preemptor) -> Option<Terms> {
        let (terms, run) = (self.terms_of(job)?, job.run.as_ref()?);
        let settings = &self.config.scheduling.preemption;
        let (outranked, by_priority) = match settings.rule? {
            PreemptRule::Partition => {
                let own = self.partition(&run.allocation.partition)?;
                (own.priority_tier < to.partition.priority_tier, own.preempt_by_priority)
            }
        };
        (outranked && (!(by_priority || settings.by_priority) || run.priority < to.priority)).then_some(terms)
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
