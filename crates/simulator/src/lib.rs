//! Replays a workload through the real scheduler: `drover simulate`.

mod command;
mod figures;
mod output;
mod page;
mod replay;
mod sacct;
mod swf;
mod trace;

pub use command::main;
