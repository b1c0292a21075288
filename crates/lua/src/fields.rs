//! The fields of a script's `job_desc`: one row for each, with how it is read, set, and turned into an update.

use std::collections::HashMap;
use std::sync::LazyLock;

use drover_commands::values;
use drover_model::dependency::Dependency;
use drover_model::order::{JobChange, Submission};
use drover_model::shape::{GresRequest, Memory, Per, Shape, Sharing, Specialized, Switches};
use drover_model::{BadValue, IndexSet, Mebibytes, Seconds};

use crate::codes::*;
use crate::spelling::*;

pub struct Field {
    /// With blanks between.
    names: &'static str,
    pub get: fn(&Submission) -> Scalar,
    pub set: fn(&mut Submission, &Scalar) -> Result<(), BadValue>,
    /// What `scontrol update` would send for its present value.
    pub change: fn(&Submission) -> Option<JobChange>,
}

/// A field that is one value of the spec: its names, its spelling, the shared parts that lead to it, and its change.
/// With `?`, the change exists only for a value that is set.
macro_rules! plain {
    ($names:literal, $spelling:ident, [$($part:ident)?] $($field:ident).+ $(=> $($change:tt)+)?) => {
        Field {
            names: $names,
            get: |job| ($spelling.show)(&job.spec$(.$part)?.$($field).+),
            set: |job, value| put(&mut job.spec.edit()$(.$part.edit())?.$($field).+, ($spelling.read)(value)?),
            change: |_job| plain!(@change Clone::clone(&_job.spec$(.$part)?.$($field).+), $($($change)+)?),
        }
    };
    (@change $value:expr,) => { None };
    (@change $value:expr, $change:ident) => { Some(JobChange::$change($value)) };
    (@change $value:expr, $change:ident?) => { $value.map(JobChange::$change) };
}

macro_rules! tres {
    ($names:literal, $per:expr, $change:expr) => {
        Field { names: $names, get: |job| tres(job, $per), set: |job, list| set_tres(job, $per, list), change: $change }
    };
}

