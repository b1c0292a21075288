//! Picks the cheapest running jobs whose going lets a waiting one start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use drover_cluster::{Decision, Preemptor, State, Terms};
use drover_model::allocation::Allocation;
use drover_model::job::Job;
use drover_model::partition::PreemptMode;
use drover_model::preemption::Awaits;
use drover_model::shape::Licenses;
use drover_model::{JobId, Timestamp};
use drover_placement::Claim;
use fixedbitset::FixedBitSet;

use crate::Scheduler;
use crate::attempt::{Attempt, Supposed, free_licenses, shortfall};
use crate::line::Ticket;
use crate::timeline::Span;
use crate::together::{Party, licenses_of};

/// A job on the nodes in question. Without terms, it is on its way out already.
type Occupant<'a> = (&'a Job, Option<Terms>);

impl Scheduler {
    /// Preempts for a job that has no room on the `open` nodes, and says whether it did. The job then starts as any
    /// other does, once its victims are gone.
    pub(crate) fn make_room(
        &mut self,
        decision: &mut Decision,
        job: JobId,
        ticket: &Ticket,
        open: &FixedBitSet,
    ) -> bool {
        let Some((victims, allocation)) = self.victims(decision, decision.now(), job, ticket, open) else {
            return false;
        };
        if self.is_held_with(decision, ticket, [(&allocation, ticket.time_limit)]) {
            return false;
        }
        self.oust(decision, &victims, job)
    }

    /// As [`Scheduler::make_room`], if all components would then fit. One call ends jobs for one component only, since
    /// the room that those leave may serve the next too.
    pub(crate) fn make_room_together(
        &mut self,
        decision: &mut Decision,
        leader: JobId,
        ticket: &Ticket,
        party: &Party,
        open: &FixedBitSet,
    ) -> bool {
        let (state, now) = (&**decision, decision.now());
        // For each component that has no room now, by its offset.
        let mut in_the_way = BTreeMap::new();
        let seating = party.seat(open, |offset, ticket, open| {
            let (job, span) = (state.components(leader).nth(offset)?.id, Span::of_run(now, ticket.time_limit));
            let attempt = Attempt::new(state, &self.floor, job, ticket, span)?;
            in_the_way.remove(&offset);
            free_licenses(state, &ticket.fit, span).find_map(|set| attempt.place(open, set)).or_else(|| {
                let (victims, allocation) = self.victims(state, now, job, ticket, open)?;
                in_the_way.insert(offset, victims);
                Some(allocation)
            })
        });
        let Some(seating) = seating else { return false };
        let ended = in_the_way.values().flatten().filter(|(_, terms)| terms.mode != PreemptMode::Suspend);
        let ended: BTreeSet<_> = ended.map(|&(victim, _)| victim).collect();
        let freed = ended.iter().filter_map(|&id| state.job(id)?.allocation()).flat_map(|given| &given.licenses);
        let is_covered = |wanted: &Licenses| {
            state.license_shortfall(wanted, [])
                <= freed.clone().filter(|it| it.name == wanted.name).map(|it| it.count).sum()
        };
        if !licenses_of(&seating).iter().all(is_covered) {
            return false;
        }
        if self.is_held_with(decision, ticket, seating.iter().map(|(given, limit)| (given, *limit))) {
            return false;
        }
        let ends = |victims: &&Vec<(JobId, Terms)>| victims.iter().any(|(_, terms)| terms.mode != PreemptMode::Suspend);
        match in_the_way.values().find(ends) {
            Some(victims) => self.oust(decision, victims, leader),
            // Nobody is suspended while a component waits for jobs that are leaving.
            None if in_the_way.values().any(Vec::is_empty) => false,
            None => self.oust(decision, &Vec::from_iter(in_the_way.into_values().flatten()), leader),
        }
    }

    fn oust(&mut self, decision: &mut Decision, victims: &[(JobId, Terms)], job: JobId) -> bool {
        victims.iter().for_each(|&(victim, terms)| decision.preempt(victim, terms, job));
        if !victims.is_empty() {
            self.follow(decision);
            self.stuck.clear();
            self.backfill.stale = true;
        }
        !victims.is_empty()
    }

