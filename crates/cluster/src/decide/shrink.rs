//! A running job gives up some of its nodes, by order or under `--no-kill` because they have failed, or has its
//! licenses changed.

use std::collections::BTreeSet;

use drover_model::allocation::{Allocation, Share};
use drover_model::history::Entry;
use drover_model::hook::Hook;
use drover_model::job::{Happening, Job, Outcome};
use drover_model::order::JobChange;
use drover_model::shape::{Dealing, LicenseRequest, Licenses};
use drover_model::usage::Charge;
use drover_model::{Code, JobId, NodeIndex, Refusal, StepId, Text, Timestamp, Uid, hostlist};

use super::Decision;
use crate::{Change, State};

impl State {
    /// The nodes that `NumNodes` or `NodeList` takes from a running job.
    pub(super) fn surplus(&self, job: &Job, change: &JobChange) -> Result<BTreeSet<NodeIndex>, Refusal> {
        let given = job.allocation().filter(|_| job.end.is_none()).ok_or(Code::JobNotPending)?;
        let held = || given.shares.iter().map(|share| share.node);
        let script = script_node(job);
        let kept: BTreeSet<_> = match change {
            JobChange::Nodes(counts) => {
                let (least, most) = (counts.first().unwrap_or(0) as usize, counts.last().unwrap_or(0) as usize);
                if least > given.shares.len() {
                    let why = format!("a running job cannot grow, and this one has {}", given.node_list);
                    return Err(Code::Unsupported.because(why));
                }
                script.into_iter().chain(held().filter(|&node| Some(node) != script)).take(most).collect()
            }
            JobChange::RequiredNodes(Some(list)) => {
                let held: BTreeSet<_> = held().collect();
                let find = |name: &String| {
                    let node = self.node_named(name).map(|node| node.index).filter(|node| held.contains(node));
                    node.ok_or_else(|| Code::UnknownNode.because(format!("{name} is not in {}", given.node_list)))
                };
                let names = hostlist::expand(list).map_err(|bad| Code::UnknownNode.because(bad))?;
                names.iter().map(find).collect::<Result<_, _>>()?
            }
            _ => BTreeSet::new(),
        };
        let surplus: BTreeSet<_> = held().filter(|node| !kept.contains(node)).collect();
        let dealing = job.spec.demand.shape.distribution.as_ref().and_then(|method| method.nodes);
        Err(match script {
            _ if surplus.is_empty() => return Ok(surplus),
            _ if kept.is_empty() => Code::JobNotPending.because("it must keep a node; scancel gives up all"),
            Some(node) if surplus.contains(&node) => {
                let name = given.batch_node_name().unwrap_or_default();
                Code::UnknownNode.because(format!("the job must keep {name}, which runs its script"))
            }
            _ if self.config.jobs.no_shrinking => Code::Unsupported.because("slurm.conf has disable_job_shrink"),
            _ if dealing == Some(Dealing::Arbitrary) => Code::Unsupported.because("its distribution is arbitrary"),
            _ if !job.is_ready() => Code::Disabled.because("its nodes are still being prepared"),
            _ => return Ok(surplus),
        })
    }

