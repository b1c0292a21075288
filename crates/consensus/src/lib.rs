//! The Raft log: batches of bytes go in, and word comes back once they are committed.
//!
//! The leader runs ahead of the commit. It changes its own state at once, proposes the change, and lets nothing out
//! before [`Commits`] has passed it. Today there is one voter; the stored form already has terms, votes and members.

mod commits;
mod entries;
mod flusher;
mod log;
mod machine;
mod peers;
mod record;
mod salvage;
mod snapshots;
mod storage;

use std::io::{self, Read, Write};

pub use commits::Commits;
pub use log::{Log, Opening};
pub use salvage::{Remnant, found, salvage};

/// Counts batches from 1, over the cluster's whole life. The default is before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

/// Rebuilds the caller's state: first from the snapshot, if there is one, then from each later batch.
pub trait Replay {
    fn snapshot(&mut self, bytes: &mut dyn Read) -> io::Result<()>;
    fn batch(&mut self, bytes: &[u8]) -> io::Result<()>;
}

/// Writes the caller's state, on a thread of its own. No write is split between two of the snapshot's chunks.
pub type WriteState = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// After any of these the log takes nothing more, and what was proposed may be committed or not. Close it and open it
/// again to learn which.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Storage(String),
    #[error("cannot replay {what}: {cause}")]
    Replay { what: String, cause: String },
    #[error("this controller no longer leads the cluster")]
    Deposed,
    #[error("the log has stopped: {0}")]
    Stopped(String),
}

impl From<drover_store::Error> for Error {
    fn from(error: drover_store::Error) -> Error {
        Error::Storage(error.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Storage(error.to_string())
    }
}

impl Error {
    fn stopped(cause: impl std::fmt::Display) -> Error {
        Error::Stopped(cause.to_string())
    }
}

/// No holder of these locks leaves its value half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
