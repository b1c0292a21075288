//! Works out what an edit of `sacctmgr` changes, on a copy of the accounts, so that all of it is done or nothing.

mod accounts;
mod checks;
mod clusters;
mod load;
mod permission;
mod qos;
mod resources;
mod standing;
mod summary;
mod transactions;
mod users;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use drover_model::accounts::{
    AdminLevel, Association, AssociationId, ClusterId, Edit, Entity, QosId, Record, Summary, Transaction,
};
use drover_model::{Code, Refusal, Seconds, Shared, Text, Timestamp, Uid};
use itertools::Itertools;

use super::selection::Selection;
use super::words::{Key, Term, Words};
use super::{Accounts, AccountsChange};
use crate::State;

/// A record that is removed younger than this, and has had no job, was a slip, and is not kept for `WithDeleted`.
const SLIP: Seconds = Seconds(24 * 3600);
/// Of the records that one command may change.
const MOST_CHANGES: usize = 500_000;
/// Of the records that one refusal names.
const MOST_NAMED: usize = 20;

#[derive(Clone, Debug)]
pub struct Actor {
    pub uid: Uid,
    pub name: Text,
}

#[derive(Default)]
pub struct Plan {
    pub summary: Summary,
    /// That of the accounts which it was made from.
    stamp: Arc<()>,
    pub(crate) changes: Vec<AccountsChange>,
    pub(crate) transactions: Vec<Transaction>,
    /// `RawUsage=0`.
    pub(crate) fresh_associations: Vec<AssociationId>,
    pub(crate) qos_usage: Vec<(QosId, u64)>,
}

impl Plan {
    /// Whether it can be carried out as it is. One that removes records also rests on the jobs, which may have changed.
    pub fn holds_for(&self, state: &State) -> bool {
        Arc::ptr_eq(&self.stamp, &state.accounts.stamp) && !self.removes()
    }

    fn removes(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, AccountsChange::Removed(_)))
    }
}

struct Editor<'a> {
    state: &'a State,
    /// As they stood before the edit. Conditions and rights go by these.
    before: &'a Accounts,
    accounts: Accounts,
    actor: &'a Actor,
    level: AdminLevel,
    now: Timestamp,
    plan: Plan,
    /// The associations and QOS that jobs have.
    used: OnceCell<(BTreeSet<AssociationId>, BTreeSet<&'a Text>)>,
}

impl State {
    pub fn plan_edit(&self, edit: &Edit, actor: &Actor, now: Timestamp) -> Result<Plan, Refusal> {
        let (before, level) = (&self.accounts, self.admin_level(actor.uid));
        let (plan, used) = (Plan { stamp: before.stamp.clone(), ..Plan::default() }, OnceCell::new());
        let mut editor = Editor { state: self, before, accounts: before.clone(), actor, level, now, plan, used };
        match edit {
            Edit::Add(entity, words) => editor.add(*entity, Words::read_all(words, *entity)?),
            Edit::Modify(entity, words) => {
                let (conditions, settings) = Words::read(words, *entity)?;
                editor.modify(*entity, &Selection::new(before, *entity, conditions)?, settings)
            }
            Edit::Delete(entity, words) => editor.delete(*entity, Words::read_all(words, *entity)?),
            Edit::Load(file, words) => editor.load(file, words),
        }?;
        editor.check_default_qos()?;
        editor.check_unused()?;
        Ok(editor.plan)
    }
}

fn refuse<T>(why: impl ToString) -> Result<T, Refusal> {
    Err(Code::BadRequest.because(why))
}

/// A refusal that lists what is in the way, if anything is.
fn refuse_for(why: &str, lines: impl Iterator<Item = String>, remedy: &str) -> Result<(), Refusal> {
    let lines = lines.take(MOST_NAMED).map(|line| format!("\n  {}", line.trim_end())).join("");
    if lines.is_empty() { Ok(()) } else { refuse(format!("{why}{lines}\n {remedy}")) }
}

impl<'a> Editor<'a> {
    fn add(&mut self, entity: Entity, terms: Words<'_>) -> Result<(), Refusal> {
        match entity {
            Entity::Cluster => self.add_clusters(terms),
            Entity::Account => self.add_accounts(terms),
            Entity::User => self.add_users(terms),
            Entity::Coordinator => return self.appoint(terms, true),
            Entity::Qos => self.add_qos(terms),
            Entity::Resource => self.add_resources(terms),
            _ => refuse("No valid entity in add command: write account, cluster, coordinator, qos, resource or user"),
        }?;
        self.end(self.plan.changes.is_empty(), " Nothing new added.")
    }

    fn modify(&mut self, entity: Entity, picked: &Selection<'a>, settings: Words<'_>) -> Result<(), Refusal> {
        picked.options.clone().take(|key| key != Key::WithSubAccounts).finish()?;
        if settings.0.is_empty() {
            return refuse("You didn't give me anything to set; write: modify ENTITY where CONDITIONS set KEY=VALUE");
        }
        match entity {
            Entity::Cluster => self.modify_clusters(picked, settings),
            Entity::Account => self.modify_accounts(picked, settings),
            Entity::User => self.modify_users(picked, settings),
            Entity::Qos => self.modify_qos(picked, settings),
            Entity::Resource => self.modify_resources(picked, settings),
            _ => refuse("No valid entity in modify command: write account, cluster, job, qos, resource or user"),
        }?;
        self.end(self.plan.summary.text.is_empty(), "  Nothing modified")
    }

