//! Joins the pending records of an array into one row, as `squeue` shows them.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::JobId;
use drover_model::job::JobState;
use itertools::Itertools;

use crate::jobs::{JobRow, Merged, Tasks};

/// A record joins the one that has its array's own id, if that waits under the same name in the same partitions.
pub fn merged<'a>(mut rows: impl Iterator<Item = JobRow<'a>>, wanted: bool) -> impl Iterator<Item = JobRow<'a>> {
    let mut arrays = BTreeMap::<JobId, Vec<JobRow<'a>>>::new();
    let mut joined = Vec::new().into_iter();
    std::iter::from_fn(move || {
        for row in rows.by_ref() {
            if !(wanted && may_merge(&row)) {
                return Some(row);
            }
            arrays.entry(row.array_id()).or_default().push(row);
        }
        joined.next().or_else(|| {
            joined = join(arrays.pop_first()?.1).into_iter();
            joined.next()
        })
    })
}

fn may_merge(row: &JobRow<'_>) -> bool {
    row.job.array.is_some() && matches!(row.tasks, Tasks::All) && row.job.state() == JobState::Pending
}

fn join(mut rows: Vec<JobRow<'_>>) -> Vec<JobRow<'_>> {
    let Some(place) = rows.iter().position(|row| row.job.id == row.array_id()) else { return rows };
    let mut main = rows.swap_remove(place);
    let is_alike =
        |row: &JobRow<'_>| row.job.spec.name == main.job.spec.name && row.job.partitions() == main.job.partitions();
    let (alike, mut apart): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_alike);
    if !alike.is_empty() {
        let parts = alike.iter().chain([&main]).filter_map(|row| row.job.array.as_ref());
        let tasks =
            parts.map(|part| part.tasks.clone()).tree_reduce(|some, more| some.union(&more)).unwrap_or_default();
        let mut other_reasons: BTreeSet<_> = alike.iter().map(JobRow::reason).collect();
        other_reasons.remove(&main.reason());
        main.tasks = Tasks::Merged(Box::new(Merged { tasks, other_reasons }));
    }
    apart.push(main);
    apart
}
