//! Selection by topology: a job stays under the lowest switch that holds it, or within as few blocks as its size needs.

use std::cmp::Reverse;

use drover_model::allocation::Share;
use drover_model::partition::Partition;
use drover_model::topology::{Form, Topology};
use drover_model::{NodeIndex, hostlist};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::layout::Layout;
use crate::offer::{Offer, Portion};
use crate::request::Request;
use crate::scope::Choice;
use crate::select::{Musts, Sum};

/// A job looks for one leaf among so many offers, beyond a multiple of its nodes, before it asks all nodes.
const NEARBY: usize = 128;

/// A leaf is a leaf switch or a single block. The nodes that are in none make up the first.
#[derive(Debug)]
pub(crate) struct Network {
    pub form: Form,
    leaves: Vec<Vec<NodeIndex>>,
    /// By node.
    leaf_of: Vec<usize>,
    /// The lowest first.
    levels: Vec<Level>,
}

#[derive(Debug, Default)]
struct Level {
    /// The leaves of each unit.
    units: Vec<Vec<usize>>,
    /// The nodes that one of its blocks is planned for.
    size: usize,
}

/// The nodes that have made an offer, in the caller's order of preference.
type Group = Vec<NodeIndex>;

impl Network {
    pub fn new(layout: &Layout, topology: &Topology) -> Network {
        let nodes =
            |list: &str| hostlist::expand(list).unwrap_or_default().into_iter().filter_map(|it| layout.find(&it));
        let mut leaf_of = vec![0; layout.size()];
        let mut levels = vec![Level { units: vec![vec![0]], size: 1 }];
        for unit in topology.units.iter().filter(|unit| unit.level == 0) {
            let leaf = levels[0].units.len();
            nodes(&unit.nodes).for_each(|node| leaf_of[node.place()] = leaf);
            levels[0].units.push(vec![leaf]);
            levels[0].size = unit.size.max(1) as usize;
        }
        for unit in topology.units.iter().filter(|unit| unit.level > 0) {
            let mut leaves: Vec<usize> = nodes(&unit.nodes).map(|node| leaf_of[node.place()]).collect();
            leaves.sort_unstable();
            leaves.dedup();
            levels.resize_with(levels.len().max(unit.level as usize + 1), Level::default);
            levels[unit.level as usize].units.push(leaves);
            levels[unit.level as usize].size = unit.size as usize;
        }
        let mut leaves = vec![Vec::new(); levels[0].units.len()];
        layout.in_name_order().iter().for_each(|&node| leaves[leaf_of[node.place()]].push(node));
        if topology.form == Form::Blocks {
            levels.push(Level { units: vec![(0..leaves.len()).collect()], size: usize::MAX });
        }
        Network { form: topology.form, leaves, leaf_of, levels }
    }

    /// The nodes of a node's leaf, itself included.
    pub fn around(&self, node: NodeIndex) -> &[NodeIndex] {
        &self.leaves[self.leaf_of[node.place()]]
    }

    /// The places of the shares, leaf after leaf.
    fn by_leaf(&self, shares: &[Share]) -> Vec<usize> {
        let mut places: Vec<usize> = (0..shares.len()).collect();
        places.sort_by_key(|&place| self.leaf_of[shares[place].node.place()]);
        places
    }

    fn leaves_used(&self, portions: &[Portion]) -> usize {
        portions.iter().map(|portion| self.leaf_of[portion.node.place()]).collect::<FxHashSet<_>>().len()
    }

    /// Whether a job may lie like this within a unit of a level.
    fn allows(&self, level: usize, portions: &[Portion]) -> bool {
        self.form != Form::Blocks
            || level == 0
            || portions.len() > self.levels[level - 1].size
                && self.leaves_used(portions) <= portions.len().div_ceil(self.levels[0].size)
    }
}

impl Layout {
    /// The places of a step's shares in the order in which they get its ranks, so that neighbouring ranks have a
    /// leaf in common. `None` without a topology.
    pub fn rank_order(&self, partition: &Partition, shares: &[Share]) -> Option<Vec<usize>> {
        Some(self.network(partition)?.by_leaf(shares))
    }

