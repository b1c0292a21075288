//! Version 2 has no list of devices. It asks a BPF program about each one that a process opens or makes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use super::DeviceNumber;

// From the kernel's `linux/bpf.h`.
const PROG_LOAD: i32 = 5;
const PROG_ATTACH: i32 = 8;
const PROG_TYPE_CGROUP_DEVICE: u32 = 15;
const ATTACH_CGROUP_DEVICE: u32 = 6;
/// The programs of outer cgroups still apply, and a container inside the job may add its own.
const ALLOW_MULTI: u32 = 2;
const DEVICE_BLOCK: i32 = 1;
const DEVICE_CHARACTER: i32 = 2;

const LOAD_WORD: u8 = 0x61;
const AND: u8 = 0x57;
const SKIP_IF_OTHER: u8 = 0x55;
const SET: u8 = 0xb7;
const EXIT: u8 = 0x95;

#[repr(C)]
struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    value: i32,
}

/// The start of `bpf_attr` for a load. The kernel takes the rest as zeros.
#[repr(C)]
struct Load {
    kind: u32,
    count: u32,
    instructions: u64,
    license: u64,
}

fn instruction(code: u8, target: u8, source: u8, offset: i16, value: i32) -> Instruction {
    let registers = if cfg!(target_endian = "little") { source << 4 | target } else { target << 4 | source };
    Instruction { code, registers, offset, value }
}

/// Register 1 points at three words: the kind of device in the lower half of the first, the major and the minor number.
fn program(denied: &[DeviceNumber]) -> Vec<Instruction> {
    let answer = |allow| [instruction(SET, 0, 0, 0, allow), instruction(EXIT, 0, 0, 0, 0)];
    let mut program = Vec::new();
    for device in denied {
        // Loading anew for each device leaves the verifier nothing to carry from one to the next.
        program.extend([
            instruction(LOAD_WORD, 2, 1, 0, 0),
            instruction(AND, 2, 0, 0, 0xffff),
            instruction(SKIP_IF_OTHER, 2, 0, 6, if device.block { DEVICE_BLOCK } else { DEVICE_CHARACTER }),
            instruction(LOAD_WORD, 2, 1, 4, 0),
            instruction(SKIP_IF_OTHER, 2, 0, 4, device.major as i32),
            instruction(LOAD_WORD, 2, 1, 8, 0),
            instruction(SKIP_IF_OTHER, 2, 0, 2, device.minor as i32),
        ]);
        program.extend(answer(0));
    }
    program.extend(answer(1));
    program
}

/// The cgroup holds the program from then on, whatever becomes of this process.
pub fn attach(cgroup: &Path, denied: &[DeviceNumber]) -> io::Result<()> {
    if denied.is_empty() {
        return Ok(());
    }
    let (cgroup, program) = (File::open(cgroup)?, program(denied));
    let load = Load {
        kind: PROG_TYPE_CGROUP_DEVICE,
        count: program.len() as u32,
        instructions: program.as_ptr().expose_provenance() as u64,
        license: c"Apache-2.0".as_ptr().expose_provenance() as u64,
    };
    // SAFETY: `load` points at data that outlives the call, whose result is a new descriptor that nothing else owns.
    let loaded = unsafe { OwnedFd::from_raw_fd(bpf(PROG_LOAD, &load)?) };
    let attachment = [cgroup.as_raw_fd() as u32, loaded.as_raw_fd() as u32, ATTACH_CGROUP_DEVICE, ALLOW_MULTI];
    // SAFETY: the attachment holds no pointer.
    unsafe { bpf(PROG_ATTACH, &attachment) }.map(drop)
}

/// # Safety
/// `attributes` is the start of the command's `bpf_attr`, and its pointers are live.
unsafe fn bpf<T>(command: i32, attributes: &T) -> io::Result<i32> {
    // SAFETY: the size is the true one, and the caller vouches for the content.
    match unsafe { libc::syscall(libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>()) } {
        ..0 => Err(io::Error::other(format!("cannot attach a BPF device filter: {}", io::Error::last_os_error()))),
        result => Ok(result as i32),
    }
}
