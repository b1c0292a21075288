//! Rounds in which every node contributes some bytes and gets those of all.

use std::collections::VecDeque;
use std::io;

use super::Branch;
use crate::message::Piece;
use crate::{Down, Up};

const PIECE_BYTES: usize = 1 << 20;
pub const ROUND_BYTES: usize = 1 << 30;

/// What one node, or one child with those beneath it, has given to the rounds that are open.
#[derive(Default)]
pub struct Contributions {
    whole: VecDeque<Vec<u8>>,
    begun: Vec<u8>,
}

impl Contributions {
    pub fn add(&mut self, piece: &Piece) -> io::Result<()> {
        let size = self.whole.iter().map(Vec::len).sum::<usize>() + self.begun.len() + piece.bytes.len();
        if size > ROUND_BYTES {
            return Err(io::Error::other(format!("its tasks share {size} bytes, over the limit of {ROUND_BYTES}")));
        }
        self.begun.extend_from_slice(&piece.bytes);
        if piece.last {
            self.whole.push_back(std::mem::take(&mut self.begun));
        }
        Ok(())
    }
}

impl Branch {
    /// Joins the next round, which ends with `Event::Gathered`. If some node ends without joining, the step is aborted.
    pub fn contribute(&mut self, bytes: Vec<u8>) {
        self.contributions.whole.push_back(bytes);
        self.gather();
    }

    pub(super) fn gather(&mut self) {
        while self.members().any(|(_, given, _)| given) {
            let missing = self.members().find(|&(_, given, ended)| !given && ended);
            if missing.is_none() && self.members().any(|(_, given, _)| !given) {
                return;
            }
            let children = self.children.iter_mut().map(|child| &mut child.contributions);
            let given = children.chain([&mut self.contributions]).filter_map(|each| each.whole.pop_front());
            let round = given.collect::<Vec<_>>().concat();
            match missing {
                Some(_) if self.doomed => {}
                Some((node, ..)) => {
                    let text = format!("the tasks on {} have ended, while others wait for them", self.name(node));
                    self.abort(1, text.into());
                }
                None if self.node == 0 => pieces(&round).for_each(|piece| self.spread(Down::Gathered(piece))),
                None => pieces(&round).for_each(|piece| self.tell_parent(&Up::Gather(piece))),
            }
        }
    }

    /// This node and its children: whether each has contributed, and whether it has ended.
    fn members(&self) -> impl Iterator<Item = (u32, bool, bool)> {
        let children = self.children.iter();
        let children = children.map(|child| (child.node, !child.contributions.whole.is_empty(), child.link.is_none()));
        children.chain([(self.node, !self.contributions.whole.is_empty(), self.tasks_ended)])
    }
}

fn pieces(round: &[u8]) -> impl Iterator<Item = Piece> {
    let pieces = round.chunks(PIECE_BYTES).map(|bytes| Piece { bytes: bytes.into(), last: false });
    pieces.chain([Piece { bytes: Default::default(), last: true }])
}
