//! Picks the few nodes that a search looks at, so that its cost follows the job's size and not the cluster's.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use drover_model::NodeIndex;
use drover_placement::{Amount, Layout, Scope};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::line::Fit;
use crate::timeline::{Span, Time};

/// A job that may use no more nodes than this is tried on all of them.
const SMALL_POOL: usize = 64;

/// Two guesses at when a node has room.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    /// After its last booking: the guess for jobs that want whole nodes, or many at once.
    pub idle_from: Time,
    /// If its bookings left no gaps: the guess for jobs that fit beside or between others.
    level: Time,
    /// It is of no use before this, to most jobs.
    pub not_before: Time,
}

impl Load {
    pub fn new(now: Time) -> Load {
        Load { idle_from: now, level: now, not_before: now }
    }

    pub fn add(&mut self, span: Span, cost: &[Amount], capacity: &[Amount]) {
        let parts = cost.iter().zip(capacity).map(|(&cost, &all)| cost as f64 / all.max(1) as f64);
        self.level += ((span.end - span.start) as f64 * parts.fold(0.0, f64::max).min(1.0)).ceil() as Time;
        self.idle_from = self.idle_from.max(span.end);
    }

    /// A job did not fit before `time`. Gaps that nobody can use thus stop drawing searches to the node.
    pub fn disappoint(&mut self, time: Time) {
        self.level += (time - self.level).max(0) / 4;
    }
}

const GUESSES: [fn(&Load) -> Time; 2] = [|load| load.idle_from, |load| load.level];

/// The usable nodes of each scope.
#[derive(Default)]
pub(crate) struct Pools {
    by_fit: FxHashMap<usize, usize>,
    by_scope: FxHashMap<Scope, usize>,
    pools: Vec<Pool>,
}

pub(crate) struct Pool {
    pub nodes: Vec<NodeIndex>,
    /// One for each guess. An entry may be older than its node's load, and is put right when it comes to the top.
    heaps: [BinaryHeap<Reverse<(Time, NodeIndex)>>; 2],
}

impl Pools {
    pub fn of(&mut self, layout: &Layout, usable: &FixedBitSet, fit: &Fit) -> &mut Pool {
        let place = *self.by_fit.entry(fit.number).or_insert_with(|| {
            let scope = fit.request.scope();
            *self.by_scope.entry(scope.clone()).or_insert_with(|| {
                let nodes = scope.nodes(layout).filter(|node| usable.contains(node.place())).collect();
                self.pools.push(Pool { nodes, heaps: Default::default() });
                self.pools.len() - 1
            })
        });
        &mut self.pools[place]
    }
}

impl Pool {
    /// The `count` most promising nodes by each guess, with repeats; `None` where the whole pool is hardly more.
    pub fn sample(&mut self, loads: &[Load], count: usize) -> Option<Vec<NodeIndex>> {
        if self.nodes.len() <= SMALL_POOL.max(2 * count) {
            return None;
        }
        let mut sample = Vec::with_capacity(2 * count);
        for (heap, guess) in self.heaps.iter_mut().zip(GUESSES) {
            let entry = |node: NodeIndex| Reverse((guess(&loads[node.place()]), node));
            if heap.is_empty() {
                *heap = self.nodes.iter().copied().map(entry).collect();
            }
            let first = sample.len();
            while sample.len() < first + count
                && let Some(mut top) = heap.peek_mut()
            {
                let node = top.0.1;
                if *top == entry(node) {
                    sample.push(node);
                    PeekMut::pop(top);
                } else {
                    *top = entry(node);
                }
            }
            heap.extend(sample[first..].iter().copied().map(entry));
        }
        Some(sample)
    }
}
