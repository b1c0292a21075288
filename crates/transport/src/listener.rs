//! The controller's side: enrolling hosts, and turning connections into links with a proven identity.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::server::{Acceptor, ParsedCertificate};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::LazyConfigAcceptor;

use crate::authority::{CONFINED, REALM_SUFFIX, is_named};
use crate::greeting::{self, Greeting, Verdict};
use crate::key::{Session, Side};
use crate::strangers::Strangers;
use crate::tls::{self, HANDSHAKE_DEADLINE};
use crate::{Complaints, Identity, Probe, Realms, Role, Service, Stream, guess_protocol};

/// The first byte of every TLS connection.
const TLS_HANDSHAKE: u8 = 0x16;
const OTHER_KEY: &str = "its cluster key differs from the controller's; copy the controller's key to it";
const STALE: &str = "its certificate is for a key that this controller does not have, or has retired";
const CERTIFICATE_SECONDS: u32 = 24 * 3600;
const PUBLIC_KEY_BYTES: usize = 32;

pub struct Link {
    pub peer: Peer,
    pub service: Service,
    pub stream: Stream,
}

#[derive(Clone)]
pub struct Peer {
    pub identity: Identity,
    pub address: SocketAddr,
    /// It has proved only its own node key.
    pub is_confined: bool,
    pub(crate) realm: String,
    pub(crate) public_key: Vec<u8>,
}

impl Peer {
    /// Whether both come from one run of one daemon.
    pub fn is_same_daemon(&self, other: &Peer) -> bool {
        self.public_key == other.public_key
    }
}

impl std::fmt::Display for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.identity, self.address)
    }
}

type Admit = dyn Fn(&Peer) -> Result<(), String> + Send + Sync;
type Divert = dyn Fn(TcpStream) -> Result<(), String> + Send + Sync;
type Readiness = dyn Fn() -> Option<bool> + Send + Sync;

pub struct Listener {
    realms: Realms,
    pub(crate) certificate_seconds: u32,
    admit: Box<Admit>,
    http: Option<Box<Divert>>,
    readiness: Box<Readiness>,
    awaited: Box<dyn Fn() -> usize + Send + Sync>,
    complaints: Complaints<IpAddr>,
}

impl Listener {
    /// `admit` says whether a node or a login host that has proved itself may enrol, or open a stream.
    pub fn new(realms: Realms, admit: impl Fn(&Peer) -> Result<(), String> + Send + Sync + 'static) -> Listener {
        let (admit, readiness, complaints) = (Box::new(admit), Box::new(|| None), Complaints::default());
        let (certificate_seconds, awaited) = (CERTIFICATE_SECONDS, Box::new(|| 0));
        Listener { realms, certificate_seconds, admit, http: None, readiness, awaited, complaints }
    }

    /// Hands over, unread, each connection that begins as an HTTP `GET`. `take` may say why it has dropped one.
    pub fn with_http(self, take: impl Fn(TcpStream) -> Result<(), String> + Send + Sync + 'static) -> Listener {
        Listener { http: Some(Box::new(take)), ..self }
    }

    /// Answers health probes while `readiness` gives an answer.
    pub fn with_probes(self, readiness: impl Fn() -> Option<bool> + Send + Sync + 'static) -> Listener {
        Listener { readiness: Box::new(readiness), ..self }
    }

    /// Has room for so many more strangers. After a restart all nodes call at once, and each that is dropped halfway
    /// wastes a handshake and calls again.
    pub fn awaiting(self, awaited: impl Fn() -> usize + Send + Sync + 'static) -> Listener {
        Listener { awaited: Box::new(awaited), ..self }
    }

