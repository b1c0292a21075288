//! The server's threads that wait on sockets, and turn what comes into events.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use drover_wire::frame;
use nix::unistd::geteuid;

use crate::protocol::ToServer;
use crate::{owner, pmi, pmix};

const STACK_BYTES: usize = 128 << 10;

pub enum Event {
    Supervisor(ToServer),
    SupervisorGone,
    PmiOpened(pmi::Client, Arc<TcpStream>),
    Pmi(pmi::Client, Result<pmi::Command, String>),
    PmiClosed(pmi::Client),
    PmixKnocked(Arc<TcpStream>),
    Pmix(pmix::Call),
    Broken(io::Error),
}

pub fn hear_supervisor(mut supervisor: UnixStream, events: Sender<Event>) -> io::Result<()> {
    spawn(move || {
        while let Ok(message) = frame::read(&mut supervisor) {
            let _ = events.send(Event::Supervisor(message));
        }
        let _ = events.send(Event::SupervisorGone);
    })
}

pub fn admit_tasks(door: TcpListener, events: Sender<Event>) -> io::Result<()> {
    spawn(move || {
        let admitted = door.incoming().zip(0..).try_for_each(|(stream, client)| admit(stream?, client, events.clone()));
        let _ = admitted.map_err(|error| events.send(Event::Broken(error)));
    })
}

/// Any user of the host can reach the port. Root's are the connections that the supervisor makes for tasks.
fn admit(stream: TcpStream, client: pmi::Client, events: Sender<Event>) -> io::Result<()> {
    if !owner::of_peer(&stream)?.is_some_and(|owner| owner == geteuid() || owner.is_root()) {
        return Ok(());
    }
    stream.set_nodelay(true)?;
    spawn(move || {
        let (stream, mut first) = (Arc::new(stream), [0]);
        // PMI begins with "cmd=", and PMIx with the number -1.
        let _ = events.send(match stream.peek(&mut first) {
            Ok(1) if first == *b"c" => {
                hear_pmi(&stream, client, &events);
                Event::PmiClosed(client)
            }
            Ok(1) => Event::PmixKnocked(stream),
            _ => return,
        });
    })
}

fn hear_pmi(stream: &Arc<TcpStream>, client: pmi::Client, events: &Sender<Event>) -> Option<()> {
    events.send(Event::PmiOpened(client, stream.clone())).ok()?;
    let (mut reader, mut buffer) = (pmi::Reader::default(), [0; 4096]);
    loop {
        while let Some(command) = reader.take().transpose() {
            let readable = command.is_ok();
            events.send(Event::Pmi(client, command)).ok().filter(|()| readable)?;
        }
        let length = (&**stream).read(&mut buffer).ok().filter(|&length| length > 0)?;
        reader.push(&buffer[..length]);
    }
}

/// `libpmix` listens on a port of its own, which did not exist when the task was told where to knock.
pub fn relay(task: Arc<TcpStream>, library: SocketAddr) -> io::Result<()> {
    let library = Arc::new(TcpStream::connect(library)?);
    library.set_nodelay(true)?;
    [(task.clone(), library.clone()), (library, task)].into_iter().try_for_each(|(from, to)| {
        spawn(move || {
            let _ = io::copy(&mut &*from, &mut &*to);
            let _ = to.shutdown(Shutdown::Write);
        })
    })
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map(drop)
}
