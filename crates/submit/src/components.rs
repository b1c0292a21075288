//! Reads a command line whose parts between colons each describe one component of a heterogeneous job or step.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use drover_commands::options::{Command, Given, Scanned};
use drover_commands::program::{self, Failure};
use drover_model::Bytes;

use crate::options::{BAD_OPTION, Settings};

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

/// For a command whose operands belong to the last component: a colon among them is theirs.
pub fn scan(command: &Command<Settings>, mut arguments: Vec<OsString>) -> Result<Vec<Scanned<Settings>>, Failure> {
    let mut components = Vec::new();
    loop {
        let mut scanned = command.scan(arguments).map_err(|failure| failure.status(BAD_OPTION))?;
        let goes_on = scanned.operands.first().is_some_and(|operand| operand == ":");
        arguments = if goes_on { scanned.operands.drain(..).skip(1).collect() } else { Vec::new() };
        components.push(scanned);
        if !goes_on {
            return Ok(components);
        }
    }
}

/// Applies the sources, weakest first.
pub fn settings(sources: &[&[Given<Settings>]]) -> Result<Settings, Failure> {
    let mut settings = Settings::default();
    sources.iter().try_for_each(|source| settings.apply(source))?;
    if settings.verbose {
        sources.iter().copied().flatten().for_each(show);
    }
    Ok(settings)
}

fn show(option: &Given<Settings>) {
    let value = option.value().map(|value| format!("={}", &**value)).unwrap_or_default();
    program::say(format_args!("--{}{value} ({})", option.long(), option.origin.as_deref().unwrap_or("command line")));
}

/// Quotes the arguments whose bounds would otherwise be lost.
pub fn submit_line(command: &str, arguments: &[OsString]) -> Bytes {
    let mut line = command.as_bytes().to_vec();
    for argument in arguments.iter().map(|argument| argument.as_bytes()) {
        line.push(b' ');
        if argument.is_empty() || argument.find_byteset(b" \t\n'\"").is_some() {
            line.extend([b"'", &argument.replace("'", r"'\''")[..], b"'"].concat());
        } else {
            line.extend(argument);
        }
    }
    line.into()
}
