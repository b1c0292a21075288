//! Decides what is added to the history, changed in it and purged from it.

use drover_model::history::{Amendment, Entry, Tenure};
use drover_model::job::Finished;
use drover_model::limits::LABEL_BYTES;
use drover_model::usage::Charge;
use drover_model::{Bytes, Code, Digest, JobId, Refusal, Shared, Uid};

use super::Decision;
use crate::{Blob, Event, HistoryChange};

impl Decision<'_> {
    /// Returns the number after the last entry. `blobs` gives the scripts and environments that runs keep. No id of a
    /// job among them is given out afterwards; the caller sees to it that none is in the history twice.
    pub fn add_history(&mut self, entries: Vec<Entry>, blobs: &dyn Fn(Digest) -> Option<Bytes>) -> u64 {
        for (_, digest) in entries.iter().filter_map(Entry::run).flat_map(Finished::kept) {
            if !self.blobs.has(&digest)
                && let Some(bytes) = blobs(digest)
            {
                self.emit(Event::BlobStored(digest, Blob::Whole(bytes)));
            }
        }
        if !entries.is_empty() {
            self.emit(Event::History(HistoryChange::Added(entries)));
        }
        self.archived + self.outbox.len() as u64
    }

    /// For a state that has never sent anything to the archive. Returns whether there was anything to go on from.
    pub fn adopt_history(&mut self, entries: u64, last_job: JobId) -> bool {
        let adopts = entries > 0 && self.archived == 0 && self.outbox.is_empty();
        if adopts {
            self.emit(Event::History(HistoryChange::Adopted(entries, last_job)));
        }
        adopts
    }

    /// Changes the records of finished runs, all or none.
    pub fn amend(&mut self, runs: &[Finished], amendment: &Amendment, by: Uid) -> Result<(), Refusal> {
        if amendment.admin_comment.is_some() || amendment.system_comment.is_some() || amendment.wckey.is_some() {
            self.require_operator(by, "set a job's AdminComment, SystemComment or WCKey")?;
        }
        let Amendment { comment, extra, admin_comment, system_comment, wckey, .. } = amendment;
        if let Some(long) = [comment, extra, admin_comment, system_comment, wckey]
            .into_iter()
            .flatten()
            .find(|it| it.len() > LABEL_BYTES)
        {
            return Err(
                Code::BadRequest.because(format!("a text has {} bytes, and the limit is {LABEL_BYTES}", long.len()))
            );
        }
        for Finished { job, .. } in runs {
            self.require_say(job, by)?;
            if job.end.is_none() {
                let why = format!("job {} has not ended; change it with `scontrol update`", job.label());
                return Err(Code::BadRequest.because(why));
            }
        }
        for run in runs {
            if self.job(run.job.id).is_some_and(|ours| ours.identity() == run.job.identity()) {
                self.emit(Event::History(HistoryChange::Amended(run.job.id, amendment.clone())));
                continue;
            }
            let mut job = run.job.clone();
            amendment.apply(job.edit());
            let [before, after] = [&run.job, &job].map(|job| Charge::of(job, run.ended_at()));
            let mut entries = vec![Entry::Run(Finished { job, uncharged: true, ..run.clone() })];
            if let Some((before, after)) = before.zip(after).filter(|(before, after)| before != after) {
                entries.push(Entry::Charges([Charge { refund: true, ..before }, after].into()));
            }
            self.add_history(entries, &|_| None);
        }
        Ok(())
    }

    /// Marks a job that has just started ahead of its turn.
    pub fn mark_backfilled(&mut self, id: JobId) {
        self.emit(Event::History(HistoryChange::Backfilled(id)));
    }

    /// Ends and begins tenures, so that the open ones are the reservations in force.
    pub(super) fn record_tenures(&mut self) {
        let (now, layout) = (self.now, self.revisions().layout);
        if std::mem::replace(&mut self.recorded, layout) == layout {
            return;
        }
        for (name, open) in self.tenures.open.clone() {
            let present = self.reservation(&name).ok().filter(|it| it.active_at.is_some() && it.start < open.end);
            let next = present.map(|reservation| Tenure { start: open.start, ..self.tenure(reservation, open.id) });
            match next {
                Some(next) if next == *open => {}
                // A new end alone is no change to what was reserved so far.
                Some(next) if Tenure { end: open.end, ..next.clone() } == *open => self.begin_tenure(next),
                next => {
                    self.emit(Event::History(HistoryChange::TenureEnded(name, now.min(open.end))));
                    next.into_iter().for_each(|next| self.begin_tenure(Tenure { start: now, ..next }));
                }
            }
        }
        for reservation in self.reservations.clone().iter() {
            if reservation.active_at.is_some() && !self.tenures.open.contains_key(&reservation.name) {
                self.begin_tenure(self.tenure(reservation, self.tenures.last_id.saturating_add(1)));
            }
        }
    }

    fn begin_tenure(&mut self, tenure: Tenure) {
        self.emit(Event::History(HistoryChange::TenureBegan(Shared::new(tenure))));
    }
}
