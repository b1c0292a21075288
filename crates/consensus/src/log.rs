//! Opening the log, taking the lead, and proposing batches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use drover_store::{SnapshotReader, Store};
use openraft::async_runtime::WatchReceiver;
use openraft::storage::IOFlushed;
use openraft::type_config::alias;
use openraft::{BasicNode, Config, LogIdOptionExt, Raft, SnapshotPolicy};
use tokio::sync::mpsc;

use crate::commits::{Commits, Herald};
use crate::flusher::Task;
use crate::machine::{Applied, Machine, Mark};
use crate::peers::NoPeers;
use crate::record::{self, Batch, Types};
use crate::snapshots::{Counted, Snapshots};
use crate::storage::Storage;
use crate::{Error, Position, Replay, WriteState, lock};

const FIRST_VOTER: u64 = 1;
/// What replaying an entry costs besides its batch, in bytes.
const ENTRY_COST: u64 = 64;

type Leader = alias::CommittedLeaderIdOf<Types>;

/// The log of a leader, for one term. Its tasks run on the tokio runtime that opened it.
pub struct Log {
    raft: Raft<Types, Machine>,
    machine: Machine,
    storage: Storage,
    snapshots: Snapshots,
    proposals: mpsc::UnboundedSender<Batch>,
    proposed: Position,
}

/// A log that has been replayed, and has no leader yet.
pub struct Opening {
    storage: Storage,
    herald: Herald,
    replayed: Result<(Applied, Snapshots), Error>,
}

impl Opening {
    /// Blocks, and needs no runtime. A store takes one open log at a time.
    pub fn replay(store: &Store, replay: &mut dyn Replay) -> Result<Opening, Error> {
        let herald = Herald::default();
        let storage = Storage::open(store, herald.clone())?;
        Ok(Opening { replayed: replay_all(store, &storage, replay), storage, herald })
    }

    /// Returns once this controller leads and all that it has replayed is committed. Await it on the runtime's own
    /// thread, so that Raft does nothing before it has been asked for its term.
    pub async fn lead(self) -> Result<Log, Error> {
        let Opening { mut storage, herald, replayed } = self;
        let opened = match replayed {
            Ok((applied, snapshots)) => {
                let machine = Machine { applied: Arc::new(Mutex::new(applied)), herald: herald.clone() };
                start(storage.clone(), machine, snapshots).await
            }
            Err(error) => Err(error),
        };
        if opened.is_err() {
            storage.close().await;
        }
        opened.map_err(|error| herald.failed(error))
    }
}

impl Log {
    /// Both steps of an [`Opening`]. The thread is blocked during the first.
    pub async fn open(store: &Store, replay: &mut dyn Replay) -> Result<Log, Error> {
        Opening::replay(store, replay)?.lead().await
    }

    /// Batches commit in the order of the calls, and none commits unless all before it do.
    pub fn propose(&mut self, bytes: Vec<u8>) -> Position {
        self.proposed.0 += 1;
        self.snapshots.log_bytes += bytes.len() as u64 + ENTRY_COST;
        // If nobody takes it, `Commits` tells why.
        self.proposals.send(Batch { position: self.proposed, bytes: Arc::new(bytes) }).ok();
        self.proposed
    }

    /// The last batch that was proposed or replayed.
    pub fn proposed(&self) -> Position {
        self.proposed
    }

    pub fn commits(&self) -> Commits {
        self.machine.herald.listen()
    }

    pub fn wants_snapshot(&self) -> bool {
        self.snapshots.is_due()
    }

    /// Saves the state as of `position` once that is committed, then drops the log up to it. A failure is logged and
    /// harms nothing. While one snapshot is being written, another is not started.
    pub fn snapshot(&mut self, position: Position, write: WriteState) {
        if position <= self.proposed
            && !self.snapshots.is_writing()
            && self.storage.order(Task::Roll, IOFlushed::noop()).is_ok()
        {
            self.snapshots.start(position, write, self.machine.clone(), self.raft.clone());
        }
    }

    /// Waits for what was proposed and for a snapshot under way. Afterwards the log may be opened again.
    pub fn close(mut self) -> impl Future<Output = ()> + Send {
        boxed(async move {
            self.commits().reached(self.proposed).await.ok();
            self.snapshots.finish().await;
            self.machine.herald.failed(Error::stopped("it was closed"));
            self.raft.shutdown().await.ok();
            self.storage.close().await;
        })
    }
}

