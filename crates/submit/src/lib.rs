//! The commands that ask for resources, and their one option table.

mod exports;
mod options;
pub mod sbatch;
mod submitter;
pub mod swait;
