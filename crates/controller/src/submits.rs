//! Submits and orders on jobs, which need the user directory and history before they can be decided.

use std::sync::Arc;

use drover_cluster::{Decision, State, Ticket};
use drover_model::order::{Accepted, JobAction, JobChange, JobOrder, JobRefusal, Submission};
use drover_model::spec::Owner;
use drover_model::{Code, JobId, Refusal, Shared, Uid};
use drover_wire::request::{Caller, Estimate};

use crate::controller::{Controller, aside, now};

impl Controller {
    pub async fn submit(&self, caller: &Caller, submission: Arc<Submission>) -> Result<Accepted, Refusal> {
        self.submit_and(caller, submission, |_| ()).await
    }

    /// `follow_up` runs within the decision that accepts the job.
    pub async fn submit_and(
        &self,
        caller: &Caller,
        submission: Arc<Submission>,
        follow_up: impl Fn(JobId) + Clone + Send + Sync + 'static,
    ) -> Result<Accepted, Refusal> {
        self.disk.room()?;
        let (owner, by, asked) = (self.owner(caller, &submission).await?, caller.uid, submission.clone());
        let accepted = self.decide_with_past(asked.dependency.as_slice(), move |decision, past| {
            decision.submit(&submission, owner.clone(), by, past).inspect(|accepted| follow_up(accepted.id))
        });
        accepted.await.inspect(
            |accepted| tracing::info!(target: drover_daemon::log::DETAIL, "job {} submitted by uid {by}", accepted.id),
        )
    }

    pub async fn order_jobs(
        &self,
        by: Uid,
        ticket: Option<Ticket>,
        order: Arc<JobOrder>,
    ) -> Result<Vec<JobRefusal>, Refusal> {
        let changes = if let JobAction::Update(changes) = &order.action { changes.as_slice() } else { &[] };
        let dependencies = changes.iter().filter_map(|change| match change {
            JobChange::Dependency(dependency) => Some(dependency.clone()),
            _ => None,
        });
        let dependencies: Vec<_> = dependencies.collect();
        self.decide_with_past(&dependencies, move |decision, past| {
            decision.once(ticket, |it| Ok(it.order_jobs(&order, by, past)))
        })
        .await
    }

    pub async fn estimate(&self, caller: &Caller, submission: Box<Submission>) -> Result<Estimate, Refusal> {
        let (owner, by) = (self.owner(caller, &submission).await?, caller.uid);
        let turn = self.listings.take(by).await;
        let (view, mut past) = (self.view(), Default::default());
        self.recall(&view, submission.dependency.as_slice(), &mut past).await?;
        aside(move || {
            let _turn = turn;
            // The submit is real, on a copy that is thrown away.
            let (mut state, now) = (State::clone(&view), now());
            let id = Decision::new(&mut state, now).submit(&submission, owner, by, &past)?.id;
            let found = drover_scheduler::estimate(&state, id, now)?.into_iter().map(|it| it.shown_to(&state, by));
            let found = state.components(id).zip(found);
            let mut all = found.map(|(job, found)| Estimate {
                id: job.id,
                start: found.start,
                cpus: found.cpus,
                node_list: found.node_list,
                partition: found.partition,
                preempts: found.preempts,
                followers: Vec::new(),
            });
            let leader = all.next().ok_or(Code::UnknownJob)?;
            Ok(Estimate { followers: all.collect(), ..leader })
        })
        .await
    }

    /// Whether the caller may use `--uid` and `--gid` is for the decision to say.
    pub async fn owner(&self, caller: &Caller, submission: &Submission) -> Result<Shared<Owner>, Refusal> {
        let uid = submission.uid.filter(|&uid| uid != caller.uid);
        let user = self.users.user(uid.unwrap_or(caller.uid)).await?;
        let gid = submission.gid.unwrap_or(if uid.is_some() { user.gid } else { caller.gid });
        Ok(Shared::new(Owner {
            uid: user.uid,
            gid,
            user: user.name.clone(),
            group: self.users.group_name(gid).await?,
            groups: user.group_names.clone(),
            submit_host: caller.host.clone(),
        }))
    }
}
