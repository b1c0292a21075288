//! `srun`: runs a step, in the job around it or in one of its own.

mod attend;
pub(crate) mod component;
mod environment;
pub(crate) mod gpus;
mod multi_prog;
pub(crate) mod plan;
pub(crate) mod progress;
mod queued;
pub(crate) mod ranks;
pub(crate) mod streams;

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use crate::filters::Filters;
use attend::Attendant;
use component::Component;
use drover_commands::program::{self, Failure, Output};
use drover_model::order::Submission;
use drover_model::parallel::StepRequest;
use drover_model::spec::{JobKind, JobSpec};
use drover_model::step::Exit;
use drover_model::{Bytes, Code, Refusal};
use drover_tree::launch::{Launch, Route};
use drover_wire::client::Client;
use drover_wire::interactive::{Call, Grant};
use progress::Progress;
use streams::Ends;

use crate::allocation::{self, GaveUp, granted, with_chosen_status};
use crate::asking::Asking;
use crate::attachment::Attachment;
use crate::broadcast;
use crate::components::{self, Inherited};
use crate::display::Display;
use crate::options::Settings;
use crate::plugins::{self, Context};
use crate::printer::{Outlet, Printer, label_width};
use crate::signals::Signals;
use crate::terminal::Terminal;

/// The step before may still be reporting its end, which is not worth a word.
const SILENT_WAIT: Duration = Duration::from_secs(1);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("srun", |output| plugins::around(Context::Local, || run(&arguments, output)))
}

fn run(arguments: &[OsString], output: &mut Output) -> Result<(), Failure> {
    let inherited = Inherited(std::env::vars_os().collect());
    let mut client = Client::default();
    let components =
        component::read(arguments, &inherited, || Filters::ask_for_srun(&mut client)).map_err(with_chosen_status)?;
    plugins::options_are_in(&components[0].settings)?;
    let options = components.iter().map(plan::options).collect::<Result<_, _>>().map_err(with_chosen_status)?;
    let (settings, submit_line) = (&components[0].settings, components::submit_line("srun", arguments));
    if settings.test_only {
        return crate::sbatch::outcome::submit_filtered(submission(&components, &submit_line), settings, output);
    }
    let mut caught = attend::CAUGHT.to_vec();
    caught.extend(
        settings.tasks.ignored_signals.iter().filter_map(|&number| nix::sys::signal::Signal::try_from(number).ok()),
    );
    let display = settings.shell.x11.map(|_| Display::own()).transpose()?;
    let signals = Signals::catch(&caught)?;
    let parts: Vec<_> = components.iter().map(|component| component.request(&submit_line)).collect();
    let grant = match &settings.tasks.job {
        Some(job) => {
            let withdrawal = Call::withdrawing(&parts);
            let started = match &parts[..] {
                [only] if settings.tasks.detached => queued::start(client, only.clone(), settings, &signals, output),
                _ => start_step(client, parts, settings, &signals),
            };
            started
                .inspect_err(|cause| allocation::withdraw(withdrawal, cause))
                .map_err(|cause| cause.into_failure(&format!("Unable to create step for job {job}")))
        }
        None => allocation::obtain(client, submission(&components, &submit_line), parts, settings, &signals, |_| ())
            .map_err(|cause| cause.into_failure("Unable to allocate resources")),
    }?;
    for granted in grant.steps.iter().take(1) {
        let number = if let drover_model::StepId::Numbered(number) = granted.step.id { Some(number) } else { None };
        settings.filters.submitted(granted.job, number);
    }

    let own_program = |chosen: &Option<Bytes>, sites: &Option<drover_model::Text>| {
        chosen.clone().or(sites.as_deref().map(Bytes::from)).filter(|path| !path.eq_ignore_ascii_case(b"none"))
    };
    let (words, site) = (&components[0].words, &grant.settings);
    let planned =
        plugins::step_is_granted(&grant, words).and_then(|()| plan::launch(&components, options, &grant, &inherited));
    let status = planned.and_then(|(mut launch, ends)| {
        for (part, component) in launch.parts.iter_mut().zip(&components) {
            let (tasks, folder) = (&component.settings.tasks, site.broadcast_folder.as_deref());
            let send = |path: &Bytes| broadcast::send_program(part, path, folder, &tasks.libraries);
            tasks.broadcast.iter().try_for_each(send)?;
        }
        let environment = launch.parts.first().map(|part| part.environment.clone()).unwrap_or_default();
        let run_here = |name, path: Option<Bytes>| {
            path.map_or(Ok(()), |path| run_here(name, &path, words, &environment, &signals))
        };
        run_here("prolog", own_program(&settings.tasks.prolog, &site.prolog))?;
        let status = attend(launch, ends, display, settings, &grant, &signals)?;
        run_here("epilog", own_program(&settings.tasks.epilog, &site.epilog)).unwrap_or_else(program::error);
        Ok(status)
    });
    match status {
        Ok(0) if settings.tasks.detached => queued::announce(&grant, settings, output),
        Ok(status) => Err(Failure::silent(status)),
        Err(failure) => {
            match settings.tasks.job {
                Some(_) => attend::cancel(&grant),
                None => allocation::relinquish(grant.jobs[0].id, Exit { code: 1, signal: 0 }),
            }
            Err(with_chosen_status(failure))
        }
    }
}

