//! The settings of multifactor priority and fair share, and from when on a job gains by waiting.

use minicbor::{Decode, Encode};

use crate::job::Job;
use crate::resources::Billing;
use crate::{Seconds, Text, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct PrioritySettings {
    #[n(0)]
    pub multifactor: bool,
    #[n(1)]
    pub weight_age: u32,
    #[n(2)]
    pub weight_job_size: u32,
    #[n(3)]
    pub weight_partition: u32,
    #[n(4)]
    pub max_age: Seconds,
    #[n(5)]
    pub favor_small: bool,
    #[n(6)]
    pub weight_association: u32,
    #[n(7)]
    pub weight_fair_share: u32,
    #[n(8)]
    pub weight_qos: u32,
    /// By the resource's name in lower case.
    #[n(9)]
    pub weight_tres: Vec<(Text, i32)>,
    #[n(10)]
    pub algorithm: Algorithm,
    /// Zero is no decay.
    #[n(11)]
    pub half_life: Seconds,
    #[n(12)]
    pub calc_period: Seconds,
    #[n(13)]
    pub reset_period: Option<ResetPeriod>,
    #[n(14)]
    pub dampening: u32,
    #[n(15)]
    pub billing: Billing,
    #[n(16)]
    pub flags: Vec<PriorityFlag>,
    /// `bf_min_prio_reserve`.
    #[n(17)]
    pub least_to_reserve: u32,
}

impl PrioritySettings {
    pub fn has(&self, flag: PriorityFlag) -> bool {
        self.multifactor && self.flags.contains(&flag)
    }
}

/// How shares and usage make the fair-share factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum Algorithm {
    #[default]
    #[n(0)]
    FairTree,
    #[n(1)]
    Classic,
    #[n(2)]
    DepthOblivious,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum ResetPeriod {
    /// At each start of the controller and each new config.
    #[n(0)]
    Now,
    #[n(1)]
    Daily,
    #[n(2)]
    Weekly,
    #[n(3)]
    Monthly,
    #[n(4)]
    Quarterly,
    #[n(5)]
    Yearly,
}

/// Those that start with `Raw` leave a factor as it is, and do not divide it by the highest there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum PriorityFlag {
    #[n(0)]
    AccrueAlways,
    #[n(1)]
    CalculateRunning,
    #[n(2)]
    SmallRelativeToTime,
    #[n(3)]
    RawAssociation,
    #[n(4)]
    RawPartition,
    #[n(5)]
    RawQos,
    #[n(6)]
    RawTres,
}

/// From when on a job gains by waiting, where that is not from when it became eligible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Accrual {
    /// From its submit, eligible or not.
    #[n(0)]
    Always,
    /// Once a limit on accruing jobs has room for it.
    #[n(1)]
    Withheld,
    /// For as long as it stays eligible.
    #[n(2)]
    Granted(#[n(0)] Timestamp),
    /// From then, or from when it becomes eligible if that is later.
    #[n(3)]
    Reset(#[n(0)] Timestamp),
}

impl Job {
    /// `None` while it gains nothing by waiting.
    pub fn accruing_since(&self) -> Option<Timestamp> {
        match self.accrual.as_deref() {
            None => self.eligible_at,
            Some(Accrual::Always) => Some(self.submitted_at),
            Some(Accrual::Withheld) => None,
            Some(&Accrual::Granted(since)) => self.eligible_at.filter(|&at| at <= since).and(Some(since)),
            Some(&Accrual::Reset(since)) => self.eligible_at.map(|at| at.max(since)),
        }
    }
}
