//! The commands of `scontrol` that act on whole jobs or ask about one.

use std::env;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::{Hold, JobState};
use drover_model::order::{JobAction, JobOrder, JobRefusal};
use drover_model::{Code, Refusal};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, QueueQuery, Subject};
use drover_wire::request::{Reply, Request, StoredKind};
use drover_wire::upkeep::Upkeep;
use nix::libc;
use nix::sys::signal::{SigSet, Signal};

use super::words::{self, Setting};
use super::{Session, upkeep};
use crate::dates;
use crate::program::{self, Failure};
use crate::rows::{Answer, Speller};

/// Never empty, since an order without ids is for every job.
pub fn ids(words: &[&str]) -> Result<Vec<JobRef>, Failure> {
    let invalid = |why: String| Failure::plain(Code::UnknownJob.because(why));
    let jobs = JobRef::parse_list(&words.join(",")).map_err(|bad| invalid(bad.to_string()))?;
    if jobs.is_empty() { Err(invalid("no job id was given".into())) } else { Ok(jobs) }
}

pub fn id(word: &str) -> Result<JobRef, Failure> {
    JobRef::parse(word).map_err(|bad| Failure::plain(Code::UnknownJob.because(bad)))
}

/// Each word is ids, `JobId=` with ids, or `JobName=` with a name.
pub fn order(session: &mut Session<'_>, words: &[&str], action: JobAction) -> Result<(), Failure> {
    let (mut lists, mut names) = (Vec::new(), Vec::new());
    for &word in words {
        match Setting::of(word) {
            setting @ Setting { value: Some(list), .. } if setting.is("JobId") => lists.push(list),
            setting @ Setting { value: Some(name), .. } if setting.is("JobName") || setting.is("Name") => {
                names.push(name.into());
            }
            _ => lists.push(word),
        }
    }
    if !lists.is_empty() || names.is_empty() {
        send(session, JobFilter { jobs: ids(&lists)?, ..JobFilter::default() }, action.clone())?;
    }
    if names.is_empty() { Ok(()) } else { send(session, JobFilter { names, ..JobFilter::default() }, action) }
}

pub fn requeue(session: &mut Session<'_>, words: &[&str], hold: bool) -> Result<(), Failure> {
    let (mut hold, mut only_incomplete, mut jobs) = (hold.then_some(Hold::User), false, Vec::new());
    for &word in words {
        match word.split_once('=') {
            None if words::shortens(word, "Incomplete") => only_incomplete = true,
            Some((key, state)) if hold.is_some() && key.eq_ignore_ascii_case("State") => {
                if !state.eq_ignore_ascii_case("SE") && !words::shortens(state, "SpecialExit") {
                    return Err(Failure::new(format_args!(
                        "Invalid state specification {word}: write State=SpecialExit"
                    )));
                }
                hold = Some(Hold::SpecialExit);
            }
            _ => jobs.push(word),
        }
    }
    // A job that requeues itself is sent SIGTERM, perhaps before the reply. Its tool would take that for a refusal.
    if env::var_os("SLURM_JOB_ID").is_some() {
        SigSet::from(Signal::SIGTERM).thread_block().map_err(Failure::new)?;
    }
    order(session, &jobs, JobAction::Requeue { hold, only_incomplete })
}

pub fn send(session: &Session<'_>, filter: JobFilter, action: JobAction) -> Result<(), Failure> {
    carry_out(session, &Request::Jobs(Box::new(JobOrder { filter, action })))
}

/// An update by name must find a job.
pub fn update(session: &Session<'_>, JobOrder { filter, action }: &JobOrder) -> Result<(), Failure> {
    if let [name] = filter.names.as_slice() {
        let query = QueueQuery { filter: filter.clone(), ..QueueQuery::default() };
        let listing = Listing { hidden: true, ..Listing::new(Subject::Jobs(query), ["JobID"]) };
        if Answer::to(listing, &mut Client::connect()?)?.each_row(|_| Ok(()))? == 0 {
            return Err(Failure::new(format_args!("No jobs with name '{}' wait or run", program::escaped(name))));
        }
    }
    send(session, filter.clone(), action.clone())
}

pub fn top(session: &mut Session<'_>, lists: &[&str]) -> Result<(), Failure> {
    carry_out(session, &Request::Upkeep(Upkeep::Top(ids(lists)?)))
}

pub fn notify(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let filter = JobFilter { jobs: ids(&words[..1])?, ..JobFilter::default() };
    send(session, filter, JobAction::Notify(words[1..].join(" ").into())).map_err(|it| it.context("job notify failure"))
}

