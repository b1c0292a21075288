//! What keeps a pending job from starting, with the numbers, and who can change that.

use drover_cluster::obstacle;
use drover_model::Code;
use drover_model::dependency::{Kind, Part, Status, Term};
use drover_model::filter::JobRef;
use drover_model::job::{Hold, Job};
use drover_model::partition::Partition;
use drover_model::reason::Reason;
use drover_wire::phrase;
use drover_wire::story::{Phrase, Story};

use super::words::{count, handle, list, span};
use super::{limited, queue, sooner, verdict};
use crate::Scene;

const MOST_TERMS: usize = 5;

/// Completes "Job 7 ...".
pub fn judge(scene: &Scene<'_>, job: &Job, story: &mut Story) -> Phrase {
    let (state, id) = (scene.state, handle(job));
    let reason = state.reason(job, scene.now);
    match (reason, job.hold) {
        (_, Some(hold)) => held(job, hold, story),
        (Reason::Dependency | Reason::DependencyNeverSatisfied, _) => {
            let (open, never) = (open_terms(scene, job, story), reason == Reason::DependencyNeverSatisfied);
            story.advise(format!("Let it run regardless with: scontrol update JobId={id} Dependency="));
            if never {
                story.advise(format!("Or give it up with: scancel {id}"));
            }
            phrase![if never { "will never start: it depends on " } else { "waits for its dependency on " }, open]
        }
        (Reason::BeginTime, _) => {
            let begin = job.spec.policy.begin.unwrap_or(scene.now);
            story.advise(format!("Let it start now with: scontrol update JobId={id} StartTime=now"));
            let what = if job.attempt == 0 { "waits for its begin time, " } else { "pauses after a requeue until " };
            phrase![what, begin, format!(" (in {})", span(begin.since(scene.now)))]
        }
        (Reason::JobArrayTaskLimit, _) => {
            let (array, most) = job.array.as_ref().map_or((job.id, 0), |part| (part.id, part.throttle.unwrap_or(0)));
            story.advise(format!("Let more run at once with: scontrol update JobId={array} ArrayTaskThrottle=N"));
            format!("waits for its turn: the array may run {} at a time", count(most, "task")).into()
        }
        _ => {
            if let Some(verdict) = limited::judge(scene, job, story) {
                return verdict;
            }
            let verdict = barred(scene, job, story).unwrap_or_else(|| queue::judge(scene, job, reason, story));
            sooner::advise(scene, job, story);
            verdict
        }
    }
}

fn held(job: &Job, hold: Hold, story: &mut Story) -> Phrase {
    let (who, why) = match hold {
        Hold::User => ("Let it run", "is held, and starts only once it is released".into()),
        Hold::SpecialExit => ("Let it run again", phrase!["is held, since its last run ", verdict::exit(job.exit)]),
        Hold::ReservationGone => ("Let it run elsewhere", "is held, since its reservation has ended".into()),
        Hold::Admin => ("Only an operator can let it run,", "is held by an operator".into()),
        Hold::TooManyRequeues => {
            ("Only an operator can let it run,", "is held, since it lost a node more than MaxBatchRequeue times".into())
        }
    };
    story.advise(format!("{who} with: scontrol release {}", handle(job)));
    phrase![why, job.spec.labels.admin_comment.as_ref().map(|comment| format!(" ({comment})"))]
}

/// Lists the terms that do not hold, and adds how the jobs that they name stand.
fn open_terms(scene: &Scene<'_>, job: &Job, story: &mut Story) -> String {
    let Some(dependency) = &job.dependency else { return String::new() };
    let open = dependency.terms.iter().filter(|term| match (dependency.status(), term.status) {
        (Status::Failed, status) => status == Status::Failed,
        (_, Status::Met(at)) => at > scene.now,
        _ => true,
    });
    for term in open.clone().take(MOST_TERMS) {
        story.fact("Depends on", phrase![format!("{term}: "), standing(scene, term)]);
    }
    list(open)
}

fn standing(scene: &Scene<'_>, term: &Term) -> Phrase {
    if term.kind == Kind::Singleton {
        return "an earlier job of the same name and user has not ended".into();
    }
    let tasks = if let Part::Task(task) = term.part { Some(task.into()) } else { None };
    let name = JobRef { tasks, ..term.job.into() };
    let other = scene.state.resolve(&name).into_iter().map(|picked| picked.job).filter(|job| scene.may_see(job));
    match (term.status, &*other.collect::<Vec<_>>()) {
        (Status::Met(at), _) => phrase!["the delay ends at ", at],
        (_, [other]) if let Some(end) = &other.end => phrase![format!("job {name} "), verdict::ending(other, end)],
        (_, [other]) if other.is_running() => {
            phrase![format!("job {name} is running"), other.expires_at().map(|at| phrase![", at most until ", at])]
        }
        _ => format!("see drover why {name}").into(),
    }
}

/// What keeps the job from all of its partitions, however idle they are.
fn barred(scene: &Scene<'_>, job: &Job, story: &mut Story) -> Option<Phrase> {
    let (demand, id) = (&job.spec.demand, handle(job));
    let bar = |partition: &Partition| match scene.state.layout().needs(&demand.shape, partition) {
        Ok(needs) => match scene.state.barred(demand, partition) {
            Some((reason, refusal)) => Some(((reason, Some(refusal.code)), refusal.detail)),
            None => obstacle(demand, &needs, partition).map(|(reason, why)| ((reason, None), why)),
        },
        Err(refusal) => Some(((Reason::PartitionConfig, None), refusal.detail)),
    };
    let partitions = demand.partitions.iter().filter_map(|name| scene.state.partition(name));
    let bars: Vec<_> = partitions
        .map(|partition| Some((partition, bar(&scene.state.partition_for(demand, partition))?)))
        .collect::<Option<_>>()?;
    let Some((partition, ((reason, code), _))) = bars.first() else {
        return Some("cannot start: its partition no longer exists".into());
    };
    let name = &partition.name;
    story.advise(match reason {
        Reason::PartitionTimeLimit => {
            format!("Shorten it with: scontrol update JobId={id} TimeLimit={}", partition.max_time)
        }
        _ if *code == Some(Code::GroupNotAllowed) => {
            format!("Give it another partition with: scontrol update JobId={id} Partition=NAME. If you have joined one of these groups since, submit it again")
        }
        _ if *code == Some(Code::BadAccount) => {
            format!("Give it another account or partition with: scontrol update JobId={id} Account=NAME")
        }
        Reason::InvalidQOS | Reason::QOSNotAllowed => {
            format!("Give it another QOS or partition with: scontrol update JobId={id} QOS=NAME")
        }
        Reason::PartitionNodeLimit => format!("Change its size with: scontrol update JobId={id} NumNodes=N"),
        Reason::PartitionDown | Reason::PartitionInactive => {
            format!("An operator opens the partition with: scontrol update PartitionName={name} State=UP")
        }
        _ => "The cluster has changed since the submit. Ask for less with scontrol update, or submit it anew.".into(),
    });
    let causes: Vec<_> = bars.iter().map(|(_, (_, why))| &**why).collect();
    Some(format!("cannot start as things stand: {}", causes.join("; ")).into())
}
