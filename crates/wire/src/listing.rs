//! A question for rows and columns: which records, in which order, and which of their fields.

use drover_model::filter::JobFilter;
use drover_model::job::JobState;
use drover_model::{Gid, IndexSet, Seconds, Text, Timestamp, Uid};
use minicbor::{Decode, Encode};

pub use crate::cells::Rows;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Listing {
    #[n(0)]
    pub subject: Subject,
    /// Keys of the subject's field table. Each row of the answer has one cell for each.
    #[n(1)]
    pub fields: Vec<Text>,
    #[n(2)]
    pub sort: Vec<SortKey>,
    /// `--all`: include partitions that are hidden or closed to the caller.
    #[n(3)]
    pub hidden: bool,
    #[n(4)]
    pub style: Style,
}

impl Listing {
    pub fn new(subject: Subject, fields: impl IntoIterator<Item = &'static str>) -> Listing {
        let fields = fields.into_iter().map(Text::from).collect();
        Listing { subject, fields, sort: Vec::new(), hidden: false, style: Style::default() }
    }
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Subject {
    /// The jobs in the queue.
    #[n(0)]
    Jobs(#[n(0)] QueueQuery),
    /// The steps that are running.
    #[n(1)]
    Steps(#[n(0)] QueueQuery),
    /// The runs of jobs, past and present, each followed by its steps. They come in the order of their ids.
    #[n(2)]
    Runs(#[n(0)] HistoryQuery),
    /// Some of the jobs that a search finds.
    #[n(3)]
    Found(#[n(0)] Box<Search>, #[n(1)] Page),
    /// A row of counts for each group of the jobs that a search finds.
    #[n(4)]
    Tallies(#[n(0)] Box<Search>, #[n(1)] TallyBy),
    /// A row for each node, in the order of their names.
    #[n(10)]
    Nodes(#[n(0)] NodeQuery),
    /// A row for the nodes of any partitions that agree in the fields asked for.
    #[n(11)]
    NodeGroups(#[n(0)] NodeQuery, #[n(1)] Grouping),
    /// The partition of this name, or all.
    #[n(12)]
    Partitions(#[n(0)] Option<Text>),
    /// The license of this name, or all.
    #[n(13)]
    Licenses(#[n(0)] Option<Text>),
    /// The reservation of this name, or all.
    #[n(14)]
    Reservations(#[n(0)] Option<Text>),
    /// Switches or blocks.
    #[n(15)]
    Topology(#[n(0)] TopologyQuery),
    /// One of the reports of `sreport` or `drover efficiency`.
    #[n(30)]
    Usage(#[n(0)] Box<crate::history::UsageQuery>),
    /// What `sacctmgr` shows.
    #[n(20)]
    Accounts(#[n(0)] drover_model::accounts::AccountsQuery),
    #[n(110)]
    Standing(#[n(0)] crate::standing::Standing),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct SortKey {
    #[n(0)]
    pub field: Text,
    #[n(1)]
    pub descending: bool,
}

/// How the values that are sent as text are spelled.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Style {
    #[n(0)]
    pub units: Units,
    /// `SLURM_BITSTR_LEN`: where a list of array tasks is cut. Zero is nowhere.
    #[n(1)]
    pub task_list_bytes: u32,
    /// Give the paths that file name patterns stand for.
    #[n(2)]
    pub expand_patterns: bool,
    /// For JSON: sizes, limits and exits come as numbers, and a step always comes after its job.
    #[n(3)]
    pub data: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Units {
    /// The largest that loses nothing.
    #[default]
    #[n(0)]
    Fitting,
    /// `--noconvert`: the one that the value is kept in.
    #[n(1)]
    Original,
    /// `--units`: this power of 1024 bytes.
    #[n(2)]
    Power(#[n(0)] u8),
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct QueueQuery {
    #[n(0)]
    pub filter: JobFilter,
    /// `None` is every state but those of a finished job.
    #[n(1)]
    pub states: Option<Vec<JobState>>,
    /// A row for each task of a pending array.
    #[n(2)]
    pub each_task: bool,
    /// A row for each partition of a pending job.
    #[n(3)]
    pub each_partition: bool,
    #[n(4)]
    pub except_user: Option<Uid>,
    #[n(5)]
    pub running_over: Option<Seconds>,
    #[n(6)]
    pub running_under: Option<Seconds>,
    /// One row for an array's pending tasks of one name and partition, although they are several records.
    #[cbor(n(8), default)]
    pub merges_tasks: bool,
}

/// It has a row for each record, whatever the query's `each_task` and `each_partition`.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Search {
    #[n(0)]
    pub queue: QueueQuery,
    /// Each must be the job's id, or be in its name, user or account, in either case.
    #[n(1)]
    pub words: Text,
    /// Only the waiting jobs that the scheduler has a start for.
    #[n(2)]
    pub planned: bool,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Page {
    #[n(0)]
    pub skip: u32,
    #[n(1)]
    pub rows: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum TallyBy {
    #[n(0)]
    Nothing,
    /// A waiting job counts in each of its partitions.
    #[n(1)]
    Partition,
    #[n(2)]
    User,
    #[n(3)]
    Account,
    #[n(4)]
    State,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct HistoryQuery {
    #[n(0)]
    pub filter: JobFilter,
    /// The runs that were in one of these states between `from` and `until`; `None` is any.
    #[n(1)]
    pub states: Option<Vec<JobState>>,
    /// `None` is now by the controller's clock, here and in `until`.
    #[n(2)]
    pub from: Option<Timestamp>,
    #[n(3)]
    pub until: Option<Timestamp>,
    /// Show only the part of each run that lies between `from` and `until`.
    #[n(4)]
    pub truncate: bool,
    #[n(5)]
    pub steps: bool,
    /// Every run of a job, and not just its last.
    #[n(6)]
    pub duplicates: bool,
    #[n(7)]
    pub each_task: bool,
    #[n(8)]
    pub groups: Vec<Gid>,
    #[n(9)]
    pub node_counts: Option<IndexSet>,
    #[n(10)]
    pub cpu_counts: Option<IndexSet>,
    #[n(11)]
    pub limit_minutes: Option<IndexSet>,
    /// Features that must all be in the job's constraint.
    #[n(12)]
    pub constraints: Vec<Text>,
    #[n(13)]
    pub reasons: Vec<Text>,
    #[n(20)]
    pub associations: Vec<drover_model::accounts::AssociationId>,
    /// Words that must all be in the `Flags` field.
    #[n(21)]
    pub flags: Vec<Text>,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct NodeQuery {
    /// A host list.
    #[n(0)]
    pub nodes: Option<Text>,
    #[n(1)]
    pub partitions: Vec<Text>,
    /// As `sinfo --states` takes them.
    #[n(2)]
    pub states: Text,
    #[n(3)]
    pub responding: Option<bool>,
    /// Only the nodes that are down, drained or failing.
    #[n(4)]
    pub unavailable: bool,
    /// Include the nodes whose state is `FUTURE`.
    #[n(5)]
    pub future: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum Grouping {
    /// Nodes of different sizes share a row, which shows the least with a `+`.
    #[default]
    #[n(0)]
    Alike,
    #[n(1)]
    Exact,
    /// A row for each node in each of its partitions.
    #[n(2)]
    Single,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct TopologyQuery {
    /// `None` is the default topology.
    #[n(0)]
    pub name: Option<Text>,
    /// Only the switch or block of this name.
    #[n(1)]
    pub unit: Option<Text>,
    /// Only those that have all of this host list.
    #[n(2)]
    pub nodes: Option<Text>,
}
