//! The keys that describe the whole cluster, in the order that `scontrol show config` prints them.

use drover_model::config::{Config, ControllerHost, Enforce};
use drover_model::hook::Hook;
use drover_model::shape::{Licenses, Memory};
use drover_model::spec::Resource;
use drover_model::{BadValue, LazyTable, Seconds, TimeLimit, lazy_table, limits};

use super::containment::*;
use super::hooks::*;
use super::monitoring::*;
use super::options::*;
use super::partition::{job_defaults, per_cpu, per_node, set_job_defaults};
use super::preemption;
use super::why::*;
use crate::key::{Form, Key, Set, any_of, no_effect, one_of, options, put, refused, refused_if_set, retired};
use crate::value::{
    self, Words, indices, log_level, log_level_name, memory, memory_or_zero, number, optional, seconds, within, yes,
};

/// Fixes the type, which a row's closures need before the calls that follow them.
const fn works(names: &'static str, set: Set<Config>) -> Key<Config> {
    crate::key::works(names, set)
}

#[rustfmt::skip]
pub static KEYS: LazyTable<Key<Config>> = lazy_table![
    no_effect("AccountingStorageBackupHost", HISTORY),
    any_of("AccountingStorageEnforce", "", &super::accounts::ENFORCE).shown(super::accounts::enforced),
    no_effect("AccountingStorageHost", HISTORY).default("localhost"),
    refused_if_set("AccountingStorageExternalHost", "history goes to no other database; remove it"),
    no_effect("AccountingStorageParameters", HISTORY).hidden(),
    no_effect("AccountingStoragePass", HISTORY).hidden(),
    no_effect("AccountingStoragePort", HISTORY).number("6819", ""),
    works("AccountingStorageTRES", set_tracked).shown(tracked),
    no_effect("AccountingStorageType", HISTORY).default("accounting_storage/slurmdbd"),
    any_of("AccountingStoreFlags", "", &STORE_FLAGS),
    no_effect("AcctGatherEnergyType", ENERGY),
    no_effect("AcctGatherFilesystemType", PROFILES),
    no_effect("AcctGatherInterconnectType AcctGatherInfinibandType", PROFILES),
    no_effect("AcctGatherNodeFreq", ENERGY).number("0", "sec"),
    no_effect("AcctGatherProfileType", PROFILES),
    works("AllowSpecResourcesUsage", |c, v| put(&mut c.scheduling.allow_specialized, yes(v)?)).yes_no("no"),
    any_of("AuthAltTypes", "auth/", &super::api::TOKEN_TYPES),
    options("AuthAltParameters", &super::api::TOKENS),
    options("AuthInfo", &AUTH_INFO),
    no_effect("AuthType", TLS).default("auth/munge"),
    no_effect("BatchStartTimeout", "a launch is repeated until its node answers").number("10", "sec"),
    works("BcastExclude", |c, v| put(&mut c.steps.unsent_libraries, v.into())).default("/lib,/usr/lib,/lib64,/usr/lib64"),
    options("BcastParameters SbcastParameters", &BROADCAST),
    refused_if_set("BurstBufferType", "there are no burst buffers; stage files in the job, or in a Prolog and an Epilog"),
    no_effect("CertgenParameters", TLS),
    no_effect("CertgenType", TLS),
    no_effect("CertmgrParameters", TLS),
    refused_if_set("CertmgrType", "no script vets a node, which enrols with the cluster key alone; remove it"),
    options("CliFilterParameters", &CLI_PARAMETERS),
    any_of("CliFilterPlugins", "cli_filter/", &CLI_PLUGINS),
    works("ClusterName", |c, v| put(&mut c.cluster_name, value::name(&v.to_lowercase())?)).shown(|c| Some(c.cluster_name.to_string())),
    options("CommunicationParameters", &COMMUNICATION),
    works("CompleteWait", |c, v| put(&mut c.upkeep.complete_wait, seconds(v)?)).number("0", "sec"),
    no_effect("CpuFreqDef", FREQUENCY).unset("Unknown"),
    no_effect("CpuFreqGovernors", FREQUENCY).default("OnDemand,Performance,UserSpace"),
    no_effect("CredType CryptoType", TLS).default("cred/munge"),
    refused_if_set("DataParserParameters", "there are no site defaults for JSON; give them with --json="),
    works("DebugFlags", debug_flags),
    works("DefCpuPerGPU", |c, v| put(&mut c.scheduling.defaults.cpus_per_gpu, Some(number(v)?).filter(|&cpus| cpus > 0))).hidden(),
    works("DefMemPerCPU", |c, v| put(&mut c.scheduling.defaults.memory, memory_or_zero(v)?.map(Memory::PerCpu))).shown(|c| per_cpu(c.scheduling.defaults.memory)),
    works("DefMemPerGPU", |c, v| put(&mut c.scheduling.defaults.memory_per_gpu, memory(v)?)).hidden(),
    works("DefMemPerNode", |c, v| put(&mut c.scheduling.defaults.memory, memory(v)?.map(Memory::PerNode))).shown(|c| per_node(c.scheduling.defaults.memory)),
    options("DependencyParameters", &DEPENDENCY),
    works("DisableRootJobs", |c, v| put(&mut c.jobs.disable_root_jobs, yes(v)?)).yes_no("no"),
    no_effect("EioTimeout", "srun waits for all output").number("60", ""),
    works("EnforcePartLimits", |c, v| put(&mut c.jobs.enforce_partition_limits, value::word(v, ENFORCE)?)).default("NO").shown(|c| Some(value::name_of(c.jobs.enforce_partition_limits, ENFORCE))),
    works("Epilog", |c, v| add_program(c, Hook::Epilog, v)).repeated(),
    no_effect("EpilogMsgTime", STREAMS).number("2000", "usec"),
    works("EpilogSlurmctld", |c, v| add_program(c, Hook::EpilogSlurmctld, v)).repeated(),
    works("EpilogTimeout", |c, v| put(&mut c.hooks.epilog_timeout, own_timeout(v)?)).number("65534", ""),
    works("FairShareDampeningFactor", |c, v| put(&mut c.scheduling.priority.dampening, number(v)?)).number("1", ""),
    no_effect("FederationParameters", NO_FEDERATION),
    works("FirstJobId", |c, v| put(&mut c.jobs.first_id, within(v, 1..=67_108_863)?)).number("1", ""),
    works("GresTypes", |c, v| put(&mut c.gres_types, value::list(v))),
    no_effect("GpuFreqDef", FREQUENCY),
    no_effect("GroupUpdateForce", GROUPS).number("1", ""),
    no_effect("GroupUpdateTime", GROUPS).number("600", "sec"),
    no_effect("HashPlugin", TLS).default("hash/k12"),
    works("HealthCheckInterval", |c, v| put(&mut c.agents.programs.health_interval, seconds(v)?)).number("0", "sec"),
    any_of("HealthCheckNodeState", "", &super::upkeep::OCCASIONS).stored(super::upkeep::settle_occasions).default("ANY"),
    works("HealthCheckProgram", |c, v| put(&mut c.agents.programs.health, optional(v))),
    works("HealthCheckTimeout", super::upkeep::set_health_timeout).number("0", "sec"),
    no_effect("HttpParserType", BUILT_IN),
    works("InactiveLimit", |c, v| put(&mut c.steps.inactive_limit, seconds(v)?)).number("0", "sec"),
    works("InteractiveStepOptions", |c, v| put(&mut c.steps.interactive_options, v.into()))
        .default("--interactive --preserve-env --pty $SHELL"),
    works("JobAcctGatherFrequency", set_sampling).default("30"),
    one_of("JobAcctGatherType", "jobacct_gather/", &GATHER_TYPES),
    options("JobAcctGatherParams", &GATHER),
    no_effect("JobCompHost", OTHER_COMPLETION_LOGS).default("localhost"),
    works("JobCompLoc", |c, v| put(&mut c.monitoring.completion_path, optional(v))),
    no_effect("JobCompParams", OTHER_COMPLETION_LOGS),
    no_effect("JobCompPass", OTHER_COMPLETION_LOGS).hidden(),
    no_effect("JobCompPassScript", OTHER_COMPLETION_LOGS).hidden(),
    no_effect("JobCompPort", OTHER_COMPLETION_LOGS).number("0", ""),
    one_of("JobCompType", "jobcomp/", &COMPLETION_TYPES),
    no_effect("JobCompUser", OTHER_COMPLETION_LOGS).default("root"),
    works("JobDefaults", |c, v| set_job_defaults(&mut c.scheduling.defaults, v)).shown(|c| job_defaults(&c.scheduling.defaults)),
    works("JobFileAppend", |c, v| put(&mut c.agents.append, yes(v)?)).default("0").form(BIT),
    works("JobRequeue", |c, v| put(&mut c.jobs.requeue, yes(v)?)).default("1").form(BIT),
    any_of("JobSubmitPlugins", "", &SUBMIT_PLUGINS),
    works("KillOnBadExit", |c, v| put(&mut c.steps.kill_on_bad_exit, yes(v)?)).default("0").form(BIT),
    works("KillWait", |c, v| put(&mut c.agents.kill_wait, seconds(v)?)).number("30", "sec"),
    options("LaunchParameters", &LAUNCH),
    options("LicenseParameters", &LICENSE_PARAMETERS),
    works("Licenses", |c, v| put(&mut c.licenses, licenses(v)?)),
    one_of("LogTimeFormat", "", &TIME_FORMATS).default("iso8601_ms"),
    works("MailDomain", |c, v| put(&mut c.controller.mail_domain, optional(v))),
    works("MailProg", |c, v| put(&mut c.controller.mail_program, v.into())).default("/bin/mail"),
    works("MaxArraySize", |c, v| put(&mut c.jobs.max_array_size, within(v, 0..=limits::ARRAY_TASKS)?)).number("1001", ""),
    works("MaxBatchRequeue", |c, v| put(&mut c.jobs.max_batch_requeue, number(v)?)).number("5", ""),
    no_effect("MaxDBDMsgs", HISTORY).number("10000", ""),
    works("MaxJobCount", |c, v| put(&mut c.jobs.max_count, within(v, 1..=u32::MAX)?)).number("10000", ""),
    no_effect("MaxJobId", "job ids are never used again").number("67043328", ""),
    works("MaxMemPerCPU", |c, v| put(&mut c.scheduling.defaults.max_memory, memory(v)?.map(Memory::PerCpu))).shown(|c| per_cpu(c.scheduling.defaults.max_memory)),
    works("MaxMemPerNode", |c, v| put(&mut c.scheduling.defaults.max_memory, memory(v)?.map(Memory::PerNode))).shown(|c| per_node(c.scheduling.defaults.max_memory)),
    works("MaxNodeCount", |c, v| put(&mut c.upkeep.max_nodes, number(v)?)).form(Form::Number("")),
    works("MaxStepCount", |c, v| put(&mut c.jobs.max_steps, within(v, 1..=u32::MAX)?)).number("40000", ""),
    works("MaxTasksPerNode", |c, v| put(&mut c.scheduling.max_tasks_per_node, within(v, 1..=65533)?)).number("512", ""),
    one_of("MCSPlugin", "mcs/", &MCS_TYPES),
    works("MCSParameters", set_mcs),
    no_effect("MessageTimeout", "a request is repeated safely until it is answered").number("10", "sec"),
    works("MetricsAuthUsers", |c, v| put(&mut c.api.metrics_readers, value::list(v))),
    options("MetricsParameters", &super::api::METRICS),
    one_of("MetricsType", "metrics/", &super::api::METRICS_TYPES),
    works("MinJobAge", |c, v| put(&mut c.jobs.linger, seconds(v)?)).number("300", "sec"),
    one_of("MpiDefault", "", &MPI_TYPES),
    options("MpiParams", &MPI),
    one_of("NamespaceType JobContainerType", "", &super::containment::NAMESPACE_TYPES),
    refused_if_set("NodeFeaturesPlugins", "no feature changes at a reboot; list the fixed ones in Features="),
    works("OverTimeLimit", |c, v| put(&mut c.jobs.over_time_limit, TimeLimit::parse(v)?)).number("0", "min"),
    works("PluginDir", |c, v| put(&mut c.agents.containment.plugins.folders, optional(v))),
    works("PlugStackConfig", super::hooks::plugin_stack),
    any_of("PreemptMode", "", &preemption::MODES).default("OFF").shown(preemption::modes),
    options("PreemptParameters", &preemption::PARAMETERS),
    one_of("PreemptType", "preempt/", &preemption::TYPES),
    works("PreemptExemptTime", |c, v| put(&mut c.scheduling.preemption.exempt_time, if value::is_unlimited(v) { Seconds(0) } else { Seconds::parse(v)? })).duration("0"),
    no_effect("PrEpParameters", BUILT_IN),
    no_effect("PrEpPlugins", BUILT_IN).default("prep/script"),
    no_effect("PriorityParameters", BUILT_IN),
    no_effect("PrioritySiteFactorParameters", BUILT_IN),
    refused_if_set("PrioritySiteFactorPlugin", "no such plugin is loaded; set SiteFactor with scontrol update"),
    works("PriorityDecayHalfLife", |c, v| put(&mut c.scheduling.priority.half_life, Seconds::parse(v)?)).duration("7-0"),
    works("PriorityCalcPeriod", super::priority::set_calc_period).duration("5"),
    works("PriorityFavorSmall", |c, v| put(&mut c.scheduling.priority.favor_small, yes(v)?)).yes_no("no"),
    any_of("PriorityFlags", "", &super::priority::FLAGS).unset(""),
    works("PriorityMaxAge", |c, v| put(&mut c.scheduling.priority.max_age, Seconds::parse(v)?)).duration("7-0"),
    one_of("PriorityType", "priority/", &PRIORITY_TYPES).default("priority/multifactor"),
    works("PriorityUsageResetPeriod", super::priority::set_reset_period).default("NONE").form(CAPITALS),
    works("PriorityWeightAge", |c, v| put(&mut c.scheduling.priority.weight_age, number(v)?)).number("0", ""),
    works("PriorityWeightAssoc", |c, v| put(&mut c.scheduling.priority.weight_association, number(v)?)).number("0", ""),
    works("PriorityWeightFairShare", |c, v| put(&mut c.scheduling.priority.weight_fair_share, number(v)?)).number("0", ""),
    works("PriorityWeightJobSize", |c, v| put(&mut c.scheduling.priority.weight_job_size, number(v)?)).number("0", ""),
    works("PriorityWeightPartition", |c, v| put(&mut c.scheduling.priority.weight_partition, number(v)?)).number("0", ""),
    works("PriorityWeightQOS", |c, v| put(&mut c.scheduling.priority.weight_qos, number(v)?)).number("0", ""),
    works("PriorityWeightTRES", super::priority::set_tres_weights),
    any_of("PrivateData", "", &PRIVATE_DATA).unset("none"),
    one_of("ProctrackType", "proctrack/", &PROCTRACK_TYPES).default("proctrack/linuxproc"),
    works("Prolog", |c, v| add_program(c, Hook::Prolog, v)).repeated(),
    works("PrologEpilogTimeout", |c, v| put(&mut c.hooks.timeout, own_timeout(v)?.unwrap_or(LONGEST_HOOK))).number("65534", ""),
    works("PrologSlurmctld", |c, v| add_program(c, Hook::PrologSlurmctld, v)).repeated(),
    works("PrologTimeout", |c, v| put(&mut c.hooks.prolog_timeout, own_timeout(v)?)).number("65534", ""),
    any_of("PrologFlags", "", &PROLOG_FLAGS),
    works("PropagatePrioProcess", |c, v| put(&mut c.agents.propagate_priority, within(v, 0..=2)?)).number("0", ""),
    works("PropagateResourceLimits", |c, v| put(&mut c.agents.propagate, Resource::parse_list(v)?)).default("ALL"),
    works("PropagateResourceLimitsExcept", propagate_all_but),
    works("RebootProgram", |c, v| put(&mut c.power.reboot_program, optional(v))),
    no_effect("ReconfigFlags", "what an admin changed stays until the file changes that same setting"),
    works("RequeueExit", |c, v| put(&mut c.jobs.requeue_exit, indices(v)?)),
    works("RequeueExitHold", |c, v| put(&mut c.jobs.requeue_exit_hold, indices(v)?)),
    works("ResumeFailProgram", |c, v| put(&mut c.power.resume_fail_program, optional(v))),
    works("ResumeProgram", |c, v| put(&mut c.power.resume_program, optional(v))),
    works("ResumeRate", |c, v| put(&mut c.power.resume_rate, number(v)?)).number("300", "nodes/min"),
    works("ResumeTimeout", |c, v| put(&mut c.power.resume_timeout, crate::power::time(v)?)).number("60", "sec"),
    works("ResvEpilog", |c, v| put(&mut c.monitoring.reservation_epilog, optional(v))),
    works("ResvOverRun", |c, v| put(&mut c.scheduling.reservation_overrun, TimeLimit::parse(v)?)).number("0", "min"),
    works("ResvProlog", |c, v| put(&mut c.monitoring.reservation_prolog, optional(v))),
    works("ReturnToService", |c, v| put(&mut c.controller.return_to_service, within(v, 0..=2)?)).number("0", ""),
    options("SchedulerParameters", &SCHEDULER),
    works("SchedulerTimeSlice", |c, v| put(&mut c.scheduling.preemption.time_slice, Seconds(within(v, 1..=65533)?))).number("30", "sec"),
    one_of("SchedulerType", "sched/", &SCHEDULER_TYPES).default("sched/backfill"),
    options("ScronParameters", &CRON_PARAMETERS),
    one_of("SelectType", "select/", &SELECT_TYPES).default("select/cons_tres"),
    any_of("SelectTypeParameters", "", &SELECT).stored(set_consumables).shown(|c| Some(select_parameters(c.scheduling.select))),
    works("SlurmUser", |c, v| put(&mut c.controller.user, v.into())).default("root"),
    no_effect("SlurmctldAddr", LEADER),
    works("SlurmctldDebug", |c, v| put(&mut c.controller.log.level, log_level(v)?)).default("info").form(Form::Custom(log_level_name)),
    works("SlurmctldHost", add_controller).repeated(),
    refused_if_set("SlurmctldHttpAuthParameters", "the metrics have no keys of their own; remove it to let the tokens of AuthAltParameters in"),
    works("SlurmctldLogFile", |c, v| put(&mut c.controller.log.file, optional(v))),
    works("SlurmctldPort", |c, v| put(&mut c.controller.port, first_port(v)?)).default("6817"),
    works("SlurmctldSyslogDebug", |c, v| put(&mut c.controller.log.syslog, Some(log_level(v)?))).form(Form::Custom(log_level_name)),
    works("SlurmctldPrimaryOffProg", |c, v| put(&mut c.monitoring.primary_off, optional(v))),
    works("SlurmctldPrimaryOnProg", |c, v| put(&mut c.monitoring.primary_on, optional(v))),
    no_effect("SlurmctldTimeout", LEADER).number("120", "sec"),
    options("SlurmctldParameters", &CONTROLLER),
    works("SlurmdDebug", |c, v| put(&mut c.agents.log.level, log_level(v)?)).default("info").form(Form::Custom(log_level_name)),
    no_effect("SlurmdHttpAuthParameters", "slurmd serves no HTTP"),
    works("SlurmdLogFile", |c, v| put(&mut c.agents.log.file, optional(v))),
    options("SlurmdParameters", &AGENT),
    works("SlurmdPidFile", |c, v| put(&mut c.agents.pid_file, v.into())).default("/var/run/slurmd.pid"),
    works("SlurmdPort", |c, v| put(&mut c.agents.port, value::within(v, 0..=u16::MAX)?)).number("6818", ""),
    works("SlurmdSpoolDir", |c, v| put(&mut c.agents.spool_folder, folder(v)?.into())).default("/var/spool/slurmd"),
    works("SlurmdSyslogDebug", |c, v| put(&mut c.agents.log.syslog, Some(log_level(v)?))).form(Form::Custom(log_level_name)),
    works("SlurmdTimeout", |c, v| put(&mut c.controller.node_timeout, seconds(v)?)).number("300", "sec"),
    works("SlurmdUser", |c, v| put(&mut c.controller.agents_lack_root, !matches!(v, "root" | "0"))).unset("root(0)"),
    works("SlurmSchedLogFile", |c, v| put(&mut c.monitoring.scheduling_log, optional(v))),
    works("SlurmSchedLogLevel", |c, v| put(&mut c.monitoring.log_scheduling, number(v)? > 0)).number("0", ""),
    works("SlurmctldPidFile", |c, v| put(&mut c.controller.pid_file, v.into())).default("/var/run/slurmctld.pid"),
    works("SrunEpilog", |c, v| put(&mut c.steps.epilog, optional(v))),
    no_effect("SrunPortRange", "srun dials the nodes, and listens on no port").unset("0-0"),
    works("SrunProlog", |c, v| put(&mut c.steps.prolog, optional(v))),
    works("StateSaveLocation", |c, v| put(&mut c.controller.state_folder, folder(v)?.into())).default("/var/spool"),
    works("SuspendExcNodes", |c, v| crate::set_exemption(&mut c.power.kept, "SuspendExcNodes", v, &[])),
    works("SuspendExcParts", |c, v| crate::set_exemption(&mut c.power.kept, "SuspendExcParts", v, &[])),
    works("SuspendExcStates", |c, v| crate::set_exemption(&mut c.power.kept, "SuspendExcStates", v, &[])),
    works("SuspendProgram", |c, v| put(&mut c.power.suspend_program, optional(v))),
    works("SuspendRate", |c, v| put(&mut c.power.suspend_rate, number(v)?)).number("60", "nodes/min"),
    works("SuspendTime", |c, v| put(&mut c.power.idle_time, value::limit(v)?.map(|time| Seconds(time.into())))).form(Form::Custom(crate::power::spell_time)).unset("INFINITE"),
    works("SuspendTimeout", |c, v| put(&mut c.power.suspend_timeout, seconds(v)?)).number("30", "sec"),
    options("SwitchParameters", &SWITCH),
    one_of("SwitchType", "switch/", &SWITCH_TYPES),
    works("TaskEpilog", |c, v| put(&mut c.agents.task_epilog, optional(v))),
    any_of("TaskPlugin", "task/", &TASK_PLUGINS),
    options("TaskPluginParam", &TASK).unset("(null type)"),
    works("TaskProlog", |c, v| put(&mut c.agents.task_prolog, optional(v))),
    no_effect("TCPTimeout", STREAMS).number("2", "sec"),
    options("TLSParameters", &super::api::CERTIFICATES),
    no_effect("TLSType", TLS),
    works("TmpFS", |c, v| put(&mut c.agents.tmp_folder, folder(v)?.into())).default("/tmp"),
    no_effect("TopologyParam", "placement by topology has no options, and no message is routed by it"),
    one_of("TopologyPlugin", "topology/", &TOPOLOGIES).default("topology/flat"),
    works("TrackWCKey", super::accounts::track_wckeys).yes_no("no"),
    no_effect("TreeWidth", STREAMS).number("16", ""),
    works("UsePam", |c, v| put(&mut c.agents.use_pam, yes(v)?)).yes_no("no"),
    works("UnkillableStepProgram", |c, v| put(&mut c.agents.programs.unkillable, optional(v))),
    works("UnkillableStepTimeout", |c: &mut Config, v| put(&mut c.agents.containment.unkillable_after, seconds(v)?)).number("60", "sec"),
    no_effect("UrlParserType", BUILT_IN),
    works("VSizeFactor", |c: &mut Config, v| put(&mut c.agents.containment.virtual_percent, number(v)?)).number("0", "percent"),
    works("WaitTime", |c, v| put(&mut c.steps.wait, seconds(v)?)).number("0", "sec"),
    no_effect("X11Parameters", "each step keeps its X cookie in a file of its own"),

    // Keys that Slurm's manual no longer lists.
    works("ControlMachine", |c, v| put(&mut controller(c, 0).name, value::name(v)?)).hidden(),
    works("ControlAddr", |c, v| put(&mut controller(c, 0).address, value::name(v)?)).hidden(),
    works("BackupController", |c, v| put(&mut controller(c, 1).name, value::name(v)?)).hidden(),
    works("BackupAddr", |c, v| put(&mut controller(c, 1).address, value::name(v)?)).hidden(),
    one_of("FastSchedule", "", &FAST_SCHEDULE).hidden(),
    no_effect("AccountingStoreJobComment", "a job's comment is always kept").hidden(),
    no_effect("AccountingStorageLoc AccountingStorageUser", HISTORY).hidden(),
    no_effect("DefaultStorageType DefaultStorageHost DefaultStoragePort DefaultStorageUser DefaultStoragePass DefaultStorageLoc", HISTORY).hidden(),
    retired("CacheGroups"),
    retired("CheckpointType JobCheckpointDir"),
    retired("CoreSpecPlugin LaunchType Layouts RoutePlugin SlurmctldPlugstack"),
    retired("ExtSensorsType ExtSensorsFreq PowerPlugin PowerParameters"),
    refused_if_set("MemLimitEnforce", "write JobAcctGatherParams=OverMemoryKill").hidden(),
    retired("GetEnvTimeout KeepAliveTime MsgAggregationParams SallocDefaultCommand"),
    retired("JobCredentialPrivateKey JobCredentialPublicCertificate"),
    retired("SchedulerAuth SchedulerPort SchedulerRootFilter"),
    retired("SlurmEventHandler SlurmGroup"),
    refused("FrontendName", "front-end mode is gone; run slurmd on each node"),
];

