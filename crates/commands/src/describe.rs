//! Jobs and steps as `Key=Value` paragraphs, for `scontrol show job` and `scontrol show step`.

use std::io::Write;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::{Code, Refusal};
use drover_wire::client::Client;
use drover_wire::listing::{Listing, QueueQuery, SortKey, Style, Subject};

use crate::form::{Detail, Form};
use crate::job_listing;
use crate::program::Failure;
use crate::rows::Answer;

const JOB: &str = "JobId={JobID}< ArrayJobId={ArrayID}>\
    < ArrayTaskId={ArrayTaskID}>\
    < ArrayTaskThrottle={ArrayTaskThrottle}>\
    < HetJobId={HetJobID}>\
    < HetJobOffset={HetJobOffset}> JobName={Name}\
    <\n   HetJobIdSet={HetJobIDSet}>\
    <+\n   SLUID={SLUID}>\n   \
    UserId={UserAndID} GroupId={GroupAndID} MCS_label={MCSLabel|N/A}\n   \
    Priority={PriorityLong} Nice={Nice} Account={Account} QOS={QOS}\n   \
    JobState={State} Reason={Reason} Dependency={Dependency}\n   \
    Requeue={Requeue} Restarts={RestartCnt} BatchFlag={BatchFlag} Reboot={Reboot} ExitCode={exit_code}\
    <+\n   DerivedExitCode={DerivedEC}>\n   \
    RunTime={TimeUsed} TimeLimit={TimeLimit} TimeMin={MinTime|N/A}\n   \
    SubmitTime={SubmitTime} EligibleTime={EligibleTime}\n   \
    AccrueTime={AccrueTime}\
    <\n   ResizeTime={ResizeTime}>\n   \
    StartTime={StartTime} EndTime={EndTime|Unknown} Deadline={Deadline|N/A}\
    <\n   PreemptEligibleTime={PreemptEligibleTime} PreemptTime={PreemptTime|None}>\n   \
    <CronJob=Yes CrontabSpec=\"{CrontabSpec}\"\n   >\
    SuspendTime={SuspendTime|None} SecsPreSuspend={SecsPreSuspend} LastSchedEval={LastSchedEval} \
    Scheduler={Scheduler}\n   \
    Partition={Partition} AllocNode:Sid={AllocNode:Sid}\n   \
    ReqNodeList={ReqNodes} ExcNodeList={ExcNodes}\n   \
    NodeList={NodeList|}< SchedNodeList={SchedNodes}>\
    <\n   BatchHost={BatchHost}>\
    < BatchFeatures={BatchFeatures}>\n   \
    NumNodes={NodeRange} NumCPUs={NumCPUs} NumTasks={NumTasks} CPUs/Task={cpus-per-task} ReqB:S:C:T={ReqB:S:C:T}\n   \
    ReqTRES={ReqTRES}\n   \
    AllocTRES={AllocTRES}\n   \
    Socks/Node={Sockets|*} NtasksPerN:B:S:C={NtasksPerN:B:S:C} CoreSpec={CoreSpec|*}< ThreadSpec={ThreadSpec}>\
    <+\n   JOB_GRES={JOB_GRES}>\
    <+\n     {Shares;}>\n   \
    MinCPUsNode={MinCPUs}< MinMemoryNode={MinMemoryNode}>\
    < MinMemoryCPU={MinMemoryCPU}>\
    < MinMemoryTRES={MinMemoryTRES}> MinTmpDiskNode={MinTmpDisk}\n   \
    Features={Feature} DelayBoot={DelayBoot}\
    <\n   Prefer={Prefer}>\
    <\n   Reservation={Reservation}>\n   \
    OverSubscribe={OverSubscribe} Exclusive={Exclusive} Contiguous={Contiguous} \
    Licenses={Licenses} LicensesAlloc={LicensesAlloc} Network={Network}\n   \
    Command={Command}\n   \
    SubmitLine={SubmitLine}\n   \
    WorkDir={WorkDir}\
    <\n   AdminComment={admin_comment}>\
    <\n   SystemComment={system_comment}>\
    <\n   Comment={Comment}>\
    <\n   Extra={Extra}>\n   \
    StdErr={StdErr|}\
    <\n   StdIn={StdIn}>\
    <\n   StdOut={StdOut}>\
    <\n   SegmentSize={SegmentSize}>\
    <\n   Switches={Switches}>\
    <\n   GresEnforceBind={GresEnforceBind}>\
    <\n   KillOnInvalidDependent={KillOnInvalidDependent}>\
    <\n   SpreadJob={SpreadJob}>\
    <\n   CpusPerTres={cpus-per-tres}>\
    <\n   MemPerTres={mem-per-tres}>\
    <\n   TresPerJob={tres-per-job}>\
    <\n   TresPerNode={tres-per-node}>\
    <\n   TresPerSocket={tres-per-socket}>\
    <\n   TresPerTask={tres-per-task}>\
    <\n   MailUser={MailUser}>\
    < MailType={MailType}>\n";