    /// Accepts for ever. Of more than `strangers` connections that have not proved themselves, the oldest of the address
    /// with the most are dropped, so mute connections cost a bounded amount and keep nobody out.
    pub async fn serve(self, socket: TcpListener, strangers: usize, opened: impl Fn(Link) + Send + Sync + 'static) {
        let (listener, opened) = (Arc::new(self), Arc::new(opened));
        let mut waiting = Strangers::default();
        loop {
            let (stream, address) = match socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    listener.complaints.log([0; 4].into(), format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let address = SocketAddr::new(address.ip().to_canonical(), address.port());
            let (greeter, opened) = (listener.clone(), opened.clone());
            let greet = async move |wait: Option<Duration>| {
                if let Some(wait) = wait {
                    tokio::time::sleep(wait).await;
                }
                let late = || io::Error::other(format!("no handshake within {} s", HANDSHAKE_DEADLINE.as_secs()));
                let greeted = tokio::time::timeout(HANDSHAKE_DEADLINE, greeter.greet(stream, address)).await;
                match greeted.unwrap_or_else(|_| Err(late())) {
                    Ok(link) => link.into_iter().for_each(&*opened),
                    Err(error) => greeter.complaints.log(address.ip(), format_args!("refused {address}: {error}")),
                }
            };
            let most = strangers + (listener.awaited)();
            for loser in waiting.add(address.ip(), most, |wait| tokio::spawn(greet(wait))) {
                let cause = format_args!("dropped the oldest connections of {loser}: over {most} have no handshake");
                listener.complaints.log(loser, cause);
            }
        }
    }

    /// Gives no link for an enrolment or HTTP, nor for a port check that sends nothing.
    async fn greet(&self, stream: TcpStream, address: SocketAddr) -> io::Result<Option<Link>> {
        tls::tune(&stream)?;
        let mut start = [0; 48];
        let seen = stream.peek(&mut start).await?;
        match &start[..seen] {
            [] => return Ok(None),
            [TLS_HANDSHAKE, ..] => {}
            start
                if let Some(probe) = Probe::of(start)
                    && let Some(is_ready) = (self.readiness)() =>
            {
                return probe.answer(stream, is_ready).await.map(|()| None);
            }
            [b'G', b'E', b'T', b' ', ..] if let Some(take) = &self.http => {
                return take(stream).map(|()| None).map_err(io::Error::other);
            }
            start => return Err(io::Error::other(format!("this port speaks TLS, but got {}", guess_protocol(start)))),
        }
        let foreign =
            |error| io::Error::other(format!("{error}, in the handshake of {}", guess_protocol(&start[..seen])));
        let hello = LazyConfigAcceptor::new(Acceptor::default(), stream).await.map_err(foreign)?;
        let realms = self.realms.shown();
        let asked = hello.client_hello().server_name().map(str::to_owned);
        let wanted = realms.iter().find(|realm| asked.as_ref() == Some(&realm.authority.realm));
        let is_stale = wanted.is_none() && asked.is_some_and(|name| name.ends_with(REALM_SUFFIX));
        let realm = wanted.unwrap_or(&realms[0]);
        let explain = |error| if is_stale { io::Error::other(STALE) } else { foreign(error) };
        let mut stream = Stream::from(hello.into_stream(realm.server.clone()).await.map_err(explain)?);
        let (session, realm) = (greeting::session(&stream)?, realm.authority.realm.clone());
        let claimant = |identity, public_key| Peer { identity, address, is_confined: false, realm, public_key };
        let (mut peer, service, verdict);
        match greeting::receive(&mut stream).await? {
            Greeting::Enrol { identity, public_key, proof } => {
                (peer, service) = (claimant(identity, public_key.into()), None);
                verdict = self.enrol(&mut peer, &session, &proof);
            }
            Greeting::Open { identity, service: asked } => {
                (peer, service) = (claimant(identity, Vec::new()), Some(asked));
                verdict = self.open(&mut peer, &stream, asked);
            }
            Greeting::Knock { name, proof } => {
                (peer, service) = (claimant(Identity { role: Role::Login, name }, Vec::new()), Some(Service::Knock));
                let known = realms.iter().find(|realm| realm.key.is_proved(Side::Host, &session, &proof));
                let proof = known.map(|realm| realm.key.prove(Side::Controller, &session).into());
                verdict = proof.map(Verdict::Known).ok_or(OTHER_KEY.to_owned());
            }
        }
        match verdict.map_err(|cause| format!("{}: {cause}", peer.identity)) {
            Ok(verdict) => greeting::send(&mut stream, &verdict).await?,
            Err(cause) => {
                _ = greeting::send(&mut stream, &Verdict::Refused(cause.clone())).await;
                return Err(io::Error::other(cause));
            }
        }
        Ok(service.map(|service| Link { peer, service, stream }))
    }

    /// Fills in what the peer's certificate says.
    fn open(&self, peer: &mut Peer, stream: &Stream, service: Service) -> Result<Verdict, String> {
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let shown = shown.and_then(|shown| ParsedCertificate::try_from(shown).ok());
        let certificate =
            shown.filter(|shown| is_named(&peer.identity.domain(), shown)).ok_or("it has no such certificate")?;
        if !service.is_open_to(peer.identity.role) {
            return Err(format!("it may not open a stream of the kind {service:?}"));
        }
        // The key itself comes last in its description.
        let described = certificate.subject_public_key_info();
        peer.public_key = described.last_chunk::<PUBLIC_KEY_BYTES>().map(Vec::from).unwrap_or_default();
        peer.is_confined = is_named(CONFINED, &certificate);
        if peer.identity.role != Role::Controller {
            (self.admit)(peer)?;
        }
        Ok(Verdict::Opened)
    }

    fn enrol(&self, peer: &mut Peer, session: &Session, proof: &[u8]) -> Result<Verdict, String> {
        let (realms, Identity { role, name }) = (self.realms.shown(), &peer.identity);
        let own = realms.iter().filter(|_| *role == Role::Node).map(|realm| (realm, realm.key.for_node(name)));
        let mut keys = realms.iter().map(|realm| (realm, realm.key.clone())).chain(own);
        let (realm, key) = keys.find(|(_, key)| key.is_proved(Side::Host, session, proof)).ok_or(OTHER_KEY)?;
        if *role == Role::Controller {
            return Err("the cluster key does not make a host a controller".to_owned());
        }
        peer.is_confined = key.node().is_some();
        (self.admit)(peer)?;
        let (authority, seconds) = (&realm.authority, self.certificate_seconds);
        let certificate = authority.issue(peer, SystemTime::now() + Duration::from_secs(seconds.into()));
        tracing::info!(target: crate::DETAIL, "enrolled {peer}");
        Ok(Verdict::Granted {
            authority: authority.certificate.to_vec().into(),
            certificate: certificate.map_err(|error| error.to_string())?.to_vec().into(),
            proof: key.prove(Side::Controller, session).into(),
            realm: authority.realm.clone(),
            seconds,
        })
    }
}
