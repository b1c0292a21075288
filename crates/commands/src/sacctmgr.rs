//! `sacctmgr`: its options, its table of commands, and the loop that reads them from standard input.

mod changes;
mod configuration;
mod history;
mod show;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use drover_config::Standing;
use drover_json::List;
use drover_model::accounts::{AccountsOrder, Edit};
use drover_model::{LazyTable, SLURM_VERSION, lazy_table};
use drover_wire::client::Client;
use drover_wire::request::{Reply, Request};

pub use self::configuration::configuration;
pub use self::history::PERIODS;
use crate::conversation::{self, Conversation};
use crate::json::{self, Export};
use crate::options::{Argument, Command, Opt};
use crate::program::{self, Failure, Output};
use crate::sacct::table::Ruling;
use crate::scontrol::{unsupported, words};
use crate::sheet::Sheet;

#[derive(Default)]
struct Settings {
    associations: bool,
    export: Option<Export>,
    immediate: bool,
    no_heading: bool,
    quiet: bool,
    read_only: bool,
    ruling: Ruling,
}

type Row = Opt<Settings>;

#[rustfmt::skip]
static OPTIONS: LazyTable<Row> = lazy_table![
    Row::flag("associations", "list the associations of accounts and users too", |s| s.associations = true).short('s'),
    Row::flag("immediate", "make changes without asking", |s| s.immediate = true).short('i'),
    Row::flag("noheader", "print no heading", |s| s.no_heading = true).short('n'),
    Row::flag("parsable", "put a | after each field", |s| s.ruling = Ruling::After).short('p'),
    Row::flag("parsable2", "put a | between fields", |s| s.ruling = Ruling::Between).short('P'),
    Row::flag("quiet", "do not list what is changed", |s| s.quiet = true).short('Q'),
    Row::flag("readonly", "refuse every change", |s| s.read_only = true).short('r'),
    Opt::without_effect("verbose", Argument::None, "errors always come with their cause").short('v'),
    Row::optional("json", "PARSER", json::JSON_HELP, |s, v| json::json(&mut s.export, v)),
    Row::optional("yaml", "PARSER", json::YAML_HELP, |s, v| json::yaml(&mut s.export, v)),
];

const ABOUT: &str = "\
Shows and changes accounts, users, associations and QOS. Without a command, reads commands from standard input.

Commands and keys may be shortened:
  show account|user [NAMES] [WithAssoc] [WithCoord] [CONDITIONS] [Format=FIELDS]
  show association [Tree] [WOPLimits] [WithSubAccounts] [CONDITIONS] [Format=FIELDS]
  show cluster|qos|wckey|tres|problem|configuration [CONDITIONS] [Format=FIELDS]
  show resource [WithClusters] [CONDITIONS] [Format=FIELDS]
  show event|transaction|reservation [Start=TIME] [End=TIME] [CONDITIONS] [Format=FIELDS]
  add account NAMES [Parent=NAME] [Description=TEXT] [Organization=TEXT] [SETTINGS]
  add user NAMES Account=NAMES [Partition=NAMES] [DefaultAccount=NAME] [WCKeys=NAMES] [AdminLevel=LEVEL] [SETTINGS]
  add qos|cluster NAMES [SETTINGS]
  add resource NAMES Count=N [Server=NAME] [Cluster=NAMES Allowed=PERCENT] [Flags=Absolute]
  add|delete coordinator Account=NAMES Names=USERS
  modify account|user|qos|cluster|resource [where] CONDITIONS set SETTINGS
  delete account|user|qos|cluster|resource [where] CONDITIONS
  modify job [where] JobID=IDS|User=|WCKey=|StartTime=|EndTime= set Comment=|Extra=|DerivedExitCode=|NewWCKey=...
  archive dump [Jobs] [Steps]... [PurgeJobAfter=PERIOD]... [Directory=FOLDER], archive load File=FILE
  dump CLUSTER [File=FILE]
  load [File=]FILE [Cluster=NAME] [Clean[=account,user,qos]]
  ping, reconfigure, version, help
  quiet, verbose, !!, quit (on standard input)

