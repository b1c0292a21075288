//! `strigger`: sets, lists and clears the programs that run when something happens.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use drover_model::filter::JobRef;
use drover_model::trigger::Occasion::{self, *};
use drover_model::trigger::{Trigger, TriggerFilter, TriggerSpec};
use drover_model::{Code, LazyTable, Refusal, Text, lazy_table};
use drover_wire::client::Client;
use drover_wire::monitoring::{Monitored, TriggerOrder};
use drover_wire::request::{Reply, Request};

use crate::options::{Argument, Command, Opt, set};
use crate::program::{self, Failure, Output, escaped};
use crate::{clusters, users, values};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Set,
    Get,
    Clear,
}

#[derive(Default)]
pub(crate) struct Settings {
    modes: Vec<Mode>,
    occasions: Vec<Occasion>,
    filter: TriggerFilter,
    /// `Some(None)` is every node.
    nodes: Option<Option<Text>>,
    offset: i32,
    permanent: bool,
    program: Option<Text>,
    no_header: bool,
    quiet: bool,
    clusters: Option<Text>,
}

type Row = Opt<Settings>;

/// What these wait for is no part of Drover. They are kept, so that a site's scripts that set them go on working.
const NEVER: [Occasion; 4] = [BufferFull, DaemonFailed, DaemonResumed, BurstBuffer];

#[rustfmt::skip]
static OPTIONS: LazyTable<Row> = lazy_table![
    Row::flag("set", "set a trigger", |s| s.modes.push(Mode::Set)),
    Row::flag("get", "list triggers", |s| s.modes.push(Mode::Get)),
    Row::flag("clear", "remove triggers", |s| s.modes.push(Mode::Clear)),
    Row::value("id", "ID", "only this trigger", |s, v| set(&mut s.filter.id, Some(v.number()?))).short('i'),
    Row::value("jobid", "JOB", "on this job, or on its nodes", |s, v| set(&mut s.filter.job, Some(JobRef::parse(v)?))).short('j'),
    Row::optional("node", "HOSTS", "on these nodes, else on any", |s, v| set(&mut s.nodes, Some(v.map(|v| v.text())))).short('n'),
    Row::value("user", "USER", "only triggers that this user set", |s, v| set(&mut s.filter.user, Some(users::uid(v)?))).complaint("Invalid user"),
    Row::value("program", "PATH", "what to run, with any arguments", |s, v| set(&mut s.program, Some(v.text()))).short('p'),
    Row::value("offset", "SECONDS", "run it this long after the event, or before if negative", |s, v| set(&mut s.offset, v.number()?)).short('o'),
    Row::value("flags", "PERM", "keep the trigger after it has fired", |s, v| set(&mut s.permanent, values::choice(v, &[("PERM", true)])?)),
    Row::flag("down", "a node goes down", |s| s.occasions.push(Down)).short('d'),
    Row::flag("up", "a node is no longer down", |s| s.occasions.push(Up)).short('u'),
    Row::flag("draining", "a node takes no new jobs, and still runs some", |s| s.occasions.push(Draining)),
    Row::flag("drained", "a node takes no new jobs, and runs none", |s| s.occasions.push(Drained)).short('D'),
    Row::flag("fail", "a node is set to FAIL", |s| s.occasions.push(Fail)).short('F'),
    Row::flag("resume", "a node is back in service", |s| s.occasions.push(Resume)).short('R'),
    Row::flag("idle", "a node has been idle for the offset", |s| s.occasions.push(Idle)).short('I'),
    Row::flag("reconfig", "the config or a node's state changes", |s| s.occasions.push(Reconfig)).short('r'),
    Row::flag("time", "the job reaches its time limit", |s| s.occasions.push(Time)).short('t'),
    Row::flag("fini", "the job finishes", |s| s.occasions.push(Fini)).short('f'),
    Row::flag("primary_slurmctld_failure", "another controller takes over from the first", |s| s.occasions.push(PrimaryFailed)).short('a'),
    Row::flag("primary_slurmctld_resumed_operation", "the first controller takes charge", |s| s.occasions.push(PrimaryResumed)).short('A'),
    Row::flag("primary_slurmctld_resumed_control", "the first controller takes over from another", |s| s.occasions.push(PrimaryInControl)).short('b'),
    Row::flag("backup_slurmctld_failure", "one backup takes over from another", |s| s.occasions.push(BackupFailed)).short('B'),
    Row::flag("backup_slurmctld_resumed_operation", "the backup in charge has restarted", |s| s.occasions.push(BackupResumed)).short('c'),
    Row::flag("backup_slurmctld_assumed_control", "a backup takes over", |s| s.occasions.push(BackupInControl)).short('C'),
    Row::flag("primary_database_failure", "history cannot be written", |s| s.occasions.push(DatabaseFailed)).short('h'),
    Row::flag("primary_database_resumed_operation", "history can be written again", |s| s.occasions.push(DatabaseResumed)).short('H'),
    Row::flag("primary_slurmctld_acct_buffer_full", "never: no record is dropped", |s| s.occasions.push(BufferFull)).short('e'),
    Row::flag("primary_slurmdbd_failure", "never: there is no slurmdbd", |s| s.occasions.push(DaemonFailed)).short('g'),
    Row::flag("primary_slurmdbd_resumed_operation", "never: there is no slurmdbd", |s| s.occasions.push(DaemonResumed)).short('G'),
    Row::flag("burst_buffer", "never: there are no burst buffers", |s| s.occasions.push(BurstBuffer)),
    Row::flag("noheader", "list without the heading", |s| s.no_header = true).short('N'),
    Row::flag("quiet", "say nothing if there is none that you may clear", |s| s.quiet = true).short('Q'),
    Row::value("clusters", "NAME", "the cluster to ask", |s, v| set(&mut s.clusters, Some(v.text()))).short('M').alias("cluster"),
    Row::without_effect("verbose", Argument::None, "errors always come with their cause").short('v'),
];

