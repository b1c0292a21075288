//! `sshare`: the shares, the usage and the fair-share factor of each association.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use drover_model::{LazyTable, Text, lazy_table};
use drover_report::standing::shares::FIELDS;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, Subject};
use drover_wire::standing::{Names, Standing};

use crate::json::{self, Export};
use crate::options::{Argument, Command, Opt, add, set};
use crate::program::{self, Failure};
use crate::rows::Answer;
use crate::sacct::table::{self, Column, Ruling, Table};
use crate::sheet::Sheet;
use crate::shown::Shown;
use crate::{clusters, job_listing};

#[derive(Default)]
struct Settings {
    export: Option<Export>,
    names: Names,
    all: bool,
    long: bool,
    partitions: bool,
    formats: Vec<Text>,
    clusters: Option<Text>,
    ruling: Ruling,
    no_heading: bool,
    list_fields: bool,
}

static COMMAND: Command<Settings> =
    Command::new("sshare", "", "Show the shares and the usage of accounts and users.", &[&OPTIONS]);

type Row = Opt<Settings>;

#[rustfmt::skip]
static OPTIONS: LazyTable<Row> = lazy_table![
    Row::value("accounts", "ACCOUNTS", "only these accounts", |s, v| add(&mut s.names.accounts, v.list())).short('A'),
    Row::flag("all", "every user, and not only yourself", |s| s.all = true).short('a'),
    Row::value("clusters", "NAMES", "the cluster to ask, which must be this one", |s, v| set(&mut s.clusters, Some(v.text()))).short('M').alias("cluster"),
    Row::value("format", "FIELDS", "columns by name: NAME[%WIDTH],...", |s, v| add(&mut s.formats, [v.text()])).short('o'),
    Row::flag("helpformat", "list the names of --format", |s| s.list_fields = true).short('e'),
    Row::optional("json", "PARSER", json::JSON_HELP, |s, v| json::json(&mut s.export, v)),
    Row::flag("long", "show more columns", |s| s.long = true).short('l'),
    Row::flag("noheader", "print no heading", |s| s.no_heading = true).short('n').short('h'),
    Row::flag("parsable", "end each field with |", |s| s.ruling = Ruling::After).short('p'),
    Row::flag("parsable2", "put | between fields", |s| s.ruling = Ruling::Between).short('P'),
    Row::flag("partition", "show each association's partition", |s| s.partitions = true).short('m'),
    Row::value("users", "USERS", "these users", |s, v| add(&mut s.names.users, v.list())).short('u').alias("user"),
    Row::flag("Users", "leave out the lines of accounts", |s| s.names.only_users = true).short('U'),
    Row::without_effect("verbose", Argument::None, "there is no more to tell").short('v'),
    Row::optional("yaml", "PARSER", json::YAML_HELP, |s, v| json::yaml(&mut s.export, v)),
];

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sshare", |output| {
        let mut settings = Settings::default();
        if let Some(operand) = COMMAND.parse(arguments, &mut settings)?.first() {
            return Err(Failure::misuse(format_args!(
                "unexpected argument {operand:?}; to pick users, write -u USERS"
            )));
        }
        let column =
            |names: &drover_report::field::Names| Column { name: names.key, key: names.key, width: names.width.into() };
        let all: Vec<_> =
            FIELDS.iter().filter(|field| field.names.width != 0).map(|field| column(&field.names)).collect();
        if settings.list_fields {
            return job_listing::print_names(&Vec::from_iter(all.iter().map(|column| column.name)), output);
        }
        let mut client = Client::connect()?;
        let cluster = settings.clusters.as_ref().map(|list| clusters::check(&mut client, list)).transpose()?;
        let format =
            if settings.formats.is_empty() { standard(&settings, &mut client)? } else { settings.formats.join(",") };
        let columns =
            table::chosen(&format, &all).map_err(|bad| Failure::from(bad).context("Invalid field requested"))?;
        let subject = Subject::Standing(Standing::Shares(Names { own: !settings.all, ..settings.names }));
        if let Some(export) = settings.export {
            return export.listing("shares_reply", json::listing(subject, false), &mut client, output);
        }
        let answer = Answer::to(Listing::new(subject, columns.iter().map(|column| column.key)), &mut client)?;
        if let Some(cluster) = cluster {
            writeln!(output, "CLUSTER: {cluster}")?;
        }
        let mut table = Table::new(&columns, settings.ruling, "|");
        if !settings.no_heading {
            table.print_heading(output)?;
        }
        answer.each_row(|row| table.print(row, output)).map(drop)
    })
}

fn standard(settings: &Settings, client: &mut Client) -> Result<String, Failure> {
    let start = if settings.partitions { "Account,User,Partition" } else { "Account,User" };
    if !settings.long {
        return Ok(format!("{start},RawShares,NormShares,RawUsage,EffectvUsage,FairShare"));
    }
    let config = Shown::ask(client)?;
    let is_tree = !["NO_FAIR_TREE", "DEPTH_OBLIVIOUS"].iter().any(|flag| config.value("PriorityFlags").contains(flag));
    let level = if is_tree { "LevelFS," } else { "" };
    Ok(format!("{start},RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,{level}GrpTRESMins,TRESRunMins"))
}

pub(crate) fn sheet() -> Sheet {
    COMMAND.sheet().fields("Fields", FIELDS.iter().filter(|it| it.names.width != 0).map(|it| it.names.key))
}
