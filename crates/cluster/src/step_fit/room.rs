//! What a step may use of each of its job's nodes.

use std::collections::BTreeMap;

use drover_model::allocation::{GresShare, Share};
use drover_model::config::Unit;
use drover_model::job::Run;
use drover_model::{Code, NodeIndex, Refusal, Text, hostlist};

use super::Fit;
use crate::State;

/// One of the job's nodes, as far as the step may use it.
pub(super) struct Room<'a> {
    pub name: &'a str,
    pub whole: &'a Share,
    pub free: Share,
    /// The CPUs that are handed out together: a core's threads, or one.
    pub grain: u32,
    /// How often the step's host list names it.
    pub named: u32,
    /// The generic resources that the step gets without naming them.
    pub heritage: Vec<GresShare>,
}

impl<'a> Fit<'a> {
    pub(super) fn rooms(&self, state: &State, names: &'a [String]) -> Result<Vec<Room<'a>>, Refusal> {
        let (job, request) = (self.job, self.request);
        let counted = |list: &Option<Text>| {
            let mut counts = BTreeMap::<String, u32>::new();
            for name in hostlist::expand(list.as_deref().unwrap_or("")).map_err(|bad| Code::UnknownNode.because(bad))? {
                *counts.entry(name).or_default() += 1;
            }
            Ok::<_, Refusal>(counts)
        };
        let (mut required, excluded) =
            (counted(&request.shape.required_nodes)?, counted(&request.shape.excluded_nodes)?);
        let by_cpu = self.select.unit == Unit::Cpu;
        let (feature, mut rooms) = (request.shape.constraint.as_ref(), Vec::new());
        for (name, share) in names.iter().zip(&job.shares).skip(request.relative as usize) {
            let Some(node) = state.node(share.node).filter(|node| !node.down && !excluded.contains_key(name)) else {
                continue;
            };
            if feature.is_some_and(|feature| !node.config.kind.active_features().contains(feature)) {
                continue;
            }
            let hardware = node.config.kind.hardware;
            let threads = hardware.cpus / (hardware.sockets * hardware.cores_per_socket).max(1);
            let grain = if by_cpu { 1 } else { threads.max(1) };
            rooms.push(Room {
                name,
                whole: share,
                free: share.clone(),
                grain,
                named: required.remove(name).unwrap_or(0),
                heritage: self.heritage(share),
            });
        }
        if let Some(feature) = feature.filter(|_| rooms.is_empty()) {
            let why = format!("a step takes one feature's name, and none of {} has {feature:?}", job.node_list);
            return Err(Code::BadFeature.because(why));
        }
        match required.keys().next() {
            Some(name) => {
                Err(Code::NeverFits.because(format!("{name} is not among the job's usable nodes, {}", job.node_list)))
            }
            None => Ok(rooms),
        }
    }
}

/// Takes what running steps hold out of the rooms, and says whether they hold anything.
pub(super) fn take_out(rooms: &mut [Room], run: &Run) -> bool {
    let mut free: BTreeMap<NodeIndex, &mut Share> =
        rooms.iter_mut().map(|room| (room.whole.node, &mut room.free)).collect();
    let mut any = false;
    for step in run.running_steps() {
        let Some(parallel) = step.parallel.as_ref().filter(|parallel| !parallel.origin.overlap) else { continue };
        for share in step.shares.iter() {
            let Some(free) = free.get_mut(&share.node) else { continue };
            any = true;
            free.cpus = free.cpus.difference(&share.cpus);
            if parallel.shape.memory.is_some() {
                free.memory.0 = free.memory.0.saturating_sub(share.memory.0);
            }
            for held in share.gres.iter().filter(|held| parallel.shape.gres.iter().any(|asked| asked.name == held.name))
            {
                for free in free.gres.iter_mut().filter(|free| (&free.name, &free.kind) == (&held.name, &held.kind)) {
                    if free.devices.len() == free.count {
                        free.devices = free.devices.difference(&held.devices);
                    }
                    free.count = free.count.saturating_sub(held.count);
                }
            }
        }
    }
    any
}
