//! The one writer: decides on batches of inputs, logs their events, and lets results out once those have committed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_cluster::{Decided, Decision, Effect, State};
use drover_consensus::{Error, Log, News, Position};
use drover_model::{Code, Timestamp};
use drover_scheduler::Scheduler;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use crate::controller::{Controller, Input, Release, lock, now};
use crate::mail::Mailer;
use crate::pacer::Pacer;
use crate::power::Switchboard;
use crate::{disk, following, records, tending};

/// Keeps a batch short enough that reads and commits are attended to in between.
const INPUTS_PER_BATCH: usize = 512;
/// So many are decided on during a flush, which keeps the CPU and the disk busy at once.
const INPUTS_WORTH_A_BATCH: usize = 32;
const BATCHES_UNDER_WAY: usize = 3;
/// Timers run on the monotonic clock and jobs on the calendar, so a step of the calendar is noticed within this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const REOPEN_PAUSE: Duration = Duration::from_secs(1);

pub struct WriteLoop {
    controller: Arc<Controller>,
    inbox: mpsc::UnboundedReceiver<Input>,
    mailer: Mailer,
    switchboard: Switchboard,
    has_company: bool,
}

/// Why a term is over, if not for a failure.
enum Ending {
    Stopped,
    Deposed,
    /// The log is to be opened among other voters.
    Regrouped,
}

/// One term of leading, with everything that is void when that ends.
struct Term<'a> {
    log: &'a mut Log,
    /// Runs ahead of the view by the batches in `flushing`.
    state: State,
    scheduler: Scheduler,
    flushing: VecDeque<Batch>,
    committed: Position,
    pacer: Pacer,
}

struct Batch {
    /// Its own, or for a batch without events the one before, whose events its replies may tell of.
    position: Position,
    state: State,
    releases: Vec<Release>,
    effects: Vec<Effect>,
    /// Unless it has no events.
    decided_at: Option<Instant>,
}

impl WriteLoop {
    pub fn new(controller: Arc<Controller>, inbox: mpsc::UnboundedReceiver<Input>) -> WriteLoop {
        WriteLoop {
            controller,
            inbox,
            mailer: Mailer::default(),
            switchboard: Switchboard::default(),
            has_company: false,
        }
    }

    /// Returns when the controller is told to stop.
    pub async fn run(mut self, (mut log, mut state): (Log, State)) {
        let controller = self.controller.clone();
        loop {
            self.has_company = log.council().is_some();
            controller.seat.set_council(log.council().cloned());
            let tending = log.council().map(|council| tokio::spawn(tending::tend(controller.clone(), council.clone())));
            let ending = self.serve(&mut log, state).await;
            tending.inspect(|tending| tending.abort());
            self.has_company |= matches!(ending, Ok(Ending::Regrouped));
            // A controller that is alone goes on answering queries.
            if self.has_company {
                self.step_down();
            }
            controller.seat.set_council(None);
            match &ending {
                Ok(Ending::Stopped) => return log.close().await,
                Ok(_) => tracing::info!("opening the log to other controllers"),
                Err(error) => {
                    controller.monitoring.meter.log_failed();
                    self.refuse_writes(error);
                }
            }
            self.discard_inputs();
            tokio::select! {
                () = controller.stop.notified() => return,
                () = log.close() => {}
            }
            let Some(reopened) = self.reopen().await else { return };
            (log, state) = reopened;
        }
    }

    /// Follows and leads by turns, for as long as the log is open.
    async fn serve(&mut self, log: &mut Log, mut state: State) -> Result<Ending, Error> {
        let controller = self.controller.clone();
        loop {
            let Some(elected) = following::follow(&controller, &mut self.inbox, log, state).await? else {
                return Ok(Ending::Stopped);
            };
            // Nodes repeat the reports that were discarded, and get what they missed, when they register anew.
            self.discard_inputs();
            controller.links.drop_all();
            controller.views.send_replace(Arc::new(elected.clone()));
            controller.waiters.wake_all();
            controller.seat.take(log.term().unwrap_or_default(), &controller.colleagues.name);
            let committed = log.proposed();
            let mut term = Term {
                log,
                state: elected,
                scheduler: Scheduler::default(),
                flushing: VecDeque::new(),
                committed,
                pacer: Pacer::default(),
            };
            match self.lead(&mut term).await? {
                Ending::Deposed => tracing::warn!("this controller no longer leads"),
                ending => return Ok(ending),
            }
            // What it ran ahead on goes with the term.
            self.step_down();
            state = State::clone(&controller.view());
        }
    }

