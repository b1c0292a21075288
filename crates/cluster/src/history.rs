//! What enters the history by way of the outbox, and the reservations' tenures that have yet to end.

use drover_model::accounts::Outage;
use drover_model::history::{Amendment, Entry, Kind, Note, Tenure};
use drover_model::job::{Finished, Job};
use drover_model::reservation::Reservation;
use drover_model::usage::{Charge, Payer, Purpose, Stretch, Tally};
use drover_model::{IndexSet, JobId, Shared, Text, Timestamp};
use imbl::OrdMap;
use minicbor::{Decode, Encode};

use crate::State;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum HistoryChange {
    /// Entries join the outbox. The ids of their jobs are never given out.
    #[n(0)]
    Added(#[n(0)] Vec<Entry>),
    /// To a finished job that is still in memory.
    #[n(1)]
    Amended(#[n(0)] JobId, #[n(1)] Amendment),
    #[n(2)]
    TenureBegan(#[n(0)] Shared<Tenure>),
    #[n(3)]
    TenureEnded(#[n(0)] Text, #[n(1)] Timestamp),
    /// Only in a snapshot: the highest id that a reservation has had.
    #[n(4)]
    LastTenure(#[n(0)] u32),
    #[n(5)]
    Backfilled(#[n(0)] JobId),
    /// No id up to this one is given out.
    #[n(20)]
    IdsUsed(#[n(0)] JobId),
    /// The archive had this many entries, and this highest id, before the log began.
    #[n(6)]
    Adopted(#[n(0)] u64, #[n(1)] JobId),
}

#[derive(Clone, Default)]
pub(crate) struct Tenures {
    pub open: OrdMap<Text, Shared<Tenure>>,
    pub last_id: u32,
}

impl Tenures {
    pub fn pieces(&self) -> impl Iterator<Item = HistoryChange> + '_ {
        self.open.values().cloned().map(HistoryChange::TenureBegan).chain([HistoryChange::LastTenure(self.last_id)])
    }
}

impl State {
    /// The runs among [`State::outbox`], oldest first.
    pub fn outgoing_runs(&self) -> impl DoubleEndedIterator<Item = &Shared<Job>> {
        self.outbox.iter().filter_map(Entry::job)
    }

    /// Those of the reservations that are in force.
    pub fn tenures(&self) -> impl Iterator<Item = &Shared<Tenure>> {
        self.tenures.open.values()
    }

    /// The one that is in force, or else the one to come.
    pub fn tenure(&self, reservation: &Reservation, id: u32) -> Tenure {
        let mut counts = Tally::default();
        for (node, cpus) in reservation.nodes.iter().filter_map(|(&index, cpus)| Some((self.node(index)?, cpus))) {
            counts.add("cpu", cpus.as_ref().map_or(node.config.kind.effective_cpus().into(), IndexSet::len));
            reservation.gres.iter().for_each(|gres| counts.add_gres(&gres.name, gres.kind.as_ref(), gres.count));
        }
        counts.add_licenses(&reservation.licenses);
        Tenure {
            id,
            name: reservation.name.clone(),
            start: reservation.active_at.unwrap_or(reservation.start),
            end: reservation.end(),
            flags: reservation.flags.clone(),
            nodes: self.layout().host_list(reservation.nodes.keys().copied()),
            counts: counts.0,
            access: reservation.access.clone(),
        }
    }

    /// What an outage or a size of the cluster comes to in `sreport`, up to `now` if it has not ended.
    pub fn outage_charge(&self, outage: &Outage, now: Timestamp) -> Charge {
        let is_planned = ["FUTURE", "POWER"].iter().any(|state| outage.state.contains(state));
        let purpose = match outage.node {
            None => Purpose::Capacity,
            Some(_) if is_planned && !outage.state.starts_with("DOWN") => Purpose::PlannedDown,
            Some(_) => Purpose::Down,
        };
        Charge {
            payer: Payer { purpose, ..Payer::default() },
            counts: outage.tres.iter().map(|&(id, count)| (self.accounts.tres_name(id).into(), count)).collect(),
            stretches: vec![Stretch::over(outage.start.seconds()..outage.end.unwrap_or(now).seconds())],
            refund: false,
        }
    }

    /// Sends a note to the history. An outage's usage is an entry of its own, since it is purged by another period.
    pub(crate) fn keep(&mut self, note: Note) {
        if let Note::Outage(outage) = &note {
            self.outbox.push_back(Entry::Charges([self.outage_charge(outage, outage.start)].into()));
        }
        self.outbox.push_back(Entry::Note(note.into()));
    }

    /// Takes over the job's hold on its script and environment.
    pub(crate) fn send_to_outbox(&mut self, job: Shared<Job>) {
        let kept = &self.config.accounting;
        if kept.enforced.no_jobs {
            return self.blobs.hold_for(&job, -1);
        }
        let (keep_script, keep_environment) = (kept.store_script, kept.store_environment);
        let run = Finished { job, keep_script, keep_environment, uncharged: false };
        let run = if kept.enforced.no_steps { run.without(|kind| kind == Kind::Steps) } else { run };
        self.outbox.push_back(Entry::Run(run));
    }

    pub(crate) fn post(&mut self, entry: Entry) {
        if let Some(job) = entry.job() {
            self.last_job = self.last_job.max(job.id).max(job.history_order().0);
            self.blobs.hold_for(job, 1);
        }
        self.outbox.push_back(entry);
    }

    pub(crate) fn change_history(&mut self, change: &HistoryChange) {
        match change {
            HistoryChange::Added(entries) => entries.iter().for_each(|entry| self.post(entry.clone())),
            HistoryChange::Amended(id, amendment) => self.edit_job(*id, |job| amendment.apply(job)),
            HistoryChange::TenureBegan(tenure) => {
                self.tenures.last_id = self.tenures.last_id.max(tenure.id);
                self.tenures.open.insert(tenure.name.clone(), tenure.clone());
            }
            HistoryChange::TenureEnded(name, at) => {
                if let Some(tenure) = self.tenures.open.remove(name).filter(|it| it.start.seconds() < at.seconds()) {
                    self.keep(Note::Tenure(Tenure { end: *at, ..Tenure::clone(&tenure) }));
                }
            }
            HistoryChange::Backfilled(id) => {
                self.edit_job(*id, |job| job.run.iter_mut().for_each(|run| run.backfilled = true));
            }
            HistoryChange::Adopted(entries, id) => (self.archived, self.last_job) = (*entries, self.last_job.max(*id)),
            HistoryChange::IdsUsed(id) => self.last_job = self.last_job.max(*id),
            HistoryChange::LastTenure(id) => self.tenures.last_id = *id,
        }
    }
}
