//! Deals a step's ranks to its nodes, once the controller has said how many each gets.

use std::collections::HashMap;

use drover_model::shape::{Dealing, Shape};
use drover_model::{BadValue, IndexSet, hostlist};
use drover_wire::interactive::StepGrant;

/// Each node's name and ranks, which start at `first`.
pub fn deal(StepGrant { step, rank_order, .. }: &StepGrant, first: u32) -> Result<Vec<(String, IndexSet)>, BadValue> {
    let names = hostlist::expand(&step.node_list)?;
    let counts: Vec<_> = step.shares.iter().map(|share| share.tasks).enumerate().collect();
    let shape: Option<&Shape> = step.parallel.as_ref().map(|parallel| &*parallel.shape);
    let places = match shape.and_then(|shape| shape.distribution.as_ref()?.nodes) {
        Some(Dealing::Arbitrary) => {
            let places: HashMap<_, _> = names.iter().zip(0..).collect();
            let listed = hostlist::expand(shape.and_then(|shape| shape.required_nodes.as_deref()).unwrap_or(""))?;
            listed.iter().filter_map(|name| places.get(name).copied()).collect()
        }
        Some(Dealing::Cyclic | Dealing::FullCyclic) => in_turns(counts, 1),
        Some(Dealing::Plane(size)) => in_turns(counts, size.max(1)),
        Some(Dealing::Block) | None => {
            let by_leaf = |order: &Vec<usize>| order.iter().filter_map(|&place| counts.get(place).copied()).collect();
            in_turns(rank_order.as_ref().map(by_leaf).unwrap_or(counts), u32::MAX)
        }
    };
    let mut ranks = vec![Vec::new(); names.len()];
    for (rank, place) in (first..).zip(places) {
        ranks.get_mut(place).into_iter().for_each(|own| own.push(rank));
    }
    Ok(names.into_iter().zip(ranks.into_iter().map(IndexSet::from_iter)).collect())
}

/// The node of each rank, when the nodes take `turn` ranks at a time until they have their counts.
fn in_turns(mut open: Vec<(usize, u32)>, turn: u32) -> Vec<usize> {
    let mut places = Vec::new();
    while !open.is_empty() {
        open.retain_mut(|(place, left)| {
            let taken = turn.min(*left);
            places.extend(std::iter::repeat_n(*place, taken as usize));
            *left -= taken;
            *left > 0
        });
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_nodes_are_passed_over() {
        assert_eq!(in_turns(vec![(0, 3), (1, 1), (2, 2)], u32::MAX), [0, 0, 0, 1, 2, 2]);
        assert_eq!(in_turns(vec![(0, 3), (1, 1), (2, 2)], 1), [0, 1, 2, 0, 2, 0]);
        assert_eq!(in_turns(vec![(0, 3), (1, 1), (2, 2)], 2), [0, 0, 1, 2, 2, 0]);
    }
}
