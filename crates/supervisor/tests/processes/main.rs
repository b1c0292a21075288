//! The supervisor, with real processes.

mod bench;
mod ending;
mod launch;
