//! The table of reports, and the way from a report's name to its printed rows.

use std::io::Write;

use drover_model::{Seconds, Text};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::history::Report;
use drover_wire::listing::{Listing, Subject};

use super::columns::{self, Look, NUMBERS, Row, TEXTS};
use super::conditions::Conditions;
use super::{Settings, sizes};
use crate::clusters;
use crate::dates::TimeFormat;
use crate::program::{Failure, Output};
use crate::rows::{Answer, Speller};
use crate::scontrol::words;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Cluster,
    Job,
    Reservation,
    User,
}

impl Family {
    pub fn name(self) -> &'static str {
        ["cluster", "job", "reservation", "user"][self as usize]
    }
}

use Family::{Cluster, Job, Reservation, User};

/// Names, title and default format, where `?` marks a column that comes only with `--tres` and `!` one that comes only
/// without. A name that is cut short means the first that starts so.
#[rustfmt::skip]
const REPORTS: &[(Family, &str, Report, &str, &str)] = &[
    (Cluster, "AccountUtilizationByUser AU", Report::AccountsByUser, "Cluster/Account/User Utilization", "Cluster,Account,Login,Proper,?TresName,Used,!Energy"),
    (Cluster, "AccountUtilizationByQOS AQ", Report::AccountsByQos, "Cluster/Account/QOS Utilization", "Cluster,Account,QOS,?TresName,Used,!Energy"),
    (Cluster, "Utilization", Report::Utilization, "Cluster Utilization", "Cluster,?TresName,Allocated,Down,PlannedDown,Idle,Planned,Reported"),
    (Cluster, "UserUtilizationByAccount UA", Report::UsersByAccount, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Account,?TresName,Used,!Energy"),
    (Cluster, "UserUtilizationByWckey UW", Report::UsersByWckey, "Cluster/User/WCKey Utilization", "Cluster,Login,Proper,WCKey,?TresName,Used"),
    (Cluster, "WCKeyUtilizationByUser WU", Report::WckeysByUser, "Cluster/WCKey/User Utilization", "Cluster,WCKey,Login,Proper,?TresName,Used"),
    (Job, "SizesByAccount", Report::SizesByAccount, "Job Sizes", "Cluster,Account"),
    (Job, "SizesByAccountAndWckey", Report::SizesByAccountAndWckey, "Job Sizes", "Cluster,Account%-20"),
    (Job, "SizesByWckey", Report::SizesByWckey, "Job Sizes by Wckey", "Cluster,Wckey"),
    (Reservation, "Utilization", Report::Reservations, "Reservation Utilization", "Cluster,Name,Start,End,TresName,Allocated,Idle"),
    (User, "TopUsage", Report::TopUsers, "Users", "Cluster,Login,Proper,Account,?TresName,Used,!Energy"),
];

pub fn print(
    settings: &Settings,
    family: Family,
    name: &str,
    words: &[&str],
    output: &mut Output,
) -> Result<(), Failure> {
    let own = REPORTS.iter().filter(|row| row.0 == family);
    let Some(&(_, _, report, title, format)) =
        own.clone().find(|row| row.1.split(' ').any(|it| words::shortens(name, it)))
    else {
        let (family, names) =
            (family.name(), own.filter_map(|row| row.1.split(' ').next()).collect::<Vec<_>>().join(", "));
        return Err(Failure::plain(format_args!("Not valid report {name}\nValid {family} reports are {names}")));
    };
    let mut conditions = Conditions::read(family, report, words)?;
    conditions.query.tres.clone_from(&settings.tres);
    if conditions.format.is_empty() {
        let (kept, dropped) = if settings.tres.is_empty() { ('!', '?') } else { ('?', '!') };
        let entries = format.split(',').filter(|entry| !entry.starts_with(dropped));
        conditions.format = entries.map(|entry| entry.trim_start_matches(kept).into()).collect();
    }
    let mut client = Client::connect()?;
    conditions.clusters.push(settings.clusters.clone());
    let cluster = clusters::check(&mut client, &conditions.clusters.join(","))?;
    let mut rows = ask(&mut client, &conditions)?;
    if conditions.no_users && report == Report::AccountsByUser {
        rows.retain(|row| row.text("Login").is_empty());
    }

    let seconds = conditions.query.until.since(conditions.query.from).0 as i64;
    let look = Look { family, unit: settings.unit, cluster: &cluster, tree: conditions.tree, seconds };
    let (shown, figures) = match family {
        Job => sizes::pivot(&mut rows, &conditions, settings),
        _ => (rows.iter().collect(), Vec::new()),
    };
    let column =
        |entry: &Text| look.column(entry, &shown).map_err(|bad| Failure::plain(format_args!(" Unknown field {bad}")));
    let mut table = conditions.format.iter().map(column).collect::<Result<Vec<_>, _>>()?;
    table.extend(figures);
    if !settings.no_heading {
        print_title(title, &look, &conditions, output)?;
    }
    columns::print(&table, settings, output)
}

fn ask(client: &mut Client, conditions: &Conditions) -> Result<Vec<Row>, Failure> {
    let listing = Listing::new(Subject::Usage(conditions.query.clone().into()), TEXTS.into_iter().chain(NUMBERS));
    let (mut rows, mut speller) = (Vec::new(), Speller::new(""));
    Answer::to(listing, client)?.each_row(|row| {
        let texts = std::array::from_fn(|place| String::from_utf8_lossy(speller.spell(row[place], "")).into());
        let numbers = std::array::from_fn(|place| match row[TEXTS.len() + place] {
            Value::Number(number) => Some(number),
            Value::Span(span) => Some(span.0 as i64),
            _ => None,
        });
        rows.push(Row { texts, numbers });
        Ok(())
    })?;
    Ok(rows)
}

fn print_title(title: &str, look: &Look<'_>, conditions: &Conditions, output: &mut Output) -> Result<(), Failure> {
    let (query, times, rule) = (&conditions.query, TimeFormat::from_environment(), "-".repeat(80));
    let top = query.top.map(|count| format!("Top {count} ")).unwrap_or_default();
    write!(output, "{rule}\n{top}{title} {} - {}", times.show(query.from), times.show(query.until - Seconds(1)))?;
    if !matches!(query.report, Report::Utilization | Report::Reservations) {
        write!(output, " ({} secs)", look.seconds)?;
    }
    if let (Job, [tres]) = (look.family, &*query.tres) {
        write!(output, "\nTRES type is {}", tres.to_lowercase())?;
    }
    let units = match look.family {
        Job if conditions.count_jobs => "Units are in number of jobs ran".to_owned(),
        Job => format!("Time reported in {}", look.unit.name()),
        Cluster | User if query.tres.is_empty() => format!("Usage reported in {}", look.unit.name_of("CPU")),
        _ => format!("Usage reported in {}", look.unit.name_of("TRES")),
    };
    Ok(writeln!(output, "\n{units}\n{rule}")?)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    REPORTS.iter().map(|report| report.1)
}