/// An `async fn` is compiled by whoever awaits it. Behind this pointer, Raft's code is compiled here and only once.
fn boxed<T>(future: impl Future<Output = T> + Send + 'static) -> futures_util::future::BoxFuture<'static, T> {
    Box::pin(future)
}

/// A sole voter commits whatever its log holds, so all of it is replayed.
fn replay_all(store: &Store, storage: &Storage, replay: &mut dyn Replay) -> Result<(Applied, Snapshots), Error> {
    let failed = |what: String, cause: std::io::Error| Error::Replay { what, cause: cause.to_string() };
    let (mut applied, mut snapshot_size, mut log_bytes) = (Applied::default(), 0, 0);
    if let Some(snapshot) = SnapshotReader::open(store)? {
        applied = Applied::from_snapshot(Mark::from_label(record::decode(snapshot.label())?)?);
        let mut bytes = Counted(snapshot, 0);
        replay.snapshot(&mut bytes).map_err(|cause| failed("the snapshot".into(), cause))?;
        snapshot_size = bytes.1;
    }
    loop {
        let next = applied.latest.meta.last_log_id.next_index();
        let entries = storage.read_from(next)?;
        match entries.first().map(|entry| entry.log_id.index) {
            None => return Ok((applied, Snapshots::new(store, snapshot_size, log_bytes))),
            Some(first) if first == next => {}
            Some(first) => return Err(Error::Storage(format!("log entries {next} to {} are missing", first - 1))),
        }
        for batch in entries.iter().filter_map(|entry| applied.take(entry)) {
            replay.batch(&batch.bytes).map_err(|cause| failed(batch.to_string(), cause))?;
            log_bytes += batch.bytes.len() as u64 + ENTRY_COST;
        }
    }
}

fn start(storage: Storage, machine: Machine, snapshots: Snapshots) -> impl Future<Output = Result<Log, Error>> {
    let config = Config {
        cluster_name: "drover".into(),
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        // Timers are for peers. A sole voter elects itself at once, and is not woken while idle.
        enable_tick: false,
        enable_leader_restore: Some(false),
        ..Config::default()
    };
    boxed(async move {
        let proposed = lock(&machine.applied).latest.position;
        machine.herald.committed(proposed);
        let raft = Raft::new(FIRST_VOTER, Arc::new(config), NoPeers, storage.clone(), machine.clone());
        let raft = raft.await.map_err(Error::stopped)?;
        let mut commits = machine.herald.listen();
        let elected = tokio::select! {
            elected = win_election(&raft) => elected,
            Err(error) = commits.next() => Err(error),
        };
        if elected.is_err() {
            raft.shutdown().await.ok();
        }
        let (proposals, proposed_batches) = mpsc::unbounded_channel();
        tokio::spawn(lead(raft.clone(), elected?, proposed_batches, machine.herald.clone()));
        Ok(Log { raft, machine, storage, snapshots, proposals, proposed })
    })
}

/// Returns once an entry of the new term is committed.
async fn win_election(raft: &Raft<Types, Machine>) -> Result<Leader, Error> {
    let old_term = raft.with_raft_state(|state| state.vote_ref().leader_id.term).await.map_err(Error::stopped)?;
    if raft.is_initialized().await.map_err(Error::stopped)? {
        raft.trigger().elect(false).await.map_err(Error::stopped)?;
    } else {
        raft.initialize(BTreeMap::from([(FIRST_VOTER, BasicNode::default())])).await.map_err(Error::stopped)?;
    }
    let mut metrics = raft.metrics();
    loop {
        let leader = metrics.borrow_watched().last_applied.map(|id| id.leader_id);
        if let Some(leader) = leader.filter(|leader| leader.term > old_term) {
            return Ok(leader);
        }
        metrics.changed().await.map_err(Error::stopped)?;
    }
}

/// Hands batches to Raft for as long as the term lasts.
async fn lead(raft: Raft<Types, Machine>, leader: Leader, mut batches: mpsc::UnboundedReceiver<Batch>, herald: Herald) {
    let mut server = raft.server_metrics();
    let error = loop {
        tokio::select! {
            batch = batches.recv() => {
                let Some(batch) = batch else { break Error::stopped("it was closed") };
                if let Err(fatal) = raft.write(batch).with_leader(leader).await {
                    break Error::stopped(fatal);
                }
            }
            changed = server.changed() => {
                if changed.is_err() {
                    break raft.is_initialized().await.err().map_or(Error::Deposed, Error::stopped);
                }
                if !raft.as_leader().is_ok_and(|now| now.to_committed_leader_id() == leader) {
                    break Error::Deposed;
                }
            }
        }
    };
    herald.failed(error);
}