#[rustfmt::skip]
static FIELDS: &[Field] = &[
    plain!("name", NAME, [] name => Name),
    plain!("account", LABEL, [demand] account => Account),
    plain!("qos", LABEL, [demand] qos => Qos),
    plain!("partition", LIST, [demand] partitions => Partitions),
    plain!("reservation", LIST, [demand] reservations => Reservations),
    plain!("mcs_label", LABEL, [demand] mcs_label => McsLabel),
    plain!("time_limit", MINUTES, [demand] time_limit => TimeLimit?),
    plain!("time_min", MINUTES, [demand] time_min => TimeMin),
    plain!("nice", NICE, [demand] nice => Nice),
    plain!("site_factor", SITE_FACTOR, [demand] site_factor => SiteFactor?),
    plain!("comment", LABEL, [labels] comment => Comment),
    plain!("admin_comment", LABEL, [labels] admin_comment => AdminComment),
    plain!("extra", LABEL, [labels] extra => Extra),
    plain!("wckey", LABEL, [labels] wckey => Wckey),
    plain!("network", LABEL, [labels] network),
    plain!("begin_time", TIME, [policy] begin => Begin?),
    plain!("deadline", TIME, [policy] deadline => Deadline),
    plain!("requeue", CHOICE, [policy] requeue => Requeue?),
    plain!("mail_type", MAIL_EVENTS, [policy] mail => MailType),
    plain!("mail_user", LABEL, [policy] mail_user => MailUser),
    plain!("work_dir", FOLDER, [process] work_dir => WorkDir),
    plain!("std_in", PATH, [process] stdin => Stdin),
    plain!("std_out", PATH, [process] stdout => Stdout),
    plain!("std_err", PATH, [process] stderr => Stderr),
    plain!("num_tasks", COUNT, [demand] shape.tasks => Tasks?),
    plain!("cpus_per_task", SHORT_COUNT, [demand] shape.cpus_per_task => CpusPerTask?),
    plain!("ntasks_per_node", SHORT_COUNT, [demand] shape.tasks_per_node => TasksPerNode?),
    plain!("ntasks_per_socket", SHORT_COUNT, [demand] shape.tasks_per_socket),
    plain!("ntasks_per_core", SHORT_COUNT, [demand] shape.tasks_per_core),
    plain!("ntasks_per_gpu ntasks_per_tres", SHORT_COUNT, [demand] shape.tasks_per_gpu),
    plain!("sockets_per_node", SHORT_COUNT, [demand] shape.sockets_per_node => SocketsPerNode?),
    plain!("cores_per_socket", SHORT_COUNT, [demand] shape.cores_per_socket => CoresPerSocket?),
    plain!("threads_per_core", SHORT_COUNT, [demand] shape.threads_per_core => ThreadsPerCore?),
    plain!("pn_min_tmp_disk", SIZE, [demand] shape.tmp_disk => TmpDisk?),
    plain!("shared oversubscribe", SHARING, [demand] shape.sharing => Sharing),
    plain!("contiguous", SWITCH, [demand] shape.contiguous => Contiguous),
    plain!("req_nodes", LABEL, [demand] shape.required_nodes => RequiredNodes),
    plain!("exc_nodes", LABEL, [demand] shape.excluded_nodes => ExcludedNodes),
    plain!("features", LABEL, [demand] shape.constraint => Constraint),
    plain!("prefer", LABEL, [demand] shape.prefer => Prefer),
    plain!("batch_features", LABEL, [demand] shape.batch_constraint),
    plain!("licenses", LICENSES, [demand] shape.licenses => Licenses),
    tres!("tres_per_job", Per::Job, |_| None),
    tres!("tres_per_node gres", Per::Node, |job| Some(JobChange::GresPer(Per::Node, shape(job).gres.clone()))),
    tres!("tres_per_socket", Per::Socket, |_| None),
    tres!("tres_per_task", Per::Task, |_| None),
    Field {
        names: "script",
        get: |job| (PATH.show)(&job.script),
        set: |job, script| put(&mut job.script, script.bytes()),
        change: |_| None,
    },
    Field {
        names: "priority",
        get: |job| (COUNT.show)(&priority(job)),
        set: |job, priority| {
            let priority = priority.number(NO_VAL)?;
            job.hold = priority == Some(0);
            put(&mut job.spec.edit().demand.edit().priority, priority.filter(|&set| set > 0 && set < u32::MAX))
        },
        change: |job| priority(job).map(JobChange::Priority),
    },
    Field {
        names: "dependency",
        get: |job| text(job.dependency.as_ref().map(|asked| asked.to_string().replace("(unfulfilled)", "").replace("(failed)", ""))),
        set: |job, list| put(&mut job.dependency, list.text().map(|list| Dependency::parse(&list)).transpose()?),
        change: |job| job.dependency.clone().map(JobChange::Dependency),
    },
    Field {
        names: "array_inx",
        get: |job| text(job.array.as_ref().map(|array| match array.throttle {
            Some(most) => format!("{}%{most}", array.tasks),
            None => array.tasks.to_string(),
        })),
        set: |job, indices| put(&mut job.array, values::array(&indices.text().unwrap_or_default())?),
        change: |_| None,
    },
    Field {
        names: "min_nodes",
        get: |job| (COUNT.show)(&shape(job).nodes.as_ref().and_then(IndexSet::first)),
        set: |job, least| {
            let most = shape(job).nodes.as_ref().and_then(IndexSet::last).unwrap_or(0);
            put(&mut edit(job).nodes, least.count(NO_VAL)?.map(|least| (least..=most.max(least)).into()))
        },
        change: |job| shape(job).nodes.clone().map(JobChange::Nodes),
    },
    Field {
        names: "max_nodes",
        get: |job| (COUNT.show)(&shape(job).nodes.as_ref().and_then(IndexSet::last)),
        set: |job, most| {
            let least = shape(job).nodes.as_ref().and_then(IndexSet::first);
            let most = most.count(NO_VAL)?.or(least);
            put(&mut edit(job).nodes, most.map(|most| (least.unwrap_or(1).min(most)..=most).into()))
        },
        change: |job| shape(job).nodes.clone().map(JobChange::Nodes),
    },
    Field {
        names: "min_cpus",
        get: |job| (COUNT.show)(&least_cpus(job)),
        set: |job, count| put(&mut edit(job).min_cpus, count.count(NO_VAL)?),
        change: |job| shape(job).min_cpus.map(JobChange::Cpus),
    },
    Field {
        names: "pn_min_cpus",
        get: |job| (SHORT_COUNT.show)(&shape(job).min_cpus_per_node.or(shape(job).cpus_per_task)),
        set: |job, count| put(&mut edit(job).min_cpus_per_node, count.count(NO_VAL16)?),
        change: |job| shape(job).min_cpus_per_node.map(JobChange::MinCpusPerNode),
    },
    Field {
        names: "pn_min_memory",
        get: |job| match shape(job).memory {
            Some(Memory::PerNode(size)) => size.0.cast_signed().into(),
            Some(Memory::PerCpu(size)) => Scalar::Float(MEM_PER_CPU + size.0 as f64),
            _ => Scalar::Float(NO_VAL64),
        },
        set: |job, size| match size.float()?.filter(|size| (MEM_PER_CPU..NO_VAL64).contains(size)) {
            Some(_) => Err(size.bad("a float cannot hold slurm.MEM_PER_CPU and a size; set min_mem_per_cpu")),
            None => put(&mut edit(job).memory, (SIZE.read)(size)?.map(Memory::PerNode)),
        },
        change: memory_change,
    },
    Field {
        names: "min_mem_per_node",
        get: |job| memory(shape(job).memory, Memory::PerNode),
        set: |job, size| set_memory(job, Memory::PerNode, (SIZE.read)(size)?),
        change: memory_change,
    },
    Field {
        names: "min_mem_per_cpu",
        get: |job| memory(shape(job).memory, Memory::PerCpu),
        set: |job, size| set_memory(job, Memory::PerCpu, (SIZE.read)(size)?),
        change: memory_change,
    },
    Field {
        names: "mem_per_tres",
        get: |job| per_gpu(memory(shape(job).memory, Memory::PerGpu).text()),
        set: |job, size| set_memory(job, Memory::PerGpu, read_per_gpu(size)?.map(|size| Mebibytes(size.into()))),
        change: memory_change,
    },
    Field {
        names: "cpus_per_tres",
        get: |job| per_gpu(shape(job).cpus_per_gpu),
        set: |job, count| put(&mut edit(job).cpus_per_gpu, read_per_gpu(count)?),
        change: |_| None,
    },
    Field {
        names: "core_spec",
        get: |job| if let Some(Specialized::Cores(count)) = shape(job).specialized { count.into() } else { Scalar::Nil },
        set: |job, count| put(&mut edit(job).specialized, count.number(NO_VAL16)?.map(Specialized::Cores)),
        change: |job| Some(JobChange::Specialized(shape(job).specialized)),
    },
    Field {
        names: "segment_size",
        get: |job| shape(job).segment.unwrap_or(0).into(),
        set: |job, size| put(&mut edit(job).segment, size.count(NO_VAL16)?),
        change: |_| None,
    },
    Field {
        names: "req_switch",
        get: |job| (COUNT.show)(&shape(job).switches.map(|switches| switches.count)),
        set: |job, count| {
            let max_wait = shape(job).switches.and_then(|switches| switches.max_wait);
            put(&mut edit(job).switches, count.count(NO_VAL)?.map(|count| Switches { count, max_wait }))
        },
        change: |job| Some(JobChange::Switches(shape(job).switches)),
    },
    Field {
        names: "wait4switch",
        get: |job| shape(job).switches.and_then(|switches| switches.max_wait).map_or(NO_VAL, |wait| wait.0.cast_signed()).into(),
        set: |job, seconds| {
            let max_wait = seconds.number(NO_VAL)?.map(|seconds| Seconds(seconds.into()));
            let switches = shape(job).switches.map(|switches| Switches { max_wait, ..switches });
            put(&mut edit(job).switches, switches)
        },
        change: |job| Some(JobChange::Switches(shape(job).switches)),
    },
    Field {
        names: "reboot",
        get: |job| (CHOICE.show)(&job.spec.policy.reboot.then_some(true)),
        set: |job, wanted| {
            let reboot = (SWITCH.read)(wanted)?;
            // A node is rebooted only for a job that has all of it.
            edit(job).sharing = reboot.then_some(Sharing::Exclusive).or(shape(job).sharing);
            put(&mut job.spec.edit().policy.edit().reboot, reboot)
        },
        change: |_| None,
    },
    Field { names: "bitflags", get: flags, set: set_flags, change: |_| None },
];

