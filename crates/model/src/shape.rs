//! The resources that a job asks for. Jobs of one shape are scheduled as a group.

use minicbor::{Decode, Encode};

use crate::{IndexSet, Mebibytes, Seconds, Text};

/// Holds what the user said and no defaults: `None` is "not asked for".
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(map)]
pub struct Shape {
    /// The node counts that would do: `-N 2`, `-N 2-4`, `-N 2,4,8`.
    #[n(0)]
    pub nodes: Option<IndexSet>,
    #[n(1)]
    pub tasks: Option<u32>,
    #[n(2)]
    pub cpus_per_task: Option<u32>,
    #[n(3)]
    pub tasks_per_node: Option<u32>,
    #[n(4)]
    pub tasks_per_socket: Option<u32>,
    #[n(5)]
    pub tasks_per_core: Option<u32>,
    #[n(6)]
    pub tasks_per_gpu: Option<u32>,
    #[n(7)]
    pub cpus_per_gpu: Option<u32>,
    /// CPUs in all, as `scontrol update NumCPUs` sets it.
    #[n(8)]
    pub min_cpus: Option<u32>,
    #[n(9)]
    pub min_cpus_per_node: Option<u32>,
    #[n(10)]
    pub sockets_per_node: Option<u32>,
    #[n(11)]
    pub cores_per_socket: Option<u32>,
    #[n(12)]
    pub threads_per_core: Option<u32>,
    #[n(13)]
    pub memory: Option<Memory>,
    #[n(14)]
    pub tmp_disk: Option<Mebibytes>,
    #[n(15)]
    pub sharing: Option<Sharing>,
    #[n(16)]
    pub overcommit: bool,
    #[n(17)]
    pub contiguous: bool,
    #[n(18)]
    pub spread: bool,
    #[n(19)]
    pub use_min_nodes: bool,
    /// A host list.
    #[n(20)]
    pub required_nodes: Option<Text>,
    /// A host list.
    #[n(21)]
    pub excluded_nodes: Option<Text>,
    /// A feature expression.
    #[n(22)]
    pub constraint: Option<Text>,
    /// A feature expression.
    #[n(23)]
    pub prefer: Option<Text>,
    /// A feature expression for the node that runs the batch script.
    #[n(24)]
    pub batch_constraint: Option<Text>,
    #[n(25)]
    pub gres: Vec<GresRequest>,
    /// The words of `--gres-flags`, in lower case.
    #[n(26)]
    pub gres_flags: Vec<Text>,
    #[n(27)]
    pub licenses: Option<LicenseRequest>,
    #[n(28)]
    pub distribution: Option<Distribution>,
    #[n(29)]
    pub specialized: Option<Specialized>,
    #[n(30)]
    pub switches: Option<Switches>,
    #[n(31)]
    pub segment: Option<u32>,
    /// Which limits an operator has lifted. Only the controller sets it.
    #[n(32)]
    pub waiver: Option<crate::accounts::Waiver>,
}

/// The least that a shape comes to in the job's first partition, defaults included: what is shown as requested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Needs {
    #[n(0)]
    pub nodes: u32,
    #[n(1)]
    pub cpus: u32,
    #[n(2)]
    pub tasks: u32,
    #[n(3)]
    pub cpus_per_node: u32,
    /// The job's own request or the default that stands in for it.
    #[n(4)]
    pub memory: Option<Memory>,
    #[n(5)]
    pub total_memory: Mebibytes,
    /// Each counted per job.
    #[n(6)]
    pub gres: Vec<GresRequest>,
    /// Its billing, where the partition has weights.
    #[n(7)]
    pub weighted: Option<u64>,
    /// The nodes that `squeue` expects its tasks to take, where that is more than `nodes`.
    #[n(8)]
    pub estimated_nodes: Option<u32>,
}

/// `PerNode(0)` asks for all of each node's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Memory {
    #[n(0)]
    PerNode(#[n(0)] Mebibytes),
    #[n(1)]
    PerCpu(#[n(0)] Mebibytes),
    #[n(2)]
    PerGpu(#[n(0)] Mebibytes),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(index_only)]
pub enum Sharing {
    #[n(0)]
    Oversubscribe,
    #[n(1)]
    Exclusive,
    #[n(2)]
    ExclusiveUser,
    #[n(3)]
    ExclusiveMcs,
    #[n(4)]
    ExclusiveTopology,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct GresRequest {
    #[n(0)]
    pub name: Text,
    /// The type, as in `gpu:a100`.
    #[n(1)]
    pub kind: Option<Text>,
    #[n(2)]
    pub count: u64,
    #[n(3)]
    pub per: Per,
}

impl GresRequest {
    /// What it comes to on a node with so many tasks of `shape`. Of a count per job, that is the most.
    pub fn on_node(&self, shape: &Shape, tasks: u32) -> u64 {
        let times = match self.per {
            Per::Job | Per::Node => 1,
            Per::Socket => shape.sockets_per_node.unwrap_or(1),
            Per::Task => tasks,
        };
        self.count.saturating_mul(times.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(index_only)]
pub enum Per {
    #[n(0)]
    Job,
    #[n(1)]
    Node,
    #[n(2)]
    Socket,
    #[n(3)]
    Task,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct LicenseRequest {
    /// As the user wrote it.
    #[n(0)]
    pub text: Text,
    #[n(1)]
    pub wanted: Vec<Licenses>,
    /// Any one of `wanted` will do (`a|b`).
    #[n(2)]
    pub any: bool,
}

/// A number of licenses of one name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Licenses {
    #[n(0)]
    pub name: Text,
    #[n(1)]
    pub count: u32,
}

/// How tasks are dealt to nodes, then to sockets, then to cores.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Distribution {
    /// As the user wrote it.
    #[n(0)]
    pub text: Text,
    #[n(1)]
    pub nodes: Option<Dealing>,
    #[n(2)]
    pub sockets: Option<Dealing>,
    #[n(3)]
    pub cores: Option<Dealing>,
    #[n(4)]
    pub pack: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Dealing {
    #[n(0)]
    Block,
    #[n(1)]
    Cyclic,
    #[n(2)]
    FullCyclic,
    #[n(3)]
    Plane(#[n(0)] u32),
    /// One task for each entry of the required host list, repeats included.
    #[n(4)]
    Arbitrary,
}

/// What `--core-spec` or `--thread-spec` leaves to the system on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Specialized {
    #[n(0)]
    Cores(#[n(0)] u32),
    #[n(1)]
    Threads(#[n(0)] u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Switches {
    #[n(0)]
    pub count: u32,
    #[n(1)]
    pub max_wait: Option<Seconds>,
}
