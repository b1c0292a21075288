//! A host's way to the controller: dialling it, and relaying local commands' requests to it.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use drover_model::{Code, Text};
use drover_transport::{ClusterKey, Dialler, Identity, Role, Service};
use drover_wire::request::{Caller, Relayed, Reply, Request};
use futures_util::FutureExt;

use crate::Answer;
use crate::framed::{self, Reader, Writer};

const IDLE_CONNECTIONS: usize = 16;

/// While no controller answers, the file is read this often, since the controller may have moved.
const REREAD_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Route {
    addresses: Vec<Text>,
    port: u16,
    read_at: Instant,
}

pub struct Uplink {
    dialler: Dialler,
    conf: PathBuf,
    route: Mutex<Route>,
    /// Relay connections between two requests. One that is dropped in a request tells the controller of the hang-up.
    idle: Mutex<Vec<(Reader, Writer)>>,
}

impl Uplink {
    /// Reads the cluster key that goes with `conf`. `addresses` are the controllers', in the order to try them.
    pub fn new(conf: &Path, addresses: Vec<Text>, port: u16, role: Role, name: &str) -> io::Result<Uplink> {
        let dialler = Dialler::new(ClusterKey::find(conf)?, Identity { role, name: name.to_owned() });
        let route = Mutex::new(Route { addresses, port, read_at: Instant::now() });
        Ok(Uplink { dialler, conf: conf.to_owned(), route, idle: Mutex::default() })
    }

    /// Dials until a controller answers: every few milliseconds at first, every two seconds or so after a minute.
    pub async fn connect(&self, service: Service) -> (Reader, Writer) {
        let (began, mut logged) = (Instant::now(), String::new());
        loop {
            match self.dial(service).await {
                Ok(connection) => return connection,
                Err(cause) if cause == logged => {}
                Err(cause) => {
                    tracing::warn!("{cause}; still trying");
                    logged = cause;
                }
            }
            let pause = (began.elapsed() / 30).clamp(Duration::from_millis(10), Duration::from_secs(2));
            // Spread out, so that a cluster's nodes do not all call at once.
            tokio::time::sleep(pause / 100 * (50 + (RandomState::new().hash_one(()) % 100) as u32)).await;
        }
    }

    async fn dial(&self, service: Service) -> Result<(Reader, Writer), String> {
        let mut causes = Vec::new();
        let Route { addresses, port, .. } = self.route().clone();
        for address in &addresses {
            match self.dialler.dial(address, port, service).await {
                Ok(stream) => return Ok(framed::split(stream)),
                Err(error) => causes.push(format!("{address}:{port}: {error}")),
            }
        }
        self.reread_route().await;
        Err(format!("no controller at {}", causes.join(", or at ")))
    }

    async fn reread_route(&self) {
        if self.route().read_at.elapsed() < REREAD_EVERY {
            return;
        }
        self.route().read_at = Instant::now();
        let conf = self.conf.clone();
        if let Ok(Ok(contact)) = tokio::task::spawn_blocking(move || drover_config::contact(&conf)).await {
            let addresses = contact.hosts.into_iter().map(|host| host.address).collect();
            *self.route() = Route { addresses, port: contact.port, read_at: Instant::now() };
        }
    }

    fn route(&self) -> MutexGuard<'_, Route> {
        self.route.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Reader, Writer)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reuse(&self) -> Option<(Reader, Writer)> {
        let mut idle = self.idle();
        std::iter::from_fn(|| idle.pop())
            .find_map(|mut connection| connection.0.hang_up().now_or_never().is_none().then_some(connection))
    }
}

/// `Unreachable` means that the request went nowhere. Where that is not known, the command's connection is ended.
impl Answer for Uplink {
    async fn answer(self: &Arc<Self>, caller: &Caller, request: Request, replies: &mut Writer) -> io::Result<()> {
        let (mut reader, mut writer) = match self.reuse() {
            Some(connection) => connection,
            None => match self.dial(Service::Relay).await {
                Ok(connection) => connection,
                Err(cause) => return replies.send(&Reply::Refused(Code::Unreachable.because(cause))).await,
            },
        };
        writer.send(&Relayed { caller: caller.clone(), request }).await?;
        // A reply that breaks off is no fault of the caller's.
        let mut reply = reader.receive().await.map_err(io::Error::other)?;
        while matches!(reply, Reply::Rows(_) | Reply::Notice(_)) {
            replies.send(&reply).await?;
            reply = reader.receive().await.map_err(io::Error::other)?;
        }
        if self.idle().len() < IDLE_CONNECTIONS {
            self.idle().push((reader, writer));
        }
        replies.send(&reply).await
    }
}