pub fn field(name: &str) -> Option<&'static Field> {
    static BY_NAME: LazyLock<HashMap<&str, &Field>> = LazyLock::new(|| {
        FIELDS.iter().flat_map(|field| field.names.split(' ').map(move |name| (name, field))).collect()
    });
    BY_NAME.get(name).copied()
}

fn put<T>(field: &mut T, value: T) -> Result<(), BadValue> {
    *field = value;
    Ok(())
}

fn shape(job: &Submission) -> &Shape {
    &job.spec.demand.shape
}

fn edit(job: &mut Submission) -> &mut Shape {
    &mut job.spec.edit().demand.edit().shape
}

fn priority(job: &Submission) -> Option<u32> {
    job.hold.then_some(0).or(job.spec.demand.priority)
}

/// A submit always has a number here, and an update, which has no folder, only if it sets one.
fn least_cpus(job: &Submission) -> Option<u32> {
    let shape = shape(job);
    let nodes = shape.nodes.as_ref().and_then(IndexSet::first).unwrap_or(1);
    let tasks = shape.tasks.unwrap_or(nodes.saturating_mul(shape.tasks_per_node.unwrap_or(1)));
    let implied = tasks.saturating_mul(shape.cpus_per_task.or(shape.cpus_per_gpu).unwrap_or(1));
    shape.min_cpus.or((!job.spec.process.work_dir.is_empty()).then_some(implied))
}

