//! The listings of `sacctmgr`: which records a query picks, and which of them `PrivateData` lets the caller see.

mod fields;
mod journal;

use std::cell::OnceCell;
use std::collections::HashMap;

use drover_cluster::{Accounts, Selection};
pub use drover_cluster::{Key, Term, Words, shortens, unquoted};
use drover_model::accounts::{
    Account, AccountsQuery, Association, Cluster, ClusterId, Entity, Limits, Qos, ROOT, Record, Resource, Tres, User,
    Wckey,
};
use drover_model::history::Note;
use drover_model::{Refusal, Shared, Text};
use drover_wire::listing::Listing;
use itertools::Itertools;

pub use self::fields::FIELDS;
pub use self::journal::JOURNAL_FIELDS;
use crate::Scene;
use crate::answer::{self, Sink};

/// What a listing needs that the state does not hold.
#[derive(Clone, Copy)]
pub struct Beyond<'a> {
    /// The history's, for events, transactions and reservations.
    pub notes: &'a [Shared<Note>],
    /// Whether the user directory knows the name, for problems.
    pub is_known: &'a dyn Fn(&str) -> bool,
}

impl Beyond<'_> {
    pub const NOTHING: Beyond<'static> = Beyond { notes: &[], is_known: &|_| true };
}

struct Context<'a> {
    scene: &'a Scene<'a>,
    accounts: &'a Accounts,
    picked: Selection<'a>,
    /// The caller's name in the records.
    me: Text,
    /// Each coordinator with an account that they were given.
    posts: OnceCell<Vec<(&'a Text, &'a Text)>>,
}

/// One record, with those that it is listed along with. A field of a record that the row lacks is unset.
#[derive(Clone)]
pub struct Row<'a> {
    context: &'a Context<'a>,
    cluster: Option<&'a Cluster>,
    account: Option<&'a Account>,
    user: Option<&'a User>,
    association: Option<&'a Association>,
    qos: Option<&'a Qos>,
    wckey: Option<&'a Wckey>,
    tres: Option<&'a Tres>,
    resource: Option<&'a Resource>,
    /// A cluster, with its part of the resource.
    part: Option<(ClusterId, u32)>,
    problem: Option<&'static str>,
    /// The QOS's, or the association's with those that it inherits.
    limits: Limits,
    depth: usize,
    deleted: bool,
}

pub fn list(
    scene: &Scene<'_>,
    query: &AccountsQuery,
    listing: &Listing,
    beyond: Beyond<'_>,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let accounts = scene.state.accounts();
    let picked = Selection::new(accounts, query.entity, Words::read_all(&query.words, query.entity)?)?;
    let context = Context { scene, accounts, picked, me: scene.user.to_lowercase().into(), posts: OnceCell::new() };
    let rows = match query.entity {
        Entity::Cluster => context.clusters(),
        Entity::Account | Entity::Coordinator => context.accounts(),
        Entity::User => context.users(),
        Entity::Association => context.associations(),
        Entity::Qos => context.qos(),
        Entity::Wckey => context.wckeys(),
        Entity::Resource => context.resources(),
        Entity::Tres => context.tres(),
        Entity::Problem => context.problems(beyond.is_known)?,
        Entity::Event | Entity::Transaction | Entity::Reservation => {
            return journal::list(scene, query, &context.picked, beyond.notes, listing, sink);
        }
    };
    answer::send(&rows, &FIELDS, listing, sink)
}

/// The live records of one kind, then the deleted ones if they are asked for, each with whether it is deleted.
macro_rules! with_deleted {
    ($context:expr, $live:expr, $kind:path) => {{
        let wanted = $context.has(Key::WithDeleted).then(|| $context.accounts.deleted()).into_iter().flatten();
        let deleted = wanted.filter_map(|record| if let $kind(it) = record { Some((&**it, true)) } else { None });
        $live.map(|it| (&**it, false)).chain(deleted)
    }};
}

impl<'a> Context<'a> {
    fn has(&self, option: Key) -> bool {
        self.picked.options.has(option)
    }

    fn inherits(&self) -> bool {
        !self.has(Key::WithoutInherited) && !self.has(Key::WithoutParent)
    }

    fn private(&self) -> drover_model::config::PrivateData {
        if self.scene.is_operator() { Default::default() } else { self.scene.state.config().controller.private }
    }

    fn coordinates(&self, account: &Text) -> bool {
        self.scene.state.is_coordinator(self.scene.caller, Some(account))
    }

    fn may_see_user(&self, name: &Text) -> bool {
        !self.private().users || *name == self.me
    }

    fn shows(&self, own: &Association) -> bool {
        let is_open =
            own.user.as_ref().map_or(!self.private().users && !self.private().accounts, |it| self.may_see_user(it));
        self.picked.picks_association(own) && (is_open || self.coordinates(&own.account))
    }

