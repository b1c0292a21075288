//! Trees of branches over loopback, all driven by the test's one thread.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use drover_model::parallel::StepKey;
use drover_model::{JobId, RunId, StepId};
use nix::poll::poll;

use super::*;
use crate::Client;
use crate::hello::{self, Address, Hello};
use crate::launch::{Node, Part, Work};
use crate::message::{INPUT_WINDOW, OUTPUT_WINDOW, Output};

const PASS: Pass = Pass {
    hello: Hello { run: RunId { job: JobId(1), attempt: 0 }, step: StepId::Numbered(0) },
    key: StepKey([7; 32]),
};

struct Host {
    port: TcpListener,
    /// Accepted, with no whole hello yet.
    strangers: Vec<TcpStream>,
    branch: Option<Branch>,
    parting: Vec<Link>,
    events: Vec<Event>,
}

struct Grove {
    hosts: Vec<Host>,
    launch: Launch,
    client: Option<Client>,
    heard: Vec<Up>,
    error: Option<io::Error>,
}

impl Host {
    fn turn(&mut self) {
        self.strangers.extend(self.port.accept().map(|(stream, _)| stream));
        let Some(branch) = &mut self.branch else { return self.parting.iter_mut().for_each(Link::flush) };
        let greeted = |stream: &mut TcpStream| {
            stream.set_nonblocking(true).is_ok() && stream.peek(&mut [0; hello::BYTES]).ok() == Some(hello::BYTES)
        };
        for mut stream in self.strangers.extract_if(.., greeted) {
            stream.read_exact(&mut [0; hello::BYTES]).unwrap();
            branch.answer(stream);
        }
        branch.exchange(|_| true);
        self.events.extend(std::iter::from_fn(|| branch.next_event()));
        branch.flush();
        self.parting.extend(self.branch.take_if(|branch| branch.is_done()).into_iter().flat_map(Branch::farewell));
    }
}

impl Grove {
    fn new(nodes: u32) -> Grove {
        let (streams, options, environment, process) = Default::default();
        let part = Part { pass: PASS, work: Work::Command(Vec::new()), environment, process, streams, options };
        let mut launch = Launch { parts: vec![part], ..Launch::default() };
        let hosts = (0..nodes).map(|node| {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            port.set_nonblocking(true).unwrap();
            let address = Address { host: "127.0.0.1".into(), port: port.local_addr().unwrap().port() };
            launch.nodes.push(Node { name: format!("n{node}").into(), address, part: 0, ranks: node.into() });
            let (strangers, parting, events) = Default::default();
            Host { port, strangers, branch: Some(Branch::new(PASS)), parting, events }
        });
        Grove { hosts: hosts.collect(), launch, client: None, heard: Vec::new(), error: None }
    }

    fn launched(nodes: u32) -> Grove {
        let mut grove = Grove::new(nodes);
        grove.client = Client::launch(grove.launch.clone()).ok();
        grove.until_all(|event| matches!(event, Event::Launch(_)));
        grove
    }

    fn branch(&mut self, node: u32) -> &mut Branch {
        self.hosts[node as usize].branch.as_mut().unwrap()
    }

    fn client(&mut self) -> &mut Client {
        self.client.as_mut().unwrap()
    }

    #[track_caller]
    fn until(&mut self, mut holds: impl FnMut(&mut Grove) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds(self) {
            assert!(Instant::now() < deadline, "the condition never held");
            self.hosts.iter_mut().for_each(Host::turn);
            while let Some(message) = self.client.as_mut().and_then(|client| client.receive().transpose()) {
                match message {
                    Ok(message) => self.heard.push(message),
                    Err(error) => (self.error, self.client) = (Some(error), None),
                }
            }
            let branches = self.hosts.iter().filter_map(|host| host.branch.as_ref());
            poll(&mut branches.flat_map(Branch::poll_fds).collect::<Vec<_>>(), 1u8).unwrap();
        }
    }

    #[track_caller]
    fn until_all(&mut self, wanted: impl Fn(&Event) -> bool) {
        let has = |host: &Host| host.branch.is_none() || host.events.iter().any(&wanted);
        self.until(|grove| grove.hosts.iter().all(has));
    }

    #[track_caller]
    fn until_heard(&mut self, wanted: impl Fn(&Up) -> bool) {
        self.until(|grove| grove.heard.iter().any(&wanted));
    }
}

fn output(rank: u32, bytes: &[u8]) -> Output {
    Output { rank, is_error: false, bytes: bytes.into() }
}

#[test]
fn all_output_of_a_deep_tree_arrives_before_its_end() {
    let mut grove = Grove::launched(40);
    for node in 0..40 {
        grove.branch(node).output(output(node, b"line\n"));
        grove.branch(node).tasks_ended();
    }
    grove.until_heard(|up| matches!(up, Up::Done));
    let ranks = grove.heard.iter().filter_map(|up| if let Up::Output(output) = up { Some(output.rank) } else { None });
    assert_eq!(ranks.collect::<IndexSet>(), (0..=39).into());
    assert!(matches!(grove.heard[..], [.., Up::Done]) && grove.heard.len() == 41);
}

