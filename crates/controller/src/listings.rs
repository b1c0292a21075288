//! Listings: small ones straight from the view, large ones from another thread at the pace of their reader.

pub mod census;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use drover_cluster::State;
use drover_daemon::framed::Writer;
use drover_daemon::process::yielding;
use drover_daemon::users::User;
use drover_history::Selection;
use drover_model::job::Job;
use drover_model::{Code, Refusal, Shared, Uid};
use drover_report::{Census, Scene};
use drover_wire::listing::{Listing, Rows, Subject};
use drover_wire::request::Reply;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, mpsc};

use crate::controller::{Controller, aside, lock, now};
use crate::past::unreadable;

/// A listing keeps its thread for as long as its reader dawdles, so a user's further ones wait for their own.
const THREADS_PER_USER: usize = 16;
const CHUNKS_AHEAD: usize = 2;
const RUNS_PER_CHUNK: usize = 512;
const FEW_RUNS: usize = 64;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<Uid, Arc<Semaphore>>>);

impl Turns {
    pub async fn take(&self, user: Uid) -> Result<OwnedSemaphorePermit, AcquireError> {
        let turns = lock(&self.0).entry(user).or_insert_with(|| Arc::new(Semaphore::new(THREADS_PER_USER))).clone();
        turns.acquire_owned().await
    }
}

impl Controller {
    pub async fn list(self: &Arc<Self>, by: Uid, listing: Box<Listing>, replies: &mut Writer) -> Result<(), Refusal> {
        let user = self.users.user_if_quick(by).await;
        if drover_report::is_small(&self.view(), &listing) {
            return self.rows(&self.view(), by, user.as_deref(), &listing, &mut |rows| {
                replies.push(&Reply::Rows(rows));
                Ok(())
            });
        }
        let turn = self.listings.take(by).await;
        let (controller, view) = (self.clone(), self.view());
        let (chunks, mut made) = mpsc::channel(CHUNKS_AHEAD);
        let making = aside(move || {
            let _turn = turn;
            let mut sink = |rows| chunks.blocking_send(rows).map_err(hung_up);
            let mut make = || controller.rows(&view, by, user.as_deref(), &listing, &mut sink);
            if drover_report::is_long(&view, &listing) { yielding(make).map_err(no_thread)? } else { make() }
        });
        let sending = async move {
            while let Some(rows) = made.recv().await {
                replies.send(&Reply::Rows(rows)).await.map_err(hung_up)?;
            }
            Ok(())
        };
        let (made, sent) = tokio::join!(making, sending);
        made.and(sent)
    }

    fn rows(
        &self,
        state: &State,
        caller: Uid,
        user: Option<&User>,
        listing: &Listing,
        sink: &mut dyn FnMut(Rows) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (user, groups) = user.map(|user| (&*user.name, &*user.group_names)).unwrap_or_default();
        let scene = Scene { state, caller, user, groups, now: now(), vitals: &|node| self.links.vitals(node) };
        if let Subject::Accounts(query) = &listing.subject {
            return self.list_accounts(&scene, query, listing, sink);
        }
        if let Subject::Usage(query) = &listing.subject {
            return self.report(&scene, listing, query, sink);
        }
        if Census::serves(listing) {
            return drover_report::search(&scene, Some(&self.census.of(state)), listing, sink);
        }
        let Some(query) = drover_report::archive_query(&scene, listing) else {
            return drover_report::list(&scene, listing, &mut std::iter::empty(), sink);
        };
        let (since, until) = (Some(query.from), Some(query.until));
        let selection = Selection { users: query.users, since, until, ..Selection::of(query.jobs) };
        if let Some(runs) = self.few_runs(&selection, state.outbox().0) {
            return drover_report::list(&scene, listing, &mut runs.into_iter().map(Ok), sink);
        }
        // History is read and unpacked on one thread while rows are made on this one.
        std::thread::scope(|threads| {
            let (chunks, read) = sync_channel(CHUNKS_AHEAD);
            let reading = move || self.read_history(&selection, state.outbox().0, &chunks);
            std::thread::Builder::new().spawn_scoped(threads, reading).map_err(unreadable)?;
            drover_report::list(&scene, listing, &mut read.into_iter().flatten(), sink)
        })
    }

    /// The runs of some named jobs, unless they are enough to be worth a second thread, or cannot be read.
    fn few_runs(&self, selection: &Selection, bound: u64) -> Option<Vec<Shared<Job>>> {
        let mut runs = (1..FEW_RUNS).contains(&selection.ids.len()).then(Vec::new)?;
        let read = self.history.runs(selection, bound, &mut |job| {
            runs.push(job.clone());
            if runs.len() < FEW_RUNS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        (read.is_ok() && runs.len() < FEW_RUNS).then_some(runs)
    }

    fn read_history(&self, selection: &Selection, bound: u64, chunks: &SyncSender<Vec<Result<Shared<Job>, Refusal>>>) {
        let mut chunk = Vec::new();
        let read = self.history.runs(selection, bound, &mut |job| {
            chunk.push(Ok(job.clone()));
            let unwanted = chunk.len() == RUNS_PER_CHUNK && chunks.send(std::mem::take(&mut chunk)).is_err();
            if unwanted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        chunk.extend(read.err().map(|error| Err(unreadable(error))));
        let _ = chunks.send(chunk);
    }
}

fn no_thread(error: std::io::Error) -> Refusal {
    Code::Unreachable.because(format!("the controller cannot start a thread for the listing: {error}"))
}

fn hung_up<E>(_: E) -> Refusal {
    Code::Unreachable.because("the listing's reader has hung up")
}
