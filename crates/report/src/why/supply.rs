//! What a waiting job needs, against what is free on the nodes that could ever hold it.

use std::cmp::Reverse;

use drover_cluster::State;
use drover_model::job::Job;
use drover_model::node::NodeKind;
use drover_model::partition::Oversubscribe;
use drover_model::shape::{GresRequest, Memory, Per, Sharing};
use drover_model::{NodeIndex, Text};
use drover_placement::Usage;
use itertools::Itertools;

use super::words::{bytes, count, list, size};

pub struct Supply<'a> {
    job: &'a Job,
    nodes: Vec<(&'a NodeKind, &'a Usage)>,
    /// The nodes that would suit it, and take no jobs.
    pub absent: Vec<NodeIndex>,
    whole_nodes: bool,
}

#[derive(Clone, Copy)]
enum Good<'a> {
    Cpus,
    Memory,
    Gres(&'a GresRequest),
}

impl<'a> Supply<'a> {
    pub fn of(state: &'a State, job: &'a Job) -> Supply<'a> {
        let (layout, demand) = (state.layout(), &job.spec.demand);
        let partitions = demand.partitions.iter().filter_map(|name| state.partition(name));
        let requests: Vec<_> = partitions.clone().filter_map(|it| layout.request(&demand.shape, it).ok()).collect();
        let suitable = requests.iter().flat_map(|request| request.scope().nodes(layout)).sorted().dedup();
        let (present, absent): (Vec<_>, Vec<_>) =
            suitable.partition(|&node| state.node(node).is_some_and(|node| node.takes_jobs()));
        let with_usage = |node: NodeIndex| Some((&*state.node(node)?.config.kind, &**state.usage().get(node.place())?));
        let whole_nodes = demand.shape.sharing == Some(Sharing::Exclusive)
            || partitions.clone().all(|partition| partition.oversubscribe == Oversubscribe::Exclusive);
        Supply { job, nodes: present.into_iter().filter_map(with_usage).collect(), absent, whole_nodes }
    }

    pub fn needs(&self) -> String {
        let goods = list(self.goods().map(|good| good.spell(self.needed(good).0)));
        let whole = if self.whole_nodes { "whole node" } else { "node" };
        format!("{goods} on {}", count(self.job.needs.nodes, whole))
    }

    pub fn free(&self) -> String {
        if self.nodes.is_empty() {
            return "nothing, since no node that suits it is in service".into();
        }
        let goods = self.goods().map(|good| {
            let total = self.nodes.iter().map(|(kind, _)| good.total(kind)).fold(0, u64::saturating_add);
            format!("{} of {}", good.figure(self.free_by_node(good).fold(0, u64::saturating_add)), good.spell(total))
        });
        format!("{}, on {}", list(goods), count(self.nodes.len() as u64, "suitable node"))
    }

    /// Completes "waits for ...", with the first thing that there is too little of.
    pub fn shortage(&self) -> Option<String> {
        let least_nodes = self.job.needs.nodes;
        let idle = self.nodes.iter().filter(|(_, usage)| usage.jobs() == 0).count();
        if self.whole_nodes && idle < least_nodes as usize {
            return Some(format!("whole nodes: it needs {least_nodes}, with {idle} idle"));
        }
        let counts = self.job.spec.demand.shape.nodes.as_ref();
        let most_nodes = counts.and_then(|counts| counts.last()).unwrap_or(self.job.needs.tasks.max(least_nodes));
        self.goods().find_map(|good| {
            let (needed, on_each) = self.needed(good);
            let best: Vec<u64> = self.free_by_node(good).sorted_by_key(|&free| Reverse(free)).collect();
            let within_reach = best.iter().take(most_nodes as usize).copied().fold(0, u64::saturating_add);
            let roomy = best.iter().filter(|&&free| free >= on_each).count();
            let (name, all, each) = (good.name(), good.figure(needed), good.figure(on_each));
            if within_reach < needed {
                let place = format!(" on the best {}", count(most_nodes, "node").trim_start_matches("1 "));
                let place = if within_reach > 0 && best.len() > most_nodes as usize { &place } else { "" };
                Some(format!("{name}: it needs {all}, with {} free{place}", good.figure(within_reach)))
            } else {
                let nodes = count(least_nodes, "node");
                (roomy < least_nodes as usize)
                    .then(|| format!("{name}: it needs {each} on {nodes}, and {roomy} can give that"))
            }
        })
    }

    fn goods(&self) -> impl Iterator<Item = Good<'a>> {
        let needs = &self.job.needs;
        let memory = needs.memory.filter(|_| needs.total_memory.0 > 0).map(|_| Good::Memory);
        needs.gres.iter().map(Good::Gres).chain([Good::Cpus]).chain(memory)
    }

    /// In all, and at least on each node.
    fn needed(&self, good: Good<'_>) -> (u64, u64) {
        let needs = &self.job.needs;
        let evenly = |total: u64| total / u64::from(needs.nodes.max(1));
        match (good, needs.memory) {
            (Good::Cpus, _) => (needs.cpus.into(), needs.cpus_per_node.max(1).into()),
            (Good::Memory, Some(Memory::PerCpu(each))) => {
                (bytes(needs.total_memory), bytes(each.times(needs.cpus_per_node.into())))
            }
            (Good::Memory, Some(Memory::PerGpu(each))) => (bytes(needs.total_memory), bytes(each)),
            (Good::Memory, _) => (bytes(needs.total_memory), evenly(bytes(needs.total_memory))),
            (Good::Gres(gres), _) => {
                let mut asked = self.job.spec.demand.shape.gres.iter();
                let per_node = asked.any(|asked| asked.name == gres.name && asked.per == Per::Node);
                (gres.count, if per_node { evenly(gres.count) } else { 1 })
            }
        }
    }

    fn free_by_node(&self, good: Good<'_>) -> impl Iterator<Item = u64> {
        let free = move |&(kind, usage): &(&NodeKind, &Usage)| good.total(kind).saturating_sub(good.used(usage));
        self.nodes.iter().map(move |node| if node.1.is_exclusive() { 0 } else { free(node) })
    }
}

