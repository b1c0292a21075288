//! The lock file, which keeps a second controller out and remembers that the folder has held state.

use std::fs::{self, DirBuilder, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::error::cannot;
use crate::pair::{SIDES, Side};
use crate::{Error, Result};

const LOCK: &str = "lock";
/// The lock file holds this and the folder's identity from the first manifest on, so it bears witness even if both
/// copies are removed.
const HAS_HELD_STATE: &str = "This folder holds the state of a Drover cluster: ";

pub struct Lock(pub Side);

impl Lock {
    pub fn take(folder: &Path) -> Result<Lock> {
        for side in SIDES.map(|side| folder.join(side)) {
            DirBuilder::new().recursive(true).mode(0o700).create(&side).map_err(cannot("create", &side))?;
        }
        let lock = Side::open(folder.join(LOCK))?;
        lock.file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(folder.to_owned()),
            TryLockError::Error(cause) => cannot("lock", &lock.path)(cause),
        })?;
        Ok(Lock(lock))
    }

    pub fn witness(&self, identity: u64) -> Result<()> {
        self.0.write(format!("{HAS_HELD_STATE}{identity:016x}\n").as_bytes(), 0)
    }
}

impl Drop for Lock {
    /// Closing alone would leave the lock with any child that has been forked and has not yet run its program.
    fn drop(&mut self) {
        self.0.file.unlock().ok();
    }
}

pub fn witnessed_identity(folder: &Path) -> Option<u64> {
    let text = fs::read_to_string(folder.join(LOCK)).ok()?;
    u64::from_str_radix(text.strip_prefix(HAS_HELD_STATE)?.trim_end(), 16).ok()
}
