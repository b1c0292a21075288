//! Makes submissions from the pending jobs of `scontrol show job --json`, by way of the options of `sbatch`.

use anyhow::{Context, anyhow, ensure};
use drover_commands::users;
use drover_model::dependency::Dependency;
use drover_model::import::Queued;
use drover_model::order::Submission;
use drover_model::spec::JobKind;
use drover_model::{Bytes, Digest, JobId, Timestamp};
use drover_submit::described;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::json::{given, spelled};
use crate::scripts::Scripts;
use crate::table::{instant, whole};

/// Each option with its member. Where a flag follows, Slurm has a default in the member unless the job has that flag.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str, &str)] = &[
    ("job-name", "/name", ""), ("account", "/account", ""), ("qos", "/qos", ""), ("partition", "/partition", ""),
    ("reservation", "/resv_name", ""), ("comment", "/comment", ""), ("extra", "/extra", ""), ("mcs-label", "/mcs_label", ""),
    ("time", "/time_limit", ""), ("time-min", "/time_minimum", ""), ("nice", "/nice", ""), ("licenses", "/licenses", ""),
    ("input", "/standard_input", ""), ("output", "/standard_output", ""), ("error", "/standard_error", ""),
    ("mail-type", "/mail_type", ""), ("mail-user", "/mail_user", ""), ("network", "/network", ""),
    ("constraint", "/features", ""), ("prefer", "/prefer", ""), ("batch", "/batch_features", ""),
    ("nodelist", "/required_nodes", ""), ("exclude", "/excluded_nodes", ""), ("switches", "/required_switches", ""),
    ("segment", "/segment_size", ""), ("tmp", "/minimum_tmp_disk_per_node", ""), ("mincpus", "/minimum_cpus_per_node", ""),
    ("ntasks", "/tasks", "EXACT_TASK_COUNT_REQUESTED"), ("cpus-per-task", "/cpus_per_task", "EXACT_CPU_COUNT_REQUESTED"),
    ("ntasks-per-node", "/tasks_per_node", ""), ("ntasks-per-socket", "/tasks_per_socket", ""),
    ("ntasks-per-core", "/tasks_per_core", ""), ("ntasks-per-gpu", "/tasks_per_tres", ""),
    ("sockets-per-node", "/sockets_per_node", ""), ("cores-per-socket", "/cores_per_socket", ""),
    ("threads-per-core", "/threads_per_core", ""), ("mem-per-cpu", "/memory_per_cpu", "EXACT_MEMORY_REQUESTED"),
    ("gres", "/tres_per_node", ""), ("tres-per-task", "/tres_per_task", ""),
];

/// Those whose member is a list such as `gres/gpu:2`.
const GPU_OPTIONS: [(&str, &str); 4] = [
    ("gpus", "/tres_per_job"),
    ("gpus-per-socket", "/tres_per_socket"),
    ("cpus-per-gpu", "/cpus_per_tres"),
    ("mem-per-gpu", "/memory_per_tres"),
];

/// Each with a member, and the word in it that asks for the option.
#[rustfmt::skip]
const SWITCHES: &[(&str, &str, &str)] = &[
    ("requeue", "/requeue", "true"), ("no-requeue", "/requeue", "false"), ("contiguous", "/contiguous", "true"),
    ("reboot", "/reboot", "true"), ("exclusive", "/shared", "none"), ("oversubscribe", "/shared", "oversubscribe"),
    ("exclusive=user", "/shared", "user"), ("exclusive=mcs", "/shared", "mcs"), ("exclusive=topo", "/shared", "topo"),
    ("spread-job", "/flags", "SPREAD_JOB"), ("use-min-nodes", "/flags", "PREFER_MINIMUM_NODE_COUNT"),
    ("kill-on-invalid-dep=yes", "/flags", "KILL_INVALID_DEPENDENCY"), ("kill-on-invalid-dep=no", "/flags", "NO_KILL_INVALID_DEPENDENCY"),
];

/// The export has no member for these, so they are taken from the script's directives and from the submit line.
const WRITTEN: &str = "--exclusive --exclusive= --oversubscribe --overcommit --no-kill --signal= --open-mode= --distribution= --hint= --propagate=";