    pub(crate) fn victims(
        &mut self,
        state: &State,
        now: Timestamp,
        job: JobId,
        ticket: &Ticket,
        open: &FixedBitSet,
    ) -> Option<(Vec<(JobId, Terms)>, Allocation)> {
        let span = Span::of_run(now, ticket.time_limit);
        let mut attempt = Attempt::new(state, &self.floor, job, ticket, span)?;
        let preemptor = attempt.preemptor.filter(|preemptor| state.may_preempt(preemptor))?;
        let (licenses, holders) = match free_licenses(state, &ticket.fit, span).next() {
            Some(licenses) => (licenses, Vec::new()),
            None => reclaim(state, now, ticket, &preemptor, &mut self.wake)?,
        };

        let nodes = ticket.fit.request.scope().nodes(state.layout()).filter(|node| open.contains(node.place()));
        let present: BTreeMap<_, _> = nodes
            .flat_map(|node| state.jobs_on(node).chain(state.fenced_by(node)))
            .map(|job| (job.id, &**job))
            .collect();
        let others = present.into_values().filter(|job| holders.iter().all(|holder| holder.0.id != job.id));
        let (mut leaving, candidates) = sort_out(state, now, others, &preemptor, &mut self.wake);
        leaving.extend(&holders);

        // Where a component will fit once others have left decides whom the next one preempts.
        if candidates.is_empty() && holders.is_empty() && preemptor.job.het.is_none() {
            return None;
        }

        let suppose = |attempt: &mut Attempt, occupants: &[Occupant], gone: bool| {
            occupants.iter().for_each(|occupant| shift(&mut attempt.supposed, state, occupant, gone));
        };
        suppose(&mut attempt, &leaving, true);
        suppose(&mut attempt, &candidates, true);
        let mut allocation = attempt.place(open, licenses)?;
        let (mut too_few, mut enough, mut gone) = (0, candidates.len(), candidates.len());
        while too_few < enough {
            let middle = too_few.midpoint(enough);
            suppose(&mut attempt, &candidates[gone.min(middle)..gone.max(middle)], gone < middle);
            gone = middle;
            match attempt.place(open, licenses) {
                Some(found) => (allocation, enough) = (found, middle),
                None => too_few = middle + 1,
            }
        }

        // The cheapest few suffice, but not all of them are in the way. The dearest are spared first.
        let chosen: FixedBitSet = nodes_of(&allocation).collect();
        let is_near =
            |(job, _): &Occupant| job.allocation().is_some_and(|it| nodes_of(it).any(|at| chosen.contains(at)));
        leaving.retain(is_near);
        let mut victims: Vec<Occupant> = candidates[..enough].iter().copied().filter(is_near).collect();
        attempt.supposed = Supposed::default();
        suppose(&mut attempt, &leaving, true);
        suppose(&mut attempt, &victims, true);
        let chosen = &chosen & open;
        for at in (0..victims.len()).rev() {
            suppose(&mut attempt, &victims[at..=at], false);
            match attempt.place(&chosen, licenses) {
                Some(_) => _ = victims.remove(at),
                None => suppose(&mut attempt, &victims[at..=at], true),
            }
        }
        suppose(&mut attempt, &leaving, false);
        // Nobody is suspended before the job can start, or they would be resumed at once.
        if !holders.is_empty() || !victims.iter().all(suspends) || attempt.place(open, licenses).is_none() {
            victims.retain(|victim| !suspends(victim));
        }
        let victims = holders.into_iter().chain(victims).filter_map(|(job, terms)| Some((job.id, terms?)));
        Some((victims.collect(), allocation))
    }
}

/// The jobs that are leaving, and those that would give way now, the cheapest first. `wake` is brought forward to the
/// first end of an exempt time.
fn sort_out<'a>(
    state: &State,
    now: Timestamp,
    jobs: impl Iterator<Item = &'a Job>,
    preemptor: &Preemptor,
    wake: &mut Option<Timestamp>,
) -> (Vec<Occupant<'a>>, Vec<Occupant<'a>>) {
    let (mut leaving, mut candidates) = (Vec::new(), Vec::new());
    for (job, run) in jobs.filter_map(|job| Some((job, job.run.as_ref()?))) {
        match state.gives_way(job, preemptor) {
            _ if job.end.is_some() || run.preempted.is_some() => leaving.push((job, None)),
            Some(terms) if terms.from > now => *wake = wake.iter().copied().chain([terms.from]).min(),
            Some(terms)
                if terms.mode != PreemptMode::Suspend
                    || run.suspended_at.is_none()
                    || run.awaits == Some(Awaits::Slice) =>
            {
                candidates.push((job, Some(terms)));
            }
            _ => {}
        }
    }
    candidates.sort_by_cached_key(|occupant| price(state, occupant, now));
    (leaving, candidates)
}

