//! A command's end of a running step: input goes down and output is printed, and all else is handed to the command.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use drover_tree::{Client, Down, Up, timeout_until};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::Signal;

use crate::printer::Printer;
use crate::signals::{Signals, Woken};

const READ_BYTES: usize = 64 << 10;
/// Most steps have no input, and a large buffer would cost each of them page faults.
const FIRST_READ_BYTES: usize = 1 << 10;
/// Nothing tells a process that it has been brought to the foreground, where it may read the terminal again.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(500);

pub struct Attachment<'a> {
    pub client: Client,
    pub printer: Printer,
    /// The only rank whose output is printed, and the only one whose errors are.
    pub filters: [Option<u32>; 2],
    signals: &'a Signals,
    input: Option<File>,
    read_bytes: usize,
    input_paused_until: Option<Instant>,
}

pub enum Event {
    Message(Up),
    /// A reader of the output that hangs up counts as SIGPIPE.
    Signal(Signal),
    TimedOut,
}

impl<'a> Attachment<'a> {
    /// `signals` must catch SIGTTIN, so that a command in the background is not stopped for input that no task wants.
    pub fn new(client: Client, printer: Printer, input: Option<File>, signals: &'a Signals) -> Self {
        Attachment {
            client,
            printer,
            filters: [None; 2],
            signals,
            input,
            read_bytes: FIRST_READ_BYTES,
            input_paused_until: None,
        }
    }

    pub fn next(&mut self, deadline: Option<Instant>) -> io::Result<Event> {
        loop {
            // Output is bounded by its credit, which is given back only further down, so this ends.
            while let Some(message) = self.client.receive()? {
                match message {
                    Up::Output(output)
                        if self.filters[usize::from(output.is_error)].is_some_and(|only| only != output.rank) =>
                    {
                        self.client.consumed(&output)
                    }
                    Up::Output(output) => self.printer.print(output)?,
                    message => return Ok(Event::Message(message)),
                }
            }
            let now = Instant::now();
            if deadline.is_some_and(|deadline| deadline <= now) {
                return Ok(Event::TimedOut);
            }
            self.input_paused_until.take_if(|until| *until <= now);
            let [signalled, written, readable] = self.wait(deadline)?;
            if written {
                self.printer.written(|output| self.client.consumed(output));
                if std::mem::take(&mut self.printer.reader_gone) {
                    return Ok(Event::Signal(Signal::SIGPIPE));
                }
            }
            if readable {
                self.pass_input();
            }
            if let Some(signal) = signalled.then(|| self.signals.take()).flatten() {
                return Ok(Event::Signal(signal));
            }
        }
    }

    /// Waits until all output is written, or a signal for which `gives_up` holds. Says whether none was lost.
    pub fn finish(self, gives_up: impl Fn(Signal) -> bool) -> io::Result<bool> {
        let Attachment { client, mut printer, signals, .. } = self;
        drop(client);
        while !printer.close() {
            if matches!(signals.wait(Some(printer.as_fd()), None)?, Woken::Signal(signal) if gives_up(signal)) {
                return Ok(false);
            }
        }
        Ok(!printer.failed)
    }

    /// Whether the signals, the printer and the input have something.
    fn wait(&self, deadline: Option<Instant>) -> io::Result<[bool; 3]> {
        let input = self.input.as_ref().filter(|_| self.client.input_room() > 0 && self.input_paused_until.is_none());
        let own = [self.signals.as_fd(), self.printer.as_fd()].into_iter().chain(input.map(File::as_fd));
        let mut watched: Vec<_> =
            own.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).chain(self.client.poll_fds()).collect();
        let until = [deadline, self.client.deadline(), self.input_paused_until].into_iter().flatten().min();
        match poll(&mut watched, timeout_until(until)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = |place: usize| watched[place].any() == Some(true);
        Ok([ready(0), ready(1), input.is_some() && ready(2)])
    }

    fn pass_input(&mut self) {
        let Some(input) = &mut self.input else { return };
        let mut bytes = vec![0; self.client.input_room().min(self.read_bytes)];
        match input.read(&mut bytes) {
            Ok(length @ 1..) => {
                self.read_bytes = READ_BYTES;
                self.client.input(&bytes[..length]);
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) if nix::unistd::tcgetpgrp(&*input).is_ok_and(|group| group != nix::unistd::getpgrp()) => {
                self.input_paused_until = Some(Instant::now() + BACKGROUND_PAUSE);
            }
            Ok(0) | Err(_) => {
                self.input = None;
                self.client.send(&Down::InputEnd);
            }
        }
    }
}
