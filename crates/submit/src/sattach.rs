//! `sattach`: joins the input and output of a running step.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use drover_commands::options::{Argument, Command, Opt, set};
use drover_commands::program::{self, Failure, Output};
use drover_model::filter::JobRef;
use drover_model::job::Outcome;
use drover_model::{LazyTable, StepId, hostlist, lazy_table};
use drover_tree::{Client, Up};
use drover_wire::interactive::{Call, StepGrant};
use drover_wire::request::Reply;
use nix::sys::signal::Signal;

use crate::allocation::with_chosen_status;
use crate::asking::ask;
use crate::attachment::{Attachment, Event};
use crate::printer::{Outlet, Printer, label_width};
use crate::signals::Signals;
use crate::srun::progress::Progress;
use crate::srun::streams::own;
use crate::srun::{plan, ranks};
use crate::terminal::Terminal;

#[derive(Default)]
pub(crate) struct Settings {
    label: bool,
    layout: bool,
    pty: bool,
    quiet: bool,
    verbose: bool,
    /// The only rank whose output is shown, and the only one whose errors are.
    filters: [Option<u32>; 2],
}

type Row = Opt<Settings>;

static OPTIONS: LazyTable<Row> = lazy_table![
    Row::flag("label", "put the rank before each line", |settings| settings.label = true).short('l'),
    Row::flag("layout", "show which ranks run where, and exit", |settings| settings.layout = true),
    Row::flag("pty", "join a step that has a terminal", |settings| settings.pty = true),
    Row::value("output-filter", "RANK", "show only this rank's output", |settings, rank| {
        set(&mut settings.filters[0], Some(rank.number()?))
    }),
    Row::value("error-filter", "RANK", "show only this rank's errors", |settings, rank| {
        set(&mut settings.filters[1], Some(rank.number()?))
    }),
    Row::refused("input-filter", Argument::Required("RANK"), "input goes to the ranks that srun --input chose"),
    Row::usage().short('u'),
    Row::flag("quiet", "print only errors", |settings| settings.quiet = true).short('Q'),
    Row::flag("verbose", "say which node is dialled", |settings| settings.verbose = true).short('v'),
];

pub(crate) static SATTACH: Command<Settings> = Command::new(
    "sattach",
    "JOB.STEP",
    "Show the recent and further output of a running step, and pass standard input to it.",
    &[&OPTIONS],
);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sattach", |output| run(arguments, output).map_err(with_chosen_status))
}

fn run(arguments: Vec<OsString>, output: &mut Output) -> Result<(), Failure> {
    let mut settings = Settings::default();
    let name = match &SATTACH.parse(arguments, &mut settings)?[..] {
        [name] => JobRef::parse(&name.to_string_lossy())?,
        _ => return Err(Failure::misuse("name one step, such as 7.0")),
    };
    if !matches!(name.step, Some(StepId::Numbered(_) | StepId::Interactive)) {
        return Err(Failure::new(format_args!("{name}: name a step that srun has started, such as {}.0", name.id)));
    }
    let found =
        ask(Call::Find(name)).map_err(|refusal| Failure::new(refusal).context("Could not get job step info"))?;
    let Reply::Granted(grant) = found else { return Err(Failure::unexpected_reply()) };
    let given = grant.steps.first().ok_or_else(Failure::unexpected_reply)?;
    if settings.layout {
        return show_layout(given, output);
    }
    let names = hostlist::expand(&given.step.node_list)?;
    let (node, address) = names.first().zip(given.nodes.first()).ok_or_else(Failure::unexpected_reply)?;
    if settings.verbose {
        program::say(format_args!("dialling {node} at {}:{}", address.host, address.port));
    }
    let _terminal = settings.pty.then(|| Terminal::take(0)).transpose()?;
    let signals = Signals::catch(&[Signal::SIGTTIN, Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])?;
    let label = settings.label.then(|| label_width(given.step.task_count().into()));
    let printer =
        Printer::new(vec![Outlet { first: 0, output: own(io::stdout())?, error: own(io::stderr())?, label }])?;
    let client = Client::attach(node.as_str().into(), address, plan::pass(&grant, given)?, true);
    let mut step = Attachment::new(client, printer, Some(own(io::stdin())?), &signals);
    step.filters = settings.filters;
    follow(step, &settings)
}

fn follow(mut step: Attachment, settings: &Settings) -> Result<(), Failure> {
    let mut progress = Progress::default();
    loop {
        match step.next(None)? {
            Event::Message(Up::Attached { nodes }) => progress = Progress::new(nodes.into_iter()),
            Event::Message(Up::Exited { node, ranks, exit }) => {
                let complaint = progress.exited(node, &ranks, exit).filter(|_| !settings.quiet);
                complaint.map_or(Ok(()), |complaint| step.printer.complain(complaint))?;
            }
            Event::Message(Up::Failed { cause, .. }) => {
                progress.cut_short = Some(Outcome::Failed);
                step.printer.complain(cause.to_string())?;
            }
            Event::Message(Up::Done) => break,
            Event::Signal(Signal::SIGTTIN) | Event::Message(_) | Event::TimedOut => {}
            Event::Signal(signal) => return Err(Failure::silent(crate::allocation::SIGNALLED + signal as u8)),
        }
    }
    let whole = step.finish(|signal| signal != Signal::SIGTTIN)?;
    Err(Failure::silent(progress.status().max((!whole).into())))
}

fn show_layout(given: &StepGrant, output: &mut Output) -> Result<(), Failure> {
    let step = &given.step;
    writeln!(
        output,
        "Job step layout:\n\t{} tasks, {} nodes ({})\n",
        step.task_count(),
        step.shares.len(),
        step.node_list
    )?;
    for (place, (name, ranks)) in ranks::deal(given, 0)?.iter().enumerate() {
        let listed: String = ranks.iter().map(|rank| format!("{rank} ")).collect();
        writeln!(output, "\tNode {place} ({name}), {} task(s): {listed}", ranks.len())?;
    }
    Ok(())
}
