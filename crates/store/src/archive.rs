//! The archive: compressed blocks that are appended and never changed.
//!
//! Opening reads the last segment only. The others are checked for their length then, and block by block whenever
//! they are read or scrubbed.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::frame::{self, HEADER};
use crate::manifest::{FileName, Kind};
use crate::pair::Pair;
use crate::{Place, Result, Store};

const SEGMENT: u64 = 8 << 20;
const COMPRESSION: i32 = 3;

pub struct Archive {
    reader: ArchiveReader,
    pair: Arc<Pair>,
    end: Place,
    /// A failed append may have left bytes after the end, or a segment half listed.
    untidy: bool,
}

#[derive(Clone)]
pub struct ArchiveReader {
    store: Store,
    end: Arc<Mutex<Place>>,
}

fn name(segment: u32) -> FileName {
    FileName(Kind::Archive, segment)
}

impl Archive {
    pub fn open(store: &Store) -> Result<Archive> {
        let mut segments = store.files(Kind::Archive);
        let (segment, settled) = segments.pop().unwrap_or((1, 0));
        for (segment, length) in segments {
            if !store.has_both_copies(name(segment), length) {
                store.pair(name(segment))?.verify(length, &mut |_, _| ())?;
            }
        }
        let pair = store.pair(name(segment))?;
        let end = Place { segment, offset: pair.recover(settled, &mut |_, _| ())? };
        store.settle(&[(name(segment), end.offset)], &[])?;
        let reader = ArchiveReader { store: store.clone(), end: Arc::new(Mutex::new(end)) };
        Ok(Archive { reader, pair, end, untidy: false })
    }

    pub fn reader(&self) -> ArchiveReader {
        self.reader.clone()
    }

    /// Durable in both copies on return. After an error it may be called again; a crash may keep the first blocks.
    pub fn append(&mut self, blocks: &[Vec<u8>]) -> Result<Vec<Place>> {
        let store = self.reader.store.clone();
        let _in_place = store.stay_in_place();
        self.pair = store.pair(name(self.end.segment))?;
        if std::mem::replace(&mut self.untidy, true) {
            self.pair.cut(self.end.offset)?;
            self.pair.flush()?;
            self.settle()?;
        }
        if self.end.offset >= SEGMENT {
            self.roll()?;
        }
        let (mut flush, mut places) = (Vec::new(), Vec::new());
        for block in blocks {
            places.push(Place { offset: self.end.offset + flush.len() as u64, ..self.end });
            let packed = zstd::bulk::compress(block, COMPRESSION).map_err(|error| self.pair.unreadable(error))?;
            self.pair.frame(self.end.offset, &packed, &mut flush)?;
        }
        if let Err(error) = self.pair.write(&flush, self.end.offset) {
            // What fitted into one copy would have to fit into the other before the archive could be opened again.
            self.pair.cut(self.end.offset)?;
            return Err(error);
        }
        self.pair.flush()?;
        self.end.offset += flush.len() as u64;
        *self.reader.locked_end() = self.end;
        self.untidy = false;
        Ok(places)
    }

    /// Without an inode for a new segment, the present one goes on.
    fn roll(&mut self) -> Result<()> {
        let (store, segment) = (&self.reader.store, self.end.segment + 1);
        if let Ok(pair) = store.new_pair(name(segment)) {
            store.settle(&[(name(self.end.segment), self.end.offset), (name(segment), 0)], &[])?;
            (self.pair, self.end) = (pair, Place { segment, offset: 0 });
        }
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        self.reader.store.settle(&[(name(self.end.segment), self.end.offset)], &[])
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        if let Err(error) = self.settle() {
            tracing::warn!("{error}");
        }
    }
}

impl ArchiveReader {
    fn locked_end(&self) -> MutexGuard<'_, Place> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// After the last durable block.
    pub fn end(&self) -> Place {
        *self.locked_end()
    }

    pub fn read(&self, place: Place) -> Result<Vec<u8>> {
        let pair = self.store.pair(name(place.segment))?;
        unpack(&pair, &pair.read(place.offset)?)
    }

    /// Visits the blocks from `from` on, each with its own place and the place after it.
    pub fn scan(&self, from: Place, visit: &mut dyn FnMut(Place, Place, Vec<u8>) -> io::Result<()>) -> Result<()> {
        let end = self.end();
        for (segment, settled) in self.store.files(Kind::Archive) {
            if !(from.segment..=end.segment).contains(&segment) {
                continue;
            }
            let pair = self.store.pair(name(segment))?;
            let mut place = from.max(Place { segment, offset: 0 });
            while place.offset < if segment == end.segment { end.offset } else { settled } {
                let packed = pair.read(place.offset)?;
                let next = Place { segment, offset: place.offset + (HEADER + packed.len()) as u64 };
                visit(place, next, unpack(&pair, &packed)?).map_err(|error| pair.unreadable(error))?;
                place = next;
            }
        }
        Ok(())
    }

    /// Checks and mends one full segment. `turn` picks it, round and round.
    pub fn scrub(&self, turn: u64) -> Result<()> {
        let mut segments = self.store.files(Kind::Archive);
        segments.pop();
        let Some(at) = turn.checked_rem(segments.len() as u64) else { return Ok(()) };
        let (segment, length) = segments[at as usize];
        self.store.pair(name(segment))?.verify(length, &mut |_, _| ())
    }
}

fn unpack(pair: &Pair, packed: &[u8]) -> Result<Vec<u8>> {
    frame::unpack(packed).map_err(|error| pair.unreadable(error))
}
