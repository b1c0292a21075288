//! Who calls, and the connections on which the controller is asked in their name.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use drover_commands::{json, users};
use drover_daemon::framed::{Reader, Writer};
use drover_model::{Code, Refusal, Text};
use drover_wire::api::{Credentials, Introduction};
use drover_wire::client::{self, Client, Miss};
use drover_wire::request::{self, Reply};
use tokio::task::JoinHandle;

use crate::listener::take_seat;
use crate::{Fault, Peer};

const IDLE_CONNECTIONS: usize = 64;
const FIRST_TRY: Duration = Duration::from_secs(60);
/// How long a token's bearer is let in without asking. The controller still checks it with each request for data.
const REMEMBERED: Duration = Duration::from_secs(1);
const REMEMBERED_CALLERS: usize = 1024;

/// The cluster of one `slurm.conf`.
pub struct Cluster {
    conf: PathBuf,
    /// `rest_auth/local`: on a Unix socket, the server's own user needs no token.
    admits_own_user: bool,
    idle: Mutex<Vec<Client>>,
    /// The same for calls that take no thread.
    idle_lines: Mutex<Vec<(Reader, Writer)>>,
    callers: Mutex<HashMap<Option<Credentials>, Recognised>>,
}

type Recognised = (Instant, Arc<Introduction>);

/// A caller whom the controller has recognised.
#[derive(Clone)]
pub struct Session {
    cluster: Arc<Cluster>,
    credentials: Option<Credentials>,
    pub caller: Arc<Introduction>,
}

impl Cluster {
    pub fn new(conf: PathBuf, admits_own_user: bool) -> Arc<Cluster> {
        let (idle, idle_lines, callers) = Default::default();
        Arc::new(Cluster { conf, admits_own_user, idle, idle_lines, callers })
    }
}

impl Session {
    /// Without credentials, the session is that of the server's own user.
    pub async fn open(cluster: Arc<Cluster>, credentials: Option<Credentials>) -> Result<Session, Fault> {
        let known = lock(&cluster.callers).get(&credentials).filter(|known| known.0.elapsed() < REMEMBERED).cloned();
        if let Some((_, caller)) = known {
            return Ok(Session { cluster, credentials, caller });
        }
        let mut session = Session { cluster, credentials, caller: Arc::default() };
        session.caller = Arc::new(session.ask(|client| Ok(json::introduce(client)?)).await?);
        let mut callers = lock(&session.cluster.callers);
        if callers.len() >= REMEMBERED_CALLERS {
            callers.clear();
        }
        callers.insert(session.credentials.clone(), (Instant::now(), session.caller.clone()));
        drop(callers);
        Ok(session)
    }

    /// Runs `work` on a thread, with a client whose requests are the caller's. It must read each answer to its end.
    pub fn ask<T: Send + 'static, Work: FnOnce(&mut Client) -> Result<T, Fault> + Send + 'static>(
        &self,
        work: Work,
    ) -> impl Future<Output = Result<T, Fault>> + use<T, Work> {
        let session = self.clone();
        let thread = tokio::task::spawn_blocking(move || {
            let mut client = session.client()?;
            // After a failure, the rest of an answer may still be on its way.
            let done = work(&mut client)?;
            keep(&session.cluster.idle, client);
            Ok(done)
        });
        joined(thread)
    }

    /// For a request that has one reply, and may be sent twice as it is. It takes a thread only if the first try fails.
    pub async fn call(&self, request: request::Request) -> Result<Heard, Fault> {
        let kept = lock(&self.cluster.idle_lines).pop();
        let mut line = if let Some(kept) = kept { kept } else { self.dial().await? };
        let trying = exchange(&mut line, request.clone().borne(self.credentials.clone()));
        if let Ok(Some(heard)) = tokio::time::timeout(FIRST_TRY, trying).await {
            keep(&self.cluster.idle_lines, line);
            return Ok(heard);
        }
        self.ask(move |client| Ok(Heard::by(client, &request))).await
    }

    /// Sends a request whose replies may be long in coming, and takes no thread. Dropping the pair hangs up.
    pub async fn follow(&self, request: request::Request) -> Result<(Reader, Writer), Fault> {
        let mut line = self.dial().await?;
        line.1.send(&request.borne(self.credentials.clone())).await?;
        Ok(line)
    }

