//! The options of `sacct`.

use drover_model::accounts::AssociationId;
use drover_model::{BadValue, IndexSet, LazyTable, Text, TimeLimit, lazy_table};
use drover_wire::listing::{HistoryQuery, Style, Units};
use drover_wire::request::StoredKind;

use super::table::Ruling;
use crate::json::{self, Export};
use crate::options::{Argument, Command, Opt, Value, add, set};
use crate::scontrol::words;
use crate::{dates, job_listing, users};

#[derive(Default)]
pub struct Settings {
    pub export: Option<Export>,
    pub query: HistoryQuery,
    pub style: Style,
    pub all_users: bool,
    /// Each `--format` adds to the ones before it.
    pub formats: Vec<Text>,
    pub brief: bool,
    pub long: bool,
    pub ruling: Ruling,
    pub delimiter: Option<Text>,
    pub clusters: Option<Text>,
    pub no_heading: bool,
    pub least_minutes: Option<u32>,
    pub most_minutes: Option<u32>,
    pub stored: Option<StoredKind>,
    pub verbose: bool,
    pub ended_only: bool,
    pub whole_hetjob: Option<bool>,
    pub help: Option<Help>,
}

#[derive(Clone, Copy)]
pub enum Help {
    Fields,
    States,
}

pub static COMMAND: Command<Settings> =
    Command::new("sacct", "", "Show jobs and their steps, past and present.", &[&OPTIONS]);

const ALONE: &str = "this cluster keeps its own history, and no other's";
const NO_LOG: &str = "completion logs are not read back; sacct -c has every job that has ended";
const BAD_TIME: &str = "Invalid time specification";

