//! A job's priority, computed when it is read.

use std::sync::{Arc, OnceLock};

use drover_model::accounts::{ClusterId, QosFlag};
use drover_model::job::Job;
use drover_model::partition::Partition;
use drover_model::priority::PriorityFlag;
use drover_model::resources::Resources;
use drover_model::shape::Needs;
use drover_model::spec::Demand;
use drover_model::{Text, Timestamp};

use crate::{Decision, FairShares, State, time_limit_in};

/// Under `priority/basic` all jobs have this, less their nice value, and go in the order of submission.
const BASIC: i64 = 1 << 31;

/// The part of a priority that waiting does not change, which all jobs of a class have in common in one partition.
#[derive(Clone, Copy, Debug)]
pub struct Merit {
    points: i64,
    /// What waiting for `max_age` adds.
    age_weight: u32,
    /// In milliseconds, and never zero.
    max_age: i64,
}

/// What the weights multiply. Each is from 0 to 1 unless a `NO_NORMAL` flag says otherwise, and 0 without a weight.
#[derive(Clone, Debug, Default)]
pub struct Factors<'a> {
    pub association: f64,
    pub fair_share: f64,
    pub job_size: f64,
    pub partition: f64,
    pub qos: f64,
    /// Each with its weight.
    pub tres: Vec<(&'a Text, f64, i32)>,
}

/// What priorities take from the accounts as a whole. Each part is worked out when it is first needed.
#[derive(Default)]
pub(crate) struct Standing {
    fair_shares: OnceLock<FairShares>,
    highest_association: OnceLock<u32>,
    highest_qos: OnceLock<u32>,
}

impl Merit {
    /// The priority at `now` before it is rounded and kept above zero, in units that only serve to compare. For a job
    /// that began to accrue after `now` the age is negative, so ranks that were taken at one instant stay comparable.
    pub fn rank(&self, since: Timestamp, now: Timestamp) -> i128 {
        let age = now.0.saturating_sub(since.0).min(self.max_age);
        i128::from(self.points) * i128::from(self.max_age) + i128::from(self.age_weight) * i128::from(age)
    }

    /// From when on waiting adds nothing.
    pub fn ripe_at(&self, since: Timestamp) -> Timestamp {
        Timestamp(since.0.saturating_add(if self.age_weight == 0 { 0 } else { self.max_age }))
    }

    /// `since` is [`Job::accruing_since`], as in the next.
    pub fn age_factor(&self, since: Option<Timestamp>, now: Timestamp) -> f64 {
        let age = since.filter(|_| self.age_weight > 0).map_or(0, |since| now.0.saturating_sub(since.0));
        age.clamp(0, self.max_age) as f64 / self.max_age as f64
    }

    pub fn priority(&self, since: Option<Timestamp>, now: Timestamp) -> u32 {
        let rank = self.rank(since.map_or(now, |since| since.min(now)), now);
        (rank / i128::from(self.max_age)).clamp(1, u32::MAX.into()) as u32
    }
}

impl State {
    /// Zero for a held job. A job that has started keeps the priority that it started with, and one that waits in
    /// several partitions shows its highest.
    pub fn priority(&self, job: &Job, now: Timestamp) -> u32 {
        self.priority_by(job, now, |partition| self.merit(&job.spec.demand, &job.needs, partition))
    }

    /// For a caller that remembers the job's [`State::merit`] in each partition.
    pub fn priority_by(&self, job: &Job, now: Timestamp, mut merit: impl FnMut(&Partition) -> Merit) -> u32 {
        let recalculates = || job.end.is_none() && self.config.scheduling.priority.has(PriorityFlag::CalculateRunning);
        match &job.run {
            Some(run) if !recalculates() => return run.priority,
            None if job.hold.is_some() => return 0,
            _ => {}
        }
        let partitions = job.partitions().iter().filter_map(|name| self.partition(name));
        let merits = partitions.map(|partition| merit(partition));
        merits.map(|merit| merit.priority(job.accruing_since(), now)).max().unwrap_or(1)
    }

    pub fn merit(&self, demand: &Demand, needs: &Needs, partition: &Partition) -> Merit {
        let settings = &self.config.scheduling.priority;
        let max_age = (Timestamp(0) + settings.max_age).0.max(1);
        let (points, age_weight) = match demand.priority {
            Some(fixed) => (fixed.into(), 0),
            None if settings.multifactor => {
                let factors = self.factors(demand, needs, partition);
                let weighted = [
                    (factors.association, settings.weight_association),
                    (factors.fair_share, settings.weight_fair_share),
                    (factors.job_size, settings.weight_job_size),
                    (factors.partition, settings.weight_partition),
                    (factors.qos, settings.weight_qos),
                ];
                let by_tres = factors.tres.iter().map(|&(_, factor, weight)| factor * f64::from(weight));
                let sum: f64 = weighted.iter().map(|&(factor, weight)| factor * f64::from(weight)).chain(by_tres).sum();
                let favour = i64::from(demand.site_factor.unwrap_or(0)) - i64::from(demand.nice);
                ((sum as i64).saturating_add(favour), settings.weight_age)
            }
            None => (BASIC - i64::from(demand.nice), 0),
        };
        Merit { points, age_weight, max_age }
    }

