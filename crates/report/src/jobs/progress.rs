//! The fields that say where a job stands: its state, its reason, its times and its exit.

use drover_model::job::{Happening, JobState, Outcome};
use drover_model::reason::Reason;
use drover_model::step::{Exit, Usage};
use drover_model::{Seconds, TimeLimit, Uid};

use super::{JobRow, Tasks, resources};
use crate::cell::{Cell, append};
use crate::standing::priorities;
use crate::steps;

/// What the C library calls the signals from 1 on, with no blanks.
const SIGNALS: &str = "Hangup Interrupt Quit Illegal_instruction Trace/breakpoint_trap Aborted Bus_error \
    Floating_point_exception Killed User_defined_signal_1 Segmentation_fault User_defined_signal_2 Broken_pipe \
    Alarm_clock Terminated";

/// As history has it: the outcome as soon as it is decided, and who cancelled.
pub fn outcome(row: &JobRow<'_>, cell: Cell<'_>) {
    match &row.job.end {
        Some(end) => put_outcome(end.outcome, end.by, cell),
        None if row.job.is_pending() => cell.put(JobState::Pending.name()),
        None if row.job.state() == JobState::Configuring => cell.put(JobState::Running.name()),
        None => cell.put(row.job.state().name()),
    }
}

pub fn resized_at(row: &JobRow<'_>, cell: Cell<'_>) {
    let (job, shrinks) = (row.job, |what: &Happening| matches!(what, Happening::Shrunk(_)));
    let last = job.timeline.iter().rfind(|moment| shrinks(&moment.what)).map(|moment| moment.at);
    cell.put(last.filter(|&at| job.run.as_ref().is_some_and(|run| run.started_at <= at)));
}

pub fn put_outcome(outcome: Outcome, by: Option<Uid>, cell: Cell<'_>) {
    let name = JobState::Ended(outcome).name();
    match by {
        Some(uid) if outcome == Outcome::Cancelled => cell.show(format_args!("{name} by {uid}")),
        _ => cell.put(name),
    }
}

pub fn reason(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.write(|text| write_reason(row, text));
}

fn write_reason(row: &JobRow<'_>, text: &mut Vec<u8>) {
    let (reason, signal) = (row.reason(), row.job.exit.signal);
    text.extend(reason.name().as_bytes());
    if reason == Reason::RaisedSignal {
        let name = SIGNALS.split(' ').nth(usize::from(signal).wrapping_sub(1)).unwrap_or("Signal");
        append(text, format_args!(":{signal}({name})"));
    }
    if let Tasks::Merged(merged) = &row.tasks {
        merged.other_reasons.iter().for_each(|other| append(text, format_args!(",{}", other.name())));
    }
}

/// The reason for a job that waits or has failed, else its nodes.
pub fn reason_or_nodes(row: &JobRow<'_>, cell: Cell<'_>) {
    use Outcome::{Deadline, Failed, OutOfMemory, Timeout};
    if !row.job.is_pending() && !matches!(row.job.state(), JobState::Ended(Failed | Timeout | OutOfMemory | Deadline)) {
        return resources::held_nodes(row, cell);
    }
    cell.write(|text| {
        text.push(b'(');
        write_reason(row, text);
        text.push(b')');
    });
}

pub fn priority_fraction(row: &JobRow<'_>, cell: Cell<'_>) {
    let priority = row.priority();
    cell.ranked(priority, |cell| cell.show(priorities::fraction(priority)));
}

/// Where the job was ended from outside, the signal that did it is the batch step's and not the job's.
pub fn accounted_exit(row: &JobRow<'_>, cell: Cell<'_>) {
    let outcome = row.job.end.as_ref().map(|end| end.outcome);
    let is_own =
        matches!(outcome, Some(Outcome::Completed | Outcome::Failed | Outcome::OutOfMemory | Outcome::Timeout));
    steps::put_exit(if is_own { row.job.exit } else { Exit::default() }, cell);
}

pub fn derived_exit(row: &JobRow<'_>, cell: Cell<'_>) {
    steps::put_exit(row.job.derived_exit(), cell);
}

pub fn put_limit(limit: TimeLimit, cell: Cell<'_>) {
    match limit.seconds() {
        Some(seconds) => cell.put(seconds),
        None => cell.amount(i64::MAX, |cell| cell.show(limit)),
    }
}

/// `minutes` asks for a bare number.
pub fn accounted_limit(row: &JobRow<'_>, minutes: bool, cell: Cell<'_>) {
    let job = row.job;
    let has_default = |name: &_| row.context.scene.state.partition(name).is_some_and(|it| it.default_time.is_some());
    let is_settled = job.run.is_some()
        || job.spec.demand.time_limit.is_some()
        || job.partitions().iter().any(|name| has_default(name));
    match job.time_limit {
        _ if !is_settled => cell.put("Partition_Limit"),
        TimeLimit::Minutes(count) if minutes => cell.put(count),
        limit => cell.show(limit),
    }
}

pub fn time_left(row: &JobRow<'_>, cell: Cell<'_>) {
    match row.job.time_limit.seconds().map(|limit| limit.0.checked_sub(row.elapsed().0)) {
        Some(Some(left)) => cell.put(Seconds(left)),
        Some(None) => cell.ranked(-1, |cell| cell.put("INVALID")),
        None => put_limit(TimeLimit::Unlimited, cell),
    }
}

/// Unset for a running job that has no limit.
pub fn expected_end(row: &JobRow<'_>, cell: Cell<'_>) {
    if row.job.is_running() {
        return cell.put(row.job.expires_at());
    }
    cell.time(row.ended_at().or_else(|| Some(row.expected_start()? + row.job.time_limit.seconds()?)));
}

pub fn accounted_start(row: &JobRow<'_>, cell: Cell<'_>) {
    if row.job.run.is_none() && row.job.end.is_some() { cell.put("None") } else { cell.time(row.span().0) }
}

pub fn pending_seconds(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(row.started_at().or(row.ended_at()).unwrap_or(row.now()).since(row.job.submitted_at).0);
}

/// The CPU time of all its steps that have ended.
pub fn cpu_used(row: &JobRow<'_>, micros: fn(&Usage) -> u64, cell: Cell<'_>) {
    let each = row.steps().filter_map(|step| step.end.as_ref()).map(|end| micros(&end.usage));
    steps::put_cpu_time(each.fold(0, u64::saturating_add), cell);
}