const GROUPS: &str = "a user's groups are looked up when a job is submitted";

const BIT: Form<Config> = Form::Custom(|text| Ok(u8::from(yes(text)?).to_string()));
const CAPITALS: Form<Config> = Form::Custom(|text| Ok(text.to_uppercase()));

const ENFORCE: Words<Enforce> =
    &[("NO", Enforce::No), ("ANY", Enforce::Any), ("ALL", Enforce::All), ("YES", Enforce::Any)];

const ALWAYS_TRACKED: [&str; 8] = drover_model::accounts::TresId::BUILT_IN;

fn set_tracked(config: &mut Config, text: &str) -> Result<(), BadValue> {
    config.accounting.tracked = value::list(&text.to_lowercase());
    config.accounting.tracked.retain(|name| !ALWAYS_TRACKED.contains(&&**name));
    Ok(())
}

fn tracked(config: &Config) -> Option<String> {
    let added = config.accounting.tracked.iter().map(|name| &**name);
    Some(itertools::join(ALWAYS_TRACKED.into_iter().chain(added), ","))
}

fn folder(text: &str) -> Result<&str, BadValue> {
    if text.is_empty() { Err(BadValue::new(text, "name a folder, or remove the line")) } else { Ok(text) }
}

/// Slurm listens on a range to spread its load. One port is enough here.
fn first_port(range: &str) -> Result<u16, BadValue> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    value::port(last).and(value::port(first))
}

