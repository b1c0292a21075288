//! The fields of a step. One that shares a key with a job's field shares its column in `sacct`.

mod usage;

use drover_cluster::State;
use drover_model::allocation::Share;
use drover_model::job::{Job, JobState, Outcome};
use drover_model::shape::Dealing;
use drover_model::step::{Exit, Step, StepEnd, Usage};
use drover_model::{LazyTable, Refusal, Seconds, StepId, Timestamp, lazy_table};
use drover_wire::listing::{Listing, Rows};
use usage::Part::{Figure, Node, Task};
use usage::Statistic::{Least, Mean, Most, Total};
use usage::{BYTES_READ, BYTES_WRITTEN, CPU, DISK_READ, DISK_WRITE, INPUTS, OUTPUTS, PAGES, RESIDENT, VIRTUAL};
pub(crate) use usage::{put_cpu_time, total_micros};

use crate::cell::{Cell, append};
use crate::field::Field;
use crate::jobs::{self, Context, JobRow, Tasks};
use crate::tres::{Order, Tres};
use crate::{Scene, answer};

pub struct StepRow<'a> {
    pub(crate) of: &'a JobRow<'a>,
    pub(crate) step: &'a Step,
}

impl StepRow<'_> {
    fn span(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        self.of.context.cut(Some(self.step.started_at), self.step.end.as_ref().map(|end| end.at))
    }

    fn elapsed(&self) -> Seconds {
        let ((start, end), now) = (self.span(), self.of.context.scene.now);
        Seconds(end.unwrap_or(now).since(start.unwrap_or(now)).0.saturating_sub(self.suspended().0))
    }

    /// Known only for the steps that last as long as their job.
    fn suspended(&self) -> Seconds {
        if matches!(self.step.id, StepId::Numbered(_)) { Seconds(0) } else { self.of.suspended() }
    }

    fn cpus(&self) -> u32 {
        self.step.shares.iter().map(Share::cpu_count).sum()
    }

    fn cpu_time(&self) -> Seconds {
        Seconds(self.elapsed().0.saturating_mul(self.cpus().into()))
    }

    fn tasks(&self) -> u32 {
        self.step.shares.iter().map(|share| share.tasks).sum()
    }
}

type Value = fn(&StepRow<'_>, Cell<'_>);

const fn field(key: &'static str, value: Value) -> Field<Value> {
    Field::new(key, value)
}

/// A field of Slurm's for something that no step here has.
const fn absent(key: &'static str) -> Field<Value> {
    field(key, |_, _| {})
}

