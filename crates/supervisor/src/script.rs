//! The batch script's file, which only its user can read. The tasks of an array share one write of it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::PathBuf;

use drover_model::{Bytes, Uid};

const MODE: u32 = 0o500;

pub struct Script {
    path: PathBuf,
    written: Option<(Bytes, Metadata)>,
}

impl Script {
    pub fn at(path: PathBuf) -> Script {
        Script { path, written: None }
    }

    pub fn write(&mut self, text: &Bytes, owner: Uid) -> io::Result<()> {
        if self.holds(text, owner) {
            return Ok(());
        }
        // A new file, since the last user may still have the old one open.
        self.remove();
        let mut file = File::options().write(true).create_new(true).mode(MODE).open(&self.path)?;
        file.write_all(text)?;
        file.set_permissions(PermissionsExt::from_mode(MODE))?;
        fchown(&file, Some(owner.0), None)?;
        self.written = Some((text.clone(), file.metadata()?));
        Ok(())
    }

    /// A job can change its script, and the next must not run the result.
    fn holds(&self, text: &Bytes, owner: Uid) -> bool {
        let stamp = |file: &Metadata| (file.ino(), file.mode(), file.size(), file.ctime(), file.ctime_nsec());
        self.written.as_ref().is_some_and(|(content, then)| {
            then.uid() == owner.0
                && content == text
                && fs::symlink_metadata(&self.path).is_ok_and(|now| stamp(&now) == stamp(then))
        })
    }

    /// If this fails, so does the next write.
    fn remove(&mut self) {
        self.written = None;
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.remove();
    }
}
