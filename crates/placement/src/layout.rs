//! The part of a cluster that changes only with its config or an admin's update.

use drover_model::config::Config;
use drover_model::node::Node;
use drover_model::partition::Partition;
use drover_model::shape::{Needs, Shape};
use drover_model::{NodeIndex, Refusal, Shared, Text, hostlist};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub struct Layout {
    config: Shared<Config>,
    by_name: FxHashMap<Text, NodeIndex>,
    in_name_order: Vec<NodeIndex>,
    members: FxHashMap<Text, FixedBitSet>,
}

impl Layout {
    pub fn new<'a>(
        config: &Shared<Config>,
        partitions: &[Shared<Partition>],
        nodes: impl Iterator<Item = &'a Node>,
    ) -> Layout {
        let mut nodes: Vec<&Node> = nodes.filter(|node| !node.removed).collect();
        nodes.sort_by_key(|node| hostlist::sort_key(&node.config.name));
        let size = nodes.iter().map(|node| node.index.place() + 1).max().unwrap_or(0);
        let by_name: FxHashMap<_, _> = nodes.iter().map(|node| (node.config.name.clone(), node.index)).collect();
        let members = partitions.iter().map(|partition| {
            let names = hostlist::expand(&partition.nodes).unwrap_or_default();
            let mut members = FixedBitSet::with_capacity(size);
            members.extend(names.iter().filter_map(|name| by_name.get(name.as_str())).map(|node| node.place()));
            (partition.name.clone(), members)
        });
        let members = members.collect();
        Layout {
            config: config.clone(),
            in_name_order: nodes.iter().map(|node| node.index).collect(),
            by_name,
            members,
        }
    }

    /// A partition's nodes, by [`NodeIndex`].
    pub fn members(&self, partition: &str) -> Option<&FixedBitSet> {
        self.members.get(partition)
    }

    pub fn find(&self, name: &str) -> Option<NodeIndex> {
        self.by_name.get(name).copied()
    }

    /// Every node that is not removed, with `n9` before `n10`.
    pub fn in_name_order(&self) -> &[NodeIndex] {
        &self.in_name_order
    }

    /// The least that a shape comes to in a partition.
    pub fn needs(&self, shape: &Shape, partition: &Partition) -> Result<Needs, Refusal> {
        let nodes = shape.nodes.as_ref().and_then(|counts| counts.first()).unwrap_or(1);
        let tasks = shape.tasks.unwrap_or(nodes);
        let cpus_per_node = shape.cpus_per_task.unwrap_or(1);
        let memory = shape.memory.or(partition.defaults.memory).or(self.config.scheduling.defaults.memory);
        Ok(Needs { nodes, tasks, cpus: tasks.saturating_mul(cpus_per_node), cpus_per_node, memory, ..Needs::default() })
    }
}
