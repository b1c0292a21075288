//! Listings of history: the runs in the archive merged with those still in memory, each followed by its steps.

use drover_model::accounts::Record;
use drover_model::filter::JobRef;
use drover_model::job::{Happening, Job, JobState};
use drover_model::{Code, IndexSet, Refusal, Shared, Text, TimeLimit, Timestamp, Uid};
use drover_wire::listing::{HistoryQuery, Listing, Subject};
use itertools::Itertools;

use crate::Scene;
use crate::answer::{self, Answer, Sink};
use crate::jobs::{self, Context, JobRow, Tasks, Window};
use crate::named::Named;
use crate::steps::{self, StepRow};

/// Runs, ascending by [`Job::history_order`].
pub type Archived<'a> = &'a mut dyn Iterator<Item = Result<Shared<Job>, Refusal>>;

/// The archived runs that a listing may need. More do no harm. An empty list admits all.
pub struct ArchiveQuery<'a> {
    pub jobs: &'a [JobRef],
    pub users: Vec<Uid>,
    /// Runs that were submitted by `until` and had not ended before `from`.
    pub from: Timestamp,
    pub until: Timestamp,
}

/// `None` if the listing needs no archive.
pub fn archive_query<'a>(scene: &Scene<'_>, listing: &'a Listing) -> Option<ArchiveQuery<'a>> {
    let Subject::Runs(query) = &listing.subject else { return None };
    let users = if scene.sees_only_own_jobs() { vec![scene.caller] } else { query.filter.users.clone() };
    let Window { from, until } = window(query, scene.now);
    Some(ArchiveQuery { jobs: &query.filter.jobs, users, from, until })
}

/// Users give and see whole seconds, so both ends cover theirs.
fn window(query: &HistoryQuery, now: Timestamp) -> Window {
    let [from, until] = [query.from, query.until].map(|time| Timestamp::from_seconds(time.unwrap_or(now).seconds()));
    Window { from, until: Timestamp(until.0.saturating_add(999)) }
}

