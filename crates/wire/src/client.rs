//! A command's connection to its cluster.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use drover_model::{Code, Refusal};
use nix::sys::socket::{MsgFlags, getsockopt, send, sockopt};

use crate::api::Credentials;
use crate::request::{Reply, Request};
use crate::{frame, socket};

/// How long a command waits for a daemon that is restarting.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long it waits for controllers to have a leader. A file server may keep a dead host's lock for 90 s.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(100);
/// How long a daemon that is there may take over one reply.
const REPLY_DEADLINE: Duration = Duration::from_secs(120);
const QUICK_REPLY_DEADLINE: Duration = Duration::from_millis(1500);

/// Where each [`Reply::Notice`] goes.
pub static SHOW_NOTICE: OnceLock<fn(&str)> = OnceLock::new();

/// Passes the time until the socket, if any, can be read. It fails with `WouldBlock` when the time is up, and with
/// `Interrupted` to give the call up.
pub type Vigil<'a> = &'a mut dyn FnMut(Option<BorrowedFd>, Duration) -> io::Result<()>;

pub struct Client {
    conf: PathBuf,
    patient: bool,
    stream: Option<BufReader<UnixStream>>,
    /// How often a daemon has known no leader. Another on this host may.
    detours: usize,
    credentials: Option<Credentials>,
    /// The time for a reply that `stream` is set to.
    deadline: Option<Duration>,
}

/// Why one try gave no reply.
pub enum Miss {
    /// The request reached no controller, or does no harm if it reaches one twice.
    Passing(String),
    Leaderless(String),
    Final(Refusal),
}

impl Default for Client {
    /// For the cluster that `SLURM_CONF` names. It leaves the search to its first call.
    fn default() -> Client {
        Client::unconnected(socket::conf_path())
    }
}

impl Client {
    /// Finds the cluster that `SLURM_CONF` names.
    pub fn connect() -> Result<Client, Refusal> {
        Client::connect_to(socket::conf_path())
    }

    /// Finds the cluster of this `slurm.conf`.
    pub fn connect_to(conf: PathBuf) -> Result<Client, Refusal> {
        Client::open(conf, true)
    }

    /// As [`Client::connect`], but neither it nor a call waits for a daemon to come back: for `scontrol ping`.
    pub fn connect_once() -> Result<Client, Refusal> {
        Client::open(socket::conf_path(), false)
    }

    /// Leaves the search to its first call.
    pub fn unconnected(conf: PathBuf) -> Client {
        Client { conf, patient: true, stream: None, detours: 0, credentials: None, deadline: None }
    }

    /// Makes its requests those of the token's user or, without a token, those of this process's user.
    pub fn bearing(self, credentials: Option<Credentials>) -> Client {
        Client { credentials, ..self }
    }

    /// The connection, for a caller that frames its own messages.
    pub fn into_stream(self) -> Result<UnixStream, Refusal> {
        self.stream.map(BufReader::into_inner).ok_or_else(|| Code::Unreachable.into())
    }

    /// Sends the request and returns the first reply. `Reply::Refused` becomes the error.
    pub fn call(&mut self, request: &Request) -> Result<Reply, Refusal> {
        self.converse(request, &mut show_notice, &mut block)
    }

    /// As [`Client::call`], for a request that is answered at once and a caller that has more to attend to.
    pub fn call_attending(&mut self, request: &Request, vigil: Vigil) -> Result<Reply, Refusal> {
        self.converse(request, &mut show_notice, vigil)
    }

    /// As [`Client::call`] on a client from [`Client::connect_once`]. Later calls may use the same connection.
    pub fn call_once(&mut self, request: &Request) -> Result<Reply, Refusal> {
        let patient = std::mem::replace(&mut self.patient, false);
        let reply = self.call(request);
        self.patient = patient;
        reply
    }

    /// As [`Client::call`], with each [`Reply::Notice`] given to `note`.
    pub fn call_noting(&mut self, request: &Request, note: &mut dyn FnMut(&str)) -> Result<Reply, Refusal> {
        self.converse(request, note, &mut block)
    }

