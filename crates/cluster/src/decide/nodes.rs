//! Nodes that come and go, and what admins say of them.

use drover_model::node::{Drain, Node, NodeReason, NodeReport};
use drover_model::order::{NodeAction, NodeOrder};
use drover_model::power::{Power, PowerOrder};
use drover_model::{Code, NodeIndex, Refusal, RunId, Seconds, Shared, Text, Uid, hostlist};

use super::Decision;
use crate::{Event, due};

const NOT_RESPONDING: &str = "Not responding";
/// Boot times are worked out from a clock that may be stepped, so only a larger difference is a reboot.
const BOOT_TIME_SLACK: Seconds = Seconds(30);
/// A node that lacks up to this share of its configured memory is used with what it has.
const TOLERATED_SHORTFALL_PERCENT: u64 = 5;

impl Decision<'_> {
    /// A controller has taken charge. Call it before any node registers.
    pub fn links_dropped(&mut self) {
        if self.nodes().any(|node| node.report.is_some()) {
            self.emit(Event::LinksDropped(self.now));
        }
    }

    pub fn node_disconnected(&mut self, index: NodeIndex) {
        let now = self.now;
        self.edit_node(index, |node| node.silent_since = node.silent_since.or(Some(now)));
    }

    pub fn node_registered(&mut self, index: NodeIndex, report: NodeReport, known: &[RunId]) {
        let Some(mut node) = self.node(index).map(|node| (**node).clone()) else { return };
        let before = node.report.take().filter(|_| node.power.is_on());
        let remembers = before.as_ref().is_none_or(|before| before.incarnation == report.incarnation);
        let rebooted = !remembers && before.is_some_and(|before| before.booted_at + BOOT_TIME_SLACK < report.booted_at);
        let policy = self.config.controller.return_to_service;
        let own_reason = node.reason.as_ref().filter(|reason| reason.by.is_none());
        let was_silent = own_reason.is_some_and(|reason| reason.text == NOT_RESPONDING);
        if node.down && (policy == 2 && own_reason.is_some() || policy == 1 && was_silent && !rebooted) {
            node.down = false;
            node.reason = node.reason.filter(|_| node.drain.is_some());
        } else if rebooted && policy < 2 && node.drain.is_none() && (!node.down || was_silent) {
            node.down = true;
            node.reason = Some(self.own_reason("Node unexpectedly rebooted"));
        }
        (node.report, node.silent_since) = (Some(report.into()), None);
        if matches!(node.power, Power::On | Power::Off | Power::Wanted(_) | Power::Rising(_)) {
            (node.power, node.last_busy) = (Power::On, Some(self.now));
        }
        self.compare_with_config(&mut node);
        self.emit(Event::NodeChanged(node.into()));
        self.reconcile(index, known, remembers);
        self.node_is_up(index);
    }

    /// Drains a node that has less than its config line promises, and lifts that once it has enough.
    pub(super) fn compare_with_config(&self, node: &mut Node) {
        let Some(report) = node.report.clone() else { return };
        let promised = self.line_of(node).map_or(node.config.kind.hardware, |line| line.kind.hardware);
        let found = if self.config.agents.config_overrides { promised } else { report.hardware };
        let tolerated = found.memory.0 >= promised.memory.0 - promised.memory.0 * TOLERATED_SHORTFALL_PERCENT / 100;
        let memory = if tolerated { found.memory.min(promised.memory) } else { promised.memory };
        if node.config.kind.hardware.memory != memory {
            node.config.kind.edit().hardware.memory = memory;
        }
        let lacks = [
            (found.cpus < promised.cpus).then(|| format!("Low CPUs: has {}, CPUs={}", found.cpus, promised.cpus)),
            (!tolerated).then(|| format!("Low RealMemory: has {}, RealMemory={}", found.memory.0, promised.memory.0)),
            (found.tmp_disk < promised.tmp_disk)
                .then(|| format!("Low TmpDisk: has {}, TmpDisk={}", found.tmp_disk.0, promised.tmp_disk.0)),
        ];
        match (lacks.into_iter().flatten().next(), node.drain) {
            (Some(lack), None | Some(Drain::Mismatch)) => {
                node.drain = Some(Drain::Mismatch);
                if !node.down && node.reason.as_ref().is_none_or(|reason| reason.text != *lack) {
                    node.reason = Some(self.own_reason(&lack));
                }
            }
            (None, Some(Drain::Mismatch)) => {
                node.drain = None;
                node.reason = node.reason.take().filter(|_| node.down);
            }
            _ => {}
        }
    }

    pub(super) fn node_is_due(&mut self, index: NodeIndex) {
        let Some(node) = self.node(index).cloned() else { return };
        if due::given_up(&node, self.config.controller.node_timeout).is_some_and(|at| at <= self.now) {
            let reason = self.own_reason(NOT_RESPONDING);
            self.edit_node(index, |node| {
                (node.down, node.reason) = (true, node.reason.take().filter(|_| node.drain.is_some()).or(Some(reason)))
            });
            self.evict(index, "stopped responding");
        } else if node.resume_at.is_none_or(|at| at > self.now) {
            self.power_is_due(&node);
        } else {
            let mut node = (*node).clone();
            self.resume(&mut node);
            self.emit(Event::NodeChanged(node.into()));
        }
    }

    pub(super) fn drain_broken(&mut self, index: NodeIndex, why: &str) {
        let reason = self.own_reason(why);
        self.edit_node(index, |node| {
            if node.drain.is_none() && !node.down {
                (node.drain, node.reason) = (Some(Drain::Drain), Some(reason));
            }
        });
    }

    /// Ends every job on a node that is lost to the cluster.
    pub(super) fn evict(&mut self, index: NodeIndex, what: &str) {
        for job in self.jobs_on(index).cloned().collect::<Vec<_>>() {
            self.lose(&job, index, what);
        }
    }

    /// Either every node is changed or none, but nodes that need no `RESUME` do not keep the others from it.
    pub fn order_nodes(&mut self, order: &NodeOrder, by: Uid) -> Result<(), Refusal> {
        self.require_operator(by, "change nodes")?;
        let nodes = self.nodes_named(&order.nodes)?;
        let one_each = |list: &Option<Text>| match list.as_deref().map(hostlist::expand).transpose() {
            Ok(Some(names)) if names.len() != nodes.len() => {
                Err(Code::BadRequest.because(format!("{} names were given for {} nodes", names.len(), nodes.len())))
            }
            names => names.map(Option::unwrap_or_default).map_err(|bad| Code::BadRequest.because(bad)),
        };
        let (addresses, hostnames) = (one_each(&order.addresses)?, one_each(&order.hostnames)?);
        let in_service = nodes.iter().filter(|node| !node.down && node.drain.is_none());
        let needless = in_service.filter(|_| order.state == Some(NodeAction::Resume));
        let needless = hostlist::fold(needless.map(|node| &*node.config.name));
        let mut changed = Vec::new();
        for (place, node) in nodes.iter().enumerate() {
            let mut node = (**node).clone();
            let name = |names: &[String]| names.get(place).map(|name| Text::from(name.as_str()));
            node.config.address = name(&addresses).or(node.config.address);
            node.config.hostname = name(&hostnames).or(node.config.hostname);
            relabel(&mut node, order)?;
            self.change_state(&mut node, order, by)?;
            changed.push(node);
        }
        for node in changed {
            let (index, down) = (node.index, node.down);
            self.emit(Event::NodeChanged(node.into()));
            if down {
                self.evict(index, "was set down");
            } else if order.state == Some(NodeAction::Power(PowerOrder::DownNow)) {
                self.evict(index, "was powered down");
            }
        }
        if !needless.is_empty() {
            return Err(Code::BadTransition.because(format!("{needless} was neither down nor drained")));
        }
        Ok(())
    }

    fn change_state(&self, node: &mut Node, order: &NodeOrder, by: Uid) -> Result<(), Refusal> {
        if let Some(text) = &order.reason {
            node.reason = (!text.is_empty()).then(|| NodeReason { text: text.clone(), at: self.now, by: Some(by) });
        }
        match order.state {
            None => {}
            Some(NodeAction::Drain | NodeAction::Fail | NodeAction::Down)
                if order.reason.as_ref().is_none_or(|text| text.is_empty()) =>
            {
                return Err(Code::BadRequest.because("You must specify a reason when DOWNING or DRAINING a node"));
            }
            Some(NodeAction::Drain) => node.drain = Some(Drain::Drain),
            Some(NodeAction::Fail) => node.drain = Some(Drain::Fail),
            Some(NodeAction::Down) => node.down = true,
            Some(NodeAction::Resume | NodeAction::Idle) => self.resume(node),
            Some(NodeAction::Power(order)) => self.order_power(node, order)?,
            Some(NodeAction::Undrain) => {
                node.drain = None;
                node.reason = node.reason.take().filter(|_| node.down);
                self.compare_with_config(node);
            }
        }
        if order.reason.is_some() && order.state.is_none() && !node.down && node.drain.is_none() {
            node.reason = None;
        }
        if order.state.is_some() || order.resume_after.is_some() {
            let after = order.resume_after.filter(|&after| after != NodeOrder::NEVER);
            node.resume_at = after.filter(|_| node.down || node.drain.is_some()).map(|after| self.now + after);
        }
        Ok(())
    }

    fn resume(&self, node: &mut Node) {
        (node.down, node.drain, node.reason, node.resume_at) = (false, None, None, None);
        if matches!(node.power, Power::Unwanted { .. }) {
            node.power = Power::On;
        }
        // A silent node gets a whole `SlurmdTimeout` to come back.
        node.silent_since = node.silent_since.map(|_| self.now);
        self.compare_with_config(node);
    }

    pub(super) fn nodes_named(&self, list: &str) -> Result<Vec<Shared<Node>>, Refusal> {
        if list.eq_ignore_ascii_case("ALL") {
            return Ok(self.nodes().cloned().collect());
        }
        let mut nodes = Vec::new();
        for name in hostlist::expand(list).map_err(|bad| Code::UnknownNode.because(bad))? {
            match (self.node_named(&name), self.config.node_sets.iter().find(|set| set.name == *name)) {
                (Some(node), _) => nodes.push(node.clone()),
                (None, Some(set)) => nodes.extend(self.nodes_named(&set.nodes)?),
                (None, None) => return Err(Code::UnknownNode.because(format!("there is no node {name}"))),
            }
        }
        Ok(nodes)
    }

    pub(super) fn own_reason(&self, text: &str) -> NodeReason {
        NodeReason { text: text.into(), at: self.now, by: None }
    }

    pub(super) fn edit_node(&mut self, index: NodeIndex, edit: impl FnOnce(&mut Node)) {
        let Some(mut node) = self.node(index).cloned() else { return };
        edit(node.edit());
        if self.node(index) != Some(&node) {
            self.emit(Event::NodeChanged(node));
        }
    }
}

fn relabel(node: &mut Node, order: &NodeOrder) -> Result<(), Refusal> {
    let text =
        |new: &Option<Text>, old: &mut Option<Text>| *old = new.clone().or(old.take()).filter(|text| !text.is_empty());
    text(&order.comment, &mut node.comment);
    text(&order.extra, &mut node.extra);
    let mut kind = (*node.config.kind).clone();
    if let Some(features) = &order.features {
        (kind.features, kind.active_features) = (features.clone(), None);
    }
    if let Some(active) = &order.active_features {
        if let Some(extra) = active.iter().find(|feature| !kind.features.contains(feature)) {
            return Err(Code::BadFeature
                .because(format!("{extra} is not among the available features of {}", node.config.name)));
        }
        kind.active_features = Some(active.clone()).filter(|active| *active != kind.features);
    }
    kind.gres = order.gres.clone().unwrap_or(kind.gres);
    kind.weight = order.weight.unwrap_or(kind.weight);
    if kind != *node.config.kind {
        node.config.kind = kind.into();
    }
    Ok(())
}
