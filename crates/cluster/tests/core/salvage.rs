//! A log with a hole in it, from random histories: what is salvaged is consistent, and uses no id or run twice.

use std::collections::{BTreeMap, BTreeSet};

use drover_cluster::{Event, Salvage};
use drover_model::JobId;
use drover_model::job::Happening;
use drover_model::run::Instruction;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::properties::{drain, play};
use crate::world::{N1, World, config};

const SETTINGS: &str = "ReturnToService=2\nDependencyParameters=kill_invalid_depend\nMinJobAge=900";

fn launches(world: &mut World) -> BTreeSet<(JobId, u32)> {
    let launch = |instruction| if let Instruction::Launch(launch) = instruction { Some(launch.job) } else { None };
    world.instructions().into_iter().filter_map(launch).map(|job| (job.id, job.attempt)).collect()
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_hole_leaves_a_state_that_runs_nothing_twice_and_counts_right(
        deeds in prop::collection::vec((0..19u8, 1..8u32, 0..30u32), 5..50),
        (from, length) in (any::<prop::sample::Index>(), 1..5usize),
    ) {
        let mut world = World::new(SETTINGS);
        deeds.into_iter().for_each(|deed| play(&mut world, deed));
        let (launched, next_id) = (launches(&mut world), world.state.next_job_id());
        let (from, mut salvage) = (from.index(world.log.len()), Salvage::default());
        for (place, batch) in world.log.iter().enumerate() {
            let gives_id = |event: &&Event| matches!(event, Event::Submitted { .. } | Event::Split { .. });
            if (from..from + length).contains(&place) {
                salvage.lose_events(batch.iter().filter(gives_id).count() as u32);
            } else {
                batch.iter().for_each(|event| salvage.event(event));
            }
        }
        world.replace_state(salvage.finish(&BTreeMap::new(), 0, JobId(0), world.now).state);
        prop_assert!(world.state.next_job_id() >= next_id);

        world.decide(|decision| decision.configure(config(SETTINGS)));
        let incarnation = world.state.node(N1).and_then(|node| Some(node.report.as_ref()?.incarnation.to_string()));
        let known: Vec<_> = world.state.holding().filter(|job| !job.timeline.iter().any(|moment| matches!(moment.what, Happening::Warned(_)))).map(|job| job.run_id()).collect();
        world.register(N1, &incarnation.unwrap_or_default(), &known);
        world.schedule();
        prop_assert!(launches(&mut world).is_disjoint(&launched));

        let ids: Vec<_> = world.state.jobs().keys().map(ToString::to_string).collect();
        ids.iter().for_each(|id| _ = world.order(drover_model::Uid::ROOT, id, drover_model::order::JobAction::Cancel));
        drain(&mut world);
        prop_assert_eq!(world.picture(), "");
        prop_assert!(world.state.usage().iter().all(|usage| usage.jobs() == 0 && usage.cpus() == 0));
        prop_assert!((1..next_id.0).all(|id| world.state.array(JobId(id)).is_none()));
    }
}