pub fn list(
    scene: &Scene<'_>,
    listing: &Listing,
    query: &HistoryQuery,
    archived: Archived<'_>,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    // A field that only one of the two records has is unset in the other.
    let values = answer::pick(&listing.fields, |key| {
        match (answer::find(&jobs::FIELDS, key), answer::find(&steps::FIELDS, key)) {
            (None, None) => None,
            (job, step) => Some((job.unwrap_or(|_, _| {}), step.unwrap_or(|_, _| {}))),
        }
    })?;
    let (job_values, step_values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    let window = window(query, scene.now);
    if query.filter.jobs.is_empty() {
        scene.check_span(window.until.since(window.from).0)?;
    }
    let context = Context::new(scene, listing.style, query.truncate.then_some(window));
    let (named, enforced) = (Named::new(&query.filter.jobs), scene.state.config().accounting.enforced);
    let admits = |job: &Job| {
        scene.may_see(job)
            && query.filter.admits(job)
            && named.tasks(job).is_some()
            && admits(query, &JobRow::new(&context, job, Tasks::All), window)
    };

    let outbox = scene.state.outgoing_runs();
    let in_memory = scene.state.select(&query.filter).map(|picked| picked.job).chain(outbox);
    let mut in_memory: Vec<_> = in_memory.filter(|job| admits(job)).collect();
    in_memory.retain(|_| !enforced.no_jobs);
    in_memory.sort_by_cached_key(|job| job.history_order());

    let mut answer = Answer::new(sink).in_style(listing.style);
    // An imported run may have a QOS that has no record here.
    let mut unknown: Vec<_> = query.filter.qos.iter().filter(|name| !name.is_empty() && !is_qos(scene, name)).collect();
    let mut send = |job: &Job| {
        unknown.retain(|name| job.spec.demand.qos.as_ref().is_none_or(|own| !own.eq_ignore_ascii_case(name)));
        let whole = JobRow::new(&context, job, named.tasks(job).unwrap_or(Tasks::All));
        for row in whole.unfold(query.each_task) {
            if !query.steps || listing.style.data || named.covers(job, None) {
                answer.row(&row, &job_values)?;
            }
            let steps =
                row.steps().filter(|step| query.steps && !enforced.no_steps && named.covers(job, Some(step.id)));
            let steps =
                steps.filter(|step| window.overlaps(Some(step.started_at), step.end.as_ref().map(|end| end.at)));
            for step in steps.filter(|step| query.filter.admits_nodes(&step.node_list)) {
                answer.row(&StepRow { of: &row, step }, &step_values)?;
            }
        }
        Ok::<(), Refusal>(())
    };
    archived.process_results(|archived| {
        let runs = archived
            .filter(|job| admits(job))
            .merge_by(in_memory.into_iter().cloned(), |a, b| a.history_order() <= b.history_order());
        let supersedes =
            |run: &Job, next: &Job| next.id == run.id && (!query.duplicates || next.identity() == run.identity());
        runs.coalesce(|run, next| if supersedes(&run, &next) { Ok(next) } else { Err((run, next)) })
            .try_for_each(|job| send(&job))
    })??;
    match unknown.last() {
        Some(name) => Err(Code::BadQos.because(format!("there is no QOS {name:.100}; sacctmgr show qos lists them"))),
        None => answer.finish(),
    }
}

/// Whether there is or was a record of it.
fn is_qos(scene: &Scene<'_>, name: &Text) -> bool {
    let (accounts, name) = (scene.state.accounts(), name.to_lowercase());
    accounts.qos_named(&name).is_some()
        || accounts.deleted().any(|record| matches!(record, Record::Qos(qos) if *qos.name == *name))
}

fn admits(query: &HistoryQuery, row: &JobRow<'_>, window: Window) -> bool {
    let job = row.job;
    let within = |wanted: &Option<IndexSet>, count: &dyn Fn() -> u32| {
        wanted.as_ref().is_none_or(|counts| counts.contains(count()))
    };
    let minutes = || match job.time_limit {
        TimeLimit::Minutes(minutes) => minutes,
        TimeLimit::Unlimited => u32::MAX,
    };
    let features = || {
        job.spec.demand.shape.constraint.iter().flat_map(|text| text.split(['&', '|', ',', '[', ']', '(', ')', '*']))
    };
    let in_window = match &query.states {
        Some(states) => {
            states.iter().any(|&state| was_in(state, row, window) && (query.from.is_some() || !has_left(state, job)))
        }
        // A job that never became eligible is shown once it has ended, or when it is asked for.
        None => {
            let shown_anyway = job.end.is_some() || !query.filter.jobs.is_empty();
            let since = if shown_anyway && job.run.is_none() {
                Some(job.submitted_at)
            } else {
                row.eligible_at().or(row.started_at())
            };
            window.overlaps(since, row.ended_at())
        }
    };
    in_window
        && (query.groups.is_empty() || query.groups.contains(&job.owner.gid))
        && (query.associations.is_empty()
            || job.spec.demand.association.is_some_and(|id| query.associations.contains(&id)))
        && query.flags.iter().all(|wanted| flags(job).iter().any(|flag| wanted.eq_ignore_ascii_case(flag)))
        && within(&query.node_counts, &|| job.allocation().map_or(0, |given| given.shares.len() as u32))
        && within(&query.cpu_counts, &|| job.allocation().map_or(0, |given| given.cpu_count()))
        && within(&query.limit_minutes, &minutes)
        && query.constraints.iter().all(|wanted| features().any(|feature| *wanted == feature))
        && (query.reasons.is_empty()
            || query.reasons.iter().any(|reason| reason.eq_ignore_ascii_case(row.last_obstacle().name())))
}

/// How the run came to start, in Slurm's words.
pub(crate) fn flags(job: &Job) -> &'static [&'static str] {
    match &job.run {
        Some(run) if run.backfilled => &["SchedBackfill", "StartReceived"],
        Some(run) if run.started_at == job.submitted_at => &["SchedSubmit", "StartReceived"],
        Some(_) => &["SchedMain", "StartReceived"],
        None => &[],
    }
}

/// Without a start time, a query is about this instant, and not about the whole of its second.
fn has_left(state: JobState, job: &Job) -> bool {
    match state {
        JobState::Ended(_) => false,
        JobState::Pending => job.run.is_some() || job.end.is_some(),
        _ => job.end.is_some(),
    }
}

/// Whether the run was in the state at some time in the window.
fn was_in(state: JobState, row: &JobRow<'_>, window: Window) -> bool {
    let job = row.job;
    let (started, ended) = (job.run.as_ref().map(|run| run.started_at), job.end.as_ref().map(|end| end.at));
    match state {
        JobState::Pending => window.overlaps(row.eligible_at(), started.or(ended)),
        JobState::Running => window.overlaps(started, ended),
        JobState::Suspended => {
            let turns =
                job.timeline.iter().filter(|moment| matches!(moment.what, Happening::Suspended | Happening::Resumed));
            let mut turns =
                turns.filter(|moment| started.is_some_and(|started| moment.at >= started)).map(|moment| moment.at);
            std::iter::from_fn(|| Some((turns.next()?, turns.next())))
                .any(|(from, to)| window.overlaps(Some(from), to.or(ended)))
        }
        JobState::Ended(outcome) => {
            job.end.as_ref().is_some_and(|end| end.outcome == outcome) && window.overlaps(ended, ended)
        }
        JobState::Completing | JobState::Configuring | JobState::SpecialExit | JobState::Stopped => false,
    }
}
