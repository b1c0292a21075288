//! The fields that say what a job asked for and what it was given.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use drover_model::allocation::{GresShare, Share, Tenancy};
use drover_model::partition::{Oversubscribe, Partition};
use drover_model::shape::{Memory, Per, Sharing, Specialized};
use drover_model::{Mebibytes, Text, hostlist};
use itertools::Itertools;

use super::JobRow;
use crate::cell::Cell;
use crate::size;

/// Its nodes; while it is completing, those that it has not left yet.
pub fn held_nodes(row: &JobRow<'_>, cell: Cell<'_>) {
    match row.left_to_clear().filter(|left| left.len() < row.node_count() as usize) {
        Some(left) => {
            let nodes = left.iter().filter_map(|&index| row.context.scene.state.node(index));
            cell.put(hostlist::fold(nodes.map(|node| &*node.config.name)));
        }
        None => cell.put(row.job.allocation().map_or("", |given| &given.node_list)),
    }
}

pub fn held_node_count(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(row.left_to_clear().map_or_else(|| row.likely_node_count() as usize, <[_]>::len));
}

pub fn held_cpus(row: &JobRow<'_>, cell: Cell<'_>) {
    match row.left_to_clear().zip(row.job.allocation()) {
        Some((left, given)) => {
            let held = given.shares.iter().filter(|share| left.binary_search(&share.node).is_ok());
            cell.put(held.map(Share::cpu_count).sum::<u32>());
        }
        None => cell.put(row.cpu_count()),
    }
}

/// The most nodes that a job which has not started may get, where it names any.
pub fn most_nodes(row: &JobRow<'_>) -> Option<u32> {
    row.shape().nodes.as_ref().filter(|_| row.job.run.is_none())?.last()
}

/// The most nodes that it names, else the bound that the tasks of a waiting job set.
fn node_bound(row: &JobRow<'_>) -> Option<u32> {
    let tasks = row.shape().tasks.or(row.job.hold.map(|_| 1)).filter(|_| row.job.is_pending());
    most_nodes(row).or(tasks).map(|most| most.max(row.likely_node_count()))
}

pub fn max_nodes(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(node_bound(row).unwrap_or_else(|| row.likely_node_count()));
}

pub fn node_range(row: &JobRow<'_>, cell: Cell<'_>) {
    match node_bound(row) {
        Some(most) => cell.show(format_args!("{}-{most}", row.likely_node_count())),
        None => cell.put(row.likely_node_count()),
    }
}

/// A host list as the user typed it, shown sorted, folded and without repeats.
pub fn named_nodes(list: &Option<Text>, cell: Cell<'_>) {
    let several = list.as_ref().filter(|list| list.contains([',', ' ']));
    let Some(mut names) = several.and_then(|list| hostlist::expand(list).ok()) else { return cell.put(list) };
    names.sort_by(|a, b| hostlist::sort_key(a).cmp(&hostlist::sort_key(b)));
    names.dedup();
    cell.put(hostlist::fold(names));
}

pub fn batch_host(row: &JobRow<'_>, cell: Cell<'_>) {
    match row.job.allocation() {
        Some(given) if given.shares.len() == 1 => cell.put(&given.node_list),
        given => cell.put(given.and_then(|given| given.batch_node_name())),
    }
}

pub fn put_size(row: &JobRow<'_>, amount: Mebibytes, cell: Cell<'_>) {
    cell.amount(amount.0, |cell| cell.show(size::mebibytes(amount, row.context.style.units)));
}

/// The memory that it asked for, if `is_wanted` takes the kind.
pub fn memory(row: &JobRow<'_>, is_wanted: fn(Memory) -> bool, cell: Cell<'_>) {
    let memory = row.memory().unwrap_or(Memory::PerNode(Mebibytes(0)));
    let (Memory::PerNode(amount) | Memory::PerCpu(amount) | Memory::PerGpu(amount)) = memory;
    if is_wanted(memory) {
        put_size(row, amount, cell);
    }
}

pub fn memory_per_gpu(row: &JobRow<'_>, cell: Cell<'_>) {
    if let Some(Memory::PerGpu(amount)) = row.memory() {
        cell.show(format_args!("gres/gpu:{}", amount.0));
    }
}

fn or_any(count: Option<u32>) -> impl Display {
    fmt::from_fn(move |f| match count {
        Some(count) => count.fmt(f),
        None => f.write_str("*"),
    })
}

pub fn geometry(row: &JobRow<'_>, cell: Cell<'_>) {
    let shape = row.shape();
    cell.show([shape.sockets_per_node, shape.cores_per_socket, shape.threads_per_core].map(or_any).iter().format(":"));
}

pub fn geometry_with_boards(row: &JobRow<'_>, cell: Cell<'_>) {
    let shape = row.shape();
    cell.show(format_args!("0:0:{}:{}", or_any(shape.cores_per_socket), or_any(shape.threads_per_core)));
}

pub fn task_geometry(row: &JobRow<'_>, cell: Cell<'_>) {
    let shape = row.shape();
    let (socket, core) = (or_any(shape.tasks_per_socket), or_any(shape.tasks_per_core));
    cell.show(format_args!("{}:0:{socket}:{core}", shape.tasks_per_node.unwrap_or(0)));
}

