//! Grants interactive jobs and steps. A caller that must wait is a parked task, which a commit wakes.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use drover_cluster::{Decision, State};
use drover_daemon::framed::Writer;
use drover_model::allocation::Allocation;
use drover_model::binding::SiteBinding;
use drover_model::filter::JobRef;
use drover_model::job::{Job, Run};
use drover_model::node::Node;
use drover_model::order::Submission;
use drover_model::parallel::{StepKey, StepRequest};
use drover_model::shape::Shape;
use drover_model::step::Step;
use drover_model::{Code, JobId, Refusal, Shared, StepId, Uid, limits};
use drover_wire::interactive::{Address, Call, Grant, StepGrant};
use drover_wire::request::{Caller, Reply};
use itertools::Itertools;
use tokio::sync::mpsc;

use crate::controller::{Controller, lock};

/// Steps that wait for the same resources stand in one line, so that the end of a step is followed by one try for each
/// line and not for each of them.
#[derive(Default)]
pub struct Lines {
    by_wish: Mutex<HashMap<Wish, Weak<Line>>>,
    /// The latest tokens that were withdrawn. A withdrawal has a connection of its own, and may overtake its step.
    withdrawn: Arc<Withdrawn>,
}

type Withdrawn = Mutex<VecDeque<(Uid, u64)>>;

/// A token matters only until the controller sees that the step's own connection has ended.
const WITHDRAWALS_KEPT: usize = 1024;

/// The job, and the shape, `exact` and `relative` of the step.
type Wish = (JobId, Shape, bool, u32);
type Line = tokio::sync::Mutex<()>;

impl Lines {
    fn of(&self, job: JobId, step: &StepRequest) -> Arc<Line> {
        let mut lines = lock(&self.by_wish);
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let known = lines.entry((job, step.shape.clone(), step.exact, step.relative)).or_default();
        let line = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&line);
        line
    }
}

impl Controller {
    pub async fn interact(
        self: &Arc<Self>,
        caller: &Caller,
        call: Call,
        replies: &mut Writer,
    ) -> Result<Reply, Refusal> {
        let by = caller.uid;
        match call {
            Call::Allocate { submission, steps, immediate } => {
                self.allocate(caller, submission.into(), steps, immediate).await
            }
            Call::AwaitStart { job, steps } => {
                let components: Vec<_> = self.view().components(job).map(|job| job.id).collect();
                for id in components {
                    self.hold_until(id, by, |job| (!keeps_waiting(job)).then_some(())).await?;
                }
                let key = new_key()?;
                self.decide(move |decision| hand_over(decision, job, &steps, key, by)).await.map(granted)
            }
            Call::Hold(job) => self.hold(job, by, replies).await,
            Call::Relinquish(job, exit) => {
                self.decide(move |decision| decision.relinquish(job, exit, by)).await.map(|()| Reply::Done)
            }
            Call::Gone(job) => {
                let why = format!("its salloc or srun, pid {} on {}, died", caller.pid, caller.host);
                self.decide(move |decision| {
                    decision.require_owner(decision.job(job).ok_or(Code::UnknownJob)?, by)?;
                    decision.abandon(job, &why);
                    Ok(Reply::Done)
                })
                .await
            }
            Call::Start { parts, wait: false } => self.start_step(parts.into(), by).await.map(granted),
            Call::Start { parts, wait: true } => self.start_step_in_turn(parts.into(), by).await.map(granted),
            Call::Withdraw(parts) => self.withdraw(parts, by).await.map(|()| Reply::Done),
            Call::StartOrQueue(request) => {
                let key = self.disk.room().and_then(|()| new_key())?;
                let withdrawn = self.lines.withdrawn.clone();
                self.decide(move |decision| {
                    check_wanted(&withdrawn, &request, by)?;
                    let step = decision.start_or_queue(&request, key, by)?;
                    Ok(granted(grant(decision, [step.0].into_iter(), &[step])))
                })
                .await
            }
            Call::Transfer { job, nodes } => {
                let key = new_key()?;
                self.decide(move |decision| {
                    let (job, step) = decision.start_transfer(&job, nodes.as_deref(), key, by)?;
                    let (nodes, binding) = (addresses(decision, &step), SiteBinding::Off);
                    let pass = StepGrant { job, nodes, step: step.into(), key: Some(key), binding, rank_order: None };
                    Ok(granted(Grant { steps: vec![pass], ..grant(decision, [job].into_iter(), &[]) }))
                })
                .await
            }
            Call::Find(name) => find(&self.view(), &name, by).map(granted),
            Call::WhyEnded(job) => why_ended(&self.view(), job, by),
        }
    }

