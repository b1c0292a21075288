//! Output on its way up and input on its way down, each held to the pace of its slowest receiver.

use std::collections::VecDeque;
use std::io;

use drover_model::Bytes;

use super::{Branch, CALLERS, Event, Listener};
use crate::launch::{Launch, Route};
use crate::message::{INPUT_WINDOW, OUTPUT_WINDOW, Output};
use crate::{Down, Up, shape};

/// The output that the root keeps for clients that attach later.
const RECENT: u32 = 192 << 10;
/// The node's own output that may wait for credit before its tasks are no longer read.
const OWN_WAITING: u32 = 64 << 10;
/// Children that keep to their credit never bring what waits near this.
const MOST_WAITING: u32 = 16 * OUTPUT_WINDOW;

#[derive(Default)]
pub struct Outflow {
    /// Each with the place of the child that sent it.
    waiting: VecDeque<(Option<usize>, Output)>,
    own_cost: u32,
    relayed_cost: u32,
    recent: VecDeque<Output>,
    recent_cost: u32,
}

impl Outflow {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn recent(&self) -> impl Iterator<Item = &Output> {
        self.recent.iter()
    }

    fn remember(&mut self, output: Output) {
        self.recent_cost += output.cost();
        self.recent.push_back(output);
        while self.recent_cost > RECENT
            && let Some(oldest) = self.recent.pop_front()
        {
            self.recent_cost -= oldest.cost();
        }
    }
}

#[derive(Default)]
pub struct Inflow {
    /// The sender and length of each piece that somebody still holds.
    held: VecDeque<(u64, u32)>,
    received: u64,
    credited: u64,
    own_taken: u64,
}

impl Listener {
    pub(super) fn show(&mut self, output: &Output) {
        if let Some(credit) = &mut self.credit {
            *credit -= i64::from(output.cost());
            self.link.send(&Up::Output(output.clone()));
        }
    }

    /// Credit alone is only its word.
    fn has_room(&self) -> bool {
        let is_read = self.link.backlog() < 2 * OUTPUT_WINDOW as usize;
        self.credit.is_none_or(|credit| credit > 0 && is_read)
    }
}

impl Branch {
    /// Whether to read more from the node's own tasks.
    pub fn has_room(&self) -> bool {
        self.outflow.own_cost < OWN_WAITING
    }

    pub fn output(&mut self, output: Output) {
        self.outflow.own_cost += output.cost();
        self.outflow.waiting.push_back((None, output));
        self.pump(false);
    }

    /// The node's own tasks are rid of this many bytes of input in all.
    pub fn input_taken(&mut self, bytes: u64) {
        self.inflow.own_taken = bytes;
        self.credit_input();
    }

    pub(super) fn relay(&mut self, child: usize, output: Output) -> io::Result<()> {
        if self.outflow.relayed_cost > MOST_WAITING {
            return Err(io::Error::other("it sent output without credit"));
        }
        self.outflow.relayed_cost += output.cost();
        self.outflow.waiting.push_back((Some(child), output));
        self.pump(false);
        Ok(())
    }

    pub(super) fn pump(&mut self, without_credit: bool) {
        let window = OUTPUT_WINDOW / self.children.len().max(1) as u32;
        while (without_credit || self.listeners.iter().all(Listener::has_room))
            && let Some((source, output)) = self.outflow.waiting.pop_front()
        {
            self.listeners.iter_mut().for_each(|listener| listener.show(&output));
            if let Some(child) = source.map(|place| &mut self.children[place]) {
                self.outflow.relayed_cost -= output.cost();
                child.owed += output.cost();
                if child.owed >= window / 4 {
                    let credit = Down::Credit(std::mem::take(&mut child.owed));
                    child.send(&credit);
                }
            } else {
                self.outflow.own_cost -= output.cost();
            }
            if self.node == 0 {
                self.outflow.remember(output);
            }
        }
    }

    pub(super) fn take_input(&mut self, listener: usize, bytes: Bytes) -> io::Result<()> {
        let inflow = &mut self.inflow;
        if inflow.received - inflow.credited + bytes.len() as u64 > ((CALLERS + 1) * INPUT_WINDOW) as u64 {
            return Err(io::Error::other("it sent input without credit"));
        }
        if !bytes.is_empty() {
            inflow.received += bytes.len() as u64;
            inflow.held.push_back((self.listeners[listener].id, bytes.len() as u32));
            let message = Down::Input(bytes.clone());
            self.children.iter_mut().filter(|child| child.input_taken.is_some()).for_each(|child| child.send(&message));
            self.events.push_back(Event::Input(bytes));
        }
        Ok(())
    }

    pub(super) fn credit_input(&mut self) {
        let inflow = &mut self.inflow;
        let taken = self.children.iter().filter_map(|child| child.input_taken).fold(inflow.own_taken, u64::min);
        while let Some((sender, length)) = inflow.held.pop_front_if(|held| inflow.credited + u64::from(held.1) <= taken)
        {
            inflow.credited += u64::from(length);
            if let Some(sender) = self.listeners.iter_mut().find(|listener| listener.id == sender) {
                sender.link.send(&Up::Credit(length));
            }
        }
    }
}

/// Whether this node or one beneath it has a task that reads the client's input.
pub fn leads_to_reader(launch: &Launch, top: u32) -> bool {
    let holds = |rank: u32| {
        let mut holders = (0..).zip(&launch.nodes).filter(|(_, node)| node.ranks.contains(rank));
        holders.any(|(node, _)| node == top || shape::child_towards(top, node).is_some())
    };
    launch.parts.iter().any(|part| match part.streams.input {
        _ if part.streams.terminal.is_some() && holds(0) => true,
        Route::Client => true,
        Route::Rank(rank) => holds(rank),
        Route::Nowhere | Route::File(_) => false,
    })
}
