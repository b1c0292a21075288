//! Word of how far the log is committed, or of why it has stopped.

use tokio::sync::watch;

use crate::{Error, Position};

#[derive(Default)]
struct Progress {
    committed: Position,
    failure: Option<Error>,
}

#[derive(Clone, Default)]
pub(crate) struct Herald(watch::Sender<Progress>);

#[derive(Clone)]
pub struct Commits {
    progress: watch::Receiver<Progress>,
    seen: Position,
}

impl Herald {
    pub fn committed(&self, position: Position) {
        self.0.send_if_modified(|progress| std::mem::replace(&mut progress.committed, position) != position);
    }

    /// The first failure is the cause; the later ones follow from it.
    pub fn failed(&self, error: Error) -> Error {
        let mut cause = error.clone();
        self.0.send_modify(|progress| cause = progress.failure.get_or_insert(error).clone());
        cause
    }

    pub fn listen(&self) -> Commits {
        Commits { progress: self.0.subscribe(), seen: self.0.borrow().committed }
    }
}

impl Commits {
    /// The newest committed position, once it is past the one returned last. Cancel-safe.
    pub async fn next(&mut self) -> Result<Position, Error> {
        self.seen = self.wait(Position(self.seen.0 + 1)).await?;
        Ok(self.seen)
    }

    pub async fn reached(&mut self, position: Position) -> Result<(), Error> {
        self.wait(position).await.map(drop)
    }

    async fn wait(&mut self, wanted: Position) -> Result<Position, Error> {
        let progress = self.progress.wait_for(|progress| progress.committed >= wanted || progress.failure.is_some());
        match &*progress.await.map_err(|_| Error::stopped("it was closed"))? {
            Progress { committed, failure: Some(failure) } if *committed < wanted => Err(failure.clone()),
            Progress { committed, .. } => Ok(*committed),
        }
    }
}
