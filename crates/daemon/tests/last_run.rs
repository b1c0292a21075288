//! What a daemon says of the way in which its last run ended. The test's own binary plays the daemon.
#![cfg(test)]

use std::path::Path;
use std::process::Command;

use drover_daemon::last_run;

const TEST: &str = "a_start_tells_of_a_kill_or_a_panic_and_of_nothing_else";

fn log_of_a_run(folder: &Path, ending: &str) -> String {
    let mut run = Command::new(std::env::current_exe().unwrap());
    let output = run.args([TEST, "--exact", "--nocapture"]).env("ENDING", ending).current_dir(folder).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_start_tells_of_a_kill_or_a_panic_and_of_nothing_else() {
    if let Ok(ending) = std::env::var("ENDING") {
        drover_daemon::run("daemon", &[], Vec::new(), |_| {
            last_run::keep(Path::new("last-run"));
            match ending.as_str() {
                "kill" => Ok(nix::sys::signal::raise(nix::sys::signal::SIGKILL)?),
                "panic" => panic!("on purpose"),
                _ => Ok(()),
            }
        });
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [first, after_order, after_kill, after_panic, after_report] =
        ["order", "kill", "panic", "order", "order"].map(|ending| log_of_a_run(folder.path(), ending));
    assert_eq!([first, after_order, after_report], ["", "", ""]);
    for part in ["ended uncleanly", "last seen at 2", "MiB of memory", "it was killed", "on purpose", TEST] {
        assert!(after_kill.contains(part), "{part}: {after_kill}");
    }
    for part in ["ended uncleanly", "on purpose", "drover_daemon::options::run"] {
        assert!(after_panic.contains(part), "{part}: {after_panic}");
    }
}
