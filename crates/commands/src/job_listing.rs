//! What `squeue`, `sacct` and `scontrol` share when they ask about jobs.

use std::io::Write;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::JobState;
use drover_model::{BadValue, JobId, Text, Timestamp, Uid, hostlist};
use drover_wire::listing::{HistoryQuery, Style};

use crate::options::Value;
use crate::program::Failure;
use crate::{dates, users};

const TASK_LIST_BYTES: u32 = 64;

/// States of Slurm's that no job here is ever in. Scripts may name them.
const FOREIGN_STATES: &str = "EXPEDITING RESIZING RS RESV_DEL_HOLD RD REQUEUE_FED RF REQUEUE_HOLD RH REVOKED RV \
                              SIGNALING SI STAGE_OUT SO";

/// Follows `SLURM_BITSTR_LEN`.
pub fn style() -> Style {
    let bytes = std::env::var("SLURM_BITSTR_LEN").ok().and_then(|bytes| bytes.trim().parse().ok());
    Style { task_list_bytes: bytes.unwrap_or(TASK_LIST_BYTES), ..Style::default() }
}

pub fn all_states() -> Vec<JobState> {
    JobState::NAMES.iter().map(|row| row.0).collect()
}

pub fn states(list: &Value) -> Result<Vec<JobState>, BadValue> {
    let mut states = Vec::new();
    for name in list.items() {
        match JobState::parse(name) {
            Some(JobState::Pending) => states.extend([JobState::Pending, JobState::SpecialExit]),
            Some(state) => states.push(state),
            None if name.eq_ignore_ascii_case("all") => states.extend(all_states()),
            None if FOREIGN_STATES.split(' ').any(|known| known.eq_ignore_ascii_case(name)) => {}
            None => return Err(BadValue::new(name, format!("write all, or any of {}", state_names().join(", ")))),
        }
    }
    Ok(states)
}

pub fn state_names() -> Vec<&'static str> {
    JobState::NAMES.iter().map(|row| row.1).collect()
}

/// A filter's list that was given empty matches nothing, so that `squeue -n "$unset" | xargs scancel` does no harm.
pub fn names(list: &Value) -> Vec<Text> {
    or_else(list.list(), &[Text::default()])
}

pub fn owners(list: &str) -> Result<Vec<Uid>, BadValue> {
    Ok(or_else(users::uids(list)?, &[Uid(u32::MAX)]))
}

/// No job has either id. There are two, since one unknown job is an error and several are not.
pub fn ids(list: &str) -> Result<Vec<JobRef>, BadValue> {
    Ok(or_else(JobRef::parse_list(list)?, &[JobId(0).into(), JobId(u32::MAX).into()]))
}

fn or_else<T: Clone>(list: Vec<T>, nothing: &[T]) -> Vec<T> {
    if list.is_empty() { nothing.to_vec() } else { list }
}

/// The names in a host list, as a filter holds them.
pub fn node_names(list: &str) -> Result<Vec<Text>, BadValue> {
    let mut names: Vec<Text> = hostlist::expand(list)?.into_iter().map(Text::from).collect();
    names.sort_unstable();
    Ok(or_else(names, &[Text::default()]))
}

/// Asks for a job's last run, however long ago it was.
pub fn last_run(job: &JobRef) -> HistoryQuery {
    let filter = JobFilter { jobs: vec![job.clone()], ..JobFilter::default() };
    HistoryQuery { filter, from: Some(Timestamp(0)), ..HistoryQuery::default() }
}

/// Without a start, the window is all time for jobs that are named, and else today. With states it is one moment.
pub fn fill_window(query: &mut HistoryQuery) -> Result<(), Failure> {
    if query.states.is_some() {
        query.until = query.until.or(query.from);
    }
    query.from = match query.from {
        None if !query.filter.jobs.is_empty() => Some(Timestamp(0)),
        None if query.states.is_none() => Some(dates::parse_past("00:00")?),
        from => from,
    };
    Ok(())
}

/// Prints names four to a line, for `--helpformat` and its like.
pub fn print_names(names: &[impl AsRef<str>], output: &mut impl Write) -> Result<(), Failure> {
    for line in names.chunks(4) {
        let cells: Vec<_> = line.iter().map(|name| format!("{:19}", name.as_ref())).collect();
        writeln!(output, "{}", cells.join(" "))?;
    }
    Ok(())
}