#[rustfmt::skip]
pub static FIELDS: LazyTable<Field<Value>> = lazy_table![
    field("Label", |r, c| label(r, c, false)),
    field("QueueLabel", |r, c| label(r, c, r.of.job.het.is_some())).column("STEPID").named("StepID").letter('i'),
    field("JobID", |r, c| c.show(format_args!("{}.{}", r.of.job.id, r.step.id))),
    field("OwnerID", |r, c| c.put(r.of.job.id)).column("JOB_ID").named("JobID"),
    field("ArrayJobID", |r, c| c.put(r.of.job.array.as_ref().map(|part| part.id))).column("ARRAY_JOB_ID").unset("0"),
    field("ArrayTaskID", |r, c| c.put(r.of.job.task())).column("ARRAY_TASK_ID").unset("N/A"),
    field("SLUID", |r, c| c.show(r.of.job.run_id().sluid())),
    field("Name", |r, c| c.put(&r.step.name)).column("NAME").named("StepName Name").letter('j'),
    field("Owner", |r, c| c.put(&r.of.job.owner.user)).column("USER").named("UserName").letter('u'),
    field("UserID", |r, c| c.put(r.of.job.owner.uid)).column("UID").letter('U'),
    field("Cluster", |r, c| c.put(&r.of.context.scene.state.config().cluster_name)).column("CLUSTER"),
    field("Account", |r, c| c.put(&r.of.job.spec.demand.account)),
    field("AssocID", |r, c| c.put(r.of.job.spec.demand.association.unwrap_or_default().0)),
    field("Layout", layout).sacct(9),
    field("JobPartition", |r, c| c.put(r.of.job.partitions().first())).column("PARTITION").named("Partition").letter('P'),
    field("Outcome", outcome).column("STATE").named("StepState"),
    field("AccountedExit", |r, c| put_exit(r.step.end.as_ref().map_or_else(Exit::default, |end| end.exit), c)),

    field("SubmitLine", |r, c| c.put(r.step.parallel.as_ref().map(|parallel| &parallel.origin.submit_line))),
    field("SrunHost", |r, c| c.put(r.step.parallel.as_ref().map(|parallel| &parallel.origin.host))),
    field("SrunPid", |r, c| c.put(r.step.parallel.as_ref().map(|parallel| parallel.origin.pid))),
    field("CancelledBy", |r, c| c.put(r.step.end.as_ref().and_then(|end| jobs::canceller(end.outcome, end.by)))),
    field("SubmitTime", |r, c| c.put(r.step.started_at)),
    field("EligibleTime", |r, c| c.put(r.step.started_at)),
    field("StartTime", |r, c| c.put(r.step.started_at)).column("START_TIME").letter('S'),
    field("Start", |r, c| c.time(r.span().0)),
    field("End", |r, c| c.time(r.span().1)),
    field("TimeUsed", |r, c| c.put(r.elapsed())).column("TIME").letter('M'),
    field("ElapsedRaw", |r, c| c.put(r.elapsed().0)),
    field("Suspended", |r, c| c.put(r.suspended())),
    field("TimeLimit", |r, c| jobs::put_limit(r.step.time_limit, c)).column("TIME_LIMIT").letter('l'),
    field("AccountedLimit", |r, c| c.put(r.step.time_limit.seconds())),
    field("TimelimitRaw", |r, c| c.put(r.step.time_limit.seconds().map(|limit| limit.0 / 60))),
    field("CPUTime", |r, c| c.put(r.cpu_time())),
    field("CPUTimeRAW", |r, c| c.put(r.cpu_time().0)),

    field("NodeList", |r, c| c.put(&r.step.node_list)).column("NODELIST").named("Nodes NodeList").letter('N'),
    field("AccountedNodes", |r, c| c.put(&r.step.node_list)),
    field("NNodes", |r, c| c.put(r.step.shares.len())),
    field("GivenNodes", |r, c| c.put(r.step.shares.len())),
    field("ReqNodeCount", |r, c| c.put(r.step.shares.len())),
    field("AllocCPUS", |r, c| c.put(r.cpus())).column("NUM_CPUS").named("NumCPUs"),
    field("ReqCPUS", |r, c| c.put(r.cpus())),
    field("NTasks", |r, c| c.put(r.tasks())).column("TASKS").named("NumTasks").letter('A').sacct(8),
    field("AllocTRES", |r, c| Tres::of_shares(&r.step.shares).put(Order::Traditional, r.of.context, c)),
    field("AccountedTRES", |r, c| Tres::of_shares(&r.step.shares).put(Order::Alphabetical, r.of.context, c)),

    field("UserCPU", |r, c| usage::cpu_used(r, |used| used.user_micros, c)),
    field("SystemCPU", |r, c| usage::cpu_used(r, |used| used.system_micros, c)),
    field("TotalCPU", |r, c| usage::cpu_used(r, total_micros, c)),
    field("AveCPU", |r, c| usage::one(r, CPU, Mean, c)).sacct(10),
    field("MinCPU", |r, c| usage::one(r, CPU, Least(Figure), c)).sacct(10),
    field("MinCPUNode", |r, c| usage::one(r, CPU, Least(Node), c)).sacct(10),
    field("MinCPUTask", |r, c| usage::one(r, CPU, Least(Task), c)).sacct(10),
    field("AveRSS", |r, c| usage::one(r, RESIDENT, Mean, c)).sacct(10),
    field("MaxRSS", |r, c| usage::one(r, RESIDENT, Most(Figure), c)).sacct(10),
    field("MaxRSSNode", |r, c| usage::one(r, RESIDENT, Most(Node), c)).sacct(10),
    field("MaxRSSTask", |r, c| usage::one(r, RESIDENT, Most(Task), c)).sacct(10),
    field("AveVMSize", |r, c| usage::one(r, VIRTUAL, Mean, c)).sacct(10),
    field("MaxVMSize", |r, c| usage::one(r, VIRTUAL, Most(Figure), c)).sacct(10),
    field("MaxVMSizeNode", |r, c| usage::one(r, VIRTUAL, Most(Node), c)).sacct(14),
    field("MaxVMSizeTask", |r, c| usage::one(r, VIRTUAL, Most(Task), c)).sacct(14),
    field("AvePages", |r, c| usage::one(r, PAGES, Mean, c)).sacct(10),
    field("MaxPages", |r, c| usage::one(r, PAGES, Most(Figure), c)).sacct(8),
    field("MaxPagesNode", |r, c| usage::one(r, PAGES, Most(Node), c)).sacct(12),
    field("MaxPagesTask", |r, c| usage::one(r, PAGES, Most(Task), c)).sacct(14),
    field("AveDiskRead", |r, c| usage::one(r, DISK_READ, Mean, c)).sacct(14),
    field("MaxDiskRead", |r, c| usage::one(r, DISK_READ, Most(Figure), c)).sacct(12),
    field("MaxDiskReadNode", |r, c| usage::one(r, DISK_READ, Most(Node), c)).sacct(15),
    field("MaxDiskReadTask", |r, c| usage::one(r, DISK_READ, Most(Task), c)).sacct(15),
    field("AveDiskWrite", |r, c| usage::one(r, DISK_WRITE, Mean, c)).sacct(14),
    field("MaxDiskWrite", |r, c| usage::one(r, DISK_WRITE, Most(Figure), c)).sacct(12),
    field("MaxDiskWriteNode", |r, c| usage::one(r, DISK_WRITE, Most(Node), c)).sacct(16),
    field("MaxDiskWriteTask", |r, c| usage::one(r, DISK_WRITE, Most(Task), c)).sacct(16),
    field("AveBytesRead", |r, c| usage::one(r, BYTES_READ, Mean, c)),
    field("MaxBytesRead", |r, c| usage::one(r, BYTES_READ, Most(Figure), c)),
    field("AveBytesWritten", |r, c| usage::one(r, BYTES_WRITTEN, Mean, c)),
    field("MaxBytesWritten", |r, c| usage::one(r, BYTES_WRITTEN, Most(Figure), c)),
    field("CPUMicros", |r, c| c.put(usage::measured(r).map(total_micros))),
    field("TotalResident", |r, c| c.put(usage::measured(r).map(|used| used.peak_resident_bytes.total))),
    field("TRESUsageInAve", |r, c| usage::all(r, INPUTS, Mean, c)).sacct(14),
    field("TRESUsageInMax", |r, c| usage::all(r, INPUTS, Most(Figure), c)).sacct(14),
    field("TRESUsageInMaxNode", |r, c| usage::all(r, INPUTS, Most(Node), c)).sacct(18),
    field("TRESUsageInMaxTask", |r, c| usage::all(r, INPUTS, Most(Task), c)).sacct(18),
    field("TRESUsageInMin", |r, c| usage::all(r, INPUTS, Least(Figure), c)).sacct(14),
    field("TRESUsageInMinNode", |r, c| usage::all(r, INPUTS, Least(Node), c)).sacct(18),
    field("TRESUsageInMinTask", |r, c| usage::all(r, INPUTS, Least(Task), c)).sacct(18),
    field("TRESUsageInTot", |r, c| usage::all(r, INPUTS, Total, c)).sacct(14),
    field("TRESUsageOutAve", |r, c| usage::all(r, OUTPUTS, Mean, c)).sacct(15),
    field("TRESUsageOutMax", |r, c| usage::all(r, OUTPUTS, Most(Figure), c)).sacct(15),
    field("TRESUsageOutMaxNode", |r, c| usage::all(r, OUTPUTS, Most(Node), c)).sacct(19),
    field("TRESUsageOutMaxTask", |r, c| usage::all(r, OUTPUTS, Most(Task), c)).sacct(19),
    field("TRESUsageOutMin", |r, c| usage::all(r, OUTPUTS, Least(Figure), c)).sacct(15),
    field("TRESUsageOutMinNode", |r, c| usage::all(r, OUTPUTS, Least(Node), c)).sacct(19),
    field("TRESUsageOutMinTask", |r, c| usage::all(r, OUTPUTS, Least(Task), c)).sacct(19),
    field("TRESUsageOutTot", |r, c| usage::all(r, OUTPUTS, Total, c)).sacct(15),

    // What is the same for every step here.
    field("AveCPUFreq", |_, c| c.put(0)).sacct(10),
    field("ReqCPUFreq", |_, c| c.put(0)),
    field("ReqCPUFreqRange", |_, c| c.put(0)),
    field("ConsumedEnergy", |_, c| c.put(0)).sacct(14),
    field("ConsumedEnergyRaw", |_, c| c.put(0)).sacct(17),
    absent("CPUFreq").column("CPU_FREQ").unset("0-0:0"),
    absent("Container").column("CONTAINER"),
    absent("ContainerID").column("CONTAINERID"),
    absent("ContainerType").column("CONTAINERTYPE"),
    absent("Network").column("NETWORK"),
    absent("ResvPort").column("RESERVED_PORTS"),
    absent("StdIn").column("STDIN").unset(""),
    absent("StdOut").column("STDOUT").unset(""),
    absent("StdErr").column("STDERR").unset(""),
    absent("cpus-per-tres").column("CPUS_PER_TRES"),
    absent("mem-per-tres").column("MEM_PER_TRES"),
    absent("tres-bind").column("TRES_BIND"),
    absent("tres-freq").column("TRES_FREQ"),
    absent("tres-per-node").column("TRES_PER_NODE"),
    absent("tres-per-socket").column("TRES_PER_SOCKET"),
    absent("tres-per-step").column("TRES_PER_STEP").named("tres-per-step tres-per-job").letter('b'),
    absent("tres-per-task").column("TRES_PER_TASK"),
];

