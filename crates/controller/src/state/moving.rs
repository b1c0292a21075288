//! Lets the state follow a change of `StateSaveLocation` or `SlurmUser` at the controller's start.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::Path;

use anyhow::{Context, ensure};
use drover_daemon::users::User;
use drover_store::Store;

use super::copy::{self, Age};

/// A note of where this cluster's controller last kept its state.
pub struct Trail(File);

impl Trail {
    pub fn open(path: &Path) -> io::Result<Trail> {
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .custom_flags(nix::libc::O_NOFOLLOW)
            .open(path)
            .map(Trail)
    }

    /// Moves the state to `state_folder`, if that has none and the last folder does.
    pub fn follow(mut self, state_folder: &Path) -> anyhow::Result<()> {
        let mut last = Vec::new();
        self.0.read_to_end(&mut last)?;
        let last = Path::new(OsStr::from_bytes(&last));
        if last.is_absolute() && Store::exists(last) && !Store::exists(state_folder) {
            let (from, to) = (last.display(), state_folder.display());
            carry(last, state_folder).with_context(|| format!("cannot move the state from {from} to {to}"))?;
            tracing::warn!("StateSaveLocation has changed, so the state was moved from {from} to {to}");
        }
        let here = state_folder.as_os_str().as_bytes();
        self.0.write_all_at(here, 0)?;
        Ok(self.0.set_len(here.len() as u64)?)
    }
}

/// The old folder is renamed, since a controller that went back to it would give out its ids again.
fn carry(from: &Path, to: &Path) -> anyhow::Result<()> {
    let old = Store::open(from)?;
    let ((), empty) = Store::replace(to, &super::label("empty"), |staging| {
        let account = copy::read(from, Age::Current, Some(staging))?;
        ensure!(account.lost.is_empty(), "it is damaged; set the key back and run `drover state repair` first");
        Ok(())
    })?;
    fs::remove_dir_all(empty)?;
    Ok(fs::rename(old.folder(), old.folder().with_added_extension(super::label("moved")))?)
}

/// Gives the state folder and our part of it to the user, if that is another's. Only root can.
pub fn hand_over(state_folder: &Path, user: &User) -> io::Result<()> {
    let ours = Store::within(state_folder);
    match fs::metadata(&ours) {
        Ok(found) if found.uid() != user.uid.0 => {
            // It may be a folder that others use too, such as /var/spool.
            let is_ours = |entry: io::Result<fs::DirEntry>| {
                entry.is_ok_and(|entry| entry.path().file_prefix() == ours.file_name())
            };
            if fs::read_dir(state_folder)?.all(is_ours) {
                lchown(state_folder, Some(user.uid.0), Some(user.gid.0))?;
            }
            give(&ours, user)
        }
        _ => Ok(()),
    }
}

/// It follows no link, so that the folder's last owner cannot have another file given away.
fn give(path: &Path, user: &User) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give(&entry?.path(), user))?;
    }
    lchown(path, Some(user.uid.0), Some(user.gid.0))
}
