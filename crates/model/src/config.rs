//! The validated content of `slurm.conf`. The controller makes it, logs it, and pushes each node its part.

use minicbor::{Decode, Encode};

use crate::containment::ContainmentSettings;
use crate::mpi::Mpi;
use crate::node::NodeConfig;
use crate::partition::{Partition, PreemptMode, ResourceDefaults};
use crate::preemption::PreemptionSettings;
use crate::priority::PrioritySettings;
use crate::shape::Licenses;
use crate::spec::Resource;
use crate::topology::Topology;
use crate::{IndexSet, Seconds, Text, TimeLimit, Uid};

/// `Default` gives zeros, not the manual's defaults: those come from the config crate's key table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Config {
    #[n(0)]
    pub cluster_name: Text,
    #[n(1)]
    pub controller: ControllerSettings,
    #[n(2)]
    pub jobs: JobSettings,
    #[n(3)]
    pub scheduling: SchedulingSettings,
    #[n(4)]
    pub accounting: AccountingSettings,
    #[n(5)]
    pub agents: AgentSettings,
    #[n(6)]
    pub nodes: Vec<NodeConfig>,
    #[n(7)]
    pub node_sets: Vec<NodeSet>,
    #[n(8)]
    pub partitions: Vec<Partition>,
    #[n(9)]
    pub licenses: Vec<Licenses>,
    #[n(10)]
    pub gres_types: Vec<Text>,
    /// Every key with its value in force, as `scontrol show config` prints them.
    #[n(11)]
    pub shown: Vec<(Text, Text)>,
    #[n(12)]
    pub steps: StepSettings,
    #[n(13)]
    pub hooks: crate::hook::HookSettings,
    #[n(14)]
    pub power: crate::power::PowerSettings,
    #[n(15)]
    pub upkeep: crate::upkeep::UpkeepSettings,
    #[n(16)]
    pub monitoring: crate::monitoring::MonitoringSettings,
    #[n(22)]
    pub api: crate::api::ApiSettings,
    #[n(23)]
    pub retention: crate::retention::Retention,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct ControllerSettings {
    #[n(0)]
    pub hosts: Vec<ControllerHost>,
    #[n(1)]
    pub port: u16,
    /// `SlurmUser`.
    #[n(2)]
    pub user: Text,
    /// The controller looks this up when it loads the file.
    #[n(3)]
    pub uid: Uid,
    #[n(4)]
    pub state_folder: Text,
    #[n(5)]
    pub pid_file: Text,
    #[n(6)]
    pub log: LogSettings,
    #[n(7)]
    pub mail_program: Text,
    #[n(8)]
    pub mail_domain: Option<Text>,
    /// `SlurmdTimeout`; zero is never.
    #[n(9)]
    pub node_timeout: Seconds,
    #[n(10)]
    pub return_to_service: u8,
    #[n(11)]
    pub private: PrivateData,
    #[n(20)]
    pub request_limit: RequestLimit,
    /// `NoCtldInAddrAny`.
    #[n(21)]
    pub one_address: bool,
    /// `SlurmdUser` is not root, so no job can run as another user.
    #[n(22)]
    #[cbor(default)]
    pub agents_lack_root: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct ControllerHost {
    #[n(0)]
    pub name: Text,
    #[n(1)]
    pub address: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct LogSettings {
    /// May hold `%n` and `%h`.
    #[n(0)]
    pub file: Option<Text>,
    /// Slurm's numbers: 2 is errors, 3 info, 5 debug.
    #[n(1)]
    pub level: u8,
    /// The level for syslog, where the config gives one.
    #[n(2)]
    pub syslog: Option<u8>,
    #[n(3)]
    pub time: crate::monitoring::LogTime,
}

/// What users may not see of others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct PrivateData {
    #[n(0)]
    pub jobs: bool,
    #[n(1)]
    pub nodes: bool,
    #[n(2)]
    pub partitions: bool,
    #[n(3)]
    pub reservations: bool,
    #[n(4)]
    pub usage: bool,
    #[n(5)]
    pub users: bool,
    #[n(6)]
    pub accounts: bool,
    #[n(7)]
    pub events: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct JobSettings {
    #[n(0)]
    pub first_id: u32,
    /// `MaxJobCount`, which counts unfinished jobs and tasks.
    #[n(1)]
    pub max_count: u32,
    #[n(2)]
    pub max_array_size: u32,
    #[n(3)]
    pub max_array_tasks: Option<u32>,
    #[n(4)]
    pub max_script_bytes: u32,
    /// `MinJobAge`: how long a finished job stays in `squeue -t all`. Zero is as long as there is room.
    #[n(5)]
    pub linger: Seconds,
    #[n(6)]
    pub requeue: bool,
    #[n(7)]
    pub requeue_exit: IndexSet,
    #[n(8)]
    pub requeue_exit_hold: IndexSet,
    #[n(9)]
    pub requeue_delay: Option<Seconds>,
    #[n(10)]
    pub max_batch_requeue: u32,
    #[n(11)]
    pub kill_invalid_dependency: bool,
    #[n(12)]
    pub enforce_partition_limits: Enforce,
    #[n(13)]
    pub over_time_limit: TimeLimit,
    #[n(14)]
    pub disable_root_jobs: bool,
    #[n(15)]
    pub max_steps: u32,
    /// `disable_job_shrink`.
    #[n(16)]
    pub no_shrinking: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Enforce {
    #[default]
    #[n(0)]
    No,
    #[n(1)]
    Any,
    #[n(2)]
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct SchedulingSettings {
    #[n(0)]
    pub backfill: bool,
    #[n(1)]
    pub select: Select,
    #[n(2)]
    pub defaults: ResourceDefaults,
    #[n(3)]
    pub priority: PrioritySettings,
    #[n(4)]
    pub preempt_mode: PreemptMode,
    #[n(5)]
    pub max_tasks_per_node: u32,
    #[n(6)]
    pub policy: BackfillPolicy,
    #[n(7)]
    pub preemption: PreemptionSettings,
    /// `ResvOverRun`.
    #[n(8)]
    pub reservation_overrun: TimeLimit,
    /// Whoever may use a reservation may delete it.
    #[n(9)]
    pub users_delete_reservations: bool,
    #[n(10)]
    pub topologies: Vec<Topology>,
    #[n(11)]
    pub max_switch_wait: Seconds,
    /// `AllowSpecResourcesUsage`.
    #[n(12)]
    pub allow_specialized: bool,
    #[n(13)]
    pub mcs: Mcs,
    /// `switch/nvidia_imex`, and its `imex_channel_count`.
    #[n(14)]
    pub imex: bool,
    #[n(15)]
    pub imex_channels: Option<u16>,
}

impl SchedulingSettings {
    /// Whether the time that a job has been eligible bears on its place in the queue.
    pub fn orders_by_age(&self) -> bool {
        self.priority.multifactor && self.priority.weight_age > 0 || self.policy == BackfillPolicy::Tuned
    }
}

/// `SchedulerParameters=bf_policy`: whom a backfilled job must not delay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum BackfillPolicy {
    /// Any job of higher priority.
    #[default]
    #[n(0)]
    Conservative,
    /// The first job that waits in each partition.
    #[n(1)]
    Easy,
    /// As `Easy`, with the jobs that will probably be short and small first.
    #[n(2)]
    Tuned,
}

impl BackfillPolicy {
    pub fn name(self) -> &'static str {
        ["conservative", "easy", "tuned"][self as usize]
    }

    pub fn parse(text: &str) -> Result<BackfillPolicy, crate::BadValue> {
        let named =
            [Self::Conservative, Self::Easy, Self::Tuned].into_iter().find(|it| text.eq_ignore_ascii_case(it.name()));
        named.ok_or_else(|| crate::BadValue::new(text, "write conservative, easy or tuned"))
    }
}

/// `MCSPlugin` and `MCSParameters`: labels that say which jobs may share a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Mcs {
    #[n(0)]
    pub source: Option<LabelSource>,
    /// Every job gets a label, and not only those that ask for one.
    #[n(1)]
    pub enforced: bool,
    /// Whether labels keep jobs apart; `None` leaves that to `--exclusive=mcs`.
    #[n(2)]
    pub select: Option<bool>,
    /// The groups that serve as labels, the preferred first.
    #[n(3)]
    pub groups: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum LabelSource {
    #[n(0)]
    User,
    #[n(1)]
    Group,
    #[n(2)]
    Account,
    /// Whatever the job says.
    #[n(3)]
    Job,
}

/// `SelectType` and `SelectTypeParameters`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Select {
    #[n(0)]
    pub unit: Unit,
    /// Memory is consumable.
    #[n(1)]
    pub memory: bool,
    #[n(2)]
    pub one_task_per_core: bool,
    #[n(3)]
    pub block_cores: bool,
    #[n(4)]
    pub least_loaded: bool,
    #[n(5)]
    pub pack_nodes: bool,
}

/// The smallest piece of a node that a job is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(index_only)]
pub enum Unit {
    #[n(0)]
    Cpu,
    #[default]
    #[n(1)]
    Core,
    #[n(2)]
    Socket,
    /// `select/linear`.
    #[n(3)]
    Node,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct AccountingSettings {
    #[n(0)]
    pub store_script: bool,
    #[n(1)]
    pub store_environment: bool,
    /// `AccountingStorageTRES` beyond the built-in ones, such as `gres/gpu` and `license/solver`.
    #[n(2)]
    pub tracked: Vec<Text>,
    #[n(3)]
    pub enforced: crate::accounts::Enforced,
    /// `TrackWCKey`.
    #[n(4)]
    pub track_wckeys: bool,
    /// `DisableCoordDBD`: coordinators keep only their say over jobs.
    #[n(20)]
    pub coordinators_barred: bool,
    /// `AllResourcesAbsolute`: each new remote license gets the flag `Absolute`.
    #[n(21)]
    #[cbor(default)]
    pub absolute_resources: bool,
    /// `RemoteFuzzyMatch`: a job may leave out the server of a remote license.
    #[n(22)]
    #[cbor(default)]
    pub short_license_names: bool,
}

/// The part that `srun` and `salloc` get with each grant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct StepSettings {
    /// `LaunchParameters=use_interactive_step`.
    #[n(0)]
    pub interactive_step: bool,
    #[n(1)]
    pub interactive_options: Text,
    /// `SrunProlog`.
    #[n(2)]
    pub prolog: Option<Text>,
    #[n(3)]
    pub epilog: Option<Text>,
    #[n(4)]
    pub kill_on_bad_exit: bool,
    /// `WaitTime`; zero is for ever.
    #[n(5)]
    pub wait: Seconds,
    #[n(6)]
    pub inactive_limit: Seconds,
    /// `BcastParameters=DestDir`.
    #[n(20)]
    pub broadcast_folder: Option<Text>,
    /// `BcastParameters=send_libs`.
    #[n(21)]
    pub send_libraries: bool,
    /// `BcastExclude`.
    #[n(22)]
    pub unsent_libraries: Text,
}

/// The part that is pushed to every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct AgentSettings {
    #[n(0)]
    pub port: u16,
    /// May hold `%n` and `%h`, as may `pid_file`.
    #[n(1)]
    pub spool_folder: Text,
    #[n(2)]
    pub pid_file: Text,
    #[n(3)]
    pub log: LogSettings,
    /// A node's config line wins over its hardware.
    #[n(4)]
    pub config_overrides: bool,
    #[n(5)]
    pub kill_wait: Seconds,
    /// `JobFileAppend`.
    #[n(6)]
    pub append: bool,
    #[n(7)]
    pub propagate: Vec<Resource>,
    #[n(8)]
    pub propagate_priority: u8,
    #[n(9)]
    pub tmp_folder: Text,
    /// `MpiDefault`.
    #[n(10)]
    pub mpi: Mpi,
    #[n(11)]
    pub containment: ContainmentSettings,
    /// Absolute, or relative to the folder of `slurm.conf`, as is `task_epilog`.
    #[n(12)]
    pub task_prolog: Option<Text>,
    #[n(13)]
    pub task_epilog: Option<Text>,
    #[n(14)]
    pub programs: crate::upkeep::NodePrograms,
    #[n(20)]
    pub use_pam: bool,
    /// `NoInAddrAny`.
    #[n(21)]
    pub one_address: bool,
    /// `suspend_grace_time`.
    #[n(22)]
    pub suspend_grace: Option<Seconds>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct NodeSet {
    #[n(0)]
    pub name: Text,
    /// A host list.
    #[n(1)]
    pub nodes: Text,
    /// Nodes without a line belong to it if they have this.
    #[n(2)]
    pub feature: Option<Text>,
}

/// The `rl_` options of `SlurmctldParameters`. What is `None` has Slurm's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct RequestLimit {
    #[n(0)]
    pub enabled: bool,
    #[n(1)]
    pub burst: Option<u32>,
    /// For each period.
    #[n(2)]
    pub requests: Option<u32>,
    #[n(3)]
    pub period_seconds: Option<u32>,
}
