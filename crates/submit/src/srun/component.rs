//! Reads the command line and the environment into the parts of a step.
//!
//! Inside a job, the variables that describe the job are the step's defaults, and give way to what is typed.

use std::ffi::OsString;
use std::path::Path;

use drover_commands::options::{Command, Given, Scanned};
use drover_commands::program::{self, Failure};
use drover_commands::values;
use drover_model::environment::describes_a_job;
use drover_model::filter::JobRef;
use drover_model::hook::spank::PluginOption;
use drover_model::parallel::{Origin, StepRequest};
use drover_model::shape::{Dealing, Distribution, GresRequest, Per, Shape};
use drover_model::{Bytes, IndexSet, Text, TimeLimit, hostlist, limits};

use super::multi_prog::Programs;
use crate::components::{self, Inherited};
use crate::filters::{Called, Filters};
use crate::options::{ALL_TABLES, BAD_OPTION, Settings};
use crate::submitter;

pub(crate) static SRUN: Command<Settings> = Command::new(
    "srun",
    "PROGRAM [ARGUMENTS...] [: OPTIONS PROGRAM...]",
    "Run a program's tasks on nodes: in the job around this command, or in a new one.",
    &ALL_TABLES,
)
.options_first()
.with_more(crate::plugins::rows)
.common(crate::options::COMMON)
.variable_prefix("SLURM");

const GPU_OPTIONS: &[&str] = &["gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "gres"];
const PER_TASK: [&str; 2] = ["gpus-per-task", "tres-per-task"];

/// A variable for one of these is dropped when another of its row is typed.
const ALTERNATIVES: &[&[&str]] =
    &[GPU_OPTIONS, &["cpus-per-task", "cpus-per-gpu"], &["hint", "threads-per-core", "ntasks-per-core"]];

/// What one part of a step runs, and how.
pub struct Component {
    pub settings: Settings,
    pub words: Vec<Bytes>,
    pub programs: Option<Programs>,
}

pub fn read(
    arguments: &[OsString],
    inherited: &Inherited,
    filters: impl FnOnce() -> Result<Filters, Failure>,
) -> Result<Vec<Component>, Failure> {
    let scan = |own: &[OsString]| SRUN.scan(own.to_vec()).map_err(|failure| failure.status(BAD_OPTION));
    let scanned = arguments.split(|argument| argument == ":").map(scan).collect::<Result<Vec<_>, _>>()?;
    let (typed, operands): (Vec<_>, Vec<_>) =
        scanned.into_iter().map(|Scanned { options, operands }| (options, operands)).unzip();
    let groups_in_job = number(inherited.get("SLURM_HET_SIZE")).filter(|_| inherited.get("SLURM_JOB_ID").is_some());
    let filters = filters()?;
    let mut components = Vec::new();
    for (place, own) in typed.iter().enumerate() {
        let mut early = Settings::default();
        let named = |option: &&Given<Settings>| matches!(option.long(), "het-group" | "jobid");
        typed[0].iter().filter(|option| option.long() == "jobid").try_for_each(|option| early.apply_one(option))?;
        own.iter().filter(named).try_for_each(|option| early.apply_one(option))?;
        let groups = early.tasks.groups.or_else(|| groups_in_job.map(|_| IndexSet::from(place as u32)));
        let groups: Vec<_> = match groups {
            Some(groups) if groups.last().is_none_or(|last| last >= groups_in_job.unwrap_or(limits::COMPONENTS)) => {
                return Err(Failure::new(format_args!("the job has no component {groups} (--het-group)")));
            }
            Some(groups) => groups.iter().map(Some).collect(),
            None => vec![None],
        };
        // A component without a command runs that of the next.
        let words = operands[place..].iter().chain(operands[..place].iter().rev()).find(|words| !words.is_empty());
        for group in groups {
            let around =
                Surroundings::new(inherited, early.tasks.job.as_ref(), group.filter(|_| groups_in_job.is_some()));
            let mut settings = around.settings(&typed, place, &filters, &operands[place])?;
            match (&mut settings.tasks.job, group) {
                (Some(job), Some(_)) => job.component = group,
                (None, Some(_)) => return Err(Failure::new("--het-group needs a job around it")),
                (_, None) => {}
            }
            components.push(Component::new(settings, words.map_or(&[], Vec::as_slice))?);
        }
    }
    share_plugin_options(&mut components);
    Ok(components)
}

/// A plugin knows of no components, so what one tells it holds for those that say nothing else.
fn share_plugin_options(components: &mut [Component]) {
    let all: Vec<_> = components.iter().flat_map(|component| component.settings.plugin_options.clone()).collect();
    for own in components.iter_mut().map(|component| &mut component.settings.plugin_options) {
        let is_new =
            |option: &&PluginOption| own.iter().all(|it| (&it.plugin, &it.name) != (&option.plugin, &option.name));
        let others: Vec<_> = all.iter().filter(is_new).cloned().collect();
        own.extend(others);
    }
}

fn number(text: Option<&OsString>) -> Option<u32> {
    text?.to_str()?.parse().ok()
}

struct Surroundings<'a> {
    inherited: &'a Inherited,
    in_job: bool,
    /// The variables tell of another job than the one that `--jobid` names.
    foreign: bool,
    group: Option<u32>,
}

