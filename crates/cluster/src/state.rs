//! Everything that the controller knows, and how to read it.

use std::sync::{Arc, OnceLock};

use drover_model::accounts::AdminLevel;
use drover_model::config::Config;
use drover_model::dependency::Status;
use drover_model::history::Entry;
use drover_model::job::{Hold, Job, Outcome};
use drover_model::node::Node;
use drover_model::partition::Partition;
use drover_model::reason::Reason;
use drover_model::reservation::Reservation;
use drover_model::step::Exit;
use drover_model::{Bytes, Code, Digest, JobId, NodeIndex, Refusal, Shared, Text, Timestamp, Uid};
use drover_placement::{Layout, Usage};
use imbl::{OrdMap, Vector};
use itertools::Itertools;

use crate::array::Tally;
use crate::decide::power::Pace;
use crate::editions::Edition;
use crate::index::Index;
use crate::outlook::{Outlook, Planned};
use crate::queue::Queue;

#[derive(Clone, Default)]
pub struct State {
    pub(crate) config: Shared<Config>,
    pub(crate) config_version: u64,
    pub(crate) editions: Vector<Edition>,
    pub(crate) partitions: Shared<Vec<Shared<Partition>>>,
    pub(crate) nodes: Vector<Shared<Node>>,
    /// With what admins changed since the file was read.
    pub(crate) exemptions: Shared<drover_model::power::Exemptions>,
    pub(crate) reservations: Shared<Vec<Shared<Reservation>>>,
    /// The unfinished jobs, and the finished ones for `MinJobAge`.
    pub(crate) jobs: OrdMap<JobId, Shared<Job>>,
    pub(crate) last_job: JobId,
    pub(crate) arrays: OrdMap<JobId, Tally>,
    pub(crate) blobs: crate::blobs::Blobs,
    /// Entries that the archive does not hold yet, numbered from `archived` on.
    pub(crate) outbox: Vector<Entry>,
    pub(crate) tenures: crate::history::Tenures,
    pub(crate) archived: u64,
    pub(crate) receipts: crate::receipts::Receipts,
    pub(crate) continuity: crate::continuity::Continuity,
    pub(crate) trust: Arc<crate::Trust>,
    pub(crate) accounts: crate::Accounts,
    pub(crate) ledger: crate::ledger::Ledger,
    /// Those that have not ended. The cluster's own has no node.
    pub(crate) outages: OrdMap<Option<NodeIndex>, Shared<drover_model::accounts::Outage>>,
    pub(crate) monitoring: Arc<crate::monitoring::Monitoring>,
    pub(crate) feed: Option<crate::Feed>,

    // The rest follows from the above and is never stored.
    pub(crate) index: Index,
    pub(crate) layout: Arc<OnceLock<Layout>>,
    pub(crate) capacities: Arc<OnceLock<crate::limits::Capacities>>,
    pub(crate) standing: Arc<crate::priority::Standing>,
    pub(crate) review: crate::decide::usage::Review,
    pub(crate) outlook: Arc<Outlook>,
    /// In which crontabs are read and periods of usage end; `None` is UTC.
    pub(crate) zone: Option<jiff::tz::TimeZone>,
    pub(crate) suspend_pace: Pace,
    pub(crate) resume_pace: Pace,
}

/// Counters that rise with each change of their kind, so that a scheduler can tell what it need not look at again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revisions {
    /// The config, the partitions, the reservations, or a node's config or devices.
    pub layout: u64,
    /// Whether some node takes jobs.
    pub availability: u64,
    /// Resources were given back.
    pub freed: u64,
    /// Resources were taken, or a running job's time limit changed.
    pub taken: u64,
    /// A job joined or left the queue.
    pub queue: u64,
    /// The accounts, a QOS or the config, or usage was set or reset.
    pub policy: u64,
    /// The fair-share factors.
    pub shares: u64,
}

impl State {
    pub fn config(&self) -> &Shared<Config> {
        &self.config
    }

    /// Zero until the first config is logged.
    pub fn config_version(&self) -> u64 {
        self.config_version
    }

    /// May act on anyone's job, and on reservations and accounts.
    pub fn is_operator(&self, uid: Uid) -> bool {
        self.admin_level(uid) >= AdminLevel::Operator
    }

    /// `deed` completes "only an operator may ...".
    pub fn require_operator(&self, by: Uid, deed: &str) -> Result<(), Refusal> {
        if self.is_operator(by) { Ok(()) } else { Err(Code::Denied.because(format!("only an operator may {deed}"))) }
    }

    pub fn owns_or_operates(&self, by: Uid, job: &Job) -> bool {
        job.owner.uid == by || self.is_operator(by)
    }

    /// For what runs a program or writes a file as the job's owner, which no admin level allows.
    pub fn require_owner(&self, job: &Job, by: Uid) -> Result<(), Refusal> {
        if job.owner.uid == by || self.runs_controller(by) {
            return Ok(());
        }
        Err(Code::Denied.because(format!("job {} is another user's", job.label())))
    }

    /// As they stand now, with what admins changed since the file was read.
    pub fn partitions(&self) -> &[Shared<Partition>] {
        &self.partitions
    }

    pub fn partition(&self, name: &str) -> Option<&Shared<Partition>> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// The nodes of the config, by index.
    pub fn nodes(&self) -> impl Iterator<Item = &Shared<Node>> {
        self.nodes.iter().filter(|node| !node.removed)
    }

    /// Finds a removed node too.
    pub fn node(&self, index: NodeIndex) -> Option<&Shared<Node>> {
        self.nodes.get(index.place())
    }

