//! Trackable resources: what a job asked for or a job or step was given, as one list of counts.

use std::fmt;

use drover_model::allocation::Share;
use drover_model::job::Job;
use drover_model::shape::{GresRequest, Licenses};
use drover_model::{Mebibytes, Text};

use crate::cell::Cell;
use crate::jobs::Context;
use crate::size;

/// Of `requested` and `shares`, one is empty.
pub struct Tres<'a> {
    cpus: u32,
    memory: Mebibytes,
    nodes: usize,
    billed: bool,
    requested: &'a [GresRequest],
    shares: &'a [Share],
    licenses: &'a [Licenses],
}

#[derive(Clone, Copy)]
pub enum Order {
    /// As `squeue` and `scontrol` have it.
    Traditional,
    /// As `sacct` has it.
    Alphabetical,
}

impl<'a> Tres<'a> {
    pub fn requested(job: &'a Job) -> Tres<'a> {
        let (needs, licenses) = (&job.needs, &job.spec.demand.shape.licenses);
        Tres {
            cpus: needs.cpus,
            memory: needs.total_memory,
            nodes: needs.nodes as usize,
            billed: true,
            requested: &needs.gres,
            shares: &[],
            licenses: licenses.as_ref().map_or(&[], |request| &request.wanted),
        }
    }

    pub fn allocated(job: &'a Job) -> Option<Tres<'a>> {
        job.allocation().map(|given| Tres { billed: true, licenses: &given.licenses, ..Tres::of_shares(&given.shares) })
    }

    pub fn of_shares(shares: &'a [Share]) -> Tres<'a> {
        Tres {
            cpus: shares.iter().map(Share::cpu_count).sum(),
            memory: shares.iter().map(|share| share.memory).sum(),
            nodes: shares.len(),
            billed: false,
            requested: &[],
            shares,
            licenses: &[],
        }
    }

    pub fn put(&self, order: Order, context: &Context<'_>, cell: Cell<'_>) {
        let Tres { cpus, nodes, .. } = self;
        let amount = size::mebibytes(self.memory, context.style.units);
        let memory = fmt::from_fn(|f| if self.memory.0 > 0 { write!(f, ",mem={amount}") } else { Ok(()) });
        let tracked = context.scene.state.config().accounting.tracked.iter();
        let mut counts: Vec<_> = tracked.map(|name| (name, self.count(name))).filter(|entry| entry.1 > 0).collect();
        if let Order::Alphabetical = order {
            counts.sort_unstable();
        }
        let others = fmt::from_fn(|f| counts.iter().try_for_each(|(name, count)| write!(f, ",{name}={count}")));
        match (order, self.billed) {
            (Order::Traditional, true) => {
                cell.show(format_args!("cpu={cpus}{memory},node={nodes},billing={cpus}{others}"))
            }
            (Order::Traditional, false) => cell.show(format_args!("cpu={cpus}{memory},node={nodes}{others}")),
            (Order::Alphabetical, true) => {
                cell.show(format_args!("billing={cpus},cpu={cpus}{others}{memory},node={nodes}"))
            }
            (Order::Alphabetical, false) => cell.show(format_args!("cpu={cpus}{others}{memory},node={nodes}")),
        }
    }

    /// The count of `gres/NAME`, `gres/NAME:TYPE` or `license/NAME`.
    fn count(&self, tracked: &str) -> u64 {
        match tracked.split_once('/') {
            Some(("gres", wanted)) => {
                let requested = self.requested.iter().map(|gres| (&gres.name, &gres.kind, gres.count));
                let given =
                    self.shares.iter().flat_map(|share| &share.gres).map(|gres| (&gres.name, &gres.kind, gres.count));
                let named = requested.chain(given).filter(|(name, kind, _)| covers(wanted, name, kind.as_ref()));
                named.fold(0, |sum, (_, _, count)| sum.saturating_add(count))
            }
            Some(("license", wanted)) => self
                .licenses
                .iter()
                .filter(|license| license.name == wanted)
                .map(|license| u64::from(license.count))
                .sum(),
            _ => 0,
        }
    }
}

/// Whether `gpu` or `gpu:a100` covers a generic resource of this name and type.
pub fn covers(wanted: &str, name: &Text, kind: Option<&Text>) -> bool {
    match wanted.split_once(':') {
        Some((wanted, wanted_kind)) => *name == wanted && kind.is_some_and(|kind| *kind == wanted_kind),
        None => *name == wanted,
    }
}
