//! Decides what starts now, what is planned for when, and why the rest waits. Pure: no clock, file or task.
//!
//! Each [`Scheduler::run`] learns what changed by comparing the state's persistent maps with those that it saw last,
//! starts jobs in strict order of priority, and then does a bounded slice of planning. A job passes another only
//! through the plan, which proves that it delays nobody.

mod attempt;
mod backfill;
mod estimate;
mod floor;
mod front;
mod habits;
mod holds;
mod line;
mod pass;
mod plan;
mod pool;
mod preempt;
mod reckoning;
mod renewal;
mod scrap;
mod search;
mod timeline;
mod together;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_cluster::{Decision, Outlook, Revisions, State};
use drover_model::spec::Demand;
use drover_model::{JobId, NodeIndex, Shared, Timestamp, Uid};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::backfill::Backfill;
pub use crate::estimate::{Estimate, estimate};
use crate::floor::Floor;
use crate::line::Line;
use crate::renewal::Renewal;
use crate::scrap::Scrap;

/// Holds only what follows from the [`State`], so a new one can take over at any time.
#[derive(Default)]
pub struct Scheduler {
    seen: Option<Revisions>,
    line: Line,
    renewal: Option<Renewal>,
    scrap: Scrap,
    /// The time of the last run, if it left starts, a renewal or scrap for the next.
    unfinished: Option<Timestamp>,
    /// The last run could have started more jobs.
    has_more: bool,
    floor: Floor,
    holds: holds::Holds,
    reckoning: reckoning::Reckoning,
    /// The requests that found no room, with the nodes that they were kept from: by number and user, and by the whole
    /// demand where more than its shape matters. It holds until something is freed.
    stuck: FxHashMap<(usize, Uid, Option<Shared<Demand>>), FixedBitSet>,
    /// When time alone may let a job start or go on: a time slice, an exempt time or a wait for switches ends.
    wake: Option<Timestamp>,
    /// Until when `CompleteWait` keeps every job from starting.
    paused: Option<Timestamp>,
    /// The number of the present time slice.
    slice: Option<i64>,
    /// With gang scheduling, the nodes where something has changed since turns were last dealt.
    stirred: BTreeSet<NodeIndex>,
    /// The version of the config at the last renewal.
    config: u64,
    backfill: Backfill,
    outlook: Outlook,
    effort: Effort,
}

/// Numbers of jobs, for the statistics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// Looked at in strict order of priority.
    pub tried: u64,
    /// Looked at for the plan.
    pub planned: u64,
    /// Started through the plan.
    pub backfilled: u64,
    /// Those of them that are components of heterogeneous jobs.
    pub backfilled_components: u64,
}

impl Scheduler {
    /// Lets the decision's timers, dependencies and starts follow from each other until nothing more does.
    pub fn run_until_settled(&mut self, decision: &mut Decision) {
        loop {
            decision.settle();
            self.run(decision);
            if decision.is_settled() {
                break;
            }
        }
    }

    pub fn run(&mut self, decision: &mut Decision) {
        self.paused = complete_wait(decision);
        self.reckoning.before_run(decision);
        if self.paused.is_none() && self.renew(decision) {
            self.schedule(decision);
        }
        self.reckoning.after_run(decision);
        self.scrap.free_some();
        let can_go_on = (self.has_more || self.renewal.is_some()) && self.paused.is_none();
        self.unfinished = (can_go_on || !self.scrap.is_empty()).then_some(decision.now());
    }

    fn schedule(&mut self, decision: &mut Decision) {
        let changed = self.seen != Some(decision.revisions());
        let woken = self.wake.take_if(|wake| *wake <= decision.now()).is_some();
        if woken {
            self.stuck.clear();
            self.line.unpark();
            self.backfill.stale = true;
        }
        let eased = self.holds.due().is_some_and(|due| due <= decision.now());
        let in_order = woken || changed || eased || self.has_more;
        if in_order {
            self.catch_up(decision);
            self.release_holds(decision, Some(decision.now()));
            self.has_more = self.start_in_order(decision);
            self.resume_waiting(decision);
        } else if self.backfill.due.is_none_or(|due| due > decision.now()) {
            return;
        }
        let before = decision.revisions();
        self.plan_some(decision, changed || self.has_more);
        let only_planned = !in_order && before == decision.revisions();
        if !only_planned {
            self.take_turns(decision, woken);
        }
        self.has_more |= self.holds.is_easing();
        self.seen = Some(decision.revisions());
        if !(only_planned && self.backfill.withholds()) {
            decision.set_outlook(Arc::new(self.outlook.clone()));
        }
    }

    /// When to run again even if nothing happens. A time that has come means that a plan is half made.
    pub fn next_due(&self) -> Option<Timestamp> {
        let own =
            self.backfill.due.into_iter().chain(self.wake).chain(self.holds.due()).chain(self.reckoning.due).min();
        self.paused.or(own).into_iter().chain(self.unfinished).min()
    }

    /// Whether all that is due is the far end of a long plan, where a short pause does not delay the next plan.
    pub fn can_pause(&self, now: Timestamp) -> bool {
        self.unfinished.is_none() && self.backfill.is_ahead(now)
    }

    /// Whether the queue's order is being made anew.
    pub fn is_reordering(&self) -> bool {
        self.renewal.is_some()
    }

    /// Since the last call.
    pub fn take_effort(&mut self) -> Effort {
        std::mem::take(&mut self.effort)
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
    }

    fn catch_up(&mut self, state: &State) {
        let (seen, revisions) = (self.seen, state.revisions());
        if seen.is_some_and(|seen| seen.availability != revisions.availability) {
            self.floor.survey(state);
            self.line.unpark();
            self.stuck.clear();
            self.backfill.abandon(&mut self.scrap);
        }
        if seen.is_some_and(|seen| seen.freed != revisions.freed) {
            self.stuck.clear();
        }
        if self.follow(state) {
            self.backfill.stale = true;
        }
    }

    /// Takes in the changes to jobs, and says whether a new plan might differ from the one that stands.
    fn follow(&mut self, state: &State) -> bool {
        let touched = self.floor.follow(state, |ended| self.line.learn(state, ended));
        if state.config().scheduling.preemption.gang {
            self.stirred.extend(touched.iter().map(|touch| touch.0));
        }
        self.follow_queue(state, &touched)
    }

    /// As [`Scheduler::follow`], once the floor has seen what changed on the `touched` nodes.
    fn follow_queue(&mut self, state: &State, touched: &[(NodeIndex, JobId)]) -> bool {
        let moves = self.line.follow(state, &mut self.outlook);
        self.release_holds(state, None);
        let disturbed = self.backfill.follow(touched, &moves);
        disturbed || !touched.is_empty()
    }
}

/// While a job that has just ended still holds nodes, what it is about to free is worth waiting for.
fn complete_wait(decision: &Decision) -> Option<Timestamp> {
    let wait = Some(decision.config().upkeep.complete_wait).filter(|wait| wait.0 > 0)?;
    decision.completing_since().map(|ended| ended + wait).filter(|&until| until > decision.now())
}
