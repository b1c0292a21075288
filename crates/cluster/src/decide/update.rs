//! `scontrol update JobId=`: all of the changes are made, or none.

use std::collections::BTreeSet;

use drover_model::accounts::Waiver;
use drover_model::job::{Happening, Job};
use drover_model::order::{JobChange, Submission};
use drover_model::pattern::Stream;
use drover_model::priority::Accrual;
use drover_model::shape::{Shape, Sharing};
use drover_model::spec::{Demand, JobSpec};
use drover_model::step::Step;
use drover_model::{Code, Refusal, StepId, TimeLimit, Timestamp, Uid};
use itertools::Itertools;

use super::submit::check_deadline;
use super::{Decision, Past};
use crate::Change;

const SIZE: &str = "NodeList";

impl Decision<'_> {
    /// Only the first component of a heterogeneous job waits in the queue, so it gets the changes to how another waits.
    pub(super) fn update(&mut self, job: &Job, changes: &[JobChange], by: Uid, past: &Past) -> Result<(), Refusal> {
        let is_waiting =
            |it: &JobChange| matches!(it, JobChange::Priority(_) | JobChange::Dependency(_) | JobChange::Begin(_));
        let follows = job.is_follower() && job.is_pending() && changes.iter().any(is_waiting);
        let Some(leader) = job.het.as_ref().filter(|_| follows).and_then(|het| self.current(het.leader)) else {
            return self.update_record(job, changes, by, past);
        };
        self.require_say(&leader, by)?;
        let (leaders, own): (Vec<_>, Vec<_>) = changes.iter().cloned().partition(is_waiting);
        let update_both = |decision: &mut Decision| {
            let mut parts = [(job, &own), (&*leader, &leaders)].into_iter().filter(|part| !part.1.is_empty());
            parts.try_for_each(|(job, changes)| decision.update_record(job, changes, by, past))
        };
        update_both(&mut Decision::new(&mut self.state.clone(), self.now))?;
        update_both(self)
    }

    fn update_record(&mut self, job: &Job, changes: &[JobChange], by: Uid, past: &Past) -> Result<(), Refusal> {
        if job.is_finished() && !changes.iter().all(|change| matches!(change, JobChange::AdminComment(_))) {
            return Err(Code::JobFinished.into());
        }
        let mut new = job.clone();
        let (mut names, mut surplus, mut licenses) = (Vec::new(), BTreeSet::new(), None);
        for change in changes {
            if matches!(change, JobChange::Nodes(_) | JobChange::RequiredNodes(_)) && job.run.is_some() {
                if names.contains(&SIZE) {
                    return Err(Code::BadRequest.because("give a running job NumNodes or NodeList, not both"));
                }
                surplus = self.surplus(job, change)?;
                names.push(SIZE);
                continue;
            }
            if let JobChange::Licenses(asked) = change
                && job.run.is_some()
            {
                licenses = Some(self.licenses_kept(job, asked.as_ref(), by, self.now)?);
                new.spec.edit().demand.edit().shape.licenses =
                    asked.as_ref().map(|asked| self.layout().with_full_names(asked));
                names.push("Licenses");
                continue;
            }
            if job.run.is_some() && restates(job, change) {
                continue;
            }
            let (name, while_running) = edit(&mut new, change, self.now)?;
            if !while_running && !job.is_pending() {
                return Err(Code::JobNotPending.because(format!("{name} can change only before the start")));
            }
            if let JobChange::Dependency(asked) = change {
                new.dependency = self.check_dependency(asked, Some(job), past)?;
            }
            names.push(name);
        }
        if names.is_empty() {
            return Ok(());
        }
        let waiver = self.waiver_after(job, &new, changes, by);
        if waiver != job.spec.demand.shape.waiver {
            new.spec.edit().demand.edit().shape.waiver = waiver;
        }
        self.check_update(job, &mut new, by)?;
        if job.is_pending() && new.spec.policy.deadline != job.spec.policy.deadline {
            check_deadline(&new, self.now)?;
        }

        for change in changes {
            match change {
                JobChange::Priority(0) => self.hold(job, false, by)?,
                JobChange::Priority(_) => self.release(job, by)?,
                JobChange::ArrayThrottle(most) => self.throttle(job, most.filter(|&most| most > 0)),
                _ => {}
            }
        }
        let payer = |job: &Job| (job.spec.demand.association, job.spec.demand.qos.clone());
        if payer(job) != payer(&new)
            && let Some(accrual) = self.accrual_for(&new)
        {
            self.change(job.id, Change::Accrues(Some(accrual)));
        }
        if changes.contains(&JobChange::ResetAccrual) {
            let withheld = self.accrual_for(&new).filter(|accrual| **accrual == Accrual::Withheld);
            self.change(job.id, Change::Accrues(withheld.or(Some(Accrual::Reset(self.now).into()))));
        }
        let renamed = new.spec.name != job.spec.name;
        self.change(
            job.id,
            Change::Respecified { spec: new.spec.clone(), needs: new.needs, time_limit: new.time_limit },
        );
        self.note(job.id, Some(by), Happening::Updated(names.iter().join(", ").into()));
        if changes.iter().any(|change| matches!(change, JobChange::Dependency(_))) {
            self.change(job.id, Change::DependencyReplaced(new.dependency));
            self.reconsider(job.id);
            self.judge_anew(job.id, past);
        }
        licenses.into_iter().for_each(|kept| self.keep_licenses(job.id, kept));
        self.give_up(job.id, &surplus, by);
        self.reconsider(job.id);
        if renamed {
            self.wake_singleton(job.owner.uid, &job.spec.name);
            self.wake_singleton(job.owner.uid, &new.spec.name);
        }
        Ok(())
    }

    /// What an operator sets is free of the limits on it, until somebody else changes what the job takes or where.
    fn waiver_after(&self, old: &Job, new: &Job, changes: &[JobChange], by: Uid) -> Option<Waiver> {
        fn terms(demand: &Demand) -> impl PartialEq + '_ {
            (&demand.shape, demand.time_limit, &demand.partitions, &demand.account, &demand.qos)
        }
        if !self.is_operator(by) {
            return old.spec.demand.shape.waiver.filter(|_| terms(&old.spec.demand) == terms(&new.spec.demand));
        }
        let mut waiver = old.spec.demand.shape.waiver.unwrap_or_default();
        for change in changes {
            match change {
                JobChange::TimeLimit(_) | JobChange::TimeLimitBy(_) | JobChange::EndTime(_) => waiver.time = true,
                JobChange::Cpus(_) | JobChange::Tasks(_) | JobChange::CpusPerTask(_) => waiver.cpus = true,
                JobChange::Memory(_) => waiver.memory = true,
                _ => {}
            }
        }
        Some(waiver).filter(|&waiver| waiver != Waiver::default())
    }

    /// Every record of an array has the same throttle.
    fn throttle(&mut self, job: &Job, most: Option<u32>) {
        let Some(part) = job.array.as_ref().filter(|part| part.throttle != most) else { return };
        for id in Vec::from_iter(self.members(part.id).map(|member| member.id)) {
            self.change(id, Change::Throttled(most));
        }
    }

    pub(super) fn update_step(&mut self, job: &Job, step: &Step, changes: &[JobChange]) -> Result<(), Refusal> {
        if step.parallel.is_none() || step.id == StepId::Extern {
            let why = format!("step {} lasts as long as its job; set the TimeLimit of job {}", step.id, job.label());
            return Err(Code::BadRequest.because(why));
        }
        let [change] = changes else { return Err(Code::BadRequest.because("give a step one TimeLimit")) };
        let limit = match *change {
            JobChange::TimeLimit(limit) => limit,
            JobChange::TimeLimitBy(minutes) => extended(step.time_limit, minutes)?,
            _ => return Err(Code::BadRequest.because("only a step's TimeLimit can change")),
        };
        self.change(job.id, Change::StepLimited(step.id, limit));
        Ok(())
    }

    fn check_update(&self, old: &Job, new: &mut Job, by: Uid) -> Result<(), Refusal> {
        if new.time_limit > old.time_limit && !old.is_pending() {
            self.require_operator(
                by,
                &format!("raise a running job's time limit, here from {} to {}", old.time_limit, new.time_limit),
            )?;
        }
        if new.spec.demand.nice < old.spec.demand.nice.min(0) {
            self.require_operator(by, "set a nice value below 0")?;
        }
        if old.spec.policy.reboot && !new.spec.policy.reboot {
            self.require_admin(by, "call off a job's reboot")?;
        }
        self.check_spec(&new.spec, &old.spec, by)?;
        if new.spec.process != old.spec.process {
            self.require_owner(old, by)?;
        }
        // Also after the start, since a requeue opens the files again.
        let moves = |stream: Stream| stream.path_on(old, None) != stream.path_on(new, None);
        if new.spec.name != old.spec.name && [Stream::Input, Stream::Output, Stream::Error].into_iter().any(moves) {
            let why = |denied: Refusal| format!("{}, and its name is part of its file names (%x)", denied.detail);
            self.require_owner(old, by).map_err(|denied| Code::Denied.because(why(denied)))?;
        }
        let charge = |spec: &JobSpec| {
            let demand = &spec.demand;
            (demand.account.clone(), demand.qos.clone(), demand.partitions.clone(), spec.labels.wckey.clone())
        };
        if old.is_pending() && charge(&new.spec) != charge(&old.spec) {
            self.charge(&mut new.spec, &old.owner, Some(by))?;
            if !self.may_order(by, new) {
                return Err(Code::UnknownUser.because("a coordinator may move a job only among their own accounts"));
            }
        }
        if old.is_pending() && new.spec.demand != old.spec.demand {
            let admitted = self.admit(&mut new.spec, &old.owner, by)?;
            (new.needs, new.time_limit) = (admitted.needs.into(), admitted.time_limit);
            if old.spec.demand.time_limit.is_some_and(|own| new.time_limit > own) {
                self.check_raised_limit(new, by)?;
            }
            self.check_submit_limits(&[new], Some(old))?;
        }
        Ok(())
    }

    /// Whatever `EnforcePartLimits` says, since the job would lose its chance to start without a word.
    fn check_raised_limit(&self, job: &Job, by: Uid) -> Result<(), Refusal> {
        let demand = &job.spec.demand;
        let partitions = demand.partitions.iter().filter_map(|name| self.partition(name));
        match partitions.map(|partition| self.partition_for(demand, partition).max_time).max() {
            Some(most) if job.time_limit > most => self.require_operator(
                by,
                &format!("raise a time limit to {}, where the partition allows {most}", job.time_limit),
            ),
            _ => Ok(()),
        }
    }
}

