//! Where a connection for a step goes: to its supervisor, into the line for its ticket, or away.

use std::os::fd::AsFd;

use drover_model::run::{Fault, StepReport};
use drover_model::{RunId, StepId};

use super::{Part, Runs, Stage};
use crate::port::Caller;

/// How many of the latest steps and runs to end are remembered, so that a late caller is not kept waiting for a ticket.
const REMEMBERED: usize = 4096;
/// The most callers that wait for their tickets.
const MOST_EARLY: usize = 512;
const ENDED: &str = "the step has ended there";

impl Runs {
    pub(super) fn remember(&mut self, forgotten: (RunId, Option<StepId>)) {
        if self.forgotten.len() == REMEMBERED {
            self.forgotten.pop_front();
        }
        self.forgotten.push_back(forgotten);
    }

    /// Hands a caller to its step's supervisor, turns it away, or has it wait for the step's ticket.
    pub(super) fn direct(&mut self, caller: Caller) {
        let (id, step) = (caller.hello.run, caller.hello.step);
        let run = self.runs.get(&id);
        match run.and_then(|run| run.parts.get(&step)) {
            Some(Part { stage: Stage::Running, supervisor: Some(number), .. }) => {
                // If the door is blocked, the caller finds itself dropped and calls again.
                let _ = self.pool.hand_over(*number, caller.stream.as_fd());
            }
            Some(Part {
                report: Some(StepReport { fault: Some(Fault::NotLaunched(why) | Fault::NodeBroken(why)), .. }),
                ..
            }) => {
                caller.turn_away(why);
            }
            Some(Part { stage: Stage::Gone, .. }) => caller.turn_away(ENDED),
            None if run.is_some_and(|run| run.ending) => caller.turn_away(ENDED),
            None if self.forgotten.iter().any(|&gone| gone == (id, None) || gone == (id, Some(step))) => {
                caller.turn_away(ENDED);
            }
            _ => {
                if self.early.len() == MOST_EARLY {
                    self.early.pop_front();
                }
                self.early.push_back(caller);
            }
        }
    }

    pub(super) fn direct_early(&mut self, id: RunId) {
        for caller in std::mem::take(&mut self.early) {
            if caller.hello.run == id { self.direct(caller) } else { self.early.push_back(caller) }
        }
    }
}
