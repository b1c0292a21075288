//! What the controller's tasks share: the view to read, and the way into the write loop.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use drover_cluster::{Decision, State};
use drover_daemon::Audience;
use drover_daemon::users::Directory;
use drover_model::job::Job;
use drover_model::{Code, Refusal, Timestamp, Uid};
use drover_store::Store;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::disk::Disk;
use crate::holders::Holders;
use crate::interactive::Lines;
use crate::listings::Turns;
use crate::monitoring::audit::Deed;
use crate::nodes::Links;
use crate::relays::Relays;
use crate::waits::Waiters;

/// Decides, and returns what to do once that has committed. Either is dropped uncalled if the log has failed, or
/// this controller does not lead.
pub type Input = Box<dyn FnOnce(&mut Decision) -> Option<Release> + Send>;
pub type Release = Box<dyn FnOnce() + Send>;

pub struct Controller {
    pub conf: PathBuf,
    /// What the controller started with, and cannot change while it runs.
    pub contact: drover_config::Contact,
    pub started_at: Timestamp,
    pub audience: Audience,
    /// Its calls may block for as long as the disk hangs.
    pub store: Store,
    pub disk: Disk,
    pub history: drover_history::Reader,
    /// Holds every write that was acknowledged, and none that has not committed.
    pub views: watch::Sender<Arc<State>>,
    pub inbox: mpsc::UnboundedSender<Input>,
    /// Inputs of the decision that is being made, for once the scheduler has run.
    pub sequels: Mutex<Vec<Input>>,
    /// Why writes are refused, while the log is closed.
    pub outage: Mutex<Option<Refusal>>,
    pub seat: crate::seat::Seat,
    pub colleagues: Arc<crate::colleagues::Colleagues>,
    pub errands: crate::errands::Errands,
    pub users: Directory,
    pub links: Links,
    pub hooks: crate::hooks::Hooks,
    pub filters: crate::filters::Filters,
    pub monitoring: crate::monitoring::Monitoring,
    pub mirroring: crate::mirroring::Mirroring,
    pub relays: Relays,
    pub waiters: Waiters,
    pub watchers: crate::watches::Watchers,
    pub holders: Holders,
    pub lines: Lines,
    pub buckets: crate::request_limit::Buckets,
    pub listings: Turns,
    pub census: crate::listings::census::Kept,
    pub tokens: crate::tokens::Tokens,
    /// Held from reading the config file to logging it, so that an older reading never lands last.
    pub reconfiguring: tokio::sync::Mutex<()>,
    /// Held from looking at the history to logging a change to it.
    pub revising: tokio::sync::Mutex<()>,
    pub stop: Notify,
}

impl Controller {
    pub fn view(&self) -> Arc<State> {
        self.views.borrow().clone()
    }

    /// Has the write loop decide, and returns once the decision is durable and in the view.
    pub async fn decide<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&mut Decision) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.outage().map_or(Ok(()), Err)?;
        let deed = Deed::in_hand();
        let (reply, replied) = oneshot::channel();
        let _ = self.inbox.send(Box::new(move |decision| {
            let first = decision.events().len();
            let result = decide(decision);
            deed.inspect(|deed| deed.done(decision, first));
            Some(Box::new(move || _ = reply.send(result)))
        }));
        replied.await.map_err(|_| match self.outage() {
            Some(outage) => Code::Storage.because(format!("{}; this request may yet take effect", outage.detail)),
            None => Code::Unreachable.because("the controller is stopping, or no longer leads"),
        })?
    }

    /// As [`Controller::decide`], for what needs no answer.
    pub fn tell(&self, decide: impl FnOnce(&mut Decision) + Send + 'static) {
        let _ = self.inbox.send(Box::new(move |decision| {
            decide(decision);
            None
        }));
    }

    /// For an input, to go on within the same commit when the scheduler has had its turn.
    pub fn after_scheduling(&self, sequel: Input) {
        lock(&self.sequels).push(sequel);
    }

    pub fn outage(&self) -> Option<Refusal> {
        lock(&self.outage).clone()
    }
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs what may block, or take long, on another thread.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Code::Unreachable.because("the controller is stopping"))?
}

/// Under `PrivateData=jobs`, another's job is no different from one that does not exist.
pub fn may_see(state: &State, caller: Uid, job: &Job) -> bool {
    state.may_see_job(caller, job)
}
