//! Reads a command line whose parts between colons each describe one component of a heterogeneous job or step.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use drover_commands::options::{Command, Given, Scanned};
use drover_commands::program::{self, Failure};
use drover_model::Bytes;
use drover_model::order::Submission;

use crate::options::{BAD_OPTION, Settings};

/// The options that hold for the following components too, unless those set them again.
#[rustfmt::skip]
const CARRIED: &[&str] = &[
    "account", "acctg-freq", "async", "begin", "chdir", "clusters", "comment", "deadline", "dependency", "distribution",
    "epilog", "error", "exclude", "export", "export-file", "get-user-env", "gid", "hold", "immediate", "input", "jobid",
    "job-name", "kill-on-bad-exit", "label", "mcs-label", "mem", "mpi", "nice", "no-kill", "no-requeue", "open-mode",
    "output", "parsable", "priority", "profile", "prolog", "propagate", "qos", "quiet", "requeue", "reservation",
    "signal", "task-epilog", "task-prolog", "test-only", "time", "time-min", "uid", "unbuffered", "verbose", "wait",
    "wckey",
];

/// What one source gives for one component.
pub type Options = Vec<Given<Settings>>;

/// This process's variables.
pub struct Inherited(pub Vec<(OsString, OsString)>);

impl Inherited {
    pub fn get(&self, wanted: &str) -> Option<&OsString> {
        self.0.iter().find_map(|(name, value)| (name == wanted).then_some(value))
    }

    /// The options that variables give and the command line does not.
    pub fn options(&self, command: &Command<Settings>, typed: &[Given<Settings>]) -> Vec<Given<Settings>> {
        let mut variables = command.variables(|name| self.get(name).cloned());
        variables.retain(|variable| typed.iter().all(|option| option.long() != variable.long()));
        variables
    }
}

/// Each component's options, and the operands. A colon after the first operand is one of them.
pub fn scan(
    command: &Command<Settings>,
    mut arguments: Vec<OsString>,
) -> Result<(Vec<Options>, Vec<OsString>), Failure> {
    let mut components = Vec::new();
    loop {
        let Scanned { options, mut operands } =
            command.scan(arguments).map_err(|failure| failure.status(BAD_OPTION))?;
        components.push(options);
        if operands.first().is_none_or(|operand| operand != ":") {
            return Ok((components, operands));
        }
        arguments = operands.split_off(1);
    }
}

/// Applies what one source says of a component: what carries over from those before it, then its own options.
pub fn apply(settings: &mut Settings, source: &[Options], place: usize) -> Result<(), Failure> {
    let mut carried = source.iter().take(place).flatten().filter(|option| CARRIED.contains(&option.long()));
    carried.try_for_each(|option| settings.apply_one(option))?;
    source.get(place).map_or(Ok(()), |own| settings.apply(own))
}

/// The first component's submission, with the others inside it.
pub fn together(components: impl IntoIterator<Item = Submission>) -> Submission {
    let mut components = components.into_iter();
    let leader = components.next().unwrap_or_default();
    Submission { followers: components.collect(), ..leader }
}

/// For `--verbose`.
pub fn show<'a>(settings: &Settings, options: impl Iterator<Item = &'a Given<Settings>>) {
    for option in options.filter(|_| settings.verbose) {
        let value = option.value().map(|value| format!("={}", &**value)).unwrap_or_default();
        program::say(format_args!(
            "--{}{value} ({})",
            option.long(),
            option.origin.as_deref().unwrap_or("command line")
        ));
    }
}

/// Quotes the arguments whose bounds would otherwise be lost.
pub fn submit_line(command: &str, arguments: &[OsString]) -> Bytes {
    let mut line = command.as_bytes().to_vec();
    for argument in arguments.iter().map(|argument| argument.as_bytes()) {
        line.push(b' ');
        if argument.is_empty() || argument.iter().any(|byte| b" \t\n'\"".contains(byte)) {
            let inside = Vec::from_iter(argument.split(|&byte| byte == b'\'')).join(&br"'\''"[..]);
            line.extend([b"'", &inside[..], b"'"].concat());
        } else {
            line.extend(argument);
        }
    }
    line.into()
}
