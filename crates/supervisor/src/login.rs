//! The environment of a login on this node, for `--get-user-env` and `--export=NONE`.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::time::Duration;

use drover_model::job::variables;
use drover_model::{Bytes, limits};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::bounds::Placing;
use crate::protocol::{Plan, User};
use crate::recipe::{Program, Recipe, Stream};
use crate::spawn::Child;
use crate::task;

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Sets the variables apart from whatever the user's profile prints.
const MARK: &str = "--login-environment--";

/// The user's shell, at work on the user's profile.
pub struct Login {
    pub shell: Child,
    output: File,
}

impl Login {
    pub fn start(plan: &Plan, placing: Placing) -> io::Result<Login> {
        let output = File::from(memfd_create(c"login", MFdFlags::MFD_CLOEXEC)?);
        let shell = shell(&plan.user);
        // A dash before its name is the one way to ask for a login that all shells know.
        let name = [b"-", shell.rsplit(|&byte| byte == b'/').next().unwrap_or(shell)].concat();
        let command = format!("/bin/echo {MARK}; exec /usr/bin/env -0");
        let program = Program::new(shell, [&name[..], b"-c", command.as_bytes()], variables(&basics(&plan.user)));
        let streams = [Stream::Inherited, Stream::Descriptor(output.as_raw_fd()), Stream::Inherited];
        let recipe = Recipe::new(plan, streams).running(program, &plan.user.home);
        Ok(Login { shell: Child::start(Recipe { placing, ..recipe })?, output })
    }

    /// What the shell printed, once it has ended; `None` if it never came to that.
    pub fn variables(&mut self) -> Option<Bytes> {
        let mut printed = Vec::new();
        self.output.rewind().ok()?;
        (&self.output).take(limits::ENVIRONMENT_BYTES as u64).read_to_end(&mut printed).ok()?;
        let mark = format!("{MARK}\n");
        let start = printed.windows(mark.len()).position(|window| window == mark.as_bytes())?;
        Some(printed[start + mark.len()..].into())
    }
}

/// What a login starts from.
pub fn basics(user: &User) -> Bytes {
    let name = user.name.as_bytes();
    let pairs = [("HOME", &user.home[..]), ("USER", name), ("LOGNAME", name), ("SHELL", shell(user))];
    let pairs = pairs.into_iter().chain([("PATH", &b"/usr/local/bin:/usr/bin:/bin"[..])]);
    pairs.flat_map(|(name, value)| [name.as_bytes(), b"=", value, b"\0"].concat()).collect::<Vec<_>>().into()
}

/// The job's variables, and those of the login that the job lacks.
pub fn beneath(job: &Bytes, login: &Bytes) -> Bytes {
    task::stored(task::overlay(variables(login), variables(job)))
}

fn shell(user: &User) -> &[u8] {
    if user.shell.is_empty() { b"/bin/sh" } else { &user.shell }
}
