//! Who gets in and who does not, over loopback.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::greeting::{Greeting, Verdict};
use crate::key::Side;
use crate::tls::{Connector, Credentials};
use crate::*;

const HOST: &str = "127.0.0.1";
const STRANGERS: usize = 4;
const DAY: u32 = 86_400;

struct Head {
    port: u16,
    secret: Vec<u8>,
    realms: Realms,
    links: UnboundedReceiver<Link>,
}

fn key(byte: u8) -> ClusterKey {
    ClusterKey::new(&[byte; 32]).unwrap()
}

fn named(role: Role, name: &str) -> Identity {
    Identity { role, name: name.to_owned() }
}

/// Returns the config that it goes with.
fn write_key(folder: &Path, content: &[u8]) -> PathBuf {
    std::fs::write(folder.join("slurm.key"), content).unwrap();
    std::fs::set_permissions(folder.join("slurm.key"), PermissionsExt::from_mode(0o600)).unwrap();
    folder.join("slurm.conf")
}

fn accept(realms: &Realms, keys: &[(u8, &[u8])]) {
    realms
        .set(keys.iter().map(|(byte, secret)| (key(*byte), Authority::from_secret(secret).unwrap())).collect())
        .unwrap();
}

impl Head {
    async fn start(secret: Option<&[u8]>) -> Head {
        Head::issuing_for(DAY, secret).await
    }

    async fn issuing_for(certificate_seconds: u32, secret: Option<&[u8]>) -> Head {
        let secret = secret.map_or_else(|| Authority::new_secret().unwrap(), Vec::from);
        let realms = Realms::new("head", key(1)).unwrap();
        accept(&realms, &[(1, &secret)]);
        let admit = |it: &Peer| if it.identity.name == "taken" { Err("it is connected".into()) } else { Ok(()) };
        let mut listener = Listener::new(realms.clone(), admit);
        listener.certificate_seconds = certificate_seconds;
        let (socket, (opened, links)) = (TcpListener::bind((HOST, 0)).await.unwrap(), unbounded_channel());
        let port = socket.local_addr().unwrap().port();
        tokio::spawn(listener.serve(socket, STRANGERS, move |link| _ = opened.send(link)));
        Head { port, secret, realms, links }
    }

    fn credentials(&self, identity: &Identity, until: SystemTime) -> Credentials {
        let (authority, key) = (Authority::from_secret(&self.secret).unwrap(), authority::new_key().unwrap());
        let (identity, address, public_key) =
            (identity.clone(), ([127, 0, 0, 1], 0).into(), key.public_key_raw().into());
        let host = Peer { identity, address, is_confined: false, realm: String::new(), public_key };
        let (certificate, key) = (authority.issue(&host, until).unwrap(), key.serialize_der().into());
        Credentials { realm: authority.realm, authority: authority.certificate, certificate, key }
    }

    async fn lets_in(&self, connector: &Connector, identity: &Identity) -> bool {
        dialler::open(connector, identity, HOST, self.port, Service::Node).await.is_ok()
    }

    async fn link(&mut self, dialler: &Dialler) -> std::io::Result<Link> {
        let _stream = dialler.dial(HOST, self.port, Service::Relay).await?;
        Ok(self.links.recv().await.unwrap())
    }
}

fn tomorrow() -> SystemTime {
    SystemTime::now() + Duration::from_secs(DAY.into())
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
    let head = Head::start(None).await;
    let (n1, n2, login) = (named(Role::Node, "n1"), named(Role::Node, "n2"), named(Role::Login, "n1"));
    for (holder, claimed) in [(&n1, &n1), (&n1, &n2), (&login, &n1), (&login, &login)] {
        let connector = head.credentials(holder, tomorrow()).connector().unwrap();
        assert_eq!(head.lets_in(&connector, claimed).await, *holder == n1 && *claimed == n1);
    }
    assert!(!head.lets_in(&Connector::trusting_any().unwrap(), &n1).await);
    for service in [Service::Voter, Service::Errand, Service::Knock] {
        assert!(Dialler::new(key(1), n1.clone()).dial(HOST, head.port, service).await.is_err());
    }
}

