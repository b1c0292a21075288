//! Checks the switches or blocks of one topology, and works out the level and the nodes of each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use drover_model::config::Config;
use drover_model::topology::{self, Address, Form, Unit};
use drover_model::{Text, hostlist};
use itertools::Itertools;

use super::Entry;
use crate::finding::{Error, Notes, Place};

/// Switches may stand this many deep.
const LEVELS: u32 = 16;

/// Nodes by their place in the config.
type Members = BTreeSet<usize>;

pub fn build(
    config: &Config,
    form: Form,
    entries: &[(Place, Entry)],
    block_sizes: &[u32],
    file: &Place,
    notes: &mut Notes,
) -> Result<Vec<Unit>, Error> {
    if let Some((place, entry)) = entries.iter().duplicates_by(|(_, entry)| &entry.name).next() {
        return Err(place.error(format!("{} is defined twice; join the two", entry.name)));
    }
    let places = places(config);
    let mut members = Vec::new();
    for (place, entry) in entries {
        let (known, unknown): (Vec<_>, Vec<_>) =
            entry.nodes.iter().partition(|name| places.contains_key(name.as_str()));
        if !unknown.is_empty() {
            notes.doubt(
                place,
                format!("Nodes={}", hostlist::fold(unknown)),
                "passed over, since slurm.conf lacks them",
            );
        }
        members.push(known.into_iter().map(|name| places[name.as_str()]).collect::<Members>());
    }
    let fold = |nodes: &Members| Text::from(hostlist::fold(nodes.iter().map(|&node| &*config.nodes[node].name)));
    let placed: Members = members.iter().flatten().copied().collect();
    let strays: Members = (0..config.nodes.len()).filter(|node| !placed.contains(node)).collect();
    if form != Form::Flat && !strays.is_empty() {
        notes.doubt(file, &*fold(&strays), "in no switch or block, so they count as one of their own");
    }
    let units = match form {
        Form::Flat => Vec::new(),
        Form::Tree => switches(entries, members)?,
        Form::Blocks => blocks(entries, members, block_sizes, file)?,
    };
    Ok(units.into_iter().map(|(unit, nodes)| Unit { nodes: fold(&nodes), ..unit }).collect())
}

fn places(config: &Config) -> HashMap<&str, usize> {
    config.nodes.iter().enumerate().map(|(place, node)| (&*node.name, place)).collect()
}

fn switches(entries: &[(Place, Entry)], mut members: Vec<Members>) -> Result<Vec<(Unit, Members)>, Error> {
    let numbers: HashMap<&str, usize> = entries.iter().enumerate().map(|(at, it)| (&*it.1.name, at)).collect();
    let mut children: Vec<Vec<usize>> = Vec::new();
    for (place, entry) in entries {
        if !entry.nodes.is_empty() && !entry.children.is_empty() {
            return Err(place.error(format!("switch {} has both nodes and switches; give it one kind", entry.name)));
        }
        let number = |name: &String| {
            let unknown = || place.error(format!("switch {} has a child {name} that is not defined", entry.name));
            numbers.get(name.as_str()).copied().ok_or_else(unknown)
        };
        children.push(entry.children.iter().map(number).try_collect()?);
    }
    let mut levels: Vec<Option<u32>> = vec![None; entries.len()];
    for level in 0..LEVELS {
        let is_ready = |&at: &usize| levels[at].is_none() && children[at].iter().all(|&child| levels[child].is_some());
        for at in (0..entries.len()).filter(is_ready).collect_vec() {
            let below = children[at].iter().flat_map(|&child| &members[child]).copied().collect_vec();
            members[at].extend(below);
            levels[at] = Some(level);
        }
    }
    let unit = |((place, entry), level, nodes): (&(Place, Entry), Option<u32>, Members)| {
        let circle = || place.error(format!("switch {} is above a circle, or over {LEVELS} levels", entry.name));
        let children = (!entry.children.is_empty()).then(|| hostlist::fold(&entry.children).into());
        let (name, size) = (entry.name.clone(), entry.link_speed.unwrap_or(1));
        Ok((Unit { name, level: level.ok_or_else(circle)?, children, size, ..Unit::default() }, nodes))
    };
    itertools::izip!(entries, levels, members).map(unit).collect()
}

/// The blocks, then for each larger size the runs of neighbouring blocks that make it up.
fn blocks(
    entries: &[(Place, Entry)],
    members: Vec<Members>,
    sizes: &[u32],
    file: &Place,
) -> Result<Vec<(Unit, Members)>, Error> {
    let smallest = members.iter().map(|nodes| nodes.len() as u32).filter(|&size| size > 0).min();
    let base = sizes.first().copied().or(smallest).unwrap_or(1);
    let doubles =
        |(lower, upper): (&u32, &u32)| upper > lower && upper % lower == 0 && (upper / lower).is_power_of_two();
    if !sizes.iter().tuple_windows().all(doubles) {
        let given = sizes.iter().join(",");
        return Err(file.error(format!("BlockSizes={given}: each must be the one before times a power of two")));
    }
    let widths: Vec<usize> = match sizes {
        [] => (0..=entries.len().max(1).ilog2()).map(|power| 1 << power).collect(),
        _ => sizes.iter().map(|size| (size / base) as usize).collect(),
    };
    let mut units = Vec::new();
    for (level, width) in (0..).zip(widths) {
        for (run, nodes) in entries.chunks(width).zip(members.chunks(width)) {
            let name = hostlist::fold(run.iter().map(|(_, entry)| &*entry.name)).into();
            let unit = Unit { name, level, size: base.saturating_mul(width as u32), ..Unit::default() };
            units.push((unit, nodes.iter().flatten().copied().collect()));
        }
    }
    Ok(units)
}

/// From the default topology: a node's switches from the top down, or its block.
pub fn give_addresses(config: &mut Config) {
    let Some(topology) = topology::find(&config.scheduling.topologies, None) else { return };
    let word = if topology.form == Form::Tree { "switch." } else { "block." };
    let mut above = vec![BTreeMap::<u32, Vec<&str>>::new(); config.nodes.len()];
    let places = places(config);
    for unit in topology.units.iter().filter(|unit| topology.form == Form::Tree || unit.level == 0) {
        for name in hostlist::expand(&unit.nodes).unwrap_or_default() {
            places.get(name.as_str()).inspect(|&&node| above[node].entry(unit.level).or_default().push(&unit.name));
        }
    }
    for (node, levels) in config.nodes.iter_mut().zip(above).filter(|(_, levels)| !levels.is_empty()) {
        let path = format!("{}.{}", levels.values().rev().map(hostlist::fold).join("."), node.name);
        node.network = Some(Address { path: path.into(), pattern: (word.repeat(levels.len()) + "node").into() }.into());
    }
}
