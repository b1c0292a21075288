//! How the binary's own code is mapped. A command touches some seventy places in it, and each costs a page fault unless
//! the kernel caches the file in huge pages. Kernels and file systems without those refuse the advice, which is harmless.
#![allow(unsafe_code)]

use nix::libc::{self, c_int};

/// `build.rs` has the image aligned to this.
const HUGE_PAGE: usize = 2 << 20;
/// `libc` has it for glibc only.
const MADV_COLLAPSE: c_int = 25;

unsafe extern "C" {
    /// The linker's names for the first byte of the image and the end of its code.
    static __executable_start: u8;
    static etext: u8;
}

/// For daemons. The commands on their host gain from it, since they share the cache.
pub fn gather() {
    advise(MADV_COLLAPSE);
}

/// For processes whose children become tasks. The kernel counts what those had mapped into each task's peak memory.
pub fn keep_small() {
    advise(libc::MADV_NOHUGEPAGE);
}

/// Page by page, since a refusal of one would end the call.
fn advise(advice: c_int) {
    let (start, end) = (&raw const __executable_start as usize, &raw const etext as usize);
    for page in (start..end).step_by(HUGE_PAGE) {
        // SAFETY: neither advice changes what any memory holds.
        unsafe { libc::madvise(page as *mut _, HUGE_PAGE.min(end - page), advice) };
    }
}