pub enum Waiting {
    /// With why it is held here, if it was not in Slurm.
    Job(Box<Queued>, Option<String>),
    /// A further component of the heterogeneous job with this id.
    Component(JobId, u32, Box<Submission>),
}

pub fn id(job: &Value) -> anyhow::Result<JobId> {
    whole(&spelled(job, "/job_id")).map(JobId).context("job_id")
}

fn has(job: &Value, member: &str, word: &str) -> bool {
    spelled(job, member).split(',').any(|own| own == word)
}

/// `None` if it is not pending.
pub fn waiting(job: &Value, scripts: &Scripts, now: Timestamp) -> anyhow::Result<Option<Waiting>> {
    ensure!(job.get("job_state").is_some(), "it has no job_state; use scontrol show job --json");
    if !has(job, "/job_state", "PENDING") {
        return Ok(None);
    }
    let number = |member| given(job, member).map(|text| whole::<u32>(&text)).transpose().context(member);
    let time = |member| given(job, member).map(|text| instant(&text, &TimeZone::UTC)).transpose().context(member);
    let (id, array, offset) = (id(job)?, number("/array_job_id")?.map(JobId), number("/het_job_offset")?);
    ensure!(job["batch_flag"] != false, "job {id} belongs to an srun or salloc, which cannot follow it");
    ensure!(given(job, "/cron").is_none(), "job {id} is of a crontab; install that here with scrontab");
    let script = match offset {
        Some(_) => Bytes::default(),
        None => scripts
            .script(id)?
            .with_context(|| format!("--scripts has no slurm-{id}.sh; use scontrol write batch_script {id}"))?,
    };
    let words = options(job, &script);
    let made = described::job(JobKind::Batch, &words.iter().map(String::as_str).collect::<Vec<_>>(), None);
    let mut submission = made.map_err(|failure| anyhow!("job {id}: {failure}"))?;
    let submitted_at = time("/submit_time")?.context("it has no submit_time")?;
    let token = Digest::of(format!("{id} {}", submitted_at.0).as_bytes()).0;
    submission.token = token.iter().fold(0, |token, &byte| token << 8 | u64::from(byte));
    let (line, command) = (spelled(job, "/submit_line"), given(job, "/command"));
    let arguments = command.as_ref().map_or(Some(Vec::new()), |path| arguments(&line, path));
    let environment = scripts.environment(id)?;
    let spec = submission.spec.edit();
    (spec.submit_line, spec.command) = (line.as_str().into(), command.map(|path| path.as_str().into()));
    spec.arguments = arguments.iter().flatten().collect();
    spec.labels.edit().wckey = given(job, "/wckey").filter(|name| !name.starts_with('*')).map(Into::into);
    let policy = spec.policy.edit();
    (policy.begin, policy.deadline) = (time("/eligible_time")?.filter(|&at| at > now), time("/deadline")?);
    let (process, folder) = (spec.process.edit(), spelled(job, "/current_working_directory"));
    ensure!(folder.starts_with('/'), "job {id} has no current_working_directory");
    (process.work_dir, process.login_environment) =
        (folder.as_str().into(), environment.is_none() || line.contains("--export=NONE"));
    if let (Some(offset), Some(leader)) = (offset, number("/het_job_id")?) {
        return Ok(Some(Waiting::Component(JobId(leader), offset, submission.into())));
    }
    let (uid, gid) = (users::uid(&spelled(job, "/user_name"))?, users::gid(&spelled(job, "/group_name"))?);
    let is_others = uid != users::me();
    (submission.uid, submission.gid) = (is_others.then_some(uid), is_others.then_some(gid));
    submission.dependency = given(job, "/dependency").map(|text| Dependency::parse(&text)).transpose()?;
    submission.script = Some(script);
    submission.environment =
        Some(environment.unwrap_or_else(|| format!("SLURM_SUBMIT_DIR={folder}\0").as_str().into()));
    let doubt = match arguments.as_deref() {
        Some([] | [_]) => None,
        Some(words) => Some(format!("held, as Slurm exports no quotes; once released, its arguments are {words:?}")),
        None => Some("held, as its submit line does not tell its arguments; once released, it has none".to_owned()),
    };
    let held = job["hold"] == true || has(job, "/priority", "0");
    submission.hints.extend(doubt.as_deref().map(Into::into));
    submission.hold = held || doubt.is_some();
    let (attempt, held_by_admin) =
        (number("/restart_cnt")?.unwrap_or(0), held && !has(job, "/state_reason", "JobHeldUser"));
    Ok(Some(Waiting::Job(Queued { id, attempt, submitted_at, array, held_by_admin, submission }.into(), doubt)))
}