impl crate::State {
    /// A submission that says nothing but what the changes do, which is how `job_submit.lua` is shown an update.
    pub fn sketch(changes: &[JobChange]) -> Submission {
        let mut sketch = Submission::default();
        for change in changes.iter().cloned() {
            match change {
                JobChange::TimeLimit(limit) => sketch.spec.edit().demand.edit().time_limit = Some(limit),
                JobChange::Dependency(dependency) => sketch.dependency = Some(dependency),
                JobChange::Priority(0) => sketch.hold = true,
                change => _ = edit_spec(sketch.spec.edit(), change),
            }
        }
        sketch
    }
}

/// Whether the change names the place that a job runs in already, which Slurm lets pass.
fn restates(job: &Job, change: &JobChange) -> bool {
    let demand = &job.spec.demand;
    match change {
        JobChange::Partitions(names) => names == job.partitions(),
        JobChange::Qos(Some(name)) => demand.qos.as_ref().is_some_and(|qos| qos.eq_ignore_ascii_case(name)),
        JobChange::Reservations(names) => *names == demand.reservations,
        _ => false,
    }
}

/// Makes the change to the record, and returns its name and whether a running job may have it.
fn edit(job: &mut Job, change: &JobChange, now: Timestamp) -> Result<(&'static str, bool), Refusal> {
    let limit = match *change {
        JobChange::TimeLimit(limit) => limit,
        JobChange::TimeLimitBy(minutes) => extended(job.time_limit, minutes)?,
        JobChange::EndTime(end) if job.run.is_some() => {
            minutes_limit((job.elapsed(now).0 + end.since(now).0).div_ceil(60) as i64)?
        }
        JobChange::EndTime(_) => return Err(Code::JobPending.because("set TimeLimit or Deadline instead of EndTime")),
        JobChange::ArrayThrottle(_) if job.array.is_none() => return Err(Code::BadArray.because("the job is no array")),
        _ => return Ok(edit_spec(job.spec.edit(), change.clone())),
    };
    job.time_limit = limit;
    let demand = job.spec.edit().demand.edit();
    (demand.time_limit, demand.time_min) = (Some(limit), demand.time_min.map(|least| least.min(limit)));
    Ok(("TimeLimit", true))
}

