//! What an agent and a supervisor say to each other. An agent may be newer than the supervisors that it finds.

use drover_model::job::Outcome;
use drover_model::run::StepReport;
use drover_model::spec::ResourceLimit;
use drover_model::step::Exit;
use drover_model::{Bytes, Gid, RunId, Seconds, StepId, Text, Uid};
use minicbor::{Decode, Encode};

/// Slurm's status for a job whose files could not be opened, which people know and search for.
pub const NEVER_RAN: Exit = Exit { code: 0, signal: 53 };

/// All but `Start` concern the current step, and mean nothing without one. To retire a supervisor, hang up.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Order {
    #[n(0)]
    Start {
        #[n(0)]
        plan: Box<Plan>,
        /// Runs whose reports the record need no longer hold. Sent here so that no supervisor wakes only for this.
        #[n(1)]
        forget: Vec<RunId>,
    },
    #[n(1)]
    Signal {
        #[n(0)]
        signal: i32,
        /// For the tasks' descendants too.
        #[n(1)]
        everything: bool,
    },
    #[n(2)]
    Suspend,
    #[n(3)]
    Resume,
    #[n(4)]
    Finish(#[n(0)] Outcome),
}

/// One step's part on this node.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Plan {
    #[n(0)]
    pub run: RunId,
    #[n(1)]
    pub step: StepId,
    #[n(2)]
    pub node: Text,
    #[n(3)]
    pub user: User,
    #[n(4)]
    pub script: Bytes,
    #[n(5)]
    pub arguments: Vec<Bytes>,
    /// In its stored form. Each task's own ids are added.
    #[n(6)]
    pub environment: Bytes,
    /// Lay `environment` over that of a login.
    #[n(7)]
    pub login: bool,
    #[n(8)]
    pub work_dir: Bytes,
    #[n(9)]
    pub umask: u32,
    #[n(10)]
    pub limits: Vec<ResourceLimit>,
    #[n(11)]
    pub niceness: Option<i32>,
    /// Keep what the output files hold.
    #[n(12)]
    pub append: bool,
    #[n(13)]
    pub kill_wait: Seconds,
    #[n(14)]
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct User {
    #[n(0)]
    pub uid: Uid,
    #[n(1)]
    pub gid: Gid,
    #[n(2)]
    pub groups: Vec<Gid>,
    #[n(3)]
    pub name: Text,
    #[n(4)]
    pub home: Bytes,
    #[n(5)]
    pub shell: Bytes,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Task {
    /// Its rank in the step.
    #[n(0)]
    pub id: u32,
    /// The absolute paths of its standard input, output and error.
    #[n(1)]
    pub streams: [Bytes; 3],
}

/// All that a supervisor knows. It is in the supervisor's folder before a task starts and before the agent hears of an
/// end, so whichever of the two dies, a run that is in no record never started.
///
/// It is also the only message to the agent, sent when a step has ended or is gone, and to greet a new agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Record {
    /// The step that may have processes.
    #[n(0)]
    pub current: Option<(RunId, StepId)>,
    #[n(1)]
    pub ended: Vec<StepReport>,
}
