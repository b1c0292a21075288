//! Writes the tasks' output on a thread of its own, so that a slow reader holds up the tasks and not the signals.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use drover_commands::program;
use drover_tree::message::Output;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::{EfdFlags, EventFd};

/// Small pieces are gathered up to this size.
const GATHERED_BYTES: usize = 32 << 10;

/// Where the output of the ranks from `first` on goes.
pub struct Outlet {
    pub first: u32,
    pub output: File,
    pub error: File,
    /// The width of the label, if lines get one.
    pub label: Option<usize>,
}

enum Item {
    Output(Output),
    Complaint(String),
}

enum News {
    Written(Output),
    Failed,
    ReaderGone,
}

/// Its descriptor can be read when there is something for `written` or `is_done` to tell.
pub struct Printer {
    queue: Option<Sender<Item>>,
    written: Receiver<News>,
    news: Arc<EventFd>,
    /// Until the first item: many steps print nothing.
    unstarted: Option<Writer>,
    done: bool,
    /// Some output could not be written.
    pub failed: bool,
    /// A reader has seen enough, as `head` does.
    pub reader_gone: bool,
}

struct Writer {
    outlets: Vec<Outlet>,
    queue: Receiver<Item>,
    written: Sender<News>,
    gathered: Vec<u8>,
    /// The outlet and the stream of what is gathered.
    bound_for: (usize, bool),
    broken: Vec<(usize, bool)>,
}

impl Printer {
    pub fn new(outlets: Vec<Outlet>) -> io::Result<Printer> {
        let ((sender, queue), (written, receiver)) = (channel(), channel());
        let writer =
            Writer { outlets, queue, written, gathered: Vec::new(), bound_for: (0, false), broken: Vec::new() };
        let news = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?.into();
        Ok(Printer {
            queue: Some(sender),
            written: receiver,
            news,
            unstarted: Some(writer),
            done: false,
            failed: false,
            reader_gone: false,
        })
    }

    pub fn print(&mut self, output: Output) -> io::Result<()> {
        self.push(Item::Output(output))
    }

    /// An error message, after the output so far.
    pub fn complain(&mut self, message: String) -> io::Result<()> {
        self.push(Item::Complaint(message))
    }

    fn push(&mut self, item: Item) -> io::Result<()> {
        if let Some(writer) = self.unstarted.take() {
            let news = self.news.clone();
            std::thread::Builder::new().spawn(move || {
                writer.run(&news);
                news.write(1)
            })?;
        }
        self.queue.as_ref().and_then(|queue| queue.send(item).ok()).ok_or_else(|| ErrorKind::BrokenPipe.into())
    }

    /// Hands over the output that is out of the way.
    pub fn written(&mut self, mut each: impl FnMut(&Output)) {
        let _ = self.news.read();
        loop {
            match self.written.try_recv() {
                Ok(News::Written(output)) => each(&output),
                Ok(News::Failed) => self.failed = true,
                Ok(News::ReaderGone) => self.reader_gone = true,
                Err(why) => return self.done = why == TryRecvError::Disconnected,
            }
        }
    }

    /// Takes nothing more, and says whether all is written.
    pub fn close(&mut self) -> bool {
        (self.queue, self.unstarted) = (None, None);
        self.written(|_| ());
        self.done
    }
}

impl AsFd for Printer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }
}

impl Writer {
    fn run(mut self, news: &EventFd) {
        while let Ok(item) = self.queue.try_recv().or_else(|_| {
            self.flush();
            self.queue.recv()
        }) {
            match item {
                Item::Output(output) => {
                    self.write(&output);
                    let _ = (self.written.send(News::Written(output)), news.write(1));
                }
                Item::Complaint(message) => {
                    self.flush();
                    program::error(message);
                }
            }
        }
    }

    fn write(&mut self, output: &Output) {
        let place = self.outlets.partition_point(|outlet| outlet.first <= output.rank).saturating_sub(1);
        if self.bound_for != (place, output.is_error) || self.gathered.len() + output.bytes.len() > GATHERED_BYTES {
            self.flush();
            self.bound_for = (place, output.is_error);
        }
        match self.outlets[place].label {
            Some(width) => label(&mut self.gathered, output, width),
            None if output.bytes.len() > GATHERED_BYTES => self.put(&output.bytes),
            None => self.gathered.extend_from_slice(&output.bytes),
        }
    }

    fn flush(&mut self) {
        let mut gathered = std::mem::take(&mut self.gathered);
        self.put(&gathered);
        gathered.clear();
        self.gathered = gathered;
    }

    /// What is bound for a broken stream is dropped.
    fn put(&mut self, bytes: &[u8]) {
        let outlet = &self.outlets[self.bound_for.0];
        if !self.broken.contains(&self.bound_for)
            && let Err(error) = write_all(if self.bound_for.1 { &outlet.error } else { &outlet.output }, bytes)
        {
            self.broken.push(self.bound_for);
            let _ = self.written.send(if error.kind() == ErrorKind::BrokenPipe {
                News::ReaderGone
            } else {
                program::error(format_args!("cannot write the tasks' output: {error}"));
                News::Failed
            });
        }
    }
}

/// Part of a line is ended, so that no other rank's follows it under the wrong label.
fn label(gathered: &mut Vec<u8>, output: &Output, width: usize) {
    let label = format!("{:width$}: ", output.rank);
    for line in output.bytes.split_inclusive(|&byte| byte == b'\n') {
        let end: &[u8] = if line.ends_with(b"\n") { b"" } else { b"\n" };
        [label.as_bytes(), line, end].iter().for_each(|piece| gathered.extend_from_slice(piece));
    }
}

/// Another process that shares the stream may have made it non-blocking.
fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                let _ = poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The width that the highest of so many ranks needs.
pub fn label_width(tasks: u64) -> usize {
    tasks.saturating_sub(1).max(1).ilog10() as usize + 1
}
