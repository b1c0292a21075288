//! The commands that ask for resources, and their one option table.

mod allocation;
mod asking;
mod attachment;
mod components;
mod exports;
mod options;
mod printer;
pub mod salloc;
pub mod sattach;
pub mod sbatch;
mod signals;
pub mod srun;
mod submitter;
pub mod swait;
mod terminal;
