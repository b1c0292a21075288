//! The MPI server of one step on one node: its program and its one loop.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::mem;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use drover_model::{Bytes, codec};
use drover_wire::frame;
use minicbor::{Decode, Decoder, Encode};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;

use crate::pmi::{self, Effect, Exchange};
use crate::pmix::{self, Call, Fetches, Library};
use crate::protocol::{Abort, FromServer, ToServer};
use crate::reception::{self, Event};
use crate::roll::Roll;
use crate::{SERVER, World};

/// Its standard input is the supervisor's socket, and its standard output the [`crate::Door`].
pub fn main(_arguments: Vec<OsString>) -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("drover {SERVER}: {error}; only a supervisor starts this program");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> io::Result<()> {
    // Signals to the step are meant for its tasks, which need the server until they end.
    SigSet::all().thread_block()?;
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    nix::sys::prctl::set_name(c"drover-mpi")?;
    let mut supervisor = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let door = io::stdout().as_fd().try_clone_to_owned()?.into();
    nix::unistd::dup2_stdout(io::stderr())?;
    let ToServer::Serve(layout) = frame::read(&mut supervisor)? else { return Err(io::ErrorKind::InvalidData.into()) };
    let world = World::from(layout);

    let (events, inbox) = mpsc::channel();
    reception::hear_supervisor(supervisor.try_clone()?, events.clone())?;
    reception::admit_tasks(door, events.clone())?;
    let mut server = Server::new(&world, supervisor, events);
    for event in inbox.iter().take_while(|event| !matches!(event, Event::SupervisorGone)) {
        if let Err(abort) = server.handle(event)
            && !mem::replace(&mut server.aborted, true)
        {
            let _ = server.tell(FromServer::Abort(abort));
        }
        if server.roll.all_ended() {
            break;
        }
    }
    server.library.into_iter().for_each(|(library, _)| library.stop());
    Ok(())
}