pub fn specialized(row: &JobRow<'_>, threads: bool, cell: Cell<'_>) {
    match (row.shape().specialized, threads) {
        (Some(Specialized::Cores(count)), false) | (Some(Specialized::Threads(count)), true) => cell.put(count),
        _ => {}
    }
}

fn partition<'a>(row: &JobRow<'a>) -> Option<&'a Partition> {
    row.context.scene.state.partition(row.partition.or(row.job.partitions().first())?).map(|partition| &**partition)
}

/// Whether it was started on CPUs that other jobs may hold too, whatever it asked for.
fn shares_cpus(row: &JobRow<'_>) -> bool {
    row.job
        .allocation()
        .and_then(|given| given.shares.first())
        .is_some_and(|share| share.tenancy == Tenancy::Oversubscribed)
}

pub fn oversubscribe(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(match (row.shape().sharing, partition(row).map(|partition| partition.oversubscribe)) {
        _ if shares_cpus(row) => "YES",
        (Some(Sharing::Exclusive), _) => "NO",
        (Some(Sharing::Oversubscribe), _) => "YES",
        (_, Some(Oversubscribe::Force(_) | Oversubscribe::Yes(_))) => "OK",
        _ => "NO",
    });
}

pub fn exclusive(row: &JobRow<'_>, cell: Cell<'_>) {
    cell.put(match (row.shape().sharing, partition(row)) {
        _ if shares_cpus(row) => "NO",
        (Some(Sharing::Exclusive), _) | (_, Some(Partition { oversubscribe: Oversubscribe::Exclusive, .. })) => "NODE",
        (Some(Sharing::ExclusiveUser), _) | (_, Some(Partition { exclusive_user: true, .. })) => "USER",
        (Some(Sharing::ExclusiveMcs), _) => "MCS",
        (Some(Sharing::ExclusiveTopology), _) => "TOPO",
        _ => "NO",
    });
}

/// `gpu` or `gpu:a100`.
fn typed<'a>(name: &'a Text, kind: &'a Option<Text>) -> impl Display + 'a {
    fmt::from_fn(move |f| std::iter::once(name).chain(kind).format(":").fmt(f))
}

/// What it asks for each job, node, socket or task.
pub fn wanted_per(row: &JobRow<'_>, per: Per, cell: Cell<'_>) {
    let (shape, sign) = (row.shape(), if per == Per::Task { '=' } else { ':' });
    let cpus = shape.cpus_per_task.filter(|_| per == Per::Task).map(|cpus| format!("cpu={cpus}"));
    let gres = shape.gres.iter().filter(|gres| gres.per == per);
    cell.list(
        cpus.into_iter()
            .chain(gres.map(|gres| format!("gres/{}{sign}{}", typed(&gres.name, &gres.kind), size::count(gres.count)))),
    );
}

pub fn given_licenses(row: &JobRow<'_>, cell: Cell<'_>) {
    let licenses = row.job.allocation().into_iter().flat_map(|given| &given.licenses);
    cell.list(licenses.map(|license| fmt::from_fn(|f| write!(f, "{}:{}", license.name, license.count))));
}

pub fn given_gres(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    let mut totals = BTreeMap::new();
    for gres in given.shares.iter().flat_map(|share| &share.gres) {
        *totals.entry((&gres.name, &gres.kind)).or_insert(0) += gres.count;
    }
    let entries = totals.iter().map(|((name, kind), count)| format!("{}:{count}", typed(name, kind)));
    if totals.is_empty() { cell.put("(null)") } else { cell.list(entries) }
}

/// `gpu:a100:2(IDX:0-1)`.
pub fn devices(gres: &GresShare) -> String {
    match typed(&gres.name, &gres.kind) {
        name if gres.devices.is_empty() => format!("{name}(CNT:{})", gres.count),
        name => format!("{name}:{}(IDX:{})", gres.count, gres.devices),
    }
}

/// What it has on each run of nodes that are alike, with `;` between the runs.
pub fn shares(row: &JobRow<'_>, cell: Cell<'_>) {
    let Some(given) = row.job.allocation() else { return };
    let names = hostlist::expand(&given.node_list).unwrap_or_default();
    let runs = given.shares.iter().zip(&names).chunk_by(|(share, _)| (&share.cpus, share.memory, &share.gres));
    let lines = runs.into_iter().map(|((cpus, memory, gres), nodes)| {
        let nodes = hostlist::fold(nodes.map(|(_, name)| name));
        format!("Nodes={nodes} CPU_IDs={cpus} Mem={} GRES={}", memory.0, gres.iter().map(devices).join(","))
    });
    cell.show(lines.format(";"));
}

pub fn switches(row: &JobRow<'_>, cell: Cell<'_>) {
    if let Some(switches) = row.shape().switches {
        cell.show(format_args!("{}@{}", switches.count, switches.max_wait.unwrap_or_default()));
    }
}

pub fn enforces_binding(row: &JobRow<'_>) -> Option<bool> {
    row.shape().gres_flags.iter().find_map(|flag| match &**flag {
        "enforce-binding" => Some(true),
        "disable-binding" => Some(false),
        _ => None,
    })
}
