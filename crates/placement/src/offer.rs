//! Feasibility: how much of a job one node can take, by amounts alone.

use drover_model::NodeIndex;
use drover_model::allocation::Tenancy;
use drover_model::config::Unit;
use drover_model::shape::{Memory, Sharing, Specialized};

use crate::gres::{GPU, Rule, Want, divides_gpus};
use crate::kind::{Amount, CPUS, Kind, MEMORY, amount, slices_each};
use crate::layout::Layout;
use crate::request::Request;

/// A part of a job on one node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Portion {
    pub node: NodeIndex,
    pub(crate) tasks: u32,
    /// For each of the request's wants, the node's part of the job's total. Empty if none is counted per job.
    pub(crate) dealt: Vec<u64>,
}

/// The largest portion that a node can take. Any smaller one fits too.
#[derive(Clone, Debug)]
pub struct Offer(pub(crate) Portion);

/// The least CPUs and memory, and the least of the first two entries of `Gres=`.
pub type Least = [Amount; 4];

/// What a node lacks for a portion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    Sockets,
    Cores,
    Threads,
    Disk,
    /// By its place among the request's wants.
    Gres(usize),
    Cpus,
    Memory,
}

impl Request {
    /// What a node can take when a plan leaves it `room`.
    pub fn offer(&self, layout: &Layout, node: NodeIndex, room: &[Amount]) -> Option<Offer> {
        let kind = layout.kind(node);
        if room[CPUS] <= 0
            || matches!(self.tenancy, Tenancy::User | Tenancy::Label | Tenancy::Node) && room[CPUS] < kind.idle[CPUS]
        {
            return None;
        }
        self.offer_within(kind, node, room)
    }

    pub(crate) fn offer_within(&self, kind: &Kind, node: NodeIndex, room: &[Amount]) -> Option<Offer> {
        // Where others may share its CPUs, free CPUs do not show that the rest of the node is free.
        if self.tenancy == Tenancy::Oversubscribed
            && self.takes_all_gres()
            && kind.gres().any(|(column, gres)| !divides_gpus(&gres.name) && room[column] < kind.idle[column])
        {
            return None;
        }
        let (least, most) = self.task_range(node);
        let mut dealt = self.least_dealt();
        if self.lack(kind, room, least, &dealt).is_some() {
            return None;
        }
        for (place, want) in self.wants.iter().enumerate().filter(|(_, want)| want.rule == Rule::Job) {
            dealt[place] = greatest(1, want.count.min(want.within(kind, room)), |count| {
                dealt[place] = count;
                self.lack(kind, room, least, &dealt).is_none()
            });
        }
        let step = self.task_step;
        let fits = |steps: u64| self.lack(kind, room, steps as u32 * step, &dealt).is_none();
        let tasks = greatest((least / step).into(), (most / step).into(), fits) as u32 * step;
        Some(Offer(Portion { node, tasks, dealt }))
    }

    /// Gives the first columns of the least room in which a node makes an offer: a quick test that rules out most rows.
    pub fn floors(&self, layout: &Layout) -> impl FnMut(NodeIndex) -> Least {
        let mut last = (None, Least::default());
        move |node| {
            let (kind, tasks) = (layout.kind_number(node), self.task_range(node).0);
            if last.0 != Some((kind, tasks)) {
                last = (Some((kind, tasks)), self.floor(&layout.kinds[kind], tasks));
            }
            last.1
        }
    }

    pub(crate) fn floor(&self, kind: &Kind, tasks: u32) -> Least {
        let dealt = self.least_dealt();
        let (cpus, memory) = self.size(kind, tasks, &dealt);
        let mut least = Least::default();
        least[CPUS] = kind.cpu_cost(cpus, self.tenancy, self.sharers);
        least[MEMORY] = if self.select.memory { amount(memory) } else { 0 };
        for (want, count) in self.gres_counts(tasks, &dealt) {
            let mut columns = kind.gres().filter(|(_, gres)| want.accepts(gres)).map(|(column, _)| column);
            // What several entries could serve asks for no least amount of any one.
            if let (Some(column), None) = (columns.next(), columns.next())
                && let Some(least) = least.get_mut(column)
            {
                *least = amount(count);
            }
        }
        least
    }

