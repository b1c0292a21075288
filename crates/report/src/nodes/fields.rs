//! The fields of nodes, in three tables by what a difference in them does to a row of `sinfo`.

use std::fmt::{self, Display};

use drover_model::node::NodeKind;
use drover_model::{LazyTable, Text, Timestamp, lazy_table};
use drover_wire::cells::Value as Plain;
use itertools::Itertools;

use super::group::{Group, Host, Value, field};
use super::resources;
use super::state::NodeState;
use crate::cell::Cell;
use crate::field::Field;

/// Nodes that differ in one of these never share a row.
#[rustfmt::skip]
pub static TRAITS: LazyTable<Field<Value>> = lazy_table![
    field("NodeHost", |g, c| g.put_names(c, |node| node.config.hostname())).column("HOSTNAMES").letter('n'),
    field("NodeAddr", |g, c| g.put_names(c, |node| node.config.address())).column("NODE_ADDR").letter('o'),
    field("StateCompact", |g, c| state(g, c, |s, c| c.show(format_args!("{}{}", s.names().1, s.suffix())))).column("STATE").letter('t').unset("n/a"),
    field("StateLong", |g, c| state(g, c, |s, c| c.show(format_args!("{}{}", s.names().0, s.suffix())))).column("STATE").letter('T').unset("n/a"),
    field("StateComplete", |g, c| state(g, c, |s, c| c.put(s.complete()))).column("STATECOMPLETE").unset("n/a"),
    field("NodeState", |g, c| state(g, c, |s, c| c.put(s.complete().to_uppercase()))),
    field("Features", |g, c| c.list(g.first().into_iter().flat_map(|host| &host.kind().features))).column("AVAIL_FEATURES").letter('f'),
    field("features_act", |g, c| c.list(g.first().into_iter().flat_map(|host| host.kind().active_features()))).column("ACTIVE_FEATURES").letter('b'),
    field("Gres", resources::gres).column("GRES").letter('G'),
    field("GresUsed", resources::gres_used).column("GRES_USED"),
    field("AllocMem", |g, c| c.put(g.first().map_or(0, |host| host.usage.memory().0))).column("ALLOCMEM"),
    field("Reason", |g, c| c.put(g.reason().map(|reason| &reason.text))).column("REASON").letter('E').unset("none"),
    field("TimeStamp", |g, c| c.put(g.reason().map(|reason| whole_seconds(reason.at)))).column("TIMESTAMP").letter('H').unset("Unknown"),
    field("User", |g, c| c.put(g.reason_user().map(Plain::User))).column("USER").letter('u').unset("Unknown"),
    field("UserLong", |g, c| c.put(g.reason_user().map(Plain::UserAndId))).column("USER").letter('U').unset("Unknown"),
    field("Comment", |g, c| c.put(g.node().map(|node| &node.comment))).column("COMMENT"),
    field("Extra", |g, c| c.put(g.node().map(|node| &node.extra))).column("EXTRA"),
    field("Reservation", |g, c| c.put(g.first().and_then(|host| host.reservation))).column("RESERVATION").letter('i').unset(""),
    // There are no federations.
    field("Cluster", |_, _| ()).column("CLUSTER").letter('V').unset("N/A"),
];

/// Nodes that differ in one of these share a row, unless it is to be exact.
#[rustfmt::skip]
pub static SIZES: LazyTable<Field<Value>> = lazy_table![
    field("CPUs", |g, c| g.put_least(c, |host| host.hardware().cpus.into())).column("CPUS").letter('c'),
    field("Sockets", |g, c| g.put_least(c, sockets)).column("SOCKETS").letter('X'),
    field("Cores", |g, c| g.put_least(c, cores)).column("CORES").letter('Y'),
    field("Threads", |g, c| g.put_least(c, threads)).column("THREADS").letter('Z'),
    field("SocketCoreThread", socket_core_thread).column("S:C:T").letter('z'),
    field("Memory", |g, c| g.put_least(c, |host| host.hardware().memory.0)).column("MEMORY").letter('m'),
    field("Disk", |g, c| g.put_least(c, |host| host.hardware().tmp_disk.0)).column("TMP_DISK").letter('d'),
    field("Weight", |g, c| g.put_least(c, |host| host.kind().weight.into())).column("WEIGHT").letter('w'),
    field("CPUsLoad", load).column("CPU_LOAD").letter('O'),
    field("FreeMem", free_memory).column("FREE_MEM").letter('e'),
    field("Port", |g, c| c.put(g.node().map_or(0, |node| node.config.port.unwrap_or(g.site.config.agents.port)))).column("PORT"),
    field("Version", |g, c| c.put(g.report().map(|report| &report.version))).column("VERSION").letter('v').unset("N/A"),
];

