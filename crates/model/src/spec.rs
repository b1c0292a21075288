//! A job as its owner described it.
//!
//! The parts are [`Shared`] one by one, since jobs that differ in one mostly agree in the others.

use minicbor::{Decode, Encode};

use crate::shape::Shape;
use crate::{Bytes, Gid, Shared, Text, TimeLimit, Timestamp, Uid, Words};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct JobSpec {
    #[n(0)]
    pub name: Text,
    /// The script's path; `None` for `--wrap` and standard input.
    #[cbor(n(1), decode_with = "crate::shared::decode_common")]
    pub command: Option<Bytes>,
    #[n(2)]
    pub arguments: Words,
    #[n(3)]
    pub submit_line: Bytes,
    #[n(4)]
    pub demand: Shared<Demand>,
    #[n(5)]
    pub policy: Shared<Policy>,
    #[n(6)]
    pub process: Shared<Process>,
    #[n(7)]
    pub labels: Shared<Labels>,
}

/// All that decides where and in which order a job may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Demand {
    #[n(0)]
    pub shape: Shape,
    /// Empty asks for the default partition, which the controller fills in.
    #[n(1)]
    pub partitions: Vec<Text>,
    /// `None` takes the partition's default.
    #[n(2)]
    pub time_limit: Option<TimeLimit>,
    #[n(3)]
    pub time_min: Option<TimeLimit>,
    #[n(4)]
    pub account: Option<Text>,
    #[n(5)]
    pub qos: Option<Text>,
    #[n(6)]
    pub reservations: Vec<Text>,
    #[n(7)]
    pub nice: i32,
    /// Set by an operator, in place of the computed priority.
    #[n(8)]
    pub priority: Option<u32>,
    #[n(9)]
    pub mcs_label: Option<Text>,
    /// What the job is charged to: in the partition where it runs, else in its first. The controller fills it in.
    #[n(10)]
    pub association: Option<crate::accounts::AssociationId>,
    /// Added to the priority. Only an operator or a site's script sets it.
    #[n(11)]
    pub site_factor: Option<i32>,
    /// The operator who gave the job a QOS that its association lacks. The controller fills it in.
    #[n(12)]
    pub qos_granted_by: Option<Uid>,
    /// The list that `qos` was picked from, as it was given.
    #[n(13)]
    pub qos_asked: Option<Text>,
    /// The owner's groups, while the `AllowGroups` of one of its partitions has none of them. The controller fills it in.
    #[n(14)]
    pub unwelcome_groups: Option<Shared<Vec<Text>>>,
    /// Where `qos` is one of several that the job may start under: all, the preferred first. The controller fills it in.
    #[n(15)]
    pub qos_choices: Option<Shared<Vec<Text>>>,
}

/// What happens around a job's run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Policy {
    #[n(0)]
    pub kind: JobKind,
    #[n(1)]
    pub begin: Option<Timestamp>,
    #[n(2)]
    pub deadline: Option<Timestamp>,
    /// `None` follows `JobRequeue`, which the controller fills in.
    #[n(3)]
    pub requeue: Option<bool>,
    /// `None` follows `DependencyParameters`.
    #[n(4)]
    pub kill_on_invalid_dependency: Option<bool>,
    /// Go on when a node other than the batch node fails.
    #[n(5)]
    pub no_kill: bool,
    #[n(6)]
    pub warning: Option<Warning>,
    #[n(7)]
    pub mail: Vec<MailEvent>,
    #[n(8)]
    pub mail_user: Option<Text>,
    /// Its nodes are rebooted before it runs.
    #[cbor(n(9), default)]
    pub reboot: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum JobKind {
    #[default]
    #[n(0)]
    Batch,
    /// Made by `salloc` or `srun`: it has no script, and lasts until its maker gives it back.
    #[n(1)]
    Interactive,
    /// Made by `salloc --no-shell`: once it has started, it outlives its maker.
    #[n(2)]
    Unattended,
}

/// `--signal`: a signal some time before the time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Warning {
    #[n(0)]
    pub signal: i32,
    #[n(1)]
    pub seconds_before: u32,
    /// `B:`, for the batch shell and not the steps.
    #[n(2)]
    pub batch: bool,
    /// `R:`, which lets the job overlap a reservation that has `MaxStartDelay`.
    #[n(3)]
    pub reservation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum MailEvent {
    #[n(0)]
    InvalidDependency,
    #[n(1)]
    Begin,
    #[n(2)]
    End,
    #[n(3)]
    Fail,
    #[n(4)]
    Requeue,
    #[n(5)]
    StageOut,
    #[n(6)]
    TimeLimit,
    #[n(7)]
    TimeLimit90,
    #[n(8)]
    TimeLimit80,
    #[n(9)]
    TimeLimit50,
    /// Not an event: asks for a message for each task of an array.
    #[n(10)]
    ArrayTasks,
}

