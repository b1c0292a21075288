//! Applies an order's settings to a reservation, and checks what comes of them.

use drover_model::reservation::{Access, Credential, Flag, Reservation, ReservationChange};
use drover_model::{BadValue, Code, Refusal, Seconds, Text, limits};

use super::nodes::{Wish, coincide};
use crate::accounts::lower;
use crate::admission::check_size;
use crate::decide::Decision;

/// A start that is no further in the past than this means now.
const LATENESS: Seconds = Seconds(600);

impl Decision<'_> {
    pub(super) fn create_reservation(
        &self,
        name: Option<&Text>,
        changes: &[ReservationChange],
    ) -> Result<Reservation, Refusal> {
        let blank = Reservation { name: name.cloned().unwrap_or_default(), ..Reservation::default() };
        if name.is_some_and(|name| self.reservation(name).is_ok()) {
            return Err(
                Code::DuplicateReservation.because(format!("{} exists; update it or pick another name", blank.name))
            );
        }
        check_size("reservation's name", blank.name.len(), limits::LABEL_BYTES)?;
        if blank.name.contains(|letter: char| letter == ',' || letter.is_whitespace()) {
            return Err(
                Code::BadReservation.because(BadValue::new(&blank.name, "write a name without commas and blanks"))
            );
        }
        if !changes.iter().any(|change| matches!(change, ReservationChange::Start(..))) {
            return Err(Code::BadTime.because("A start time must be given"));
        }
        let mut made = self.change_reservation(&blank, changes)?;
        if made.name.is_empty() {
            let allowed = made.access.values().filter(|list| !list.denies).find_map(|list| list.names.first());
            let stem = allowed.map_or("resv", |name| name);
            let mut names = (self.reservations.len() + 1..).map(|number| format!("{stem}_{number}"));
            made.name = names.find(|name| self.reservation(name).is_err()).unwrap_or_default().into();
        }
        Ok(made)
    }

    pub(super) fn change_reservation(
        &self,
        old: &Reservation,
        changes: &[ReservationChange],
    ) -> Result<Reservation, Refusal> {
        let (mut new, mut wish, mut end) = (old.clone(), Wish::default(), None);
        for change in changes.iter().cloned() {
            match change {
                ReservationChange::Start(start, zone) => (new.start, new.zone) = (start, zone),
                ReservationChange::End(time) => end = Some(time),
                ReservationChange::Duration(duration) => new.duration = duration,
                ReservationChange::DurationBy(more) => new.duration.0 = new.duration.0.saturating_add_signed(more),
                ReservationChange::Nodes(lists) => wish.nodes = Some(lists),
                ReservationChange::NodeCount(count) => wish.count = Some(count),
                ReservationChange::CoreCount(count) => wish.cores = Some(count),
                ReservationChange::CoresPerNode(count) => wish.cores_each = Some(count),
                ReservationChange::Gres(gres) => wish.gres = Some((gres, false)),
                ReservationChange::GresPerNode(gres) => wish.gres = Some((gres, true)),
                ReservationChange::Licenses(licenses) => new.licenses = licenses,
                ReservationChange::Flag(flag, true) => _ = new.flags.insert(flag),
                ReservationChange::Flag(flag, false) => _ = new.flags.remove(&flag),
                ReservationChange::PurgeAfter(idle) => new.purge_after = idle.map(|idle| idle.max(Seconds(60))),
                ReservationChange::Access(credential, names) => change_access(&mut new, credential, &names)?,
                ReservationChange::Partition(name) => new.partition = Some(name),
                ReservationChange::Features(features) => new.features = features,
                ReservationChange::Comment(comment) => new.comment = comment,
            }
        }
        wish.with_partition =
            wish.nodes.is_some() && changes.iter().any(|it| matches!(it, ReservationChange::Partition(_)));
        self.settle_start(old, &mut new)?;
        new.duration = end.map_or(new.duration, |end| end.since(new.start));
        check_size("reservation's comment", new.comment.as_ref().map_or(0, |text| text.len()), limits::LABEL_BYTES)?;
        check_terms(&new)?;
        self.check_names(old, &new)?;
        self.find_nodes(old, &mut new, wish)?;
        check_replacing(old, &new)?;
        self.check_licenses(&new)?;
        if new.nodes.is_empty() && new.licenses.is_empty() {
            return Err(Code::BadReservation.because("CoreCnt, Nodes, NodeCnt, TRES or Licenses must be specified"));
        }
        Ok(new)
    }

    fn settle_start(&self, old: &Reservation, new: &mut Reservation) -> Result<(), Refusal> {
        if old.duration.0 > 0 && old.has(Flag::Float) != new.has(Flag::Float) {
            return Err(Code::BadReservation.because("TIME_FLOAT cannot be added or removed; make a new reservation"));
        }
        if new.start == old.start {
            return Ok(());
        }
        if old.active_at.is_some() {
            return Err(Code::BadTime.because(format!("{} has begun, so its start stays", old.name)));
        }
        if !(new.has(Flag::ForceStart) && new.period().is_some()) {
            if new.start + LATENESS < self.now {
                return Err(Code::BadTime.because(format!("the start lies {} in the past", self.now.since(new.start))));
            }
            new.start = new.start.max(drover_model::Timestamp::from_seconds(self.now.seconds()));
        }
        new.anchor = if new.has(Flag::Float) { self.now } else { new.start };
        Ok(())
    }

    /// A mistyped name would keep the nodes from everybody. Where no accounts are kept, a job may name any.
    fn check_names(&self, old: &Reservation, new: &Reservation) -> Result<(), Refusal> {
        let keeps_accounts = self.accounts.accounts().nth(1).is_some();
        for (credential, list) in &new.access {
            let is_new = |name: &&Text| old.access.get(credential).is_none_or(|old| !old.names.contains(name));
            for name in list.names.iter().filter(is_new) {
                let (code, kind) = match credential {
                    Credential::Account if keeps_accounts && self.accounts.account(&lower(name)).is_none() => {
                        (Code::BadAccount, "account")
                    }
                    Credential::Qos if keeps_accounts && self.accounts.qos_named(&lower(name)).is_none() => {
                        (Code::BadQos, "QOS")
                    }
                    Credential::Partition if self.partition(name).is_none() => (Code::UnknownPartition, "partition"),
                    _ => continue,
                };
                return Err(code.because(format!("there is no {kind} {name:.100}")));
            }
        }
        Ok(())
    }

    fn check_licenses(&self, new: &Reservation) -> Result<(), Refusal> {
        for wanted in &new.licenses {
            let all = self.layout().licenses().iter().find(|known| known.name == wanted.name).map_or(0, |it| it.count);
            let rivals = self.reservations.iter().filter(|it| it.name != new.name && coincide(new, it, self.now));
            let left = rivals.fold(all, |left, rival| left.saturating_sub(rival.license_count(&wanted.name)));
            if wanted.count > left {
                let why = format!(
                    "{} of {:.100} are asked for, and {left} are left for that time",
                    wanted.count, wanted.name
                );
                return Err(Code::BadLicense.because(why));
            }
        }
        Ok(())
    }
}

