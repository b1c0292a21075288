//! One step's processes, from their start until none is left.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use drover_model::job::Outcome;
use drover_model::run::{Fault, StepReport};
use drover_model::step::{Exit, Usage};
use drover_model::{Bytes, Timestamp};

use crate::login::{self, Login};
use crate::protocol::{NEVER_RAN, Plan, Task};
use crate::recipe::{Recipe, Stream};
use crate::spawn::{Child, Stage};
use crate::system::{self, Reaped};
use crate::usage::Used;
use crate::{family, last_line};

/// How long what the tasks leave behind may go on, so that a `tee` can write its last lines.
const GRACE: Duration = Duration::from_millis(200);
/// How long the last line may take to reach the error file.
const WRITING: Duration = Duration::from_secs(5);
/// The first pause between rounds of SIGKILL. It doubles `PATIENT_ROUNDS` times.
const KILL_AGAIN: Duration = Duration::from_millis(10);
/// After this many, the step's end is reported without waiting for a process that is stuck in the kernel.
const PATIENT_ROUNDS: u32 = 8;

pub struct Step {
    plan: Plan,
    program: PathBuf,
    login: Option<Login>,
    /// In the order of the plan's.
    tasks: Vec<(Child, Used)>,
    /// The process that writes `last_line`.
    scribe: Option<Child>,
    last_line: Option<String>,
    exit: Exit,
    fault: Option<Fault>,
    /// When the last task ended.
    ended_at: Option<Timestamp>,
    finishing: bool,
    /// When all that is left is killed.
    deadline: Option<Instant>,
    kill_rounds: u32,
    reported: bool,
}

