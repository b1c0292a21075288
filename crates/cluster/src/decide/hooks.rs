//! When a site's prologs and epilogs run, and what their failure does. Waiting for one is part of the run's record.

use drover_model::hook::{Awaited, Hook, HookCall};
use drover_model::job::{End, Happening, Hold, Job, Outcome, Requeue, Run};
use drover_model::reason::Reason;
use drover_model::run::Instruction;
use drover_model::spec::JobKind;
use drover_model::{IndexSet, JobId, NodeIndex, RunId, Shared, StepId, Text, Timestamp};
use minicbor::{Decode, Encode};

use super::Decision;
use super::lifecycle::may_requeue;
use crate::{Change, Effect, State};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum HookChange {
    #[n(0)]
    Awaits(#[n(0)] Box<Awaited>),
    /// These nodes run a hook, so they too have to be cleared.
    #[n(1)]
    Occupies(#[n(0)] Vec<NodeIndex>),
    #[n(2)]
    PrologEnded(#[n(0)] NodeIndex),
    /// `PrologSlurmctld` has passed, and the time limit counts from here.
    #[n(3)]
    Configured(#[n(0)] Timestamp),
}

impl HookChange {
    pub(crate) fn apply(&self, run: &mut Run) {
        match self {
            HookChange::Awaits(awaited) => run.awaited = Some(awaited.clone()),
            HookChange::Occupies(nodes) => {
                run.occupied.extend(nodes);
                run.occupied.sort();
                run.occupied.dedup();
            }
            HookChange::PrologEnded(node) => {
                run.awaited.iter_mut().for_each(|awaited| awaited.prologs = awaited.prologs.difference(&node.0.into()));
            }
            HookChange::Configured(at) => {
                run.started_at = *at;
                run.steps.get_mut(&StepId::Batch).into_iter().for_each(|step| step.edit().started_at = *at);
            }
        }
    }
}

impl State {
    pub fn hook_call(&self, hook: Hook, job: &Job) -> HookCall {
        self.config.hooks.call(hook, job, &self.config.cluster_name)
    }

    /// The job, if that run of it still waits for the controller to run the hook.
    pub fn awaiting(&self, run: RunId, hook: Hook) -> Option<&Shared<Job>> {
        let due = |job: &Job| job.run.as_ref().is_some_and(|run| run.controller_hook() == Some(hook));
        self.job(run.job).filter(|job| job.attempt == run.attempt && due(job))
    }

    fn hook_call_on(&self, node: NodeIndex, call: &HookCall, job: &Job) -> Box<HookCall> {
        let share = job.allocation().and_then(|given| self.layout().share_on(given, node)).cloned();
        Box::new(HookCall { share, ..call.clone() })
    }
}

impl Decision<'_> {
    /// Takes a job that has just started through its prologs to its launch.
    pub(super) fn prepare(&mut self, job: &Shared<Job>) {
        let is_fresh = || job.run.as_ref().is_some_and(|run| run.awaited.is_none());
        let reboots = job.spec.policy.reboot && is_fresh() && self.reboot_for(job);
        if self.config.power.is_enabled() && self.wake_nodes(job) || reboots {
            self.edit_awaited(job.id, |awaited| awaited.power = true);
        } else if self.config.hooks.has(Hook::PrologSlurmctld) {
            self.edit_awaited(job.id, |awaited| awaited.controller_prolog = true);
            self.effect(Effect::Hook(job.run_id(), Hook::PrologSlurmctld));
        } else if self.config.hooks.contain || self.config.hooks.busies_nodes(Hook::Prolog, job) {
            self.prepare_nodes(job);
        } else {
            self.launch(job);
        }
    }

    pub(super) fn nodes_are_up(&mut self, id: JobId) {
        self.edit_awaited(id, |awaited| awaited.power = false);
        self.change(id, Change::Hook(HookChange::Configured(self.now)));
        self.current(id).iter().for_each(|job| self.prepare(job));
        self.effect(Effect::Progressed(id));
    }

    fn prepare_nodes(&mut self, job: &Job) {
        let (Some(run), settings) = (&job.run, &self.config.hooks) else { return };
        let waits = if job.spec.policy.kind == JobKind::Batch { settings.defer_batch } else { !settings.no_hold };
        if settings.at_allocation && settings.busies_nodes(Hook::Prolog, job) {
            self.edit_awaited(job.id, |awaited| awaited.all_prologs_first = waits);
            self.start_prologs(job, self.nodes_in_service(job));
        } else {
            self.start_prologs(job, run.occupied.iter().copied());
        }
        if self.config.hooks.contain {
            self.start_extern_step(job);
        }
        self.go_on(job.id);
    }

    /// A node holds back whatever follows this for the run until its prolog has passed.
    pub(super) fn start_prologs(&mut self, job: &Job, nodes: impl IntoIterator<Item = NodeIndex>) {
        let nodes = if self.config.hooks.busies_nodes(Hook::Prolog, job) { Vec::from_iter(nodes) } else { Vec::new() };
        if nodes.is_empty() {
            return;
        }
        let call = self.hook_call(Hook::Prolog, job);
        for &node in &nodes {
            self.instruct(node, Instruction::Hook(self.hook_call_on(node, &call, job)));
        }
        let asked: IndexSet = nodes.iter().map(|node| node.0).collect();
        self.edit_awaited(job.id, |awaited| awaited.prologs = awaited.prologs.union(&asked));
        self.change(job.id, Change::Hook(HookChange::Occupies(nodes)));
    }

    /// Launches the job, or lets its maker know, unless it still waits.
    fn go_on(&mut self, id: JobId) {
        let Some(job) = self.current(id).filter(|job| job.is_running() && job.is_ready()) else { return };
        self.launch(&job);
        if job.run.as_ref().is_some_and(|run| run.suspended_at.is_some()) {
            self.instruct_all(&job, &Instruction::Suspend(job.run_id()));
        }
        self.effect(Effect::Progressed(id));
    }

    /// The node's prolog no longer holds the job up.
    pub(super) fn prolog_is_over(&mut self, job: &Job, node: NodeIndex) {
        if awaits_prolog(job, node) {
            self.change(job.id, Change::Hook(HookChange::PrologEnded(node)));
            if !job.is_ready() {
                self.go_on(job.id);
            }
        }
    }

    /// For a job that is about to end, so that it never counts as finished before its epilogs.
    pub(super) fn await_epilogs(&mut self, id: JobId) {
        let on_nodes = self.job(id).is_some_and(|job| self.config.hooks.busies_nodes(Hook::Epilog, job));
        let here = self.config.hooks.has(Hook::EpilogSlurmctld);
        if !(on_nodes || here) {
            return;
        }
        let Some(job) = self.current(id).filter(|job| !job.awaits_power()) else { return };
        let Some(run) = &job.run else { return };
        self.edit_awaited(id, |awaited| (awaited.epilog, awaited.controller_epilog) = (on_nodes, here));
        if on_nodes {
            self.change(id, Change::Hook(HookChange::Occupies(self.nodes_in_service(&job))));
        }
        if here && run.controller_hook().is_none() {
            self.effect(Effect::Hook(job.run_id(), Hook::EpilogSlurmctld));
        }
    }

    /// A job does not wait for a node that is lost to it. The node runs the epilog when it can.
    pub(super) fn owe_epilog(&mut self, id: JobId, node: NodeIndex) {
        if let Some(job) = self.current(id).filter(|job| job.run.as_ref().is_some_and(|run| run.awaited.is_some())) {
            self.leave_epilog(&job, node, Outcome::NodeFail);
        }
    }

    /// The node ends the job's processes and runs the epilog by itself, and takes no job until then.
    pub(super) fn leave_epilog(&mut self, job: &Job, node: NodeIndex, outcome: Outcome) {
        let call = self.hook_call_on(node, &self.hook_call(Hook::Epilog, job), job);
        self.instruct(node, Instruction::Finish { run: call.run, outcome });
        self.edit_node(node, |node| node.owed_epilogs.push(*call));
    }

    /// The node has no process of the run left. Returns whether it has an epilog to run before it may forget the run.
    pub(super) fn start_epilog(&mut self, node: NodeIndex, run: RunId) -> bool {
        let call = match self.awaiting_epilog(node, run) {
            Some(job) => Some(self.hook_call_on(node, &self.hook_call(Hook::Epilog, &job), &job)),
            None => self.owed_epilog(node, run).cloned().map(Box::new),
        };
        call.map(|call| self.instruct(node, Instruction::Hook(call))).is_some()
    }

    pub(super) fn awaiting_epilog(&self, node: NodeIndex, run: RunId) -> Option<Shared<Job>> {
        self.occupant(node, run).filter(|job| job.run.as_ref().is_some_and(|run| run.awaits(|awaited| awaited.epilog)))
    }

    fn owed_epilog(&self, node: NodeIndex, run: RunId) -> Option<&HookCall> {
        self.node(node)?.owed_epilogs.iter().find(|call| call.run == run)
    }

    /// For a node that has just registered, before anything else is repeated to it.
    pub(super) fn repeat_prolog(&mut self, job: &Job, node: NodeIndex) {
        if awaits_prolog(job, node) {
            let call = self.hook_call_on(node, &self.hook_call(Hook::Prolog, job), job);
            self.instruct(node, Instruction::Hook(call));
        }
    }

    pub(super) fn node_hook_ended(&mut self, node: NodeIndex, run: RunId, hook: Hook, failure: Option<&Text>) {
        let job = match hook {
            Hook::Prolog => self.occupant(node, run).filter(|job| awaits_prolog(job, node)),
            Hook::Epilog => self.awaiting_epilog(node, run),
            Hook::PrologSlurmctld | Hook::EpilogSlurmctld => return,
        };
        if job.is_none() && (hook == Hook::Prolog || self.owed_epilog(node, run).is_none()) {
            return;
        }
        if let Some(failure) = failure {
            self.drain_broken(node, &format!("{} error in job {}: {failure}", hook.name(), run.job));
            job.iter().for_each(|job| self.hook_failed(job, hook, Some(node), failure));
        }
        match job {
            Some(job) if hook == Hook::Prolog => {
                let is_last = job.run.as_ref().is_some_and(|run| run.awaits(|awaited| awaited.prologs.len() == 1));
                if is_last && failure.is_none() && job.end.is_none() {
                    self.note(job.id, None, Happening::HookPassed(hook));
                }
                return self.prolog_is_over(&job, node);
            }
            Some(job) => self.clear(job.id, node),
            None => self.edit_node(node, |node| node.owed_epilogs.retain(|call| call.run != run)),
        }
        self.instruct(node, Instruction::Forget(run));
    }

    /// A controller that takes charge runs again the hooks that the one before did not see to their end.
    pub fn resume_hooks(&mut self) {
        let due = |job: &Shared<Job>| Some(Effect::Hook(job.run_id(), job.run.as_ref()?.controller_hook()?));
        let effects: Vec<_> = self.jobs.values().filter_map(due).collect();
        effects.into_iter().for_each(|effect| self.effect(effect));
    }

    pub fn controller_hook_ended(&mut self, run: RunId, hook: Hook, failure: Option<&Text>) {
        let Some(job) = self.awaiting(run, hook).cloned() else { return };
        if let Some(failure) = failure {
            self.hook_failed(&job, hook, None, failure);
        }
        self.edit_awaited(job.id, |awaited| match hook {
            Hook::PrologSlurmctld => awaited.controller_prolog = false,
            _ => awaited.controller_epilog = false,
        });
        if job.end.is_none() && failure.is_none() {
            self.note(job.id, None, Happening::HookPassed(hook));
            self.change(job.id, Change::Hook(HookChange::Configured(self.now)));
            self.current(job.id).iter().for_each(|job| self.prepare_nodes(job));
        } else if self.awaiting(run, Hook::EpilogSlurmctld).is_some() {
            self.effect(Effect::Hook(run, Hook::EpilogSlurmctld));
        } else {
            self.conclude(job.id);
        }
    }

    fn hook_failed(&mut self, job: &Job, hook: Hook, node: Option<NodeIndex>, failure: &Text) {
        let place = node.and_then(|node| self.node(node)).map(|node| format!(" on node {}", node.config.name));
        let detail: Text = format!("{} failure{}: {failure}", hook.name(), place.unwrap_or_default()).into();
        self.note(job.id, None, Happening::HookFailed(detail.clone()));
        if job.end.is_some() {
            return;
        }
        let (settings, batch) = (&self.config.hooks, job.spec.policy.kind == JobKind::Batch);
        let earlier = job.timeline.iter().filter(|moment| matches!(moment.what, Happening::HookFailed(_))).count();
        let hold = match hook {
            Hook::Prolog if !settings.requeue_unheld => Some(Hold::User),
            _ => (earlier >= self.config.jobs.max_batch_requeue as usize).then_some(Hold::TooManyRequeues),
        };
        let requeue =
            (may_requeue(job) || batch && hook == Hook::Prolog && settings.force_requeue).then_some(Requeue { hold });
        let outcome = match (requeue, hook) {
            (Some(_), _) => Outcome::Requeued,
            (None, Hook::Prolog) => Outcome::Failed,
            (None, _) => Outcome::Cancelled,
        };
        let end =
            End { reason: Reason::JobLaunchFailure, detail: Some(detail), requeue, ..End::new(self.now, outcome) };
        self.end(job.id, end);
    }

    fn nodes_in_service(&self, job: &Job) -> Vec<NodeIndex> {
        let nodes = job.allocation().into_iter().flat_map(|given| &given.shares).map(|share| share.node);
        nodes.filter(|&node| self.node(node).is_some_and(|node| !node.down && !node.removed)).collect()
    }

    fn edit_awaited(&mut self, id: JobId, edit: impl FnOnce(&mut Awaited)) {
        let mut awaited = self.job(id).and_then(|job| job.run.as_ref()?.awaited.clone()).unwrap_or_default();
        edit(&mut awaited);
        self.change(id, Change::Hook(HookChange::Awaits(awaited)));
    }
}

fn awaits_prolog(job: &Job, node: NodeIndex) -> bool {
    job.run.as_ref().is_some_and(|run| run.awaits(|awaited| awaited.prologs.contains(node.0)))
}
