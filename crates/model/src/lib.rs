//! Ids, resources, records, host lists, and Slurm's spellings of time and size.
//!
//! A record is defined here once and serves in memory, on the wire and on disk. See [`codec`] for the rules that
//! keep stored records readable.

pub mod accounts;
pub mod allocation;
pub mod api;
pub mod audit;
pub mod binding;
pub mod codec;
pub mod config;
pub mod containment;
pub mod cron;
pub mod dependency;
pub mod environment;
pub mod filter;
pub mod history;
pub mod hook;
pub mod hostlist;
mod id;
pub mod import;
mod index_set;
pub mod job;
mod lazy_table;
pub mod limits;
pub mod monitoring;
pub mod mpi;
pub mod node;
pub mod order;
pub mod parallel;
pub mod partition;
pub mod pattern;
pub mod power;
pub mod preemption;
pub mod priority;
pub mod reason;
pub mod refusal;
pub mod reservation;
pub mod resources;
pub mod retention;
pub mod run;
pub mod shape;
mod shared;
mod size;
pub mod spec;
pub mod step;
mod text;
mod time;
pub mod topology;
pub mod trigger;
pub mod trust;
pub mod update;
pub mod upkeep;
pub mod usage;
mod words;

pub use id::{Gid, JobId, NodeIndex, RunId, StepId, Uid};
pub use index_set::IndexSet;
pub use lazy_table::LazyTable;
pub use refusal::{BadValue, Code, Refusal};
pub use shared::Shared;
pub use size::Mebibytes;
pub use text::{Bytes, Digest, Text};
pub use time::{Seconds, TimeLimit, Timestamp};
pub use words::Words;

compile_codec!(
    history::Entry,
    Shared<config::Config>,
    Shared<job::Job>,
    Shared<node::Node>,
    Shared<partition::Partition>,
    Shared<reservation::Reservation>,
    Shared<update::Update>,
);

/// The release of Slurm whose dialect Drover speaks. Tools parse it out of `--version`.
pub const SLURM_VERSION: &str = "26.05.3";
