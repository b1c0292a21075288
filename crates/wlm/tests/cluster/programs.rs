//! How the binary picks its program.

use std::os::unix::process::CommandExt;

use crate::harness::{complaint, drover, printed};

#[test]
fn a_program_is_picked_by_name_or_by_first_argument() {
    let by_name = printed(drover(&["-V"]).arg0("/usr/sbin/sackd").output().unwrap());
    assert!(by_name.starts_with("slurm 26.05"), "{by_name}");
    assert_eq!(printed(drover(&["sackd", "-V"]).output().unwrap()), by_name);
}

#[test]
fn an_unknown_program_is_named_and_the_help_lists_the_known_ones() {
    assert!(complaint(drover(&["qsub"]).output().unwrap()).contains("\"qsub\" is not one of its programs"));
    let help = printed(drover(&["--help"]).output().unwrap());
    assert!(help.contains("  up ") && help.contains("  sackd ") && !help.contains("keeper"), "{help}");
}
