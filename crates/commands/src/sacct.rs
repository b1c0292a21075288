//! `sacct`: jobs and their steps, past and present.

mod options;
mod stored;
pub(crate) mod table;

use std::ffi::OsString;
use std::process::ExitCode;

use drover_model::job::JobState;
use drover_model::{JobId, Timestamp, Uid};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{HistoryQuery, Listing, Subject};
use options::{COMMAND, Help, Settings};
use table::Table;

use crate::dates::{self, TimeFormat};
use crate::program::{self, Failure, Output};
use crate::rows::Answer;
use crate::sheet::Sheet;
use crate::{clusters, job_listing, json, users};

const STANDARD: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
const COMPLETION: &str = "JobID,UID,JobName,Partition,NNodes,NodeList,State,End";
const BRIEF: &str = "JobID,State,ExitCode";
const LONG: &str = "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,\
    MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AllocCPUS,\
    Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,\
    MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,ReqTRES,\
    AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,\
    TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,\
    TRESUsageOutTot";

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sacct", |output| {
        let mut settings = Settings { style: job_listing::style(), ..Settings::default() };
        settings.query.steps = true;
        if let Some(operand) = COMMAND.parse(arguments, &mut settings)?.first() {
            return Err(Failure::new(format_args!("Unknown arguments: {operand:?}; to pick jobs, write -j IDS")));
        }
        match (settings.help, settings.stored) {
            (Some(Help::Fields), _) => {
                let names: Vec<_> = table::all_columns().iter().map(|column| column.name).collect();
                job_listing::print_names(&names, output)
            }
            (Some(Help::States), _) => job_listing::print_names(&job_listing::state_names(), output),
            (None, Some(what)) => {
                stored::print(&mut connect(&settings)?, query(&settings)?, what, !settings.no_heading, output)
            }
            (None, None) => print(&settings, output),
        }
    })
}

fn print(settings: &Settings, output: &mut Output) -> Result<(), Failure> {
    if let Some(export) = settings.export {
        let listing = json::listing(Subject::Runs(query(settings)?), false);
        return export.listing("runs_reply", listing, &mut connect(settings)?, output);
    }
    let columns =
        table::columns(&format(settings)).map_err(|bad| Failure::from(bad).context("Invalid field requested"))?;
    let listing = Listing::new(Subject::Runs(query(settings)?), columns.iter().map(|column| column.key));
    let mut client = connect(settings)?;
    let answer = Answer::to(Listing { style: settings.style, ..listing }, &mut client)?;
    let mut table = Table::new(&columns, settings.ruling, settings.delimiter.as_deref().unwrap_or("|"));
    if !settings.no_heading {
        table.print_heading(output)?;
    }
    answer.each_row(|row| table.print(row, output)).map(drop)
}

fn connect(settings: &Settings) -> Result<Client, Failure> {
    let mut client = Client::connect()?;
    // To `sacct` alone, -1 is all clusters.
    settings
        .clusters
        .as_ref()
        .filter(|list| **list != "-1")
        .map(|list| clusters::check(&mut client, list))
        .transpose()?;
    Ok(client)
}

fn format(settings: &Settings) -> String {
    let presets = [settings.brief.then_some(BRIEF), settings.long.then_some(LONG)].into_iter().flatten();
    let parts: Vec<&str> = settings.formats.iter().map(|format| &**format).chain(presets).collect();
    if parts.is_empty() {
        let standard = if settings.ended_only { COMPLETION } else { STANDARD };
        std::env::var("SACCT_FORMAT").ok().filter(|format| !format.is_empty()).unwrap_or_else(|| standard.into())
    } else {
        parts.join(",")
    }
}

/// Adds the first component of each heterogeneous job that is named, whose id means all.
fn widen_to_leaders(query: &mut HistoryQuery, client: &mut Client) -> Result<(), Failure> {
    let named = HistoryQuery { filter: query.filter.clone(), from: Some(Timestamp(0)), ..HistoryQuery::default() };
    let answer = Answer::to(Listing::new(Subject::Runs(named), ["HetJobID"]), client)?;
    let add = |row: &[Value<'_>]| {
        if let [Value::Number(leader)] = *row {
            query.filter.jobs.push(JobId(leader as u32).into());
        }
        Ok(())
    };
    answer.each_row(add).map(drop)
}

/// Fills in whose jobs and which time are meant where the options do not say.
fn query(settings: &Settings) -> Result<HistoryQuery, Failure> {
    let mut query = settings.query.clone();
    query.filter.any_case = true;
    let by_id = !query.filter.jobs.is_empty();
    let of_anybody = settings.all_users || by_id || !query.filter.nodes.is_empty();
    if query.filter.users.is_empty() && !of_anybody && users::me() != Uid::ROOT {
        query.filter.users.push(users::me());
    }
    job_listing::fill_window(&mut query)?;
    if settings.ended_only {
        let mut states = query.states.take().unwrap_or_else(job_listing::all_states);
        states.retain(|state| matches!(state, JobState::Ended(_)));
        (query.states, query.steps) = (Some(states), false);
    }
    match settings.whole_hetjob {
        Some(true) if by_id => widen_to_leaders(&mut query, &mut connect(settings)?)?,
        Some(false) => query.filter.jobs.iter_mut().for_each(|job| job.component = job.component.or(Some(0))),
        _ => {}
    }
    query.limit_minutes = settings.least_minutes.map(|least| (least..=settings.most_minutes.unwrap_or(least)).into());

    let [from, until] = [query.from, query.until].map(|time| time.unwrap_or_else(dates::now));
    let times = TimeFormat::Standard;
    if from.seconds() > until.seconds() {
        let (from, until) = (times.show(from), times.show(until));
        return Err(Failure::new(format_args!(
            "Start time ({from}) requested is after end time ({until}); set both -S and -E"
        )));
    }
    if settings.verbose {
        program::say(format_args!("Jobs in the time window from {} to {}", times.show(from), times.show(until)));
    }
    Ok(query)
}

pub(crate) fn sheet() -> Sheet {
    COMMAND.sheet().fields("Fields", table::all_columns().iter().map(|column| column.name))
}
