//! When a snapshot is due, and writing one beside the running log.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use drover_store::{SnapshotWriter, Store};
use openraft::Raft;
use tokio::task::JoinHandle;

use crate::machine::Machine;
use crate::record::{self, Types};
use crate::{Position, WriteState, lock};

/// Less than this replays in a moment.
const SMALLEST_LOG: u64 = 16 << 20;

pub struct Snapshots {
    store: Store,
    /// Since the last attempt, so that a failing snapshot is not tried over and over.
    pub log_bytes: u64,
    /// Of the last one, before compression.
    size: Arc<AtomicU64>,
    writing: Option<JoinHandle<()>>,
}

/// Counts the bytes that pass.
pub struct Counted<T>(pub T, pub u64);

impl Snapshots {
    pub fn new(store: &Store, size: u64, log_bytes: u64) -> Snapshots {
        Snapshots { store: store.clone(), log_bytes, size: Arc::new(size.into()), writing: None }
    }

    pub fn is_writing(&self) -> bool {
        self.writing.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// Waiting for as much log as the snapshot is large keeps the cost of snapshots in proportion to the work done.
    pub fn is_due(&self) -> bool {
        self.log_bytes >= self.size.load(Relaxed).max(SMALLEST_LOG) && !self.is_writing()
    }

    pub fn start(&mut self, position: Position, write: WriteState, machine: Machine, raft: Raft<Types, Machine>) {
        let (store, size) = (self.store.clone(), self.size.clone());
        let work = async move {
            machine.herald.listen().reached(position).await.map_err(io::Error::other)?;
            let mark = lock(&machine.applied).mark(position);
            let mark = mark.ok_or_else(|| io::Error::other("a later one has been asked for before"))?;
            let label = record::encode(&mark.label());
            size.store(tokio::task::spawn_blocking(move || save(&store, &label, write)).await??, Relaxed);
            lock(&machine.applied).snapshot = Some(mark.meta);
            // If Raft has stopped, the log is purged after the next snapshot instead.
            raft.trigger().snapshot().await.ok();
            io::Result::Ok(())
        };
        self.log_bytes = 0;
        self.writing = Some(tokio::spawn(async move {
            if let Err(error) = work.await {
                tracing::warn!("no snapshot was written, so the log keeps growing: {error}");
            }
        }));
    }

    pub async fn finish(&mut self) {
        if let Some(task) = self.writing.take() {
            task.await.ok();
        }
    }
}

fn save(store: &Store, label: &[u8], write: WriteState) -> io::Result<u64> {
    let mut out = BufWriter::new(Counted(SnapshotWriter::create(store, label)?, 0));
    write(&mut out)?;
    let Counted(snapshot, size) = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    snapshot.finish()?;
    Ok(size)
}

impl<T: Write> Write for Counted<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1 += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<T: io::Read> io::Read for Counted<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1 += count as u64)
    }
}
