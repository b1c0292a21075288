//! Random workloads with reservations, preemption and blocks: no promise is broken, and every job still gets its turn.

use std::collections::BTreeSet;

use drover_model::job::{Happening, Job};
use drover_model::order::JobAction;
use drover_model::reservation::Reservation;
use drover_model::{JobId, Timestamp};
use drover_scheduler::Scheduler;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::preemption::tiers;
use crate::properties::words;
use crate::world::World;

const SIZES: &[&str] = &["", "c=3", "c=8", "n=13", "N=2", "N=3 exclusive", "N=2 segment=1", "exclusive=topo"];
const TIMES: &[&str] = &["t=2", "t=7", "t=20", "t=30 t-min=2"];
const EXTRAS: &[&str] = &["", "", "L=solver:1", "gres=gpu:1", "w=n3", "mem=7G", "array=1-3"];
const INSIDE: &[&str] = &["", "", "in=r0", "in=r1", "in=r0,r2", "uid=7"];
const WHEN: &[&str] = &["at=0 for=15", "at=5 for=10", "at=12 for=25", "at=3 for=8 MAGNETIC"];
const WHAT: &[&str] =
    &["nodes=n1", "nodes=n[2-3]", "count=2", "count=1 cores=3", "solver=2 ANY_NODES", "nodes=n4 solver=1"];
const TIERS: &[&str] = &["p=low", "p=low", "p=main", "p=high"];
const BLOCKS: &str = "TopologyPlugin=topology/block\n---\nBlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n[3-4]";

/// Moves the clock to the next time at which anything is due. `false` if nothing is.
fn advance(world: &mut World) -> bool {
    world.clear();
    let Some(next) = world.state.next_due().into_iter().chain(world.scheduler.next_due()).min() else { return false };
    world.now = world.now.max(next);
    world.wait(0);
    world.clear();
    true
}

fn check_cpus(world: &World) {
    let active = || {
        world
            .state
            .holding()
            .filter(|job| job.is_running())
            .filter_map(|job| job.run.as_ref())
            .filter(|run| run.suspended_at.is_none())
    };
    let mut cpus = BTreeSet::new();
    for share in active().flat_map(|run| &run.allocation.shares) {
        assert!(share.cpus.iter().all(|cpu| cpus.insert((share.node, cpu))), "a CPU is given twice");
        assert!(world.state.usage()[share.node.place()].memory().0 <= 16000);
    }
    assert!(active().flat_map(|run| &run.allocation.fenced).all(|&node| world.state.jobs_on(node).next().is_none()));
    assert!(world.state.licenses_in_use(&"solver".into()) <= 2);
}

fn check_reservation(job: &Job, reservation: &Reservation, now: Timestamp) {
    let (given, run) = (job.allocation().expect("an allocation"), now..job.expires_at().expect("a time limit"));
    let inside = given.reservation.as_ref() == Some(&reservation.name);
    if inside {
        assert!(reservation.active_at.is_some() && job.owner.user == "u2001", "{job:?}");
    } else if given.reservation.is_some() && reservation.active_at.is_none() {
        // The end of its own reservation will end it first.
        return;
    }
    for share in &given.shares {
        let reserved = reservation.nodes.get(&share.node).map(|cpus| cpus.as_ref().unwrap_or(&share.cpus));
        let within = reserved.map_or(0, |cpus| cpus.intersection(&share.cpus).len());
        match inside {
            true => assert!(!reservation.confines() || within == share.cpus.len(), "{job:?}"),
            false => assert!(within == 0 || reservation.meets(&run).is_none(), "{job:?} {reservation:?}"),
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_reservation_is_broken(
        conf in select(&["", BLOCKS, "SchedulerType=sched/builtin"][..]),
        deeds in prop::collection::vec((0..8u8, 0..3u32, words(&[SIZES, TIMES, EXTRAS, INSIDE]), words(&[WHEN, WHAT])), 1..40),
    ) {
        let mut world = World::new(conf);
        let check = |world: &World| {
            check_cpus(world);
            for job in world.state.holding().filter(|job| job.is_running()) {
                world.state.reservations().iter().for_each(|it| check_reservation(job, it, world.now));
            }
        };
        for (deed, number, job, reservation) in deeds {
            let name = format!("r{number}");
            match deed {
                0 => _ = advance(&mut world),
                1 | 2 if world.state.reservation(&name).is_err() => _ = world.reserve(&name, &format!("users=u2001 {reservation}")),
                3 if number == 0 => world.scheduler = Scheduler::default(),
                _ => _ = world.offer(&job),
            }
            check(&world);
        }
        while advance(&mut world) {
            check(&world);
        }
        prop_assert_eq!(world.picture().replace("ReservationDeleted", "").trim().to_owned(), "");
    }

    #[test]
    fn jobs_give_way_only_to_higher_tiers_and_all_come_to_an_end(
        mode in select(&["CANCEL", "REQUEUE", "SUSPEND,GANG"][..]),
        low in select(&["", "GraceTime=90", "PreemptMode=SUSPEND"][..]),
        deeds in prop::collection::vec((0..10u8, 1..20u32, words(&[SIZES, TIMES, EXTRAS, TIERS])), 1..40),
    ) {
        let mut world = tiers(mode, low);
        for (deed, id, job) in deeds {
            match deed {
                0 => _ = advance(&mut world),
                1 => world.order(id, JobAction::Suspend),
                2 => world.order(id, JobAction::Resume),
                3 => world.clear(),
                _ => _ = world.offer(&job),
            }
            check_cpus(&world);
        }
        (1..20).for_each(|id| world.order(id, JobAction::Resume));
        while advance(&mut world) {
            check_cpus(&world);
        }
        prop_assert_eq!(world.picture(), "");
        let tier = |id: JobId| world.state.partition(&world.job(id.0).partitions()[0]).expect("a partition").priority_tier;
        for job in world.state.jobs().values() {
            let is_fair = |what: &Happening| !matches!(*what, Happening::Preempted(by) if tier(by) <= tier(job.id));
            prop_assert!(job.timeline.iter().all(|moment| is_fair(&moment.what)));
        }
    }
}
