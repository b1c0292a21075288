//! Accepts a job into the queue.

use std::sync::LazyLock;

use drover_model::job::{ArrayExtent, ArrayPart, Happening, Hold, Job, Moment, Payload};
use drover_model::order::{Accepted, ArrayRequest, Submission};
use drover_model::spec::{JobKind, Owner};
use drover_model::{Bytes, Code, Digest, JobId, Refusal, Shared, Text, Timestamp, Uid, limits};
use itertools::Itertools;
use minicbor::Encode;

use super::{Decision, Past};
use crate::admission::check_size;
use crate::{Event, State, due};

const MOST_HINTS: usize = 10;

/// Its parts are cloned where they are needed, since making them takes nine allocations.
static BLANK: LazyLock<Job> = LazyLock::new(Job::default);

impl Decision<'_> {
    /// `owner` is whom the job is to run as, with `--uid` and `--gid` applied; `by` is who asks. `past` must answer
    /// [`State::forgotten`] for the submission's dependency.
    pub fn submit(
        &mut self,
        submission: &Submission,
        owner: Shared<Owner>,
        by: Uid,
        past: &Past,
    ) -> Result<Accepted, Refusal> {
        if let Some(id) = self.receipts.job(owner.uid, submission.token) {
            return Ok(Accepted { id, warnings: Vec::new() });
        }
        let (job, mut warnings) = self.draft(submission, owner, by, past, self.now)?;
        let id = self.enqueue(job, submission, by, past, &mut warnings)?;
        Ok(Accepted { id, warnings })
    }

    /// Puts a submission's draft into the queue, with its script, its environment and its further components.
    pub(super) fn enqueue(
        &mut self,
        mut job: Job,
        submission: &Submission,
        by: Uid,
        past: &Past,
        warnings: &mut Vec<Text>,
    ) -> Result<JobId, Refusal> {
        let followers = self.draft_followers(&mut job, submission, by, warnings)?;
        if !followers.is_empty() {
            self.check_components(&Vec::from_iter(followers.iter().chain([&job])))?;
        }
        let id = job.id;
        let latest = self.index.latest_of.get(&job.owner.uid).and_then(|&latest| self.current(latest));
        let latest = latest.as_deref();
        let script = self.store(&submission.script, latest.and_then(|latest| latest.payload.script));
        let environment = self.store(&submission.environment, latest.and_then(|latest| latest.payload.environment));
        job.payload = like(latest.map(|latest| &latest.payload), Payload { script, environment }.into());
        job.needs = like(latest.map(|latest| &latest.needs), job.needs);
        job.owner = like(latest.map(|latest| &latest.owner), job.owner);
        let spec = job.spec.edit();
        spec.demand = like(latest.map(|latest| &latest.spec.demand), spec.demand.clone());
        spec.policy = like(latest.map(|latest| &latest.spec.policy), spec.policy.clone());
        if let Some(latest) = latest.filter(|latest| latest.spec == job.spec) {
            job.spec = latest.spec.clone();
        }
        self.emit(Event::Submitted { job: job.into(), token: submission.token });
        for (follower, own) in followers.into_iter().zip(&submission.followers) {
            self.emit(Event::Submitted { job: follower.into(), token: own.token });
        }
        self.judge_anew(id, past);
        Ok(id)
    }

    /// `before` is that of the user's job before, which it mostly equals or differs little from.
    fn store(&mut self, bytes: &Option<Bytes>, before: Option<Digest>) -> Option<Digest> {
        let bytes = bytes.as_ref()?;
        let digest = before.filter(|before| self.blobs.is(before, bytes)).unwrap_or_else(|| Digest::of(bytes));
        if !self.blobs.has(&digest) {
            self.emit(Event::BlobStored(digest, self.blobs.pack(bytes, before)));
        }
        Some(digest)
    }
}

/// A user's jobs come in runs of similar ones, so what the controller filled in is mostly that of the job before.
fn like<T: Eq + Clone + Encode<()> + Send + Sync + 'static>(
    earlier: Option<&Shared<T>>,
    value: Shared<T>,
) -> Shared<T> {
    earlier.filter(|earlier| **earlier == value).cloned().unwrap_or_else(|| value.interned())
}

