//! A cluster in memory with a clock that tests move. Jobs are described in words such as `N=2 n=6 t=10 exclusive`.

use drover_cluster::{Decision, Past, State};
use drover_model::allocation::Allocation;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::Job;
use drover_model::node::{Device, NodeReport};
use drover_model::order::{ArrayRequest, JobAction, JobOrder, Submission};
use drover_model::reservation::{Credential, Flag, ReservationChange, ReservationOrder, Zone};
use drover_model::run::Report;
use drover_model::shape::{
    Dealing, Distribution, GresRequest, LicenseRequest, Licenses, Memory, Per, Sharing, Specialized, Switches,
};
use drover_model::spec::Owner;
use drover_model::{IndexSet, JobId, Mebibytes, NodeIndex, Refusal, Seconds, Shared, TimeLimit, Timestamp, Uid};
use drover_scheduler::{Estimate, Scheduler, estimate};
use itertools::Itertools;

const SETTINGS: &str = "SlurmdParameters=config_overrides\nDefMemPerCPU=1000\nGresTypes=gpu,shard,scratch
Licenses=solver:2,viewer:1\nMinJobAge=0\nAllowSpecResourcesUsage=yes\n";
const NODES: &str = "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=16000
NodeName=n[1-2] Features=intel,ib\nNodeName=n[3-4] Features=amd,ib Gres=gpu:a100:2\n";
const PARTITION: &str = "PartitionName=main Nodes=ALL Default=YES\n";
const EPOCH: Timestamp = Timestamp(1_800_000_000_000);

pub struct World {
    pub state: State,
    pub scheduler: Scheduler,
    pub now: Timestamp,
    tokens: u64,
}

impl World {
    /// Four nodes of eight cores, two with GPUs, unless `conf` has nodes of its own. After a line `---` it is
    /// `topology.conf`.
    pub fn new(conf: &str) -> World {
        let nodes = if conf.contains("NodeName") { "" } else { NODES };
        let (conf, topology) = conf.split_once("\n---\n").unwrap_or((conf, ""));
        let mut config =
            drover_config::parse(&format!("{SETTINGS}{nodes}{conf}\n{PARTITION}")).expect("a config").config;
        drover_config::topology::parse(topology, &mut config).expect("a topology");
        let mut world = World { state: State::default(), scheduler: Scheduler::default(), now: EPOCH, tokens: 0 };
        world.decide(|decision| {
            let nodes = config.nodes.len() as u32;
            decision.configure(config);
            (0..nodes).for_each(|node| decision.node_registered(NodeIndex(node), NodeReport::default(), &[]));
        });
        world
    }

    /// One batch of inputs and one run of the scheduler, as the controller does it.
    pub fn step<T>(&mut self, inputs: impl FnOnce(&mut Decision) -> T) -> T {
        let mut decision = Decision::new(&mut self.state, self.now);
        let result = inputs(&mut decision);
        decision.settle();
        self.scheduler.run(&mut decision);
        decision.finish();
        result
    }

    /// Also lets the scheduler finish its planning.
    pub fn decide<T>(&mut self, inputs: impl FnOnce(&mut Decision) -> T) -> T {
        let result = self.step(inputs);
        let soon = self.now + Seconds(20);
        while let Some(due) = self.scheduler.next_due().filter(|&due| due < soon) {
            self.now = self.now.max(due);
            self.step(|_| ());
        }
        result
    }

    pub fn wait(&mut self, minutes: u32) {
        self.now = self.now + Seconds::from_minutes(minutes);
        self.decide(|_| ());
    }

    pub fn offer_all(&mut self, submissions: Vec<Submission>) -> Result<JobId, Refusal> {
        let tokens = self.tokens + 1..;
        self.tokens += submissions.len() as u64;
        self.decide(|decision| {
            tokens.zip(submissions).try_fold(JobId(0), |_, (token, submission)| {
                let owner = owner(submission.uid);
                Ok(decision.submit(&Submission { token, ..submission }, owner, Uid::ROOT, &Past::new())?.id)
            })
        })
    }

    pub fn offer(&mut self, words: &str) -> Result<JobId, Refusal> {
        self.offer_all(vec![described(words)])
    }

    pub fn submit<const N: usize>(&mut self, jobs: [&str; N]) {
        jobs.into_iter().for_each(|words| _ = self.offer(words).expect(words));
    }

    pub fn test_only(&self, words: &str) -> Result<Estimate, Refusal> {
        let mut state = self.state.clone();
        let job =
            Decision::new(&mut state, self.now).submit(&described(words), owner(None), Uid::ROOT, &Past::new())?;
        Ok(estimate(&state, job.id, self.now)?.remove(0))
    }

