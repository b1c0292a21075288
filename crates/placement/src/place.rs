//! Places a job that starts now: ranks the nodes, selects among them, and makes the allocation.

use std::cmp::Reverse;

use drover_model::allocation::{Allocation, Share};
use drover_model::node::Node;
use drover_model::shape::Licenses;
use drover_model::{NodeIndex, Uid};
use fixedbitset::FixedBitSet;

use crate::assign::Vacancy;
use crate::kind::Amount;
use crate::layout::Layout;
use crate::request::Request;
use crate::usage::Usage;

/// The nodes as they are now.
pub trait Nodes {
    fn get(&self, node: NodeIndex) -> Option<(&Node, &Usage)>;

    /// Lowers a node's free amounts to what the job may take, and says whether it may use the node at all.
    fn limit(&self, _node: NodeIndex, _room: &mut [Amount]) -> bool {
        true
    }
}

impl Request {
    /// Finds the job room among the `open` nodes: by weight, then the first that fit, or with `LLN` the least loaded.
    /// `licenses` is the one of [`Request::license_options`] that the caller found free.
    pub fn place(
        &self,
        layout: &Layout,
        nodes: &impl Nodes,
        open: &FixedBitSet,
        owner: Uid,
        licenses: &[Licenses],
    ) -> Option<Allocation> {
        let vacancy = |index: NodeIndex| {
            let (node, usage) = nodes.get(index).filter(|_| open.contains(index.place()))?;
            usage.welcomes(owner, self.tenancy).then(|| Vacancy {
                request: self,
                kind: layout.kind(index),
                node,
                usage,
            })
        };
        let mut room = Vec::new();
        let mut unsuited = FixedBitSet::new();
        loop {
            let offer = |node: NodeIndex| {
                let vacancy = vacancy(node).filter(|_| !unsuited.contains(node.place()))?;
                vacancy.rough_room(&mut room);
                self.offer_within(vacancy.kind, node, &room)?;
                vacancy.refine(&mut room);
                nodes.limit(node, &mut room).then(|| self.offer_within(vacancy.kind, node, &room))?
            };
            let tiers = self.scope.members.by_weight.values();
            let by_weight = tiers.flat_map(|tier| both(tier, open)).map(|place| NodeIndex(place as u32));
            let portions = if self.scope.only_listed {
                self.select(layout, self.scope.listed.iter().copied(), offer)?
            } else if self.select.least_loaded {
                self.select(layout, least_loaded(layout, nodes, by_weight).iter().copied(), offer)?
            } else {
                self.select(layout, by_weight, offer)?
            };
            let shares = portions.iter().map(|it| vacancy(it.node).and_then(|node| node.assign(it)).ok_or(it.node));
            match shares.collect() {
                Ok(shares) => return Some(self.allocation(layout, shares, licenses)),
                Err(node) => unsuited.grow_and_insert(node.place()),
            }
        }
    }

    fn allocation(&self, layout: &Layout, shares: Vec<Share>, licenses: &[Licenses]) -> Allocation {
        let suits =
            |share: &Share| self.batch_kinds.as_ref().is_none_or(|it| it.contains(layout.kind_number(share.node)));
        Allocation {
            partition: self.partition.clone(),
            node_list: layout.host_list(shares.iter().map(|share| share.node)),
            batch_share: shares.iter().position(suits).unwrap_or(0) as u32,
            shares,
            licenses: licenses.to_vec(),
            memory: self.memory,
            reservation: None,
        }
    }
}

/// The members of two sets. Unlike the library's intersection, it skips a word at a time.
fn both<'a>(a: &'a FixedBitSet, b: &'a FixedBitSet) -> impl Iterator<Item = usize> + Clone + 'a {
    a.as_slice().iter().zip(b.as_slice()).enumerate().flat_map(|(word, (a, b))| {
        let some = |bits: usize| (bits != 0).then_some(bits);
        let rests = std::iter::successors(some(a & b), move |bits| some(bits & (bits - 1)));
        rests.map(move |bits| word * usize::BITS as usize + bits.trailing_zeros() as usize)
    })
}

fn least_loaded(layout: &Layout, nodes: &impl Nodes, candidates: impl Iterator<Item = NodeIndex>) -> Vec<NodeIndex> {
    let idle = |node| layout.kind(node).cpus.saturating_sub(nodes.get(node).map_or(0, |(_, usage)| usage.cpus()));
    let mut ranked: Vec<NodeIndex> = candidates.collect();
    ranked.sort_by_cached_key(|&node| (layout.weight(node), Reverse(idle(node))));
    ranked
}