#[rustfmt::skip]
static OPTIONS: LazyTable<Opt<Settings>> = lazy_table![
    Opt::<Settings>::value("accounts", "ACCOUNTS", "only jobs of these accounts", |s, v| add(&mut s.query.filter.accounts, record_names(v))).short('A'),
    Opt::without_effect("allclusters", Argument::None, ALONE).short('L'),
    Opt::<Settings>::flag("allocations", "leave out the steps", |s| s.query.steps = false).short('X'),
    Opt::<Settings>::flag("allusers", "the jobs of all users", |s| s.all_users = true).short('a'),
    Opt::<Settings>::flag("array", "a line for each task of an array", |s| s.query.each_task = true),
    Opt::<Settings>::value("associations", "IDS", "only jobs of these associations", associations).short('x'),
    Opt::<Settings>::flag("batch-script", "print the scripts of the jobs given with -j", |s| s.stored = Some(StoredKind::Script)).short('B'),
    Opt::<Settings>::flag("brief", "show only ids, states and exit codes", |s| s.brief = true).short('b'),
    Opt::<Settings>::value("clusters", "NAMES", "the cluster to ask, which must be this one", |s, v| set(&mut s.clusters, Some(v.text()))).short('M').alias("cluster"),
    Opt::<Settings>::flag("completion", "only jobs that have ended, without their steps", |s| s.ended_only = true).short('c'),
    Opt::<Settings>::value("constraints", "FEATURES", "only jobs that asked for all these features", |s, v| add(&mut s.query.constraints, v.list())).short('C'),
    Opt::<Settings>::value("delimiter", "TEXT", "what -p and -P put between fields", |s, v| set(&mut s.delimiter, Some(v.text()))),
    Opt::<Settings>::flag("duplicates", "every run of a requeued job", |s| s.query.duplicates = true).short('D'),
    Opt::<Settings>::value("endtime", "TIME", "the end of the time window", |s, v| set(&mut s.query.until, Some(dates::parse_past(v)?))).short('E').complaint(BAD_TIME),
    Opt::<Settings>::flag("env-vars", "print the environments of the jobs given with -j", |s| s.stored = Some(StoredKind::Environment)),
    Opt::<Settings>::flag("expand-patterns", "show output paths with their symbols replaced", |s| s.style.expand_patterns = true),
    Opt::without_effect("federation", Argument::None, ALONE).env("SACCT_FEDERATION"),
    Opt::refused("file", Argument::Required("FILE"), NO_LOG).short('f'),
    Opt::<Settings>::value("flags", "FLAGS", "only jobs with all these in the Flags field", flags).short('F'),
    Opt::<Settings>::value("format", "FIELDS", "the columns: NAME[%[-]WIDTH],...", |s, v| add(&mut s.formats, [v.text()])).short('o').alias("fields"),
    Opt::<Settings>::value("group", "GROUPS", "only jobs of these groups", groups).short('g').alias("gid").complaint("Invalid group id"),
    Opt::<Settings>::flag("helpformat", "list the fields", |s| s.help = Some(Help::Fields)).short('e').alias("help-fields"),
    Opt::<Settings>::flag("helpstate", "list the states", |s| s.help = Some(Help::States)),
    Opt::<Settings>::value("jobs", "IDS", "only these jobs or steps", |s, v| add(&mut s.query.filter.jobs, job_listing::ids(v)?)).short('j').complaint("Bad job/step specified"),
    Opt::<Settings>::optional("json", "PARSER", json::JSON_HELP, |s, v| json::json(&mut s.export, v)),
    Opt::without_effect("local", Argument::None, ALONE).env("SACCT_LOCAL"),
    Opt::<Settings>::flag("long", "show what the steps used", |s| s.long = true).short('l'),
    Opt::<Settings>::value("name", "NAMES", "only jobs of these names", |s, v| add(&mut s.query.filter.names, job_listing::names(v))),
    Opt::<Settings>::value("ncpus", "MIN[-MAX]", "only jobs that had this many CPUs", |s, v| set(&mut s.query.cpu_counts, Some(counts(v)?))).short('I'),
    Opt::<Settings>::value("nnodes", "MIN[-MAX]", "only jobs that had this many nodes", |s, v| set(&mut s.query.node_counts, Some(counts(v)?))).short('i'),
    Opt::<Settings>::flag("noconvert", "keep sizes in their own units", keep_units),
    Opt::<Settings>::value("nodelist", "NODES", "only jobs that ran on one of these nodes", |s, v| set(&mut s.query.filter.nodes, job_listing::node_names(v)?)).short('N'),
    Opt::<Settings>::flag("noheader", "print no heading", |s| s.no_heading = true).short('n'),
    Opt::<Settings>::flag("parsable", "end each field with |", |s| s.ruling = Ruling::After).short('p'),
    Opt::<Settings>::flag("parsable2", "put | between fields", |s| s.ruling = Ruling::Between).short('P'),
    Opt::<Settings>::value("partition", "NAMES", "only jobs in these partitions", |s, v| add(&mut s.query.filter.partitions, job_listing::names(v))).short('r'),
    Opt::<Settings>::value("qos", "NAMES", "only jobs of these qualities of service", |s, v| set(&mut s.query.filter.qos, record_names(v))).short('q'),
    Opt::<Settings>::value("reason", "REASONS", "only jobs with one of these in the Reason field", |s, v| add(&mut s.query.reasons, v.list())).short('R'),
    Opt::<Settings>::value("starttime", "TIME", "the start of the time window", |s, v| set(&mut s.query.from, Some(dates::parse_past(v)?))).short('S').complaint(BAD_TIME),
    Opt::<Settings>::value("state", "STATES", "only jobs in these states during the window", |s, v| add(s.query.states.get_or_insert_default(), job_listing::states(v)?)).short('s').complaint("Unknown job state"),
    Opt::<Settings>::value("timelimit-max", "TIME", "with --timelimit-min, the greatest time limit", |s, v| set(&mut s.most_minutes, Some(minutes(v)?))).short('K'),
    Opt::<Settings>::value("timelimit-min", "TIME", "only jobs with this time limit", |s, v| set(&mut s.least_minutes, Some(minutes(v)?))).short('k'),
    Opt::<Settings>::flag("truncate", "cut times to the window", |s| s.query.truncate = true).short('T'),
    Opt::<Settings>::value("units", "K|M|G|T|P", "the unit of sizes", units),
    Opt::without_effect("use-local-uid", Argument::None, "a user has one id throughout the cluster"),
    Opt::<Settings>::value("user", "USERS", "only jobs of these users", owners).short('u').alias("uid").complaint("Invalid user id"),
    Opt::<Settings>::flag("verbose", "say which time window is in use", |s| s.verbose = true).short('v'),
    Opt::<Settings>::value("wckeys", "KEYS", "only jobs with these keys", |s, v| add(&mut s.query.filter.wckeys, job_listing::names(v))).short('W'),
    Opt::<Settings>::optional("whole-hetjob", "yes|no", "whether any component's id means all, or only itself", whole),
    Opt::<Settings>::optional("yaml", "PARSER", json::YAML_HELP, |s, v| json::yaml(&mut s.export, v)),
];

