//! Options for the nodes, CPUs, memory, generic resources and licenses that a job needs.

use std::collections::BTreeSet;

use drover_commands::options::Value;
use drover_commands::values::{self, choice, count, label};
use drover_model::shape::{GresRequest, Memory, Per, Sharing, Specialized};
use drover_model::{BadValue, Code, IndexSet, LazyTable, Mebibytes, Seconds, hostlist, lazy_table};

use super::{Row, Settings, set};

const NUMERIC: &str = "Invalid numeric value";
const GRES: &str = Code::BadGres.phrase();
const HOSTS: &str = "Invalid node list specified";

pub static ROWS: LazyTable<Row> = lazy_table![
    Row::value("nodes", "MIN[-MAX]", "the number of nodes", |job, counts| {
        set(&mut job.shape.nodes, values::node_counts(counts)?)
    })
    .short('N')
    .env("srun:SLURM_JOB_NUM_NODES srun:SLURM_NNODES"),
    Row::value("ntasks", "N", "the number of tasks", |job, tasks| set(&mut job.shape.tasks, count(tasks)?))
        .short('n')
        .env("srun:SLURM_NTASKS srun:SLURM_NPROCS")
        .complaint(NUMERIC),
    Row::value("cpus-per-task", "N", "CPUs for each task", |job, cpus| cpus_per_task(job, cpus))
        .short('c')
        .env("srun:SRUN_CPUS_PER_TASK srun:SLURM_CPUS_PER_TASK")
        .complaint(NUMERIC),
    Row::value("ntasks-per-node", "N", "tasks on each node", |job, tasks| {
        job.shape.tasks_per_gpu = None;
        set(&mut job.shape.tasks_per_node, count(tasks)?)
    })
    .alias("tasks-per-node")
    .env("srun:SLURM_NTASKS_PER_NODE")
    .complaint(NUMERIC),
    Row::value("ntasks-per-socket", "N", "the most tasks on a socket", |job, tasks| {
        set(&mut job.shape.tasks_per_socket, count(tasks)?)
    })
    .env("srun:SLURM_NTASKS_PER_SOCKET")
    .complaint(NUMERIC),
    Row::value("ntasks-per-core", "N", "the most tasks on a core", |job, tasks| {
        set(&mut job.shape.tasks_per_core, count(tasks)?)
    })
    .env("srun:SLURM_NTASKS_PER_CORE")
    .complaint(NUMERIC),
    Row::value("ntasks-per-gpu", "N", "tasks for each GPU", |job, tasks| {
        job.shape.tasks_per_node = None;
        set(&mut job.shape.tasks_per_gpu, count(tasks)?)
    })
    .env("srun:SLURM_NTASKS_PER_GPU")
    .complaint(NUMERIC),
    Row::value("mincpus", "N", "the fewest CPUs on each node", |job, cpus| {
        set(&mut job.shape.min_cpus_per_node, count(cpus)?)
    })
    .complaint(NUMERIC),
    Row::value("sockets-per-node", "N", "use nodes with this many sockets or more", |job, sockets| {
        set(&mut job.shape.sockets_per_node, at_least(sockets)?)
    })
    .complaint(NUMERIC),
    Row::value("cores-per-socket", "N", "use sockets with this many cores or more", |job, cores| {
        set(&mut job.shape.cores_per_socket, at_least(cores)?)
    })
    .complaint(NUMERIC),
    Row::value("threads-per-core", "N", "use this many threads of each core", |job, threads| {
        set(&mut job.shape.threads_per_core, at_least(threads)?)
    })
    .env("*_THREADS_PER_CORE")
    .complaint(NUMERIC),
    Row::value("extra-node-info", "S[:C[:T]]", "the three options above in one", node_layout)
        .short('B')
        .complaint(NUMERIC),
    Row::value("mem", "SIZE", "memory on each node; 0 is all of it", |job, size| {
        set(&mut job.shape.memory, Memory::PerNode(Mebibytes::parse(size)?))
    })
    .env("*_MEM_PER_NODE"),
    Row::value("mem-per-cpu", "SIZE", "memory for each CPU", |job, size| {
        set(&mut job.shape.memory, Memory::PerCpu(Mebibytes::parse(size)?))
    })
    .env("*_MEM_PER_CPU"),
    Row::value("mem-per-gpu", "SIZE", "memory for each GPU", |job, size| {
        set(&mut job.shape.memory, Memory::PerGpu(Mebibytes::parse(size)?))
    })
    .env("*_MEM_PER_GPU"),
    Row::value("tmp", "SIZE", "use nodes with this much temporary disk", |job, size| {
        set(&mut job.shape.tmp_disk, Mebibytes::parse(size)?)
    }),
    Row::value("gres", "NAME[:TYPE][:N]", "generic resources on each node", gres_per_node)
        .env("*_GRES")
        .complaint(GRES),
    Row::value("gpus", "[TYPE:]N", "GPUs in all", |job, list| gpus(job, list, Per::Job))
        .short('G')
        .env("*_GPUS")
        .complaint(GRES),
    Row::value("gpus-per-node", "[TYPE:]N", "GPUs on each node", |job, list| {
        job.variables.insert(GPUS_PER_NODE, list.to_string());
        gpus(job, list, Per::Node)
    })
    .env("*_GPUS_PER_NODE")
    .complaint(GRES),
    Row::value("gpus-per-socket", "[TYPE:]N", "GPUs on each socket", |job, list| gpus(job, list, Per::Socket))
        .complaint(GRES),
    Row::value("gpus-per-task", "[TYPE:]N", "GPUs for each task", |job, list| gpus(job, list, Per::Task))
        .env("*_GPUS_PER_TASK")
        .complaint(GRES),
    Row::value("cpus-per-gpu", "N", "CPUs for each GPU", |job, cpus| {
        job.shape.cpus_per_task = None;
        set(&mut job.shape.cpus_per_gpu, count(cpus)?)
    })
    .env("*_CPUS_PER_GPU")
    .complaint(NUMERIC),
    Row::value("tres-per-task", "LIST", "resources for each task, such as cpu=4,gres/gpu=1", tres_per_task)
        .env("*_TRES_PER_TASK")
        .complaint("Invalid Trackable RESource (TRES) specification"),
    Row::value("gres-flags", "FLAGS", "how generic resources bind to CPUs and tasks", |job, list| {
        let known = GRES_FLAGS.map(|flag| (flag, flag));
        let flags = list.items().map(|flag| choice(flag, &known).map(Into::into));
        set(&mut job.shape.gres_flags, flags.collect::<Result<Vec<_>, _>>()?)
    })
    .env("*_GRES_FLAGS"),
    Row::value("licenses", "NAME[:N]", "licenses to hold", |job, list| {
        set(&mut job.shape.licenses, values::licenses(list)?)
    })
    .short('L')
    .complaint(Code::BadLicense.phrase()),
    Row::value("constraint", "FEATURES", "use nodes with these features", |job, features| {
        set(&mut job.shape.constraint, label(features))
    })
    .short('C')
    .env("*_CONSTRAINT"),
    Row::value("prefer", "FEATURES", "try these features first", |job, features| {
        set(&mut job.shape.prefer, label(features))
    }),
    Row::value("batch", "FEATURES", "run the script on a node with these features", |job, features| {
        set(&mut job.shape.batch_constraint, label(features))
    })
    .only("sbatch")
    .env("*_BATCH"),
    Row::value("nodelist", "HOSTS", "use these nodes", |job, hosts| {
        set(&mut job.shape.required_nodes, values::host_list(hosts)?)
    })
    .short('w')
    .complaint(HOSTS),
    Row::value("nodefile", "FILE", "use the nodes in this file", |job, path| {
        set(&mut job.shape.required_nodes, Some(values::host_file(path)?))
    })
    .short('F'),
    Row::value("exclude", "HOSTS", "avoid these nodes", |job, hosts| {
        set(&mut job.shape.excluded_nodes, values::avoided_hosts(hosts)?)
    })
    .short('x')
    .complaint(HOSTS),
    Row::optional("exclusive", "user|mcs|topo", "share no node with other jobs", |job, scope| {
        set(&mut job.shape.sharing, scope.map_or(Ok(Some(Sharing::Exclusive)), |scope| exclusive(scope))?)
    })
    .only("sbatch salloc")
    .env("*_EXCLUSIVE"),
    Row::flag("oversubscribe", "let other jobs use the same CPUs", |job| {
        job.shape.sharing = Some(Sharing::Oversubscribe)
    })
    .short('s'),
    Row::flag("overcommit", "allow more tasks than CPUs", |job| job.shape.overcommit = true)
        .short('O')
        .env("*_OVERCOMMIT"),
    Row::flag("contiguous", "use consecutive nodes", |job| job.shape.contiguous = true),
    Row::flag("spread-job", "use as many nodes as possible", |job| job.shape.spread = true).env("*_SPREAD_JOB"),
    Row::flag("use-min-nodes", "prefer the low end of a range of nodes", |job| job.shape.use_min_nodes = true)
        .env("*_USE_MIN_NODES"),
    Row::value("distribution", "METHOD", "deal tasks out by block, cyclic, plane=N or arbitrary", |job, method| {
        set(&mut job.shape.distribution, values::distribution(method)?)
    })
    .short('m')
    .env("sbatch:SBATCH_DISTRIBUTION srun:SLURM_DISTRIBUTION"),
    Row::value("core-spec", "N", "leave cores of each node to the system", |job, cores| {
        set(&mut job.shape.specialized, Specialized::Cores(cores.number()?))
    })
    .short('S')
    .env("*_CORE_SPEC")
    .complaint(NUMERIC),
    Row::value("thread-spec", "N", "leave threads of each node to the system", |job, threads| {
        set(&mut job.shape.specialized, Specialized::Threads(threads.number()?))
    })
    .env("*_THREAD_SPEC")
    .complaint(NUMERIC),
    Row::value("switches", "N[@TIME]", "span at most this many leaf switches", |job, switches| {
        set(&mut job.shape.switches, values::switches(switches)?)
    })
    .env("*_REQ_SWITCH")
    .complaint(NUMERIC),
    Row::value("switch-wait", "TIME", "wait this long for so few switches", |job, time| {
        set(&mut job.switch_wait, Seconds::parse(time)?)
    })
    .env("*_WAIT4SWITCH"),
    Row::value("segment", "N", "keep groups of this many nodes in one block", |job, nodes| {
        set(&mut job.shape.segment, count(nodes)?)
    })
    .env("sbatch:SBATCH_SEGMENT_SIZE salloc:SALLOC_SEGMENT_SIZE srun:SRUN_SEGMENT_SIZE")
    .complaint(NUMERIC),
];

