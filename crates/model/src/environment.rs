//! The variables that tell a job who, where and what it is.

use std::borrow::Borrow;
use std::fmt::Display;

use itertools::Itertools;

use crate::allocation::{Allocation, Share};
use crate::job::Job;
use crate::shape::{Dealing, GresRequest, Memory, Per, Shape, Sharing};
use crate::{IndexSet, Seconds, StepId, mpi};

/// The end time that a job without a limit is told.
const A_YEAR: Seconds = Seconds(365 * 24 * 60 * 60);

/// What each vendor's runtime reads to learn which GPUs it may use.
pub const VISIBLE_DEVICES: [&str; 4] = [CUDA, OPENCL, ROCR, LEVEL_ZERO];
pub const CUDA: &str = "CUDA_VISIBLE_DEVICES";
pub const OPENCL: &str = "GPU_DEVICE_ORDINAL";
pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
pub const LEVEL_ZERO: &str = "ZE_AFFINITY_MASK";

/// These make `mpirun` start its daemons through `srun`. A user's own choice stands.
const LAUNCHER_DEFAULTS: [(&str, &str); 6] = [
    ("HYDRA_BOOTSTRAP", "slurm"),
    ("HYDRA_LAUNCHER_EXTRA_ARGS", "--external-launcher"),
    ("I_MPI_HYDRA_BOOTSTRAP", "slurm"),
    ("I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "--external-launcher"),
    ("OMPI_MCA_plm_slurm_args", "--external-launcher"),
    ("PRTE_MCA_plm_slurm_args", "--external-launcher"),
];

/// How the names of the variables that describe a job or a step go on after `SLURM_`.
#[rustfmt::skip]
const DESCRIBING: &[&str] = &[
    "ARRAY_", "CPUS_", "CPU_BIND", "DIST", "GPUS", "GTIDS", "HET_", "JOB", "LAUNCH_NODE_", "LOCALID", "MEM_PER_",
    "NETWORK", "NNODES", "NODE", "NPROCS", "NTASKS", "OVERCOMMIT", "PACK_SIZE", "PMI", "PRIO_PROCESS", "PROCID", "PTY_",
    "RESTART_COUNT", "SHARDS_", "SRUN_COMM_", "STEP", "TASK_PID", "TASKS_PER_NODE", "THREADS_PER_CORE", "TOPOLOGY_",
    "TRES_PER_TASK", "UMASK",
];

/// Whether a variable that is set inside a job tells of that job, and so is wrong for one submitted from there.
pub fn describes_a_job(name: &[u8]) -> bool {
    match name.strip_prefix(b"SLURM_") {
        Some(rest) => DESCRIBING.iter().any(|start| rest.starts_with(start.as_bytes())),
        None => {
            VISIBLE_DEVICES.iter().any(|other| other.as_bytes() == name)
                || mpi::VARIABLES.iter().any(|start| name.starts_with(start.as_bytes()))
        }
    }
}

/// The part of a `NAME=value` entry before the sign.
pub fn name_of(entry: &[u8]) -> &[u8] {
    entry.split(|&byte| byte == b'=').next().unwrap_or(entry)
}

/// The name and the value of an entry that has the sign.
pub fn assignment(entry: &[u8]) -> Option<(&[u8], &[u8])> {
    let name = name_of(entry);
    Some((name, entry.get(name.len() + 1..)?))
}

/// Changes to the environment that a job's processes inherit.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// `None` takes the variable away.
    changes: Vec<(&'static str, Option<String>)>,
    defaults: Vec<(&'static str, &'static str)>,
}

impl Variables {
    /// What every process of a started job is told, on whichever host it runs.
    pub fn of_job(job: &Job, cluster: &str) -> Variables {
        let mut variables = Variables { changes: Vec::with_capacity(64), defaults: LAUNCHER_DEFAULTS.to_vec() };
        variables.set("SLURM_CLUSTER_NAME", cluster);
        variables.add_identity(job);
        let shape = &job.spec.demand.shape;
        let widening = job.allocation().map_or(1, |given| given.widening(shape));
        variables.add_request(shape);
        variables.add_counts(shape, shape.cpus_per_task.map(|count| count.saturating_mul(widening)));
        if let Some(run) = &job.run {
            variables.set("SLURM_JOB_START_TIME", run.started_at.seconds());
            variables.set("SLURM_JOB_END_TIME", job.expires_at().unwrap_or(run.started_at + A_YEAR).seconds());
            variables.add_allocation(&run.allocation, shape);
        }
        variables
    }

    /// `salloc` counts the tasks of all components, if each has a count.
    pub fn count_tasks_of_all(&mut self, components: &[Job]) {
        if components.len() < 2 {
            return;
        }
        let tasks = |job: &Job| task_count(job.allocation()?, &job.spec.demand.shape).map(u64::from);
        let total: Option<u64> = components.iter().map(tasks).sum();
        let names = ["SLURM_NTASKS", "SLURM_NPROCS"];
        self.changes.retain(|(name, _)| !names.contains(name));
        self.changes.extend(names.map(|name| (name, total.map(|total| total.to_string()))));
    }

    /// What a batch script is told, but for the ids of its one task.
    pub fn of_batch_script(job: &Job, cluster: &str, node: &str) -> Variables {
        let mut variables = Variables::of_job(job, cluster);
        if let Some(share) = job.allocation().and_then(|given| given.shares.get(given.batch_share as usize)) {
            variables.add_share(share, "SLURM_JOB_GPUS");
        }
        variables.set("ENVIRONMENT", "BATCH");
        variables.set("HOSTNAME", node);
        variables.set("SLURMD_NODENAME", node);
        variables.set("SLURM_NODEID", 0);
        variables.set("SLURM_GTIDS", 0);
        variables.set("SLURM_PRIO_PROCESS", job.spec.process.niceness);
        variables
    }

    /// The counts that a step asks for, but for the CPUs of a task.
    pub fn of_step_request(shape: &Shape) -> Variables {
        let mut variables = Variables::default();
        variables.add_counts(shape, None);
        variables
    }

    /// What all of a step's tasks on one node are told, beyond what `srun` tells them.
    pub fn of_step_share(step: StepId, share: &Share, node: &str) -> Variables {
        let mut variables = Variables::default();
        ["SLURM_GPUS_ON_NODE", "SLURM_SHARDS_ON_NODE", "SLURM_STEP_GPUS"]
            .into_iter()
            .for_each(|name| variables.withhold(name));
        variables.add_share(share, if step == StepId::Interactive { "SLURM_JOB_GPUS" } else { "SLURM_STEP_GPUS" });
        variables.set("SLURMD_NODENAME", node);
        variables
    }

    /// Like a stored environment, with a bare name for each variable that is withheld.
    pub fn changes(&self) -> Vec<u8> {
        let entries = self.changes.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={value}\0"),
            None => format!("{name}\0"),
        });
        entries.collect::<String>().into_bytes()
    }

    pub fn set(&mut self, name: &'static str, value: impl Display) {
        self.changes.push((name, Some(value.to_string())));
    }

    /// Keeps the variable from being inherited. A value that is set here still counts.
    pub fn withhold(&mut self, name: &'static str) {
        self.changes.push((name, None));
    }

    #[cfg(test)]
    fn get(&self, name: &str) -> Option<&str> {
        self.changes.iter().find_map(|(known, value)| value.as_deref().filter(|_| *known == name))
    }

    /// The whole environment, in its stored form. If `inherited` comes from inside a job, what describes that job goes.
    pub fn over<'a>(&self, inherited: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let inherited: Vec<_> = inherited.map(|entry| (name_of(entry), entry)).collect();
        let inherits = |wanted: &str| inherited.iter().any(|(name, _)| *name == wanted.as_bytes());
        let nested = inherits("SLURM_JOB_ID");
        let mut environment = Vec::with_capacity(4096);
        let mut push = |parts: &[&[u8]]| parts.iter().for_each(|part| environment.extend_from_slice(part));
        for (name, entry) in &inherited {
            let changed = self.changes.iter().any(|(own, _)| own.as_bytes() == *name);
            if !(changed || nested && describes_a_job(name)) {
                push(&[entry, b"\0"]);
            }
        }
        let set = self.changes.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
        for (name, value) in set.chain(self.defaults.iter().copied().filter(|(name, _)| !inherits(name))) {
            // A zero byte in a name that the user chose would start an entry of its own.
            push(&[name.as_bytes(), b"=", value.split('\0').next().unwrap_or(value).as_bytes(), b"\0"]);
        }
        environment
    }

    fn set_some(&mut self, name: &'static str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.set(name, value);
        }
    }

    fn add_identity(&mut self, job: &Job) {
        let demand = &job.spec.demand;
        self.set("SLURM_JOB_ID", job.id);
        self.set("SLURM_JOBID", job.id);
        self.set("SLURM_JOB_SLUID", job.run_id().sluid());
        self.set("SLURM_JOB_NAME", &job.spec.name);
        self.set("SLURM_JOB_USER", &job.owner.user);
        self.set("SLURM_JOB_UID", job.owner.uid);
        self.set("SLURM_JOB_GID", job.owner.gid);
        self.set("SLURM_JOB_QOS", demand.qos.as_deref().unwrap_or("normal"));
        self.set_some("SLURM_JOB_ACCOUNT", demand.account.as_ref());
        self.set_some("SLURM_JOB_DEPENDENCY", job.dependency.as_deref());
        self.set_some("SLURM_NETWORK", job.spec.labels.network.as_ref());
        self.set_some("SLURM_RESTART_COUNT", Some(job.attempt).filter(|&count| count > 0));
        if let Some(array) = &job.array {
            self.set("SLURM_ARRAY_JOB_ID", array.id);
            self.set_some("SLURM_ARRAY_TASK_ID", job.task());
            self.set("SLURM_ARRAY_TASK_COUNT", array.extent.count);
            self.set("SLURM_ARRAY_TASK_MIN", array.extent.min);
            self.set("SLURM_ARRAY_TASK_MAX", array.extent.max);
            self.set("SLURM_ARRAY_TASK_STEP", array.extent.step);
        }
    }

    fn add_request(&mut self, shape: &Shape) {
        self.set_some("SLURM_JOB_SEGMENT_SIZE", shape.segment);
        self.set_some("SLURM_OVERCOMMIT", shape.overcommit.then_some(1));
        self.set_some("SLURM_JOB_LICENSES", shape.licenses.as_ref().map(|licenses| &licenses.text));
        if let Some(distribution) = &shape.distribution {
            if let Some(Dealing::Plane(size)) = distribution.nodes {
                self.set("SLURM_DISTRIBUTION", "plane");
                self.set("SLURM_DIST_PLANESIZE", size);
            } else {
                self.set("SLURM_DISTRIBUTION", &distribution.text);
            }
        }
        let exclusive = match shape.sharing {
            None | Some(Sharing::Oversubscribe) => "NO",
            Some(Sharing::Exclusive) => "NODE",
            Some(Sharing::ExclusiveUser) => "USER",
            Some(Sharing::ExclusiveMcs) => "MCS",
            Some(Sharing::ExclusiveTopology) => "TOPO",
        };
        self.set("SLURM_JOB_EXCLUSIVE", exclusive);
        self.set("SLURM_JOB_OVERSUBSCRIBE", if shape.sharing == Some(Sharing::Oversubscribe) { "YES" } else { "NO" });
    }

    /// `cpus_per_task` is more than the shape's where `MaxMemPerCPU` has widened the tasks.
    fn add_counts(&mut self, shape: &Shape, cpus_per_task: Option<u32>) {
        for (name, count) in [
            ("SLURM_CPUS_PER_TASK", cpus_per_task),
            ("SLURM_CPUS_PER_GPU", shape.cpus_per_gpu),
            ("SLURM_NTASKS_PER_NODE", shape.tasks_per_node),
            ("SLURM_NTASKS_PER_SOCKET", shape.tasks_per_socket),
            ("SLURM_NTASKS_PER_CORE", shape.tasks_per_core),
            ("SLURM_NTASKS_PER_GPU", shape.tasks_per_gpu),
            ("SLURM_THREADS_PER_CORE", shape.threads_per_core),
        ] {
            self.set_some(name, count);
        }

        let asked = |per: Per| shape.gres.iter().filter(move |request| request.per == per);
        let typed = |request: &GresRequest| match &request.kind {
            Some(kind) => format!("{kind}:{}", request.count),
            None => request.count.to_string(),
        };
        for (name, per) in [("SLURM_GPUS", Per::Job), ("SLURM_GPUS_PER_SOCKET", Per::Socket)] {
            self.set_some(name, listed(asked(per).filter(|request| request.name == "gpu").map(typed)));
        }
        let gres = asked(Per::Task).map(|request| {
            format!("gres/{}={}", [&request.name].into_iter().chain(&request.kind).format(":"), request.count)
        });
        let cpus = cpus_per_task.map(|count| format!("cpu={count}"));
        self.set_some("SLURM_TRES_PER_TASK", listed(cpus.into_iter().chain(gres)));
    }

    fn add_allocation(&mut self, given: &Allocation, shape: &Shape) {
        self.set("SLURM_JOB_PARTITION", &given.partition);
        self.set_some("SLURM_JOB_RESERVATION", given.reservation.as_ref());
        self.set("SLURM_JOB_NODELIST", &given.node_list);
        self.set("SLURM_NODELIST", &given.node_list);
        self.set("SLURM_JOB_NUM_NODES", given.shares.len());
        self.set("SLURM_NNODES", given.shares.len());
        self.set("SLURM_JOB_CPUS_PER_NODE", repeated(given.shares.iter().map(Share::working_cpus)));

        if let Some(count) = task_count(given, shape) {
            self.set("SLURM_NTASKS", count);
            self.set("SLURM_NPROCS", count);
            self.set("SLURM_TASKS_PER_NODE", repeated(given.shares.iter().map(|share| share.tasks)));
        } else {
            // `mpirun` takes this for its slots, so without a task count it is as many as fit.
            let width = shape.cpus_per_task.unwrap_or(1).saturating_mul(given.widening(shape)).max(1);
            let fitting = given.shares.iter().map(|share| (share.working_cpus() / width).max(1));
            self.set("SLURM_TASKS_PER_NODE", repeated(fitting));
        }

        match given.memory {
            Some(Memory::PerNode(size)) if size.0 > 0 => self.set("SLURM_MEM_PER_NODE", size.0),
            Some(Memory::PerCpu(size)) if size.0 > 0 => self.set("SLURM_MEM_PER_CPU", size.0),
            // Of a default, a step with fewer GPUs would get only a part.
            Some(Memory::PerGpu(size)) if size.0 > 0 && shape.memory == given.memory => {
                self.set("SLURM_MEM_PER_GPU", size.0)
            }
            _ => {}
        }
    }

    /// `gpus` is the variable that lists its GPUs for Slurm's sake.
    fn add_share(&mut self, share: &Share, gpus: &'static str) {
        self.set("SLURM_CPUS_ON_NODE", share.working_cpus());
        let held = |name| share.gres.iter().filter(|gres| gres.name == name).map(|gres| gres.count).sum1::<u64>();
        self.set_some("SLURM_SHARDS_ON_NODE", held("shard"));
        self.set_some("SLURM_GPUS_ON_NODE", held("gpu").or(held("shard").map(|_| 1)));
        if let Some(devices) = listed(visible_devices(share).iter()) {
            VISIBLE_DEVICES.into_iter().chain([gpus]).for_each(|name| self.set(name, &devices));
        }
    }
}

