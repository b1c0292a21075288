//! What `sacctmgr` asks of the controller. Its words travel as they were written, and one table there reads them.

use minicbor::{Decode, Encode};

use crate::{Bytes, Digest, Text, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Entity {
    #[n(0)]
    Cluster,
    #[n(1)]
    Account,
    #[n(2)]
    User,
    #[n(3)]
    Association,
    #[n(4)]
    Qos,
    #[n(5)]
    Wckey,
    #[n(6)]
    Coordinator,
    #[n(7)]
    Tres,
    #[n(8)]
    Problem,
    #[n(9)]
    Event,
    #[n(10)]
    Transaction,
    #[n(11)]
    Reservation,
    #[n(12)]
    Resource,
}

/// All of it is done, or nothing.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Edit {
    #[n(0)]
    Add(#[n(0)] Entity, #[n(1)] Vec<Text>),
    #[n(1)]
    Modify(#[n(0)] Entity, #[n(1)] Vec<Text>),
    #[n(2)]
    Delete(#[n(0)] Entity, #[n(1)] Vec<Text>),
    /// The content of a file in the format of `sacctmgr dump`, with the words `Cluster=` and `Clean`.
    #[n(3)]
    Load(#[n(0)] Bytes, #[n(1)] Vec<Text>),
}

/// Each is answered by a [`Summary`].
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum AccountsOrder {
    /// Changes nothing.
    #[n(0)]
    Preview(#[n(0)] Edit),
    /// With the digest of a preview's text, it is refused if it would now do something else.
    #[n(1)]
    Commit(#[n(0)] Edit, #[n(1)] Option<Digest>),
    /// The cluster of this name as a file.
    #[n(2)]
    Dump(#[n(0)] Text),
    /// Looks up the uids of the users who have rights again.
    #[n(3)]
    LookUpUsers,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Summary {
    /// Whole lines.
    #[n(0)]
    pub text: String,
    /// There was nothing to add, change or delete.
    #[n(1)]
    pub in_vain: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct AccountsQuery {
    #[n(0)]
    pub entity: Entity,
    /// Conditions such as `Account=physics`, and options such as `WithAssoc`.
    #[n(1)]
    pub words: Vec<Text>,
    /// For events, transactions and reservations.
    #[n(2)]
    pub from: Timestamp,
    /// `None` is now.
    #[n(3)]
    pub until: Option<Timestamp>,
}
