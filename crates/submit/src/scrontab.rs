//! `scrontab`: installs, edits, lists and removes a user's table of recurring jobs.

mod editor;
mod table;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use drover_commands::options::{Command, Opt, set};
use drover_commands::program::{self, Failure};
use drover_commands::{users, values};
use drover_model::cron::{NewCrontab, TABLE_BYTES};
use drover_model::order::Submission;
use drover_model::spec::{JobKind, JobSpec};
use drover_model::{LazyTable, Text, Uid, lazy_table};
use drover_wire::client::Client;
use drover_wire::monitoring::{CrontabOrder, Monitored};
use drover_wire::request::{Reply, Request};
use nix::unistd::User;

use self::table::Entry;
use crate::filters::{Called, Filters};
use crate::sbatch::{SBATCH, directives};
use crate::submitter;

#[derive(Clone, Copy)]
enum Mode {
    Edit,
    List,
    Remove,
}

#[derive(Default)]
pub(crate) struct Settings {
    modes: Vec<Mode>,
    user: Option<Uid>,
}

static OPTIONS: LazyTable<Opt<Settings>> = lazy_table![
    Opt::<Settings>::flag("edit", "edit the table with $VISUAL or $EDITOR", |s| s.modes.push(Mode::Edit)).short('e'),
    Opt::<Settings>::flag("list", "print the table", |s| s.modes.push(Mode::List)).short('l'),
    Opt::<Settings>::flag("remove", "remove the table", |s| s.modes.push(Mode::Remove)).short('r'),
    Opt::<Settings>::value("user", "USER", "another user's table", |s, v| set(&mut s.user, Some(users::uid(v)?)))
        .short('u'),
];

pub(crate) static SCRONTAB: Command<Settings> =
    Command::new("scrontab", "[FILE|-]", "Install, edit, list or remove a table of recurring jobs.", &[&OPTIONS]);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("scrontab", |output| {
        let mut settings = Settings::default();
        let files = SCRONTAB.parse(arguments, &mut settings)?;
        let user = settings.user.unwrap_or_else(users::me);
        let install = |read: io::Result<Vec<u8>>| {
            install(user, read.map_err(|error| Failure::new(error).context("cannot read the crontab"))?)
        };
        let edit = || editor::edit(fetch(user)?.as_deref(), |text| install(Ok(text)));
        match (&settings.modes[..], &files[..]) {
            ([Mode::List], []) => {
                let Some(text) = fetch(user)? else {
                    writeln!(output, "no crontab for {}", users::name(user))?;
                    return Err(Failure::silent(1));
                };
                let shown = io::stdout().is_terminal();
                let safe = |line: &str| line.split('\t').map(program::escaped).collect::<Vec<_>>().join("\t");
                Ok(text
                    .lines()
                    .try_for_each(|line| writeln!(output, "{}", if shown { safe(line) } else { line.into() }))?)
            }
            ([Mode::Remove], []) => order(CrontabOrder::Remove(user)).map(drop),
            ([Mode::Edit], []) => edit(),
            ([], []) if io::stdin().is_terminal() => edit(),
            ([], [file]) if file != "-" => install(values::read_file(file, TABLE_BYTES)),
            ([], [] | [_]) => install(values::read_stream(io::stdin(), TABLE_BYTES)),
            _ => Err(Failure::misuse("give one of -e, -l, -r or a file")),
        }
    })
}

fn order(order: CrontabOrder) -> Result<Reply, Failure> {
    Ok(Client::connect()?.call(&Request::Crontab(order))?)
}

fn fetch(user: Uid) -> Result<Option<Text>, Failure> {
    match order(CrontabOrder::Get(user))? {
        Reply::Monitored(Monitored::Crontab(text)) => Ok(text),
        _ => Err(Failure::unexpected_reply()),
    }
}

fn install(user: Uid, saved: Vec<u8>) -> Result<(), Failure> {
    let (text, filters) = (table::clean(saved)?, Filters::ask(&mut Client::default())?);
    let home = User::from_uid(user.0.into()).ok().flatten().map(|entry| entry.dir);
    let home = home.map_or_else(submitter::here, Ok)?;
    let prepare = |entry: &Entry<'_>| {
        let lines = entry.options.iter().map(|option| option.0).chain([entry.line]);
        Ok((lines.collect(), submission(entry, &home, &filters).map_err(|failure| failure.status(1))?))
    };
    let entries = table::entries(&text)?.iter().map(prepare).collect::<Result<_, Failure>>()?;
    order(CrontabOrder::Install(NewCrontab { user, text: text.into(), entries })).map(drop)
}

/// The job starts in the user's home, from the environment of a login.
fn submission(entry: &Entry<'_>, home: &Path, filters: &Filters) -> Result<Submission, Failure> {
    let mut options = Vec::new();
    for &(line, words) in &entry.options {
        options.extend(directives::on_line(line as usize, words.as_bytes(), |words| words)?);
    }
    let called = Called { command: &SBATCH, options: options.iter(), operands: &[], in_job: false };
    let mut settings = filters.settings(called, |settings| settings.apply(&options))?;
    if settings.wait || settings.test_only || settings.wrap.is_some() {
        return Err(Failure::new(format_args!(
            "line {}: a recurring job takes no --wait, --test-only or --wrap",
            entry.line
        )));
    }
    settings.settle()?;
    settings.work_dir = Some(settings.work_dir.as_ref().map_or(home.into(), |folder| home.join(folder)));
    submitter::describe(&mut settings)?;
    settings.process.login_environment = true;
    let name = entry.command.split_whitespace().next().unwrap_or_default().into();
    let spec = JobSpec { name, submit_line: b"scrontab"[..].into(), ..JobSpec::default() };
    let script =
        format!("#!/bin/sh\n# This job was submitted through scrontab, for: {}\n{}\n", entry.schedule, entry.command);
    Ok(Submission {
        script: Some(script.into_bytes().into()),
        environment: Some(settings.exports.environment(&[], &submitter::variables(&settings, home))?),
        schedule: Some(entry.schedule.as_str().into()),
        ..settings.submission(JobKind::Batch, spec)
    })
}
