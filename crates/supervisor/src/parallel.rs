//! A step's ties to its tree: it starts the tasks that the launch names, and passes on their I/O, signals and exits.

use std::collections::BTreeMap;
use std::net::{IpAddr, TcpStream};
use std::rc::Rc;
use std::time::{Duration, Instant};

use drover_model::job::Outcome;
use drover_model::run::Fault;
use drover_model::step::Exit;
use drover_tree::hello::{self, Hello, Pass};
use drover_tree::launch::Launch;
use drover_tree::message::{Measurement, Output};
use drover_tree::{Branch, Event, Link, Up};
use nix::poll::PollFd;

use crate::Folder;
use crate::cast::Cast;
use crate::display::Display;
use crate::mpi::Mpi;
use crate::protocol::{KILLED, NEVER_RAN, Plan, Work};
use crate::step::Step;
use crate::streams::Streams;
use crate::system::{self, Woken};

/// How long after `KillWait` a step that was stopped waits for its other nodes and its reader.
const STRAGGLERS: Duration = Duration::from_secs(5);

pub struct Parallel {
    branch: Branch,
    streams: Streams,
    mpi: Option<Mpi>,
    display: Option<Display>,
    folder: Folder,
    /// `None` until the launch, and for a node without tasks.
    first_rank: Option<u32>,
    /// When to stop waiting for the launch, or for the rest of the tree.
    deadline: Option<Instant>,
    launched: bool,
    /// A fault that the tree knows of.
    fault_told: bool,
    memory_told: bool,
    has_other_nodes: bool,
    gave_up: bool,
}

impl Parallel {
    /// `None` for a step that has no key.
    pub fn new(plan: &Plan, folder: &Folder) -> Option<Parallel> {
        let pass = Pass { hello: Hello { run: plan.run, step: plan.step }, key: plan.key? };
        let (branch, deadline) = match plan.work {
            Work::Script(_) | Work::Extern { .. } => (Branch::alone(pass, plan.node.clone()), None),
            Work::Admitted(_) => (Branch::new(pass).owned_by(plan.user.uid), Some(Instant::now() + hello::PATIENCE)),
        };
        let (streams, launched) = (Streams::default(), deadline.is_none());
        Some(Parallel {
            branch,
            streams,
            mpi: None,
            display: None,
            folder: folder.clone(),
            first_rank: None,
            deadline,
            launched,
            fault_told: false,
            memory_told: false,
            has_other_nodes: false,
            gave_up: false,
        })
    }

    pub fn answer(&mut self, caller: TcpStream) {
        self.branch.answer(caller);
    }

    pub fn take_refused(&mut self) -> Vec<IpAddr> {
        self.branch.take_refused()
    }

