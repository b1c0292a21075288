//! Follows a launched step to its end: exits, failures, signals and Ctrl-C.

use std::io;
use std::time::{Duration, Instant};

use drover_commands::program;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::Outcome;
use drover_model::order::{JobAction, JobOrder};
use drover_model::{Code, Refusal};
use drover_tree::{Down, Up};
use drover_wire::client::Client;
use drover_wire::interactive::{Call, Grant, StepGrant};
use drover_wire::request::Request;
use nix::sys::signal::Signal::{self, *};

use super::progress::Progress;
use crate::attachment::{Attachment, Event};
use crate::options::Settings;
use crate::options::tasks::Interrupt;
use crate::terminal::Terminal;

pub const CAUGHT: [Signal; 10] =
    [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTTIN, SIGCHLD];

pub struct Attendant<'a> {
    step: Attachment<'a>,
    progress: Progress,
    settings: &'a Settings,
    grant: &'a Grant,
    terminal: Option<Terminal>,
    /// `StepId=7.0`.
    name: String,
    /// When `--wait` runs out.
    deadline: Option<Instant>,
    last_interrupt: Option<Instant>,
    /// The user has asked for the end, and the next such signal ends `srun` itself.
    aborting: bool,
    /// The job's own end has been given as the cause of the step's.
    explained: bool,
    /// Of a step that `srun` leaves once it runs.
    unstarted_nodes: usize,
}

impl<'a> Attendant<'a> {
    pub fn new(
        step: Attachment<'a>,
        progress: Progress,
        settings: &'a Settings,
        grant: &'a Grant,
        terminal: Option<Terminal>,
    ) -> Self {
        let name = grant.steps.first().map(|step| format!("StepId={}", named(step))).unwrap_or_default();
        let unstarted_nodes = grant.steps.iter().map(|step| step.nodes.len()).sum();
        Attendant {
            step,
            progress,
            settings,
            grant,
            terminal,
            name,
            deadline: None,
            last_interrupt: None,
            aborting: false,
            explained: false,
            unstarted_nodes,
        }
    }

    /// The exit status.
    pub fn run(mut self) -> io::Result<u8> {
        loop {
            match self.step.next(self.deadline) {
                Ok(Event::Message(Up::Done)) => break,
                Ok(Event::Message(Up::Started { .. })) => {
                    self.unstarted_nodes = self.unstarted_nodes.saturating_sub(1);
                    if self.settings.tasks.detached && self.unstarted_nodes == 0 {
                        return Ok(0);
                    }
                }
                Ok(Event::Message(message)) => self.hear(message)?,
                Ok(Event::Signal(signal)) if self.aborting && self.is_fatal(signal) => {
                    return Ok(self.progress.status());
                }
                Ok(Event::Signal(signal)) => self.obey(signal),
                Ok(Event::TimedOut) => {
                    self.deadline = None;
                    program::error("the first task has exited, and the others have not within the time of --wait");
                    self.progress.states().for_each(|state| program::say(format_args!("{} {state}", self.name)));
                    self.terminate();
                }
                Err(error) => {
                    self.explain()?;
                    self.fail(Some(error.to_string()).filter(|_| !self.explained))?;
                    break;
                }
            }
        }
        let ignored = &self.settings.tasks.ignored_signals;
        let whole = self.step.finish(|signal| is_fatal(signal, ignored))?;
        Ok(self.progress.status().max((!whole).into()))
    }

