//! The state in the log's bytes: batches of events, and snapshots.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use drover_cluster::{Event, Restorer, State};
use drover_consensus::{Log, Replay};
use drover_model::codec;
use drover_store::Store;
use drover_wire::frame;

/// Opens the log, and returns with it the state that it holds.
pub async fn open(store: &Store) -> Result<(Log, State), drover_consensus::Error> {
    let mut replayed = Replayed(State::default());
    Ok((Log::open(store, &mut replayed).await?, replayed.0))
}

/// As [`open`], after the log has failed. The disk is left to another thread, since it may hang.
pub async fn reopen(store: Store) -> Result<(Log, State), drover_consensus::Error> {
    let runtime = tokio::runtime::Handle::current();
    let opened = tokio::task::spawn_blocking(move || {
        store.take_up()?;
        runtime.block_on(open(&store))
    });
    opened.await.map_err(io::Error::other)?
}

pub fn batch(events: &[Event]) -> Vec<u8> {
    codec::encode(&events)
}

/// Each piece is one write, so each chunk of the snapshot holds whole pieces.
pub fn write_snapshot(state: &State, file: &mut dyn Write) -> io::Result<()> {
    let (mut file, mut framed) = (BufWriter::new(file), Vec::new());
    for piece in state.pieces() {
        framed.clear();
        frame::push(&mut framed, &piece);
        file.write_all(&framed)?;
    }
    file.flush()
}

struct Replayed(State);

impl Replay for Replayed {
    /// The limit on messages does not hold here: the store vouches for the bytes, and a config may be larger.
    fn snapshot(&mut self, file: &mut dyn Read) -> io::Result<()> {
        let (mut file, mut restorer, mut piece) = (BufReader::new(file), Restorer::default(), Vec::new());
        while !file.fill_buf()?.is_empty() {
            let mut header = [0; frame::HEADER_BYTES];
            file.read_exact(&mut header)?;
            piece.clear();
            file.by_ref().take(u32::from_le_bytes(header).into()).read_to_end(&mut piece)?;
            restorer.add(codec::decode(&piece).map_err(io::Error::other)?);
        }
        self.0 = restorer.finish();
        Ok(())
    }

    fn batch(&mut self, bytes: &[u8]) -> io::Result<()> {
        codec::decode::<Vec<Event>>(bytes).map_err(io::Error::other)?.iter().for_each(|event| self.0.apply(event));
        Ok(())
    }
}
