//! The events that change the accounts, and how they are applied.

use drover_model::accounts::{
    Account, AdminLevel, Association, AssociationId, Cluster, ClusterId, Qos, QosId, QosList, ROOT, Record, ResourceId,
    Tres, TresId, User, WckeyId,
};
use drover_model::config::Config;
use drover_model::{Shared, Text, Uid};
use minicbor::{Decode, Encode};

use super::{Accounts, Place};

/// How many deleted records are remembered.
const MOST_DELETED: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum AccountsChange {
    /// Adds a record, or replaces the one with its id or name.
    #[n(0)]
    Put(#[n(0)] Record),
    #[n(1)]
    Removed(#[n(0)] Record),
    /// A removed record is kept for `WithDeleted`.
    #[n(2)]
    Remembered(#[n(0)] Record),
    /// Forgets every record, ahead of those of a snapshot.
    #[n(3)]
    Cleared(#[n(0)] LastIds, #[n(1)] Shared<Vec<Tres>>),
}

/// The highest ids that have been given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct LastIds {
    #[n(0)]
    pub cluster: ClusterId,
    #[n(1)]
    pub association: AssociationId,
    #[n(2)]
    pub qos: QosId,
    #[n(3)]
    pub wckey: WckeyId,
    #[n(4)]
    #[cbor(default)]
    pub resource: ResourceId,
}

/// What a new cluster has: the root account, its user root, and one QOS.
impl Default for Accounts {
    fn default() -> Accounts {
        let built_in = TresId::BUILT_IN.iter().zip(1..).map(|(&name, id)| Tres { id: TresId(id), name: name.into() });
        let mut accounts = Accounts::empty(LastIds::default(), Shared::new(built_in.collect()), 0);
        let (name, description) = (Text::from(ROOT), "default root account".into());
        let normal =
            Qos { id: QosId(1), name: Qos::NORMAL.into(), description: "Normal QOS default".into(), ..Qos::default() };
        let qos = QosList { only: Some(vec![normal.id]), ..QosList::default() };
        let top = Association { id: AssociationId::ROOT, account: name.clone(), ..Association::default() };
        let own = Association {
            id: AssociationId(2),
            parent: Some(top.id),
            user: Some(name.clone()),
            default: true,
            ..top.clone()
        };
        let account = Account { name: name.clone(), description, organization: name.clone(), ..Account::default() };
        let user = User { name, uid: Some(Uid::ROOT), level: AdminLevel::Administrator, ..User::default() };
        for record in [
            Record::Cluster(Shared::default()),
            Record::Qos(normal.into()),
            Record::Account(account.into()),
            Record::User(user.into()),
            Record::Association(Association { qos, ..top }.into()),
            Record::Association(own.into()),
        ] {
            accounts.put(&record);
        }
        accounts
    }
}

impl Accounts {
    fn empty(last: LastIds, tres: Shared<Vec<Tres>>, revision: u64) -> Accounts {
        Accounts {
            clusters: Default::default(),
            accounts: Default::default(),
            users: Default::default(),
            associations: Default::default(),
            qos: Default::default(),
            wckeys: Default::default(),
            resources: Default::default(),
            deleted: Default::default(),
            by_place: Default::default(),
            children: Default::default(),
            qos_names: Default::default(),
            uids: Default::default(),
            self_governing: Default::default(),
            tres,
            last,
            revision,
            stamp: Default::default(),
        }
    }

    pub(crate) fn apply(&mut self, change: &AccountsChange) {
        (self.revision, self.stamp) = (self.revision + 1, Default::default());
        match change {
            AccountsChange::Put(record) => self.put(record),
            AccountsChange::Removed(record) => self.remove(record),
            AccountsChange::Remembered(record) => {
                self.deleted.push_back(record.clone());
                if self.deleted.len() > MOST_DELETED {
                    self.deleted.pop_front();
                }
            }
            AccountsChange::Cleared(last, tres) => *self = Accounts::empty(*last, tres.clone(), self.revision),
        }
    }

    /// Takes the cluster's name, and gives each newly tracked resource an id.
    pub(crate) fn configure(&mut self, config: &Config) {
        (self.revision, self.stamp) = (self.revision + 1, Default::default());
        if let Some(local) = self.clusters.get(&ClusterId::LOCAL) {
            let name = config.cluster_name.to_lowercase().into();
            self.put(&Record::Cluster(Cluster { name, ..Cluster::clone(local) }.into()));
        }
        for name in &config.accounting.tracked {
            if self.tres_named(name).is_none() {
                let id = TresId(self.tres.last().map_or(0, |last| last.id.0 + 1)).max(TresId::FIRST_TRACKED);
                self.tres.edit().push(Tres { id, name: name.clone() });
            }
        }
    }

    /// The changes that make any other value into this one.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = AccountsChange> + '_ {
        let records = (self.clusters().cloned().map(Record::Cluster))
            .chain(self.all_qos().cloned().map(Record::Qos))
            .chain(self.accounts().cloned().map(Record::Account))
            .chain(self.users().cloned().map(Record::User))
            .chain(self.associations().cloned().map(Record::Association))
            .chain(self.wckeys().cloned().map(Record::Wckey))
            .chain(self.resources().cloned().map(Record::Resource));
        std::iter::once(AccountsChange::Cleared(self.last, self.tres.clone()))
            .chain(records.map(AccountsChange::Put))
            .chain(self.deleted().cloned().map(AccountsChange::Remembered))
    }

    fn put(&mut self, record: &Record) {
        self.remove(record);
        match record.clone() {
            Record::Cluster(cluster) => {
                self.last.cluster = self.last.cluster.max(cluster.id);
                self.clusters.insert(cluster.id, cluster);
            }
            Record::Account(account) => {
                self.self_governing.extend(account.users_coordinate.then(|| account.name.clone()));
                self.accounts.insert(account.name.clone(), account);
            }
            Record::User(user) => {
                self.uids.extend(user.uid.map(|uid| (uid, user.name.clone())));
                self.users.insert(user.name.clone(), user);
            }
            Record::Association(new) => {
                self.last.association = self.last.association.max(new.id);
                self.by_place.insert(place(&new), new.id);
                self.children.extend(new.parent.map(|parent| (parent, new.id)));
                self.associations.insert(new.id, new);
            }
            Record::Qos(qos) => {
                self.last.qos = self.last.qos.max(qos.id);
                self.qos_names.insert(qos.name.clone(), qos.id);
                self.qos.insert(qos.id, qos);
            }
            Record::Resource(resource) => {
                self.last.resource = self.last.resource.max(resource.id);
                self.resources.insert(resource.full_name(), resource);
            }
            Record::Wckey(wckey) => {
                self.last.wckey = self.last.wckey.max(wckey.id);
                self.wckeys.insert((wckey.user.clone(), wckey.cluster, wckey.name.clone()), wckey);
            }
        }
    }

    fn remove(&mut self, record: &Record) {
        match record {
            Record::Cluster(cluster) => _ = self.clusters.remove(&cluster.id),
            Record::Account(account) => {
                self.self_governing.remove(&account.name);
                self.accounts.remove(&account.name);
            }
            Record::User(user) => {
                let uid = self.users.remove(&user.name).and_then(|old| old.uid);
                if let Some(uid) = uid.filter(|uid| self.uids.get(uid) == Some(&user.name)) {
                    self.uids.remove(&uid);
                }
            }
            Record::Association(association) => {
                let Some(old) = self.associations.remove(&association.id) else { return };
                self.by_place.remove(&place(&old));
                old.parent.map(|parent| self.children.remove(&(parent, old.id)));
            }
            Record::Qos(qos) => _ = self.qos.remove(&qos.id).map(|old| self.qos_names.remove(&old.name)),
            Record::Resource(resource) => _ = self.resources.remove(&resource.full_name()),
            Record::Wckey(wckey) => _ = self.wckeys.remove(&(wckey.user.clone(), wckey.cluster, wckey.name.clone())),
        }
    }
}

fn place(association: &Association) -> Place {
    let Association { user, cluster, account, partition, .. } = association.clone();
    (user.unwrap_or_default(), cluster, account, partition.unwrap_or_default())
}
