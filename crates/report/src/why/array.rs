//! An array in sum: its tasks grouped by fate, with the evidence of the first that went wrong.

use std::collections::BTreeMap;

use drover_model::filter::JobRef;
use drover_model::job::{Job, JobState, Outcome};
use drover_model::step::Exit;
use drover_model::{IndexSet, Seconds, Shared, Timestamp};
use drover_wire::phrase;
use drover_wire::story::{Phrase, Story};
use itertools::Itertools;

use super::words::{abridged, count, fate, list, size, span, then};
use super::{evidence, timeline, verdict};
use crate::Scene;

const MOST_GROUPS: usize = 10;

#[derive(Default)]
pub struct Summary {
    groups: BTreeMap<(JobState, Exit), Group>,
    /// The run that was submitted first, which a requeue has not changed.
    earliest: Option<Shared<Job>>,
    requeues: u64,
    first_start: Option<Timestamp>,
    last_end: Option<Timestamp>,
    elapsed: Option<(Seconds, Seconds)>,
    peak_memory: Option<(u64, u64)>,
}

struct Group {
    tasks: Vec<u32>,
    first: Shared<Job>,
}

impl Summary {
    pub fn add(&mut self, job: &Shared<Job>, tasks: &IndexSet) {
        if self.earliest.as_ref().is_none_or(|earliest| job.submitted_at < earliest.submitted_at) {
            self.earliest = Some(job.clone());
        }
        self.first_start = self.first_start.into_iter().chain(job.run.as_ref().map(|run| run.started_at)).min();
        let state = job.state();
        if matches!(state, JobState::Ended(_)) && !job.is_finished() {
            self.requeues += 1;
            return;
        }
        if let Some(end) = job.end.as_ref().filter(|_| job.run.is_some()) {
            let (ran, (least, most)) = (job.elapsed(end.at), self.elapsed.unzip());
            self.elapsed = Some((least.unwrap_or(ran).min(ran), most.unwrap_or(ran).max(ran)));
        }
        self.last_end = self.last_end.max(job.end.as_ref().map(|end| end.at));
        self.peak_memory = self.peak_memory.max(evidence::peak_memory(job));
        let exit = if state == JobState::Ended(Outcome::Failed) { job.exit } else { Exit::default() };
        let group = self.groups.entry((state, exit)).or_insert_with(|| Group { tasks: Vec::new(), first: job.clone() });
        group.tasks.extend(tasks.iter());
        if job.history_order() < group.first.history_order() {
            group.first = job.clone();
        }
    }

    /// `None` if no task was added.
    pub fn tell(&self, scene: &Scene<'_>, name: &JobRef) -> Option<Story> {
        let (earliest, mut story) = (self.earliest.as_ref()?, Story::default());
        story.figure("job", name.to_string());
        evidence::identify(earliest, &mut story);
        timeline::submit(earliest, &mut story);
        timeline::hints(scene, earliest, &mut story);
        let by_state = self.groups.iter().chunk_by(|((state, _), _)| *state);
        let counts =
            by_state.into_iter().map(|(state, groups)| (state, groups.map(|it| it.1.tasks.len() as u64).sum()));
        let counts: Vec<(JobState, u64)> = counts.collect();
        let total = counts.iter().map(|(_, tasks)| tasks).sum::<u64>();
        story.figure("tasks", total);
        counts.iter().for_each(|(state, tasks)| story.figure(&state.name().to_lowercase(), *tasks));
        let fates = list(counts.iter().map(|&(state, tasks)| format!("{tasks} {}", fate(state))));
        let cause = self.first_trouble(scene, &mut story);
        story.verdict = phrase![format!("Array {name} has {}: {fates}", count(total, "task")), cause, "."];
        self.describe(&mut story);
        Some(story)
    }

    /// The verdict on the first task that went wrong, and on the first that waits.
    fn first_trouble(&self, scene: &Scene<'_>, story: &mut Story) -> Phrase {
        let groups = || self.groups.iter().map(|((state, _), group)| (*state, group.tasks.iter().min(), &group.first));
        let went_wrong = |job: &Job| job.end.as_ref().is_some_and(|end| end.outcome != Outcome::Completed);
        let wrong = groups().filter(|(_, _, job)| went_wrong(job));
        let wrong = wrong.min_by_key(|&(state, task, _)| (state == JobState::Ended(Outcome::Cancelled), task));
        let waiting = groups().find(|(_, _, job)| job.is_pending());
        let verdicts = wrong.into_iter().chain(waiting).flat_map(|(_, task, job)| {
            let (array, task) = (job.history_order().0, task.copied().unwrap_or(0));
            if job.run.is_some() {
                story.files = evidence::files(job);
                story.advise(format!("For all about task {task}: drover why {array}_{task}"));
            }
            then(phrase![format!("Task {task} "), verdict::judge(scene, job, story)]).0
        });
        Phrase(verdicts.collect())
    }

    fn describe(&self, story: &mut Story) {
        self.first_start.inspect(|&at| story.event(at, "its first task started"));
        let is_over = self.groups.keys().all(|(state, _)| matches!(state, JobState::Ended(_)));
        self.last_end.inspect(|&at| story.event(at, if is_over { "its last task ended" } else { "a task last ended" }));
        let largest = self.groups.iter().sorted_by_key(|(_, group)| std::cmp::Reverse(group.tasks.len()));
        for (&(state, exit), group) in largest.take(MOST_GROUPS) {
            let tasks = abridged(group.tasks.iter().copied().collect::<IndexSet>());
            let how = (!exit.is_success()).then(|| phrase![": ", verdict::exit(exit)]);
            story.fact("Tasks", phrase![tasks, " ", fate(state), how]);
        }
        if self.requeues > 0 {
            story.fact("Requeues", self.requeues);
        }
        match self.elapsed {
            Some((least, most)) if least == most => story.fact("Time", format!("{} for each task", span(most))),
            Some((least, most)) => story.fact("Time", format!("{} to {} for a task", span(least), span(most))),
            None => {}
        }
        if let Some((peak, most)) = self.peak_memory {
            let most = (most > 0).then(|| format!(" of {}", size(most)));
            story.fact("Memory", phrase![size(peak), most, " in the largest task"]);
        }
    }
}
