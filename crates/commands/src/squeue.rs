//! `squeue`: the jobs in the queue, or their steps.

mod options;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use drover_config::Standing;
use drover_model::filter::JobRef;
use drover_model::job::JobState;
use drover_model::{Code, Refusal};
use drover_report::{field, jobs, steps};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, QueueQuery, Subject};
use options::{COMMAND, Format, Help, Preset, Settings};

use crate::dates::{self, TimeFormat};
use crate::layout::{self, Choices, Layout};
use crate::program::{self, Failure, Output};
use crate::rows::{Answer, Speller};
use crate::sheet::{self, Sheet};
use crate::{clusters, job_listing, json};

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("squeue", |output| {
        let settings = read(arguments)?;
        let choices = if settings.steps { field::names(&steps::FIELDS) } else { field::names(&jobs::FIELDS) };
        if let Some(help) = settings.help {
            return print_help(help, &choices, output);
        }
        let layout = layout(&settings, &choices)?;
        let listing = listing(&settings, &layout, &choices)?;
        loop {
            print(&settings, &layout, listing.clone(), output)?;
            let Some(seconds) = settings.interval else { return Ok(()) };
            writeln!(output)?;
            output.flush()?;
            std::thread::sleep(Duration::from_secs(seconds.into()));
        }
    })
}

fn read(arguments: Vec<OsString>) -> Result<Settings, Failure> {
    let mut settings = Settings { style: job_listing::style(), ..Settings::default() };
    settings.query.filter.any_case = true;
    for operand in COMMAND.parse(arguments, &mut settings)? {
        let operand = operand.to_string_lossy();
        if !settings.awaits_ids {
            return Err(Failure::new(format_args!("Unrecognized option: {operand}; to pick jobs, write -j IDS")));
        }
        let ids = job_listing::ids(&operand).map_err(|bad| Failure::from(bad).context("Invalid job id"))?;
        settings.query.filter.jobs.extend(ids);
    }
    if settings.format.is_none() && settings.preset.is_none() {
        let variable = |name| std::env::var(name).ok().filter(|format| !format.is_empty()).map(Into::into);
        settings.format =
            variable("SQUEUE_FORMAT").map(Format::Letters).or_else(|| variable("SQUEUE_FORMAT2").map(Format::Names));
    }
    if settings.preset == Some(Preset::Start) {
        settings.query.states.get_or_insert_with(|| vec![JobState::Pending]);
    }
    Ok(settings)
}

fn layout(settings: &Settings, choices: Choices<'_>) -> Result<Layout, Failure> {
    let standard = match settings.preset {
        _ if settings.steps => "%.15i %.8j %.9P %.8u %.9M %N",
        None => "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R",
        Some(Preset::Long) => "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R",
        Some(Preset::Start) => "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R",
        Some(Preset::OnlyState) => "%.18i %.2t",
    };
    let layout = match &settings.format {
        Some(Format::Names(format)) => Layout::from_names(format, choices),
        Some(Format::Letters(format)) => Layout::from_letters(format, choices),
        None => Layout::from_letters(standard, choices),
    };
    let subject = if settings.steps { "job step" } else { "job" };
    layout.map_err(|bad| Failure::from(bad).context(format_args!("Invalid {subject} format specification")))
}

fn listing(settings: &Settings, layout: &Layout, choices: Choices<'_>) -> Result<Listing, Failure> {
    let query = QueueQuery { merges_tasks: !settings.query.each_task, ..settings.query.clone() };
    let (subject, standard) = match settings.preset {
        _ if settings.steps => (Subject::Steps(query), "P,i"),
        Some(Preset::Start) => (Subject::Jobs(query), "S,i"),
        _ => (Subject::Jobs(query), "P,t,-p"),
    };
    let sort = layout::sort_keys(settings.sort.as_deref().unwrap_or(standard), choices);
    let sort = sort.map_err(|bad| Failure::from(bad).context("Invalid sort specification"))?;
    Ok(Listing { sort, hidden: settings.hidden, style: settings.style, ..Listing::new(subject, layout.keys()) })
}