    async fn dial(&self) -> Result<(Reader, Writer), Fault> {
        let conf = self.cluster.conf.clone();
        let stream = joined(tokio::task::spawn_blocking(move || Ok(Client::connect_to(conf)?.into_stream()?))).await?;
        stream.set_nonblocking(true)?;
        let (reading, writing) = tokio::net::UnixStream::from_std(stream)?.into_split();
        Ok((Reader::new(reading), Writer::new(writing)))
    }

    /// One that connects only if it is used.
    pub fn spare_client(&self) -> Client {
        Client::unconnected(self.cluster.conf.clone()).bearing(self.credentials.clone())
    }

    fn client(&self) -> Result<Client, Refusal> {
        let idle = lock(&self.cluster.idle).pop();
        let client = idle.map_or_else(|| Client::connect_to(self.cluster.conf.clone()), Ok)?;
        Ok(client.bearing(self.credentials.clone()))
    }
}

/// The controller's answer to one request.
pub struct Heard {
    pub reply: Result<Reply, Refusal>,
    pub notices: Vec<String>,
}

impl Heard {
    pub fn by(client: &mut Client, request: &request::Request) -> Heard {
        let mut notices = Vec::new();
        Heard { reply: client.call_noting(request, &mut |notice| notices.push(notice.to_owned())), notices }
    }
}

/// `None` if another try may fare better.
async fn exchange((replies, requests): &mut (Reader, Writer), request: request::Request) -> Option<Heard> {
    requests.send(&request).await.ok()?;
    let mut notices = Vec::new();
    loop {
        match client::sort(replies.receive().await.ok()?) {
            Ok(Reply::Notice(notice)) => notices.push(notice.to_string()),
            Ok(reply) => return Some(Heard { reply: Ok(reply), notices }),
            Err(Miss::Final(refusal)) => return Some(Heard { reply: Err(refusal), notices }),
            Err(Miss::Passing(_) | Miss::Leaderless(_)) => return None,
        }
    }
}

pub async fn joined<T>(work: JoinHandle<Result<T, Fault>>) -> Result<T, Fault> {
    work.await.map_err(|error| Code::Unreachable.because(error))?
}

fn keep<T>(idle: &Mutex<Vec<T>>, connection: T) {
    let mut idle = lock(idle);
    if idle.len() < IDLE_CONNECTIONS {
        idle.push(connection);
    }
}

/// Lets no request through, and reads no body, before the controller has recognised its caller.
pub async fn authenticate(
    State(cluster): State<Arc<Cluster>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Fault> {
    let credentials = credentials(request.headers())?;
    let is_own_user = cluster.admits_own_user && peer.uid == Some(users::me());
    if credentials.is_none() && !is_own_user {
        let remedy = "send the token of `scontrol token` in X-SLURM-USER-TOKEN, or as a bearer token";
        return Err(Code::BadToken.because(remedy).into());
    }
    let session = Session::open(cluster, credentials).await.map_err(|fault| match fault.refusal.code {
        // The cause names this host's files.
        Code::Unreachable => {
            tracing::info!(target: drover_daemon::log::DETAIL, "cannot check the token of {}: {}", peer.address, fault.refusal);
            Fault::new(Code::Unreachable.into())
        }
        _ => fault,
    })?;
    take_seat(request.extensions()).await;
    request.extensions_mut().insert(session);
    Ok(next.run(request).await)
}

fn credentials(headers: &HeaderMap) -> Result<Option<Credentials>, Refusal> {
    let header = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let authorization = header("authorization").unwrap_or_default();
    let bearer = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let given = |text: &str| Some(text.trim()).filter(|text| !text.is_empty()).map(Text::from);
    let token = match (header("x-slurm-user-token").and_then(|it| given(&it)), bearer.and_then(|it| given(it.1))) {
        (Some(one), Some(other)) if one != other => {
            return Err(Code::BadToken.because("X-SLURM-USER-TOKEN and Authorization hold two tokens; send one"));
        }
        (one, other) => one.or(other),
    };
    Ok(token.map(|token| Credentials { token, user: header("x-slurm-user-name").and_then(|it| given(&it)) }))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