    /// The number of the segment that each share is in, where the partition has blocks.
    pub fn segments(&self, partition: &Partition, shares: &[Share], size: u32) -> Option<Vec<usize>> {
        let network = self.network(partition).filter(|network| network.form == Form::Blocks)?;
        let places = network.by_leaf(shares);
        let mut segments = vec![0; shares.len()];
        places.into_iter().enumerate().for_each(|(turn, place)| segments[place] = turn / size.max(1) as usize);
        Some(segments)
    }
}

impl Request {
    /// `anywhere` is what the job would take without a topology, which no choice here can improve on in size.
    pub(crate) fn by_topology(
        &self,
        layout: &Layout,
        network: &Network,
        choice: &Choice,
        anywhere: usize,
        mut offers: impl Iterator<Item = Offer>,
    ) -> Option<Vec<Portion>> {
        let count = NEARBY + 4 * anywhere;
        let nearby: Vec<Offer> = offers.by_ref().take(count).collect();
        let leaf = |offer: &Offer| network.leaf_of[offer.0.node.place()];
        // The last leaf may have more offers to come, and would look fuller than it is.
        let early = nearby.get(count - 1).map(leaf).and_then(|last| {
            self.best_of(layout, network, choice, anywhere, nearby.iter().filter(|it| leaf(it) != last).cloned())
        });
        early
            .filter(|found| network.leaves_used(found) == 1 && (!self.expands || found.len() >= anywhere))
            .or_else(|| self.best_of(layout, network, choice, anywhere, nearby.into_iter().chain(offers)))
    }

    fn best_of(
        &self,
        layout: &Layout,
        network: &Network,
        choice: &Choice,
        anywhere: usize,
        offers: impl Iterator<Item = Offer>,
    ) -> Option<Vec<Portion>> {
        let (mut by_leaf, mut by_node) = (vec![Group::new(); network.leaves.len()], FxHashMap::default());
        for Offer(portion) in offers {
            by_leaf[network.leaf_of[portion.node.place()]].push(portion.node);
            by_node.insert(portion.node, portion);
        }
        let groups = |unit: &[usize]| self.in_order(unit.iter().map(|&leaf| by_leaf[leaf].clone()).collect(), anywhere);
        if let Some(size) = self.shape.segment.filter(|&size| network.form == Form::Blocks && size < self.most_nodes())
        {
            let level = network.levels.iter().find(|level| level.size >= size as usize)?;
            let blocks = level.units.iter().map(|unit| groups(unit).concat()).collect();
            return self.segments(layout, choice, size as usize, blocks, anywhere, &by_node);
        }
        let mut best: Option<Vec<Portion>> = None;
        for (height, level) in network.levels.iter().enumerate() {
            let within = |unit: &Vec<usize>| {
                unit.iter().find(|&&leaf| !by_leaf[leaf].is_empty())?;
                let mut groups = groups(unit);
                groups.truncate(self.most_switches.map_or(usize::MAX, |most| most as usize));
                let nodes = groups.concat();
                let is_inside = |node: NodeIndex| {
                    groups.iter().any(|group| network.leaf_of[group[0].place()] == network.leaf_of[node.place()])
                };
                self.required_nodes().iter().all(|&node| is_inside(node)).then_some(())?;
                let mut offer = |node| by_node.get(&node).cloned().map(Offer);
                let portions = self.scattered(layout, choice, nodes.iter().copied(), &mut offer)?;
                let weight = portions.iter().map(|portion| layout.weight(portion.node)).max();
                let rank = (
                    Reverse(if self.expands { portions.len() } else { 0 }),
                    network.leaves_used(&portions),
                    weight,
                    nodes.len(),
                );
                network.allows(height, &portions).then_some((rank, portions))
            };
            let found = level.units.iter().filter_map(within).min_by_key(|found| found.0).map(|found| found.1);
            if found.as_ref().map(Vec::len) > best.as_ref().map(Vec::len) {
                best = found;
            }
            if best.as_ref().is_some_and(|best| !self.expands || best.len() >= anywhere) {
                break;
            }
        }
        best
    }

