//! A site's prologs, epilogs and submit filters: their settings, one call of them, and what a run waits for.

pub mod spank;

use minicbor::{Decode, Encode};

use self::spank::PluginRequest;
use crate::allocation::Share;
use crate::environment::Variables;
use crate::job::{Job, Run};
use crate::partition::Partition;
use crate::pattern::Stream;
use crate::spec::Owner;
use crate::{Bytes, IndexSet, RunId, Seconds, StepId, Text, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum Hook {
    #[n(0)]
    Prolog,
    #[n(1)]
    Epilog,
    #[n(2)]
    PrologSlurmctld,
    #[n(3)]
    EpilogSlurmctld,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct HookSettings {
    /// Paths or globs, in the order of their lines.
    #[n(0)]
    pub programs: Vec<(Hook, Text)>,
    /// `PrologEpilogTimeout`, for which the next two stand in.
    #[n(1)]
    pub timeout: Seconds,
    #[n(2)]
    pub prolog_timeout: Option<Seconds>,
    #[n(3)]
    pub epilog_timeout: Option<Seconds>,
    /// `PrologFlags=Alloc`: every node runs the prolog at the start, and not before its first step.
    #[n(4)]
    pub at_allocation: bool,
    #[n(5)]
    pub defer_batch: bool,
    /// `PrologFlags=NoHold`: `salloc` does not wait for the prologs.
    #[n(6)]
    pub no_hold: bool,
    #[n(7)]
    pub force_requeue: bool,
    #[n(8)]
    pub serial: bool,
    /// `nohold_on_prolog_fail`.
    #[n(9)]
    pub requeue_unheld: bool,
    #[n(10)]
    pub submit_plugins: Vec<SubmitPlugin>,
    #[n(11)]
    pub cli_filters: CliFilters,
    /// `PrologFlags=Contain`: each job has an extern step.
    #[n(12)]
    pub contain: bool,
    /// The nodes have a namespace to make, or SPANK plugins to call, when they would run a prolog and an epilog.
    #[n(13)]
    pub nodes_add_work: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum SubmitPlugin {
    #[n(0)]
    Lua,
    #[n(1)]
    RequireTimeLimit,
    #[n(2)]
    AllPartitions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct CliFilters {
    #[n(0)]
    pub plugins: Vec<CliPlugin>,
    /// In place of the `cli_filter.lua` beside `slurm.conf`.
    #[n(1)]
    pub lua_path: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum CliPlugin {
    #[n(0)]
    Lua,
    #[n(1)]
    UserDefaults,
    /// There is a `PlugStackConfig`, so the commands have to look further for their SPANK plugins.
    #[n(2)]
    Spank,
}

/// One hook of one run on one host. A node that gets it twice runs it once.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct HookCall {
    #[n(0)]
    pub hook: Hook,
    #[n(1)]
    pub run: RunId,
    /// Tells the run from one with the same id in a cluster whose state was since thrown away.
    #[n(2)]
    pub submitted_at: Timestamp,
    #[n(3)]
    pub programs: Vec<Text>,
    #[n(4)]
    pub timeout: Seconds,
    #[n(5)]
    pub serial: bool,
    /// The variables that are the same on every host, in their stored form.
    #[n(6)]
    pub environment: Bytes,
    /// The job's part of the node that runs it.
    #[n(7)]
    pub share: Option<Share>,
    #[n(8)]
    pub plugins: Option<Box<PluginRequest>>,
}

/// The hooks that a run waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Awaited {
    #[n(0)]
    pub controller_prolog: bool,
    /// The nodes that were told to run the prolog and have not reported.
    #[n(1)]
    pub prologs: IndexSet,
    /// The batch script, or the maker of an interactive job, waits for all of `prologs`.
    #[n(2)]
    pub all_prologs_first: bool,
    /// An occupied node is not clear until it has run the epilog.
    #[n(3)]
    pub epilog: bool,
    #[n(4)]
    pub controller_epilog: bool,
    /// Some of its nodes are being switched on, and no node has heard of the run.
    #[n(5)]
    pub power: bool,
}

impl Hook {
    /// Its key in `slurm.conf`.
    pub fn name(self) -> &'static str {
        self.spellings().0
    }

    /// Its name and its `SLURM_SCRIPT_CONTEXT`.
    fn spellings(self) -> (&'static str, &'static str) {
        match self {
            Hook::Prolog => ("Prolog", "prolog_slurmd"),
            Hook::Epilog => ("Epilog", "epilog_slurmd"),
            Hook::PrologSlurmctld => ("PrologSlurmctld", "prolog_slurmctld"),
            Hook::EpilogSlurmctld => ("EpilogSlurmctld", "epilog_slurmctld"),
        }
    }

    pub fn is_prolog(self) -> bool {
        matches!(self, Hook::Prolog | Hook::PrologSlurmctld)
    }
}

impl HookSettings {
    pub fn has(&self, hook: Hook) -> bool {
        self.programs.iter().any(|(own, _)| *own == hook)
    }

    /// Whether the job's nodes have anything to do for `Prolog` or `Epilog`.
    pub fn busies_nodes(&self, hook: Hook, job: &Job) -> bool {
        self.has(hook) || self.nodes_add_work || job.spec.process.plugins.is_some()
    }

    pub fn call(&self, hook: Hook, job: &Job, cluster: &str) -> HookCall {
        let own_timeout = if hook.is_prolog() { self.prolog_timeout } else { self.epilog_timeout };
        let mut told = Variables::of_site_program(job, cluster);
        told.set("SLURM_SCRIPT_CONTEXT", hook.spellings().1);
        let (mut environment, plugins) = (told.over(std::iter::empty()), job.spec.process.plugins.clone());
        environment.extend(plugins.iter().flat_map(|request| request.control_variables()).flatten());
        HookCall {
            hook,
            run: job.run_id(),
            submitted_at: job.submitted_at,
            programs: self.programs.iter().filter(|(own, _)| *own == hook).map(|(_, path)| path.clone()).collect(),
            timeout: own_timeout.unwrap_or(self.timeout),
            serial: self.serial,
            environment: environment.into(),
            share: None,
            plugins,
        }
    }
}

impl Variables {
    /// What a prolog, an epilog or a mail program is told. Nothing in it comes from the user's environment.
    pub fn of_site_program(job: &Job, cluster: &str) -> Variables {
        let (spec, mut told) = (&job.spec, Variables::of_job(job, cluster));
        told.set("SLURM_JOB_GROUP", &job.owner.group);
        told.set("SLURM_JOB_WORK_DIR", &spec.process.work_dir);
        told.set("SLURM_JOB_RESTART_COUNT", job.attempt);
        let labels = [
            ("SLURM_JOB_COMMENT", &spec.labels.comment),
            ("SLURM_JOB_EXTRA", &spec.labels.extra),
            ("SLURM_WCKEY", &spec.labels.wckey),
            ("SLURM_JOB_CONSTRAINTS", &spec.demand.shape.constraint),
        ];
        for (name, label) in labels {
            label.iter().for_each(|label| told.set(name, label));
        }
        told.set("SLURM_UID", job.owner.uid);
        spec.demand.shape.tasks.iter().for_each(|tasks| told.set("SLURM_JOB_NTASKS", tasks));
        if let Some(component) = &job.het {
            told.set("SLURM_HET_JOB_ID", component.leader);
            told.set("SLURM_HET_JOB_OFFSET", job.id.0 - component.leader.0);
        }
        if job.payload.script.is_some() {
            told.set("SLURM_JOB_STDIN", Stream::Input.path(job));
            told.set("SLURM_JOB_STDOUT", Stream::Output.path(job));
            told.set("SLURM_JOB_STDERR", Stream::Error.path(job));
        }
        if job.end.is_some() {
            let status = |exit: crate::step::Exit| u32::from(exit.code) << 8 | u32::from(exit.signal);
            let steps = job.run.iter().flat_map(|run| run.steps.values()).filter(|step| step.id != StepId::Batch);
            let highest = steps.filter_map(|step| Some(status(step.end.as_ref()?.exit))).max();
            told.set("SLURM_JOB_EXIT_CODE", status(job.exit));
            told.set("SLURM_JOB_EXIT_CODE2", job.exit);
            told.set("SLURM_JOB_DERIVED_EC", highest.unwrap_or(0));
        }
        told
    }
}

impl Run {
    pub fn awaits(&self, test: impl FnOnce(&Awaited) -> bool) -> bool {
        self.awaited.as_deref().is_some_and(test)
    }

    /// The hook that the controller has to run for it now.
    pub fn controller_hook(&self) -> Option<Hook> {
        let awaited = self.awaited.as_deref()?;
        let prolog = awaited.controller_prolog.then_some(Hook::PrologSlurmctld);
        prolog.or(awaited.controller_epilog.then_some(Hook::EpilogSlurmctld))
    }

    /// Whether the controller has yet to tell its nodes to prepare for it.
    pub fn is_configuring(&self) -> bool {
        self.awaits(|awaited| awaited.power || awaited.controller_prolog)
    }

    /// Whether nothing of it is left, on any node or at the controller.
    pub fn is_clear(&self) -> bool {
        self.occupied.is_empty() && self.controller_hook().is_none()
    }
}

impl Job {
    /// Started, and past the prologs that its script or its maker has to wait for.
    pub fn is_ready(&self) -> bool {
        let held = |awaited: &Awaited| awaited.all_prologs_first && !awaited.prologs.is_empty();
        self.run.as_ref().is_some_and(|run| !run.is_configuring() && !run.awaits(held))
    }

    pub fn awaits_power(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.awaits(|awaited| awaited.power))
    }
}

impl Partition {
    /// Whether a submit plugin offers it to a user who is no operator.
    pub fn is_open_to(&self, user: &Owner) -> bool {
        let is_member = |groups: &Vec<Text>| groups.iter().any(|group| user.groups.contains(group));
        !self.root_only && self.allow_groups.as_ref().is_none_or(is_member)
    }
}
