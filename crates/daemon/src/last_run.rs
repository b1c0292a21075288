//! A file that tells a daemon's next start how this run ended, if it did not end in order.
//!
//! It holds one line while the daemon runs, which is renewed every few seconds, and nothing after an orderly end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

const RENEWED_EVERY: Duration = Duration::from_secs(5);
/// The line is padded to this, so that renewing it needs no space. A panic's report follows it.
const LINE_BYTES: usize = 160;
const LONGEST_REPORT: u64 = 64 << 10;

static RECORD: OnceLock<File> = OnceLock::new();
/// Held while the line is written, and false once it must stay away.
static RUNNING: Mutex<bool> = Mutex::new(true);

/// Logs an unclean end of the last run, and keeps the record of this one. It starts a thread. Only the first call counts.
pub fn keep(path: &Path) {
    if RECORD.get().is_none()
        && let Err(error) = start(path)
    {
        tracing::warn!("an unclean end of this run will go unnoticed: cannot use {}: {error}", path.display());
    }
}

fn start(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    let file =
        options.read(true).write(true).create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW).open(path)?;
    let mut left = Vec::new();
    (&file).take(LONGEST_REPORT).read_to_end(&mut left)?;
    if let Some(account) = account(&left) {
        tracing::warn!("{account}");
    }
    file.set_len(0)?;
    let file = RECORD.get_or_init(|| file);
    renew(file)?;
    let renewing = || {
        loop {
            std::thread::sleep(RENEWED_EVERY);
            // A disk that takes no writes is for others to report.
            renew(file).ok();
        }
    };
    std::thread::Builder::new().name("last-run".into()).spawn(renewing).map(drop)
}

fn account(left: &[u8]) -> Option<String> {
    let (line, report) = left.split_at_checked(LINE_BYTES)?;
    let cause = match String::from_utf8_lossy(report) {
        report if report.is_empty() => {
            "it was killed, perhaps for lack of memory (see dmesg), or its host went down".into()
        }
        report => report,
    };
    Some(format!("the last run ended uncleanly: {}; {cause}", String::from_utf8_lossy(line).trim_end()))
}

fn renew(file: &File) -> io::Result<()> {
    let status = fs::read_to_string("/proc/self/status")?;
    let mebibytes = |key: &str| {
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
        kibibytes.unwrap_or(0u64).div_ceil(1024)
    };
    let (pid, now, held, peak) = (std::process::id(), jiff::Timestamp::now(), mebibytes("VmRSS:"), mebibytes("VmHWM:"));
    let line = format!("pid {pid} was last seen at {now:.0}, holding {held} MiB of memory ({peak} MiB at its peak)");
    let running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    if *running { file.write_all_at(format!("{line:0$}\n", LINE_BYTES - 1).as_bytes(), 0) } else { Ok(()) }
}

pub(crate) fn ended_in_order() {
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    *running = false;
    RECORD.get().map(|file| file.set_len(0));
}

/// The report goes to the record too, since the log may be a terminal that nobody watches.
pub(crate) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let report =
            format!("Drover {} {panic}\n{}", env!("CARGO_PKG_VERSION"), std::backtrace::Backtrace::force_capture());
        tracing::error!("fatal: {report}");
        RECORD.get().map(|file| file.write_all_at(report.as_bytes(), LINE_BYTES as u64));
        std::process::abort();
    }));
}
