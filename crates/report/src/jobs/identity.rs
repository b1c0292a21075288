//! The fields that say which job it is and where its files are.

use drover_model::IndexSet;
use drover_model::pattern::Stream;
use drover_model::spec::{JobKind, MailEvent};

use super::{JobRow, Tasks};
use crate::cell::{Cell, append};

/// `7`, `7_3` or `7_[4-9%2]`.
pub fn label(row: &JobRow<'_>, cell: Cell<'_>) {
    if row.job.array.is_none() && row.job.het.is_none() && matches!(cell, Cell::Answer(_)) {
        return cell.put(row.job.id);
    }
    let rank = i64::from(row.array_id().0) << 31 | i64::from(row.first_task().unwrap_or(0) & (u32::MAX >> 1));
    cell.ranked(rank, |cell| cell.write(|text| write_label(row, text)));
}

pub fn write_label(row: &JobRow<'_>, text: &mut Vec<u8>) {
    if row.job.het.is_some() {
        return append(text, format_args!("{}", row.job.label()));
    }
    let mut digits = itoa::Buffer::new();
    text.extend(digits.format(row.array_id().0).as_bytes());
    if let Some(tasks) = folded_tasks(row) {
        text.extend(b"_[");
        write_tasks(row, tasks, text);
        text.push(b']');
    } else if let Some(task) = row.first_task() {
        text.push(b'_');
        text.extend(digits.format(task).as_bytes());
    }
}

/// The ids of all components of a heterogeneous job.
pub fn components(row: &JobRow<'_>, cell: Cell<'_>) {
    if let Some(component) = &row.job.het {
        cell.show(component.members().map(|id| id.0).collect::<IndexSet>());
    }
}

pub fn tasks(row: &JobRow<'_>, cell: Cell<'_>) {
    match (folded_tasks(row), row.first_task()) {
        (Some(tasks), Some(first)) => cell.ranked(first, |cell| cell.write(|text| write_tasks(row, tasks, text))),
        (_, task) => cell.put(task),
    }
}

/// As [`tasks`], if the row is shown as a list of tasks or, without `folded`, if it is not.
pub fn tasks_if(row: &JobRow<'_>, folded: bool, cell: Cell<'_>) {
    if folded_tasks(row).is_some() == folded {
        tasks(row, cell);
    }
}

/// The tasks of a row that is shown as a list. What is left of an array stays one until its last task starts.
fn folded_tasks<'a>(row: &'a JobRow<'_>) -> Option<&'a IndexSet> {
    let job = row.job;
    let is_remainder =
        matches!(row.tasks, Tasks::All) && job.run.is_none() && job.attempt == 0 && job.id == row.array_id();
    row.task_set().filter(|tasks| is_remainder || tasks.only().is_none())
}

fn write_tasks(row: &JobRow<'_>, tasks: &IndexSet, text: &mut Vec<u8>) {
    let start = text.len();
    match stride(tasks) {
        Some((first, last, step)) => append(text, format_args!("{first}-{last}:{step}")),
        None => append(text, tasks),
    }
    let limit = row.context.style.task_list_bytes as usize;
    if limit > 0 && text.len() - start >= limit {
        text.truncate(start + limit.saturating_sub(4));
        text.extend(b"...");
    }
    if let Some(throttle) =
        row.job.array.as_ref().and_then(|part| part.throttle).filter(|_| !matches!(row.tasks, Tasks::Merged(_)))
    {
        append(text, format_args!("%{throttle}"));
    }
}

/// The first, the last and the step of indexes that are evenly spaced and too many to spell out.
fn stride(tasks: &IndexSet) -> Option<(u32, u32, u32)> {
    let ranges = Vec::from_iter(tasks.ranges());
    let [(first, _), (second, _), _, _, _, .., (_, last)] = ranges[..] else { return None };
    let step = second - first;
    let is_even =
        ranges.iter().all(|(low, high)| low == high) && ranges.windows(2).all(|pair| pair[1].0 - pair[0].0 == step);
    (is_even && last - first > 10).then_some((first, last, step))
}

/// Until it starts, a job with a list shows that.
pub fn qos(row: &JobRow<'_>, cell: Cell<'_>) {
    let demand = &row.job.spec.demand;
    cell.put(if demand.qos_choices.is_some() && row.job.is_pending() { &demand.qos_asked } else { &demand.qos });
}

pub fn partitions(row: &JobRow<'_>, cell: Cell<'_>) {
    match (row.partition, row.job.partitions()) {
        (Some(only), _) | (None, [only]) => cell.put(only),
        (None, several) => cell.list(several),
    }
}

pub fn stream(row: &JobRow<'_>, stream: Stream, cell: Cell<'_>) {
    let (job, process) = (row.job, &row.job.spec.process);
    match stream {
        _ if job.spec.policy.kind != JobKind::Batch => {}
        Stream::Error if process.stderr.is_none() => {}
        _ if row.context.style.expand_patterns => cell.put(stream.path_of_task(job, row.only_task())),
        Stream::Output if process.stdout.is_none() => cell.put(stream.name(job)),
        _ => cell.put(stream.pattern(job)),
    }
}

pub fn mail_user(row: &JobRow<'_>, cell: Cell<'_>) {
    let policy = &row.job.spec.policy;
    cell.put(policy.mail_user.as_ref().or((!policy.mail.is_empty()).then_some(&row.job.owner.user)));
}

pub fn mail_events(row: &JobRow<'_>, cell: Cell<'_>) {
    let asked = MailEvent::NAMES.iter().filter(|(_, event)| row.job.spec.policy.mail.contains(event));
    cell.list(asked.map(|(name, _)| name));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_even_lists_get_a_step() {
        let of = |text| stride(&IndexSet::parse(text).unwrap());
        assert_eq!(of("1-13:2"), Some((1, 13, 2)));
        assert_eq!([of("1-11:2"), of("0-80:20"), of("1-99"), of("1-13:2,14"), of("1-13:2,16")], [None; 5]);
    }
}
