//! A reservation's life: made, changed and deleted by order, and begun, ended and repeated by the clock.

mod changes;
mod gres;
mod nodes;

use drover_model::job::{End, Happening, Hold, Job, Outcome};
use drover_model::reason::Reason;
use drover_model::reservation::{Flag, Reservation, ReservationOrder};
use drover_model::{Code, NodeIndex, Refusal, Shared, Text, TimeLimit, Uid};

use super::Decision;
use crate::reservations::due;
use crate::{Change, Duty, Effect, Event};

/// How far a decision had come when the reservations' nodes were last looked at.
#[derive(Clone, Copy)]
pub(super) struct Tended {
    /// The layout's revision.
    pub layout: u64,
    pub events: usize,
}

impl Decision<'_> {
    /// Returns the reservation's name. `user` and `groups` are the names of who asks.
    pub fn order_reservation(
        &mut self,
        order: &ReservationOrder,
        by: Uid,
        user: &Text,
        groups: &[Text],
    ) -> Result<Text, Refusal> {
        let reservation = match order {
            ReservationOrder::Create(name, changes) => {
                self.require_operator(by, "make reservations")?;
                self.create_reservation(name.as_ref(), changes)?
            }
            ReservationOrder::Update(name, changes) => {
                self.require_operator(by, "change reservations")?;
                self.change_reservation(self.reservation(name)?, changes)?
            }
            ReservationOrder::Delete(name) | ReservationOrder::Skip(name) => {
                let reservation = self.reservation(name)?.clone();
                let open = reservation.has(Flag::UserDelete) || self.config.scheduling.users_delete_reservations;
                if !(open && reservation.names_people() && reservation.admits_user(user, groups)) {
                    self.require_operator(by, "delete or skip this reservation")?;
                }
                self.call_off(&reservation, matches!(order, ReservationOrder::Skip(_)))?;
                return Ok(name.clone());
            }
        };
        let name = reservation.name.clone();
        self.emit(Event::Reserved(reservation.into()));
        self.ring_reservations();
        Ok(name)
    }

    fn call_off(&mut self, reservation: &Shared<Reservation>, once: bool) -> Result<(), Refusal> {
        let name = &reservation.name;
        if once && reservation.period().is_none() {
            return Err(Code::BadReservation.because(format!("{name} does not repeat, so delete it instead")));
        }
        if let Some(job) = self.jobs_in(name).find(|job| job.is_running()) {
            return Err(Code::ReservationInUse.because(format!("job {} runs in {name}", job.label())));
        }
        if !once && let Some(job) = self.jobs_for(name).find(|job| job.is_pending()) {
            let why = format!("job {} waits for {name}; cancel it, or update it with Reservation=", job.label());
            return Err(Code::ReservationInUse.because(why));
        }
        if once {
            self.move_on(reservation)
        } else {
            self.dissolve(reservation)
        }
        Ok(())
    }

    /// Does what time has made due, and finds other nodes where some were lost.
    pub(super) fn tend_reservations(&mut self) {
        if self.reservations.is_empty() {
            return;
        }
        self.ring_reservations();
        let stirred = self.stirred_nodes();
        for reservation in self.reservations.clone().iter() {
            if let Some(renewed) = self.with_nodes_renewed(reservation, stirred.as_deref()) {
                self.emit(Event::Reserved(renewed.into()));
            }
        }
        self.tended = Tended { layout: self.revisions().layout, events: self.events().len() };
    }

    /// The nodes that may have been lost or freed since the last look; `None` if that could be any.
    fn stirred_nodes(&self) -> Option<Vec<NodeIndex>> {
        let mut nodes = Vec::new();
        for event in &self.events()[self.tended.events..] {
            match event {
                Event::NodeChanged(node) => nodes.push(node.index),
                Event::Changed(_, Change::Cleared(node, _)) => nodes.push(*node),
                Event::Changed(id, Change::Started { .. } | Change::Respecified { .. } | Change::Ended(_)) => {
                    nodes.extend(self.job(*id)?.allocation().iter().flat_map(|it| &it.shares).map(|share| share.node));
                }
                Event::Changed(_, Change::Shrunk { .. }) | Event::Requeued { .. } => return None,
                _ => {}
            }
        }
        (self.tended.layout == self.revisions().layout).then_some(nodes)
    }

    fn ring_reservations(&mut self) {
        let now = self.now;
        while let Some(mut reservation) =
            self.reservations.iter().find(|it| due(it).is_some_and(|at| at <= now)).cloned()
        {
            let seen_busy =
                |job: &Shared<Job>| job.end.as_ref().filter(|_| job.is_finished()).map_or(now, |end| end.at);
            let active_at = match reservation.active_at {
                _ if reservation.end() <= now => None,
                None => Some(now),
                Some(before) => self.jobs_for(&reservation.name).map(seen_busy).max().filter(|&used| used > before),
            };
            if active_at.is_some() != reservation.active_at.is_some() {
                let (name, begins) = (reservation.name.clone(), active_at.is_some());
                self.effect(Effect::Duty(Duty::Reservation { name, begins }));
            }
            if active_at.is_some() {
                reservation.edit().active_at = active_at;
                self.emit(Event::Reserved(reservation));
            } else {
                self.turn_out(&reservation);
                self.move_on(&reservation);
            }
        }
    }

    /// Ends the jobs that run in a reservation whose time is up, now or after `ResvOverRun`.
    fn turn_out(&mut self, reservation: &Reservation) {
        let Some(overrun) = self.config.scheduling.reservation_overrun.seconds() else { return };
        let bound = |job: &&Shared<Job>| job.is_running() && !reservation.has(Flag::Flex);
        for job in self.jobs_in(&reservation.name).filter(bound).cloned().collect::<Vec<_>>() {
            let minutes = (job.elapsed(self.now).0 + overrun.0).div_ceil(60);
            let time_limit = TimeLimit::Minutes(minutes.try_into().unwrap_or(u32::MAX));
            if overrun.0 == 0 {
                let detail = Some(format!("its reservation {} ended", reservation.name).into());
                self.end(job.id, End { reason: Reason::TimeLimit, detail, ..End::new(self.now, Outcome::Timeout) });
            } else if time_limit < job.time_limit {
                self.change(
                    job.id,
                    Change::Respecified { spec: job.spec.clone(), needs: job.needs.clone(), time_limit },
                );
            }
        }
    }

    /// To the next occurrence, if there is one.
    fn move_on(&mut self, reservation: &Reservation) {
        match reservation.occurrence_after(reservation.end().max(self.now)) {
            Some(next) => self.emit(Event::Reserved(
                Reservation { start: next.start, active_at: None, ..reservation.clone() }.into(),
            )),
            None => self.dissolve(reservation),
        }
    }

    /// A job that waited for it alone is held, since it may be wrong to run anywhere else.
    fn dissolve(&mut self, reservation: &Reservation) {
        let name = &reservation.name;
        for job in self.jobs_for(name).filter(|job| job.is_pending()).cloned().collect::<Vec<_>>() {
            let mut spec = job.spec.clone();
            spec.edit().demand.edit().reservations.retain(|other| other != name);
            let held = spec.demand.reservations.is_empty() && !reservation.has(Flag::NoHoldAfter) && job.hold.is_none();
            self.respecify(&job, spec);
            self.note(job.id, None, Happening::Warned(format!("its reservation {name} is gone").into()));
            if held {
                self.change(job.id, Change::Held(Some(Hold::ReservationGone)));
                self.note(job.id, None, Happening::Held);
                self.reconsider(job.id);
            }
        }
        self.emit(Event::Unreserved(name.clone()));
    }
}