    pub fn factors(&self, demand: &Demand, needs: &Needs, partition: &Partition) -> Factors<'_> {
        let (settings, accounts) = (&self.config.scheduling.priority, &self.accounts);
        let weighed =
            |weight: u32, factor: &dyn Fn() -> Option<f64>| if weight > 0 { factor().unwrap_or(0.0) } else { 0.0 };
        let scaled = |raw: PriorityFlag, own: f64, highest: &dyn Fn() -> f64| {
            if settings.has(raw) { own } else { own / highest().max(1.0) }
        };
        let association = || Some(accounts.association_in(demand, &partition.name)?.id);
        let tres = settings.weight_tres.iter().map(|(name, weight)| {
            let all = || accounts.tres_named(name).map_or(0, |tres| self.capacity(Some(partition), tres)) as f64;
            let own = Resources::requested(needs, &demand.shape).count(name);
            (name, scaled(PriorityFlag::RawTres, own as f64, &|| all().max(own as f64)), *weight)
        });
        Factors {
            association: weighed(settings.weight_association, &|| {
                let own = accounts.priority_of(association()?)?;
                Some(scaled(PriorityFlag::RawAssociation, own.into(), &|| self.highest_association().into()))
            }),
            fair_share: weighed(settings.weight_fair_share, &|| Some(self.fair_shares().of(association()?)?.factor)),
            job_size: weighed(settings.weight_job_size, &|| Some(self.size_factor(demand, needs, partition))),
            partition: weighed(settings.weight_partition, &|| {
                let highest = || self.partitions.iter().map(|it| it.priority_job_factor).max().unwrap_or(0).into();
                Some(scaled(PriorityFlag::RawPartition, partition.priority_job_factor.into(), &highest))
            }),
            qos: weighed(settings.weight_qos, &|| {
                let highest = || accounts.all_qos().map(|qos| qos.priority).max().unwrap_or(0);
                let highest = || (*self.standing.highest_qos.get_or_init(highest)).into();
                Some(scaled(PriorityFlag::RawQos, accounts.qos_of(demand)?.priority.into(), &highest))
            }),
            tres: tres.collect(),
        }
    }

    /// The mean of the job's parts of the cluster's nodes and of its CPUs, or the greater of them for each minute.
    fn size_factor(&self, demand: &Demand, needs: &Needs, partition: &Partition) -> f64 {
        let (layout, settings) = (self.layout(), &self.config.scheduling.priority);
        let nodes = (f64::from(needs.nodes.max(1)) / layout.in_name_order().len().max(1) as f64).min(1.0);
        let cpus = (f64::from(needs.cpus) / layout.cpus().max(1) as f64).min(1.0);
        let size = if settings.has(PriorityFlag::SmallRelativeToTime) {
            let time = time_limit_in(demand, &self.partition_for(demand, partition));
            time.seconds().map_or(0.0, |time| nodes.max(cpus) / (time.0 / 60).max(1) as f64)
        } else {
            (nodes + cpus) / 2.0
        };
        if settings.favor_small { 1.0 - size } else { size }
    }

    fn highest_association(&self) -> u32 {
        let local = || self.accounts.associations().filter(|association| association.cluster == ClusterId::LOCAL);
        *self.standing.highest_association.get_or_init(|| local().filter_map(|it| it.priority).max().unwrap_or(0))
    }

    /// Those that the priorities of waiting jobs go by.
    pub fn fair_shares(&self) -> &FairShares {
        self.standing.fair_shares.get_or_init(|| FairShares::new(self, self.ledger.latest))
    }

    /// Whether the fair-share factors bear on any job.
    pub fn goes_by_fair_share(&self) -> bool {
        let settings = &self.config.scheduling.priority;
        settings.multifactor && settings.weight_fair_share > 0
            || self.enforces_limits() && self.accounts.all_qos().any(|qos| qos.has(QosFlag::EnforceUsageThreshold))
    }

    /// After a change to the accounts, the config, or usage by an order.
    pub(crate) fn forget_standing(&mut self) {
        self.standing = Arc::default();
        self.index.revisions.policy += 1;
    }
}

impl Decision<'_> {
    /// Works out the fair-share factors as of now. Like the outlook, they travel with the views and are never logged.
    pub fn renew_fair_shares(&mut self) {
        let new = FairShares::new(self, self.now());
        let changed = self.standing.fair_shares.get().is_none_or(|old| !old.has_factors_of(&new));
        let Standing { highest_association, highest_qos, .. } = &*self.standing;
        let (highest_association, highest_qos) = (highest_association.clone(), highest_qos.clone());
        self.set_standing(Standing { fair_shares: new.into(), highest_association, highest_qos }, changed);
    }
}
