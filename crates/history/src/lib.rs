//! Finished jobs: the archive's records and their SQLite index.
//!
//! The archive is the truth. The index only says where in it a run is, and is rebuilt whenever it cannot be trusted.

mod block;
mod cache;
mod catalog;
mod checked_pages;
mod history;
mod index;
mod reader;
mod row;
mod salvage;

pub use history::History;
pub use reader::Reader;
pub use row::Selection;
pub use salvage::salvage;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] drover_store::Error),
    #[error("the history's index cannot be read: {0}")]
    Index(#[from] rusqlite::Error),
    #[error("the history holds a record that this release cannot read: {0}")]
    Record(#[from] drover_model::codec::DecodeError),
    #[error("the history lacks the finished runs numbered {from} to {to}; `drover state verify` says more")]
    Gap { from: u64, to: u64 },
    #[error("the history's index does not match its archive")]
    Mismatch,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No holder of these locks leaves its value half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