    /// Orders groups so that `wanted` nodes take few of them: those with required nodes, then the largest, and for the
    /// last few nodes the smallest that has enough.
    fn in_order(&self, mut groups: Vec<Group>, mut wanted: usize) -> Vec<Group> {
        let is_required = |group: &Group| group.iter().any(|node| self.required_nodes().binary_search(node).is_ok());
        groups.retain(|group| !group.is_empty());
        groups.sort_by_cached_key(|group| Reverse((is_required(group), group.len())));
        for place in 0..groups.len() {
            if groups[place].len() >= wanted && !is_required(&groups[place]) {
                let enough = (place..groups.len()).filter(|&other| groups[other].len() >= wanted);
                let snuggest = enough.min_by_key(|&other| groups[other].len()).unwrap_or(place);
                groups.swap(place, snuggest);
                break;
            }
            wanted = wanted.saturating_sub(groups[place].len());
        }
        groups
    }

    /// Whole segments, each within one block.
    fn segments(
        &self,
        layout: &Layout,
        choice: &Choice,
        size: usize,
        mut blocks: Vec<Group>,
        wanted: usize,
        offers: &FxHashMap<NodeIndex, Portion>,
    ) -> Option<Vec<Portion>> {
        let is_optional = |node: &NodeIndex| self.required_nodes().binary_search(node).is_err();
        for block in &mut blocks {
            block.sort_by_key(is_optional);
            block.truncate(block.len() - block.len() % size);
        }
        let blocks = self.in_order(blocks, wanted);
        let mut segments: Vec<_> = blocks.iter().flat_map(|block| block.chunks(size)).collect();
        segments.sort_by_key(|segment| is_optional(&segment[0]));
        let (mut portions, mut sum, mut enough) = (Vec::new(), Sum::new(self), None);
        let mut musts = Musts::new(self, layout, choice);
        for segment in segments.into_iter().take(self.most_nodes() as usize / size) {
            segment.iter().for_each(|node| sum.add(&offers[node]));
            segment.iter().for_each(|&node| musts.count(node, 1));
            portions.extend(segment.iter().map(|node| offers[node].clone()));
            if sum.suffices() && musts.are_met() {
                enough = Some(portions.len());
                if !self.expands {
                    break;
                }
            }
        }
        portions.truncate(enough?);
        Some(portions)
    }

    /// The same request with `--switches` as a condition, where that means anything.
    pub fn within_switches(&self) -> Option<Request> {
        let tree = self.network.as_ref().is_some_and(|network| network.form == Form::Tree) && self.most_nodes() > 1;
        let count = self.shape.switches.filter(|switches| tree && switches.count > 0)?.count;
        Some(Request { most_switches: Some(count), ..self.clone() })
    }

    /// Whether it matters which nodes are free together, and not only how many.
    pub fn needs_neighbours(&self) -> bool {
        self.network.as_ref().is_some_and(|network| {
            let rooted = network.levels.last().is_some_and(|top| top.units.len() == 1);
            self.fences
                || self.most_nodes() > 1 && (network.form == Form::Blocks || self.most_switches.is_some() || !rooted)
        })
    }

    /// The nodes that must be idle for it to use one, and stay so: with `--exclusive=topo`, that node's whole leaf.
    pub fn needs_idle(&self, node: NodeIndex) -> &[NodeIndex] {
        self.network.as_ref().filter(|_| self.fences).map_or(&[], |network| network.around(node))
    }

    /// The nodes that it keeps idle beside its own.
    pub fn fence(&self, own: impl Iterator<Item = NodeIndex> + Clone) -> Vec<NodeIndex> {
        if !self.fences {
            return Vec::new();
        }
        let mut around: std::collections::BTreeSet<_> =
            own.clone().flat_map(|node| self.needs_idle(node)).copied().collect();
        own.for_each(|node| _ = around.remove(&node));
        around.into_iter().collect()
    }
}