impl<'a> Surroundings<'a> {
    fn new(inherited: &'a Inherited, named: Option<&JobRef>, group: Option<u32>) -> Self {
        let own = number(inherited.get("SLURM_JOB_ID"));
        let foreign = named.zip(own).is_some_and(|(named, own)| named.id.0 != own);
        Surroundings { inherited, in_job: named.is_some() || own.is_some(), foreign, group }
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let get = |name: &str| self.inherited.get(name).cloned();
        let value = match (name, self.group) {
            ("SLURM_JOB_ID", _) => get(name),
            ("SLURM_JOB_NAME", _) if self.in_job => None,
            ("SLURM_GRES", _) if self.in_job => get("SLURM_STEP_GRES").or_else(|| get(name)),
            // These then tell a task of its own binding.
            ("SLURM_CPU_BIND" | "SLURM_MEM_BIND", _) if get(&format!("{name}_TYPE")).is_some() => None,
            ("SLURM_HINT", _) if self.in_job && get("SLURM_THREADS_PER_CORE").is_some() => None,
            _ if !describes_a_job(name.as_bytes()) || name == "SLURM_CPU_BIND" => get(name),
            _ if self.foreign => None,
            (_, Some(group)) => get(&format!("{name}_HET_GROUP_{group}")),
            (_, None) => get(name),
        }?;
        match (name, value.to_str()) {
            ("SLURM_DISTRIBUTION", Some("plane")) => {
                Some(format!("plane={}", self.variable("SLURM_DIST_PLANESIZE")?.display()).into())
            }
            // The job's list of hosts is not in the environment.
            ("SLURM_DISTRIBUTION", Some("arbitrary")) if self.in_job => None,
            _ => Some(value),
        }
    }

    fn settings(
        &self,
        typed: &[Vec<Given<Settings>>],
        place: usize,
        filters: &Filters,
        operands: &[OsString],
    ) -> Result<Settings, Failure> {
        let is_typed = |long: &str| typed[place].iter().any(|option| option.long() == long);
        let mut variables = SRUN.variables(|name| self.variable(name));
        let has_variable = |long: &str| variables.iter().any(|variable| variable.long() == long);
        let fewer_nodes = is_typed("exclude") || is_typed("relative");
        let recounted = match has_variable("ntasks-per-node") {
            true => is_typed("nodes") || fewer_nodes,
            false => is_typed("nodes") && is_typed("ntasks-per-node"),
        };
        variables.retain(|variable| match variable.long() {
            long if is_typed(long) => false,
            _ if !self.in_job => true,
            "nodes" => !fewer_nodes,
            "ntasks" => !recounted,
            "gpus" if is_typed("nodes") || is_typed("ntasks") => false,
            long => !ALTERNATIVES.iter().any(|row| row.contains(&long) && row.iter().any(|other| is_typed(other))),
        });
        let options = variables.iter().chain(&typed[place]);
        let mut settings =
            filters.settings(Called { command: &SRUN, options, operands, in_job: self.in_job }, |settings| {
                // A job's variables may name rivals, as those of a task do that has more than the job gave it.
                variables.iter().try_for_each(|variable| settings.apply_one(variable))?;
                components::apply(settings, typed, place)
            })?;
        components::show(&settings, variables.iter().chain(&typed[place]));
        if let Some(path) = self.inherited.get("SLURM_HOSTFILE").filter(|_| settings.shape.required_nodes.is_none()) {
            settings.shape.required_nodes = Some(values::host_file(&path.to_string_lossy())?);
            settings.shape.distribution = Some(values::distribution("arbitrary")?);
        }
        let tasks = settings.shape.tasks.filter(|_| is_typed("ntasks"));
        follow_host_list(&mut settings.shape, tasks)?;
        if self.in_job {
            drop_tasks_per_node(&mut settings.shape);
            settings.tasks.inherits_nodes = !is_typed("nodes");
            // The job's GPUs for each task come in one variable with its CPUs, and give way to the step's own.
            let is_gpu =
                |request: &GresRequest, per_task| request.name == "gpu" && (request.per == Per::Task) == per_task;
            let has_own = settings.tasks.no_gres || settings.shape.gres.iter().any(|request| is_gpu(request, false));
            if has_own && GPU_OPTIONS.iter().any(|long| is_typed(long)) && !PER_TASK.into_iter().any(is_typed) {
                settings.shape.gres.retain(|request| !is_gpu(request, true));
            }
        }
        Ok(settings)
    }
}

