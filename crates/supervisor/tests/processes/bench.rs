//! A nursery and a spool folder for one test, driven as an agent drives them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use drover_model::run::StepReport;
use drover_model::spec::{Process, Resource};
use drover_model::{Bytes, Gid, JobId, RunId, Seconds, StepId, Uid};
use drover_supervisor::protocol::{Order, Plan, Record, Rules, Script, User, Work};
use drover_supervisor::{Folder, Nursery};
use drover_wire::frame;
use nix::unistd::{getegid, geteuid};

const PATIENCE: Duration = Duration::from_secs(60);
const BE_NURSERY: &str = "DROVER_TEST_NURSERY";

/// The harness's own thread sleeps meanwhile. It would swallow SIGCHLD, so the program is started with that blocked.
#[test]
#[ignore = "the other tests run this as their nursery"]
fn nursery() {
    if std::env::var_os(BE_NURSERY).is_some() {
        drover_supervisor::main(Vec::new());
    }
}

pub struct Bench {
    pub folder: Folder,
    pub stream: UnixStream,
    jobs: u32,
    _nursery: Nursery,
    root: tempfile::TempDir,
}

impl Bench {
    /// The nursery starts with an ignored signal and a stray descriptor, as under `nohup` or a careless service.
    pub fn new() -> Bench {
        let root = tempfile::tempdir().expect("a temporary folder");
        fs::set_permissions(&root, Permissions::from_mode(0o1777)).expect("an open folder");
        let mut program = Command::new("sh");
        program.args([
            "-c",
            "exec env --ignore-signal=HUP --block-signal=CHLD \"$0\" --exact bench::nursery --ignored 7</dev/null",
        ]);
        program.arg(std::env::current_exe().expect("the test program")).env(BE_NURSERY, "1");
        let mut nursery = Nursery::start(program).expect("a nursery");
        let folder = Folder::at(root.path().join("a-name-too-long-for-a-socket-".repeat(4)));
        let stream = nursery.supervisor(&folder).expect("a supervisor");
        Bench { folder, stream, jobs: 0, _nursery: nursery, root }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn bytes(&self, name: &str) -> Bytes {
        self.path(name).as_os_str().into()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A shell script that works in the test's folder and writes to `out`.
    pub fn plan(&mut self, body: &str) -> Plan {
        self.jobs += 1;
        let (uid, gid) = (Uid(geteuid().as_raw()), Gid(getegid().as_raw()));
        Plan {
            run: RunId { job: JobId(self.jobs), attempt: 0 },
            step: StepId::Batch,
            node: "n1".into(),
            plugins: None,
            user: User {
                uid,
                gid,
                groups: vec![gid],
                name: "me".into(),
                home: self.bytes(""),
                shell: "/bin/sh".into(),
            },
            work: Work::Script(Script {
                text: format!("#!/bin/sh\n{body}\n").into_bytes().into(),
                arguments: Vec::new(),
                streams: ["/dev/null".into(), self.bytes("out"), self.bytes("out")],
            }),
            environment: "PATH=/usr/bin:/bin\0".into(),
            process: Process { work_dir: self.bytes(""), umask: 0o22, ..Process::default() }.into(),
            rules: Rules {
                kill_wait: Seconds(1),
                suspend_grace: None,
                append: false,
                propagate: vec![Resource::OpenFiles],
                least_niceness: None,
                task_prologs: Vec::new(),
                task_epilogs: Vec::new(),
            },
            key: None,
            confinement: Default::default(),
        }
    }

    pub fn send(&mut self, order: Order) {
        frame::write(&mut self.stream, &order).expect("a supervisor that listens");
    }

    pub fn start(&mut self, plan: Plan) {
        let forget = (0..plan.run.job.0).map(|job| (RunId { job: JobId(job), attempt: 0 }, plan.step)).collect();
        self.send(Order::Start { plan: Box::new(plan), forget });
    }

    /// Starts the script, and returns the line that it writes to `ready`.
    pub fn start_until_ready(&mut self, body: &str) -> String {
        let plan = self.plan(body);
        self.start(plan);
        eventually(|| self.read("ready").ends_with('\n'));
        self.read("ready")
    }

    pub fn record(&mut self) -> Record {
        self.stream.set_read_timeout(Some(PATIENCE)).expect("a socket");
        frame::read(&mut self.stream).expect("a record")
    }

    /// Waits until the step is gone.
    pub fn report(&mut self) -> StepReport {
        let gone = std::iter::repeat_with(|| self.record()).find(|record| record.current.is_none());
        let [report] = gone.expect("an endless search").ended.try_into().expect("one report that is not forgotten");
        report
    }

    pub fn run(&mut self, plan: Plan) -> StepReport {
        self.start(plan);
        self.report()
    }
}

pub fn script(plan: &mut Plan) -> &mut Script {
    let Work::Script(script) = &mut plan.work else { panic!("not a batch step") };
    script
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The kernel's letter for the process's state; `None` once it is gone.
pub fn state(pid: &str) -> Option<char> {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).ok()?.rsplit_once(") ")?.1.chars().next()
}
