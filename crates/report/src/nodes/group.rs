//! The record behind the fields of nodes and partitions: some nodes, seen through a partition.

use std::fmt::{self, Display};

use drover_model::node::{Hardware, Node, NodeKind, NodeReason, NodeReport, Vitals};
use drover_model::partition::Partition;
use drover_model::{Text, Uid, hostlist};
use drover_placement::Usage;
use drover_wire::listing::Units;
use itertools::Itertools;

use super::Site;
use super::state::NodeState;
use crate::cell::Cell;
use crate::field::Field;
use crate::size;

pub type Value = fn(&Group<'_>, Cell<'_>);

pub const fn field(key: &'static str, value: Value) -> Field<Value> {
    Field::new(key, value)
}

/// A node with all that is known of it.
pub struct Host<'a> {
    pub node: &'a Node,
    pub usage: &'a Usage,
    pub vitals: Option<Vitals>,
    pub state: NodeState,
    /// The reservation in force that has all of it, if the caller may see that.
    pub reservation: Option<&'a Text>,
    /// The user who has it to themselves, if the caller may see their jobs.
    pub owner: Option<Uid>,
    /// Its place in the order of names.
    pub rank: usize,
}

#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub site: &'a Site<'a>,
    /// The first of the partitions that the nodes were found in.
    pub partition: &'a Partition,
    /// In the order of their names. Empty for a partition that has none to show.
    pub hosts: &'a [&'a Host<'a>],
}

impl Host<'_> {
    pub fn kind(&self) -> &NodeKind {
        &self.node.config.kind
    }

    pub fn hardware(&self) -> &Hardware {
        &self.kind().hardware
    }

    /// The CPUs that jobs may have.
    pub fn effective_cpus(&self) -> u64 {
        self.kind().effective_cpus().into()
    }
}

impl<'a> Group<'a> {
    /// Stands for them all in the fields that they agree in.
    pub fn first(&self) -> Option<&'a Host<'a>> {
        self.hosts.first().copied()
    }

    pub fn node(&self) -> Option<&'a Node> {
        self.first().map(|host| host.node)
    }

    pub fn report(&self) -> Option<&'a NodeReport> {
        self.node()?.report.as_deref()
    }

    pub fn reason(&self) -> Option<&'a NodeReason> {
        self.node()?.reason.as_ref()
    }

    pub fn reason_user(&self) -> Option<Uid> {
        Some(self.reason()?.by.unwrap_or(self.site.config.controller.uid))
    }

    pub fn sum(&self, amount: impl Fn(&Host<'_>) -> u64) -> u64 {
        self.hosts.iter().fold(0, |sum, host| sum.saturating_add(amount(host)))
    }

    pub fn least(&self, amount: impl Fn(&Host<'_>) -> u64) -> Least {
        let (least, most) = self.hosts.iter().map(|host| amount(host)).minmax().into_option().unwrap_or_default();
        Least { amount: least, some_have_more: most > least }
    }

    pub fn put_least(&self, cell: Cell<'_>, amount: fn(&Host<'_>) -> u64) {
        let least = self.least(amount);
        cell.amount(least.amount, |cell| if least.some_have_more { cell.show(least) } else { cell.put(least.amount) });
    }

    pub fn put_names(&self, cell: Cell<'_>, name: fn(&Node) -> &Text) {
        let names = self.hosts.iter().map(|host| &**name(host.node));
        cell.ranked(self.first().map_or(0, |host| host.rank), |cell| match self.hosts {
            [only] => cell.put(name(only.node)),
            _ => cell.put(hostlist::fold(names)),
        });
    }

    /// Such as `2K`, unless `--noconvert` is given.
    pub fn abridged(&self, count: u64) -> impl Display {
        let converts = self.site.units != Units::Original;
        fmt::from_fn(move |f| if converts { size::count(count).fmt(f) } else { count.fmt(f) })
    }
}

/// The least amount that any node of a group has.
pub struct Least {
    pub amount: u64,
    some_have_more: bool,
}

impl Display for Least {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.amount, if self.some_have_more { "+" } else { "" })
    }
}