    fn row(&'a self, deleted: bool) -> Row<'a> {
        let (cluster, account, user, association, qos, wckey, tres, resource, part, problem, limits) =
            Default::default();
        Row {
            context: self,
            cluster,
            account,
            user,
            association,
            qos,
            wckey,
            tres,
            resource,
            part,
            problem,
            limits,
            depth: 0,
            deleted,
        }
    }

    /// A row for each association that is shown, or else the row as it is.
    fn with_associations(
        &self,
        row: Row<'a>,
        live: impl Iterator<Item = &'a Shared<Association>>,
        gone: Option<&Vec<&'a Association>>,
    ) -> Vec<Row<'a>> {
        let live = live.filter(|_| !row.deleted).map(|own| (&**own, false));
        let all = live.chain(gone.into_iter().flatten().map(|&own| (own, true)));
        let shown = self.has(Key::WithAssoc).then_some(all).into_iter().flatten().filter(|(own, _)| self.shows(own));
        let rows = shown.map(|(own, deleted)| Row { deleted, ..row.clone() }.with(own)).collect_vec();
        if rows.is_empty() { vec![row] } else { rows }
    }

    /// The deleted associations, if they are asked for, by the name of their user or their account.
    fn gone_by(&self, name: fn(&Association) -> Option<&Text>) -> HashMap<&'a Text, Vec<&'a Association>> {
        let gone = with_deleted!(self, std::iter::empty::<&Shared<Association>>(), Record::Association);
        gone.filter_map(|(own, _)| Some((name(own)?, own))).into_group_map()
    }

    /// With `WithAssoc`, the conditions on associations pick among a record's. Without, they pick the records.
    fn has_picked(&self, own_keys: &[Key], mut all: impl Iterator<Item = &'a Shared<Association>>) -> bool {
        self.has(Key::WithAssoc) || !self.picked.goes_beyond(own_keys) || all.any(|own| self.shows(own))
    }