    /// The CPUs that a portion is given.
    pub fn cpus(&self, layout: &Layout, portion: &Portion) -> u32 {
        self.size(layout.kind(portion.node), portion.tasks, &portion.dealt).0
    }

    /// Writes into `cost` the row that a portion takes out of its node's `room`.
    pub fn cost(&self, layout: &Layout, portion: &Portion, room: &[Amount], cost: &mut Vec<Amount>) {
        let kind = layout.kind(portion.node);
        let (cpus, memory) = self.size(kind, portion.tasks, &portion.dealt);
        cost.clear();
        cost.resize(kind.idle.len(), 0);
        cost[CPUS] = kind.cpu_cost(cpus, self.tenancy, self.sharers);
        cost[MEMORY] = if self.select.memory { amount(memory) } else { 0 };
        self.draw_gres(kind, portion, room, cost);
        kind.gres().filter(|(_, gres)| !gres.consumable).for_each(|(column, _)| cost[column] = 0);
        kind.add_parts(cost);
    }

    /// Fills in the columns of generic resources. A want without a type takes from the node's types in turn.
    pub(crate) fn draw_gres(&self, kind: &Kind, portion: &Portion, room: &[Amount], drawn: &mut [Amount]) {
        for (want, count) in self.gres_counts(portion.tasks, &portion.dealt) {
            let mut missing = amount(count);
            for (column, _) in kind.gres().filter(|(_, gres)| want.accepts(gres)) {
                let taken = missing.min(room[column] - drawn[column]).max(0);
                drawn[column] += taken;
                missing -= taken;
            }
        }
        if self.takes_all_gres() {
            let wants_parts = self.wants.iter().any(|want| divides_gpus(&want.name));
            let rest = kind.gres().filter(|(_, gres)| !(divides_gpus(&gres.name) || wants_parts && gres.name == GPU));
            rest.for_each(|(column, _)| drawn[column] = room[column].max(0));
        }
    }

    /// `OverSubscribe=FORCE` makes an exclusive job share its CPUs, and nothing else.
    pub(crate) fn takes_all_gres(&self) -> bool {
        self.tenancy == Tenancy::Node || self.shape.sharing == Some(Sharing::Exclusive)
    }

    /// Why even an idle node of a kind could take no part of the job.
    pub(crate) fn shortfall(&self, kind: &Kind) -> Option<Lack> {
        let (shape, has) = (&self.shape, &kind.config.hardware);
        let floors = [
            (Lack::Sockets, shape.sockets_per_node > Some(has.sockets.max(1))),
            (Lack::Cores, shape.cores_per_socket > Some(has.cores_per_socket.max(1))),
            (Lack::Threads, shape.threads_per_core > Some(has.threads_per_core.max(1))),
            (Lack::Disk, shape.tmp_disk > Some(has.tmp_disk)),
        ];
        let unmet = floors.into_iter().find(|floor| floor.1).map(|floor| floor.0);
        unmet.or_else(|| self.lack(kind, &kind.idle, self.least_tasks_per_node, &self.least_dealt()))
    }

