//! What users and admins can tell the cluster to do, and what they hear back.

use minicbor::{Decode, Decoder, Encode};

use crate::codec::DecodeError;
use crate::dependency::Dependency;
use crate::filter::{JobFilter, JobRef};
use crate::job::Hold;
use crate::node::Gres;
use crate::run::Reach;
use crate::shape::{GresRequest, LicenseRequest, Memory, Per, Sharing, Specialized, Switches};
use crate::spec::{JobSpec, MailEvent};
use crate::{Bytes, Gid, IndexSet, JobId, Mebibytes, Refusal, Seconds, Shared, Text, TimeLimit, Timestamp, Uid};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Submission {
    /// Chosen at random by the submitter. A repeat of it gets the first one's job, so a retry never doubles a job.
    #[n(0)]
    pub token: u64,
    #[n(1)]
    pub spec: Shared<JobSpec>,
    #[n(2)]
    pub script: Option<Bytes>,
    /// `NAME=value` entries that each end with a zero byte.
    #[n(3)]
    pub environment: Option<Bytes>,
    #[n(4)]
    pub hold: bool,
    #[n(5)]
    pub dependency: Option<Dependency>,
    #[n(6)]
    pub array: Option<ArrayRequest>,
    /// `--uid` and `--gid`, for root.
    #[n(7)]
    pub uid: Option<Uid>,
    #[n(8)]
    pub gid: Option<Gid>,
    /// What the submitting command noticed, for the job's timeline.
    #[n(9)]
    pub hints: Vec<Text>,
    /// The further components of a heterogeneous job. They have no script and no environment.
    #[cbor(n(10), decode_with = "decode_followers")]
    pub followers: Vec<Submission>,
    /// The command has not asked for the `CliFilterPlugins`, and is refused if there are any.
    #[n(11)]
    pub unfiltered: bool,
    /// The command wants no `slurm.log_user` message with a job that is accepted.
    #[n(12)]
    pub quiet: bool,
    /// When it recurs, in an entry of a crontab. Any other submit that has one is refused.
    #[n(20)]
    pub schedule: Option<Text>,
    /// What `job_submit.lua` set that only an operator may. It is never decoded, so no command can claim it.
    #[cbor(skip)]
    pub granted: Option<Shared<JobSpec>>,
}

/// The number of the field [`Submission::followers`].
const FOLLOWERS: u64 = 10;