/// The size, if the request is of that kind.
pub fn memory(request: Option<Memory>, kind: fn(Mebibytes) -> Memory) -> Scalar {
    match request {
        Some(Memory::PerNode(size) | Memory::PerCpu(size) | Memory::PerGpu(size)) if request == Some(kind(size)) => {
            size.0.cast_signed().into()
        }
        _ => Scalar::Nil,
    }
}

/// Unsetting one kind leaves a request of another kind alone.
fn set_memory(job: &mut Submission, kind: fn(Mebibytes) -> Memory, size: Option<Mebibytes>) -> Result<(), BadValue> {
    let other = shape(job).memory.filter(|&present| matches!(memory(Some(present), kind), Scalar::Nil));
    put(&mut edit(job).memory, size.map(kind).or(other))
}

fn memory_change(job: &Submission) -> Option<JobChange> {
    shape(job).memory.map(JobChange::Memory)
}

fn per_gpu(amount: Option<impl std::fmt::Display>) -> Scalar {
    text(amount.map(|amount| format!("gres/gpu:{amount}")))
}

fn read_per_gpu(value: &Scalar) -> Result<Option<u32>, BadValue> {
    value.text().map(|text| values::count(text.rsplit([':', '=']).next().unwrap_or_default())).transpose()
}

fn tres(job: &Submission, per: Per) -> Scalar {
    let sign = if per == Per::Task { '=' } else { ':' };
    let spelled = |GresRequest { name, kind, count, .. }: &GresRequest| match kind {
        Some(kind) => format!("gres/{name}:{kind}{sign}{count}"),
        None => format!("gres/{name}{sign}{count}"),
    };
    let cpus = shape(job).cpus_per_task.filter(|_| per == Per::Task).map(|count| format!("cpu={count}"));
    list(cpus.into_iter().chain(shape(job).gres.iter().filter(|request| request.per == per).map(spelled)))
}

fn set_tres(job: &mut Submission, per: Per, list: &Scalar) -> Result<(), BadValue> {
    let (mut requests, shape) = (values::gres(&list.text().unwrap_or_default(), per)?, edit(job));
    for cpus in requests.extract_if(.., |request| per == Per::Task && request.name == "cpu") {
        shape.cpus_per_task = u32::try_from(cpus.count).ok();
    }
    shape.gres.retain(|request| request.per != per);
    shape.gres.extend(requests);
    Ok(())
}

fn flags(job: &Submission) -> Scalar {
    let (shape, kill) = (shape(job), job.spec.policy.kill_on_invalid_dependency);
    let own = [
        (KILL_INV_DEP, kill == Some(true)),
        (NO_KILL_INV_DEP, kill == Some(false)),
        (SPREAD_JOB, shape.spread),
        (USE_MIN_NODES, shape.use_min_nodes),
    ];
    let gres = GRES_FLAGS.map(|(_, bit, word)| (bit, shape.gres_flags.iter().any(|flag| *flag == word)));
    own.into_iter().chain(gres).filter(|(_, on)| *on).map(|(bit, _)| bit).sum::<i64>().into()
}

fn set_flags(job: &mut Submission, bits: &Scalar) -> Result<(), BadValue> {
    let bits = bits.float()?.unwrap_or(0.0) as i64;
    let has = |bit: i64| bits & bit != 0;
    job.spec.edit().policy.edit().kill_on_invalid_dependency =
        has(KILL_INV_DEP | NO_KILL_INV_DEP).then(|| has(KILL_INV_DEP));
    let shape = edit(job);
    (shape.spread, shape.use_min_nodes) = (has(SPREAD_JOB), has(USE_MIN_NODES));
    put(&mut shape.gres_flags, GRES_FLAGS.iter().filter(|row| has(row.1)).map(|row| row.2.into()).collect())
}
