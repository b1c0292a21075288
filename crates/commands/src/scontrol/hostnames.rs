//! `scontrol show hostnames` and `show hostlist`, which need no cluster.

use std::io::{self, Write};

use drover_model::{hostlist, limits};

use super::Session;
use crate::program::Failure;
use crate::values;

pub fn expand(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let inherited = || ["SLURM_JOB_NODELIST", "SLURM_NODELIST"].into_iter().find_map(|name| std::env::var(name).ok());
    let list = words.first().map(|list| list.to_string()).or_else(inherited);
    let list = list.ok_or_else(|| Failure::new("host list is empty: give one, or run this inside a job"))?;
    Ok(names(&list)?.iter().try_for_each(|name| writeln!(session.output, "{name}"))?)
}

/// The source is a host list, the absolute path of a file that holds one, or `-` for standard input.
pub fn fold(session: &mut Session<'_>, source: &str, sorted: bool) -> Result<(), Failure> {
    let list = match source {
        "-" => values::read_stream(io::stdin(), limits::MESSAGE_BYTES),
        path if path.starts_with('/') => values::read_file(path, limits::MESSAGE_BYTES),
        list => Ok(list.into()),
    };
    let list = list.map_err(|error| Failure::new(format_args!("cannot read {source}: {error}")))?;
    let mut names = names(String::from_utf8_lossy(&list).trim_start_matches('\u{feff}'))?;
    if sorted {
        names.sort_by(|a, b| hostlist::sort_key(a).cmp(&hostlist::sort_key(b)));
    }
    Ok(writeln!(session.output, "{}", hostlist::fold(names))?)
}

pub fn names(list: &str) -> Result<Vec<String>, Failure> {
    hostlist::expand(list).map_err(|bad| Failure::plain(bad).context("Invalid hostlist"))
}
