//! One step's processes, from their start until none is left.

mod guests;
mod hosted;
mod start;
mod watch;

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use drover_containment::{Enclosure, Namespace, ReapedTraffic, Traffic};
use drover_model::job::Outcome;
use drover_model::run::{Fault, StepReport};
use drover_model::step::Exit;
use drover_model::{Bytes, Text, Timestamp};
use nix::unistd::Pid;

use crate::bounds::Placing;
use crate::chore::{Chore, HOOK_PATIENCE};
use crate::login::{self, Login};
use crate::protocol::{NEVER_RAN, Plan, Work};
use crate::recipe::{Recipe, Stream};
use crate::spawn::{Child, Stage};
use crate::stuck::Patience;
use crate::system::{self, Reaped};
use crate::task::Task;
use crate::{family, last_line};

/// How long what the tasks leave behind may go on, so that a `tee` can write its last lines.
const GRACE: Duration = Duration::from_millis(200);
/// How long the last lines may take to reach their files.
const WRITING: Duration = Duration::from_secs(5);
/// The default of `suspend_grace_time`.
const SUSPEND_GRACE: Duration = Duration::from_secs(2);
/// The first pause between rounds of SIGKILL. It doubles `PATIENT_ROUNDS` times.
const KILL_AGAIN: Duration = Duration::from_millis(10);
/// After this many, the step's end is reported without waiting for a process that is stuck in the kernel.
const PATIENT_ROUNDS: u32 = 8;

pub struct Step {
    plan: Plan,
    enclosure: Enclosure,
    /// Its place among the step's nodes.
    node: u32,
    /// The tasks wait for the login and the openers.
    unstarted: Option<Vec<Task>>,
    login: Option<Login>,
    /// The processes that empty the `shared_files`, which a task must not do once another may have written.
    openers: Vec<Child>,
    shared_files: BTreeSet<Bytes>,
    /// For the tasks' error output.
    notice: String,
    tasks: Vec<Started>,
    hosted: Option<hosted::Hosted>,
    /// They came before the tasks, which get them at their start.
    early_signals: Vec<i32>,
    /// Those that have not been taken, by rank.
    exits: Vec<(u32, Exit)>,
    /// The places and process ids of the tasks whose epilogs are still to start.
    epilogs_due: Vec<(usize, Pid)>,
    epilogs: Vec<Child>,
    /// The processes that label lines and write `last_line`.
    scribes: Vec<Child>,
    /// The processes that write the lines of [`Step::notify`]. A child's memory is freed only when it is concluded.
    messengers: Vec<Child>,
    /// It outlives the tasks for a moment, to say why they ended and to remove their files.
    mpi_server: Option<Child>,
    last_line: Option<String>,
    /// Where the first task's error output goes, if to a file.
    error_file: Option<Bytes>,
    exit: Exit,
    /// By [`Step::abort_with`].
    aborted: bool,
    fault: Option<Fault>,
    /// When the last task ended.
    ended_at: Option<Timestamp>,
    finishing: bool,
    /// It was told to finish before it had ended.
    stopped: bool,
    suspended: bool,
    /// When the processes that were warned of a suspension are stopped.
    stop_at: Option<Instant>,
    /// When all that is left is killed.
    deadline: Option<Instant>,
    kill_rounds: u32,
    patience: Patience,
    /// Follows the line that tells of a stop.
    explanation: Option<Text>,
    out_of_time: bool,
    reported: bool,
}

struct Started {
    task: Task,
    process: Child,
}

