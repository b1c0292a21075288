//! Reads a command line as `getopt_long` does, from a table with one row for each option.

mod help;
mod row;
#[cfg(test)]
mod tests;

use std::ffi::OsString;

use drover_config::Standing;
use drover_model::{BadValue, LazyTable, SLURM_VERSION};
use lexopt::Arg;
use row::Effect;
pub use row::{Argument, Opt, Value};

use crate::program::{self, Failure};
use crate::sheet::Sheet;

/// A command's syntax. `S` holds the settings that its options fill in.
///
/// `--help`, `--usage` and `--version` come by themselves, as do `-h` and `-V` where no row has the letter.
pub struct Command<S: 'static> {
    name: &'static str,
    operands: &'static str,
    about: &'static str,
    tables: &'static [&'static LazyTable<Opt<S>>],
    options_first: bool,
    variable_prefix: &'static str,
    more: Option<MoreRows<S>>,
    common: &'static str,
}

/// Options that are known only at run time. With `true`, they are worth a search.
type MoreRows<S> = fn(bool) -> &'static [Opt<S>];

/// An option as it was found, not yet applied.
pub struct Given<S: 'static> {
    row: &'static Opt<S>,
    value: Option<Value>,
    /// Where it stood, if not on the command line.
    pub origin: Option<String>,
}

pub struct Scanned<S: 'static> {
    pub options: Vec<Given<S>>,
    pub operands: Vec<OsString>,
}

/// For the setter of an option that only stores its value.
pub fn set<T>(field: &mut T, value: T) -> Result<(), BadValue> {
    *field = value;
    Ok(())
}

/// For the setter of an option whose lists add up when it is repeated.
pub fn add<T>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) -> Result<(), BadValue> {
    list.extend(more);
    Ok(())
}

impl<S> Command<S> {
    const BUILT_IN: &'static [Opt<S>] = &[
        Opt::built_in("help", "show this help", Effect::Help).short('h'),
        Opt::usage(),
        Opt::built_in("version", "show the version of Slurm that this stands in for", Effect::Version).short('V'),
    ];

    /// `operands` and `about` are for `--help`.
    pub const fn new(
        name: &'static str,
        operands: &'static str,
        about: &'static str,
        tables: &'static [&'static LazyTable<Opt<S>>],
    ) -> Self {
        Command { name, operands, about, tables, options_first: false, variable_prefix: "", more: None, common: "" }
    }

    /// The first operand ends the options, as for a command that runs a program.
    pub const fn options_first(mut self) -> Self {
        self.options_first = true;
        self
    }

    /// What `*` stands for in the variables of a table that several commands share.
    pub const fn variable_prefix(mut self, prefix: &'static str) -> Self {
        self.variable_prefix = prefix;
        self
    }

    /// For the options of a site's plugins, which come after all others.
    pub const fn with_more(mut self, more: MoreRows<S>) -> Self {
        self.more = Some(more);
        self
    }

    /// For a command with many options: the long names, with blanks between, of those that most users need. `--help` puts
    /// them first, and `-h` shows no others.
    pub const fn common(mut self, names: &'static str) -> Self {
        self.common = names;
        self
    }

    /// Applies the environment's options, then the command line's, and returns the operands.
    pub fn parse(&self, arguments: Vec<OsString>, settings: &mut S) -> Result<Vec<OsString>, Failure> {
        let Scanned { options, operands } = self.scan(arguments)?;
        let mut inherited = self.variables(|name| std::env::var_os(name));
        inherited.retain(|variable| options.iter().all(|option| option.long() != variable.long()));
        inherited.iter().chain(&options).try_for_each(|option| option.apply(settings))?;
        Ok(operands)
    }

    /// Splits a command line into options and operands. Answers `--help` and its like, and fails with status 0 then.
    pub fn scan(&self, arguments: Vec<OsString>) -> Result<Scanned<S>, Failure> {
        let mut parser = lexopt::Parser::from_args(arguments);
        parser.set_short_equals(false);
        let mut scanned = Scanned { options: Vec::new(), operands: Vec::new() };
        while let Some(argument) = parser.next().map_err(Failure::misuse)? {
            let (row, short) = match argument {
                Arg::Short(letter) => (self.by_letter(letter)?, Some(letter)),
                Arg::Long(name) => (self.by_name(name)?, None),
                Arg::Value(operand) => {
                    scanned.operands.push(operand);
                    if self.options_first {
                        scanned.operands.extend(parser.raw_args().map_err(Failure::misuse)?);
                    }
                    continue;
                }
            };
            let value = Self::value_of(row, short, &mut parser)?.map(Value::from);
            match row.effect {
                Effect::Help if short.is_some() && !self.common.is_empty() => {
                    return Err(program::answer(&self.short_help()));
                }
                Effect::Help => return Err(program::answer(&self.help())),
                Effect::Usage => return Err(program::answer(&self.usage())),
                Effect::Version => return Err(program::answer(&format!("slurm {SLURM_VERSION}\n"))),
                _ => scanned.options.push(Given { row, value, origin: None }),
            }
        }
        Ok(scanned)
    }

    /// The options that environment variables give.
    pub fn variables(&self, look_up: impl Fn(&str) -> Option<OsString>) -> Vec<Given<S>> {
        let given = |row: &'static Opt<S>| {
            let (name, value) = self.variables_of(row).find_map(|name| look_up(&name).map(|value| (name, value)))?;
            let value = match row.argument {
                Argument::None if !switches_on(&value.to_string_lossy()) => return None,
                Argument::Required(_) if value.is_empty() => return None,
                Argument::None => None,
                _ => (!value.is_empty()).then(|| value.into()),
            };
            Some(Given { row, value, origin: Some(name) })
        };
        self.rows().filter_map(given).collect()
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its options, for the manual.
    pub fn sheet(&self) -> Sheet {
        let line = |row: &'static Opt<S>| {
            let owns = |letter: &char| self.by_letter(*letter).is_ok_and(|owner| owner.long == row.long);
            let short =
                [row.short, row.other_short].into_iter().flatten().filter(owns).map(|letter| format!("-{letter}"));
            let standing = match row.effect {
                Effect::Without(_) => Standing::NoEffect(row.help),
                Effect::Refused => Standing::Refused(row.help),
                _ => Standing::Works,
            };
            (short.chain(row.names().map(|name| format!("--{name}"))).collect(), standing)
        };
        Sheet::new(self.name).part("Options", self.own_rows().map(line))
    }

    /// The long names of the options that need no value.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        self.rows().filter(|row| !matches!(row.argument, Argument::Required(_))).map(|row| row.long)
    }

    fn variables_of(&self, row: &Opt<S>) -> impl Iterator<Item = String> {
        let own = |entry: &'static str| match entry.split_once(':') {
            Some((command, name)) => (command == self.name).then_some(name),
            None => Some(entry),
        };
        row.variables.split_ascii_whitespace().filter_map(own).map(|name| name.replace('*', self.variable_prefix))
    }

    fn rows(&self) -> impl Iterator<Item = &'static Opt<S>> {
        self.own_rows().chain(self.more_rows(false))
    }

    fn own_rows(&self) -> impl Iterator<Item = &'static Opt<S>> {
        let rows = self.tables.iter().copied().flatten().chain(Self::BUILT_IN);
        rows.filter(|row| row.commands.is_empty() || row.commands.split(' ').any(|name| name == self.name))
    }

    fn more_rows(&self, search: bool) -> &'static [Opt<S>] {
        self.more.map_or(&[], |more| more(search))
    }

    fn by_letter(&self, letter: char) -> Result<&'static Opt<S>, Failure> {
        let row = self.rows().find(|row| [row.short, row.other_short].contains(&Some(letter)));
        row.ok_or_else(|| Failure::misuse(format_args!("invalid option -- '{letter}'")))
    }

    fn by_name(&self, name: &str) -> Result<&'static Opt<S>, Failure> {
        if let Some(row) = self.rows().find(|row| row.names().any(|known| known == name)) {
            return Ok(row);
        }
        let rows: Vec<_> = self.rows().filter(|row| row.names().any(|known| known.starts_with(name))).collect();
        match rows.as_slice() {
            [] => (self.more_rows(true).iter().find(|row| row.long == name))
                .ok_or_else(|| Failure::misuse(format_args!("unrecognized option '--{name}'"))),
            [row] => Ok(row),
            _ => {
                let names: String = rows.iter().map(|row| format!(" '--{}'", row.long)).collect();
                Err(Failure::misuse(format_args!("option '--{name}' is ambiguous; possibilities:{names}")))
            }
        }
    }

    fn value_of(row: &Opt<S>, short: Option<char>, parser: &mut lexopt::Parser) -> Result<Option<OsString>, Failure> {
        match row.argument {
            Argument::Required(_) => parser.value().map(Some).map_err(|_| match short {
                Some(letter) => Failure::misuse(format_args!("option requires an argument -- '{letter}'")),
                None => Failure::misuse(format_args!("option '--{}' requires an argument", row.long)),
            }),
            Argument::Optional(_) => Ok(parser.optional_value()),
            Argument::None if short.is_none() && parser.optional_value().is_some() => {
                Err(Failure::misuse(format_args!("option '--{}' doesn't allow an argument", row.long)))
            }
            Argument::None => Ok(None),
        }
    }
}

