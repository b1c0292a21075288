//! A daemon's standing on its host: detaching, its pid file, its limits, and saying that it is ready.

use std::fs::{self, File};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;

use anyhow::Context;
use drover_model::Text;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd;

use crate::Options;

/// Goes into the background unless told to stay. Only the calling thread goes on, so call it before starting another.
pub fn detach(options: &Options) -> anyhow::Result<()> {
    if options.detaches() {
        unistd::daemon(false, true).context("cannot go into the background")?;
    }
    Ok(())
}

/// Tells systemd that the daemon serves. One that detached lets go of its terminal only now, so that whoever started it
/// sees why a start failed.
pub fn ready(options: &Options) -> anyhow::Result<()> {
    if options.has("systemd") {
        notify("READY=1").context("cannot tell systemd that the daemon is ready")?;
    }
    if options.detaches() {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        unistd::dup2_stdin(&null).and(unistd::dup2_stdout(&null)).and(unistd::dup2_stderr(&null))?;
    }
    Ok(())
}

/// Sends lines of `sd_notify`, if systemd listens for them.
pub(crate) fn notify(lines: &str) -> io::Result<()> {
    let Some(place) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match place.as_encoded_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(&place)?,
    };
    UnixDatagram::unbound()?.send_to_addr(lines.as_bytes(), &address).map(drop)
}

/// The one-thread runtime that a daemon runs on.
pub fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    // Work on other threads is bounded for each user. A tight bound on the whole would let some stall the others.
    const THREADS: usize = 8192;
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.max_blocking_threads(THREADS).enable_all().build().context("cannot start the event loop")
}

/// Raises the limit on open files as far as allowed, and returns it.
pub fn allow_many_files() -> usize {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .map(|(soft, hard)| if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft });
    raised.map_or(1024, |limit| limit as usize)
}

/// Has the allocator give large blocks back to the system when they are freed. Left alone, glibc raises its thresholds
/// with each such block, and then every thread that has made a long listing keeps the memory for it.
#[allow(unsafe_code)]
pub fn give_back_large_blocks() {
    #[cfg(target_env = "gnu")]
    {
        use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
        const LARGE_BYTES: i32 = 2 << 20;
        for threshold in [M_MMAP_THRESHOLD, M_TRIM_THRESHOLD] {
            // SAFETY: the thresholds decide only where blocks come from and when free memory is unmapped.
            unsafe { mallopt(threshold, LARGE_BYTES) };
        }
    }
}

/// Does the work on a thread that gets a sixth of the CPU time of each other one. It is a new thread, since only root
/// could give one its priority back.
#[allow(unsafe_code)]
pub fn yielding<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    const NICENESS: i32 = 8;
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().spawn_scoped(threads, || {
            // SAFETY: it takes a number, and on Linux changes the calling thread alone.
            unsafe { nix::libc::nice(NICENESS) };
            work()
        })?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// This machine's name, up to the first dot.
pub fn host_name() -> Text {
    let name = unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().split('.').next().unwrap_or_default().into()
}

/// A path from the config, with `%n` and `%h` filled in.
pub fn expand(pattern: &str, node: &str) -> PathBuf {
    pattern.replace("%n", node).replace("%h", &host_name()).into()
}

/// Removed when dropped.
pub struct PidFile(Option<PathBuf>);

impl PidFile {
    /// A daemon runs without one if it has to: the local socket is what keeps a second daemon out.
    pub fn write(path: PathBuf) -> PidFile {
        let written = fs::write(&path, format!("{}\n", std::process::id()));
        let written = written.inspect_err(|error| tracing::warn!("no pid file at {}: {error}", path.display()));
        PidFile(written.is_ok().then_some(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(fs::remove_file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn niceness() -> i32 {
        let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').nth(16).unwrap().parse().unwrap()
    }

    #[test]
    fn only_the_yielding_work_loses_priority() {
        let before = niceness();
        assert_eq!(yielding(niceness).unwrap(), (before + 8).min(19));
        assert_eq!(niceness(), before);
    }
}
