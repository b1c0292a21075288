//! Messages and log records that no command or controller would write, put through all the pure code that reads them.

mod forgery;

use drover_cluster::{Decision, Event, Past, State};
use drover_model::dependency::Dependency;
use drover_model::filter::{JobFilter, JobRef};
use drover_model::node::NodeReport;
use drover_model::order::{ArrayRequest, JobAction, JobChange, JobOrder, NodeOrder, PartitionOrder, Submission};
use drover_model::parallel::{StepKey, StepRequest};
use drover_model::shape::{GresRequest, Memory, Per, Shape};
use drover_model::spec::Owner;
use drover_model::{IndexSet, JobId, Mebibytes, NodeIndex, Seconds, TimeLimit, Timestamp, Uid, codec};
use drover_report::{Scene, jobs, nodes, why};
use drover_scheduler::Scheduler;
use drover_wire::listing::{Grouping, HistoryQuery, Listing, NodeQuery, QueueQuery, Subject};
use drover_wire::request::Request;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const CONF: &str = "SlurmdParameters=config_overrides\nSelectType=select/cons_tres\nGresTypes=gpu\nLicenses=a:2
SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=10\nPriorityType=priority/multifactor\nPriorityWeightAge=9
NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=1000 Features=a,b
NodeName=n3 CPUs=4 RealMemory=1000 Features=b Gres=gpu:a:2\nPartitionName=a Nodes=ALL Default=YES\n";

struct World {
    state: State,
    scheduler: Scheduler,
    now: Timestamp,
    log: Vec<Event>,
}

impl World {
    /// With a job that runs and a job that waits.
    fn new() -> World {
        let now = Timestamp::from_seconds(1_800_000_000);
        let mut world = World { state: State::default(), scheduler: Scheduler::default(), now, log: Vec::new() };
        world.decide(|decision| {
            decision.configure(drover_config::parse(CONF).expect("a valid config").config);
            (0..3).for_each(|node| decision.node_registered(NodeIndex(node), NodeReport::default(), &[]));
        });
        for token in [1, 2] {
            let mut submission = Submission { token, ..batch() };
            submission.spec.edit().demand.edit().shape.tasks = Some(12);
            world.obey(&Request::Submit(submission.into()));
        }
        world
    }

    fn decide(&mut self, input: impl FnOnce(&mut Decision)) {
        let mut decision = Decision::new(&mut self.state, self.now);
        input(&mut decision);
        decision.settle();
        self.scheduler.run(&mut decision);
        self.log.extend(decision.finish().events);
    }

    fn scene(&self) -> Scene<'_> {
        Scene { state: &self.state, caller: Uid::ROOT, user: "", groups: &[], now: self.now, vitals: &|_| None }
    }

    /// A refusal is as good an answer as any.
    fn obey(&mut self, request: &Request) {
        let (by, past) = (Uid::ROOT, &Past::new());
        match request {
            Request::Submit(job) => self.decide(|it| _ = it.submit(job, Owner::default().into(), by, past)),
            Request::Jobs(order) => self.decide(|it| _ = it.order_jobs(order, by, past)),
            Request::Nodes(order) => self.decide(|it| _ = it.order_nodes(order, by)),
            Request::Partition(order) => self.decide(|it| _ = it.order_partition(order, by)),
            Request::List(listing) => _ = self.list(listing),
            _ => {}
        }
    }

    fn list(&self, listing: &Listing) -> Result<(), drover_model::Refusal> {
        drover_report::list(&self.scene(), listing, &mut std::iter::empty(), &mut |_| Ok(()))
    }

    /// Whatever was let in can be shown, explained and logged, now and once timers have rung.
    fn check(&mut self) {
        for _ in 0..2 {
            let job_fields = || jobs::FIELDS.iter().map(|field| field.names.key);
            self.list(&Listing::new(Subject::Jobs(QueueQuery::default()), job_fields())).expect("jobs are listed");
            let node_fields = nodes::fields().map(|field| field.names.key);
            self.list(&Listing::new(Subject::Nodes(NodeQuery::default()), node_fields)).expect("nodes are listed");
            for &id in self.state.jobs().keys().take(4) {
                why::Dossier::new(&self.scene(), &id.into()).tell().expect("a job in memory is explained");
            }
            self.now = self.now + Seconds(4000);
            self.decide(|_| ());
        }
        assert_eq!(codec::decode::<Vec<Event>>(&codec::encode(&self.log)).ok().as_ref(), Some(&self.log));
    }
}

