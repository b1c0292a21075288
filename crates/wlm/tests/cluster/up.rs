//! `drover up` itself: its status, its folder, and that nothing outlives it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Cluster, complaint, drover, eventually, printed};

/// Starts a job whose child leaves its session, and returns the ids of that child, its supervisor and the daemons.
fn processes(cluster: &Cluster) -> Vec<String> {
    cluster.run("sbatch --wrap 'setsid sleep 600 & echo $! $PPID >ids; wait'");
    cluster.await_output("wc -w <ids", "2");
    cluster.run(r#"cat ids "${SLURM_CONF%/*}"/*.pid"#).split_whitespace().map(String::from).collect()
}

fn all_gone(processes: &[String]) -> bool {
    processes.iter().all(|id| !Path::new("/proc").join(id).exists())
}

#[test]
fn it_exits_as_its_command_does() {
    let status = |command: &[&str]| drover(&["up", "--"]).args(command).output().unwrap().status.code();
    assert_eq!(status(&["sh", "-c", "exit 7"]), Some(7));
    assert_eq!(status(&["sh", "-c", "kill -TERM $$"]), Some(143));
    assert_eq!(status(&["no-such-program"]), Some(127));
}

#[test]
fn all_nodes_are_up_when_the_command_starts() {
    let output = drover(&["up", "--nodes", "3", "--", "sinfo", "-h", "-o", "%N %T"]).output().unwrap();
    assert_eq!(printed(output), "n[1-3] idle");
}

#[test]
fn clusters_side_by_side_have_their_own_queues_in_private_folders() {
    let (first, second) = (Cluster::start(), Cluster::start());
    first.run("sbatch --hold --wrap true");
    assert_eq!((first.run("squeue -ho %i"), second.run("squeue -ho %i")), ("1".into(), String::new()));
    assert_eq!(fs::metadata(first.folder()).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn nothing_outlives_the_command() {
    let cluster = Cluster::start();
    let (processes, folder) = (processes(&cluster), cluster.folder().to_owned());
    drop(cluster);
    assert!(all_gone(&processes) && !folder.exists());
}

#[test]
fn nothing_outlives_a_signal_to_it() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGHUP] {
        let cluster = Cluster::start();
        let processes = processes(&cluster);
        kill(Pid::from_raw(cluster.up.id().cast_signed()), signal).unwrap();
        eventually("all is gone", || all_gone(&processes) && !cluster.folder().exists());
    }
}

#[test]
fn waiting_jobs_and_history_outlast_it_in_a_state_folder() {
    let state = tempfile::tempdir().unwrap();
    let options = ["--state", state.path().to_str().unwrap()];
    let cluster = Cluster::with(&options);
    cluster.run("sbatch --wait -o /dev/null --wrap true; sbatch --hold --wrap true");
    let second = drover(&["up"]).args(options).args(["--", "true"]).output().unwrap();
    assert!(complaint(second).contains("in use by another `drover up`"));
    drop(cluster);
    assert_eq!(Cluster::with(&options).run("sacct -nPX -j 1,2 -o jobid,state"), "1|COMPLETED\n2|PENDING");
}

#[test]
fn a_job_that_the_end_cut_short_runs_again_next_time() {
    let state = tempfile::tempdir().unwrap();
    let options = ["--state", state.path().to_str().unwrap()];
    let job = format!("[ $SLURM_RESTART_COUNT ] || {{ touch {}/started; sleep 300; }}", options[1]);
    let cluster = Cluster::with(&options);
    cluster.run(&format!("sbatch -D / -o /dev/null --wrap '{job}'"));
    cluster.await_output(&format!("ls {}", options[1]), "drover-cluster\nstarted");
    drop(cluster);
    Cluster::with(&options).await_output("sacct -nPXD -j 1 -o state", "NODE_FAIL\nCOMPLETED");
}

#[test]
fn a_state_folder_that_others_may_change_is_refused() {
    let state = tempfile::tempdir().unwrap();
    fs::set_permissions(&state, fs::Permissions::from_mode(0o777)).unwrap();
    let output = drover(&["up", "--state"]).arg(state.path()).args(["--", "true"]).output().unwrap();
    assert!(complaint(output).contains("name a folder of your own"));
}

#[test]
fn its_config_can_be_extended_while_it_runs() {
    let cluster = Cluster::start();
    cluster.configure("PartitionName=extra Nodes=ALL MaxTime=5");
    assert_eq!(cluster.run("sinfo -h -p extra -o %l"), "5:00");
}
