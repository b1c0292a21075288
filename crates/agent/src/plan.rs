//! From a job's record to what its supervisor has to do.

use drover_containment::{Confinement, Grant};
use std::path::Path;

use drover_daemon::users;
use drover_model::allocation::Share;
use drover_model::environment::{VISIBLE_DEVICES, Variables};
use drover_model::job::{Job, variables};
use drover_model::parallel::Ticket;
use drover_model::pattern::Stream;
use drover_model::run::Launch;
use drover_model::trust::Secret;
use drover_model::{Bytes, StepId, Text, Uid};
use drover_spank::Facts;
use drover_supervisor::protocol::{Plan, Plugins, Rules, Script, User, Work};
use drover_wire::node::NodeSettings;

use crate::bounds::Bounds;

/// What the jobs on this node have in common.
pub struct Site {
    pub settings: NodeSettings,
    /// The path of this host's `slurm.conf`.
    pub conf: String,
    /// The agent's own.
    pub niceness: i32,
    pub bounds: Bounds,
}

impl Site {
    pub fn batch_plan(&self, launch: &Launch, user: &users::User, secret: &Secret) -> Plan {
        let (job, node) = (&*launch.job, &self.settings.node.name);
        let mut own = self.with_own(Variables::of_batch_script(job, &self.settings.cluster_name, node));
        let streams = [Stream::Input, Stream::Output, Stream::Error].map(|stream| stream.path_on(job, Some(node)));
        let arguments = job.spec.arguments.iter().map(Into::into).collect();
        let script = Script { text: launch.script.clone(), arguments, streams };
        let share = job.allocation().and_then(|given| given.shares.get(given.batch_share as usize));
        share.inspect(|share| self.bounds.additions.ration_gpu(share, &mut own));
        Plan {
            key: Some(job.batch_key(secret)),
            confinement: share.map(|share| self.confine(job, StepId::Batch, share)).unwrap_or_default(),
            plugins: share.and_then(|share| self.plugins(job, StepId::Batch, share, user)),
            ..self.plan(job, StepId::Batch, user, Work::Script(script), own.over(variables(&launch.environment)).into())
        }
    }

    pub fn step_plan(&self, ticket: &Ticket, user: &users::User) -> Plan {
        let mut own = self.with_own(Variables::of_step_share(ticket.step, &ticket.share, &self.settings.node.name));
        self.bounds.additions.ration_gpu(&ticket.share, &mut own);
        let started_at = ticket.job.run.as_ref().map(|run| run.started_at).unwrap_or_default();
        let (work, key) = match ticket.step {
            StepId::Extern => (Work::Extern { place: ticket.place, started_at }, None),
            _ => (Work::Admitted(Box::new(ticket.clone())), Some(ticket.key)),
        };
        Plan {
            key,
            plugins: self.plugins(&ticket.job, ticket.step, &ticket.share, user),
            confinement: self.confine(&ticket.job, ticket.step, &ticket.share),
            ..self.plan(&ticket.job, ticket.step, user, work, own.changes().into())
        }
    }

    fn confine(&self, job: &Job, step: StepId, step_share: &Share) -> Confinement {
        let (job_share, named_memory) = (whole_of(step_share, job), job.spec.demand.shape.memory.is_some());
        let grant = Grant { run: job.run_id(), step, job_share, step_share, named_memory };
        let withheld = if step_share.gres.is_empty() { Vec::new() } else { self.bounds.withheld.clone() };
        Confinement { namespace: self.bounds.additions.namespace(job), withheld, ..self.bounds.keeper.confine(&grant) }
    }

    fn plugins(&self, job: &Job, step: StepId, share: &Share, user: &users::User) -> Option<Box<Plugins>> {
        let (pam, request) = (self.settings.agent.use_pam, job.spec.process.plugins.as_deref());
        let additions = Some(&self.bounds.additions).filter(|own| pam || own.has_plugins(request))?;
        let facts = Facts {
            groups: user.groups.clone(),
            cpus_per_task: job.spec.demand.shape.cpus_per_task.unwrap_or(1),
            job_holds: additions.holding(whole_of(share, job)),
            step_holds: additions.holding(share),
            ..Facts::of(job, step)
        };
        Some(Box::new(Plugins {
            settings: additions.plugins.clone(),
            conf: additions.conf.as_os_str().into(),
            facts,
            pam,
        }))
    }

    fn with_own(&self, mut variables: Variables) -> Variables {
        variables.set("SLURM_CONF", &self.conf);
        let node = &self.settings.node;
        let (path, pattern) = node.network.as_ref().map_or((&*node.name, "node"), |it| (&it.path, &it.pattern));
        variables.set("SLURM_TOPOLOGY_ADDR", path);
        variables.set("SLURM_TOPOLOGY_ADDR_PATTERN", pattern);
        if self.settings.node.kind.gres.iter().any(|gres| gres.name == "gpu") {
            VISIBLE_DEVICES.into_iter().for_each(|name| variables.withhold(name));
        }
        variables
    }

    fn plan(&self, job: &Job, step: StepId, user: &users::User, work: Work, environment: Bytes) -> Plan {
        let NodeSettings { node, agent, .. } = &self.settings;
        Plan {
            run: job.run_id(),
            step,
            node: node.name.clone(),
            user: User {
                uid: job.owner.uid,
                gid: job.owner.gid,
                groups: user.groups.clone(),
                name: user.name.clone(),
                home: user.home.clone(),
                shell: user.shell.clone(),
            },
            work,
            environment,
            process: job.spec.process.clone(),
            rules: Rules {
                kill_wait: agent.kill_wait,
                suspend_grace: agent.suspend_grace,
                append: agent.append,
                propagate: agent.propagate.clone(),
                least_niceness: self.least_niceness(job.owner.uid),
                task_prologs: self.hook(&agent.task_prolog),
                task_epilogs: self.hook(&agent.task_epilog),
            },
            key: None,
            confinement: Confinement::default(),
            plugins: None,
        }
    }

    fn hook(&self, path: &Option<Text>) -> Vec<Bytes> {
        path.iter().map(|path| Path::new(&self.conf).with_file_name("").join(&**path).as_os_str().into()).collect()
    }

    /// Follows `PropagatePrioProcess`. The submitter's value is only the submitter's word.
    fn least_niceness(&self, owner: Uid) -> Option<i32> {
        match self.settings.agent.propagate_priority {
            0 => None,
            1 if owner == Uid::ROOT => Some(i32::MIN),
            1 => Some(self.niceness),
            _ => Some(self.niceness + 1),
        }
    }
}

/// The job's share of the node that a step has this part of.
fn whole_of<'a>(part: &'a Share, job: &'a Job) -> &'a Share {
    let mut shares = job.allocation().into_iter().flat_map(|given| &given.shares);
    shares.find(|share| share.node == part.node).unwrap_or(part)
}