/// The last two ask for what holds anyway: tasks may share a GPU, and each may open all those of its step.
const GRES_FLAGS: [&str; 5] =
    ["enforce-binding", "disable-binding", "one-task-per-sharing", "multiple-tasks-per-sharing", "allow-task-sharing"];

/// The job's record does not tell `--gpus-per-node` from `--gres`, so the node cannot set this.
const GPUS_PER_NODE: &str = "SLURM_GPUS_PER_NODE";

impl Settings {
    /// Without a task count, a layout on a known number of nodes asks for a task on each of its threads.
    /// For a launch, only one that has all three levels does.
    pub(super) fn count_tasks_from_layout(&mut self) {
        let shape = &mut self.shape;
        let counts = [shape.tasks, shape.tasks_per_node, shape.tasks_per_gpu];
        let levels = [shape.sockets_per_node, shape.cores_per_socket, shape.threads_per_core];
        let threads = levels.into_iter().flatten().fold(1, u32::saturating_mul);
        let is_enough = !self.launches || levels.iter().all(Option::is_some);
        if threads > 1 && is_enough && counts.iter().all(Option::is_none) {
            let named = || {
                u32::try_from(
                    hostlist::expand(shape.required_nodes.as_deref()?).ok()?.into_iter().collect::<BTreeSet<_>>().len(),
                )
                .ok()
            };
            let nodes = shape.nodes.as_ref().map_or_else(|| named().or(self.whole_layout.then_some(1)), IndexSet::only);
            shape.tasks = nodes.map(|nodes| nodes.saturating_mul(threads));
        }
    }
}

