//! The commands that ask for resources, and their one option table.

mod allocation;
mod asking;
mod components;
mod exports;
mod options;
pub mod salloc;
pub mod sbatch;
mod signals;
mod submitter;
pub mod swait;
