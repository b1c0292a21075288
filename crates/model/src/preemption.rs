//! The settings of preemption and gang scheduling, and the marks that they leave on a run.

use minicbor::{Decode, Encode};

use crate::job::Run;
use crate::{Seconds, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct PreemptionSettings {
    /// `PreemptType`.
    #[n(0)]
    pub rule: Option<PreemptRule>,
    #[n(1)]
    pub gang: bool,
    /// `SchedulerTimeSlice`.
    #[n(2)]
    pub time_slice: Seconds,
    /// `PreemptMode=PRIORITY`: a job also needs a higher priority than its victim.
    #[n(3)]
    pub by_priority: bool,
    /// A job is not cancelled or requeued before it has run this long.
    #[n(4)]
    pub exempt_time: Seconds,
    /// Jobs of this priority and above are never preempted.
    #[n(5)]
    pub exempt_priority: Option<u32>,
    #[n(6)]
    pub youngest_first: bool,
    /// A victim gets its `--signal` when it is picked.
    #[n(7)]
    pub send_user_signal: bool,
    /// `PreemptMode=WITHIN`: a job also gives way to one of its own QOS that has a higher priority.
    #[n(8)]
    pub within: bool,
    /// Jobs also give way for their licenses.
    #[n(9)]
    #[cbor(default)]
    pub reclaim_licenses: bool,
}

/// Which jobs give way to which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum PreemptRule {
    /// Those of a partition with a lower `PriorityTier`.
    #[n(0)]
    Partition,
    /// Those of a QOS that the other's lists in `Preempt`.
    #[n(1)]
    Qos,
}

/// A run has been picked to be cancelled or requeued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Notice {
    #[n(0)]
    pub at: Timestamp,
    /// The end of its grace time.
    #[n(1)]
    pub until: Timestamp,
    #[n(2)]
    pub requeue: bool,
}

/// What a suspended run waits for, where that is not an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Awaits {
    /// Its CPUs, which other jobs have.
    #[n(0)]
    Cpus,
    /// Its next time slice. It still counts as one of the jobs that share its CPUs.
    #[n(1)]
    Slice,
}

impl Run {
    /// A suspended run gives up its CPUs, unless it only waits for its time slice.
    pub fn holds_cpus(&self) -> bool {
        self.suspended_at.is_none() || self.awaits == Some(Awaits::Slice)
    }
}