    /// The next reply to the same request.
    pub fn next_reply(&mut self) -> Result<Reply, Refusal> {
        match self.stream.as_mut().map_or(Err(ErrorKind::NotConnected.into()), frame::read) {
            Ok(Reply::Refused(refusal)) => Err(refusal),
            Ok(reply) => Ok(reply),
            Err(error) => {
                self.stream = None;
                Err(Code::Unreachable.because(format!("the answer broke off ({error}); run the command again")))
            }
        }
    }

    fn open(conf: PathBuf, patient: bool) -> Result<Client, Refusal> {
        let mut client = Client { patient, ..Client::unconnected(conf) };
        client.stream = Some(client.persist(false, &mut block, |client, _| find(&client.conf, 0))?);
        Ok(client)
    }

    fn converse(&mut self, request: &Request, note: &mut dyn FnMut(&str), vigil: Vigil) -> Result<Reply, Refusal> {
        let borne = self.credentials.is_some().then(|| request.clone().borne(self.credentials.clone()));
        let mut message = Vec::with_capacity(8192);
        if request.takes_nonce() {
            frame::push(&mut message, &Request::Nonce(RandomState::new().hash_one(())));
        }
        let start = message.len() + frame::HEADER_BYTES;
        frame::push(&mut message, borne.as_ref().unwrap_or(request));
        frame::within_limit(message.len() - start).map_err(|error| Code::TooLarge.because(error))?;
        self.persist(request.waits(), vigil, |client, vigil| client.exchange(request, &message, note, vigil))
    }

    fn persist<T>(
        &mut self,
        for_ever: bool,
        vigil: Vigil,
        mut attempt: impl FnMut(&mut Client, Vigil) -> Result<T, Miss>,
    ) -> Result<T, Refusal> {
        let (mut first_miss, mut patience) = (None, PATIENCE);
        loop {
            let cause = match attempt(self, vigil) {
                Ok(value) => return Ok(value),
                Err(Miss::Final(refusal)) => return Err(refusal),
                Err(Miss::Passing(cause)) => cause,
                Err(Miss::Leaderless(cause)) => {
                    (patience, self.detours) = (FAILOVER_PATIENCE, self.detours + 1);
                    cause
                }
            };
            self.stream = None;
            let waited = first_miss.get_or_insert_with(Instant::now).elapsed();
            let pause = (waited / 8).clamp(Duration::from_millis(5), Duration::from_millis(500));
            let is_spent = !self.patient || (waited >= patience && !for_ever);
            if is_spent || vigil(None, pause).is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
                return Err(Code::Unreachable.because(cause));
            }
        }
    }

    fn exchange(
        &mut self,
        request: &Request,
        message: &[u8],
        note: &mut dyn FnMut(&str),
        vigil: Vigil,
    ) -> Result<Reply, Miss> {
        self.deadline.take_if(|_| self.stream.is_none());
        let mut stream = self.stream.take().map_or_else(|| find(&self.conf, self.detours), Ok)?;
        let deadline = if self.patient { REPLY_DEADLINE } else { QUICK_REPLY_DEADLINE };
        let wanted = (!request.waits()).then_some(deadline);
        let is_set = std::mem::replace(&mut self.deadline, wanted) == wanted;
        let sent = (if is_set { Ok(()) } else { stream.get_ref().set_read_timeout(wanted) })
            .and_then(|()| send_all(stream.get_ref(), message));
        // A daemon that turns a connection away says why before it hangs up, so a failed send may have its reply.
        let ready = vigil(Some(stream.get_ref().as_fd()), deadline);
        let reply = ready.and_then(|()| past_notices(&mut stream, note)).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => unknown_fate(format!("no answer within {} s", deadline.as_secs_f32())),
            ErrorKind::InvalidData | ErrorKind::Interrupted => unknown_fate(error.to_string()),
            _ if sent.is_err() || request.is_repeatable() => Miss::Passing(format!("the daemon hung up ({error})")),
            _ => unknown_fate("the daemon hung up".to_owned()),
        })?;
        self.stream = Some(stream);
        sort(reply)
    }
}

/// Tells an answer from a refusal, and from what another try may mend.
pub fn sort(reply: Reply) -> Result<Reply, Miss> {
    match reply {
        Reply::Refused(Refusal { code: Code::Unreachable, detail }) => Err(Miss::Passing(detail)),
        Reply::Leaderless(cause) => Err(Miss::Leaderless(cause.to_string())),
        Reply::Refused(refusal) => Err(Miss::Final(refusal)),
        reply => Ok(reply),
    }
}