    fn step_down(&self) {
        self.controller.seat.leave();
        self.controller.links.drop_all();
    }

    async fn lead(&mut self, term: &mut Term<'_>) -> Result<Ending, Error> {
        let mut inputs: Vec<Input> = vec![Box::new(|decision| {
            decision.links_dropped();
            decision.resume_hooks();
            crate::monitoring::Monitoring::take_charge(decision);
            None
        })];
        term.decide(&mut inputs, &self.controller);
        let controller = self.controller.clone();
        let mut gone = std::pin::pin!(controller.disk.gone.notified());
        // Counted in ticks, so that a pause of this process is not blamed on the disk.
        let (mut seconds, mut stalled) = (tokio::time::interval(Duration::from_secs(1)), 0);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.release(term);
            if self.is_worth_a_batch(term, inputs.len()) {
                term.decide(&mut inputs, &self.controller);
                self.release(term);
            }
            let (due, room) = (term.next_due(), INPUTS_PER_BATCH - inputs.len());
            tokio::select! {
                biased;
                news = term.log.news() => match news? {
                    News::Committed(position) => (term.committed, stalled) = (position, 0),
                    _ => return Ok(Ending::Deposed),
                },
                () = &mut gone => return Err(drover_store::Error::Gone(controller.store.folder().to_owned()).into()),
                _ = seconds.tick(), if !term.flushing.is_empty() => match stalled {
                    1.. if term.log.council().is_some_and(|council| stalled == disk::PATIENCE_SECONDS || !council.outlook().own.leads) => {
                        return Err(Error::NoMajority(stalled));
                    }
                    disk::PATIENCE_SECONDS => return Err(disk::hangs(&controller.store).into()),
                    _ => stalled += 1,
                },
                () = self.controller.stop.notified() => return Ok(Ending::Stopped),
                () = controller.seat.regroup.notified(), if !self.has_company => return Ok(Ending::Regrouped),
                _ = self.inbox.recv_many(&mut inputs, room), if room > 0 => {}
                () = sleep_until(due) => {
                    inputs.extend(std::iter::from_fn(|| self.inbox.try_recv().ok()).take(room));
                    term.decide(&mut inputs, &self.controller);
                }
            }
        }
    }

    /// While the disk is busy, a small batch would only wait for it, and one large batch costs less than several. Among
    /// voters it would also travel meanwhile.
    fn is_worth_a_batch(&self, term: &Term<'_>, inputs: usize) -> bool {
        match term.flushing.len() {
            under_way if under_way == 0 || self.has_company => inputs > 0,
            ..BATCHES_UNDER_WAY => inputs >= INPUTS_WORTH_A_BATCH,
            _ => false,
        }
    }

    fn release(&mut self, term: &mut Term<'_>) {
        let controller = &self.controller;
        while let Some(batch) = term.flushing.pop_front_if(|batch| batch.position <= term.committed) {
            let view = Arc::new(batch.state);
            batch.decided_at.inspect(|&at| controller.monitoring.meter.committed(at));
            controller.views.send_replace(view.clone());
            records::snapshot_if_due(term.log, batch.position, &view);
            for effect in batch.effects {
                match effect {
                    Effect::Instruct(node, instruction) => controller.links.instruct(node, instruction),
                    Effect::Hook(run, hook) => _ = tokio::spawn(controller.clone().run_hook(run, hook)),
                    Effect::Power(program, nodes) => self.switchboard.run(&view, controller, program, nodes),
                    Effect::Duty(duty) => controller.take_up(duty),
                    Effect::Mail(mail) => self.mailer.send(&view, &mail),
                    Effect::Finished(job) | Effect::Progressed(job) => controller.waiters.wake(job),
                }
            }
            batch.releases.into_iter().for_each(|release| release());
        }
    }

    fn refuse_writes(&self, error: &Error) {
        let refusal = Code::Storage.because(error);
        if lock(&self.controller.outage).replace(refusal.clone()).as_ref() != Some(&refusal) {
            let meanwhile = match self.has_company {
                true => "this controller leaves the cluster to the others for now",
                false => "running jobs go on and queries are answered, but changes are refused for now",
            };
            tracing::error!("{error}; {meanwhile}");
        }
    }

    /// Tries until the log opens again; `None` if the controller is stopped first.
    async fn reopen(&mut self) -> Option<(Log, State)> {
        loop {
            self.discard_inputs();
            let controller = &self.controller;
            let opening = async {
                if controller.outage().is_some() {
                    tokio::time::sleep(REOPEN_PAUSE).await;
                }
                let company = self.has_company.then(|| controller.colleagues.company(false)).transpose()?;
                records::open(controller.store.clone(), company, true).await
            };
            let opened = tokio::select! {
                () = controller.stop.notified() => return None,
                opened = opening => opened,
            };
            match opened {
                Ok(opened) => {
                    lock(&controller.outage).take().inspect(|_| tracing::info!("the state folder takes writes again"));
                    return Some(opened);
                }
                Err(error) => self.refuse_writes(&error),
            }
        }
    }

    fn discard_inputs(&mut self) {
        while self.inbox.try_recv().is_ok() {}
    }
}

