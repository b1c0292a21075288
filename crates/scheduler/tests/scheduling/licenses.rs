//! Licenses that a running job gains, and remote ones.

use drover_cluster::{Decision, Past};
use drover_model::filter::JobFilter;
use drover_model::history::Entry;
use drover_model::order::{JobAction, JobChange, JobOrder};
use drover_model::{Code, JobId, Uid};

use crate::accounts::{edit, try_edit};
use crate::world::{World, described};

/// An operator's `Licenses=` for job 1.
fn give(world: &mut World, licenses: &str) -> Option<Code> {
    let asked = described(&format!("L={licenses}")).spec.demand.shape.licenses.clone();
    let filter = JobFilter { jobs: vec![JobId(1).into()], ..JobFilter::default() };
    let order = JobOrder { filter, action: JobAction::Update(vec![JobChange::Licenses(asked)]) };
    world.decide(|decision| decision.order_jobs(&order, Uid::ROOT, &Past::new())).first().map(|it| it.refusal.code)
}

#[test]
fn a_running_job_gains_no_license_that_is_in_use_or_reserved_before_its_end() {
    let mut world = World::new("");
    world.reserve("soon", "at=30 for=10 solver=1 users=u7").unwrap();
    world.reserve("late", "at=90 for=10 solver=2 users=u7").unwrap();
    world.submit(["t=60", "L=viewer:1"]);
    assert_eq!(give(&mut world, "viewer:1"), Some(Code::JobNotPending));
    assert_eq!(give(&mut world, "solver:2"), Some(Code::JobNotPending));
    assert_eq!(give(&mut world, "solver:1"), None);
}

#[test]
fn the_time_before_a_license_was_gained_is_refunded() {
    let mut world = World::new("AccountingStorageTRES=license/solver");
    world.submit(["L=solver:1"]);
    world.wait(10);
    assert_eq!(give(&mut world, "solver:2"), None);
    let Some(Entry::Charges(charges)) = world.state.outbox().1.back() else { panic!("no charges") };
    let refund = charges.iter().find(|charge| charge.refund).unwrap();
    let counts = Vec::from_iter(refund.counts.iter().filter(|it| *it.1 > 0).map(|(name, &count)| (&**name, count)));
    assert_eq!((counts, refund.stretches[0].length / 60), (vec![("license/solver", 1)], 10));
}

/// With ten of `cad@flex`.
fn remote(conf: &str) -> World {
    let mut world = World::new(&format!("ClusterName=here\n{conf}"));
    world.manage("add resource cad server=flex count=10 flags=absolute cluster=here allowed=10");
    world
}

#[test]
fn a_report_of_the_server_starts_jobs_and_leaves_priorities_alone() {
    let mut world = remote("");
    world.manage("modify resource cad set lastconsumed=8");
    world.submit(["L=cad@flex:3"]);
    assert_eq!(world.picture(), "Licenses");
    let (policy, now) = (world.state.revisions().policy, world.now);
    let mut copy = world.state.clone();
    edit(&mut Decision::new(&mut copy, now), "modify resource cad set lastconsumed=7");
    assert_eq!(copy.revisions().policy, policy);
    world.manage("modify resource cad set lastconsumed=7");
    assert_eq!(world.states(), "R");
}

#[test]
fn a_short_name_is_held_to_the_limits_on_the_full_one() {
    let mut world = remote(
        "LicenseParameters=RemoteFuzzyMatch\nAccountingStorageEnforce=limits\nAccountingStorageTRES=license/cad@flex",
    );
    world.manage("add account art; add user u1 account=art");
    world.manage("modify qos normal set flags=denyonlimit maxtres=license/cad@flex=2");
    assert!(world.offer("uid=1 L=cad:2").is_ok());
    assert!(world.offer("uid=1 L=cad:3").is_err());
}

#[test]
fn the_parts_of_a_remote_license_stay_within_its_count() {
    let mut world = remote("");
    world.manage("add cluster there; modify resource cad set flags+=sharedpool");
    world.manage("add resource cad server=flex cluster=there allowed=5");
    let refusal = world.decide(|decision| try_edit(decision, "modify resource cad set flags-=sharedpool")).unwrap_err();
    assert!(refusal.to_string().contains("more than 100%"), "{refusal}");
    world.manage("modify resource cad set count=4");
    world.submit(["L=cad@flex:4", "L=cad@flex:1"]);
    assert_eq!(world.states(), "R PD");
}
