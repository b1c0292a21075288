//! `scancel`: cancels or signals jobs and steps.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::JobState;
use drover_model::order::{JobAction, JobChange, JobOrder, JobRefusal};
use drover_model::run::Reach;
use drover_model::{BadValue, Code, LazyTable, Text, hostlist, lazy_table};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, QueueQuery, Subject};
use drover_wire::request::{Reply, Request};
use nix::libc::SIGKILL;

use crate::options::{Argument, Command, Opt};
use crate::program::{self, Failure, Output};
use crate::rows::Answer;
use crate::{clusters, users, values};

#[derive(Default)]
pub(crate) struct Settings {
    filter: JobFilter,
    signal: Option<i32>,
    batch: bool,
    full: bool,
    cron: bool,
    interactive: bool,
    quiet: bool,
    verbose: bool,
    admin_comment: Option<Text>,
    clusters: Option<Text>,
}

type Row = Opt<Settings>;

static OPTIONS: LazyTable<Row> = lazy_table![
    Row::value("account", "NAME", "only jobs of this account", |own, list| {
        narrow(&mut own.filter.accounts, list.list())
    })
    .short('A')
    .env("SCANCEL_ACCOUNT"),
    // A name may hold commas, so it is taken whole.
    Row::value("name", "NAME", "only jobs of this name", |own, name| narrow(&mut own.filter.names, vec![name.text()]))
        .short('n')
        .alias("jobname")
        .env("SCANCEL_NAME"),
    Row::value("nodelist", "HOSTS", "only jobs on any of these nodes", |own, hosts| {
        let mut names = hostlist::expand(&values::host_list(hosts)?.unwrap_or_default())?;
        names.sort_unstable();
        narrow(&mut own.filter.nodes, names.into_iter().map(Text::from).collect())
    })
    .short('w'),
    Row::value("partition", "NAME", "only jobs in this partition", |own, list| {
        narrow(&mut own.filter.partitions, list.list())
    })
    .short('p')
    .env("SCANCEL_PARTITION"),
    Row::value("qos", "NAME", "only jobs of this QOS", |own, list| narrow(&mut own.filter.qos, list.list()))
        .short('q')
        .env("SCANCEL_QOS"),
    Row::value("reservation", "NAME", "only jobs in this reservation", |own, list| {
        narrow(&mut own.filter.reservations, list.list())
    })
    .short('R'),
    Row::value("state", "STATE", "only PENDING, RUNNING or SUSPENDED jobs", |own, list| {
        let state =
            |word| JobState::parse(word).ok_or_else(|| BadValue::new(word, "write PENDING, RUNNING or SUSPENDED"));
        narrow(&mut own.filter.states, list.items().map(state).collect::<Result<_, _>>()?)
    })
    .short('t')
    .env("SCANCEL_STATE")
    .complaint("Invalid job state specified"),
    Row::value("user", "USER", "only jobs of this user", |own, list| narrow(&mut own.filter.users, users::uids(list)?))
        .short('u')
        .env("SCANCEL_USER")
        .complaint("Invalid user name"),
    Row::flag("me", "only your own jobs", |own| own.filter.users = vec![users::me()]),
    Row::value("wckey", "KEY", "only jobs with this key", |own, list| narrow(&mut own.filter.wckeys, list.list()))
        .env("SCANCEL_WCKEY"),
    Row::value("signal", "SIGNAL", "send this signal to the steps, and let the job go on", |own, signal| {
        values::signal(signal).map(|signal| own.signal = Some(signal))
    })
    .short('s')
    .complaint("Unknown job signal"),
    Row::flag("batch", "signal the batch shell alone", |own| own.batch = true).short('b').env("SCANCEL_BATCH"),
    Row::flag("full", "signal the batch shell and its children too", |own| own.full = true)
        .short('f')
        .env("SCANCEL_FULL"),
    Row::flag("interactive", "ask about each job", |own| own.interactive = true).short('i').env("SCANCEL_INTERACTIVE"),
    Row::value("admin-comment", "TEXT", "set the jobs' AdminComment first", |own, text| {
        own.admin_comment = Some(text.text());
        Ok(())
    }),
    Row::value("clusters", "NAME", "check that this is the cluster", |own, list| {
        own.clusters = values::label(list);
        Ok(())
    })
    .short('M')
    .alias("cluster")
    .env("SLURM_CLUSTERS"),
    Row::flag("quiet", "say nothing of jobs that have ended", |own| own.quiet = true).short('Q'),
    Row::flag("verbose", "say what is done to each job", |own| own.verbose = true).short('v').env("SCANCEL_VERBOSE"),
    Row::without_effect("ctld", Argument::None, "the controller always gets one request for all the jobs"),
    Row::flag("cron", "cancel recurring jobs too, where the site asks for this", |own| own.cron = true)
        .short('c')
        .env("SCANCEL_CRON"),
    Row::without_effect("hurry", Argument::None, "there are no burst buffers to stage out").short('H'),
    Row::refused("sibling", Argument::Required("CLUSTER"), "there is no federation"),
];

pub(crate) static SCANCEL: Command<Settings> =
    Command::new("scancel", "[JOB[_TASK][.STEP]...]", "Cancel or signal the jobs that pass every filter.", &[&OPTIONS]);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("scancel", |output| run(arguments, output))
}