#[tokio::test]
async fn a_certificate_that_has_expired_opens_nothing() {
    let (head, n1) = (Head::start(None).await, named(Role::Node, "n1"));
    let credentials = head.credentials(&n1, SystemTime::now() - Duration::from_secs(DAY.into()));
    assert!(!head.lets_in(&credentials.connector().unwrap(), &n1).await);
}

#[tokio::test]
async fn a_certificate_is_renewed_unasked_for_the_same_daemon() {
    let (mut brief, n1) = (Head::issuing_for(0, None).await, named(Role::Node, "n1"));
    let (mut head, dialler) = (Head::start(Some(&brief.secret)).await, Dialler::new(key(1), n1));
    // It is good only until its second is over, so this may take a few tries.
    let first = loop {
        if let Ok(link) = brief.link(&dialler).await {
            break link;
        }
    };
    let shown = |link: &Link| link.stream.get_ref().1.peer_certificates().unwrap().to_vec();
    let (renewed, kept) = (head.link(&dialler).await.unwrap(), brief.link(&dialler).await.unwrap());
    assert!(shown(&first) != shown(&renewed) && shown(&renewed) == shown(&kept));
    assert!(first.peer.is_same_daemon(&renewed.peer));
}

#[tokio::test]
async fn a_retired_key_takes_its_certificates_along_and_a_daemon_finds_the_new_one_in_its_file() {
    let (mut head, folder) = (Head::start(None).await, tempfile::tempdir().unwrap());
    let (conf, new) = (write_key(folder.path(), &[1; 32]), Authority::new_secret().unwrap());
    let dialler = Dialler::new(ClusterKey::find(&conf).unwrap(), named(Role::Node, "n1"));
    accept(&head.realms, &[(1, &head.secret), (2, &new)]);
    let before = head.link(&dialler).await.unwrap().peer;
    assert!(head.realms.vouch_for(&before));

    accept(&head.realms, &[(2, &new)]);
    head.realms.retirement(&before).await;
    assert!(head.link(&dialler).await.err().unwrap().to_string().contains("give this host the new one"));
    assert!(head.link(&Dialler::new(key(1), named(Role::Login, "other"))).await.is_err());
    write_key(folder.path(), &[2; 32]);
    let after = head.link(&dialler).await.unwrap().peer;
    assert!(head.realms.vouch_for(&after) && after.is_same_daemon(&before));
}

#[tokio::test]
async fn controllers_meet_in_a_realm_that_both_have_and_a_former_one_is_shut_out() {
    let (head, new) = (Head::start(None).await, Authority::new_secret().unwrap());
    let other = Realms::new("other", key(1)).unwrap();
    let dialler = Dialler::new(key(1), named(Role::Login, "other")).with_realms(other.clone());
    let (old, new) = ((1, &head.secret[..]), (2, &new[..]));
    for (ours, theirs) in [(vec![old], vec![old, new]), (vec![old, new], vec![old]), (vec![new], vec![old])] {
        accept(&head.realms, &ours);
        accept(&other, &theirs);
        let meet = ours.contains(&old);
        assert_eq!(dialler.dial(HOST, head.port, Service::Voter).await.is_ok(), meet);
        assert_eq!(knock(&other, HOST, head.port).await.is_ok(), meet);
    }
}

#[tokio::test]
async fn a_node_key_enrols_only_its_own_node_and_as_confined() {
    let (mut head, file) = (Head::start(None).await, key(1).node_file("n1").unwrap());
    let own = ClusterKey::new(format!("\u{feff}{}\r\n\r\n", file.trim()).as_bytes()).unwrap();
    for (key, is_confined) in [(own.clone(), true), (key(1), false)] {
        let link = head.link(&Dialler::new(key, named(Role::Node, "n1"))).await.unwrap();
        assert_eq!(link.peer.is_confined, is_confined);
    }
    for other in [named(Role::Node, "n2"), named(Role::Login, "n1")] {
        assert!(head.link(&Dialler::new(own.clone(), other)).await.is_err());
    }
    assert!(knock(&Realms::new("n1", own.clone()).unwrap(), HOST, head.port).await.is_err());
    assert!(own.secret().is_err() && own.node_file("n2").is_err());
}

