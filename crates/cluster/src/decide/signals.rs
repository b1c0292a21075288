//! Signals to a job's processes. A node that is not connected gets its own when it is back.

use drover_model::job::Job;
use drover_model::run::{Instruction, OwedSignal, Reach};
use drover_model::{IndexSet, JobId, NodeIndex};

use super::Decision;
use crate::Change;

pub(super) const SIGKILL: i32 = 9;
pub(super) const SIGTERM: i32 = 15;
pub(super) const SIGCONT: i32 = 18;
pub(super) const SIGSTOP: i32 = 19;

impl Decision<'_> {
    pub(super) fn send_signal(&mut self, job: &Job, signal: i32, reach: Reach) {
        let occupied = job.run.iter().flat_map(|run| &run.occupied);
        let (silent, connected): (Vec<NodeIndex>, Vec<NodeIndex>) =
            occupied.partition(|&&node| self.node(node).is_some_and(|node| node.silent_since.is_some()));
        for node in connected {
            self.instruct(node, Instruction::Signal { run: job.run_id(), signal, reach });
        }
        if !silent.is_empty() {
            // As in the kernel, a signal that is still on its way is not doubled.
            let mut owed = self.owed_signals(job.id);
            owed.retain(|earlier| (earlier.signal, earlier.reach) != (signal, reach));
            owed.push(OwedSignal { signal, reach, nodes: silent.iter().map(|node| node.0).collect() });
            self.change(job.id, Change::SignalsOwed(owed));
        }
    }

    pub(super) fn send_owed_signals(&mut self, job: &Job, node: NodeIndex) {
        let mut owed = self.owed_signals(job.id);
        if !owed.iter().any(|owed| owed.nodes.contains(node.0)) {
            return;
        }
        for OwedSignal { signal, reach, nodes } in owed.iter_mut().filter(|owed| owed.nodes.contains(node.0)) {
            self.instruct(node, Instruction::Signal { run: job.run_id(), signal: *signal, reach: *reach });
            *nodes = nodes.difference(&IndexSet::from(node.0));
        }
        owed.retain(|owed| !owed.nodes.is_empty());
        self.change(job.id, Change::SignalsOwed(owed));
    }

    fn owed_signals(&self, id: JobId) -> Vec<OwedSignal> {
        self.job(id).and_then(|job| job.run.as_ref()).map(|run| run.owed_signals.clone()).unwrap_or_default()
    }
}
