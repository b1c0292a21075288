//! The fields of a job. Where the commands show one thing in different ways, each way has its row.

use drover_model::allocation::Tenancy;
use drover_model::pattern::Stream;
use drover_model::shape::{Memory, Per};
use drover_model::spec::JobKind;
use drover_model::{LazyTable, Seconds, lazy_table};

use super::{JobRow, data, identity, progress, resources};
use crate::cell::Cell;
use crate::field::Field;
use crate::steps;
use crate::tres::{Order, Tres};

type Value = fn(&JobRow<'_>, Cell<'_>);

const fn field(key: &'static str, value: Value) -> Field<Value> {
    Field::new(key, value)
}

/// A field of Slurm's for something that no job here has.
const fn absent(key: &'static str) -> Field<Value> {
    field(key, |_, _| {})
}

fn yes_or_no(answer: Option<bool>) -> Option<&'static str> {
    answer.map(|yes| if yes { "Yes" } else { "No" })
}

/// Zero where its key is none of its owner's.
fn wckey_id(row: &JobRow<'_>, cell: Cell<'_>) {
    let name = row.job.spec.labels.wckey.as_ref().map(|name| name.trim_start_matches('*'));
    let wckey = name.and_then(|name| row.context.scene.state.accounts().wckey(&row.job.owner.user, &name.into()));
    cell.put(wckey.map_or(0, |wckey| wckey.id.0));
}

