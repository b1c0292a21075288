//! Binding on a machine of two sockets, each of three cores of two threads.

use drover_model::binding::{CpuBind, MemoryBind};
use drover_model::shape::Dealing;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::topology::tests::machine;

fn bind(asked: &Binding, tasks: u32) -> Result<Bound, String> {
    let machine = machine();
    let (slots, domains) = (machine.slots(&machine.hardware()), machine.domains().to_vec());
    let room = Room { slots, domains, defaults: Some(DefaultBinding::default()), gpus: Vec::new() };
    room.bind(Some(asked), "n1", &Vec::from_iter(0..tasks))
}

fn asking(text: &str) -> Binding {
    Binding { cpus: CpuBind::parse(text).unwrap(), ..Binding::default() }
}

fn cpus(asked: &Binding, tasks: u32) -> String {
    bind(asked, tasks).unwrap().tasks.iter().map(|seat| &seat.cpus).join(" ")
}

#[test]
fn tasks_get_the_level_that_they_fill() {
    assert_eq!(cpus(&asking(""), 12), "0 3 1 4 2 5 6 9 7 10 8 11");
    assert_eq!(cpus(&asking(""), 6), "0,6 3,9 1,7 4,10 2,8 5,11");
    assert_eq!(cpus(&asking(""), 2), "0-2,6-8 3-5,9-11");
    assert_eq!(cpus(&asking(""), 3), "0-11 0-11 0-11");
    assert_eq!(cpus(&Binding { cpus_per_task: Some(3), ..asking("") }, 2), "0-2,6-8 3-5,9-11");
}

#[test]
fn the_distribution_orders_sockets_and_cores() {
    let dealt = |sockets, cores, each| Binding {
        over_sockets: Some(sockets),
        over_cores: cores,
        cpus_per_task: Some(each),
        ..asking("threads")
    };
    assert_eq!(cpus(&dealt(Dealing::Block, None, 1), 4), "0 6 1 7");
    assert_eq!(cpus(&dealt(Dealing::Block, Some(Dealing::Cyclic), 1), 4), "0 1 2 6");
    assert_eq!(cpus(&dealt(Dealing::Cyclic, None, 2), 3), "0,6 3,9 1,7");
    assert_eq!(cpus(&dealt(Dealing::FullCyclic, None, 2), 2), "0,3 1,4");
}

#[test]
fn one_thread_per_core_leaves_the_others_idle() {
    assert_eq!(cpus(&Binding { threads_per_core: Some(1), cpus_per_task: Some(2), ..asking("") }, 2), "0-1 3-4");
}

#[test]
fn lists_are_followed_inside_the_step_only() {
    assert_eq!(cpus(&asking("map_cpu:7,1"), 3), "7 1 7");
    assert_eq!(cpus(&asking("map_ldom:1"), 1), "3-5,9-11");
    assert!(bind(&asking("map_cpu:12"), 1).unwrap_err().contains("allocated CPUs are: 0xfff (0-11)"));
}

#[test]
fn memory_follows_the_cpus_and_both_are_told() {
    let memory = MemoryBind::parse("verbose,local").unwrap();
    let bound = bind(&Binding { memory, ..asking("v,cores") }, 2).unwrap();
    assert_eq!(bound.tasks[1].memory, Some((libc::MPOL_BIND, 1.into())));
    assert_eq!(
        bound.tasks[1].announcements.iter().map(|halves| halves.join("9")).join(""),
        "cpu-bind=MASK - n1, task  1  1 [9]: mask 0x208 set\nmem-bind=LOC - n1, task  1  1 [9]: mask 0x2 set\n"
    );
    assert_eq!(bound.variables[0], "SLURM_CPU_BIND=verbose,mask_cpu:0x41,0x208");
    assert!(bind(&Binding { memory: MemoryBind::parse("map_mem:2").unwrap(), ..asking("") }, 1).is_err());
    assert_eq!(spelling::mask(&[0, 64].into_iter().collect()), "0x10000000000000001");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_thread_is_given_twice_while_there_are_enough(each in 1u32..=6, sockets in 0usize..3, cores in 0usize..3) {
        let ways = [Dealing::Block, Dealing::Cyclic, Dealing::FullCyclic].map(Some);
        let asked = Binding { cpus_per_task: Some(each), over_sockets: ways[sockets], over_cores: ways[cores], ..asking("threads") };
        let seats = bind(&asked, 12 / each).unwrap().tasks;
        prop_assert!(seats.iter().all(|seat| seat.cpus.len() == u64::from(each)));
        prop_assert!(seats.iter().flat_map(|seat| seat.cpus.iter()).all_unique());
    }
}
