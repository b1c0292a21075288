//! Where every run and blob is: in the index, or else in a backlog in memory.
//!
//! The backlog lets the index be written in large steps, and keeps answers whole while it cannot be written at all.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use drover_model::job::Job;
use drover_model::{Digest, codec};
use drover_store::{ArchiveReader, Place, Store};

use crate::block::Block;
use crate::index::{Index, Progress};
use crate::row::{Pointer, Row, Selection};
use crate::{Error, Result};

/// Also about the most that opening has to read back from the archive.
const BACKLOG: usize = 1024;
const BACKLOG_WHILE_CATCHING_UP: usize = 64 * 1024;

pub struct Catalog {
    store: Store,
    archive: ArchiveReader,
    index: Option<Arc<Index>>,
    rows: Vec<Row>,
    blobs: HashMap<Digest, Place>,
    /// Of the index and the backlog together.
    progress: Progress,
    caught_up: bool,
    /// The backlog's size when the index last refused it.
    refused_at: usize,
    /// Counts rebuilds, so that readers who meet the same damage rebuild once.
    pub edition: u64,
    /// [`Store::returns`] when the index was opened.
    returns: u64,
}

/// What a query needs, taken at one moment.
pub struct Excerpt {
    pub index: Option<Arc<Index>>,
    /// The index answers for the sequence numbers below this.
    pub indexed: u64,
    /// The others, sorted.
    pub backlog: Vec<Pointer>,
}

impl Catalog {
    fn empty(store: Store, archive: ArchiveReader, edition: u64) -> Catalog {
        let ((rows, blobs, progress), returns) = (Default::default(), store.returns());
        Catalog {
            store,
            archive,
            index: None,
            rows,
            blobs,
            progress,
            caught_up: false,
            refused_at: 0,
            edition,
            returns,
        }
    }

    pub fn open(store: &Store, archive: ArchiveReader) -> Result<Catalog> {
        let mut catalog = Catalog::empty(store.clone(), archive, 0);
        if let Err(cause) = catalog.resume() {
            catalog.rebuild(&cause)?;
        }
        Ok(catalog)
    }

    fn resume(&mut self) -> Result<()> {
        if let Some((index, progress)) = Index::open(&self.store)? {
            if progress.next_block > self.archive.end() {
                return Err(Error::Mismatch);
            }
            (self.index, self.progress) = (Some(Arc::new(index)), progress);
        }
        self.catch_up()
    }

    pub fn rebuild(&mut self, cause: &Error) -> Result<()> {
        tracing::warn!("rebuilding the history's index from the archive: {cause}");
        *self = Catalog::empty(self.store.clone(), self.archive.clone(), self.edition + 1);
        Index::remove(&self.store);
        self.catch_up()
    }

    /// Finishes a rebuild that an error has cut short.
    pub fn complete(&mut self) -> Result<()> {
        if self.returns != self.store.returns() {
            return self.rebuild(&Error::Mismatch);
        }
        if self.caught_up { Ok(()) } else { self.catch_up() }
    }

    fn catch_up(&mut self) -> Result<()> {
        self.archive.clone().scan(self.progress.next_block, &mut |place, next, block| {
            self.read_block(place, &block).map_err(io::Error::other)?;
            self.progress.next_block = next;
            self.write_backlog(BACKLOG_WHILE_CATCHING_UP).ok();
            Ok(())
        })?;
        self.caught_up = true;
        self.write_backlog(BACKLOG).ok();
        Ok(())
    }

    fn read_block(&mut self, place: Place, block: &[u8]) -> Result<()> {
        match codec::decode(block)? {
            Block::Blob(digest, _) => self.add_blob(digest, place),
            Block::Runs { first_sequence, .. } if first_sequence > self.next_sequence() => {
                return Err(Error::Gap { from: self.next_sequence(), to: first_sequence - 1 });
            }
            Block::Runs { first_sequence, runs } => {
                for run in runs.iter().skip((self.next_sequence() - first_sequence) as usize) {
                    self.add_run(&codec::decode(run)?, place);
                }
            }
        }
        Ok(())
    }

    pub fn next_sequence(&self) -> u64 {
        self.progress.next_sequence
    }

    pub fn add_run(&mut self, job: &Job, block: Place) {
        self.rows.push(Row::new(job, self.progress.next_sequence, block));
        self.progress.next_sequence += 1;
    }

    pub fn add_blob(&mut self, digest: Digest, block: Place) {
        self.blobs.insert(digest, block);
    }

    /// Says that all which the archive holds has been added.
    pub fn level(&mut self) -> Result<()> {
        self.progress.next_block = self.archive.end();
        match self.write_backlog(BACKLOG) {
            Err(cause) if is_damage(&cause) => self.rebuild(&cause),
            _ => Ok(()),
        }
    }

    /// Logs its own failure, after which the backlog stays.
    fn write_backlog(&mut self, threshold: usize) -> Result<()> {
        let size = self.rows.len() + self.blobs.len();
        if size < self.refused_at + threshold {
            return Ok(());
        }
        let index = self.index.clone().map_or_else(|| Index::create(&self.store).map(Arc::new), Ok);
        index.and_then(|index| self.index.insert(index).add(&self.rows, &self.blobs, self.progress)).inspect_err(
            |error| {
                if std::mem::replace(&mut self.refused_at, size) == 0 {
                    tracing::warn!("keeping the history's index in memory until it can be written: {error}");
                }
            },
        )?;
        (self.rows, self.blobs, self.refused_at) = Default::default();
        Ok(())
    }

    pub fn blob(&self, digest: Digest) -> Result<Option<Place>> {
        match (self.blobs.get(&digest), &self.index) {
            (None, Some(index)) => index.blob(digest),
            (found, _) => Ok(found.copied()),
        }
    }

    pub fn excerpt(&self, selection: &Selection, bound: u64) -> Excerpt {
        let rows = self.rows.iter().filter(|row| row.pointer.sequence < bound && selection.admits(row));
        let mut backlog: Vec<_> = rows.map(|row| row.pointer).collect();
        backlog.sort_unstable();
        let indexed = bound.min(self.next_sequence() - self.rows.len() as u64);
        Excerpt { index: self.index.clone(), indexed, backlog }
    }
}

/// Whether the index itself is at fault, and not the disk's room or the archive.
pub fn is_damage(error: &Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    use rusqlite::ffi::{SQLITE_IOERR_DATA, SQLITE_IOERR_READ};
    match error {
        Error::Mismatch => true,
        Error::Index(error) => error.sqlite_error().is_some_and(|error| {
            matches!(error.code, DatabaseCorrupt | NotADatabase)
                || matches!(error.extended_code.get(), SQLITE_IOERR_DATA | SQLITE_IOERR_READ)
        }),
        Error::Store(_) | Error::Record(_) | Error::Gap { .. } => false,
    }
}
