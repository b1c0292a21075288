//! Who is whose child. Nodes are numbered by their place in the launch, and node 0 is the root.

use std::ops::Range;

/// Gives 10,000 nodes a depth of four.
const FAN_OUT: u32 = 16;

pub fn children(node: u32, nodes: u32) -> Range<u32> {
    let first = node.saturating_mul(FAN_OUT).saturating_add(1);
    first.min(nodes)..first.saturating_add(FAN_OUT).min(nodes)
}

pub fn parent(node: u32) -> Option<u32> {
    Some(node.checked_sub(1)? / FAN_OUT)
}

/// The child of `node` that is `target` or has it somewhere beneath.
pub fn child_towards(node: u32, mut target: u32) -> Option<u32> {
    loop {
        let parent = parent(target)?;
        if parent == node {
            return Some(target);
        }
        target = parent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_but_the_root_has_one_parent_and_a_way_to_it() {
        let all: Vec<_> = (0..5000).flat_map(|node| children(node, 5000)).collect();
        assert_eq!(all, (1..5000).collect::<Vec<_>>());
        for target in 1..5000 {
            let way = std::iter::successors(Some(0), |&node| child_towards(node, target));
            assert_eq!(way.last(), Some(target));
        }
        assert_eq!(child_towards(2, 17), None);
    }
}
