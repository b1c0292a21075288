//! A supervisor's end of the socket to its server. The server is the user's to stop or replace, so this never blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use drover_wire::frame;
use nix::poll::{PollFd, PollFlags};

use crate::protocol::{FromServer, Layout, ToServer};

const PIECE_BYTES: usize = 1 << 20;
const READ_BYTES: u64 = 256 << 10;
/// More than the largest round of gathering.
const UNSENT_BYTES: usize = 3 << 29;

pub struct Channel {
    socket: UnixStream,
    unsent: VecDeque<u8>,
    unread: Vec<u8>,
}

impl Channel {
    /// Also returns the server's standard input.
    pub fn open(layout: Layout) -> io::Result<(Channel, OwnedFd)> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let mut channel = Channel { socket, unsent: VecDeque::new(), unread: Vec::new() };
        channel.send(&ToServer::Serve(layout));
        Ok((channel, theirs.into()))
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        let writing = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::POLLOUT };
        PollFd::new(self.socket.as_fd(), PollFlags::POLLIN | writing)
    }

    pub fn send(&mut self, message: &ToServer) {
        let mut bytes = Vec::new();
        frame::push(&mut bytes, message);
        self.unsent.extend(bytes);
    }

    pub fn send_gathered(&mut self, round: &[u8]) {
        round.chunks(PIECE_BYTES).for_each(|piece| self.send(&ToServer::Gathered { piece: piece.into(), last: false }));
        self.send(&ToServer::Gathered { piece: Default::default(), last: true });
    }

    /// Writes and reads what the socket allows. Fails once the server is gone and all that it said has been returned.
    pub fn exchange(&mut self) -> io::Result<Vec<FromServer>> {
        // A server that is gone is noticed by reading.
        while let Ok(written @ 1..) = self.socket.write(self.unsent.as_slices().0) {
            self.unsent.drain(..written);
        }
        if self.unsent.len() > UNSENT_BYTES {
            return Err(io::Error::other("it takes no messages"));
        }
        let before = self.unread.len();
        match (&self.socket).take(READ_BYTES).read_to_end(&mut self.unread) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ if self.unread.len() == before => return Err(io::Error::other("it has ended")),
            _ => {}
        }
        let (mut messages, mut rest) = (Vec::new(), &self.unread[..]);
        while let Some((header, more)) = rest.split_first_chunk()
            && let Some((body, after)) = more.split_at_checked(frame::length(*header)?)
        {
            messages.push(frame::decode(body)?);
            rest = after;
        }
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(messages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_does_not_read_blocks_nothing_and_its_last_words_arrive() {
        let (mut channel, server) = Channel::open(Layout::default()).unwrap();
        channel.send_gathered(&vec![0; 3 * PIECE_BYTES]);
        assert_eq!(channel.exchange().unwrap(), []);
        let part = FromServer::Gather([1, 2][..].into());
        frame::write(&mut UnixStream::from(server), &part).unwrap();
        assert_eq!(channel.exchange().unwrap(), [part]);
        assert!((0..1_000_000).any(|_| channel.exchange().is_err()));
    }
}
