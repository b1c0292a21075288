//! A cluster in memory, with played nodes, a clock that tests move, and a replica that checks every decision.

use std::collections::BTreeSet;

use drover_cluster::{Decision, Effect, Event, Past, Restorer, State};
use drover_model::allocation::{Allocation, Share};
use drover_model::dependency::Dependency;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::job::Job;
use drover_model::node::NodeReport;
use drover_model::order::{Accepted, ArrayRequest, JobAction, JobOrder, Submission};
use drover_model::run::{Instruction, Report, StepReport};
use drover_model::spec::{JobSpec, Owner};
use drover_model::step::Exit;
use drover_model::{Code, IndexSet, JobId, NodeIndex, Refusal, RunId, Seconds, Shared, StepId, Timestamp, Uid, codec};

pub const ALICE: Uid = Uid(2001);
pub const BOB: Uid = Uid(2002);
pub const N1: NodeIndex = NodeIndex(0);

const CONF: &str = "ClusterName=test\nSlurmctldHost=head\nSlurmdParameters=config_overrides\nDefMemPerCPU=1
NodeName=n[1-2] CPUs=64 RealMemory=1000\nPartitionName=main Nodes=ALL Default=YES MaxTime=60\n";

pub struct World {
    pub state: State,
    replica: State,
    pub now: Timestamp,
    pub effects: Vec<Effect>,
    pub log: Vec<Vec<Event>>,
    pub past: Past,
    tokens: u64,
}

pub fn config(extra: &str) -> drover_model::config::Config {
    drover_config::parse(&format!("{CONF}{extra}")).expect("a valid config").config
}

pub fn batch() -> Submission {
    Submission { script: Some("#!/bin/sh".into()), ..Submission::default() }
}

pub fn with(edit: impl FnOnce(&mut JobSpec)) -> Submission {
    let mut submission = batch();
    edit(submission.spec.edit());
    submission
}

pub fn after(dependency: &str) -> Submission {
    Submission { dependency: Some(Dependency::parse(dependency).expect("a dependency")), ..batch() }
}

pub fn array(tasks: &str, throttle: Option<u32>, rest: Submission) -> Submission {
    Submission { array: Some(ArrayRequest { tasks: IndexSet::parse(tasks).expect("indices"), throttle }), ..rest }
}

impl World {
    pub fn new(extra: &str) -> World {
        let (state, replica) = Default::default();
        let now = Timestamp::from_seconds(1_800_000_000);
        let mut world =
            World { state, replica, now, effects: Vec::new(), log: Vec::new(), past: Past::new(), tokens: 0 };
        world.decide(|decision| decision.configure(config(extra)));
        world.register(N1, "first", &[]);
        world.register(NodeIndex(1), "first", &[]);
        world
    }

    /// Also checks that the log and a snapshot each give the same state again.
    pub fn decide<T>(&mut self, inputs: impl FnOnce(&mut Decision) -> T) -> T {
        let mut decision = Decision::new(&mut self.state, self.now);
        let result = inputs(&mut decision);
        let decided = decision.finish();
        self.effects.extend(decided.effects);
        let logged: Vec<Event> = codec::decode(&codec::encode(&decided.events)).expect("events decode");
        logged.iter().for_each(|event| self.replica.apply(event));
        self.log.extend((!logged.is_empty()).then_some(logged));
        let mut restorer = Restorer::default();
        self.state
            .pieces()
            .for_each(|piece| restorer.add(codec::decode(&codec::encode(&piece)).expect("pieces decode")));
        for copy in [&self.replica, &restorer.finish()] {
            assert_eq!(copy.jobs(), self.state.jobs());
            assert_eq!((copy.queue(), copy.usage()), (self.state.queue(), self.state.usage()));
            assert_eq!((copy.outbox(), copy.next_due()), (self.state.outbox(), self.state.next_due()));
        }
        assert!(self.state.next_due().is_none_or(|due| due > self.now), "a timer was left ringing");
        result
    }

