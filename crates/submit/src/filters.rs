//! A site's `CliFilterPlugins`, which give defaults to a command's options, change them and refuse them.
//!
//! No command reads `slurm.conf`, so the controller says which there are. `sbatch` asks only after it was refused for
//! not having asked, and an `srun` inside a job only if the job's own command had filters.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use drover_commands::options::{Command, Given};
use drover_commands::program::{self, Failure};
use drover_hooks::lua::{Answer, Call, Invocation, Session};
use drover_model::hook::CliPlugin;
use drover_model::{Bytes, JobId, Text};
use drover_wire::client::Client;
use drover_wire::request::{Reply, Request};
use drover_wire::socket;

use crate::options::Settings;

/// Set in a job that was submitted through filters.
const VARIABLE: &str = "DROVER_CLI_FILTERS";
/// What an option without a value reads as.
const SET: &str = "set";

/// The default is none.
#[derive(Clone, Default)]
pub struct Filters(Option<Rc<Active>>);

struct Active {
    plugins: Vec<CliPlugin>,
    cluster: Text,
    lua: Option<RefCell<Session>>,
}

/// How a command was called, for one component.
pub struct Called<'a, Options> {
    pub command: &'a Command<Settings>,
    /// From the weakest source to the strongest.
    pub options: Options,
    pub operands: &'a [OsString],
    /// A step takes its defaults from its job.
    pub in_job: bool,
}

impl Filters {
    /// Gives none if the controller does not answer. A submit then fails, for that cause or as unfiltered.
    pub fn ask(client: &mut Client) -> Result<Filters, Failure> {
        let reply = client.call_once(&Request::CliFilters);
        let Ok(Reply::CliFilters(filters, cluster)) = reply else { return Ok(Filters::default()) };
        if filters.plugins.contains(&CliPlugin::Spank) {
            crate::plugins::load()?;
        }
        let mut lua = None;
        if filters.plugins.contains(&CliPlugin::Lua) {
            let beside_conf = || socket::conf_path().with_file_name("cli_filter.lua");
            let path = filters.lua_path.as_deref().map_or_else(beside_conf, PathBuf::from);
            let (session, answer) = Session::open(&path, cluster.clone()).map_err(terminated)?;
            lua = Some(heed(answer).map(|_| RefCell::new(session))?);
        }
        let plugins = filters.plugins;
        Ok(Filters((!plugins.is_empty()).then(|| Rc::new(Active { plugins, cluster, lua }))))
    }

    pub fn ask_for_srun(client: &mut Client) -> Result<Filters, Failure> {
        let is_set = |name| std::env::var_os(name).is_some();
        if is_set("SLURM_JOB_ID") && !is_set(VARIABLE) { Ok(Filters::default()) } else { Filters::ask(client) }
    }

    pub fn are_none(&self) -> bool {
        self.0.is_none()
    }

    /// The settings that `apply` makes, over the filters' defaults and under their changes.
    pub fn settings<'a>(
        &self,
        called: Called<impl Iterator<Item = &'a Given<Settings>>>,
        apply: impl FnOnce(&mut Settings) -> Result<(), Failure>,
    ) -> Result<Settings, Failure> {
        let mut settings = Settings::default();
        let Some(active) = &self.0 else { return apply(&mut settings).map(|()| settings) };
        let command = called.command;
        let invocation = |options: &BTreeMap<Text, Bytes>| Invocation {
            command: command.name().into(),
            options: options.clone().into_iter().collect(),
            flags: command.flags().map(Text::from).collect(),
            operands: called.operands.iter().map(|operand| operand.as_os_str().into()).collect(),
        };
        let mut options = BTreeMap::new();
        for plugin in active.plugins.iter().filter(|_| !called.in_job) {
            let edits = match plugin {
                CliPlugin::Lua => active.call(Call::SetupDefaults(invocation(&options)))?,
                CliPlugin::UserDefaults => user_defaults(command.name(), &active.cluster),
                CliPlugin::Spank => Vec::new(),
            };
            for (name, value) in edits {
                options.remove(&name);
                options.extend(value.map(|value| (name, value)));
            }
        }
        let defaults = as_options(command, options.iter());
        options.extend(
            called.options.map(|given| (given.long().into(), given.value().map_or(SET.into(), |it| it.bytes()))),
        );
        let edits = active.call(Call::PreSubmit(invocation(&options)))?;

        settings.overruled = edits.iter().map(|(name, _)| name.clone()).collect();
        defaults.iter().try_for_each(|option| settings.apply_one(option))?;
        apply(&mut settings)?;
        settings.overruled.clear();
        let changes = as_options(command, edits.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
        changes.iter().try_for_each(|option| settings.apply_one(option))?;
        settings.variables.insert(VARIABLE, "1".to_owned());
        settings.filters = self.clone();
        Ok(settings)
    }

    /// The job exists by now, so a failure is only told.
    pub fn submitted(&self, job: JobId, step: Option<u32>) {
        if let Some(Err(failure)) = self.0.as_ref().map(|active| active.call(Call::PostSubmit { job, step })) {
            failure.report();
        }
    }
}

