//! `drover simulate` on small workloads whose schedules can be worked out by hand.

use std::fs;

use serde_json::Value;

use crate::harness::{Cluster, complaint, drover, printed};

/// Each job is its submit time, its run time (which is also its limit) and its CPUs.
fn swf(jobs: &[(u32, u32, u32)]) -> String {
    let line = |(id, (submit, run, cpus)): (u32, &(u32, u32, u32))| {
        format!("{id} {submit} -1 {run} {cpus} -1 -1 {cpus} {run} -1 1 ={id} 1 -1 -1 -1 -1 -1\n")
    };
    (1..).zip(jobs).map(line).collect()
}

/// The figures, and each job's wait.
fn simulate(jobs: &[(u32, u32, u32)], options: &[&str]) -> (Value, Vec<u32>) {
    let folder = tempfile::tempdir().expect("a folder");
    fs::write(folder.path().join("trace.swf"), swf(jobs)).expect("a trace");
    let mut command = drover(&["simulate", "trace.swf", "--json", "--csv", "jobs.csv"]);
    let figures = printed(command.args(options).current_dir(&folder).output().expect("drover runs"));
    let rows = fs::read_to_string(folder.path().join("jobs.csv")).expect("the rows");
    assert!(rows.contains(",'=1,"), "a user's name would run as a formula: {rows}");
    let waits = rows.lines().skip(1).filter_map(|row| row.rsplit(',').nth(1)?.parse().ok());
    (serde_json::from_str(&figures).expect("JSON"), waits.collect())
}

#[test]
fn easy_protects_the_first_waiting_job_and_conservative_every_one() {
    let jobs = [(0, 600, 3), (0, 600, 2), (0, 600, 4), (0, 1800, 1)];
    assert_eq!(simulate(&jobs, &["--cpus=4", "--policy=conservative"]).1, [0, 600, 1200, 1800]);
    let (figures, waits) = simulate(&jobs, &["--cpus=4", "--policy=easy"]);
    assert_eq!(waits, [0, 600, 1800, 0]);
    assert_eq!(figures["mean_wait_seconds"], 600.0);
    assert_eq!(figures["mean_bounded_slowdown"], 2.0);
    assert_eq!(figures["utilisation"], 0.75);
}

#[test]
fn a_pool_may_be_larger_than_any_node() {
    let jobs = [(0, 60, 70_000), (0, 60, 30_000), (0, 60, 1)];
    assert_eq!(simulate(&jobs, &["--cpus=100000"]).1, [0, 0, 60]);
}

#[test]
fn tuned_runs_short_jobs_first_until_a_long_one_is_overdue() {
    const HOUR: u32 = 3600;
    let short = (0..100).map(|number| (number * HOUR, HOUR, 1));
    let jobs: Vec<_> = [(0, HOUR, 1), (0, 5 * HOUR, 1)].into_iter().chain(short).collect();
    assert_eq!(simulate(&jobs, &["--cpus=1", "--policy=easy"]).1[1], HOUR);
    let waited = simulate(&jobs, &["--cpus=1", "--policy=tuned"]).1[1];
    assert!((48 * HOUR..=49 * HOUR).contains(&waited), "{waited}");
}

#[test]
fn two_configs_are_compared_on_a_page_and_a_job_that_fits_neither_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("trace.swf"), swf(&[(0, 60, 2), (0, 60, 2), (0, 60, 9)])).unwrap();
    for (name, nodes) in [("old.conf", "n1"), ("<new>.conf", "n[1-2]")] {
        let conf =
            format!("ClusterName=c\nSlurmctldHost=h\nNodeName={nodes} CPUs=2\nPartitionName=p Nodes=ALL Default=YES");
        fs::write(folder.path().join(name), conf).unwrap();
    }
    let mut command =
        drover(&["simulate", "trace.swf", "--conf=old.conf", "--conf=<new>.conf", "--json", "--html=page"]);
    let both: Value = serde_json::from_str(&printed(command.current_dir(&folder).output().unwrap())).unwrap();
    assert_eq!([&both[0]["mean_wait_seconds"], &both[1]["mean_wait_seconds"]], [30.0, 0.0]);
    assert_eq!(both[1]["not_run"].as_object().unwrap().values().collect::<Vec<_>>(), [1]);
    let page = fs::read_to_string(folder.path().join("page")).unwrap();
    assert!(page.contains("&lt;new&gt;.conf") && page.matches("<svg").count() == 5);
    assert!(complaint(drover(&["simulate", "missing.swf"]).output().unwrap()).contains("missing.swf"));
}

#[test]
fn a_cluster_replays_its_own_history() {
    let script = "sbatch -Q -W -a 1-3 -o /dev/null --wrap true; drover simulate --history --json";
    let figures: Value = serde_json::from_str(&Cluster::start().run(script)).unwrap();
    assert_eq!(figures["jobs"], 3);
}
