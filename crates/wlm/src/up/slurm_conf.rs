//! The `slurm.conf` of a personal cluster on this machine.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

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

pub fn text(folder: &Path, nodes: u16, port: u16) -> anyhow::Result<String> {
    let (folder, host) = (folder.display(), drover_daemon::process::host_name());
    let user = User::from_uid(geteuid())?.map_or(geteuid().to_string(), |user| user.name);
    let names = drover_model::hostlist::fold((1..=nodes).map(node_name));
    let cores = std::thread::available_parallelism()?.get() as u64;
    let memory = sysinfo()?.ram_total() >> 20;
    let (memory_per_core, array_size) = (memory / cores, limits::ARRAY_TASKS);
    Ok(format!(
        r#"# `drover up` writes this file anew each time that it starts.
ClusterName=personal
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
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
NodeName={names} NodeHostname={host} Sockets=1 CoresPerSocket={cores} RealMemory={memory}
PartitionName=main Nodes=ALL Default=YES
"#
    ))
}
