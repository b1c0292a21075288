//! How much of each resource the cluster and each partition have, and what a run is charged.

use std::collections::BTreeMap;

use drover_model::accounts::TresId;
use drover_model::allocation::Allocation;
use drover_model::job::Job;
use drover_model::node::Node;
use drover_model::partition::Partition;
use drover_model::resources::{Charge, Resources, amount, covers};
use drover_model::{Shared, Text};

use crate::State;

/// By partition; the cluster's are under `None`.
pub(crate) type Capacities = BTreeMap<Option<Text>, Vec<(TresId, u64)>>;

impl State {
    /// Licenses belong to no partition, so each has them all.
    pub fn capacity(&self, partition: Option<&Partition>, tres: TresId) -> u64 {
        let all = self.capacities.get_or_init(|| {
            let scopes = self.partitions.iter().map(|partition| Some(&**partition)).chain([None]);
            scopes.map(|scope| (scope.map(|partition| partition.name.clone()), self.add_up(scope))).collect()
        });
        all.get(&partition.map(|partition| partition.name.clone())).map_or(0, |counts| amount(counts, tres))
    }

    fn add_up(&self, partition: Option<&Partition>) -> Vec<(TresId, u64)> {
        let members = partition.map(|partition| self.layout().members(&partition.name));
        let is_member =
            |node: &&Shared<Node>| members.is_none_or(|it| it.is_some_and(|it| it.contains(node.index.place())));
        let count = |name: &str| match name.strip_prefix("license/") {
            Some(wanted) => {
                let named = self.layout().licenses().iter().filter(|it| it.name.eq_ignore_ascii_case(wanted));
                named.map(|licenses| u64::from(licenses.count)).sum()
            }
            None => self.nodes().filter(is_member).map(|node| has(node, name)).fold(0, u64::saturating_add),
        };
        self.accounts.tres().iter().map(|tres| (tres.id, self.count_of(tres.id, partition, count))).collect()
    }

    /// What all of a node is billed in the dearest of its partitions that have weights, else its CPUs.
    pub fn billing_of(&self, node: &Node) -> u64 {
        let weighted = self.partitions.iter().filter(|partition| partition.billing_weights.is_some());
        let own =
            weighted.filter(|it| self.layout().members(&it.name).is_some_and(|it| it.contains(node.index.place())));
        let each = own.map(|partition| self.count_of(TresId::BILLING, Some(partition), |name| has(node, name)));
        each.max().unwrap_or_else(|| has(node, "cpu"))
    }

    /// `count` is as [`Resources::count`].
    pub(crate) fn count_of(&self, tres: TresId, partition: Option<&Partition>, count: impl Fn(&str) -> u64) -> u64 {
        let weights = partition.and_then(|partition| partition.billing_weights.as_ref());
        match tres {
            TresId::BILLING => self.config.scheduling.priority.billing.of(weights, count),
            _ => count(self.accounts.tres_name(tres)),
        }
    }

    /// `None` where nothing is counted and the CPUs are the billing.
    pub(crate) fn charge_of(&self, job: &Job, allocation: &Allocation) -> Option<Shared<Charge>> {
        let partition = self.partition(&allocation.partition)?;
        if job.spec.demand.association.is_none() && partition.billing_weights.is_none() {
            return None;
        }
        let (payer, given) = (self.payer(&job.spec.demand, partition), Resources::allocated(allocation));
        let count = |id| (id, self.count_of(id, Some(partition), |name| given.count(name)));
        Some(Shared::new(Charge {
            tres: self.accounts.tres().iter().map(|tres| count(tres.id)).filter(|entry| entry.1 > 0).collect(),
            association: payer.association.map(|association| association.id),
            partition_qos: partition.qos.clone(),
            usage_factor: payer.qos.and_then(|qos| qos.usage_factor),
        }))
    }
}

/// How much of a trackable resource the node has.
pub(crate) fn has(node: &Node, tres: &str) -> u64 {
    let kind = &node.config.kind;
    match (tres, tres.strip_prefix("gres/")) {
        ("cpu", _) => kind.effective_cpus().into(),
        ("mem", _) => kind.hardware.memory.0,
        ("node", _) => 1,
        (_, Some(wanted)) => {
            let named = kind.gres.iter().filter(|gres| covers(wanted, &gres.name, gres.kind.as_ref()));
            named.fold(0, |sum, gres| gres.count.saturating_add(sum))
        }
        _ => 0,
    }
}
