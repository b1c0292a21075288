//! The commands that ask for resources, and their one option table.
//!
//! The usual way through them has none of the searches of `bstr`. The first of those asks for the features of the CPU,
//! which on a virtual machine takes longer than all that they save.

mod allocation;
mod asking;
mod attachment;
mod broadcast;
mod components;
pub mod described;
mod display;
mod exports;
mod filters;
mod options;
mod plugins;
mod printer;
pub mod salloc;
pub mod sattach;
pub mod sbatch;
pub mod sbcast;
pub mod scrontab;
mod signals;
pub mod srun;
mod submitter;
pub mod swait;
mod terminal;

use drover_commands::sheet::Sheet;

pub fn sheets() -> [Sheet; 7] {
    [
        sbatch::SBATCH.sheet(),
        salloc::SALLOC.sheet(),
        srun::component::SRUN.sheet(),
        sattach::SATTACH.sheet(),
        sbcast::SBCAST.sheet(),
        scrontab::SCRONTAB.sheet(),
        swait::SWAIT.sheet(),
    ]
}