fn carry_out(session: &Session<'_>, request: &Request) -> Result<(), Failure> {
    let Reply::JobsRefused(refused) = session.ask(request)? else {
        return Err(Failure::unexpected_reply());
    };
    let line = |JobRefusal { job, refusal: Refusal { code, detail } }: &JobRefusal| {
        format!("{} for job {job}{}{detail}\n", code.phrase(), if detail.is_empty() { "" } else { ": " })
    };
    if refused.is_empty() { Ok(()) } else { Err(Failure::plain(refused.iter().map(line).collect::<String>())) }
}

pub fn write_script(session: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let (job, path) = match words {
        [what, job, path @ ..] if words::shortens(what, "batch_script") => (id(job)?, path.first()),
        [what, path @ ..] if words::shortens(what, "config") && path.len() < 2 => {
            return upkeep::write_config(session, path.first().copied());
        }
        _ => return Err(Failure::plain("invalid write argument: write batch_script JOB [FILE|-], or config [FILE]")),
    };
    let failed = |refusal| Failure::plain(refusal).context("job script retrieval failed");
    let script = match session.ask(&Request::Stored { job: job.clone(), what: StoredKind::Script }).map_err(failed)? {
        Reply::Stored(Some(script)) => script,
        Reply::Stored(None) => return Err(failed(Code::NoScript.because(format!("none is kept for job {job}")))),
        _ => return Err(Failure::unexpected_reply()),
    };
    let path = path.map_or_else(|| format!("slurm-{}.sh", job.id), |path| path.to_string());
    if path == "-" {
        return Ok(session.output.write_all(&script)?);
    }
    // An admin may run this in a user's folder, where a link could aim the user's own text at any file.
    let flags = if path.starts_with("/dev/") && !path.starts_with("/dev/shm/") { 0 } else { libc::O_NOFOLLOW };
    let file = File::options().write(true).create(true).truncate(true).custom_flags(flags).open(&path);
    file.and_then(|mut file| file.write_all(&script)).map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => Failure::new(format_args!("{path} is a symbolic link: name the file itself, or -")),
        _ => Failure::new(format_args!("cannot write {path}: {error}")),
    })?;
    Ok(writeln!(session.output, "batch script for job {} written to {}", job.id, program::escaped(&path))?)
}

/// Returns once the job's nodes are up and `PrologSlurmctld` has passed.
pub fn wait(_: &mut Session<'_>, words: &[&str]) -> Result<(), Failure> {
    let jobs = ids(words)?;
    let configuring = in_states(jobs.clone(), vec![JobState::Configuring], ["JobID"]);
    while Answer::to(configuring.clone(), &mut Client::connect()?)?.each_row(|_| Ok(()))? > 0 {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let listing = in_states(jobs, vec![JobState::Running, JobState::Stopped, JobState::Suspended], ["JobID"]);
    if Answer::to(listing, &mut Client::connect()?)?.each_row(|_| Ok(()))? == 0 {
        return Err(Failure::new(format_args!("Job {} no longer running, or not yet", words.concat())));
    }
    program::say(format_args!("Nodes are ready for job {}", words.concat()));
    Ok(())
}

pub fn completing(session: &mut Session<'_>, _: &[&str]) -> Result<(), Failure> {
    let listing = in_states(Vec::new(), vec![JobState::Completing], ["JobID", "EndTime", "NodeList"]);
    let (mut speller, now) = (Speller::new("Unknown"), dates::now());
    Answer::to(listing, &mut Client::connect()?)?.each_row(|row| {
        let &[id, end @ Value::Time(Some(ended_at)), nodes] = row else { return Err(Failure::unexpected_reply()) };
        let [id, end, nodes] = [id, end, nodes].map(|value| speller.spell(value, "").escape_ascii().to_string());
        let time = now.since(ended_at);
        Ok(writeln!(session.output, "JobId={id} EndTime={end} CompletingTime={time} Nodes(COMPLETING)={nodes} ")?)
    })?;
    Ok(())
}

pub fn in_states(jobs: Vec<JobRef>, states: Vec<JobState>, fields: impl IntoIterator<Item = &'static str>) -> Listing {
    let filter = JobFilter { jobs, ..JobFilter::default() };
    let query = QueueQuery { filter, states: Some(states), ..QueueQuery::default() };
    Listing { hidden: true, ..Listing::new(Subject::Jobs(query), fields) }
}
