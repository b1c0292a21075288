//! Gives the memory that listings have used back to the system, once they have stopped coming.
//!
//! The allocator keeps what a thread has freed, which spares the next listing its page faults: a tenth of its time.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use crate::controller::lock;

const QUIET: Duration = Duration::from_secs(1);
/// glibc shrinks a thread's heap only when a block of that heap with at least this size is freed, by any thread.
const HANDLE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Slack {
    /// A block in the heap of each thread that has made a listing.
    handles: Mutex<HashMap<ThreadId, Vec<u8>>>,
    listed: Notify,
}

impl Slack {
    /// To be called by the thread that has made a listing.
    pub fn note(&self) {
        lock(&self.handles).entry(thread::current().id()).or_insert_with(|| Vec::with_capacity(HANDLE_BYTES));
        self.listed.notify_one();
    }

    pub async fn give_back_when_quiet(self: Arc<Self>) {
        loop {
            self.listed.notified().await;
            while timeout(QUIET, self.listed.notified()).await.is_ok() {}
            let handles = std::mem::take(&mut *lock(&self.handles));
            _ = tokio::task::spawn_blocking(|| trimming(|| drop(handles))).await;
        }
    }
}

/// `malloc_trim` would leave the threads' heaps at their size, and lock the write loop's for as long as it walks that.
#[cfg(target_env = "gnu")]
fn trimming(free: impl FnOnce()) {
    use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
    // Setting one threshold stops glibc from raising either, so both get the values at which it would stop.
    const MAPPED_BYTES: i32 = 32 << 20;
    // SAFETY: the thresholds decide only where blocks come from and when free memory is unmapped.
    let set = |threshold, bytes| unsafe { mallopt(threshold, bytes) };
    set(M_TRIM_THRESHOLD, 0);
    free();
    set(M_TRIM_THRESHOLD, 2 * MAPPED_BYTES);
    set(M_MMAP_THRESHOLD, MAPPED_BYTES);
}

#[cfg(not(target_env = "gnu"))]
fn trimming(free: impl FnOnce()) {
    free();
}