#[test]
fn a_reader_that_takes_nothing_holds_back_output_but_neither_signals_nor_exits() {
    let (mut grove, mut sent) = (Grove::launched(2), 0);
    let mut fill = |grove: &mut Grove| {
        while grove.branch(1).has_room() {
            grove.branch(1).output(output(1, &[0; 1 << 14]));
            sent += 1 << 14;
            assert!(sent < 3 * OUTPUT_WINDOW);
        }
    };
    grove.until(|grove| {
        fill(grove);
        !grove.branch(0).outflow.is_empty()
    });
    grove.client().send(&Down::Signal(10));
    grove.until_all(|event| matches!(event, Event::Signal(10)));
    fill(&mut grove);
    grove.branch(1).report(Up::Exited { node: 1, ranks: 1.into(), exit: Default::default() });
    grove.until_heard(|up| matches!(up, Up::Exited { .. }));

    [0, 1].into_iter().for_each(|node| grove.branch(node).tasks_ended());
    grove.until(|grove| {
        std::mem::take(&mut grove.heard).into_iter().any(|up| {
            if let Up::Output(output) = &up {
                sent -= output.bytes.len() as u32;
                grove.client().consumed(output);
            }
            matches!(up, Up::Done)
        })
    });
    assert_eq!(sent, 0);
}

#[test]
fn input_waits_for_the_slowest_node() {
    let mut grove = Grove::launched(18);
    grove.client().input(&[1; INPUT_WINDOW]);
    grove.until_all(|event| matches!(event, Event::Input(_)));
    (0..17).for_each(|node| grove.branch(node).input_taken(INPUT_WINDOW as u64));
    grove.branch(17).report(Up::Started { node: 17 });
    grove.until_heard(|up| matches!(up, Up::Started { .. }));
    assert_eq!(grove.client().input_room(), 0);
    grove.branch(17).input_taken(INPUT_WINDOW as u64);
    grove.until(|grove| grove.client().input_room() == INPUT_WINDOW);
}

#[test]
fn every_node_gets_what_all_contributed_and_posts_cross_the_tree() {
    let mut grove = Grove::launched(40);
    (0..40).for_each(|node| grove.branch(node).contribute(vec![node as u8]));
    let is_whole = |all: &[u8]| all.len() == 40 && (0..40).all(|node| all.contains(&node));
    grove.until_all(|event| matches!(event, Event::Gathered(all) if is_whole(all)));
    grove.branch(17).post(39, "hello".into());
    grove.until(|grove| matches!(grove.hosts[39].events.last(), Some(Event::Post(bytes)) if &bytes[..] == b"hello"));
}

#[test]
fn a_round_that_an_ended_node_misses_aborts_the_step() {
    let mut grove = Grove::launched(3);
    grove.branch(2).tasks_ended();
    grove.branch(1).contribute(Vec::new());
    grove.until_heard(|up| matches!(up, Up::Aborted { text, .. } if text.contains("n2 have ended")));
    grove.until_all(|event| matches!(event, Event::Signal(SIGKILL)));
}

#[test]
fn a_lost_node_or_client_ends_the_step_everywhere_with_the_cause() {
    let mut grove = Grove::launched(20);
    grove.hosts[1].branch = None;
    grove.until_heard(|up| matches!(up, Up::Failed { node: 1, .. }));
    grove.until_all(|event| matches!(event, Event::Abandon(cause) if cause.contains(" n1:")));

    let mut grove = Grove::launched(20);
    grove.client = None;
    grove.until_all(|event| matches!(event, Event::Abandon(cause) if cause.starts_with("srun was lost")));
}

#[test]
fn a_caller_without_the_key_launches_nothing_and_spoils_nothing() {
    let mut grove = Grove::new(1);
    let mut forged = grove.launch.clone();
    forged.parts[0].pass.key.0[0] ^= 1;
    grove.client = Client::launch(forged).ok();
    grove.until(|grove| grove.error.is_some());
    assert!(grove.error.take().unwrap().to_string().ends_with("that is not the step's key"));
    assert_eq!(grove.branch(0).take_refused(), [IpAddr::from(Ipv4Addr::LOCALHOST)]);
    assert!(grove.hosts[0].events.is_empty());
    grove.client = Client::launch(grove.launch.clone()).ok();
    grove.until_all(|event| matches!(event, Event::Launch(_)));
}

#[test]
fn a_client_that_attaches_gets_the_recent_output_and_can_leave() {
    let mut grove = Grove::launched(2);
    grove.branch(1).output(output(1, b"early\n"));
    grove.until_heard(|up| matches!(up, Up::Output(_)));
    let attached = Client::attach("n0".into(), &grove.launch.nodes[0].address, PASS, true);
    let _owner = grove.client.replace(attached);
    grove.until(|grove| grove.heard.len() == 3);
    assert!(
        matches!(&grove.heard[1..], [Up::Attached { nodes }, Up::Output(Output { rank: 1, .. })] if nodes.len() == 2)
    );
    grove.client = None;
    grove.until(|grove| grove.branch(0).listeners.len() == 1);
    assert!(!grove.branch(0).doomed);
}
