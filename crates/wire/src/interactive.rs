//! What `salloc`, `srun` and `sattach` ask of the controller.

use drover_model::config::StepSettings;
use drover_model::filter::JobRef;
use drover_model::job::Job;
use drover_model::mpi::Mpi;
use drover_model::order::Submission;
use drover_model::parallel::{StepKey, StepRequest};
use drover_model::step::{Exit, Step};
use drover_model::{JobId, Shared, Text};
use minicbor::{Decode, Encode};

/// Each may be sent twice.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Call {
    /// Answered by `Granted` if the job starts at once, else by `Accepted`.
    #[n(0)]
    Allocate {
        #[n(0)]
        submission: Box<Submission>,
        /// One for each component, started together with the job. Their `job` is filled in.
        #[n(1)]
        steps: Vec<StepRequest>,
        /// A job that cannot start at once is refused.
        #[n(2)]
        immediate: bool,
    },
    /// Answered by `Granted`. The caller holds the job meanwhile.
    #[n(1)]
    AwaitStart {
        #[n(0)]
        job: JobId,
        #[n(1)]
        steps: Vec<StepRequest>,
    },
    /// Answered by `Ended` as soon as the job's outcome is decided. The caller holds the job meanwhile.
    #[n(2)]
    Hold(#[n(0)] JobId),
    /// Answered by `Done`, as is the next.
    #[n(3)]
    Relinquish(#[n(0)] JobId, #[n(1)] Exit),
    /// Sent by the daemon of the local socket, in the name of a holder that has hung up.
    #[n(4)]
    Gone(#[n(0)] JobId),
    /// One step, with a part in each of some components of a job. Answered by `Granted`.
    #[n(5)]
    Start {
        #[n(0)]
        parts: Vec<StepRequest>,
        /// Whether it waits while other steps hold what it needs, or the job is suspended.
        #[n(1)]
        wait: bool,
    },
    /// A running step or, where none is named, all of the job's. Answered by `Granted`.
    #[n(6)]
    Find(#[n(0)] JobRef),
    /// A pass to send a file to the nodes of a job or a step, or to some of them. Answered by `Granted`.
    #[n(7)]
    Transfer {
        #[n(0)]
        job: JobRef,
        /// A host list.
        #[n(1)]
        nodes: Option<Text>,
    },
    /// As `Start`, but a step that has to wait is queued, and granted without shares.
    #[n(8)]
    StartOrQueue(#[n(0)] Box<StepRequest>),
    /// Takes back a `Start` or `StartOrQueue` whose answer nobody will use, by the job and the token of each part. It
    /// holds whether it arrives before that call, during it or after it. Answered by `Done`.
    #[n(9)]
    Withdraw(#[n(0)] Vec<(JobRef, u64)>),
    /// Refused as `JobDone`, with the cause, if the job has ended for one that its record names. Else answered by `Done`.
    #[n(10)]
    WhyEnded(#[n(0)] JobId),
}

impl Call {
    pub fn waits(&self) -> bool {
        self.held().is_some() || matches!(self, Call::Start { wait: true, .. })
    }

    /// The job that ends if the caller hangs up before the answer.
    pub fn held(&self) -> Option<JobId> {
        match self {
            Call::AwaitStart { job, .. } | Call::Hold(job) => Some(*job),
            _ => None,
        }
    }

    /// What takes back a `Start` of these parts.
    pub fn withdrawing(parts: &[StepRequest]) -> Call {
        Call::Withdraw(parts.iter().map(|part| (part.job.clone(), part.token)).collect())
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Grant {
    #[n(0)]
    pub cluster: Text,
    #[n(1)]
    pub settings: StepSettings,
    /// The running job, or each of its components, without steps.
    #[n(2)]
    pub jobs: Vec<Job>,
    #[n(3)]
    pub steps: Vec<StepGrant>,
    /// `JobFileAppend`.
    #[n(4)]
    pub append: bool,
    /// `MpiDefault`.
    #[n(5)]
    pub mpi: Mpi,
}

impl Grant {
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.iter().find(|job| job.id == id)
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct StepGrant {
    #[n(0)]
    pub job: JobId,
    /// With its key.
    #[n(1)]
    pub step: Shared<Step>,
    /// Where the agent of each of its shares listens.
    #[n(2)]
    pub nodes: Vec<Address>,
    /// Also a batch step's, which its record does not hold.
    #[n(3)]
    pub key: Option<StepKey>,
    /// The `CpuBind` of the job's nodes or partition.
    #[n(4)]
    pub binding: drover_model::binding::SiteBinding,
    /// The places of its shares in the order in which they get blocks of ranks; `None` is their own order.
    #[n(5)]
    pub rank_order: Option<Vec<usize>>,
}

/// Where a node's agent listens.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Address {
    /// A name or an IP address.
    #[n(0)]
    pub host: Text,
    #[n(1)]
    pub port: u16,
}
