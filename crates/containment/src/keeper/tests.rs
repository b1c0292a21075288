//! From settings to bounds, on a host whose cgroups are switched off.

use drover_config::cgroup::Version;
use drover_model::JobId;
use drover_model::allocation::GresShare;

use super::*;
use crate::topology::tests::machine;

fn keeper(settings: ContainmentSettings, file: Settings) -> Keeper {
    let line = Hardware { memory: Mebibytes(1000), ..machine().hardware() };
    let gpu = |file: &str| Device { name: "gpu".into(), file: Some(file.into()), ..Device::default() };
    let devices = ["/dev/null", "/dev/zero", "/dev/full"].map(gpu);
    Keeper::new(&settings, Settings { version: Version::Disabled, ..file }, &line, &machine(), &devices, "test")
}

fn share() -> Share {
    let gres = vec![GresShare { name: "shard".into(), kind: None, count: 5, devices: 1.into() }];
    Share { cpus: (2..=3).into(), memory: Mebibytes(100), gres, ..Share::default() }
}

fn confine(keeper: &Keeper, named_memory: bool) -> Confinement {
    let run = RunId { job: JobId(1), attempt: 0 };
    keeper.confine(&Grant { run, step: StepId::Batch, job_share: &share(), step_share: &share(), named_memory })
}

#[test]
fn a_site_that_asks_for_nothing_gets_nothing() {
    let Confinement { cgroup, room, sampling, gpu_names, .. } =
        confine(&keeper(Default::default(), Default::default()), true);
    assert!(cgroup.is_none() && room.is_none() && sampling.is_none() && gpu_names.is_empty());
}

#[test]
fn without_cgroups_affinity_and_sampling_stand_in_and_the_report_says_so() {
    let file =
        Settings { constrain_cores: true, constrain_memory: true, allowed_memory: 150.0, ..Settings::standard() };
    let keeper = keeper(ContainmentSettings { limit_by_cgroup: true, ..Default::default() }, file);
    let confinement = confine(&keeper, false);
    assert_eq!(confinement.sampling.unwrap().memory_limit, Some(150 << 20));
    assert_eq!(confinement.room.unwrap().bind(None, "n1", &[0]).unwrap().tasks[0].cpus.to_string(), "1,7");
    assert_eq!((keeper.report().cores, keeper.report().memory), (Means::Affinity, Means::Sampling));
    assert_eq!(keeper.report().shortfalls[1], "ConstrainRAMSpace is enforced by sampling: CgroupPlugin is disabled");
}

#[test]
fn a_default_amount_is_not_enforced_where_only_requests_are() {
    let settings = ContainmentSettings { over_memory_kill: OverMemoryKill::Requested, ..Default::default() };
    let keeper = keeper(settings, Settings::standard());
    assert!(confine(&keeper, false).sampling.is_none());
    assert_eq!(confine(&keeper, true).sampling.unwrap().memory_limit, Some(100 << 20));
}

#[test]
fn a_shard_opens_its_gpu_which_is_then_the_first() {
    let mut keeper = keeper(Default::default(), Default::default());
    keeper.has.devices = Means::CgroupV2;
    assert_eq!(Vec::from_iter(keeper.denied(&share()).iter().map(|device| device.minor)), [3, 7]);
    assert_eq!(confine(&keeper, false).rename_gpus(b"CUDA_VISIBLE_DEVICES=1").unwrap(), "CUDA_VISIBLE_DEVICES=0");
}

#[test]
fn a_gpu_is_near_the_cpus_of_its_cores() {
    let gpu = |cores| Device { name: "gpu".into(), file: Some("/dev/null".into()), cores, ..Device::default() };
    let devices = [gpu((0..=2).into()), gpu((3..=4).into())];
    let (settings, file) = (ContainmentSettings { bind: true, ..Default::default() }, Settings::standard());
    let file = Settings { version: Version::Disabled, ..file };
    let keeper = Keeper::new(&settings, file, &machine().hardware(), &machine(), &devices, "test");
    let gres = vec![GresShare { name: "gpu".into(), kind: None, count: 2, devices: (0..=1).into() }];
    let (run, share) = (RunId { job: JobId(1), attempt: 0 }, &Share { gres, ..share() });
    let grant = Grant { run, step: StepId::Batch, job_share: share, step_share: share, named_memory: false };
    let room = keeper.confine(&grant).room.unwrap();
    let near = |cpus| room.gpus_near(&IndexSet::parse(cpus).unwrap()).map(|gpus| gpus.to_string());
    assert_eq!(["6", "9", "2-3", "5"].map(near), [Some("0".into()), Some("1".into()), Some("0-1".into()), None]);
}
