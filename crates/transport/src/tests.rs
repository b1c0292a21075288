//! Who gets in and who does not, over loopback.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::greeting::{self, Greeting};
use crate::key::Side;
use crate::tls::{self, Credentials};
use crate::*;

const HOST: &str = "127.0.0.1";
const STRANGERS: usize = 4;

struct Head {
    port: u16,
    secret: Vec<u8>,
    links: UnboundedReceiver<Link>,
}

fn key(byte: u8) -> ClusterKey {
    ClusterKey::new(&[byte; 32]).unwrap()
}

fn named(role: Role, name: &str) -> Identity {
    Identity { role, name: name.to_owned() }
}

impl Head {
    async fn start(secret: Option<&[u8]>) -> Head {
        let secret = secret.map_or_else(|| Authority::new_secret().unwrap(), Vec::from);
        let admit = |asking: &Identity| if asking.name == "taken" { Err("it is connected".into()) } else { Ok(()) };
        let listener = Listener::new(key(1), Authority::from_secret(&secret).unwrap(), "head", admit).unwrap();
        let (socket, (opened, links)) = (TcpListener::bind((HOST, 0)).await.unwrap(), unbounded_channel());
        let port = socket.local_addr().unwrap().port();
        tokio::spawn(listener.serve(socket, STRANGERS, move |link| _ = opened.send(link)));
        Head { port, secret, links }
    }

    fn credentials(&self, identity: &Identity) -> Credentials {
        let (authority, key) = (Authority::from_secret(&self.secret).unwrap(), authority::new_key().unwrap());
        let certificate = authority.issue(identity, key.public_key_raw()).unwrap();
        Credentials { authority: authority.certificate, certificate, key }
    }

    async fn assert_turns_away(&mut self, connector: tokio_rustls::TlsConnector, identity: Identity) {
        let mut stream = dialler::connect(&connector, HOST, self.port).await.unwrap();
        greeting::send(&mut stream, &Greeting::Open { identity, service: Service::Node }).await.unwrap();
        tokio::select! {
            read = stream.read_u8() => assert!(read.is_err()),
            _ = self.links.recv() => panic!("it was let in"),
        }
    }
}

#[tokio::test]
async fn an_enrolled_node_is_known_by_name_also_after_a_restart() {
    let mut first = Head::start(None).await;
    let mut restarted = Head::start(Some(&first.secret)).await;
    let dialler = Dialler::new(key(1), named(Role::Node, "GPU_node 1"));
    let mut stream = dialler.dial(HOST, first.port, Service::Node).await.unwrap();
    let mut link = first.links.recv().await.unwrap();
    assert_eq!(link.peer.identity, named(Role::Node, "GPU_node 1"));
    stream.write_u8(42).await.unwrap();
    assert_eq!(link.stream.read_u8().await.unwrap(), 42);
    let _stream = dialler.dial(HOST, restarted.port, Service::Relay).await.unwrap();
    assert!(restarted.links.recv().await.unwrap().peer.is_same_daemon(&link.peer));
}

#[tokio::test]
async fn enrolment_is_refused_with_its_cause() {
    let head = Head::start(None).await;
    for (byte, identity, cause) in [
        (2, named(Role::Node, "n1"), "cluster key differs"),
        (1, named(Role::Controller, "head"), "does not make a host a controller"),
        (1, named(Role::Node, "taken"), "it is connected"),
    ] {
        let error = Dialler::new(key(byte), identity).dial(HOST, head.port, Service::Node).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_certificate_opens_only_its_own_name_and_role() {
    let mut head = Head::start(None).await;
    let (n1, n2, login) = (named(Role::Node, "n1"), named(Role::Node, "n2"), named(Role::Login, "n1"));
    for (holder, claimed) in [(&n1, &n2), (&login, &n1), (&login, &login)] {
        head.assert_turns_away(head.credentials(holder).connector().unwrap(), claimed.clone()).await;
    }
    head.assert_turns_away(tls::enrolling_connector().unwrap(), n1).await;
}

#[tokio::test]
async fn an_enrolled_host_takes_neither_a_node_nor_another_key_holder_for_its_controller() {
    let (head, rival) = (Head::start(None).await, Head::start(None).await);
    let dialler = Dialler::new(key(1), named(Role::Node, "n1"));
    dialler.dial(HOST, head.port, Service::Node).await.unwrap();
    let node = TcpListener::bind((HOST, 0)).await.unwrap();
    let node_port = node.local_addr().unwrap().port();
    let acceptor = head.credentials(&named(Role::Node, "n2")).acceptor().unwrap();
    tokio::spawn(async move { acceptor.accept(node.accept().await.unwrap().0).await.is_ok() });
    for port in [rival.port, node_port] {
        let error = dialler.dial(HOST, port, Service::Node).await.err().unwrap();
        assert!(error.to_string().contains("not the controller that this daemon enrolled with"), "{error}");
    }
}

#[tokio::test]
async fn mute_connections_give_way_to_a_node() {
    let mut head = Head::start(None).await;
    let mut mute = Vec::new();
    for _ in 0..3 * STRANGERS {
        mute.push(TcpStream::connect((HOST, head.port)).await.unwrap());
    }
    let _stream = Dialler::new(key(1), named(Role::Node, "n1")).dial(HOST, head.port, Service::Node).await.unwrap();
    assert_eq!(head.links.recv().await.unwrap().peer.identity.name, "n1");
    assert!(mute[0].read_u8().await.is_err());
}

#[test]
fn a_proof_holds_for_one_side_of_one_session() {
    let proof = key(1).prove(Side::Host, &[1; 32]);
    assert!(key(1).is_proved(Side::Host, &[1; 32], &proof));
    assert!(!key(1).is_proved(Side::Host, &[2; 32], &proof));
    assert!(!key(1).is_proved(Side::Controller, &[1; 32], &proof));
}

#[test]
fn a_key_that_is_short_or_open_to_all_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slurm.key");
    for (length, mode, cause) in [(31, 0o600, "from 32 to"), (32, 0o644, "chmod")] {
        std::fs::write(&path, vec![1; length]).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        let error = ClusterKey::find(&folder.path().join("slurm.conf")).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
