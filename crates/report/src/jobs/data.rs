//! The fields of a job that only its JSON has.

use drover_model::allocation::{Share, Tenancy};
use drover_model::job::{JobState, Outcome};
use drover_model::pattern::Stream;
use drover_model::shape::Sharing;
use drover_model::spec::JobKind;
use drover_model::{Uid, hostlist};
use drover_wire::cells::{Rows, Value};
use itertools::Itertools;

use super::{JobRow, resources};
use crate::cell::Cell;

/// The state, then what qualifies it: `CANCELLED,COMPLETING`.
pub fn state_flags(row: &JobRow<'_>, cell: Cell<'_>) {
    let state = row.job.shown_state();
    let base = match (state, &row.job.end) {
        (JobState::Configuring | JobState::Stopped, _) => JobState::Running,
        (JobState::SpecialExit, _) => JobState::Pending,
        (JobState::Completing, Some(end)) if end.requeue.is_some() => JobState::Pending,
        (JobState::Completing, Some(end)) => JobState::Ended(end.outcome),
        _ => return cell.put(state.name()),
    };
    cell.list([base.name(), state.name()]);
}

pub fn flags(row: &JobRow<'_>, cell: Cell<'_>) {
    let (job, shape) = (row.job, row.shape());
    let (kills, binds) = (job.spec.policy.kill_on_invalid_dependency, resources::enforces_binding(row));
    let flags = [
        (kills == Some(true), "KILL_INVALID_DEPENDENCY"),
        (kills == Some(false), "NO_KILL_INVALID_DEPENDENCY"),
        (binds == Some(true), "GRES_BINDING_ENFORCED"),
        (shape.spread, "SPREAD_JOB"),
        (shape.use_min_nodes, "PREFER_MINIMUM_NODE_COUNT"),
        (job.het.is_some(), "HETEROGENEOUS_JOB"),
        (shape.tasks.is_some(), "EXACT_TASK_COUNT_REQUESTED"),
        (shape.cpus_per_task.is_some(), "EXACT_CPU_COUNT_REQUESTED"),
        (binds == Some(false), "GRES_BINDING_DISABLED"),
        (job.run.is_some(), "JOB_WAS_RUNNING"),
        (shape.memory.is_some(), "EXACT_MEMORY_REQUESTED"),
        (job.dependency.is_some() && job.eligible_at.is_none(), "DEPENDENT"),
    ];
    cell.list(flags.iter().filter(|flag| flag.0).map(|flag| flag.1));
}

pub fn run_flags(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(run) = &row.job.run else { return };
    cell.list([if run.backfilled { "STARTED_ON_BACKFILL" } else { "STARTED_ON_SCHEDULE" }, "START_RECEIVED"]);
}

pub fn canceller(outcome: Outcome, by: Option<Uid>) -> Option<Value<'static>> {
    by.filter(|_| outcome == Outcome::Cancelled).map(Value::User)
}

pub fn sharing(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(row.shape().sharing.map(|sharing| match sharing {
        Sharing::Exclusive => "none",
        Sharing::Oversubscribe => "oversubscribe",
        Sharing::ExclusiveUser => "user",
        Sharing::ExclusiveMcs => "mcs",
        Sharing::ExclusiveTopology => "topo",
    }));
}

pub fn path(row: &JobRow<'_>, stream: Stream, cell: Cell<'_>) {
    let spec = &row.job.spec;
    if spec.policy.kind == JobKind::Batch && (stream != Stream::Error || spec.process.stderr.is_some()) {
        cell.put(stream.path_of_task(row.job, row.only_task()));
    }
}

pub fn tenancy(row: &JobRow<'_>) -> Option<Tenancy> {
    Some(row.job.allocation()?.shares.first()?.tenancy)
}

pub fn tenancy_name(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(tenancy(row).map(|tenancy| match tenancy {
        Tenancy::Node => "RESERVED",
        Tenancy::Oversubscribed => "AVAILABLE",
        _ => "ONE_ROW",
    }));
}

pub fn select_type(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    let state = row.context.scene.state;
    cell.put(drover_config::consumables(state.layout().select(state.partition(&given.partition).map(|it| &**it))));
}

/// A cell for each node that it has generic resources on.
pub fn gres_detail(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    let holding = given.shares.iter().filter(|share| !share.gres.is_empty());
    cell.packed(|cells| holding.for_each(|share| Cell::Data(cells).list(share.gres.iter().map(resources::devices))));
}

/// For each node: its place and name, the CPUs and the memory given and in use, and its sockets.
pub fn allotments(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    let in_use = u64::from(row.job.is_running());
    let names = hostlist::expand(&given.node_list).unwrap_or_default();
    cell.packed(|cells| {
        for (place, (share, name)) in given.shares.iter().zip(names).enumerate() {
            Cell::Data(cells).put(place);
            Cell::Data(cells).put(name);
            for amount in [share.cpus.len(), share.memory.0] {
                Cell::Data(cells).put(amount);
                Cell::Data(cells).put(amount * in_use);
            }
            cells.push_rows(|cells| sockets(row, share, cells));
        }
    });
}

/// For each node: its name, sockets and cores per socket, the memory given, a mask of the cores, and the devices.
pub fn layouts(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    cell.packed(|cells| {
        for (share, name) in given.shares.iter().zip(hostlist::expand(&given.node_list).unwrap_or_default()) {
            let (sockets, cores, holds) = cores(row, share);
            let digit = |place: u32| (0..4).map(|bit| u32::from(holds(place * 4 + bit)) << bit).sum::<u32>();
            let digits = (0..(sockets * cores).div_ceil(4)).rev().map(digit);
            Cell::Data(cells).put(name);
            [sockets.into(), cores.into(), share.memory.0].iter().for_each(|count| Cell::Data(cells).put(count));
            Cell::Data(cells).show(format_args!("0x{:X}", digits.format("")));
            cells.push_rows(|cells| {
                for gres in &share.gres {
                    Cell::Data(cells).put(&gres.name);
                    Cell::Data(cells).put(&gres.kind);
                    Cell::Data(cells).put(gres.count);
                    Cell::Data(cells).show(&gres.devices);
                }
            });
        }
    });
}

/// The node's sockets and cores per socket, and whether the share has the core of a number.
fn cores<'a>(row: &JobRow<'_>, share: &'a Share) -> (u32, u32, impl Fn(u32) -> bool + use<'a>) {
    let state = row.context.scene.state;
    let hardware = state.node(share.node).map(|node| &node.config.kind.hardware);
    let (sockets, cores, threads) =
        hardware.map_or((0, 0, 1), |it| (it.sockets, it.cores_per_socket, state.layout().threads(share.node)));
    (sockets, cores, move |core| (core * threads..(core + 1) * threads).any(|cpu| share.cpus.contains(cpu)))
}

/// Each socket's place and cores, and each core's place and whether the job has it.
fn sockets(row: &JobRow<'_>, share: &Share, cells: &mut Rows) {
    let (sockets, cores, holds) = cores(row, share);
    for socket in 0..sockets {
        Cell::Data(cells).put(socket);
        cells.push_rows(|cells| {
            for core in 0..cores {
                Cell::Data(cells).put(core);
                Cell::Data(cells).put(holds(socket * cores + core).then_some("ALLOCATED"));
            }
        });
    }
}
