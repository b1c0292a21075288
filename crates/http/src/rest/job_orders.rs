//! The operations that change, signal and requeue jobs.

use drover_commands::options::Value;
use drover_commands::program::Failure;
use drover_commands::{job_listing, scancel, scontrol, users, values};
use drover_json::{errno, pack};
use drover_model::Code;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::Hold;
use drover_model::order::{JobAction, JobOrder, JobRefusal};
use drover_wire::cells::Rows;
use drover_wire::request::{Reply, Request};

use super::call::{Answered, Call};
use super::fields::{self, Fields};
use super::{jobs, submit};
use crate::Fault;

/// Clients send these with every description of a job, since older versions required them.
const HABITS: [&str; 3] = ["environment", "job_id", "script"];

pub fn update(call: &mut Call<'_>) -> Answered {
    let (job, body) = (jobs::named(call)?, call.body);
    let mut words = body.settings();
    let is_freed = words.extract_if(.., |word| submit::frees_priority(word.0)).count() > 0;
    words.extend(submit::node_counts(body).map(|(field, counts)| (field, format!("NumNodes={counts}"))));
    let is_fixed = |path: &str| !["hold", "minimum_nodes", "maximum_nodes"].contains(&path);
    for field in body.iter().filter(|field| field.setting().is_none() && is_fixed(field.row.path)) {
        let why = "it cannot be changed once a job is submitted";
        if !HABITS.contains(&field.row.path) {
            return Err(Fault::in_field(&field.source, why));
        }
        call.warnings.push((format!("{} has no effect: {why}", field.source), field.source.clone()));
    }
    body.read("current_working_directory", submit::absolute)?;
    let hold =
        body.get("hold").map(|hold| if hold.is_on() { JobAction::Hold { as_user: false } } else { JobAction::Release });
    let hold = hold.or(is_freed.then_some(JobAction::Release));
    let mut refused = Vec::new();
    if !words.is_empty() || hold.is_none() {
        let named = format!("JobId={job}");
        let request = fields::build(&words, |words| scontrol::update(&[&[&*named], words].concat()))?;
        refused = send(call, &request)?;
    }
    if let Some(action) = hold.filter(|_| refused.is_empty()) {
        refused = order(call, only(job), action)?;
    }
    report(call, &refused, |_| true)
}

pub fn signal_one(call: &mut Call<'_>) -> Answered {
    let refused = order(call, only(jobs::named(call)?), signal(call.query)?)?;
    // A job that has ended by itself is what the caller wanted.
    report(call, &refused, |code| ![Code::JobDone, Code::JobFinished].contains(&code))
}

pub fn signal_many(call: &mut Call<'_>) -> Answered {
    let body = call.body;
    let owners = [body.read("user_id", users::uid)?, body.read("user_name", users::uid)?];
    let states = body.read("job_state", |list| job_listing::states(&Value::from(std::ffi::OsString::from(list))))?;
    if states.as_ref().is_some_and(Vec::is_empty) {
        return call.done();
    }
    let filter = JobFilter {
        jobs: body.read("jobs", JobRef::parse_list)?.unwrap_or_default(),
        users: owners.into_iter().flatten().collect(),
        states: states.unwrap_or_default(),
        nodes: body.read("nodes", job_listing::node_names)?.unwrap_or_default(),
        names: body.get("job_name").iter().filter(|it| !it.text.is_empty()).map(|it| it.text.as_str().into()).collect(),
        partitions: body.list("partition"),
        accounts: body.list("account"),
        qos: body.list("qos"),
        reservations: body.list("reservation"),
        wckeys: body.list("wckey"),
        ..JobFilter::default()
    };
    // A misspelt field is only a warning, and must not widen the order to every job.
    if filter == JobFilter::default() {
        return Err(Fault::in_field("jobs", "name the jobs, or give a field that picks them, such as user_name"));
    } else if let Some((_, source)) = call.warnings.iter().find(|warning| !warning.1.starts_with("flags")) {
        return Err(Fault::in_field(source, "there is no such field, and without it more jobs would be signalled"));
    }
    let refused = order(call, filter, signal(body)?)?;
    report(call, &refused, |code| code == Code::Denied)
}

pub fn requeue_one(call: &mut Call<'_>) -> Answered {
    let refused = order(call, only(jobs::named(call)?), requeue(call.query, ""))?;
    report(call, &refused, |_| true)
}

pub fn requeue_many(call: &mut Call<'_>) -> Answered {
    let jobs = call.body.require("jobs")?.read(JobRef::parse_list)?;
    if jobs.is_empty() {
        return Err(Fault::in_field("jobs", "name at least one"));
    }
    let refused = order(call, JobFilter { jobs, ..JobFilter::default() }, requeue(call.body, "flags:"))?;
    report(call, &refused, |code| code == Code::Denied)
}

fn only(job: JobRef) -> JobFilter {
    JobFilter { jobs: vec![job], ..JobFilter::default() }
}

fn signal(asked: &Fields) -> Result<JobAction, Fault> {
    let signal = asked.read("signal", values::signal)?;
    Ok(scancel::action(signal, asked.has("flags:FULL_JOB"), asked.has("flags:BATCH_JOB")))
}

fn requeue(asked: &Fields, prefix: &str) -> JobAction {
    let has = |name| asked.has(&format!("{prefix}{name}"));
    let hold = if has("SpecialExit") { Some(Hold::SpecialExit) } else { has("Hold").then_some(Hold::User) };
    JobAction::Requeue { hold, only_incomplete: has("Incomplete") }
}

fn order(call: &mut Call<'_>, filter: JobFilter, action: JobAction) -> Result<Vec<JobRefusal>, Fault> {
    send(call, &Request::Jobs(Box::new(JobOrder { filter, action })))
}

fn send(call: &mut Call<'_>, request: &Request) -> Result<Vec<JobRefusal>, Fault> {
    match call.client.call(request)? {
        Reply::JobsRefused(refused) => Ok(refused),
        _ => Err(Failure::unexpected_reply().into()),
    }
}

/// Lists each job that was refused. Those whose code `fails` make the request a failure.
fn report(call: &mut Call<'_>, refused: &[JobRefusal], fails: impl Fn(Code) -> bool) -> Answered {
    let mut rows = Rows::default();
    for JobRefusal { job, refusal } in refused {
        let (number, phrase) = errno::of(refusal);
        pack(&mut rows, [job.id.to_string(), job.to_string(), phrase.into(), number.to_string(), refusal.to_string()]);
        if fails(refusal.code) {
            call.blame(Fault { source: format!("job {job}"), ..Fault::new(refusal.clone()) });
        }
    }
    call.reply(&[("refused", rows.packed())], |_, _, _| Ok(()))
}
