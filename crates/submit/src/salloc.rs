//! `salloc`: gets a job, runs a command on this host, and gives the job back.

mod child;

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitCode};
use std::time::{Duration, Instant};

use child::Child;
use drover_commands::options::Command;
use drover_commands::program::{self, Failure, Output};
use drover_model::JobId;
use drover_model::environment::{Variables, of_components};
use drover_model::job::{Outcome, variables};
use drover_model::spec::{JobKind, JobSpec};
use drover_model::step::Exit;
use drover_wire::client::Client;
use drover_wire::interactive::{Call, Grant};
use drover_wire::request::Reply;
use nix::sys::signal::Signal::{self, *};

use crate::allocation::{self, with_chosen_status};
use crate::asking::Asking;
use crate::components::{self, Inherited, Options};
use crate::filters::{Called, Filters};
use crate::options::{Settings, TABLES};
use crate::plugins::{self, Context};
use crate::signals::{Signals, Woken};
use crate::{exports, submitter};

pub(crate) static SALLOC: Command<Settings> = Command::new(
    "salloc",
    "[COMMAND [ARGUMENTS...]]",
    "Get resources, run a command or a shell on this host, and give the resources back when it ends.",
    TABLES,
)
.options_first()
.with_more(crate::plugins::rows)
.common(crate::options::COMMON)
.variable_prefix("SALLOC");

/// SIGTTOU is among them so that the terminal can be taken back from the background.
const CAUGHT: [Signal; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD, SIGTTOU];
/// After a longer wait the user may be looking elsewhere.
const BELL_AFTER: Duration = Duration::from_secs(10);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("salloc", |output| {
        plugins::around(Context::Allocator, || run(arguments, output).map_err(with_chosen_status))
    })
}

fn run(arguments: Vec<OsString>, output: &mut Output) -> Result<(), Failure> {
    let inherited = Inherited(std::env::vars_os().collect());
    let submit_line = components::submit_line("salloc", &arguments);
    let (typed, operands) = components::scan(&SALLOC, arguments)?;
    let mut client = Client::default();
    let filters = Filters::ask(&mut client)?;
    let mut all = (0..typed.len())
        .map(|place| read(&typed, place, &inherited, &filters, &operands))
        .collect::<Result<Vec<_>, _>>()?;
    plugins::options_are_in(&all[0])?;
    if let Some(folder) = &all[0].work_dir {
        std::env::set_current_dir(folder).map_err(|error| Failure::new(error).context(folder.display()))?;
    }
    let (kind, name) = match all.iter().any(|component| component.shell.none) {
        true => (JobKind::Unattended, "no-shell"),
        false => (JobKind::Interactive, "interactive"),
    };
    let command = operands.first().map(|program| program.as_os_str().into());
    let spec = JobSpec { name: name.into(), command, submit_line, ..JobSpec::default() };
    let submission = components::together(all.iter().map(|component| component.submission(kind, spec.clone())));
    let settings = all.swap_remove(0);

    let (signals, began) = (Signals::catch(&CAUGHT)?, Instant::now());
    let queued = |job| settings.inform(format_args!("Pending job allocation {job}"));
    let grant = allocation::obtain(client, submission, Vec::new(), &settings, &signals, queued)
        .map_err(|cause| cause.into_failure("Job submit/allocate failed"))?;
    let job = grant.jobs[0].id;
    filters.submitted(job, None);
    settings.inform(format_args!("Granted job allocation {job}"));
    if settings.shell.bell.unwrap_or(began.elapsed() > BELL_AFTER) && output.get_ref().is_terminal() {
        output.write_all(b"\x07").and_then(|()| output.flush())?;
    }
    if kind == JobKind::Unattended {
        return Ok(());
    }

    let holding = Asking::start(Call::Hold(job))?;
    let ended = command_for(&operands, &grant, &settings, &inherited).and_then(|command| {
        let program = command.get_program().display().to_string();
        let child = Child::spawn(command, &signals);
        let child =
            child.map_err(|error| Failure::new(format_args!("Unable to exec command \"{program}\": {error}")))?;
        watch(&child, job, holding, &settings, &signals)
    });
    let (exit, revoked) = ended.as_ref().map_or((Exit { code: 1, signal: 0 }, false), |ended| *ended);
    if !revoked {
        settings.inform(format_args!("Relinquishing job allocation {job}"));
        allocation::relinquish(job, exit);
    }
    ended?;
    match Signal::try_from(i32::from(exit.signal)) {
        Ok(SIGHUP | SIGINT | SIGQUIT | SIGKILL) => Ok(()),
        _ if exit.signal > 0 => Err(Failure::silent(1)),
        _ => Err(Failure::silent(exit.code)),
    }
}

