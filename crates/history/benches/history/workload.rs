//! A year of made-up jobs on a busy cluster, in the order of their ends.
//!
//! Users differ a thousandfold in how much they submit. Each has a few habits, from which its jobs stray in name,
//! arguments, size, length and use. Some jobs come as arrays, some have steps, and some fail or never start.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use drover_model::allocation::{Allocation, GresShare, Share};
use drover_model::job::{ArrayExtent, ArrayPart, End, Finished, Job, Outcome, Payload, Run};
use drover_model::parallel::{Origin, Parallel};
use drover_model::shape::{GresRequest, Memory, Needs, Per, Shape};
use drover_model::spec::{Demand, JobSpec, Labels, Owner, Process, Resource, ResourceLimit};
use drover_model::step::{Exit, Extreme, GpuUsage, Spread, Step, StepEnd, Usage};
use drover_model::{Digest, Gid, IndexSet, JobId, Mebibytes, NodeIndex, Seconds, StepId, TimeLimit, Timestamp, Uid};

pub const USERS: u64 = 10_000;
pub const ACCOUNTS: u64 = 1_000;
pub const DEPARTMENTS: u64 = 40;
pub const NODES: u64 = 2_000;
pub const NODE_CPUS: u64 = 64;
pub const YEAR: Seconds = Seconds(365 * 24 * 3600);
const FIRST_UID: u32 = 20_000;
const WORDS: [&str; 12] =
    ["align", "train", "relax", "md", "scan", "fit", "mesh", "blast", "infer", "sweep", "qmc", "render"];

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound.max(1)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Each order of magnitude is as likely as the next.
    fn between(&mut self, least: u64, most: u64) -> u64 {
        (least as f64 * (most as f64 / least as f64).powf(self.below(1 << 20) as f64 / f64::from(1 << 20))) as u64
    }
}

pub fn uid(user: u64) -> Uid {
    Uid(FIRST_UID + user as u32)
}

/// Every fifth user has a second account.
pub fn accounts_of(user: u64) -> Vec<u64> {
    [user % ACCOUNTS, (user / 5 * 7 + 1) % ACCOUNTS].into_iter().take(1 + usize::from(user.is_multiple_of(5))).collect()
}

pub struct Workload {
    dice: Dice,
    start: Timestamp,
    jobs: u32,
    submitted: u32,
    underway: BTreeMap<Reverse<(Timestamp, JobId)>, Job>,
}

impl Workload {
    pub fn new(jobs: u32, start: Timestamp) -> Workload {
        Workload { dice: Dice(1), start, jobs, submitted: 0, underway: BTreeMap::new() }
    }

    fn now(&self) -> Timestamp {
        Timestamp(
            self.start.0 + (u128::from(YEAR.0) * 1000 * u128::from(self.submitted) / u128::from(self.jobs)) as i64,
        )
    }

    fn submit(&mut self) {
        let (user, id) = (self.dice.between(10, USERS + 10) - 10, JobId(self.submitted + 1));
        let job = submission(&mut self.dice, user, id);
        let job = Job { submitted_at: self.now(), eligible_at: Some(self.now()), ..job };
        let tasks = if self.dice.below(50) == 0 { self.dice.between(2, 200) as u32 } else { 1 };
        let tasks = tasks.min(self.jobs - self.submitted);
        for task in 0..tasks {
            let extent = ArrayExtent { count: tasks, min: 0, max: tasks - 1, step: 1 };
            let array = (tasks > 1).then(|| Box::new(ArrayPart { id, tasks: task.into(), extent, throttle: None }));
            let mut job = Job { id: JobId(id.0 + (task + 1) % tasks), array, ..job.clone() };
            let end = run(&mut self.dice, &mut job);
            self.underway.insert(Reverse((end, job.id)), job);
        }
        self.submitted += tasks;
    }
}

impl Iterator for Workload {
    type Item = Finished;

    fn next(&mut self) -> Option<Finished> {
        while self.submitted < self.jobs && self.underway.last_key_value().is_none_or(|(end, _)| end.0.0 > self.now()) {
            self.submit();
        }
        let job = self.underway.pop_last()?.1.into();
        Some(Finished { job, keep_script: false, keep_environment: false, uncharged: false })
    }
}

