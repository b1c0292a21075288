//! Passes submits and updates through `JobSubmitPlugins`, before anything is decided about them.

use std::path::Path;
use std::sync::Arc;

use drover_cluster::State;
use drover_daemon::framed::Writer;
use drover_hooks::lua::{Answer, Call, Cluster, JobCall, Pool, Site};
use drover_model::filter::{JobFilter, JobRef};
use drover_model::hook::SubmitPlugin;
use drover_model::job::Job;
use drover_model::order::{JobAction, JobChange, JobOrder, JobRefusal, Submission};
use drover_model::partition::PartitionState;
use drover_model::spec::{JobSpec, Owner};
use drover_model::{Bytes, Code, JobId, NodeIndex, Refusal, Shared, Text, TimeLimit, Uid};
use drover_wire::request::{Caller, Reply};
use itertools::Itertools;

use crate::controller::Controller;
use crate::listings::Turns;

const SCRIPT: &str = "job_submit.lua";

pub struct Filters {
    workers: Pool,
    /// A user whose jobs make the script hang gets only a few of the workers.
    turns: Turns,
}

impl Filters {
    pub fn new(conf: &Path) -> Filters {
        Filters {
            workers: Pool::new(conf.with_file_name(SCRIPT), &["slurm_job_submit", "slurm_job_modify"]),
            turns: Turns::default(),
        }
    }
}

fn limit_required() -> Refusal {
    Code::BadTimeLimit.because("this cluster takes no job without a limit")
}

impl Controller {
    /// What the script says to the user goes to `replies`.
    pub async fn filter_submit(
        &self,
        caller: &Caller,
        submission: &mut Submission,
        replies: &mut Writer,
    ) -> Result<(), Refusal> {
        let config = self.view().config().clone();
        if submission.unfiltered && !config.hooks.cli_filters.plugins.is_empty() {
            return Err(Code::Unfiltered.because("run the command again"));
        }
        for plugin in &config.hooks.submit_plugins {
            let owner = self.owner(caller, submission).await?;
            if owner.uid != caller.uid && caller.uid != Uid::ROOT {
                return Err(Code::Denied.because("only root may submit with --uid"));
            }
            let mut followers = std::mem::take(&mut submission.followers);
            let mut notices = self.apply_plugin(*plugin, submission, &owner, caller.uid).await?;
            for follower in &mut followers {
                notices.extend(self.apply_plugin(*plugin, follower, &owner, caller.uid).await?);
            }
            submission.followers = followers;
            notices.into_iter().filter(|_| !submission.quiet).for_each(|notice| replies.push(&Reply::Notice(notice)));
        }
        Ok(())
    }

    async fn apply_plugin(
        &self,
        plugin: SubmitPlugin,
        job: &mut Submission,
        owner: &Shared<Owner>,
        by: Uid,
    ) -> Result<Vec<Text>, Refusal> {
        let demand = &job.spec.demand;
        match plugin {
            SubmitPlugin::RequireTimeLimit => match demand.time_limit {
                None => return Err(Code::NoTimeLimit.because("give one with --time")),
                Some(TimeLimit::Unlimited) => return Err(limit_required()),
                Some(TimeLimit::Minutes(_)) => {}
            },
            SubmitPlugin::AllPartitions if demand.partitions.is_empty() => {
                job.spec.edit().demand.edit().partitions = open_partitions(&self.view(), owner, by);
            }
            SubmitPlugin::AllPartitions => {}
            SubmitPlugin::Lua => {
                let answer = self.ask_script(job.clone(), owner.clone(), by, None).await?;
                if let Some(changed) = answer.submission {
                    *job = Submission { granted: Some(granted(&job.spec, &changed.spec).into()), ..changed };
                }
                return Ok(answer.notices);
            }
        }
        Ok(Vec::new())
    }