fn extended(limit: TimeLimit, minutes: i64) -> Result<TimeLimit, Refusal> {
    let present = limit.seconds().ok_or(Code::BadTimeLimit.because("there is no limit to add to"))?;
    minutes_limit((present.0 as i64 / 60).saturating_add(minutes))
}

fn minutes_limit(minutes: i64) -> Result<TimeLimit, Refusal> {
    let minutes = u32::try_from(minutes).ok().filter(|&minutes| minutes > 0);
    minutes.map(TimeLimit::Minutes).ok_or(Code::BadTimeLimit.because("that leaves the job no time"))
}

fn edit_spec(spec: &mut JobSpec, change: JobChange) -> (&'static str, bool) {
    fn set<T>(name: &'static str, field: &mut T, value: T) -> &'static str {
        *field = value;
        name
    }
    let any_time = |name| (name, true);
    let before_start = |name| (name, false);
    match change {
        JobChange::Name(name) => any_time(set("JobName", &mut spec.name, name)),
        JobChange::Comment(text) => any_time(set("Comment", &mut spec.labels.edit().comment, text)),
        JobChange::AdminComment(text) => any_time(set("AdminComment", &mut spec.labels.edit().admin_comment, text)),
        JobChange::Extra(text) => any_time(set("Extra", &mut spec.labels.edit().extra, text)),
        JobChange::Wckey(text) => before_start(set("WCKey", &mut spec.labels.edit().wckey, text)),
        JobChange::MailType(events) => any_time(set("MailType", &mut spec.policy.edit().mail, events)),
        JobChange::MailUser(user) => any_time(set("MailUser", &mut spec.policy.edit().mail_user, user)),
        JobChange::Requeue(requeue) => any_time(set("Requeue", &mut spec.policy.edit().requeue, Some(requeue))),
        JobChange::Begin(at) => before_start(set("StartTime", &mut spec.policy.edit().begin, Some(at))),
        JobChange::Deadline(at) => any_time(set("Deadline", &mut spec.policy.edit().deadline, at)),
        JobChange::ArrayThrottle(_) => any_time("ArrayTaskThrottle"),
        JobChange::Dependency(_) => before_start("Dependency"),
        JobChange::ResetAccrual => before_start("AccrueTime"),
        JobChange::Reboot(reboot) => {
            if reboot {
                // A node is rebooted only for a job that has all of it.
                spec.demand.edit().shape.sharing = Some(Sharing::Exclusive);
            }
            before_start(set("Reboot", &mut spec.policy.edit().reboot, reboot))
        }
        JobChange::Priority(0) => any_time("Priority"),
        JobChange::Priority(priority) => any_time(set("Priority", &mut spec.demand.edit().priority, Some(priority))),
        JobChange::Nice(nice) => any_time(set("Nice", &mut spec.demand.edit().nice, nice)),
        JobChange::SiteFactor(factor) => any_time(set("SiteFactor", &mut spec.demand.edit().site_factor, Some(factor))),
        JobChange::TimeMin(least) => any_time(set("TimeMin", &mut spec.demand.edit().time_min, least)),
        JobChange::Partitions(names) => before_start(set("Partition", &mut spec.demand.edit().partitions, names)),
        JobChange::Account(name) => before_start(set("Account", &mut spec.demand.edit().account, name)),
        JobChange::Qos(name) => {
            let demand = spec.demand.edit();
            (demand.qos_asked, demand.qos_choices) = (name.clone(), None);
            before_start(set("QOS", &mut spec.demand.edit().qos, name))
        }
        JobChange::Reservations(names) => before_start(set("Reservation", &mut spec.demand.edit().reservations, names)),
        JobChange::McsLabel(label) => before_start(set("MCSLabel", &mut spec.demand.edit().mcs_label, label)),
        JobChange::WorkDir(path) => before_start(set("WorkDir", &mut spec.process.edit().work_dir, path)),
        JobChange::Stdin(path) => before_start(set("StdIn", &mut spec.process.edit().stdin, path)),
        JobChange::Stdout(path) => before_start(set("StdOut", &mut spec.process.edit().stdout, path)),
        JobChange::Stderr(path) => before_start(set("StdErr", &mut spec.process.edit().stderr, path)),
        resources => {
            edit_shape(&mut spec.demand.edit().shape, resources);
            before_start("the resources")
        }
    }
}

fn edit_shape(shape: &mut Shape, change: JobChange) {
    match change {
        JobChange::Nodes(counts) => shape.nodes = Some(counts),
        JobChange::Tasks(count) => shape.tasks = Some(count),
        JobChange::Cpus(count) => shape.min_cpus = Some(count),
        JobChange::CpusPerTask(count) => shape.cpus_per_task = Some(count),
        JobChange::TasksPerNode(count) => shape.tasks_per_node = Some(count),
        JobChange::MinCpusPerNode(count) => shape.min_cpus_per_node = Some(count),
        JobChange::SocketsPerNode(count) => shape.sockets_per_node = Some(count),
        JobChange::CoresPerSocket(count) => shape.cores_per_socket = Some(count),
        JobChange::ThreadsPerCore(count) => shape.threads_per_core = Some(count),
        JobChange::Memory(memory) => shape.memory = Some(memory),
        JobChange::TmpDisk(size) => shape.tmp_disk = Some(size),
        JobChange::Sharing(sharing) => shape.sharing = sharing,
        JobChange::Contiguous(contiguous) => shape.contiguous = contiguous,
        JobChange::RequiredNodes(list) => shape.required_nodes = list,
        JobChange::ExcludedNodes(list) => shape.excluded_nodes = list,
        JobChange::Constraint(features) => shape.constraint = features,
        JobChange::Prefer(features) => shape.prefer = features,
        JobChange::GresPer(per, requests) => {
            shape.gres.retain(|request| request.per != per);
            shape.gres.extend(requests);
        }
        JobChange::Licenses(licenses) => shape.licenses = licenses,
        JobChange::Specialized(specialized) => shape.specialized = specialized,
        JobChange::Switches(switches) => shape.switches = switches,
        _ => {}
    }
}
