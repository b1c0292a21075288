//! Answers `sbatch --test-only`: when and where a job would start if it were submitted now.

use drover_cluster::{Class, Outlook, Place, State};
use drover_model::partition::PreemptMode;
use drover_model::{Code, JobId, Refusal, Text, Timestamp, Uid};

use crate::Scheduler;
use crate::backfill::BOOKED_TASKS;
use crate::floor::Floor;
use crate::line::{Line, Ticket};
use crate::plan::Plan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimate {
    pub start: Timestamp,
    pub partition: Text,
    pub node_list: Text,
    pub cpus: u32,
    /// The jobs that would give way to it.
    pub preempts: Vec<JobId>,
}

impl Estimate {
    /// Without the jobs that `PrivateData` hides from the caller.
    pub fn shown_to(mut self, state: &State, caller: Uid) -> Estimate {
        self.preempts.retain(|&id| state.job(id).is_some_and(|job| state.may_see_job(caller, job)));
        self
    }
}

/// One for each component of a job that was just submitted to `state`. Plans every job of higher priority first, so it
/// takes as long as a full plan: call it on a copy of a view.
pub fn estimate(state: &State, id: JobId, now: Timestamp) -> Result<Vec<Estimate>, Refusal> {
    let (layout, time, leader) = (state.layout(), now.seconds(), state.job(id).ok_or(Code::UnknownJob)?);
    let (mut line, mut plan) = (Line::new(now), Plan::new(state, time));
    let mut scheduler = Scheduler { floor: Floor::new(state), ..Scheduler::default() };
    let mut components = Vec::new();
    for job in state.components(id) {
        let tickets = line.tickets_for(state, &Class::of(job), || Some(&job.owner)).map_err(|(_, refusal)| refusal)?;
        components.push((job.id, tickets));
    }
    line.follow(state, &mut Outlook::default());
    state.nodes().for_each(|node| plan.read_node(state, node.index, time));

    let place = Place { since: now, submit: id, job: id };
    let last = components.iter().take(1).flat_map(|(_, tickets)| tickets).map(|ticket| ticket.turn(place, now)).max();
    for (&turn, ticket) in line.all.iter().take_while(|(turn, _)| Some(**turn) < last) {
        let is_held = || ticket.ask(state).is_some_and(|ask| state.restraint(&[ask], now).is_some());
        if turn.place.job == id || state.enforces_limits() && is_held() || !ticket.reserves(turn.place, now) {
            continue;
        }
        let tasks = state.job(turn.place.job).filter(|job| !plan.has_booked(job.id)).map_or(0, |job| job.count());
        for _ in 0..tasks.min(BOOKED_TASKS) {
            let Some(slot) = plan.search(state, &mut scheduler.floor, ticket, time) else { break };
            plan.book(layout, turn, &ticket.fit.request, &slot);
        }
    }

    let unavailable = || {
        Code::NeverFits
            .because("the nodes that could hold the job are down, drained or reserved; see `sinfo -R` and `sinfo -T`")
    };
    let from = leader.spec.policy.begin.unwrap_or(now).max(now).seconds();
    let mut estimates = Vec::new();
    for (job, tickets) in &components {
        let planned = tickets.iter().filter_map(|it| Some((it, plan.search(state, &mut scheduler.floor, it, from)?)));
        let (ticket, slot) = planned.min_by_key(|(_, slot)| slot.span.start).ok_or_else(unavailable)?;
        let request = &ticket.fit.request;
        let in_turn = Estimate {
            start: Timestamp::from_seconds(slot.span.start),
            partition: request.partition().clone(),
            node_list: layout.host_list(slot.portions.iter().map(|portion| portion.node)),
            cpus: slot.portions.iter().map(|portion| request.cpus(layout, portion)).sum(),
            preempts: Vec::new(),
        };
        let may_preempt = slot.span.start > time && leader.eligible_at.is_some();
        let sooner =
            tickets.iter().filter(|_| may_preempt).find_map(|it| scheduler.by_preempting(state, now, *job, it));
        match sooner.filter(|sooner| sooner.start < in_turn.start) {
            Some(sooner) => estimates.push(sooner),
            None => {
                plan.book(layout, ticket.turn(place, now), request, &slot);
                estimates.push(in_turn);
            }
        }
    }
    let together = estimates.iter().map(|estimate| estimate.start).max().unwrap_or(now);
    Ok(estimates.into_iter().map(|estimate| Estimate { start: together, ..estimate }).collect())
}

impl Scheduler {
    fn by_preempting(&mut self, state: &State, now: Timestamp, job: JobId, ticket: &Ticket) -> Option<Estimate> {
        let (victims, allocation) = self.victims(state, now, job, ticket, &self.floor.usable.clone())?;
        let ended = victims.iter().filter(|(_, terms)| terms.mode != PreemptMode::Suspend);
        (!victims.is_empty()).then(|| Estimate {
            start: ended.map(|(_, terms)| now + terms.grace).max().unwrap_or(now),
            partition: allocation.partition.clone(),
            node_list: allocation.node_list.clone(),
            cpus: allocation.cpu_count(),
            preempts: victims.iter().map(|(victim, _)| *victim).collect(),
        })
    }
}
