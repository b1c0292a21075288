//! Listings of nodes and partitions: which of them a caller sees, and in which rows.

mod data;
mod fields;
mod group;
mod grouping;
mod partitions;
mod resources;
mod state;

use drover_cluster::State;
use drover_model::allocation::Tenancy;
use drover_model::config::Config;
use drover_model::partition::Partition;
use drover_model::reservation::Flag;
use drover_model::{Code, NodeIndex, Refusal, Text, Uid, hostlist};
use drover_wire::listing::{Grouping, Listing, NodeQuery, Units};
use fixedbitset::FixedBitSet;
use group::{Group, Host, Value};
use grouping::Members;
pub use partitions::CONFIG_ORDER;
use rustc_hash::FxHashSet;
use state::Base;
pub(crate) use state::NodeState;
pub use state::StateFilter;

use crate::Scene;
use crate::answer::{self, Sink};
use crate::field::Field;

/// The fields of nodes and of partitions. Any row has them all.
pub fn fields() -> impl Iterator<Item = &'static Field<Value>> {
    [&fields::OTHERS, &fields::TRAITS, &fields::SIZES, &partitions::FIELDS, &data::FIELDS, &data::OF_PARTITIONS]
        .into_iter()
        .flatten()
}

pub fn list_nodes(scene: &Scene<'_>, query: &NodeQuery, listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
    let site = Site::new(scene, listing);
    let hosts = site.hosts(scene, query)?;
    // A node is hidden if it has partitions and they all are.
    let all = with_members(site.state, site.state.partitions().iter().map(|partition| &**partition));
    let is_shown =
        |host: &&Host<'_>| holders(&site.partitions, host).next().is_some() || holders(&all, host).next().is_none();
    let shown: Vec<_> = hosts.iter().filter(is_shown).collect();
    let partition = &Partition::named(Text::default());
    send(shown.chunks(1).map(|hosts| Group { site: &site, partition, hosts }).collect(), listing, sink)
}

pub fn list_groups(
    scene: &Scene<'_>,
    query: &NodeQuery,
    grouping: Grouping,
    listing: &Listing,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let site = Site::new(scene, listing);
    require_sight(scene.sees_partitions(), "partitions")?;
    let hosts = site.hosts(scene, query)?;
    let mut members: Vec<_> = site.members(&query.partitions, &hosts).collect();
    // A list of reasons has each node once, although its JSON names a partition.
    if query.unavailable && listing.style.data && grouping != Grouping::Single {
        let mut seen = FxHashSet::default();
        members.iter_mut().for_each(|(_, hosts)| hosts.retain(|host| seen.insert(host.rank)));
        members.retain(|(_, hosts)| !hosts.is_empty());
    }
    let rows = grouping::gather(&site, members.into_iter(), &listing.fields, grouping);
    site.send(&rows, listing, sink)
}

pub fn list_partitions(
    scene: &Scene<'_>,
    name: &Option<Text>,
    listing: &Listing,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let site = Site::new(scene, listing);
    require_sight(scene.sees_partitions(), "partitions")?;
    let mut keys = listing.fields.iter().chain(listing.sort.iter().map(|key| &key.field));
    require_sight(scene.sees_nodes() || keys.all(|key| is_of_partition(key)), "nodes")?;
    let hosts = site.survey(scene, site.state.layout().in_name_order().iter().copied());
    site.send(&site.members(name.as_slice(), &hosts).collect::<Vec<_>>(), listing, sink)
}

/// Whether a field tells no more of the nodes than `scontrol show partition` does.
fn is_of_partition(key: &str) -> bool {
    let mut own = partitions::FIELDS.iter().chain(&data::OF_PARTITIONS);
    matches!(key, "Nodes" | "TotalCPUs") || own.any(|field| field.names.key == key)
}

fn require_sight(sees: bool, what: &str) -> Result<(), Refusal> {
    if !sees {
        return Err(Code::Denied.because(format!("PrivateData={what} shows them to operators alone")));
    }
    Ok(())
}

fn send(groups: Vec<Group<'_>>, listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
    answer::send(&groups, &fields().copied().collect::<Vec<_>>(), listing, sink)
}

/// A partition with its nodes.
type Holder<'a> = (&'a Partition, &'a FixedBitSet);

fn with_members<'a>(state: &'a State, partitions: impl Iterator<Item = &'a Partition>) -> Vec<Holder<'a>> {
    partitions.filter_map(|partition| Some((partition, state.layout().members(&partition.name)?))).collect()
}

fn holders<'a>(among: &'a [Holder<'a>], host: &'a Host<'_>) -> impl Iterator<Item = &'a Partition> {
    among.iter().filter(|(_, members)| members.contains(host.node.index.place())).map(|(partition, _)| *partition)
}

/// The cluster as one listing sees it.
pub struct Site<'a> {
    state: &'a State,
    config: &'a Config,
    /// Those that are not hidden from the caller.
    partitions: Vec<Holder<'a>>,
    sees_partitions: bool,
    caller: Uid,
    units: Units,
}

