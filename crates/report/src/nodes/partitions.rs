//! The fields of partitions.

use drover_config::partition_settings;
use drover_model::partition::{Partition, PartitionState};
use drover_model::{LazyTable, TimeLimit, lazy_table};
use itertools::Itertools;

use super::group::{Group, Value, field};
use super::resources;
use crate::cell::Cell;
use crate::field::Field;

/// The keys of the fields that name the partition.
pub const NAMING: [&str; 2] = ["Partition", "PartitionName"];

/// The sort key that `#P` stands for.
pub const CONFIG_ORDER: &str = "ConfigOrder";

#[rustfmt::skip]
pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    field(NAMING[0], |g, c| c.show(format_args!("{}{}", g.partition.name, if g.partition.default { "*" } else { "" }))).column("PARTITION").letter('P'),
    field(NAMING[1], |g, c| c.put(&g.partition.name)).column("PARTITION").letter('R'),
    field(CONFIG_ORDER, |g, c| c.put(g.site.partitions.iter().position(|(other, _)| other.name == g.partition.name))),
    field("Available", availability).column("AVAIL").letter('a'),
    field("Time", |g, c| put_limit(c, Some(g.partition.max_time))).column("TIMELIMIT").letter('l'),
    field("DefaultTime", |g, c| put_limit(c, g.partition.default_time)).column("DEFAULTTIME").letter('L').unset("n/a"),
    field("Size", job_size).column("JOB_SIZE").letter('s'),
    field("Root", |g, c| c.put(if g.partition.root_only { "yes" } else { "no" })).column("ROOT").letter('r'),
    field("Groups", |g, c| c.list(g.partition.allow_groups.iter().flatten())).column("GROUPS").letter('g').unset("all"),
    field("AllocNodes", |g, c| c.put(&g.partition.submit_hosts)).column("ALLOCNODES").letter('S').unset("all"),
    field("OverSubscribe", |g, c| c.put(setting(g, "OverSubscribe"))).column("OVERSUBSCRIBE").letter('h'),
    field("MaxCPUsPerNode", |g, c| c.put(g.partition.max_cpus_per_node)).column("MAX_CPUS_PER_NODE").letter('B').unset("UNLIMITED"),
    field("PreemptMode", |g, c| c.put(setting(g, "PreemptMode"))).column("PREEMPT_MODE").letter('M'),
    field("PriorityJobFactor", |g, c| c.put(g.partition.priority_job_factor)).column("PRIO_JOB_FACTOR").letter('I'),
    field("PriorityTier", |g, c| c.put(g.partition.priority_tier)).column("PRIO_TIER").named("PriorityTier Priority").letter('p'),
    field("TRES", |g, c| resources::configured(g, c, Some(g.hosts.len()))),
    field("TRESBillingWeights", |g, c| c.put(&g.partition.billing_weights)),
    field("PartitionNodes", |g, c| if !g.hosts.is_empty() { g.put_names(c, |node| &node.config.name) }),
    // The lines of `scontrol show partition`.
    field("AccessSettings", |g, c| put_settings(g, c, "AllowGroups", "AllocNodes")),
    field("RoutingSettings", |g, c| put_settings(g, c, "AllocNodes", "DefaultTime")),
    field("ConductSettings", |g, c| put_settings(g, c, "DefaultTime", "MaxNodes")),
    field("LimitSettings", |g, c| put_settings(g, c, "MaxNodes", "Nodes")),
    field("PrioritySettings", |g, c| put_settings(g, c, "PriorityJobFactor", "OverTimeLimit")),
    field("EndingSettings", |g, c| put_settings(g, c, "OverTimeLimit", "State")),
    field("MemorySettings", |g, c| c.show(settings(g).filter(|(key, _)| key.contains("MemPer")).map(|(key, value)| format!("{key}={value}")).join(" "))),
    field("PowerSettings", |g, c| if setting(g, "ResumeTimeout").is_some() { put_settings(g, c, "ResumeTimeout", "") }),
    field("PartitionState", |g, c| c.put(setting(g, "State"))),
    field("SelectTypeParameters", |g, c| c.put(setting(g, "SelectTypeParameters"))),
    field("JobDefaults", |g, c| c.put(setting(g, "JobDefaults"))),
];

/// As `slurm.conf` spells them, with what the partition inherits from the cluster.
fn settings(group: &Group<'_>) -> impl Iterator<Item = (&'static str, String)> {
    let (own, cluster) = (group.partition, group.site.config);
    let preempt_mode = own.preempt_mode.or(Some(cluster.scheduling.preempt_mode));
    let disable_root_jobs = own.disable_root_jobs.or(Some(cluster.jobs.disable_root_jobs));
    let gang = cluster.scheduling.preemption.gang && own.preempt_mode.is_none();
    partition_settings(&Partition { preempt_mode, disable_root_jobs, ..own.clone() }).into_iter().map(
        move |(key, value)| match key {
            "PreemptMode" if gang => (key, format!("GANG,{value}").replace(",OFF", "")),
            _ => (key, value),
        },
    )
}

pub fn setting(group: &Group<'_>, key: &str) -> Option<String> {
    settings(group).find(|setting| setting.0 == key).map(|setting| setting.1)
}

/// `Key=value` for each setting from the first whose key starts with `from` to the one before `until`.
fn put_settings(group: &Group<'_>, cell: Cell<'_>, from: &str, until: &str) {
    let run = settings(group).skip_while(|(key, _)| !key.starts_with(from)).take_while(|(key, _)| *key != until);
    cell.show(run.format_with(" ", |(key, value), show| show(&format_args!("{key}={value}"))));
}

fn availability(group: &Group<'_>, cell: Cell<'_>) {
    cell.put(match group.partition.state {
        PartitionState::Up => "up",
        PartitionState::Down => "down",
        PartitionState::Drain => "drain",
        PartitionState::Inactive => "inactive",
    });
}

pub fn put_limit(cell: Cell<'_>, limit: Option<TimeLimit>) {
    match limit.map(TimeLimit::seconds) {
        Some(Some(seconds)) => cell.amount(seconds.0, |cell| cell.show(seconds.compact())),
        Some(None) => cell.amount(i64::MAX, |cell| cell.put("infinite")),
        None => {}
    }
}

fn job_size(group: &Group<'_>, cell: Cell<'_>) {
    let (least, most) = (group.partition.min_nodes.max(1), group.partition.max_nodes);
    let shown = |count: u32| group.abridged(count.into());
    cell.ranked(most.unwrap_or(u32::MAX), |cell| match most {
        None => cell.show(format_args!("{}-infinite", shown(least))),
        Some(most) if most == least => cell.show(shown(most)),
        Some(most) => cell.show(format_args!("{}-{}", shown(least), shown(most))),
    });
}
