//! Random histories. The world checks replay and snapshots at each step; here, no run is launched twice and all work ends.

use std::collections::BTreeSet;

use drover_model::Uid;
use drover_model::job::Hold;
use drover_model::order::JobAction;
use drover_model::run::Instruction;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::world::{N1, World, after, array, batch};

pub fn play(world: &mut World, (deed, a, b): (u8, u32, u32)) {
    let target = if b % 3 == 0 { format!("{a}_{}", b % 5) } else { a.to_string() };
    let kind = ["after", "afterok", "afternotok", "afterany", "aftercorr"][b as usize % 5];
    let order = |world: &mut World, action| _ = world.order(Uid::ROOT, &target, action);
    match deed {
        0 => _ = world.offer(batch()),
        1 => _ = world.offer(array("0-4", Some(b % 3), batch())),
        2 => _ = world.offer(after(&format!("{kind}:{target}"))),
        3 => _ = world.offer(array("1-6", Some(b % 2), after(&format!("{kind}:{a}")))),
        4 => _ = world.offer(after("singleton")),
        5 => order(world, JobAction::Cancel),
        6 => order(world, JobAction::Hold { as_user: true }),
        7 => order(world, JobAction::Release),
        8 => order(world, JobAction::Requeue { hold: (b % 4 == 0).then_some(Hold::User), only_incomplete: false }),
        9 => order(world, if b % 2 == 0 { JobAction::Suspend } else { JobAction::Resume }),
        10 => world.wait(u64::from(a * b * 10)),
        11 => world.register(N1, &format!("{a}-{b}-{:?}-{}", world.now, world.effects.len()), &[]),
        12..15 => world.schedule(),
        _ => {
            let run = world.state.holding().nth(a as usize % 3).map(|job| job.run_id());
            run.into_iter().for_each(|run| world.exit_run(run, (b % 2) as u8));
        }
    }
}

/// Lets every job run to its end and leave memory.
pub fn drain(world: &mut World) {
    for _ in 0..100 {
        if world.state.jobs().is_empty() {
            break;
        }
        world.order(Uid::ROOT, "", JobAction::Release);
        world.schedule();
        let runs: Vec<_> = world.state.holding().map(|job| job.run_id()).collect();
        runs.into_iter().for_each(|run| world.exit_run(run, 0));
        world.wait(500);
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_run_is_launched_twice_and_all_work_ends(deeds in prop::collection::vec((0..19u8, 1..12u32, 0..30u32), 1..60)) {
        let mut world = World::new("ReturnToService=2\nDependencyParameters=kill_invalid_depend\nMinJobAge=900");
        deeds.into_iter().for_each(|deed| play(&mut world, deed));
        drain(&mut world);
        prop_assert_eq!(world.picture(), "");
        prop_assert_eq!(world.state.usage()[0].jobs(), 0);
        let mut launched = BTreeSet::new();
        for instruction in world.instructions() {
            if let Instruction::Launch(launch) = instruction {
                prop_assert!(launched.insert(launch.job.run_id()));
            }
        }
    }
}