    fn lack(&self, kind: &Kind, room: &[Amount], tasks: u32, dealt: &[u64]) -> Option<Lack> {
        for (place, want) in self.wants.iter().enumerate() {
            let rivals = self.gres_counts(tasks, dealt);
            let rivals = rivals.filter(|(it, _)| it.name == want.name && (want.kind.is_none() || it.kind == want.kind));
            if rivals.fold(0u64, |sum, (_, count)| sum.saturating_add(count)) > want.within(kind, room) {
                return Some(Lack::Gres(place));
            }
        }
        let (cpus, memory) = self.size(kind, tasks, dealt);
        let per_socket = self.shape.tasks_per_socket.unwrap_or(u32::MAX);
        if cpus > self.most_cpus(kind)
            || Amount::from(cpus) * slices_each(self.sharers) > room[CPUS]
            || tasks > per_socket.saturating_mul(kind.config.hardware.sockets.max(1))
        {
            return Some(Lack::Cpus);
        }
        (memory > self.most_memory(kind) || self.select.memory && amount(memory) > room[MEMORY]).then_some(Lack::Memory)
    }

    /// The CPUs and the memory that a portion is given.
    pub(crate) fn size(&self, kind: &Kind, tasks: u32, dealt: &[u64]) -> (u32, u64) {
        let threads = self.threads_used(kind);
        let used = self.cpus_used(tasks, dealt).max(self.cpus_for_memory(kind));
        let mut cores = used.div_ceil(threads);
        if let Some(each) = self.tasks_per_core().filter(|_| !self.shape.overcommit) {
            let own = if each == 1 { self.cpus_per_task.div_ceil(threads) } else { 1 };
            cores = cores.max(tasks.div_ceil(each).saturating_mul(own));
            if each == 1 {
                // CPUs that are not asked for by the task count as cores, as far as the node has them.
                let untied = self.cpus_for_gpus(tasks, dealt).max(self.shape.min_cpus_per_node.unwrap_or(0));
                cores = cores.max(untied.min(self.most_cpus(kind) / kind.threads));
            }
        }
        let needed = match self.unit(kind) {
            1 if kind.threads > 1 => used,
            unit => cores.saturating_mul(kind.threads).div_ceil(unit).saturating_mul(unit),
        };
        // The last socket is short where CPUs are kept for the system.
        let needed = if cores.saturating_mul(kind.threads) <= kind.cpus { needed.min(kind.cpus) } else { needed };
        let cpus = if self.whole_nodes { needed.max(self.most_cpus(kind)) } else { needed };
        let per_cpu =
            |each: u64, cpus: u32| each.saturating_mul(u64::from(cpus) * u64::from(threads) / u64::from(kind.threads));
        let all = self.most_memory(kind);
        // CPUs and GPUs that only come with a whole node do not make the job too big for it.
        let memory = match self.memory {
            None if !self.select.memory => 0,
            None => all,
            Some(Memory::PerNode(size)) => Some(size.0).filter(|&size| size > 0).unwrap_or(all),
            Some(Memory::PerGpu(each)) => {
                let comes_along = kind.gpus().filter(|_| self.takes_all_gres()).map(|at| kind.idle[at] as u64);
                each.times(comes_along.sum()).0.min(all).max(each.times(self.gpus(tasks, dealt)).0)
            }
            Some(Memory::PerCpu(each)) if !self.select.memory => per_cpu(each.0, cpus).min(all.max(each.0)),
            Some(Memory::PerCpu(each)) => per_cpu(each.0, cpus).min(all).max(per_cpu(each.0, needed)),
        };
        (cpus, memory)
    }

    /// The CPUs that a portion's tasks run on, before rounding up to cores or sockets.
    pub(crate) fn cpus_used(&self, tasks: u32, dealt: &[u64]) -> u32 {
        let for_tasks = self.cpus_per_task.saturating_mul(if self.shape.overcommit { 1 } else { tasks });
        for_tasks.max(self.cpus_for_gpus(tasks, dealt)).max(self.least_cpus_per_node)
    }

    /// The CPUs that come with all of a node's memory, as far as the node has them.
    fn cpus_for_memory(&self, kind: &Kind) -> u32 {
        self.max_memory_per_cpu.map_or(0, |each| {
            let cpus = kind.memory.div_ceil(each.0).min(self.most_cpus(kind).into()) as u32;
            cpus * self.threads_used(kind) / kind.threads
        })
    }

