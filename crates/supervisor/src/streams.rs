//! The pipes and terminals between a supervisor and its tasks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, fchown};

use bstr::ByteSlice;
use drover_model::Uid;
use drover_tree::Branch;
use drover_tree::launch::Window;
use drover_tree::message::Output;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags};
use nix::pty;
use nix::sys::termios::{self, OutputFlags, SetArg};

use crate::system::{self, Woken};

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
/// What a terminal takes for the end of input.
const CONTROL_D: u8 = 4;

#[derive(Default)]
pub struct Streams {
    /// The one that has waited longest for its turn comes first.
    outlets: VecDeque<Outlet>,
    inlets: Vec<Inlet>,
    /// The input that some task has not taken, and how much came before it.
    input: VecDeque<u8>,
    input_taken: u64,
    input_ended: bool,
    terminal: Option<File>,
    scratch: Vec<u8>,
}

struct Outlet {
    rank: u32,
    is_error: bool,
    file: File,
    /// The start of a line; `None` where nothing waits for the end of one.
    partial: Option<Vec<u8>>,
}

struct Inlet {
    file: File,
    is_terminal: bool,
    /// How much of `input` it has had.
    written: usize,
}

/// Each of the methods that make a stream returns the task's end of it.
impl Streams {
    pub fn input_pipe(&mut self, owner: Uid) -> io::Result<OwnedFd> {
        let (theirs, ours) = pipe_of(owner)?;
        self.inlets.push(Inlet { file: unblocked(ours.into())?, is_terminal: false, written: 0 });
        Ok(theirs.into())
    }

    pub fn output_pipe(&mut self, rank: u32, is_error: bool, by_line: bool, owner: Uid) -> io::Result<OwnedFd> {
        let (ours, theirs) = pipe_of(owner)?;
        let (file, partial) = (unblocked(ours.into())?, by_line.then(Vec::new));
        self.outlets.push_back(Outlet { rank, is_error, file, partial });
        Ok(theirs.into())
    }

    /// Changes no byte, but keeps the C library from holding output back.
    pub fn output_terminal(&mut self, rank: u32, owner: Uid) -> io::Result<OwnedFd> {
        let (file, theirs) = open_terminal(owner)?;
        let mut modes = termios::tcgetattr(&theirs)?;
        modes.output_flags.remove(OutputFlags::OPOST);
        termios::tcsetattr(&theirs, SetArg::TCSANOW, &modes)?;
        self.outlets.push_back(Outlet { rank, is_error: false, file, partial: None });
        Ok(theirs)
    }

    pub fn terminal(&mut self, rank: u32, owner: Uid, window: Window) -> io::Result<OwnedFd> {
        let (file, theirs) = open_terminal(owner)?;
        self.inlets.push(Inlet { file: file.try_clone()?, is_terminal: true, written: 0 });
        self.outlets.push_back(Outlet { rank, is_error: false, file: file.try_clone()?, partial: None });
        self.terminal = Some(file);
        self.resize(window);
        Ok(theirs)
    }

    pub fn resize(&self, window: Window) {
        self.terminal.iter().for_each(|terminal| system::resize(terminal.as_fd(), window));
    }

    pub fn add_input(&mut self, bytes: &[u8]) {
        self.input.extend(bytes);
    }

    pub fn end_input(&mut self) {
        self.input_ended = true;
    }

    pub fn is_drained(&self) -> bool {
        self.outlets.is_empty()
    }

