//! Connections that are carried through the tree, between a node and the client. Both ends keep a `Tunnels`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use drover_model::Bytes;
use minicbor::{Decode, Encode};
use nix::poll::{PollFd, PollFlags};

/// What each end may send on a connection before the other has written it out.
const WINDOW: usize = 128 << 10;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Parcel {
    /// The node, and its number for the connection.
    #[n(0)]
    pub connection: (u32, u32),
    #[n(1)]
    pub content: Content,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Content {
    /// Only a node opens one.
    #[n(0)]
    Open,
    #[n(1)]
    Data(#[n(0)] Bytes),
    #[n(2)]
    Credit(#[n(0)] u32),
    #[n(3)]
    Close,
}

#[derive(Default)]
pub struct Tunnels(BTreeMap<(u32, u32), Mouth>);

struct Mouth {
    socket: File,
    unwritten: Vec<u8>,
    credit: usize,
    /// The far end has closed.
    closing: bool,
}

impl Tunnels {
    /// The socket must not block.
    pub fn add(&mut self, connection: (u32, u32), socket: OwnedFd) {
        self.0
            .insert(connection, Mouth { socket: socket.into(), unwritten: Vec::new(), credit: WINDOW, closing: false });
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn hear(&mut self, parcel: Parcel) {
        let Some(mouth) = self.0.get_mut(&parcel.connection) else { return };
        match parcel.content {
            Content::Data(bytes) if mouth.unwritten.len() + bytes.len() <= WINDOW => mouth.unwritten.extend(&*bytes),
            Content::Credit(bytes) => mouth.credit = WINDOW.min(mouth.credit + bytes as usize),
            Content::Open | Content::Data(_) | Content::Close => mouth.closing = true,
        }
    }

    pub fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.0.values().filter_map(|mouth| {
            let mut events = PollFlags::empty();
            events.set(PollFlags::POLLIN, mouth.credit > 0 && !mouth.closing);
            events.set(PollFlags::POLLOUT, !mouth.unwritten.is_empty());
            (!events.is_empty()).then(|| PollFd::new(mouth.socket.as_fd(), events))
        })
    }

    /// Reads and writes what it can without waiting.
    pub fn pump(&mut self, mut send: impl FnMut(Parcel)) {
        self.0.retain(|&connection, mouth| {
            let mut send = |content| send(Parcel { connection, content });
            let open = mouth.pump(&mut send).unwrap_or_else(|error| error.kind() == ErrorKind::WouldBlock);
            if !open {
                send(Content::Close);
            }
            open
        });
    }
}

impl Mouth {
    /// Says whether it is still open.
    fn pump(&mut self, send: &mut impl FnMut(Content)) -> std::io::Result<bool> {
        if !self.unwritten.is_empty() {
            match self.socket.write(&self.unwritten) {
                Ok(count) => send(Content::Credit(self.unwritten.drain(..count).len() as u32)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        if self.closing || self.credit == 0 {
            return Ok(!self.closing || !self.unwritten.is_empty());
        }
        let mut bytes = [0; 16 << 10];
        let room = self.credit.min(bytes.len());
        let count = self.socket.read(&mut bytes[..room])?;
        self.credit -= count;
        if count > 0 {
            send(Content::Data(bytes[..count].into()));
        }
        Ok(count > 0)
    }
}