#[tokio::test]
async fn the_network_carries_no_plain_text_and_a_changed_byte_ends_the_stream() {
    let (mut head, tap) = (Head::start(None).await, TcpListener::bind((HOST, 0)).await.unwrap());
    let (dialler, port) = (Dialler::new(key(1), named(Role::Node, "n1")), tap.local_addr().unwrap().port());
    head.link(&dialler).await.unwrap();
    let mut dialling = std::pin::pin!(dialler.dial(HOST, port, Service::Node));
    let mut near = tokio::select! { accepted = tap.accept() => accepted.unwrap().0, _ = &mut dialling => panic!() };
    let mut far = TcpStream::connect((HOST, head.port)).await.unwrap();
    let mut stream = tokio::select! {
        dialled = dialling => dialled.unwrap(),
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => panic!("a side hung up"),
    };
    stream.write_all(b"a user's script").await.unwrap();
    stream.flush().await.unwrap();
    let mut header = [0; 5];
    near.read_exact(&mut header).await.unwrap();
    let mut record = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    near.read_exact(&mut record).await.unwrap();
    assert!(!record.windows(6).any(|seen| seen == b"script"));
    record[0] ^= 1;
    far.write_all(&[&header[..], &record].concat()).await.unwrap();
    assert_eq!(head.links.recv().await.unwrap().stream.read_u8().await.unwrap_err().kind(), ErrorKind::InvalidData);
}

#[tokio::test]
async fn an_enrolled_host_takes_neither_a_node_nor_another_key_holder_for_its_controller() {
    let (head, rival) = (Head::start(None).await, Head::start(None).await);
    let dialler = Dialler::new(key(1), named(Role::Node, "n1"));
    dialler.dial(HOST, head.port, Service::Node).await.unwrap();
    let node = TcpListener::bind((HOST, 0)).await.unwrap();
    let node_port = node.local_addr().unwrap().port();
    let acceptor =
        tokio_rustls::TlsAcceptor::from(head.credentials(&named(Role::Node, "n2"), tomorrow()).server().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = node.accept().await {
            _ = acceptor.accept(stream).await;
        }
    });
    for port in [rival.port, node_port] {
        let error = dialler.dial(HOST, port, Service::Node).await.err().unwrap();
        assert!(error.to_string().contains("not the controller that this daemon enrolled with"), "{error}");
    }
}

#[tokio::test]
async fn a_host_enrols_with_nobody_who_lacks_the_key() {
    let socket = TcpListener::bind((HOST, 0)).await.unwrap();
    let (port, realm) = (socket.local_addr().unwrap().port(), Realms::new("head", key(2)).unwrap().shown().remove(0));
    tokio::spawn(async move {
        let accepted = tokio_rustls::TlsAcceptor::from(realm.server.clone()).accept(socket.accept().await?.0).await;
        let mut stream = Stream::from(accepted?);
        let Greeting::Enrol { proof, .. } = greeting::receive(&mut stream).await? else { return Ok(()) };
        let (authority, certificate, realm) = (vec![].into(), vec![].into(), String::new());
        greeting::send(&mut stream, &Verdict::Granted { authority, certificate, proof, realm, seconds: DAY }).await
    });
    let error = Dialler::new(key(1), named(Role::Node, "n1")).dial(HOST, port, Service::Node).await.err().unwrap();
    assert!(error.to_string().contains("does not hold the cluster key"), "{error}");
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

#[tokio::test]
async fn callers_that_are_awaited_do_not_push_each_other_out() {
    let listener = Listener::new(Head::start(None).await.realms, |_| Ok(())).with_probes(|| Some(true));
    let socket = TcpListener::bind((HOST, 0)).await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(listener.awaiting(|| 2 * STRANGERS).serve(socket, STRANGERS, drop));
    let mut callers = Vec::new();
    for _ in 0..3 * STRANGERS {
        callers.push(TcpStream::connect(address).await.unwrap());
    }
    for caller in callers.iter_mut().rev() {
        caller.write_all(b"GET /livez HTTP/1.1\r\n\r\n").await.unwrap();
        assert_eq!(caller.read_u8().await.unwrap(), b'H');
    }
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