/// The listing's cells for a step that still runs, with what its nodes have measured so far.
pub fn in_progress(job: &Job, step: &Step, usage: Usage, listing: &Listing) -> Result<Rows, Refusal> {
    let (state, now) = (State::default(), step.started_at);
    let scene = Scene { state: &state, caller: job.owner.uid, user: "", groups: &[], now, vitals: &|_| None };
    let context = Context::new(&scene, listing.style, None);
    let so_far = StepEnd { at: now, outcome: Outcome::Completed, exit: Exit::default(), usage, by: None, detail: None };
    let step = Step { end: Some(so_far), ..step.clone() };
    let mut cells = Rows::default();
    let row = StepRow { of: &JobRow::new(&context, job, Tasks::All), step: &step };
    answer::send(&[row], &FIELDS, listing, &mut |rows| {
        cells = rows;
        Ok(())
    })?;
    Ok(cells)
}

/// `7.batch`, `7_3.0` or `7+1.0`, which is `8.0` by the job's own id. Numbered steps sort first.
fn label(row: &StepRow<'_>, cell: Cell<'_>, by_own_id: bool) {
    let number = if let StepId::Numbered(number) = row.step.id { number } else { u32::MAX };
    cell.ranked(i64::from(row.of.job.id.0) << 31 | i64::from(number.min(u32::MAX >> 1)), |cell| {
        cell.write(|text| {
            if by_own_id {
                append(text, format_args!("{}", row.of.job.id));
            } else {
                jobs::write_label(row.of, text);
            }
            append(text, format_args!(".{}", row.step.id));
        });
    });
}

