//! The limits of associations and QOS: their precedence, budgets, and that none is ever exceeded.

use std::collections::BTreeSet;

use drover_cluster::{Restorer, State};
use drover_model::accounts::Waiver;
use drover_model::job::{Job, Outcome};
use drover_model::order::JobAction;
use drover_model::resources::Resources;
use drover_model::{Code, TimeLimit, codec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::world::{World, described};

/// Users 1 and 2 in `physics`, under `science`, and user 3 in `art`.
fn site(conf: &str, commands: &str) -> World {
    let enforce = if conf.contains("Enforce") { "" } else { "AccountingStorageEnforce=limits\n" };
    let mut world = World::new(&format!("{enforce}AccountingStorageTRES=gres/gpu,license/solver\n{conf}"));
    world.manage("add account science,art; add account physics parent=science");
    world.manage("add user u1,u2 account=physics; add user u3 account=art");
    world.manage(commands);
    world
}

#[test]
fn a_held_job_keeps_no_nodes_and_starts_when_its_limit_has_room() {
    let mut world = site("", "modify account science set grptres=cpu=32");
    world.submit(["uid=1 n=1 t=10", "uid=2 n=32 t=10", "uid=3 n=24 t=600", "uid=1 N=1 exclusive t=5"]);
    assert_eq!(world.picture(), "n1 AssocGrpCpuLimit n[1-4] Resources");
    assert_eq!(world.planned(2), None);
    [3, 4, 1].into_iter().for_each(|id| world.end(id));
    assert_eq!(world.picture(), "n[1-4]");
}

#[test]
fn an_end_lets_go_of_the_first_held_classes_and_looks_at_no_more() {
    let mut world = site("", "modify account science set grptres=cpu=3");
    world.submit(["uid=1 c=2", "uid=1", "uid=2 c=2", "uid=2 c=3"]);
    world.order(3, JobAction::Hold { as_user: true });
    world.offer_all((1..=200).map(|minutes| described(&format!("uid=1 t={minutes}"))).collect()).unwrap();
    world.submit(["uid=2 c=2"]);
    world.order(3, JobAction::Release);
    for (ends, running) in [(2, [1, 5]), (1, [3, 5]), (5, [3, 6])] {
        world.scheduler.take_effort();
        world.end(ends);
        assert_eq!(Vec::from_iter(world.state.holding().map(|job| job.id.0)), running);
        assert!(world.scheduler.take_effort().tried < 20);
    }
}

#[test]
fn what_a_job_would_be_given_counts_and_a_range_of_nodes_shrinks_to_fit() {
    let mut world = site("", "modify user u1 set maxtres=cpu=4; modify user u2 set maxtres=node=2");
    world.submit(["uid=1 exclusive", "uid=1 N=1-4 c=2", "uid=2 N=1-4"]);
    assert_eq!(world.picture(), "AssocMaxCpuPerJobLimit n[1-2] n[1-2]");
}

#[test]
fn a_node_counts_once_however_many_jobs_share_it() {
    let mut world = site("", "modify account physics set grptres=node=1");
    world.submit(["uid=1 c=4", "uid=2 c=4", "uid=2 c=4"]);
    assert_eq!(world.picture(), "n1 n1 AssocGrpNodeLimit");
}

/// The example of Slurm's page on resource limits, in small.
#[test]
fn the_first_that_sets_a_limit_decides() {
    let conf = "PartitionName=capped Nodes=ALL QOS=Cap";
    let commands = "add qos cap maxjobsperuser=2; add qos over maxjobsperuser=3 flags=OverPartQOS
        modify account science set maxjobs=4 maxsubmitjobs=9; modify user u1 set maxjobs=1 maxsubmitjobs=5";
    let running = |words: &str| {
        let mut world = site(conf, commands);
        world.submit([&format!("array=1-5 {words}")]);
        world.state.holding().count()
    };
    assert_eq!(["uid=1 p=capped q=over", "uid=1 p=capped", "uid=1", "uid=2", "uid=3"].map(running), [3, 2, 1, 4, 5]);
    let refusal = site(conf, commands).offer("uid=1 p=capped array=1-6").unwrap_err();
    assert_eq!(
        refusal.detail,
        "AssocMaxSubmitJobLimit: user u1 in account physics has MaxSubmitJobs=5, and this would add 6"
    );
}

#[test]
fn the_flags_and_factors_of_a_qos_bend_other_limits() {
    let mut world = site(
        "PartitionName=short Nodes=ALL MaxTime=10 MaxNodes=1",
        "add qos long flags=PartitionTimeLimit,PartitionMaxNodes maxwall=100; add qos twice limitfactor=2
        add qos deny flags=DenyOnLimit; add qos half flags=Relative maxtres=node=50; add qos booked flags=RequiresReservation
        modify user u1 set maxtres=cpu=2",
    );
    world.submit([
        "uid=3 p=short q=long N=2",
        "uid=3 p=short t=11",
        "uid=1 q=twice c=4",
        "uid=1 c=4",
        "uid=3 q=half N=3",
    ]);
    assert_eq!(world.picture(), "n[1-2] PartitionTimeLimit n1 AssocMaxCpuPerJobLimit QOSMaxNodePerJobLimit");
    assert_eq!(world.job(1).time_limit, TimeLimit::Minutes(100));
    assert_eq!(
        ["uid=1 q=deny c=4", "uid=1 q=booked"].map(|it| world.offer(it).unwrap_err().code),
        [Code::OverLimit, Code::BadQos]
    );
}

#[test]
fn a_job_that_may_not_reserve_is_not_booked() {
    let mut world = site("", "add qos standby flags=NoReserve; modify user u2 set minpriothresh=1000");
    world.submit(["uid=1 n=31 t=10", "uid=1 q=standby n=32 t=10", "uid=2 n=32 t=10", "uid=3 t=600"]);
    assert_eq!((world.planned(2), world.planned(3), world.states()), (None, None, "R PD PD R".into()));
}

#[test]
fn run_minutes_come_free_as_jobs_run() {
    let mut world = site("", "modify account physics set grptresrunmins=cpu=100");
    world.submit(["uid=1 c=2 t=40", "uid=2 c=2 t=30"]);
    world.wait(19);
    assert_eq!(world.picture(), "n1 AssocGrpCPURunMinutesLimit");
    world.wait(1);
    assert_eq!(world.picture(), "n1 n1");
}

#[test]
fn a_job_with_a_least_time_is_cut_to_what_its_limits_leave() {
    let commands = "modify account physics set grptresmins=cpu=100; modify user u3 set maxtresmins=cpu=30";
    let mut world = site("AccountingStorageEnforce=limits,safe", commands);
    world.submit(["uid=1 c=2 t=30 t-min=5", "uid=2 c=2 t=30 t-min=5", "uid=3 c=4 t=30 t-min=5", "uid=1 t=30 t-min=5"]);
    assert_eq!(world.picture(), "n1 n1 n1 AssocGrpCPUMinutesLimit");
    assert_eq!([1, 2, 3].map(|id| world.job(id).time_limit), [30, 20, 7].map(TimeLimit::Minutes));
}

#[test]
fn a_submission_cannot_claim_a_waiver() {
    let mut world = site("", "modify user u1 set maxwall=10");
    let mut submission = described("uid=1 t=30");
    submission.spec.edit().demand.edit().shape.waiver = Some(Waiver { time: true, ..Waiver::default() });
    world.offer_all(vec![submission]).unwrap();
    assert_eq!(world.picture(), "AssocMaxWallDurationPerJobLimit");
}

#[test]
fn without_safe_a_spent_budget_ends_its_jobs_until_usage_is_reset() {
    let conf = "PriorityDecayHalfLife=0\nPriorityUsageResetPeriod=DAILY";
    let mut world = site(conf, "modify account science set grptresmins=cpu=100; add qos dear usagefactor=2");
    world.submit(["uid=1 c=4", "uid=2 c=3 q=dear", "uid=3"]);
    assert_eq!(world.state.next_due().map(|due| due.since(world.now).0), Some(600));
    world.wait(10);
    world.clear();
    assert_eq!([1, 2].map(|id| world.job(id).end.as_ref().unwrap().outcome), [Outcome::Timeout; 2]);
    world.submit(["uid=1"]);
    assert_eq!(world.picture(), "n1 AssocGrpCPUMinutesLimit");
    world.wait(24 * 60);
    assert_eq!((world.picture(), world.raw_usage("science")), ("n1 n1".into(), 0));
}

#[test]
fn only_so_many_jobs_gain_by_waiting() {
    let conf = "PriorityWeightAge=1000\nPriorityMaxAge=100";
    let mut world = site(conf, "modify user u1 set maxjobsaccrue=1; modify account science set grpjobsaccrue=2");
    world.submit(["uid=3 n=32", "uid=1", "uid=1", "uid=2", "uid=2"]);
    let priorities = |world: &World, ids: [u32; 3]| ids.map(|id| world.state.priority(world.job(id), world.now));
    world.wait(10);
    assert_eq!(priorities(&world, [3, 4, 5]), [1, 100, 1]);
    world.end(2);
    world.wait(10);
    assert_eq!(priorities(&world, [3, 4, 5]), [100, 200, 1]);
}

#[test]
fn a_job_preempts_the_qos_that_its_own_lists_unless_a_limit_would_hold_it() {
    let mut world = site(
        "PreemptType=preempt/qos\nPreemptMode=REQUEUE",
        "add qos low; add qos high preempt=low; modify user u2 set maxtres=cpu=4",
    );
    world.submit(["uid=3 q=low n=24", "uid=3 n=8", "uid=2 q=high exclusive"]);
    assert_eq!(world.states(), "R R PD");
    world.submit(["uid=1 q=high n=16"]);
    world.clear();
    assert_eq!(world.states(), "PD R PD R");
}

#[test]
fn a_job_preempts_behind_one_of_its_shape_whose_qos_has_no_victim() {
    let mut world = site(
        "PreemptType=preempt/qos\nPreemptMode=REQUEUE",
        "add qos low; add qos unused; add qos high preempt=low; add qos other preempt=unused",
    );
    world.submit(["uid=3 q=low N=4 exclusive t=50", "uid=2 q=other exclusive t=10"]);
    assert_eq!(world.states(), "R PD");
    world.submit(["uid=1 q=high exclusive t=10"]);
    assert!(!world.job(1).is_running());
}

const JOBS: [&str; 8] =
    ["c=1", "n=5", "exclusive", "N=1-3", "gres=gpu:1", "array=1-4 c=2", "N=2 mem=3G", "L=solver:1 p=side,main"];

/// Adds up what the state's jobs hold without a look at its counts.
fn check(state: &State, most: &[u64], now: drover_model::Timestamp) {
    let sum = |picks: &dyn Fn(&Job) -> bool, amount: &dyn Fn(&Job) -> u64| -> u64 {
        state.jobs().values().filter(|job| picks(job)).map(|job| amount(job)).sum()
    };
    let held =
        |name: &'static str| move |job: &Job| job.allocation().map_or(0, |it| Resources::allocated(it).count(name));
    let limit = |job: &Job| job.time_limit.seconds().expect("a limit").0;
    let in_science = |job: &Job| job.owner.uid.0 < 3 && job.is_running();
    let in_extra = |job: &Job| job.spec.demand.qos.as_deref() == Some("extra") && job.is_running();
    let shares = state.holding().filter(|job| in_science(job)).flat_map(|job| &job.allocation().expect("nodes").shares);
    let mut found = vec![
        (sum(&in_science, &|_| 1), most[0]),
        (sum(&in_science, &held("cpu")), 3 * most[1]),
        (BTreeSet::from_iter(shares.map(|share| share.node)).len() as u64, most[2]),
        (sum(&in_extra, &held("mem")), 3000 * most[3]),
        (
            sum(&in_extra, &|job| held("cpu")(job) * limit(job).saturating_sub(job.elapsed(now).0 + 1)),
            60 * 60 * most[4],
        ),
        (
            sum(&|job| job.owner.uid.0 == 3, &|job| held("cpu")(job) * job.elapsed(now).0.min(limit(job))),
            60 * 100 * most[5],
        ),
        (sum(&|job| job.is_running() && job.partitions()[0] == "side", &|_| 1), 1),
    ];
    for uid in 1..=3 {
        found.push((sum(&|job| job.owner.uid.0 == uid && job.end.is_none(), &Job::count), 3 * most[6]));
        found.push((sum(&|job| job.owner.uid.0 == uid && in_extra(job), &held("gres/gpu")), most[7] / 2));
    }
    assert!(found.iter().all(|(used, most)| used <= most), "{found:?}");
}

/// For each waiting job and each of its limits, what the state counts.
fn counts(state: &State, now: drover_model::Timestamp) -> Vec<u64> {
    let payers = state.jobs().values().flat_map(|job| state.payers(job));
    payers.flat_map(|payer| state.bounds(&payer)).map(|bound| state.used(&bound, now)).collect()
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_limit_is_ever_exceeded_and_no_job_waits_for_one_that_has_room(
        most in prop::collection::vec(1..6u64, 8),
        deeds in prop::collection::vec((0..10u8, 1..4u32, 0..48usize), 1..70),
    ) {
        let commands = format!(
            "modify account science set grptres=cpu={},node={}; modify account art set grptresmins=cpu={}
            modify account physics set grpjobs={}; modify account science,art set maxsubmitjobs={}
            add qos extra grptres=mem={} grptresrunmins=cpu={} maxtresperuser=gres/gpu={}; add qos side grptres=license/solver=1",
            3 * most[1], most[2], 100 * most[5], most[0], 3 * most[6], 3000 * most[3], 60 * most[4], most[7] / 2,
        );
        let conf = "AccountingStorageEnforce=safe\nPriorityDecayHalfLife=0\nPriorityWeightFairshare=100
            PartitionName=side Nodes=n1 QOS=side";
        let mut world = site(conf, &commands);
        for (deed, uid, choice) in deeds {
            let running = world.state.holding().nth(choice % 3).map(|job| job.id.0);
            match (deed, running) {
                (0..5, _) => {
                    let qos = if choice / 8 % 2 == 0 { "extra" } else { "normal" };
                    _ = world.offer(&format!("uid={uid} q={qos} t={} {}", 5 + 10 * (choice / 16), JOBS[choice % 8]));
                }
                (5..7, Some(id)) => world.end(id),
                (7, Some(id)) => world.order(id, if uid == 1 { JobAction::Suspend } else { JobAction::Resume }),
                _ => world.wait(uid * 3),
            }
            world.clear();
            check(&world.state, &most, world.now);
            let mut restorer = Restorer::default();
            world.state.pieces().for_each(|piece| restorer.add(codec::decode(&codec::encode(&piece)).unwrap()));
            prop_assert_eq!(counts(&restorer.finish(), world.now), counts(&world.state, world.now));
        }
        while let Some(id) = { world.state.holding().next().map(|job| job.id.0) } {
            world.end(id);
            check(&world.state, &most, world.now);
        }
        let waiting = world.picture();
        world.scheduler = Default::default();
        world.wait(0);
        prop_assert_eq!(world.state.holding().count(), 0, "{}", waiting);
    }
}

#[test]
fn the_tasks_of_an_array_spread_over_a_list_of_qos() {
    let mut world = site("", "add qos high priority=9 maxjobs=1; add qos low maxjobs=2");
    world.submit(["uid=1 q=low,high array=1-5"]);
    let running = |world: &World| {
        let jobs = world.state.jobs().values().filter(|job| job.is_running());
        Vec::from_iter(jobs.map(|job| format!("{}:{}", job.task().unwrap(), job.spec.demand.qos.as_ref().unwrap())))
    };
    assert_eq!(running(&world), ["1:high", "2:low", "3:low"]);
    world.end(3);
    world.end(2);
    assert_eq!(running(&world), ["5:high", "3:low", "4:low"]);
    assert!(world.state.queue().is_empty());
}

#[test]
fn a_job_preempts_with_the_priority_of_the_qos_that_it_would_start_under() {
    let conf = "PreemptType=preempt/qos\nPreemptMode=CANCEL\nPriorityWeightQOS=9000";
    let mut world = site(conf, "add qos high priority=9 maxjobs=1; add qos low priority=1 preemptmode=within");
    world.submit(["uid=1 q=high exclusive", "uid=2 q=low N=3 exclusive nice=100", "uid=1 q=low,high nice=200"]);
    assert_eq!(world.states(), "R R PD");
    world.submit(["uid=1 q=low,high"]);
    assert_eq!(world.states(), "R CG R R");
}

#[test]
fn a_requeued_job_waits_under_the_highest_of_its_qos_again() {
    let conf = "PreemptType=preempt/qos\nPreemptMode=REQUEUE";
    let mut world = site(conf, "add qos low; add qos high priority=9 maxjobs=1 preempt=low");
    world.submit(["uid=1 q=high exclusive", "uid=1 q=low,high N=3 exclusive"]);
    assert_eq!(world.job(2).spec.demand.qos.as_deref(), Some("low"));
    world.submit(["uid=2 q=high"]);
    world.clear();
    assert_eq!((&*world.states(), world.job(2).spec.demand.qos.as_deref()), ("R PD R", Some("high")));
}
