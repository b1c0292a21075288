//! The user's terminal, while a task's terminal stands in for it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use drover_tree::launch::Window;
use nix::libc;
use nix::sys::termios::{OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};

pub struct Terminal {
    pub file: File,
    before: Termios,
}

impl Terminal {
    /// Passes every key through until it is dropped. `None` if the descriptor is no terminal.
    pub fn take(descriptor: u16) -> io::Result<Option<Terminal>> {
        // SAFETY: the call takes no pointer, and a descriptor that is not open is no terminal.
        if unsafe { libc::isatty(descriptor.into()) } != 1 {
            return Ok(None);
        }
        // SAFETY: it is open, as just seen, and is only borrowed to be duplicated.
        let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor.into()) }.try_clone_to_owned()?);
        let before = tcgetattr(&file)?;
        let mut raw = before.clone();
        cfmakeraw(&mut raw);
        // This command's own messages still need their carriage returns.
        raw.output_flags |= OutputFlags::OPOST;
        tcsetattr(&file, SetArg::TCSANOW, &raw)?;
        Ok(Some(Terminal { file, before }))
    }

    /// Zeros where the terminal does not know.
    pub fn window(&self) -> Window {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the request writes one `winsize`.
        unsafe { libc::ioctl(self.file.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
        Window { rows: size.ws_row, columns: size.ws_col }
    }
}

impl Drop for Terminal {
    /// A terminal that has hung up needs no restoring.
    fn drop(&mut self) {
        let _ = tcsetattr(&self.file, SetArg::TCSANOW, &self.before);
    }
}