/// How its tasks were dealt to its nodes. Unless it says, that is by turns where no node has more than one.
fn layout(row: &StepRow<'_>, cell: Cell<'_>) {
    let dealing =
        row.step.parallel.as_ref().map(|parallel| parallel.shape.distribution.as_ref().and_then(|it| it.nodes));
    cell.put(match dealing {
        None => "Unknown",
        Some(None) if row.step.task_count() as usize <= row.step.shares.len() => "Cyclic",
        Some(None | Some(Dealing::Block)) => "Block",
        Some(Some(Dealing::Cyclic | Dealing::FullCyclic)) => "Cyclic",
        Some(Some(Dealing::Plane(_))) => "Plane",
        Some(Some(Dealing::Arbitrary)) => "Arbitrary",
    });
}

fn outcome(row: &StepRow<'_>, cell: Cell<'_>) {
    match &row.step.end {
        // A step that went down with its job has no canceller of its own.
        Some(end) => jobs::put_outcome(
            end.accounted_outcome(),
            end.by.filter(|_| matches!(row.step.id, StepId::Numbered(_))),
            cell,
        ),
        None if row.step.is_queued() => cell.put(JobState::Pending.name()),
        None if row.of.job.state() == JobState::Suspended => cell.put(JobState::Suspended.name()),
        None => cell.put(JobState::Running.name()),
    }
}

pub(crate) fn put_exit(exit: Exit, cell: Cell<'_>) {
    cell.amount(u16::from_be_bytes([exit.code, exit.signal]), |cell| cell.show(exit));
}