/// Under `reclaim_licenses`, the job's licenses and the cheapest holders whose going frees enough of them.
fn reclaim<'a>(
    state: &'a State,
    now: Timestamp,
    ticket: &'a Ticket,
    preemptor: &Preemptor,
    wake: &mut Option<Timestamp>,
) -> Option<(&'a Vec<Licenses>, Vec<Occupant<'a>>)> {
    let [wanted] = ticket.fit.request.license_options() else { return None };
    state.config().scheduling.preemption.reclaim_licenses.then_some(())?;
    let span = Span::of_run(now, ticket.time_limit);
    let mut short = Vec::from_iter(wanted.iter().map(|it| i64::from(shortfall(state, &ticket.fit, span, it))));
    // What a job has of a reservation's licenses goes back to the reservation.
    let frees = |job: &Job, wanted: &Licenses| -> i64 {
        let Some(given) = job.allocation() else { return 0 };
        let within = given.reservation.as_ref().filter(|name| !ticket.class.demand.reservations.contains(name));
        let is_reserved =
            within.and_then(|name| state.reservation(name).ok()).is_some_and(|it| it.license_count(&wanted.name) > 0);
        given
            .licenses
            .iter()
            .filter(|held| held.name == wanted.name && !is_reserved)
            .map(|held| i64::from(held.count))
            .sum()
    };
    let holding = state.holding().map(|job| &**job).filter(|job| wanted.iter().any(|it| frees(job, it) > 0));
    let (mut holders, candidates) = sort_out(state, now, holding, preemptor, wake);
    holders.extend(candidates.into_iter().filter(|it| !suspends(it)));
    for (short, wanted) in short.iter_mut().zip(wanted) {
        *short -= holders.iter().map(|holder| frees(holder.0, wanted)).sum::<i64>();
    }
    short.iter().all(|&short| short <= 0).then_some(())?;
    // The dearest are spared first.
    holders.reverse();
    holders.retain(|(job, _)| {
        let without = Vec::from_iter(short.iter().zip(wanted).map(|(short, wanted)| short + frees(job, wanted)));
        let is_needed = without.iter().any(|&short| short > 0);
        if !is_needed {
            short = without;
        }
        is_needed
    });
    Some((wanted, holders))
}

fn suspends((_, terms): &Occupant) -> bool {
    terms.is_some_and(|terms| terms.mode == PreemptMode::Suspend)
}

/// The lowest rank goes first, then the job on the fewest nodes, then the one that loses the least work. The
/// components of a heterogeneous job have the price of the whole.
fn price(state: &State, (job, terms): &Occupant, now: Timestamp) -> impl Ord + use<> {
    let held = state.components(job.id).filter_map(|component| component.allocation());
    let (nodes, cpus) =
        held.fold((0, 0), |(nodes, cpus), given| (nodes + given.shares.len(), cpus + u64::from(given.cpu_count())));
    let started =
        job.run.as_ref().map(|run| run.started_at).filter(|_| state.config().scheduling.preemption.youngest_first);
    let lost = if terms.is_some_and(|terms| terms.mode == PreemptMode::Suspend) { 0 } else { job.elapsed(now).0 / 60 };
    (terms.map(|terms| terms.rank), Reverse(started), nodes, cpus.saturating_mul(lost + 1), Reverse(job.id))
}

fn nodes_of(allocation: &Allocation) -> impl Iterator<Item = usize> {
    allocation.shares.iter().map(|share| &share.node).chain(&allocation.fenced).map(|node| node.place())
}

/// Pretends that a job is `gone` or suspended, or takes that back.
fn shift(supposed: &mut Supposed, state: &State, (job, terms): &Occupant, gone: bool) {
    let Some(run) = &job.run else { return };
    let stays = terms.is_some_and(|terms| terms.mode == PreemptMode::Suspend);
    _ = if gone { supposed.ousted.insert(job.id) } else { supposed.ousted.remove(&job.id) };
    let is_held = |node| job.end.is_none() || run.occupied.binary_search(node).is_ok();
    for share in run.allocation.shares.iter().filter(|share| is_held(&share.node)) {
        let usage = supposed.usage.entry(share.node).or_insert_with(|| (*state.usage()[share.node.place()]).clone());
        let claim =
            Claim { share, owner: job.owner.uid, partition: &run.allocation.partition, suspended: !run.holds_cpus() };
        let (whole, rest) = (Some(claim), stays.then_some(Claim { suspended: true, ..claim }));
        let (before, after) = if gone { (whole, rest) } else { (rest, whole) };
        before.iter().for_each(|claim| usage.remove(claim));
        after.iter().for_each(|claim| usage.add(claim));
    }
}
