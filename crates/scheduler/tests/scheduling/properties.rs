//! Random workloads: nothing is allocated twice, no limit is broken, no planned job is delayed, and no job starves.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::allocation::Tenancy;
use drover_model::job::Job;
use drover_model::order::{JobAction, JobChange};
use drover_model::{JobId, Timestamp};
use drover_scheduler::Scheduler;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::world::{World, end};

const PARTITIONS: &str = "PartitionName=half Nodes=n[2-3] MaxCPUsPerNode=4";

pub fn words(choices: &'static [&'static [&'static str]]) -> impl Strategy<Value = String> {
    choices.iter().map(|row| select(*row)).collect::<Vec<_>>().prop_map(|words| words.join(" "))
}

const SIZES: &[&str] = &["", "c=3", "c=8", "n=5", "n=13", "N=2", "N=3 per-node=4", "N=4 exclusive", "exclusive"];
const MEMORY: &[&str] = &["", "", "mem=9G", "mem-per-cpu=3000"];
const GPUS: &[&str] = &["", "", "", "gres=gpu:1", "job-gres=gpu:3", "task-gres=gpu:1"];
const TIMES: &[&str] = &["t=1", "t=5", "t=7", "t=20", "t=30 t-min=2"];
const PLACES: &[&str] = &["", "", "w=n3", "x=n1", "C=intel", "contiguous"];
const OTHERS: &[&str] =
    &["", "", "p=half", "p=half,main", "L=solver:1", "L=solver:2", "array=1-4", "exclusive=user uid=7"];

const KEYS: &[&str] = &[
    "N=",
    "N=1-",
    "n=",
    "c=",
    "per-node=",
    "per-socket=",
    "per-core=",
    "per-gpu=",
    "cpus-per-gpu=",
    "threads=",
    "mem=",
    "mem-per-cpu=",
    "mem-per-gpu=",
    "gres=gpu:",
    "job-gres=gpu:",
    "task-gres=gpu:",
    "job-gres=gpu:a100:",
    "L=solver:",
    "t=",
    "t-min=",
    "overcommit=",
    "spread=",
    "exclusive=",
    "contiguous=",
    "C=amd*",
];
const NUMBERS: &[u32] = &[0, 1, 1, 2, 2, 3, 8, u32::MAX];

fn check_allocations(world: &World) {
    let state = &world.state;
    for node in state.nodes() {
        let held = state.jobs_on(node.index).map(|job| job.allocation().expect("an allocation"));
        let held: Vec<_> =
            held.map(|all| (all, all.shares.iter().find(|it| it.node == node.index).expect("a share"))).collect();
        let shares = || held.iter().map(|held| held.1);
        let mut cpus = BTreeSet::new();
        assert!(shares().flat_map(|share| share.cpus.iter()).all(|cpu| cpu < 8 && cpus.insert(cpu)));
        let mut gpus = BTreeSet::new();
        assert!(
            shares().flat_map(|it| &it.gres).flat_map(|it| it.devices.iter()).all(|gpu| gpu < 2 && gpus.insert(gpu))
        );
        assert!(shares().map(|share| share.memory.0).sum::<u64>() <= 16000);
        assert!(held.len() < 2 || shares().all(|share| share.tenancy != Tenancy::Node));
        let owners: BTreeSet<_> = state.jobs_on(node.index).map(|job| job.owner.uid).collect();
        assert!(owners.len() < 2 || shares().all(|share| share.tenancy != Tenancy::User));
        assert!(held.iter().filter(|it| it.0.partition == "half").map(|it| it.1.cpu_count()).sum::<u32>() <= 4);
    }
    assert!(state.licenses_in_use(&"solver".into()) <= 2);
    for job in state.holding() {
        let (given, needs) = (job.allocation().expect("an allocation"), &job.needs);
        let gpus: u64 = given.shares.iter().flat_map(|share| &share.gres).map(|gres| gres.devices.len()).sum();
        assert!(given.cpu_count() >= needs.cpus && needs.gres.iter().all(|gres| gpus >= gres.count), "{job:?}");
        let tasks: u32 = given.shares.iter().map(|share| share.tasks).sum();
        assert!(job.spec.demand.shape.tasks.is_none_or(|asked| asked == tasks), "{job:?}");
    }
}

/// Lets the jobs that end first reach their time limit. `false` if none runs.
fn advance(world: &mut World) -> bool {
    let ends = |job: &Job| Timestamp::from_seconds(job.expires_at().expect("a time limit").seconds());
    let Some(next) = world.state.holding().map(|job| ends(job)).min() else { return false };
    let ending: Vec<JobId> = world.state.holding().filter(|job| ends(job) == next).map(|job| job.id).collect();
    world.now = world.now.max(next);
    world.decide(|decision| ending.into_iter().for_each(|id| end(decision, id)));
    true
}

fn plans(world: &World) -> BTreeMap<JobId, Timestamp> {
    world.state.jobs().values().filter_map(|job| Some((job.id, world.state.planned(job)?.start))).collect()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_job_runs_and_no_limit_is_broken(
        deeds in prop::collection::vec((0..10u8, 1..30u32, words(&[SIZES, MEMORY, GPUS, TIMES, PLACES, OTHERS])), 1..60),
    ) {
        let mut world = World::new(PARTITIONS);
        for (deed, id, words) in deeds {
            match deed {
                0 => world.end(id),
                1 => _ = advance(&mut world),
                2 => world.order(id, JobAction::Update(vec![JobChange::Nice(id as i32 % 3)])),
                3 if id % 4 == 0 => world.scheduler = Scheduler::default(),
                _ => _ = world.offer(&words),
            }
            check_allocations(&world);
        }
        world.wait(0);
        while advance(&mut world) {
            check_allocations(&world);
            let waiting = world.state.jobs().values().filter(|job| job.is_pending()).count();
            prop_assert_eq!(plans(&world).len(), waiting, "every waiting job has an estimate");
        }
        prop_assert_eq!(world.picture(), "");
    }

    #[test]
    fn later_jobs_never_delay_a_planned_one(
        jobs in prop::collection::vec((0..4u8, words(&[SIZES, MEMORY, GPUS, TIMES, PLACES])), 1..40),
    ) {
        let mut world = World::new("");
        for (pause, words) in jobs {
            let before = plans(&world);
            if pause == 0 {
                advance(&mut world);
                let first = before.first_key_value();
                prop_assert!(first.is_none_or(|(id, start)| plans(&world).get(id).is_none_or(|now| now <= start)));
                continue;
            }
            let _ = world.offer(&words);
            // A scheduler that plans afresh around whatever has started must still find the same starts.
            world.scheduler = Scheduler::default();
            world.wait(0);
            let after = plans(&world);
            prop_assert!(before.iter().all(|(id, start)| after.get(id).is_none_or(|now| now <= start)), "{before:?} {after:?}");
        }
    }

    #[test]
    fn any_numbers_are_accepted_or_refused(
        jobs in prop::collection::vec(prop::collection::vec((select(KEYS), select(NUMBERS)), 1..5), 0..60),
    ) {
        let mut world = World::new("MaxMemPerCPU=4000");
        for job in jobs {
            let words: String = job.iter().map(|(key, number)| format!("{key}{number} ")).collect();
            if let Ok(id) = world.offer(&words) {
                prop_assert!(world.job(id.0).run.is_some(), "{words} was accepted, and waits on an idle cluster");
                world.end(id.0);
            }
        }
    }
}
