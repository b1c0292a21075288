//! The socket that this host's commands call, where the kernel says who they are.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use drover_model::{Code, Gid, Refusal, Uid, limits};
use drover_transport::Complaints;
use drover_wire::request::{Caller, Reply, Request};
use drover_wire::socket;
use futures_util::FutureExt;
use nix::unistd::{AccessFlags, access, geteuid};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;

use crate::framed::{Reader, Writer};
use crate::process;

/// Enough for a workflow that keeps one `sbatch --wait` for each of its jobs.
const CONNECTIONS_PER_USER: usize = 8192;
/// A user's requests beyond this many bytes wait for their earlier ones to arrive.
const BYTES_PER_USER: usize = 2 * limits::MESSAGE_BYTES;

/// What serves requests: the controller, or a relay to it.
pub trait Answer: Send + Sync + 'static {
    /// Sends every reply to one request. It is dropped if the caller hangs up; its error ends the connection.
    fn answer(
        self: &Arc<Self>,
        caller: &Caller,
        request: Request,
        replies: &mut Writer,
    ) -> impl Future<Output = io::Result<()>> + Send;
}

pub async fn answer_until_hang_up(
    service: &Arc<impl Answer>,
    caller: &Caller,
    request: Request,
    (requests, replies): &mut (Reader, Writer),
) -> io::Result<()> {
    tokio::select! {
        biased;
        answered = service.answer(caller, request, replies) => answered,
        () = requests.hang_up() => Err(ErrorKind::UnexpectedEof.into()),
    }
}

/// Whom a daemon serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Everyone,
    /// A personal cluster: this user, and root.
    Only(Uid),
}

impl Audience {
    /// For a daemon whose cluster can run jobs as no other user.
    pub fn own_user() -> Audience {
        Audience::Only(Uid(geteuid().as_raw()))
    }

    pub fn admit(self, caller: Uid) -> Result<(), Refusal> {
        match self {
            Audience::Only(owner) if caller != owner && caller != Uid::ROOT => {
                Err(Code::Denied.because(format!("this is the personal cluster of uid {owner}; start your own")))
            }
            _ => Ok(()),
        }
    }
}

/// Its file stays when the daemon ends, which tells commands that a daemon is worth waiting for.
pub struct LocalSocket {
    listener: net::UnixListener,
    audience: Audience,
}

impl LocalSocket {
    /// Needs no runtime. `name` is [`socket::CONTROLLER`] or one that no other daemon has, such as `node-n1`. A folder
    /// that is closed to other users narrows the audience to the daemon's own.
    pub fn bind(conf: &Path, name: &str, audience: Audience) -> anyhow::Result<LocalSocket> {
        let folder = make_folder(conf, audience)?;
        let (name, path) = (Path::new(name), folder.join(name));
        if socket::at(&folder, name, net::UnixStream::connect).is_ok() {
            return Err(io::Error::from(ErrorKind::AddrInUse))
                .with_context(|| format!("another daemon already answers at {}; stop it first", path.display()));
        }
        if path.exists() {
            fs::remove_file(&path).with_context(|| format!("cannot remove the dead socket {}", path.display()))?;
        }
        let listener = socket::at(&folder, name, net::UnixListener::bind)
            .with_context(|| format!("cannot listen at {}", path.display()))?;
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        listener.set_nonblocking(true)?;
        Ok(LocalSocket { listener, audience: if is_closed(&folder) { Audience::own_user() } else { audience } })
    }

    pub fn audience(&self) -> Audience {
        self.audience
    }

