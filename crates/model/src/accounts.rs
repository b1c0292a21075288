//! The records that `sacctmgr` keeps: who may charge which account, with which QOS, and under which limits.
//!
//! Names are in lower case. Ids are never given out twice.

mod association;
mod journal;
mod limit;
mod order;
mod qos;
mod resource;

use minicbor::{Decode, Encode};

pub use self::association::{Association, QosList, Shares};
pub use self::journal::{Outage, Transaction};
pub use self::limit::{Limit, Limits, Measure, Waiver};
pub use self::order::{AccountsOrder, AccountsQuery, Edit, Entity, Summary};
pub use self::qos::{Factor, Qos, QosFlag, QosPreemption};
pub use self::resource::Resource;
use crate::id::number;
use crate::{Shared, Text, Timestamp, Uid};

/// The account at the top of each tree, and the user who is always an administrator.
pub const ROOT: &str = "root";

number!(AssociationId);
number!(QosId);
number!(WckeyId);
number!(ResourceId);
number!(TresId);
number!(ClusterId);

impl AssociationId {
    /// The top of this cluster's tree.
    pub const ROOT: AssociationId = AssociationId(1);
}

impl ClusterId {
    /// This cluster. The associations of others are kept, listed and dumped, and bear on no job here.
    pub const LOCAL: ClusterId = ClusterId(0);
}

impl TresId {
    pub const CPU: TresId = TresId(1);
    /// Counted in mebibytes.
    pub const MEMORY: TresId = TresId(2);
    pub const ENERGY: TresId = TresId(3);
    pub const NODE: TresId = TresId(4);
    pub const BILLING: TresId = TresId(5);
    /// Those of `AccountingStorageTRES` count from here.
    pub const FIRST_TRACKED: TresId = TresId(1001);
    /// The names of the ids from 1 on.
    pub const BUILT_IN: [&str; 8] = ["cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"];
}

/// A trackable resource. It keeps its id when it leaves `AccountingStorageTRES`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Tres {
    #[n(0)]
    pub id: TresId,
    /// Such as `cpu` or `gres/gpu:a100`.
    #[n(1)]
    pub name: Text,
}

impl Tres {
    /// Such as `gres` and `gpu`. The second is empty for `cpu` and its like.
    pub fn kind_and_name(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or((&self.name, ""))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Cluster {
    #[n(0)]
    pub id: ClusterId,
    #[n(1)]
    pub name: Text,
    #[n(2)]
    pub classification: Text,
    #[n(3)]
    pub features: Vec<Text>,
    #[n(4)]
    pub created_at: Timestamp,
}

/// Its place in the tree and its limits are those of its [`Association`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Account {
    #[n(0)]
    pub name: Text,
    #[n(1)]
    pub description: Text,
    #[n(2)]
    pub organization: Text,
    /// `Flags=UsersAreCoords`.
    #[n(3)]
    pub users_coordinate: bool,
    #[n(4)]
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct User {
    #[n(0)]
    pub name: Text,
    /// What the controller last found for the name, if the user has rights. They go by this.
    #[n(1)]
    pub uid: Option<Uid>,
    #[n(2)]
    pub level: AdminLevel,
    /// The accounts that the user coordinates, with all beneath them. Sorted.
    #[n(3)]
    pub coordinates: Vec<Text>,
    #[n(4)]
    pub created_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum AdminLevel {
    #[default]
    #[n(0)]
    None,
    #[n(1)]
    Operator,
    #[n(2)]
    Administrator,
}

impl AdminLevel {
    pub fn name(self) -> &'static str {
        ["None", "Operator", "Administrator"][self as usize]
    }
}

/// A workload characterization key that one user may give jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Wckey {
    #[n(0)]
    pub id: WckeyId,
    #[n(1)]
    pub cluster: ClusterId,
    #[n(2)]
    pub user: Text,
    #[n(3)]
    pub name: Text,
    #[n(4)]
    pub default: bool,
    #[n(5)]
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Record {
    #[n(0)]
    Cluster(#[n(0)] Shared<Cluster>),
    #[n(1)]
    Account(#[n(0)] Shared<Account>),
    #[n(2)]
    User(#[n(0)] Shared<User>),
    #[n(3)]
    Association(#[n(0)] Shared<Association>),
    #[n(4)]
    Qos(#[n(0)] Shared<Qos>),
    #[n(5)]
    Wckey(#[n(0)] Shared<Wckey>),
    #[n(6)]
    Resource(#[n(0)] Shared<Resource>),
}

impl Record {
    pub fn created_at(&self) -> Timestamp {
        match self {
            Record::Cluster(it) => it.created_at,
            Record::Account(it) => it.created_at,
            Record::User(it) => it.created_at,
            Record::Association(it) => it.created_at,
            Record::Qos(it) => it.created_at,
            Record::Wckey(it) => it.created_at,
            Record::Resource(it) => it.created_at,
        }
    }
}

/// `AccountingStorageEnforce`, with what each value implies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Enforced {
    #[n(0)]
    pub associations: bool,
    #[n(1)]
    pub limits: bool,
    #[n(2)]
    pub qos: bool,
    #[n(3)]
    pub safe: bool,
    #[n(4)]
    pub wckeys: bool,
    #[n(5)]
    pub no_jobs: bool,
    #[n(6)]
    pub no_steps: bool,
}
