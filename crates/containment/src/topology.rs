//! The machine's processors, and which of them an allocation's CPU numbers stand for.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use drover_model::IndexSet;
use drover_model::node::Hardware;
use itertools::Itertools;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::binding::Slot;
use crate::file::read_list;

#[derive(Clone, Debug, Default)]
pub struct Topology {
    /// By socket, then by lowest thread.
    cores: Vec<Core>,
    /// The CPUs of each NUMA node, by its number. Without NUMA, those of each socket.
    domains: Vec<IndexSet>,
}

#[derive(Clone, Debug)]
struct Core {
    socket: u32,
    threads: IndexSet,
}

impl Topology {
    pub fn of_machine() -> io::Result<Topology> {
        Topology::read(Path::new("/sys/devices/system"))
    }

    pub(crate) fn read(system: &Path) -> io::Result<Topology> {
        let online = read_list(system.join("cpu/online"))?;
        let groups = |file: &str| -> io::Result<BTreeSet<IndexSet>> {
            let siblings = |cpu| read_list(system.join(format!("cpu/cpu{cpu}/topology/{file}")));
            online.iter().map(|cpu| Ok(siblings(cpu)?.intersection(&online))).collect()
        };
        let sockets = Vec::from_iter(groups("core_siblings_list")?);
        let core = |threads: IndexSet| {
            let socket = sockets.iter().position(|socket| threads.first().is_some_and(|cpu| socket.contains(cpu)));
            Core { socket: socket.unwrap_or(0) as u32, threads }
        };
        let cores = groups("thread_siblings_list")?.into_iter().map(core).sorted_by_key(|core| core.socket).collect();
        let cpus_of = |node| read_list(system.join(format!("node/node{node}/cpulist"))).unwrap_or_default();
        let last_node = read_list(system.join("node/online")).ok().and_then(|nodes| nodes.last());
        Ok(Topology { cores, domains: last_node.map_or(sockets, |last| (0..=last).map(cpus_of).collect()) })
    }

    /// Without the CPUs that this process may not run on, as in a container or a job of another cluster.
    pub fn usable(mut self) -> Topology {
        // The call fails on a machine with more CPUs than a `CpuSet` holds.
        if let Ok(own) = sched_getaffinity(Pid::from_raw(0)) {
            let own: IndexSet =
                (0..CpuSet::count()).filter(|&cpu| own.is_set(cpu) == Ok(true)).map(|cpu| cpu as u32).collect();
            self.cores.iter_mut().for_each(|core| core.threads = core.threads.intersection(&own));
            self.cores.retain(|core| !core.threads.is_empty());
        }
        self
    }

    /// Cores of unequal thread counts, as on hybrid processors, count as cores of the lowest.
    pub fn hardware(&self) -> Hardware {
        let threads = || self.cores.iter().map(|core| core.threads.len() as u32);
        let sockets = self.sockets().count().max(1) as u32;
        Hardware {
            cpus: threads().sum(),
            boards: 1,
            sockets,
            cores_per_socket: self.cores.len() as u32 / sockets,
            threads_per_core: threads().min().unwrap_or(1),
            ..Hardware::default()
        }
    }

    pub fn domains(&self) -> &[IndexSet] {
        &self.domains
    }

    /// The numbers, as `gres.conf` counts them, of the cores that have one of these CPUs.
    pub fn cores_of(&self, cpus: &IndexSet) -> IndexSet {
        let near = (0..).zip(&self.cores).filter(|(_, core)| !core.threads.intersection(cpus).is_empty());
        near.map(|(number, _)| number).collect()
    }

    fn sockets(&self) -> impl Iterator<Item = &[Core]> {
        self.cores.chunk_by(|a, b| a.socket == b.socket)
    }

    /// What each CPU of a node's config line stands for. Where the line has more than the machine, they go round again.
    pub fn slots(&self, line: &Hardware) -> Vec<Slot> {
        let per_socket = line.cores_per_socket.max(1) as usize;
        let (sockets, cpus) = (line.sockets.max(1) as usize, line.cpus as usize);
        let per_core = (cpus / (sockets * per_socket)).max(1);
        let alike = self.sockets().count() == sockets && self.sockets().all(|cores| cores.len() >= per_socket);
        let cores: Vec<&Core> = match alike {
            true => self.sockets().flat_map(|cores| &cores[..per_socket]).collect(),
            false => self.cores.iter().collect(),
        };
        let slot = |core: &Core, cpus| Slot { socket: core.socket, core: core.threads.first().unwrap_or(0), cpus };
        let by_core = cpus <= cores.len() * per_core && cores.iter().all(|core| core.threads.len() >= per_core as u64);
        let slots: Vec<Slot> = if by_core {
            let part = |core: &Core, first| slot(core, core.threads.iter().skip(first).step_by(per_core).collect());
            cores.iter().flat_map(|core| (0..per_core).map(|first| part(core, first))).collect()
        } else {
            self.cores.iter().flat_map(|core| core.threads.iter().map(|cpu| slot(core, cpu.into()))).collect()
        };
        slots.into_iter().cycle().take(cpus).collect()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::fs;

    use super::*;

    /// Two sockets of three cores of two threads, numbered as Linux does: 0 and 6 are one core.
    pub fn machine() -> Topology {
        let folder = tempfile::tempdir().unwrap();
        for cpu in 0..12 {
            let topology = folder.path().join(format!("cpu/cpu{cpu}/topology"));
            fs::create_dir_all(&topology).unwrap();
            fs::write(topology.join("thread_siblings_list"), format!("{},{}\n", cpu % 6, cpu % 6 + 6)).unwrap();
            fs::write(topology.join("core_siblings_list"), ["0-2,6-8\n", "3-5,9-11\n"][cpu % 6 / 3]).unwrap();
        }
        fs::write(folder.path().join("cpu/online"), "0-11\n").unwrap();
        Topology::read(folder.path()).unwrap()
    }

    fn mapped(cpus: u32, sockets: u32, cores_per_socket: u32) -> String {
        let line = Hardware { cpus, sockets, cores_per_socket, ..Hardware::default() };
        machine().slots(&line).iter().map(|slot| &slot.cpus).join(" ")
    }

    #[test]
    fn sockets_cores_and_threads_come_from_the_lists_of_siblings() {
        let found = machine().hardware();
        assert_eq!((found.cpus, found.sockets, found.cores_per_socket, found.threads_per_core), (12, 2, 3, 2));
        assert_eq!(machine().cores_of(&machine().domains()[1]).to_string(), "3-5");
    }

    #[test]
    fn a_lines_cpus_are_threads_or_cores_or_go_round() {
        assert_eq!(mapped(12, 2, 3), "0 6 1 7 2 8 3 9 4 10 5 11");
        assert_eq!(mapped(6, 2, 3), "0,6 1,7 2,8 3,9 4,10 5,11");
        assert_eq!(mapped(8, 2, 2), "0 6 1 7 3 9 4 10");
        assert_eq!(mapped(14, 14, 1), "0 6 1 7 2 8 3 9 4 10 5 11 0 6");
    }
}