/// Accounts and QOS are kept in lower case, but a job that has no record of either keeps the spelling it was given.
fn record_names(list: &Value) -> Vec<Text> {
    job_listing::names(list).into_iter().flat_map(|name| [name.to_lowercase().into(), name]).collect()
}

fn owners(settings: &mut Settings, list: &Value) -> Result<(), BadValue> {
    if list.trim() == "-1" {
        return set(&mut settings.all_users, true);
    }
    add(&mut settings.query.filter.users, job_listing::owners(list)?)
}

fn groups(settings: &mut Settings, list: &Value) -> Result<(), BadValue> {
    add(&mut settings.query.groups, list.items().map(users::gid).collect::<Result<Vec<_>, _>>()?)
}

fn associations(settings: &mut Settings, list: &Value) -> Result<(), BadValue> {
    let ids = list.items().map(|id| words::number(id).map(AssociationId));
    add(&mut settings.query.associations, ids.collect::<Result<Vec<_>, _>>()?)
}

fn flags(settings: &mut Settings, list: &Value) -> Result<(), BadValue> {
    let known = ["SchedSubmit", "SchedMain", "SchedBackfill", "StartReceived"];
    match list.items().find(|flag| !known.iter().any(|known| known.eq_ignore_ascii_case(flag))) {
        Some(other) => Err(BadValue::new(other, format!("write any of {}", known.join(", ")))),
        None => set(&mut settings.query.flags, list.list()),
    }
}

fn whole(settings: &mut Settings, answer: Option<&Value>) -> Result<(), BadValue> {
    let read = |word: &Value| {
        words::look_up(&[("yes", true), ("no", false)], word).map_err(|_| BadValue::new(word, "write yes or no"))
    };
    set(&mut settings.whole_hetjob, Some(answer.map_or(Ok(true), read)?))
}

fn counts(range: &Value) -> Result<IndexSet, BadValue> {
    IndexSet::parse(range)
}

fn minutes(time: &Value) -> Result<u32, BadValue> {
    Ok(match TimeLimit::parse(time)? {
        TimeLimit::Minutes(minutes) => minutes,
        TimeLimit::Unlimited => u32::MAX,
    })
}

fn keep_units(settings: &mut Settings) {
    if settings.style.units == Units::Fitting {
        settings.style.units = Units::Original;
    }
}

fn units(settings: &mut Settings, unit: &Value) -> Result<(), BadValue> {
    let is_named = |(_, letter): &(u8, char)| unit.to_uppercase().starts_with(*letter);
    let (power, _) =
        (1..).zip("KMGTP".chars()).find(is_named).ok_or_else(|| BadValue::new(unit, "write K, M, G, T or P"))?;
    set(&mut settings.style.units, Units::Power(power))
}
