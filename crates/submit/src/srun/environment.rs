//! The variables that are the same for all tasks of one part of a step.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;

use drover_commands::program::Failure;
use drover_model::allocation::Share;
use drover_model::environment::{VISIBLE_DEVICES, Variables, assignment, of_components, repeated};
use drover_model::job::{Job, variables};
use drover_model::shape::Memory;
use drover_model::{Bytes, hostlist};
use drover_tree::launch::Node;
use drover_wire::interactive::Grant;

use crate::components::Inherited;
use crate::options::Settings;
use crate::{exports, submitter};

/// How the names start of what a job's environment may have beyond its record, from its node, its site or its script.
const KEPT: [&str; 5] = ["SLURM_JOB", "SLURM_NODE", "SLURM_GPUS_PER_NODE", "SLURM_HET_SIZE", "SLURM_PACK_SIZE"];
/// Scripts change these for the programs that go by them, so they count for more than the record.
const SCRIPTS_OWN: [&str; 3] = ["SLURM_ARRAY_", "SLURM_JOB_NAME", "SLURM_RESTART_COUNT"];

#[derive(Default)]
struct Environment<'a>(BTreeMap<&'a [u8], Cow<'a, [u8]>>);

/// `nodes` are those of all parts.
pub fn build(
    settings: &Settings,
    job: &Job,
    grant: &Grant,
    nodes: &[Node],
    inherited: &Inherited,
) -> Result<Bytes, Failure> {
    let mut own = submitter::variables(settings, &submitter::here()?);
    let mut all = Environment::default();
    let of_all_components;
    let leader = job.het.as_ref().map_or(job.id, |component| component.leader);
    let is_inside = inherited.get("SLURM_JOB_ID").is_some_and(|id| *id == *leader.to_string());
    if is_inside {
        own.retain(|(name, _)| !name.starts_with("SLURM_SUBMIT_") || inherited.get(name).is_none());
    } else if settings.tasks.job.is_none() {
        of_all_components = of_components(&grant.jobs, &grant.cluster).into();
        all.add(&of_all_components);
    }
    let chosen = settings.exports.environment_with(&inherited.0, &own, |name| is_inside && is_kept(name))?;
    let of_job = Variables::of_job(job, &grant.cluster).over(variables(&chosen)).into();
    all.add(&of_job);
    all.set(&["SLURM_JOB_ID", "SLURM_JOBID"], leader);
    all.set(&["SLURM_JOB_GROUP"], &job.owner.group);
    if is_inside {
        let entries = variables(&chosen).filter_map(assignment).filter(|(name, _)| starts_as(name, &SCRIPTS_OWN));
        all.0.extend(entries.map(|(name, value)| (name, value.into())));
    }
    let of_step;
    if settings.tasks.job.is_some() {
        of_step = Variables::of_step_request(&settings.shape).changes().into();
        all.add(&of_step);
        settings.name.iter().for_each(|name| all.set(&["SLURM_JOB_NAME"], name));
    }
    all.add_step(settings, grant, nodes);
    all.add_request(settings);
    Ok(exports::stored(all.0.iter().map(|(name, value)| (*name, &**value))))
}

/// Whether a variable of the job around `srun` holds for the step too. A node that has GPUs says itself which are visible.
fn is_kept(name: &[u8]) -> bool {
    let is_listed = [&KEPT[..], &SCRIPTS_OWN, &VISIBLE_DEVICES].into_iter().any(|starts| starts_as(name, starts));
    let is_stale = matches!(name, b"SLURM_JOB_ID" | b"SLURM_JOB_LICENSES" | b"SLURM_JOB_RESERVATION" | b"SLURM_NODEID");
    is_listed && !is_stale || is_a_components(name)
}

