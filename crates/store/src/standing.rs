//! Whether the folder is still where it was opened, and taking it up again after it was not.
//!
//! Every file is held open, so one that is removed under a running controller is not lost: it is written back.

use std::fs::{self, DirBuilder};
use std::io::{self, Seek};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use crate::error::cannot;
use crate::manifest::Manifest;
use crate::pair::{Side, flush_folder};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    InPlace,
    /// It lives on only as our open file.
    Removed,
    /// Its disk was unmounted or its folder renamed, and nothing is in its place.
    Elsewhere,
    /// Another file has its path, perhaps itself on a disk that was mounted anew.
    Replaced,
}

impl Side {
    pub fn whereabouts(&self) -> Whereabouts {
        match (self.file.metadata(), fs::metadata(&self.path)) {
            (Ok(ours), Ok(there)) if (ours.dev(), ours.ino()) == (there.dev(), there.ino()) => Whereabouts::InPlace,
            (Ok(ours), _) if ours.nlink() == 0 => Whereabouts::Removed,
            (_, Ok(_)) => Whereabouts::Replaced,
            (_, Err(_)) => Whereabouts::Elsewhere,
        }
    }

    fn is_longer_than_its_path(&self) -> bool {
        matches!((self.len(), fs::metadata(&self.path)), (Ok(ours), Ok(there)) if ours > there.len())
    }

    /// Puts a copy of the open file at its path.
    fn write_back(&self) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(cannot("create", folder))?;
        let copy = Side::open(self.path.with_added_extension("new"))?;
        let copied = (&self.file).rewind().and_then(|()| io::copy(&mut &self.file, &mut &copy.file));
        copied.and_then(|length| copy.file.set_len(length)).map_err(cannot("write", &copy.path))?;
        copy.flush()?;
        fs::rename(&copy.path, &self.path).map_err(cannot("replace", &self.path))?;
        tracing::warn!("wrote {} back from the file that this controller had open", self.path.display());
        folder.ancestors().take(3).try_for_each(flush_folder)
    }
}

/// Makes the paths hold what `files` hold, unless they hold just that already. The manifest must come last.
pub fn put_back(folder: &Path, ours: &Manifest, files: &[&Side]) -> Result<()> {
    let found: Vec<_> = files.iter().map(|file| (file, file.whereabouts())).collect();
    if found.iter().any(|&(_, whereabouts)| whereabouts == Whereabouts::Elsewhere) {
        return Err(Error::Gone(folder.to_owned()));
    }
    let is_current = match Manifest::peek(folder)? {
        Some(there) if there.identity != ours.contents.identity || there.generation > ours.contents.generation => {
            return Err(Error::Foreign(folder.to_owned()));
        }
        there => {
            there.is_some_and(|there| (&there.files, &there.values) == (&ours.contents.files, &ours.contents.values))
        }
    };
    found.into_iter().try_for_each(|(file, whereabouts)| match whereabouts {
        Whereabouts::Removed => file.write_back(),
        Whereabouts::Replaced if !is_current || file.is_longer_than_its_path() => file.write_back(),
        _ => Ok(()),
    })
}