    pub fn order(&mut self, id: u32, action: JobAction) {
        self.decide(|decision| order(decision, JobId(id), action));
    }

    pub fn end(&mut self, id: u32) {
        self.decide(|decision| end(decision, JobId(id)));
    }

    /// Makes a reservation, or changes the one of that name, from words such as `at=10 for=60 nodes=n1 users=u7 FLEX`.
    pub fn reserve(&mut self, name: &str, words: &str) -> Result<(), Refusal> {
        let change = |word: &str| {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let (number, list) = (value.parse().unwrap_or(0), value.split(',').map(Into::into).collect());
            match key {
                "at" => ReservationChange::Start(self.now + Seconds::from_minutes(number), Zone::default()),
                "for" => ReservationChange::Duration(Seconds::from_minutes(number)),
                "nodes" => ReservationChange::Nodes(list),
                "count" => ReservationChange::NodeCount(number),
                "cores" => ReservationChange::CoreCount(number),
                "solver" => ReservationChange::Licenses(vec![Licenses { name: key.into(), count: number }]),
                "features" => ReservationChange::Features(Some(value.into())),
                "users" => ReservationChange::Access(Credential::User, list),
                "purge" => ReservationChange::PurgeAfter(Some(Seconds::from_minutes(number))),
                _ => ReservationChange::Flag(Flag::NAMES.iter().find(|row| row.1.name() == key).expect(word).1, true),
            }
        };
        let changes = words.split_whitespace().map(change).collect();
        let order = match self.state.reservation(name) {
            Ok(_) => ReservationOrder::Update(name.into(), changes),
            Err(_) => ReservationOrder::Create(Some(name.into()), changes),
        };
        self.decide(|decision| decision.order_reservation(&order, Uid::ROOT, &"root".into(), &[])).map(drop)
    }

    /// Has the nodes report that the jobs which have ended are gone.
    pub fn clear(&mut self) {
        let ended: Vec<_> = self.state.holding().filter(|job| job.end.is_some()).cloned().collect();
        self.decide(|decision| ended.iter().for_each(|job| clear(decision, job)));
    }

    /// The short state of every job.
    pub fn states(&self) -> String {
        self.state.jobs().values().map(|job| job.state().short_name()).join(" ")
    }

    pub fn add_devices(&mut self, node: u32, devices: Vec<Device>) {
        let report = NodeReport { devices, ..NodeReport::default() };
        self.decide(|decision| decision.node_registered(NodeIndex(node), report, &[]));
    }

    pub fn job(&self, id: u32) -> &Job {
        self.state.job(JobId(id)).expect("a job in memory")
    }

    pub fn allocation(&self, id: u32) -> &Allocation {
        self.job(id).allocation().expect("a job that has started")
    }

    /// What a job gets of the free resources, as `NODES CPUS/TASKS MEMORY` and then each device.
    pub fn gets(&mut self, words: &str) -> String {
        let id = self.offer(words).expect(words).0;
        let given = self.job(id).allocation().expect(words).clone();
        self.end(id);
        let counts = given.shares.iter().map(|share| format!("{}/{}", share.cpu_count(), share.tasks)).join(",");
        let gres = given.shares.iter().flat_map(|share| &share.gres);
        let gres = gres.map(|gres| format!(" {}:{}({})", gres.name, gres.count, gres.devices)).join("");
        format!("{} {counts} {}{gres}", given.node_list, given.total_memory().0)
    }

    /// For each unfinished job, its nodes or why it waits.
    pub fn picture(&self) -> String {
        let jobs = self.state.jobs().values().filter(|job| job.end.is_none());
        let reason = |job| self.state.reason(job, self.now).name();
        jobs.map(|job| job.allocation().map_or(reason(job), |given| &given.node_list)).join(" ")
    }

    /// The minute of a waiting job's planned start, and its nodes.
    pub fn planned(&self, id: u32) -> Option<(u64, String)> {
        self.state
            .planned(self.job(id))
            .map(|plan| (minute(plan.start), self.state.layout().host_list(plan.nodes.iter().copied()).to_string()))
    }
}

pub fn minute(time: Timestamp) -> u64 {
    time.since(EPOCH).0 / 60
}

pub fn owner(uid: Option<Uid>) -> Shared<Owner> {
    let uid = uid.unwrap_or(Uid(2001));
    Owner { uid, user: format!("u{uid}").into(), ..Owner::default() }.into()
}

fn order(decision: &mut Decision, id: JobId, action: JobAction) {
    let part = decision.job(id).and_then(|job| job.array.as_ref());
    let job = part.map_or(id.into(), |part| JobRef { tasks: Some(part.tasks.clone()), ..part.id.into() });
    let filter = JobFilter { jobs: vec![job], ..JobFilter::default() };
    decision.order_jobs(&JobOrder { filter, action }, Uid::ROOT, &Past::new());
}