    fn delete(&mut self, entity: Entity, terms: Words<'a>) -> Result<(), Refusal> {
        if entity == Entity::Coordinator {
            self.appoint(terms, false)?;
            return self.end(self.plan.changes.is_empty(), " Nothing deleted");
        }
        let picked = Selection::new(self.before, entity, terms)?;
        picked.options.clone().take(|key| key != Key::WithSubAccounts).finish()?;
        match entity {
            _ if picked.is_open() => refuse("No conditions given to remove, not executing"),
            Entity::Cluster => self.delete_clusters(&picked),
            Entity::Account => self.delete_accounts(&picked),
            Entity::User => self.delete_users(&picked),
            Entity::Qos => self.delete_qos(&picked),
            Entity::Resource => self.delete_resources(&picked),
            _ => {
                refuse("No valid entity in delete command: write account, cluster, coordinator, qos, resource or user")
            }
        }?;
        self.end(self.plan.changes.is_empty(), " Nothing deleted")
    }

    /// Adds or replaces a record.
    fn put(&mut self, record: Record) -> Result<(), Refusal> {
        let old = self.accounts.present(&record);
        if old.as_ref() == Some(&record) {
            return Ok(());
        }
        if self.plan.changes.len() >= MOST_CHANGES {
            return refuse(format!("one command may change at most {MOST_CHANGES} records; do it in parts"));
        }
        self.note_put(old.as_ref(), &record);
        self.change(AccountsChange::Put(record));
        Ok(())
    }

    fn remove(&mut self, record: Record) {
        let Some(record) = self.accounts.present(&record) else { return };
        self.note_removal(&record);
        self.change(AccountsChange::Removed(record.clone()));
        if record.created_at() + SLIP <= self.now || self.has_had_jobs(&record) {
            self.change(AccountsChange::Remembered(record));
        }
    }

    /// As far as the jobs in memory tell.
    fn has_had_jobs(&self, record: &Record) -> bool {
        let used = self.used.get_or_init(|| {
            let jobs =
                self.state.jobs().values().map(|job| (job.spec.demand.association, job.spec.demand.qos.as_ref()));
            let (associations, qos): (BTreeSet<_>, BTreeSet<_>) = jobs.unzip();
            let above = associations.into_iter().flatten().flat_map(|id| self.before.lineage(id));
            (above.map(|own| own.id).collect(), qos.into_iter().flatten().collect())
        });
        let is_used = |own: &Shared<Association>| used.0.contains(&own.id);
        match record {
            Record::Association(own) => is_used(own),
            Record::Account(it) => self.before.find(ClusterId::LOCAL, &it.name, None, None).is_some_and(is_used),
            Record::User(user) => self.before.associations_of(&user.name).any(is_used),
            Record::Qos(qos) => used.1.contains(&qos.name),
            Record::Cluster(_) | Record::Wckey(_) | Record::Resource(_) => false,
        }
    }

    fn change(&mut self, change: AccountsChange) {
        self.accounts.apply(&change);
        self.plan.changes.push(change);
    }

    /// The clusters that `Cluster=` names, else all.
    fn take_clusters(&self, terms: &mut Words<'_>) -> Result<Vec<ClusterId>, Refusal> {
        let names = terms.take_names(Key::Cluster)?;
        let id = |name: &Text| match self.accounts.cluster_named(name) {
            Some(cluster) => Ok(cluster.id),
            None => refuse(format!("This cluster '{name}' doesn't exist; sacctmgr show cluster lists those that do")),
        };
        if names.is_empty() {
            Ok(self.accounts.clusters().map(|it| it.id).collect())
        } else {
            names.iter().map(id).collect()
        }
    }

    fn account_in(&self, cluster: ClusterId, name: &Text) -> Result<Shared<Association>, Refusal> {
        self.accounts.find(cluster, name, None, None).cloned().ok_or_else(|| {
            let cluster = self.accounts.cluster(cluster).map_or("", |it| &it.name);
            Code::BadRequest.because(format!("This account '{name}' doesn't exist on cluster {cluster}; add it first"))
        })
    }

    /// An association that is not in the tree yet.
    fn child_of(&self, parent: &Association) -> Association {
        let (id, created_at) = (AssociationId(self.accounts.last.association.0 + 1), self.now);
        let (account, cluster) = (parent.account.clone(), parent.cluster);
        Association { id, parent: Some(parent.id), cluster, account, created_at, ..Association::default() }
    }

    fn put_association(&mut self, mut own: Association, settings: &[Term<'_>]) -> Result<Shared<Association>, Refusal> {
        settings.iter().try_for_each(|term| self.accounts.set_association(&mut own, term))?;
        self.may_shape(&own)?;
        let own = Shared::new(own);
        self.put(Record::Association(own.clone()))?;
        Ok(own)
    }

    /// Sets the associations' values, or `RawUsage`.
    fn modify_associations(&mut self, all: &[Shared<Association>], mut settings: Words<'_>) -> Result<(), Refusal> {
        if let Some(term) = settings.take_one(Key::RawUsage) {
            self.require(AdminLevel::Administrator, "reset usage")?;
            if term.value != "0" {
                return Err(term.invalid("an association's can only be set to 0"));
            }
            self.plan.fresh_associations.extend(all.iter().filter(|it| it.cluster == ClusterId::LOCAL).map(|it| it.id));
        }
        settings.0.iter().try_for_each(|term| self.accounts.set_association(&mut Association::default(), term))?;
        for own in all {
            let own = self.accounts.association(own.id).unwrap_or(own);
            self.put_association(Association::clone(own), &settings.0)?;
        }
        Ok(())
    }
}
