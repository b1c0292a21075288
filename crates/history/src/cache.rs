//! The blocks that were read last, unpacked, with each run decoded at its first use.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use drover_model::job::Job;
use drover_model::{Shared, codec};
use drover_store::{ArchiveReader, Place};

use crate::block::Block;
use crate::{Error, Result, lock};

/// In encoded bytes. Decoded runs take a few times as much.
const CAPACITY: usize = 12 << 20;

struct Run {
    encoded: Box<[u8]>,
    decoded: OnceLock<Shared<Job>>,
}

pub struct Unpacked {
    pub place: Place,
    first_sequence: u64,
    runs: Vec<Run>,
    bytes: usize,
}

#[derive(Default)]
pub struct Cache(Mutex<Held>);

#[derive(Default)]
struct Held {
    blocks: HashMap<Place, Arc<Unpacked>>,
    oldest_first: VecDeque<Place>,
    bytes: usize,
}

impl Unpacked {
    pub fn run(&self, sequence: u64) -> Result<&Shared<Job>> {
        let at = sequence.checked_sub(self.first_sequence);
        let run = at.and_then(|at| self.runs.get(at as usize)).ok_or(Error::Mismatch)?;
        if let Some(job) = run.decoded.get() {
            return Ok(job);
        }
        let job = Shared::new(codec::decode(&run.encoded)?);
        Ok(run.decoded.get_or_init(|| job))
    }
}

impl Cache {
    pub fn block(&self, archive: &ArchiveReader, place: Place) -> Result<Arc<Unpacked>> {
        if let Some(block) = lock(&self.0).blocks.get(&place) {
            return Ok(block.clone());
        }
        let bytes = archive.read(place)?;
        let Block::Runs { first_sequence, runs } = codec::decode(&bytes)? else { return Err(Error::Mismatch) };
        let runs = runs.into_iter().map(|run| Run { encoded: run[..].into(), decoded: OnceLock::new() }).collect();
        let block = Arc::new(Unpacked { place, first_sequence, runs, bytes: bytes.len() });
        let mut held = lock(&self.0);
        if held.blocks.insert(place, block.clone()).is_none() {
            held.oldest_first.push_back(place);
            held.bytes += block.bytes;
        }
        while held.bytes > CAPACITY
            && let Some(oldest) = held.oldest_first.pop_front()
        {
            held.bytes -= held.blocks.remove(&oldest).map_or(0, |block| block.bytes);
        }
        Ok(block)
    }
}
