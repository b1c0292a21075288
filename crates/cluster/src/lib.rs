//! The cluster's state, the events that change it, and the decisions that make events. Pure: no clock, file or task.
//!
//! A [`Decision`] covers one batch of inputs. Its methods read the [`State`] and emit [`Event`]s; each event is applied
//! at once by [`State::apply`], the only writer, so later inputs of the batch see it.
//!
//! ```text
//! let mut decision = Decision::new(&mut state, now);
//! decision.submit(..); decision.order_jobs(..); decision.report(..);   // the inputs
//! scheduler.run_until_settled(&mut decision);
//! let Decided { events, effects } = decision.finish();                // log the events, then release the effects
//! ```
//!
//! Cloning a `State` costs a few reference counts, and the clone is the immutable view that readers use. With no
//! input, a decision is due at [`State::next_due`].

mod accounts;
mod admission;
mod apply;
mod array;
mod blobs;
mod change;
mod continuity;
mod decide;
mod due;
mod editions;
mod effect;
mod event;
mod fair_share;
mod feed;
mod history;
mod impact;
mod index;
mod ledger;
mod licenses;
mod limits;
mod mcs;
mod monitoring;
mod on_demand;
mod outages;
mod outlook;
mod patch;
mod preemption;
mod priority;
mod queue;
mod receipts;
mod reservations;
mod salvage;
mod schedule;
mod select;
mod snapshot;
mod state;
mod step_fit;
mod trust;

pub use accounts::{
    Accounts, AccountsChange, Actor, Key, LastIds, Plan, Selection, Term, Words, shortens, spell_preempt_mode, unquoted,
};
pub use admission::{obstacle, time_limit_in};
pub use array::Tally;
pub use blobs::Blob;
pub use continuity::{CLUSTER_VERSION, ContinuityChange, Ticket};
pub use decide::{Decided, Decision, Past};
pub use editions::{Edition, Provenance};
pub use effect::{Effect, Mail};
pub use event::{Change, Event};
pub use fair_share::{FairShare, FairShares};
pub use feed::{FEED_LENGTH, Feed, FeedChange};
pub use history::HistoryChange;
pub use impact::name_jobs;
pub use ledger::{Holder, Loads, UsageChange};
pub use limits::{Ask, Bound, Gauge, Payer, Restraint};
pub use monitoring::{Duty, MonitoringEvent};
pub use outlook::{Outlook, Planned};
pub use preemption::{Preemptor, Terms};
pub use priority::{Factors, Merit};
pub use queue::{Class, Place, Queue};
pub use salvage::{Salvage, Salvaged};
pub use select::Picked;
pub use snapshot::{Piece, Restorer};
pub use state::{Revisions, State};
pub use trust::{Trust, TrustChange};
