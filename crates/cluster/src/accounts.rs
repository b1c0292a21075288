//! The accounts, users, associations, QOS, wckeys and remote licenses as they stand, and how to find them.

mod edit;
mod file;
mod jobs;
mod rights;
mod selection;
mod settings;
mod spelling;
mod store;
mod tree;
mod words;

use drover_model::accounts::{
    Account, Association, AssociationId, Cluster, ClusterId, Qos, QosId, Record, Resource, Tres, TresId, User, Wckey,
};
use drover_model::{Shared, Text, Uid};
use imbl::{OrdMap, OrdSet, Vector};

pub use self::edit::{Actor, Plan};
pub(crate) use self::jobs::lower;
pub use self::selection::Selection;
pub use self::spelling::spell_preempt_mode;
pub use self::store::{AccountsChange, LastIds};
pub use self::words::{Key, Term, Words, shortens, unquoted};

/// An association's user, cluster, account and partition. What it lacks is empty.
type Place = (Text, ClusterId, Text, Text);

#[derive(Clone)]
pub struct Accounts {
    clusters: OrdMap<ClusterId, Shared<Cluster>>,
    accounts: OrdMap<Text, Shared<Account>>,
    users: OrdMap<Text, Shared<User>>,
    associations: OrdMap<AssociationId, Shared<Association>>,
    qos: OrdMap<QosId, Shared<Qos>>,
    /// By user, cluster and name.
    wckeys: OrdMap<(Text, ClusterId, Text), Shared<Wckey>>,
    /// By full name.
    resources: OrdMap<Text, Shared<Resource>>,
    tres: Shared<Vec<Tres>>,
    /// What `WithDeleted` lists, oldest first.
    deleted: Vector<Record>,
    last: LastIds,

    // The rest follows from the above and is never stored.
    revision: u64,
    /// Shared only by copies that no change has parted.
    stamp: std::sync::Arc<()>,
    by_place: OrdMap<Place, AssociationId>,
    /// Each parent with each of its children.
    children: OrdSet<(AssociationId, AssociationId)>,
    qos_names: OrdMap<Text, QosId>,
    uids: OrdMap<Uid, Text>,
    /// The accounts that all their users coordinate.
    self_governing: OrdSet<Text>,
}

impl Accounts {
    /// Rises with every change.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Shared<Cluster>> {
        self.clusters.values()
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&Shared<Cluster>> {
        self.clusters.get(&id)
    }

    pub fn cluster_named(&self, name: &str) -> Option<&Shared<Cluster>> {
        self.clusters().find(|cluster| cluster.name == name)
    }

    /// By name.
    pub fn accounts(&self) -> impl Iterator<Item = &Shared<Account>> {
        self.accounts.values()
    }

    pub fn account(&self, name: &str) -> Option<&Shared<Account>> {
        self.accounts.get(name)
    }

    /// By name.
    pub fn users(&self) -> impl Iterator<Item = &Shared<User>> {
        self.users.values()
    }

    pub fn user(&self, name: &str) -> Option<&Shared<User>> {
        self.users.get(name)
    }

    /// Only of users who have rights.
    pub fn user_of(&self, uid: Uid) -> Option<&Shared<User>> {
        self.user(self.uids.get(&uid)?)
    }

    /// Of every cluster, by id.
    pub fn associations(&self) -> impl Iterator<Item = &Shared<Association>> {
        self.associations.values()
    }

    pub fn association(&self, id: AssociationId) -> Option<&Shared<Association>> {
        self.associations.get(&id)
    }

    /// By id.
    pub fn all_qos(&self) -> impl Iterator<Item = &Shared<Qos>> {
        self.qos.values()
    }

    pub fn qos(&self, id: QosId) -> Option<&Shared<Qos>> {
        self.qos.get(&id)
    }

    pub fn qos_named(&self, name: &str) -> Option<&Shared<Qos>> {
        self.qos(*self.qos_names.get(name)?)
    }

    pub fn wckeys(&self) -> impl Iterator<Item = &Shared<Wckey>> {
        self.wckeys.values()
    }

    /// In this cluster. The names may be in any case.
    pub fn wckey(&self, user: &Text, name: &Text) -> Option<&Shared<Wckey>> {
        self.wckeys.get(&(lower(user).into_owned(), ClusterId::LOCAL, lower(name).into_owned()))
    }

    /// In every cluster.
    pub fn wckeys_of<'a>(&'a self, user: &'a Text) -> impl Iterator<Item = &'a Shared<Wckey>> {
        let from = self.wckeys.range((user.clone(), ClusterId::LOCAL, Text::default())..);
        from.map(|(_, wckey)| wckey).take_while(move |wckey| wckey.user == *user)
    }

    /// By full name.
    pub fn resources(&self) -> impl Iterator<Item = &Shared<Resource>> {
        self.resources.values()
    }

    pub fn resource(&self, full_name: &str) -> Option<&Shared<Resource>> {
        self.resources.get(full_name)
    }

    /// All that were ever tracked, by id.
    pub fn tres(&self) -> &[Tres] {
        &self.tres
    }

    pub fn tres_named(&self, name: &str) -> Option<TresId> {
        self.tres.iter().find(|tres| tres.name.eq_ignore_ascii_case(name)).map(|tres| tres.id)
    }

    pub fn tres_name(&self, id: TresId) -> &str {
        self.tres.iter().find(|tres| tres.id == id).map_or("", |tres| &tres.name)
    }

    /// The record that this one would replace.
    fn present(&self, record: &Record) -> Option<Record> {
        match record {
            Record::Cluster(it) => self.cluster(it.id).cloned().map(Record::Cluster),
            Record::Account(it) => self.account(&it.name).cloned().map(Record::Account),
            Record::User(it) => self.user(&it.name).cloned().map(Record::User),
            Record::Association(it) => self.association(it.id).cloned().map(Record::Association),
            Record::Qos(it) => self.qos(it.id).cloned().map(Record::Qos),
            Record::Resource(it) => self.resource(&it.full_name()).cloned().map(Record::Resource),
            Record::Wckey(it) => {
                self.wckeys.get(&(it.user.clone(), it.cluster, it.name.clone())).cloned().map(Record::Wckey)
            }
        }
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Record> {
        self.deleted.iter()
    }
}
