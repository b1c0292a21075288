//! Reads what is left of an archive, and copies it into another without the holes.

use std::io;

use drover_model::codec;
use drover_model::job::Job;
use drover_store::{Archive, Finding, Kind, Store, Survey};

use crate::block::Block;

const BLOCKS_PER_FLUSH: usize = 64;

/// Visits every run, and returns how many there are. `note` hears of every flaw in the files.
pub fn salvage(
    survey: &Survey,
    into: Option<&Store>,
    note: &mut dyn FnMut(&Finding),
    visit: &mut dyn FnMut(Job),
) -> io::Result<u64> {
    let mut archive = into.map(Archive::open).transpose()?;
    let mut flush = |blocks: Vec<Vec<u8>>| archive.iter_mut().try_for_each(|archive| archive.append(&blocks).map(drop));
    let (mut blocks, mut count, mut next) = (Vec::new(), 0, 0u64);
    survey.read(Kind::Archive, &mut |finding| {
        note(&finding);
        let Finding::Record(_, bytes) = finding else { return Ok(()) };
        let mut block = codec::decode(bytes).map_err(io::Error::other)?;
        if let Block::Runs { first_sequence, runs } = &mut block {
            let repeated = next.saturating_sub(*first_sequence).min(runs.len() as u64);
            next = next.max(*first_sequence + runs.len() as u64);
            runs.drain(..repeated as usize);
            runs.iter().try_for_each(|run| codec::decode(run).map(&mut *visit)).map_err(io::Error::other)?;
            (*first_sequence, count) = (count, count + runs.len() as u64);
        }
        blocks.push(codec::encode(&block));
        if blocks.len() == BLOCKS_PER_FLUSH {
            flush(std::mem::take(&mut blocks))?;
        }
        Ok(())
    })?;
    flush(blocks)?;
    Ok(count)
}
