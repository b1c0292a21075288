//! Power saving: nodes that are switched off while idle, and on again for a job.

use minicbor::{Decode, Encode};

use crate::{Seconds, Text, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct PowerSettings {
    #[n(0)]
    pub suspend_program: Option<Text>,
    #[n(1)]
    pub resume_program: Option<Text>,
    #[n(2)]
    pub resume_fail_program: Option<Text>,
    /// How long a node may stand idle; `None` is for ever.
    #[n(3)]
    pub idle_time: Option<Seconds>,
    #[n(4)]
    pub suspend_timeout: Seconds,
    #[n(5)]
    pub resume_timeout: Seconds,
    /// Nodes a minute; zero is any number.
    #[n(6)]
    pub suspend_rate: u32,
    #[n(7)]
    pub resume_rate: u32,
    /// The names of the nodes that idleness does not switch off, sorted.
    #[n(8)]
    pub kept_nodes: Vec<Text>,
    #[n(9)]
    pub kept_partitions: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Power {
    #[default]
    #[n(0)]
    On,
    /// On, and to be switched off once it is idle. `drained` says that it was drained for this.
    #[n(1)]
    Unwanted {
        #[n(0)]
        drained: bool,
    },
    /// `SuspendProgram` was run at this time.
    #[n(2)]
    Falling(#[n(0)] Timestamp),
    #[n(3)]
    Off,
    /// Off, and `ResumeRate` allows `ResumeProgram` at this time.
    #[n(4)]
    Wanted(#[n(0)] Timestamp),
    /// `ResumeProgram` was run at this time.
    #[n(5)]
    Rising(#[n(0)] Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerProgram {
    Suspend,
    Resume,
    ResumeFail,
}

/// `scontrol update State=POWER_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum PowerOrder {
    #[n(0)]
    Up,
    /// Once it happens to be idle.
    #[n(1)]
    Down,
    /// Once its present jobs have ended.
    #[n(2)]
    DownSoon,
    /// Now, ending its jobs.
    #[n(3)]
    DownNow,
}

impl Power {
    /// The same stage without its time, so that nodes can be grouped by it.
    pub fn timeless(self) -> Power {
        match self {
            Power::Unwanted { .. } => Power::Unwanted { drained: false },
            Power::Falling(_) => Power::Falling(Timestamp(0)),
            Power::Wanted(_) | Power::Rising(_) => Power::Rising(Timestamp(0)),
            Power::On | Power::Off => self,
        }
    }

    /// What `sinfo` adds to a state's name, and what `scontrol` does.
    pub fn marks(self) -> (&'static str, &'static str) {
        match self {
            Power::On => ("", ""),
            Power::Unwanted { .. } => ("!", "+power_down"),
            Power::Falling(_) => ("%", "+powering_down"),
            Power::Off => ("~", "+powered_down"),
            Power::Wanted(_) | Power::Rising(_) => ("#", "+powering_up"),
        }
    }

    pub fn is_on(self) -> bool {
        matches!(self, Power::On | Power::Unwanted { .. })
    }
}

impl PowerSettings {
    pub fn is_enabled(&self) -> bool {
        self.suspend_program.is_some() && self.resume_program.is_some()
    }

    /// Its key in `slurm.conf`, its path and its deadline.
    pub fn program(&self, which: PowerProgram) -> Option<(&'static str, &Text, Seconds)> {
        Some(match which {
            PowerProgram::Suspend => ("SuspendProgram", self.suspend_program.as_ref()?, self.suspend_timeout),
            PowerProgram::Resume => ("ResumeProgram", self.resume_program.as_ref()?, self.resume_timeout),
            PowerProgram::ResumeFail => ("ResumeFailProgram", self.resume_fail_program.as_ref()?, self.resume_timeout),
        })
    }
}
