//! Recurring jobs: each entry of a user's crontab is one job, which goes back to the queue after each run.

use drover_model::cron::{CronEntry, Crontab, MOST_ENTRIES, NewCrontab, TABLE_BYTES};
use drover_model::job::{End, Job, Outcome};
use drover_model::order::{JobAction, Submission};
use drover_model::spec::{JobKind, Owner};
use drover_model::{Code, JobId, Refusal, Shared, Text, Timestamp, Uid};
use jiff::tz::TimeZone;

use super::{Decision, Past};
use crate::admission::check_size;
use crate::schedule::next_time;
use crate::{MonitoringEvent, State};

const DISABLED: &str = "#DISABLED: ";

impl State {
    pub fn crontab(&self, user: Uid, by: Uid) -> Result<Option<Text>, Refusal> {
        self.require_crontabs()?;
        if user != by {
            self.require_operator(by, "list another user's crontab")?;
        }
        Ok(self.crontab_of(user).map(|table| table.text.clone()))
    }

    /// What can be said of a table before its jobs are looked at.
    pub fn check_crontab(&self, table: &NewCrontab, by: Uid) -> Result<(), Refusal> {
        self.require_crontabs()?;
        if table.user != by && by != Uid::ROOT {
            return Err(Code::Denied.because("only root may edit another user's crontab"));
        }
        check_size("crontab", table.text.len(), TABLE_BYTES)?;
        if table.entries.len() > MOST_ENTRIES {
            return Err(Code::TooLarge.because(format!("a crontab has at most {MOST_ENTRIES} entries")));
        }
        check_size("list of a crontab's lines", table.entries.iter().map(|entry| entry.0.len()).sum(), TABLE_BYTES)
    }

    fn require_crontabs(&self) -> Result<(), Refusal> {
        let disabled =
            || Code::Disabled.because("scrontab is disabled on this cluster; it needs ScronParameters=enable");
        if self.config.monitoring.crontabs { Ok(()) } else { Err(disabled()) }
    }

    fn time_after(&self, schedule: &str, now: Timestamp) -> Result<Timestamp, Refusal> {
        next_time(schedule, now, self.zone.as_ref().unwrap_or(&TimeZone::UTC)).map_err(|bad| Code::BadTime.because(bad))
    }
}

