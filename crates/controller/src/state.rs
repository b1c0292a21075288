//! What `drover state` does: verifying, repairing, backing up and restoring the state folder.
//!
//! All four read a folder whole, and all but the first write what they found to a new one, so none changes a file.

mod copy;
pub(crate) mod moving;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use drover_config::Contact;
use drover_model::JobId;
use drover_store::Store;
use drover_transport::ClusterKey;
use nix::unistd::geteuid;

pub use self::copy::Account;
use self::copy::Age;
use crate::start::slurm_user;

/// The state folder that a `slurm.conf` names.
pub struct StateFolder {
    conf: PathBuf,
    contact: Contact,
    pub path: PathBuf,
}

impl StateFolder {
    pub fn of(conf: &Path) -> anyhow::Result<StateFolder> {
        let contact = drover_config::contact(conf)?;
        Ok(StateFolder { conf: conf.to_owned(), path: std::path::absolute(&*contact.state_folder)?, contact })
    }

    /// Changes nothing, and the controller may be running.
    pub fn verify(&self) -> anyhow::Result<Account> {
        verify(&self.path)
    }

    /// Returns where the damaged folder is kept.
    pub fn repair(&self) -> anyhow::Result<(Account, PathBuf)> {
        self.replace("damaged", |staging| copy::read(&self.path, Age::Current, Some(staging)))
    }

    /// Holds all that was acknowledged before the call. The controller may be running.
    pub fn back_up(&self, backup: &Path) -> anyhow::Result<Account> {
        DirBuilder::new().mode(0o700).create(backup).with_context(|| format!("cannot make {}", backup.display()))?;
        let copied = verify_exists(&self.path).and_then(|()| {
            for file in ClusterKey::path(&self.conf).iter().chain([&self.conf]) {
                let copy = backup.join(file.file_name().unwrap_or_default());
                fs::copy(file, &copy)
                    .and_then(|_| fs::File::open(&copy)?.sync_all())
                    .with_context(|| format!("cannot copy {}", file.display()))?;
            }
            copy::read(&self.path, Age::Current, Some(backup))
        });
        copied.inspect_err(|_| _ = fs::remove_dir_all(backup))
    }

    /// `next_id` is for where the present folder cannot say which ids have been given out since the backup.
    pub fn restore(&self, backup: &Path, next_id: Option<JobId>) -> anyhow::Result<(Account, PathBuf)> {
        verify_exists(backup)?;
        let restored = self.replace("replaced", |staging| {
            let next_id = next_id.max(self.verify().ok().map(|present| present.state.next_job_id()));
            let account =
                copy::read(backup, Age::Past(next_id.map(|id| JobId(id.0.saturating_sub(1)))), Some(staging))?;
            let (theirs, ours) = (&account.state.config().cluster_name, &self.contact.cluster_name);
            ensure!(theirs == ours, "the backup is of cluster {theirs}, and this is {ours}; set ClusterName={theirs}");
            Ok(account)
        })?;
        let kept = ClusterKey::path(&backup.join("slurm.conf")).filter(|key| key.starts_with(backup));
        if let (None, Some(kept)) = (ClusterKey::path(&self.conf), kept) {
            let key = self.conf.with_file_name(kept.file_name().unwrap_or_default());
            fs::copy(&kept, &key).with_context(|| format!("cannot restore the cluster key {}", key.display()))?;
        }
        Ok(restored)
    }

    fn replace(
        &self,
        why: &str,
        build: impl FnOnce(&Path) -> anyhow::Result<Account>,
    ) -> anyhow::Result<(Account, PathBuf)> {
        let replaced = Store::replace(&self.path, &label(why), build);
        if geteuid().is_root() {
            moving::hand_over(&self.path, &slurm_user(&self.contact.user)?).context("cannot give it to SlurmUser")?;
        }
        replaced
    }
}

pub(crate) fn verify(state_folder: &Path) -> anyhow::Result<Account> {
    verify_exists(state_folder)?;
    copy::read(state_folder, Age::Current, None)
}

fn verify_exists(folder: &Path) -> anyhow::Result<()> {
    let ours = Store::within(folder);
    fs::read_dir(&ours).map(drop).with_context(|| format!("cannot read the state in {}", ours.display()))
}

/// For the name of a folder that is set aside.
fn label(why: &str) -> String {
    format!("{why}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"))
}