/// Cancels a job, and has its nodes report that it is gone.
pub fn end(decision: &mut Decision, id: JobId) {
    order(decision, id, JobAction::Cancel);
    let Some(job) = decision.job(id).cloned() else { return };
    clear(decision, &job);
}

fn clear(decision: &mut Decision, job: &Job) {
    for &node in job.run.iter().flat_map(|run| &run.occupied) {
        decision.report(node, &Report::Cleared(job.run_id()));
    }
}

pub fn described(words: &str) -> Submission {
    let mut submission = Submission { script: Some("#!/bin/sh".into()), ..Submission::default() };
    let demand = submission.spec.edit().demand.edit();
    let shape = &mut demand.shape;
    for word in words.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let (number, text) = (value.parse::<u32>().ok(), Some(value.into()));
        let size = || Mebibytes::parse(value).expect(word);
        let counted =
            |entry: &str| entry.rsplit_once(':').map(|(name, count)| (name.to_owned(), count.parse().expect(word)));
        let gres = |per| {
            let (name, count): (String, u32) = counted(value).expect(word);
            let (name, kind) = name.split_once(':').map_or((&*name, None), |(name, kind)| (name, Some(kind.into())));
            GresRequest { name: name.into(), kind, count: count.into(), per }
        };
        match key {
            "N" => shape.nodes = IndexSet::parse(value).ok(),
            "n" => shape.tasks = number,
            "c" => shape.cpus_per_task = number,
            "per-node" => shape.tasks_per_node = number,
            "per-socket" => shape.tasks_per_socket = number,
            "per-core" => shape.tasks_per_core = number,
            "per-gpu" => shape.tasks_per_gpu = number,
            "cpus-per-gpu" => shape.cpus_per_gpu = number,
            "threads" => shape.threads_per_core = number,
            "mem" => shape.memory = Some(Memory::PerNode(size())),
            "mem-per-cpu" => shape.memory = Some(Memory::PerCpu(size())),
            "mem-per-gpu" => shape.memory = Some(Memory::PerGpu(size())),
            "exclusive" if value == "user" => shape.sharing = Some(Sharing::ExclusiveUser),
            "exclusive" if value == "topo" => shape.sharing = Some(Sharing::ExclusiveTopology),
            "exclusive" if value == "mcs" => shape.sharing = Some(Sharing::ExclusiveMcs),
            "segment" => shape.segment = number,
            "switches" => shape.switches = number.map(|count| Switches { count, max_wait: None }),
            "in" => demand.reservations = value.split(',').map(Into::into).collect(),
            "label" => demand.mcs_label = text,
            "exclusive" => shape.sharing = Some(Sharing::Exclusive),
            "oversubscribe" => shape.sharing = Some(Sharing::Oversubscribe),
            "arbitrary" => {
                shape.distribution = Some(Distribution { nodes: Some(Dealing::Arbitrary), ..Distribution::default() })
            }
            "core-spec" => shape.specialized = number.map(Specialized::Cores),
            "overcommit" => shape.overcommit = true,
            "contiguous" => shape.contiguous = true,
            "spread" => shape.spread = true,
            "min-nodes" => shape.use_min_nodes = true,
            "w" => shape.required_nodes = text,
            "x" => shape.excluded_nodes = text,
            "C" => shape.constraint = text,
            "prefer" => shape.prefer = text,
            "batch" => shape.batch_constraint = text,
            "gres" => shape.gres.push(gres(Per::Node)),
            "job-gres" => shape.gres.push(gres(Per::Job)),
            "sockets" => shape.sockets_per_node = number,
            "socket-gres" => shape.gres.push(gres(Per::Socket)),
            "task-gres" => shape.gres.push(gres(Per::Task)),
            "flag" => shape.gres_flags.extend(text),
            "L" => {
                let wanted = value.split([',', '|']).filter_map(counted);
                let wanted = wanted.map(|(name, count)| Licenses { name: name.into(), count }).collect();
                shape.licenses = Some(LicenseRequest { text: value.into(), wanted, any: value.contains('|') });
            }
            "p" => demand.partitions = value.split(',').map(Into::into).collect(),
            "t" => demand.time_limit = number.map(TimeLimit::Minutes),
            "t-min" => demand.time_min = number.map(TimeLimit::Minutes),
            "A" => demand.account = text,
            "q" => demand.qos = text,
            "nice" => demand.nice = value.parse().expect(word),
            "uid" => submission.uid = number.map(Uid),
            "array" => {
                submission.array = IndexSet::parse(value).ok().map(|tasks| ArrayRequest { tasks, throttle: None })
            }
            _ => panic!("unknown word {word}"),
        }
    }
    submission
}
