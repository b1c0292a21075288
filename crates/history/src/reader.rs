//! Answers questions about finished runs, on any thread.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};

use drover_model::job::Job;
use drover_model::{Bytes, Digest, Shared, codec};
use drover_store::ArchiveReader;

use crate::block::Block;
use crate::cache::{Cache, Unpacked};
use crate::catalog::{Catalog, Excerpt, is_damage};
use crate::row::{Pointer, Selection};
use crate::{Error, Result, lock};

/// Its calls block. One that finds the index damaged rebuilds it, and then goes on.
#[derive(Clone)]
pub struct Reader {
    catalog: Arc<Mutex<Catalog>>,
    archive: ArchiveReader,
    cache: Arc<Cache>,
}

impl Reader {
    pub(crate) fn new(catalog: Catalog, archive: ArchiveReader) -> Reader {
        Reader { catalog: Arc::new(Mutex::new(catalog)), archive, cache: Arc::default() }
    }

    /// Never one that a failed rebuild has left incomplete.
    pub(crate) fn catalog(&self) -> Result<MutexGuard<'_, Catalog>> {
        let mut catalog = lock(&self.catalog);
        catalog.complete()?;
        Ok(catalog)
    }

    /// Visits the selected runs whose sequence numbers are below `bound`, ascending by [`Job::history_order`].
    pub fn runs(
        &self,
        selection: &Selection,
        bound: u64,
        visit: &mut dyn FnMut(&Shared<Job>) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut last, mut block) = (None, None::<Arc<Unpacked>>);
        let mut fetch = |pointer: Pointer| {
            // A second attempt passes what the first has visited.
            if Some(pointer) <= last {
                return Ok(ControlFlow::Continue(()));
            }
            let current = match block.take() {
                Some(block) if block.place == pointer.block => block,
                _ => self.cache.block(&self.archive, pointer.block)?,
            };
            let job = block.insert(current).run(pointer.sequence)?;
            last = Some(pointer);
            Ok(visit(job))
        };
        self.mending(&mut |catalog| {
            let excerpt = catalog.excerpt(selection, bound);
            drop(catalog);
            merge(excerpt, selection, &mut fetch)
        })
    }

    /// A script or an environment that a finished run asked to have kept.
    pub fn blob(&self, digest: Digest) -> Result<Option<Bytes>> {
        self.mending(&mut |catalog| {
            let Some(place) = catalog.blob(digest)? else { return Ok(None) };
            drop(catalog);
            match codec::decode(&self.archive.read(place)?)? {
                Block::Blob(found, bytes) if found == digest => Ok(Some(bytes[..].into())),
                _ => Err(Error::Mismatch),
            }
        })
    }

    pub(crate) fn mending<T>(&self, attempt: &mut dyn FnMut(MutexGuard<Catalog>) -> Result<T>) -> Result<T> {
        let catalog = self.catalog()?;
        let edition = catalog.edition;
        match attempt(catalog) {
            Err(cause) if is_damage(&cause) => {
                let mut catalog = self.catalog()?;
                if catalog.edition == edition {
                    catalog.rebuild(&cause)?;
                }
                attempt(catalog)
            }
            result => result,
        }
    }
}

fn merge(
    excerpt: Excerpt,
    selection: &Selection,
    fetch: &mut dyn FnMut(Pointer) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut backlog = excerpt.backlog.into_iter().peekable();
    let mut up_to = |indexed: Option<Pointer>| {
        while let Some(earlier) = backlog.next_if(|&waiting| indexed.is_none_or(|indexed| waiting < indexed)) {
            if fetch(earlier)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        indexed.map_or(Ok(ControlFlow::Continue(())), &mut *fetch)
    };
    if let Some(index) = excerpt.index
        && index.select(selection, excerpt.indexed, &mut |pointer| up_to(Some(pointer)))?.is_break()
    {
        return Ok(());
    }
    up_to(None).map(drop)
}