fn starts_as(name: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

fn is_a_components(name: &[u8]) -> bool {
    name.array_windows().any(|part| part == b"_HET_GROUP_") || name.array_windows().any(|part| part == b"_PACK_GROUP_")
}

impl<'a> Environment<'a> {
    fn add(&mut self, stored: &'a Bytes) {
        self.0.extend(exports::entries(stored).map(|(name, value)| (name.as_bytes(), value.as_bytes().into())));
    }

    fn set(&mut self, names: &[&'a str], value: impl Display) {
        let value = value.to_string();
        self.0.extend(names.iter().map(|name| (name.as_bytes(), value.clone().into_bytes().into())));
    }

    fn add_step(&mut self, settings: &Settings, grant: &Grant, nodes: &[Node]) {
        let counts = || nodes.iter().map(|node| node.ranks.len() as u32);
        let names = hostlist::fold(nodes.iter().map(|node| &*node.name));
        if let Some(first) = grant.steps.first().filter(|_| !settings.tasks.interactive) {
            self.set(&["SLURM_STEP_ID", "SLURM_STEPID"], first.step.id);
        }
        self.set(&["SLURM_STEP_NODELIST"], &names);
        self.set(&["SLURM_STEP_NUM_NODES"], nodes.len());
        self.set(&["SLURM_STEP_NUM_TASKS"], counts().sum::<u32>());
        self.set(&["SLURM_STEP_TASKS_PER_NODE"], repeated(counts()));
        if settings.tasks.job.is_some() && !settings.tasks.interactive && settings.shape.distribution.is_none() {
            let fills = settings.shape.cpus_per_task.is_some() && settings.shape.tasks.is_none();
            self.set(
                &["SLURM_DISTRIBUTION"],
                if fills || counts().any(|tasks| tasks > 1) { "block" } else { "cyclic" },
            );
        }
        if !settings.tasks.preserve_env {
            self.set(&["SLURM_NTASKS", "SLURM_NPROCS"], counts().sum::<u32>());
            self.set(&["SLURM_NNODES"], nodes.len());
            self.set(&["SLURM_TASKS_PER_NODE"], repeated(counts()));
        }
        if grant.jobs.len() > 1 {
            let shares = grant.jobs.iter().filter_map(Job::allocation).flat_map(|given| &given.shares);
            self.set(&["SLURM_JOB_NODELIST", "SLURM_NODELIST"], &names);
            self.set(&["SLURM_JOB_NUM_NODES"], nodes.len());
            self.set(&["SLURM_JOB_CPUS_PER_NODE"], repeated(shares.map(Share::working_cpus)));
        }
    }

    /// What the step asks for replaces what its job did.
    fn add_request(&mut self, settings: &Settings) {
        let Settings { shape, process, tasks, .. } = settings;
        self.set(&["SLURM_UMASK"], format_args!("{:04o}", process.umask));
        self.set(&["SLURM_PRIO_PROCESS"], process.niceness);
        self.set(&["SRUN_DEBUG"], 3 + u8::from(settings.verbose) - u8::from(settings.quiet));
        if let Some(count) = shape.cpus_per_task {
            let before = self.0.get(&b"SLURM_TRES_PER_TASK"[..]).map(|list| String::from_utf8_lossy(list).into_owned());
            let others = before.iter().flat_map(|list| list.split(',')).filter(|entry| !entry.starts_with("cpu="));
            self.set(&["SLURM_TRES_PER_TASK"], others.fold(format!("cpu={count}"), |list, entry| list + "," + entry));
            self.set(&["SLURM_CPUS_PER_TASK"], count);
        }
        if let Some(memory) = shape.memory {
            self.0.retain(|name, _| !name.starts_with(b"SLURM_MEM_PER_") || is_a_components(name));
            match memory {
                Memory::PerNode(size) => self.set(&["SLURM_MEM_PER_NODE"], size.0),
                Memory::PerCpu(size) => self.set(&["SLURM_MEM_PER_CPU"], size.0),
                Memory::PerGpu(size) => self.set(&["SLURM_MEM_PER_GPU"], size.0),
            }
        }
        if let Some(distribution) = shape.distribution.as_ref().filter(|_| tasks.job.is_some()) {
            let (method, size) = distribution.text.split_once('=').unwrap_or((&distribution.text, ""));
            self.set(&["SLURM_DISTRIBUTION"], method);
            size.split(',')
                .take(1)
                .filter(|size| !size.is_empty())
                .for_each(|size| self.set(&["SLURM_DIST_PLANESIZE"], size));
        }
        if shape.overcommit && !tasks.interactive && !tasks.external_launcher {
            self.set(&["SLURM_OVERCOMMIT"], 1);
        }
        if tasks.label {
            self.set(&["SLURM_LABELIO"], 1);
        }
    }
}