Settings of associations: Fairshare, Priority, QOS, DefaultQOS, Comment, and limits such as GrpTRES=cpu=64,mem=1T,
MaxJobs and MaxWall. A QOS also has Flags, Preempt, PreemptMode, GraceTime, UsageFactor, and limits per user and
account such as MaxJobsPU. -1 lifts a limit; += and -= change a list or a TRES.";

static SACCTMGR: Command<Settings> = Command::new("sacctmgr", "[COMMAND]", ABOUT, &[&OPTIONS]);

const NO_SHUTDOWN: &str = "there is no slurmdbd; scontrol shutdown stops the controller";
const NO_STATISTICS: &str = "there is no slurmdbd; see sdiag";
const REFUSED: [(&str, &str); 2] = [("shutdown", NO_SHUTDOWN), ("clear", NO_STATISTICS)];

type Action = fn(&mut Session<'_>, &[&str]) -> Result<(), Failure>;

#[rustfmt::skip]
const COMMANDS: &[(&str, Action)] = &[
    ("show list", show::show),
    ("add create a", |s, words| changes::edit(s, words, Edit::Add)),
    ("modify update", |s, words| match words {
        [entity, rest @ ..] if words::shortens(entity, "jobs") => history::modify_jobs(s, rest),
        _ => changes::edit(s, words, Edit::Modify),
    }),
    ("archive", history::archive),
    ("rollup", history::roll_up),
    ("delete remove", |s, words| changes::edit(s, words, Edit::Delete)),
    ("dump", changes::dump),
    ("load", changes::load),
    ("ping", ping),
    ("reconfigure", |_, _| changes::order(AccountsOrder::LookUpUsers).map(drop)),
    ("version", |s, _| Ok(writeln!(s.output, "slurm {SLURM_VERSION}")?)),
    ("help", |_, _| SACCTMGR.scan(vec!["--help".into()]).map(drop)),
    ("quit exit", |s, _| { s.ended = true; Ok(()) }),
    ("quiet", |s, _| { s.settings.quiet = true; Ok(()) }),
    ("verbose", |s, _| { s.settings.quiet = false; Ok(()) }),
    ("associations", |s, _| { s.settings.associations = true; Ok(()) }),
    ("shutdown", |_, _| Err(unsupported("shutdown", NO_SHUTDOWN))),
    ("clear", |_, _| Err(unsupported("clear stats", NO_STATISTICS))),
];

struct Session<'a> {
    settings: Settings,
    output: &'a mut Output,
    ended: bool,
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sacctmgr", |output| {
        let mut settings = Settings::default();
        let operands = SACCTMGR.parse(arguments, &mut settings)?;
        let words = conversation::texts(&operands)?;
        let mut session = Session { settings, output, ended: false };
        session.run("sacctmgr", &words)
    })
}

impl Conversation for Session<'_> {
    fn execute(&mut self, words: &[&str]) -> Result<(), Failure> {
        let Some((command, rest)) = words.split_first() else { return Ok(()) };
        let unknown = |why| Failure::plain(format_args!("invalid keyword: {command}: {why}; see sacctmgr --help"));
        words::look_up(COMMANDS, command).map_err(unknown)?(self, rest)
    }

    fn output(&mut self) -> &mut Output {
        self.output
    }

    fn has_ended(&self) -> bool {
        self.ended
    }
}

/// The controller stands in for `slurmdbd`.
fn ping(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let Reply::About(about) = Client::connect()?.call(&Request::About)? else {
        return Err(Failure::unexpected_reply());
    };
    if let Some(export) = session.settings.export {
        let pings = |_: &mut Client, _: &str, list: &mut List<'_, '_>| json::pings(&about.controllers, 0, list);
        return export.print("database_pings_reply", &[], &mut Client::connect()?, session.output, pings);
    }
    let host = about.controllers.iter().find(|(_, answers)| *answers).map_or("", |(host, _)| host);
    Ok(writeln!(session.output, "slurmdbd(primary) at {host} is UP")?)
}

pub(crate) fn sheet() -> Sheet {
    let commands = COMMANDS.iter().map(|(names, _)| {
        let refused = REFUSED.iter().find(|row| row.0 == *names);
        (names.split(' ').map(Into::into).collect(), refused.map_or(Standing::Works, |row| Standing::Refused(row.1)))
    });
    history::add_to(show::add_to(SACCTMGR.sheet().part("Commands", commands)))
}
