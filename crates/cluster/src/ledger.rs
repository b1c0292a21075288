//! What the jobs of each association and QOS hold now, and what they have used.
//!
//! A job counts for its association, each account above that, its QOS and its partition's QOS. One without an
//! association counts for nothing and costs nothing here.

mod load;
mod meter;

use std::sync::Arc;

use drover_model::accounts::{AssociationId, Record, TresId};
use drover_model::job::Job;
use drover_model::priority::ResetPeriod;
use drover_model::{JobId, Text, Timestamp, Uid};
use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use minicbor::{Decode, Encode};

pub(crate) use self::load::{Entry, Load};
use self::meter::Meter;
use crate::{Accounts, AccountsChange, State};

/// Stands for wall time, of which every run holds one.
pub(crate) const WALL: TresId = TresId(0);

/// A set of jobs that are counted together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(flat)]
pub enum Holder {
    /// With all beneath it.
    #[n(0)]
    Association(#[n(0)] AssociationId),
    #[n(1)]
    Qos(#[n(0)] Text),
    /// One user's jobs in a QOS.
    #[n(2)]
    User(#[n(0)] Text, #[n(1)] Text),
    /// One account's jobs in a QOS.
    #[n(3)]
    Account(#[n(0)] Text, #[n(1)] Text),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum UsageChange {
    /// Replaces the usage of a QOS, or of an association and all beneath it, with these seconds of each resource.
    #[n(0)]
    Set(#[n(0)] Holder, #[n(1)] Timestamp, #[n(2)] Vec<(TresId, u64)>),
    /// Forgets all usage, but that of a QOS with `NoDecay`.
    #[n(1)]
    Reset(#[n(0)] Timestamp),
    /// When the present `PriorityUsageResetPeriod` ends.
    #[n(2)]
    Period(#[n(0)] Option<(ResetPeriod, Timestamp)>),
}

/// One holder's usage in a snapshot.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Reading(#[n(0)] Holder, #[n(1)] Meter);

/// The jobs that limits on accruing treat alike: by user, association and QOS.
pub(crate) type Peers = (Uid, AssociationId, Option<Text>);

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    /// Only of associations and of whole QOS.
    meters: OrdMap<Holder, Arc<Meter>>,
    pub period: Option<(ResetPeriod, Timestamp)>,

    // The rest follows from the above and from the jobs, and is never stored.
    /// The latest time of any meter, which serves where a change has no time of its own.
    pub latest: Timestamp,
    loads: Loads,
    /// With limits enforced, each partition that has a QOS. Without, only running jobs are counted.
    basis: Option<Vec<(Text, Text)>>,
    /// The eligible jobs that a limit keeps from accruing.
    pub withheld: OrdMap<Peers, OrdSet<JobId>>,
    /// Where a withheld job may now accrue, and whether that is because another has made room.
    pub stirred: OrdSet<(Peers, bool)>,
}

/// What is held at one moment. It costs nothing to keep.
#[derive(Clone, Default)]
pub struct Loads {
    by_holder: OrdMap<Holder, Arc<Load>>,
    /// Counts the times that a run has ended or changed.
    eases: u64,
}

impl Loads {
    /// The users, then the accounts, that have jobs in a QOS.
    pub fn parts_of<'a>(&'a self, qos: &'a Text) -> impl Iterator<Item = &'a Holder> {
        let is_part = move |it: &&Holder| matches!(it, Holder::User(name, _) | Holder::Account(name, _) if name == qos);
        self.by_holder.keys().filter(is_part)
    }

    /// The holders that have given something back since then.
    pub fn eased_since<'a>(&'a self, earlier: &'a Loads) -> impl Iterator<Item = &'a Holder> {
        let changes = (self.eases != earlier.eases).then(|| earlier.by_holder.diff(&self.by_holder));
        changes.into_iter().flatten().filter_map(|change| match change {
            DiffItem::Remove(holder, _) => Some(holder),
            DiffItem::Add(holder, load) | DiffItem::Update { new: (holder, load), .. } => {
                (load.eased > earlier.eases).then_some(holder)
            }
        })
    }
}

impl Accounts {
    /// The association, then each account above it.
    pub(crate) fn holders(&self, id: AssociationId) -> impl Iterator<Item = Holder> + '_ {
        self.lineage(id).map(|association| Holder::Association(association.id))
    }
}

impl Ledger {
    pub fn load(&self, holder: &Holder) -> Option<&Load> {
        self.loads.by_holder.get(holder).map(|load| &**load)
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> + '_ {
        self.meters.iter().map(|(holder, meter)| Reading(holder.clone(), Meter::clone(meter)))
    }

    pub fn restore(&mut self, Reading(holder, meter): Reading) {
        self.latest = self.latest.max(meter.at);
        self.meters.insert(holder, meter.into());
    }
}

impl State {
    pub fn loads(&self) -> &Loads {
        &self.ledger.loads
    }

    /// Applies a change to the accounts, and takes usage and counts along where it moves, renames or removes an
    /// association.
    pub(crate) fn change_accounts(&mut self, change: &AccountsChange) {
        let (mut moved, mut removed) = (None, None);
        match change {
            AccountsChange::Put(Record::Association(new)) => {
                moved = self
                    .accounts
                    .association(new.id)
                    .filter(|old| (old.parent, &old.user) != (new.parent, &new.user))
                    .map(|_| new.id);
            }
            // Whether it decays may change.
            AccountsChange::Put(Record::Qos(qos)) => self.advance(&Holder::Qos(qos.name.clone()), self.ledger.latest),
            AccountsChange::Put(Record::Resource(new)) => self.expect_resource(new, true),
            AccountsChange::Removed(Record::Resource(old)) => self.expect_resource(old, false),
            AccountsChange::Removed(Record::Association(old)) => removed = Some(Holder::Association(old.id)),
            AccountsChange::Removed(Record::Qos(old)) => removed = Some(Holder::Qos(old.name.clone())),
            _ => {}
        }
        let recounts = moved.map(Holder::Association).iter().chain(&removed).any(|it| self.ledger.load(it).is_some());
        if recounts {
            self.advance_all();
        }
        moved.inspect(|&id| self.carry(id, -1.0));
        self.accounts.apply(change);
        moved.inspect(|&id| self.carry(id, 1.0));
        // The accounts above keep what it used, so deleting a user refunds no budget.
        removed.map(|holder| self.ledger.meters.remove(&holder));
        if recounts {
            self.recount();
        }
        if !matches!(change, AccountsChange::Put(Record::Resource(_)) | AccountsChange::Removed(Record::Resource(_))) {
            self.forget_standing();
        }
    }

    /// To be called when the config or the partitions have changed.
    pub(crate) fn rebase_ledger(&mut self) {
        let with_qos = self.partitions.iter().filter_map(|it| Some((it.name.clone(), it.qos.clone()?)));
        let basis = self.config.accounting.enforced.limits.then(|| with_qos.collect());
        if basis != self.ledger.basis {
            self.ledger.basis = basis;
            self.recount();
        }
    }

    fn recount(&mut self) {
        self.ledger.loads = Loads { by_holder: OrdMap::new(), eases: self.ledger.loads.eases + 1 };
        self.ledger.withheld.clear();
        self.jobs.clone().values().for_each(|job| self.enter(job));
    }

    /// Counts a record that is new to the state. Whatever it has used is in the meters already.
    pub(crate) fn enter(&mut self, job: &Job) {
        self.ledger.entry(job).inspect(|entry| self.count(entry, 1));
    }

    /// Follows a change to a job. `at` is when it started, paused, went on or ended, if it did.
    pub(crate) fn reenter(&mut self, old: Option<Entry>, new: Option<Entry>, at: Option<Timestamp>) {
        if old == new {
            return;
        }
        for (entry, sign) in [(old, -1), (new, 1)] {
            let Some(entry) = entry else { continue };
            at.inspect(|&at| self.meter(&entry, sign, at));
            self.count(&entry, sign);
        }
    }
}