fn submission(dice: &mut Dice, user: u64, id: JobId) -> Job {
    let mut habit = Dice(user * 8 + dice.below(6));
    let (word, account) = (habit.pick(&WORDS), habit.pick(&accounts_of(user)));
    let nodes = if habit.below(25) == 0 { dice.between(2, 33) as u32 } else { 1 };
    let cpus = if nodes > 1 { NODE_CPUS as u32 } else { habit.pick(&[1, 1, 1, 2, 4, 4, 8, 16, 32]) << dice.below(2) };
    let gpus = (nodes == 1 && habit.below(7) == 0).then(|| habit.pick(&[1, 1, 2, 4]));
    let gres = gpus.map(|count| GresRequest { name: "gpu".into(), kind: None, count, per: Per::Node });
    let memory = Mebibytes(u64::from(cpus) * habit.pick(&[1024, 2000, 4096]));
    let minutes = habit.pick(&[10, 30, 60, 60, 120, 240, 480, 1440, 2880]);
    let (tasks, cpus_per_task) = if nodes > 1 { (nodes * cpus, 1) } else { (1, cpus) };
    let shape = Shape {
        nodes: Some(nodes.into()),
        tasks: Some(tasks),
        cpus_per_task: Some(cpus_per_task),
        memory: Some(Memory::PerNode(memory)),
        gres: gres.iter().cloned().collect(),
        ..Shape::default()
    };
    let needs = Needs {
        nodes,
        cpus: nodes * cpus,
        tasks,
        cpus_per_node: cpus,
        memory: shape.memory,
        total_memory: Mebibytes(memory.0 * u64::from(nodes)),
        gres: shape.gres.clone(),
        ..Needs::default()
    };
    let demand = Demand {
        shape,
        partitions: vec![
            if gpus.is_some() {
                "gpu"
            } else if minutes > 480 {
                "long"
            } else {
                "batch"
            }
            .into(),
        ],
        time_limit: Some(TimeLimit::Minutes(minutes)),
        account: Some(format!("proj{account}").into()),
        qos: Some(habit.pick(&["normal", "normal", "normal", "high", "low"]).into()),
        ..Demand::default()
    };
    let (name, sample) = (format!("user{user}"), dice.below(100_000));
    let folder = format!("/scratch/proj{account}/{name}/{word}-{}/run{}", habit.below(100), dice.below(50));
    let limit =
        |(resource, _)| ResourceLimit { resource, soft: if resource == Resource::OpenFiles { 1024 } else { u64::MAX } };
    let process = Process {
        work_dir: folder.as_bytes().into(),
        stdout: (habit.below(2) == 0).then(|| format!("logs/{word}-%j.out").as_bytes().into()),
        umask: 0o22,
        limits: Resource::NAMES.map(limit).to_vec().into(),
        session: dice.below(4_000_000) as u32,
        ..Process::default()
    };
    let argument = format!("sample_{sample}.dat");
    let spec = JobSpec {
        name: if habit.below(2) == 0 { format!("{word}_{sample}") } else { format!("{word}.sh") }.into(),
        command: Some(format!("{folder}/{word}.sh").as_bytes().into()),
        arguments: [&argument].into_iter().collect(),
        submit_line: format!("sbatch -c {cpus_per_task} --mem={} -t {minutes} {word}.sh {argument}", memory.0)
            .as_bytes()
            .into(),
        demand: demand.into(),
        process: process.into(),
        labels: Labels { wckey: (habit.below(10) == 0).then(|| word.into()), ..Labels::default() }.into(),
        ..JobSpec::default()
    };
    let owner = Owner {
        uid: uid(user),
        gid: Gid(uid(user).0),
        group: name.as_str().into(),
        groups: vec![name.as_str().into(), format!("proj{account}").into(), "hpc".into()],
        user: name.into(),
        submit_host: format!("login{}", dice.below(4)).into(),
    };
    let mut digest = |kinds| Some(Digest::of(&(user * 1_000_000 + dice.below(kinds)).to_le_bytes()));
    let payload = Payload { script: digest(20), environment: digest(1_000_000) }.into();
    let (spec, owner, needs) = (spec.into(), owner.into(), needs.into());
    Job { id, spec, owner, payload, needs, time_limit: TimeLimit::Minutes(minutes), ..Job::default() }
}

