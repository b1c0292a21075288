//! The words after a report's name.

use drover_model::filter::JobRef;
use drover_model::{BadValue, Seconds, Text, Timestamp};
use drover_report::accounts::unquoted;
use drover_wire::history::{Level, Report, UsageQuery};

use super::reports::Family;
use crate::options::add;
use crate::program::Failure;
use crate::scontrol::words::{self, Setting, items};
use crate::{dates, job_listing, users};

#[derive(Default)]
pub struct Conditions {
    pub query: UsageQuery,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    pub clusters: Vec<Text>,
    pub format: Vec<Text>,
    pub tree: bool,
    pub count_jobs: bool,
    /// `Users=` came with no name.
    pub no_users: bool,
    /// The least size of each column but the first; `None` is a column for each size.
    pub bounds: Option<Vec<u32>>,
}

#[derive(Clone, Copy)]
enum Effect {
    Flag(fn(&mut Conditions)),
    Value(fn(&mut Conditions, &str) -> Result<(), BadValue>),
}

use Effect::{Flag, Value};

const ALL: &str = "cluster job reservation user";
const PEOPLE: &str = "cluster job user";

/// Each with the kinds of report that take it.
#[rustfmt::skip]
const CONDITIONS: &[(&str, &str, Effect)] = &[
    ("Start", ALL, Value(|c, v| dates::parse_past(v).map(|time| c.start = Some(time)))),
    ("End", ALL, Value(|c, v| dates::parse_past(v).map(|time| c.end = Some(time)))),
    ("Format", ALL, Value(|c, v| add(&mut c.format, items(v)))),
    ("Clusters", ALL, Value(|c, v| add(&mut c.clusters, items(v)))),
    ("All_Clusters", ALL, Flag(|c| c.clusters.clear())),
    ("Accounts Acct", PEOPLE, Value(|c, v| add(&mut c.query.accounts, items(v)))),
    ("Users", PEOPLE, Value(pick_users)),
    ("WCKeys", "cluster job", Value(|c, v| add(&mut c.query.wckeys, items(v)))),
    ("QOS", "cluster", Value(|c, v| add(&mut c.query.qos, items(v)))),
    ("Tree", "cluster", Flag(|c| c.tree = true)),
    ("AcctAsParent", "job", Flag(|c| c.query.level = c.query.level.max(Level::Children))),
    ("FlatView", "job", Flag(|c| c.query.level = Level::Flat)),
    ("GID", "job", Value(|c, v| add(&mut c.query.groups, items(v).iter().map(|it| users::gid(it)).collect::<Result<Vec<_>, _>>()?))),
    ("Grouping", "job", Value(grouping)),
    ("Jobs", "job", Value(|c, v| add(&mut c.query.jobs, JobRef::parse_list(v)?))),
    ("Nodes", "job reservation", Value(|c, v| job_listing::node_names(v).map(|names| c.query.nodes = names))),
    ("Partitions", "job", Value(|c, v| add(&mut c.query.partitions, items(v)))),
    ("PrintJobCount", "job", Flag(|c| c.count_jobs = true)),
    ("Names", "reservation", Value(|c, v| add(&mut c.query.reservations, items(v)))),
    ("Group", "user", Flag(|c| c.query.join_accounts = true)),
    ("TopCount", "user", Value(|c, v| words::number(v).map(|count| c.query.top = Some(count)))),
];

/// The condition that a word without a key is a value of.
fn implied_key(family: Family, report: Report) -> &'static str {
    match (family, report) {
        (Family::Job | Family::Reservation, _) | (_, Report::Utilization) => "Clusters",
        (_, Report::UsersByWckey | Report::WckeysByUser) => "WCKeys",
        _ => "Users",
    }
}

fn pick_users(conditions: &mut Conditions, list: &str) -> Result<(), BadValue> {
    conditions.no_users = list.is_empty();
    add(&mut conditions.query.users, items(list).iter().map(user_name))
}

fn user_name(user: &Text) -> Text {
    user.parse().map_or_else(|_| user.clone(), |uid| users::name(drover_model::Uid(uid)).into())
}

fn grouping(conditions: &mut Conditions, list: &str) -> Result<(), BadValue> {
    let bounds = || items(list).iter().map(|size| words::number(size)).collect::<Result<Vec<u32>, _>>();
    conditions.bounds = if words::shortens(list, "individual") { None } else { Some(bounds()?) };
    for bounds in conditions.bounds.iter_mut() {
        bounds.retain(|&bound| bound > 0);
        bounds.sort_unstable();
        bounds.dedup();
    }
    Ok(())
}

impl Conditions {
    pub fn read(family: Family, report: Report, words: &[&str]) -> Result<Conditions, Failure> {
        let query = UsageQuery { report, top: (report == Report::TopUsers).then_some(10), ..UsageQuery::default() };
        let mut conditions = Conditions { query, bounds: Some(vec![50, 250, 500, 1000]), ..Conditions::default() };
        let known = CONDITIONS.iter().filter(|row| row.1.contains(family.name()));
        for word in words {
            let is_flag = || known.clone().any(|row| matches!(row.2, Flag(_)) && words::shortens(word, row.0));
            let Setting { key, sign, value } = match Setting::of(word) {
                bare @ Setting { value: None, .. } if !is_flag() => {
                    Setting { key: implied_key(family, report), value: Some(word), ..bare }
                }
                setting => setting,
            };
            let fits = |row: &&(_, _, Effect)| matches!(row.2, Value(_)) == value.is_some() && sign.is_none();
            let table: Vec<_> = known.clone().filter(fits).map(|row| (row.0, row.2)).collect();
            let unknown = |why| Failure::plain(format_args!(" Unknown condition: {word}: {why}; see sreport --help"));
            match (words::look_up(&table, key).map_err(unknown)?, unquoted(value.unwrap_or_default())) {
                (Flag(set), _) => set(&mut conditions),
                (Value(set), value) => {
                    set(&mut conditions, value).map_err(|bad| Failure::plain(format_args!("Invalid {key}: {bad}")))?;
                }
            }
        }
        (conditions.query.from, conditions.query.until) = conditions.window()?;
        Ok(conditions)
    }

    /// In whole hours, as in Slurm, and no further than the one that has begun.
    fn window(&self) -> Result<(Timestamp, Timestamp), Failure> {
        let (hour, today) = (Seconds(3600), dates::parse_past("00:00")?);
        let next_hour = |time: Timestamp| dates::hour_of(time + Seconds(hour.0 - 1));
        let from = dates::hour_of(self.start.unwrap_or_else(|| dates::day_of(today - Seconds(1))));
        if self.end.zip(self.start).is_some_and(|(end, start)| end < start) {
            return Err(Failure::new("the report's End lies before its Start"));
        }
        let until = next_hour(self.end.unwrap_or(today)).min(dates::hour_of(dates::now()) + hour);
        Ok((from, until.max(from + hour)))
    }
}
