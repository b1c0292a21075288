//! The keys of `scontrol update JobId=`.

use std::ffi::OsStr;

use drover_config::Standing;
use drover_model::dependency::Dependency;
use drover_model::filter::JobFilter;
use drover_model::order::{JobAction, JobChange, JobOrder};
use drover_model::shape::{Memory, Per, Sharing, Specialized};
use drover_model::{BadValue, Bytes, Code, Mebibytes, Seconds, TimeLimit};
use drover_wire::request::Request;

use super::jobs;
use super::update::no_changes;
use super::words::{Setting, items, number};
use crate::program::{self, Failure};
use crate::sheet::Sheet;
use crate::values::{self, count, label, yes_or_no};
use crate::{dates, users};

#[derive(Clone, Copy)]
enum Key {
    Set(fn(&str) -> Result<JobChange, BadValue>),
    /// Also takes `+=` and `-=`.
    TimeLimit,
    /// May stand without a value.
    Nice,
    /// Takes no value.
    ResetAccrual,
    /// Sets the CPUs and the generic resources of a task.
    PerTask,
    /// Narrows the jobs that are changed.
    User,
    /// With the reason.
    Refuse(&'static str),
}

use JobChange as Change;
use Key::{Refuse, Set};

const DEFAULT_NICE: &str = "100";

#[rustfmt::skip]
const KEYS: &[(&str, Key)] = &[
    ("Account", Set(|v| Ok(Change::Account(label(v))))),
    ("AdminComment", Set(|v| Ok(Change::AdminComment(label(v))))),
    ("ArrayTaskThrottle", Set(|v| number(v).map(|most| Change::ArrayThrottle((most > 0).then_some(most))))),
    ("Comment", Set(|v| Ok(Change::Comment(label(v))))),
    ("Contiguous", Set(|v| yes_or_no(v).map(Change::Contiguous))),
    ("CoreSpec", Set(|v| specialized(v, Specialized::Cores))),
    ("CPUsPerTask", Set(|v| count(v).map(Change::CpusPerTask))),
    ("Deadline", Set(|v| label(v).map(|v| dates::parse_coming(&v)).transpose().map(Change::Deadline))),
    ("Dependency", Set(|v| Dependency::parse(v).map(Change::Dependency))),
    ("EndTime", Set(|v| dates::parse_coming(v).map(Change::EndTime))),
    ("ExcNodeList", Set(|v| values::avoided_hosts(v).map(Change::ExcludedNodes))),
    ("Extra", Set(|v| Ok(Change::Extra(label(v))))),
    ("Features", Set(|v| Ok(Change::Constraint(label(v))))),
    ("Gres TresPerNode", Set(|v| values::gres(v, Per::Node).map(|requests| Change::GresPer(Per::Node, requests)))),
    ("JobName Name", Set(|v| Ok(Change::Name(v.into())))),
    ("Licenses", Set(|v| values::licenses(v).map(Change::Licenses))),
    ("MailType", Set(mail_type)),
    ("MailUser", Set(|v| Ok(Change::MailUser(label(v))))),
    ("MCSLabel", Set(|v| Ok(Change::McsLabel(label(v))))),
    ("MinCPUsNode", Set(|v| count(v).map(Change::MinCpusPerNode))),
    ("MinMemoryCPU", Set(|v| Mebibytes::parse(v).map(Memory::PerCpu).map(Change::Memory))),
    ("MinMemoryNode", Set(|v| Mebibytes::parse(v).map(Memory::PerNode).map(Change::Memory))),
    ("MinTmpDiskNode", Set(|v| Mebibytes::parse(v).map(Change::TmpDisk))),
    ("Nice", Key::Nice),
    ("SiteFactor", Set(|v| number(v).map(Change::SiteFactor))),
    ("NumCPUs", Set(cpus)),
    ("NumNodes ReqNodes", Set(nodes)),
    ("NumTasks ReqProcs", Set(|v| count(v).map(Change::Tasks))),
    ("OverSubscribe Shared", Set(|v| yes_or_no(v).map(|yes| Change::Sharing(Some(if yes { Sharing::Oversubscribe } else { Sharing::Exclusive }))))),
    ("Partition", Set(|v| Ok(Change::Partitions(items(v))))),
    ("Prefer", Set(|v| Ok(Change::Prefer(label(v))))),
    ("Priority", Set(|v| values::priority(v).map(Change::Priority))),
    ("QOS", Set(|v| Ok(Change::Qos(label(v))))),
    ("Reboot", Set(|v| yes_or_no(v).map(Change::Reboot))),
    ("ReqCores", Set(|v| count(v).map(Change::CoresPerSocket))),
    ("ReqNodeList NodeList", Set(|v| values::host_list(v).map(Change::RequiredNodes))),
    ("ReqSockets", Set(|v| count(v).map(Change::SocketsPerNode))),
    ("ReqThreads", Set(|v| count(v).map(Change::ThreadsPerCore))),
    ("Requeue", Set(|v| yes_or_no(v).map(Change::Requeue))),
    ("ReservationName", Set(|v| Ok(Change::Reservations(items(v))))),
    ("ResetAccrueTime", Key::ResetAccrual),
    ("StartTime EligibleTime", Set(|v| dates::parse_coming(v).map(Change::Begin))),
    ("StdErr", Set(|v| Ok(Change::Stderr(pattern(v))))),
    ("StdIn", Set(|v| Ok(Change::Stdin(pattern(v))))),
    ("StdOut", Set(|v| Ok(Change::Stdout(pattern(v))))),
    ("Switches", Set(|v| values::switches(v).map(Change::Switches))),
    ("TasksPerNode", Set(|v| count(v).map(Change::TasksPerNode))),
    ("ThreadSpec", Set(|v| specialized(v, Specialized::Threads))),
    ("TimeLimit", Key::TimeLimit),
    ("TimeMin", Set(|v| TimeLimit::parse(v).map(|least| Change::TimeMin((least != TimeLimit::Minutes(0)).then_some(least))))),
    ("TresPerJob", Set(|v| values::gres(v, Per::Job).map(|requests| Change::GresPer(Per::Job, requests)))),
    ("TresPerTask", Key::PerTask),
    ("UserID", Key::User),
    ("WCKey", Set(|v| Ok(Change::Wckey(label(v))))),
    ("WorkDir", Set(work_dir)),
    ("BurstBuffer", Refuse("there are no burst buffers")),
    ("Clusters ClusterFeatures", Refuse(super::NO_FEDERATION)),
    ("DelayBoot", Refuse("nodes are rebooted only for a job that has Reboot=1")),
    ("wait-for-switch", Refuse("write Switches=COUNT@TIME")),
];

/// `jobs` is their ids or, with `by_name`, their name.
pub fn update_step(steps: &str, settings: &[Setting<'_>]) -> Result<Request, Failure> {
    match jobs::ids(&[steps])?.iter().find(|name| name.step.is_none()) {
        Some(job) => Err(Failure::plain(format_args!("Invalid job step id {job}: name one step, such as {job}.0"))),
        None => update(steps, false, settings),
    }
}

pub fn update(jobs: &str, by_name: bool, settings: &[Setting<'_>]) -> Result<Request, Failure> {
    let mut filter = match by_name {
        true => JobFilter { names: vec![jobs.into()], ..JobFilter::default() },
        false => JobFilter { jobs: jobs::ids(&[jobs])?, ..JobFilter::default() },
    };
    let mut changes = Vec::new();
    for setting in settings {
        let (setting, key) = setting.row(KEYS)?;
        let change = match (key, setting.value) {
            (Key::TimeLimit, Some(value)) => time_limit(setting.sign, value),
            (Key::TimeLimit, None) => values::time_limit(setting.plain_value()?).map(Change::TimeLimit),
            (Key::Nice, None) => values::nice(DEFAULT_NICE).map(Change::Nice),
            (Key::Nice, _) => values::nice(setting.plain_value()?).map(Change::Nice),
            (Key::ResetAccrual, None) => Ok(Change::ResetAccrual),
            (Key::ResetAccrual, _) => return Err(setting.unsupported("write it without a value")),
            (Set(read), _) => read(setting.plain_value()?),
            (Refuse(why), _) => return Err(setting.unsupported(why)),
            (Key::PerTask, _) => {
                let (cpus, gres) = values::per_task(setting.plain_value()?).map_err(|bad| setting.invalid(bad))?;
                changes.extend(cpus.map(Change::CpusPerTask));
                Ok(Change::GresPer(Per::Task, gres))
            }
            (Key::User, _) => {
                filter.users.push(users::uid(setting.plain_value()?).map_err(|bad| setting.invalid(bad))?);
                continue;
            }
        };
        changes.push(change.map_err(|bad| setting.invalid(bad))?);
    }
    if changes.is_empty() {
        return Err(no_changes());
    }
    Ok(Request::Jobs(Box::new(JobOrder { filter, action: JobAction::Update(changes) })))
}

/// The sign stands before the `=` or after it.
fn time_limit(sign: Option<char>, value: &str) -> Result<JobChange, BadValue> {
    let (sign, time) = match value.split_at_checked(1) {
        Some((first @ ("+" | "-"), time)) if sign.is_none() => (first.chars().next(), time),
        _ => (sign, value),
    };
    let Some(sign) = sign else { return values::time_limit(time).map(Change::TimeLimit) };
    let minutes = Seconds::parse(time)?.0.div_ceil(60).cast_signed();
    Ok(Change::TimeLimitBy(if sign == '-' { -minutes } else { minutes }))
}

fn mail_type(list: &str) -> Result<JobChange, BadValue> {
    let (events, hint) = values::mail_events(list)?;
    hint.into_iter().for_each(program::hint);
    Ok(Change::MailType(events))
}

/// Zero must not stand for one here, which would take the other nodes from a running job.
fn nodes(value: &str) -> Result<JobChange, BadValue> {
    if value.split(['-', ',', ':']).any(|count| number(count) == Ok(0u32)) {
        return Err(BadValue::new(value, Code::BadNodeCount.because("a job has at least one node").to_string()));
    }
    values::node_counts(value).map(Change::Nodes)
}

fn cpus(value: &str) -> Result<JobChange, BadValue> {
    let (least, most) = value.split_once('-').unwrap_or((value, value));
    if count(least)? != count(most)? {
        return Err(BadValue::new(value, "a range of CPUs is not supported; write one number"));
    }
    count(least).map(Change::Cpus)
}

fn specialized(value: &str, kind: fn(u32) -> Specialized) -> Result<JobChange, BadValue> {
    let count = if ["*", "-1"].contains(&value) { None } else { Some(number(value)?) };
    Ok(Change::Specialized(count.map(kind)))
}

fn pattern(value: &str) -> Option<Bytes> {
    (!value.is_empty()).then(|| value.into())
}

fn work_dir(path: &str) -> Result<JobChange, BadValue> {
    let absolute = std::path::absolute(path).map_err(|error| BadValue::new(path, error.to_string()))?;
    Ok(Change::WorkDir(Bytes::from(OsStr::new(&absolute))))
}

pub fn add_to(sheet: Sheet) -> Sheet {
    sheet.keywords(
        "Keys of a job",
        KEYS,
        |row| if let Refuse(why) = row { Standing::Refused(why) } else { Standing::Works },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_cpus_is_refused() {
        assert_eq!(cpus("4-4"), Ok(Change::Cpus(4)));
        assert!(cpus("2-4").is_err());
    }

    #[test]
    fn a_sign_on_either_side_makes_a_time_limit_relative() {
        assert_eq!(time_limit(Some('-'), "1:00:00"), Ok(Change::TimeLimitBy(-60)));
        assert_eq!(time_limit(None, "+0:30"), Ok(Change::TimeLimitBy(1)));
        assert_eq!(time_limit(None, "1-0"), Ok(Change::TimeLimit(TimeLimit::Minutes(1440))));
    }
}
