//! Issues a class's tickets: where it may run, with what request, and how it ranks there.

use std::sync::Arc;

use drover_cluster::{Class, State, obstacle, time_limit_in};
use drover_model::config::BackfillPolicy;
use drover_model::partition::Partition;
use drover_model::reason::Reason;
use drover_model::reservation::{Flag, Reservation};
use drover_model::shape::Shape;
use drover_model::spec::{Demand, Owner};
use drover_model::{Code, Refusal, Shared, Text};

use super::{Fit, Line, Ticket};
use crate::pass::{Entry, Pass};

/// The reservation that a job would run in, if any, and how.
type Way = Option<(Shared<Reservation>, Entry)>;

impl Line {
    /// One for each partition and reservation where the class could start, or else what keeps it from the first.
    /// The owner is looked up only where a reservation is in question.
    pub fn tickets_for<'a>(
        &mut self,
        state: &State,
        class: &Class,
        owner: impl Fn() -> Option<&'a Owner>,
    ) -> Result<Vec<Arc<Ticket>>, (Reason, Refusal)> {
        let (mut tickets, mut hindrance) = (Vec::new(), None);
        // A job that waits in a class for each of its QOS must have no turn twice.
        let choices = class.demand.qos_choices.as_ref().map_or(1, |all| all.len());
        for name in &class.demand.partitions {
            let Some(place) = state.partitions().iter().position(|partition| partition.name == *name) else { continue };
            for entry in entries(state, &class.demand, &owner, name) {
                match self.ticket(state, class, place, entry, tickets.len() * choices + class.choice()) {
                    Ok(ticket) => tickets.push(Arc::new(ticket)),
                    Err(why) => hindrance = hindrance.or(Some(why)),
                }
            }
        }
        match hindrance {
            _ if !tickets.is_empty() => Ok(tickets),
            Some(why) => Err(why),
            None if class.demand.reservations.is_empty() => {
                Err((Reason::PartitionConfig, Code::UnknownPartition.into()))
            }
            None => Err((Reason::Reservation, Code::BadReservation.into())),
        }
    }

    fn ticket(
        &mut self,
        state: &State,
        class: &Class,
        place: usize,
        entry: Way,
        preference: usize,
    ) -> Result<Ticket, (Reason, Refusal)> {
        let (demand, reserved) = (&class.demand, entry.is_some());
        let partition = &*state.partition_for(demand, &state.partitions()[place]);
        let mut fit =
            self.fit(state, &demand.shape, place, partition, entry.clone()).map_err(|refusal| match refusal.code {
                Code::BadMemory => (Reason::MaxMemPerLimit, refusal),
                Code::BadLicense => (Reason::Licenses, refusal),
                Code::BadFeature => (Reason::BadConstraints, refusal),
                _ if reserved => (Reason::Reservation, refusal),
                _ => (Reason::PartitionConfig, refusal),
            })?;
        state.barred(demand, partition).map_or(Ok(()), Err)?;
        if let Some((reason, why)) = obstacle(demand, &fit.needs, partition) {
            let code = match reason {
                Reason::PartitionTimeLimit => Code::BadTimeLimit,
                Reason::PartitionNodeLimit => Code::BadNodeCount,
                _ => Code::PartitionClosed,
            };
            return Err((reason, code.because(why)));
        }
        let time_limit = time_limit_in(demand, partition);
        let ask = state.ask(demand, &fit.needs, partition, time_limit);
        let least_to_reserve = state.least_to_reserve(&ask.payer);
        let grows = demand.shape.tasks.is_none() && demand.shape.nodes.as_ref().is_some_and(|counts| counts.len() > 1);
        if let Some(most) = state.most_nodes(&ask, grows).filter(|&most| partition.max_nodes.is_none_or(|it| most < it))
        {
            let capped = Partition { max_nodes: Some(most), ..partition.clone() };
            fit = self.fit(state, &demand.shape, place, &capped, entry).unwrap_or(fit);
        }
        // Size counts for less than time: by full area, wide jobs wait until they are overdue and then stall the rest.
        let burden = || (self.habits.guess(class.uid, time_limit) * f64::from(fit.needs.cpus).sqrt().sqrt()) as u64;
        Ok(Ticket {
            class: class.clone(),
            time_limit,
            burden: (state.config().scheduling.policy == BackfillPolicy::Tuned).then(burden),
            merit: state.merit(demand, &fit.needs, partition),
            fit,
            least_to_reserve,
            tier: state.tier(demand, partition),
            partition: place,
            preference: u16::try_from(preference).unwrap_or(u16::MAX),
        })
    }

    fn fit(
        &mut self,
        state: &State,
        shape: &Shape,
        place: usize,
        whole: &Partition,
        entry: Way,
    ) -> Result<Arc<Fit>, Refusal> {
        let fits = self
            .fits
            .entry((
                place,
                whole.min_nodes,
                whole.max_nodes,
                entry.as_ref().map(|(reservation, entry)| (reservation.name.clone(), *entry)),
            ))
            .or_default();
        if let Some(known) = fits.get(shape) {
            return known.clone();
        }
        // The second number is for the stricter twin.
        let number = 2 * self.shapes;
        self.shapes += 1;
        let pass = Arc::new(Pass::new(state, entry));
        let narrowed = pass.bound_to().filter(|own| own.confines()).map(|own| state.narrowed(whole, own));
        let partition = narrowed.as_ref().unwrap_or(whole);
        let fit = state.layout().request_with_needs(shape, partition).map(|(request, needs)| {
            let twin = |request| Fit {
                number: number + 1,
                request,
                pass: pass.clone(),
                needs: needs.clone(),
                within_switches: None,
            };
            let within_switches = request.within_switches().map(twin).map(Arc::new);
            Arc::new(Fit { number, request, pass, needs, within_switches })
        });
        fits.insert(shape.clone(), fit.clone());
        fit
    }
}

/// The ways in which a job may run in a partition, the preferred first.
fn entries<'a>(state: &State, demand: &Demand, owner: impl Fn() -> Option<&'a Owner>, partition: &Text) -> Vec<Way> {
    let mut ways = Vec::new();
    for reservation in demand.reservations.iter().filter_map(|name| state.reservation(name).ok()) {
        if owner().is_some_and(|owner| state.may_use(reservation, owner, demand, partition)) {
            ways.push(Some((reservation.clone(), Entry::Named)));
            ways.extend(reservation.has(Flag::Flex).then(|| Some((reservation.clone(), Entry::Roaming))));
        }
    }
    if demand.reservations.is_empty() {
        let magnets = state.reservations().iter().filter(|it| it.has(Flag::Magnetic) && it.active_at.is_some());
        let magnets = magnets.filter(|it| owner().is_some_and(|owner| state.lets_in(it, owner, demand, partition)));
        ways.extend(magnets.map(|it| Some((it.clone(), Entry::Drawn))).chain([None]));
    }
    ways
}
