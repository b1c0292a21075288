//! Preemption, suspension and gang scheduling.

use drover_model::order::JobAction;
use drover_model::spec::JobKind;
use drover_model::{JobId, Seconds, Uid};

use crate::world::{World, described};

pub fn tiers(mode: &str, low: &str) -> World {
    World::new(&format!(
        "PreemptType=preempt/partition_prio\nPreemptMode={mode}
        PartitionName=low Nodes=ALL PriorityTier=0 {low}\nPartitionName=high Nodes=ALL PriorityTier=9"
    ))
}

#[test]
fn only_the_cheapest_jobs_in_the_way_are_cancelled() {
    let mut world = tiers("CANCEL", "");
    world.submit(["p=low w=n[1-2] per-node=8", "w=n3 c=8", "p=low w=n4 c=1", "p=low w=n4 c=4", "p=low w=n4 c=3"]);
    world.submit(["p=high c=3"]);
    assert_eq!(world.states(), "R R R R CG PD");
    world.wait(1);
    world.clear();
    assert_eq!(world.states(), "R R R R PR R");
}

#[test]
fn nobody_is_preempted_for_a_job_that_would_still_not_fit() {
    let mut world = tiers("REQUEUE", "");
    world.submit(["p=high w=n1 c=8 t=60", "p=low N=3 exclusive", "p=high N=4 exclusive"]);
    assert_eq!(world.states(), "R R PD");
    world.end(1);
    world.clear();
    assert_eq!((&*world.states(), world.job(2).attempt), ("CA PD R", 1));
}

#[test]
fn a_job_behind_the_first_preempts_if_it_ends_in_time() {
    let mut world = tiers("REQUEUE", "");
    world.submit(["p=high w=n1 c=8 t=60", "p=low N=3 exclusive t=50", "p=high N=4 exclusive", "p=high t=90"]);
    assert_eq!(world.states(), "R R PD PD");
    world.submit(["p=high t=20"]);
    world.clear();
    assert_eq!(world.states(), "R PD PD PD R");
}

#[test]
fn a_victim_has_its_exempt_time_and_then_its_grace_time() {
    let mut world = tiers("CANCEL\nPreemptExemptTime=10", "GraceTime=120");
    world.submit(["p=low N=4 exclusive", "p=high"]);
    world.wait(10);
    assert_eq!((&*world.states(), world.planned(2).unwrap().0), ("R PD", 12));
    world.wait(2);
    world.clear();
    assert_eq!(world.states(), "PR R");
}

#[test]
fn a_suspended_victim_keeps_its_cpus_from_its_equals_and_goes_on_afterwards() {
    let mut world = tiers("SUSPEND,GANG", "");
    world.submit(["p=low w=n1 c=8 mem=6G", "p=high w=n1 c=2", "p=low w=n1", "p=high w=n1 c=2"]);
    assert_eq!(world.states(), "S R PD R");
    world.end(2);
    world.end(4);
    world.submit(["p=high w=n1 mem=12G"]);
    assert_eq!(world.states(), "R CA PD CA PD");
}

#[test]
fn a_resume_waits_for_cpus_that_were_given_away() {
    let mut world = World::new("");
    world.submit(["w=n1 c=8 mem=1G", "w=n1 c=4", "w=n1 c=8"]);
    world.order(1, JobAction::Suspend);
    world.order(1, JobAction::Resume);
    assert_eq!(world.states(), "S R PD");
    world.end(2);
    assert_eq!(world.states(), "R CA PD");
}

#[test]
fn jobs_on_the_same_cpus_take_turns() {
    let mut world = World::new("PreemptMode=GANG\nPartitionName=gang Nodes=n1 OverSubscribe=FORCE:3");
    world.submit(["p=gang c=8 mem=1G"; 4]);
    let turns = [(); 4].map(|()| {
        let states = world.states();
        world.now = world.now + Seconds(30);
        world.step(|_| ());
        states
    });
    assert_eq!(turns, ["R S S PD", "S R S PD", "S S R PD", "R S S PD"]);
}

#[test]
fn within_a_slice_a_job_goes_on_once_all_of_its_nodes_are_free() {
    let mut world = World::new("PreemptMode=GANG\nPartitionName=gang Nodes=n[1-2] OverSubscribe=FORCE:2");
    world.submit(["p=gang c=8 mem=1G w=n1", "p=gang c=8 mem=1G w=n2", "p=gang c=8 mem=1G N=2"]);
    world.end(1);
    assert_eq!(world.states(), "CA R S");
    world.end(2);
    assert_eq!(world.states(), "CA CA R");
}

