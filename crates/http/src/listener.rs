//! Listens on addresses and serves their connections, within limits on how many there are and how long they idle.
//!
//! A connection counts as a stranger until a request on it has proved who calls, and only then waits for a seat.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net as unix;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;
use std::{fs, net};

use anyhow::{Context, bail};
use axum::Router;
use axum::http::Extensions;
use drover_daemon::log::DETAIL;
use drover_model::{Text, Uid};
use drover_transport::Strangers;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsAcceptor;

/// For a TLS handshake, and for a request's headers. It also ends a connection that idles between two requests.
const GREETING: Duration = Duration::from_secs(30);
/// How long a client may take none of its answer.
const STALL_MILLIS: u32 = 60_000;
const HEADER_BYTES: usize = 64 << 10;
/// However few the seats, a burst of honest callers must have the time to prove themselves.
const FEWEST_STRANGERS: usize = 256;
/// Stands for all callers on a Unix socket.
const THIS_HOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `HOST:PORT`.
    Plain(String),
    Secure(String),
    Socket(PathBuf),
}

/// An address that is bound, which needs no runtime.
pub enum Listener {
    Network(net::TcpListener, Option<TlsAcceptor>),
    Socket(unix::UnixListener),
}

/// The other end of a connection. Each request has it as an extension.
#[derive(Clone)]
pub struct Peer {
    pub address: Text,
    /// Known on a Unix socket.
    pub uid: Option<Uid>,
}

/// A connection's claim to the room. Each request has it as an extension.
struct Seat {
    room: Arc<Semaphore>,
    is_claimed: AtomicBool,
    taken: OnceCell<Option<OwnedSemaphorePermit>>,
}

/// For a request that has proved who calls: waits for a seat. From now on its connection gives way to no other.
pub async fn take_seat(request: &Extensions) {
    if let Some(seat) = request.get::<Arc<Seat>>() {
        seat.is_claimed.store(true, Ordering::Relaxed);
        seat.taken.get_or_init(async || seat.room.clone().acquire_owned().await.ok()).await;
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Address {
    /// `[http://|https://][HOST]:PORT` or `unix:PATH`. Without a host, it is every IPv4 address.
    pub fn parse(text: &str) -> anyhow::Result<Address> {
        if let Some(path) = text.strip_prefix("unix://").or_else(|| text.strip_prefix("unix:")) {
            return Ok(Address::Socket(path.into()));
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let place = match rest.trim_end_matches('/').rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => {
                format!("{}:{port}", if host.is_empty() { "0.0.0.0" } else { host })
            }
            _ => bail!("{text:?} is no address; write HOST:PORT, https://HOST:PORT or unix:PATH"),
        };
        match scheme {
            "http" => Ok(Address::Plain(place)),
            "https" => Ok(Address::Secure(place)),
            _ => bail!("{text:?}: write http:// or https://"),
        }
    }

    /// `conf` says where the certificate is.
    pub fn bind(&self, conf: &Path) -> anyhow::Result<Listener> {
        let network = |place| net::TcpListener::bind(place).with_context(|| format!("cannot listen on {place}"));
        Ok(match self {
            Address::Plain(place) => Listener::Network(network(place)?, None),
            Address::Secure(place) => Listener::Network(network(place)?, Some(crate::tls::acceptor(conf)?)),
            Address::Socket(path) => {
                Listener::Socket(bind_socket(path).with_context(|| format!("cannot listen at {}", path.display()))?)
            }
        })
    }
}

/// Takes the place of a socket that nobody answers at.
fn bind_socket(path: &Path) -> io::Result<unix::UnixListener> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
    if is_socket && unix::UnixStream::connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
        fs::remove_file(path)?;
    }
    unix::UnixListener::bind(path)
}

/// Serves for ever, unless the runtime cannot take a socket. Callers past the `most` seats wait their turn, and about as
/// many strangers are kept.
pub async fn serve(listeners: Vec<Listener>, router: Router, most: usize) -> io::Result<()> {
    let room = Arc::new(Semaphore::new(most));
    let strangers = (most / listeners.len().max(1)).max(FEWEST_STRANGERS);
    let each = listeners.into_iter().map(async |listener| match listener {
        Listener::Network(listener, tls) => {
            listener.set_nonblocking(true)?;
            let listener = TcpListener::from_std(listener)?;
            let accept = async || {
                let (stream, address) = listener.accept().await?;
                stream.set_nodelay(true)?;
                setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_MILLIS)?;
                Ok((Box::new(stream) as _, address.ip(), Peer { address: address.to_string().into(), uid: None }))
            };
            accept_each(accept, tls, &router, &room, strangers).await
        }
        Listener::Socket(listener) => {
            listener.set_nonblocking(true)?;
            let listener = UnixListener::from_std(listener)?;
            let accept = async || {
                let (stream, _) = listener.accept().await?;
                let uid = Uid(stream.peer_cred()?.uid());
                Ok((
                    Box::new(stream) as _,
                    THIS_HOST,
                    Peer { address: format!("unix:uid={uid}").into(), uid: Some(uid) },
                ))
            };
            accept_each(accept, None, &router, &room, strangers).await
        }
    });
    futures_util::future::try_join_all(each).await.map(drop)
}

