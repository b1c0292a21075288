//! What `drover why` tells of a job, an array or a node: a verdict, a timeline, evidence and advice.

mod array;
mod evidence;
mod limited;
mod node;
mod queue;
mod reserved;
mod sooner;
mod supply;
mod timeline;
mod verdict;
mod waiting;
pub mod words;

use drover_model::filter::JobRef;
use drover_model::job::{Job, Outcome};
use drover_model::{Code, Refusal, Shared};
use drover_wire::phrase;
use drover_wire::story::Story;
pub use node::tell as node;

use self::array::Summary;
use crate::Scene;
use crate::jobs::Tasks;
use crate::named::Named;

/// Gathers what one id means. Of an array it keeps sums and indices, and one record for each fate.
pub struct Dossier<'a> {
    scene: &'a Scene<'a>,
    name: &'a JobRef,
    named: Named,
    runs: Vec<Shared<Job>>,
    array: Summary,
}

impl<'a> Dossier<'a> {
    /// Holds the runs that are in memory. The archived ones are for the caller to add.
    pub fn new(scene: &'a Scene<'a>, name: &'a JobRef) -> Dossier<'a> {
        let named = Named::new(std::slice::from_ref(name));
        let mut dossier = Dossier { scene, name, named, runs: Vec::new(), array: Summary::default() };
        scene.state.resolve(name).iter().for_each(|picked| dossier.add(picked.job));
        scene.state.outgoing_runs().for_each(|job| dossier.add(job));
        dossier
    }

    /// Passes over a run that the id does not mean, or that the caller may not see.
    pub fn add(&mut self, job: &Shared<Job>) {
        let Some(tasks) = self.named.tasks(job).filter(|_| self.scene.may_see(job)) else { return };
        let is_one = self.name.attempt.is_some() || self.name.tasks.as_ref().is_some_and(|tasks| tasks.len() == 1);
        match (job.array.as_ref().filter(|part| part.id == self.name.id && !is_one), tasks) {
            (None, _) => self.runs.push(job.clone()),
            (Some(part), Tasks::All) => self.array.add(job, &part.tasks),
            (Some(_), Tasks::One(task)) => self.array.add(job, &task.into()),
            (Some(_), Tasks::Several(tasks)) => self.array.add(job, &tasks),
            (Some(_), Tasks::Merged(merged)) => self.array.add(job, &merged.tasks),
        }
    }

    pub fn tell(mut self) -> Result<Story, Refusal> {
        self.runs.sort_by_key(|job| job.attempt);
        let has_others = self.keep_one_component();
        let Some(last) = self.runs.last() else {
            return self.array.tell(self.scene, self.name).ok_or_else(|| unknown(self.scene, self.name));
        };
        let label = if self.name.tasks.is_some() { self.name.to_string() } else { last.label().to_string() };
        let mut story = Story::default();
        story.figure("job", &*label);
        evidence::identify(last, &mut story);
        story.figure("state", last.state().name());
        story.figure("reason", self.scene.state.reason(last, self.scene.now).name());
        story.figure("restarts", u64::from(last.attempt));
        story.verdict = phrase!["Job ", label, " ", verdict::judge(self.scene, last, &mut story), "."];
        if let Some(ran) = self.runs.iter().rfind(|job| job.run.is_some()) {
            evidence::gather(self.scene, ran, &mut story);
        }
        timeline::tell(self.scene, &self.runs, &mut story);
        if let Some(component) = last.het.as_ref().filter(|_| has_others) {
            story.advise(format!("For another of its components: drover why {}+N", component.leader));
        }
        Ok(story)
    }

    /// The first that went wrong in the last run, or else the first. Returns whether there were others.
    fn keep_one_component(&mut self) -> bool {
        let Some(attempt) = self.runs.last().filter(|job| job.het.is_some()).map(|job| job.attempt) else {
            return false;
        };
        let rank = |job: &Job| match job.end.as_ref().map(|end| end.outcome) {
            None | Some(Outcome::Completed) => 2,
            Some(Outcome::Cancelled) => 1,
            Some(_) => 0,
        };
        let latest = self.runs.iter().filter(|job| job.attempt == attempt);
        let (chosen, before) = (latest.min_by_key(|job| (rank(job), job.id)).map(|job| job.id), self.runs.len());
        self.runs.retain(|job| Some(job.id) == chosen);
        self.runs.len() < before
    }
}

/// A job that the caller may not see is refused in the same words as one that never was.
fn unknown(scene: &Scene<'_>, name: &JobRef) -> Refusal {
    let yours = if scene.sees_only_own_jobs() { " of yours" } else { "" };
    Code::UnknownJob.because(format_args!("neither the queue nor the history has a job {name}{yours}"))
}
