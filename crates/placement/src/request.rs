//! A job's shape in one partition, with every default resolved.

use std::sync::Arc;

use drover_model::allocation::Tenancy;
use drover_model::config::{Mcs, Select, Unit};
use drover_model::partition::{Oversubscribe, Partition};
use drover_model::shape::{Dealing, GresRequest, Licenses, Memory, Per, Shape, Sharing};
use drover_model::{Code, IndexSet, Mebibytes, NodeIndex, Refusal, Text};
use fixedbitset::FixedBitSet;

use crate::gres::{GPU, Rule, Want, Wants, divides_gpus};
use crate::layout::Layout;
use crate::network::Network;
use crate::offer::Least;
use crate::scope::{self, Scope};

/// Belongs to the [`Layout`] that made it.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) shape: Shape,
    pub(crate) partition: Text,
    pub(crate) scope: Scope,
    pub(crate) select: Select,
    /// The node counts that would do. Never empty, and without zero.
    pub(crate) node_counts: IndexSet,
    /// Takes as many nodes as it may, and not as few as it needs.
    pub(crate) expands: bool,
    /// In the whole job, where that does not follow from the number of nodes.
    pub(crate) tasks: Option<u32>,
    pub(crate) least_tasks_per_node: u32,
    pub(crate) most_tasks_per_node: u32,
    /// Tasks go to nodes in multiples of this.
    pub(crate) task_step: u32,
    /// `--distribution=arbitrary`: each node's tasks, by ascending node.
    pub(crate) fixed_tasks: Vec<(NodeIndex, u32)>,
    pub(crate) cpus_per_task: u32,
    pub(crate) cpus_per_gpu: u32,
    pub(crate) least_cpus_per_node: u32,
    pub(crate) max_cpus_per_node: Option<u32>,
    pub(crate) max_cpus_per_socket: Option<u32>,
    pub(crate) memory: Option<Memory>,
    pub(crate) max_memory_per_node: Option<Mebibytes>,
    /// `MaxMemPerCPU`, for a job that asks for all of each node's memory.
    pub(crate) max_memory_per_cpu: Option<Mebibytes>,
    pub(crate) wants: Vec<Want>,
    pub(crate) licenses: Vec<Vec<Licenses>>,
    pub(crate) tenancy: Tenancy,
    /// The jobs that may hold one CPU, this one included.
    pub(crate) sharers: u16,
    /// Gets every CPU of its nodes.
    pub whole_nodes: bool,
    /// The kinds of node that should run the batch script.
    pub(crate) batch_kinds: Option<FixedBitSet>,
    pub(crate) network: Option<Arc<Network>>,
    /// The most leaf switches, while the job still waits for `--switches`.
    pub(crate) most_switches: Option<u32>,
    /// Shares no leaf switch or block with another job.
    pub(crate) fences: bool,
    /// No node of any kind makes an offer with less room.
    pub(crate) least: Least,
}

impl Layout {
    /// Refuses what is malformed or names what the cluster lacks. [`Layout::needs`] also checks that the job fits.
    pub fn request(&self, shape: &Shape, partition: &Partition) -> Result<Request, Refusal> {
        check_counts(shape)?;
        let wants = Wants::new(self, shape)?;
        let scope = Scope::new(self, shape, partition)?;
        let select = self.select(Some(partition));
        let batch = shape.batch_constraint.as_ref().map(|text| scope::choices_of(self, &scope.members, text));
        let batch_kinds = batch.transpose()?.map(|choices| scope::kinds_of(&choices));
        let (tenancy, sharers, whole_nodes) = sharing(shape, partition, select, &self.config.scheduling.mcs);
        let fences = partition.exclusive_topology || shape.sharing == Some(Sharing::ExclusiveTopology);
        let mut request = Request {
            shape: shape.clone(),
            partition: partition.name.clone(),
            scope,
            select,
            node_counts: IndexSet::default(),
            expands: !shape.use_min_nodes && (shape.nodes.is_some() || shape.spread),
            tasks: None,
            least_tasks_per_node: 1,
            most_tasks_per_node: 1,
            task_step: 1,
            fixed_tasks: Vec::new(),
            cpus_per_task: shape.cpus_per_task.unwrap_or(1),
            cpus_per_gpu: 0,
            least_cpus_per_node: shape.min_cpus_per_node.unwrap_or(1).max(1),
            max_cpus_per_node: partition.max_cpus_per_node,
            max_cpus_per_socket: partition.max_cpus_per_socket,
            memory: None,
            max_memory_per_node: None,
            max_memory_per_cpu: None,
            wants: wants.list.clone(),
            licenses: self.license_options(shape.licenses.as_ref())?,
            tenancy,
            sharers,
            whole_nodes,
            batch_kinds,
            network: self.network(partition).filter(|_| fences || !shape.spread).cloned(),
            most_switches: None,
            fences,
            least: Least::default(),
        };
        request.resolve_defaults(self, partition)?;
        request.count_tasks(self, &wants)?;
        request.count_nodes(partition, &wants)?;
        request.check_task_sharing()?;
        request.drop_unfit_kinds(self);
        Ok(request.kept_to_listed(self).unwrap_or(request))
    }
}

