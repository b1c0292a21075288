//! Assignment: the CPUs and devices of one node that are free for a job, by number, and which of them it gets.

use drover_model::allocation::{GresShare, Share};
use drover_model::node::{Gres, Node};
use drover_model::shape::{Dealing, Per};
use drover_model::{IndexSet, Mebibytes};

use crate::gres::{GPU, Rule, divides_gpus};
use crate::kind::{Amount, CPUS, Kind, amount, lower, slices_each};
use crate::offer::Portion;
use crate::request::Request;
use crate::usage::Usage;

/// The most devices of one `Gres=` entry that are numbered without a `gres.conf`.
const MOST_DEVICES: u64 = 1024;

/// One node as one request sees it now.
pub(crate) struct Vacancy<'a> {
    pub request: &'a Request,
    pub kind: &'a Kind,
    pub node: &'a Node,
    pub usage: &'a Usage,
    /// The CPUs that are not for this job, whether free or not.
    pub barred: IndexSet,
}

#[derive(Clone, Copy)]
struct Device<'a> {
    number: u32,
    free: u64,
    /// `None` where all cores are as near.
    cores: Option<&'a IndexSet>,
}

/// Neighbouring CPUs that are given out together.
#[derive(Clone, Copy)]
struct Piece {
    first: u32,
    end: u32,
    socket: u32,
    /// The most jobs on one of its CPUs.
    load: u16,
    /// Its place among the free pieces of its socket.
    turn: u32,
}

impl<'a> Vacancy<'a> {
    /// Fills in a row that is exact in memory and no less than the truth elsewhere. It is cheap, and rules out most nodes.
    pub fn rough_room(&self, room: &mut Vec<Amount>) {
        self.kind.room_beside(self.usage, room);
        if self.request.oversubscribes() {
            room[CPUS] = Amount::from(self.kind.cpus) * slices_each(self.request.sharers);
        }
    }

    /// Narrows a rough row to whole free pieces and devices.
    pub fn refine(&self, room: &mut [Amount]) {
        let request = self.request;
        let mut cpus: u64 = match self.is_all_free() {
            true => self.kind.cpus.into(),
            false => self.pieces().iter().map(|piece| self.cpus_of(*piece).count() as u64).sum(),
        };
        if let Some(most) = request.max_cpus_per_node {
            let most = u64::from(most) * u64::from(request.sharers);
            cpus = cpus.min(most.saturating_sub(self.usage.partition_cpus(&request.partition)));
        }
        room[CPUS] = amount(cpus) * slices_each(request.sharers);
        if request.wants.is_empty() && !request.takes_all_gres() {
            return;
        }
        for (column, gres) in self.kind.gres().filter(|(_, gres)| gres.consumable) {
            let devices = self.devices(gres);
            let free = devices.iter().map(|device| device.free);
            // A job's parts of a GPU all come from the same one.
            let free = if divides_gpus(&gres.name) { free.max() } else { free.reduce(u64::saturating_add) };
            room[column] = room[column].min(free.map_or(Amount::MAX, amount));
        }
    }

    /// `None` where the amounts suffice and their places do not, as with `--gres-flags=enforce-binding`.
    pub fn assign(&self, portion: &Portion, allowance: Option<&[Amount]>) -> Option<Share> {
        let request = self.request;
        let mut room = Vec::new();
        self.rough_room(&mut room);
        self.refine(&mut room);
        lower(&mut room, allowance.unwrap_or_default());
        let mut drawn = vec![0; room.len()];
        request.draw_gres(self.kind, portion, &room, &mut drawn);
        let (count, memory) = request.size(self.kind, portion.tasks, &portion.dealt);
        let takes_all = request.whole_nodes && count == self.kind.cpus && self.is_all_free();
        let mut pieces = if takes_all { Vec::new() } else { self.pieces() };
        let mut near = IndexSet::default();
        let mut gres = Vec::new();
        for (column, entry) in self.kind.gres().filter(|(column, _)| drawn[*column] > 0) {
            let count = drawn[column] as u64;
            let chosen = self.choose_devices(entry, count, &pieces)?;
            near = chosen.iter().filter_map(|device| device.cores).fold(near, |near, cores| near.union(cores));
            let devices = chosen.iter().map(|device| device.number).collect();
            gres.push(GresShare { name: entry.name.clone(), kind: entry.kind.clone(), count, devices });
        }
        if request.has_flag("disable-binding") || request.whole_nodes {
            near = IndexSet::default();
        } else if request.has_flag("enforce-binding") && !near.is_empty() {
            pieces.retain(|piece| self.is_near(*piece, &near));
        }
        let cpus =
            if takes_all { self.kind.all_cpus() } else { self.choose_cpus(pieces, count, portion.tasks, &near)? };
        let (memory, tasks) = (Mebibytes(memory), self.tasks(portion, count));
        let idle = count / self.kind.threads * (self.kind.threads - request.threads_used(self.kind));
        let idle_threads = u16::try_from(idle).ok().filter(|&idle| idle > 0);
        Some(Share {
            node: portion.node,
            cpus,
            memory,
            tasks,
            gres,
            tenancy: request.tenancy,
            channel: None,
            idle_threads,
        })
    }

