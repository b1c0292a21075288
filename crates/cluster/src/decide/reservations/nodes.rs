//! Which nodes and cores a reservation gets, and others for those that it loses.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use drover_model::job::Job;
use drover_model::node::Gres;
use drover_model::partition::Partition;
use drover_model::reservation::{Credential, Flag, Reservation};
use drover_model::shape::Shape;
use drover_model::{Code, IndexSet, NodeIndex, Refusal, Shared, Text, Timestamp};
use drover_placement::Request;
use itertools::Itertools;

use crate::decide::Decision;

/// Every pattern of repeats has come round after so many occurrences.
const CYCLE: usize = 8 * 24;

/// What an order says of the nodes.
#[derive(Default, PartialEq)]
pub struct Wish {
    pub nodes: Option<Vec<Text>>,
    /// The order that lists the nodes also names a partition.
    pub with_partition: bool,
    pub count: Option<u32>,
    pub cores: Option<u32>,
    pub cores_each: Option<u32>,
    /// With whether the amounts are for each node.
    pub gres: Option<(Vec<Gres>, bool)>,
}

/// Whether two reservations are ever in force at once. A floating one never is.
pub fn coincide(one: &Reservation, other: &Reservation, now: Timestamp) -> bool {
    let first = one.occurrence_after(now.max(other.start));
    let mut occurrences = std::iter::successors(first, |it| one.occurrence_after(it.end)).take(CYCLE);
    !one.has(Flag::Float) && !other.has(Flag::Float) && occurrences.any(|stretch| other.meets(&stretch).is_some())
}

/// The nodes as one reservation finds them.
struct Survey<'a> {
    decision: &'a Decision<'a>,
    own: &'a Reservation,
    /// Those that it may share nothing with.
    rivals: Vec<&'a Reservation>,
}

