//! The state in the log's bytes: batches of events, and snapshots.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use drover_cluster::{Event, Piece, Restorer, State};
use drover_consensus::{Log, Opening, Replay};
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
    let replaying = tokio::task::spawn_blocking(move || {
        store.take_up()?;
        let mut replayed = Replayed(State::default());
        Opening::replay(&store, &mut replayed).map(|opening| (opening, replayed.0))
    });
    let (opening, state) = replaying.await.map_err(io::Error::other)??;
    Ok((opening.lead().await?, state))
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

/// The limits on messages do not hold here: the store vouches for the bytes, and a config may be larger.
pub fn read_pieces(file: &mut dyn BufRead, add: &mut dyn FnMut(Piece)) -> io::Result<()> {
    let mut piece = Vec::new();
    while !file.fill_buf()?.is_empty() {
        let mut header = [0; frame::HEADER_BYTES];
        file.read_exact(&mut header)?;
        piece.clear();
        file.take(u32::from_le_bytes(header).into()).read_to_end(&mut piece)?;
        add(codec::decode(&piece).map_err(io::Error::other)?);
    }
    Ok(())
}

struct Replayed(State);

impl Replay for Replayed {
    fn snapshot(&mut self, file: &mut dyn Read) -> io::Result<()> {
        let mut restorer = Restorer::default();
        read_pieces(&mut BufReader::new(file), &mut |piece| restorer.add(piece))?;
        self.0 = restorer.finish();
        Ok(())
    }

    fn batch(&mut self, bytes: &[u8]) -> io::Result<()> {
        codec::decode::<Vec<Event>>(bytes).map_err(io::Error::other)?.iter().for_each(|event| self.0.apply(event));
        Ok(())
    }
}