    /// A job that does not say how many tasks it has may run as many as its CPUs hold.
    fn tasks(&self, portion: &Portion, cpus: u32) -> u32 {
        let (request, shape) = (self.request, &self.request.shape);
        let per_task = request.wants.iter().any(|want| matches!(want.rule, Rule::Tasks(_)));
        let counted = request.tasks.or(shape.tasks_per_node).or(shape.tasks_per_gpu).is_some();
        if counted || per_task || !request.fixed_tasks.is_empty() {
            return portion.tasks;
        }
        let cores = cpus.div_ceil(self.kind.threads);
        let by_cpus = cpus.min(cores * request.threads_used(self.kind)) / request.cpus_per_task;
        by_cpus.min(cores.saturating_mul(shape.tasks_per_core.unwrap_or(u32::MAX))).max(portion.tasks)
    }

    /// Whether the job may have every CPU, which spares a wide job a look at each.
    fn is_all_free(&self) -> bool {
        let request = self.request;
        self.usage.cpus() == 0
            && self.barred.is_empty()
            && request.max_cpus_per_socket.is_none()
            && (request.whole_nodes || request.shape.tasks_per_socket.is_none())
    }

    fn is_near(&self, piece: Piece, cores: &IndexSet) -> bool {
        cores.contains(piece.first / self.kind.threads)
    }

