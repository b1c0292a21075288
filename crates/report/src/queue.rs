//! Listings of the queue: which jobs and steps they hold, and in which order where no sort key decides.

mod census;
mod merging;
mod search;
mod tally;

use std::collections::BTreeSet;

pub use census::Census;
use drover_model::filter::JobFilter;
use drover_model::job::{Job, JobState};
use drover_model::{Code, Refusal, Text};
use drover_wire::listing::{Listing, QueueQuery};
pub use search::search;

use crate::Scene;
use crate::answer::{self, Sink};
use crate::jobs::{self, Context, JobRow, Tasks};
use crate::named::Named;
use crate::steps::{self, StepRow};

pub fn list_jobs(scene: &Scene<'_>, listing: &Listing, query: &QueueQuery, sink: Sink<'_>) -> Result<(), Refusal> {
    // Whoever polls for one job takes this refusal to mean that it is gone.
    if let [name] = query.filter.jobs.as_slice() {
        let mut records = scene.state.job(name.id).into_iter().chain(scene.state.members(name.id));
        if !records.next().is_some_and(|job| scene.may_see(job)) {
            return Err(Code::UnknownJob.into());
        }
    }
    let filter = by_node_names(scene, &query.filter)?;
    let context = Context::new(scene, listing.style, None);
    // As in Slurm, pending jobs of one priority are listed from the newest on. Under `priority/basic` the order of
    // submission stands for the priority.
    let multifactor = scene.state.config().scheduling.priority.multifactor;
    // Growing it step by step would leave as much again behind in the thread's heap.
    let mut ranked = Vec::with_capacity(if filter.jobs.is_empty() { scene.state.jobs().len() } else { 0 });
    let mut add = |row| {
        ranked.extend(JobRow::unfold(row, query.each_task).map(|row| {
            let newest_first = row.job.is_pending() && (multifactor || row.job.hold.is_some());
            let id = row.array_id().0;
            ((newest_first, if newest_first { !id } else { id }, row.first_task()), row)
        }));
    };
    for row in merging::merged(select(&context, listing, query, &filter).fuse(), query.merges_tasks) {
        if query.each_partition && row.job.is_pending() {
            let wanted = |name: &&Text| query.filter.partitions.is_empty() || query.filter.partitions.contains(name);
            for partition in row.job.partitions().iter().filter(wanted) {
                add(JobRow { partition: Some(partition), ..row.clone() });
            }
        } else {
            add(row);
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let rows: Vec<_> = ranked.into_iter().map(|(_, row)| row).collect();
    answer::send_warmed(&rows, JobRow::warm, &jobs::FIELDS, listing, sink)
}

pub fn list_steps(scene: &Scene<'_>, listing: &Listing, query: &QueueQuery, sink: Sink<'_>) -> Result<(), Refusal> {
    let context = Context::new(scene, listing.style, None);
    let named = Named::new(&query.filter.jobs);
    // Here names are those of steps.
    let mut filter = JobFilter { names: Vec::new(), ..by_node_names(scene, &query.filter)? };
    // The first component's id means its own steps here, and not those of the whole heterogeneous job.
    filter.jobs.iter_mut().for_each(|name| name.component = name.component.or(Some(0)));
    let owners: Vec<_> = select(&context, listing, query, &filter).filter(|row| row.job.run.is_some()).collect();
    let mut rows = Vec::new();
    for of in &owners {
        let running = of.steps().filter(|step| step.end.is_none() && named.covers(of.job, Some(step.id)));
        rows.extend(running.filter(|step| query.filter.admits_name(&step.name)).map(|step| StepRow { of, step }));
    }
    answer::send(&rows, &steps::FIELDS, listing, sink)
}

/// The filter with the name of its node in place of each `NodeHostname`.
fn by_node_names(scene: &Scene<'_>, filter: &JobFilter) -> Result<JobFilter, Refusal> {
    let name = |called: &Text| match scene.state.node_called(called) {
        Some(node) => Ok(node.config.name.clone()),
        None => Err(Code::UnknownNode.because(format_args!("there is no node {called:?}"))),
    };
    let mut nodes = filter.nodes.iter().map(name).collect::<Result<Vec<_>, _>>()?;
    nodes.sort_unstable();
    Ok(JobFilter { nodes, ..filter.clone() })
}

fn select<'a>(
    context: &'a Context<'a>,
    listing: &Listing,
    query: &'a QueueQuery,
    filter: &'a JobFilter,
) -> impl Iterator<Item = JobRow<'a>> + use<'a> {
    let scene = context.scene;
    let is_listed = listed(scene, listing.hidden || !filter.jobs.is_empty());
    let picked = scene.state.select(filter);
    // The last task left of an array is listed as `7_[3]`, unless it was asked for by its index.
    let by_index = BTreeSet::from_iter(filter.jobs.iter().filter(|name| name.tasks.is_some()).map(|name| name.id));
    let whole =
        move |job: &Job| by_index.contains(&job.id).then(|| job.task()).flatten().map_or(Tasks::All, Tasks::One);
    picked.filter(move |picked| admits(query, picked.job, scene) && is_listed(picked.job)).map(move |picked| {
        JobRow::new(context, picked.job, picked.tasks.map_or_else(|| whole(picked.job), Tasks::from))
    })
}

/// Tests whether a job has a partition that the caller is shown.
fn listed<'a>(scene: &Scene<'a>, shows_all: bool) -> impl Fn(&Job) -> bool + use<'a> {
    let unlisted = scene.state.partitions().iter().filter(|partition| !shows_all && !scene.shows(partition));
    let unlisted: Vec<&Text> = unlisted.map(|partition| &partition.name).collect();
    move |job| unlisted.is_empty() || job.partitions().iter().any(|name| !unlisted.contains(&name))
}

fn admits(query: &QueueQuery, job: &Job, scene: &Scene<'_>) -> bool {
    let in_state = match &query.states {
        None => !matches!(job.state(), JobState::Ended(_)),
        Some(states) => states.contains(&job.shown_state()),
    };
    in_state
        && scene.may_see(job)
        && query.except_user.is_none_or(|uid| uid != job.owner.uid)
        && query.running_over.is_none_or(|least| job.run.is_some() && job.elapsed(scene.now) > least)
        && query.running_under.is_none_or(|most| job.run.is_some() && job.elapsed(scene.now) < most)
}
