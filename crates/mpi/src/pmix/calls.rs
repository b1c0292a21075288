//! What `libpmix` asks of its host, turned from calls on its thread into values on the server's.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;
use std::{ptr, slice};

use super::interface::*;

pub enum Call {
    Joined(u32),
    Finalized(u32),
    Abort {
        rank: u32,
        code: i32,
        done: Waiter<Done>,
    },
    /// Every local one of `ranks` has come with its part of `data`. `None` is all ranks.
    Fence {
        ranks: Option<Vec<u32>>,
        data: Vec<u8>,
        answer: Waiter<Deliver>,
    },
    /// A local rank wants what a rank on another node has put.
    Fetch {
        rank: u32,
        answer: Waiter<Deliver>,
    },
    /// The answer to `Library::look_up`.
    Found {
        ticket: usize,
        data: Option<Vec<u8>>,
    },
}

/// The library's callbacks carry no context of ours.
static LISTENER: OnceLock<Box<dyn Fn(Call) + Send + Sync>> = OnceLock::new();

pub fn module(listener: impl Fn(Call) + Send + Sync + 'static) -> &'static Module {
    static MODULE: Module = Module {
        client_connected,
        client_finalized,
        abort,
        fence_nb,
        direct_modex,
        publish_to_allocate: [0; _],
        job_control,
        rest: [0; _],
    };
    LISTENER.get_or_init(|| Box::new(listener));
    &MODULE
}

fn tell(call: Call, status: Status) -> Status {
    LISTENER.get().inspect(|listener| listener(call)).map_or(ERR_NOT_SUPPORTED, |_| status)
}

/// A request of the library's that waits for its one answer.
pub struct Waiter<F>(F, Opaque);

// SAFETY: the library takes its answers on any thread.
unsafe impl<F> Send for Waiter<F> {}

impl Waiter<Done> {
    pub fn release(self) {
        // SAFETY: the function and its argument came together, and are used once.
        self.0.inspect(|done| unsafe { done(SUCCESS, self.1) });
    }
}

impl Waiter<Deliver> {
    pub fn deliver(self, data: Result<Vec<u8>, Status>) {
        unsafe extern "C" fn free(data: Opaque) {
            // SAFETY: this is the box from below, which the library hands back once.
            drop(unsafe { Box::from_raw(data.cast::<Vec<u8>>()) });
        }
        let Some(deliver) = self.0 else { return };
        let (status, data) = data.map_or_else(|status| (status, Vec::new()), |data| (SUCCESS, data));
        let (start, length) = (if data.is_empty() { ptr::null() } else { data.as_ptr() }, data.len());
        // SAFETY: the function and its argument came together and are used once. The bytes stay until `free`.
        unsafe { deliver(status, start, length, self.1, Some(free), Box::into_raw(Box::new(data)).cast()) };
    }
}

/// # Safety
/// `start` is null or leads to `length` values.
unsafe fn copy<T: Copy>(start: *const T, length: usize) -> Vec<T> {
    // SAFETY: as the caller promises.
    if start.is_null() { Vec::new() } else { unsafe { slice::from_raw_parts(start, length) }.to_vec() }
}

extern "C" fn client_connected(client: &Proc, _: Opaque, _: Done, _: Opaque) -> Status {
    tell(Call::Joined(client.rank), OPERATION_SUCCEEDED)
}

extern "C" fn client_finalized(client: &Proc, _: Opaque, _: Done, _: Opaque) -> Status {
    tell(Call::Finalized(client.rank), OPERATION_SUCCEEDED)
}

extern "C" fn abort(
    client: &Proc,
    _: Opaque,
    code: c_int,
    _: *const c_char,
    _: Opaque,
    _: usize,
    done: Done,
    context: Opaque,
) -> Status {
    tell(Call::Abort { rank: client.rank, code, done: Waiter(done, context) }, SUCCESS)
}

unsafe extern "C" fn fence_nb(
    members: *const Proc,
    count: usize,
    _: Opaque,
    _: usize,
    data: *const u8,
    length: usize,
    deliver: Deliver,
    context: Opaque,
) -> Status {
    // SAFETY: the library passes each array with its length.
    let (members, data) = unsafe { (copy(members, count), copy(data, length)) };
    let ranks = members.iter().map(|member| Some(member.rank).filter(|&rank| rank != RANK_WILDCARD)).collect();
    tell(Call::Fence { ranks, data, answer: Waiter(deliver, context) }, SUCCESS)
}

extern "C" fn direct_modex(owner: &Proc, _: Opaque, _: usize, deliver: Deliver, context: Opaque) -> Status {
    tell(Call::Fetch { rank: owner.rank, answer: Waiter(deliver, context) }, SUCCESS)
}

/// Only if the host has this entry does the library take a client's list of files to remove after it, by itself.
extern "C" fn job_control(_: Opaque, _: Opaque, _: usize, _: Opaque, _: usize, _: Opaque, _: Opaque) -> Status {
    ERR_NOT_SUPPORTED
}

pub unsafe extern "C" fn found(status: Status, data: *const u8, length: usize, ticket: Opaque) {
    // SAFETY: the library passes the bytes with their length.
    let data = (status == SUCCESS).then(|| unsafe { copy(data, length) });
    tell(Call::Found { ticket: ticket.addr(), data }, SUCCESS);
}
