//! The `slurm.conf` of a personal cluster on this machine.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use drover_config::gres::Detector;
use drover_containment::gpu::Probe;
use drover_model::limits;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrIn, bind, getsockname, setsockopt, socket, sockopt};
use nix::sys::sysinfo::sysinfo;
use nix::unistd::{User, geteuid};

/// A free port on loopback. While the socket is open, the kernel picks that port for nobody else; since the socket does
/// not listen, the controller can still bind it by number.
pub fn reserve_port() -> nix::Result<(OwnedFd, u16)> {
    let holder = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    bind(holder.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0))?;
    setsockopt(&holder, sockopt::ReuseAddr, &true)?;
    let port = getsockname::<SockaddrIn>(holder.as_raw_fd())?.port();
    Ok((holder, port))
}

pub fn node_name(number: u16) -> String {
    format!("n{number}")
}

/// The first node has this machine's GPUs, so that none is given out twice.
pub const GRES_CONF: &str = "NodeName=n1 AutoDetect=full\n";

/// As in `gpu:tesla_t4:2`; empty without any.
fn gpus() -> String {
    let found = Probe::default().gpus(Detector::Any).unwrap_or_default();
    let mut counts = BTreeMap::<_, usize>::new();
    found.iter().for_each(|gpu| *counts.entry(&gpu.model).or_default() += 1);
    Vec::from_iter(counts.iter().map(|(model, count)| format!("gpu:{model}:{count}"))).join(",")
}

pub fn text(folder: &Path, nodes: u16, port: u16) -> anyhow::Result<String> {
    let (folder, host) = (folder.display(), drover_daemon::process::host_name());
    let user = User::from_uid(geteuid())?.map_or(geteuid().to_string(), |user| user.name);
    let cores = std::thread::available_parallelism()?.get() as u64;
    let memory = sysinfo()?.ram_total() >> 20;
    let (memory_per_core, array_size) = (memory / cores, limits::ARRAY_TASKS);
    let line = |first: u16, last| {
        let names = drover_model::hostlist::fold((first..=last).map(node_name));
        format!(
            "NodeName={names} NodeHostname={host} NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket={cores} RealMemory={memory}"
        )
    };
    let node_lines = match gpus().as_str() {
        "" => line(1, nodes),
        gpus => {
            let others = if nodes > 1 { format!("\n{}", line(2, nodes)) } else { String::new() };
            format!("GresTypes=gpu\nAccountingStorageTRES=gres/gpu\n{} Gres={gpus}{others}", line(1, 1))
        }
    };
    Ok(format!(
        r#"# `drover up` writes this file anew each time that it starts.
ClusterName=personal
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmdPort=0
SlurmUser="{user}"
StateSaveLocation="{folder}/state"
SlurmdSpoolDir="{folder}/spool/%n"
SlurmctldPidFile="{folder}/slurmctld.pid"
SlurmdPidFile="{folder}/slurmd-%n.pid"
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize={array_size}
MaxJobCount=10000000
AccountingStoreFlags=job_comment,job_script
DefMemPerCPU={memory_per_core}
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverRequestKill
{node_lines}
PartitionName=main Nodes=ALL Default=YES
"#
    ))
}
