//! What an agent and a supervisor say to each other. An agent may be newer than the supervisors that it finds.

use drover_containment::Confinement;
use drover_containment::gpu::GpuUse;
use drover_model::hook::spank::PluginSettings;
use drover_model::job::Outcome;
use drover_model::parallel::{StepKey, Ticket};
use drover_model::run::StepReport;
use drover_model::spec::{Process, Resource};
use drover_model::step::Exit;
use drover_model::{Bytes, Gid, RunId, Seconds, Shared, StepId, Text, Uid};
use minicbor::{Decode, Encode};

/// Slurm's status for a job whose files could not be opened, which people know and search for.
pub const NEVER_RAN: Exit = Exit { code: 0, signal: 53 };
/// What becomes of the tasks of a supervisor that dies, or that loses its tree.
pub const KILLED: Exit = Exit { code: 0, signal: libc::SIGKILL as u8 };
/// Slurm's status for a step that ran out of memory.
pub const OUT_OF_MEMORY: Exit = Exit { code: 0, signal: 125 };

/// All but `Start` concern the current step, and mean nothing without one. To retire a supervisor, hang up.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Order {
    #[n(0)]
    Start {
        #[n(0)]
        plan: Box<Plan>,
        /// Steps whose reports the record need no longer hold. Sent here so that no supervisor wakes only for this.
        #[n(1)]
        forget: Vec<(RunId, StepId)>,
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
    /// A connection for the step waits at the folder's door.
    #[n(5)]
    Answer,
    /// A sentence for after the line that the next `Finish` writes.
    #[n(6)]
    Explain(#[n(0)] Text),
    /// What runs on the node's GPUs now.
    #[n(7)]
    GpuUses(#[n(0)] Vec<GpuUse>),
    /// A line for the step's error output.
    #[n(8)]
    Notify(#[n(0)] Text),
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
    pub work: Work,
    /// In its stored form. Until an admitted step is launched, only the node's changes to it. Each task's own are added.
    #[n(5)]
    pub environment: Bytes,
    /// The job's, until a launch brings its own.
    #[n(6)]
    pub process: Shared<Process>,
    #[n(7)]
    pub rules: Rules,
    /// Lets clients attach.
    #[n(8)]
    pub key: Option<StepKey>,
    #[n(9)]
    pub confinement: Confinement,
    #[n(10)]
    pub plugins: Option<Box<Plugins>>,
}

/// Where the step's SPANK plugins are, and what they may ask.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Plugins {
    #[n(0)]
    pub settings: PluginSettings,
    /// The path of `slurm.conf`.
    #[n(1)]
    pub conf: Bytes,
    #[n(2)]
    pub facts: drover_spank::Facts,
    /// `UsePAM`.
    #[n(3)]
    #[cbor(default)]
    pub pam: bool,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Work {
    #[n(0)]
    Script(#[n(0)] Script),
    /// Whatever comes down the step's tree.
    #[n(1)]
    Admitted(#[n(0)] Box<Ticket>),
    /// The logins of the job's owner.
    #[n(2)]
    Extern {
        /// The node's place among the job's.
        #[n(0)]
        place: u32,
        #[n(1)]
        started_at: drover_model::Timestamp,
    },
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Script {
    #[n(0)]
    pub text: Bytes,
    #[n(1)]
    pub arguments: Vec<Bytes>,
    /// The absolute paths of its standard input, output and error.
    #[n(2)]
    pub streams: [Bytes; 3],
}

/// What the site has settled for every step.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Rules {
    #[n(0)]
    pub kill_wait: Seconds,
    /// `JobFileAppend`.
    #[n(1)]
    pub append: bool,
    #[n(2)]
    pub propagate: Vec<Resource>,
    /// The tasks get their submitter's nice value, but not below this; `None` leaves them the agent's.
    #[n(3)]
    pub least_niceness: Option<i32>,
    #[n(4)]
    pub task_prologs: Vec<Bytes>,
    #[n(5)]
    pub task_epilogs: Vec<Bytes>,
    /// From SIGTSTP to SIGSTOP; `None` is the default.
    #[n(6)]
    pub suspend_grace: Option<Seconds>,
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
    /// The current step's processes that will not die, in words.
    #[n(2)]
    pub stuck: Option<Text>,
    /// A caller with a wrong key, for the agent's log. A message with this says nothing else.
    #[n(3)]
    pub refused: Option<std::net::IpAddr>,
    /// The supervisor's process id and the current step's user, for those who list the node's processes.
    #[n(4)]
    pub family: Option<(i32, Uid)>,
}
