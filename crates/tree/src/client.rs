//! The end of the tree that a command holds.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

use drover_model::Text;
use nix::errno::Errno;
use nix::poll::{PollFd, poll};

use crate::hello::{Address, Pass};
use crate::launch::Launch;
use crate::message::{INPUT_WINDOW, OUTPUT_WINDOW, Output};
use crate::tunnel::{Content, Parcel, Tunnels};
use crate::{Down, Link, Up, timeout_until};

/// Either call `wait`, or in a loop of your own: call `receive` until it gives `None`, then poll `poll_fds` until
/// `deadline`. Dropping the client that launched a step kills the step, unless that is detached.
pub struct Client {
    link: Link,
    node: Text,
    input_room: usize,
    /// Credit for output that the node has not been given yet.
    owed: u32,
    display: Option<Box<dyn Fn() -> io::Result<OwnedFd>>>,
    tunnels: Tunnels,
}

impl Client {
    pub fn launch(launch: Launch) -> io::Result<Client> {
        let (node, part) = launch.node(0).ok_or_else(|| io::Error::other("the step has no nodes"))?;
        let link = Link::dial(&node.address, part.pass);
        Ok(Client::new(link, node.name.clone(), Down::Launch { launch: Box::new(launch), node: 0 }))
    }

    /// Joins a running step, through its first node.
    pub fn attach(node: Text, address: &Address, pass: Pass, output: bool) -> Client {
        Client::new(Link::dial(address, pass), node, Down::Attach { output })
    }

    fn new(mut link: Link, node: Text, first: Down) -> Client {
        link.send(&first);
        let mut client =
            Client { link, node, input_room: INPUT_WINDOW, owed: 0, display: None, tunnels: Tunnels::default() };
        client.send(&Down::Credit(OUTPUT_WINDOW));
        client
    }

    /// Lets the nodes open tunnels, each of which ends in a socket from `connect` that does not block.
    pub fn offer_display(&mut self, connect: impl Fn() -> io::Result<OwnedFd> + 'static) {
        self.display = Some(Box::new(connect));
    }

    /// For all but input and credit.
    pub fn send(&mut self, message: &Down) {
        self.link.send(message);
        self.link.flush();
    }

    /// How many bytes `input` may be given now. It grows with each `Up::Credit`.
    pub fn input_room(&self) -> usize {
        self.input_room
    }

    pub fn input(&mut self, bytes: &[u8]) {
        self.input_room = self.input_room.saturating_sub(bytes.len());
        self.send(&Down::Input(bytes.into()));
    }

    /// To be called for each output once it is written or dropped. Until then it holds back the tasks.
    pub fn consumed(&mut self, output: &Output) {
        self.owed += output.cost();
        if self.owed >= OUTPUT_WINDOW / 4 {
            let credit = Down::Credit(std::mem::take(&mut self.owed));
            self.send(&credit);
        }
    }

    /// Never blocks. An error is a sentence that names the node, and ends the client's use, as `Up::Done` does.
    pub fn receive(&mut self) -> io::Result<Option<Up>> {
        let mut message = self.past_tunnels();
        if matches!(message, Ok(None)) {
            self.link.fill();
            message = self.past_tunnels();
            self.tunnels.pump(|parcel| self.link.send(&Down::Tunnel(parcel)));
            self.link.flush();
        }
        if let Ok(Some(Up::Credit(bytes))) = message {
            self.input_room += bytes as usize;
        }
        message.map_err(|error| io::Error::new(error.kind(), format!("no link to the step on {}: {error}", self.node)))
    }

    fn past_tunnels(&mut self) -> io::Result<Option<Up>> {
        loop {
            match self.link.receive()? {
                Some(Up::Tunnel(Parcel { connection, content: Content::Open })) => {
                    match self.display.as_ref().and_then(|connect| connect().ok()) {
                        Some(socket) => self.tunnels.add(connection, socket),
                        None => self.link.send(&Down::Tunnel(Parcel { connection, content: Content::Close })),
                    }
                }
                Some(Up::Tunnel(parcel)) => self.tunnels.hear(parcel),
                other => return Ok(other),
            }
        }
    }

    pub fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.link.poll_fd().into_iter().chain(self.tunnels.poll_fds())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.link.deadline()
    }

    pub fn wait(&mut self) -> io::Result<Up> {
        loop {
            if let Some(message) = self.receive()? {
                return Ok(message);
            }
            match poll(&mut self.poll_fds().collect::<Vec<_>>(), timeout_until(self.deadline())) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }
}