impl Decision<'_> {
    /// The zone in which crontabs are read and periods of usage end, from here on.
    pub fn set_zone(&mut self, zone: TimeZone) {
        self.state.zone = Some(zone);
    }

    /// Either all of the table is installed, or the old one stays.
    pub fn install_crontab(&mut self, table: &NewCrontab, owner: &Shared<Owner>, by: Uid) -> Result<(), Refusal> {
        self.check_crontab(table, by)?;
        let mut trial = self.state.clone();
        Decision::new(&mut trial, self.now).replace_crontab(table, owner, by)?;
        self.replace_crontab(table, owner, by)
    }

    fn replace_crontab(&mut self, table: &NewCrontab, owner: &Shared<Owner>, by: Uid) -> Result<(), Refusal> {
        self.drop_crontab(table.user, by);
        let mut entries = Vec::new();
        for (lines, submission) in &table.entries {
            let placed = |refusal: Refusal| {
                let (line, colon) = (lines.last().unwrap_or(&0), if refusal.detail.is_empty() { "" } else { " " });
                refusal.code.because(format!("{}{colon}(the entry on line {line})", refusal.detail))
            };
            let (job, schedule) = self.submit_recurring(submission.clone(), owner).map_err(placed)?;
            entries.push(CronEntry { job, schedule, lines: lines.clone() });
        }
        self.monitor(MonitoringEvent::CrontabPut(
            Crontab { user: table.user, text: table.text.clone(), entries }.into(),
        ));
        Ok(())
    }

    fn submit_recurring(&mut self, mut asked: Submission, owner: &Shared<Owner>) -> Result<(JobId, Text), Refusal> {
        let schedule = asked.schedule.take().unwrap_or_default();
        let policy = asked.spec.edit().policy.edit();
        if asked.array.is_some() || !asked.followers.is_empty() || policy.kind != JobKind::Batch {
            return Err(Code::Unsupported.because("only a single batch job can recur; have its command run sbatch"));
        }
        if policy.begin.is_some() || policy.deadline.is_some() {
            return Err(Code::Unsupported.because("a recurring job takes no --begin and no --deadline"));
        }
        (policy.begin, policy.requeue) = (Some(self.time_after(&schedule, self.now)?), Some(true));
        let fresh = self.next_job_id();
        match self.submit(&asked, owner.clone(), owner.uid, &Past::default())?.id {
            id if id == fresh => Ok((id, schedule)),
            id => Err(Code::BadRequest.because(format!("it was submitted before, as job {id}"))),
        }
    }

    /// Works where crontabs are disabled too, so that none is left that cannot be removed.
    pub fn remove_crontab(&mut self, user: Uid, by: Uid) -> Result<(), Refusal> {
        if user != by && !self.runs_controller(by) {
            return Err(Code::Denied.because("only root and SlurmUser may remove another user's crontab"));
        }
        self.drop_crontab(user, by);
        Ok(())
    }

    /// The jobs that run go on, for the last time.
    fn drop_crontab(&mut self, user: Uid, by: Uid) {
        let Some(table) = self.crontab_of(user).cloned() else { return };
        self.monitor(MonitoringEvent::CrontabRemoved(user));
        for entry in &table.entries {
            if self.job(entry.job).is_some_and(|job| job.is_pending()) {
                self.end(entry.job, End { by: Some(by), ..End::new(self.now, Outcome::Cancelled) });
            }
        }
    }

    pub(super) fn next_recurrence(&self, job: JobId) -> Option<Timestamp> {
        self.time_after(&self.cron_entry(job)?.schedule, self.now).ok()
    }

    /// For a job that has ended and left its nodes. One that will not recur has its entry commented out.
    pub(super) fn recurs(&mut self, job: &Job, end: &End) -> bool {
        if self.cron_entry(job.id).is_none() {
            return false;
        }
        let cancelled = end.outcome == Outcome::Cancelled && end.by.is_some();
        let recurs = job.run.is_some()
            && !cancelled
            && self.config.monitoring.crontabs
            && self.next_recurrence(job.id).is_some();
        if !recurs {
            self.disable_entry(job);
        }
        recurs
    }

    fn disable_entry(&mut self, job: &Job) {
        let Some(mut table) = self.crontab_of(job.owner.uid).map(|table| (**table).clone()) else { return };
        let Some(entry) = table.entries.extract_if(.., |entry| entry.job == job.id).next() else { return };
        let marked: std::collections::BTreeSet<_> = entry.lines.into_iter().collect();
        let mark = |number| if marked.contains(&number) { DISABLED } else { "" };
        let lines = table.text.split_inclusive('\n').zip(1..).flat_map(|(line, number)| [mark(number), line]);
        table.text = lines.collect::<String>().into();
        self.monitor(MonitoringEvent::CrontabPut(table.into()));
    }

    /// `None` leaves the action to go its usual way.
    pub(super) fn act_on_recurring(&mut self, job: &Job, action: &JobAction, by: Uid) -> Option<Result<(), Refusal>> {
        let schedule = self.cron_entry(job.id)?.schedule.clone();
        match action {
            JobAction::Cancel if self.config.monitoring.explicit_scancel => {
                Some(Err(Code::CronCancel.because("all its future runs would be cancelled too")))
            }
            JobAction::Update(_) if !self.is_operator(by) => Some(Err(Code::CronChange.because("use scrontab -e"))),
            JobAction::Requeue { hold: None, .. } if job.is_pending() => {
                let skipped = job.spec.policy.begin.unwrap_or_default().max(self.now);
                Some(self.time_after(&schedule, skipped).map(|next| {
                    let mut spec = job.spec.clone();
                    spec.edit().policy.edit().begin = Some(next);
                    self.respecify(job, spec);
                    self.reconsider(job.id);
                }))
            }
            _ => None,
        }
    }
}