const STEP: &str = "StepId={QueueLabel} UserId={UserID} StartTime={StartTime} TimeLimit={TimeLimit}\n   \
    State={Outcome} Partition={JobPartition} NodeList={NodeList}\n   \
    Nodes={NNodes} CPUs={AllocCPUS} Tasks={NTasks} Name={Name} Network={Network}\n   \
    TRES={AllocTRES}\n   \
    ResvPorts={ResvPort}\n   \
    CPUFreqReq={CPUFreq|Default}\n";

/// Prints one job or array, else every job. One that has left the queue is looked up in history.
pub fn jobs(client: &mut Client, job: Option<&JobRef>, detail: Detail, output: &mut impl Write) -> Result<(), Failure> {
    let form = read(JOB, detail);
    let shown = match (ask(&form, Subject::Jobs(queue_query(job)), client), job) {
        (Err(refusal), Some(_)) if refusal.code == Code::UnknownJob => 0,
        (answer, _) => form.print(answer?, output, |_| ())?,
    };
    match job {
        None if shown == 0 => writeln!(output, "No jobs in the system")?,
        Some(job) if shown == 0 => {
            let past = ask(&form, Subject::Runs(job_listing::last_run(job)), client)?;
            if form.print(past, output, |_| ())? == 0 {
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
    let form = read(STEP, detail);
    match (form.print(ask(&form, Subject::Steps(queue_query(step)), client)?, output, |_| ())?, step) {
        (0, Some(step)) => Err(Failure::plain(format_args!("Job step {step} not found"))),
        (0, None) => Ok(writeln!(output, "No job steps in the system")?),
        _ => Ok(()),
    }
}

/// For one job or all, in any state.
pub fn queue_query(job: Option<&JobRef>) -> QueueQuery {
    let filter = JobFilter { jobs: job.cloned().into_iter().collect(), ..JobFilter::default() };
    QueueQuery { filter, states: Some(job_listing::all_states()), ..QueueQuery::default() }
}

fn read(form: &str, detail: Detail) -> Form {
    Form::read(form, detail, |_| "(null)")
}

fn ask<'a>(form: &Form, subject: Subject, client: &'a mut Client) -> Result<Answer<'a>, Refusal> {
    let style = Style { expand_patterns: true, ..job_listing::style() };
    let sort = vec![SortKey { field: "Label".into(), descending: false }];
    Answer::to(Listing { style, sort, ..form.listing(subject) }, client)
}

#[cfg(test)]
mod tests {
    use drover_report::answer::find;

    use super::*;

    #[test]
    fn the_forms_name_only_fields_that_exist() {
        for key in Form::all_keys(JOB) {
            assert!(find(&drover_report::jobs::FIELDS, &key).is_some(), "{key}");
        }
        for key in Form::all_keys(STEP) {
            assert!(find(&drover_report::steps::FIELDS, &key).is_some(), "{key}");
        }
    }
}
