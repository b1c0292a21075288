//! A step's part in an MPI world: it starts the server at the first knock, and stands between that and the tree.

use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;

use drover_model::Digest;
use drover_model::environment::name_of;
use drover_model::job::variables;
use drover_model::step::Exit;
use drover_mpi::protocol::{Abort, FromServer, Layout, ToServer};
use drover_mpi::{Channel, Door};
use drover_tree::Branch;
use drover_tree::launch::{Launch, Node};
use nix::poll::{PollFd, PollFlags};

use crate::protocol::Plan;
use crate::recipe::{Program, Recipe, Stream};
use crate::step::Step;
use crate::system::Woken;
use crate::task::{self, Task};

/// How the names of the step's variables that the server gets begin.
const FOR_SERVER: [&str; 5] = ["HWLOC_", "LD_LIBRARY_PATH=", "PMIX_INSTALL_PREFIX=", "PMIX_MCA_", "TMPDIR="];

pub struct Mpi {
    door: Door,
    launch: Rc<Launch>,
    node: u32,
    /// `None` until somebody needs the server.
    channel: Option<Channel>,
    /// What the server is yet to be told.
    news: Vec<ToServer>,
    running: usize,
    gathering: bool,
    /// The tasks were killed from outside, so no rank is to blame.
    pub killed: bool,
}

impl Mpi {
    /// Tells the tasks where to knock, unless the launch says not to.
    pub fn offer(launch: &Rc<Launch>, node: u32, step: &mut Step, tasks: &mut [Task]) -> io::Result<Option<Mpi>> {
        let (Some((own, _)), Some(first)) = (launch.node(node), launch.parts.first()) else { return Ok(None) };
        let secret = Digest::of(&first.pass.key.0).0.first_chunk().copied().map_or(0, u64::from_le_bytes);
        let name = format!("drover.{}.{secret:016x}", first.pass.hello.run.job);
        let door = Door::open(launch.mpi, name, launch.task_count())?;

        let plan = step.plan_mut();
        let mut common = door.as_ref().map(|door| door.variables(&host(own))).unwrap_or_default();
        // Open MPI names its shared memory files after the host, and System V segments need no name. The daemons of
        // `mpirun` pass this on, so it is set without a door too.
        if launch.nodes.iter().filter(|other| other.address.host == own.address.host).nth(1).is_some()
            && !variables(&plan.environment).any(|entry| name_of(entry) == b"OMPI_MCA_shmem")
        {
            common.push("OMPI_MCA_shmem=sysv".into());
        }
        let common = common.iter().map(String::as_bytes);
        plan.environment = task::stored(task::overlay(variables(&plan.environment), common));

        let Some(door) = door else { return Ok(None) };
        let (launch, news, running) = (launch.clone(), Vec::new(), tasks.len());
        let mut mpi = Mpi { door, launch, node, channel: None, news, running, gathering: false, killed: false };
        if mpi.door.hands_out_connections() {
            mpi.start_server(step)?;
        }
        for task in tasks {
            let (own, connection) = mpi.door.invite(task.rank)?;
            task.variables.extend(own.into_iter().map(|entry| entry.into_bytes().into()));
            task.inherited.extend(connection);
        }
        Ok(Some(mpi))
    }

    pub fn poll_fd(&self) -> Option<PollFd<'_>> {
        let door = || (self.running > 0).then(|| PollFd::new(self.door.as_fd(), PollFlags::POLLIN));
        self.channel.as_ref().map(Channel::poll_fd).or_else(door)
    }

    pub fn gathered(&mut self, round: &[u8]) {
        self.gathering = false;
        self.channel.iter_mut().for_each(|channel| channel.send_gathered(round));
    }

    pub fn receive(&mut self, letter: drover_model::Bytes) {
        if self.running > 0 {
            self.news.push(ToServer::Received(letter));
        }
    }

    /// Says whether there is anything left to do.
    pub fn advance(&mut self, step: &mut Step, branch: &mut Branch, woken: &Woken, exits: &[(u32, Exit)]) -> bool {
        self.running -= exits.len();
        self.news.extend(exits.iter().map(|&(rank, exit)| ToServer::Ended { rank, exit }));
        let outcome = self.exchange(step, branch, woken);
        if let Err(error) = &outcome
            && self.running > 0
        {
            self.abort(step, branch, Abort::failure(format!("the MPI server failed: {error}")));
        }
        // After a fault, some tasks may never have started, and the server would wait for their end.
        outcome.is_ok() && !(step.has_ended() && self.running > 0)
    }

    fn exchange(&mut self, step: &mut Step, branch: &mut Branch, woken: &Woken) -> io::Result<()> {
        let has_post = || self.news.iter().any(|news| matches!(news, ToServer::Received(_)));
        if self.channel.is_none() && self.running > 0 && (woken.is_ready(self.door.as_fd()) || has_post()) {
            self.start_server(step)?;
        }
        let Some(channel) = &mut self.channel else { return Ok(()) };
        self.news.drain(..).for_each(|news| channel.send(&news));
        for message in channel.exchange()? {
            match message {
                FromServer::Gather(_) if mem::replace(&mut self.gathering, true) => {
                    return Err(io::Error::other("it joined two rounds at once"));
                }
                FromServer::Gather(part) => branch.contribute(part.to_vec()),
                FromServer::Send { node, message } => branch.post(node, message),
                FromServer::Abort(abort) => self.abort(step, branch, abort),
            }
        }
        Ok(())
    }

    fn abort(&mut self, step: &mut Step, branch: &mut Branch, abort: Abort) {
        if !step.is_finishing() && !mem::replace(&mut self.killed, true) {
            step.abort_with(abort.exit);
            branch.abort(abort.status(), format!("{}: {}", step.plan().node, abort.cause).into());
        }
    }

    fn start_server(&mut self, step: &mut Step) -> io::Result<()> {
        let nodes = self.launch.nodes.iter().map(|node| (host(node), node.ranks.clone())).collect();
        let (channel, input) = Channel::open(Layout { name: self.door.world().into(), nodes, here: self.node })?;
        let [input, door] = [input.as_fd(), self.door.as_fd()].map(|socket| Stream::Descriptor(socket.as_raw_fd()));
        step.start_mpi_server(server(step.plan(), [input, door, Stream::Inherited]))?;
        self.channel = Some(channel);
        Ok(())
    }
}

fn server(plan: &Plan, streams: [Stream; 3]) -> Recipe {
    let wanted = |entry: &&[u8]| FOR_SERVER.iter().any(|start| entry.starts_with(start.as_bytes()));
    let words = ["drover", drover_mpi::SERVER].map(str::as_bytes);
    let program = Program::new(b"/proc/self/exe", words, variables(&plan.environment).filter(wanted));
    Recipe::new(plan, streams).running(program, &plan.process.work_dir)
}

/// A host that is in two parts of a heterogeneous step has two servers, which PMIx tells apart by name.
fn host(node: &Node) -> String {
    if node.part == 0 { node.name.to_string() } else { format!("{}+{}", node.name, node.part) }
}