    fn hear(&mut self, message: Up) -> io::Result<()> {
        let (tasks, site) = (&self.settings.tasks, &self.grant.settings);
        match message {
            Up::Exited { node, ranks, exit } => {
                if let Some(complaint) = self.progress.exited(node, &ranks, exit) {
                    // A shell's status is that of the user's last command, which is no news to them.
                    if !tasks.interactive {
                        self.step.printer.complain(complaint)?;
                    }
                    if tasks.kill_on_bad_exit.unwrap_or(site.kill_on_bad_exit) {
                        self.terminate();
                    }
                }
                let wait = tasks.wait.unwrap_or(site.wait).0;
                if wait > 0 && self.progress.cut_short.is_none() {
                    self.deadline.get_or_insert_with(|| Instant::now() + Duration::from_secs(wait));
                }
            }
            Up::Failed { cause, .. } => {
                self.explain()?;
                self.fail(Some(cause.to_string()))?;
            }
            Up::Stopped(outcome) => {
                // The nodes have a last line for every other outcome.
                if outcome == Outcome::Failed {
                    self.explain()?;
                }
                if self.progress.cut_short.is_none() && outcome != Outcome::OutOfMemory {
                    self.settings.inform("Job step aborted: Waiting for job step to finish.");
                }
                self.progress.cut_short = self.progress.cut_short.max(Some(outcome));
            }
            Up::Aborted { status, text } if self.progress.aborted.is_none() => {
                self.progress.aborted = Some(status);
                self.step.printer.complain(text.to_string())?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The nodes know only that the job is over. The controller knows why, and is asked at the first sign of trouble.
    fn explain(&mut self) -> io::Result<()> {
        let Some(job) = self.grant.jobs.first().filter(|_| self.progress.cut_short.is_none()) else { return Ok(()) };
        let question = Request::Step(Box::new(Call::WhyEnded(job.id)));
        match Client::default().call_once(&question) {
            Err(Refusal { code: Code::JobDone, detail: cause }) => {
                self.explained = true;
                self.step.printer.complain(format!("job {} has ended: {cause}", job.id))
            }
            _ => Ok(()),
        }
    }

    fn fail(&mut self, cause: Option<String>) -> io::Result<()> {
        self.progress.cut_short.get_or_insert(Outcome::Failed);
        if !self.settings.policy.no_kill {
            cancel(self.grant);
        }
        cause.map_or(Ok(()), |cause| self.step.printer.complain(cause))
    }

    /// For what one task's end means to the others.
    fn terminate(&mut self) {
        if self.progress.has_running_tasks() && self.progress.cut_short.is_none() {
            self.progress.cut_short = Some(Outcome::Failed);
            self.settings.inform(format_args!("Terminating {}", self.name));
            self.step.client.send(&Down::End(Outcome::Failed));
        }
    }

    fn is_fatal(&self, signal: Signal) -> bool {
        is_fatal(signal, &self.settings.tasks.ignored_signals)
    }

    fn obey(&mut self, signal: Signal) {
        match signal {
            _ if self.settings.tasks.ignored_signals.contains(&(signal as i32)) => {}
            SIGINT => self.interrupt(),
            // On a node, the end of the job sends this to `srun` too, and the tasks are then owed their `KillWait`.
            SIGTERM if std::env::var_os("SLURMD_NODENAME").is_some() => self.abort(None),
            SIGTERM | SIGHUP | SIGQUIT => {
                self.settings.inform("forcing job termination");
                self.abort(Some(SIGKILL));
            }
            SIGPIPE if self.progress.has_running_tasks() && !self.aborting => self.abort(Some(SIGKILL)),
            SIGWINCH => {
                self.terminal.iter().for_each(|terminal| self.step.client.send(&Down::Resize(terminal.window())))
            }
            SIGUSR1 | SIGUSR2 | SIGALRM => self.step.client.send(&Down::Signal(signal as i32)),
            _ => {}
        }
    }

    fn interrupt(&mut self) {
        let now = Instant::now();
        let again = self.last_interrupt.replace(now).is_some_and(|last| now - last < Duration::from_secs(1));
        let manner = self.settings.tasks.interrupt;
        if manner == Interrupt::Reports && !again {
            self.settings.inform("interrupt (one more within 1 sec to abort)");
            return self
                .progress
                .states()
                .for_each(|state| self.settings.inform(format_args!("{} {state}", self.name)));
        }
        self.settings.inform(format_args!("sending Ctrl-C to {}", self.name));
        match manner {
            Interrupt::IsForwarded if !again => self.step.client.send(&Down::Signal(SIGINT as i32)),
            Interrupt::Quits => self.abort(Some(SIGKILL)),
            _ => self.abort(Some(SIGINT)),
        }
    }

    /// The controller hears of it before the tasks can end, so that the step counts as cancelled.
    fn abort(&mut self, signal: Option<Signal>) {
        self.aborting = true;
        self.progress.cut_short.get_or_insert(Outcome::Cancelled);
        cancel(self.grant);
        signal.into_iter().for_each(|signal| self.step.client.send(&Down::Signal(signal as i32)));
        self.step.client.send(&Down::End(Outcome::Cancelled));
    }
}

fn is_fatal(signal: Signal, ignored: &[i32]) -> bool {
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT].contains(&signal) && !ignored.contains(&(signal as i32))
}

pub fn named(step: &StepGrant) -> JobRef {
    JobRef { step: Some(step.step.id), ..step.job.into() }
}

/// Frees the step's resources on nodes that it never reached. If the controller is away, they give up by themselves.
pub fn cancel(grant: &Grant) {
    let filter = JobFilter { jobs: grant.steps.iter().map(named).collect(), ..JobFilter::default() };
    let order = Request::Jobs(Box::new(JobOrder { filter, action: JobAction::Cancel }));
    let _ = Client::default().call_once(&order);
}