fn run(arguments: Vec<OsString>, output: &mut Output) -> Result<(), Failure> {
    let mut settings = Settings::default();
    for operand in SCANCEL.parse(arguments, &mut settings)? {
        let text = operand.to_string_lossy();
        let jobs =
            JobRef::parse_list(&text).ok().filter(|jobs| !jobs.is_empty() && jobs.iter().all(|job| job.id.0 > 0));
        settings.filter.jobs.extend(jobs.ok_or_else(|| Failure::new(format_args!("Invalid job id {text}")))?);
    }
    if settings.filter == JobFilter::default() {
        return Err(Failure::new("No job identification provided: name a job, or a filter such as --me"));
    }
    let mut client = Client::connect()?;
    if let Some(list) = &settings.clusters {
        clusters::check(&mut client, list)?;
    }
    if settings.interactive || settings.verbose && settings.filter.jobs.is_empty() {
        settings.filter.jobs = settings.choose(&mut client, output)?;
        if settings.filter.jobs.is_empty() {
            return Ok(());
        }
    }
    if let Some(comment) = &settings.admin_comment {
        settings.order(&mut client, JobAction::Update(vec![JobChange::AdminComment(values::label(comment))]))?;
    }
    for job in settings.filter.jobs.iter().filter(|_| settings.verbose) {
        match settings.signal {
            Some(signal) if signal != SIGKILL => program::say(format_args!("Signal {signal} to {} {job}", kind(job))),
            _ => program::say(format_args!("Terminating {} {job}", kind(job))),
        }
    }
    settings.order(&mut client, settings.action())
}

/// What `--signal`, `--full` and `--batch` ask for.
pub fn action(signal: Option<i32>, full: bool, batch: bool) -> JobAction {
    let reach = match (full, batch) {
        (true, _) => Reach::Everything,
        (_, true) => Reach::BatchShell,
        _ => Reach::Steps,
    };
    match signal.unwrap_or(SIGKILL) {
        SIGKILL if batch => JobAction::Signal { signal: SIGKILL, reach: Reach::BatchShell },
        SIGKILL => JobAction::Cancel,
        signal => JobAction::Signal { signal, reach },
    }
}

impl Settings {
    fn action(&self) -> JobAction {
        match action(self.signal, self.full, self.batch) {
            JobAction::Cancel | JobAction::Signal { signal: SIGKILL, .. } if self.cron => JobAction::CancelRecurring,
            action => action,
        }
    }

    fn order(&self, client: &mut Client, action: JobAction) -> Result<(), Failure> {
        let order = JobOrder { filter: self.filter.clone(), action };
        let Reply::JobsRefused(refusals) = client.call(&Request::Jobs(Box::new(order)))? else {
            return Err(Failure::unexpected_reply());
        };
        let mut failed = false;
        for JobRefusal { job, refusal } in &refusals {
            let is_gone = matches!(refusal.code, Code::UnknownJob | Code::JobDone | Code::JobFinished);
            // Whoever cancels a job that has ended has what they wanted.
            let matters = !is_gone || self.signal.is_some() || self.batch || job.step.is_some();
            if !is_gone || !self.quiet && (matters || self.verbose) {
                program::error(format_args!("Kill job error on {} id {job}: {refusal}", kind(job)));
            }
            failed |= matters;
        }
        if failed { Err(Failure::silent(1)) } else { Ok(()) }
    }

    /// The jobs that pass the filters, less those that the user declines.
    fn choose(&self, client: &mut Client, output: &mut Output) -> Result<Vec<JobRef>, Failure> {
        let mut chosen = Vec::new();
        let named: Vec<_> = self.filter.jobs.iter().map(Some).collect();
        for named in if named.is_empty() { vec![None] } else { named } {
            let step = named.and_then(|job| job.step);
            let jobs = named.map(|job| JobRef { step: None, ..job.clone() }).into_iter().collect();
            for [id, name, partition] in list(client, JobFilter { jobs, ..self.filter.clone() })? {
                let job = JobRef { step, ..JobRef::parse(&id)? };
                let verb = if self.signal.is_some_and(|signal| signal != SIGKILL) { "Signal" } else { "Cancel" };
                let question = format!("{verb} job_id={job} name={} partition={partition}", program::escaped(&name));
                if !self.interactive || confirmed(&question, output)? {
                    chosen.push(job);
                }
            }
        }
        Ok(chosen)
    }
}

fn list(client: &mut Client, filter: JobFilter) -> Result<Vec<[String; 3]>, Failure> {
    let subject = Subject::Jobs(QueueQuery { filter, ..QueueQuery::default() });
    let listing = Listing { hidden: true, ..Listing::new(subject, ["Label", "Name", "Partition"]) };
    let mut rows = Vec::new();
    let answer = match Answer::to(listing, client) {
        Err(refusal) if refusal.code == Code::UnknownJob => return Ok(rows),
        answer => answer?,
    };
    answer.each_row(|row| {
        rows.push(std::array::from_fn(|place| match row[place] {
            Value::Text(text) => String::from_utf8_lossy(text).into_owned(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        }));
        Ok(())
    })?;
    Ok(rows)
}

/// The end of the input is a no.
fn confirmed(question: &str, output: &mut Output) -> Result<bool, Failure> {
    loop {
        write!(output, "{question} [y/n]? ")?;
        output.flush()?;
        let mut answer = String::new();
        if std::io::stdin().read_line(&mut answer)? == 0 || answer.starts_with(['n', 'N']) {
            return Ok(false);
        }
        if answer.starts_with(['y', 'Y']) {
            return Ok(true);
        }
    }
}

fn kind(job: &JobRef) -> &'static str {
    if job.step.is_some() { "job step" } else { "job" }
}

/// An empty list would pass every job, so that an unset shell variable could cancel them all.
fn narrow<T>(filter: &mut Vec<T>, wanted: Vec<T>) -> Result<(), BadValue> {
    *filter = wanted;
    if filter.is_empty() { Err(BadValue::new("", "a filter cannot be empty")) } else { Ok(()) }
}
