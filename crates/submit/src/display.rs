//! The X display of whoever runs `srun --x11`.

use std::io;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use drover_commands::program::Failure;
use drover_model::{BadValue, Bytes};
use drover_tree::launch::{Launch, X11};

/// The port of display 0.
const FIRST_PORT: u16 = 6000;

/// The nodes of a step that get a display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    All,
    First,
    Last,
}

impl Reach {
    pub fn parse(word: Option<&str>) -> Result<Reach, BadValue> {
        match word.map(str::to_ascii_lowercase).as_deref() {
            None | Some("all") => Ok(Reach::All),
            Some("first") => Ok(Reach::First),
            Some("last") => Ok(Reach::Last),
            Some(other) => Err(BadValue::new(other, "all, first or last")),
        }
    }
}

pub struct Display {
    /// Empty for this host's socket.
    host: String,
    number: u16,
    cookie: Bytes,
}

impl Display {
    pub fn own() -> Result<Display, Failure> {
        let name = std::env::var("DISPLAY")
            .map_err(|_| Failure::new("No DISPLAY variable set, cannot setup x11 forwarding: log in with ssh -X"))?;
        let parts = name.rsplit_once(':').and_then(|(host, rest)| Some((host, rest.split('.').next()?.parse().ok()?)));
        let (host, number) = parts.ok_or_else(|| Failure::new(format_args!("DISPLAY={name} is not HOST:NUMBER")))?;
        let listed = Command::new("xauth").args(["list", &name]).output();
        let listed = listed.map_err(|error| Failure::new(format_args!("cannot run xauth for --x11: {error}")))?;
        let cookie = String::from_utf8_lossy(&listed.stdout).lines().find_map(cookie);
        let cookie = cookie.ok_or_else(|| Failure::new(format_args!("xauth has no MIT-MAGIC-COOKIE-1 for {name}")))?;
        Ok(Display { host: if host == "unix" { "" } else { host }.to_owned(), number, cookie })
    }

    pub fn add_to(&self, launch: &mut Launch, reach: Reach) {
        let last = (launch.nodes.len() as u32).saturating_sub(1);
        let nodes = match reach {
            Reach::All => 0..=last,
            Reach::First => 0..=0,
            Reach::Last => last..=last,
        };
        let x11 = X11 { nodes: nodes.into(), cookie: self.cookie.clone() };
        launch.parts.iter_mut().for_each(|part| part.options.x11 = Some(x11.clone()));
    }

    pub fn connect(&self) -> io::Result<OwnedFd> {
        if self.host.is_empty() {
            let stream = UnixStream::connect(format!("/tmp/.X11-unix/X{}", self.number))?;
            return stream.set_nonblocking(true).map(|()| stream.into());
        }
        let stream = TcpStream::connect((&*self.host, FIRST_PORT.saturating_add(self.number)))?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true).map(|()| stream.into())
    }
}

fn cookie(line: &str) -> Option<Bytes> {
    let digits = line.split_once("MIT-MAGIC-COOKIE-1")?.1.trim();
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    bytes.collect::<Option<Vec<_>>>().map(Bytes::from)
}
