//! One field table per record, and the listings made from them. Pure: no clock, file or task.
//!
//! The controller runs [`list`] on a view. The commands read the same tables for names, headings and widths.

pub mod accounts;
pub mod answer;
pub mod cell;
pub mod completion;
pub mod field;
pub mod jobs;
pub mod licenses;
mod named;
pub mod nodes;
mod queue;
pub mod reservations;
mod runs;
mod scene;
mod size;
pub mod standing;
pub mod steps;
pub mod topology;
mod tres;
pub mod usage;
mod watcher;
pub mod why;

use answer::Sink;
use drover_cluster::State;
use drover_model::{Code, Refusal};
use drover_wire::listing::{Listing, Subject};
pub use named::Named;
pub use queue::{Census, search};
pub use runs::{ArchiveQuery, Archived, archive_query};
pub use scene::Scene;
pub use watcher::Watcher;

/// The most jobs that a listing may cover and count as small.
const FEW_JOBS: u64 = 64;
const MANY_JOBS: usize = 10_000;
const FEW_NODES: usize = 64;

/// Answers a listing. `archived` gives what [`archive_query`] asks for.
pub fn list(scene: &Scene<'_>, listing: &Listing, archived: Archived<'_>, sink: Sink<'_>) -> Result<(), Refusal> {
    match &listing.subject {
        Subject::Jobs(query) => queue::list_jobs(scene, listing, query, sink),
        Subject::Steps(query) => queue::list_steps(scene, listing, query, sink),
        Subject::Found(..) | Subject::Tallies(..) => search(scene, None, listing, sink),
        Subject::Runs(query) => runs::list(scene, listing, query, archived, sink),
        Subject::Nodes(query) => nodes::list_nodes(scene, query, listing, sink),
        Subject::NodeGroups(query, grouping) => nodes::list_groups(scene, query, *grouping, listing, sink),
        Subject::Partitions(name) => nodes::list_partitions(scene, name, listing, sink),
        Subject::Reservations(name) => reservations::list(scene, name.as_ref(), listing, sink),
        Subject::Topology(query) => topology::list(scene.state, query, listing, sink),
        Subject::Accounts(query) => accounts::list(scene, query, listing, accounts::Beyond::NOTHING, sink),
        Subject::Standing(query) => standing::list(scene, query, listing, sink),
        Subject::Usage(_) => Err(Code::BadRequest.because("a report needs the history's charges")),
        Subject::Licenses(name) => licenses::list(scene.state, name.as_ref(), listing, sink),
    }
}

/// Whether the answer is sure to take only microseconds, and needs no archive.
pub fn is_small(state: &State, listing: &Listing) -> bool {
    let query = match &listing.subject {
        Subject::Jobs(query) | Subject::Steps(query) => query,
        Subject::NodeGroups(query, _) => return query.nodes.is_none() && state.usage().len() <= FEW_NODES,
        _ => return false,
    };
    let named = &query.filter.jobs;
    if named.is_empty() {
        return !query.each_task && state.jobs().len() as u64 <= FEW_JOBS;
    }
    let size = |id| {
        let task = state.members(id).next().and_then(|member| member.array.as_ref());
        task.map_or(1, |part| u64::from(part.extent.count))
    };
    named.len() as u64 <= FEW_JOBS && named.iter().map(|name| size(name.id)).sum::<u64>() <= FEW_JOBS
}

/// Whether it walks a queue so long that submits would feel it.
pub fn is_long(state: &State, listing: &Listing) -> bool {
    matches!(&listing.subject, Subject::Jobs(query) if query.filter.jobs.is_empty() && state.jobs().len() > MANY_JOBS)
}
