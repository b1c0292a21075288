//! A job's record: what was asked, where it stands, and how it went.

use std::fmt;

use imbl::OrdMap;
use minicbor::{Decode, Encode};
use thin_vec::ThinVec;

use crate::allocation::Allocation;
use crate::dependency::Dependency;
use crate::hook::Awaited;
use crate::preemption::{Awaits, Notice};
use crate::reason::Reason;
use crate::run::OwedSignal;
use crate::shape::Needs;
use crate::spec::{JobSpec, Owner};
use crate::step::{Exit, Step};
use crate::{
    Bytes, Digest, IndexSet, JobId, NodeIndex, RunId, Seconds, Shared, StepId, Text, TimeLimit, Timestamp, Uid,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Job {
    #[n(0)]
    pub id: JobId,
    /// How often it has been requeued.
    #[n(1)]
    pub attempt: u32,
    #[n(2)]
    pub spec: Shared<JobSpec>,
    #[n(3)]
    pub owner: Shared<Owner>,
    #[n(4)]
    pub payload: Shared<Payload>,
    #[n(5)]
    pub submitted_at: Timestamp,
    /// Since when nothing but the queue has held it back; `None` while a hold, a dependency or a begin time does.
    #[n(6)]
    pub eligible_at: Option<Timestamp>,
    /// The limit in force: the job's own, else its partition's default.
    #[n(7)]
    pub time_limit: TimeLimit,
    #[n(8)]
    pub hold: Option<Hold>,
    #[n(9)]
    pub dependency: Option<Shared<Dependency>>,
    #[n(10)]
    pub array: Option<Box<ArrayPart>>,
    /// Present from the start on.
    #[n(11)]
    pub run: Option<Box<Run>>,
    /// Present once the outcome is decided, which may be before the job's processes are gone.
    #[n(12)]
    pub end: Option<Box<End>>,
    /// The batch script's, or an interactive job's command's. A requeued job keeps it until it starts again.
    #[n(13)]
    pub exit: Exit,
    /// What happened besides the submit, the start and the end, oldest first.
    #[cbor(n(14), with = "crate::codec::thin_vec")]
    pub timeline: ThinVec<Moment>,
    #[n(15)]
    pub needs: Shared<Needs>,
    /// Present in a heterogeneous job.
    #[n(16)]
    pub het: Option<Box<Component>>,
    #[n(17)]
    pub accrual: Option<Box<crate::priority::Accrual>>,
}

/// Makes a job one component of a heterogeneous job. The components have consecutive ids, and start together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Component {
    /// The first component, which runs the script and whose end is that of all.
    #[n(0)]
    pub leader: JobId,
    #[n(1)]
    pub count: u32,
}

impl Component {
    pub fn members(&self) -> impl Iterator<Item = JobId> + use<> {
        (self.leader.0..self.leader.0.saturating_add(self.count)).map(JobId)
    }

    pub fn offset(&self, member: JobId) -> u32 {
        member.0.saturating_sub(self.leader.0)
    }
}

/// The script and the environment, each stored once however many jobs have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Payload {
    #[n(0)]
    pub script: Option<Digest>,
    #[n(1)]
    pub environment: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Hold {
    #[n(0)]
    User,
    /// Only an operator lifts it.
    #[n(1)]
    Admin,
    /// A user's hold that shows as `SPECIAL_EXIT`.
    #[n(2)]
    SpecialExit,
    /// Requeued `MaxBatchRequeue` times for failures. Only an operator lifts it.
    #[n(3)]
    TooManyRequeues,
    /// The reservation that it waited for has ended. Its owner may lift it.
    #[n(4)]
    ReservationGone,
}

/// The tasks of an array that one record stands for. A task gets a record and an id of its own only when its fate
/// parts from the others', at its start at the latest; the last one keeps the array's id.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ArrayPart {
    #[n(0)]
    pub id: JobId,
    #[n(1)]
    pub tasks: IndexSet,
    #[n(2)]
    pub extent: ArrayExtent,
    /// The most tasks of the array that may run at once.
    #[n(3)]
    pub throttle: Option<u32>,
}

