//! The reservations that hold a waiting job back.

use drover_model::Seconds;
use drover_model::job::Job;
use drover_model::reason::Reason;
use drover_model::reservation::Reservation;
use drover_wire::phrase;
use drover_wire::story::Phrase;

use crate::Scene;

/// Completes "Job 7 ...", if a reservation may be the cause.
pub fn cause(scene: &Scene<'_>, job: &Job, reason: Reason) -> Option<Phrase> {
    let (state, named) = (scene.state, &job.spec.demand.reservations);
    if reason == Reason::Reservation {
        let name = named.first()?;
        return Some(match state.reservation(name).ok().filter(|own| own.active_at.is_none()) {
            Some(own) => phrase![format!("waits for its reservation {name}, which begins at "), own.start],
            None => phrase![format!("no longer fits its reservation {name}, or may not use it")],
        });
    }
    let run = scene.now..scene.now + job.time_limit.seconds().unwrap_or(Seconds(u32::MAX.into()));
    let members = job.partitions().iter().filter_map(|name| state.layout().members(name));
    let is_in_the_way = |other: &Reservation| {
        !named.contains(&other.name)
            && members.clone().any(|all| other.nodes.keys().any(|node| all.contains(node.place())))
    };
    let others = state.reservations().iter().filter(|other| reason == Reason::ReqNodeNotAvail && is_in_the_way(other));
    let met = others.filter_map(|other| other.meets(&run)).min_by_key(|met| met.start)?;
    Some(match met.start > scene.now {
        true => phrase![
            "would still run when its nodes are reserved, from ",
            met.start,
            "; a shorter --time may fit before"
        ],
        false => phrase!["waits for nodes that are reserved until ", met.end],
    })
}
