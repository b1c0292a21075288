//! `srun` and `salloc`, where they do more than Slurm's.

use crate::harness::{Cluster, complaint};

fn two_nodes() -> Cluster {
    Cluster::with(&["--nodes", "2"])
}

#[test]
fn output_just_before_a_failure_arrives_whole() {
    let script = "for _ in 1 2 3 4 5; do srun sh -c 'seq 50000; exit 1' | wc -l; done | uniq";
    assert_eq!(Cluster::start().run(script), "50000");
}

#[test]
fn a_step_that_did_not_run_its_course_is_a_failure() {
    let cluster = Cluster::start();
    assert!(complaint(cluster.output("srun -o missing/out true")).contains("Could not open stdout file"));
    assert!(complaint(cluster.output("srun -o /dev/full echo lost")).contains("No space left"));
    complaint(cluster.output(r#"srun sh -c 'trap "exit 0" TERM; scancel $SLURM_JOB_ID; while :; do sleep 1; done'"#));
    assert!(complaint(cluster.output("sattach 1.0")).contains("has expired"));
    cluster.await_output("squeue -h", "");
}

#[test]
fn a_step_cannot_ask_for_more_memory_than_its_job_has() {
    let said = complaint(Cluster::start().output("salloc --mem=100 srun --mem=200 true"));
    assert!(said.contains("asks for 200M") && said.contains("has 100M"), "{said}");
}

#[test]
fn srun_finds_its_cluster_without_slurm_conf() {
    assert_eq!(Cluster::start().run("salloc env -u SLURM_CONF srun echo found"), "found");
}

#[test]
fn a_job_ends_when_its_salloc_dies() {
    let cluster = Cluster::start();
    // The step ends well after salloc has begun to hold the job.
    complaint(cluster.output("salloc sh -c 'srun true; kill -KILL $PPID'"));
    cluster.await_output("sacct -nPX -o state", "CANCELLED");
}

#[test]
fn components_keep_their_settings_apart() {
    let script = r#"srun -l -J both -O -n2 sh -c 'echo $SLURM_JOB_NAME ${SLURM_OVERCOMMIT-no}' : -n1 | sort"#;
    assert_eq!(two_nodes().run(script), "0: both 1\n1: both 1\n2: both no");
}

#[test]
fn components_start_together_and_are_cancelled_together() {
    let cluster = two_nodes();
    cluster.run("salloc --no-shell --exclusive; sbatch -n1 : -n1 --wrap 'sleep 600'");
    assert_eq!(cluster.run("squeue -h -S i -j 2 -o '%i %t'"), "2+0 PD\n2+1 PD");
    cluster.run("scancel 1");
    cluster.await_output("squeue -h -S i -o '%i %t'", "2+0 R\n2+1 R");
    cluster.run("scancel 2+0");
    cluster.await_output("squeue -h", "");
}
