//! Every run that the node was sent and has not been told to forget, and what is to be reported of each.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use drover_daemon::users::{Directory, User};
use drover_model::run::{Fault, Instruction, Launch, Reach, Report, StepReport};
use drover_model::step::{Exit, Usage};
use drover_model::{Refusal, RunId, StepId};
use drover_supervisor::Nursery;
use drover_supervisor::protocol::{NEVER_RAN, Order};
use futures_util::FutureExt;
use tokio::task::JoinSet;

use crate::plan::Site;
use crate::pool::{News, Number, Pool};
use crate::spool::Spool;

/// What becomes of the tasks of a supervisor that dies.
const KILLED: Exit = Exit { code: 0, signal: nix::libc::SIGKILL as u8 };

type LookedUp = (Box<Launch>, Result<Arc<User>, Refusal>);

#[derive(Default)]
struct Run {
    stage: Stage,
    /// The supervisor that has it, or whose record does.
    supervisor: Option<Number>,
    report: Option<StepReport>,
}

#[derive(Default)]
enum Stage {
    /// Waits for the user directory, with the orders that have come meanwhile.
    LookingUp(Vec<Order>),
    Running,
    #[default]
    Cleared,
}

pub struct Runs {
    site: Site,
    pool: Pool,
    users: Arc<Directory>,
    look_ups: JoinSet<LookedUp>,
    runs: BTreeMap<RunId, Run>,
    unsent: Vec<Report>,
}

impl Runs {
    pub async fn recover(spool: Spool, nursery: Nursery, site: Site) -> io::Result<Runs> {
        let (pool, records) = Pool::adopt(spool, nursery).await?;
        let mut runs = BTreeMap::<RunId, Run>::new();
        for (number, record) in records {
            let supervisor = Some(number);
            for report in record.ended {
                runs.insert(report.run, Run { stage: Stage::Cleared, supervisor, report: Some(report) });
            }
            if let Some((id, _)) = record.current {
                let run = runs.entry(id).or_default();
                (run.stage, run.supervisor) = (Stage::Running, supervisor);
            }
        }
        Ok(Runs { site, pool, users: Arc::default(), look_ups: JoinSet::new(), runs, unsent: Vec::new() })
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn configure(&mut self, site: Site) {
        if site.settings.agent.spool_folder != self.site.settings.agent.spool_folder {
            tracing::warn!("SlurmdSpoolDir has changed; restart slurmd, once it runs no job, to use the new one");
        }
        self.site = site;
    }

    pub fn incarnation(&self) -> &str {
        self.pool.spool.incarnation()
    }

    pub fn known(&self) -> Vec<RunId> {
        self.runs.keys().copied().collect()
    }

    pub fn reports_so_far(&self) -> impl Iterator<Item = Report> {
        self.runs.iter().flat_map(|(&id, run)| {
            let ended = run.report.clone().map(|report| Report::StepEnded(Box::new(report)));
            ended.into_iter().chain(matches!(run.stage, Stage::Cleared).then_some(Report::Cleared(id)))
        })
    }

    /// What is new since the last call.
    pub fn take_reports(&mut self) -> impl Iterator<Item = Report> {
        self.unsent.drain(..)
    }

    pub fn obey(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Launch(launch) => self.look_up(launch),
            Instruction::Signal { run, signal, reach: Reach::Everything } => {
                self.order(run, Order::Signal { signal, everything: true });
            }
            Instruction::Signal { run, signal, reach: Reach::BatchShell | Reach::Step(StepId::Batch) } => {
                self.order(run, Order::Signal { signal, everything: false });
            }
            // A run has no step here but its batch script.
            Instruction::Signal { reach: Reach::Steps | Reach::Step(_), .. } => {}
            Instruction::Admit(_) | Instruction::Stop { .. } => {}
            Instruction::Suspend(run) => self.order(run, Order::Suspend),
            Instruction::Resume(run) => self.order(run, Order::Resume),
            Instruction::Finish { run, outcome } => match self.runs.entry(run).or_default().stage {
                Stage::Running => self.order(run, Order::Finish(outcome)),
                Stage::LookingUp(_) | Stage::Cleared => self.clear(run),
            },
            Instruction::Forget(id) => {
                // A run that still has processes stays, so that it is not lost from sight.
                if self.runs.get(&id).is_some_and(|run| matches!(run.stage, Stage::Cleared))
                    && let Some(number) = self.runs.remove(&id).and_then(|run| run.supervisor)
                {
                    self.pool.forget(number, id);
                }
            }
        }
    }