impl Decision<'_> {
    pub(super) fn find_nodes(&self, old: &Reservation, new: &mut Reservation, wish: Wish) -> Result<(), Refusal> {
        let moved = (old.start, old.period()) != (new.start, new.period()) || new.duration > old.duration;
        let relocated =
            (&old.partition, &old.features) != (&new.partition, &new.features) && !old.has(Flag::NamedNodes);
        let partition = new.partition.as_ref().map(|name| self.pool(Some(name))).transpose()?;
        if wish == Wish::default() && !relocated {
            return if moved { Survey::new(self, new).check() } else { Ok(()) };
        }
        let whole_partition = wish == Wish::default() && old.nodes.is_empty() && !new.has(Flag::AnyNodes);
        let lists = wish.nodes.clone().or_else(|| partition.filter(|_| whole_partition).map(|_| vec!["ALL".into()]));
        // A partition that it merely drew its nodes from does not narrow a later `Nodes=ALL`.
        let of_partition =
            partition.is_some() && (whole_partition || wish.with_partition || new.has(Flag::PartitionNodes));
        let named = lists.as_ref().map(|lists| self.listed_nodes(new, lists, of_partition)).transpose()?;
        let named = named.filter(|nodes| !nodes.is_empty());
        if lists.is_none() && wish.count.is_some() {
            new.flags.retain(|flag| ![Flag::AllNodes, Flag::PartitionNodes].contains(flag));
        } else if lists.is_some() {
            let all = lists.iter().flatten().any(|list| list.eq_ignore_ascii_case("ALL"));
            let everything = if of_partition { Flag::PartitionNodes } else { Flag::AllNodes };
            new.flags.retain(|flag| ![Flag::NamedNodes, Flag::AllNodes, Flag::PartitionNodes].contains(flag));
            new.flags.extend(named.as_ref().map(|_| Flag::NamedNodes).into_iter().chain(all.then_some(everything)));
        }
        let held_cores =
            old.nodes.iter().filter_map(|(&node, cpus)| Some(self.cores(node, cpus.as_ref()?).count() as u32));
        let kept = Some(old.nodes.len() as u32).filter(|&count| count > 0);
        let count = named.as_ref().map(|nodes| nodes.len() as u32).or(wish.count).or(kept);
        let count = self.settle_gres(new, wish.gres, count)?;
        let cores = wish.cores_each.map(|each| each.saturating_mul(count.unwrap_or(1))).or(wish.cores);
        let cores = cores.or(held_cores.sum1()).filter(|&cores| cores > 0);
        let asked = count.filter(|_| named.is_some() || wish.count.is_some());
        if let Some((cores, count)) = cores.zip(asked).filter(|(cores, count)| cores < count) {
            let why = format!("Core count for reservation node list is not consistent: {cores} for {count} nodes");
            return Err(Code::BadReservation.because(why));
        }
        if named.is_none() && new.partition.is_none() && (count.is_some() || cores.is_some()) {
            let allowed = new.access.get(&Credential::Partition).filter(|list| !list.denies);
            new.partition = Some(self.pool(allowed.and_then(|list| list.names.first()))?.name.clone());
        }
        let survey = Survey::new(self, new);
        let nodes = match (named, count) {
            (Some(named), Some(count)) if named.len() == count as usize => named.into_iter().collect(),
            (named, _) => survey.choose(&named.unwrap_or_else(|| old.nodes.keys().copied().collect()), count, cores)?,
        };
        new.nodes = survey.deal(&nodes, cores, count.is_some())?.into_iter().collect();
        Survey::new(self, new).check()
    }

    /// The reservation with other nodes, if it follows a partition or has lost some that can be made up for. Where
    /// `stirred` is given, all other nodes are as they were at the last call.
    pub(super) fn with_nodes_renewed(
        &self,
        reservation: &Reservation,
        stirred: Option<&[NodeIndex]>,
    ) -> Option<Reservation> {
        let has_any = |flags: &[Flag]| flags.iter().any(|&flag| reservation.has(flag));
        let nodes = if has_any(&[Flag::AllNodes, Flag::PartitionNodes]) && self.tended.layout != self.revisions().layout
        {
            let all = self.listed_nodes(reservation, &["ALL".into()], reservation.has(Flag::PartitionNodes)).ok()?;
            all.into_iter().map(|node| (node, reservation.nodes.get(&node).cloned().flatten())).collect()
        } else if has_any(&[Flag::NamedNodes, Flag::Static, Flag::Maintenance]) {
            return None;
        } else {
            let replaces_busy = reservation.has(Flag::Replace) && reservation.active_at.is_some();
            let is_good =
                |node: NodeIndex| self.is_in_service(node) && !(replaces_busy && self.jobs_on(node).next().is_some());
            let survey = LazyCell::new(|| Survey::new(self, reservation));
            let request = LazyCell::new(|| survey.request(None, true));
            let least_cores = reservation.nodes.values().next()?.as_ref().map(|_| 1);
            let matters = |&node: &NodeIndex| match reservation.nodes.contains_key(&node) {
                true => !is_good(node),
                false => {
                    is_good(node)
                        && survey.is_free(node, least_cores)
                        && request.as_ref().is_ok_and(|(request, _)| request.scope().admits(self.layout(), node))
                }
            };
            if stirred.is_some_and(|stirred| !stirred.iter().any(matters)) {
                return None;
            }
            let lost = reservation.nodes.keys().copied().filter(|&node| !is_good(node)).collect_vec();
            let mut nodes = (!lost.is_empty()).then(|| reservation.nodes.clone())?;
            let mut spares = survey.candidates(&BTreeSet::new(), None).ok()?;
            spares.retain(|node| is_good(*node) && !nodes.contains_key(node));
            for node in lost {
                let cores = nodes[&node].as_ref().map(|cpus| self.cores(node, cpus).count() as u32);
                let found = spares.iter().find_map(|&spare| {
                    survey.deal(&[spare], cores, true).ok()?.pop().filter(|it| survey.is_free(it.0, cores))
                });
                if let Some((spare, cpus)) = found {
                    spares.retain(|&other| other != spare);
                    nodes.remove(&node);
                    nodes.insert(spare, cpus);
                }
            }
            nodes
        };
        (nodes != reservation.nodes).then(|| Reservation { nodes, ..reservation.clone() })
    }

    /// A node that is silent for a moment, as all are when the controller restarts, is not lost.
    fn is_in_service(&self, node: NodeIndex) -> bool {
        self.node(node).is_some_and(|node| !node.removed && !node.down && node.drain.is_none())
    }

    fn pool(&self, name: Option<&Text>) -> Result<&Shared<Partition>, Refusal> {
        let found = self.partitions.iter().find(|it| name.map_or(it.default, |name| it.name == *name));
        found.ok_or_else(|| match name {
            Some(name) => Code::UnknownPartition.because(format!("there is no partition {name:.100}")),
            None => Code::NoDefaultPartition.because("give PartitionName or Nodes"),
        })
    }

    /// Lists that all have a sign edit the reservation's nodes, and others replace them.
    fn listed_nodes(
        &self,
        reservation: &Reservation,
        lists: &[Text],
        of_partition: bool,
    ) -> Result<BTreeSet<NodeIndex>, Refusal> {
        let edits = !lists.is_empty() && lists.iter().all(|list| list.starts_with(['+', '-']));
        let mut nodes: BTreeSet<NodeIndex> = reservation.nodes.keys().copied().filter(|_| edits).collect();
        for list in lists {
            let names = match &reservation.partition {
                Some(name) if of_partition && list.eq_ignore_ascii_case("ALL") => &self.pool(Some(name))?.nodes,
                _ => list.trim_start_matches(['+', '-']),
            };
            for node in self.nodes_named(names)? {
                _ = if list.starts_with('-') { nodes.remove(&node.index) } else { nodes.insert(node.index) };
            }
        }
        Ok(nodes)
    }

    /// The CPUs of each core that lies wholly within a set.
    fn cores<'a>(&self, node: NodeIndex, cpus: &'a IndexSet) -> impl Iterator<Item = IndexSet> + use<'a> {
        let threads = self.layout().threads(node);
        let cores = cpus.iter().filter(move |cpu| cpu % threads == 0).map(move |cpu| (cpu..=cpu + threads - 1).into());
        cores.filter(|core: &IndexSet| core.difference(cpus).is_empty())
    }
}

