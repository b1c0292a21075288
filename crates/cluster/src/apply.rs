//! The only writer of [`State`]. It cannot fail, and it decides nothing.

use std::sync::Arc;

use drover_model::config::Config;
use drover_model::job::{Hold, Job, Outcome};
use drover_model::node::Node;
use drover_model::{IndexSet, JobId, Shared, Timestamp};

use crate::event::{Change, Event};
use crate::index::{Entries, Watch, swap};
use crate::receipts::Receipt;
use crate::{State, due};

impl State {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Configured(config) => self.configure(config),
            Event::Attributed(provenance) => self.keep_edition(provenance),
            Event::PartitionsChanged(partitions) => {
                self.partitions = Shared::new(partitions.clone());
                self.rebase_ledger();
                self.forget_layout();
            }
            Event::Exempted(exemptions) => self.exemptions = exemptions.clone(),
            Event::NodeChanged(node) => self.put_node(node.clone()),
            Event::LinksDropped(at) => {
                for mut node in self.nodes.clone().into_iter().filter(|node| node.report.is_some()) {
                    node.edit().silent_since = Some(*at);
                    self.put_node(node);
                }
            }
            Event::Accounts(change) => self.change_accounts(change),
            Event::Usage(change) => self.change_usage(change),
            Event::Outage { node, at, next } => self.turn_outage(*node, *at, next.as_ref()),
            Event::Monitoring(event) => self.apply_monitoring(event),
            Event::Continuity(change) => self.continuity.apply(change),
            Event::Trust(change) => self.change_trust(change),
            Event::Feed(change) => self.change_feed(change),
            Event::Reserved(reservation) => self.put_reservation(reservation),
            Event::Unreserved(name) => self.drop_reservation(name),
            Event::BlobStored(digest, blob) => self.blobs.store(*digest, blob.clone()),
            Event::Submitted { job, token } => {
                self.receipts.keep(Receipt { uid: job.owner.uid, token: *token, job: job.id, at: job.submitted_at });
                self.add_job(job.clone());
            }
            Event::Split { job, tasks, id } => self.split(*job, tasks, *id),
            Event::Changed(id, change) => self.change(*id, change),
            Event::Requeued { job, at, hold, begin } => self.requeue(*job, *at, *hold, *begin),
            Event::Retired(ids) => ids.iter().for_each(|id| self.retire(*id)),
            Event::History(change) => self.change_history(change),
            Event::Archived(sequence) => {
                while self.archived < *sequence
                    && let Some(entry) = self.outbox.pop_front()
                {
                    entry.job().inspect(|job| self.blobs.hold_for(job, -1));
                    self.archived += 1;
                }
            }
        }
    }

    pub(crate) fn configure(&mut self, config: &Shared<Config>) {
        if config.scheduling.priority.half_life != self.config.scheduling.priority.half_life {
            self.advance_all();
        }
        self.config = config.clone();
        self.config_version += 1;
        self.accounts.configure(config);
        self.rebase_ledger();
        self.forget_standing();
        self.forget_layout();
        let timer = |node: &Shared<Node>| Some((due::of_node(node, config)?, node.index));
        self.index.node_timers = self.nodes.iter().filter_map(timer).collect();
        self.nodes.iter().for_each(|node| self.index.await_idle(node.index, due::awaits_idle(node, config)));

        let by_age = config.scheduling.orders_by_age();
        if by_age != self.index.by_age {
            for job in self.jobs.clone().values().filter(|job| job.is_pending()) {
                self.index.by_age = !by_age;
                let old = self.index.entries(job);
                self.index.by_age = by_age;
                self.reindex(old, self.index.entries(job));
            }
            self.index.by_age = by_age;
        }
    }

    pub(crate) fn forget_layout(&mut self) {
        (self.layout, self.capacities) = Default::default();
        self.index.revisions.layout += 1;
    }

    pub(crate) fn put_node(&mut self, node: Shared<Node>) {
        let old = self.nodes.get(node.index.place()).cloned();
        let timer = |node: &Node| Some((due::of_node(node, &self.config)?, node.index));
        swap(&mut self.index.node_timers, old.as_deref().and_then(timer), timer(&node));
        let host = |node: &Node| Some((node.config.hostname.clone().filter(|_| !node.removed)?, node.index));
        swap(&mut self.index.hostnames, old.as_deref().and_then(host), host(&node));
        if old
            .as_ref()
            .is_none_or(|old| (old.takes_jobs(), old.power.is_on()) != (node.takes_jobs(), node.power.is_on()))
        {
            self.index.revisions.availability += 1;
        }
        let devices = |node: &Node| node.report.as_ref().map(|report| report.devices.clone()).unwrap_or_default();
        let laid_out = |old: &Shared<Node>| {
            (&old.config, old.removed, devices(old)) == (&node.config, node.removed, devices(&node))
        };
        if !old.as_ref().is_some_and(laid_out) {
            self.forget_layout();
        }
        let (index, awaits_idle) = (node.index, due::awaits_idle(&node, &self.config));
        if old.is_some() {
            self.nodes.set(node.index.place(), node);
        } else {
            self.index.node_names.insert(node.config.name.clone(), node.index);
            self.index.usage.push_back(Arc::default());
            self.nodes.push_back(node);
        }
        self.index.await_idle(index, awaits_idle);
    }

    pub(crate) fn add_job(&mut self, job: Shared<Job>) {
        self.last_job = self.last_job.max(job.id);
        self.blobs.hold_for(&job, 1);
        self.index.latest_of.insert(job.owner.uid, job.id);
        self.index.watch(&job, true);
        self.enter(&job);
        self.reindex(Entries::default(), self.index.entries(&job));
        self.jobs.insert(job.id, job);
    }

    pub(crate) fn edit_job(&mut self, id: JobId, edit: impl FnOnce(&mut Job)) {
        self.edit_job_at(id, None, edit);
    }

    /// `at` is as [`Change::instant`].
    fn edit_job_at(&mut self, id: JobId, at: Option<Timestamp>, edit: impl FnOnce(&mut Job)) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        let (old, old_entry) = (self.index.entries(job), self.ledger.entry(job));
        edit(job.edit());
        let (new, new_entry) = (self.index.entries(job), self.ledger.entry(job));
        self.reindex(old, new);
        self.reenter(old_entry, new_entry, at);
    }

    /// For an edit that may change what the job waits for.
    fn edit_watcher(&mut self, id: JobId, at: Option<Timestamp>, edit: impl FnOnce(&mut Job)) {
        self.jobs.get(&id).inspect(|job| self.index.watch(job, false));
        self.edit_job_at(id, at, edit);
        self.jobs.get(&id).inspect(|job| self.index.watch(job, true));
    }

    fn reindex(&mut self, old: Entries, new: Entries) {
        let (before, after) = (old.tally, new.tally);
        self.index.replace(old, new);
        let Some((array, standing, count)) = after else { return };
        let tally = self.arrays.entry(array).or_default();
        if before != after {
            before.inspect(|&(_, standing, count)| tally.count(standing, -(count as i64)));
            tally.count(standing, count as i64);
        }
        self.index.gate(array, tally.running);
    }

    fn split(&mut self, from: JobId, tasks: &IndexSet, id: JobId) {
        let Some(mut parted) = self.jobs.get(&from).cloned() else { return };
        parted.edit().id = id;
        parted.edit().array.iter_mut().for_each(|part| part.tasks = tasks.clone());
        self.edit_watcher(from, None, |job| {
            job.array.iter_mut().for_each(|part| part.tasks = part.tasks.difference(tasks))
        });
        self.add_job(parted);
    }

    fn change(&mut self, id: JobId, change: &Change) {
        match change {
            Change::DependencyReplaced(_) | Change::Started { .. } | Change::Ended(_) => {
                return self.edit_watcher(id, change.instant(), |job| change.apply(job));
            }
            Change::TermSettled { term: number, .. } => {
                if let Some(job) = self.jobs.get(&id)
                    && let Some(term) = job.dependency.as_ref().and_then(|all| all.terms.get(*number))
                {
                    Watch::of(term, job).for_each(|watch| _ = self.index.watchers.remove(&(watch, id, *number)));
                }
            }
            Change::Respecified { .. } => self.index.revisions.taken += u64::from(self.index.holding.contains(&id)),
            Change::Preempted(_) | Change::Awaits(_) => self.index.revisions.freed += 1,
            Change::Cleared(node, at) => _ = self.index.last_busy.insert(*node, *at),
            _ => {}
        }
        self.edit_job_at(id, change.instant(), |job| change.apply(job));
    }

    fn requeue(&mut self, id: JobId, at: Timestamp, hold: Option<Hold>, begin: Option<Timestamp>) {
        let Some(past) = self.jobs.get(&id).cloned() else { return };
        self.blobs.hold_for(&past, 1);
        self.send_to_outbox(past);
        self.edit_job(id, |job| {
            job.attempt += 1;
            job.submitted_at = at;
            job.hold = hold;
            // The signal that cleared its nodes is not how the job ended.
            if job.end.as_ref().is_some_and(|end| end.outcome == Outcome::Requeued) {
                job.exit = Default::default();
            }
            (job.eligible_at, job.dependency, job.run, job.end) = (None, None, None, None);
            if begin.is_some() {
                job.spec.edit().policy.edit().begin = begin;
            }
        });
    }

    fn retire(&mut self, id: JobId) {
        let Some(job) = self.jobs.remove(&id) else { return };
        self.index.replace(self.index.entries(&job), Entries::default());
        if let Some(part) = &job.array
            && let Some(tally) = self.arrays.get_mut(&part.id)
        {
            tally.retired += job.count();
            if tally.all_retired() {
                self.arrays.remove(&part.id);
            }
        }
        self.send_to_outbox(job);
    }
}
