//! What one block of the archive holds.

use drover_model::job::Finished;
use drover_model::{Digest, codec};
use minicbor::bytes::ByteSlice;
use minicbor::{Decode, Encode};

/// Large enough to compress well, and small enough to unpack for the sake of one run.
const BLOCK_BYTES: usize = 64 << 10;

#[derive(Encode, Decode)]
#[cbor(flat)]
pub enum Block<'a> {
    /// Each is an encoded `Job`, so that one can be decoded without the others.
    #[n(0)]
    Runs {
        #[n(0)]
        first_sequence: u64,
        #[b(1)]
        runs: Vec<&'a ByteSlice>,
    },
    /// A script or an environment. It comes before the first run that needs it.
    #[n(1)]
    Blob(#[n(0)] Digest, #[b(1)] &'a ByteSlice),
}

/// Encoded blocks, each with the runs that are in it.
pub fn pack(mut first_sequence: u64, mut finished: &[Finished]) -> Vec<(Vec<u8>, &[Finished])> {
    let mut blocks = Vec::new();
    let mut bytes = Vec::with_capacity(2 * BLOCK_BYTES);
    while !finished.is_empty() {
        bytes.clear();
        let mut bounds = vec![0];
        for run in finished {
            codec::encode_into(&run.job, &mut bytes);
            bounds.push(bytes.len());
            if bytes.len() >= BLOCK_BYTES {
                break;
            }
        }
        let runs: Vec<_> = bounds.windows(2).map(|pair| bytes[pair[0]..pair[1]].into()).collect();
        let (packed, rest) = finished.split_at(runs.len());
        blocks.push((codec::encode(&Block::Runs { first_sequence, runs }), packed));
        first_sequence += packed.len() as u64;
        finished = rest;
    }
    blocks
}
