//! Reservations: who runs in them, who runs around them, and how they come and go.

use drover_model::order::{NodeAction, NodeOrder};
use drover_model::{Code, TimeLimit, Uid};

use crate::world::World;

fn reserved(words: &str) -> World {
    let mut world = World::new("");
    world.reserve("r", &format!("users=u2001 for=60 {words}")).expect(words);
    world
}

fn nodes(world: &World) -> String {
    world
        .state
        .layout()
        .host_list(world.state.reservation("r").expect("a reservation").nodes.keys().copied())
        .to_string()
}

#[test]
fn only_jobs_that_end_in_time_start_before_a_maintenance() {
    let mut world = reserved("at=30 nodes=ALL MAINT");
    world.submit(["t=45", "t=20", "t=60 t-min=10", "in=r t=5"]);
    assert_eq!(world.picture(), "ReqNodeNotAvail n1 n1 Reservation");
    assert_eq!(world.job(3).time_limit, TimeLimit::Minutes(30));
    assert_eq!([1, 4].map(|id| world.planned(id).unwrap().0), [90, 30]);
    world.wait(30);
    world.clear();
    assert_eq!(world.picture(), "ReqNodeNotAvail n1");
    world.wait(60);
    assert!(world.job(1).is_running() && world.state.reservations().is_empty());
}

#[test]
fn a_job_that_waits_in_a_reservation_holds_up_nobody_outside() {
    let mut world = World::new("SchedulerType=sched/builtin");
    world.reserve("r", "at=0 for=60 nodes=n1 users=u2001").unwrap();
    world.submit(["in=r exclusive", "in=r", "t=5"]);
    assert_eq!(world.picture(), "n1 Resources n2");
    assert_eq!(world.offer("in=r uid=7").unwrap_err().code, Code::ReservationDenied);
    assert_eq!(world.offer("in=r N=2").unwrap_err().code, Code::NeverFits);
}

#[test]
fn the_end_turns_running_jobs_out_and_holds_waiting_ones() {
    let mut world = reserved("at=0 nodes=n1");
    world.submit(["in=r exclusive t=100", "in=r"]);
    world.wait(60);
    world.clear();
    assert_eq!((&*world.states(), &*world.picture()), ("TO PD", "ReservationDeleted"));

    let mut world = World::new("ResvOverRun=10");
    world.reserve("r", "at=0 for=60 nodes=n1 users=u2001 NO_HOLD_JOBS_AFTER_END").unwrap();
    world.submit(["in=r exclusive t=100", "in=r"]);
    world.wait(60);
    assert_eq!((world.job(1).time_limit, &*world.picture()), (TimeLimit::Minutes(70), "n1 n2"));
}

#[test]
fn reserved_cores_and_licenses_are_kept_from_others() {
    let mut world = reserved("at=0 nodes=n1 cores=2 solver=1");
    world.submit(["w=n1 c=6", "w=n1", "L=solver:1", "L=solver:1", "in=r c=2 L=solver:1"]);
    assert_eq!(world.states(), "R PD R PD R");
    assert_eq!([1, 5].map(|id| world.allocation(id).shares[0].cpus.to_string()), ["2-7", "0-1"]);
    assert_eq!(world.reserve("s", "at=5 for=5 users=u7 solver=2 ANY_NODES").unwrap_err().code, Code::BadLicense);
}

#[test]
fn a_repeating_reservation_leaves_only_its_gaps() {
    let mut world = reserved("at=10 for=20 nodes=ALL HOURLY");
    world.submit(["t=30", "t=45"]);
    assert_eq!((world.planned(1).unwrap().0, world.planned(2)), (30, None));
    world.wait(30);
    assert_eq!(world.picture(), "n1 ReqNodeNotAvail");
    assert_eq!(world.reserve("s", "at=110 for=5 nodes=n2 users=u7").unwrap_err().code, Code::ReservationOverlap);
    world.reserve("s", "at=120 for=5 nodes=n2 users=u7").unwrap();
}

#[test]
fn a_floating_reservation_keeps_its_nodes_for_short_jobs() {
    let mut world = reserved("at=30 nodes=n1 TIME_FLOAT");
    world.wait(100);
    assert_eq!(["t=30", "t=31"].map(|words| world.gets(words)), ["n1 1/1 1000", "n2 1/1 1000"]);
}

#[test]
fn a_magnet_draws_in_the_jobs_that_end_in_time() {
    let mut world = reserved("at=0 nodes=n4 MAGNETIC");
    world.submit(["t=30", "t=90", "t=30 uid=7"]);
    assert_eq!(world.picture(), "n4 n1 n1");
}

#[test]
fn a_counted_reservation_avoids_jobs_and_replaces_a_drained_node() {
    let mut world = World::new("");
    world.submit(["w=n3 t=50"]);
    world.reserve("r", "at=10 for=60 count=1 features=amd users=u7").unwrap();
    assert_eq!(nodes(&world), "n4");
    world.end(1);
    let order = NodeOrder {
        nodes: "n4".into(),
        state: Some(NodeAction::Drain),
        reason: Some("fan".into()),
        ..NodeOrder::default()
    };
    world.decide(|decision| decision.order_nodes(&order, Uid::ROOT)).unwrap();
    assert_eq!(nodes(&world), "n3");
    assert_eq!(world.reserve("r", "count=2").unwrap_err().code, Code::NodesBusy);
}

#[test]
fn signs_edit_the_lists() {
    let mut world = reserved("at=0 nodes=n1,n2");
    world.reserve("r", "nodes=-n1,+n4 users=+u7,-u2001").unwrap();
    assert_eq!(nodes(&world), "n[2,4]");
    assert!(world.offer("in=r").is_err() && world.offer("in=r uid=7").is_ok());
    assert_eq!(world.reserve("r", "users=-u8").unwrap_err().code, Code::BadReservation);
}

#[test]
fn an_idle_reservation_is_purged() {
    let mut world = reserved("at=0 nodes=n1 purge=5");
    world.submit(["in=r"]);
    world.wait(7);
    world.end(1);
    world.wait(4);
    assert_eq!(world.state.reservations().len(), 1);
    world.wait(7);
    assert!(world.state.reservations().is_empty());
}