/// These part no nodes: they are totals, or for `scontrol`, which shows nodes one by one.
#[rustfmt::skip]
pub static OTHERS: LazyTable<Field<Value>> = lazy_table![
    field("NodeList", |g, c| g.put_names(c, |node| &node.config.name)).column("NODELIST").letter('N'),
    field("Nodes", |g, c| c.put(g.hosts.len())).column("NODES").letter('D'),
    field("NodeAI", |g, c| put_counts(c, &nodes_by_use(g)[..2])).column("NODES(A/I)").letter('A'),
    field("NodeAIOT", |g, c| put_counts(c, &nodes_by_use(g))).column("NODES(A/I/O/T)").letter('F'),
    field("CPUsState", |g, c| put_counts(c, &cpus_by_use(g))).column("CPUS(A/I/O/T)").letter('C'),
    field("CPUAlloc", |g, c| c.put(cpus_by_use(g)[0])),
    field("TotalCPUs", |g, c| c.put(cpus_by_use(g)[3])),
    field("CPUEfctv", |g, c| c.put(g.sum(|host| host.effective_cpus()))),
    field("Boards", |g, c| g.put_least(c, |host| host.hardware().boards.into())),
    field("Specialized", specialized),
    field("MemoryMismatch", |g, c| c.put(g.node().and_then(|node| g.site.state.memory_shortfall(node)))),
    field("OwnPort", |g, c| c.put(g.node().and_then(|node| node.config.port))),
    field("CpuBind", |g, c| c.put(g.node().and_then(|node| node.config.kind.binding.name()))),
    field("Arch", |g, c| c.put(g.report().map(|report| &report.architecture))),
    field("OS", |g, c| c.put(g.report().map(|report| &report.system))),
    field("Owner", |g, c| c.put(g.first().and_then(|host| host.owner).map(Plain::UserAndId))).unset("N/A"),
    field("MCSLabel", |g, c| c.put(g.node().and_then(|node| g.site.label_of(node.index)))).unset("N/A"),
    field("Partitions", |g, c| c.list(partitions(g))),
    field("BootTime", |g, c| c.put(g.report().map(|report| report.booted_at))).unset("None"),
    field("SlurmdStartTime", |g, c| c.put(g.report().map(|report| report.agent_started_at))).unset("None"),
    field("LastBusyTime", |g, c| c.put(g.node().and_then(|node| g.site.state.last_busy(node.index)).or(g.report().map(|report| report.agent_started_at)))).unset("Unknown"),
    field("ResumeAfterTime", |g, c| c.put(g.node().and_then(|node| node.resume_at))).unset("None"),
    field("SuspendTime", |g, c| c.put(g.node().and_then(|node| g.site.config.power.idle_time_of(node)).map(|time| time.0))).unset("INFINITE"),
    field("NextState", |g, c| c.put(g.node().and_then(|node| node.reboot.as_ref()?.next).map(|next| next.name()))),
    field("Instance", instance),
    field("CfgTRES", |g, c| resources::configured(g, c, None)),
    field("AllocTRES", resources::allocated).unset(""),
];

fn state(group: &Group<'_>, cell: Cell<'_>, spell: fn(NodeState, Cell<'_>)) {
    if let Some(host) = group.first() {
        cell.ranked(host.state.rank(), |cell| spell(host.state, cell));
    }
}

/// Times that print the same must not part two nodes.
fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_seconds(time.seconds())
}

pub fn sockets(host: &Host<'_>) -> u64 {
    host.hardware().sockets.into()
}

pub fn cores(host: &Host<'_>) -> u64 {
    host.hardware().cores_per_socket.into()
}