/// Refuses a follower that has followers before it is decoded, since nesting without end would use up the stack.
fn decode_followers<C>(decoder: &mut Decoder<'_>, context: &mut C) -> Result<Vec<Submission>, DecodeError> {
    let nested = || DecodeError::message("a component has no components of its own");
    let follower = |decoder: &mut Decoder<'_>, context: &mut C| {
        let mut ahead = decoder.probe();
        if ahead.array()?.ok_or_else(nested)? > FOLLOWERS {
            (0..FOLLOWERS).try_for_each(|_| ahead.skip())?;
            ahead.array()?.filter(|&count| count == 0).ok_or_else(nested)?;
        }
        decoder.decode_with(context)
    };
    (0..decoder.array()?.ok_or_else(nested)?).map(|_| follower(decoder, context)).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct ArrayRequest {
    #[n(0)]
    pub tasks: IndexSet,
    #[n(1)]
    pub throttle: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Accepted {
    #[n(0)]
    pub id: JobId,
    /// Why the job may wait for ever, with the numbers.
    #[n(1)]
    pub warnings: Vec<Text>,
}

/// An action on the jobs that a filter picks. Without ids in the filter, jobs that the caller may not touch, or that
/// the action does not suit, are passed over in silence, unless an update comes too late for them or finds none
/// that the caller may touch.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct JobOrder {
    #[n(0)]
    pub filter: JobFilter,
    #[n(1)]
    pub action: JobAction,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum JobAction {
    #[n(0)]
    Cancel,
    #[n(1)]
    Signal {
        #[n(0)]
        signal: i32,
        #[n(1)]
        reach: Reach,
    },
    /// An operator's hold is `Hold::Admin` unless `as_user` is set (`scontrol uhold`).
    #[n(2)]
    Hold {
        #[n(0)]
        as_user: bool,
    },
    #[n(3)]
    Release,
    #[n(4)]
    Requeue {
        #[n(0)]
        hold: Option<Hold>,
        #[n(1)]
        only_incomplete: bool,
    },
    #[n(5)]
    Suspend,
    #[n(6)]
    Resume,
    #[n(7)]
    Update(#[n(0)] Vec<JobChange>),
    /// A line for the error output of its script, its `srun` or its `salloc`.
    #[n(8)]
    Notify(#[n(0)] Text),
    /// `scancel --cron`: as `Cancel`, and meant for recurring jobs too.
    #[n(20)]
    CancelRecurring,
}

/// A job that an order could not be carried out on. The order still holds for the others.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct JobRefusal {
    #[n(0)]
    pub job: JobRef,
    #[n(1)]
    pub refusal: Refusal,
}

/// One setting of `scontrol update JobId=`. `None` clears it.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum JobChange {
    #[n(0)]
    Name(#[n(0)] Text),
    #[n(1)]
    Comment(#[n(0)] Option<Text>),
    #[n(2)]
    AdminComment(#[n(0)] Option<Text>),
    #[n(3)]
    Extra(#[n(0)] Option<Text>),
    #[n(4)]
    Wckey(#[n(0)] Option<Text>),
    #[n(5)]
    MailType(#[n(0)] Vec<MailEvent>),
    #[n(6)]
    MailUser(#[n(0)] Option<Text>),
    #[n(7)]
    Requeue(#[n(0)] bool),
    #[n(8)]
    ArrayThrottle(#[n(0)] Option<u32>),
    #[n(10)]
    TimeLimit(#[n(0)] TimeLimit),
    /// `TimeLimit+=` and `-=`, in minutes.
    #[n(11)]
    TimeLimitBy(#[n(0)] i64),
    #[n(12)]
    TimeMin(#[n(0)] Option<TimeLimit>),
    #[n(13)]
    EndTime(#[n(0)] Timestamp),
    #[n(14)]
    Begin(#[n(0)] Timestamp),
    #[n(15)]
    Deadline(#[n(0)] Option<Timestamp>),
    #[n(16)]
    Dependency(#[n(0)] Dependency),
    #[n(17)]
    Nice(#[n(0)] i32),
    /// Zero holds the job.
    #[n(18)]
    Priority(#[n(0)] u32),
    #[n(20)]
    Partitions(#[n(0)] Vec<Text>),
    #[n(21)]
    Account(#[n(0)] Option<Text>),
    #[n(22)]
    Qos(#[n(0)] Option<Text>),
    #[n(23)]
    Reservations(#[n(0)] Vec<Text>),
    #[n(24)]
    McsLabel(#[n(0)] Option<Text>),
    #[n(30)]
    WorkDir(#[n(0)] Bytes),
    #[n(31)]
    Stdin(#[n(0)] Option<Bytes>),
    #[n(32)]
    Stdout(#[n(0)] Option<Bytes>),
    #[n(33)]
    Stderr(#[n(0)] Option<Bytes>),
    #[n(40)]
    Nodes(#[n(0)] IndexSet),
    #[n(41)]
    Tasks(#[n(0)] u32),
    #[n(42)]
    Cpus(#[n(0)] u32),
    #[n(43)]
    CpusPerTask(#[n(0)] u32),
    #[n(44)]
    TasksPerNode(#[n(0)] u32),
    #[n(45)]
    MinCpusPerNode(#[n(0)] u32),
    #[n(46)]
    SocketsPerNode(#[n(0)] u32),
    #[n(47)]
    CoresPerSocket(#[n(0)] u32),
    #[n(48)]
    ThreadsPerCore(#[n(0)] u32),
    #[n(49)]
    Memory(#[n(0)] Memory),
    #[n(50)]
    TmpDisk(#[n(0)] Mebibytes),
    #[n(51)]
    Sharing(#[n(0)] Option<Sharing>),
    #[n(52)]
    Contiguous(#[n(0)] bool),
    #[n(53)]
    RequiredNodes(#[n(0)] Option<Text>),
    #[n(54)]
    ExcludedNodes(#[n(0)] Option<Text>),
    #[n(55)]
    Constraint(#[n(0)] Option<Text>),
    #[n(56)]
    Prefer(#[n(0)] Option<Text>),
    #[n(58)]
    Licenses(#[n(0)] Option<LicenseRequest>),
    #[n(59)]
    Specialized(#[n(0)] Option<Specialized>),
    #[n(60)]
    Switches(#[n(0)] Option<Switches>),
    #[n(61)]
    SiteFactor(#[n(0)] i32),
    /// Replaces the requests that are counted this way.
    #[n(62)]
    GresPer(#[n(0)] Per, #[n(1)] Vec<GresRequest>),
    #[n(63)]
    Reboot(#[n(0)] bool),
    /// The job loses what it has gained by waiting.
    #[n(64)]
    ResetAccrual,
}

/// `scontrol update NodeName=`. What is `None` stays as it is; an empty text clears.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct NodeOrder {
    /// A host list, which may hold node sets, or `ALL`.
    #[n(0)]
    pub nodes: Text,
    #[n(1)]
    pub state: Option<NodeAction>,
    #[n(2)]
    pub reason: Option<Text>,
    #[n(3)]
    pub resume_after: Option<Seconds>,
    #[n(4)]
    pub features: Option<Vec<Text>>,
    #[n(5)]
    pub active_features: Option<Vec<Text>>,
    #[n(6)]
    pub gres: Option<Vec<Gres>>,
    #[n(7)]
    pub weight: Option<u32>,
    #[n(8)]
    pub comment: Option<Text>,
    #[n(9)]
    pub extra: Option<Text>,
    /// Host lists, with one name for each node.
    #[n(10)]
    pub addresses: Option<Text>,
    #[n(11)]
    pub hostnames: Option<Text>,
    #[n(12)]
    pub instance_ids: Option<Text>,
    #[n(13)]
    pub instance_types: Option<Text>,
    /// The `PowerAction` for a change of power.
    #[n(14)]
    pub power_action: Option<Text>,
    #[n(15)]
    pub binding: Option<crate::binding::SiteBinding>,
}

impl NodeOrder {
    /// The `resume_after` that takes an earlier one back.
    pub const NEVER: Seconds = Seconds(u64::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum NodeAction {
    #[n(0)]
    Drain,
    #[n(1)]
    Undrain,
    #[n(2)]
    Down,
    #[n(3)]
    Fail,
    #[n(4)]
    Resume,
    /// As `Resume`, and no error for a node that is in service.
    #[n(5)]
    Idle,
    #[n(6)]
    Power(#[n(0)] crate::power::PowerOrder),
    #[n(7)]
    CancelReboot,
    #[n(8)]
    Future,
}

/// The settings are `slurm.conf`'s own keys and values, which the controller reads as it reads the file.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum PartitionOrder {
    #[n(0)]
    Create {
        #[n(0)]
        name: Text,
        #[n(1)]
        settings: Vec<(Text, Text)>,
    },
    #[n(1)]
    Update {
        #[n(0)]
        name: Text,
        #[n(1)]
        settings: Vec<(Text, Text)>,
    },
    #[n(2)]
    Delete {
        #[n(0)]
        name: Text,
    },
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec;

    #[test]
    fn components_do_not_nest() {
        let leading = |follower| Submission { followers: vec![follower], ..Submission::default() };
        let decoded = |submission: &Submission| codec::decode::<Submission>(&codec::encode(submission)).ok();
        let pair = leading(Submission::default());
        assert_eq!(decoded(&pair).as_ref(), Some(&pair));
        assert_eq!(decoded(&leading(pair)), None);
    }
}