    /// As in Slurm, the script sees a hold and a release as changes of priority.
    pub async fn filter_and_order(
        &self,
        by: Uid,
        ticket: Option<drover_cluster::Ticket>,
        order: JobOrder,
        replies: &mut Writer,
    ) -> Result<Vec<JobRefusal>, Refusal> {
        let runs = |plugin| self.view().config().hooks.submit_plugins.contains(&plugin);
        if let JobAction::Update(changes) = &order.action
            && changes.contains(&JobChange::TimeLimit(TimeLimit::Unlimited))
            && runs(SubmitPlugin::RequireTimeLimit)
        {
            let named = targets(&self.view(), &order.filter, by).into_iter();
            return Ok(named.map(|(job, _)| JobRefusal { job, refusal: limit_required() }).collect());
        }
        let scripted = runs(SubmitPlugin::Lua);
        let changes = match &order.action {
            JobAction::Update(changes) if scripted => changes.clone(),
            JobAction::Hold { .. } if scripted => vec![JobChange::Priority(0)],
            JobAction::Release if scripted => vec![JobChange::Priority(u32::MAX)],
            _ => return self.order_jobs(by, ticket, order.into()).await,
        };
        let mut refused = Vec::new();
        for (name, job) in targets(&self.view(), &order.filter, by) {
            let one = |action| {
                Arc::new(JobOrder { filter: JobFilter { jobs: vec![name.clone()], ..order.filter.clone() }, action })
            };
            // Each job's changes are a decision of their own, and so need a ticket of their own.
            let part = {
                let salt = drover_model::Digest::of(name.to_string().as_bytes()).0;
                ticket.map(|(uid, nonce)| {
                    (uid, salt.iter().take(8).fold(nonce, |nonce, &byte| nonce.rotate_left(8) ^ u64::from(byte)))
                })
            };
            let answer = match job {
                Some(job) => {
                    self.ask_script(State::sketch(&changes), job.owner.clone(), by, Some((job, changes.clone()))).await
                }
                None => Ok(Answer::default()),
            };
            let Ok(answer) = answer.map_err(|refusal| refused.push(JobRefusal { job: name.clone(), refusal })) else {
                continue;
            };
            answer.notices.into_iter().for_each(|notice| replies.push(&Reply::Notice(notice)));
            let Some(edited) = answer.changes.filter(|_| matches!(order.action, JobAction::Update(_))) else {
                refused.extend(self.order_jobs(by, part, one(order.action.clone())).await?);
                continue;
            };
            // The script speaks for the admins where it sets their comment.
            let (admins, own) = edited.into_iter().partition::<Vec<_>, _>(|change| {
                matches!(change, JobChange::AdminComment(_)) && !changes.contains(change)
            });
            let before = refused.len();
            for (by, ticket, changes) in [(by, part, own), (Uid::ROOT, None, admins)] {
                if !changes.is_empty() && refused.len() == before {
                    refused.extend(self.order_jobs(by, ticket, one(JobAction::Update(changes))).await?);
                }
            }
        }
        Ok(refused)
    }

    async fn ask_script(
        &self,
        asked: Submission,
        owner: Shared<Owner>,
        by: Uid,
        update: Option<(Shared<Job>, Vec<JobChange>)>,
    ) -> Result<Answer, Refusal> {
        let _turn = self.filters.turns.take(by).await;
        let view = View(self.view(), Some(self));
        let call = Call::Job(JobCall { asked, owner, by, by_operator: view.0.is_operator(by), update }.into());
        let answer = self.filters.workers.call(call, &view).await;
        let answer = answer.map_err(|failure| {
            Code::Script.because(format!("Lua function execution failed: {failure}; tell an admin"))
        })?;
        match &answer.refusal {
            None => Ok(answer),
            Some(words) if answer.notices.is_empty() && words.contains(SCRIPT) => Err(Code::Script.because(words)),
            Some(words) if answer.notices.is_empty() => {
                Err(Code::Script.because(format!("{words}: {SCRIPT} gave no reason")))
            }
            Some(words) => Err(Code::Script.because(format!("{words}: {}", answer.notices.iter().join("\n")))),
        }
    }
}

