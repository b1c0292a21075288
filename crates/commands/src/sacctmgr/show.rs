//! `sacctmgr show`: the entities, their standard columns, and the conditions that only this host can read.

use drover_config::Standing;
use drover_model::accounts::{AccountsQuery, Entity};
use drover_model::{BadValue, Seconds, Text, Timestamp};
use drover_report::accounts::{FIELDS, JOURNAL_FIELDS, Key, Term, Words, shortens};
use drover_report::field;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, Subject};

use super::{NO_STATISTICS, Session, configuration, unsupported};
use crate::program::Failure;
use crate::rows::Answer;
use crate::sacct::table::{Column, Table};
use crate::scontrol::words;
use crate::sheet::Sheet;
use crate::{dates, json, shown, users};

#[derive(Clone, Copy)]
pub enum Shown {
    Records(Entity),
    Configuration,
    /// What Drover has none of, with the headings of its listing.
    Empty(&'static str),
    Statistics,
    RunawayJobs,
}

use Shown::{Empty, Records};

const ENTITIES: &[(&str, Shown)] = &[
    ("accounts acct", Records(Entity::Account)),
    ("associations", Records(Entity::Association)),
    ("clusters", Records(Entity::Cluster)),
    ("configuration", Shown::Configuration),
    ("coordinators", Records(Entity::Coordinator)),
    ("events", Records(Entity::Event)),
    ("federations", Empty("Federation%10,Cluster%10,ID%2,Features%20,FedState%12")),
    ("instances", Empty("Cluster%10,NodeName%-15,TimeStart%19,TimeEnd%19,InstanceId%20,InstanceType%20,Extra%20")),
    ("problems", Records(Entity::Problem)),
    ("qos", Records(Entity::Qos)),
    ("reservations resv", Records(Entity::Reservation)),
    ("resources", Records(Entity::Resource)),
    ("runawayjobs orphanjobs lostjobs", Shown::RunawayJobs),
    ("stats", Shown::Statistics),
    ("transactions txn", Records(Entity::Transaction)),
    ("tres", Records(Entity::Tres)),
    ("users", Records(Entity::User)),
    ("wckeys", Records(Entity::Wckey)),
];

/// Reads the first word, and gives the others. `user=alice` is short for `user alice`.
pub fn entity(words: &[&str]) -> Result<(Shown, Vec<Text>), Failure> {
    let first = words.first().copied().unwrap_or_default();
    let (word, names) = first.split_once('=').map_or((first, None), |(word, names)| (word, Some(names)));
    let shown = words::look_up(ENTITIES, word).map_err(|why| {
        Failure::plain(format_args!("No valid entity in command: {word}: {why}; see sacctmgr --help"))
    })?;
    Ok((shown, names.into_iter().chain(words.iter().skip(1).copied()).map(Text::from).collect()))
}

pub fn show(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    match entity(words)? {
        (Records(entity), mut words) => {
            words.extend(session.settings.associations.then(|| "WithAssoc".into()));
            words.extend((entity == Entity::Coordinator).then(|| "WithCoord".into()));
            records(session, entity, &words)
        }
        (Empty(format), _) => {
            let column = |entry: &'static str| {
                let (name, width) = entry.split_once('%')?;
                Some(Column { name, key: name, width: width.parse().ok()? })
            };
            heading(session, &format.split(',').filter_map(column).collect::<Vec<_>>()).map(drop)
        }
        (Shown::RunawayJobs, _) => super::history::runaway_jobs(session),
        (Shown::Configuration, _) => configuration::show(session),
        (Shown::Statistics, _) => Err(unsupported("show stats", NO_STATISTICS)),
    }
}

fn heading<'a>(session: &mut Session<'_>, columns: &'a [Column]) -> Result<Table<'a>, Failure> {
    let mut table = Table::new(columns, session.settings.ruling, "|");
    if !session.settings.no_heading {
        table.print_heading(session.output)?;
    }
    Ok(table)
}

