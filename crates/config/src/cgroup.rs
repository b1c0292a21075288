//! A node's `cgroup.conf`.

use std::path::Path;

use crate::finding::{Error, Note, Notes};
use crate::key::{Form, Key, not_yet, put, read_line, retired};
use crate::keys::feature::CGROUPS;
use crate::source;
use crate::value::{within, yes};

/// Which of a job's resources the file asks to have confined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub constrain_cores: bool,
    pub constrain_devices: bool,
    pub constrain_memory: bool,
    pub constrain_swap: bool,
    /// What each key of the file does.
    pub notes: Vec<Note>,
}

const PERCENT: Form<Settings> = Form::Custom(|text| within(text, 0.0..=1e6).map(|percent| format!("{percent}%")));

#[rustfmt::skip]
pub(crate) static KEYS: &[Key<Settings>] = &[
    not_yet("ConstrainCores", CGROUPS).yes_no("no").stored(|s: &mut Settings, v| put(&mut s.constrain_cores, yes(v)?)),
    not_yet("ConstrainDevices", CGROUPS).yes_no("no").stored(|s: &mut Settings, v| put(&mut s.constrain_devices, yes(v)?)),
    not_yet("ConstrainRAMSpace", CGROUPS).yes_no("no").stored(|s: &mut Settings, v| put(&mut s.constrain_memory, yes(v)?)),
    not_yet("ConstrainSwapSpace", CGROUPS).yes_no("no").stored(|s: &mut Settings, v| put(&mut s.constrain_swap, yes(v)?)),
    not_yet("AllowedRAMSpace", CGROUPS).default("100").form(PERCENT),
    not_yet("AllowedSwapSpace", CGROUPS).default("0").form(PERCENT),
    not_yet("MaxRAMPercent", CGROUPS).default("100").form(PERCENT),
    not_yet("MaxSwapPercent", CGROUPS).default("100").form(PERCENT),
    not_yet("MemorySwappiness", CGROUPS).form(PERCENT),
    not_yet("MinRAMSpace", CGROUPS).number("30", "MB"),
    not_yet("CgroupJobIdPaths", CGROUPS).yes_no("no"),
    not_yet("CgroupMountpoint", CGROUPS).default("/sys/fs/cgroup"),
    not_yet("CgroupPlugin", CGROUPS).default("autodetect"),
    not_yet("CgroupSlice", CGROUPS).default("system.slice"),
    not_yet("EnableControllers", CGROUPS).yes_no("no"),
    not_yet("EnableExtraControllers", CGROUPS),
    not_yet("IgnoreSystemd", CGROUPS).yes_no("no"),
    not_yet("IgnoreSystemdOnFailure", CGROUPS).yes_no("no"),
    not_yet("SignalChildrenProcesses", CGROUPS).yes_no("no"),
    not_yet("SystemdTimeout", CGROUPS).number("1000", "ms"),
    retired("AllowedDevicesFile CgroupAutomount CgroupReleaseAgentDir TaskAffinity"),
    retired("AllowedKmemSpace ConstrainKmemSpace MaxKmemPercent MinKmemSpace"),
];

/// A missing file asks for nothing.
pub fn load(path: &Path) -> Result<Settings, Error> {
    let (mut settings, mut notes) = (Settings::default(), Notes::default());
    source::read_optional(path)?.iter().try_for_each(|line| read_line(KEYS, &mut settings, line, &mut notes))?;
    Ok(Settings { notes: notes.list, ..settings })
}
