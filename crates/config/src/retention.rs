//! `slurmdbd.conf`: how long the history is kept, where it is mirrored, and what of it is private.

use std::collections::BTreeMap;
use std::path::Path;

use drover_model::config::Config;
use drover_model::history::Kind;
use drover_model::retention::{Mirror, Period};
use drover_model::{BadValue, LazyTable, Seconds, Text, lazy_table};

use crate::finding::{Error, Note, Notes};
use crate::key::{Key, no_effect, options, put, read_line, refused, refused_if_set, retired, works};
use crate::source;
use crate::value::{self, yes};

pub(crate) struct Settings {
    config: Config,
    archives: BTreeMap<Kind, bool>,
    mirror: Mirror,
}

const FOLDER: &str = "/tmp";
const MIRROR_NAME: &str = "drover";
const NO_DAEMON: &str = "the controller keeps the history itself, without slurmdbd or a database";
const SUSPENSIONS: &str = "suspensions are part of their job's record, and go with it";

#[rustfmt::skip]
pub(crate) static KEYS: LazyTable<Key<Settings>> = lazy_table![
    works("PurgeJobAfter", |s, v| period(s, Kind::Jobs, v)),
    works("PurgeStepAfter", |s, v| period(s, Kind::Steps, v)),
    works("PurgeJobScriptAfter", |s, v| period(s, Kind::Scripts, v)),
    works("PurgeJobEnvAfter", |s, v| period(s, Kind::Environments, v)),
    works("PurgeUsageAfter", |s, v| period(s, Kind::Usage, v)),
    works("PurgeEventAfter", |s, v| period(s, Kind::Events, v)),
    works("PurgeResvAfter", |s, v| period(s, Kind::Reservations, v)),
    works("PurgeTXNAfter", |s, v| period(s, Kind::Transactions, v)),
    works("ArchiveJobs", |s, v| archive(s, Kind::Jobs, v)).yes_no("no"),
    works("ArchiveSteps", |s, v| archive(s, Kind::Steps, v)).yes_no("no"),
    works("ArchiveJobScript", |s, v| archive(s, Kind::Scripts, v)),
    works("ArchiveJobEnv", |s, v| archive(s, Kind::Environments, v)),
    works("ArchiveUsage", |s, v| archive(s, Kind::Usage, v)).yes_no("no"),
    works("ArchiveEvents", |s, v| archive(s, Kind::Events, v)).yes_no("no"),
    works("ArchiveResvs", |s, v| archive(s, Kind::Reservations, v)).yes_no("no"),
    works("ArchiveTXN", |s, v| archive(s, Kind::Transactions, v)).yes_no("no"),
    works("ArchiveDir", |s: &mut Settings, v| put(&mut s.config.retention.folder, absolute(v)?)).default(FOLDER),
    works("MirrorHost", mirror_host),
    works("MirrorPort", mirror_port).default("5432"),
    works("MirrorDatabase", |s: &mut Settings, v| put(&mut s.mirror.database, v.into())).default(MIRROR_NAME),
    works("MirrorUser", |s: &mut Settings, v| put(&mut s.mirror.user, v.into())).default(MIRROR_NAME),
    works("MirrorPasswordFile", |s, v| put(&mut s.mirror.password_file, Some(absolute(v)?))),
    works("MirrorCAFile", |s, v| put(&mut s.mirror.ca_file, Some(absolute(v)?))),
    works("MaxQueryTimeRange", longest_query).default("INFINITE"),
    works("DisableArchiveCommands", |s: &mut Settings, v| put(&mut s.config.retention.locked, yes(v)?)).yes_no("no"),
    works("PrivateData", private),
    works("TrackWCKey", |s: &mut Settings, v| yes(v).map(|tracks| s.config.accounting.track_wckeys |= tracks)).yes_no("no"),
    refused("ArchiveScript", "there is no database for a script to copy from; remove it, and set ArchiveDir"),
    no_effect("PurgeSuspendAfter ArchiveSuspend", SUSPENSIONS),
    no_effect("MaxPurgeLimit", "a purge holds up no job and no query"),
    no_effect("TrackSlurmctldDown", "jobs run on while the controller is down, so that time is not counted as down"),
    no_effect("AllowNoDefAcct", "a user's first account becomes the default"),
    works("AllResourcesAbsolute", |s: &mut Settings, v| put(&mut s.config.accounting.absolute_resources, yes(v)?)),
    refused_if_set("DefaultQOS", "set it with sacctmgr modify cluster NAME set QOS= DefaultQOS="),
    options("Parameters", &PARAMETERS),
    no_effect("DisableRollups", "usage is summed when it is asked for"),
    works("DisableCoordDBD", |s: &mut Settings, v| put(&mut s.config.accounting.coordinators_barred, yes(v)?)).yes_no("no"),
    retired("ArchiveAge JobPurge StepPurge PurgeEventMonths PurgeJobMonths PurgeStepMonths PurgeSuspendMonths"),
    no_effect(
        "AuthAltTypes AuthAltParameters AuthInfo AuthType CommitDelay CommunicationParameters DbdAddr DbdBackupHost DbdHost \
         DbdPort DebugFlags DebugLevel DebugLevelSyslog HashPlugin LogFile LogTimeFormat MessageTimeout PidFile PluginDir \
         SlurmUser StorageBackupHost StorageHost StorageLoc StorageParameters StoragePass StoragePassScript StoragePort \
         StorageType StorageUser TCPTimeout TLSParameters TLSType",
        NO_DAEMON,
    ),
];

