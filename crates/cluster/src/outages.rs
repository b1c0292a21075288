//! The events of `sacctmgr` that have not ended: each node that is out of service, and the cluster's present size.

use std::collections::BTreeMap;

use drover_model::accounts::{Outage, TresId};
use drover_model::history::Note;
use drover_model::node::{ConfiguredState, Drain, Node};
use drover_model::power::Power;
use drover_model::{NodeIndex, Shared, Timestamp};

use crate::State;
use crate::limits::has;

impl State {
    /// The cluster's own comes first.
    pub fn outages(&self) -> impl Iterator<Item = &Outage> {
        self.outages.values().map(|outage| &**outage)
    }

    /// Ends the open event of a node or of the cluster, and begins the next. One that the next replaces within its
    /// first second leaves no record.
    pub(crate) fn turn_outage(&mut self, node: Option<NodeIndex>, at: Timestamp, next: Option<&Shared<Outage>>) {
        let is_corrected = |open: &Outage| next.is_some() && open.start.seconds() == at.seconds();
        if let Some(ended) = self.outages.remove(&node).filter(|open| !is_corrected(open)) {
            self.keep(Note::Outage(Outage { end: Some(at), ..Outage::clone(&ended) }));
        }
        self.outages.extend(next.map(|next| (node, next.clone())));
    }

    /// The event that the node is in, if it began now. A node that drains is in none until its last job has left.
    pub(crate) fn node_outage(&self, node: &Node, now: Timestamp) -> Option<Outage> {
        let state = match (node.drain, node.power) {
            _ if node.removed => return None,
            _ if node.down => "DOWN",
            (Some(_), _) if self.jobs_on(node.index).next().is_some() => return None,
            (Some(Drain::Fail), _) => "FAIL",
            (Some(_), _) => "DRAIN",
            _ if node.config.state == ConfiguredState::Future && node.report.is_none() => "FUTURE",
            (None, Power::Off) => "POWERED_DOWN",
            _ => return None,
        };
        let reason = node.reason.as_ref();
        Some(Outage {
            node: Some(node.config.name.clone()),
            start: now,
            state: state.into(),
            reason: reason.map(|reason| reason.text.clone()).unwrap_or_default(),
            by: Some(reason.and_then(|reason| reason.by).unwrap_or(self.config.controller.uid)),
            tres: self.resources_of(node).filter(|&(_, count)| count > 0).collect(),
            ..Outage::default()
        })
    }

    pub(crate) fn cluster_outage(&self, now: Timestamp) -> Outage {
        let mut tres: BTreeMap<_, u64> = self.accounts.tres().iter().map(|tres| (tres.id, 0)).collect();
        let licenses = self
            .layout()
            .licenses()
            .iter()
            .filter_map(|it| Some((self.accounts.tres_named(&format!("license/{}", it.name))?, it.count.into())));
        let nodes = self.nodes().flat_map(|node| self.resources_of(node).chain([(TresId::NODE, 1)]));
        for (id, count) in nodes.chain(licenses) {
            tres.entry(id).and_modify(|sum| *sum = sum.saturating_add(count));
        }
        let nodes: Vec<NodeIndex> = self.nodes().map(|node| node.index).collect();
        Outage {
            start: now,
            reason: "Cluster Registered TRES".into(),
            tres: tres.into_iter().collect(),
            cluster_nodes: self.layout().host_list(nodes),
            ..Outage::default()
        }
    }

    fn resources_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (TresId, u64)> + 'a {
        let gres = self.accounts.tres().iter().filter(|tres| tres.name.starts_with("gres/"));
        let gres = gres.map(move |tres| (tres.id, has(node, &tres.name)));
        [(TresId::CPU, has(node, "cpu")), (TresId::MEMORY, has(node, "mem")), (TresId::BILLING, self.billing_of(node))]
            .into_iter()
            .chain(gres)
    }
}
