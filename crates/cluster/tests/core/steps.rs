//! Steps inside a job: how tasks are dealt, who waits, and how reports add up.

use drover_model::allocation::{Allocation, Share};
use drover_model::hook::Hook;
use drover_model::job::Outcome;
use drover_model::order::{JobAction, JobChange};
use drover_model::parallel::{Origin, StepKey, StepRequest};
use drover_model::run::{Instruction, Report, StepReport};
use drover_model::shape::{Dealing, Distribution, Memory, Shape};
use drover_model::spec::JobKind;
use drover_model::step::Exit;
use drover_model::{Code, JobId, Mebibytes, NodeIndex, Refusal, StepId, TimeLimit, Uid};

use crate::world::{ALICE, BOB, World, batch, with};

/// An interactive job with 4 CPUs and 400 MB on each of two nodes.
fn allocated() -> World {
    let mut world = World::new("");
    let id = world.submit(with(|spec| spec.policy.edit().kind = JobKind::Interactive));
    let share =
        |node| Share { node: NodeIndex(node), cpus: (0..=3).into(), memory: Mebibytes(400), ..Share::default() };
    let allocation = Allocation {
        partition: "main".into(),
        node_list: "n[1-2]".into(),
        shares: vec![share(0), share(1)],
        ..Allocation::default()
    };
    world.decide(|decision| decision.start(id, allocation, TimeLimit::Unlimited));
    world
}

fn exact(tasks: u32, shape: Shape) -> StepRequest {
    StepRequest {
        job: JobId(1).into(),
        exact: true,
        shape: Shape { tasks: Some(tasks), ..shape },
        ..StepRequest::default()
    }
}

/// The tasks on each of the step's nodes.
fn start(world: &mut World, mut request: StepRequest) -> Result<Vec<u32>, Refusal> {
    request.token = world.effects.len() as u64;
    let (_, id) = world.decide(|decision| decision.start_step(&request, StepKey::default(), ALICE))?;
    Ok(world.job("1").run.as_ref().expect("a run").steps[&id].shares.iter().map(|share| share.tasks).collect())
}

fn end_part(world: &mut World, step: u32, node: u32, code: u8) {
    let (run, step, exit) = (world.job("1").run_id(), StepId::Numbered(step), Exit { code, signal: 0 });
    let report = StepReport {
        run,
        step,
        at: world.now,
        exit,
        usage: Default::default(),
        fault: None,
        stopped: !exit.is_success(),
    };
    world.decide(|decision| decision.report(NodeIndex(node), &Report::StepEnded(Box::new(report))));
}

#[test]
fn tasks_are_dealt_by_the_distribution() {
    let dealt = |tasks, nodes, pack| {
        let distribution = Some(Distribution { nodes, pack, ..Distribution::default() });
        start(&mut allocated(), exact(tasks, Shape { nodes: Some(2.into()), distribution, ..Shape::default() }))
            .unwrap()
    };
    assert_eq!(dealt(5, None, None), [3, 2]);
    assert_eq!(dealt(6, Some(Dealing::Plane(2)), None), [4, 2]);
    assert_eq!(dealt(5, None, Some(true)), [4, 1]);
    assert_eq!(dealt(3, None, Some(true)), [2, 1]);
    assert_eq!(dealt(3, Some(Dealing::Plane(4)), None), [2, 1]);
    assert_eq!(dealt(1, None, None), [1]);
}

#[test]
fn a_step_waits_for_others_unless_it_overlaps_and_one_too_large_is_refused_with_both_numbers() {
    let mut world = allocated();
    assert_eq!(start(&mut world, exact(6, Shape::default())).unwrap(), [3, 3]);
    assert_eq!(start(&mut world, exact(3, Shape::default())).unwrap_err().code, Code::NodesBusy);
    let overlapping =
        StepRequest { origin: Origin { overlap: true, ..Origin::default() }, ..exact(8, Shape::default()) };
    assert_eq!(start(&mut world, overlapping).unwrap(), [4, 4]);
    assert_eq!(start(&mut world, exact(9, Shape::default())).unwrap_err().code, Code::TooManyCpus);
    let greedy = exact(1, Shape { memory: Some(Memory::PerNode(Mebibytes(500))), ..Shape::default() });
    assert!(start(&mut world, greedy).unwrap_err().detail.contains("500M on n1, and the job has 400M"));
    end_part(&mut world, 0, 0, 0);
    end_part(&mut world, 0, 1, 0);
    assert_eq!(start(&mut world, exact(3, Shape::default())).unwrap(), [2, 1]);
    let foreign = world.decide(|decision| decision.start_step(&exact(1, Shape::default()), StepKey::default(), BOB));
    assert_eq!(foreign.unwrap_err().code, Code::Denied);
}

#[test]
fn a_job_made_for_a_step_ends_with_its_worst_status() {
    let mut world = allocated();
    start(
        &mut world,
        StepRequest { origin: Origin { ends_job: true, ..Origin::default() }, ..exact(8, Shape::default()) },
    )
    .unwrap();
    end_part(&mut world, 0, 1, 9);
    end_part(&mut world, 0, 1, 20);
    assert_eq!(world.picture(), "1 R");
    end_part(&mut world, 0, 0, 2);
    let job = world.job("1");
    assert_eq!((job.end.as_ref().unwrap().outcome, job.exit.code), (Outcome::Failed, 9));
}