    pub fn replace_state(&mut self, state: State) {
        (self.replica, self.state) = (state.clone(), state);
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Seconds(seconds);
        self.decide(|_| ());
    }

    pub fn register(&mut self, node: NodeIndex, incarnation: &str, known: &[RunId]) {
        let report = NodeReport { incarnation: incarnation.into(), ..NodeReport::default() };
        self.decide(|decision| decision.node_registered(node, report, known));
    }

    pub fn offer(&mut self, mut submission: Submission) -> Result<Accepted, Refusal> {
        if submission.token == 0 {
            self.tokens += 1;
            submission.token = self.tokens;
        }
        let owner = Shared::new(Owner { uid: ALICE, user: "alice".into(), ..Owner::default() });
        let past = self.past.clone();
        self.decide(|decision| decision.submit(&submission, owner, ALICE, &past))
    }

    pub fn submit(&mut self, submission: Submission) -> JobId {
        self.offer(submission).expect("an acceptable job").id
    }

    pub fn order(&mut self, by: Uid, jobs: &str, action: JobAction) -> Vec<Code> {
        let filter = JobFilter { jobs: JobRef::parse_list(jobs).expect("job ids"), ..JobFilter::default() };
        let refused = self.decide(|decision| decision.order_jobs(&JobOrder { filter, action }, by, &Past::new()));
        refused.into_iter().map(|refused| refused.refusal.code).collect()
    }

    /// Starts what is queued on n1, while it has a free CPU.
    pub fn schedule(&mut self) {
        self.decide(|decision| {
            while let Some(place) = decision.queue().values().filter_map(|places| places.get_min()).min().copied() {
                let shares = decision.jobs_on(N1).filter_map(|job| job.allocation()).map(|given| &given.shares[0]);
                let taken: BTreeSet<_> = shares.flat_map(|share| share.cpus.iter()).collect();
                let open = decision.node(N1).is_some_and(|node| node.takes_jobs());
                let Some(cpu) = (0..64).find(|cpu| open && !taken.contains(cpu)) else { break };
                let shares = vec![Share { node: N1, cpus: cpu.into(), tasks: 1, ..Share::default() }];
                let allocation =
                    Allocation { partition: "main".into(), node_list: "n1".into(), shares, ..Allocation::default() };
                let limit = decision.job(place.job).expect("a queued job").time_limit;
                decision.start(place.job, allocation, limit);
                decision.settle();
            }
        });
    }

    pub fn job(&self, name: &str) -> Shared<Job> {
        self.state.resolve(&JobRef::parse(name).expect("a job id")).first().expect("a job in memory").job.clone()
    }

    pub fn exit(&mut self, name: &str, code: u8) {
        self.exit_run(self.job(name).run_id(), code);
    }

    pub fn exit_run(&mut self, run: RunId, code: u8) {
        let exit = Exit { code, signal: 0 };
        let step = StepReport {
            run,
            step: StepId::Batch,
            at: self.now,
            exit,
            usage: Default::default(),
            fault: None,
            stopped: false,
        };
        self.decide(|decision| {
            decision.report(N1, &Report::StepEnded(Box::new(step)));
            decision.report(N1, &Report::Cleared(run));
        });
    }

    /// Each record as `LABEL STATE`, with the reason of one that is not in the queue yet.
    pub fn picture(&self) -> String {
        let line = |job: &Shared<Job>| {
            let queued = self.state.queue().values().flatten().any(|place| place.job == job.id);
            let reason = (job.is_pending() && !queued).then(|| format!(" {}", self.state.reason(job, self.now).name()));
            format!("{} {}{}", job.label(), job.state().short_name(), reason.unwrap_or_default())
        };
        let mut lines: Vec<_> = self.state.jobs().values().map(line).collect();
        lines.sort();
        lines.join(", ")
    }

    /// What the nodes were told since the last call.
    pub fn instructions(&mut self) -> Vec<Instruction> {
        let effects = self.effects.drain(..);
        effects
            .filter_map(|effect| if let Effect::Instruct(_, instruction) = effect { Some(instruction) } else { None })
            .collect()
    }
}