    /// Waits until something happens to a run, and deals with it. Safe to cancel.
    pub async fn follow(&mut self) {
        tokio::select! {
            biased;
            news = self.pool.news() => self.hear(news),
            Some(Ok(looked_up)) = self.look_ups.join_next() => self.launch(looked_up),
        }
    }

    fn look_up(&mut self, launch: Box<Launch>) {
        let (id, uid) = (launch.job.run_id(), launch.job.owner.uid);
        if self.runs.contains_key(&id) {
            return;
        }
        self.runs.insert(id, Run { stage: Stage::LookingUp(Vec::new()), ..Run::default() });
        if let Some(user) = self.users.user(uid).now_or_never() {
            self.launch((launch, user));
        } else {
            let users = self.users.clone();
            self.look_ups.spawn(async move { (launch, users.user(uid).await) });
        }
    }

    fn launch(&mut self, (launch, user): LookedUp) {
        let id = launch.job.run_id();
        let Some(run) = self.runs.get_mut(&id) else { return };
        let Stage::LookingUp(orders) = &mut run.stage else { return };
        tracing::debug!("launching batch job {} for user {}", id.job, launch.job.owner.uid);
        let started = user.map_err(|refusal| Fault::NotLaunched(refusal.to_string().into())).and_then(|user| {
            let started = self.pool.start(self.site.batch_plan(&launch, &user));
            started.map_err(|error| Fault::NodeBroken(format!("cannot start a supervisor: {error}").into()))
        });
        match started {
            Ok(number) => {
                orders.drain(..).for_each(|order| self.pool.send(number, order));
                (run.stage, run.supervisor) = (Stage::Running, Some(number));
            }
            Err(fault) => {
                self.report(unaccounted((id, StepId::Batch), fault, NEVER_RAN));
                self.clear(id);
            }
        }
    }

    fn order(&mut self, id: RunId, order: Order) {
        match self.runs.get_mut(&id) {
            Some(Run { stage: Stage::LookingUp(orders), .. }) => orders.push(order),
            Some(Run { stage: Stage::Running, supervisor: Some(number), .. }) => self.pool.send(*number, order),
            _ => {}
        }
    }

    fn hear(&mut self, News { step, record, last }: News) {
        let node = &self.site.settings.node.name;
        let begun = record.current == Some(step);
        let report = record.ended.into_iter().rfind(|report| (report.run, report.step) == step).or_else(|| {
            let (fault, exit) = match begun {
                true => (Fault::Lost(format!("its supervisor on {node} was killed").into()), KILLED),
                false => (Fault::NodeBroken("a supervisor ended before it could start the job".into()), NEVER_RAN),
            };
            last.then(|| unaccounted(step, fault, exit))
        });
        report.into_iter().for_each(|report| self.report(report));
        if last || !begun {
            self.clear(step.0);
        }
    }

    /// The first report of a step stands.
    fn report(&mut self, report: StepReport) {
        let Some(run) = self.runs.get_mut(&report.run).filter(|run| run.report.is_none()) else { return };
        match &report.fault {
            Some(Fault::NodeBroken(text) | Fault::Lost(text)) => tracing::error!("job {}: {text:?}", report.run.job),
            Some(Fault::NotLaunched(text) | Fault::OutOfMemory(text)) => {
                tracing::info!("job {}: {text:?}", report.run.job)
            }
            None => tracing::debug!("job {} ended with {}", report.run.job, report.exit),
        }
        run.report = Some(report.clone());
        self.unsent.push(Report::StepEnded(Box::new(report)));
    }

    fn clear(&mut self, id: RunId) {
        self.runs.entry(id).or_default().stage = Stage::Cleared;
        self.unsent.push(Report::Cleared(id));
    }
}

/// The report of a step that no supervisor tells of.
fn unaccounted((run, step): (RunId, StepId), fault: Fault, exit: Exit) -> StepReport {
    StepReport { run, step, at: SystemTime::now().into(), exit, usage: Usage::default(), fault: Some(fault) }
}

#[cfg(test)]
mod tests;