fn cpus_per_task(job: &mut Settings, cpus: &str) -> Result<(), BadValue> {
    job.shape.cpus_per_gpu = None;
    set(&mut job.shape.cpus_per_task, count(cpus)?)
}

/// `*` asks for nothing, and of a range only the low end counts.
fn at_least(text: &str) -> Result<Option<u32>, BadValue> {
    text.split('-').next().filter(|least| *least != "*").map(count).transpose()
}

fn node_layout(job: &mut Settings, layout: &Value) -> Result<(), BadValue> {
    job.whole_layout = true;
    let shape = &mut job.shape;
    let levels = [&mut shape.sockets_per_node, &mut shape.cores_per_socket, &mut shape.threads_per_core];
    levels.into_iter().zip(layout.splitn(3, ':')).try_for_each(|(level, least)| set(level, at_least(least)?))
}

pub(super) fn exclusive(scope: &str) -> Result<Option<Sharing>, BadValue> {
    let scopes = [
        ("user", Sharing::ExclusiveUser),
        ("mcs", Sharing::ExclusiveMcs),
        ("topo", Sharing::ExclusiveTopology),
        ("exclusive", Sharing::Exclusive),
    ];
    let wanted = || if scope.is_empty() { Ok(true) } else { values::yes_or_no(scope) };
    let answered = || wanted().map(|wanted| wanted.then_some(Sharing::Exclusive));
    choice(scope, &scopes).map(Some).or_else(|bad| answered().map_err(|_| bad))
}

