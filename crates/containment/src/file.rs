//! The kernel's small files, with errors that name them.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use drover_model::IndexSet;

pub fn named(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A process chooses its own name, which need not be UTF-8.
pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    let bytes = fs::read(&path).map_err(named(path.as_ref()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

pub fn read_list(path: impl AsRef<Path>) -> io::Result<IndexSet> {
    match read(&path)?.as_str() {
        "" => Ok(IndexSet::default()),
        list => IndexSet::parse(list).map_err(|bad| named(path.as_ref())(io::Error::other(bad))),
    }
}

pub fn open_to_write(path: impl AsRef<Path>) -> io::Result<File> {
    File::options().write(true).open(&path).map_err(named(path.as_ref()))
}

/// In one call, since the kernel takes each write for a whole value.
pub fn write(path: impl AsRef<Path>, value: impl Display) -> io::Result<()> {
    open_to_write(&path)?.write_all(value.to_string().as_bytes()).map_err(named(path.as_ref()))
}

/// The number on the line `name 12` or `name: 12 kB`; zero without one.
pub fn figure(text: &str, name: &str) -> u64 {
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix([':', ' ']));
    rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