fn read(
    typed: &[Options],
    place: usize,
    inherited: &Inherited,
    filters: &Filters,
    operands: &[OsString],
) -> Result<Settings, Failure> {
    let variables = inherited.options(&SALLOC, &typed[place]);
    let options = variables.iter().chain(&typed[place]);
    let mut settings = filters.settings(Called { command: &SALLOC, options, operands, in_job: false }, |settings| {
        settings.apply(&variables)?;
        components::apply(settings, typed, place)
    })?;
    components::show(&settings, variables.iter().chain(&typed[place]));
    settings.settle()?;
    submitter::describe(&mut settings)?;
    Ok(settings)
}

/// How the command ended, and whether the job had ended before.
fn watch(
    child: &Child,
    job: JobId,
    holding: Asking,
    settings: &Settings,
    signals: &Signals,
) -> Result<(Exit, bool), Failure> {
    let mut holding = Some(holding);
    loop {
        match signals.wait(holding.as_ref().map(AsFd::as_fd), None)? {
            Woken::Signal(SIGCHLD) => {
                if let Some(exit) = child.follow()? {
                    return Ok((exit, holding.is_none()));
                }
            }
            Woken::Signal(SIGHUP) => {
                child.signal(SIGHUP as i32);
                return Ok((Exit { code: 0, signal: SIGHUP as u8 }, holding.is_none()));
            }
            Woken::Signal(SIGTERM) => child.signal(SIGTERM as i32),
            Woken::Signal(_) | Woken::TimedOut => {}
            Woken::Ready => {
                settings.inform(match holding.take().map(Asking::answer) {
                    Some(Ok(Reply::Ended { outcome: Outcome::Timeout, .. })) => {
                        format!("Job {job} has exceeded its time limit and its allocation has been revoked.")
                    }
                    _ => format!("Job allocation {job} has been revoked."),
                });
                if let Some(chosen) = settings.shell.kill {
                    child.signal(chosen.unwrap_or(if child.has_terminal() { SIGHUP } else { SIGTERM } as i32));
                }
            }
        }
    }
}

fn command_for(
    operands: &[OsString],
    grant: &Grant,
    settings: &Settings,
    inherited: &Inherited,
) -> Result<process::Command, Failure> {
    let own = submitter::variables(settings, &submitter::here()?);
    let carried = settings.exports.environment(&inherited.0, &own)?;
    let mut of_job = Variables::of_job(&grant.jobs[0], &grant.cluster);
    of_job.count_tasks_of_all(&grant.jobs);
    let mut environment = of_job.over(variables(&carried));
    environment.extend(of_components(&grant.jobs, &grant.cluster));

    let shell = || {
        let listed = || nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.shell.into());
        inherited.get("SHELL").cloned().or_else(listed).unwrap_or_else(|| "/bin/sh".into())
    };
    let mut command = process::Command::new(operands.first().map_or_else(shell, |name| located(name)));
    if let Some((name, arguments)) = operands.split_first() {
        command.arg0(name).args(arguments);
    } else if grant.settings.interactive_step {
        // The options are a line of shell, in which `$SHELL` is the usual last word.
        command = process::Command::new("/bin/sh");
        command.args(["-c", &format!("exec srun {}", grant.settings.interactive_options)]);
    }
    command.env_clear().envs(exports::entries(&environment.into()));
    if operands.is_empty() {
        command.env("SHELL", shell());
    }
    Ok(command)
}

/// A program that is not on the search path may lie in the current folder.
fn located(name: &OsStr) -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = || std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    if Path::new(name).is_file() && !on_path() { Path::new(".").join(name).into() } else { name.to_owned() }
}