fn submission(components: &[Component], submit_line: &Bytes) -> Submission {
    components::together(components.iter().map(|component| {
        let (command, arguments) =
            (component.words.first().cloned(), component.words.iter().skip(1).map(|word| &**word).collect());
        let spec = JobSpec {
            name: component.name(),
            command,
            arguments,
            submit_line: submit_line.clone(),
            ..JobSpec::default()
        };
        component.settings.submission(JobKind::Interactive, spec)
    }))
}

fn start_step(
    client: Client,
    parts: Vec<StepRequest>,
    settings: &Settings,
    signals: &Signals,
) -> Result<Grant, GaveUp> {
    let (job, deadline) = (parts[0].job.id, settings.deadline());
    let busy = match allocation::call(client, Call::Start { parts: parts.clone(), wait: false }, signals) {
        Err(GaveUp::Refused(busy @ Refusal { code: Code::NodesBusy | Code::JobSuspended, .. })) => busy,
        answer => return granted(answer?),
    };
    let asking = Asking::start(Call::Start { parts, wait: true }).map_err(|error| GaveUp::Broken(error.into()))?;
    let silent_until = Instant::now() + SILENT_WAIT;
    match allocation::attend(Some(asking.as_fd()), signals, deadline.into_iter().chain([silent_until]).min()) {
        Err(GaveUp::TimedOut) if deadline.is_none_or(|deadline| deadline > silent_until) => {
            settings.inform(format_args!("Job {job} step creation temporarily disabled, retrying ({busy})"));
            allocation::attend(Some(asking.as_fd()), signals, deadline)?;
            let grant = granted(asking.answer().map_err(GaveUp::Refused)?)?;
            grant
                .steps
                .iter()
                .for_each(|step| settings.inform(format_args!("Step created for StepId={}", attend::named(step))));
            Ok(grant)
        }
        waited => waited.and_then(|()| granted(asking.answer().map_err(GaveUp::Refused)?)),
    }
}

fn attend(
    mut launch: Launch,
    mut ends: Vec<Ends>,
    display: Option<Display>,
    settings: &Settings,
    grant: &Grant,
    signals: &Signals,
) -> Result<u8, Failure> {
    let terminal = settings.tasks.pty.map(Terminal::take).transpose()?;
    match (&terminal, ends.first_mut()) {
        (Some(Some(terminal)), Some(first)) => {
            first.input = Some(terminal.file.try_clone()?);
            if settings.tasks.pty != Some(0) {
                first.output = terminal.file.try_clone()?;
            }
            for streams in launch.parts.iter_mut().map(|part| &mut part.streams) {
                [streams.input, streams.output, streams.error] = [const { Route::Rank(0) }; 3];
                (streams.terminal, streams.unbuffered, streams.label) = (Some(terminal.window()), true, false);
            }
        }
        (Some(None), _) => program::error("Not using a pseudo-terminal, disregarding --pty option"),
        _ => {}
    }
    let (input, width) = (ends.iter_mut().find_map(|own| own.input.take()), label_width(launch.task_count()));
    let mut first = 0;
    let outlets = ends.into_iter().zip(&launch.parts).zip(&grant.steps).map(|((own, part), given)| {
        let outlet = Outlet { first, output: own.output, error: own.error, label: part.streams.label.then_some(width) };
        first += given.step.task_count();
        outlet
    });
    let printer = Printer::new(outlets.collect())?;
    let progress = Progress::new(launch.nodes.iter().map(|node| (node.name.clone(), node.ranks.clone())));
    if let Some((display, reach)) = display.as_ref().zip(settings.shell.x11) {
        display.add_to(&mut launch, reach);
    }
    let mut client = drover_tree::Client::launch(launch)?;
    display.into_iter().for_each(|display| client.offer_display(move || display.connect()));
    let step = Attachment::new(client, printer, input, signals);
    Ok(Attendant::new(step, progress, settings, grant, terminal.flatten()).run()?)
}

/// `srun`'s own prolog or epilog, which gets the step's command as its arguments.
fn run_here(name: &str, path: &Bytes, words: &[Bytes], environment: &Bytes, signals: &Signals) -> Result<(), Failure> {
    let mut command = Command::new(path);
    command.args(words).envs(crate::exports::entries(environment)).env("SLURM_SCRIPT_CONTEXT", format!("{name}_srun"));
    signals.spare(&mut command, || Ok(()));
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::new(format_args!("srun {name} {path} failed, with {status}"))),
        Err(error) => Err(Failure::new(format_args!("cannot run srun {name} {path}: {error}"))),
    }
}
