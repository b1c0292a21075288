//! Watches the state folder from another thread, so that a disk that hangs stops no query.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_model::{Code, Refusal};
use drover_store::{Error, Store};
use tokio::sync::Notify;

use crate::controller::{Controller, lock};

/// Between two looks, the log's reserve takes what arrives on a disk that has just filled up.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A disk that takes this long over one call is taken to hang.
pub const PATIENCE_SECONDS: u64 = 10;

#[derive(Default)]
pub struct Disk {
    trouble: Mutex<Option<Refusal>>,
    /// The log is writing to files that a restart would not find.
    pub gone: Notify,
}

impl Disk {
    /// Whether the last look found room for new work.
    pub fn room(&self) -> Result<(), Refusal> {
        lock(&self.trouble).clone().map_or(Ok(()), Err)
    }

    fn note(&self, found: Result<(), Error>) {
        if matches!(found, Err(Error::Gone(_))) {
            self.gone.notify_waiters();
        }
        let trouble = found.err().map(|error| Code::Storage.because(error));
        match (std::mem::replace(&mut *lock(&self.trouble), trouble.clone()), trouble) {
            (None, Some(trouble)) => tracing::error!("new jobs are refused: {}", trouble.detail),
            (Some(_), None) => tracing::info!("the state folder has room for new jobs again"),
            _ => {}
        }
    }
}

pub fn hangs(store: &Store) -> Error {
    Error::Hangs { folder: store.folder().to_owned(), seconds: PATIENCE_SECONDS }
}

pub async fn watch(controller: Arc<Controller>) {
    for turn in 0.. {
        let store = controller.store.clone();
        let mut look = tokio::task::spawn_blocking(move || store.is_in_place(turn).and_then(|()| store.room()));
        let looked = match tokio::time::timeout(Duration::from_secs(PATIENCE_SECONDS), &mut look).await {
            Ok(looked) => looked,
            Err(_) => {
                controller.disk.note(Err(hangs(&controller.store)));
                look.await
            }
        };
        let Ok(found) = looked else { return };
        controller.disk.note(found);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