    pub fn poll_fds(&self, reading: bool) -> impl Iterator<Item = PollFd<'_>> {
        let outlets = self.outlets.iter().filter(move |_| reading);
        let inlets = self.inlets.iter().filter(|inlet| inlet.written < self.input.len());
        let outlets = outlets.map(|outlet| PollFd::new(outlet.file.as_fd(), PollFlags::POLLIN));
        outlets.chain(inlets.map(|inlet| PollFd::new(inlet.file.as_fd(), PollFlags::POLLOUT)))
    }

    /// Writes what the tasks take, and returns how much input all of them are rid of.
    pub fn feed(&mut self) -> u64 {
        let input = &*self.input.make_contiguous();
        self.inlets.retain_mut(|inlet| {
            if inlet.written < input.len() {
                match inlet.file.write(&input[inlet.written..]) {
                    Ok(count) => inlet.written += count,
                    Err(error) => return error.kind() == ErrorKind::WouldBlock,
                }
            }
            let finished = self.input_ended && inlet.written == input.len();
            if finished && inlet.is_terminal {
                let _ = inlet.file.write(&[CONTROL_D]);
            }
            !finished
        });
        let taken = self.inlets.iter().map(|inlet| inlet.written).min().unwrap_or(input.len());
        self.inlets.iter_mut().for_each(|inlet| inlet.written -= taken);
        self.input.drain(..taken);
        self.input_taken += taken as u64;
        self.input_taken
    }

    /// Reads once from each outlet that is ready or whose task has just `ended`, as far as the branch has room.
    pub fn collect(&mut self, branch: &mut Branch, woken: &Woken, ended: impl Fn(u32) -> bool) {
        for _ in 0..self.outlets.len() {
            let Some(mut outlet) = self.outlets.pop_front_if(|_| branch.has_room()) else { return };
            let due = woken.is_ready(outlet.file.as_fd()) || ended(outlet.rank);
            if !due || outlet.read(&mut self.scratch, branch, false) {
                self.outlets.push_back(outlet);
            }
        }
    }

    /// For when no process of the step is left: whoever else has got hold of a pipe is not waited for.
    pub fn drain(&mut self, branch: &mut Branch) {
        self.inlets.clear();
        while let Some(outlet) = self.outlets.front_mut().filter(|_| branch.has_room()) {
            if !outlet.read(&mut self.scratch, branch, true) {
                self.outlets.pop_front();
            }
        }
    }
}

impl Outlet {
    /// Says whether more may come.
    fn read(&mut self, scratch: &mut Vec<u8>, branch: &mut Branch, draining: bool) -> bool {
        if scratch.is_empty() {
            *scratch = vec![0; LONGEST_LINE];
        }
        let fresh = match self.file.read(scratch) {
            Ok(count) => &scratch[..count],
            Err(error) if error.kind() == ErrorKind::WouldBlock && !draining => return true,
            // A terminal ends with an error.
            Err(_) => &[],
        };
        let bytes = match &mut self.partial {
            None => fresh.into(),
            Some(partial) => {
                let line_end = fresh.rfind_byte(b'\n').map(|newline| newline + 1);
                let overlong = partial.len() + fresh.len() >= LONGEST_LINE;
                let Some(cut) = line_end.or((overlong || fresh.is_empty()).then_some(fresh.len())) else {
                    partial.extend_from_slice(fresh);
                    return true;
                };
                match std::mem::replace(partial, fresh[cut..].to_vec()) {
                    start if start.is_empty() => fresh[..cut].into(),
                    start => [&start, &fresh[..cut]].concat().into(),
                }
            }
        };
        let output = Output { rank: self.rank, is_error: self.is_error, bytes };
        if !output.bytes.is_empty() {
            branch.output(output);
        }
        !fresh.is_empty()
    }
}

/// Only a pipe's owner can open it again by a name such as `/dev/stderr`.
pub fn pipe_of(owner: Uid) -> io::Result<(io::PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    fchown(&reader, Some(owner.0), None)?;
    Ok((reader, writer))
}

fn unblocked(descriptor: OwnedFd) -> io::Result<File> {
    fcntl(&descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(descriptor.into())
}

/// Our end, and the task's.
fn open_terminal(owner: Uid) -> io::Result<(File, OwnedFd)> {
    let ours = pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    pty::unlockpt(&ours)?;
    let theirs = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(pty::ptsname_r(&ours)?)?;
    fchown(&theirs, Some(owner.0), None)?;
    Ok((OwnedFd::from(ours).into(), theirs.into()))
}