/// An arbitrary distribution takes its counts from the list of hosts.
fn follow_host_list(shape: &mut Shape, tasks: Option<u32>) -> Result<(), Failure> {
    if let Some(Distribution { nodes: Some(Dealing::Arbitrary), .. }) = shape.distribution {
        let mut hosts = hostlist::expand(shape.required_nodes.as_deref().unwrap_or(""))?;
        let tasks = tasks.unwrap_or(hosts.len() as u32).max(1);
        if hosts.len() < tasks as usize {
            return Err(Failure::new(format_args!(
                "an arbitrary distribution needs a host for each of {tasks} tasks, and --nodelist names {}",
                hosts.len()
            )));
        }
        hosts.truncate(tasks as usize);
        (shape.nodes, shape.tasks, shape.tasks_per_node) = (None, Some(tasks), None);
        shape.required_nodes = Some(hostlist::fold(hosts).into());
    }
    Ok(())
}

fn drop_tasks_per_node(shape: &mut Shape) {
    if let (Some(tasks), Some(each), Some(nodes)) =
        (shape.tasks, shape.tasks_per_node, shape.nodes.as_ref().and_then(IndexSet::last))
        && tasks > each.saturating_mul(nodes)
    {
        program::say(format_args!(
            "warning: can't honor --ntasks-per-node set to {each}, since {tasks} tasks are to run on {nodes} nodes"
        ));
        shape.tasks_per_node = None;
    }
}

impl Component {
    fn new(mut settings: Settings, words: &[OsString]) -> Result<Component, Failure> {
        let tasks = &settings.tasks;
        if tasks.list_mpi {
            return Err(program::answer(drover_model::mpi::Mpi::LIST));
        }
        let complaint = match (&tasks.job, tasks.detached) {
            _ if words.is_empty() && !settings.test_only => Some("No command given to execute."),
            (None, _) if tasks.relative > 0 => Some("--relative option invalid for job allocation request"),
            (None, true) => Some("--async needs a job around it"),
            (_, true) if tasks.pty.is_some() || settings.immediate.is_some() => {
                Some("--async is mutually exclusive with --pty and --immediate")
            }
            (_, false) if settings.parsable => Some("--parsable requires --async"),
            (Some(_), _) if settings.test_only => Some("--test-only is for a new job, not for a step in one"),
            _ => None,
        };
        complaint.map_or(Ok(()), |complaint| Err(Failure::new(complaint)))?;
        let programs =
            words.first().filter(|_| tasks.multi_prog).map(|path| Programs::read(path.as_ref())).transpose()?;
        if let Some(programs) = programs.as_ref().filter(|_| settings.shape.tasks_per_node.is_none()) {
            settings.shape.tasks = settings.shape.tasks.or(programs.task_count());
        }
        if tasks.interactive {
            let overcommit = true;
            settings.shape = Shape { nodes: Some(1.into()), tasks: Some(1), overcommit, ..Shape::default() };
        } else if tasks.external_launcher {
            let Shape { nodes, tasks, required_nodes, excluded_nodes, distribution, .. } = settings.shape;
            let distribution = distribution.filter(|distribution| distribution.nodes == Some(Dealing::Arbitrary));
            let overcommit = true;
            settings.shape =
                Shape { nodes, tasks, required_nodes, excluded_nodes, distribution, overcommit, ..Shape::default() };
            settings.variables.clear();
        }
        settings.launches = true;
        // A step's `--export` does not hold for the steps that its tasks start.
        settings.exports.for_steps.clear();
        settings.settle()?;
        submitter::describe(&mut settings)?;
        Ok(Component { settings, words: words.iter().map(|word| word.as_os_str().into()).collect(), programs })
    }