/// What the script changed of the values that only an operator may set.
fn granted(asked: &JobSpec, changed: &JobSpec) -> JobSpec {
    fn if_changed<T: PartialEq + Clone + Default>(asked: &T, changed: &T) -> T {
        if asked == changed { T::default() } else { changed.clone() }
    }
    let mut granted = JobSpec::default();
    granted.demand.edit().nice = if_changed(&asked.demand.nice, &changed.demand.nice);
    granted.demand.edit().priority = if_changed(&asked.demand.priority, &changed.demand.priority);
    granted.demand.edit().site_factor = if_changed(&asked.demand.site_factor, &changed.demand.site_factor);
    granted.labels.edit().admin_comment = if_changed(&asked.labels.admin_comment, &changed.labels.admin_comment);
    granted
}

/// Each with the record that the script is shown. One without goes on to be refused, or is a step.
fn targets(state: &State, filter: &JobFilter, by: Uid) -> Vec<(JobRef, Option<Shared<Job>>)> {
    let theirs = |job: &&Shared<Job>| state.may_order(by, job);
    if filter.jobs.is_empty() {
        let jobs = state.select(filter).map(|picked| picked.job).filter(theirs).filter(|job| !job.is_finished());
        let name = |job: &Job| match &job.array {
            Some(part) => JobRef { tasks: Some(part.tasks.clone()), ..part.id.into() },
            None => job.id.into(),
        };
        return jobs.map(|job| (name(job), Some(job.clone()))).collect();
    }
    let record = |name: &JobRef| {
        state.resolve(name).iter().map(|picked| picked.job).filter(theirs).min_by_key(|job| job.is_finished()).cloned()
    };
    filter.jobs.iter().map(|name| (name.clone(), record(name).filter(|_| name.step.is_none()))).collect()
}

fn open_partitions(state: &State, owner: &Owner, by: Uid) -> Vec<Text> {
    let takes_jobs = |state| matches!(state, PartitionState::Up | PartitionState::Down);
    let open =
        state.partitions().iter().filter(|it| takes_jobs(it.state) && (state.is_operator(by) || it.is_open_to(owner)));
    open.map(|partition| partition.name.clone()).collect()
}

/// With the controller, for the script whose last good version is kept in the state.
pub struct View<'a>(pub Arc<State>, pub Option<&'a Controller>);

impl Cluster for View<'_> {
    fn kept(&self) -> Option<Bytes> {
        self.1.and(self.0.submit_script()).cloned()
    }

    fn keep(&self, source: &Bytes) {
        let source = source.clone();
        self.1.inspect(|controller| controller.tell(|decision| decision.keep_submit_script(source)));
    }

    fn revision(&self) -> u64 {
        self.0.revisions().layout
    }

    fn site(&self) -> Site {
        let state = &self.0;
        let partitions = state.partitions().iter().map(|partition| {
            let members = state.layout().members(&partition.name).into_iter().flat_map(|members| members.ones());
            let cpus: Vec<_> = members
                .filter_map(|place| state.node(NodeIndex(place as u32)))
                .map(|node| node.config.kind.hardware.cpus)
                .collect();
            (partition.clone(), cpus.len() as u32, cpus.iter().sum())
        });
        let reservations =
            state.reservations().iter().map(|it| (it.clone(), state.layout().host_list(it.nodes.keys().copied())));
        let cluster = state.config().cluster_name.clone();
        Site { cluster, partitions: partitions.collect(), reservations: reservations.collect() }
    }

    fn jobs(&self, from: JobId, most: u32) -> Vec<Shared<Job>> {
        self.0.jobs().range(from..).take(most as usize).map(|(_, job)| job.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_factor_is_granted_only_if_the_script_set_it() {
        let mut favoured = JobSpec::default();
        favoured.demand.edit().site_factor = Some(7);
        assert_eq!(granted(&JobSpec::default(), &favoured).demand.site_factor, Some(7));
        assert_eq!(granted(&favoured, &favoured).demand.site_factor, None);
    }
}