    /// The submit, the start and the step share one commit.
    async fn allocate(
        self: &Arc<Self>,
        caller: &Caller,
        submission: Arc<Submission>,
        steps: Vec<StepRequest>,
        immediate: bool,
    ) -> Result<Reply, Refusal> {
        let (controller, by, key, steps) = (self.clone(), caller.uid, new_key()?, Arc::<[_]>::from(steps));
        let (sender, mut outcome) = mpsc::unbounded_channel();
        let follow_up = move |id| {
            let (sender, steps) = (sender.clone(), steps.clone());
            controller.after_scheduling(Box::new(move |decision| {
                let outcome = match decision.job(id) {
                    Some(job) if job.is_pending() && immediate => Err(decision.withdraw(id)),
                    _ if decision.components(id).any(|job| keeps_waiting(job)) => Ok(None),
                    _ => hand_over(decision, id, &steps, key, by).map(Some),
                };
                Some(Box::new(move || _ = sender.send(outcome)))
            }));
        };
        let accepted = self.submit_and(caller, submission, follow_up).await?;
        let grant = outcome.recv().await.ok_or_else(|| Code::Unreachable.because("the controller is stopping"))??;
        Ok(grant.map_or(Reply::Accepted(accepted), granted))
    }

    async fn start_step(&self, parts: Arc<[StepRequest]>, by: Uid) -> Result<Grant, Refusal> {
        self.disk.room()?;
        let (key, withdrawn) = (new_key()?, self.lines.withdrawn.clone());
        self.decide(move |decision| {
            parts.first().map_or(Ok(()), |part| check_wanted(&withdrawn, part, by))?;
            let started = decision.start_parts(&parts, key, by)?;
            Ok(grant(decision, started.iter().map(|(job, _)| *job).collect::<BTreeSet<_>>().into_iter(), &started))
        })
        .await
    }

    async fn withdraw(&self, parts: Vec<(JobRef, u64)>, by: Uid) -> Result<(), Refusal> {
        if parts.len() > limits::COMPONENTS as usize {
            return Err(Code::BadRequest.because(format!("a step has at most {} components", limits::COMPONENTS)));
        }
        let withdrawn = self.lines.withdrawn.clone();
        self.decide(move |decision| {
            let mut withdrawn = lock(&withdrawn);
            withdrawn.truncate(WITHDRAWALS_KEPT - 1);
            parts.first().into_iter().for_each(|&(_, token)| withdrawn.push_front((by, token)));
            parts.iter().for_each(|(job, token)| decision.withdraw_step(job, *token, by));
            Ok(())
        })
        .await
    }

    async fn start_step_in_turn(&self, parts: Arc<[StepRequest]>, by: Uid) -> Result<Grant, Refusal> {
        let first = parts.first().ok_or(Code::BadRequest)?;
        let line = self.lines.of(self.view().running_job(&first.job, by)?.id, first);
        let _turn = if first.origin.overlap { None } else { Some(line.lock().await) };
        loop {
            // Subscribed before the try, since a step may end between the try and its answer.
            let news_of =
                |part: &StepRequest| Ok(Box::pin(self.waiters.news_of(self.view().running_job(&part.job, by)?.id)));
            let news = parts.iter().map(news_of).collect::<Result<Vec<_>, Refusal>>()?;
            match self.start_step(parts.clone(), by).await {
                Err(Refusal { code: Code::NodesBusy | Code::JobSuspended, .. }) => {
                    futures_util::future::select_all(news).await;
                }
                outcome => return outcome,
            }
        }
    }
}

fn check_wanted(withdrawn: &Withdrawn, step: &StepRequest, by: Uid) -> Result<(), Refusal> {
    if lock(withdrawn).contains(&(by, step.token)) {
        return Err(Code::JobDone.because("the step was withdrawn"));
    }
    Ok(())
}

fn keeps_waiting(job: &Job) -> bool {
    !job.is_ready() && job.end.is_none()
}

