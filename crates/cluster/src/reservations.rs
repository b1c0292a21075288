//! The reservations in the state: who may use them, what they leave to others, and when they are due.

use drover_model::job::Job;
use drover_model::partition::Partition;
use drover_model::reservation::{Flag, Reservation};
use drover_model::spec::{Demand, Owner};
use drover_model::{Code, JobId, Refusal, Shared, Text, Timestamp};

use crate::State;

impl State {
    /// In the order of their making.
    pub fn reservations(&self) -> &[Shared<Reservation>] {
        &self.reservations
    }

    pub fn reservation(&self, name: &str) -> Result<&Shared<Reservation>, Refusal> {
        let unknown = || Code::BadReservation.because(format!("there is no reservation {name:.100}; see `sinfo -T`"));
        self.reservations.iter().find(|reservation| reservation.name == name).ok_or_else(unknown)
    }

    /// The jobs that hold resources in a reservation.
    pub fn jobs_in(&self, name: &Text) -> impl Iterator<Item = &Shared<Job>> {
        let entries = self.index.reserved.range((name.clone(), JobId(0))..=(name.clone(), JobId(u32::MAX)));
        entries.filter_map(|(_, id)| self.job(*id))
    }

    /// Every record in memory that has run in a reservation or has asked to.
    pub(crate) fn jobs_for<'a>(&'a self, name: &'a Text) -> impl Iterator<Item = &'a Shared<Job>> {
        self.jobs.values().filter(move |job| match job.allocation() {
            Some(given) => given.reservation.as_ref() == Some(name),
            None => job.spec.demand.reservations.contains(name),
        })
    }

    /// The licenses of one name that a reservation has and its jobs do not hold.
    pub fn spare_licenses(&self, reservation: &Reservation, name: &Text) -> u32 {
        let reserved = reservation.license_count(name);
        if reserved == 0 {
            return 0;
        }
        let held = self.jobs_in(&reservation.name).filter_map(|job| job.allocation()).flat_map(|it| &it.licenses);
        reserved.saturating_sub(held.filter(|held| held.name == *name).map(|held| held.count).sum())
    }

    /// The reservations that a job in `own` must leave alone.
    pub fn reservations_against(&self, own: Option<&Reservation>) -> impl Iterator<Item = &Shared<Reservation>> {
        self.reservations()
            .iter()
            .filter(move |other| own.is_none_or(|own| own.name != other.name && !own.overrides(other)))
    }

    pub fn may_use(&self, reservation: &Reservation, owner: &Owner, demand: &Demand, partition: &Text) -> bool {
        self.is_operator(owner.uid) || self.lets_in(reservation, owner, demand, partition)
    }

    /// Whether its lists name the job. An account there stands for all beneath it too.
    pub fn lets_in(&self, reservation: &Reservation, owner: &Owner, demand: &Demand, partition: &Text) -> bool {
        reservation.admits(owner, demand, partition)
            && reservation.admits_account(&self.accounts.with_those_above(demand.account.as_ref()))
    }

    /// The partition with only those of its nodes that a reservation has.
    pub fn narrowed(&self, partition: &Partition, reservation: &Reservation) -> Partition {
        let members = self.layout().members(&partition.name);
        let nodes = reservation.nodes.keys().filter(|node| members.is_some_and(|all| all.contains(node.place())));
        Partition { nodes: self.layout().host_list(nodes.copied()), ..partition.clone() }
    }

    /// Refuses a job that names a reservation which it may not use, or fits into none of those that it names.
    pub(crate) fn check_reservations(
        &self,
        partition: &Partition,
        demand: &Demand,
        owner: &Owner,
    ) -> Result<(), Refusal> {
        let (mut fits, mut misfit) = (false, None);
        for name in &demand.reservations {
            let reservation = self.reservation(name)?;
            if !self.may_use(reservation, owner, demand, &partition.name) {
                let why = format!("`scontrol show reservation {name}` says whom it is for");
                return Err(Code::ReservationDenied.because(why));
            }
            let confined = reservation.confines() && !reservation.has(Flag::Flex);
            match confined.then(|| self.layout().needs(&demand.shape, &self.narrowed(partition, reservation))) {
                Some(Err(why)) => misfit = Some(why.code.because(format!("within reservation {name}, {}", why.detail))),
                _ => fits = true,
            }
        }
        misfit.filter(|_| !fits).map_or(Ok(()), Err)
    }

    pub(crate) fn put_reservation(&mut self, reservation: &Shared<Reservation>) {
        let all = self.reservations.edit();
        match all.iter_mut().find(|old| old.name == reservation.name) {
            Some(old) => *old = reservation.clone(),
            None => all.push(reservation.clone()),
        }
        self.index.revisions.layout += 1;
    }

    pub(crate) fn drop_reservation(&mut self, name: &Text) {
        self.reservations.edit().retain(|reservation| reservation.name != *name);
        self.index.revisions.layout += 1;
    }
}

/// When a reservation begins, ends, or may have been idle for too long.
pub(crate) fn due(reservation: &Reservation) -> Option<Timestamp> {
    match (reservation.active_at, reservation.purge_after) {
        (None, _) if reservation.has(Flag::Float) => None,
        (None, _) => Some(reservation.start),
        (Some(used), Some(idle)) => Some(reservation.end().min(used + idle)),
        (Some(_), None) => Some(reservation.end()),
    }
}
