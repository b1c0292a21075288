//! A job that only other jobs or absent nodes hold back: what it lacks, whom it waits for, and until when.

use std::collections::BTreeSet;

use drover_cluster::{Planned, State};
use drover_model::job::Job;
use drover_model::reason::Reason;
use drover_model::{Seconds, Shared};
use drover_wire::phrase;
use drover_wire::story::{Phrase, Story};
use itertools::Itertools;

use super::supply::Supply;
use super::words::{abridged, count, limit, list, span, then};
use crate::Scene;

/// The plan books a job behind one without a time limit as if that ran for at least this long.
const NO_ESTIMATE: Seconds = Seconds(364 * 86_400);

/// Completes "Job 7 ...".
pub fn judge(scene: &Scene<'_>, job: &Job, reason: Reason, story: &mut Story) -> Phrase {
    let supply = Supply::of(scene.state, job);
    story.fact("Needs", format!("{} (time limit: {})", supply.needs(), limit(job.time_limit)));
    story.fact("Free now", supply.free());
    let absent = supply.absent.first().and_then(|&node| scene.state.node(node));
    let mut which = String::new();
    if let Some(node) = absent.filter(|_| scene.sees_nodes()) {
        let names = abridged(scene.state.layout().host_list(supply.absent.iter().copied()));
        story.fact("Out of service", format!("{names} (drover why {})", node.config.name));
        which = format!(": {names}");
    }
    let plan = scene.state.planned(job);
    if let Some(cause) =
        super::reserved::cause(scene, job, reason).filter(|_| absent.is_none() || reason == Reason::Reservation)
    {
        return phrase![cause, plan.map(|plan| expectation(scene, job, &plan, story))];
    }
    let cause = match (reason, supply.shortage()) {
        (Reason::ReqNodeNotAvail, _) => format!("waits for nodes that are out of service{which}"),
        (Reason::Licenses, _) => licenses(scene, job, story),
        (Reason::Resources, Some(shortage)) => format!("is first in line, and waits for {shortage}"),
        (Reason::Resources, None) => "is first in line, and waits for enough room on the same nodes".into(),
        (Reason::Priority, Some(shortage)) => format!("waits behind jobs of higher priority, and for {shortage}"),
        (Reason::Priority, None) => "waits behind jobs of higher priority, which it would delay".into(),
        (other, _) => format!("waits with the reason {}", other.name()),
    };
    phrase![cause, plan.map(|plan| expectation(scene, job, &plan, story))]
}

fn expectation(scene: &Scene<'_>, job: &Job, plan: &Planned, story: &mut Story) -> Phrase {
    let (running, ahead) = predecessors(scene.state, job, plan);
    let state_of = [("Waits for", running, "running"), ("Ahead of it", ahead, "pending")];
    for (label, jobs, state) in state_of.into_iter().filter(|(_, jobs, _)| !jobs.is_empty()) {
        story.fact(label, named(scene, &jobs, state));
    }
    let wait = plan.start.since(scene.now);
    if wait >= NO_ESTIMATE {
        return then("There is no telling when it starts, since a job before it has no time limit");
    }
    story.figure("expected_start", plan.start.max(scene.now));
    let nodes = scene.state.layout().host_list(plan.nodes.iter().copied());
    story.figure("expected_nodes", &*nodes);
    let place = format!(" (in {}) on {}", span(wait), abridged(&nodes));
    then(phrase!["It is expected to start by ", plan.start.max(scene.now), place])
}

/// The jobs that run on its planned nodes and end by its start, and those that are planned there before it.
fn predecessors<'a>(state: &'a State, job: &Job, plan: &Planned) -> (Vec<&'a Shared<Job>>, Vec<&'a Shared<Job>>) {
    let own: BTreeSet<_> = plan.nodes.iter().collect();
    let ends_first = |other: &&Shared<Job>| match other.expires_at() {
        Some(end) => other.end.is_some() || end.seconds() <= plan.start.seconds(),
        None => plan.start.since(job.submitted_at) >= NO_ESTIMATE,
    };
    let running = own.iter().flat_map(|&&node| state.jobs_on(node)).filter(ends_first);
    let running = running.sorted_by_key(|other| (other.expires_at(), other.id)).dedup_by(|a, b| a.id == b.id);
    let plans = state.outlook().plans.iter();
    let earlier = plans.filter(|(_, other)| other.start < plan.start && other.nodes.iter().any(|it| own.contains(it)));
    let ahead = earlier.sorted_by_key(|(_, other)| other.start).filter_map(|(id, _)| state.job(*id));
    (running.collect(), ahead.filter(|other| other.is_pending()).collect())
}

/// The jobs that the caller may not see are only counted.
fn named(scene: &Scene<'_>, jobs: &[&Shared<Job>], state: &str) -> String {
    let seen = jobs.iter().filter(|job| scene.may_see(job));
    let seen = list(seen.map(|job| format!("{} ({})", abridged(job.label()), job.owner.user)));
    let all = count(jobs.iter().map(|job| job.count()).sum::<u64>(), &format!("{state} job"));
    if seen.is_empty() { all } else { format!("{all}: {seen}") }
}

fn licenses(scene: &Scene<'_>, job: &Job, story: &mut Story) -> String {
    let (state, wanted) = (scene.state, job.spec.demand.shape.licenses.iter().flat_map(|request| &request.wanted));
    let wanted = wanted.map(|license| {
        let known = state.layout().license(&license.name);
        (known.map_or(&license.name, |known| &known.name), license.count, known)
    });
    let short = wanted.clone().filter_map(|(name, needed, known)| {
        let (total, usable) = known.map_or((0, 0), |all| (all.count, state.usable_licenses(all)));
        let free = usable.saturating_sub(state.licenses_in_use(name));
        (free < needed).then(|| format!("it needs {needed} of {name}, and {free} of {total} are free"))
    });
    let holds = |other: &&Shared<Job>| {
        let mut held = other.allocation().into_iter().flat_map(|given| &given.licenses);
        held.any(|held| wanted.clone().any(|(name, ..)| *name == held.name))
    };
    story.fact("Licenses", phrase!["held by ", named(scene, &state.holding().filter(holds).collect_vec(), "running")]);
    format!("waits for licenses: {}", list(short))
}