fn submit_pair(world: &mut World, first: &str, second: &str) {
    let (mut leader, mut follower) = (described(first), described(second));
    follower.script = None;
    leader.followers.push(follower);
    world.offer_all(vec![leader]).expect(first);
}

#[test]
fn a_heterogeneous_victim_is_requeued_whole_after_its_grace_time() {
    let mut world = tiers("REQUEUE", "GraceTime=120");
    submit_pair(&mut world, "p=low w=n1 c=8", "p=low w=n2 c=8");
    world.submit(["p=high w=n2 t=60"]);
    assert_eq!(world.states(), "R R PD");
    world.wait(2);
    world.clear();
    assert_eq!((&*world.states(), world.job(1).attempt, world.job(2).attempt), ("PD PD R", 1, 1));
}

#[test]
fn components_share_a_victim_and_preempt_only_if_all_would_fit() {
    let mut world = tiers("CANCEL", "GraceTime=120");
    world.submit(["p=high w=n1 c=8", "p=low w=n[2-3] per-node=8", "p=low w=n4 c=8"]);
    submit_pair(&mut world, "p=high w=n1", "p=high w=n4");
    world.wait(3);
    assert_eq!(world.states(), "R R R PD PD");
    world.end(4);
    submit_pair(&mut world, "p=high w=n2", "p=high");
    world.wait(3);
    world.clear();
    assert_eq!(world.states(), "R PR R CA CA R R");
}

#[test]
fn components_suspend_their_victims_at_one_time() {
    let mut world = tiers("SUSPEND,GANG", "");
    world.submit(["p=low w=n1 c=8", "p=low w=n2 c=8"]);
    submit_pair(&mut world, "p=high w=n1", "p=high w=n2");
    assert_eq!(world.states(), "S S R R");
}

#[test]
fn licenses_are_reclaimed_from_no_more_jobs_than_it_takes() {
    let mut world = tiers("CANCEL\nPreemptParameters=reclaim_licenses", "GraceTime=120");
    world.submit(["p=low L=solver:1 c=4", "p=low L=solver:1", "p=low L=viewer:1", "p=high L=solver:1"]);
    world.submit(["p=low"]);
    world.wait(3);
    world.clear();
    assert_eq!(world.states(), "R PR R R R");
    world.submit(["p=high L=solver:2", "p=high L=solver:1|viewer:1"]);
    world.wait(3);
    assert_eq!(world.states(), "R PR R R R PD PD");
}

#[test]
fn an_estimate_names_only_the_victims_that_the_caller_may_see() {
    let mut world = tiers("CANCEL\nPrivateData=jobs", "");
    world.submit(["uid=1 p=low N=2 exclusive", "uid=2 p=low N=2 exclusive"]);
    let estimate = world.test_only("p=high N=4 exclusive").unwrap();
    assert_eq!(estimate.clone().shown_to(&world.state, Uid::ROOT).preempts.len(), 2);
    assert_eq!(estimate.shown_to(&world.state, Uid(2)).preempts, [JobId(2)]);
}

#[test]
fn components_preempt_only_if_the_licenses_suffice_for_all() {
    for (holder, states) in [("p=high w=n4", "R R PD PD"), ("p=low w=n1", "CG CG PD PD")] {
        let mut world = tiers("CANCEL", "");
        world.submit([&format!("{holder} L=solver:1"), "p=low w=n1 c=7"]);
        submit_pair(&mut world, "p=high w=n1 c=8 L=solver:1", "p=high w=n2 L=solver:1");
        assert_eq!(world.states(), states);
    }
}

#[test]
fn a_job_starts_on_licenses_that_come_back_at_once() {
    let mut world = tiers("CANCEL\nPreemptParameters=reclaim_licenses\nSchedulerType=sched/builtin", "");
    let mut holder = described("p=low L=solver:2");
    (holder.script, holder.spec.edit().policy.edit().kind) = (None, JobKind::Interactive);
    world.offer_all(vec![holder]).unwrap();
    world.submit(["p=high L=solver:1"]);
    assert_eq!(world.states(), "PR R");
}
