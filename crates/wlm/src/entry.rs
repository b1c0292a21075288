//! The way of Slurm's commands past the start of Rust's runtime, which would take a fifteenth of their time to read
//! `/proc/self/maps`. All that they lose is the message on a stack overflow. `build.rs` has the C library call here.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::process::ExitCode;

use nix::libc;

unsafe extern "C" {
    /// Starts the runtime, and then `crate::main`.
    fn __real_main(count: c_int, words: *const *const c_char) -> c_int;
}

// SAFETY: the name and the signature are those that the linker's `--wrap=main` asks for.
#[unsafe(no_mangle)]
extern "C" fn __wrap_main(count: c_int, words: *const *const c_char) -> c_int {
    let mut arguments = std::env::args_os();
    let command = arguments.next().and_then(|called| crate::Program::called(&called));
    let Some(command) = command.filter(|it| !it.is_daemon() && streams_are_open()) else {
        // SAFETY: these are the C library's own arguments.
        return unsafe { __real_main(count, words) };
    };
    // SAFETY: no handler is installed. The runtime does the same.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let status = command.run(arguments.collect());
    // This flushes standard output, as the runtime would.
    std::process::exit((0..=u8::MAX).find(|&code| ExitCode::from(code) == status).map_or(1, i32::from))
}

/// The runtime stops up a closed one, lest the next file that is opened take its place.
fn streams_are_open() -> bool {
    // SAFETY: the call only asks about a number.
    (0..=2).all(|stream| unsafe { libc::fcntl(stream, libc::F_GETFD) } >= 0)
}
