//! The part of a cluster that changes only with its config or an admin's update.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_model::allocation::{Allocation, Share};
use drover_model::config::{Config, Select};
use drover_model::node::{Gres, Node};
use drover_model::partition::{Oversubscribe, Partition};
use drover_model::shape::Licenses;
use drover_model::{IndexSet, NodeIndex, Shared, Text, hostlist, topology};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kind::{Amount, CPUS, Kind, SLICES_PER_CPU, amount};
use crate::network::Network;
use crate::usage::Usage;

#[derive(Debug, Default)]
pub struct Layout {
    pub(crate) config: Shared<Config>,
    pub(crate) kinds: Vec<Kind>,
    /// By name.
    pub(crate) licenses: Vec<Licenses>,
    /// Every feature that some node has, active or not.
    pub(crate) features: FxHashSet<Text>,
    /// By [`NodeIndex`], removed nodes included.
    sites: Vec<Site>,
    by_name: FxHashMap<Text, NodeIndex>,
    in_name_order: Vec<NodeIndex>,
    cpus: u64,
    /// By partition, with the host list that they were gathered from.
    members: FxHashMap<Text, (Text, Shared<Members>)>,
    /// By the name of a topology that is not flat.
    networks: FxHashMap<Text, Arc<Network>>,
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
        remote_licenses: impl Iterator<Item = Licenses>,
    ) -> Layout {
        let mut nodes: Vec<&Node> = nodes.collect();
        nodes.sort_by_cached_key(|node| hostlist::sort_key(&node.config.name));
        let mut layout = Layout { config: config.clone(), ..Layout::default() };
        let licenses = config.licenses.iter().cloned().chain(remote_licenses).map(|it| (it.name.clone(), it));
        layout.licenses = licenses.collect::<BTreeMap<_, _>>().into_values().collect();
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
        layout.members = partitions
            .iter()
            .map(|it| (it.name.clone(), (it.nodes.clone(), layout.gather(&it.nodes).into())))
            .collect();
        let shaped = config.scheduling.topologies.iter().filter(|it| !it.units.is_empty());
        layout.networks = shaped.map(|it| (it.name.clone(), Arc::new(Network::new(&layout, it)))).collect();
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
        self.members.get(partition).map(|members| &members.1.all)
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
        !usage.is_exclusive() && self.kind(node).idle_cpus(usage) > 0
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

    /// The CPUs that a node has for jobs.
    pub fn all_cpus(&self, node: NodeIndex) -> IndexSet {
        self.kind(node).all_cpus()
    }

    /// The CPUs of one core.
    pub fn threads(&self, node: NodeIndex) -> u32 {
        self.kind(node).threads
    }

    /// Lowers a node's row to what it has without so many of its CPUs.
    pub fn withhold(&self, node: NodeIndex, cpus: u64, room: &mut [Amount]) {
        room[CPUS] = room[CPUS].min(self.capacity(node)[CPUS] - cpus as Amount * SLICES_PER_CPU);
    }

    pub fn gres_on(&self, node: NodeIndex, wanted: &Gres) -> u64 {
        let all = self.kind(node).config.gres.iter().filter(|it| wanted.covers(&it.name, it.kind.as_ref()));
        all.fold(0, |sum, it| sum.saturating_add(it.count))
    }

    /// Lowers a node's row so that it holds at most so much of a generic resource, over all of its types.
    pub fn ration(&self, node: NodeIndex, gres: &Gres, most: u64, room: &mut [Amount]) {
        let mut left = amount(most);
        for (column, _) in self.kind(node).gres().filter(|(_, it)| gres.covers(&it.name, it.kind.as_ref())) {
            room[column] = room[column].min(left);
            left -= room[column].max(0);
        }
    }

    /// Lowers the GPUs of a row of the plan to those whose shards are all left.
    pub fn without_divided_gpus(&self, node: NodeIndex, room: &mut [Amount]) {
        let kind = self.kind(node);
        for &(parts, each) in &kind.parts {
            kind.gpus().for_each(|column| room[column] = room[column].min(room[parts] / each));
        }
    }

    pub fn weight(&self, node: NodeIndex) -> u32 {
        self.kind(node).config.weight
    }

    /// The partition's `SelectTypeParameters`, else the cluster's.
    pub fn select(&self, partition: Option<&Partition>) -> Select {
        let mut select = partition.and_then(|partition| partition.select).unwrap_or(self.config.scheduling.select);
        select.least_loaded |= partition.is_some_and(|partition| partition.least_loaded);
        select
    }

    /// A partition that is not in the layout, such as the part of one that is reserved, is gathered on the spot.
    pub(crate) fn members_of(&self, partition: &Partition) -> Shared<Members> {
        let known = self.members.get(&partition.name).filter(|known| known.0 == partition.nodes);
        known.map_or_else(|| self.gather(&partition.nodes).into(), |known| known.1.clone())
    }

    pub(crate) fn network(&self, partition: &Partition) -> Option<&Arc<Network>> {
        self.networks.get(&topology::find(&self.config.scheduling.topologies, partition.topology.as_ref())?.name)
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