type Edits = Vec<(Text, Option<Bytes>)>;

impl Active {
    fn call(&self, call: Call) -> Result<Edits, Failure> {
        self.lua.as_ref().map_or(Ok(Vec::new()), |lua| heed(lua.borrow_mut().call(call).map_err(terminated)?))
    }
}

fn heed(answer: Answer) -> Result<Edits, Failure> {
    answer.notices.iter().for_each(program::say);
    for (level, text) in &answer.log {
        match level {
            ..=2 => program::error(format_args!("lua: {text}")),
            3 => program::say(format_args!("lua: {text}")),
            _ => {}
        }
    }
    answer.refusal.map_or(Ok(answer.options), |refusal| Err(terminated(refusal)))
}

fn terminated(cause: impl std::fmt::Display) -> Failure {
    Failure::new(cause).context("cli_filter plugin terminated with error")
}

/// One script or file serves three commands, so an option that this one lacks is passed over.
fn as_options<'a>(
    command: &Command<Settings>,
    options: impl Iterator<Item = (&'a Text, &'a Bytes)>,
) -> Vec<Given<Settings>> {
    let spelled = |(name, value): (&Text, &Bytes)| {
        let (is_flag, mut word) = (command.flags().any(|flag| *name == flag), OsString::from(format!("--{name}")));
        let is = |words: &[&str]| is_flag && words.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        if is(&["unset"]) {
            return None;
        } else if !is(&[SET, "", "true", "yes", name]) {
            word.extend([OsStr::new("="), value.as_ref()]);
        }
        let scanned = command.scan(vec![word]);
        scanned.inspect_err(|failure| program::hint(format_args!("cli_filter: {failure}"))).ok()
    };
    let mut given: Vec<_> = options.filter_map(spelled).flat_map(|scanned| scanned.options).collect();
    given.iter_mut().for_each(|option| option.origin = Some("cli_filter".to_owned()));
    given
}

fn user_defaults(command: &str, cluster: &str) -> Edits {
    let path = std::env::var_os("HOME").map(|home| Path::new(&home).join(".slurm/defaults"));
    let text = path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    read_defaults(&String::from_utf8_lossy(&text), command, cluster)
}

/// Lines of `[COMMAND:][CLUSTER:]OPTION=VALUE`. One qualifier alone is the cluster.
fn read_defaults(text: &str, command: &str, cluster: &str) -> Edits {
    let read = |line: &str| {
        let (key, value) = line.split_once('=').filter(|_| !line.starts_with('#'))?;
        let mut parts = key.rsplit(':').map(str::trim);
        let name = parts.next()?;
        let suits = parts.zip([cluster, command]).all(|(part, own)| part == "*" || part.eq_ignore_ascii_case(own));
        suits.then(|| (name.into(), Some(value.trim().into())))
    };
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_holds_for_its_command_and_cluster() {
        let text = "\u{feff}time = 10:00\r\n#mem=1\nsrun:*:qos=a\nsbatch:lab:qos=b\nother:account=c\n\n";
        let expected: Edits = vec![("time".into(), Some("10:00".into())), ("qos".into(), Some("b".into()))];
        assert_eq!(read_defaults(text, "sbatch", "lab"), expected);
    }
}
