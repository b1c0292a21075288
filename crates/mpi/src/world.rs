//! The tasks of a step as MPI sees them: which rank is on which node.

use itertools::Itertools;

use crate::protocol::Layout;

pub struct World {
    pub name: String,
    pub hosts: Vec<String>,
    /// For each rank, a place in `hosts`.
    pub nodes: Vec<u32>,
    /// This node's place in `hosts`.
    pub here: u32,
}

impl From<Layout> for World {
    fn from(Layout { name, nodes, here }: Layout) -> World {
        let (hosts, ranks): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
        let placed = ranks.iter().zip(0..).flat_map(|(ranks, node)| ranks.iter().map(move |rank| (rank, node)));
        World { name, hosts, nodes: placed.sorted_unstable().map(|(_, node)| node).collect(), here }
    }
}

impl World {
    pub fn size(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn node_of(&self, rank: u32) -> Option<u32> {
        self.nodes.get(rank as usize).copied()
    }

    pub fn is_local(&self, rank: u32) -> bool {
        self.node_of(rank) == Some(self.here)
    }

    pub fn local_ranks(&self) -> impl Iterator<Item = u32> {
        (0..self.size()).filter(|&rank| self.is_local(rank))
    }

    pub fn host(&self) -> &str {
        self.hosts.get(self.here as usize).map_or("", String::as_str)
    }
}

#[cfg(test)]
impl World {
    pub fn of(nodes: &[u32], here: u32) -> World {
        let hosts = (0..=nodes.iter().copied().max().unwrap_or(0)).map(|node| format!("n{node}")).collect();
        World { name: "world".into(), hosts, nodes: nodes.to_vec(), here }
    }
}
