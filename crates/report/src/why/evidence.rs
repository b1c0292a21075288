//! What a run asked for and used, and where it wrote.

use drover_model::job::Job;
use drover_model::pattern::Stream;
use drover_model::reason::Reason;
use drover_model::step::{Exit, Step, Usage};
use drover_model::{Mebibytes, NodeIndex, Seconds, StepId};
use drover_wire::phrase;
use drover_wire::story::{Files, Story, Word};
use itertools::Itertools;

use super::words::{bytes, count, limit, size, span};
use crate::Scene;

/// A run that is shorter says nothing of how well its request fits.
const TELLING: Seconds = Seconds(300);
const IDLE_BELOW_PERCENT: u64 = 25;

pub fn identify(job: &Job, story: &mut Story) {
    let (name, user, partitions) = (&job.spec.name, &job.owner.user, job.partitions().iter().join(","));
    story.fact("Job", format!("\"{name}\" of {user}, in partition {partitions}"));
    story.figure("name", &**name);
    story.figure("user", &**user);
    story.figure("partition", partitions);
}

pub fn gather(scene: &Scene<'_>, job: &Job, story: &mut Story) {
    let Some(run) = &job.run else { return };
    let elapsed = job.elapsed(scene.now);
    story.figure("nodes", &*run.allocation.node_list);
    story.figure("started_at", run.started_at);
    story.figure("elapsed_seconds", elapsed.0);
    job.time_limit.seconds().inspect(|most| story.figure("time_limit_seconds", most.0));
    job.end.as_ref().inspect(|end| story.figure("ended_at", end.at));
    let launched = job.end.as_ref().is_none_or(|end| end.reason != Reason::JobLaunchFailure);
    // No exit was reported where nothing was measured, as when the node was lost.
    if job.end.is_some() && run.occupied.is_empty() && launched && measured(job).next().is_some() {
        let Exit { code, signal } = job.exit;
        story
            .fact("Exit", if signal == 0 { Word::from(format!("status {code}")) } else { Word::Signal(signal.into()) });
        story.figure("exit_status", u64::from(code));
        story.figure("signal", u64::from(signal));
    }
    if launched {
        story.fact("Time", format!("{} (limit: {})", span(elapsed), limit(job.time_limit)));
        use_of_resources(job, elapsed, story);
    }
    story.files = files(job);
}

pub fn files(job: &Job) -> Option<Files> {
    let run = job.run.as_ref()?;
    let script = run.steps.get(&StepId::Batch)?;
    Some(Files {
        output: Stream::Output.path(job),
        error: Stream::Error.path(job),
        owner: job.owner.uid,
        node: script.node_list.clone(),
        ended_at: script.end.as_ref().map(|end| end.at),
    })
}

fn use_of_resources(job: &Job, elapsed: Seconds, story: &mut Story) {
    let Some(given) = job.allocation() else { return };
    let cpus = given.cpu_count();
    story.figure("cpus", u64::from(cpus));
    let Some((peak, most)) = peak_memory(job).filter(|_| job.end.is_some()) else {
        let memory = Some(bytes(given.total_memory())).filter(|&memory| memory > 0);
        let memory = memory.map(|memory| format!(" and {} of memory", size(memory)));
        let so_far = job.is_running().then(|| format!(" (sstat -aj {} shows its use so far)", job.label()));
        return story.fact("Given", phrase![count(cpus, "CPU"), memory, so_far]);
    };
    let share = (most > 0).then(|| format!(" of {} ({}%)", size(most), peak.saturating_mul(100) / most));
    story.fact("Memory", phrase![size(peak), share, " at the peak"]);
    story.figure("peak_memory_bytes", peak);
    if most > 0 {
        story.figure("memory_limit_bytes", most);
    }
    let micros = measured(job).map(|(_, usage)| usage.cpu_micros.total).fold(0, u64::saturating_add);
    let percent = (micros / 10_000).checked_div(elapsed.0.saturating_mul(cpus.into())).map(|percent| percent.min(100));
    let busy = percent.map(|percent| format!(" ({percent}% busy)"));
    story.fact("CPU", phrase![span(Seconds(micros / 1_000_000)), " on ", count(cpus, "CPU"), busy]);
    story.figure("cpu_milliseconds", micros / 1000);
    if cpus > 1 && elapsed >= TELLING && percent.is_some_and(|percent| percent < IDLE_BELOW_PERCENT) {
        story.advise("Its CPUs were mostly idle. Fewer may do as well, and would start sooner.");
    }
}

/// In bytes, the most that the tasks of one step held together, and what the job had on that step's nodes.
pub fn peak_memory(job: &Job) -> Option<(u64, u64)> {
    let (step, usage) = measured(job).max_by_key(|(_, usage)| usage.peak_resident_bytes.total)?;
    let nodes: Vec<NodeIndex> = step.shares.iter().map(|share| share.node).sorted().collect();
    let shares = job.allocation()?.shares.iter().filter(|share| nodes.binary_search(&share.node).is_ok());
    Some((usage.peak_resident_bytes.total, bytes(shares.map(|share| share.memory).sum::<Mebibytes>())))
}

fn measured(job: &Job) -> impl Iterator<Item = (&Step, &Usage)> {
    let steps = job.run.iter().flat_map(|run| run.steps.values());
    steps.filter_map(|step| Some((&**step, &step.end.as_ref()?.usage))).filter(|(_, usage)| usage.tasks > 0)
}