impl Request {
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn partition(&self) -> &Text {
        &self.partition
    }

    /// The sets of licenses of which any one would do. A job without licenses has one empty set.
    pub fn license_options(&self) -> &[Vec<Licenses>] {
        &self.licenses
    }

    /// The nodes that it cannot start without.
    pub fn required_nodes(&self) -> &[NodeIndex] {
        if self.scope.listed.len() <= self.most_nodes() as usize { &self.scope.listed } else { &[] }
    }

    /// Whether it may start on CPUs that other jobs hold.
    pub fn oversubscribes(&self) -> bool {
        self.tenancy == Tenancy::Oversubscribed
    }

    /// Whether it shares nodes only with jobs of its MCS label.
    pub fn keeps_to_label(&self) -> bool {
        self.tenancy == Tenancy::Label
    }

    pub fn least_nodes(&self) -> u32 {
        self.node_counts.first().unwrap_or(1)
    }

    pub(crate) fn most_nodes(&self) -> u32 {
        self.node_counts.last().unwrap_or(1)
    }

    pub(crate) fn has_flag(&self, flag: &str) -> bool {
        self.shape.gres_flags.iter().any(|given| given == flag)
    }

    fn resolve_defaults(&mut self, layout: &Layout, partition: &Partition) -> Result<(), Refusal> {
        let (own, cluster) = (&partition.defaults, &layout.config.scheduling.defaults);
        let has_gpus = self.wants.iter().any(|want| want.name == GPU);
        let default_cpus = own.cpus_per_gpu.or(cluster.cpus_per_gpu).filter(|_| self.shape.cpus_per_task.is_none());
        self.cpus_per_gpu = self.shape.cpus_per_gpu.or(default_cpus).unwrap_or(0);
        let per_gpu = own.memory_per_gpu.or(cluster.memory_per_gpu).map(Memory::PerGpu);
        let applies = |memory: &Memory| !matches!(memory, Memory::PerGpu(each) if !has_gpus || each.0 == 0);
        self.memory = [self.shape.memory, per_gpu, own.memory, cluster.memory].into_iter().flatten().find(applies);
        if self.shape.memory == Some(Memory::PerCpu(Mebibytes(0))) {
            self.memory = Some(Memory::PerNode(Mebibytes(0)));
        }
        let times = |asked: Mebibytes, most: Mebibytes| u32::try_from(asked.0.div_ceil(most.0)).unwrap_or(u32::MAX);
        match (self.memory, own.max_memory.or(cluster.max_memory)) {
            (_, Some(Memory::PerCpu(Mebibytes(0)) | Memory::PerNode(Mebibytes(0)))) => {}
            (Some(Memory::PerCpu(asked)), Some(Memory::PerCpu(most))) if asked > most => {
                self.cpus_per_task = self.cpus_per_task.saturating_mul(times(asked, most));
                self.memory = Some(Memory::PerCpu(Mebibytes(asked.0.div_ceil(times(asked, most).into()))));
            }
            (Some(Memory::PerNode(Mebibytes(0))), Some(Memory::PerCpu(most))) if self.shape.memory.is_some() => {
                self.max_memory_per_cpu = Some(most);
            }
            (Some(Memory::PerNode(asked)), Some(Memory::PerCpu(most))) => {
                self.least_cpus_per_node = self.least_cpus_per_node.max(times(asked, most));
            }
            (Some(memory), Some(Memory::PerNode(most)))
                if let Some(asked) = self.on_any_node(memory).filter(|&asked| asked > most) =>
            {
                let why = format!("the job asks for {asked} on each node, and MaxMemPerNode is {most}");
                return Err(Code::BadMemory.because(why));
            }
            (_, Some(Memory::PerNode(most))) => self.max_memory_per_node = Some(most),
            _ => {}
        }
        Ok(())
    }

    /// The memory that the job takes of a node on which it has just one task.
    fn on_any_node(&self, memory: Memory) -> Option<Mebibytes> {
        match memory {
            Memory::PerNode(size) => Some(size),
            Memory::PerCpu(each) if self.select.memory => Some(each.times(self.cpus_per_task.into())),
            Memory::PerCpu(_) | Memory::PerGpu(_) => None,
        }
    }