impl Step {
    pub fn new(plan: Plan, program: PathBuf) -> Step {
        Step {
            plan,
            program,
            login: None,
            tasks: Vec::new(),
            scribe: None,
            last_line: None,
            exit: Exit::default(),
            fault: None,
            ended_at: None,
            finishing: false,
            deadline: None,
            kill_rounds: 0,
            reported: false,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    pub fn check_user(&self) -> Result<(), Fault> {
        let (own, Plan { node, user, .. }) = (nix::unistd::geteuid(), &self.plan);
        if own.is_root() || own.as_raw() == user.uid.0 {
            return Ok(());
        }
        let text = format!("slurmd on {node} runs as user {own}, and needs root to run a job of user {}", user.uid);
        Err(Fault::NotLaunched(text.into()))
    }

    /// Starts the first processes, unless `ready` says why not.
    pub fn start(&mut self, ready: Result<(), Fault>) {
        match ready {
            Err(fault) => self.fail(fault, NEVER_RAN),
            Ok(()) if !self.plan.login => self.start_tasks(String::new()),
            Ok(()) => {
                self.deadline = Some(Instant::now() + login::PATIENCE);
                self.login = Login::start(&self.plan).inspect_err(|error| self.cannot_fork(error)).ok();
            }
        }
        self.note_end();
    }

    pub fn signal(&self, signal: i32, everything: bool) {
        if everything && self.login.is_none() {
            family::signal_all(&[signal]);
        } else {
            self.tasks.iter().filter_map(|(task, _)| task.pid()).for_each(|task| system::signal(task, signal));
        }
    }

    pub fn suspend(&mut self) {
        if !self.finishing && !self.has_ended() {
            self.deadline = None;
            family::stop_all();
        }
    }

    pub fn resume(&mut self) {
        family::signal_all(&[libc::SIGCONT]);
        if self.login.is_some() {
            self.deadline.get_or_insert(Instant::now() + login::PATIENCE);
        }
    }

    pub fn finish(&mut self, outcome: Outcome) {
        if !self.finishing && !self.has_ended() {
            self.finishing = true;
            self.deadline = Instant::now().checked_add(Duration::from_secs(self.plan.kill_wait.0));
            family::signal_all(&[libc::SIGCONT, libc::SIGTERM]);
            self.last_line = last_line::for_outcome(&self.plan, outcome);
        }
    }

    /// Deals with the children that have ended and with the deadline. Says whether the step is gone altogether.
    pub fn advance(&mut self) -> bool {
        if !system::reap(|child| self.account_for(&child)) {
            return !self.write_last_line();
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            if self.login.is_some() && !self.finishing {
                let (user, patience) = (&self.plan.user.name, login::PATIENCE.as_secs());
                let text = format!("the login shell of {user} gave no environment in {patience} s; see its profile");
                self.fail(Fault::NotLaunched(text.into()), NEVER_RAN);
            }
            family::signal_all(&[libc::SIGKILL]);
            self.deadline = Some(Instant::now() + KILL_AGAIN * (1 << self.kill_rounds));
            self.kill_rounds = PATIENT_ROUNDS.min(self.kill_rounds + 1);
        }
        false
    }

    /// The report, once.
    pub fn take_report(&mut self, gone: bool) -> Option<StepReport> {
        let at = self.ended_at.filter(|_| gone || self.kill_rounds == PATIENT_ROUNDS)?;
        if mem::replace(&mut self.reported, true) {
            return None;
        }
        let used = self.tasks.iter().zip(&self.plan.tasks).map(|((_, used), task)| used.of_task(task.id));
        let usage = used.reduce(Usage::merge).unwrap_or_default();
        Some(StepReport {
            run: self.plan.run,
            step: self.plan.step,
            at,
            exit: self.exit,
            usage,
            fault: self.fault.take(),
        })
    }

    fn start_tasks(&mut self, notice: String) {
        let program = self.program.as_os_str().as_bytes();
        let started = self.plan.tasks.iter().enumerate().try_for_each(|(place, task)| {
            let recipe = Recipe { notice: notice.clone(), ..Recipe::of_task(&self.plan, place, task, program) };
            Child::start(recipe).map(|child| self.tasks.push((child, Used::default())))
        });
        if let Err(error) = started {
            self.cannot_fork(&error);
        }
    }

    fn account_for(&mut self, child: &Reaped) {
        let concluded =
            self.tasks.iter_mut().enumerate().find_map(|(place, (task, _))| Some((place, task.conclude(child)?)));
        if let Some((place, launch)) = concluded {
            self.tasks[place].1.add(&child.usage);
            match launch {
                Err((stage, error)) => {
                    let (fault, exit) = explain(&self.plan, &self.plan.tasks[place], stage, error);
                    self.fail(fault, exit);
                }
                Ok(()) if self.fault.is_none() => self.exit = self.exit.max(child.exit),
                Ok(()) => {}
            }
        } else if let Some(login) = self.login.take_if(|login| login.shell.conclude(child).is_some()) {
            self.after_login(login);
        } else if self.scribe.take_if(|scribe| scribe.conclude(child).is_some()).is_none()
            && let Some((_, used)) = self.tasks.first_mut()
        {
            // Whose orphan it was is no longer known.
            used.add(&child.usage);
        }
        self.note_end();
    }

    fn after_login(&mut self, mut login: Login) {
        if self.finishing {
            self.exit = self.exit.max(Exit { code: 0, signal: libc::SIGTERM as u8 });
            return;
        }
        let (variables, user) = (login.variables(), &self.plan.user);
        let notice = match variables {
            Some(_) => String::new(),
            None => last_line::error(&format!("the login shell {} gave no environment: going on without", user.shell)),
        };
        let variables = variables.unwrap_or_else(|| login::basics(user));
        self.plan.environment = login::beneath(&self.plan.environment, &variables);
        self.deadline = None;
        self.start_tasks(notice);
    }

    fn note_end(&mut self) {
        if !self.has_ended() && self.login.is_none() && self.tasks.iter().all(|(task, _)| task.pid().is_none()) {
            self.ended_at = Some(SystemTime::now().into());
            self.deadline.get_or_insert(Instant::now() + GRACE);
        }
    }

    /// Says whether a process is now at it. The file is the user's to open, and may hang.
    fn write_last_line(&mut self) -> bool {
        let (Some(notice), Some(task)) = (self.last_line.take(), self.plan.tasks.first()) else { return false };
        let streams = [Stream::Inherited, Stream::Inherited, Stream::output(&task.streams[2], true)];
        self.scribe = Child::start(Recipe { notice, ..Recipe::new(&self.plan, streams) }).ok();
        self.deadline = Some(Instant::now() + WRITING);
        self.kill_rounds = 0;
        self.scribe.is_some()
    }

    fn cannot_fork(&mut self, error: &io::Error) {
        self.fail(Fault::NodeBroken(format!("cannot start a process: {error}").into()), NEVER_RAN);
    }

    /// The first fault stands, and ends the step's other processes.
    fn fail(&mut self, fault: Fault, exit: Exit) {
        if self.fault.is_some() {
            return;
        }
        if let (Fault::NotLaunched(text), Ok(())) = (&fault, self.check_user()) {
            self.last_line = Some(last_line::error(text));
        }
        (self.fault, self.exit, self.finishing, self.deadline) = (Some(fault), exit, true, Some(Instant::now()));
    }
}

fn explain(plan: &Plan, task: &Task, stage: Stage, error: nix::Error) -> (Fault, Exit) {
    let [input, output, errors] = &task.streams;
    let what = match (stage, error) {
        (Stage::Identity, _) => format!("cannot become user {} with group {}", plan.user.uid, plan.user.gid),
        (Stage::Input, _) => format!("cannot open the input file {input}"),
        (Stage::Output, _) => format!("cannot open the output file {output}"),
        (Stage::Error, _) => format!("cannot open the error file {errors}"),
        (Stage::Exec, nix::Error::ENOENT) => format!("execve(): bad interpreter({})", interpreter(&plan.script)),
        (Stage::Exec, _) => format!("execve(): cannot run the script with {}", interpreter(&plan.script)),
    };
    let exit = if stage == Stage::Exec { Exit { code: error as u8, signal: 0 } } else { NEVER_RAN };
    (Fault::NotLaunched(format!("{what}: {}", error.desc()).into()), exit)
}

fn interpreter(script: &[u8]) -> Bytes {
    /// The kernel reads no more of the first line.
    const LONGEST: usize = 256;
    let line = script[..script.len().min(LONGEST)].strip_prefix(b"#!").unwrap_or_default();
    line.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default().into()
}
