//! The operations that make jobs. A description goes through the option table of `sbatch`.

use drover_commands::program::Failure;
use drover_commands::{clusters, users};
use drover_model::order::Submission;
use drover_model::spec::{JobKind, Resource, ResourceLimit};
use drover_model::{BadValue, Bytes, Code, Gid, Refusal, Uid, limits};
use drover_submit::described::{self, Payload};
use drover_wire::cells::Value;
use drover_wire::request::{Reply, Request};

use super::call::{Answered, Call, Said};
use super::fields::{self, Field, Fields, Word};
use crate::Fault;
use crate::session::Heard;

pub const PATH: &str = "/slurm/job/submit";

pub fn batch(call: &mut Call<'_>) -> Answered {
    let components = components(call.body, "jobs")?;
    let payload = payload(call.body, &components[0], &mut call.warnings)?;
    submit(call, components, Some(&payload))
}

/// Whether the request of [`batch`] can be made without looking anything up.
pub fn is_plain(said: &Said) -> bool {
    let looks_up = |job: &Fields| ["clusters", "user_id", "group_id"].into_iter().any(|path| job.get(path).is_some());
    !components(&said.body, "jobs").is_ok_and(|components| components.iter().any(looks_up))
}

/// The request of [`batch`] for what [`is_plain`]. [`tell_of_batch`] answers it.
pub fn plain_batch(said: &mut Said) -> Result<Request, Fault> {
    let components = components(&said.body, "jobs")?;
    request(components, Some(&payload(&said.body, &components[0], &mut said.warnings)?), None)
}

pub fn tell_of_batch(call: &mut Call<'_>, heard: Heard) -> Answered {
    tell(call, components(call.body, "jobs")?, heard)
}

fn payload(body: &Fields, first: &Fields, warnings: &mut Vec<(String, String)>) -> Result<Payload, Fault> {
    let script = body.require("script").or_else(|_| first.require("script"));
    let script = script.map_err(|fault| Fault { refusal: Code::NoScript.because(fault.refusal.detail), ..fault })?;
    if script.text.lines().any(|line| line.starts_with("#SBATCH")) {
        let why = "#SBATCH lines have no effect in a script that comes over REST; give their settings as fields";
        warnings.push((why.into(), script.source.clone()));
    }
    let environment = first.require("environment")?;
    let variables = environment.items.iter().map(|entry| entry.split_once('=').filter(|(name, _)| !name.is_empty()));
    let variables = variables.collect::<Option<Vec<_>>>();
    let variables = variables.ok_or_else(|| Fault::in_field(&environment.source, "write each as NAME=VALUE"))?;
    script.read(|text| Payload::new(text, &variables))
}

pub fn allocate(call: &mut Call<'_>) -> Answered {
    submit(call, components(call.body, "hetjob")?, None)
}

/// At least one: `job`, or those of the list of this name.
fn components<'a>(body: &'a Fields, list: &str) -> Result<&'a [Fields], Fault> {
    match body.require(list) {
        Ok(_) if body.get("job").is_some() => Err(Fault::in_field(list, "give either this or job")),
        Ok(many) if many.objects.len() > limits::COMPONENTS as usize => {
            Err(Fault::in_field(list, format_args!("it is over the limit of {} components", limits::COMPONENTS)))
        }
        given => Ok(&given.or_else(|_| body.require("job"))?.objects),
    }
}

fn submit(call: &mut Call<'_>, components: &[Fields], payload: Option<&Payload>) -> Answered {
    components[0].read("clusters", |names| clusters::check(call.client, names))?;
    // Only root may pick a group, and to name one's own is not to pick one.
    let caller = &call.asked.session.caller;
    let names_group = caller.uid != Uid::ROOT && components.iter().any(|job| job.get("group_id").is_some());
    let own_group = names_group.then(|| users::gid(&caller.group).ok()).flatten();
    let heard = Heard::by(call.client, &request(components, payload, own_group)?);
    tell(call, components, heard)
}

fn request(components: &[Fields], payload: Option<&Payload>, own_group: Option<Gid>) -> Result<Request, Fault> {
    let kind = if payload.is_some() { JobKind::Batch } else { JobKind::Unattended };
    let folder = components[0].require("current_working_directory")?;
    let describe = |(place, job)| component(job, kind, folder, payload.filter(|_| place == 0));
    let mut all = components.iter().enumerate().map(describe).collect::<Result<Vec<_>, _>>()?;
    all.iter_mut().filter(|job| job.gid == own_group).for_each(|job| job.gid = None);
    Ok(Request::Submit(described::together(all).into()))
}