/// `None` unless the request counts its tasks in some way.
fn task_count(given: &Allocation, shape: &Shape) -> Option<u32> {
    let counts = [shape.tasks, shape.tasks_per_node, shape.tasks_per_gpu];
    let is_counted = counts.iter().any(Option::is_some) || shape.gres.iter().any(|request| request.per == Per::Task);
    is_counted.then(|| given.shares.iter().map(|share| share.tasks).sum())
}

/// The GPUs that it has, whole or in part.
pub fn visible_devices(share: &Share) -> IndexSet {
    let held = share.gres.iter().filter(|gres| gres.name == "gpu" || gres.name == "shard");
    held.flat_map(|gres| gres.devices.iter()).collect()
}

/// What tells a heterogeneous job of each of its components, in the stored form. Nothing for any other job.
/// `PACK` is the older word for `HET`.
pub fn of_components(components: &[impl Borrow<Job>], cluster: &str) -> Vec<u8> {
    if components.len() < 2 {
        return Vec::new();
    }
    let mut stored = format!("SLURM_HET_SIZE={0}\0SLURM_PACK_SIZE={0}\0", components.len());
    for (offset, job) in components.iter().enumerate() {
        for (name, value) in Variables::of_job(job.borrow(), cluster).changes {
            if let Some(value) = value.filter(|value| describes_a_job(name.as_bytes()) && !value.contains('\0')) {
                stored += &format!("{name}_HET_GROUP_{offset}={value}\0{name}_PACK_GROUP_{offset}={value}\0");
            }
        }
    }
    stored.into_bytes()
}

