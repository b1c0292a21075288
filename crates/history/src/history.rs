//! Adds finished runs to the archive.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use drover_model::job::Finished;
use drover_model::{Bytes, Digest, codec};
use drover_store::{Archive, ArchiveReader, Store};

use crate::block::{self, Block};
use crate::catalog::Catalog;
use crate::{Error, Reader, Result};

const SCRUB_EVERY: Duration = Duration::from_secs(600);

/// The one writer of a store's history. Its calls block.
pub struct History {
    archive: Archive,
    reader: Reader,
    next_sequence: u64,
    scrubber: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl History {
    pub fn open(store: &Store) -> Result<History> {
        let archive = Archive::open(store)?;
        let catalog = Catalog::open(store, archive.reader())?;
        let next_sequence = catalog.next_sequence();
        let reader = Reader::new(catalog, archive.reader());
        let ((stop, stopped), scrubbed) = (mpsc::channel(), archive.reader());
        let thread = std::thread::Builder::new().name("scrub".into()).spawn(move || scrub(&scrubbed, &stopped));
        let thread = thread.map_err(|cause| drover_store::Error::Io {
            action: "start a thread to check",
            path: store.folder().to_owned(),
            cause,
        })?;
        Ok(History { archive, reader, next_sequence, scrubber: Some((stop, thread)) })
    }

    pub fn reader(&self) -> Reader {
        self.reader.clone()
    }

    /// All runs numbered below this are durable. The first run has the number 0.
    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    /// Durable on return. Runs that are held already are skipped, so after an error the call can just be repeated.
    pub fn append(
        &mut self,
        first_sequence: u64,
        finished: &[Finished],
        blobs: &dyn Fn(Digest) -> Option<Bytes>,
    ) -> Result<()> {
        let Some(held) = self.next_sequence.checked_sub(first_sequence) else {
            return Err(Error::Gap { from: self.next_sequence, to: first_sequence - 1 });
        };
        let Some(finished @ [_, ..]) = finished.get(held as usize..) else { return Ok(()) };
        let (digests, mut blocks): (Vec<_>, Vec<_>) = (self.digests_lacking(finished)?.into_iter())
            .filter_map(|digest| Some((digest, codec::encode(&Block::Blob(digest, blobs(digest)?[..].into())))))
            .unzip();
        let (packed, runs): (Vec<_>, Vec<_>) = block::pack(self.next_sequence, finished).into_iter().unzip();
        blocks.extend(packed);
        let places = self.archive.append(&blocks)?;
        let first_sequence = self.next_sequence;
        self.next_sequence += finished.len() as u64;

        let mut catalog = self.reader.catalog()?;
        // A reader that rebuilt the index meanwhile has found these runs in the archive.
        if catalog.next_sequence() == first_sequence {
            let (blob_places, run_places) = places.split_at(digests.len());
            digests.into_iter().zip(blob_places).for_each(|(digest, &place)| catalog.add_blob(digest, place));
            for (runs, &place) in runs.into_iter().zip(run_places) {
                runs.iter().for_each(|run| catalog.add_run(&run.job, place));
            }
        }
        catalog.level()
    }

    fn digests_lacking(&self, finished: &[Finished]) -> Result<Vec<Digest>> {
        let kept = |run: &Finished| {
            let payload = &run.job.payload;
            [payload.script.filter(|_| run.keep_script), payload.environment.filter(|_| run.keep_environment)]
        };
        let wanted: BTreeSet<Digest> = finished.iter().flat_map(kept).flatten().collect();
        self.reader.mending(&mut |catalog| {
            let lacking = |&digest| catalog.blob(digest).map(|place| place.is_none().then_some(digest)).transpose();
            wanted.iter().filter_map(lacking).collect()
        })
    }
}

impl Drop for History {
    /// The thread holds the store's lock.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.scrubber.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

/// Finds damage in blocks that nobody reads, before the other copy suffers too.
fn scrub(archive: &ArchiveReader, stop: &mpsc::Receiver<()>) {
    while stop.recv_timeout(SCRUB_EVERY) == Err(RecvTimeoutError::Timeout) {
        // Taken from the clock, so that a restart does not begin at the first segment again.
        let turn = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SCRUB_EVERY.as_secs();
        if let Err(error) = archive.scrub(turn) {
            tracing::error!("{error}");
        }
    }
}
