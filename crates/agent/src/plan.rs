//! From a job's record to what its supervisor has to do.

use drover_daemon::users;
use drover_model::environment::{VISIBLE_DEVICES, Variables};
use drover_model::job::{Job, variables};
use drover_model::pattern::Stream;
use drover_model::run::Launch;
use drover_model::{StepId, Uid};
use drover_supervisor::protocol::{Plan, Task, User};
use drover_wire::node::NodeSettings;

/// What the jobs on this node have in common.
pub struct Site {
    pub settings: NodeSettings,
    /// The path of this host's `slurm.conf`.
    pub conf: String,
    /// The agent's own.
    pub niceness: i32,
}

impl Site {
    pub fn batch_plan(&self, launch: &Launch, user: &users::User) -> Plan {
        let NodeSettings { cluster_name, node, agent, .. } = &self.settings;
        let (job, process) = (&*launch.job, &launch.job.spec.process);

        let mut own = Variables::of_batch_script(job, cluster_name, &node.name);
        own.set("SLURM_CONF", &self.conf);
        if node.kind.gres.iter().any(|gres| gres.name == "gpu") {
            VISIBLE_DEVICES.into_iter().for_each(|name| own.withhold(name));
        }
        let propagated = process.propagate.as_ref().unwrap_or(&agent.propagate);
        let streams =
            [Stream::Input, Stream::Output, Stream::Error].map(|stream| stream.path_on(job, Some(&node.name)));
        Plan {
            run: job.run_id(),
            step: StepId::Batch,
            node: node.name.clone(),
            user: User {
                uid: job.owner.uid,
                gid: job.owner.gid,
                groups: user.groups.clone(),
                name: user.name.clone(),
                home: user.home.clone(),
                shell: user.shell.clone(),
            },
            script: launch.script.clone(),
            arguments: job.spec.arguments.clone(),
            environment: own.over(variables(&launch.environment)).into(),
            login: process.login_environment,
            work_dir: process.work_dir.clone(),
            umask: process.umask,
            limits: process.limits.iter().filter(|limit| propagated.contains(&limit.resource)).copied().collect(),
            niceness: self.niceness_of(job),
            append: process.append.unwrap_or(agent.append),
            kill_wait: agent.kill_wait,
            tasks: vec![Task { id: 0, streams }],
        }
    }

    /// Follows `PropagatePrioProcess`. The submitter's value is only the submitter's word.
    fn niceness_of(&self, job: &Job) -> Option<i32> {
        let asked = job.spec.process.niceness;
        match self.settings.agent.propagate_priority {
            0 => None,
            1 if job.owner.uid == Uid::ROOT => Some(asked),
            1 => Some(asked.max(self.niceness)),
            _ => Some(asked.max(self.niceness + 1)),
        }
    }
}
