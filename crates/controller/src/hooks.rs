//! Runs `PrologSlurmctld` and `EpilogSlurmctld`. The runs that wait for them are in the state.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use drover_hooks::{Runner, Task};
use drover_model::RunId;
use drover_model::environment::Variables;
use drover_model::hook::Hook;

use crate::controller::{Controller, lock};

/// Of each kind, so that prologs that hang keep no job from finishing.
const AT_ONCE: usize = 128;

pub struct Hooks {
    prologs: Runner,
    epilogs: Runner,
    /// A log that is opened anew asks for these again.
    underway: Mutex<BTreeSet<(RunId, Hook)>>,
}

impl Default for Hooks {
    fn default() -> Hooks {
        Hooks { prologs: Runner::new(AT_ONCE), epilogs: Runner::new(AT_ONCE), underway: Mutex::default() }
    }
}

impl Controller {
    pub async fn run_hook(self: Arc<Self>, run: RunId, hook: Hook) {
        if !lock(&self.hooks.underway).insert((run, hook)) {
            return;
        }
        let turn = if hook.is_prolog() { &self.hooks.prologs } else { &self.hooks.epilogs }.turn().await;
        let call = {
            // A job that was cancelled while it waited for its turn needs no prolog.
            let view = self.view();
            let job = view.awaiting(run, hook).filter(|job| !hook.is_prolog() || job.end.is_none());
            job.map(|job| view.hook_call(hook, job))
        };
        let failure = match call {
            Some(call) => turn.run(Task::of_hook(call, &self.conf, Variables::default())).await.err(),
            None => None,
        };
        failure.iter().for_each(|failure| tracing::error!("{} failed for job {}: {failure}", hook.name(), run.job));
        self.tell(move |decision| decision.controller_hook_ended(run, hook, failure.as_ref()));
        lock(&self.hooks.underway).remove(&(run, hook));
    }
}
