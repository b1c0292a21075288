//! Signals, cancelling, and the deaths of agents and supervisors.

use std::net::Shutdown;

use drover_model::job::Outcome;
use drover_model::step::Exit;
use drover_supervisor::protocol::Order;
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};

use crate::bench::{Bench, eventually, script, state};

/// Leaves an orphan in a session of its own, with a blank and a bracket in its name, and its id in `orphan`.
const ORPHAN: &str = r#"(setsid sh -c 'printf "a) b" >/proc/$$/comm; echo $$ >orphan; sleep 300; :' &)
    until [ -s orphan ]; do sleep 0.01; done"#;

#[test]
fn nothing_outlives_the_script() {
    let mut bench = Bench::new();
    let plan = bench.plan(ORPHAN);
    assert!(bench.run(plan).exit.is_success());
    assert_eq!(state(&bench.read("orphan")), None);
}

#[test]
fn a_stubborn_job_is_killed_and_its_last_line_says_why() {
    let mut bench = Bench::new();
    bench.start_until_ready(&format!("trap '' TERM; {ORPHAN}; echo >ready; sleep 300"));
    bench.send(Order::Finish(Outcome::Timeout));
    assert_eq!(bench.report().exit, Exit { code: 0, signal: 9 });
    assert_eq!(state(&bench.read("orphan")), None);
    let output = bench.read("out");
    assert!(output.contains("*** JOB 1 ON n1 CANCELLED AT 2") && output.ends_with(" DUE TO TIME LIMIT ***\n"));
}

#[test]
fn a_suspended_job_stops_resumes_and_wakes_to_be_cancelled() {
    let mut bench = Bench::new();
    let mut plan = bench.plan("trap 'exit 5' TERM; sleep 300 & echo $! >ready; wait");
    plan.rules.kill_wait.0 = 300;
    bench.start(plan);
    eventually(|| {
        std::fs::read_to_string(format!("/proc/{}/comm", bench.read("ready").trim()))
            .is_ok_and(|name| name == "sleep\n")
    });
    let child = bench.read("ready");
    for (order, expected) in [(Order::Suspend, 'T'), (Order::Resume, 'S'), (Order::Suspend, 'T')] {
        bench.send(order);
        eventually(|| state(&child) == Some(expected));
    }
    bench.send(Order::Finish(Outcome::Cancelled));
    assert_eq!(bench.report().exit.code, 5);
}

#[test]
fn a_signal_goes_to_the_script_alone_or_to_everything() {
    let mut bench = Bench::new();
    let child = bench.start_until_ready("sleep 300 & trap 'echo heard' USR1; echo $! >ready; wait; wait $!");
    bench.send(Order::Signal { signal: libc::SIGUSR1, everything: false });
    eventually(|| bench.read("out") == "heard\n");
    assert!(matches!(state(&child), Some('R' | 'S' | 'D')));
    bench.send(Order::Signal { signal: libc::SIGSTOP, everything: true });
    eventually(|| state(&child) == Some('T'));
    bench.send(Order::Signal { signal: libc::SIGKILL, everything: false });
    assert_eq!(bench.report().exit.signal, 9);
}

#[test]
fn a_job_that_hangs_on_its_files_can_be_cancelled() {
    let mut bench = Bench::new();
    mkfifo(&bench.path("pipe"), Mode::S_IRWXU).unwrap();
    let mut plan = bench.plan("true");
    script(&mut plan).streams[0] = bench.bytes("pipe");
    bench.start(plan);
    eventually(|| bench.path("out").exists());
    bench.send(Order::Finish(Outcome::Cancelled));
    assert_eq!(bench.report().exit.signal, 15);
}

#[test]
fn the_next_agent_finds_a_job_that_the_last_had_only_just_sent() {
    let mut bench = Bench::new();
    let plan = bench.plan("until [ -e go ]; do sleep 0.01; done; exit 7");
    bench.start(plan.clone());
    bench.stream = bench.folder.connect().unwrap();
    assert_eq!(bench.record().current, Some((plan.run, plan.step)));

    bench.stream.shutdown(Shutdown::Both).unwrap();
    std::fs::write(bench.path("go"), "").unwrap();
    eventually(|| bench.folder.record().is_ok_and(|record| record.current.is_none()));
    assert_eq!(bench.folder.record().unwrap().ended[0].exit.code, 7);
}

#[test]
fn a_killed_supervisor_leaves_its_record_and_no_process() {
    let mut bench = Bench::new();
    let supervisor = bench.start_until_ready(&format!("{ORPHAN}; echo $PPID >ready; sleep 300"));
    kill(Pid::from_raw(supervisor.trim().parse().unwrap()), Signal::SIGKILL).unwrap();
    eventually(|| state(&bench.read("orphan")).is_none());
    let record = bench.folder.record().unwrap();
    assert!(record.current.is_some() && record.ended.is_empty());
}