    pub fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        let mpi = self.mpi.as_ref().and_then(Mpi::poll_fd);
        self.branch
            .poll_fds()
            .chain(self.streams.poll_fds(self.branch.has_room()))
            .chain(mpi)
            .chain(self.display.iter().flat_map(Display::poll_fds))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.into_iter().chain(self.branch.deadline()).min()
    }

    /// The controller ends the step.
    pub fn stop(&mut self, step: &mut Step, outcome: Outcome) {
        if self.launched && self.deadline.is_none() {
            self.deadline = Instant::now().checked_add(step.kill_wait().saturating_add(STRAGGLERS));
            if !step.has_ended() || self.branch.node() == 0 {
                self.branch.report(Up::Stopped(outcome));
            }
            if step.has_ended() && !step.is_finishing() && self.branch.awaits_children() {
                step.announce(outcome);
            }
        }
    }

    /// Deals with what came from the tree.
    pub fn listen(&mut self, step: &mut Step, woken: &Woken) {
        self.branch.exchange(|descriptor| woken.is_ready(descriptor));
        while let Some(event) = self.branch.next_event() {
            match event {
                Event::Launch(launch) => self.launch(step, &launch),
                Event::Input(bytes) => self.streams.add_input(&bytes),
                Event::InputEnd => self.streams.end_input(),
                Event::Resize(window) => self.streams.resize(window),
                Event::Signal(signal) => {
                    self.mpi.iter_mut().for_each(|mpi| mpi.killed |= signal == libc::SIGKILL);
                    step.signal(signal, true);
                }
                Event::End(outcome) => step.finish(outcome),
                Event::Abandon(_) if step.has_ended() => {}
                Event::Abandon(cause) => {
                    self.fault_told = true;
                    step.fail(Fault::Abandoned(cause), KILLED);
                }
                Event::Measure => {
                    let node = self.branch.node();
                    self.branch.measured(step.measure().map(|(usage, pids)| Measurement { node, usage, pids }));
                }
                Event::Gathered(round) => self.mpi.iter_mut().for_each(|mpi| mpi.gathered(&round)),
                Event::Post(letter) => self.mpi.iter_mut().for_each(|mpi| mpi.receive(letter.clone())),
            }
        }
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
            self.gave_up = true;
            if !self.launched {
                let text = format!("srun did not reach {} in {} s", step.plan().node, hello::PATIENCE.as_secs());
                step.fail(Fault::NotLaunched(text.into()), NEVER_RAN);
            }
        }
    }

    /// Tells the tree what the tasks did. `gone` says that no process is left. Returns whether all has been told.
    pub fn speak(&mut self, step: &mut Step, woken: &Woken, gone: bool) -> bool {
        let node = self.branch.node();
        self.branch.input_taken(self.streams.feed());
        self.display.iter_mut().for_each(|display| display.pump(&mut self.branch));
        let exits = step.take_exits();
        self.streams.collect(&mut self.branch, woken, |rank| exits.iter().any(|(ended, _)| *ended == rank));
        if let Some(Fault::NotLaunched(text) | Fault::NodeBroken(text)) = step.fault().filter(|_| !self.fault_told) {
            self.fault_told = true;
            self.branch.report(Up::Failed { node, cause: format!("{}: {text}", step.plan().node).into() });
        }
        self.mpi.take_if(|mpi| !mpi.advance(step, &mut self.branch, woken, &exits));
        if let Some(Fault::OutOfMemory(text)) = step.fault().filter(|_| !self.memory_told) {
            self.memory_told = true;
            self.branch.report(Up::Stopped(Outcome::OutOfMemory));
            // Tasks that were cut short here leave those of other nodes waiting for them.
            if step.was_killed_for_memory() && self.has_other_nodes {
                self.branch.report(Up::Failed { node, cause: format!("{}: {text}", step.plan().node).into() });
            }
        }
        let mut alike = BTreeMap::<Exit, Vec<u32>>::new();
        exits.into_iter().for_each(|(rank, exit)| alike.entry(exit).or_default().push(rank));
        for (exit, ranks) in alike {
            self.branch.report(Up::Exited { node, ranks: ranks.into_iter().collect(), exit });
        }
        loop {
            if gone {
                self.conclude(step);
            }
            if gone && (self.branch.is_done() || self.gave_up) {
                return true;
            }
            self.branch.flush();
            // Flushing can make room, and an outlet that is empty would wake nobody.
            if !(gone && (self.branch.is_done() || self.branch.has_room() && !self.streams.is_drained())) {
                return false;
            }
        }
    }

    pub fn farewell(self) -> impl Iterator<Item = Link> {
        self.branch.farewell()
    }

    /// Adds to the error output of the node's first task.
    pub fn say(&mut self, line: String) {
        if let Some(rank) = self.first_rank {
            self.branch.output(Output { rank, is_error: true, bytes: line.into_bytes().into() });
        }
    }

    /// SIGTERM by order, as at the start of a grace time, is announced as a cancellation.
    pub fn tell_of_termination(&mut self, step: &mut Step) {
        if self.launched && !step.is_finishing() && !step.has_ended() {
            step.announce(Outcome::Cancelled);
            self.pass_on_last_line(step);
        }
    }

    /// Tasks that outlast `KillWait` also outlast an `srun` in the job's script, so the line does not wait for them.
    pub fn pass_on_last_line(&mut self, step: &mut Step) {
        if !step.has_error_file() && step.fault().is_none() {
            self.say_last_line(step);
        }
    }

    fn say_last_line(&mut self, step: &mut Step) {
        if let Some(line) = step.take_last_line().filter(|_| !self.fault_told) {
            self.say(line);
        }
    }

    fn conclude(&mut self, step: &mut Step) {
        self.streams.drain(&mut self.branch);
        if self.streams.is_drained() {
            self.say_last_line(step);
            self.branch.tasks_ended();
        }
    }

    fn launch(&mut self, step: &mut Step, launch: &Rc<Launch>) {
        (self.launched, self.deadline, self.has_other_nodes) = (true, None, launch.node(1).is_some());
        let node = self.branch.node();
        let Work::Admitted(ticket) = step.plan().work.clone() else { return };
        system::allow_many_files();
        let tasks = Cast::new(launch, node, &ticket).and_then(|cast| {
            cast.complete(step.plan_mut());
            let tasks = cast.tasks(step.plan(), &mut self.streams).and_then(|mut tasks| {
                self.mpi = Mpi::offer(launch, node, step, &mut tasks)?;
                if let Some(x11) = cast.part.options.x11.as_ref().filter(|x11| x11.nodes.contains(node)) {
                    let display = Display::open(&x11.cookie, self.folder.x_authority(), step.plan().user.uid)?;
                    tasks.iter_mut().for_each(|task| task.variables.extend(display.variables.clone()));
                    self.display = Some(display);
                }
                Ok(tasks)
            });
            tasks.map_err(|error| format!("cannot set up the tasks: {error}"))
        });
        match tasks {
            Ok(tasks) => {
                self.first_rank = tasks.first().map(|task| task.rank);
                step.start(tasks, node, launch.node(node).map(|(_, part)| &part.options.binding));
                self.branch.report(Up::Started { node });
            }
            Err(text) => step.fail(Fault::NotLaunched(text.into()), NEVER_RAN),
        }
    }
}