impl Step {
    pub fn new(mut plan: Plan) -> Step {
        Step {
            enclosure: Enclosure::new(mem::take(&mut plan.confinement)),
            patience: Patience::default(),
            explanation: None,
            out_of_time: false,
            aborted: false,
            error_file: match &plan.work {
                Work::Script(script) => Some(script.streams[2].clone()),
                Work::Admitted(_) | Work::Extern { .. } => None,
            },
            plan,
            node: 0,
            unstarted: None,
            login: None,
            openers: Vec::new(),
            shared_files: BTreeSet::new(),
            notice: String::new(),
            tasks: Vec::new(),
            hosted: None,
            early_signals: Vec::new(),
            exits: Vec::new(),
            epilogs_due: Vec::new(),
            epilogs: Vec::new(),
            scribes: Vec::new(),
            messengers: Vec::new(),
            mpi_server: None,
            last_line: None,
            exit: Exit::default(),
            fault: None,
            ended_at: None,
            finishing: false,
            stopped: false,
            suspended: false,
            stop_at: None,
            deadline: None,
            kill_rounds: 0,
            reported: false,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn plan_mut(&mut self) -> &mut Plan {
        &mut self.plan
    }

    pub fn namespace(&self) -> Option<&Namespace> {
        self.enclosure.confinement.namespace.as_deref()
    }

    pub fn channel(&self) -> Option<u16> {
        self.enclosure.confinement.channel
    }

    pub fn kill_wait(&self) -> Duration {
        Duration::from_secs(self.plan.rules.kill_wait.0)
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// Some process has outlasted every round of SIGKILL.
    pub fn is_stuck(&self) -> bool {
        self.kill_rounds == PATIENT_ROUNDS
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
            .into_iter()
            .chain(self.stop_at)
            .chain(self.enclosure.meter.due().filter(|_| self.is_watched()))
            .min()
    }

    pub fn explain(&mut self, sentence: Text) {
        self.explanation = Some(sentence);
    }

    /// Adds a line to the error file, or returns it if there is none. A failure to write it is not the step's.
    pub fn notify(&mut self, text: &str) -> Option<String> {
        let notice = last_line::error(text);
        let Some(path) = &self.error_file else { return Some(notice) };
        let streams = [Stream::Inherited, Stream::Inherited, Stream::output(path, true)];
        self.messengers.extend(Child::start(Recipe { notice, ..Recipe::new(&self.plan, streams) }));
        None
    }

    /// The step ends with this status, and not with the signal that kills its other tasks.
    pub fn abort_with(&mut self, exit: Exit) {
        (self.exit, self.aborted) = (self.exit.max(exit), true);
    }

    pub fn has_error_file(&self) -> bool {
        self.error_file.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    pub fn is_finishing(&self) -> bool {
        self.finishing
    }

    pub fn start_mpi_server(&mut self, recipe: Recipe) -> io::Result<()> {
        self.enclosure.open(&self.plan.environment)?;
        let placing = Placing::inside(&self.enclosure);
        let server = self.mpi_server.insert(Child::start(Recipe { placing, ..recipe })?);
        self.enclosure.meter.helpers.extend(server.pid());
        Ok(())
    }

    pub fn check_user(&self) -> Result<(), Fault> {
        let (own, Plan { node, user, .. }) = (nix::unistd::geteuid(), &self.plan);
        if own.is_root() || own.as_raw() == user.uid.0 {
            return Ok(());
        }
        let text = format!("slurmd on {node} runs as user {own}, and needs root to run a job of user {}", user.uid);
        Err(Fault::NotLaunched(text.into()))
    }

    pub fn signal(&mut self, signal: i32, everything: bool) {
        if self.tasks.is_empty() || self.awaits_births() {
            self.early_signals.extend((!self.early_signals.contains(&signal)).then_some(signal));
        } else if everything {
            family::signal_all(&[signal], &self.own_processes());
        } else {
            self.task_pids().for_each(|task| system::signal(task, signal));
        }
    }

    /// Those that serve the tasks, and are not the user's to signal.
    fn own_processes(&self) -> Vec<Pid> {
        self.host_family().into_iter().chain(self.helpers()).collect()
    }

    fn helpers(&self) -> impl Iterator<Item = Pid> {
        self.scribes.iter().chain(&self.mpi_server).filter_map(Child::pid)
    }

    /// The CPUs are another job's from now on, so only a step that heeds the warning gets time for it.
    pub fn suspend(&mut self) {
        if !self.finishing && !self.has_ended() {
            (self.suspended, self.deadline) = (true, None);
            let grace = self.plan.rules.suspend_grace.map_or(SUSPEND_GRACE, |grace| Duration::from_secs(grace.0));
            if family::warn_of_stop(&self.own_processes()) {
                self.stop_at = self.stop_at.or(Instant::now().checked_add(grace));
            } else {
                family::stop_all();
            }
            self.signal_guests(libc::SIGSTOP);
        }
    }

    pub fn resume(&mut self) {
        (self.suspended, self.stop_at) = (false, None);
        family::signal_all(&[libc::SIGCONT], &[]);
        self.signal_guests(libc::SIGCONT);
        if self.login.is_some() {
            self.deadline.get_or_insert(Instant::now() + login::PATIENCE);
        }
    }

    pub fn finish(&mut self, outcome: Outcome) {
        if self.is_extern() {
            self.send_guests_away();
        } else if !self.finishing && !self.has_ended() {
            (self.finishing, self.stopped) = (true, true);
            self.deadline = Instant::now().checked_add(self.kill_wait());
            let spared = self.host_family();
            spared.iter().for_each(|&process| system::signal(process, libc::SIGCONT));
            family::signal_all(&[libc::SIGCONT, libc::SIGTERM], &spared);
            self.announce(outcome);
            self.out_of_time = outcome == Outcome::Timeout;
            if self.tasks.is_empty() {
                self.exit = Exit { code: 0, signal: libc::SIGTERM as u8 };
            }
            self.note_end();
        }
    }

    /// The first node's line speaks for all.
    pub fn announce(&mut self, outcome: Outcome) {
        self.last_line = last_line::for_outcome(&self.plan, outcome).filter(|_| self.node == 0);
        if let Some((lines, sentence)) = self.last_line.as_mut().zip(self.explanation.take()) {
            *lines += &last_line::error(&sentence);
        }
    }

    /// The first fault stands, and ends the step's other processes.
    pub fn fail(&mut self, fault: Fault, exit: Exit) {
        if self.fault.is_some() {
            return;
        }
        if let (Fault::NotLaunched(text) | Fault::Abandoned(text) | Fault::OutOfMemory(text), Ok(())) =
            (&fault, self.check_user())
        {
            self.last_line = Some(last_line::error(text));
        }
        (self.fault, self.exit, self.finishing, self.deadline) = (Some(fault), exit, true, Some(Instant::now()));
        self.signal_guests(libc::SIGKILL);
        self.note_end();
    }

    /// Deals with the children that have ended and with the deadline. Says whether the step is gone altogether.
    pub fn advance(&mut self, traffic: &mut ReapedTraffic) -> bool {
        self.note_births();
        if self.stop_at.take_if(|at| *at <= Instant::now()).is_some() && !self.finishing && !self.has_ended() {
            family::stop_all();
        }
        if self.is_watched() && self.enclosure.watch() {
            self.judge_memory();
        }
        let any_left = system::reap(|child| self.account_for(&child, traffic.take()));
        if self.has_ended() && (!any_left || self.is_stuck()) {
            self.judge_memory();
        }
        if !any_left && self.has_ended() && self.enclosure.close() && !self.write_last_line() {
            (self.deadline, self.kill_rounds) = (None, 0);
            return true;
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            if self.login.is_some() && !self.finishing {
                let (user, patience) = (&self.plan.user.name, login::PATIENCE.as_secs());
                let text = format!("the login shell of {user} gave no environment in {patience} s; see its profile");
                self.fail(Fault::NotLaunched(text.into()), NEVER_RAN);
            }
            let host = if self.task_pids().next().is_some() { self.host_family() } else { Vec::new() };
            let spared: Vec<_> = self.helpers().chain(host).filter(|_| self.kill_rounds == 0).collect();
            family::signal_all(&[libc::SIGKILL], &spared);
            self.patience.begin();
            let pause = if spared.is_empty() { KILL_AGAIN * (1 << self.kill_rounds) } else { WRITING };
            self.deadline = Some(Instant::now() + pause);
            self.kill_rounds = PATIENT_ROUNDS.min(self.kill_rounds + 1);
        }
        false
    }

    pub fn take_exits(&mut self) -> Vec<(u32, Exit)> {
        mem::take(&mut self.exits)
    }

    /// A last line that had no file to go to.
    pub fn take_last_line(&mut self) -> Option<String> {
        self.last_line.take()
    }

    /// The report, once.
    pub fn take_report(&mut self) -> Option<StepReport> {
        let at = self.ended_at?;
        let (Plan { run, step, .. }, Step { exit, stopped, .. }) = (&self.plan, &*self);
        let (usage, fault) = (self.usage(), self.fault.clone().or_else(|| self.plugins_refusal()));
        let report = StepReport { run: *run, step: *step, at, exit: *exit, usage, fault, stopped: *stopped };
        (!mem::replace(&mut self.reported, true)).then_some(report)
    }

    fn task_pids(&self) -> impl Iterator<Item = Pid> {
        self.tasks.iter().filter_map(|started| started.process.pid())
    }

    fn account_for(&mut self, child: &Reaped, traffic: Traffic) {
        self.note_births();
        let mut tasks = self.tasks.iter_mut().enumerate();
        if let Some((place, launch)) = tasks.find_map(|(place, task)| Some((place, task.process.conclude(child)?))) {
            self.enclosure.meter.reaped(child.pid(), &child.usage, traffic);
            match self.hosted {
                Some(_) => self.hosted_task_ended(place, child),
                None => self.task_ended(place, child, launch),
            }
        } else if let Some(login) = self.login.take_if(|login| login.shell.conclude(child).is_some()) {
            self.after_login(login);
        } else if conclude(&mut self.openers, child).is_some() {
            // A file that cannot be opened fails the tasks in turn.
            self.start_tasks();
        } else if let Some(written) = conclude(&mut self.scribes, child) {
            if let Err((Stage::Output, error)) = written {
                self.fail(
                    Fault::NotLaunched(format!("cannot open an output file: {}", error.desc()).into()),
                    NEVER_RAN,
                );
            }
        } else if conclude(&mut self.epilogs, child).is_none()
            && conclude(&mut self.messengers, child).is_none()
            && !self.host_ended(child)
            && self.mpi_server.take_if(|server| server.conclude(child).is_some()).is_none()
        {
            self.enclosure.meter.reaped(child.pid(), &child.usage, traffic);
        }
        self.start_epilogs();
        self.note_end();
    }

    fn task_ended(&mut self, place: usize, child: &Reaped, launch: Result<(), (Stage, nix::Error)>) {
        let exit = match launch {
            // To clean up and leave politely is still not to have finished.
            Ok(()) if self.out_of_time && child.exit.is_success() => Exit { code: 0, signal: libc::SIGTERM as u8 },
            Ok(()) => child.exit,
            Err((Stage::Exec, error)) if matches!(self.plan.work, Work::Admitted(_)) => {
                Exit { code: error as u8, signal: 0 }
            }
            Err((stage, error)) => {
                let (fault, exit) = start::explain(&self.plan, &self.tasks[place].task, stage, error);
                return self.fail(fault, exit);
            }
        };
        self.exits.push((self.tasks[place].task.rank, exit));
        if self.fault.is_none() {
            self.exit = if self.aborted { self.exit.max(exit) } else { self.exit.worse_on_a_node(exit) };
        }
        if !self.plan.rules.task_epilogs.is_empty() {
            self.epilogs_due.push((place, child.pid()));
        }
    }

    /// While tasks are being killed, an epilog would be killed with them.
    fn start_epilogs(&mut self) {
        if self.epilogs_due.is_empty() || self.finishing && self.task_pids().next().is_some() {
            return;
        }
        let hooks = &self.plan.rules.task_epilogs;
        for (place, pid) in self.epilogs_due.drain(..) {
            let chore = Some(Chore::Epilogs(hooks.clone(), pid));
            let placing = Placing::inside(&self.enclosure);
            self.epilogs.extend(Child::start(Recipe {
                chore,
                placing,
                ..Recipe::beside_task(&self.plan, &self.tasks[place].task)
            }));
        }
        if self.finishing {
            (self.deadline, self.kill_rounds) = (Some(Instant::now() + HOOK_PATIENCE), 0);
        }
    }

    fn note_end(&mut self) {
        let begun = self.finishing || !self.tasks.is_empty();
        let busy = self.login.is_some() || !self.epilogs.is_empty() || self.task_pids().next().is_some();
        if begun && !busy && !self.has_host() && !self.has_ended() {
            self.ended_at = Some(SystemTime::now().into());
            self.unstarted = None;
            let epilogs_ran = !self.plan.rules.task_epilogs.is_empty() || self.hosted.is_some();
            self.deadline = self.deadline.filter(|_| !epilogs_ran).or(Some(Instant::now() + GRACE));
        }
    }

    /// Says whether a process is now at it. The file is the user's to open, and may hang.
    fn write_last_line(&mut self) -> bool {
        let Some(path) = &self.error_file else { return false };
        let Some(notice) = self.last_line.take() else { return false };
        let streams = [Stream::Inherited, Stream::Inherited, Stream::output(path, true)];
        self.scribes.extend(Child::start(Recipe { notice, ..Recipe::new(&self.plan, streams) }));
        (self.deadline, self.kill_rounds) = (Some(Instant::now() + WRITING), 1);
        !self.scribes.is_empty()
    }
}

/// If `reaped` is one of these, takes it out and says whether it came to do its work.
fn conclude(children: &mut Vec<Child>, reaped: &Reaped) -> Option<Result<(), (Stage, nix::Error)>> {
    let place = children.iter().position(|child| child.pid() == Some(reaped.pid()))?;
    children.swap_remove(place).conclude(reaped)
}
