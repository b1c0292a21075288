//! Where a cluster's daemons listen on this host, worked out from the path of its `slurm.conf` alone.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

pub const DEFAULT_CONF: &str = "/etc/slurm/slurm.conf";
/// Where a daemon that was started with `--conf-server` keeps what it has fetched.
pub const FETCHED_CONF: &str = "/run/slurm/conf/slurm.conf";
/// Only root can make this, so whoever listens under it does so with an admin's consent.
pub const RUN_FOLDER: &str = "/run/drover";
/// The name of a controller's socket. Any other socket in the folder is a relay's. A name that starts with a dot is
/// not a socket's.
pub const CONTROLLER: &str = "controller";
/// In [`RUN_FOLDER`]: where systemd listens, to start `sackd` for the cluster of the usual config.
pub const ON_DEMAND: &str = "on-demand";

/// Repeats `SLURM_CONF` inside a job, where some tools take away every variable that starts with `SLURM_`.
pub const CONF_VARIABLE: &str = "DROVER_CONF";

/// The size of `sun_path`, less its closing zero.
const LONGEST_ADDRESS: usize = 107;

/// The file that `SLURM_CONF` names, else the usual one, else one that was fetched.
pub fn conf_path() -> PathBuf {
    let named = |variable| std::env::var_os(variable).filter(|path| !path.is_empty());
    let usual =
        || [DEFAULT_CONF, FETCHED_CONF].into_iter().find(|it| Path::new(it).exists()).unwrap_or(DEFAULT_CONF).into();
    named("SLURM_CONF").or_else(|| named(CONF_VARIABLE)).map_or_else(usual, PathBuf::from)
}

/// The one spelling that all spellings of the file share.
pub fn resolved(conf: &Path) -> PathBuf {
    fs::canonicalize(conf).unwrap_or_else(|_| conf.to_owned())
}

/// The folder under [`RUN_FOLDER`] for this very spelling of the path. Only admins' paths have one, so the hash need not
/// stand up to a forger.
pub fn under_run(conf: &Path) -> PathBuf {
    let mut key = fnv::FnvHasher::default();
    key.write(conf.as_os_str().as_bytes());
    Path::new(RUN_FOLDER).join(format!("{:016x}", key.finish()))
}

/// The folder of daemons that cannot write under [`RUN_FOLDER`]. Made beforehand with mode 0700, it keeps a cluster to
/// its owner, be that root.
pub fn beside(conf: &Path) -> PathBuf {
    conf.with_added_extension("sockets")
}

/// Calls `bind` or `connect` with an address for the socket that fits the kernel's limit, however deep the folder is.
pub fn at<T>(folder: &Path, name: &Path, call: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(name);
    if path.as_os_str().len() <= LONGEST_ADDRESS {
        return call(path);
    }
    let folder = File::options().read(true).custom_flags(OFlag::O_PATH.bits()).open(folder)?;
    call(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
}