impl Term<'_> {
    fn decide(&mut self, inputs: &mut Vec<Input>, controller: &Controller) {
        let mut decision = Decision::new(&mut self.state, now());
        if !inputs.is_empty() {
            self.pacer.asked(decision.now());
        }
        let (mut releases, mut scheduling) = (Vec::new(), Duration::ZERO);
        loop {
            releases.extend(inputs.drain(..).filter_map(|input| input(&mut decision)));
            let began = Instant::now();
            self.scheduler.run_until_settled(&mut decision);
            scheduling += began.elapsed();
            inputs.append(&mut lock(&controller.sequels));
            if inputs.is_empty() {
                break;
            }
        }
        self.pacer.scheduled(scheduling, self.scheduler.can_pause(decision.now()), decision.now());
        controller.monitoring.meter.decided(&decision, self.scheduler.take_effort(), scheduling);
        controller.monitoring.trace.decided(&decision);
        let Decided { events, effects } = decision.finish();
        let decided_at = (!events.is_empty()).then(Instant::now);
        // Among voters an answer that changes nothing needs a commit too, to prove that the state behind it is current.
        if !events.is_empty() || !releases.is_empty() && self.log.council().is_some() {
            self.log.propose(records::batch(&events));
        }
        // Slices of planning follow each other while the disk is slow, and each would keep a state of its own.
        if let Some(last) = self.flushing.back_mut()
            && (events.is_empty() && releases.is_empty() && effects.is_empty())
        {
            last.state = self.state.clone();
            return;
        }
        self.flushing.push_back(Batch {
            position: self.log.proposed(),
            state: self.state.clone(),
            releases,
            effects,
            decided_at,
        });
    }

    fn next_due(&self) -> Option<Timestamp> {
        let scheduler = self.scheduler.next_due().map(|due| due.max(self.pacer.paused_until));
        self.state.next_due().into_iter().chain(scheduler).min()
    }
}

async fn sleep_until(due: Option<Timestamp>) {
    match due.map(|due| u64::try_from(due.0.saturating_sub(now().0))) {
        None => std::future::pending().await,
        Some(Ok(0) | Err(_)) => tokio::task::yield_now().await,
        Some(Ok(left)) => tokio::time::sleep(Duration::from_millis(left).min(LONGEST_SLEEP)).await,
    }
}
