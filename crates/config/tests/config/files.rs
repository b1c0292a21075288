//! Includes, the lenient reader and the companion files.

use std::fs;

use drover_config::{cgroup, contact, gres, load};
use tempfile::TempDir;

const HEAD: &str = "ClusterName=Lab\nSlurmctldHost=head\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("[odd]").tempdir().expect("a temporary folder");
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).expect("a writable folder"));
    folder
}

#[test]
fn includes_take_the_cluster_name_and_patterns_in_alphabetical_order() {
    let main = format!("{HEAD}include %c.conf\nINCLUDE *.part\nInclude *.none");
    let parts = [("b.part", "PartitionName=b"), ("a.part", "PartitionName=a"), (".a.part", "junk")];
    let folder = folder(&[&parts[..], &[("slurm.conf", &main), ("lab.conf", "NodeName=n")]].concat());
    let config = load(&folder.path().join("slurm.conf")).unwrap().config;
    assert_eq!(config.partitions.iter().map(|partition| &*partition.name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(config.nodes.len(), 1);
}

#[test]
fn an_include_that_fails_names_its_line_and_ends_within_the_limits() {
    for (lines, message) in [
        ("Include gone.conf", "slurm.conf line 3: Include \"gone.conf\": cannot read"),
        ("Include bad.conf", "bad.conf line 2: KillWait=\"soon\""),
        ("Include slurm.conf\nInclude slurm.conf", "check whether a file includes itself"),
        ("Include /dev/zero", "16 MiB"),
    ] {
        let folder = folder(&[("slurm.conf", &format!("{HEAD}{lines}")), ("bad.conf", "\nKillWait=soon")]);
        let error = load(&folder.path().join("slurm.conf")).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_controller_is_found_among_broken_lines() {
    let broken = "what is this\nInclude gone\nNodeName=[\nKillWait=x\nSlurmdDebug=loud\nNoSuchKey=1\n";
    let folder = folder(&[("slurm.conf", &format!("{broken}{HEAD}SlurmctldPort=7000-7003"))]);
    let found = contact(&folder.path().join("slurm.conf")).unwrap();
    assert_eq!((&*found.cluster_name, &*found.hosts[0].address, found.port), ("lab", "head", 7000));
}

#[test]
fn no_default_stands_in_for_a_broken_line_that_says_where_the_cluster_is() {
    for line in ["SlurmctldPort=high", "StateSaveLocation /state", "statesavelocation=\"/state"] {
        let folder = folder(&[("slurm.conf", &format!("{HEAD}{line}"))]);
        assert_eq!(contact(&folder.path().join("slurm.conf")).unwrap_err().place.line, Some(3), "{line}");
    }
    let folder = folder(&[("slurm.conf", "ClusterName=lab")]);
    assert!(contact(&folder.path().join("slurm.conf")).unwrap_err().problem.contains("add SlurmctldHost=HOST"));
}

#[test]
fn a_node_gets_its_own_devices_and_those_of_every_node() {
    let text = "NodeName=a Name=gpu File=/dev/g[1,0]\nNodeName=b Name=gpu File=/dev/x\nName=disk Count=2K";
    let folder = folder(&[("gres.conf", text), ("bad.conf", "Name=gpu Count=3 File=/dev/g[0-1]")]);
    let devices = gres::load(&folder.path().join("gres.conf"), "a").unwrap();
    let found: Vec<_> = devices.iter().map(|device| (device.file.as_deref(), device.count)).collect();
    assert_eq!(found, [(Some("/dev/g1"), 1), (Some("/dev/g0"), 1), (None, 2048)]);
    assert!(gres::load(&folder.path().join("bad.conf"), "a").unwrap_err().problem.contains("Count=3 differs"));
    assert_eq!(gres::load(&folder.path().join("none.conf"), "a"), Ok(Vec::new()));
}

#[test]
fn cgroup_conf_is_read_and_reported() {
    let folder = folder(&[("cgroup.conf", "constraincores=YES\nAllowedRAMSpace=99.5")]);
    let settings = cgroup::load(&folder.path().join("cgroup.conf")).unwrap();
    assert!(settings.constrain_cores && !settings.constrain_memory);
    assert_eq!(settings.notes.len(), 2);
    assert_eq!(cgroup::load(&folder.path().join("none.conf")), Ok(cgroup::Settings::standard()));
}