fn granted(grant: Grant) -> Reply {
    Reply::Granted(Box::new(grant))
}

fn new_key() -> Result<StepKey, Refusal> {
    let mut key = StepKey::default();
    aws_lc_rs::rand::fill(&mut key.0).map_err(|_| Code::QueueFull.because("the system gives no random bytes"))?;
    Ok(key)
}

fn hand_over(
    decision: &mut Decision,
    id: JobId,
    steps: &[StepRequest],
    key: StepKey,
    by: Uid,
) -> Result<Grant, Refusal> {
    let started = decision.hand_over(id, steps, key, by)?;
    Ok(grant(decision, decision.components(id).map(|job| job.id), &started))
}

fn why_ended(state: &State, id: JobId, by: Uid) -> Result<Reply, Refusal> {
    state.require_owner(state.job(id).ok_or(Code::UnknownJob)?, by)?;
    let cause = state.components(id).find_map(|job| job.end.as_ref()?.detail.as_ref());
    cause.map_or(Ok(Reply::Done), |cause| Err(Code::JobDone.because(cause.to_string())))
}

fn find(state: &State, name: &JobRef, by: Uid) -> Result<Grant, Refusal> {
    let job = state.running_job(name, by)?;
    let batch = job.run.iter().filter_map(|run| run.steps.get(&StepId::Batch));
    let running = job.run.iter().flat_map(|run| run.running_steps()).chain(batch);
    let named = running.filter(|step| step.end.is_none() && name.step.is_none_or(|id| id == step.id));
    let steps: Vec<_> = named.map(|step| (job.id, step.id)).collect();
    if steps.is_empty() && name.step.is_some() {
        return Err(Code::UnknownJob.because(format!("no step {name} is running")));
    }
    let mut found = grant(state, [job.id].into_iter(), &steps);
    for batch in found.steps.iter_mut().filter(|granted| granted.step.id == StepId::Batch) {
        let node = job.allocation().and_then(|given| state.node(given.batch_node()?));
        batch.key = node.and_then(|node| node.report.as_ref()?.secret).map(|secret| job.batch_key(&secret));
    }
    Ok(found)
}

fn grant(state: &State, jobs: impl Iterator<Item = JobId>, steps: &[(JobId, StepId)]) -> Grant {
    let outline = |id| {
        let job = state.job(id)?;
        let run = Run { steps: Default::default(), underway: Vec::new(), ..job.run.as_deref()?.clone() };
        Some(Job { dependency: job.dependency.clone(), ..job.outline(run) })
    };
    let step = |&(job, id): &(JobId, StepId)| {
        let step: &Shared<Step> = state.job(job)?.run.as_ref()?.steps.get(&id)?;
        let given = state.job(job)?.allocation()?;
        let partition = (step.shares.len() > 1).then(|| state.partition(&given.partition)).flatten();
        Some(StepGrant {
            job,
            step: step.clone(),
            nodes: addresses(state, step),
            key: step.underway().map(|underway| underway.key),
            binding: binding(state, given),
            rank_order: partition.and_then(|partition| state.layout().rank_order(partition, &step.shares)),
        })
    };
    Grant {
        cluster: state.config().cluster_name.clone(),
        settings: state.config().steps.clone(),
        append: state.config().agents.append,
        mpi: state.config().agents.mpi,
        jobs: jobs.filter_map(outline).collect(),
        steps: steps.iter().filter_map(step).collect(),
    }
}

/// What those of a job's nodes that have one agree on, else what its partition says.
fn binding(state: &State, given: &Allocation) -> SiteBinding {
    let own = given.shares.iter().filter_map(|share| state.node(share.node)).map(|node| node.config.kind.binding);
    let agreed = own.filter(|&own| own != SiteBinding::Off).all_equal_value().ok();
    agreed.or_else(|| Some(state.partition(&given.partition)?.binding)).unwrap_or_default()
}

fn addresses(state: &State, step: &Step) -> Vec<Address> {
    let nodes = step.shares.iter().filter_map(|share| state.node(share.node));
    let port = |node: &Node| node.report.as_ref().and_then(|report| report.port).unwrap_or(state.config().agents.port);
    nodes.map(|node| Address { host: node.config.address().clone(), port: port(node) }).collect()
}