fn options(job: &Value, script: &[u8]) -> Vec<String> {
    let (script, line) = (String::from_utf8_lossy(script), spelled(job, "/submit_line"));
    let opening = script.lines().map(str::trim).take_while(|line| line.is_empty() || line.starts_with('#'));
    let directives = opening.filter_map(|line| line.strip_prefix("#SBATCH")?.split('#').next());
    // What follows the script is the script's own.
    let passed_on = given(job, "/command").and_then(|path| arguments(&line, &path)).map_or(0, |words| words.len());
    let typed = line.rsplitn(passed_on + 1, ' ').last().unwrap_or_default();
    let typed = typed.split(" --wrap").next().unwrap_or_default();
    let written = directives.chain([typed]).flat_map(str::split_whitespace).filter(|word| {
        let opening = word.split_inclusive('=').next();
        WRITTEN.split(' ').any(|option| Some(option) == opening)
    });
    let mut words: Vec<_> = written.map(|word| word.replace(['"', '\''], "")).collect();
    let mut put = |option: &str, value: Option<String>| words.extend(value.map(|value| format!("--{option}={value}")));
    for (option, member, flag) in OPTIONS {
        let is_asked = |value: &String| {
            (flag.is_empty() || has(job, "/flags", flag)) && (value != "UNLIMITED" || *option == "time")
        };
        put(option, given(job, member).filter(is_asked));
    }
    for (option, member) in GPU_OPTIONS {
        put(option, given(job, member).map(|list| list.replace("gres/gpu:", "").replace("gres/gpu=", "")));
    }
    // Here zero is a request too: for all of a node's memory.
    let memory = Some(spelled(job, "/memory_per_node"))
        .filter(|amount| !amount.is_empty() && given(job, "/memory_per_tres").is_none());
    put("mem", memory.filter(|_| has(job, "/flags", "EXACT_MEMORY_REQUESTED")));
    let most = given(job, "/max_nodes").filter(|_| !has(job, "/flags", "JOB_IMPLICIT_MAX_NODES"));
    put("nodes", most.map(|most| format!("{}-{most}", spelled(job, "/node_count"))));
    let tasks =
        given(job, "/array_task_string").or(Some(spelled(job, "/array_task_id")).filter(|task| !task.is_empty()));
    let throttle = given(job, "/array_max_tasks").map(|most| format!("%{most}")).unwrap_or_default();
    put("array", tasks.map(|tasks| format!("{}{throttle}", tasks.split('%').next().unwrap_or_default())));
    words.extend(SWITCHES.iter().filter(|row| has(job, row.1, row.2)).map(|row| format!("--{}", row.0)));
    words
}

/// The words after the script. `None` unless just one word of the line can be the script.
fn arguments<'a>(line: &'a str, script: &str) -> Option<Vec<&'a str>> {
    let words: Vec<_> = line.split(' ').collect();
    let mut places = (1..words.len()).filter(|&place| words[place].rsplit('/').next() == script.rsplit('/').next());
    let place = places.next().filter(|_| places.next().is_none())?;
    Some(words[place + 1..].to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_the_script_are_no_options() {
        let line = "sbatch --no-kill run.sh --exclusive --hint=x";
        let job = serde_json::json!({"command": "/home/ann/run.sh", "submit_line": line});
        assert_eq!(options(&job, b""), ["--no-kill"]);
    }
}