fn records(session: &mut Session<'_>, entity: Entity, words: &[Text]) -> Result<(), Failure> {
    let mut terms = Words::read_all(words, entity)?;
    let formats = terms.take(|key| key == Key::Format).0.iter().map(|term| term.value).collect::<Vec<_>>().join(",");
    if let Some((export, reply)) = session.settings.export.zip(reply_shape(entity)) {
        let listing = json::listing(Subject::Accounts(query(entity, terms)?), false);
        return export.listing(reply, listing, &mut Client::connect()?, session.output);
    }
    let format = if formats.is_empty() { standard_format(entity, &terms) } else { formats };
    let entries = format.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let columns = entries.map(|entry| column(entry, entity, &terms)).collect::<Result<Vec<_>, _>>()?;
    if columns.is_empty() {
        return Err(BadValue::new(&format, "name at least one field").into());
    }
    let mut query = query(entity, terms)?;
    if entity == Entity::Reservation && !words.is_empty() {
        query.until.get_or_insert(Timestamp(i64::MAX));
    }
    let listing = Listing::new(Subject::Accounts(query), columns.iter().map(|column| column.key));
    let mut client = Client::connect()?;
    let answer = Answer::to(listing, &mut client)?;
    let mut table = heading(session, &columns)?;
    answer.each_row(|row| table.print(row, session.output)).map(drop)
}

/// As in Slurm, the others have no JSON, and are shown as text.
fn reply_shape(entity: Entity) -> Option<&'static str> {
    Some(match entity {
        Entity::Account | Entity::Coordinator => "accounts_reply",
        Entity::Association => "associations_reply",
        Entity::Cluster => "clusters_reply",
        Entity::Qos => "qos_reply",
        Entity::Tres => "tres_reply",
        Entity::User => "users_reply",
        Entity::Wckey => "wckeys_reply",
        Entity::Event | Entity::Problem | Entity::Reservation | Entity::Resource | Entity::Transaction => return None,
    })
}

fn is_journal(entity: Entity) -> bool {
    matches!(entity, Entity::Event | Entity::Transaction | Entity::Reservation)
}

/// Times and the names of users are read here, by this host's zone and directory.
fn query(entity: Entity, mut terms: Words<'_>) -> Result<AccountsQuery, Failure> {
    let mut time = |key| {
        let term = is_journal(entity).then(|| terms.take_one(key)).flatten();
        term.map(|term| dates::parse_past(term.value)).transpose()
    };
    let (from, until) = (time(Key::Start)?, time(Key::End)?);
    let from = match from {
        Some(from) => from,
        None if !is_journal(entity) || entity == Entity::Transaction || terms.has(Key::AllTime) => Timestamp(0),
        None if terms.has(Key::State) => dates::now(),
        None => dates::parse_past("00:00")? - Seconds(24 * 3600),
    };
    let word = |term: &Term<'_>| {
        let (key, sign) = (term.key.name(), String::from_iter(term.sign));
        Ok(Text::from(match term.key {
            Key::User if entity == Entity::Event => {
                format!("User={}", users::uids(term.value)?.iter().map(|uid| format!("{uid},")).collect::<String>())
            }
            _ if term.key.is_option() => key.to_owned(),
            _ => format!("{key}{sign}={}", term.value),
        }))
    };
    Ok(AccountsQuery { entity, words: terms.0.iter().map(word).collect::<Result<_, BadValue>>()?, from, until })
}

/// Without the fields that only JSON has.
fn record_columns() -> Vec<&'static field::Names> {
    field::names(&FIELDS).into_iter().filter(|names| names.width != 0).collect()
}

