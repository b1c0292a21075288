//! Which messages a job's owner asked for, and their subjects.

use drover_model::Shared;
use drover_model::job::{Job, Outcome};
use drover_model::spec::MailEvent;
use drover_model::step::Exit;

use super::Decision;
use crate::{Effect, Mail};

impl Decision<'_> {
    /// `MailEvent::End` stands for any end, and becomes a failure notice where that was asked for.
    pub(super) fn mail(&mut self, job: &Shared<Job>, event: MailEvent) {
        if job.spec.policy.mail.is_empty() {
            return;
        }
        let Some((occasion, subject)) = self.subject(job, event) else { return };
        let user = job.spec.policy.mail_user.as_ref().unwrap_or(&job.owner.user);
        let recipient = match &self.config.controller.mail_domain {
            Some(domain) if !user.contains('@') => format!("{user}@{domain}").into(),
            _ => user.clone(),
        };
        // A line break in a subject would start a header of the user's choosing.
        let subject = subject.replace(char::is_control, " ");
        self.effect(Effect::Mail(Box::new(Mail { recipient, subject, occasion, job: job.clone() })));
    }

    fn subject(&self, job: &Job, event: MailEvent) -> Option<(&'static str, String)> {
        let wanted = |event| job.spec.policy.mail.contains(&event);
        let summary = job.array.as_ref().filter(|_| !wanted(MailEvent::ArrayTasks));
        let tally = summary.and_then(|part| self.array(part.id));
        let result = match tally {
            Some(tally) => tally.result(),
            None => job.end.as_ref().map(|end| (end.outcome, job.exit)),
        };
        let failed = result.is_some_and(|(outcome, _)| outcome != Outcome::Completed);
        let event = if event == MailEvent::End && failed && wanted(MailEvent::Fail) { MailEvent::Fail } else { event };
        let occasion = occasion(event).filter(|_| wanted(event))?;

        let (id, name, run_time) = (job.id, &job.spec.name, job.elapsed(self.now));
        let state = |outcome| drover_model::job::JobState::Ended(outcome).name();
        let status = |exit: Exit| exit.code.max(exit.signal);
        let facts = match (event, tally) {
            (MailEvent::Begin, Some(tally)) => (tally.running == 1 && tally.finished.is_empty()).then(String::new)?,
            (MailEvent::Begin, None) => format!(", Queued time {}", self.now.since(job.submitted_at)),
            (MailEvent::End | MailEvent::Fail, Some(tally)) => {
                let (worst, highest) = result?;
                let lowest = tally.finished.keys().map(|&(_, exit)| status(exit)).min()?;
                let alike = tally.finished.keys().all(|&(outcome, _)| outcome == worst);
                format!(", {}, ExitCode [{lowest}-{}]", if alike { state(worst) } else { "Mixed" }, status(highest))
            }
            (MailEvent::End | MailEvent::Fail, None) => {
                let (outcome, exit) = result?;
                format!(", Run time {run_time}, {}, ExitCode {}", state(outcome), exit.code)
            }
            (MailEvent::InvalidDependency, _) => String::new(),
            _ => format!(", Run time {run_time}"),
        };
        let who = match &job.array {
            Some(part) if summary.is_some() => format!("Array Summary Job_id={0}_* ({0})", part.id),
            Some(_) => format!("Array Task Job_id={} ({id})", job.label()),
            None => format!("Job_id={id}"),
        };
        Some((occasion, format!("Slurm {who} Name={name} {occasion}{facts}")))
    }
}

fn occasion(event: MailEvent) -> Option<&'static str> {
    Some(match event {
        MailEvent::InvalidDependency => "Invalid dependency",
        MailEvent::Begin => "Began",
        MailEvent::End => "Ended",
        MailEvent::Fail => "Failed",
        MailEvent::Requeue => "Requeued",
        MailEvent::TimeLimit => "Reached time limit",
        MailEvent::TimeLimit90 => "Reached 90% of time limit",
        MailEvent::TimeLimit80 => "Reached 80% of time limit",
        MailEvent::TimeLimit50 => "Reached 50% of time limit",
        MailEvent::StageOut | MailEvent::ArrayTasks => return None,
    })
}
