//! The state folder: its lock, its first creation, and the files that belong to it.

use std::fs::{self, DirBuilder, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::cannot;
use crate::manifest::{self, FileName, Kind, Manifest};
use crate::pair::{Pair, SIDES, Side, flush_folder};
use crate::room::Room;
use crate::{Error, Result};

const SUBFOLDER: &str = "drover";
const LOCK: &str = "lock";
/// The lock file holds this from the first manifest on, so it bears witness even if both copies are removed.
const HAS_HELD_STATE: &[u8] = b"This folder holds the state of a Drover cluster.\n";

/// A locked state folder. The lock lasts as long as any clone, or anything opened from one.
#[derive(Clone)]
pub struct Store(Arc<Locked>);

struct Locked {
    folder: PathBuf,
    identity: u64,
    manifest: Mutex<Manifest>,
    room: Room,
    lock: Side,
}

impl Drop for Locked {
    /// Closing alone would leave the lock with any child that has been forked and has not yet run its program.
    fn drop(&mut self) {
        self.lock.file.unlock().ok();
    }
}

impl Store {
    /// Opens or creates the subfolder `drover` of `state_folder`, and touches nothing else there.
    pub fn open(state_folder: &Path) -> Result<Store> {
        let folder = state_folder.join(SUBFOLDER);
        for side in SIDES.map(|side| folder.join(side)) {
            DirBuilder::new().recursive(true).mode(0o700).create(&side).map_err(cannot("create", &side))?;
        }
        let lock = Side::open(folder.join(LOCK))?;
        lock.file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(folder.clone()),
            TryLockError::Error(cause) => cannot("lock", &lock.path)(cause),
        })?;
        let present = files_present(&folder)?;
        let witnessed = lock.len()? > 0;
        let lost = |file: String| Error::Lost { folder: folder.clone(), file };
        let manifest = match Manifest::open(&folder)? {
            Some(manifest) => manifest,
            None if witnessed || !present.is_empty() => return Err(lost(manifest::NAME.into())),
            None => Manifest::create(&folder, RandomState::new().hash_one(&folder))?,
        };
        if !witnessed {
            flush_folder(&folder)?;
            flush_folder(state_folder)?;
            lock.write(HAS_HELD_STATE, 0)?;
        }
        let listed = &manifest.contents.files;
        if let Some(name) = listed.keys().find(|name| present.binary_search(name).is_err()) {
            return Err(lost(name.to_string()));
        }
        // A file is listed before it is relied on, and struck off before it is removed.
        present.into_iter().filter(|name| !listed.contains_key(name)).for_each(|name| unlink(&folder, name));
        let (identity, room) = (manifest.contents.identity, Room::new(folder.clone()));
        let store = Store(Arc::new(Locked { folder, identity, manifest: Mutex::new(manifest), room, lock }));
        store.0.room.expect_snapshot(store.files(Kind::Snapshot).pop().map_or(0, |(_, length)| length));
        Ok(store)
    }

    /// Our own subfolder. What can be rebuilt may be kept there in one copy.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// Tells this folder's files from any other's.
    pub fn identity(&self) -> u64 {
        self.0.identity
    }

    /// Whether new work may be accepted. While it may not, the log's reserve still takes the ends of jobs.
    pub fn room(&self) -> Result<()> {
        self.0.room.check()
    }

    pub fn value(&self, name: &str) -> Option<Vec<u8>> {
        self.manifest().contents.values.get(name).map(|value| value.to_vec())
    }

    /// Durable on return. Values are for a few kilobytes in all, since each change writes all of them.
    pub fn set_value(&self, name: &str, value: &[u8]) -> Result<()> {
        self.manifest().change(|contents| drop(contents.values.insert(name.into(), value.to_vec().into())))
    }

    pub(crate) fn gauge(&self) -> &Room {
        &self.0.room
    }

    fn manifest(&self) -> MutexGuard<'_, Manifest> {
        self.0.manifest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The numbers and settled lengths of the files of one kind, oldest first.
    pub(crate) fn files(&self, kind: Kind) -> Vec<(u32, u64)> {
        let manifest = self.manifest();
        let files = manifest.contents.files.range(FileName(kind, 0)..=FileName(kind, u32::MAX));
        files.map(|(name, &length)| (name.1, length)).collect()
    }

    pub(crate) fn pair(&self, name: FileName) -> Result<Pair> {
        Pair::open(self.folder(), self.identity(), name.to_string())
    }

    /// An empty pair, whatever an earlier attempt has left under its name.
    pub(crate) fn new_pair(&self, name: FileName) -> Result<Pair> {
        let pair = self.pair(name)?;
        pair.cut(0)?;
        Ok(pair)
    }

    pub(crate) fn has_both_copies(&self, name: FileName, length: u64) -> bool {
        let path = |side| self.folder().join(side).join(name.to_string());
        SIDES.iter().all(|side| fs::metadata(path(side)).is_ok_and(|file| file.len() >= length))
    }

    /// In one step, lists files as durable up to a length and strikes off others, which are then removed.
    pub(crate) fn settle(&self, durable: &[(FileName, u64)], obsolete: &[FileName]) -> Result<()> {
        self.manifest().change(|contents| {
            contents.files.extend(durable.iter().copied());
            contents.files.retain(|name, _| !obsolete.contains(name));
        })?;
        obsolete.iter().for_each(|&name| unlink(self.folder(), name));
        Ok(())
    }
}

/// What stays behind is removed at the next opening.
pub(crate) fn unlink(folder: &Path, name: FileName) {
    for side in SIDES {
        fs::remove_file(folder.join(side).join(name.to_string())).ok();
    }
}

/// Sorted, and in either copy.
fn files_present(folder: &Path) -> Result<Vec<FileName>> {
    let mut names = Vec::new();
    for side in SIDES.map(|side| folder.join(side)) {
        for entry in fs::read_dir(&side).map_err(cannot("list", &side))? {
            names.extend(entry.map_err(cannot("list", &side))?.file_name().to_str().and_then(FileName::parse));
        }
    }
    names.sort_unstable();
    names.dedup();
    Ok(names)
}
