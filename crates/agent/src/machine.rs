//! What the agent finds out about its machine: hardware, devices, load and uptime.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Context;
use drover_daemon::process;
use drover_model::node::{Device, Hardware, NodeReport, Vitals};
use drover_model::{IndexSet, Mebibytes, Seconds, Text, Timestamp};
use drover_wire::node::NodeSettings;
use nix::sys::statvfs::statvfs;
use nix::sys::sysinfo::sysinfo;

const CPUS: &str = "/sys/devices/system/cpu";

pub fn report(
    settings: &NodeSettings,
    conf: &Path,
    incarnation: Text,
    started_at: Timestamp,
    port: u16,
) -> anyhow::Result<NodeReport> {
    let system = nix::sys::utsname::uname()?;
    let temporary = statvfs(&process::expand(&settings.agent.tmp_folder, &settings.node.name));
    let tmp_disk = mebibytes(temporary.map_or(0, |disk| disk.blocks() * disk.fragment_size()));
    Ok(NodeReport {
        hardware: Hardware { tmp_disk, ..hardware()? },
        devices: devices(conf, &settings.node.name),
        incarnation,
        port: Some(port),
        containment: Default::default(),
        booted_at: Timestamp::from(SystemTime::now()) - Seconds(sysinfo()?.uptime().as_secs()),
        agent_started_at: started_at,
        version: drover_model::SLURM_VERSION.into(),
        architecture: system.machine().display().to_string().into(),
        system: [system.sysname(), system.release(), system.version()]
            .map(|part| part.to_string_lossy())
            .join(" ")
            .into(),
    })
}

/// This machine's processors and memory.
pub fn hardware() -> anyhow::Result<Hardware> {
    let processors = processors(Path::new(CPUS)).with_context(|| format!("cannot read the processors from {CPUS}"))?;
    Ok(Hardware { memory: mebibytes(sysinfo()?.ram_total()), ..processors })
}

/// What `slurmd -C` prints.
pub fn config_line(name: &str) -> anyhow::Result<String> {
    let Hardware { cpus, boards, sockets, cores_per_socket, threads_per_core, memory, .. } = hardware()?;
    let up = sysinfo()?.uptime().as_secs();
    Ok(format!(
        "NodeName={name} CPUs={cpus} Boards={boards} SocketsPerBoard={sockets} CoresPerSocket={cores_per_socket} \
         ThreadsPerCore={threads_per_core} RealMemory={}\nUpTime={}-{:02}:{:02}:{:02}\n",
        memory.0,
        up / 86_400,
        up / 3600 % 24,
        up / 60 % 60,
        up % 60
    ))
}

pub fn vitals() -> Vitals {
    sysinfo().map_or_else(
        |_| Vitals::default(),
        |now| Vitals {
            load_hundredths: (now.load_average().1 * 100.0) as u32,
            free_memory: mebibytes(now.ram_unused()),
        },
    )
}

/// This process's nice value, which is the 19th field of its `stat`, or the 17th after its name.
pub fn niceness() -> i32 {
    let status = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    status.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(16)?.parse().ok()).unwrap_or(0)
}

/// Tells the admin what becomes of each key of this node's `cgroup.conf`.
pub fn log_containment(conf: &Path) {
    match drover_config::cgroup::load(&conf.with_file_name("cgroup.conf")) {
        Ok(settings) => settings.notes.iter().for_each(|note| tracing::warn!("{note}")),
        Err(error) => tracing::error!("{error}"),
    }
}

/// Those of `gres.conf` that are there. The controller drains a node that has fewer than its line promises.
fn devices(conf: &Path, node: &str) -> Vec<Device> {
    let listed = drover_config::gres::load(&conf.with_file_name("gres.conf"), node);
    let mut devices = listed.inspect_err(|error| tracing::error!("{error}")).unwrap_or_default();
    devices.retain(|device| {
        let found = device.file.iter().try_for_each(|file| fs::metadata(&**file).map(drop).context(file.clone()));
        found.inspect_err(|error| tracing::error!("gres.conf names a device that is not there: {error:#}")).is_ok()
    });
    devices
}

/// Cores of unequal thread counts, as on hybrid processors, count as cores of the lowest.
fn processors(folder: &Path) -> anyhow::Result<Hardware> {
    let list = |path: &str| anyhow::Ok(IndexSet::parse(fs::read_to_string(folder.join(path))?.trim())?);
    let online = list("online")?;
    let groups = |file: &str| -> anyhow::Result<BTreeSet<IndexSet>> {
        online.iter().map(|cpu| Ok(list(&format!("cpu{cpu}/topology/{file}"))?.intersection(&online))).collect()
    };
    let (cores, sockets) = (groups("thread_siblings_list")?, groups("core_siblings_list")?.len().max(1) as u32);
    Ok(Hardware {
        cpus: online.len() as u32,
        boards: 1,
        sockets,
        cores_per_socket: cores.len() as u32 / sockets,
        threads_per_core: cores.iter().map(|threads| threads.len() as u32).min().unwrap_or(1),
        ..Hardware::default()
    })
}

fn mebibytes(bytes: u64) -> Mebibytes {
    Mebibytes(bytes >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sockets_cores_and_threads_come_from_the_lists_of_siblings() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("online"), "0-11\n").unwrap();
        for cpu in 0..12 {
            let topology = folder.path().join(format!("cpu{cpu}/topology"));
            fs::create_dir_all(&topology).unwrap();
            fs::write(topology.join("thread_siblings_list"), format!("{},{}\n", cpu % 6, cpu % 6 + 6)).unwrap();
            fs::write(topology.join("core_siblings_list"), ["0-2,6-8\n", "3-5,9-11\n"][cpu % 6 / 3]).unwrap();
        }
        let found = processors(folder.path()).unwrap();
        assert_eq!((found.cpus, found.sockets, found.cores_per_socket, found.threads_per_core), (12, 2, 3, 2));
    }
}
