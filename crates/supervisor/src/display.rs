//! An X display on the node's loopback address, which leads to the display of `srun`.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::path::PathBuf;

use drover_model::{Bytes, Uid};
use drover_tree::Branch;
use drover_tree::tunnel::{Content, Parcel, Tunnels};
use nix::poll::{PollFd, PollFlags};

use crate::script::Script;
use crate::task::variable;

/// The port of display 0.
const FIRST_PORT: u16 = 6000;
/// Lower numbers are left to real servers.
const NUMBERS: std::ops::Range<u16> = 10..800;
const CONNECTIONS: usize = 256;

pub struct Display {
    listener: TcpListener,
    tunnels: Tunnels,
    connections_so_far: u32,
    pub variables: [Bytes; 2],
    /// Removed with the display.
    _authority: Script,
}

impl Display {
    /// Anyone on the node can connect, so the X server's check of the cookie is what keeps them out. It is kept at `path`.
    pub fn open(cookie: &[u8], path: PathBuf, owner: Uid) -> io::Result<Display> {
        let bind = |number| Some((number, TcpListener::bind((Ipv4Addr::LOCALHOST, FIRST_PORT + number)).ok()?));
        let free = NUMBERS.into_iter().find_map(bind);
        let (number, listener) = free.ok_or_else(|| io::Error::new(ErrorKind::AddrInUse, "no X display is free"))?;
        listener.set_nonblocking(true)?;
        let variables =
            [variable("DISPLAY", format_args!("127.0.0.1:{number}.0")), variable("XAUTHORITY", path.display())];
        let mut authority = Script::at(path);
        authority.write(&authority_entry(number, cookie), owner)?;
        Ok(Display { listener, tunnels: Tunnels::default(), connections_so_far: 0, variables, _authority: authority })
    }

    pub fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.tunnels.poll_fds().chain([PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)])
    }

    pub fn pump(&mut self, branch: &mut Branch) {
        if let Ok((caller, _)) = self.listener.accept()
            && self.tunnels.count() < CONNECTIONS
            && caller.set_nonblocking(true).and_then(|()| caller.set_nodelay(true)).is_ok()
        {
            self.connections_so_far = self.connections_so_far.wrapping_add(1);
            let connection = (branch.node(), self.connections_so_far);
            self.tunnels.add(connection, caller.into());
            branch.tunnel(Parcel { connection, content: Content::Open });
        }
        branch.take_parcels().into_iter().for_each(|parcel| self.tunnels.hear(parcel));
        self.tunnels.pump(|parcel| branch.tunnel(parcel));
    }
}

/// In the format of `.Xauthority`: the family that matches any host, then four fields behind their lengths.
fn authority_entry(number: u16, cookie: &[u8]) -> Bytes {
    let mut entry = vec![0xff, 0xff];
    for field in [b"", number.to_string().as_bytes(), b"MIT-MAGIC-COOKIE-1", cookie] {
        entry.extend((field.len() as u16).to_be_bytes());
        entry.extend(field);
    }
    entry.into()
}
