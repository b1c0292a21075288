//! `drover up`: a personal cluster for as long as one command or shell runs.
//!
//! Two processes look after it. This one stays where the user's signals arrive, and its child, the [`keeper`], runs the
//! daemons and the command from a process group of its own. Each adopts the orphans beneath it, so that whichever of
//! the two is killed, the other leaves nothing behind.

mod descendants;
mod folder;
pub mod keeper;
mod slurm_conf;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Context;
use clap::Parser;
use drover_commands::program::{self, Failure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

use descendants::{Descendants, Event};
use folder::Folder;

/// Start a personal cluster, run a command or a shell with the Slurm commands on PATH, and stop the cluster again.
#[derive(Parser)]
#[command(name = "drover up", bin_name = "drover up", no_binary_name = true)]
struct Options {
    /// The number of nodes, each with this machine's cores and memory
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    nodes: u16,
    /// Keep waiting jobs and history in this folder, for the next time
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// What to run [default: $SHELL]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let options = Options::parse_from(&arguments);
    exit_with(|| run(&options, arguments))
}

fn exit_with(body: impl FnOnce() -> anyhow::Result<u8>) -> ExitCode {
    program::run("drover up", |_| Err(Failure::silent(body()?)))
}

fn run(options: &Options, arguments: Vec<OsString>) -> anyhow::Result<u8> {
    let descendants = Descendants::adopt()?;
    let folder = options.state.as_deref().map_or_else(Folder::temporary, Folder::within)?;
    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg(keeper::NAME).arg(getpid().to_string()).arg(folder.path()).args(arguments).process_group(0);
    // It inherits the blocked signals, so none is lost before it listens.
    let keeper = Pid::from_raw(keeper.spawn().context("cannot start the cluster's keeper")?.id().cast_signed());
    let status = loop {
        match descendants.next(None)? {
            Some(Event::Ended(child, status)) if child == keeper => break status,
            Some(Event::Keyboard) => kill(keeper, Signal::SIGUSR1)?,
            Some(Event::Signal(signal)) => kill(keeper, signal)?,
            _ => {}
        }
    };
    descendants.end_all()?;
    Ok(status)
}
