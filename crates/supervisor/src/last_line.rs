//! The lines that Drover adds to a job's error output.

use drover_model::StepId;
use drover_model::job::Outcome;
use jiff::ZonedDateTime;

use crate::protocol::Plan;

/// Why the step is being ended; `None` for outcomes that are the job's own doing.
pub fn for_outcome(plan: &Plan, outcome: Outcome) -> Option<String> {
    let cause = match outcome {
        Outcome::Completed | Outcome::Failed => return None,
        Outcome::Cancelled => "DUE to SIGNAL Terminated",
        Outcome::Timeout => "DUE TO TIME LIMIT",
        Outcome::Deadline => "DUE TO DEADLINE",
        Outcome::NodeFail | Outcome::BootFail => "DUE TO NODE FAILURE",
        Outcome::Preempted => "DUE TO PREEMPTION",
        Outcome::OutOfMemory => "DUE TO MEMORY LIMIT",
        Outcome::Requeued => "DUE TO JOB REQUEUE",
    };
    let what = match plan.step {
        StepId::Batch => format!("JOB {}", plan.run.job),
        step => format!("STEP {}.{step}", plan.run.job),
    };
    let now = ZonedDateTime::now();
    let at = now.strftime("%Y-%m-%dT%H:%M:%S");
    Some(stamped(&now, &format!("*** {what} ON {} CANCELLED AT {at} {cause} ***", plan.node)))
}

pub fn error(text: &str) -> String {
    stamped(&ZonedDateTime::now(), text)
}

fn stamped(now: &ZonedDateTime, text: &str) -> String {
    format!("[{}] error: {text}\n", now.strftime("%Y-%m-%dT%H:%M:%S%.3f"))
}
