//! The part of a cluster that changes only with its config or an admin's update.

use std::collections::BTreeMap;

use drover_model::allocation::{Allocation, Share};
use drover_model::config::{Config, Select};
use drover_model::node::Node;
use drover_model::partition::{Oversubscribe, Partition};
use drover_model::{NodeIndex, Shared, Text, hostlist};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kind::{Amount, CPUS, Kind};
use crate::usage::Usage;

#[derive(Debug, Default)]
pub struct Layout {
    pub(crate) config: Shared<Config>,
    pub(crate) kinds: Vec<Kind>,
    /// Every feature that some node has, active or not.
    pub(crate) features: FxHashSet<Text>,
    /// By [`NodeIndex`], removed nodes included.
    sites: Vec<Site>,
    by_name: FxHashMap<Text, NodeIndex>,
    in_name_order: Vec<NodeIndex>,
    cpus: u64,
    members: FxHashMap<Text, Shared<Members>>,
}

#[derive(Clone, Debug, Default)]
struct Site {
    name: Text,
    kind: usize,
    /// Its place in the order of names.
    rank: usize,
}

/// The nodes of one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Members {
    pub all: FixedBitSet,
    pub by_kind: BTreeMap<usize, Vec<NodeIndex>>,
    pub by_weight: BTreeMap<u32, FixedBitSet>,
}

impl Layout {
    pub fn new<'a>(
        config: &Shared<Config>,
        partitions: &[Shared<Partition>],
        nodes: impl Iterator<Item = &'a Node>,
    ) -> Layout {
        let mut nodes: Vec<&Node> = nodes.collect();
        nodes.sort_by_cached_key(|node| hostlist::sort_key(&node.config.name));
        let mut layout = Layout { config: config.clone(), ..Layout::default() };
        layout.sites.resize(nodes.iter().map(|node| node.index.place() + 1).max().unwrap_or(0), Site::default());
        let mut kinds = FxHashMap::default();
        for (rank, node) in nodes.into_iter().enumerate() {
            let kind = *kinds.entry(&node.config.kind).or_insert_with(|| {
                layout.kinds.push(Kind::new(node.config.kind.clone()));
                layout.kinds.len() - 1
            });
            layout.sites[node.index.place()] = Site { name: node.config.name.clone(), kind, rank };
            if !node.removed {
                layout.by_name.insert(node.config.name.clone(), node.index);
                layout.in_name_order.push(node.index);
                layout.cpus += u64::from(layout.kinds[kind].cpus);
                layout.features.extend(node.config.kind.features.iter().cloned());
            }
        }
        layout.members = partitions.iter().map(|it| (it.name.clone(), layout.gather(&it.nodes).into())).collect();
        layout
    }

    fn gather(&self, list: &str) -> Members {
        let empty = || FixedBitSet::with_capacity(self.size());
        let mut members = Members { all: empty(), ..Members::default() };
        for node in hostlist::expand(list).unwrap_or_default().iter().filter_map(|name| self.find(name)) {
            if !members.all.put(node.place()) {
                members.by_kind.entry(self.kind_number(node)).or_default().push(node);
                members.by_weight.entry(self.weight(node)).or_insert_with(empty).insert(node.place());
            }
        }
        members
    }

    /// The length of every set and table of nodes.
    pub fn size(&self) -> usize {
        self.sites.len()
    }

    /// A partition's nodes, by [`NodeIndex`].
    pub fn members(&self, partition: &str) -> Option<&FixedBitSet> {
        self.members.get(partition).map(|members| &members.all)
    }

    pub fn find(&self, name: &str) -> Option<NodeIndex> {
        self.by_name.get(name).copied()
    }

    /// Every node that is not removed, with `n9` before `n10`.
    pub fn in_name_order(&self) -> &[NodeIndex] {
        &self.in_name_order
    }

    /// The names of some nodes, sorted and folded.
    pub fn host_list(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Text {
        let mut sites: Vec<&Site> = nodes.into_iter().filter_map(|node| self.sites.get(node.place())).collect();
        sites.sort_unstable_by_key(|site| site.rank);
        hostlist::fold(sites.iter().map(|site| &*site.name)).into()
    }

    /// The CPUs that all nodes have for jobs.
    pub fn cpus(&self) -> u64 {
        self.cpus
    }

    /// Whether a job that does not oversubscribe could find a CPU on the node.
    pub fn has_idle_cpu(&self, node: NodeIndex, usage: &Usage) -> bool {
        !usage.is_exclusive() && usage.cpus() < self.kind(node).config.hardware.cpus
    }

    pub fn share_on<'a>(&self, allocation: &'a Allocation, node: NodeIndex) -> Option<&'a Share> {
        let place = allocation.shares.binary_search_by_key(&self.rank(node), |share| self.rank(share.node));
        allocation.shares.get(place.ok()?)
    }

    /// The row of all that a node has for jobs.
    pub fn capacity(&self, node: NodeIndex) -> &[Amount] {
        &self.kind(node).idle
    }

    /// The row of what a started job's share takes from its node.
    pub fn cost(&self, share: &Share, partition: Option<&Partition>, suspended: bool) -> Vec<Amount> {
        let sharers = match partition.map(|partition| partition.oversubscribe) {
            Some(Oversubscribe::Yes(count) | Oversubscribe::Force(count)) => count,
            _ => 1,
        };
        let mut cost = self.kind(share.node).cost(share, sharers, self.select(partition).memory);
        if suspended {
            cost[CPUS] = 0;
        }
        cost
    }

    pub fn weight(&self, node: NodeIndex) -> u32 {
        self.kind(node).config.weight
    }

    pub(crate) fn select(&self, partition: Option<&Partition>) -> Select {
        partition.and_then(|partition| partition.select).unwrap_or(self.config.scheduling.select)
    }

    /// A partition that is not in the layout, such as one that is about to be made, is gathered on the spot.
    pub(crate) fn members_of(&self, partition: &Partition) -> Shared<Members> {
        self.members.get(&partition.name).cloned().unwrap_or_else(|| self.gather(&partition.nodes).into())
    }

    pub(crate) fn kind(&self, node: NodeIndex) -> &Kind {
        &self.kinds[self.kind_number(node)]
    }

    pub(crate) fn kind_number(&self, node: NodeIndex) -> usize {
        self.sites[node.place()].kind
    }

    pub(crate) fn rank(&self, node: NodeIndex) -> usize {
        self.sites[node.place()].rank
    }
}
