//! The records that the conditions of a `sacctmgr` command pick.

use std::collections::BTreeSet;

use drover_model::accounts::{
    Account, AdminLevel, Association, Cluster, ClusterId, Entity, Qos, Resource, User, Wckey,
};
use drover_model::{Refusal, Shared, Text};

use super::Accounts;
use super::settings::{admin_level, set_account, set_cluster};
use super::words::{Key, Term, Words};

pub struct Selection<'a> {
    accounts: &'a Accounts,
    /// The values that each key allows, in lower case. The empty one stands for no value.
    allowed: Vec<(Key, BTreeSet<Text>)>,
    /// The other conditions, each of which holds if setting it would change nothing.
    settings: Vec<Term<'a>>,
    pub options: Words<'a>,
}

/// The keys whose conditions are lists of names.
fn is_listed(key: Key, entity: Entity) -> bool {
    use Key::*;
    let of_association = matches!(key, Cluster | Account | User | Partition | Parent | Id | Qos | DefaultQos);
    match entity {
        Entity::Cluster => matches!(key, Cluster | Qos | DefaultQos | Rpc),
        Entity::Account => of_association || matches!(key, Description | Organization),
        Entity::User => of_association || matches!(key, DefaultAccount | DefaultWckey | Wckey | AdminLevel),
        Entity::Association | Entity::Problem | Entity::Coordinator => of_association,
        Entity::Qos => matches!(key, Name | Id | Description),
        Entity::Wckey => matches!(key, Wckey | User | Cluster | Id),
        Entity::Resource => matches!(key, Name | Id | Server | ServerType | Type | Description | Cluster),
        Entity::Tres => matches!(key, Type | Name | Id),
        Entity::Event => matches!(key, Cluster | Event | Nodes | Reason | State | User | CondFlags),
        Entity::Transaction => matches!(key, Cluster | Account | User | Action | Actor),
        Entity::Reservation => matches!(key, Cluster | Name | Id | Nodes),
    }
}