/// The whole array as submitted, for `SLURM_ARRAY_TASK_*`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct ArrayExtent {
    #[n(0)]
    pub count: u32,
    #[n(1)]
    pub min: u32,
    #[n(2)]
    pub max: u32,
    #[n(3)]
    pub step: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Run {
    #[n(0)]
    pub started_at: Timestamp,
    #[n(1)]
    pub allocation: Shared<Allocation>,
    /// The priority that it started with.
    #[n(2)]
    pub priority: u32,
    /// The nodes where the job may have processes, ascending. After the end, only these are still held.
    #[n(3)]
    pub occupied: Vec<NodeIndex>,
    #[cbor(n(4), with = "crate::codec::ord_map")]
    pub steps: OrdMap<StepId, Shared<Step>>,
    #[n(5)]
    pub suspended_at: Option<Timestamp>,
    /// In earlier suspensions.
    #[n(6)]
    pub suspended_for: Seconds,
    /// The `--signal` warning and time-limit mails due up to this time have been sent.
    #[n(7)]
    pub warned_until: Timestamp,
    /// `OverTimeLimit`, as it stood at the start.
    #[n(8)]
    pub overtime: TimeLimit,
    /// The steps of `srun` that have not ended, among all that `steps` holds.
    #[n(9)]
    pub underway: Vec<StepId>,
    /// What it last waited for in the queue, if it waited.
    #[n(10)]
    pub waited_for: Option<Reason>,
    #[n(11)]
    pub preempted: Option<Notice>,
    /// Set while it is suspended and will be resumed without an order.
    #[n(12)]
    pub awaits: Option<Awaits>,
    /// Present once a prolog or an epilog has had a part in it.
    #[n(13)]
    pub awaited: Option<Box<Awaited>>,
    /// Oldest first.
    #[n(14)]
    pub owed_signals: Vec<OwedSignal>,
    /// It started ahead of its turn, in a gap of the plan.
    #[n(15)]
    pub backfilled: bool,
    /// Of the reservation that it runs in.
    #[n(16)]
    pub reservation_id: Option<u32>,
    /// Present if it has an association, or its partition has billing weights.
    #[n(17)]
    pub charge: Option<Shared<crate::resources::Charge>>,
    /// Since when `scancel --signal=STOP` has held its processes. Its time runs on.
    #[n(18)]
    pub stopped_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct End {
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub outcome: Outcome,
    #[n(2)]
    pub reason: Reason,
    /// Who cancelled or requeued it.
    #[n(3)]
    pub by: Option<Uid>,
    /// The cause in a sentence, where the reason does not tell it all.
    #[n(4)]
    pub detail: Option<Text>,
    /// The job goes back to the queue once its processes are gone.
    #[n(5)]
    pub requeue: Option<Requeue>,
    /// The node whose failure ended it.
    #[n(6)]
    pub failed_node: Option<Text>,
    /// Set where the steps no longer tell it: by `sacctmgr modify job`, or when they are purged.
    #[n(7)]
    pub derived_exit: Option<Exit>,
    /// Set where the run had an end already, as when a finished job is ordered back to the queue.
    #[n(8)]
    pub earlier: Option<Earlier>,
}

/// How far a run had got with an end that another has replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Earlier {
    #[n(0)]
    Ending,
    #[n(1)]
    Finished,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Requeue {
    #[n(0)]
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum Outcome {
    #[n(0)]
    Completed,
    #[n(1)]
    Cancelled,
    #[n(2)]
    Failed,
    #[n(3)]
    Timeout,
    #[n(4)]
    NodeFail,
    #[n(5)]
    Preempted,
    #[n(6)]
    BootFail,
    #[n(7)]
    Deadline,
    #[n(8)]
    OutOfMemory,
    #[n(9)]
    Requeued,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Moment {
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub by: Option<Uid>,
    #[n(2)]
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Happening {
    /// A hint or a warning given at the submit.
    #[n(0)]
    Warned(#[n(0)] Text),
    #[n(1)]
    Held,
    #[n(2)]
    Released,
    /// With the names of what changed.
    #[n(3)]
    Updated(#[n(0)] Text),
    #[n(4)]
    Signalled(#[n(0)] i32),
    #[n(5)]
    Suspended,
    #[n(6)]
    Resumed,
    /// With the outcome of the run before.
    #[n(7)]
    Requeued(#[n(0)] Outcome),
    /// Picked to give way to this job.
    #[n(8)]
    Preempted(#[n(0)] JobId),
    /// With the hook, where it ran, the program, its end and its last output.
    #[n(9)]
    HookFailed(#[n(0)] Text),
    /// With the message.
    #[n(10)]
    Notified(#[n(0)] Text),
    /// On all the nodes that were running it.
    #[n(20)]
    HookPassed(#[n(0)] crate::hook::Hook),
    /// With the nodes that it gave up or lost, as a host list.
    #[n(21)]
    Shrunk(#[n(0)] Text),
}

/// A finished run on its way to the archive, with the script and environment that `AccountingStoreFlags` keeps.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Finished {
    #[n(0)]
    pub job: Shared<Job>,
    #[n(1)]
    pub keep_script: bool,
    #[n(2)]
    pub keep_environment: bool,
    /// Its usage is in another entry of the history, or has been purged.
    #[n(3)]
    pub uncharged: bool,
}

/// The state that users see, derived from the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(flat)]
pub enum JobState {
    #[n(0)]
    Pending,
    #[n(1)]
    Running,
    #[n(2)]
    Suspended,
    #[n(3)]
    Ended(#[n(0)] Outcome),
    #[n(4)]
    Completing,
    #[n(5)]
    Configuring,
    #[n(6)]
    SpecialExit,
    /// Only [`Job::shown_state`] gives it.
    #[n(7)]
    Stopped,
}

impl JobState {
    /// Each state with its long and its short name.
    pub const NAMES: [(JobState, &str, &str); 17] = [
        (JobState::Pending, "PENDING", "PD"),
        (JobState::Running, "RUNNING", "R"),
        (JobState::Suspended, "SUSPENDED", "S"),
        (JobState::Ended(Outcome::Completed), "COMPLETED", "CD"),
        (JobState::Ended(Outcome::Cancelled), "CANCELLED", "CA"),
        (JobState::Ended(Outcome::Failed), "FAILED", "F"),
        (JobState::Ended(Outcome::Timeout), "TIMEOUT", "TO"),
        (JobState::Ended(Outcome::NodeFail), "NODE_FAIL", "NF"),
        (JobState::Ended(Outcome::Preempted), "PREEMPTED", "PR"),
        (JobState::Ended(Outcome::BootFail), "BOOT_FAIL", "BF"),
        (JobState::Ended(Outcome::Deadline), "DEADLINE", "DL"),
        (JobState::Ended(Outcome::OutOfMemory), "OUT_OF_MEMORY", "OOM"),
        (JobState::Ended(Outcome::Requeued), "REQUEUED", "RQ"),
        (JobState::Completing, "COMPLETING", "CG"),
        (JobState::Configuring, "CONFIGURING", "CF"),
        (JobState::SpecialExit, "SPECIAL_EXIT", "SE"),
        (JobState::Stopped, "STOPPED", "ST"),
    ];

    pub fn parse(text: &str) -> Option<JobState> {
        let named = |name: &str| text.eq_ignore_ascii_case(name);
        Self::NAMES.iter().find(|(_, long, short)| named(long) || named(short)).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|row| row.0 == self).map_or("", |row| row.1)
    }

    pub fn short_name(self) -> &'static str {
        Self::NAMES.iter().find(|row| row.0 == self).map_or("", |row| row.2)
    }
}

impl Run {
    /// The steps of `srun` that have not ended.
    pub fn running_steps(&self) -> impl Iterator<Item = &Shared<Step>> {
        self.underway.iter().filter_map(|id| self.steps.get(id))
    }
}

impl End {
    /// The end that an exit status makes by itself.
    pub fn by_exit(at: Timestamp, exit: Exit) -> End {
        let (outcome, reason) = match exit {
            Exit { code: 0, signal: 0 } => (Outcome::Completed, Reason::None),
            Exit { signal: 0, .. } => (Outcome::Failed, Reason::NonZeroExitCode),
            _ => (Outcome::Failed, Reason::RaisedSignal),
        };
        End { reason, ..End::new(at, outcome) }
    }

    pub fn new(at: Timestamp, outcome: Outcome) -> End {
        let (by, detail, requeue, failed_node, derived_exit, earlier) = Default::default();
        End { at, outcome, reason: Reason::None, by, detail, requeue, failed_node, derived_exit, earlier }
    }
}

impl Job {
    pub fn run_id(&self) -> RunId {
        RunId { job: self.id, attempt: self.attempt }
    }

    /// The record with another run, and without the parts that grow.
    pub fn outline(&self, run: Run) -> Job {
        Job {
            spec: self.spec.clone(),
            owner: self.owner.clone(),
            payload: self.payload.clone(),
            needs: self.needs.clone(),
            array: self.array.clone(),
            het: self.het.clone(),
            accrual: None,
            run: Some(Box::new(run)),
            dependency: None,
            end: None,
            timeline: ThinVec::new(),
            ..*self
        }
    }

    pub fn state(&self) -> JobState {
        match (&self.run, &self.end) {
            (None, None) if self.hold == Some(Hold::SpecialExit) => JobState::SpecialExit,
            (None, None) => JobState::Pending,
            (Some(run), None) if run.suspended_at.is_some() => JobState::Suspended,
            (Some(run), None) if run.is_configuring() => JobState::Configuring,
            (Some(_), None) => JobState::Running,
            (Some(run), Some(_)) if !run.is_clear() => JobState::Completing,
            (_, Some(end)) => JobState::Ended(end.outcome),
        }
    }

    /// As the queue shows it. To the scheduler and to history, a stopped job is running.
    pub fn shown_state(&self) -> JobState {
        match self.state() {
            JobState::Running if self.run.as_ref().is_some_and(|run| run.stopped_at.is_some()) => JobState::Stopped,
            state => state,
        }
    }

    /// A component of a heterogeneous job other than its first.
    pub fn is_follower(&self) -> bool {
        self.het.as_ref().is_some_and(|component| component.leader != self.id)
    }

    pub fn is_pending(&self) -> bool {
        self.run.is_none() && self.end.is_none()
    }

    /// Started and not ended, whether suspended or not.
    pub fn is_running(&self) -> bool {
        self.run.is_some() && self.end.is_none()
    }

    /// Ended for good, with nothing left on any node.
    pub fn is_finished(&self) -> bool {
        matches!(self.state(), JobState::Ended(_)) && self.end.as_ref().is_some_and(|end| end.requeue.is_none())
    }

    pub fn allocation(&self) -> Option<&Allocation> {
        self.run.as_ref().map(|run| &*run.allocation)
    }

    /// The partition that it runs in, else all that it may run in.
    pub fn partitions(&self) -> &[Text] {
        self.allocation().map_or(&self.spec.demand.partitions, |given| std::slice::from_ref(&given.partition))
    }

    /// The array index, if this record is exactly one task.
    pub fn task(&self) -> Option<u32> {
        self.array.as_ref()?.tasks.only()
    }

    /// The number of jobs that this record stands for.
    pub fn count(&self) -> u64 {
        self.array.as_ref().map_or(1, |part| part.tasks.len())
    }

    /// Time run so far, without suspensions.
    pub fn elapsed(&self, now: Timestamp) -> Seconds {
        let Some(run) = &self.run else { return Seconds(0) };
        let until = run.suspended_at.or(self.end.as_ref().map(|end| end.at)).unwrap_or(now);
        Seconds(until.since(run.started_at).0.saturating_sub(run.suspended_for.0))
    }

    /// When a started job reaches its time limit, if it is not suspended again.
    pub fn expires_at(&self) -> Option<Timestamp> {
        let run = self.run.as_ref()?;
        Some(run.started_at + self.time_limit.seconds()? + run.suspended_for)
    }

    /// Runs are listed by the array's or else the job's id, then by the first task, then by attempt.
    pub fn history_order(&self) -> (JobId, u32, u32) {
        match &self.array {
            Some(part) => (part.id, part.tasks.first().unwrap_or(0), self.attempt),
            None if let Some(component) = &self.het => (component.leader, component.offset(self.id), self.attempt),
            None => (self.id, 0, self.attempt),
        }
    }

    /// `7`, `7+1`, `7_3` or `7_[4-9]`.
    pub fn label(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| match (&self.array, self.task()) {
            (None, _) => match &self.het {
                Some(component) => write!(f, "{}+{}", component.leader, component.offset(self.id)),
                None => write!(f, "{}", self.id),
            },
            (Some(part), Some(task)) => write!(f, "{}_{task}", part.id),
            (Some(part), None) => write!(f, "{}_[{}]", part.id, part.tasks),
        })
    }
}

/// Splits a stored environment, which is `NAME=value` entries that each end with a zero byte.
pub fn variables(environment: &Bytes) -> impl Iterator<Item = &[u8]> {
    environment.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Process;

    /// With their counts and the allocator's header, each just fills a multiple of 16 bytes.
    #[test]
    fn the_records_that_each_waiting_job_has_stay_small() {
        assert_eq!([size_of::<Job>(), size_of::<JobSpec>(), size_of::<Process>()], [136, 72, 72]);
    }
}