/// One node's part of a fence.
#[derive(Encode, Decode)]
enum Part {
    #[n(0)]
    Pmi(#[n(0)] pmi::Pairs),
    #[n(1)]
    Pmix(#[n(0)] Bytes),
}

struct Server<'a> {
    world: &'a World,
    supervisor: UnixStream,
    events: Sender<Event>,
    roll: Roll,
    exchange: Exchange<'a>,
    clients: HashMap<pmi::Client, Arc<TcpStream>>,
    library: Option<(Library, SocketAddr)>,
    fetches: Fetches,
    /// The first is under way. Those of PMI have no answer here.
    fences: VecDeque<(Bytes, Option<pmix::Answer>)>,
    gathered: Vec<u8>,
    aborted: bool,
}

impl Server<'_> {
    fn new(world: &World, supervisor: UnixStream, events: Sender<Event>) -> Server<'_> {
        Server {
            world,
            supervisor,
            events,
            roll: Roll::new(world),
            exchange: Exchange::new(world),
            clients: HashMap::new(),
            library: None,
            fetches: Fetches::default(),
            fences: VecDeque::new(),
            gathered: Vec::new(),
            aborted: false,
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Abort> {
        match event {
            Event::Supervisor(ToServer::Ended { rank, exit }) => self.roll.ended(rank, exit)?,
            Event::Supervisor(ToServer::Gathered { piece, last }) => {
                self.gathered.extend(&*piece);
                if last {
                    self.end_fence()?;
                }
            }
            Event::Supervisor(ToServer::Received(letter)) => {
                let letter = codec::decode(&letter).map_err(broken)?;
                self.start_library()?;
                let reply = self.library.as_ref().and_then(|(library, _)| self.fetches.read(letter, library));
                self.tell(reply)?;
            }
            Event::Supervisor(ToServer::Serve(_)) | Event::SupervisorGone => {}
            Event::PmiOpened(client, stream) => drop(self.clients.insert(client, stream)),
            Event::Pmi(client, request) => {
                let effects = request.and_then(|request| self.exchange.handle(client, &request));
                self.carry_out(
                    effects.map_err(|how| Abort::failure(format!("a task broke the PMI protocol: {how}")))?,
                )?;
            }
            Event::PmiClosed(client) => {
                self.clients.remove(&client);
                self.exchange.closed(client);
            }
            Event::PmixKnocked(task) => reception::relay(task, self.start_library()?).map_err(broken)?,
            Event::Pmix(call) => self.answer(call)?,
            Event::Broken(error) => return Err(broken(error)),
        }
        Ok(())
    }

    fn carry_out(&mut self, effects: Vec<Effect>) -> Result<(), Abort> {
        for effect in effects {
            match effect {
                // A client that is gone is dealt with when its task ends.
                Effect::Reply(client, reply) => {
                    self.clients.get(&client).map(|stream| (&**stream).write_all(reply.to_text().as_bytes()));
                }
                Effect::Joined(rank) => self.roll.joined(rank)?,
                Effect::Finalized(rank) => self.roll.finalized(rank),
                Effect::Aborted(abort) => return Err(abort),
                Effect::Fence(pairs) => self.begin_fence(&Part::Pmi(pairs), None)?,
            }
        }
        Ok(())
    }

    fn answer(&mut self, call: Call) -> Result<(), Abort> {
        match call {
            Call::Joined(rank) => self.roll.joined(rank)?,
            Call::Finalized(rank) => self.roll.finalized(rank),
            // The program then exits with the code, and the shell that may have started it lives on.
            Call::Abort { done, .. } if self.world.size() == 1 => done.release(),
            Call::Abort { rank, code, .. } => return Err(Abort::called_by(rank, code)),
            Call::Fence { ranks, data, answer } => match ranks.filter(|ranks| ranks.len() < self.world.nodes.len()) {
                None => self.begin_fence(&Part::Pmix(data.into()), Some(answer))?,
                Some(ranks) if ranks.iter().all(|&rank| self.world.is_local(rank)) => answer.deliver(Ok(data)),
                Some(_) => answer.deliver(Err(pmix::ERR_NOT_SUPPORTED)),
            },
            Call::Fetch { rank, answer } => {
                let letter = self.fetches.ask(self.world, rank, answer);
                self.tell(letter)?;
            }
            Call::Found { ticket, data } => {
                let letter = self.fetches.found(ticket, data);
                self.tell(letter)?;
            }
        }
        Ok(())
    }

    fn start_library(&mut self) -> Result<SocketAddr, Abort> {
        if let Some((_, address)) = &self.library {
            return Ok(*address);
        }
        let events = self.events.clone();
        let started = Library::start(self.world, move |call| drop(events.send(Event::Pmix(call))));
        let started = started.map_err(|error| Abort::failure(format!("the program needs PMIx: {error}")))?;
        Ok(self.library.insert(started).1)
    }

    fn begin_fence(&mut self, part: &Part, answer: Option<pmix::Answer>) -> Result<(), Abort> {
        self.fences.push_back((codec::encode(part).into(), answer));
        if self.fences.len() == 1 { self.gather() } else { Ok(()) }
    }

    fn gather(&self) -> Result<(), Abort> {
        self.tell(self.fences.front().map(|(part, _)| FromServer::Gather(part.clone())))
    }

    fn end_fence(&mut self) -> Result<(), Abort> {
        let Some((_, answer)) = self.fences.pop_front() else { return Ok(()) };
        let gathered = mem::take(&mut self.gathered);
        let (mut parts, mut pairs, mut data) = (Decoder::new(&gathered), Vec::new(), Vec::new());
        while parts.position() < gathered.len() {
            match (parts.decode().map_err(broken)?, &answer) {
                (Part::Pmi(more), None) => pairs.extend(more),
                (Part::Pmix(more), Some(_)) => data.extend(&*more),
                _ => return Err(Abort::failure("some tasks speak PMI and others PMIx; build all with one MPI".into())),
            }
        }
        self.gather()?;
        match answer {
            Some(answer) => answer.deliver(Ok(data)),
            None => {
                let effects = self.exchange.fenced(pairs);
                self.carry_out(effects)?;
            }
        }
        Ok(())
    }

    fn tell(&self, message: impl Into<Option<FromServer>>) -> Result<(), Abort> {
        message.into().map_or(Ok(()), |message| frame::write(&mut &self.supervisor, &message)).map_err(broken)
    }
}

fn broken(error: impl Display) -> Abort {
    Abort::failure(format!("the MPI server failed: {error}"))
}
