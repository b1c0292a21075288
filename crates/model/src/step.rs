//! A step's record: one set of tasks launched inside a job.

use std::fmt;

use minicbor::{Decode, Encode};

use crate::allocation::Share;
use crate::job::Outcome;
use crate::parallel::Parallel;
use crate::{Shared, StepId, Text, TimeLimit, Timestamp, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Step {
    #[n(0)]
    pub id: StepId,
    #[n(1)]
    pub name: Text,
    #[n(2)]
    pub started_at: Timestamp,
    #[n(3)]
    pub time_limit: TimeLimit,
    /// The names of the nodes of `shares`, in the same order, as a host list.
    #[n(4)]
    pub node_list: Text,
    /// Its part of the job's resources. Shared, since each node's report changes a copy of the step.
    #[n(5)]
    pub shares: Shared<Vec<Share>>,
    #[n(6)]
    pub end: Option<StepEnd>,
    /// `None` for the batch step.
    #[n(7)]
    pub parallel: Option<Box<Parallel>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct StepEnd {
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub outcome: Outcome,
    #[n(2)]
    pub exit: Exit,
    #[n(3)]
    pub usage: Usage,
    #[n(4)]
    pub by: Option<Uid>,
    /// The cause in a sentence, where the exit status does not tell it all.
    #[n(5)]
    pub detail: Option<Text>,
}

/// How a process ended: with a status, or by a signal. Ordered so that the worse is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Exit {
    #[n(0)]
    pub code: u8,
    #[n(1)]
    pub signal: u8,
}

impl Exit {
    pub fn is_success(self) -> bool {
        self == Exit::default()
    }

    /// The one that stands for two tasks of a node. As in Slurm, a signal counts before any code there, and only there.
    pub fn worse_on_a_node(self, other: Exit) -> Exit {
        std::cmp::max_by_key(self, other, |exit| (exit.signal, exit.code))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.code, self.signal)
    }
}

/// What a step's tasks used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Usage {
    /// The number of tasks measured.
    #[n(0)]
    pub tasks: u32,
    #[n(1)]
    pub user_micros: u64,
    #[n(2)]
    pub system_micros: u64,
    #[n(3)]
    pub cpu_micros: Spread,
    #[n(4)]
    pub peak_resident_bytes: Spread,
    #[n(5)]
    pub peak_virtual_bytes: Spread,
    #[n(6)]
    pub read_bytes: Spread,
    #[n(7)]
    pub written_bytes: Spread,
    #[n(8)]
    pub major_faults: Spread,
    /// Only for a step that was seen on a GPU.
    #[n(9)]
    pub gpu: Option<Box<GpuUsage>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct GpuUsage {
    #[n(0)]
    pub peak_bytes: Spread,
    /// The mean over a task's life, where 100 is one whole GPU.
    #[n(1)]
    pub percent: Spread,
}

/// One figure over the tasks of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Spread {
    #[n(0)]
    pub total: u64,
    #[n(1)]
    pub min: Extreme,
    #[n(2)]
    pub max: Extreme,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Extreme {
    #[n(0)]
    pub value: u64,
    #[n(1)]
    pub task: u32,
    /// The place of the task's node among the step's nodes.
    #[n(2)]
    pub node: u32,
}

impl Spread {
    pub fn of_one(value: u64, task: u32, node: u32) -> Spread {
        let only = Extreme { value, task, node };
        Spread { total: value, min: only, max: only }
    }

    fn merge(self, other: Spread) -> Spread {
        Spread {
            total: self.total.saturating_add(other.total),
            min: if other.min.value < self.min.value { other.min } else { self.min },
            max: if other.max.value > self.max.value { other.max } else { self.max },
        }
    }
}

impl Usage {
    /// The usage of the tasks of both. Each has measured at least one.
    pub fn merge(self, other: Usage) -> Usage {
        Usage {
            tasks: self.tasks.saturating_add(other.tasks),
            user_micros: self.user_micros.saturating_add(other.user_micros),
            system_micros: self.system_micros.saturating_add(other.system_micros),
            cpu_micros: self.cpu_micros.merge(other.cpu_micros),
            peak_resident_bytes: self.peak_resident_bytes.merge(other.peak_resident_bytes),
            peak_virtual_bytes: self.peak_virtual_bytes.merge(other.peak_virtual_bytes),
            read_bytes: self.read_bytes.merge(other.read_bytes),
            written_bytes: self.written_bytes.merge(other.written_bytes),
            major_faults: self.major_faults.merge(other.major_faults),
            gpu: match (self.gpu, other.gpu) {
                (Some(own), Some(other)) => Some(Box::new(GpuUsage {
                    peak_bytes: own.peak_bytes.merge(other.peak_bytes),
                    percent: own.percent.merge(other.percent),
                })),
                (own, other) => own.or(other),
            },
        }
    }
}
