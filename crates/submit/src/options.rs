//! The one option table of the commands that ask for resources, and the settings that it fills in.
//!
//! Options are applied from the weakest source to the strongest, so the last setter to run wins. Options that
//! exclude each other write one field, and are refused only when one source gives both.

mod job;
mod process;
mod resources;
mod shell;
mod steps;
pub mod tasks;
#[cfg(test)]
mod tests;
mod unsupported;

use std::collections::BTreeMap;
use std::path::PathBuf;

use drover_commands::options::{Given, Opt};
use drover_commands::program::{self, Failure};
use drover_model::hook::spank::PluginOption;
use drover_model::order::Submission;
use drover_model::shape::{Per, Shape};
use drover_model::spec::{Demand, JobKind, JobSpec, Labels, Policy, Process};
use drover_model::{BadValue, Bytes, Code, IndexSet, LazyTable, Seconds, Text};

use self::steps::Hint;
use crate::exports::Exports;

type Row = Opt<Settings>;

/// What `-h` shows, of those that a command has.
pub const COMMON: &str = "job-name partition account time array dependency wrap nodes ntasks cpus-per-task ntasks-per-node \
    mem gpus constraint nodelist exclusive chdir output error mail-type pty label";

/// Those of `srun`. The last is its alone.
pub static ALL_TABLES: [&LazyTable<Row>; 7] =
    [&job::ROWS, &resources::ROWS, &process::ROWS, &steps::ROWS, &shell::ROWS, &unsupported::ROWS, &tasks::ROWS];
pub static TABLES: &[&LazyTable<Row>] = ALL_TABLES.split_at(ALL_TABLES.len() - 1).0;

/// Slurm's exit status for most mistakes in an option.
pub const BAD_OPTION: u8 = 255;

/// Each row's options exclude each other. `gres=gpu` is `--gres` with a GPU in it.
const RIVALS: &[&[&str]] = &[
    &["mem", "mem-per-cpu", "mem-per-gpu"],
    &["exclusive", "oversubscribe"],
    &["cpus-per-task", "cpus-per-gpu"],
    &["tres-per-task=cpu", "cpus-per-gpu"],
    &["core-spec", "thread-spec"],
    &["gpus-per-node", "gres=gpu"],
    &["ntasks-per-node", "ntasks-per-gpu"],
    &["quiet", "verbose"],
];

#[derive(Default)]
pub struct Settings {
    /// Its `spec` is put together from the next fields by [`Settings::submission`].
    pub submission: Submission,
    pub name: Option<Text>,
    pub shape: Shape,
    pub demand: Demand,
    pub policy: Policy,
    pub process: Process,
    labels: Labels,
    hint: Option<Hint>,
    /// `--extra-node-info` was given.
    whole_layout: bool,
    /// They are those of `srun`.
    pub launches: bool,
    switch_wait: Option<Seconds>,
    pub work_dir: Option<PathBuf>,
    pub exports: Exports,
    /// What the job's environment carries to its steps.
    pub variables: BTreeMap<&'static str, String>,
    pub clusters: Option<Text>,
    pub wrap: Option<Bytes>,
    pub ignore_pbs: bool,
    pub parsable: bool,
    pub quiet: bool,
    pub verbose: bool,
    pub test_only: bool,
    pub wait: bool,
    /// `--immediate`, in seconds.
    pub immediate: Option<u32>,
    pub shell: shell::Shell,
    pub tasks: tasks::Tasks,
    pub filters: crate::filters::Filters,
    pub plugin_options: Vec<PluginOption>,
    /// The options that a filter has replaced or taken away.
    pub overruled: Vec<Text>,
}

impl Settings {
    /// Applies the options of one source over those of the weaker sources.
    pub fn apply(&mut self, options: &[Given<Settings>]) -> Result<(), Failure> {
        refuse_rivals(options)?;
        options.iter().try_for_each(|option| self.apply_one(option))
    }

    pub fn apply_one(&mut self, option: &Given<Settings>) -> Result<(), Failure> {
        if self.overruled.iter().any(|name| *name == option.long()) {
            return Ok(());
        }
        crate::plugins::give(option, self)?;
        option.apply(self).map_err(|failure| if option.has_complaint() { failure } else { failure.status(BAD_OPTION) })
    }

    /// Works out what follows from several options together.
    pub fn settle(&mut self) -> Result<(), Failure> {
        self.count_tasks_from_layout();
        self.follow_hint();
        let shape = &mut self.shape;
        if let Some(switches) = &mut shape.switches {
            switches.max_wait = switches.max_wait.or(self.switch_wait);
        }
        if let (Some(tasks), Some(nodes)) = (shape.tasks, shape.nodes.as_ref().and_then(IndexSet::first))
            && tasks < nodes
        {
            program::say(format_args!(
                "warning: can't run {tasks} processes on {nodes} nodes, setting nnodes to {tasks}"
            ));
            shape.nodes = Some((tasks..=tasks).into());
        }
        let asks = |per| shape.gres.iter().any(|request| request.per == per && request.name == "gpu");
        if asks(Per::Socket) && shape.sockets_per_node.is_none() {
            return Err(Code::BadGres.because("--gpus-per-socket option requires --sockets-per-node").into());
        }
        if shape.tasks_per_gpu.is_some() && (asks(Per::Socket) || asks(Per::Task)) {
            return Err(Failure::new("--ntasks-per-gpu is mutually exclusive with GPUs per task or per socket"));
        }
        self.bind_gres_to_tasks();
        Ok(())
    }

    pub fn first_process(&self) -> Process {
        Process { plugins: crate::plugins::request(&self.plugin_options), ..self.process.clone() }
    }

    /// The job's description. `spec` gives the command line, and the name if no option does.
    pub fn submission(&self, kind: JobKind, spec: JobSpec) -> Submission {
        let spec = JobSpec {
            name: self.name.clone().unwrap_or(spec.name),
            demand: Demand { shape: self.shape.clone(), ..self.demand.clone() }.into(),
            policy: Policy { kind, ..self.policy.clone() }.into(),
            process: self.first_process().into(),
            labels: self.labels.clone().into(),
            ..spec
        };
        let (unfiltered, quiet) = (self.filters.are_none(), self.quiet);
        Submission { token: crate::submitter::token(), spec: spec.into(), unfiltered, quiet, ..self.submission.clone() }
    }
}

fn refuse_rivals(options: &[Given<Settings>]) -> Result<(), Failure> {
    let find = |rival: &'static str| {
        let (long, word) = rival.split_once('=').map_or((rival, None), |(long, word)| (long, Some(word)));
        let holds = |option: &Given<Settings>, word| {
            option.value().is_some_and(|value| value.split([',', ':', '=', '/']).any(|own| own == word))
        };
        let option = options.iter().find(|option| option.long() == long && word.is_none_or(|word| holds(option, word)));
        option.map(|option| match &option.origin {
            Some(origin) => format!("--{rival} ({origin})"),
            None => format!("--{rival}"),
        })
    };
    for rivals in RIVALS {
        if let [first, second, ..] = &rivals.iter().copied().filter_map(find).collect::<Vec<_>>()[..] {
            return Err(Failure::new(format_args!("{first} and {second} are mutually exclusive")));
        }
    }
    Ok(())
}

/// Lets a setter be one expression.
fn set<T>(field: &mut T, value: impl Into<T>) -> Result<(), BadValue> {
    *field = value.into();
    Ok(())
}
