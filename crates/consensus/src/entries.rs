//! Finds the log's entries by index: the newest in memory, the others on disk.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use drover_store::{JournalReader, Place, Store};
use openraft::EntryPayload;

use crate::record::{self, Entry, LogId, Record};

/// Flushed entries stay in memory up to about this many bytes, for applying and replicating them.
const RECENT_BYTES: usize = 1 << 20;

pub struct Entries {
    pub purged: Option<LogId>,
    /// Of the flushed entries, from the index `first` on.
    places: VecDeque<Place>,
    first: u64,
    /// The log's last entries, with all that are not flushed yet.
    recent: VecDeque<Entry>,
    recent_bytes: usize,
    disk: JournalReader,
}

fn weight(entry: &Entry) -> usize {
    size_of::<Entry>() + if let EntryPayload::Normal(batch) = &entry.payload { batch.bytes.len() } else { 0 }
}

impl Entries {
    pub fn new(store: &Store, purged: Option<LogId>) -> Entries {
        let (places, recent) = Default::default();
        Entries { purged, places, first: 0, recent, recent_bytes: 0, disk: JournalReader::new(store) }
    }

    fn flushed_end(&self) -> u64 {
        self.first + self.places.len() as u64
    }

    pub fn indexes(&self) -> Range<u64> {
        match (self.recent.front(), self.recent.back()) {
            (Some(front), Some(back)) if self.places.is_empty() => front.log_id.index..back.log_id.index + 1,
            (_, Some(back)) => self.first..back.log_id.index + 1,
            _ => self.first..self.flushed_end(),
        }
    }

    pub fn first_place(&self) -> Option<Place> {
        self.places.front().copied()
    }

    pub fn push(&mut self, entry: Entry) {
        self.recent_bytes += weight(&entry);
        self.recent.push_back(entry);
    }

    /// Takes note of a record on disk. Records come in the order in which they were written.
    pub fn flushed(&mut self, record: &Record, place: Place) -> io::Result<()> {
        let index = record.index();
        if let Record::Truncated(_) = record {
            self.places.truncate(index.saturating_sub(self.first) as usize);
            self.recent.retain(|entry| entry.log_id.index < index);
            self.recent_bytes = self.recent.iter().map(weight).sum();
        } else if self.purged.is_none_or(|purged| index > purged.index) {
            if self.places.is_empty() {
                self.first = index;
            }
            if index != self.flushed_end() {
                return Err(io::Error::other(format!("log entry {index} stands where {} should", self.flushed_end())));
            }
            self.places.push_back(place);
            self.forget_while(|entries, oldest| oldest < index && entries.recent_bytes > RECENT_BYTES);
        }
        Ok(())
    }

    pub fn purge(&mut self, last: LogId, store: &Store) {
        let count = (last.index + 1).saturating_sub(self.first).min(self.places.len() as u64);
        self.places.drain(..count as usize);
        self.first += count;
        self.forget_while(|_, oldest| oldest <= last.index);
        self.purged = Some(last);
        // An open segment would keep its space.
        self.disk = JournalReader::new(store);
    }

    fn forget_while(&mut self, condition: impl Fn(&Entries, u64) -> bool) {
        while let Some(oldest) = self.recent.front().filter(|oldest| condition(self, oldest.log_id.index)) {
            self.recent_bytes -= weight(oldest);
            self.recent.pop_front();
        }
    }

    /// Those of `wanted` that the log has, from the first on, until they weigh `limit` bytes.
    pub fn read(&mut self, wanted: Range<u64>, limit: usize) -> io::Result<Vec<Entry>> {
        let held = self.indexes();
        let (mut index, end) = (wanted.start.max(held.start), wanted.end.min(held.end));
        let in_memory = self.recent.front().map_or(u64::MAX, |entry| entry.log_id.index);
        let (mut found, mut bytes) = (Vec::new(), 0);
        while index < end && bytes < limit {
            let before = found.len();
            match index.checked_sub(in_memory) {
                Some(at) => found.extend(self.recent.get(at as usize).cloned()),
                None => self.read_flush(index..end, &mut found)?,
            }
            if found.len() == before {
                return Err(io::Error::other(format!("log entry {index} is not where it was written")));
            }
            bytes += found[before..].iter().map(weight).sum::<usize>();
            index += (found.len() - before) as u64;
        }
        Ok(found)
    }

    /// Adds the entries of `wanted` that were flushed together with its first.
    fn read_flush(&mut self, wanted: Range<u64>, found: &mut Vec<Entry>) -> io::Result<()> {
        let place_of = |index: u64| self.places.get(index.checked_sub(self.first)? as usize).copied();
        let Some(place) = place_of(wanted.start) else { return Ok(()) };
        let flush = self.disk.read(place)?;
        for record in record::decode::<Vec<Record>>(&flush)? {
            if wanted.contains(&record.index()) && place_of(record.index()) == Some(place) {
                found.extend(record.into_entry()?);
            }
        }
        Ok(())
    }
}