pub fn threads(host: &Host<'_>) -> u64 {
    host.hardware().threads_per_core.into()
}

fn socket_core_thread(group: &Group<'_>, cell: Cell<'_>) {
    let parts = [sockets, cores, threads].map(|amount| group.least(amount));
    let rank = parts.iter().fold(0, |rank, part| rank << 20 | part.amount);
    cell.ranked(rank, |cell| cell.show(parts.iter().format(":")));
}

/// What is kept for the system, with the keys that say what it is.
fn specialized(group: &Group<'_>, cell: Cell<'_>) {
    let Some(host) = group.first() else { return };
    let NodeKind { reserved_cpus: cpus, reserved_memory: memory, .. } = host.kind();
    let cpus =
        (!cpus.is_empty()).then(|| format!("CoreSpecCount={} CPUSpecList={cpus} ", specialized_cores(group, host)));
    let memory = (memory.0 > 0).then(|| format!("MemSpecLimit={}", memory.0));
    cell.put(cpus.into_iter().chain(memory).reduce(|cpus, memory| cpus + &memory));
}

/// What a cloud calls the machine, with the keys that say what it is.
fn instance(group: &Group<'_>, cell: Cell<'_>) {
    let names = group.node().into_iter().flat_map(|node| [("Id", &node.instance_id), ("Type", &node.instance_type)]);
    let mut settings = names.filter_map(|(key, name)| Some(format!("Instance{key}={}", name.as_ref()?)));
    cell.put(Some(settings.join(" ")).filter(|text| !text.is_empty()));
}

pub fn specialized_cores(group: &Group<'_>, host: &Host<'_>) -> u64 {
    host.kind().reserved_cpus.len() / u64::from(group.site.state.layout().threads(host.node.index))
}

fn load(group: &Group<'_>, cell: Cell<'_>) {
    let loads = group.hosts.iter().map(|host| host.vitals.map_or(0, |vitals| vitals.load_hundredths.into()));
    put_range(cell, loads, |load, f| write!(f, "{}.{:02}", load / 100, load % 100));
}

fn free_memory(group: &Group<'_>, cell: Cell<'_>) {
    let amounts = group.hosts.iter().map(|host| host.vitals.map_or(u64::MAX, |vitals| vitals.free_memory.0));
    put_range(cell, amounts, |amount, f| if amount == u64::MAX { f.write_str("N/A") } else { amount.fmt(f) });
}

/// The least and the greatest, or one of them where they are the same.
fn put_range(
    cell: Cell<'_>,
    amounts: impl Iterator<Item = u64>,
    spell: fn(u64, &mut fmt::Formatter<'_>) -> fmt::Result,
) {
    let (least, most) = amounts.minmax().into_option().unwrap_or_default();
    let ends = [least, most].into_iter().dedup().map(|amount| fmt::from_fn(move |f| spell(amount, f)));
    cell.amount(least, |cell| cell.show(ends.format("-")));
}

fn put_counts(cell: Cell<'_>, counts: &[u64]) {
    cell.ranked(counts[0], |cell| cell.show(counts.iter().format("/")));
}

/// Allocated, idle, other and all.
pub fn nodes_by_use(group: &Group<'_>) -> [u64; 4] {
    by_use(group, |_| 1, |host| host.state.has_jobs().into())
}

pub fn cpus_by_use(group: &Group<'_>) -> [u64; 4] {
    by_use(group, |host| host.hardware().cpus.into(), |host| host.usage.cpus().into())
}

fn by_use(group: &Group<'_>, all: fn(&Host<'_>) -> u64, allocated: fn(&Host<'_>) -> u64) -> [u64; 4] {
    let free = |out_of_service| {
        let free = |host: &Host<'_>| all(host).saturating_sub(allocated(host));
        group.sum(|host| if host.state.out_of_service() == out_of_service { free(host) } else { 0 })
    };
    [group.sum(allocated), free(false), free(true), group.sum(all)]
}

fn partitions<'a>(group: &Group<'a>) -> impl Iterator<Item = &'a Text> {
    let (site, host) = (group.site, group.first().filter(|_| group.site.sees_partitions));
    host.into_iter().flat_map(|host| super::holders(&site.partitions, host)).map(|partition| &partition.name)
}
