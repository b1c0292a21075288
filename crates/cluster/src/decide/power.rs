//! Switches idle nodes off, and on again for the jobs that are given them.

use drover_model::job::Job;
use drover_model::node::{Drain, Node};
use drover_model::power::{Power, PowerOrder, PowerProgram, PowerSettings};
use drover_model::{Code, NodeIndex, Refusal, Seconds, Timestamp};

use super::Decision;
use crate::Effect;

const MINUTE: Seconds = Seconds(60);
/// How often a node that is to be switched off is looked at while it has jobs.
const LOOK_AGAIN: Seconds = Seconds(1);

/// Spaces deeds out to so many a minute, after a first minute's worth at once. A new controller starts afresh.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace(Timestamp);

impl Pace {
    /// When the next deed is allowed.
    fn next(self, now: Timestamp) -> Timestamp {
        (self.0 - MINUTE).max(now)
    }

    fn count(&mut self, now: Timestamp, rate: u32) {
        self.0 = Timestamp(self.0.max(now).0 + 60_000i64.checked_div(rate.into()).unwrap_or(0));
    }
}

/// When the node's power next needs a decision. `last_busy` may lag; the decision then only brings it up to date.
pub(crate) fn due(node: &Node, settings: &PowerSettings) -> Option<Timestamp> {
    match node.power {
        _ if node.removed => None,
        Power::On if !settings.is_enabled() => None,
        Power::On => Some(node.last_busy? + settings.idle_time?),
        Power::Unwanted { .. } => Some(node.last_busy.unwrap_or_default() + LOOK_AGAIN),
        Power::Falling(since) => Some(since + settings.suspend_timeout),
        Power::Off => None,
        Power::Wanted(at) => Some(at),
        Power::Rising(since) => Some(since + settings.resume_timeout),
    }
}

impl Decision<'_> {
    pub(super) fn power_is_due(&mut self, node: &Node) {
        let (index, now) = (node.index, self.now);
        match node.power {
            Power::On | Power::Unwanted { .. } => self.switch_off_if_idle(node),
            Power::Falling(_) => self.edit_node(index, |node| (node.power, node.report) = (Power::Off, None)),
            Power::Wanted(_) => self.switch(index, Power::Rising(now), PowerProgram::Resume),
            Power::Rising(_) => {
                let reason = Some(self.own_reason("ResumeTimeout reached"));
                self.edit_node(index, |node| (node.down, node.reason) = (true, reason));
                self.switch(index, Power::Off, PowerProgram::ResumeFail);
                self.evict(index, "did not come up within ResumeTimeout");
            }
            Power::Off => {}
        }
    }

    fn switch_off_if_idle(&mut self, node: &Node) {
        let (index, now, settings) = (node.index, self.now, &self.config.power);
        let (rate, patience) =
            (settings.suspend_rate, if node.power == Power::On { settings.idle_time } else { Some(LOOK_AGAIN) });
        let busy = self.jobs_on(index).next().is_some() || node.power == Power::On && self.is_kept_on(node);
        let idle_since = if busy { Some(now) } else { self.last_busy(index).max(node.last_busy) };
        let allowed = self.suspend_pace.next(now) - patience.unwrap_or_default();
        let since = idle_since.unwrap_or_default().max(allowed);
        if busy || since + patience.unwrap_or_default() > now {
            // Never the present timer again, also where `SuspendTime` is zero.
            let since = since.max(now + LOOK_AGAIN - patience.unwrap_or_default());
            return self.edit_node(index, |node| node.last_busy = Some(since));
        }
        self.state.suspend_pace.count(now, rate);
        if node.power == (Power::Unwanted { drained: true }) {
            self.edit_node(index, |node| (node.drain, node.reason) = (None, node.reason.take().filter(|_| node.down)));
        }
        self.switch(index, Power::Falling(now), PowerProgram::Suspend);
    }

    fn is_kept_on(&self, node: &Node) -> bool {
        let settings = &self.config.power;
        let has = |name: &str| self.layout().members(name).is_some_and(|members| members.contains(node.index.place()));
        settings.kept_nodes.binary_search(&node.config.name).is_ok()
            || settings.kept_partitions.iter().any(|name| has(name))
    }

    /// Has the job's nodes switched on, and says whether it must wait for any.
    pub(super) fn wake_nodes(&mut self, job: &Job) -> bool {
        let asleep: Vec<_> = self.nodes_not_on(job).collect();
        asleep.iter().for_each(|&node| self.wake(node));
        !asleep.is_empty()
    }

    fn nodes_not_on(&self, job: &Job) -> impl Iterator<Item = NodeIndex> {
        let nodes = job.allocation().into_iter().flat_map(|given| &given.shares).map(|share| share.node);
        nodes.filter(|&node| self.node(node).is_some_and(|node| !node.power.is_on()))
    }

    fn wake(&mut self, index: NodeIndex) {
        if self.node(index).is_none_or(|node| node.power != Power::Off) {
            return;
        }
        let (now, at, rate) = (self.now, self.resume_pace.next(self.now), self.config.power.resume_rate);
        self.state.resume_pace.count(now, rate);
        if at <= now {
            self.switch(index, Power::Rising(now), PowerProgram::Resume);
        } else {
            self.edit_node(index, |node| node.power = Power::Wanted(at));
        }
    }

    /// The node has registered. The jobs for which it was the last one missing go on.
    pub(super) fn node_is_up(&mut self, index: NodeIndex) {
        let waiting = self.jobs_on(index).filter(|job| job.is_running() && job.awaits_power());
        let ready: Vec<_> = waiting.filter(|job| self.nodes_not_on(job).next().is_none()).map(|job| job.id).collect();
        ready.into_iter().for_each(|job| self.nodes_are_up(job));
    }

    /// What follows from the edit is left to the node's timer, which it makes due.
    pub(super) fn order_power(&self, node: &mut Node, order: PowerOrder) -> Result<(), Refusal> {
        if !self.config.power.is_enabled() {
            return Err(Code::BadNodeState.because("power saving needs SuspendProgram and ResumeProgram"));
        }
        node.power = match (order, node.power) {
            (PowerOrder::Up, Power::Off) => Power::Wanted(self.now),
            (PowerOrder::Up, Power::Falling(_)) => {
                return Err(Code::BadNodeState.because(format!("{} is still powering down", node.config.name)));
            }
            (PowerOrder::Up, Power::Unwanted { drained }) => {
                node.drain = node.drain.filter(|_| !drained);
                Power::On
            }
            (PowerOrder::Up, power) | (_, power @ (Power::Falling(_) | Power::Unwanted { drained: true })) => power,
            (_, Power::Off) => Power::Off,
            (_, Power::Wanted(_) | Power::Rising(_)) if order != PowerOrder::DownNow => {
                return Err(Code::BadNodeState.because(format!("{} is still powering up", node.config.name)));
            }
            (_, _) => {
                let drained = order != PowerOrder::Down && node.drain.is_none();
                (node.drain, node.last_busy) = (node.drain.or(drained.then_some(Drain::Drain)), None);
                Power::Unwanted { drained }
            }
        };
        Ok(())
    }

    /// One run of a program serves all the nodes of a decision.
    fn switch(&mut self, index: NodeIndex, power: Power, program: PowerProgram) {
        self.edit_node(index, |node| node.power = power);
        let same = self.decided.effects.iter_mut().find_map(|effect| match effect {
            Effect::Power(which, nodes) if *which == program => Some(nodes),
            _ => None,
        });
        match same {
            Some(nodes) => nodes.push(index),
            None => self.effect(Effect::Power(program, vec![index])),
        }
    }
}
