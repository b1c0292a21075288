//! `sbatch` and `scancel`, where they do more than Slurm's do.

use crate::harness::{Cluster, complaint};

#[test]
fn waiting_for_an_array_gives_its_highest_status() {
    let cluster = Cluster::start();
    let script = "sbatch -Q --wait --array=0-2%1 --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2 * 9))'";
    assert_eq!(cluster.output(script).status.code(), Some(9));
}

#[test]
fn an_export_file_counts_by_itself_and_from_a_descriptor() {
    let cluster = Cluster::start();
    cluster.run(r"printf 'A=one\ntwo\0B=,\0' >variables");
    for option in ["--export-file=variables", "--export=NIL --export-file=7 7<variables"] {
        assert_eq!(cluster.run(&format!(r#"sbatch -QW -o out {option} --wrap 'echo "$A$B"'; cat out"#)), "one\ntwo,");
    }
}

#[test]
fn the_old_spelling_of_get_user_env_is_honoured() {
    let cluster = Cluster::start();
    let user = cluster.run("id -un");
    assert_eq!(cluster.run("sbatch -QW -o out --get-user-env=L --wrap 'echo $LOGNAME'; cat out"), user);
}

#[test]
fn a_script_runs_as_saved_on_windows_and_with_a_binary_payload() {
    let cluster = Cluster::start();
    let windows = r"printf '\357\273\277\r\n#!/bin/sh\r\n#SBATCH -J tidy\r\necho $SLURM_JOB_NAME.\r\n'";
    assert_eq!(cluster.run(&format!("{windows} | sbatch -QW -o out; cat out")), "tidy.");
    cluster.run(r#"printf '#!/bin/sh\nexec cmp "$0" archive\n\0\r\n\377' >archive; sbatch -QW archive"#);
}

#[test]
fn hints_stay_out_of_streams_that_tools_parse() {
    let cluster = Cluster::start();
    let script = r"printf '#!/bin/sh\ntrue\n#SBATCH -J late\n' | sbatch --parsable --hold 2>&1";
    assert_eq!(cluster.run(script), "1");
}

#[test]
fn the_submit_line_keeps_its_quoting() {
    let cluster = Cluster::start();
    cluster.run("sbatch -QH --comment '' --wrap 'echo a'");
    assert_eq!(cluster.run("sacct -nPX -j 1 -o submitline"), "sbatch -QH --comment '' --wrap 'echo a'");
}

#[test]
fn a_script_beyond_the_limit_is_refused_with_both_sizes() {
    let said = complaint(Cluster::start().output("truncate -s 1G huge; sbatch huge"));
    assert!(said.contains("1073741824 bytes") && said.contains("limit of"), "{said}");
}

#[test]
fn swait_takes_a_sluid() {
    let cluster = Cluster::start();
    cluster.run("sbatch --wrap 'srun sleep 300'");
    cluster.await_output("squeue -h -s -j 1.0 -o %i", "1.0");
    let wait = r#"swait --timeout=1 $(squeue -h -t all -j 1 -O SLUID)"#;
    assert_eq!(cluster.output(wait).status.code(), Some(1));
    cluster.run("scancel 1");
    cluster.await_output(&format!("{wait} && echo done"), "done");
}

#[test]
fn an_empty_filter_cancels_nothing() {
    let cluster = Cluster::start();
    cluster.run("sbatch -QH --wrap true");
    assert!(complaint(cluster.output("scancel --me --partition=")).contains("a filter cannot be empty"));
    assert_eq!(cluster.run("squeue -ho %T"), "PENDING");
}

#[test]
fn interactive_cancelling_takes_the_end_of_input_for_no() {
    let cluster = Cluster::start();
    cluster.run("for name in a b; do sbatch -QH -J $name --wrap true; done");
    let asked = cluster.run("echo y | scancel -i 1 2");
    assert!(asked.starts_with("Cancel job_id=1 name=a partition=") && asked.contains("job_id=2"), "{asked}");
    assert_eq!(cluster.run("squeue -ho %j"), "b");
}

#[test]
fn a_job_that_is_gone_fails_a_signal_but_not_a_cancel() {
    let cluster = Cluster::start();
    assert_eq!(cluster.run("scancel 999 2>&1"), "");
    assert!(complaint(cluster.output("scancel -s USR1 999")).contains("Invalid job id specified"));
}

#[test]
fn a_job_that_requeues_itself_is_told_that_it_worked() {
    let cluster = Cluster::start();
    // The input ends at the SIGTERM, so `scontrol` is still there to get it too.
    let orders = "(trap exit TERM; sleep 600 & echo requeuehold $SLURM_JOB_ID; wait)";
    cluster.run(&format!("sbatch --wrap 'trap : TERM; {orders} | scontrol; echo $? >status'"));
    cluster.await_output("cat status", "0");
}

#[test]
fn a_closed_stream_is_not_taken_for_the_controllers_socket() {
    assert_eq!(Cluster::start().run("sbatch -W -o out --wrap 'echo ran' >&-; cat out"), "ran");
}
