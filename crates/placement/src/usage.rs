//! What is in use on one node.

use drover_model::allocation::{GresShare, Share, Tenancy};
use drover_model::node::Gres;
use drover_model::{IndexSet, Mebibytes, Text, Uid};

/// One job's hold on one node.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    pub share: &'a Share,
    pub owner: Uid,
    pub partition: &'a Text,
    /// A suspended job keeps its memory and generic resources, and gives up its CPUs.
    pub suspended: bool,
}

/// The sum of the claims on a node. It knows nothing of the node's config, which may change under running jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    jobs: u32,
    memory: u64,
    /// By CPU number, without idle CPUs at the end.
    holders: Vec<Holders>,
    busy_cpus: u32,
    /// Jobs that keep everyone else off the node.
    exclusive: u32,
    /// Jobs that keep other users off the node.
    exclusive_to_user: u32,
    owners: Tally<Uid>,
    partition_cpus: Tally<Text>,
    gres: Tally<(Text, Option<Text>)>,
    devices: Tally<(Text, Option<Text>, u32)>,
}

/// The jobs on one CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Holders {
    pub all: u16,
    /// Those that do not oversubscribe.
    pub sole: u16,
}

/// How much of one generic resource of one type is in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GresUse<'a> {
    pub name: &'a Text,
    pub kind: Option<&'a Text>,
    pub count: u64,
    pub devices: IndexSet,
}

impl Usage {
    pub fn add(&mut self, claim: &Claim) {
        self.change(claim, 1);
    }

    pub fn remove(&mut self, claim: &Claim) {
        self.change(claim, -1);
    }

    pub fn jobs(&self) -> u32 {
        self.jobs
    }

    /// The CPUs that at least one job holds.
    pub fn cpus(&self) -> u32 {
        self.busy_cpus
    }

    pub fn memory(&self) -> Mebibytes {
        Mebibytes(self.memory)
    }

    /// Whether a job keeps all others off the node.
    pub fn is_exclusive(&self) -> bool {
        self.exclusive > 0
    }

    /// The user who has the node to themselves through `--exclusive=user` or `ExclusiveUser`.
    pub fn owner(&self) -> Option<Uid> {
        self.owners.0.first().filter(|_| self.exclusive_to_user > 0).map(|entry| entry.0)
    }

    /// In the order of name and type.
    pub fn gres(&self) -> impl Iterator<Item = GresUse<'_>> {
        self.gres.0.iter().map(|((name, kind), count)| {
            let held = self.devices.0.iter().filter(|(device, _)| device.0 == *name && device.1 == *kind);
            GresUse { name, kind: kind.as_ref(), count: *count, devices: held.map(|(device, _)| device.2).collect() }
        })
    }

    pub(crate) fn holders(&self, cpu: u32) -> Holders {
        self.holders.get(cpu as usize).copied().unwrap_or_default()
    }

    /// Whether a job of this owner and tenancy may join the jobs that are here.
    pub(crate) fn welcomes(&self, owner: Uid, tenancy: Tenancy) -> bool {
        let only_own = || self.owners.0.iter().all(|entry| entry.0 == owner);
        match tenancy {
            _ if self.exclusive > 0 => false,
            Tenancy::Node => self.busy_cpus == 0,
            Tenancy::User => only_own(),
            Tenancy::Cpus | Tenancy::Oversubscribed | Tenancy::Label => self.exclusive_to_user == 0 || only_own(),
        }
    }

    pub(crate) fn partition_cpus(&self, partition: &Text) -> u64 {
        self.partition_cpus.sum(|name| name == partition)
    }

    pub(crate) fn gres_count(&self, gres: &Gres) -> u64 {
        self.gres.sum(|(name, kind)| *name == gres.name && *kind == gres.kind)
    }

    /// How much is held of one numbered device, under any of the names that `counts` accepts.
    pub(crate) fn on_device(&self, device: u32, counts: impl Fn(&str) -> bool) -> u64 {
        self.devices.sum(|(name, _, number)| *number == device && counts(name))
    }

    fn change(&mut self, claim: &Claim, sign: i8) {
        let share = claim.share;
        self.jobs = self.jobs.saturating_add_signed(sign.into());
        self.memory = shifted(self.memory, share.memory.0, sign);
        self.owners.change(&claim.owner, 1, sign);
        share.gres.iter().for_each(|gres| self.change_gres(gres, sign));
        if claim.suspended {
            return;
        }
        match share.tenancy {
            Tenancy::Node => self.exclusive = self.exclusive.saturating_add_signed(sign.into()),
            Tenancy::User => self.exclusive_to_user = self.exclusive_to_user.saturating_add_signed(sign.into()),
            Tenancy::Cpus | Tenancy::Oversubscribed | Tenancy::Label => {}
        }
        self.partition_cpus.change(claim.partition, share.cpus.len(), sign);
        self.change_cpus(share, sign);
    }

    fn change_cpus(&mut self, share: &Share, sign: i8) {
        let end = share.cpus.last().map_or(0, |last| last as usize + 1);
        self.holders.resize(self.holders.len().max(end), Holders::default());
        for cpu in share.cpus.iter() {
            let holders = &mut self.holders[cpu as usize];
            self.busy_cpus -= u32::from(holders.all > 0);
            holders.all = holders.all.saturating_add_signed(sign.into());
            self.busy_cpus += u32::from(holders.all > 0);
            if share.tenancy != Tenancy::Oversubscribed {
                holders.sole = holders.sole.saturating_add_signed(sign.into());
            }
        }
        self.holders.truncate(self.holders.iter().rposition(|holders| holders.all > 0).map_or(0, |last| last + 1));
    }

    fn change_gres(&mut self, gres: &GresShare, sign: i8) {
        self.gres.change(&(gres.name.clone(), gres.kind.clone()), gres.count, sign);
        for device in gres.devices.iter() {
            self.devices.change(&(gres.name.clone(), gres.kind.clone(), device), gres.count / gres.devices.len(), sign);
        }
    }
}

fn shifted(total: u64, amount: u64, sign: i8) -> u64 {
    if sign > 0 { total.saturating_add(amount) } else { total.saturating_sub(amount) }
}

/// Counts by key, sorted and without zeros, so that equal use compares equal.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Tally<K>(Vec<(K, u64)>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Tally(Vec::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    fn sum(&self, counts: impl Fn(&K) -> bool) -> u64 {
        self.0.iter().filter(|entry| counts(&entry.0)).fold(0, |sum, entry| sum.saturating_add(entry.1))
    }

    fn change(&mut self, key: &K, amount: u64, sign: i8) {
        let place = self.0.binary_search_by(|entry| entry.0.cmp(key)).unwrap_or_else(|place| {
            self.0.insert(place, (key.clone(), 0));
            place
        });
        self.0[place].1 = shifted(self.0[place].1, amount, sign);
        if self.0[place].1 == 0 {
            self.0.remove(place);
        }
    }
}
