//! What `drover config` asks, and how a change of config is told.

use drover_model::config::Config;
use drover_model::{Timestamp, Uid};
use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum ConfigOrder {
    /// What this config would do. Answered by one [`ConfigChange`], as is a rollback.
    #[n(0)]
    Plan(#[n(0)] Box<Config>),
    /// Answered by one for each version that is kept, newest first.
    #[n(1)]
    Log,
    /// To this version, else to the one before.
    #[n(2)]
    Rollback(#[n(0)] Option<u64>),
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct ConfigChange {
    #[n(0)]
    pub version: u64,
    #[n(1)]
    pub at: Timestamp,
    /// `None` for a start of the controller, or a signal to it.
    #[n(2)]
    pub by: Option<Uid>,
    /// The version that a rollback brought back.
    #[n(3)]
    pub restored: Option<u64>,
    /// Each with its old and its new value.
    #[n(4)]
    pub settings: Vec<String>,
    /// What becomes of jobs and nodes, and what the admin has to do.
    #[n(5)]
    pub consequences: Vec<String>,
    /// Where what is in force differs from the file, through `scontrol` or a node's own report.
    #[n(6)]
    pub departures: Vec<String>,
}
