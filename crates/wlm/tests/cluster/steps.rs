//! `srun` and `salloc`, where they do more than Slurm's.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;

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

#[test]
fn a_reader_that_hangs_up_ends_the_step() {
    let cluster = Cluster::start();
    assert_eq!(cluster.run("srun yes | head -1"), "y");
    cluster.await_output("squeue -h", "");
    assert_eq!(cluster.run("srun --ignore-signals=PIPE sh -c 'seq 2000000; touch whole' | head -1; ls"), "1\nwhole");
}

#[test]
fn a_signal_that_comes_before_the_launch_is_kept_for_it() {
    let script = r#"
        printf '#!/bin/sh\nscancel -s USR1 $SLURM_JOB_ID\n' >early; chmod +x early
        srun --prolog=./early sleep 600"#;
    assert!(complaint(Cluster::start().output(script)).contains("User defined signal 1"));
}

#[test]
fn a_cancel_is_told_also_when_the_first_nodes_tasks_have_ended() {
    let script = r#"
        srun -N2 sh -c '
            [ $SLURM_NODEID = 0 ] && exit 3
            trap "" TERM
            until grep -q "code 3" err; do sleep 0.05; done
            scancel $SLURM_JOB_ID
            until grep -q CANCELLED err; do sleep 0.05; done' 2>err || grep -c 'STEP 1.0 ON .* CANCELLED' err"#;
    assert_eq!(two_nodes().run(script), "1");
}

#[test]
fn a_suspended_step_is_stopped_and_goes_on() {
    let cluster = Cluster::start();
    cluster.run(r#"mkfifo go; sbatch -o out --wrap "srun sh -c 'echo \$\$ >pid; read _ <go; echo end'""#);
    cluster.await_output("test -s pid && echo runs", "runs");
    cluster.run("scontrol suspend 1");
    cluster.await_output("cut -d' ' -f3 /proc/$(cat pid)/stat", "T");
    cluster.run("scontrol resume 1; echo >go");
    cluster.await_output("cat out", "end");
}

#[test]
fn a_display_leads_to_that_of_srun() {
    if !Path::new("/usr/bin/xauth").exists() {
        return eprintln!("skipped: xauth is not installed");
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let number = server.local_addr().unwrap().port() - 6000;
    let answering = std::thread::spawn(move || {
        let (mut caller, mut word) = (server.accept().unwrap().0, [0; 5]);
        caller.read_exact(&mut word).and_then(|()| caller.write_all(&word.to_ascii_uppercase())).unwrap();
    });
    let task = r#"n=${DISPLAY#*:}; exec 3<>/dev/tcp/127.0.0.1/$((6000 + ${n%.*})); echo ping >&3; head -1 <&3
        xauth list | grep -o ' c0ffee$'"#;
    let script = format!("export DISPLAY=127.0.0.1:{number}; xauth add $DISPLAY . c0ffee; srun --x11 bash task");
    let cluster = Cluster::start();
    std::fs::write(cluster.home.path().join("task"), task).unwrap();
    assert_eq!(cluster.run(&script), "PING\n c0ffee");
    answering.join().unwrap();
}

#[test]
fn a_signal_ends_an_srun_whose_controller_hangs_and_leaves_no_step() {
    let script = r#"
        controller=$(cat "${SLURM_CONF%/*}/slurmctld.pid")
        kill -STOP $controller
        srun true &
        until ls -l /proc/$!/fd | grep -q socket; do sleep 0.05; done
        kill $!; wait $!; echo $?
        kill -CONT $controller
        srun echo next"#;
    let cluster = Cluster::start();
    std::fs::write(cluster.home.path().join("script"), script).unwrap();
    assert_eq!(cluster.run("salloc sh script"), "143\nnext");
}
