//! Hands a submission to the controller and reports what came of it.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use drover_commands::clusters;
use drover_commands::dates::TimeFormat;
use drover_commands::program::{self, Failure, Output};
use drover_model::job::Outcome;
use drover_model::order::Submission;
use drover_model::spec::JobKind;
use drover_model::{Code, JobId, Refusal, Text, hostlist};
use drover_wire::client::Client;
use drover_wire::request::{Estimate, Reply, Request};

use crate::allocation::with_chosen_status;
use crate::options::Settings;

/// A full queue is tried again after 1, 2, 3 and up to this many seconds, two minutes in all.
const LONGEST_PAUSE: u64 = 15;

/// For a command that has asked for the cluster's filters.
pub fn submit_filtered(submission: Submission, settings: &Settings, output: &mut Output) -> Result<(), Failure> {
    submit(submission, settings, output, |_| Err(Code::Unfiltered.because("run the command again").into()))
}

/// `with_filters` takes over if the cluster has filters that the submission has not been through.
pub fn submit(
    submission: Submission,
    settings: &Settings,
    output: &mut Output,
    with_filters: impl FnOnce(&mut Output) -> Result<(), Failure>,
) -> Result<(), Failure> {
    submission.hints.iter().filter(|_| !settings.quiet && submission.unfiltered).for_each(program::hint);
    let is_batch = submission.spec.policy.kind == JobKind::Batch;
    let (client, cluster, reply) = send(submission, settings).map_err(with_chosen_status)?;
    let accepted = match reply {
        Reply::Accepted(accepted) => accepted,
        Reply::Refused(_) => return with_filters(output),
        Reply::Estimate(job) => return foretell(job, is_batch),
        _ => return Err(Failure::unexpected_reply()),
    };
    let id = accepted.id;
    settings.filters.submitted(id, None);
    if !settings.quiet {
        accepted.warnings.iter().for_each(program::hint);
        match (settings.parsable, cluster) {
            (true, None) => writeln!(output, "{id}")?,
            (true, Some(cluster)) => writeln!(output, "{id};{cluster}")?,
            (false, None) => writeln!(output, "Submitted batch job {id}")?,
            (false, Some(cluster)) => writeln!(output, "Submitted batch job {id} on cluster {cluster}")?,
        }
    }
    if !settings.wait {
        return Ok(());
    }
    output.flush()?;
    wait(client, id)
}

/// As in Slurm, `sbatch` has one line for all components, and `srun` one for each.
fn foretell(mut leader: Estimate, is_batch: bool) -> Result<(), Failure> {
    let followers = std::mem::take(&mut leader.followers);
    let all = Vec::from_iter([leader].into_iter().chain(followers));
    for line in all.chunks(if is_batch { all.len() } else { 1 }) {
        let place = match line {
            [only] => format!("nodes {} in partition {}", only.node_list, only.partition),
            _ => {
                let mut names =
                    line.iter().map(|job| hostlist::expand(&job.node_list)).collect::<Result<Vec<_>, _>>()?.concat();
                names.sort_by(|a, b| hostlist::sort_key(a).cmp(&hostlist::sort_key(b)));
                names.dedup();
                hostlist::fold(names)
            }
        };
        let (start, cpus) =
            (TimeFormat::from_environment().show(line[0].start).to_string(), line.iter().map(|job| job.cpus));
        program::say(format_args!(
            "Job {} to start at {start} using {} processors on {place}",
            line[0].id,
            cpus.sum::<u32>()
        ));
        let victims = BTreeSet::from_iter(line.iter().flat_map(|job| &job.preempts));
        if !victims.is_empty() {
            program::say(format_args!(
                "  Preempts: {}",
                Vec::from_iter(victims.iter().map(ToString::to_string)).join(",")
            ));
        }
    }
    Ok(())
}

fn send(submission: Submission, settings: &Settings) -> Result<(Client, Option<Text>, Reply), Failure> {
    let refused = |refusal| Failure::from(refusal).context("Batch job submission failed");
    let mut client = Client::connect().map_err(refused)?;
    let cluster = settings.clusters.as_ref().map(|list| clusters::check(&mut client, list)).transpose()?;
    let request = if settings.test_only { Request::Estimate } else { Request::Submit }(Box::new(submission));
    let mut pauses = 1..=LONGEST_PAUSE;
    loop {
        match (client.call(&request), pauses.next()) {
            (Err(refusal @ Refusal { code: Code::QueueFull, .. }), Some(pause)) if !settings.test_only => {
                if pause == 1 {
                    program::error(format_args!(
                        "Slurm temporarily unable to accept job, sleeping and retrying: {refusal}"
                    ));
                }
                std::thread::sleep(Duration::from_secs(pause));
            }
            (Err(refusal @ Refusal { code: Code::Unfiltered, .. }), _) => {
                return Ok((client, cluster, Reply::Refused(refusal)));
            }
            (reply, _) => return Ok((client, cluster, reply.map_err(refused)?)),
        }
    }
}

/// Outlasts any outage of the controller, as the job does.
fn wait(mut client: Client, id: JobId) -> Result<(), Failure> {
    let (outcome, exit) = loop {
        match client.call(&Request::AwaitEnd(id)) {
            Ok(Reply::Ended { outcome, exit }) => break (outcome, exit),
            Ok(_) => return Err(Failure::unexpected_reply()),
            Err(Refusal { code: Code::Unreachable, .. }) => {
                std::thread::sleep(Duration::from_secs(1));
                client = Client::connect().unwrap_or(client);
            }
            Err(refusal) => return Err(Failure::from(refusal).context(format_args!("waiting for job {id}"))),
        }
    };
    match exit.code {
        0 if exit.is_success() && outcome == Outcome::Completed => Ok(()),
        code => Err(Failure::silent(code.max(1))),
    }
}