#[test]
fn a_step_is_stopped_at_its_limit_or_by_its_owner_and_the_job_goes_on() {
    let mut world = allocated();
    start(&mut world, StepRequest { time_limit: TimeLimit::Minutes(1), ..exact(1, Shape::default()) }).unwrap();
    start(&mut world, exact(1, Shape::default())).unwrap();
    world.wait(60);
    world.order(ALICE, "1.1", JobAction::Cancel);
    assert_eq!(world.instructions().iter().filter(|told| matches!(told, Instruction::Stop { .. })).count(), 2);
    end_part(&mut world, 0, 0, 0);
    end_part(&mut world, 1, 0, 0);
    let job = world.job("1");
    let outcomes: Vec<_> =
        job.run.as_ref().unwrap().steps.values().map(|step| step.end.as_ref().unwrap().outcome).collect();
    assert_eq!((outcomes, world.picture().as_str()), (vec![Outcome::Timeout, Outcome::Cancelled], "1 R"));
}

#[test]
fn a_node_that_is_given_up_takes_no_job_until_it_is_clear_and_its_time_is_still_charged() {
    let (mut world, n2) = (allocated(), NodeIndex(1));
    start(&mut world, exact(2, Shape { nodes: Some(2.into()), ..Shape::default() })).unwrap();
    world.wait(100);
    let keep = |count: u32| JobAction::Update(vec![JobChange::Nodes(count.into())]);
    assert_eq!([3, 0].map(|count| world.order(ALICE, "1", keep(count))), [[Code::Unsupported], [Code::JobNotPending]]);
    assert_eq!(world.order(ALICE, "1", keep(1)), []);
    assert_eq!(world.job("1").allocation().unwrap().node_list, "n1");
    assert_eq!((world.state.jobs_on(n2).count(), world.state.node(n2).unwrap().takes_jobs()), (0, false));

    let run = world.job("1").run_id();
    world.decide(|decision| decision.report(n2, &Report::Cleared(run)));
    world.decide(|decision| decision.report(n2, &Report::HookEnded { run, hook: Hook::Epilog, failure: None }));
    assert!(world.state.node(n2).unwrap().takes_jobs());
    let charge = world.state.outbox().1.back().unwrap().charges().remove(0);
    assert_eq!((charge.counts["cpu"], charge.stretches[0].length), (4, 100));
    assert!(!charge.stretches[0].opens_run_in(&(0..i64::MAX)));
}

fn is_told_to_stop(world: &mut World) -> bool {
    world.instructions().iter().any(|told| matches!(told, Instruction::Stop { .. }))
}

#[test]
fn suspended_time_does_not_count_towards_a_steps_limit() {
    let mut world = allocated();
    let pause = |world: &mut World| {
        world.order(Uid::ROOT, "1", JobAction::Suspend);
        world.wait(600);
        world.order(Uid::ROOT, "1", JobAction::Resume);
    };
    pause(&mut world);
    start(&mut world, StepRequest { time_limit: TimeLimit::Minutes(10), ..exact(1, Shape::default()) }).unwrap();
    world.wait(100);
    pause(&mut world);
    world.wait(499);
    assert!(!is_told_to_stop(&mut world));
    world.wait(1);
    assert!(is_told_to_stop(&mut world));
}

#[test]
fn a_new_time_limit_holds_for_a_queued_step_and_is_refused_for_the_script() {
    let limit = || JobAction::Update(vec![JobChange::TimeLimit(TimeLimit::Minutes(1))]);
    let mut world = allocated();
    start(&mut world, exact(8, Shape::default())).unwrap();
    let request = StepRequest { token: 1000, ..exact(1, Shape::default()) };
    let (_, id) = world.decide(|decision| decision.start_or_queue(&request, StepKey::default(), ALICE)).unwrap();
    assert_eq!(world.order(ALICE, "1.1", limit()), []);
    (0..2).for_each(|node| end_part(&mut world, 0, node, 0));
    start(&mut world, StepRequest { queued: Some(id), ..request }).unwrap();
    world.wait(60);
    assert!(is_told_to_stop(&mut world));

    let mut world = World::new("");
    world.submit(batch());
    world.schedule();
    assert_eq!(world.order(ALICE, "1.batch", limit()), [Code::BadRequest]);
}

#[test]
fn a_step_that_reports_after_its_script_counts_as_cancelled_only_if_it_was_stopped() {
    for (code, signal, stopped, outcome) in [
        (0, 0, false, Outcome::Completed),
        (3, 0, false, Outcome::Failed),
        (0, 11, false, Outcome::Failed),
        (0, 0, true, Outcome::Cancelled),
        (0, 15, true, Outcome::Cancelled),
    ] {
        let mut world = World::new("");
        world.submit(batch());
        world.schedule();
        start(&mut world, exact(1, Shape::default())).unwrap();
        let (run, at, own) = (world.job("1").run_id(), world.now, StepId::Numbered(0));
        for (step, exit, stopped) in [(StepId::Batch, Exit::default(), false), (own, Exit { code, signal }, stopped)] {
            let report = StepReport { run, step, at, exit, usage: Default::default(), fault: None, stopped };
            world.decide(|decision| decision.report(NodeIndex(0), &Report::StepEnded(Box::new(report))));
        }
        assert_eq!(world.job("1").run.as_ref().unwrap().steps[&own].end.as_ref().unwrap().outcome, outcome);
    }
}
