//! Callers that wait for a job or its steps to end. Each is a parked task that a commit wakes.

use std::collections::HashMap;
use std::sync::Mutex;

use drover_model::filter::JobRef;
use drover_model::job::{Job, Outcome};
use drover_model::step::Exit;
use drover_model::{Code, JobId, Refusal, StepId, Uid};
use tokio::sync::watch;

use crate::controller::{Controller, lock, may_see};
use crate::past::is_named;

/// Only unfinished jobs are waited for, and each is woken when it finishes, so no entry outlives its job.
#[derive(Default)]
pub struct Waiters(Mutex<HashMap<JobId, watch::Sender<()>>>);

impl Waiters {
    pub fn wake(&self, job: JobId) {
        lock(&self.0).remove(&job);
    }

    pub fn wake_all(&self) {
        lock(&self.0).clear();
    }

    /// Views are published on this same thread, so none comes between a caller's look at one and this call.
    pub fn news_of(&self, job: JobId) -> impl Future<Output = ()> + use<> {
        let mut news = lock(&self.0).entry(job).or_default().subscribe();
        async move { _ = news.changed().await }
    }
}

impl Controller {
    pub async fn await_end(&self, by: Uid, id: JobId) -> Result<(Outcome, Exit), Refusal> {
        loop {
            let view = self.view();
            let Some(job) = view.job(id).or_else(|| view.members(id).next()) else {
                let runs = self.retired(&view, [id].into()).await?.into_values().flatten();
                let last = runs.filter(|job| job.is_finished() && may_see(&view, by, job));
                let results = last.filter_map(|job| Some((job.end.as_ref()?.outcome, job.exit)));
                return results.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1))).ok_or(Code::UnknownJob.into());
            };
            if !may_see(&view, by, job) {
                return Err(Code::UnknownJob.into());
            }
            if let Some(result) = view.result(id) {
                return Ok(result);
            }
            // A view that is kept holds on to every record that has changed since.
            drop(view);
            self.waiters.news_of(id).await;
        }
    }

    pub async fn await_steps(&self, by: Uid, name: &JobRef) -> Result<(), Refusal> {
        loop {
            let view = self.view();
            let mut jobs = view.resolve(name);
            jobs.retain(|picked| may_see(&view, by, picked.job));
            if jobs.is_empty() {
                let mut runs = self.retired(&view, [name.id].into()).await?.into_values().flatten();
                let known = runs.any(|job| is_named(&job, name) && may_see(&view, by, &job));
                return if known { Ok(()) } else { Err(Code::UnknownJob.into()) };
            }
            let Some(busy) = jobs.iter().find(|picked| runs_a_step(picked.job, name.step)) else { return Ok(()) };
            let news = self.waiters.news_of(busy.job.id);
            drop(view);
            news.await;
        }
    }
}

fn runs_a_step(job: &Job, only: Option<StepId>) -> bool {
    let awaited = |id| only.map_or(matches!(id, StepId::Numbered(_)), |only| only == id);
    let mut steps = job.run.iter().flat_map(|run| run.steps.values());
    !job.is_finished() && steps.any(|step| step.end.is_none() && awaited(step.id))
}
