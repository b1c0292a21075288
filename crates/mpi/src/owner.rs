//! Who is at the other end of a loopback connection, as the kernel's `sock_diag(7)` tells it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, SocketAddrV4, TcpStream};

use nix::libc;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};
use nix::unistd::Uid;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const ESTABLISHED: u8 = 1;
/// A `nlmsghdr` and an `inet_diag_req_v2`.
const QUESTION_BYTES: u32 = 72;
/// Places in the answer, which is a `nlmsghdr` and an `inet_diag_msg`.
const KIND: usize = 4;
const STATE: usize = 17;
const UID: usize = 80;

/// `None` if that end is closed, since the kernel then forgets whose it was.
pub fn of_peer(stream: &TcpStream) -> io::Result<Option<Uid>> {
    let (Ok(SocketAddr::V4(theirs)), Ok(SocketAddr::V4(ours))) = (stream.peer_addr(), stream.local_addr()) else {
        return Ok(None);
    };
    match of_socket(theirs, ours)? {
        Some((ESTABLISHED, owner)) => Ok(Some(owner)),
        // This end, or else its listener, is always there to be found.
        None if of_socket(ours, theirs)?.is_none() => Err(io::Error::other(
            "the kernel does not say whose a connection is; load its tcp_diag module (CONFIG_INET_TCP_DIAG)",
        )),
        _ => Ok(None),
    }
}

/// The state and the owner of the socket at `local`.
fn of_socket(local: SocketAddrV4, remote: SocketAddrV4) -> io::Result<Option<(u8, Uid)>> {
    let (no_interface, no_cookie, all_states) = ([0; 4], [0xff; 8], [0xff; 4]);
    let question: [&[u8]; _] = [
        &QUESTION_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &all_states,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &local.ip().octets(),
        &[0; 12],
        &remote.ip().octets(),
        &[0; 12],
        &no_interface,
        &no_cookie,
    ];
    let kernel = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)?;
    let mut kernel = File::from(kernel);
    kernel.write_all(&question.concat())?;
    let mut answer = [0; UID + 4];
    let found = kernel.read(&mut answer)? == answer.len() && answer[KIND..].starts_with(question[1]);
    let [.., a, b, c, d] = answer;
    Ok(found.then(|| (answer[STATE], Uid::from_raw(u32::from_ne_bytes([a, b, c, d])))))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_an_open_end_has_an_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        assert_eq!(of_peer(&accepted).unwrap(), Some(Uid::effective()));
        client.shutdown(std::net::Shutdown::Both).unwrap();
        assert_eq!(of_peer(&accepted).unwrap(), None);
        drop((client, accepted));
        let (Ok(SocketAddr::V4(door)), Ok(gone)) = (listener.local_addr(), "127.0.0.1:1".parse()) else { panic!() };
        assert!(of_socket(door, gone).unwrap().is_some(), "the listener answers for a connection that is gone");
    }
}