impl<'a> Survey<'a> {
    fn new(decision: &'a Decision<'a>, own: &'a Reservation) -> Survey<'a> {
        let shares = |it: &Reservation| it.has(Flag::Maintenance) || it.has(Flag::Overlap);
        let others = decision.reservations.iter().map(|it| &**it).filter(|it| it.name != own.name);
        let rivals = others.filter(|it| !shares(own) && !shares(it) && coincide(own, it, decision.now)).collect();
        Survey { decision, own, rivals }
    }

    /// The CPUs of a node that each rival has.
    fn reserved(&self, node: NodeIndex) -> impl Iterator<Item = (&'a Reservation, IndexSet)> {
        let all = move || self.decision.layout().all_cpus(node);
        self.rivals.iter().filter_map(move |&it| Some((it, it.nodes.get(&node)?.clone().unwrap_or_else(all))))
    }

    /// The CPUs of a node that each job from outside may still hold at the start.
    fn busy(&self, node: NodeIndex) -> impl Iterator<Item = (&'a Job, IndexSet)> {
        let heeded = !self.own.has(Flag::IgnoreJobs) && !self.own.has(Flag::Float);
        self.decision.jobs_on(node).filter(move |job| heeded && job.is_running()).filter_map(move |job| {
            let given = job.allocation().filter(|given| given.reservation.as_ref() != Some(&self.own.name))?;
            let lasts = job.expires_at().is_none_or(|end| end > self.own.start.max(self.decision.now));
            Some((&**job, self.decision.layout().share_on(given, node).filter(|_| lasts)?.cpus.clone()))
        })
    }

    fn taken(&self, node: NodeIndex) -> IndexSet {
        let sets = self.reserved(node).map(|it| it.1).chain(self.busy(node).map(|it| it.1));
        sets.fold(IndexSet::default(), |all, more| all.union(&more))
    }

    fn free_cores(&self, node: NodeIndex) -> Vec<IndexSet> {
        self.decision.cores(node, &self.decision.layout().all_cpus(node).difference(&self.taken(node))).collect()
    }

    /// Whether it has so many cores to give, or else all.
    fn is_free(&self, node: NodeIndex, cores: Option<u32>) -> bool {
        self.lacking(node).is_none()
            && cores.map_or_else(|| self.taken(node).is_empty(), |cores| self.free_cores(node).len() >= cores as usize)
    }

    /// A generic resource that the node does not have enough of, beside what rivals and jobs from outside have.
    fn lacking(&self, node: NodeIndex) -> Option<&'a Gres> {
        self.own.gres.iter().find(|wanted| {
            let rivals = self.reserved(node).flat_map(|(rival, _)| &rival.gres);
            let reserved: u64 = rivals.filter(|it| it.overlaps(wanted)).map(|it| it.count).sum();
            let jobs = self.busy(node).filter(|_| !self.had_begun_with(node));
            let held: u64 = jobs.map(|(job, _)| self.decision.gres_held(job, node, wanted)).sum();
            self.decision.layout().gres_on(node, wanted).saturating_sub(reserved.saturating_add(held)) < wanted.count
        })
    }

    fn check(&self) -> Result<(), Refusal> {
        for (&node, own) in &self.own.nodes {
            let clashes = |cpus: &IndexSet| own.as_ref().is_none_or(|own| !own.intersection(cpus).is_empty());
            let name = || self.decision.layout().host_list([node]);
            if let Some((rival, _)) = self.reserved(node).find(|it| clashes(&it.1)) {
                let why = format!("{} has {} at that time; Flags=OVERLAP allows that", rival.name, name());
                return Err(Code::ReservationOverlap.because(why));
            }
            if let Some((job, _)) = self.busy(node).find(|it| clashes(&it.1)).filter(|_| !self.had_begun_with(node)) {
                let why =
                    format!("job {} may still run on {} then; Flags=IGNORE_JOBS allows that", job.label(), name());
                return Err(Code::NodesBusy.because(why));
            }
            if let Some(Gres { name: what, count, .. }) = self.lacking(node) {
                return Err(Code::NodesBusy.because(format!("{} does not have {count} of {what} free then", name())));
            }
        }
        Ok(())
    }