async fn accept_each(
    accept: impl AsyncFn() -> io::Result<(Box<dyn Stream>, IpAddr, Peer)>,
    tls: Option<TlsAcceptor>,
    router: &Router,
    room: &Arc<Semaphore>,
    most_strangers: usize,
) -> io::Result<()> {
    let mut strangers = Strangers::default();
    loop {
        // While all seats are taken, callers wait in the kernel's queue, where none is dropped. That also bounds
        // those who wait for a seat here.
        drop(room.acquire().await);
        match accept().await {
            Ok((stream, host, peer)) => {
                let seat = Arc::new(Seat { room: room.clone(), is_claimed: false.into(), taken: OnceCell::new() });
                let (address, served) =
                    (peer.address.clone(), converse(stream, peer, seat.clone(), tls.clone(), router.clone()));
                let served = async move {
                    if let Err(error) = served.await {
                        tracing::info!(target: DETAIL, "the connection of {address} ended: {error}");
                    }
                };
                for loser in strangers.add(host, most_strangers, |_| tokio::spawn(while_a_stranger(served, seat))) {
                    tracing::info!(target: DETAIL, "dropped the oldest connections of {loser} that showed no token");
                }
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Serves a stranger, and moves it to a task of its own in the very poll in which it claims a seat. So to abort this
/// never breaks off a request that has begun its work.
async fn while_a_stranger(served: impl Future<Output = ()> + Send + 'static, seat: Arc<Seat>) {
    let mut served = Box::pin(served);
    let is_open = std::future::poll_fn(|context| match served.as_mut().poll(context) {
        Poll::Pending if !seat.is_claimed.load(Ordering::Relaxed) => Poll::Pending,
        progress => Poll::Ready(progress.is_pending()),
    });
    if is_open.await {
        tokio::spawn(served);
    }
}

async fn converse(
    stream: Box<dyn Stream>,
    peer: Peer,
    seat: Arc<Seat>,
    tls: Option<TlsAcceptor>,
    router: Router,
) -> anyhow::Result<()> {
    let stream: Box<dyn Stream> = match tls {
        Some(tls) => Box::new(tokio::time::timeout(GREETING, tls.accept(stream)).await??),
        None => stream,
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(peer.clone());
        request.extensions_mut().insert(seat.clone());
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(GREETING).max_buf_size(HEADER_BYTES);
    Ok(http.serve_connection(TokioIo::new(stream), service).await?)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn is_answered(stream: &mut TcpStream, path: &str) -> bool {
        let asked = stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).await;
        let answer =
            tokio::time::timeout(GREETING / 3, stream.read(&mut [0; 1024])).await.expect("an answer or an end");
        asked.is_ok() && answer.is_ok_and(|bytes| bytes > 0)
    }

    #[tokio::test]
    async fn strangers_keep_nobody_out_and_push_out_no_seated_caller() {
        let socket = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        let seated = async |extensions: Extensions| take_seat(&extensions).await;
        let router = Router::new().route("/token", axum::routing::get(seated));
        let callers = async {
            let call = async |path| {
                let mut stream = TcpStream::connect(address).await.unwrap();
                assert!(is_answered(&mut stream, path).await, "{path}");
                stream
            };
            let (mut early, mut crowd) = (call("/token").await, Vec::new());
            for _ in 0..=FEWEST_STRANGERS {
                crowd.push(call("/none").await);
            }
            let _late = call("/token").await;
            assert!(is_answered(&mut early, "/token").await && !is_answered(&mut crowd[0], "/none").await);
        };
        tokio::select! {
            served = serve(vec![Listener::Network(socket, None)], router, 2) => panic!("{served:?}"),
            () = callers => {}
        }
    }

    #[tokio::test]
    async fn a_caller_who_waits_for_a_seat_is_no_stranger() {
        let socket = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        let claims = Arc::new(Semaphore::new(0));
        let seated = {
            let claims = claims.clone();
            async move |extensions: Extensions| {
                claims.add_permits(1);
                take_seat(&extensions).await
            }
        };
        let router = Router::new().route("/token", axum::routing::get(seated));
        let callers = async {
            let call = async || {
                let mut stream = TcpStream::connect(address).await.unwrap();
                assert!(is_answered(&mut stream, "/none").await);
                stream
            };
            let (mut waiter, mut crowd) = (call().await, Vec::new());
            for _ in 1..FEWEST_STRANGERS {
                crowd.push(call().await);
            }
            let mut holder = crowd.pop().unwrap();
            assert!(is_answered(&mut holder, "/token").await);
            let crowding = async {
                drop(claims.acquire_many(2).await);
                let _one_too_many = call().await;
                assert!(!is_answered(&mut crowd[0], "/none").await);
                drop(holder);
            };
            assert!(tokio::join!(is_answered(&mut waiter, "/token"), crowding).0);
        };
        tokio::select! {
            served = serve(vec![Listener::Network(socket, None)], router, 1) => panic!("{served:?}"),
            () = callers => {}
        }
    }

    #[test]
    fn an_address_needs_a_port_or_a_path() {
        let read = |text| Address::parse(text).ok();
        assert_eq!(read(":6820"), Some(Address::Plain("0.0.0.0:6820".into())));
        assert_eq!(read("https://[::1]:443/"), Some(Address::Secure("[::1]:443".into())));
        assert_eq!(read("unix:///run/a"), read("unix:/run/a"));
        assert_eq!(["head", "head:http", "ftp://head:21"].map(read), [None, None, None]);
    }
}