fn tell(call: &mut Call<'_>, components: &[Fields], Heard { reply, notices }: Heard) -> Answered {
    let blame = |refusal: Refusal| Fault { source: culprit(components, refusal.code), ..Fault::new(refusal) };
    let Reply::Accepted(accepted) = reply.map_err(blame)? else {
        return Err(Failure::unexpected_reply().into());
    };
    call.warnings.extend(accepted.warnings.iter().map(|warning| (warning.to_string(), "job".into())));
    let message = notices.join("\n");
    let cells = [("job_id", Value::Number(accepted.id.0.into())), ("message", Value::Text(message.as_bytes()))];
    call.reply(&cells, |_, _, _| Ok(()))
}

/// The field that the controller's refusal is about; empty unless exactly one was given that it can be about.
fn culprit(components: &[Fields], code: Code) -> String {
    let path = match code {
        Code::BadAccount => "account",
        Code::BadArray => "array",
        Code::BadDependency => "dependency",
        Code::BadFeature => "constraints",
        Code::BadLicense => "licenses",
        Code::BadNice => "nice",
        Code::BadQos => "qos",
        Code::BadReservation | Code::ReservationDenied => "reservation",
        Code::BadTimeLimit => "time_limit",
        Code::BadWckey => "wckey",
        Code::PartitionClosed | Code::UnknownPartition => "partition",
        _ => "",
    };
    match components.iter().filter_map(|job| job.get(path)).collect::<Vec<_>>()[..] {
        [only] => only.source.clone(),
        _ => String::new(),
    }
}

/// `folder` is for one that names none.
fn component(job: &Fields, kind: JobKind, folder: &Field, payload: Option<&Payload>) -> Result<Submission, Fault> {
    let mut submission = fields::build(&options(job), |words| described::job(kind, words, payload))?;

    // What no option of `sbatch` says, since the command takes it from its own process or does not offer it.
    submission.uid = job.read("user_id", users::uid)?;
    submission.gid = job.read("group_id", users::gid)?;
    submission.hold |= job.get("priority").is_some_and(|priority| priority.text == "0");
    let spec = submission.spec.edit();
    let mut arguments = job.get("argv").into_iter().flat_map(|argv| &argv.items).map(|word| &**word);
    (spec.command, spec.arguments) = (arguments.next().map(Bytes::from), arguments.collect());
    let process = spec.process.edit();
    process.work_dir = job.require("current_working_directory").unwrap_or(folder).read(absolute)?;
    for (resource, name) in Resource::NAMES {
        let amount = |text: &str| if text == "INFINITE" { Ok(u64::MAX) } else { text.parse() };
        let soft = job.read(&format!("rlimits.{}", name.to_lowercase()), amount)?;
        process.limits.edit().extend(soft.map(|soft| ResourceLimit { resource, soft }));
    }
    if let Some(cpus) = job.read("minimum_cpus", drover_commands::values::count)? {
        spec.demand.edit().shape.min_cpus = Some(cpus);
    }
    if let Some(comment) = job.get("admin_comment") {
        spec.labels.edit().admin_comment = drover_commands::values::label(&comment.text);
    }
    Ok(submission)
}

fn options(job: &Fields) -> Vec<Word<'_>> {
    let nodes = node_counts(job).map(|(field, counts)| (field, format!("--nodes={counts}")));
    let asked = job.iter().filter(|field| !frees_priority(field));
    asked.filter_map(|field| Some((field, field.option()?))).chain(nodes).chain(warning(job)).collect()
}

/// An infinite priority asks for the one that the controller works out, as a release does.
pub fn frees_priority(field: &Field) -> bool {
    field.row.path == "priority" && field.text == "INFINITE"
}

/// The server's own folder is nobody's.
pub fn absolute(path: &str) -> Result<Bytes, BadValue> {
    path.starts_with('/').then(|| path.into()).ok_or_else(|| BadValue::new(path, "write an absolute path"))
}

/// `minimum_nodes` and `maximum_nodes` as a range.
pub fn node_counts(job: &Fields) -> Option<Word<'_>> {
    let [least, most] = ["minimum_nodes", "maximum_nodes"].map(|path| job.get(path).filter(|it| it.text != "0"));
    match (least, most) {
        (least, Some(most)) => Some((most, format!("{}-{}", least.map_or("1", |it| &it.text), most.text))),
        (least, None) => least.map(|least| (least, least.text.clone())),
    }
}

fn warning(job: &Fields) -> Option<Word<'_>> {
    let signal = job.require("kill_warning_signal").ok()?;
    let flags = [("BATCH_JOB", "B:"), ("RESERVATION_JOB", "R:")].into_iter();
    let flags: String = flags.filter(|it| job.has(&format!("kill_warning_flags:{}", it.0))).map(|it| it.1).collect();
    let delay = job.get("kill_warning_delay").map(|delay| format!("@{}", delay.text)).unwrap_or_default();
    Some((signal, format!("--signal={flags}{}{delay}", signal.text)))
}