    pub fn name(&self) -> Text {
        let program = self.words.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
        self.settings.name.clone().unwrap_or_else(|| (*program.to_string_lossy()).into())
    }

    /// Whether its tasks are helpers, which take nothing from the steps that do the work.
    pub fn stands_aside(&self) -> bool {
        self.settings.tasks.interactive || self.settings.tasks.external_launcher
    }

    pub fn request(&self, submit_line: &Bytes) -> StepRequest {
        let Settings { tasks, shape, .. } = &self.settings;
        let (host, alone) = (nix::unistd::gethostname().unwrap_or_default(), tasks.job.is_none());
        StepRequest {
            job: tasks.job.clone().unwrap_or_default(),
            token: submitter::token(),
            name: if tasks.interactive { "interactive".into() } else { self.name() },
            shape: shape.clone(),
            relative: tasks.relative,
            inherits_nodes: tasks.inherits_nodes,
            exact: !self.stands_aside() && tasks.exact.unwrap_or(shape.cpus_per_task.or(shape.cpus_per_gpu).is_some()),
            time_limit: self.settings.demand.time_limit.filter(|_| !alone).unwrap_or(TimeLimit::Unlimited),
            origin: Origin {
                submit_line: submit_line.clone(),
                host: (*host.to_string_lossy()).into(),
                pid: std::process::id(),
                overlap: tasks.overlap || self.stands_aside(),
                ends_job: alone,
                survives_loss: self.settings.policy.no_kill,
            },
            interactive: tasks.interactive,
            no_gres: tasks.no_gres,
            queued: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = "SLURM_JOB_ID=7 SLURM_JOB_NAME=outer SLURM_NNODES=3 SLURM_NTASKS=6 SLURM_NTASKS_PER_NODE=2";

    fn requests(line: &str, variables: &str) -> Vec<StepRequest> {
        let variables = variables.split(' ').filter_map(|entry| entry.split_once('='));
        let inherited = Inherited(variables.map(|(name, value)| (name.into(), value.into())).collect());
        let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
        read(&arguments, &inherited, || Ok(Filters::default()))
            .unwrap()
            .iter()
            .map(|component| component.request(&Bytes::default()))
            .collect()
    }

    fn counts(line: &str) -> (Option<u32>, Option<u32>, Option<u32>) {
        let shape = requests(line, JOB).remove(0).shape;
        (shape.nodes.and_then(|nodes| nodes.only()), shape.tasks, shape.tasks_per_node)
    }

    #[test]
    fn the_counts_of_the_job_give_way() {
        assert_eq!(counts("true"), (Some(3), Some(6), Some(2)));
        assert_eq!(counts("-N1 true"), (Some(1), None, Some(2)));
        assert_eq!(counts("-N2 -n5 true"), (Some(2), Some(5), None));
        assert_eq!(counts("-x n1 true"), (None, None, Some(2)));
        assert_eq!(counts("--jobid=8 true"), (None, None, None));
        assert_eq!(requests("/bin/true", JOB)[0].name, "true");
    }

    #[test]
    fn each_component_reads_its_own_variables() {
        let variables = format!("{JOB} SLURM_HET_SIZE=2 SLURM_NTASKS_HET_GROUP_0=4 SLURM_CPUS_PER_TASK_HET_GROUP_0=2");
        let parts = requests("-J both -n1 a : b", &variables);
        let shown = |part: &StepRequest| format!("{} {} {:?} {}", part.job, part.name, part.shape.tasks, part.exact);
        assert_eq!(parts.iter().map(shown).collect::<Vec<_>>(), ["7+0 both Some(1) true", "7+1 both None false"]);
    }
}