/// Reads `NAME[%WIDTH]`. A name that is cut short means the first that starts so.
fn column(entry: &str, entity: Entity, terms: &Words<'_>) -> Result<Column, Failure> {
    let (word, width) = entry.split_once('%').map_or((entry, None), |(word, width)| (word, Some(width)));
    let all = if is_journal(entity) { field::names(&JOURNAL_FIELDS) } else { record_columns() };
    let find = |word: &str, fits: fn(&str, &str) -> bool| {
        all.iter().find(|field| [field.key].into_iter().chain(field.accounted.split(' ')).any(|name| fits(word, name)))
    };
    let limit = Key::named(word).filter(|key| matches!(key, Key::Limit(..)));
    let field = find(limit.map(Key::heading).unwrap_or(word), str::eq_ignore_ascii_case);
    let field = field.or_else(|| find(word, shortens)).ok_or_else(|| {
        let names: Vec<_> =
            all.iter().map(|it| it.accounted.split(' ').find(|_| it.key.contains(' ')).unwrap_or(it.key)).collect();
        Failure::plain(format_args!("Unknown field '{word}'; there are {}", names.join(", ")))
    })?;
    let standard = if field.key == "Account" && terms.has(Key::Tree) { -20 } else { field.width.into() };
    let bad_width = |_| BadValue::new(entry, format!("write a width of at most {} after the %", i16::MAX));
    let width = width.map(str::parse::<i16>).transpose().map_err(bad_width)?.unwrap_or(standard);
    Ok(Column { name: field.key, key: field.key, width: width.into() })
}

fn standard_format(entity: Entity, terms: &Words<'_>) -> String {
    let part = |wanted: bool, fields| if wanted { fields } else { "" };
    let (associations, limits) = (terms.has(Key::WithAssoc), !terms.has(Key::WithoutLimits));
    let coordinators = part(terms.has(Key::WithCoord), "Coordinators");
    let parts: &[&str] = match entity {
        Entity::Account | Entity::Coordinator => &[
            "Account,Descr,Org",
            part(associations, "Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit"),
            part(
                associations,
                "GrpWall,GrpCPUMins,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS",
            ),
            coordinators,
        ],
        Entity::User => &[
            "User,DefaultAccount",
            part(tracks_wckeys(), "DefaultWCKey"),
            "Admin",
            part(associations, "Cluster,Account,Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall"),
            part(associations, "MaxCPUMins,QOS,DefaultQOS"),
            coordinators,
        ],
        Entity::Association => &[
            "Cluster,Account,User,Partition",
            part(limits, "Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode"),
            part(limits, "MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins"),
        ],
        Entity::Cluster => &[
            "Cluster,ControlHost,ControlPort,RPC",
            part(limits, "Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"),
            part(terms.has(Key::WithFed), "Federation,ID%2,Features,FedState"),
        ],
        Entity::Qos => &[
            "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,UsageFactor,GrpTRES",
            "GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU",
            "MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxTRESRunMinsPA,MaxTRESRunMinsPU,MaxJobsPA,MaxSubmitPA,MinTRES",
        ],
        Entity::Resource => &[
            "Name,Server,Type,Count,LastConsumed,Allocated,ServerType",
            part(terms.has(Key::WithClusters), "Cluster,Allowed"),
            "Flags",
        ],
        Entity::Wckey => &["WCKey,Cluster,User"],
        Entity::Tres => &["Type,Name%15,ID"],
        Entity::Problem => &["Cluster,Account,User,Problem"],
        Entity::Event => &["Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User"],
        Entity::Transaction => &["Time,Action,Actor,Where,Info", part(associations, "User,Account,Cluster")],
        Entity::Reservation => &["Cluster,Name,TRES%30,TimeStart,TimeEnd,UnusedWall"],
    };
    parts.join(",")
}

/// If the controller cannot be asked, the listing that follows says why.
fn tracks_wckeys() -> bool {
    let Ok(mut client) = Client::connect() else { return false };
    shown::Shown::ask(&mut client).is_ok_and(|config| {
        config.value("TrackWCKey").eq_ignore_ascii_case("yes")
            || config.value("AccountingStorageEnforce").contains("wckeys")
    })
}

pub fn add_to(sheet: Sheet) -> Sheet {
    let standing = |shown: &Shown| match shown {
        Empty(_) => Standing::NoEffect("there are none, so no key or field of theirs matters, and none can be added"),
        Shown::Statistics => Standing::Refused(NO_STATISTICS),
        _ => Standing::Works,
    };
    let fields = [record_columns(), field::names(&JOURNAL_FIELDS)].concat();
    let names = fields.iter().flat_map(|it| [if it.key.contains(' ') { "" } else { it.key }, it.accounted]);
    let keys = Key::spellings().map(|name| (vec![name.into()], Standing::Works));
    sheet.keywords("Entities", ENTITIES, standing).part("Keys", keys).fields("Fields", names)
}