    pub fn node_named(&self, name: &str) -> Option<&Shared<Node>> {
        self.node(*self.index.node_names.get(name)?).filter(|node| !node.removed)
    }

    /// By its name, else by a `NodeHostname` that no other node has.
    pub fn node_called(&self, name: &str) -> Option<&Shared<Node>> {
        self.node_named(name).or_else(|| {
            let hosted = self.index.hostnames.range((name.into(), NodeIndex(0))..=(name.into(), NodeIndex(u32::MAX)));
            self.node(hosted.exactly_one().ok()?.1)
        })
    }

    /// What is in use on each node, by index.
    pub fn usage(&self) -> &Vector<Arc<Usage>> {
        &self.index.usage
    }

    /// When a job last left the node, since this controller started.
    pub fn last_busy(&self, node: NodeIndex) -> Option<Timestamp> {
        self.index.last_busy.get(&node).copied()
    }

    /// The jobs that hold resources on the node.
    pub fn jobs_on(&self, node: NodeIndex) -> impl Iterator<Item = &Shared<Job>> {
        let entries = self.index.on_node.range((node, JobId(0))..=(node, JobId(u32::MAX)));
        entries.filter_map(|(_, id)| self.jobs.get(id))
    }

    /// The jobs that hold any resources.
    pub fn holding(&self) -> impl Iterator<Item = &Shared<Job>> {
        self.index.holding.iter().filter_map(|id| self.jobs.get(id))
    }

    /// When the last of the jobs ended that still hold resources.
    pub fn completing_since(&self) -> Option<Timestamp> {
        let index = || self.holding().filter_map(|job| Some((job.end.as_ref()?.at, job.id))).collect();
        self.index.completing.get(index).last().map(|&(ended, _)| ended)
    }

    pub fn licenses_in_use(&self, name: &Text) -> u32 {
        self.index.licenses.get(name).copied().unwrap_or(0)
    }

    pub fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| {
            let remote_licenses = self.accounts.resources().filter_map(|resource| resource.licenses());
            Layout::new(&self.config, &self.partitions, self.nodes.iter().map(|node| &**node), remote_licenses)
        })
    }

    pub fn job(&self, id: JobId) -> Option<&Shared<Job>> {
        self.jobs.get(&id)
    }

    /// Every record in memory, by id.
    pub fn jobs(&self) -> &OrdMap<JobId, Shared<Job>> {
        &self.jobs
    }

    pub fn next_job_id(&self) -> JobId {
        JobId(self.last_job.0.saturating_add(1).max(self.config.jobs.first_id))
    }

    pub fn array(&self, id: JobId) -> Option<&Tally> {
        self.arrays.get(&id)
    }

    /// The jobs that only the scheduler holds back.
    pub fn queue(&self) -> &Queue {
        &self.index.queue
    }

    pub fn revisions(&self) -> Revisions {
        self.index.revisions
    }

    pub fn outlook(&self) -> &Arc<Outlook> {
        &self.outlook
    }

    /// A script or an environment of a job in memory or in the outbox.
    pub fn blob(&self, digest: &Digest) -> Option<Bytes> {
        self.blobs.get(digest)
    }

    /// The entries that await the archive, and the sequence number of the first. Every finished run is in exactly one of
    /// [`State::jobs`], this, and the archive below that number.
    pub fn outbox(&self) -> (u64, &Vector<Entry>) {
        (self.archived, &self.outbox)
    }

    /// How a job ended or, for an array, its worst outcome and highest exit. `None` while anything of it is unfinished,
    /// and once it has left memory.
    pub fn result(&self, id: JobId) -> Option<(Outcome, Exit)> {
        if let Some(tally) = self.array(id) {
            return tally.result();
        }
        let job = self.job(id).filter(|job| job.is_finished())?;
        Some((job.end.as_ref()?.outcome, job.exit))
    }

    /// Why the job waits, or why it ended.
    pub fn reason(&self, job: &Job, now: Timestamp) -> Reason {
        if job.is_running() && job.run.as_ref().is_some_and(|run| run.awaits(|awaited| !awaited.prologs.is_empty())) {
            return Reason::Prolog;
        }
        if !job.is_pending() {
            return job.end.as_ref().map_or(Reason::None, |end| end.reason);
        }
        let job = job.het.as_ref().and_then(|component| self.job(component.leader)).map_or(job, |leader| leader);
        match (job.hold, job.dependency.as_ref().map(|dependency| dependency.status())) {
            (Some(Hold::User | Hold::SpecialExit), _) => Reason::JobHeldUser,
            (Some(Hold::ReservationGone), _) => Reason::ReservationDeleted,
            (Some(Hold::Admin), _) => Reason::JobHeldAdmin,
            (Some(Hold::TooManyRequeues), _) => Reason::JobHoldMaxRequeue,
            (_, Some(Status::Failed)) => Reason::DependencyNeverSatisfied,
            (_, Some(Status::Open)) => Reason::Dependency,
            (_, Some(Status::Met(at))) if at > now => Reason::Dependency,
            _ if job.eligible_at.is_none() => Reason::BeginTime,
            _ if self.index.is_throttled(job) => Reason::JobArrayTaskLimit,
            _ => self.outlook.reason(job),
        }
    }

    /// When and where a waiting job is expected to start.
    pub fn planned(&self, job: &Job) -> Option<Planned> {
        self.outlook.planned(job).filter(|_| job.is_pending() && job.eligible_at.is_some())
    }
}