static LICENSE_PARAMETERS: LazyTable<Key<Config>> =
    lazy_table![works("RemoteFuzzyMatch", |c, _| put(&mut c.accounting.short_license_names, true))];

fn licenses(list: &str) -> Result<Vec<Licenses>, BadValue> {
    let entry = |item: &str| {
        let (name, count) = item.split_once([':', '*']).unwrap_or((item, "1"));
        Ok(Licenses { name: value::name(name)?, count: number(count)? })
    };
    value::items(list).map(entry).collect()
}

fn propagate_all_but(config: &mut Config, list: &str) -> Result<(), BadValue> {
    let kept_back = if list.is_empty() { Vec::new() } else { Resource::parse_list(list)? };
    config.agents.propagate.retain(|resource| !kept_back.contains(resource));
    Ok(())
}

/// Reads `name` or `name(address)`.
fn add_controller(config: &mut Config, text: &str) -> Result<(), BadValue> {
    let (name, address) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, text));
    if config.controller.hosts.iter().any(|host| host.name.eq_ignore_ascii_case(name)) {
        return Err(BadValue::new(name, "this controller has a line already; remove one of them"));
    }
    config.controller.hosts.push(ControllerHost { name: value::name(name)?, address: value::name(address)? });
    Ok(())
}

fn controller(config: &mut Config, rank: usize) -> &mut ControllerHost {
    let hosts = &mut config.controller.hosts;
    hosts.resize_with(hosts.len().max(rank + 1), ControllerHost::default);
    &mut hosts[rank]
}