fn listed(mut items: impl Iterator<Item: Display>) -> Option<String> {
    Some(items.join(",")).filter(|list| !list.is_empty())
}

/// `2(x3),1` for 2, 2, 2, 1.
pub fn repeated(counts: impl Iterator<Item = u32>) -> impl Display {
    counts.dedup_with_count().format_with(",", |(times, count), write| match times {
        1 => write(&count),
        _ => write(&format_args!("{count}(x{times})")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocation::GresShare;
    use crate::job::{Run, variables};
    use crate::{Bytes, JobId};

    fn job(shape: Shape, cpus: &[u32]) -> Job {
        let gpus = GresShare { name: "gpu".into(), kind: None, count: 2, devices: (1..=2).into() };
        let share = |&cpus| Share { cpus: (1..=cpus).into(), tasks: 1, gres: vec![gpus.clone()], ..Share::default() };
        let allocation = Allocation { shares: cpus.iter().map(share).collect(), ..Allocation::default() };
        let run = Run { allocation: allocation.into(), ..Run::default() };
        let mut job = Job { id: JobId(9), run: Some(Box::new(run)), ..Job::default() };
        job.spec.edit().demand.edit().shape = shape;
        job
    }

    fn environment(job: &Job, inherited: &[&str]) -> Vec<String> {
        let own = Variables::of_batch_script(job, "lab", "n1");
        let all = Bytes::from(own.over(inherited.iter().map(|entry| entry.as_bytes())));
        variables(&all).map(|entry| Bytes::from(entry).to_string()).collect()
    }

    #[test]
    fn counts_follow_the_shape() {
        let open =
            Variables::of_batch_script(&job(Shape { cpus_per_task: Some(2), ..Shape::default() }, &[8, 8, 2]), "", "");
        assert_eq!(open.get("SLURM_JOB_CPUS_PER_NODE"), Some("8(x2),2"));
        assert_eq!(open.get("SLURM_TASKS_PER_NODE"), Some("4(x2),1"));
        assert_eq!(open.get("SLURM_TRES_PER_TASK"), Some("cpu=2"));
        assert_eq!(open.get("CUDA_VISIBLE_DEVICES"), Some("1,2"));
        assert_eq!(open.get("SLURM_NTASKS"), None);
        let counted = Variables::of_job(&job(Shape { tasks_per_node: Some(1), ..Shape::default() }, &[8, 8]), "");
        assert_eq!(counted.get("SLURM_TASKS_PER_NODE"), Some("1(x2)"));
        assert_eq!(counted.get("SLURM_NTASKS"), Some("2"));
    }

    #[test]
    fn nothing_of_an_outer_job_is_inherited() {
        let job = job(Shape::default(), &[1]);
        let stale = ["SLURM_JOB_ID=3", "SLURM_NTASKS=64", "SLURM_ARRAY_TASK_ID=1", "SLURM_CPU_BIND=mask_cpu:0xF"];
        let kept = ["SLURM_TIME_FORMAT=%s", "HYDRA_BOOTSTRAP=ssh", "HOME=/home/alice"];
        let inner = environment(&job, &[&stale[..], &kept].concat());
        assert!(stale.iter().all(|entry| !inner.iter().any(|own| own == entry)), "{inner:?}");
        assert!(kept.iter().all(|entry| inner.iter().any(|own| own == entry)), "{inner:?}");
        assert!(inner.iter().map(|entry| name_of(entry.as_bytes())).all_unique());
        assert!(environment(&job, &["SLURM_CPU_BIND=cores"]).contains(&"SLURM_CPU_BIND=cores".into()));
    }
}