    fn had_begun_with(&self, node: NodeIndex) -> bool {
        let old = self.decision.reservation(&self.own.name);
        old.is_ok_and(|old| old.active_at.is_some() && old.nodes.contains_key(&node))
    }

    /// For nodes of its partition that have its features. Unless they may lie `anywhere`, they lie as a job's would.
    fn request(&self, count: Option<u32>, anywhere: bool) -> Result<(Request, Partition), Refusal> {
        let pool = self.decision.pool(self.own.partition.as_ref())?;
        let pool = Partition {
            nodes: pool.nodes.clone(),
            topology: pool.topology.clone(),
            ..Partition::named(pool.name.clone())
        };
        let (nodes, constraint) = (count.map(IndexSet::from), self.own.features.clone());
        let shape = Shape { nodes, constraint, spread: anywhere, ..Shape::default() };
        Ok((self.decision.layout().request(&shape, &pool)?, pool))
    }

    /// The nodes in service that have its features: those of `first`, then the partition's, the idle ones first. With
    /// `count`, just so many free ones, which also meets the counts in its features.
    fn candidates(
        &self,
        first: &BTreeSet<NodeIndex>,
        count: Option<(u32, Option<u32>)>,
    ) -> Result<Vec<NodeIndex>, Refusal> {
        let (decision, layout) = (self.decision, self.decision.layout());
        let (request, pool) = self.request(count.map(|count| count.0), true)?;
        let mut nodes = request.scope().nodes(layout).filter(|&node| decision.is_in_service(node)).collect_vec();
        nodes.sort_by_cached_key(|node| (!first.contains(node), decision.jobs_on(*node).next().is_some(), *node));
        let Some((count, cores)) = count else { return Ok(nodes) };
        let offer = |node| request.offer(layout, node, layout.capacity(node)).filter(|_| self.is_free(node, cores));
        // In a block topology, a job of its size could not run on nodes that are picked at will.
        let together =
            first.is_empty().then(|| self.request(Some(count), false).ok()).flatten().and_then(|(near, _)| {
                let is_clear =
                    |node: &NodeIndex| !self.own.has(Flag::IgnoreJobs) || decision.jobs_on(*node).next().is_none();
                near.select(layout, nodes.iter().copied().filter(is_clear), offer)
            });
        let portions = together.or_else(|| request.select(layout, nodes.iter().copied(), offer)).ok_or_else(|| {
            let free = nodes.iter().filter(|&&node| self.is_free(node, cores)).count();
            Code::NodesBusy.because(format!(
                "{count} nodes are asked for, and partition {} has {free} that would do at that time",
                pool.name
            ))
        })?;
        Ok(portions.into_iter().map(|portion| portion.node).collect())
    }

    fn choose(
        &self,
        first: &BTreeSet<NodeIndex>,
        count: Option<u32>,
        cores: Option<u32>,
    ) -> Result<Vec<NodeIndex>, Refusal> {
        match (count, cores) {
            (Some(0), _) | (None, None) => Ok(Vec::new()),
            (Some(count), cores) => self.candidates(first, Some((count, cores.map(|cores| cores.div_ceil(count))))),
            (None, Some(_)) => self.candidates(first, None),
        }
    }

    /// Whole nodes, or cores that are dealt evenly to all of the nodes or else fill one after the other.
    fn deal(
        &self,
        nodes: &[NodeIndex],
        cores: Option<u32>,
        evenly: bool,
    ) -> Result<Vec<(NodeIndex, Option<IndexSet>)>, Refusal> {
        let Some(wanted) = cores else { return Ok(nodes.iter().map(|&node| (node, None)).collect()) };
        let (mut missing, mut dealt) = (wanted as usize, Vec::new());
        for (place, &node) in nodes.iter().enumerate() {
            let mut free = self.free_cores(node);
            free.truncate(if evenly { missing.div_ceil(nodes.len() - place) } else { missing });
            missing -= free.len();
            dealt.extend(free.into_iter().reduce(|all, core| all.union(&core)).map(|cpus| (node, Some(cpus))));
        }
        if missing > 0 {
            let why = format!("{wanted} cores are asked for, and {} are free at that time", wanted as usize - missing);
            return Err(Code::NodesBusy.because(why));
        }
        Ok(dealt)
    }
}