pub(crate) static STRIGGER: Command<Settings> = Command::new(
    "strigger",
    "",
    "Set, list or clear programs that the controller runs when something happens.",
    &[&OPTIONS],
);

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("strigger", |output| {
        let mut settings = Settings::default();
        if let Some(word) = STRIGGER.parse(arguments, &mut settings)?.first() {
            return Err(Failure::misuse(format_args!("{word:?} is no option; nodes are given as --node=HOSTS")));
        }
        let &[mode] = &settings.modes[..] else {
            return Err(Failure::new("You must use exactly one of the following options: --set, --get or --clear"));
        };
        let mut client = Client::connect()?;
        if let Some(list) = &settings.clusters {
            clusters::check(&mut client, list)?;
        }
        let mut order = |order| client.call(&Request::Triggers(order));
        match mode {
            Mode::Set => settings.specs()?.into_iter().try_for_each(|spec| {
                order(TriggerOrder::Set(spec)).map(drop).map_err(|refusal| refused("slurm_set_trigger", refusal))
            }),
            Mode::Get => match order(TriggerOrder::Get(settings.filter.clone()))? {
                Reply::Monitored(Monitored::Triggers(all)) => settings.print(all.iter().map(|it| &**it), output),
                _ => Err(Failure::unexpected_reply()),
            },
            Mode::Clear if settings.filter == TriggerFilter::default() => {
                Err(Failure::new("You must specify a --id, --jobid, or --user to clear"))
            }
            Mode::Clear => match order(TriggerOrder::Clear(settings.filter)) {
                Err(refusal) if settings.quiet && matches!(refusal.code, Code::UnknownTrigger | Code::Denied) => Ok(()),
                cleared => cleared.map(drop).map_err(|refusal| refused("slurm_clear_trigger", refusal)),
            },
        }
    })
}

fn refused(call: &str, refusal: Refusal) -> Failure {
    Failure::plain(refusal).context(call)
}

impl Settings {
    /// One for each event that is named.
    fn specs(&self) -> Result<Vec<TriggerSpec>, Failure> {
        if self.occasions.is_empty() {
            return Err(Failure::new("You must specify a trigger, such as --down or --fini"));
        }
        if self.filter.job.is_none() && self.occasions.iter().any(|on| on.resource() == "job") {
            return Err(Failure::new("You must specify a --jobid value"));
        }
        let program = self.program.clone().ok_or_else(|| Failure::new("You must specify a --program value"))?;
        match program.split(char::is_whitespace).next().map(Path::new).filter(|path| path.is_absolute()) {
            None => return Err(Failure::new("The --program value must start with \"/\"")),
            Some(path) if !path.is_file() => {
                return Err(Failure::new(format_args!("Invalid --program value, file not found: {}", path.display())));
            }
            Some(path) if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 == 0) => {
                let why = format!("{} is not executable; see chmod +x", path.display());
                return Err(refused("slurm_set_trigger", Code::Denied.because(why)));
            }
            Some(_) => {}
        }
        for never in self.occasions.iter().filter(|occasion| NEVER.contains(occasion)) {
            program::hint(format_args!("--{} never happens here", never.name()));
        }
        let (job, nodes) = (&self.filter.job, self.nodes.clone().flatten());
        let spec = |&on| TriggerSpec {
            on,
            job: job.clone(),
            nodes: nodes.clone(),
            offset: self.offset,
            permanent: self.permanent,
            program: program.clone(),
        };
        Ok(self.occasions.iter().map(spec).collect())
    }

    /// An empty listing has no heading.
    fn print<'a>(&self, triggers: impl Iterator<Item = &'a Trigger>, output: &mut Output) -> Result<(), Failure> {
        let mut line = |[id, kind, of, on, offset, user, flags, program]: [&str; 8]| {
            writeln!(output, "{id:>7} {kind:<9} {of:>7} {on:<35} {offset:>6} {user:<8} {flags:<5} {program}")
        };
        let mut heading = (!self.no_header)
            .then_some(["TRIG_ID", "RES_TYPE", "RES_ID", "TYPE", "OFFSET", "USER", "FLAGS", "PROGRAM"]);
        let of_nodes = self.nodes.is_some()
            || self.filter.job.is_none() && self.occasions.iter().any(|on| on.resource() == "node");
        for Trigger { id, user, spec, .. } in triggers {
            let (kind, of) = match &spec.job {
                Some(job) => ("job", job.to_string()),
                None => (spec.on.resource(), escaped(spec.nodes.as_deref().unwrap_or("*")).into_owned()),
            };
            if (self.occasions.is_empty() || self.occasions.contains(&spec.on)) && (!of_nodes || kind == "node") {
                heading.take().map(&mut line).transpose()?;
                let (id, offset, flags) =
                    (id.to_string(), spec.offset.to_string(), if spec.permanent { "PERM" } else { "" });
                line([&id, kind, &of, spec.on.name(), &offset, &users::name(*user), flags, &escaped(&spec.program)])?;
            }
        }
        Ok(())
    }
}