fn replace_gres(job: &mut Settings, new: Vec<GresRequest>, replaced: impl Fn(&GresRequest) -> bool) {
    job.tasks.no_gres = new.is_empty();
    job.shape.gres.retain(|old| !replaced(old));
    job.shape.gres.extend(new);
}

fn gpus(job: &mut Settings, list: &Value, per: Per) -> Result<(), BadValue> {
    let entries: Vec<_> = list.items().map(|entry| format!("gpu:{entry}")).collect();
    replace_gres(job, values::gres(&entries.join(","), per)?, |old| old.per == per && old.name == "gpu");
    Ok(())
}

/// Replaces an earlier `--gres`, and an earlier `--gpus-per-node` only if it asks for GPUs itself.
fn gres_per_node(job: &mut Settings, list: &Value) -> Result<(), BadValue> {
    let requests = values::gres(list, Per::Node)?;
    if requests.iter().any(|request| request.name == "gpu") {
        job.variables.remove(GPUS_PER_NODE);
    }
    let keep_gpus = job.variables.contains_key(GPUS_PER_NODE);
    replace_gres(job, requests, |old| old.per == Per::Node && !(keep_gpus && old.name == "gpu"));
    Ok(())
}

fn tres_per_task(job: &mut Settings, list: &Value) -> Result<(), BadValue> {
    let (cpus, requests) = values::per_task(list)?;
    if cpus.is_some() {
        (job.shape.cpus_per_task, job.shape.cpus_per_gpu) = (cpus, None);
    }
    let names: Vec<_> = requests.iter().map(|request| request.name.clone()).collect();
    job.shape.gres.retain(|old| old.per != Per::Task || !names.contains(&old.name));
    job.shape.gres.extend(requests);
    Ok(())
}
