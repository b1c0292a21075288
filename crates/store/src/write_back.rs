//! Write-back of a file's pages without a flush of the disk's cache, which neither `std` nor `nix` offers.
#![allow(unsafe_code)]

use std::ffi::c_uint;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Only a hint: an error of the write-back stays with the file, for the next call that waits to report.
pub fn start(file: &File) {
    sync_file_range(file, libc::SYNC_FILE_RANGE_WRITE).ok();
}

/// Returns once the disk has taken every page, perhaps only into its cache.
pub fn finish(file: &File) -> io::Result<()> {
    sync_file_range(
        file,
        libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER,
    )
}

fn sync_file_range(file: &File, flags: c_uint) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    let result = unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