fn print(settings: &Settings, layout: &Layout, listing: Listing, output: &mut Output) -> Result<(), Failure> {
    let mut client = Client::connect()?;
    let cluster = settings.clusters.as_ref().map(|list| clusters::check(&mut client, list)).transpose()?;
    let explain = |failure: Failure| match (failure.refusal(), &*settings.query.filter.jobs) {
        (refusal, [job]) if refusal.code == Code::UnknownJob => {
            Failure::plain(format_args!("slurm_load_jobs error: {}", how_it_ended(job).unwrap_or(refusal)))
        }
        _ => failure,
    };
    if let Some(export) = settings.export {
        let (reply, subject) = exported(settings);
        return export.listing(reply, json::listing(subject, settings.hidden), &mut client, output).map_err(explain);
    }
    let answer = Answer::to(listing, &mut client).map_err(|refusal| explain(refusal.into()))?;
    if !settings.no_heading && (settings.interval.is_some() || settings.preset == Some(Preset::Long)) {
        writeln!(output, "{}", TimeFormat::Strftime("%a %b %d %T %Y".into()).show(dates::now()))?;
    }
    if let Some(cluster) = cluster.filter(|_| !settings.no_heading) {
        writeln!(output, "CLUSTER: {cluster}")?;
    }
    layout.print(answer, !settings.no_heading, "N/A", output)
}

/// The shape and the subject of `--json`. A record has all its partitions and tasks in one object.
fn exported(settings: &Settings) -> (&'static str, Subject) {
    let query = QueueQuery { each_task: false, each_partition: false, ..settings.query.clone() };
    match settings.preset {
        _ if settings.steps => ("steps_reply", Subject::Steps(query)),
        Some(Preset::OnlyState) => {
            let states = query.states.or_else(|| Some(job_listing::all_states()));
            ("job_states_reply", Subject::Jobs(QueueQuery { each_task: true, states, ..query }))
        }
        _ => ("jobs_reply", Subject::Jobs(query)),
    }
}

/// The refusal for a job that has left the queue, if history knows it.
fn how_it_ended(job: &JobRef) -> Option<Refusal> {
    let listing = Listing::new(Subject::Runs(job_listing::last_run(job)), ["Label", "Outcome", "AccountedExit", "End"]);
    let mut speller = Speller::new("Unknown");
    let mut words = Vec::new();
    let mut client = Client::connect().ok()?;
    let last_row = |row: &[Value<'_>]| {
        words = row.iter().map(|&value| String::from_utf8_lossy(speller.spell(value, "")).into_owned()).collect();
        Ok(())
    };
    Answer::to(listing, &mut client).ok()?.each_row(last_row).ok()?;
    let [label, state, exit, end] = words.as_slice() else { return None };
    let story = format!("job {label} has left the queue; it ended at {end} as {state}, with exit code {exit}");
    Some(Code::UnknownJob.because(format_args!("{story} (see drover why {job})")))
}

fn print_help(help: Help, choices: Choices<'_>, output: &mut Output) -> Result<(), Failure> {
    let mut names: Vec<String> = match help {
        Help::Letters => choices.iter().filter_map(|field| Some(format!("%{}", field.letter?))).collect(),
        Help::Names => choices.iter().flat_map(|field| field.long.split_ascii_whitespace()).map(Into::into).collect(),
        Help::States => job_listing::state_names().into_iter().map(str::to_lowercase).collect(),
    };
    names.sort_by_key(|name| name.to_lowercase());
    job_listing::print_names(&names, output)
}

pub(crate) fn sheet() -> Sheet {
    const UNKEPT: &str = "Network ResvPort StdIn StdOut StdErr cpus-per-tres mem-per-tres";
    let of_step = |names: &field::Names| match sheet::column(names) {
        (spellings, Standing::Works)
            if names.key.starts_with("tres-") || UNKEPT.split(' ').any(|key| key == names.key) =>
        {
            (spellings, Standing::NoEffect("a step's record does not hold it"))
        }
        line => line,
    };
    let sheet = COMMAND.sheet().columns("Fields of a job", &field::names(&jobs::FIELDS));
    sheet.part("Fields of a step", field::names(&steps::FIELDS).into_iter().map(of_step))
}
