//! Jobs and steps as `Key=Value` paragraphs, for `scontrol show job` and `scontrol show step`.

use std::io::Write;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::{Code, Refusal};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, QueueQuery, SortKey, Style, Subject};

use crate::job_listing;
use crate::program::Failure;
use crate::rows::{Answer, Speller};

// In a form, a word is `LABEL[=KEY][|UNSET]`, where the field's key is the label unless it is given. `UNSET` is shown
// for no value, and `?` there leaves the pair out. A line that starts with `+` is for `--details`.
const JOB: &str = "\
    JobId=JobID ArrayJobId=ArrayID|? ArrayTaskId=ArrayTaskID|? ArrayTaskThrottle|? HetJobId=HetJobID|? HetJobOffset|? JobName=Name
    HetJobIdSet=HetJobIDSet|?
    +SLUID
    UserId=UserAndID GroupId=GroupAndID MCS_label=MCSLabel|N/A
    Priority=PriorityLong Nice Account QOS
    JobState=State Reason Dependency
    Requeue Restarts=RestartCnt BatchFlag Reboot ExitCode=exit_code
    +DerivedExitCode=DerivedEC
    RunTime=TimeUsed TimeLimit TimeMin=MinTime|N/A
    SubmitTime EligibleTime
    AccrueTime
    StartTime EndTime|Unknown Deadline|N/A
    PreemptEligibleTime|? PreemptTime|?
    SuspendTime|None SecsPreSuspend LastSchedEval Scheduler
    Partition AllocNode:Sid
    ReqNodeList=ReqNodes ExcNodeList=ExcNodes
    NodeList| SchedNodeList=SchedNodes|?
    BatchHost|? BatchFeatures|?
    NumNodes=NodeRange NumCPUs NumTasks CPUs/Task=cpus-per-task ReqB:S:C:T
    ReqTRES
    AllocTRES
    Socks/Node=Sockets|* NtasksPerN:B:S:C CoreSpec|* ThreadSpec|?
    +JOB_GRES|?
    +=Shares|?
    MinCPUsNode=MinCPUs MinMemoryNode|? MinMemoryCPU|? MinMemoryTRES|? MinTmpDiskNode=MinTmpDisk
    Features=Feature DelayBoot
    Prefer|?
    Reservation|?
    OverSubscribe Exclusive Contiguous Licenses LicensesAlloc Network
    Command
    SubmitLine
    WorkDir
    AdminComment=admin_comment|?
    SystemComment=system_comment|?
    Comment|?
    Extra|?
    StdErr|
    StdIn|?
    StdOut|?
    SegmentSize|?
    Switches|?
    GresEnforceBind|? KillOnInvalidDependent|? SpreadJob|?
    CpusPerTres=cpus-per-tres|?
    MemPerTres=mem-per-tres|?
    TresPerJob=tres-per-job|?
    TresPerNode=tres-per-node|?
    TresPerSocket=tres-per-socket|?
    TresPerTask=tres-per-task|?
    MailUser|? MailType|?";

const STEP: &str = "\
    StepId=Label UserId=UserID StartTime TimeLimit
    State=Outcome Partition=JobPartition NodeList
    Nodes=NNodes CPUs=AllocCPUS Tasks=NTasks Name Network
    TRES=AllocTRES
    ResvPorts=ResvPort
    CPUFreqReq=CPUFreq|Default";

/// The options of `scontrol` that bear on what it shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub details: bool,
    pub one_line: bool,
    pub hidden: bool,
}

/// Prints one job or array, else every job. One that has left the queue is looked up in history.
pub fn jobs(client: &mut Client, job: Option<&JobRef>, detail: Detail, output: &mut impl Write) -> Result<(), Failure> {
    let form = Form::read(JOB, detail);
    let shown = match (form.ask(Subject::Jobs(queue_query(job)), client), job) {
        (Err(refusal), Some(_)) if refusal.code == Code::UnknownJob => 0,
        (answer, _) => form.print(answer?, output)?,
    };
    match job {
        None if shown == 0 => writeln!(output, "No jobs in the system")?,
        Some(job) if shown == 0 => {
            let past = form.ask(Subject::Runs(job_listing::last_run(job)), client)?;
            if form.print(past, output)? == 0 {
                let refusal =
                    Code::UnknownJob.because(format_args!("job {job} is neither in the queue nor in history"));
                return Err(Failure::plain(format_args!("slurm_load_jobs error: {refusal}")));
            }
        }
        _ => {}
    }
    Ok(())
}

