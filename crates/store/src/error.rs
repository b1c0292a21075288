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
         restore the folder from a backup, or remove it to start an empty cluster",
        folder.display()
    )]
    Lost { folder: PathBuf, file: String },
    #[error(
        "both copies of {file} in {} are damaged from byte {from} to {}; restore either copy from a backup",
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
