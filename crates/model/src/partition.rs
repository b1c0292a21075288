//! A partition's record.

use minicbor::{Decode, Encode};

use crate::shape::Memory;
use crate::{Mebibytes, Seconds, Text, TimeLimit};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Partition {
    #[n(0)]
    pub name: Text,
    /// A host list, with `ALL` and node sets resolved.
    #[n(1)]
    pub nodes: Text,
    #[n(2)]
    pub default: bool,
    #[n(3)]
    pub state: PartitionState,
    #[n(4)]
    pub hidden: bool,
    #[n(5)]
    pub max_time: TimeLimit,
    /// `None` is `max_time`.
    #[n(6)]
    pub default_time: Option<TimeLimit>,
    /// `None` is the cluster's.
    #[n(7)]
    pub over_time_limit: Option<TimeLimit>,
    #[n(8)]
    pub min_nodes: u32,
    #[n(9)]
    pub max_nodes: Option<u32>,
    #[n(10)]
    pub max_cpus_per_node: Option<u32>,
    #[n(11)]
    pub max_cpus_per_socket: Option<u32>,
    /// What is unset here is the cluster's.
    #[n(12)]
    pub defaults: ResourceDefaults,
    #[n(13)]
    pub priority_tier: u16,
    #[n(14)]
    pub priority_job_factor: u16,
    #[n(15)]
    pub oversubscribe: Oversubscribe,
    #[n(16)]
    pub exclusive_user: bool,
    #[n(17)]
    pub least_loaded: bool,
    /// `None` is the cluster's.
    #[n(18)]
    pub select: Option<crate::config::Select>,
    #[n(19)]
    pub root_only: bool,
    #[n(20)]
    pub disable_root_jobs: Option<bool>,
    #[n(21)]
    pub needs_reservation: bool,
    /// In each `allow_` list, `None` is all.
    #[n(22)]
    pub allow_groups: Option<Vec<Text>>,
    #[n(23)]
    pub allow_accounts: Option<Vec<Text>>,
    #[n(24)]
    pub deny_accounts: Vec<Text>,
    #[n(25)]
    pub allow_qos: Option<Vec<Text>>,
    #[n(26)]
    pub deny_qos: Vec<Text>,
    /// `AllocNodes`, a host list.
    #[n(27)]
    pub submit_hosts: Option<Text>,
    /// Takes the jobs submitted while this one is drained or inactive.
    #[n(28)]
    pub alternate: Option<Text>,
    #[n(29)]
    pub qos: Option<Text>,
    /// `None` is the cluster's.
    #[n(30)]
    pub preempt_mode: Option<PreemptMode>,
    #[n(31)]
    pub grace_time: Seconds,
    #[n(32)]
    pub billing_weights: Option<Text>,
    /// Its jobs give way only to jobs of a higher priority.
    #[n(33)]
    pub preempt_by_priority: bool,
    /// `None` is the cluster's default.
    #[n(34)]
    pub topology: Option<Text>,
    /// No two jobs share a leaf switch or a block.
    #[n(35)]
    pub exclusive_topology: bool,
    #[n(36)]
    pub intake: crate::upkeep::Intake,
    #[n(37)]
    pub timing: crate::power::Timing,
    #[n(38)]
    pub power_down_on_idle: bool,
    #[n(39)]
    pub binding: crate::binding::SiteBinding,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum PartitionState {
    #[default]
    #[n(0)]
    Up,
    /// Accepts jobs and starts none.
    #[n(1)]
    Down,
    /// Starts jobs and accepts none.
    #[n(2)]
    Drain,
    #[n(3)]
    Inactive,
}

/// The defaults and caps that the cluster and each partition may set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct ResourceDefaults {
    /// `DefMemPerCPU` or `DefMemPerNode`.
    #[n(0)]
    pub memory: Option<Memory>,
    /// `MaxMemPerCPU` or `MaxMemPerNode`.
    #[n(1)]
    pub max_memory: Option<Memory>,
    #[n(2)]
    pub memory_per_gpu: Option<Mebibytes>,
    #[n(3)]
    pub cpus_per_gpu: Option<u32>,
}

/// The counts are the jobs that may share one CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Oversubscribe {
    #[default]
    #[n(0)]
    No,
    #[n(1)]
    Yes(#[n(0)] u16),
    #[n(2)]
    Force(#[n(0)] u16),
    #[n(3)]
    Exclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum PreemptMode {
    #[default]
    #[n(0)]
    Off,
    #[n(1)]
    Cancel,
    #[n(2)]
    Requeue,
    #[n(3)]
    Suspend,
}

impl Partition {
    /// Whether `AllowGroups` admits a member of these groups.
    pub fn lets_in(&self, groups: &[Text]) -> bool {
        self.allow_groups.as_ref().is_none_or(|allowed| allowed.iter().any(|group| groups.contains(group)))
    }

    /// With the manual's defaults and no nodes.
    pub fn named(name: Text) -> Partition {
        Partition {
            name,
            nodes: Text::default(),
            default: false,
            state: PartitionState::Up,
            hidden: false,
            max_time: TimeLimit::Unlimited,
            default_time: None,
            over_time_limit: None,
            min_nodes: 0,
            max_nodes: None,
            max_cpus_per_node: None,
            max_cpus_per_socket: None,
            defaults: ResourceDefaults::default(),
            priority_tier: 1,
            priority_job_factor: 1,
            oversubscribe: Oversubscribe::No,
            exclusive_user: false,
            least_loaded: false,
            select: None,
            root_only: false,
            disable_root_jobs: None,
            needs_reservation: false,
            binding: Default::default(),
            allow_groups: None,
            allow_accounts: None,
            deny_accounts: Vec::new(),
            allow_qos: None,
            deny_qos: Vec::new(),
            submit_hosts: None,
            alternate: None,
            qos: None,
            preempt_mode: None,
            grace_time: Seconds(0),
            billing_weights: None,
            preempt_by_priority: false,
            topology: None,
            exclusive_topology: false,
            intake: Default::default(),
            timing: Default::default(),
            power_down_on_idle: false,
        }
    }
}