fn batch() -> Submission {
    let mut submission = Submission { script: Some("#!/bin/sh".into()), ..Submission::default() };
    submission.spec.edit().demand.edit().time_limit = Some(TimeLimit::Minutes(60));
    submission
}

fn requests() -> Vec<Request> {
    let gpu = GresRequest { name: "gpu".into(), kind: None, count: 1, per: Per::Node };
    let mut rich = batch();
    let shape = &mut rich.spec.edit().demand.edit().shape;
    (shape.gres, shape.memory, shape.nodes) = (vec![gpu], Some(Memory::PerCpu(Mebibytes(1))), Some(1.into()));
    let array = Some(ArrayRequest { tasks: IndexSet::from_iter(1..4), throttle: Some(2) });
    let dependent = Submission { array, dependency: Dependency::parse("after:1+1?afterok:2").ok(), ..batch() };
    let filter = |id| JobFilter { jobs: vec![JobRef::from(JobId(id))], ..JobFilter::default() };
    let update =
        |id, change| Request::Jobs(JobOrder { filter: filter(id), action: JobAction::Update(vec![change]) }.into());
    let list = |subject, field| Request::List(Listing::new(subject, [field]).into());
    vec![
        Request::Submit(batch().into()),
        Request::Submit(rich.into()),
        Request::Submit(dependent.into()),
        update(1, JobChange::TimeLimitBy(1)),
        update(2, JobChange::Tasks(1)),
        Request::Nodes(
            NodeOrder { nodes: "n1".into(), weight: Some(1), reason: Some("a".into()), ..NodeOrder::default() }.into(),
        ),
        Request::Partition(PartitionOrder::Update { name: "a".into(), settings: vec![("MaxTime".into(), "5".into())] }),
        list(Subject::Jobs(QueueQuery { filter: filter(2), ..QueueQuery::default() }), "Label"),
        list(Subject::Runs(HistoryQuery { truncate: true, steps: true, ..HistoryQuery::default() }), "Elapsed"),
        list(Subject::NodeGroups(NodeQuery::default(), Grouping::Alike), "NodeHost"),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_forged_request_is_refused_or_leaves_a_cluster_that_works(
        request in (select(requests()), forgery::edits()).prop_map(|(request, edits)| forgery::forge(request, &edits)),
    ) {
        let mut world = World::new();
        world.obey(&request);
        world.check();
    }

    #[test]
    fn a_forged_shape_is_refused_or_leaves_a_cluster_that_works(
        shape in forgery::edits().prop_map(|edits| forgery::forge(Shape::default(), &edits[..edits.len() / 3])),
    ) {
        let (mut world, mut job) = (World::new(), batch());
        job.spec.edit().demand.edit().shape = shape;
        world.obey(&Request::Submit(job.into()));
        world.check();
    }

    #[test]
    fn a_forged_step_is_refused_or_leaves_a_cluster_that_works(edits in forgery::edits()) {
        let (mut world, step) = (World::new(), forgery::forge(StepRequest::default(), &edits[..edits.len() / 3]));
        let step = StepRequest { job: JobId(1).into(), ..step };
        world.decide(|decision| _ = decision.start_step(&step, StepKey::default(), Uid::ROOT));
        world.check();
    }

    #[test]
    fn any_constraint_is_refused_or_leaves_a_cluster_that_works(
        constraint in r"([ab]|[ab][&|]|[ab]\*[0-3]|4294967296|é|[\[\]()&|,* ]){1,7}",
        nodes in 1..4u32,
    ) {
        let (mut world, mut job) = (World::new(), batch());
        let shape = &mut job.spec.edit().demand.edit().shape;
        (shape.constraint, shape.nodes) = (Some(constraint.into()), Some(nodes.into()));
        world.obey(&Request::Submit(job.into()));
        world.check();
    }

    #[test]
    fn damaged_bytes_are_refused_or_read_as_something_that_reads_back(
        request in select(requests()),
        damage in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let damaged = |mut bytes: Vec<u8>| {
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes
        };
        if let Ok(request) = codec::decode::<Request>(&damaged(codec::encode(&request))) {
            prop_assert!(codec::decode::<Request>(&codec::encode(&request)).is_ok());
        }
        if let Ok(events) = codec::decode::<Vec<Event>>(&damaged(LOG.clone())) {
            prop_assert_eq!(codec::decode::<Vec<Event>>(&codec::encode(&events)).ok(), Some(events));
        }
    }
}

static LOG: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| codec::encode(&World::new().log[1..].to_vec()));
