//! The network between the nodes: a tree of switches, or blocks that pair up into larger ones.

use minicbor::{Decode, Encode};

use crate::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Topology {
    #[n(0)]
    pub name: Text,
    /// Serves the partitions that name none.
    #[n(1)]
    pub default: bool,
    #[n(2)]
    pub form: Form,
    /// In the order that they are shown.
    #[n(3)]
    pub units: Vec<Unit>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Form {
    #[default]
    #[n(0)]
    Flat,
    #[n(1)]
    Tree,
    #[n(2)]
    Blocks,
}

/// A switch, a block, or a set of neighbouring blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Unit {
    #[n(0)]
    pub name: Text,
    /// Zero for a leaf switch or a single block.
    #[n(1)]
    pub level: u32,
    /// All the nodes below it, as a host list.
    #[n(2)]
    pub nodes: Text,
    /// The switches right below it, as a host list.
    #[n(3)]
    pub children: Option<Text>,
    /// A switch's `LinkSpeed`, or the nodes that a block is planned to have.
    #[n(4)]
    pub size: u32,
}

/// `SLURM_TOPOLOGY_ADDR` and `SLURM_TOPOLOGY_ADDR_PATTERN`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Address {
    #[n(0)]
    pub path: Text,
    #[n(1)]
    pub pattern: Text,
}

/// The topology of a name, or the default one.
pub fn find<'a>(topologies: &'a [Topology], name: Option<&Text>) -> Option<&'a Topology> {
    topologies.iter().find(|topology| name.map_or(topology.default, |name| topology.name == *name))
}
