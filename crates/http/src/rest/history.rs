//! The operations that read and amend the history of jobs.

use drover_commands::options::Value;
use drover_commands::program::Failure;
use drover_commands::{clusters, dates, job_listing, users};
use drover_json::pack;
use drover_model::Text;
use drover_model::accounts::AssociationId;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::history::Amendment;
use drover_model::step::Exit;
use drover_wire::cells::Rows;
use drover_wire::history::{Amendable, HistoryOrder};
use drover_wire::listing::{HistoryQuery, Subject};
use drover_wire::request::{Reply, Request};

use super::call::{Answered, Call};
use super::fields::Fields;
use super::jobs;
use crate::Fault;

pub fn show(call: &mut Call<'_>) -> Answered {
    call.list(Subject::Runs(HistoryQuery { steps: true, ..job_listing::last_run(&jobs::named(call)?) }))
}

pub fn list(call: &mut Call<'_>) -> Answered {
    let asked = call.query;
    asked.read("cluster", |names| clusters::check(call.client, names))?;
    let filter = JobFilter {
        jobs: asked.read("step", JobRef::parse_list)?.unwrap_or_default(),
        users: asked.read("users", users::uids)?.unwrap_or_default(),
        nodes: asked.read("node", job_listing::node_names)?.unwrap_or_default(),
        names: asked.list("job_name"),
        partitions: asked.list("partition"),
        accounts: asked.list("account"),
        qos: asked.list("qos"),
        reservations: asked.list("reservation"),
        wckeys: asked.list("wckey"),
        ..JobFilter::default()
    };
    let groups = |list: &str| list.split(',').map(users::gid).collect::<Result<Vec<_>, _>>();
    let ids =
        |list: &str| list.split(',').map(|id| id.trim().parse().map(AssociationId)).collect::<Result<Vec<_>, _>>();
    let states = asked.read("state", |list| job_listing::states(&Value::from(std::ffi::OsString::from(list))))?;
    let mut query = HistoryQuery {
        from: asked.read("start_time", dates::parse_past)?,
        until: asked.read("end_time", dates::parse_past)?,
        steps: !asked.has("skip_steps"),
        duplicates: asked.has("show_duplicates"),
        groups: asked.read("groups", groups)?.unwrap_or_default(),
        constraints: asked.list("constraints"),
        reasons: asked.list("reason"),
        associations: asked.read("association", ids)?.unwrap_or_default(),
        flags: asked.settings().into_iter().map(|(_, flag)| flag.into()).collect(),
        filter,
        states,
        ..HistoryQuery::default()
    };
    job_listing::fill_window(&mut query)?;
    call.list(Subject::Runs(query))
}

pub fn amend_one(call: &mut Call<'_>) -> Answered {
    amend(call, vec![jobs::named(call)?], call.body)
}

pub fn amend_many(call: &mut Call<'_>) -> Answered {
    let jobs = call.body.require("job_id_list")?.read(JobRef::parse_list)?;
    amend(call, jobs, &call.body.require("job_rec")?.objects[0])
}

/// As `sacctmgr modify job`. Without `jobs` it would be every job.
fn amend(call: &mut Call<'_>, jobs: Vec<JobRef>, given: &Fields) -> Answered {
    let text = |path| given.get(path).map(|field| Text::from(&*field.text));
    let part = |path| given.read(&format!("derived_exit_code.{path}"), str::parse::<u8>);
    let (code, signal) = (part("return_code")?, part("signal.id")?);
    let change = Amendment {
        comment: text("comment.job"),
        admin_comment: text("comment.administrator"),
        system_comment: text("comment.system"),
        extra: text("extra"),
        wckey: text("wckey"),
        derived_exit: code.or(signal).map(|_| Exit { code: code.unwrap_or(0), signal: signal.unwrap_or(0) }),
    };
    if jobs.is_empty() || change == Amendment::default() {
        return Err(Fault::in_field("the body", "name a job, and give its comment, derived_exit_code, extra or wckey"));
    }
    let order = HistoryOrder::Amend(Amendable { jobs, ..Amendable::default() }, change);
    let Reply::History(labels) = call.client.call(&Request::History(order.into()))? else {
        return Err(Failure::unexpected_reply().into());
    };
    let mut results = Rows::default();
    pack(&mut results, labels.iter().map(|label| &**label));
    call.reply(&[("results", results.packed())], |_, _, _| Ok(()))
}
