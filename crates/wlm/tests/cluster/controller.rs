//! The controller under bad configs, failed writes, strangers and jobs that have left its memory.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::{Cluster, complaint};

const CONTROLLER: &str = r#""$(cat "${SLURM_CONF%/*}/slurmctld.pid")""#;
const LOGS: &str = r#""${SLURM_CONF%/*}"/log/*"#;

#[test]
fn a_broken_config_is_refused_by_line_and_the_last_good_one_serves() {
    let cluster = Cluster::start();
    cluster.configure("MaxArraySize=777");
    let line = cluster.run(r#"echo SchedulerTyp=x >>"$SLURM_CONF"; wc -l <"$SLURM_CONF""#);
    let said = complaint(cluster.output("scontrol reconfigure"));
    assert!(said.contains(&format!("line {line}:")), "{said}");
    assert_eq!(cluster.run("scontrol show config | awk '/^MaxArraySize/ { print $3 }'"), "777");
    cluster.run("sbatch --wait --wrap true");
}

#[test]
fn sighup_reads_the_config() {
    let cluster = Cluster::start();
    cluster.run(&format!(r#"echo MaxArraySize=778 >>"$SLURM_CONF"; kill -HUP {CONTROLLER}"#));
    cluster.await_output("scontrol show config | awk '/^MaxArraySize/ { print $3 }'", "778");
}

#[test]
fn a_job_that_has_left_memory_still_settles_dependencies_and_has_its_script() {
    let cluster = Cluster::start();
    cluster.configure("MinJobAge=2");
    assert_eq!(cluster.output("sbatch --wait --wrap 'exit 3'").status.code(), Some(3));
    cluster.await_output("squeue -h -t all", "");
    cluster.run("sbatch --wait --dependency=afternotok:1 --wrap true");
    assert!(cluster.run("scontrol write batch_script 1 -").contains("exit 3"));
}

#[test]
fn a_failed_write_refuses_changes_by_name_and_loses_no_report() {
    let cluster = Cluster::start();
    cluster.run("mkfifo go; sbatch --wrap 'cat go; touch done; exit 5'");
    cluster.await_output("squeue -h -o %T", "RUNNING");
    cluster.run(&format!("prlimit --pid {CONTROLLER} --fsize=1:"));
    let said = complaint(cluster.output("sbatch --wrap true"));
    assert!(said.contains("File too large"), "{said}");
    cluster.run("echo >go");
    cluster.await_output("ls done", "done");
    assert_eq!(cluster.run("squeue -h -o %T"), "RUNNING");
    cluster.run(&format!("prlimit --pid {CONTROLLER} --fsize=unlimited:"));
    cluster.await_output("sacct -nPX -j 1 -o state,exitcode", "FAILED|5:0");
    cluster.run("sbatch --wait --wrap true");
}

#[test]
fn a_stranger_is_logged_by_address_and_protocol() {
    let cluster = Cluster::start();
    let port = cluster.run("scontrol show config | awk '/^SlurmctldPort/ { print $3 }'");
    let mut stranger = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    stranger.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let sender = stranger.local_addr().unwrap();
    cluster.await_output(&format!("grep -q 'refused {sender}: .* HTTP' {LOGS} && echo logged"), "logged");
}

#[test]
fn mail_goes_to_an_address_but_not_to_a_file() {
    let cluster = Cluster::start();
    let program = cluster.run(
        r#"printf '#!/bin/sh\necho "$3 $SLURM_JOB_STATE" >>%s/sent\n' "$PWD" >mail; chmod +x mail; echo "$PWD/mail""#,
    );
    cluster.configure(&format!("MailProg={program}"));
    cluster.run("for to in ./file me@example.org; do sbatch --wait --mail-type=END --mail-user=$to --wrap true; done");
    cluster.await_output("cat sent", "me@example.org COMPLETED");
    cluster.run(&format!("grep -q 'no mail for job 1: .* is not an address' {LOGS}"));
}