/// Prints the running steps of one job, or one of them, else those of every job.
pub fn steps(
    client: &mut Client,
    step: Option<&JobRef>,
    detail: Detail,
    output: &mut impl Write,
) -> Result<(), Failure> {
    let form = Form::read(STEP, detail);
    match (form.print(form.ask(Subject::Steps(queue_query(step)), client)?, output)?, step) {
        (0, Some(step)) => Err(Failure::plain(format_args!("Job step {step} not found"))),
        (0, None) => Ok(writeln!(output, "No job steps in the system")?),
        _ => Ok(()),
    }
}

fn queue_query(job: Option<&JobRef>) -> QueueQuery {
    let filter = JobFilter { jobs: job.cloned().into_iter().collect(), ..JobFilter::default() };
    QueueQuery { filter, states: Some(job_listing::all_states()), ..QueueQuery::default() }
}

struct Form {
    pairs: Vec<Pair>,
    detail: Detail,
}

struct Pair {
    line: usize,
    /// Empty for a value that is lines of pairs itself, with `;` between them.
    label: &'static str,
    key: &'static str,
    unset: Option<&'static str>,
}

impl Form {
    fn read(text: &'static str, detail: Detail) -> Form {
        let mut pairs = Vec::new();
        for (line, words) in
            text.lines().map(str::trim).enumerate().filter(|(_, words)| detail.details || !words.starts_with('+'))
        {
            for word in words.trim_start_matches('+').split(' ') {
                let (names, unset) = word.split_once('|').unwrap_or((word, "(null)"));
                let (label, key) = names.split_once('=').unwrap_or((names, names));
                pairs.push(Pair { line, label, key, unset: (unset != "?").then_some(unset) });
            }
        }
        Form { pairs, detail }
    }

    fn ask<'a>(&self, subject: Subject, client: &'a mut Client) -> Result<Answer<'a>, Refusal> {
        let listing = Listing::new(subject, self.pairs.iter().map(|pair| pair.key));
        let style = Style { expand_patterns: true, ..job_listing::style() };
        let sort = vec![SortKey { field: "Label".into(), descending: false }];
        Answer::to(Listing { hidden: self.detail.hidden, style, sort, ..listing }, client)
    }

    /// Returns the number of records.
    fn print(&self, answer: Answer<'_>, output: &mut impl Write) -> Result<u64, Failure> {
        let (line_break, end) = if self.detail.one_line { (" ", "\n") } else { ("\n   ", "\n\n") };
        let mut speller = Speller::new("Unknown");
        answer.each_row(|row| {
            let mut last_line = None;
            for (pair, &value) in self.pairs.iter().zip(row) {
                if value == Value::Unset && pair.unset.is_none() {
                    continue;
                }
                let text = speller.spell(value, pair.unset.unwrap_or_default());
                if pair.label.is_empty() {
                    for line in text.split(|&byte| byte == b';') {
                        output.write_all(&[line_break.as_bytes(), b"  ", line].concat())?;
                    }
                    continue;
                }
                let gap =
                    last_line.replace(pair.line).map_or("", |last| if last == pair.line { " " } else { line_break });
                write!(output, "{gap}{}=", pair.label)?;
                output.write_all(text)?;
            }
            Ok(output.write_all(end.as_bytes())?)
        })
    }
}

#[cfg(test)]
mod tests {
    use drover_report::answer::find;

    use super::*;

    #[test]
    fn the_forms_name_only_fields_that_exist() {
        let detail = Detail { details: true, ..Detail::default() };
        for pair in Form::read(JOB, detail).pairs {
            assert!(find(drover_report::jobs::FIELDS, pair.key).is_some(), "{}", pair.key);
        }
        for pair in Form::read(STEP, detail).pairs {
            assert!(find(drover_report::steps::FIELDS, pair.key).is_some(), "{}", pair.key);
        }
    }
}