    /// Serves for ever, unless the runtime cannot take the socket.
    pub async fn serve(self, service: Arc<impl Answer>) -> io::Result<()> {
        let listener = UnixListener::from_std(self.listener)?;
        let most = CONNECTIONS_PER_USER.min(process::allow_many_files() / 4);
        let (host, complaints) = (process::host_name(), Arc::new(Complaints::default()));
        let mut budgets = HashMap::new();
        loop {
            let (peer, stream) = match listener.accept().await.and_then(|(new, _)| Ok((new.peer_cred()?, new))) {
                Ok(accepted) => accepted,
                Err(error) => {
                    complaints.log(Uid::ROOT, format_args!("cannot accept a command's connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let (uid, pid) = (Uid(peer.uid()), peer.pid().unwrap_or(0).unsigned_abs());
            let caller = Caller { uid, gid: Gid(peer.gid()), pid, host: host.clone() };
            // Each of a user's connections holds their budget, so its count of holders counts them.
            let budget = budgets.entry(uid).or_insert_with(|| Arc::new(Semaphore::new(BYTES_PER_USER))).clone();
            let admitted = match Arc::strong_count(&budget) - 1 {
                open if open <= most => self.audience.admit(uid),
                _ => Err(Code::QueueFull.because(format!("{most} commands of uid {uid} are connected, the limit"))),
            };
            let (service, complaints) = (service.clone(), complaints.clone());
            tokio::spawn(async move {
                let mut connection = split(stream);
                let refusal = match admitted {
                    Err(refusal) => refusal,
                    Ok(()) => match converse(&service, &caller, &budget, &mut connection).await {
                        Err(error) if error.kind() == ErrorKind::InvalidData => Code::BadRequest.because(error),
                        _ => return,
                    },
                };
                complaints.log(uid, format_args!("refused uid {uid}, pid {pid}, on the local socket: {refusal}"));
                let _ = connection.1.send(&Reply::Refused(refusal)).await;
            });
        }
    }
}

fn split(stream: UnixStream) -> (Reader, Writer) {
    let (reading, writing) = stream.into_split();
    (Reader::new(reading), Writer::new(writing))
}

async fn converse(
    service: &Arc<impl Answer>,
    caller: &Caller,
    budget: &Semaphore,
    connection: &mut (Reader, Writer),
) -> io::Result<()> {
    loop {
        let length = connection.0.announced().await?;
        let room = budget.acquire_many(length as u32).await;
        let request: Request = connection.0.receive().await?;
        let _room = (!request.waits()).then_some(room);
        let last_words = request.last_words();
        let answered = answer_until_hang_up(service, caller, request, connection).await;
        // An answer also fails when a relay loses the controller, and the caller then comes back.
        if answered.is_err()
            && let Some(last_words) = last_words
            && connection.0.hang_up().now_or_never().is_some()
        {
            service.answer(caller, last_words, &mut Writer::new(tokio::io::sink())).await?;
        }
        answered?;
    }
}

fn is_closed(folder: &Path) -> bool {
    fs::metadata(folder).is_ok_and(|found| found.mode() & 0o011 == 0)
}

/// Under `/run` where the daemon may write there, unless the cluster has a folder beside its config already.
fn make_folder(spelled: &Path, audience: Audience) -> anyhow::Result<PathBuf> {
    let (conf, run, me) = (socket::resolved(spelled), Path::new(socket::RUN_FOLDER), geteuid());
    let beside = socket::beside(&conf);
    let is_mine = |folder: &Path| fs::symlink_metadata(folder).is_ok_and(|it| it.is_dir() && it.uid() == me.as_raw());
    if !is_mine(&beside) && (me.is_root() && create(run, 0o755).is_ok() || access(run, AccessFlags::W_OK).is_ok()) {
        let (folder, alias) = (socket::under_run(&conf), socket::under_run(spelled));
        create(&folder, 0o755).with_context(|| format!("cannot make {}", folder.display()))?;
        // A controller that was given the run folder must be able to listen beside root's agent.
        if me.is_root() {
            lchown(&folder, Some(fs::metadata(run)?.uid()), None)?;
        }
        // The usual spelling then keeps working when the config is a link that is pointed at a new file.
        if alias != folder && fs::read_link(&alias).ok().as_ref() != Some(&folder) {
            let _ = fs::remove_file(&alias);
            let _ = symlink(&folder, &alias);
        }
        return Ok(folder);
    }
    if let Err(error) = create(&beside, if audience == Audience::Everyone { 0o755 } else { 0o700 }) {
        bail!("cannot make {} ({error}); make {} and give it to uid {me}", beside.display(), run.display());
    }
    ensure!(is_mine(&beside), "{} is another user's, who could stand in for this daemon; remove it", beside.display());
    Ok(beside)
}

/// Makes the folder with exactly this mode, whatever the umask. One that exists is left as it is.
fn create(folder: &Path, mode: u32) -> io::Result<()> {
    match DirBuilder::new().mode(mode).create(folder) {
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(mode)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}
