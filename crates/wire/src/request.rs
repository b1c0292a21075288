//! What a command asks and what it is answered.
//!
//! A connection carries requests one after another. Each gets one reply, except that a listing gets any number of
//! `Rows` first.

use drover_model::accounts::{AccountsOrder, Summary};
use drover_model::filter::JobRef;
use drover_model::job::Outcome;
use drover_model::order::{Accepted, JobOrder, JobRefusal, NodeOrder, PartitionOrder, Submission};
use drover_model::reservation::ReservationOrder;
use drover_model::step::Exit;
use drover_model::{Bytes, Gid, JobId, Refusal, Text, Timestamp, Uid};
use minicbor::{Decode, Encode};

use crate::api::{Borne, Credentials, Introduction, TokenOrder};
use crate::config::{ConfigChange, ConfigOrder};
use crate::controllers::{ControllersOrder, Status};
use crate::doctor::Finding;
use crate::interactive::{Call, Grant};
use crate::listing::{Listing, Rows};
use crate::monitoring::{CrontabOrder, Monitored, MonitoringOrder, TriggerOrder};
use crate::story::{Story, Topic};
use crate::upkeep::{Census, ConfigFile, Upkeep};

/// Who asks, as the kernel told the daemon that serves the socket.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Caller {
    #[n(0)]
    pub uid: Uid,
    #[n(1)]
    pub gid: Gid,
    #[n(2)]
    pub pid: u32,
    #[n(3)]
    pub host: Text,
    /// Of the [`Request::Nonce`] that came before the request.
    #[n(4)]
    pub nonce: Option<u64>,
}

