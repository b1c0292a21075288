//! What a job takes over from the process that submits it.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, RandomState};

use drover_model::spec::{Process, Resource, ResourceLimit};
use nix::libc;
use nix::sys::resource::{Resource as Kernel, getrlimit};
use nix::sys::stat::{Mode, umask};

const LIMITS: [(Resource, Kernel); 10] = [
    (Resource::AddressSpace, Kernel::RLIMIT_AS),
    (Resource::Core, Kernel::RLIMIT_CORE),
    (Resource::Cpu, Kernel::RLIMIT_CPU),
    (Resource::Data, Kernel::RLIMIT_DATA),
    (Resource::FileSize, Kernel::RLIMIT_FSIZE),
    (Resource::LockedMemory, Kernel::RLIMIT_MEMLOCK),
    (Resource::OpenFiles, Kernel::RLIMIT_NOFILE),
    (Resource::Processes, Kernel::RLIMIT_NPROC),
    (Resource::ResidentSet, Kernel::RLIMIT_RSS),
    (Resource::Stack, Kernel::RLIMIT_STACK),
];

/// Fills in the umask, the soft limits, the nice value and the session.
pub fn describe(process: &mut Process) {
    let chosen = std::env::var("SLURM_UMASK").ok().and_then(|digits| u32::from_str_radix(&digits, 8).ok());
    process.umask = chosen.unwrap_or_else(own_umask) & 0o777;
    let soft_limit = |(resource, kernel)| getrlimit(kernel).ok().map(|(soft, _)| ResourceLimit { resource, soft });
    process.limits = LIMITS.into_iter().filter_map(soft_limit).collect();
    // SAFETY: the call takes no pointer, and cannot fail for the calling process.
    process.niceness = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    process.session = nix::unistd::getsid(None).map_or(0, |session| session.as_raw().cast_unsigned());
}

/// A random number, from the keys that the standard library draws from the kernel.
pub fn token() -> u64 {
    RandomState::new().hash_one(())
}

/// The kernel tells the mask only in exchange for another.
fn own_umask() -> u32 {
    let mask = umask(Mode::all());
    umask(mask);
    mask.bits()
}