impl State {
    /// The job that a submission would become, without its script and environment, and the warnings that it would get.
    pub fn draft(
        &self,
        submission: &Submission,
        owner: Shared<Owner>,
        by: Uid,
        past: &Past,
        now: Timestamp,
    ) -> Result<(Job, Vec<Text>), Refusal> {
        if by != Uid::ROOT && (owner.uid != by || submission.gid.is_some()) {
            return Err(Code::Denied.because("only root may submit with --uid or --gid"));
        }
        if submission.schedule.is_some() {
            return Err(Code::BadRequest.because("a job recurs only as an entry of a crontab"));
        }
        self.check_payload(submission)?;
        self.check_spec(&submission.spec, submission.granted.as_deref().unwrap_or(&BLANK.spec), by)?;
        let array = submission.array.as_ref().map(|request| self.array_part(request)).transpose()?;
        self.check_room(array.as_ref().map_or(1, |part| part.tasks.len()))?;

        let mut spec = submission.spec.clone();
        if spec.demand.qos_asked != spec.demand.qos {
            spec.edit().demand.edit().qos_asked = submission.spec.demand.qos.clone();
        }
        if spec.demand.qos_choices.is_some() {
            spec.edit().demand.edit().qos_choices = None;
        }
        if spec.demand.shape.waiver.is_some() {
            spec.edit().demand.edit().shape.waiver = None;
        }
        let grantor = Some(by).filter(|&by| by != owner.uid);
        let recharged = self.charge(&mut spec, &owner, grantor)?;
        if spec.policy.requeue.is_none() {
            let requeue = self.config.jobs.requeue && spec.policy.kind == JobKind::Batch;
            spec.edit().policy.edit().requeue = Some(requeue);
        }
        let mut admitted = self.admit(&mut spec, &owner, by)?;
        admitted.warnings.extend(recharged);
        let id = self.next_job_id();
        let dependency =
            submission.dependency.as_ref().map(|asked| self.check_dependency(asked, None, past)).transpose()?;
        let hints = submission.hints.iter().filter(|hint| hint.len() <= limits::LABEL_BYTES).take(MOST_HINTS);
        let noted = |text: &Text| Moment { at: now, by: None, what: Happening::Warned(text.clone()) };
        let mut job = Job {
            id,
            spec,
            owner,
            submitted_at: now,
            time_limit: admitted.time_limit,
            needs: admitted.needs.into(),
            hold: submission.hold.then_some(Hold::User),
            dependency: dependency.flatten(),
            array: array.map(Box::new),
            timeline: hints.chain(&admitted.warnings).map(noted).collect(),
            ..BLANK.clone()
        };
        job.eligible_at = due::eligible_from(&job).filter(|&from| from <= now).map(|_| now);
        job.accrual = self.accrual_for(&job);
        check_deadline(&job, now)?;
        self.check_submit_limits(&[&job], None)?;
        Ok((job, admitted.warnings))
    }

    fn check_payload(&self, submission: &Submission) -> Result<(), Refusal> {
        let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, |bytes| bytes.len());
        if submission.spec.policy.kind == JobKind::Batch && size(&submission.script) == 0 {
            return Err(Code::NoScript.into());
        }
        let most = self.config.jobs.max_script_bytes as usize;
        check_size("script (SchedulerParameters=max_script_size)", size(&submission.script), most)?;
        check_size("environment", size(&submission.environment), limits::ENVIRONMENT_BYTES)
    }

    pub(super) fn check_room(&self, tasks: u64) -> Result<(), Refusal> {
        let (present, most) = (self.index.unfinished, self.config.jobs.max_count);
        if tasks > u64::from(most) {
            let why = format!("the array has {tasks} tasks, and MaxJobCount={most}; submit it in parts");
            return Err(Code::TooManyJobs.because(why));
        }
        if present + tasks > u64::from(most) {
            let why = format!("the queue holds {present} jobs, and {tasks} more would pass MaxJobCount={most}");
            return Err(Code::QueueFull.because(why));
        }
        if u64::from(self.next_job_id().0) + present + tasks >= u64::from(u32::MAX) {
            return Err(Code::QueueFull.because("the cluster has used up its job ids"));
        }
        Ok(())
    }

    fn array_part(&self, request: &ArrayRequest) -> Result<ArrayPart, Refusal> {
        let (tasks, settings) = (&request.tasks, &self.config.jobs);
        let (min, max) = tasks.first().zip(tasks.last()).ok_or(Code::BadArray.because("it names no task"))?;
        if max >= settings.max_array_size {
            let size = settings.max_array_size;
            return Err(Code::BadArray.because(format!("index {max} is not below MaxArraySize={size}")));
        }
        if let Some(most) = settings.max_array_tasks.filter(|&most| tasks.len() > most.into()) {
            return Err(Code::BadArray.because(format!("{} tasks are more than max_array_tasks={most}", tasks.len())));
        }
        let strides = tasks.ranges().tuple_windows().map(|(before, after)| after.0 - before.0);
        let spaced = tasks.len() == tasks.range_count() as u64;
        let step = strides.dedup().exactly_one().ok().filter(|_| spaced).unwrap_or(1);
        Ok(ArrayPart {
            id: self.next_job_id(),
            tasks: tasks.clone(),
            extent: ArrayExtent { count: tasks.len() as u32, min, max, step },
            throttle: request.throttle.filter(|&most| most > 0),
        })
    }
}

pub(super) fn check_deadline(job: &Job, now: Timestamp) -> Result<(), Refusal> {
    let earliest = job.spec.policy.begin.map_or(now, |begin| begin.max(now));
    match job.spec.policy.deadline.filter(|_| due::too_late(job).is_some_and(|late| late <= earliest)) {
        Some(deadline) => Err(Code::BadTimeLimit.because(format!(
            "the deadline is {} after the job's earliest start, which is less than its time limit",
            deadline.since(earliest)
        ))),
        None => Ok(()),
    }
}