impl Good<'_> {
    fn total(self, kind: &NodeKind) -> u64 {
        match self {
            Good::Cpus => kind.effective_cpus().into(),
            Good::Memory => bytes(kind.hardware.memory).saturating_sub(bytes(kind.reserved_memory)),
            Good::Gres(asked) => {
                kind.gres.iter().filter(|it| serves(asked, &it.name, it.kind.as_ref())).map(|it| it.count).sum()
            }
        }
    }

    fn used(self, usage: &Usage) -> u64 {
        match self {
            Good::Cpus => usage.cpus().into(),
            Good::Memory => bytes(usage.memory()),
            Good::Gres(asked) => usage.gres().filter(|it| serves(asked, it.name, it.kind)).map(|it| it.count).sum(),
        }
    }

    fn name(self) -> String {
        match self {
            Good::Cpus => "CPUs".into(),
            Good::Memory => "memory".into(),
            Good::Gres(asked) => std::iter::once(&asked.name).chain(&asked.kind).join(":"),
        }
    }

    fn figure(self, amount: u64) -> String {
        if matches!(self, Good::Memory) && amount > 0 { size(amount) } else { amount.to_string() }
    }

    fn spell(self, amount: u64) -> String {
        if matches!(self, Good::Cpus) {
            count(amount, "CPU")
        } else {
            format!("{} {}", self.figure(amount), self.name())
        }
    }
}

fn serves(asked: &GresRequest, name: &Text, kind: Option<&Text>) -> bool {
    asked.name == *name && (asked.kind.is_none() || asked.kind.as_ref() == kind)
}