impl MailEvent {
    pub const NAMES: [(&str, MailEvent); 11] = [
        ("INVALID_DEPEND", MailEvent::InvalidDependency),
        ("BEGIN", MailEvent::Begin),
        ("END", MailEvent::End),
        ("FAIL", MailEvent::Fail),
        ("REQUEUE", MailEvent::Requeue),
        ("STAGE_OUT", MailEvent::StageOut),
        ("TIME_LIMIT", MailEvent::TimeLimit),
        ("TIME_LIMIT_90", MailEvent::TimeLimit90),
        ("TIME_LIMIT_80", MailEvent::TimeLimit80),
        ("TIME_LIMIT_50", MailEvent::TimeLimit50),
        ("ARRAY_TASKS", MailEvent::ArrayTasks),
    ];
}

/// How the job's first process is set up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Process {
    /// Absolute.
    #[cbor(n(0), decode_with = "crate::shared::decode_common")]
    pub work_dir: Bytes,
    /// File name patterns, as the user wrote them.
    #[n(1)]
    pub stdin: Option<Bytes>,
    #[n(2)]
    pub stdout: Option<Bytes>,
    #[n(3)]
    pub stderr: Option<Bytes>,
    /// `None` follows `JobFileAppend`.
    #[n(4)]
    pub append: Option<bool>,
    #[n(5)]
    pub umask: u32,
    /// All of the submitter's soft limits. `propagate` picks among them.
    #[n(6)]
    pub limits: Shared<Vec<ResourceLimit>>,
    /// `--propagate`. `None` follows `PropagateResourceLimits`.
    #[n(7)]
    pub propagate: Option<Shared<Vec<Resource>>>,
    /// Start from the environment of a login on the node (`--get-user-env`, `--export=NONE`).
    #[n(8)]
    pub login_environment: bool,
    /// The submitter's nice value, for `PropagatePrioProcess`.
    #[n(9)]
    pub niceness: i32,
    /// The session of the submitting process.
    #[n(10)]
    pub session: u32,
    #[n(11)]
    pub plugins: Option<Box<crate::hook::spank::PluginRequest>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ResourceLimit {
    #[n(0)]
    pub resource: Resource,
    /// `u64::MAX` is unlimited.
    #[n(1)]
    pub soft: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Resource {
    #[n(0)]
    AddressSpace,
    #[n(1)]
    Core,
    #[n(2)]
    Cpu,
    #[n(3)]
    Data,
    #[n(4)]
    FileSize,
    #[n(5)]
    LockedMemory,
    #[n(6)]
    OpenFiles,
    #[n(7)]
    Processes,
    #[n(8)]
    ResidentSet,
    #[n(9)]
    Stack,
}

impl Resource {
    pub const NAMES: [(Resource, &str); 10] = [
        (Resource::AddressSpace, "AS"),
        (Resource::Core, "CORE"),
        (Resource::Cpu, "CPU"),
        (Resource::Data, "DATA"),
        (Resource::FileSize, "FSIZE"),
        (Resource::LockedMemory, "MEMLOCK"),
        (Resource::OpenFiles, "NOFILE"),
        (Resource::Processes, "NPROC"),
        (Resource::ResidentSet, "RSS"),
        (Resource::Stack, "STACK"),
    ];

    /// Reads `ALL`, `NONE` or a list such as `NOFILE,STACK`.
    pub fn parse_list(list: &str) -> Result<Vec<Resource>, crate::BadValue> {
        let named = |word: &str| {
            let word = word.trim().to_ascii_uppercase();
            let word = word.trim_start_matches("RLIMIT_");
            let found: Vec<_> =
                Self::NAMES.iter().filter(|row| word == "ALL" || row.1 == word).map(|row| row.0).collect();
            let remedy = || format!("write ALL, NONE or any of {}", Self::NAMES.map(|row| row.1).join(", "));
            if found.is_empty() && word != "NONE" { Err(crate::BadValue::new(word, remedy())) } else { Ok(found) }
        };
        Ok(list.split(',').map(named).collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Text that is kept and shown, and decides nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(map)]
pub struct Labels {
    #[n(0)]
    pub comment: Option<Text>,
    #[n(1)]
    pub admin_comment: Option<Text>,
    #[n(2)]
    pub extra: Option<Text>,
    #[n(3)]
    pub wckey: Option<Text>,
    #[n(4)]
    pub network: Option<Text>,
}

/// Whom a job runs as, and where it was submitted. The daemons establish this; no user's word is taken for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Owner {
    #[n(0)]
    pub uid: Uid,
    #[n(1)]
    pub gid: Gid,
    #[n(2)]
    pub user: Text,
    #[n(3)]
    pub group: Text,
    /// The names of all the user's groups, for `AllowGroups`.
    #[n(4)]
    pub groups: Vec<Text>,
    #[n(5)]
    pub submit_host: Text,
}