/// Returns its end.
fn run(dice: &mut Dice, job: &mut Job) -> Timestamp {
    let start = Timestamp(job.submitted_at.0 + dice.between(50, 8 * 3_600_000) as i64);
    let limit = job.time_limit.seconds().unwrap_or_default().0 * 1000;
    let (outcome, length) = match dice.below(100) {
        0..3 => {
            job.end = Some(Box::new(End { by: Some(job.owner.uid), ..End::new(start, Outcome::Cancelled) }));
            return start;
        }
        3..6 => (Outcome::Timeout, limit),
        6..16 => (Outcome::Failed, dice.between(500, limit)),
        _ => (Outcome::Completed, dice.between(limit / 100, limit)),
    };
    let (end, needs) = (Timestamp(start.0 + length as i64), &job.needs);
    let first = dice.below(NODES - u64::from(needs.nodes)) as u32;
    let cpu = dice.below(NODE_CPUS + 1 - u64::from(needs.cpus_per_node)) as u32;
    let gres = |wanted: &GresRequest| GresShare {
        name: wanted.name.clone(),
        kind: Some("a100".into()),
        count: wanted.count,
        devices: (0..=wanted.count as u32 - 1).into(),
    };
    let share = |node| Share {
        node: NodeIndex(node),
        cpus: IndexSet::from(cpu..=cpu + needs.cpus_per_node - 1),
        memory: Mebibytes(needs.total_memory.0 / u64::from(needs.nodes)),
        tasks: needs.tasks / needs.nodes,
        gres: needs.gres.iter().map(gres).collect(),
        ..Share::default()
    };
    let shares: Vec<_> = (first..first + needs.nodes).map(share).collect();
    let list =
        |count| if count == 1 { format!("n{first:04}") } else { format!("n[{first:04}-{:04}]", first + count - 1) };
    job.exit = Exit { code: u8::from(outcome == Outcome::Failed), signal: 0 };
    let mut run = Run {
        started_at: start,
        priority: dice.below(100_000) as u32,
        backfilled: dice.below(2) == 0,
        ..Run::default()
    };
    let launched = if needs.nodes > 1 { 1 } else { dice.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 1, 3]) };
    for id in (0..launched).map(StepId::Numbered).chain([StepId::Batch]) {
        let (is_batch, lag) = (id == StepId::Batch, dice.below(400) as i64);
        let shares = shares[..if is_batch { 1 } else { shares.len() }].to_vec();
        let usage = usage(dice, if is_batch { 1 } else { needs.tasks }, length, &shares[0]);
        let origin = Origin {
            submit_line: b"srun ./solver input.toml"[..].into(),
            host: list(1).into(),
            pid: dice.below(4_000_000) as u32,
            ..Origin::default()
        };
        let step = Step {
            id,
            name: if is_batch { "batch" } else { "solver" }.into(),
            started_at: Timestamp(start.0 + if is_batch { 0 } else { lag }),
            time_limit: TimeLimit::Unlimited,
            node_list: list(shares.len() as u32).into(),
            shares: shares.into(),
            end: Some(StepEnd { at: end, outcome, exit: job.exit, usage, by: None, detail: None }),
            parallel: (!is_batch).then(|| Box::new(Parallel { origin, ..Parallel::default() })),
        };
        run.steps.insert(id, step.into());
    }
    let (partition, node_list) = (job.spec.demand.partitions[0].clone(), list(needs.nodes).into());
    run.allocation = Allocation { partition, node_list, shares, memory: needs.memory, ..Allocation::default() }.into();
    (job.run, job.end) = (Some(Box::new(run)), Some(Box::new(End::new(end, outcome))));
    end
}

fn usage(dice: &mut Dice, tasks: u32, milliseconds: u64, share: &Share) -> Usage {
    let mut spread = |least: u64, most: u64, grain: u64| {
        let value = dice.between(least, most.max(least + 1));
        let mut extreme = |value| Extreme { value: value * grain, task: dice.below(tasks.into()) as u32, node: 0 };
        match tasks {
            1 => Spread::of_one(value * grain, 0, 0),
            _ => Spread {
                total: value * grain * u64::from(tasks),
                min: extreme(value * 9 / 10),
                max: extreme(value * 11 / 10),
            },
        }
    };
    let busy = milliseconds * 1000 * u64::from(share.cpu_count() / share.tasks);
    let (cpu_micros, pages) = (spread(busy / 10, busy, 1), share.memory.0 * 256 / u64::from(share.tasks));
    Usage {
        tasks,
        user_micros: cpu_micros.total / 100 * 97,
        system_micros: cpu_micros.total / 100 * 3,
        cpu_micros,
        peak_resident_bytes: spread(pages / 50, pages, 4096),
        peak_virtual_bytes: spread(pages, pages * 4, 4096),
        read_bytes: spread(1000, 1 << 36, 1),
        written_bytes: spread(100, 1 << 34, 1),
        major_faults: spread(1, 5000, 1),
        gpu: share
            .gres
            .first()
            .map(|_| Box::new(GpuUsage { peak_bytes: spread(500, 40_000, 1 << 20), percent: spread(5, 100, 1) })),
    }
}