    fn cpus_of(&self, piece: Piece) -> impl Iterator<Item = u32> + '_ {
        (piece.first..piece.end).filter(|&cpu| !self.kind.config.reserved_cpus.contains(cpu))
    }

    /// The free pieces, as many of each socket as the limits per socket allow.
    fn pieces(&self) -> Vec<Piece> {
        let (request, kind) = (self.request, self.kind);
        let unit = request.unit(kind);
        let for_tasks = request.shape.tasks_per_socket.filter(|_| !request.whole_nodes);
        let for_tasks = for_tasks.map(|tasks| request.size(kind, tasks, &request.least_dealt()).0);
        let mut pieces = Vec::with_capacity((kind.cpus / unit) as usize);
        for (socket, start) in (0..).zip((0..kind.config.hardware.cpus).step_by(kind.cpus_per_socket as usize)) {
            let cpus = start..start.saturating_add(kind.cpus_per_socket).min(kind.config.hardware.cpus);
            let busy = || cpus.clone().filter(|&cpu| self.usage.holders(cpu).sole > 0).count() as u32;
            let for_partition = request.max_cpus_per_socket.map(|most| most.saturating_sub(busy()));
            let most = for_tasks.into_iter().chain(for_partition).min().unwrap_or(u32::MAX) / unit;
            let free = cpus.clone().step_by(unit as usize).filter_map(|first| {
                let end = first.saturating_add(unit).min(kind.config.hardware.cpus);
                let (piece, mut load) = (Piece { first, end, socket, load: 0, turn: 0 }, None);
                for cpu in self.cpus_of(piece) {
                    let holders = self.usage.holders(cpu);
                    if holders.all >= request.sharers || holders.sole > 0 || self.barred.contains(cpu) {
                        return None;
                    }
                    load = load.max(Some(holders.all));
                }
                Some(Piece { load: load?, ..piece })
            });
            pieces.extend((0..most).zip(free).map(|(turn, piece)| Piece { turn, ..piece }));
        }
        pieces
    }

    /// Tasks go to the sockets in turn unless the job or the config asks for blocks.
    fn choose_cpus(&self, mut pieces: Vec<Piece>, count: u32, tasks: u32, near: &IndexSet) -> Option<IndexSet> {
        let request = self.request;
        let asked = request.shape.distribution.as_ref();
        let per_task = count.div_ceil(tasks.max(1)).div_ceil(request.unit(self.kind)).max(1);
        let per_turn = match (asked.and_then(|it| it.nodes), asked.and_then(|it| it.sockets)) {
            _ if request.whole_nodes => u32::MAX,
            (_, Some(Dealing::Block)) | (Some(Dealing::Plane(_)), _) => u32::MAX,
            (_, None) if request.select.block_cores => u32::MAX,
            (_, Some(Dealing::FullCyclic)) => 1,
            _ if request.shape.cpus_per_task.is_none() => 1,
            _ => per_task,
        };
        pieces
            .sort_by_cached_key(|piece| (piece.load, !self.is_near(*piece, near), piece.turn / per_turn, piece.socket));
        let cpus: IndexSet = pieces.into_iter().flat_map(|piece| self.cpus_of(piece)).take(count as usize).collect();
        (cpus.len() == u64::from(count)).then_some(cpus)
    }

    /// Whole devices with the most free CPUs near them, or for parts of a GPU, the fullest one that has enough.
    fn choose_devices(&self, gres: &Gres, count: u64, pieces: &[Piece]) -> Option<Vec<Device<'a>>> {
        let mut devices = self.devices(gres);
        if divides_gpus(&gres.name) {
            return Some(Vec::from_iter(devices.into_iter().filter(|it| it.free >= count).min_by_key(|it| it.free)));
        }
        let mut asked = self.request.shape.gres.iter().filter(|asked| asked.name == gres.name);
        let per_socket = asked.find(|asked| asked.per == Per::Socket).map(|asked| asked.count as usize);
        // The plan knows only counts, so it would wait for ever for a node whose devices never lie so.
        let per_socket = per_socket.filter(|&each| self.by_socket(&devices, each, count as usize).is_some());
        devices.retain(|device| device.free > 0);
        let near = |cores: &IndexSet| pieces.iter().filter(|piece| self.is_near(**piece, cores)).count();
        devices.sort_by_cached_key(|device| std::cmp::Reverse(device.cores.map_or(pieces.len(), near)));
        if let Some(each) = per_socket {
            return self.by_socket(&devices, each, count as usize);
        }
        devices.truncate(count as usize);
        Some(devices)
    }

    /// `count` of the devices, the earlier ones first, with `each` on every socket that has any.
    fn by_socket(&self, devices: &[Device<'a>], each: usize, count: usize) -> Option<Vec<Device<'a>>> {
        let socket = |device: &Device| {
            Some(device.cores?.first()?.saturating_mul(self.kind.threads) / self.kind.cpus_per_socket)
        };
        let (mut chosen, mut seen) = (Vec::new(), Vec::new());
        for own in devices.iter().filter_map(socket) {
            let group: Vec<_> = devices.iter().filter(|device| socket(device) == Some(own)).take(each).collect();
            if chosen.len() < count && group.len() == each && !seen.contains(&own) {
                chosen.extend(group.into_iter().copied());
                seen.push(own);
            }
        }
        (chosen.len() == count).then_some(chosen)
    }

    /// The numbered devices behind one `Gres=` entry, and what is free of each. None for a plain counter.
    fn devices(&self, gres: &Gres) -> Vec<Device<'a>> {
        let is_part = divides_gpus(&gres.name);
        let mut devices = self.numbered(if is_part { GPU } else { &gres.name }, gres);
        let each = if is_part { gres.count.div_ceil(devices.len().max(1) as u64) } else { 1 };
        for device in devices.iter_mut().filter(|_| gres.consumable) {
            let is_rival =
                |name: &str| gres.name != *name && (gres.name == GPU || is_part) && (name == GPU || divides_gpus(name));
            let held = self.usage.on_device(device.number, |name| gres.name == *name);
            device.free = if self.usage.on_device(device.number, is_rival) > 0 { 0 } else { each.saturating_sub(held) };
        }
        devices
    }

    /// The node's device files of one name and of the entry's type. GPUs that have none are numbered by the config line.
    fn numbered(&self, name: &str, gres: &Gres) -> Vec<Device<'a>> {
        let reported = self.node.report.iter().flat_map(|report| &report.devices);
        let files = reported.filter(|device| device.name == *name && device.file.is_some());
        let mut all: Vec<_> = files.map(|file| (&file.kind, Some(&file.cores).filter(|it| !it.is_empty()))).collect();
        if all.is_empty() && name == GPU {
            let entries = self.kind.config.gres.iter().filter(|entry| entry.name == GPU);
            all.extend(entries.flat_map(|entry| (0..entry.count.min(MOST_DEVICES)).map(|_| (&entry.kind, None))));
        }
        let suits = |kind: &Option<_>| gres.kind.is_none() || kind.is_none() || *kind == gres.kind;
        let numbered = (0..).zip(all).filter(|(_, (kind, _))| suits(kind));
        numbered.map(|(number, (_, cores))| Device { number, free: 1, cores }).collect()
    }
}