#[rustfmt::skip]
pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    // Which job, and whose.
    field("Label", identity::label).column("JOBID").named("JobArrayID").letter('i').sacct_as("JobID", -12),
    field("JobID", |r, c| c.put(r.job.id)).column("JOBID").letter('A').sacct_as("JobIDRaw", -12),
    field("ArrayJobID", |r, c| c.put(r.array_id())).column("ARRAY_JOB_ID").letter('F'),
    field("ArrayID", |r, c| c.put(r.job.array.as_ref().map(|part| part.id))),
    field("ArrayTaskID", identity::tasks).column("ARRAY_TASK_ID").letter('K').unset("N/A"),
    field("ArrayTaskThrottle", |r, c| c.put(r.job.array.as_ref().and_then(|part| part.throttle))),
    field("SLUID", |r, c| c.show(r.job.run_id().sluid())).column("SLUID").letter('s').sacct_as("SLUID OriginalSLUID", 14),
    field("DBIndex", |r, c| c.put(u64::from(r.job.id.0) << 20 | u64::from(r.job.attempt))).sacct(-21),
    field("Name", |r, c| c.put(&r.job.spec.name)).column("NAME").letter('j').sacct_as("JobName", 10),
    field("UserName", |r, c| c.put(&r.job.owner.user)).column("USER").letter('u').sacct_as("User", 9),
    field("UserID", |r, c| c.put(r.job.owner.uid)).column("UID").letter('U'),
    field("UID", |r, c| c.put(r.job.owner.uid)).sacct(6),
    field("UserAndID", |r, c| c.show(format_args!("{}({})", r.job.owner.user, r.job.owner.uid))),
    field("GroupName", |r, c| c.put(&r.job.owner.group)).column("GROUP").letter('g').sacct_as("Group", 9),
    field("GroupID", |r, c| c.put(r.job.owner.gid)).column("GROUP").letter('G').sacct_as("GID", 6),
    field("GroupAndID", |r, c| c.show(format_args!("{}({})", r.job.owner.group, r.job.owner.gid))),
    field("Cluster", |r, c| c.put(&r.context.scene.state.config().cluster_name)).column("CLUSTER").sacct(10),
    field("Partition", identity::partitions).column("PARTITION").letter('P').sacct(10),
    field("Account", |r, c| c.put(&r.job.spec.demand.account)).column("ACCOUNT").letter('a').sacct(10),
    field("QOS", identity::qos).column("QOS").letter('q'),
    field("AccountedQOS", |r, c| c.put(&r.job.spec.demand.qos)).sacct_as("QOS", 10),
    field("QOSREQ", |r, c| c.put(&r.job.spec.demand.qos_asked)).sacct(10),
    field("QOSRAW", |r, c| c.put(r.context.scene.state.accounts().qos_of(&r.job.spec.demand).map(|qos| qos.id.0))).sacct(6),
    field("AssocID", |r, c| c.put(r.job.spec.demand.association.unwrap_or_default().0)).column("ASSOC_ID").sacct(7),
    field("WCKeyID", wckey_id).sacct(10),
    field("MCSLabel", |r, c| c.put(&r.job.spec.demand.mcs_label)).column("MCSLABEL").sacct_as("McsLabel", 12),
    field("WCKey", |r, c| c.put(&r.job.spec.labels.wckey)).column("WCKEY").letter('w').sacct(10),
    field("Comment", |r, c| c.put(&r.job.spec.labels.comment)).column("COMMENT").letter('k').sacct(14),
    field("admin_comment", |r, c| c.put(&r.job.spec.labels.admin_comment)).column("ADMIN_COMMENT").sacct_as("AdminComment", 15),
    field("Extra", |r, c| c.put(&r.job.spec.labels.extra)).sacct(14),

    // How it was submitted.
    field("Command", |r, c| c.put(&r.job.spec.command)).column("COMMAND").letter('o'),
    field("SubmitLine", |r, c| c.put(&r.job.spec.submit_line)).sacct(20),
    field("AllocNodes", |r, c| c.put(&r.job.owner.submit_host)).column("ALLOC_NODES"),
    field("AllocSID", |r, c| c.put(r.job.spec.process.session)).column("ALLOC_SID"),
    field("AllocNode:Sid", |r, c| c.show(format_args!("{}:{}", r.job.owner.submit_host, r.job.spec.process.session))),
    field("BatchFlag", |r, c| c.put(r.job.spec.policy.kind == JobKind::Batch)).column("BATCH_FLAG"),
    field("WorkDir", |r, c| c.put(&r.job.spec.process.work_dir)).column("WORK_DIR").letter('Z').sacct(20),
    field("StdIn", |r, c| identity::stream(r, Stream::Input, c)).column("STDIN").sacct(20),
    field("StdOut", |r, c| identity::stream(r, Stream::Output, c)).column("STDOUT").sacct(20),
    field("StdErr", |r, c| identity::stream(r, Stream::Error, c)).column("STDERR").sacct(20),
    field("Requeue", |r, c| c.put(r.job.spec.policy.requeue.unwrap_or(r.context.scene.state.config().jobs.requeue))).column("REQUEUE"),
    field("KillOnInvalidDependent", |r, c| c.put(yes_or_no(r.job.spec.policy.kill_on_invalid_dependency))),
    field("MailUser", identity::mail_user),
    field("MailType", identity::mail_events),

    // Where it stands.
    field("State", |r, c| c.put(r.job.shown_state().name())).column("STATE").letter('T'),
    field("StateCompact", |r, c| c.put(r.job.shown_state().short_name())).column("ST").letter('t'),
    field("Outcome", progress::outcome).sacct_as("State", 10),
    field("Reason", progress::reason).column("REASON").letter('r'),
    field("ReasonList", progress::reason_or_nodes).column("NODELIST(REASON)").letter('R'),
    field("LastObstacle", |r, c| c.put(r.last_obstacle().name())).sacct_as("Reason", 22),
    field("system_comment", |r, c| c.put(r.job.end.as_ref().and_then(|end| end.detail.as_ref()))).column("SYSTEM_COMMENT").sacct_as("SystemComment", 15),
    field("FailedNode", |r, c| c.put(r.job.end.as_ref().and_then(|end| end.failed_node.as_ref()))).sacct(8),
    field("Dependency", |r, c| c.put(r.job.dependency.as_ref().map(|terms| terms.remaining(r.now())).filter(|left| !left.is_empty()))).column("DEPENDENCY").letter('E'),
    field("Priority", progress::priority_fraction).column("PRIORITY").letter('p'),
    field("PriorityLong", |r, c| c.put(r.priority())).column("PRIORITY").letter('Q').sacct_as("Priority", 10),
    field("Nice", |r, c| c.put(r.job.spec.demand.nice)).column("NICE").letter('y'),
    field("RestartCnt", |r, c| c.put(r.job.attempt)).column("RESTART_COUNT").sacct_as("Restarts", 8),
    field("exit_code", |r, c| steps::put_exit(r.job.exit, c)).column("EXIT_CODE"),
    field("AccountedExit", progress::accounted_exit).sacct_as("ExitCode", 8),
    field("DerivedEC", progress::derived_exit).column("DERIVED_EC").sacct_as("DerivedExitCode", 15),

    // Its times.
    field("SubmitTime", |r, c| c.put(r.job.submitted_at)).column("SUBMIT_TIME").letter('V').sacct_as("Submit", 19),
    field("EligibleTime", |r, c| c.time(r.eligible_at())).column("ELIGIBLE_TIME").sacct_as("Eligible", 19),
    field("AccrueTime", |r, c| c.time(r.job.accruing_since())).column("ACCRUE_TIME"),
    field("LastSchedEval", |r, c| c.put(r.started_at().or(r.job.eligible_at).unwrap_or(r.job.submitted_at))).column("LAST_SCHED_EVAL"),
    field("StartTime", |r, c| c.time(r.expected_start())).column("START_TIME").letter('S'),
    field("Start", progress::accounted_start).sacct(19),
    field("EndTime", progress::expected_end).column("END_TIME").letter('e').unset("NONE"),
    field("End", |r, c| c.time(r.span().1)).sacct(19),
    field("Deadline", |r, c| c.put(r.job.spec.policy.deadline)).column("DEADLINE").unset("N/A"),
    field("TimeUsed", |r, c| c.put(r.elapsed())).column("TIME").letter('M').sacct_as("Elapsed", 10),
    field("ElapsedRaw", |r, c| c.put(r.elapsed().0)).sacct(10),
    field("TimeLeft", progress::time_left).column("TIME_LEFT").letter('L'),
    field("TimeLimit", |r, c| progress::put_limit(r.job.time_limit, c)).column("TIME_LIMIT").letter('l'),
    field("AccountedLimit", |r, c| progress::accounted_limit(r, false, c)).sacct_as("Timelimit", 10),
    field("TimelimitRaw", |r, c| progress::accounted_limit(r, true, c)).sacct(10),
    field("MinTime", |r, c| if let Some(least) = r.job.spec.demand.time_min { progress::put_limit(least, c) }).column("TIME_MIN").unset("0:00"),
    field("PendingTime", progress::pending_seconds).column("PENDING_TIME"),
    field("Planned", |r, c| c.put(r.waited())).sacct(10),
    field("PlannedCPU", |r, c| c.put(r.on_all_cpus(r.waited()))).sacct(10),
    field("PlannedCPURAW", |r, c| c.put(r.on_all_cpus(r.waited()).0)).sacct(13),
    field("PreemptTime", |r, c| c.put(r.job.run.as_ref().and_then(|run| Some(run.preempted?.at)))).column("PREEMPT_TIME").unset("N/A"),
    field("PreemptEligibleTime", |r, c| c.put(r.context.scene.state.terms_of(r.job).map(|terms| terms.from))),
    field("SuspendTime", |r, c| c.put(r.job.run.as_ref().and_then(|run| run.suspended_at))),
    field("SecsPreSuspend", |r, c| c.put(r.job.run.as_ref().and_then(|run| run.suspended_at).map_or(0, |_| r.elapsed().0))),
    field("Suspended", |r, c| c.put(r.suspended())).sacct(10),
    field("CPUTime", |r, c| c.put(r.on_all_cpus(r.elapsed()))).sacct(10),
    field("CPUTimeRAW", |r, c| c.put(r.on_all_cpus(r.elapsed()).0)).sacct(10),
    field("UserCPU", |r, c| progress::cpu_used(r, |used| used.user_micros, c)).sacct(10),
    field("SystemCPU", |r, c| progress::cpu_used(r, |used| used.system_micros, c)).sacct(10),
    field("TotalCPU", |r, c| progress::cpu_used(r, steps::total_micros, c)).sacct(10),

    // What it asked for.
    field("ReqNodeCount", |r, c| c.put(r.job.needs.nodes)).sacct_as("ReqNodes", 8),
    field("MaxNodes", resources::max_nodes).column("MAX_NODES"),
    field("ReqNodes", |r, c| resources::named_nodes(&r.shape().required_nodes, c)).column("REQ_NODES").letter('n').unset(""),
    field("ExcNodes", |r, c| resources::named_nodes(&r.shape().excluded_nodes, c)).column("EXC_NODES").letter('x').unset(""),
    field("ReqCPUS", |r, c| c.put(r.job.needs.cpus)).sacct(8),
    field("MinCPUs", |r, c| c.put(r.job.needs.cpus_per_node)).column("MIN_CPUS").letter('c'),
    field("MaxCPUs", |r, c| c.put(r.cpu_count())).column("MAX_CPUS"),
    field("NumTasks", |r, c| c.put(r.job.needs.tasks)).column("TASKS"),
    field("cpus-per-task", |r, c| c.put(r.shape().cpus_per_task.unwrap_or(1))).column("CPUS_PER_TASK").named("cpus-per-task CPUsPerTask"),
    field("NTPerNode", |r, c| c.put(r.shape().tasks_per_node)).column("NTASKS_PER_NODE").unset("0"),
    field("NTPerSocket", |r, c| c.put(r.shape().tasks_per_socket)).column("NTASKS_PER_SOCKET").unset("N/A"),
    field("NTPerCore", |r, c| c.put(r.shape().tasks_per_core)).column("NTASKS_PER_CORE").unset("N/A"),
    field("NtasksPerN:B:S:C", resources::task_geometry),
    field("Sockets", |r, c| c.put(r.shape().sockets_per_node)).column("SOCKETS_PER_NODE").letter('H').unset("*"),
    field("Cores", |r, c| c.put(r.shape().cores_per_socket)).column("CORES_PER_SOCKET").letter('I').unset("*"),
    field("Threads", |r, c| c.put(r.shape().threads_per_core)).column("THREADS_PER_CORE").letter('J').unset("*"),
    field("SCT", resources::geometry).column("S:C:T").letter('z'),
    field("ReqB:S:C:T", resources::geometry_with_boards),
    field("CoreSpec", |r, c| resources::specialized(r, false, c)).column("CORE_SPEC").letter('X').unset("N/A"),
    field("ThreadSpec", |r, c| resources::specialized(r, true, c)),
    field("MinMemory", |r, c| resources::memory(r, |_| true, c)).column("MIN_MEMORY").letter('m'),
    field("MinMemoryNode", |r, c| resources::memory(r, |kind| matches!(kind, Memory::PerNode(_)), c)),
    field("MinMemoryCPU", |r, c| resources::memory(r, |kind| matches!(kind, Memory::PerCpu(_)), c)),
    field("MinMemoryTRES", |r, c| resources::memory(r, |kind| matches!(kind, Memory::PerGpu(_)), c)),
    field("ReqMem", |r, c| resources::put_size(r, r.job.needs.total_memory, c)).sacct(10),
    field("MinTmpDisk", |r, c| resources::put_size(r, r.shape().tmp_disk.unwrap_or_default(), c)).column("MIN_TMP_DISK").letter('d'),
    field("Feature", |r, c| c.put(&r.shape().constraint)).column("FEATURES").letter('f').sacct_as("Constraints", 19),
    field("Prefer", |r, c| c.put(&r.shape().prefer)).column("PREFER"),
    field("BatchFeatures", |r, c| c.put(&r.shape().batch_constraint)),
    field("Licenses", |r, c| c.put(r.shape().licenses.as_ref().map(|request| &request.text))).column("LICENSES").letter('W').sacct(10),
    field("ReqReservation", |r, c| c.list(&r.job.spec.demand.reservations)).sacct(20),
    field("OverSubscribe", resources::oversubscribe).column("OVER_SUBSCRIBE").letter('h').sacct(14),
    field("Exclusive", resources::exclusive).column("EXCLUSIVE").sacct(14),
    field("Contiguous", |r, c| c.put(r.shape().contiguous)).column("CONTIGUOUS").letter('O'),
    field("SpreadJob", |r, c| c.put(r.shape().spread.then_some("Yes"))),
    field("Network", |r, c| c.put(&r.job.spec.labels.network)).column("NETWORK"),
    field("SegmentSize", |r, c| c.put(r.shape().segment)).column("SEGMENT_SIZE").unset("N/A").sacct(11),
    field("ReqSwitch", |r, c| c.put(r.shape().switches.map(|switches| switches.count))).column("REQ_SWITCH").unset("0"),
    field("Wait4Switch", |r, c| c.put(r.shape().switches.and_then(|switches| switches.max_wait))).column("WAIT4SWITCH").unset("0:00"),
    field("Switches", resources::switches),
    field("GresEnforceBind", |r, c| c.put(yes_or_no(resources::enforces_binding(r)))),
    field("tres-per-job", |r, c| resources::wanted_per(r, Per::Job, c)).column("TRES_PER_JOB").unset("N/A"),
    field("tres-per-node", |r, c| resources::wanted_per(r, Per::Node, c)).column("TRES_PER_NODE").named("tres-per-node gres").letter('b').unset("N/A"),
    field("tres-per-socket", |r, c| resources::wanted_per(r, Per::Socket, c)).column("TRES_PER_SOCKET").unset("N/A"),
    field("tres-per-task", |r, c| resources::wanted_per(r, Per::Task, c)).column("TRES_PER_TASK").unset("N/A"),
    field("cpus-per-tres", |r, c| c.put(r.shape().cpus_per_gpu.map(|cpus| format!("gres/gpu:{cpus}")))).column("CPUS_PER_TRES").unset("N/A"),
    field("mem-per-tres", resources::memory_per_gpu).column("MEM_PER_TRES").unset("N/A"),
    field("ReqTRES", |r, c| Tres::requested(r.job).put(Order::Traditional, r.context, c)),
    field("AccountedRequest", |r, c| Tres::requested(r.job).put(Order::Alphabetical, r.context, c)).sacct_as("ReqTRES", 10),

    // What it was given; in `squeue`, what it asked for until then.
    field("NodeList", resources::held_nodes).column("NODELIST").letter('N'),
    field("AccountedNodes", |r, c| c.put(r.job.allocation().map_or("None assigned", |given| &given.node_list))).sacct_as("NodeList", 15),
    field("SchedNodes", |r, c| c.put(r.context.scene.state.planned(r.job).map(|plan| r.context.scene.state.layout().host_list(plan.nodes.iter().copied())))).column("SCHEDNODES").letter('Y'),
    field("BatchHost", resources::batch_host).column("EXEC_HOST").letter('B').unset("n/a"),
    field("NumNodes", resources::held_node_count).column("NODES").letter('D'),
    field("NNodes", |r, c| c.put(r.node_count())).sacct(8),
    field("NodeRange", resources::node_range),
    field("GivenMemory", |r, c| c.put(r.job.allocation().map(|given| given.total_memory().0))),
    field("GivenNodes", |r, c| c.put(r.job.allocation().map_or(0, |given| given.shares.len()))).sacct_as("AllocNodes", 10),
    field("NumCPUs", resources::held_cpus).column("CPUS").letter('C'),
    field("AllocCPUS", |r, c| c.put(r.job.allocation().map_or(0, |given| given.cpu_count()))).sacct_as("AllocCPUS NCPUS", 10),
    field("LicensesAlloc", resources::given_licenses).column("LICENSES_ALLOC"),
    field("Reservation", |r, c| match r.job.allocation() { Some(given) => c.put(&given.reservation), None => c.list(&r.job.spec.demand.reservations) }).column("RESERVATION").letter('v').sacct(20),
    field("tres-alloc", |r, c| Tres::allocated(r.job).unwrap_or_else(|| Tres::requested(r.job)).put(Order::Traditional, r.context, c)).column("TRES_ALLOC").named("tres-alloc tres"),
    field("ReservationId", |r, c| c.put(r.job.run.as_ref().and_then(|run| run.reservation_id))).sacct(8),
    field("Flags", |r, c| c.list(crate::runs::flags(r.job))).sacct(19),
    field("AllocTRES", |r, c| if let Some(given) = Tres::allocated(r.job) { given.put(Order::Traditional, r.context, c) }),
    field("AccountedTRES", |r, c| if let Some(given) = Tres::allocated(r.job) { given.put(Order::Alphabetical, r.context, c) }).sacct_as("AllocTRES", 10),
    field("JOB_GRES", resources::given_gres),
    field("Shares", resources::shares),

    // What only JSON has.
    field("SingleTask", |r, c| identity::tasks_if(r, false, c)),
    field("TaskList", |r, c| identity::tasks_if(r, true, c)),
    field("StateFlags", data::state_flags),
    field("ReasonCode", |r, c| c.put(r.reason().name())),
    field("Held", |r, c| c.put(r.job.hold.is_some())),
    field("MayOrder", |r, c| c.put(r.context.scene.state.may_order(r.context.scene.caller, r.job))),
    field("CancelledBy", |r, c| c.put(r.job.end.as_ref().and_then(|end| data::canceller(end.outcome, end.by)))),
    field("JobFlags", data::flags),
    field("RunFlags", data::run_flags),
    field("MailRecipient", |r, c| c.put(r.job.spec.policy.mail_user.as_ref().unwrap_or(&r.job.owner.user))),
    field("StdInPath", |r, c| data::path(r, Stream::Input, c)),
    field("StdOutPath", |r, c| data::path(r, Stream::Output, c)),
    field("StdErrPath", |r, c| data::path(r, Stream::Error, c)),
    field("MostNodes", |r, c| c.put(resources::most_nodes(r))),
    field("NTPerGPU", |r, c| c.put(r.shape().tasks_per_gpu)),
    field("Sharing", data::sharing),
    field("SelectType", data::select_type),
    field("Tenancy", data::tenancy_name),
    field("WholeNodes", |r, c| c.put(data::tenancy(r).map(|tenancy| tenancy == Tenancy::Node))),
    field("GresDetail", data::gres_detail),
    field("Allotments", data::allotments),
    field("Layouts", data::layouts),
    field("Reboot", |r, c| c.put(r.job.spec.policy.reboot)).column("REBOOT"),

    // What only some jobs have.
    field("CronJob", |r, c| c.put(r.context.scene.state.cron_entry(r.job.id).map(|_| "Yes"))).column("CRON_JOB").unset("No"),
    field("CrontabSpec", |r, c| c.show_some(r.context.scene.state.cron_entry(r.job.id).map(|entry| &entry.schedule))),
    field("HetJobID", |r, c| c.put(r.job.het.as_ref().map(|component| component.leader))).column("HET_JOB_ID").unset("N/A"),
    field("HetJobIDSet", identity::components).column("HET_JOB_ID_SET").unset("N/A"),
    field("HetJobOffset", |r, c| c.put(r.job.het.as_ref().map(|component| component.offset(r.job.id)))).column("HET_JOB_OFFSET").unset("N/A"),
    field("ResizeTime", progress::resized_at).column("RESIZE_TIME").unset("N/A"),

    // What Slurm has and Drover has not, so it is the same for every job.
    field("DelayBoot", |_, c| c.put(Seconds(0))).column("DELAY_BOOT"),
    field("Scheduler", |_, c| c.put("Main")),
    field("ReqCPUFreq", |_, c| c.put("Unknown")).sacct(10),
    field("ReqCPUFreqRange", |_, c| c.put("Unknown")).sacct_as("ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin", 13),
    absent("BoardsPerNode").column("BOARDS_PER_NODE").unset("0"),
    absent("NTPerBoard").column("NTASKS_PER_BOARD").unset("0"),
    absent("SPerBoard").column("SOCKETS_PER_BOARD").unset("0"),
    absent("BurstBuffer").column("BURST_BUFFER"),
    absent("BurstBufferState").column("BURST_BUFFER_STATE"),
    absent("ClusterFeature").column("CLUSTER_FEATURES"),
    absent("Container").column("CONTAINER").sacct(19),
    absent("ContainerID").column("CONTAINERID"),
    absent("ContainerType").column("CONTAINERTYPE"),
    absent("Origin").column("ORIGIN").unset("NA"),
    absent("OriginRaw").column("ORIGIN_RAW").unset("NA"),
    absent("SiblingsActive").column("ACTIVE_SIBLINGS").unset("NA"),
    absent("SiblingsActiveRaw").column("ACTIVE_SIBLINGS_RAW").unset("NA"),
    absent("SiblingsViable").column("VIABLE_SIBLINGS").unset("NA"),
    absent("SiblingsViableRaw").column("VIALBLE_SIBLINGS_RAW").unset("NA"),
    absent("Profile").column("PROFILE").unset("NotSet"),
    absent("tres-bind").column("TRES_BIND").unset("N/A"),
    absent("tres-freq").column("TRES_FREQ").unset("N/A"),
    absent("BlockID").sacct(16),
];
