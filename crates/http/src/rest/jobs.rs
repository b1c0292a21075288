//! The operations that read the queue.

use drover_commands::describe::queue_query;
use drover_commands::json;
use drover_commands::rows::Answer;
use drover_model::filter::JobRef;
use drover_model::{Code, JobId};
use drover_wire::cells::Value;
use drover_wire::listing::{QueueQuery, Subject};

use super::call::{Answered, Call};
use crate::Fault;

/// The job that the path names.
pub fn named(call: &Call<'_>) -> Result<JobRef, Fault> {
    JobRef::parse(&call.asked.name).map_err(|bad| Fault::in_field("job_id", bad))
}

pub fn list(call: &mut Call<'_>) -> Answered {
    if call.is_unchanged()? {
        call.warnings.push(("No job changes since update_time".into(), "update_time".into()));
        return call.done();
    }
    call.list(Subject::Jobs(queue_query(None)))
}

pub fn show(call: &mut Call<'_>) -> Answered {
    call.show(Subject::Jobs(queue_query(Some(&named(call)?))), Code::UnknownJob)
}

pub fn states(call: &mut Call<'_>) -> Answered {
    let mut query = QueueQuery { each_task: true, ..queue_query(None) };
    query.filter.jobs = call.query.read("job_id", JobRef::parse_list)?.unwrap_or_default();
    // One unknown job is an error and several are not. Here it is only left out, so add an id that no job has.
    if query.filter.jobs.len() == 1 {
        query.filter.jobs.push(JobId(0).into());
    }
    call.list(Subject::Jobs(query))
}

/// What a job has on each of its nodes.
pub fn resources(call: &mut Call<'_>) -> Answered {
    let listing = json::listing(Subject::Jobs(queue_query(Some(&named(call)?))), true);
    let mut layout = None;
    Answer::to(json::with_fields(listing, ["Layouts"]), call.client)?.each_row(|row| {
        if let [Value::Text(packed)] = row {
            layout.get_or_insert_with(|| packed.to_vec());
        }
        Ok(())
    })?;
    let layout = layout.ok_or_else(|| Code::JobPending.because("it has no resources yet"))?;
    call.reply(&[("nodes", Value::Text(&layout))], |_, _, _| Ok(()))
}
