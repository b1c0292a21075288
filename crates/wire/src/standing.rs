//! Questions about where users stand: their shares, their jobs' priorities, and their limits.

use drover_model::Text;
use drover_model::filter::JobFilter;
use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Standing {
    /// A row for each association, in the order of the tree.
    #[n(0)]
    Shares(#[n(0)] Names),
    /// A row for each eligible job in each of its partitions. If jobs are named and none at all is eligible, it is
    /// refused as `UnknownJob`.
    #[n(1)]
    Priorities(#[n(0)] JobFilter),
    /// One row with the same fields.
    #[n(2)]
    Weights,
    /// A row for each limit that some job of the users would have.
    #[n(3)]
    Limits(#[n(0)] Names),
    /// The three parts of `scontrol show assoc_mgr`.
    #[n(4)]
    Users(#[n(0)] Names),
    #[n(5)]
    Associations(#[n(0)] Names),
    #[n(6)]
    Qos(#[n(0)] Names),
}

/// An empty list takes all.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Names {
    #[n(0)]
    pub users: Vec<Text>,
    #[n(1)]
    pub accounts: Vec<Text>,
    #[n(2)]
    pub qos: Vec<Text>,
    #[n(3)]
    pub partitions: Vec<Text>,
    /// With no users named, take the caller and not all.
    #[n(4)]
    pub own: bool,
    /// Leave out the associations of accounts.
    #[n(5)]
    pub only_users: bool,
}
