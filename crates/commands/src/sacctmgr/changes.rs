//! `sacctmgr add`, `modify`, `delete`, `load` and `dump`, with the question before a change.

use std::io::{self, Write};

use drover_model::accounts::{AccountsOrder, Edit, Entity, Summary};
use drover_model::{Digest, Text, limits};
use drover_report::accounts::shortens;
use drover_wire::client::Client;
use drover_wire::request::{Reply, Request};

use super::show::{Shown, entity};
use super::{Session, unsupported};
use crate::program::{self, Failure};
use crate::values;

pub fn edit(session: &mut Session<'_>, words: &[&str], verb: fn(Entity, Vec<Text>) -> Edit) -> Result<(), Failure> {
    match entity(words)? {
        (Shown::Records(entity), rest) => make(session, verb(entity, rest)),
        _ => Err(unsupported(
            words.first().unwrap_or(&""),
            "only accounts, clusters, coordinators, QOS, resources and users can be edited",
        )),
    }
}

pub fn order(order: AccountsOrder) -> Result<Summary, Failure> {
    match Client::connect()?.call(&Request::Accounts(Box::new(order)))? {
        Reply::Summary(summary) => Ok(summary),
        _ => Err(Failure::unexpected_reply()),
    }
}

pub fn confirms(session: &mut Session<'_>) -> Result<bool, Failure> {
    write!(session.output, "Would you like to commit changes?\n(N/y): ")?;
    session.output.flush()?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !io::IsTerminal::is_terminal(&io::stdin()) {
        writeln!(session.output)?;
    }
    Ok(answer.trim_start().starts_with(['y', 'Y']))
}

fn make(session: &mut Session<'_>, edit: Edit) -> Result<(), Failure> {
    if session.settings.read_only {
        return Err(Failure::plain("Can't run this command in readonly mode."));
    }
    let (asks, is_load) = (!session.settings.immediate, matches!(edit, Edit::Load(..)));
    let summary =
        order(if asks { AccountsOrder::Preview(edit.clone()) } else { AccountsOrder::Commit(edit.clone(), None) })?;
    if asks || summary.in_vain || !session.settings.quiet {
        for line in summary.text.lines() {
            writeln!(session.output, "{}", Vec::from_iter(line.split('\t').map(program::escaped)).join("\t"))?;
        }
    }
    if summary.in_vain {
        return Err(Failure::silent(u8::from(!is_load)));
    }
    if !asks {
        return Ok(());
    }
    if confirms(session)? {
        order(AccountsOrder::Commit(edit, Some(Digest::of(summary.text.as_bytes())))).map(drop)
    } else {
        program::hint("-i makes a change without asking");
        Ok(writeln!(session.output, " Changes Discarded")?)
    }
}

/// Removes the first word that has this key or none, and returns its value.
fn take<'a>(words: &mut Vec<&'a str>, name: &str) -> Option<&'a str> {
    let is_wanted = |word: &&str| word.split_once('=').is_none_or(|(key, _)| shortens(key, name));
    let word = words.remove(words.iter().position(is_wanted)?);
    Some(word.split_once('=').map_or(word, |(_, value)| value))
}

pub fn load(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let mut words =
        words.iter().map(|&word| if word.eq_ignore_ascii_case("clean") { "Clean=" } else { word }).collect();
    let path = take(&mut words, "File").ok_or_else(|| Failure::plain(" No filename given: write load File=FILE"))?;
    let content = values::read_file(path, limits::SCRIPT_BYTES).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => {
            Failure::new(format_args!("{path} is over the limit of {} bytes; load it in parts", limits::SCRIPT_BYTES))
        }
        _ => Failure::plain(format_args!(" Unable to read \"{path}\": {error}")),
    })?;
    make(session, Edit::Load(content.into(), words.into_iter().map(Text::from).collect()))
}

pub fn dump(_: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let mut words = words.to_vec();
    let (cluster, path) = (take(&mut words, "Cluster"), take(&mut words, "File"));
    let Some(cluster) = cluster.filter(|_| words.is_empty()) else {
        return Err(Failure::plain(" We need a cluster to dump: write dump CLUSTER [File=FILE]"));
    };
    let file = order(AccountsOrder::Dump(cluster.into()))?.text;
    let path = path.map_or_else(|| format!("./{cluster}.cfg"), str::to_owned);
    std::fs::write(&path, file).map_err(|error| Failure::new(format_args!("Can't open file {path}: {error}")))
}