    fn count_tasks(&mut self, layout: &Layout, wants: &Wants) -> Result<(), Refusal> {
        let shape = &self.shape;
        if shape.distribution.as_ref().is_some_and(|distribution| distribution.nodes == Some(Dealing::Arbitrary)) {
            let entries = scope::named(layout, shape.required_nodes.as_ref())?;
            self.fixed_tasks = entries.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u32)).collect();
            if entries.is_empty() {
                return Err(Code::BadRequest.because("--distribution=arbitrary needs --nodelist"));
            }
            return Ok(());
        }
        let for_cpus = shape.min_cpus.map(|cpus| cpus.div_ceil(self.cpus_per_task)).filter(|&tasks| tasks > 1);
        self.tasks = shape.tasks.max(wants.tasks).max(for_cpus);
        let per_node = shape.tasks_per_node.or(wants.tasks_per_node);
        let limit = Some(layout.config.scheduling.max_tasks_per_node).filter(|&limit| limit > 0).unwrap_or(u32::MAX);
        if let Some(asked) = per_node.filter(|&asked| asked > limit) {
            return Err(Code::NeverFits.because(format!("{asked} tasks on a node exceed MaxTasksPerNode={limit}")));
        }
        let step = |want: &Want| if let Rule::Tasks(each) = want.rule { each } else { 1 };
        self.task_step = self.wants.iter().map(step).max().unwrap_or(1);
        let Some(tasks) = self.tasks else {
            self.least_tasks_per_node = per_node.unwrap_or(1);
            self.most_tasks_per_node = self.least_tasks_per_node;
            return Ok(());
        };
        if !tasks.is_multiple_of(self.task_step) {
            let why = format!("{tasks} tasks are not a multiple of --ntasks-per-gpu={}", self.task_step);
            return Err(Code::BadGres.because(why));
        }
        self.least_tasks_per_node = self.task_step;
        self.most_tasks_per_node = per_node.unwrap_or(limit).min(tasks).max(self.task_step);
        if per_node.is_some() && !shape.overcommit {
            let cpus = self.most_tasks_per_node.saturating_mul(self.cpus_per_task);
            self.least_cpus_per_node = self.least_cpus_per_node.max(cpus);
        }
        Ok(())
    }

    fn count_nodes(&mut self, partition: &Partition, wants: &Wants) -> Result<(), Refusal> {
        let listed = self.scope.listed.len() as u32;
        let per_job = self.wants.iter().filter(|want| want.rule == Rule::Job);
        let by_gres = per_job.map(|want| u32::try_from(want.count).unwrap_or(u32::MAX)).min();
        let by_tasks = self.tasks.map(|tasks| tasks / self.least_tasks_per_node);
        let useful = by_tasks.into_iter().chain(by_gres).min();
        let quotas = self.scope.choices.last().map_or(&[][..], |choice| &choice.quotas);
        let by_quotas = quotas.iter().fold(0u32, |sum, quota| sum.saturating_add(quota.1));
        let asked = match (&self.shape.nodes, wants.nodes) {
            _ if !self.fixed_tasks.is_empty() => IndexSet::from(listed),
            (Some(counts), Some(implied)) => counts.intersection(&implied.into()),
            (Some(counts), None) => counts.clone(),
            (None, Some(implied)) => implied.into(),
            (None, None) => {
                let least = listed.max(by_quotas).max(partition.min_nodes).clamp(1, useful.unwrap_or(u32::MAX));
                (least..=useful.unwrap_or(least)).into()
            }
        };
        self.node_counts = asked.intersection(&(1..=useful.unwrap_or(u32::MAX)).into());
        if self.node_counts.is_empty() {
            let why = "each node needs a task and its part of the job's generic resources; ask for fewer nodes";
            return Err(Code::BadNodeCount.because(why));
        }
        let for_tasks = self.tasks.map_or(1, |tasks| tasks.div_ceil(self.most_tasks_per_node));
        // A bound that leaves no count is reported elsewhere, with the numbers that the user gave.
        for bound in [for_tasks..=u32::MAX, partition.min_nodes..=partition.max_nodes.unwrap_or(u32::MAX)] {
            let within = self.node_counts.intersection(&bound.into());
            if !within.is_empty() {
                self.node_counts = within;
            }
        }
        self.scope.only_listed = listed >= self.most_nodes();
        Ok(())
    }

    /// A job's parts on a node come from one GPU, so tasks that must not share one need a node each.
    fn check_task_sharing(&self) -> Result<(), Refusal> {
        let is_bound = |asked: &&GresRequest| asked.per == Per::Task && asked.count > 0 && divides_gpus(&asked.name);
        let asked = self.shape.gres.iter().find(is_bound).filter(|_| self.has_flag("one-task-per-sharing"));
        let may_meet = self.most_tasks_per_node > 1 && self.tasks.is_none_or(|tasks| tasks > self.least_nodes());
        match asked {
            Some(asked) if may_meet || self.fixed_tasks.iter().any(|fixed| fixed.1 > 1) => {
                Err(Code::BadGres.because(format!(
                    "--gres-flags=one-task-per-sharing needs --ntasks-per-node=1, since a job's {} on a node is of one GPU",
                    asked.name
                )))
            }
            _ => Ok(()),
        }
    }

    /// A job that names nodes and no count waits for those nodes, unless they could never hold it.
    fn kept_to_listed(&self, layout: &Layout) -> Option<Request> {
        let listed = self.scope.listed.len() as u32;
        if self.scope.only_listed || self.shape.nodes.is_some() || !self.node_counts.contains(listed) {
            return None;
        }
        let scope = Scope { only_listed: true, ..self.scope.clone() };
        let kept = Request { scope, node_counts: listed.into(), ..self.clone() };
        let fits = kept.select(layout, self.scope.listed.iter().copied(), |node| kept.idle_offer(layout, node));
        fits.map(|_| kept)
    }

    fn drop_unfit_kinds(&mut self, layout: &Layout) {
        let kinds = self.scope.members.by_kind.keys().copied();
        let fit: FixedBitSet = kinds.filter(|&kind| self.shortfall(&layout.kinds[kind]).is_none()).collect();
        self.scope.keep_to_kinds(&fit);
        let floors = self.scope.kinds.ones().map(|kind| self.floor(&layout.kinds[kind], self.least_tasks_per_node));
        self.least = floors.reduce(|a, b| std::array::from_fn(|at| a[at].min(b[at]))).unwrap_or_default();
    }
}