static PARAMETERS: LazyTable<Key<Settings>> = lazy_table![
    no_effect("PreserveCaseUser", "a user's name matches in any letter case, and is listed in lower case"),
    no_effect(
        "PreserveCaseResource",
        "a remote license's name matches in any letter case, and is listed in lower case"
    ),
];

fn period(settings: &mut Settings, kind: Kind, text: &str) -> Result<(), BadValue> {
    let periods = &mut settings.config.retention.periods;
    periods.remove(&kind);
    periods.extend(Period::parse(text)?.map(|period| (kind, period)));
    Ok(())
}

fn archive(settings: &mut Settings, kind: Kind, text: &str) -> Result<(), BadValue> {
    settings.archives.insert(kind, yes(text)?);
    Ok(())
}

fn absolute(text: &str) -> Result<Text, BadValue> {
    if !Path::new(text).is_absolute() {
        return Err(BadValue::new(text, "write an absolute path"));
    }
    Ok(text.into())
}

fn mirror_host(settings: &mut Settings, text: &str) -> Result<(), BadValue> {
    // A URL may hold a password, so the message does not repeat it.
    if text.contains("://") || text.contains(['@', '=']) {
        return Err(BadValue::new("...", "write only a host's name or a socket's folder, and see MirrorPasswordFile"));
    }
    put(&mut settings.mirror.host, text.into())
}

fn mirror_port(settings: &mut Settings, text: &str) -> Result<(), BadValue> {
    put(&mut settings.mirror.port, text.parse().map_err(|_| BadValue::new(text, "write a port up to 65535"))?)
}

fn longest_query(settings: &mut Settings, text: &str) -> Result<(), BadValue> {
    let longest = if value::is_unlimited(text) { None } else { Some(Seconds::parse(text)?) };
    put(&mut settings.config.retention.longest_query, longest)
}

/// What this file may call private. What either file calls so is private everywhere.
fn private_flags(config: &mut Config) -> [(&'static str, &mut bool); 6] {
    let private = &mut config.controller.private;
    [
        ("accounts", &mut private.accounts),
        ("events", &mut private.events),
        ("jobs", &mut private.jobs),
        ("reservations", &mut private.reservations),
        ("usage", &mut private.usage),
        ("users", &mut private.users),
    ]
}

fn private(settings: &mut Settings, list: &str) -> Result<(), BadValue> {
    for item in value::items(list) {
        let mut flags = private_flags(&mut settings.config).into_iter();
        let flag = flags.find(|(word, _)| word.starts_with(&item.to_ascii_lowercase()) && item.len() > 2);
        let remedy = "write any of accounts, events, jobs, reservations, usage and users";
        *flag.ok_or_else(|| BadValue::new(item, remedy))?.1 = true;
    }
    Ok(())
}

/// For a file that is there and cannot be read.
pub(crate) fn keep_all_private(config: &mut Config) {
    private_flags(config).into_iter().for_each(|(_, flag)| *flag = true);
}

/// Reads the file beside `slurm.conf`, if there is one.
pub(crate) fn load(slurm_conf: &Path, config: &mut Config) -> Result<Vec<Note>, Error> {
    let (path, mut notes) = (slurm_conf.with_file_name("slurmdbd.conf"), Notes::default());
    config.retention.folder = FOLDER.into();
    let lines = source::read_optional(&path)?;
    let mirror = Mirror { port: 5432, database: MIRROR_NAME.into(), user: MIRROR_NAME.into(), ..Mirror::default() };
    let mut settings = Settings { config: std::mem::take(config), archives: BTreeMap::new(), mirror };
    lines.iter().try_for_each(|line| read_line(&KEYS, &mut settings, line, &mut notes))?;
    let Settings { config: read, mut archives, mirror } = settings;
    let jobs = archives.get(&Kind::Jobs) == Some(&true);
    [Kind::Scripts, Kind::Environments].into_iter().for_each(|part| _ = archives.entry(part).or_insert(jobs));
    *config = read;
    config.retention.mirror = Some(mirror).filter(|mirror| !mirror.host.is_empty());
    config.retention.archived = archives.into_iter().filter(|row| row.1).map(|row| row.0).collect();
    Ok(notes.list)
}