impl<'a> Selection<'a> {
    pub fn new(accounts: &'a Accounts, entity: Entity, mut terms: Words<'a>) -> Result<Selection<'a>, Refusal> {
        let options = terms.take(Key::is_option);
        let mut allowed: Vec<(Key, BTreeSet<Text>)> = Vec::new();
        for term in terms.take(|key| is_listed(key, entity)).0 {
            let mut values: BTreeSet<Text> = match term.key {
                Key::AdminLevel => [admin_level(&term)?.name().to_lowercase().into()].into(),
                Key::Nodes => {
                    let nodes = drover_model::hostlist::expand(term.value).map_err(|bad| term.invalid(bad.remedy))?;
                    nodes.iter().map(|node| node.to_lowercase().into()).collect()
                }
                _ => term.items().map(|item| item.to_lowercase().into()).collect(),
            };
            values.extend(values.is_empty().then(Text::default));
            match allowed.iter_mut().find(|(key, _)| *key == term.key) {
                Some((_, earlier)) => earlier.append(&mut values),
                None => allowed.push((term.key, values)),
            }
        }
        for term in &terms.0 {
            match entity {
                Entity::Qos => accounts.set_qos(&mut Qos::default(), term),
                Entity::Account if term.key == Key::Flags => set_account(&mut Account::default(), term),
                Entity::Cluster if !term.key.is_of_association() => set_cluster(&mut Cluster::default(), term),
                Entity::Cluster | Entity::Account | Entity::User | Entity::Association => {
                    accounts.set_association(&mut Association::default(), term)
                }
                Entity::Event if matches!(term.key.heading(), "MaxCPUs" | "MinCPUs") => {
                    term.value.parse::<u64>().map(drop).map_err(|_| term.invalid("write a whole number"))
                }
                _ => Err(term.out_of_place()),
            }?;
        }
        Ok(Selection { accounts, allowed, settings: terms.0, options })
    }

    /// Whether it has no condition.
    pub fn is_open(&self) -> bool {
        self.allowed.is_empty() && self.settings.is_empty()
    }

    /// Whether it has a condition on anything but these keys.
    pub fn goes_beyond(&self, keys: &[Key]) -> bool {
        let all = self.allowed.iter().map(|(key, _)| *key).chain(self.settings.iter().map(|term| term.key));
        all.into_iter().any(|key| !keys.contains(&key))
    }

    pub fn settings(&self) -> &[Term<'a>] {
        &self.settings
    }

    pub fn values(&self, key: Key) -> Option<&BTreeSet<Text>> {
        self.allowed.iter().find(|(own, _)| *own == key).map(|(_, values)| values)
    }

    pub fn admits(&self, key: Key, value: &str) -> bool {
        self.admits_any(key, || [value])
    }

    /// `values` is called only if there is a condition on the key.
    pub fn admits_any<I: IntoIterator<Item: ToString>>(&self, key: Key, values: impl FnOnce() -> I) -> bool {
        let is_among = |allowed: &BTreeSet<Text>| {
            values().into_iter().any(|value| allowed.contains(&*value.to_string().to_lowercase()))
        };
        self.values(key).is_none_or(is_among)
    }

    pub fn admits_cluster(&self, id: ClusterId) -> bool {
        self.admits_any(Key::Cluster, || self.accounts.cluster(id).map(|cluster| &cluster.name))
    }

    /// Whether the conditions on the keys that `mine` picks would each leave the record as it is.
    fn agrees<T: Clone + PartialEq>(
        &self,
        record: &T,
        mine: impl Fn(Key) -> bool,
        set: impl Fn(&mut T, &Term<'_>) -> Result<(), Refusal>,
    ) -> bool {
        self.settings.iter().filter(|term| mine(term.key)).all(|term| {
            let mut changed = record.clone();
            let is_list = matches!(term.key, Key::Flags | Key::Preempt | Key::Features);
            let sign = term.sign.or((is_list && !term.clears()).then_some('+'));
            set(&mut changed, &Term { sign, ..*term }).is_ok() && changed == *record
        })
    }

    pub fn picks_cluster(&self, cluster: &Cluster) -> bool {
        self.admits(Key::Cluster, &cluster.name) && self.agrees(cluster, |key| !key.is_of_association(), set_cluster)
    }

    pub fn picks_account(&self, account: &Account) -> bool {
        self.admits_account(ClusterId::LOCAL, &account.name)
            && self.admits(Key::Description, &account.description)
            && self.admits(Key::Organization, &account.organization)
            && self.agrees(account, |key| key == Key::Flags, set_account)
    }

    fn admits_account(&self, cluster: ClusterId, name: &Text) -> bool {
        let above = || {
            let own = self.accounts.find(cluster, name, None, None).into_iter();
            own.flat_map(|own| self.accounts.lineage(own.id)).map(|above| &above.account)
        };
        self.admits(Key::Account, name)
            || self.options.has(Key::WithSubAccounts) && self.admits_any(Key::Account, above)
    }

    pub fn picks_user(&self, user: &User) -> bool {
        let (accounts, name) = (self.accounts, &user.name);
        let wckeys = || accounts.wckeys_of(name);
        self.admits(Key::User, name)
            && self.admits(Key::AdminLevel, AdminLevel::name(user.level))
            && self.admits_any(Key::DefaultAccount, || [accounts.default_account(name).map_or("", |name| name)])
            && self.admits_any(Key::DefaultWckey, || wckeys().filter(|it| it.default).map(|it| &it.name))
            && self.admits_any(Key::Wckey, || wckeys().map(|it| &it.name))
    }

    pub fn picks_association(&self, own: &Association) -> bool {
        let accounts = self.accounts;
        let parent =
            || own.parent.filter(|_| own.user.is_none()).and_then(|id| Some(&accounts.association(id)?.account));
        self.admits(Key::User, own.user.as_deref().unwrap_or_default())
            && self.admits_account(own.cluster, &own.account)
            && self.admits(Key::Partition, own.partition.as_deref().unwrap_or_default())
            && self.admits_cluster(own.cluster)
            && self.admits_any(Key::Parent, parent)
            && self.admits_any(Key::Id, || [own.id])
            && self.admits_any(Key::Qos, || accounts.allowed_qos(own.id).map(|qos| &qos.name))
            && self.admits_any(Key::DefaultQos, || accounts.default_qos_of(own.id).map(|qos| &qos.name))
            && (own.default || !self.options.has(Key::OnlyDefaults))
            && self.agrees(own, Key::is_of_association, |own, term| accounts.set_association(own, term))
    }

    pub fn picks_qos(&self, qos: &Qos) -> bool {
        self.admits(Key::Name, &qos.name)
            && self.admits_any(Key::Id, || [qos.id])
            && self.admits(Key::Description, &qos.description)
            && self.agrees(qos, |_| true, |qos, term| self.accounts.set_qos(qos, term))
    }

    pub fn picks_resource(&self, resource: &Resource) -> bool {
        self.admits(Key::Name, &resource.name)
            && self.admits_any(Key::Id, || [resource.id])
            && self.admits(Key::Server, &resource.server)
            && self.admits(Key::ServerType, &resource.server_type)
            && self.admits(Key::Type, "license")
            && self.admits(Key::Description, &resource.description)
            && (self.values(Key::Cluster).is_none() || resource.allowed.keys().any(|&id| self.admits_cluster(id)))
    }

    pub fn picks_wckey(&self, wckey: &Wckey) -> bool {
        self.admits(Key::Wckey, &wckey.name)
            && self.admits(Key::User, &wckey.user)
            && self.admits_cluster(wckey.cluster)
            && self.admits_any(Key::Id, || [wckey.id])
    }

    /// By name. A command that names its users does not look at the others.
    pub fn users(&self) -> Vec<&'a Shared<User>> {
        let candidates: Vec<_> = match self.values(Key::User) {
            Some(names) => names.iter().filter_map(|name| self.accounts.user(name)).collect(),
            None => self.accounts.users().collect(),
        };
        candidates.into_iter().filter(|user| self.picks_user(user)).collect()
    }
}
