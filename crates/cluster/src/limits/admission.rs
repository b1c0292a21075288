//! What limits and the flags of a QOS mean for a job when it is submitted or changed.

use drover_model::accounts::QosFlag;
use drover_model::job::Job;
use drover_model::partition::Partition;
use drover_model::priority::{Accrual, PriorityFlag};
use drover_model::shape::Needs;
use drover_model::spec::Demand;
use drover_model::{Code, Refusal};

use super::{Gauge, Payer, Restraint};
use crate::{State, time_limit_in};

impl State {
    /// Refuses a job that its QOS rules out. Otherwise says which limit will hold it until one of the two changes.
    /// `partition` is as [`State::partition_for`] gives it.
    pub(crate) fn check_limits(
        &self,
        demand: &Demand,
        needs: &Needs,
        partition: &Partition,
    ) -> Result<Option<String>, Refusal> {
        let time_limit = time_limit_in(demand, partition);
        let ask = self.ask(demand, needs, partition, time_limit);
        let choices = demand.qos_choices.iter().flat_map(|all| all.iter());
        let choices = choices.filter_map(|name| self.accounts.qos_named(name)).map(|qos| Some(&**qos));
        for qos in [ask.payer.qos].into_iter().chain(choices) {
            self.check_qos_flags(demand, &Payer { qos, ..ask.payer })?;
        }
        let denies = self.both_qos(&ask.payer).any(|qos| qos.has(QosFlag::DenyOnLimit));
        // Its tasks may need more nodes than it names, which shows when it is fitted to as many as it may have.
        let spread = denies.then(|| self.most_nodes(&ask, false)).flatten().and_then(|most| {
            let capped = Partition { max_nodes: Some(most), ..partition.clone() };
            let nodes = self.layout().needs(&demand.shape, &capped).ok()?.nodes;
            (nodes > most).then(|| Needs { nodes, ..needs.clone() })
        });
        let ask = spread.as_ref().map_or(ask, |needs| self.ask(demand, needs, partition, time_limit));
        let passed = Vec::from_iter(self.lasting_restraints(&[ask.shortest()]));
        match passed.first() {
            Some(restraint) if spread.is_some() => Err(Code::NeverFits.because(self.refusal(restraint).detail)),
            Some(restraint) if denies => Err(self.refusal(restraint)),
            _ => Ok(passed.iter().find(|it| !self.may_outgrow(&ask, it)).map(|restraint| self.explain(restraint))),
        }
    }

    /// The scheduler does not look at these flags, so they must hold for each QOS that the job may start under.
    fn check_qos_flags(&self, demand: &Demand, payer: &Payer) -> Result<(), Refusal> {
        let needs_reservation = self.both_qos(payer).find(|qos| qos.has(QosFlag::RequiresReservation));
        if let Some(qos) = needs_reservation.filter(|_| demand.reservations.is_empty()) {
            return Err(Code::BadQos.because(format!("QOS {} takes only jobs that name a --reservation", qos.name)));
        }
        if let Some(qos) = payer.qos.filter(|qos| qos.has(QosFlag::Relative))
            && let Some(owner) = self.partitions.iter().find(|partition| partition.qos.as_ref() == Some(&qos.name))
        {
            let why = format!("QOS {} is relative to partition {}, and no job can name it", qos.name, owner.name);
            return Err(Code::BadQos.because(why));
        }
        Ok(())
    }

    /// Refuses the components of a heterogeneous job if they pass a limit that counts them together.
    pub(crate) fn check_components(&self, jobs: &[&Job]) -> Result<(), Refusal> {
        self.check_submit_limits(jobs, None)?;
        let asks = Vec::from_iter(jobs.iter().filter_map(|job| self.ask_of(job)));
        let shared = self.lasting_restraints(&asks).find(|restraint| restraint.holder().is_some());
        shared.map_or(Ok(()), |restraint| Err(self.refusal(&restraint)))
    }

    /// Checks the limits on submitted jobs for records that are to join the queue together. `before` is the record
    /// that they replace.
    pub(crate) fn check_submit_limits(&self, jobs: &[&Job], before: Option<&Job>) -> Result<(), Refusal> {
        let counts_for = |job: &Job, holder| self.payers(job).any(|payer| self.counts_for(&payer, holder));
        let payers = jobs.iter().filter(|_| self.enforces_limits()).flat_map(|job| self.payers(job));
        let bounds = Vec::from_iter(payers.flat_map(|it| self.bounds(&it)).filter(|it| it.gauge() == Gauge::Submitted));
        for bound in &bounds {
            let Some(holder) = bound.holder.as_ref().filter(|it| before.is_none_or(|old| !counts_for(old, it))) else {
                continue;
            };
            let wanted: u64 = jobs.iter().filter(|job| counts_for(job, holder)).map(|job| job.count()).sum();
            let used = self.ledger.load(holder).map_or(0, |load| load.submitted);
            if used + wanted > bound.value {
                return Err(self.refusal(&Restraint::Limit { bound: bound.clone(), used, wanted }));
            }
        }
        Ok(())
    }

    /// How a job that is new to its association or QOS gains by waiting.
    pub(crate) fn accrual_for(&self, job: &Job) -> Option<Box<Accrual>> {
        if self.config.scheduling.priority.has(PriorityFlag::AccrueAlways) {
            return Some(Accrual::Always.into());
        }
        let payer = self.enforces_limits().then(|| self.payers(job).next())??;
        self.bounds(&payer).iter().any(|bound| bound.gauge() == Gauge::Accruing).then(|| Accrual::Withheld.into())
    }

    /// One for each partition that the job runs or may run in.
    pub fn payers<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = Payer<'a>> {
        let partitions = job.partitions().iter().filter_map(|name| self.partition(name));
        partitions.map(|partition| self.payer(&job.spec.demand, partition))
    }

    pub(crate) fn refusal(&self, restraint: &Restraint) -> Refusal {
        Code::OverLimit.because(format!("{}: {}", self.reason_for(restraint).name(), self.explain(restraint)))
    }
}