impl Caller {
    /// What each try of one request has in common.
    pub fn ticket(&self) -> Option<(Uid, u64)> {
        self.nonce.map(|nonce| (self.uid, nonce))
    }
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Request {
    /// Answered by `About`.
    #[n(0)]
    About,
    /// Answered by `Accepted`.
    #[n(1)]
    Submit(#[n(0)] Box<Submission>),
    /// `--test-only`. Answered by `Estimate`.
    #[n(2)]
    Estimate(#[n(0)] Box<Submission>),
    /// Answered by `JobsRefused`, which is empty if all went well.
    #[n(3)]
    Jobs(#[n(0)] Box<JobOrder>),
    /// Answered by `Done`, as are the others without a reply of their own.
    #[n(4)]
    Nodes(#[n(0)] Box<NodeOrder>),
    #[n(5)]
    Partition(#[n(0)] PartitionOrder),
    /// Answered by `Configured`, as is the next.
    #[n(6)]
    Reconfigure,
    #[n(40)]
    Configure(#[n(0)] ConfigOrder),
    /// Stops the controller and, if asked, the agents. Jobs go on.
    #[n(7)]
    Shutdown {
        #[n(0)]
        agents: bool,
    },
    /// Answered by `Rows`, then `Done`.
    #[n(8)]
    List(#[n(0)] Box<Listing>),
    /// Answered by `Config`.
    #[n(9)]
    Config,
    /// A job's script or environment, from the queue or from history, for its owner or an operator. Answered by
    /// `Stored`.
    #[n(10)]
    Stored {
        #[n(0)]
        job: JobRef,
        #[n(1)]
        what: StoredKind,
    },
    /// Answered by `Ended` once the job, or every task of the array, has finished.
    #[n(11)]
    AwaitEnd(#[n(0)] JobId),
    /// Answered by `Done` once no step but the batch script runs in the job.
    #[n(12)]
    AwaitSteps(#[n(0)] JobRef),
    /// Answered by `Story`.
    #[n(20)]
    Why(#[n(0)] Topic),
    /// Answered by `Findings`.
    #[n(21)]
    Doctor,
    #[n(22)]
    Step(#[n(0)] Box<Call>),
    /// Answered by `Reservation`.
    #[n(23)]
    Reservation(#[n(0)] ReservationOrder),
    /// Answered by `CliFilters`.
    #[n(24)]
    CliFilters,
    #[n(34)]
    History(#[n(0)] Box<crate::history::HistoryOrder>),
    /// Answered by `Imported`.
    #[n(75)]
    Import(#[n(0)] Box<crate::import::Import>),
    /// Answered by `Summary`.
    #[n(100)]
    Accounts(#[n(0)] Box<AccountsOrder>),
    /// Answered by `Introduction`.
    #[n(90)]
    Introduce,
    /// Answered as the request within it is.
    #[n(91)]
    Borne(#[n(0)] Box<Borne>),
    /// Answered by `Token`.
    #[n(92)]
    Token(#[n(0)] TokenOrder),
    #[n(50)]
    Upkeep(#[n(0)] Upkeep),
    #[n(70)]
    Monitoring(#[n(0)] MonitoringOrder),
    #[n(71)]
    Triggers(#[n(0)] TriggerOrder),
    #[n(72)]
    Crontab(#[n(0)] CrontabOrder),
    #[n(80)]
    Controllers(#[n(0)] ControllersOrder),
    /// Not answered. A random number that goes before each try of a request that [takes one](Request::takes_nonce).
    #[n(81)]
    Nonce(#[n(0)] u64),
    #[n(85)]
    Trust(#[n(0)] crate::trust::TrustOrder),
    /// Answered by any number of `Bulletin`s, then `Done` if it names jobs.
    #[n(120)]
    Watch(#[n(0)] Box<crate::watch::Watch>),
}

impl Request {
    /// Makes it a request of the token's user, if there is a token.
    pub fn borne(self, credentials: Option<Credentials>) -> Request {
        match credentials {
            Some(credentials) => Request::Borne(Box::new(Borne { credentials, request: self })),
            None => self,
        }
    }

    /// The job that it asks for.
    pub fn submission(&mut self) -> Option<&mut Submission> {
        match self {
            Request::Submit(submission) | Request::Estimate(submission) => Some(submission),
            Request::Step(call) => match &mut **call {
                Call::Allocate { submission, .. } => Some(submission),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether the answer comes only when something happens, however long that takes.
    pub fn waits(&self) -> bool {
        match self {
            Request::AwaitEnd(_)
            | Request::AwaitSteps(_)
            | Request::Watch(_)
            | Request::History(_)
            | Request::Import(_) => true,
            Request::Upkeep(Upkeep::Files { wait }) => *wait,
            Request::Step(call) => call.waits(),
            Request::Borne(borne) => borne.request.waits(),
            _ => false,
        }
    }

    /// What the controller is to hear if the caller hangs up before the answer.
    pub fn last_words(&self) -> Option<Request> {
        let Request::Step(call) = self else { return None };
        let words = match &**call {
            Call::Start { parts, .. } => Call::withdrawing(parts),
            Call::StartOrQueue(part) => Call::withdrawing(std::slice::from_ref(part)),
            other => Call::Gone(other.held()?),
        };
        Some(Request::Step(Box::new(words)))
    }

    /// Whether any controller answers it.
    pub fn needs_no_leader(&self) -> bool {
        matches!(self, Request::About | Request::Controllers(ControllersOrder::Status))
    }

    /// Whether the controller carries it out once for each nonce, and answers every retry as it did the first try.
    pub fn takes_nonce(&self) -> bool {
        match self {
            Request::Jobs(_) | Request::Nodes(_) | Request::Partition(_) | Request::Reservation(_) => true,
            Request::Accounts(order) => matches!(**order, AccountsOrder::Commit(..)),
            Request::Triggers(order) => !matches!(order, TriggerOrder::Get(_)),
            Request::Crontab(order) => matches!(order, CrontabOrder::Install(_)),
            Request::Borne(borne) => borne.request.takes_nonce(),
            Request::Upkeep(upkeep) => matches!(upkeep, Upkeep::Order(_)),
            _ => false,
        }
    }

    /// Whether it may be sent again when nobody knows if it arrived. One that takes a nonce may.
    pub fn is_repeatable(&self) -> bool {
        match self {
            Request::Borne(borne) => borne.request.is_repeatable(),
            Request::History(_) => false,
            Request::Shutdown { .. } | Request::Configure(ConfigOrder::Rollback(_)) => false,
            _ => true,
        }
    }
}

/// A request on its way from another host's daemon to the controller.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Relayed {
    #[n(0)]
    pub caller: Caller,
    #[n(1)]
    pub request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum StoredKind {
    #[n(0)]
    Script,
    #[n(1)]
    Environment,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Reply {
    /// May answer any request.
    #[n(0)]
    Refused(#[n(0)] Refusal),
    #[n(1)]
    Done,
    #[n(2)]
    About(#[n(0)] About),
    #[n(3)]
    Accepted(#[n(0)] Accepted),
    #[n(4)]
    Estimate(#[n(0)] Estimate),
    #[n(5)]
    JobsRefused(#[n(0)] Vec<JobRefusal>),
    #[n(6)]
    Rows(#[n(0)] Rows),
    #[n(40)]
    Configured(#[n(0)] Vec<ConfigChange>),
    /// Keys and values.
    #[n(7)]
    Config(#[n(0)] Vec<(Text, Text)>),
    /// `None` where it was not kept.
    #[n(8)]
    Stored(#[n(0)] Option<Bytes>),
    /// For an array: the worst outcome and the highest exit.
    #[n(9)]
    Ended {
        #[n(0)]
        outcome: Outcome,
        #[n(1)]
        exit: Exit,
    },
    #[n(20)]
    Story(#[n(0)] Box<Story>),
    /// The worst first.
    #[n(21)]
    Findings(#[n(0)] Vec<Finding>),
    #[n(22)]
    Granted(#[n(0)] Box<Grant>),
    /// Its name.
    #[n(23)]
    Reservation(#[n(0)] Text),
    /// With the cluster's name.
    #[n(24)]
    CliFilters(#[n(0)] drover_model::hook::CliFilters, #[n(1)] Text),
    /// What a site's script says to the user. Any number may come before a reply.
    #[n(25)]
    Notice(#[n(0)] Text),
    #[n(34)]
    History(#[n(0)] Vec<Text>),
    #[n(75)]
    Imported(#[n(0)] Vec<drover_model::import::Verdict>),
    #[n(100)]
    Summary(#[n(0)] Summary),
    #[n(90)]
    Introduction(#[n(0)] Box<Introduction>),
    #[n(92)]
    Token(#[n(0)] Text),
    #[n(50)]
    ConfigFiles(#[n(0)] Vec<ConfigFile>),
    #[n(51)]
    Census(#[n(0)] Box<Census>),
    #[n(70)]
    Monitored(#[n(0)] Monitored),
    #[n(80)]
    Status(#[n(0)] Box<Status>),
    /// The request went nowhere, since no controller leads just now. May answer any request.
    #[n(81)]
    Leaderless(#[n(0)] Text),
    #[n(85)]
    Keys(#[n(0)] Box<crate::trust::KeyCensus>),
    #[n(120)]
    Bulletin(#[n(0)] Box<crate::watch::Bulletin>),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct About {
    #[n(0)]
    pub cluster: Text,
    /// The configured controllers, each with whether it answers.
    #[n(1)]
    pub controllers: Vec<(Text, bool)>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Estimate {
    /// The id that the job would get.
    #[n(0)]
    pub id: JobId,
    #[n(1)]
    pub start: Timestamp,
    #[n(2)]
    pub cpus: u32,
    #[n(3)]
    pub node_list: Text,
    #[n(4)]
    pub partition: Text,
    /// The jobs that would give way to it.
    #[n(5)]
    #[cbor(default)]
    pub preempts: Vec<JobId>,
    /// The further components of a heterogeneous job.
    #[n(6)]
    #[cbor(default)]
    pub followers: Vec<Estimate>,
}
