//! What must hold of the accounts once an edit is done.

use std::collections::BTreeSet;

use drover_model::accounts::Record;
use drover_model::{Refusal, Text};

use super::{Editor, refuse_for};
use crate::AccountsChange;

impl Editor<'_> {
    pub(super) fn check_default_qos(&self) -> Result<(), Refusal> {
        let accounts = &self.accounts;
        let changed = self.plan.changes.iter().filter_map(|change| match change {
            AccountsChange::Put(Record::Association(own)) => Some(own.id),
            _ => None,
        });
        let changed: BTreeSet<_> = changed.collect();
        let tops = changed.iter().filter(|&&id| !accounts.lineage(id).skip(1).any(|above| changed.contains(&above.id)));
        let barred = tops.flat_map(|&id| accounts.subtree(id)).filter_map(|(_, own)| {
            let qos = accounts.default_qos_of(own.id).filter(|qos| !accounts.allows_qos(own.id, qos.id))?;
            Some(format!("DefQOS = {:<10} {}", qos.name, self.label(own)))
        });
        let why = "This request would make it so some associations would not have access to their default qos:";
        refuse_for(why, barred, "Set QOS and DefaultQOS in one command.")
    }

    /// No job that waits or runs may lose its association or its QOS, nor a partition its QOS.
    pub(super) fn check_unused(&self) -> Result<(), Refusal> {
        let (before, after) = (self.before, &self.accounts);
        if !self.plan.removes() {
            return Ok(());
        }
        let is_lost = |name: &&Text| before.qos_named(name).is_some() && after.qos_named(name).is_none();
        let partitions = self.state.partitions().iter().filter_map(|partition| {
            Some(format!("Partition = {:<10} Q = {}", partition.name, partition.qos.as_ref().filter(is_lost)?))
        });
        refuse_for("a partition has this QOS:", partitions, "Change the partition's QOS first.")?;
        let jobs = self.state.jobs().values().filter(|job| !job.is_finished()).filter_map(|job| {
            let demand = &job.spec.demand;
            let own = demand.association.filter(|&id| after.association(id).is_none());
            let lost = own.and_then(|id| before.association(id)).map(|own| self.label(own));
            let mut qos = demand.qos.iter().chain(demand.qos_choices.iter().flat_map(|all| all.iter()));
            let lost = lost.or_else(|| qos.find(is_lost).map(|name| format!("Q = {name}")))?;
            Some(format!("JobID = {:<10} {lost}", job.label().to_string()))
        });
        refuse_for("Job(s) active, cancel job(s) before remove:", jobs, "Or move them with scontrol update.")
    }
}
