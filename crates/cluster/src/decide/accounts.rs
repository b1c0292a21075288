//! Commits the edits of `sacctmgr`, and keeps the nodes' events up to date.

use std::collections::BTreeSet;

use drover_model::accounts::{Edit, Outage, Record, Summary, TresId, User};
use drover_model::allocation::Allocation;
use drover_model::history::{Entry, Note};
use drover_model::{Code, Digest, JobId, NodeIndex, Refusal, Text, Uid};

use super::Decision;
use crate::accounts::lower;
use crate::{AccountsChange, Actor, Change, Event, Holder, Plan};

impl Decision<'_> {
    /// `confirmed` is the digest of the summary that the actor has agreed to.
    pub fn edit_accounts(&mut self, edit: &Edit, actor: &Actor, confirmed: Option<Digest>) -> Result<Summary, Refusal> {
        self.carry_out(self.plan_edit(edit, actor, self.now)?, confirmed)
    }

    /// For a plan that [`Plan::holds_for`] this state.
    pub fn carry_out(&mut self, plan: Plan, confirmed: Option<Digest>) -> Result<Summary, Refusal> {
        if confirmed.is_some_and(|digest| digest != Digest::of(plan.summary.text.as_bytes())) {
            return Err(
                Code::BadRequest.because("the accounts have changed since you were asked; run the command again")
            );
        }
        plan.changes.into_iter().for_each(|change| self.emit(Event::Accounts(change)));
        plan.fresh_associations.into_iter().for_each(|id| self.set_usage(Holder::Association(id), &[]));
        for (id, raw) in plan.qos_usage {
            let Some(name) = self.accounts.qos(id).map(|qos| qos.name.clone()) else { continue };
            self.set_usage(Holder::Qos(name), &[(TresId::BILLING, raw)]);
        }
        let notes = plan.transactions.into_iter().map(|done| Entry::Note(Note::Transaction(done).into()));
        self.add_history(notes.collect(), &|_| None);
        Ok(plan.summary)
    }

    /// Takes what the user directory said of each name.
    pub fn bind_users(&mut self, found: Vec<(Text, Option<Uid>)>) {
        for (name, uid) in found {
            if let Some(user) = self.accounts.user(&name).filter(|user| user.uid != uid) {
                let user = User { uid, ..User::clone(user) };
                self.emit(Event::Accounts(AccountsChange::Put(Record::User(user.into()))));
            }
        }
    }

    /// A job that starts is charged to the association that its owner now has in its partition.
    pub(super) fn charge_start(&mut self, id: JobId, allocation: &Allocation) {
        let Some(job) = self.job(id) else { return };
        let (demand, user) = (&job.spec.demand, lower(&job.owner.user));
        let account = demand.account.as_ref().or_else(|| self.accounts.default_account(&user));
        let own = account.and_then(|account| self.accounts.association_for(&user, account, &allocation.partition));
        if let Some(own) = own.filter(|own| Some(own.id) != demand.association) {
            let mut spec = job.spec.clone();
            let demand = spec.edit().demand.edit();
            (demand.account, demand.association) = (Some(own.account.clone()), Some(own.id));
            self.respecify(&job.clone(), spec);
        }
    }

    /// Ends and begins the events of the nodes that this decision has touched.
    pub(super) fn record_outages(&mut self) {
        let (mut nodes, mut resized) = (BTreeSet::new(), false);
        for event in self.events() {
            match event {
                Event::NodeChanged(node) => _ = nodes.insert(node.index),
                Event::Changed(_, Change::Cleared(node, _))
                    if self.node(*node).is_some_and(|it| it.drain.is_some()) =>
                {
                    nodes.insert(*node);
                }
                Event::Configured(_) | Event::PartitionsChanged(_) => resized = true,
                Event::Accounts(
                    AccountsChange::Put(Record::Resource(_)) | AccountsChange::Removed(Record::Resource(_)),
                ) => resized = true,
                _ => {}
            }
        }
        if resized {
            self.renew_outage(None, Some(self.cluster_outage(self.now)));
        }
        for index in nodes {
            self.renew_outage(Some(index), self.node(index).and_then(|node| self.node_outage(node, self.now)));
        }
    }

    fn renew_outage(&mut self, node: Option<NodeIndex>, new: Option<Outage>) {
        let open = self.outages.get(&node).map(|open| Outage { start: self.now, ..Outage::clone(open) });
        if open != new {
            self.emit(Event::Outage { node, at: self.now, next: new.map(Into::into) });
        }
    }
}