    fn cpus_for_gpus(&self, tasks: u32, dealt: &[u64]) -> u32 {
        u32::try_from(self.gpus(tasks, dealt)).unwrap_or(u32::MAX).saturating_mul(self.cpus_per_gpu)
    }

    /// How many neighbouring CPUs are given out together.
    pub(crate) fn unit(&self, kind: &Kind) -> u32 {
        match self.select.unit {
            Unit::Cpu if self.threads_used(kind) == kind.threads && self.tasks_per_core().is_none() => 1,
            Unit::Socket => kind.cpus_per_socket,
            Unit::Cpu | Unit::Core | Unit::Node => kind.threads,
        }
    }

    pub(crate) fn threads_used(&self, kind: &Kind) -> u32 {
        self.shape.threads_per_core.map_or(kind.threads, |threads| threads.min(kind.threads))
    }

    /// How many of its tasks one core holds, where CPUs are given out by the core.
    pub(crate) fn tasks_in_a_core(&self, kind: &Kind) -> u32 {
        let fitting = self.threads_used(kind).min(self.unit(kind)) / self.cpus_per_task.max(1);
        fitting.min(self.tasks_per_core().unwrap_or(u32::MAX)).max(1)
    }

    fn tasks_per_core(&self) -> Option<u32> {
        self.shape.tasks_per_core.or(self.select.one_task_per_core.then_some(1))
    }

    /// The most that the job may have of one node.
    pub(crate) fn most_cpus(&self, kind: &Kind) -> u32 {
        let kept = match self.shape.specialized {
            None => 0,
            Some(Specialized::Cores(cores)) => cores.saturating_mul(kind.threads),
            Some(Specialized::Threads(threads)) => threads,
        };
        let by_socket = self.max_cpus_per_socket.map(|each| each.saturating_mul(kind.config.hardware.sockets));
        self.max_cpus_per_node.into_iter().chain(by_socket).fold(kind.cpus.saturating_sub(kept), u32::min)
    }

    pub(crate) fn most_memory(&self, kind: &Kind) -> u64 {
        self.max_memory_per_node.map_or(kind.memory, |most| most.0.min(kind.memory))
    }

    pub(crate) fn task_range(&self, node: NodeIndex) -> (u32, u32) {
        match self.fixed_tasks.binary_search_by_key(&node, |fixed| fixed.0) {
            Ok(place) => (self.fixed_tasks[place].1, self.fixed_tasks[place].1),
            Err(_) => (self.least_tasks_per_node, self.most_tasks_per_node),
        }
    }

    pub(crate) fn least_dealt(&self) -> Vec<u64> {
        if self.wants.iter().any(|want| want.rule == Rule::Job) { vec![1; self.wants.len()] } else { Vec::new() }
    }

    pub(crate) fn gres_counts<'a>(&'a self, tasks: u32, dealt: &'a [u64]) -> impl Iterator<Item = (&'a Want, u64)> {
        let wants = self.wants.iter().enumerate();
        wants.map(move |(place, want)| (want, want.on_node(tasks, dealt.get(place).copied().unwrap_or(0))))
    }

    fn gpus(&self, tasks: u32, dealt: &[u64]) -> u64 {
        let gpus = self.gres_counts(tasks, dealt).filter(|(want, _)| want.name == GPU);
        gpus.fold(0, |sum, (_, count)| sum.saturating_add(count))
    }
}

/// The greatest number in a range for which `holds`, which is true of `low` and never true again once it is false.
pub(crate) fn greatest(mut low: u64, mut high: u64, mut holds: impl FnMut(u64) -> bool) -> u64 {
    let mut probe = high;
    while low < high {
        if holds(probe) {
            low = probe;
        } else {
            high = probe - 1;
        }
        probe = high - (high - low) / 2;
    }
    low
}
