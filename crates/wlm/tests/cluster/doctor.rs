//! `drover doctor` on a cluster with faults of an admin's making.

use serde_json::Value;

use crate::harness::{Cluster, drover};

/// The machine that runs the tests may be short of space, and may have no cgroups to give.
fn examine(cluster: &Cluster) -> (Option<i32>, Vec<String>) {
    let output = cluster.output("drover doctor --json --skip space,cgroups");
    let json: Value = serde_json::from_slice(&output.stdout).expect("a report");
    let line = |finding: &Value| {
        ["severity", "check", "nodes", "problem"].map(|key| finding[key].as_str().unwrap_or("-")).join("|")
    };
    (output.status.code(), json["findings"].as_array().expect("a report").iter().map(line).collect())
}

#[test]
fn the_exit_status_follows_the_worst_finding() {
    let cluster = Cluster::with(&["--nodes", "2"]);
    assert_eq!(examine(&cluster), (Some(0), vec![]));

    cluster.run("scontrol update NodeName=n1 State=DRAIN Reason=fan");
    assert_eq!(examine(&cluster), (Some(0), vec!["note|nodes|n1|an operator took it out of service: fan".into()]));

    cluster.run(r#"echo MinJobAge=77 >>"$SLURM_CONF""#);
    let (status, findings) = examine(&cluster);
    assert!(status == Some(1) && findings[0].ends_with("has changed since it was put in force"), "{findings:?}");

    cluster.run(r#"chmod 666 "$SLURM_CONF""#);
    let (status, findings) = examine(&cluster);
    assert!(
        status == Some(2) && findings[1].starts_with("critical|permissions|n[1-2]|every user may write"),
        "{findings:?}"
    );
}

#[test]
fn no_controller_is_critical_and_a_wrong_option_is_unknown() {
    let folder = tempfile::tempdir().unwrap();
    let status =
        |arguments| drover(arguments).env("SLURM_CONF", folder.path().join("slurm.conf")).output().unwrap().status;
    assert_eq!([status(&["doctor"]).code(), status(&["doctor", "--skip", "luck"]).code()], [Some(2), Some(3)]);
}