fn check_counts(shape: &Shape) -> Result<(), Refusal> {
    let counts = [
        ("--nodes", shape.nodes.as_ref().map(|counts| counts.last().unwrap_or(0))),
        ("--ntasks", shape.tasks),
        ("--cpus-per-task", shape.cpus_per_task),
        ("--ntasks-per-node", shape.tasks_per_node),
        ("--ntasks-per-socket", shape.tasks_per_socket),
        ("--ntasks-per-core", shape.tasks_per_core),
        ("--ntasks-per-gpu", shape.tasks_per_gpu),
        ("--sockets-per-node", shape.sockets_per_node),
        ("--threads-per-core", shape.threads_per_core),
        ("--segment", shape.segment),
    ];
    if let Some((option, _)) = counts.iter().find(|(_, count)| *count == Some(0)) {
        return Err(Code::BadRequest.because(format!("{option} must be at least 1")));
    }
    if let Some((size, nodes)) = shape.segment.zip(shape.nodes.as_ref().and_then(IndexSet::only))
        && nodes > size
        && !nodes.is_multiple_of(size)
    {
        let why = format!("node count must be evenly divisible by segment size, and {nodes} is not by {size}");
        return Err(Code::BadNodeCount.because(why));
    }
    Ok(())
}

/// Who may share the job's nodes, how many jobs may hold one of its CPUs, and whether it gets all of a node's CPUs.
fn sharing(shape: &Shape, partition: &Partition, select: Select, mcs: &Mcs) -> (Tenancy, u16, bool) {
    let by_label = shape.sharing == Some(Sharing::ExclusiveMcs);
    // With no labels to compare by, that form keeps every other job off the node.
    let exclusive = shape.sharing == Some(Sharing::Exclusive)
        || by_label && mcs.source.is_none()
        || partition.exclusive_topology
        || shape.specialized.is_some();
    let whole = exclusive || select.unit == Unit::Node;
    match partition.oversubscribe {
        Oversubscribe::Exclusive => (Tenancy::Node, 1, true),
        Oversubscribe::Force(count @ 2..) => (Tenancy::Oversubscribed, count, whole),
        Oversubscribe::Yes(count @ 2..) if shape.sharing == Some(Sharing::Oversubscribe) => {
            (Tenancy::Oversubscribed, count, whole)
        }
        _ if whole => (Tenancy::Node, 1, true),
        _ if shape.sharing == Some(Sharing::ExclusiveTopology) => (Tenancy::Node, 1, false),
        _ if partition.exclusive_user || shape.sharing == Some(Sharing::ExclusiveUser) => (Tenancy::User, 1, false),
        _ if mcs.source.is_some() && mcs.select.unwrap_or(by_label) => (Tenancy::Label, 1, false),
        _ => (Tenancy::Cpus, 1, false),
    }
}
