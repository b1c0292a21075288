//! What can go wrong with the state folder, in words for its admin.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the state folder {} is in use by another controller; stop that one first", .0.display())]
    Locked(PathBuf),
    #[error(
        "the state folder {} has held state, but both copies of {file} are missing or damaged; \
         `drover state verify` says what is left, and `drover state repair` keeps that",
        folder.display()
    )]
    Lost { folder: PathBuf, file: String },
    #[error(
        "both copies of {file} in {} are damaged from byte {from} to {}; `drover state verify` says what is affected",
        folder.display(),
        to.map_or("the end of that record".into(), |to| format!("byte {to}"))
    )]
    Damaged { folder: PathBuf, file: String, from: u64, to: Option<u64> },
    #[error("the state folder {} has format {found}, and this release reads up to {known}; upgrade", folder.display())]
    NewerFormat { folder: PathBuf, found: u32, known: u32 },
    #[error(
        "No space left on the disk of the state folder {}: {} KiB are free and {} KiB are needed; \
         work resumes once space is freed",
        folder.display(), free / 1024, needed / 1024
    )]
    NoSpace { folder: PathBuf, free: u64, needed: u64 },
    #[error(
        "No inodes left on the disk of the state folder {}: {free} are free and {needed} are needed; \
         work resumes once files are removed",
        folder.display()
    )]
    NoInodes { folder: PathBuf, free: u64, needed: u64 },
    #[error("the disk of the state folder {} is read-only; work resumes once it is writable", .0.display())]
    ReadOnly(PathBuf),
    #[error(
        "the state folder {} is gone: it was unmounted, renamed or removed, in whole or in part; \
         work resumes once it is back",
        .0.display()
    )]
    Gone(PathBuf),
    #[error(
        "the state folder {} now holds what another controller wrote; put the right one back, or restart slurmctld \
         to use this one",
        .0.display()
    )]
    Foreign(PathBuf),
    #[error(
        "the disk of the state folder {} has not answered for {seconds} s; work resumes once it does",
        folder.display()
    )]
    Hangs { folder: PathBuf, seconds: u64 },
    #[error("a repair or restore of {0} was cut short; rename {0}.new/drover to {0}")]
    HalfReplaced(String),
}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        io::Error::other(error)
    }
}

/// For `map_err` on a system call.
pub(crate) fn cannot<'a, E: Into<io::Error>>(action: &'static str, path: &'a Path) -> impl Fn(E) -> Error + 'a {
    move |cause| Error::Io { action, path: path.to_owned(), cause: cause.into() }
}
