//! Starts a file's write-back without waiting for it, which neither `std` nor `nix` offers.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;

/// Only a hint: an error of the write-back stays with the file, for the `fdatasync` that follows to report.
pub fn start(file: &File) {
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}
