//! How users pick jobs: by id, or by what the jobs are.

use std::fmt;

use minicbor::{Decode, Encode};

use crate::job::{Job, JobState};
use crate::{BadValue, IndexSet, JobId, RunId, StepId, Text, Uid, hostlist};

/// `7`, `7_3`, `7_[1-4]`, `7+1` or a SLUID, each with `.STEP` or without.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct JobRef {
    #[n(0)]
    pub id: JobId,
    /// `None` with an array's id means every task.
    #[n(1)]
    pub tasks: Option<IndexSet>,
    /// The component of a heterogeneous job.
    #[n(2)]
    pub component: Option<u32>,
    #[n(3)]
    pub step: Option<StepId>,
    /// Set by a SLUID, which means one run of one record.
    #[n(4)]
    pub attempt: Option<u32>,
}

impl From<JobId> for JobRef {
    fn from(id: JobId) -> JobRef {
        JobRef { id, ..JobRef::default() }
    }
}

impl JobRef {
    pub fn parse(text: &str) -> Result<JobRef, BadValue> {
        let bad = || BadValue::new(text, "write a job id, such as 7, 7_3, 7_[1-4] or 7.0");
        let (job, step) = match text.split_once('.') {
            Some((job, step)) => (job, Some(StepId::parse(step).ok_or_else(bad)?)),
            None => (text, None),
        };
        if let Some(run) = RunId::from_sluid(job) {
            return Ok(JobRef { attempt: Some(run.attempt), step, ..run.job.into() });
        }
        let (job, component) = match job.split_once('+') {
            Some((job, component)) => (job, Some(component.parse().map_err(|_| bad())?)),
            None => (job, None),
        };
        let (id, tasks) = job.split_once('_').unwrap_or((job, "*"));
        // What squeue prints for a throttled array, `7_[1-9%2]`, is pasted back often.
        let tasks = tasks.trim_matches(['[', ']']).split('%').next().filter(|tasks| *tasks != "*");
        let tasks = tasks.map(IndexSet::parse).transpose().map_err(|_| bad())?;
        Ok(JobRef { id: JobId(id.parse().map_err(|_| bad())?), tasks, component, step, attempt: None })
    }

    /// Splits at commas and blanks outside brackets.
    pub fn parse_list(text: &str) -> Result<Vec<JobRef>, BadValue> {
        hostlist::split(text).map(JobRef::parse).collect()
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.attempt {
            Some(attempt) => f.write_str(&RunId { job: self.id, attempt }.sluid())?,
            None => write!(f, "{}", self.id)?,
        }
        match &self.tasks {
            Some(tasks) if tasks.only().is_some() => write!(f, "_{tasks}")?,
            Some(tasks) => write!(f, "_[{tasks}]")?,
            None => {}
        }
        if let Some(component) = self.component {
            write!(f, "+{component}")?;
        }
        self.step.map_or(Ok(()), |step| write!(f, ".{step}"))
    }
}

/// A job must pass every list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct JobFilter {
    #[n(0)]
    pub jobs: Vec<JobRef>,
    #[n(1)]
    pub users: Vec<Uid>,
    #[n(2)]
    pub names: Vec<Text>,
    #[n(3)]
    pub partitions: Vec<Text>,
    #[n(4)]
    pub states: Vec<JobState>,
    #[n(5)]
    pub accounts: Vec<Text>,
    #[n(6)]
    pub qos: Vec<Text>,
    /// Single names, sorted.
    #[n(7)]
    pub nodes: Vec<Text>,
    #[n(8)]
    pub licenses: Vec<Text>,
    #[n(9)]
    pub reservations: Vec<Text>,
    #[n(10)]
    pub wckeys: Vec<Text>,
    /// Names, accounts and QOS match in any letter case, as they do for `squeue` and not for `scancel`.
    #[cbor(n(11), default)]
    pub any_case: bool,
}

impl JobFilter {
    /// Tests all but `jobs`, which whoever holds the jobs looks up instead.
    pub fn admits(&self, job: &Job) -> bool {
        // What is not asked about is not read, since in a long queue each part of a record is a cache miss.
        fn passes<'a, T: PartialEq + 'a, I: IntoIterator<Item = &'a T>>(
            wanted: &[T],
            present: impl FnOnce() -> I,
        ) -> bool {
            wanted.is_empty() || present().into_iter().any(|value| wanted.contains(value))
        }
        let licenses = || job.spec.demand.shape.licenses.iter().flat_map(|request| &request.wanted);
        passes(&self.users, || [&job.owner.uid])
            && (self.states.is_empty() || self.states.contains(&job.state()))
            && self.spells(&self.names, || Some(&job.spec.name))
            && passes(&self.partitions, || job.partitions())
            && self.spells(&self.accounts, || job.spec.demand.account.as_ref())
            && self.spells(&self.qos, || job.spec.demand.qos.as_ref())
            && passes(&self.licenses, || licenses().map(|license| &license.name))
            && passes(&self.reservations, || &job.spec.demand.reservations)
            && passes(&self.wckeys, || &job.spec.labels.wckey)
            && (self.nodes.is_empty() || job.allocation().is_some_and(|given| self.admits_nodes(&given.node_list)))
    }

    /// Whether a job or a step of this name is wanted.
    pub fn admits_name(&self, name: &Text) -> bool {
        self.spells(&self.names, || Some(name))
    }

    fn spells<'a>(&self, wanted: &[Text], present: impl FnOnce() -> Option<&'a Text>) -> bool {
        let is_wanted =
            |name: &Text| wanted.iter().any(|one| one == name || self.any_case && one.eq_ignore_ascii_case(name));
        wanted.is_empty() || present().is_some_and(is_wanted)
    }

    /// Whether a host list has one of the wanted nodes, or none is wanted.
    pub fn admits_nodes(&self, list: &str) -> bool {
        let is_wanted = |name: &String| self.nodes.binary_search_by(|node| (**node).cmp(name)).is_ok();
        self.nodes.is_empty() || hostlist::expand(list).is_ok_and(|names| names.iter().any(is_wanted))
    }
}