    /// The licenses that `Licenses` leaves to a running job, of those that it has and those that are free and not
    /// reserved for others while it may run.
    pub(super) fn licenses_kept(
        &self,
        job: &Job,
        asked: Option<&LicenseRequest>,
        by: Uid,
        now: Timestamp,
    ) -> Result<Vec<Licenses>, Refusal> {
        self.require_operator(by, "change the licenses of a running job")?;
        let given = job.allocation().filter(|_| job.end.is_none()).ok_or(Code::JobNotPending)?;
        let held = |name: &Text| given.licenses.iter().find(|it| it.name == *name).map_or(0, |it| it.count);
        let own = given.reservation.as_ref().and_then(|name| self.reservation(name).ok());
        let rest = now..job.expires_at().filter(|&end| end > now).unwrap_or(Timestamp(i64::MAX));
        let others = || {
            self.reservations_against(own.map(|own| &**own))
                .map(|other| &**other)
                .filter(|other| other.meets(&rest).is_some())
        };
        let options = self.layout().license_options(asked)?;
        let is_held = |it: &Licenses| it.count <= held(&it.name);
        let is_at_hand = |it: &Licenses| {
            let gain = Licenses { name: it.name.clone(), count: it.count.saturating_sub(held(&it.name)) };
            self.license_shortfall(&gain, others()) == 0
        };
        let kept = options.iter().find(|set| set.iter().all(is_held));
        let kept = kept.or_else(|| options.iter().find(|set| set.iter().all(is_at_hand)));
        let why =
            "a running job gets more licenses only if they are free and not reserved; see `scontrol show licenses`";
        kept.cloned().ok_or_else(|| Code::JobNotPending.because(why))
    }
}

impl Decision<'_> {
    /// A node that has processes of the job takes no other until they are gone and its epilog has run.
    pub(super) fn give_up(&mut self, id: JobId, nodes: &BTreeSet<NodeIndex>, by: Uid) {
        for &node in nodes {
            let Some(job) = self.current(id) else { return };
            let is_occupied = self.occupant(node, job.run_id()).is_some();
            if is_occupied || self.config.hooks.busies_nodes(Hook::Epilog, &job) {
                self.leave_epilog(&job, node, Outcome::Cancelled);
            }
            if is_occupied {
                self.clear_as(id, node, Outcome::Cancelled, Some(by));
            }
        }
        self.shrink(id, nodes, Some(by));
    }

    /// The job has nothing left on these nodes, and keeps at least one other.
    pub(super) fn shrink(&mut self, id: JobId, gone: &BTreeSet<NodeIndex>, by: Option<Uid>) {
        let Some(job) = self.current(id).filter(|job| job.is_running() && !gone.is_empty()) else { return };
        let Some(given) = job.allocation() else { return };
        let shares: Vec<Share> = given.shares.iter().filter(|share| !gone.contains(&share.node)).cloned().collect();
        let allocation = Allocation {
            node_list: self.layout().host_list(shares.iter().map(|share| share.node)),
            batch_share: shares.iter().position(|share| Some(share.node) == given.batch_node()).unwrap_or(0) as u32,
            shares,
            ..given.clone()
        };
        self.leave_with(&job, allocation);
        self.note(id, by, Happening::Shrunk(self.layout().host_list(gone.iter().copied())));
    }

    pub(super) fn keep_licenses(&mut self, id: JobId, licenses: Vec<Licenses>) {
        let Some(job) = self.current(id) else { return };
        if let Some(given) = job.allocation().filter(|given| given.licenses != licenses) {
            self.leave_with(&job, Allocation { licenses, ..given.clone() });
        }
    }

    fn leave_with(&mut self, job: &Job, allocation: Allocation) {
        let charge = self.charge_of(job, &allocation);
        self.change(job.id, Change::Shrunk { at: self.now, allocation: allocation.into(), charge });
        // The run's own entry in the history counts its last size for all of its time.
        let used = |job: &Job| Charge::of(job, self.now).filter(|_| !self.config.accounting.enforced.no_jobs);
        if let Some((before, after)) = used(job).zip(self.job(job.id).and_then(|job| used(job))) {
            let gained = Charge { refund: true, ..after.clone().beyond(&before) };
            let gained = Some(gained).filter(|gained| gained.counts.values().any(|&count| count > 0));
            let charges = [before.beyond(&after)].into_iter().chain(gained);
            self.add_history(vec![Entry::Charges(charges.collect())], &|_| None);
        }
    }
}

/// The one node that a job cannot do without.
pub(super) fn script_node(job: &Job) -> Option<NodeIndex> {
    job.run.as_ref().filter(|run| run.steps.contains_key(&StepId::Batch))?.allocation.batch_node()
}