impl<'a> Site<'a> {
    fn new(scene: &Scene<'a>, listing: &Listing) -> Site<'a> {
        let all = scene.state.partitions().iter().map(|partition| &**partition);
        let partitions = with_members(scene.state, all.filter(|partition| listing.hidden || scene.shows(partition)));
        let (state, sees_partitions) = (scene.state, scene.sees_partitions());
        Site {
            state,
            config: state.config(),
            partitions,
            sees_partitions,
            caller: scene.caller,
            units: listing.style.units,
        }
    }

    /// The MCS label that a node is kept for, if the caller may see a job that keeps it so.
    fn label_of(&self, node: NodeIndex) -> Option<&'a Text> {
        let state = self.state;
        self.config.scheduling.mcs.source?;
        let keeper = state.jobs_on(node).find(|job| {
            let share = job.allocation().and_then(|given| state.layout().share_on(given, node));
            share.is_some_and(|share| share.tenancy == Tenancy::Label)
                && state.may_see_jobs_of(self.caller, job.owner.uid, None)
        });
        keeper?.spec.demand.mcs_label.as_ref()
    }

    /// The partitions of these names, or all, each with those of the hosts that it holds.
    fn members(&self, names: &[Text], hosts: &'a [Host<'a>]) -> impl Iterator<Item = Members<'a>> {
        let named = self.partitions.iter().filter(|(partition, _)| names.is_empty() || names.contains(&partition.name));
        named.map(move |&(partition, members)| {
            (partition, hosts.iter().filter(|host| members.contains(host.node.index.place())).collect())
        })
    }

    /// The nodes that the query picks, in the order of their names.
    fn hosts(&self, scene: &Scene<'_>, query: &NodeQuery) -> Result<Vec<Host<'a>>, Refusal> {
        require_sight(scene.sees_nodes(), "nodes")?;
        let states = StateFilter::parse(&query.states).map_err(|bad| Code::BadNodeState.because(bad))?;
        let names =
            query.nodes.as_deref().map(hostlist::expand).transpose().map_err(|bad| Code::UnknownNode.because(bad))?;
        let layout = self.state.layout();
        let named: Option<FxHashSet<_>> =
            names.map(|names| names.iter().filter_map(|name| layout.find(name)).collect());
        let is_named = |index: &NodeIndex| named.as_ref().is_none_or(|named| named.contains(index));
        let mut hosts = self.survey(scene, layout.in_name_order().iter().copied().filter(is_named));
        hosts.retain(|Host { state, .. }| {
            states.admits(*state)
                && (query.future || state.base != Base::Future)
                && (!query.unavailable || state.is_unavailable())
                && query.responding.is_none_or(|responding| responding != state.silent)
        });
        Ok(hosts)
    }

    fn survey(&self, scene: &Scene<'_>, nodes: impl Iterator<Item = NodeIndex>) -> Vec<Host<'a>> {
        let state = self.state;
        let mut completing = vec![0; state.usage().len()];
        for run in state.holding().filter(|job| job.end.is_some()).filter_map(|job| job.run.as_ref()) {
            run.occupied.iter().for_each(|node| completing[node.place()] += 1);
        }
        let active = state.reservations().iter().filter(|it| it.active_at.is_some());
        let active: Vec<_> = active.map(|it| (it, scene.sees_reservation(it))).collect();
        let host = |(rank, index): (usize, NodeIndex)| {
            let (node, usage) = (state.node(index)?, state.usage().get(index.place())?);
            let whole = active.iter().copied().filter(|(it, _)| it.nodes.get(&index) == Some(&None));
            let reservation = whole.max_by_key(|(it, _)| it.has(Flag::Maintenance));
            let owner = usage.owner().filter(|&owner| state.may_see_jobs_of(scene.caller, owner, None));
            let state = NodeState {
                reserved: reservation.is_some(),
                maintenance: reservation.is_some_and(|(it, _)| it.has(Flag::Maintenance)),
                blocked: state.fenced_by(index).is_some(),
                ..NodeState::of(node, usage, completing[index.place()], scene.now)
            };
            let reservation = reservation.and_then(|(it, is_seen)| is_seen.then_some(&it.name));
            Some(Host { node, usage, vitals: (scene.vitals)(index), state, rank, reservation, owner })
        };
        nodes.enumerate().filter_map(host).collect()
    }

    fn send(&self, rows: &[Members<'_>], listing: &Listing, sink: Sink<'_>) -> Result<(), Refusal> {
        send(rows.iter().map(|(partition, hosts)| Group { site: self, partition, hosts }).collect(), listing, sink)
    }
}