fn check_terms(new: &Reservation) -> Result<(), Refusal> {
    let repeats = Flag::REPEATS.iter().filter(|row| new.has(row.0)).count();
    let (code, why) = match new.period() {
        _ if new.duration.0 == 0 => (Code::BadTime, "An end time or duration must be given, after the start"),
        Some(period) if new.duration.0 > period as u64 => (Code::BadTime, "it would last into its next occurrence"),
        _ if repeats + usize::from(new.has(Flag::Float)) > 1 => {
            (Code::BadReservation, "give at most one of HOURLY, DAILY, WEEKDAY, WEEKEND, WEEKLY and TIME_FLOAT")
        }
        _ if new.access.is_empty() => {
            (Code::BadReservation, "Either Users/Groups, AllowedPartitions, QOS and/or Accounts must be specified")
        }
        _ if new.access.contains_key(&Credential::User) && new.access.contains_key(&Credential::Group) => {
            (Code::BadReservation, "Users and Groups are mutually exclusive")
        }
        _ if new.access.get(&Credential::Group).is_some_and(|list| list.denies) => {
            (Code::BadReservation, "a group cannot be shut out; list those that are let in")
        }
        _ => return Ok(()),
    };
    Err(code.because(why))
}

/// Nodes that are named, or that a flag holds in place, are never replaced. Only a clash that an order brings counts.
fn check_replacing(old: &Reservation, new: &Reservation) -> Result<(), Refusal> {
    let clash = |it: &Reservation| match it.has(Flag::Replace) || it.has(Flag::ReplaceDown) {
        true if it.has(Flag::Static) || it.has(Flag::Maintenance) => {
            Some("REPLACE and REPLACE_DOWN flags cannot be used with STATIC_ALLOC or MAINT")
        }
        true if it.has(Flag::NamedNodes) => {
            Some("REPLACE or REPLACE_DOWN flags should be used with the NodeCnt, since named nodes stay")
        }
        _ => None,
    };
    clash(new).filter(|_| clash(old).is_none()).map_or(Ok(()), |why| Err(Code::BadReservation.because(why)))
}

/// A sign moves a name one step: between let in, not mentioned, and shut out. Names without one replace the list.
fn change_access(reservation: &mut Reservation, credential: Credential, items: &[Text]) -> Result<(), Refusal> {
    let edits = !items.is_empty() && items.iter().all(|item| item.starts_with(['+', '-']));
    let mut list: Access = reservation.access.remove(&credential).filter(|_| edits).unwrap_or_default();
    for item in items {
        let (down, name) = (item.starts_with('-'), Text::from(item.trim_start_matches(['+', '-'])));
        match list.names.iter().position(|listed| *listed == name) {
            Some(place) if down != list.denies => _ = list.names.remove(place),
            Some(_) => {}
            None if list.names.is_empty() || down == list.denies => {
                list.denies = down;
                list.names.push(name);
            }
            None => {
                let why = format!("{item:.100} would mix names that are let in with names that are shut out");
                return Err(Code::BadReservation.because(why));
            }
        }
    }
    reservation.access.extend((!list.names.is_empty()).then_some((credential, list)));
    Ok(())
}