impl<S> Given<S> {
    pub fn long(&self) -> &'static str {
        self.row.long
    }

    pub fn value(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    pub fn place_in(&self, rows: &[Opt<S>]) -> Option<usize> {
        rows.iter().position(|row| std::ptr::eq(row, self.row))
    }

    /// Whether a bad value gets other words than `Invalid --NAME specification`.
    pub fn has_complaint(&self) -> bool {
        self.row.complaint.is_some()
    }

    pub fn apply(&self, settings: &mut S) -> Result<(), Failure> {
        let long = self.row.long;
        let place = || self.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        let outcome = match (&self.row.effect, &self.value) {
            (Effect::Flag(set), _) => {
                set(settings);
                Ok(())
            }
            (Effect::Value(set), Some(value)) => set(settings, value),
            (Effect::Optional(set), value) => set(settings, value.as_ref()),
            (Effect::Refused, _) => {
                return Err(Failure::new(format_args!("--{long}{} is not supported: {}", place(), self.row.help)));
            }
            (Effect::Without(set), value) => {
                program::hint(format_args!("--{long}{} has no effect here: {}", place(), self.row.help));
                set.zip(value.as_ref()).map_or(Ok(()), |(set, value)| set(settings, value))
            }
            _ => Ok(()),
        };
        outcome.map_err(|bad| match self.row.complaint {
            Some(phrase) => Failure::new(format_args!("{phrase}: --{long}{} {bad}", place())),
            None => Failure::new(format_args!("Invalid --{long} specification{}: {bad}", place())),
        })
    }
}

fn switches_on(value: &str) -> bool {
    let is_yes = ["", "yes", "y", "true", "t", "on"].iter().any(|word| value.eq_ignore_ascii_case(word));
    is_yes || value.parse::<i64>().is_ok_and(|number| number != 0)
}