    fn top(&self, cluster: ClusterId, account: &Text) -> Option<&'a Shared<Association>> {
        self.accounts.find(cluster, account, None, None)
    }

    fn clusters(&'a self) -> Vec<Row<'a>> {
        let all = with_deleted!(self, self.accounts.clusters(), Record::Cluster);
        let picked = all.filter(|(it, _)| self.picked.picks_cluster(it)).sorted_by_key(|(it, _)| &it.name);
        let rows = picked.filter_map(|(cluster, deleted)| {
            let row = Row { cluster: Some(cluster), ..self.row(deleted) };
            match self.top(cluster.id, &ROOT.into()) {
                Some(top) => self.picked.picks_association(top).then(|| row.with(top)),
                None => Some(row),
            }
        });
        rows.collect()
    }

    fn accounts(&'a self) -> Vec<Row<'a>> {
        let is_shown =
            |it: &Account| self.picked.picks_account(it) && (!self.private().accounts || self.coordinates(&it.name));
        let all = with_deleted!(self, self.accounts.accounts(), Record::Account).filter(|(it, _)| is_shown(it));
        let gone = self.gone_by(|own| Some(&own.account));
        let rows = all.sorted_by_key(|(it, _)| &it.name).flat_map(|(account, deleted)| {
            let tops = self.accounts.clusters().filter_map(|cluster| self.top(cluster.id, &account.name));
            let users = |top: &Association| self.accounts.children(top.id).filter(|it| it.user.is_some());
            let family =
                tops.flat_map(|top| [top].into_iter().chain(users(top).sorted_by_key(|it| (&it.user, &it.partition))));
            let (family, row) = (family.collect_vec(), Row { account: Some(account), ..self.row(deleted) });
            let own_keys = [Key::Account, Key::Description, Key::Organization, Key::Flags, Key::Cluster];
            if self.has_picked(&own_keys, family.iter().copied()) {
                self.with_associations(row, family.into_iter(), gone.get(&account.name))
            } else {
                Vec::new()
            }
        });
        rows.collect()
    }

    fn users(&'a self) -> Vec<Row<'a>> {
        let all = with_deleted!(self, self.picked.users().into_iter(), Record::User);
        let shown = all.filter(|(it, _)| self.may_see_user(&it.name) && self.picked.picks_user(it));
        let own_keys = [Key::User, Key::AdminLevel, Key::DefaultAccount, Key::DefaultWckey, Key::Wckey, Key::Cluster];
        let shown = shown.filter(|(it, _)| self.has_picked(&own_keys, self.accounts.associations_of(&it.name)));
        let gone = self.gone_by(|own| own.user.as_ref());
        let rows = shown.sorted_by_key(|(it, _)| &it.name).flat_map(|(user, deleted)| {
            self.with_associations(
                Row { user: Some(user), ..self.row(deleted) },
                self.accounts.associations_of(&user.name),
                gone.get(&user.name),
            )
        });
        rows.collect()
    }

    /// Each cluster's, parents first.
    fn tree(&self) -> impl Iterator<Item = (usize, &'a Shared<Association>)> {
        let tops = self.accounts.clusters().sorted_by_key(|it| &it.name).filter_map(|it| self.top(it.id, &ROOT.into()));
        // The empty name picks the accounts' own.
        let users = self.picked.values(Key::User).filter(|users| !users.contains(""));
        tops.flat_map(move |top| match users {
            Some(users) => self.accounts.subtree_of_users(top.id, users),
            None => self.accounts.subtree(top.id),
        })
    }

    fn associations(&'a self) -> Vec<Row<'a>> {
        let all =
            with_deleted!(self, self.tree().map(|(_, own)| own), Record::Association).filter(|(it, _)| self.shows(it));
        // In a tree, an association is indented by one for each of its parents that is listed.
        let mut depths = std::collections::BTreeMap::new();
        let rows = all.map(|(own, deleted)| {
            let depth = own.parent.and_then(|parent| depths.get(&parent)).map_or(0, |above| above + 1);
            depths.extend((self.has(Key::Tree) && own.user.is_none()).then_some((own.id, depth)));
            Row { depth, ..self.row(deleted).with(own) }
        });
        rows.collect()
    }

    fn qos(&'a self) -> Vec<Row<'a>> {
        let all = with_deleted!(self, self.accounts.all_qos(), Record::Qos).filter(|(it, _)| self.picked.picks_qos(it));
        all.map(|(qos, deleted)| Row { qos: Some(qos), limits: qos.limits.clone(), ..self.row(deleted) }).collect()
    }

    fn wckeys(&'a self) -> Vec<Row<'a>> {
        let all = with_deleted!(self, self.accounts.wckeys(), Record::Wckey);
        let shown = all.filter(|(it, _)| self.may_see_user(&it.user) && self.picked.picks_wckey(it));
        let rows = shown.sorted_by_key(|(it, _)| (it.cluster, &it.name, &it.user));
        rows.map(|(wckey, deleted)| Row { wckey: Some(wckey), ..self.row(deleted) }).collect()
    }

    fn resources(&'a self) -> Vec<Row<'a>> {
        let all = with_deleted!(self, self.accounts.resources(), Record::Resource);
        let picked = all.filter(|(it, _)| self.picked.picks_resource(it)).sorted_by_key(|(it, _)| it.id);
        let rows = picked.flat_map(|(resource, deleted)| {
            let row = Row { resource: Some(resource), ..self.row(deleted) };
            if !self.has(Key::WithClusters) {
                return vec![row];
            }
            let parts = resource.allowed.iter().filter(|(id, _)| self.picked.admits_cluster(**id));
            parts.map(|(&id, &allowed)| Row { part: Some((id, allowed)), ..row.clone() }).collect()
        });
        rows.collect()
    }

    fn tres(&'a self) -> Vec<Row<'a>> {
        let is_picked = |tres: &&Tres| {
            let ((kind, name), picked) = (tres.kind_and_name(), &self.picked);
            picked.admits(Key::Type, kind) && picked.admits(Key::Name, name) && picked.admits_any(Key::Id, || [tres.id])
        };
        self.accounts.tres().iter().filter(is_picked).map(|tres| Row { tres: Some(tres), ..self.row(false) }).collect()
    }

    fn problems(&'a self, is_known: &dyn Fn(&str) -> bool) -> Result<Vec<Row<'a>>, Refusal> {
        self.scene.state.require_operator(self.scene.caller, "list problems")?;
        let accounts = self.accounts;
        let row = |problem| Row { problem: Some(problem), ..self.row(false) };
        let is_empty = |own: &Association| own.user.is_none() && accounts.children(own.id).all(|it| it.user.is_none());
        let empty = self.tree().filter(|(_, own)| is_empty(own) && self.shows(own));
        let users = self.picked.users().into_iter().filter_map(|user| {
            let problem = match accounts.associations_of(&user.name).next() {
                _ if !is_known(&user.name) => "User does not have a uid",
                None => "User has no Associations",
                Some(_) => return None,
            };
            Some(Row { user: Some(user), ..row(problem) })
        });
        Ok(empty.map(|(_, own)| row("Account has no users").with(own)).chain(users).collect())
    }
}

impl<'a> Row<'a> {
    fn with(self, own: &'a Association) -> Row<'a> {
        let inherits = self.context.inherits() && !self.deleted;
        let limits = if inherits { self.context.accounts.limits_of(own.id) } else { own.limits.clone() };
        Row { association: Some(own), limits, ..self }
    }
}