fn show_notice(notice: &str) {
    SHOW_NOTICE.get().iter().for_each(|show| show(notice));
}

/// The [`Vigil`] that leaves a socket to the read that follows.
fn block(socket: Option<BorrowedFd>, time: Duration) -> io::Result<()> {
    if socket.is_none() {
        thread::sleep(time);
    }
    Ok(())
}

fn past_notices(stream: &mut BufReader<UnixStream>, note: &mut dyn FnMut(&str)) -> io::Result<Reply> {
    loop {
        match frame::read(stream)? {
            Reply::Notice(text) => note(&text),
            reply => return Ok(reply),
        }
    }
}

fn unknown_fate(cause: String) -> Miss {
    Miss::Final(Code::Unreachable.because(format!("{cause}; the request may or may not have been carried out")))
}

/// Commands die of SIGPIPE, as `squeue | head` needs; a daemon that hung up must not raise it.
fn send_all(stream: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match send(std::os::fd::AsRawFd::as_raw_fd(stream), bytes, MsgFlags::MSG_NOSIGNAL) {
            Ok(sent) => bytes = &bytes[sent..],
            Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Connects to the controller if it is on this host, else to any relay. With `detours`, each takes its turn.
fn find(spelled: &Path, detours: usize) -> Result<BufReader<UnixStream>, Miss> {
    let controller = Path::new(socket::CONTROLLER);
    if detours == 0
        && let Ok(stream) = UnixStream::connect(socket::under_run(spelled).join(controller))
    {
        return Ok(BufReader::new(stream));
    }
    let conf = socket::resolved(spelled);
    let mut folders = vec![socket::beside(&conf), socket::under_run(&conf), socket::under_run(spelled)];
    folders.dedup();
    let relays = folders.iter().flat_map(|folder| {
        let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
        let names = names.filter(|name| !name.as_os_str().as_encoded_bytes().starts_with(b"."));
        names.filter(|name| name != controller).map(move |name| (folder, name))
    });
    let (mut tried, mut restarting) = (Vec::new(), false);
    let mut sockets: Vec<_> = folders.iter().map(|folder| (folder, controller.to_owned())).chain(relays).collect();
    let turn = detours % sockets.len();
    sockets.rotate_left(turn);
    // Last, since a call there starts a daemon.
    let run = PathBuf::from(socket::RUN_FOLDER);
    if [socket::DEFAULT_CONF, socket::FETCHED_CONF].map(Path::new).contains(&spelled) {
        sockets.push((&run, socket::ON_DEMAND.into()));
    }
    for (folder, name) in sockets {
        match socket::at(folder, &name, UnixStream::connect).and_then(|stream| vouched_for(stream, folder, &conf)) {
            Ok(stream) => return Ok(BufReader::new(stream)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                // Daemons leave their sockets behind, so a dead socket is one that is likely to come back.
                restarting |= error.kind() == ErrorKind::ConnectionRefused;
                tried.push(format!("{}: {error}", folder.join(name).display()));
            }
        }
    }
    if tried.is_empty() {
        tried.push(format!("no socket in {} or {}", folders[1].display(), folders[0].display()));
    }
    tried.truncate(3);
    let cause = format!(
        "no daemon on this host serves {} ({}); start slurmctld, slurmd or sackd here, set SLURM_CONF, or try `drover up`",
        spelled.display(),
        tried.join("; ")
    );
    Err(if restarting { Miss::Passing(cause) } else { Miss::Final(Code::Unreachable.because(cause)) })
}

/// A request carries its user's environment and secrets, so it goes only to someone who could rewrite the config anyway.
fn vouched_for(stream: UnixStream, folder: &Path, conf: &Path) -> io::Result<UnixStream> {
    let listener = getsockopt(&stream, sockopt::PeerCredentials)?.uid();
    let owns = |path: &Path| fs::metadata(path).is_ok_and(|found| found.uid() == listener);
    let trusted = folder.starts_with(socket::RUN_FOLDER)
        || [0, nix::unistd::geteuid().as_raw()].contains(&listener)
        || conf.ancestors().take(2).any(owns);
    if trusted {
        return Ok(stream);
    }
    Err(io::Error::other(format!("served by uid {listener}, who owns neither the config file nor its folder")))
}
