//! The constants of the `slurm` table, and the words for each code that a script may return.

use drover_model::Code;
use drover_model::spec::MailEvent;

pub const NO_VAL16: i64 = 0xfffe;
pub const NO_VAL: i64 = 0xffff_fffe;
pub const INFINITE: i64 = 0xffff_ffff;
pub const NICE_OFFSET: i64 = 1 << 31;
/// Too large for Lua's integers, so these are floats, as all numbers are in Slurm.
pub const NO_VAL64: f64 = u64::MAX as f64;
pub const MEM_PER_CPU: f64 = (1u64 << 63) as f64;

pub const KILL_INV_DEP: i64 = 1;
pub const NO_KILL_INV_DEP: i64 = 2;
pub const SPREAD_JOB: i64 = 256;
pub const USE_MIN_NODES: i64 = 512;

/// Slurm's own name for the mail at 90 % has a stray 8.
pub const MAIL: [(&str, i64, MailEvent); 11] = [
    ("MAIL_JOB_BEGIN", 1, MailEvent::Begin),
    ("MAIL_JOB_END", 2, MailEvent::End),
    ("MAIL_JOB_FAIL", 4, MailEvent::Fail),
    ("MAIL_JOB_REQUEUE", 8, MailEvent::Requeue),
    ("MAIL_JOB_TIME100", 16, MailEvent::TimeLimit),
    ("MAIL_JOB_TIME890", 32, MailEvent::TimeLimit90),
    ("MAIL_JOB_TIME80", 64, MailEvent::TimeLimit80),
    ("MAIL_JOB_TIME50", 128, MailEvent::TimeLimit50),
    ("MAIL_JOB_STAGE_OUT", 256, MailEvent::StageOut),
    ("MAIL_ARRAY_TASKS", 512, MailEvent::ArrayTasks),
    ("MAIL_INVALID_DEPEND", 1024, MailEvent::InvalidDependency),
];

pub const GRES_FLAGS: [(&str, i64, &str); 5] = [
    ("GRES_ENFORCE_BIND", 1 << 4, "enforce-binding"),
    ("GRES_DISABLE_BIND", 1 << 19, "disable-binding"),
    ("GRES_ONE_TASK_PER_SHARING", 1 << 38, "one-task-per-sharing"),
    ("GRES_MULT_TASKS_PER_SHARING", 1 << 39, "multiple-tasks-per-sharing"),
    ("GRES_ALLOW_TASK_SHARING", 1 << 40, "allow-task-sharing"),
];

#[rustfmt::skip]
pub const INTEGERS: &[(&str, i64)] = &[
    ("SUCCESS", 0), ("SLURM_SUCCESS", 0), ("ERROR", -1), ("SLURM_ERROR", -1), ("FAILURE", -1),
    ("NO_VAL8", 0xfe), ("NO_VAL16", NO_VAL16), ("NO_VAL", NO_VAL), ("INFINITE", INFINITE), ("NICE_OFFSET", NICE_OFFSET),
    ("JOB_SHARED_NONE", 0), ("JOB_SHARED_OK", 1), ("JOB_SHARED_USER", 2), ("JOB_SHARED_MCS", 3), ("SHARED_FORCE", 1 << 15),
    ("ALLOC_SID_ADMIN_HOLD", 1), ("ALLOC_SID_USER_HOLD", 2), ("MAIL_JOB_TIME90", 32),
    ("KILL_INV_DEP", KILL_INV_DEP), ("NO_KILL_INV_DEP", NO_KILL_INV_DEP),
    ("SPREAD_JOB", SPREAD_JOB), ("USE_MIN_NODES", USE_MIN_NODES),
];

pub const FLOATS: [(&str, f64); 3] = [("NO_VAL64", NO_VAL64), ("INFINITE64", NO_VAL64), ("MEM_PER_CPU", MEM_PER_CPU)];

/// Each name follows `ESLURM_`.
#[rustfmt::skip]
pub const ERRORS: &[(&str, i64, &str)] = &[
    ("INVALID_PARTITION_NAME", 2000, Code::UnknownPartition.phrase()),
    ("DEFAULT_PARTITION_NOT_SET", 2001, Code::NoDefaultPartition.phrase()),
    ("ACCESS_DENIED", 2002, Code::Denied.phrase()),
    ("JOB_MISSING_REQUIRED_PARTITION_GROUP", 2003, Code::GroupNotAllowed.phrase()),
    ("REQUESTED_NODES_NOT_IN_PARTITION", 2004, Code::NodesNotInPartition.phrase()),
    ("TOO_MANY_REQUESTED_CPUS", 2005, Code::TooManyCpus.phrase()),
    ("INVALID_NODE_COUNT", 2006, Code::BadNodeCount.phrase()),
    ("JOB_MISSING_SIZE_SPECIFICATION", 2008, "Job size specification needs to be provided"),
    ("USER_ID_MISSING", 2010, Code::UnknownUser.phrase()),
    ("REQUESTED_NODE_CONFIG_UNAVAILABLE", 2014, Code::NeverFits.phrase()),
    ("REQUESTED_PART_CONFIG_UNAVAILABLE", 2015, "Requested partition configuration not available now"),
    ("INVALID_NODE_NAME", 2018, Code::UnknownNode.phrase()),
    ("BAD_TASK_COUNT", 2025, "Task count specification invalid"),
    ("INVALID_FEATURE", 2029, Code::BadFeature.phrase()),
    ("NOT_SUPPORTED", 2036, Code::Unsupported.phrase()),
    ("DISABLED", 2037, Code::Disabled.phrase()),
    ("DEPENDENCY", 2038, Code::BadDependency.phrase()),
    ("BATCH_ONLY", 2039, Code::BatchOnly.phrase()),
    ("LICENSES_UNAVAILABLE", 2040, "Licenses currently unavailable"),
    ("INVALID_TASK_MEMORY", 2044, Code::BadMemory.phrase()),
    ("INVALID_ACCOUNT", 2045, Code::BadAccount.phrase()),
    ("INVALID_LICENSES", 2048, Code::BadLicense.phrase()),
    ("ACCOUNTING_POLICY", 2050, "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"),
    ("INVALID_TIME_LIMIT", 2051, Code::BadTimeLimit.phrase()),
    ("RESERVATION_ACCESS", 2052, "Access denied to requested reservation"),
    ("RESERVATION_INVALID", 2053, Code::BadReservation.phrase()),
    ("INVALID_TIME_VALUE", 2054, "Invalid time specified"),
    ("INVALID_WCKEY", 2057, "Invalid wckey specification"),
    ("INVALID_QOS", 2066, Code::BadQos.phrase()),
    ("NODE_NOT_AVAIL", 2068, "Required node not available (down, drained or reserved)"),
    ("INVALID_CPU_COUNT", 2069, "CPU count specification invalid"),
    ("PARTITION_NOT_AVAIL", 2070, Code::PartitionClosed.phrase()),
    ("INVALID_GRES", 2072, Code::BadGres.phrase()),
    ("INVALID_ARRAY", 2081, Code::BadArray.phrase()),
    ("INTERNAL", 2090, "Slurm internal error, contact system administrator"),
    ("INVALID_MCS_LABEL", 2099, "Invalid mcs_label specified"),
    ("PARTITION_DOWN", 2101, "Partition in DOWN state"),
    ("SUBMISSIONS_DISABLED", 2105, "System submissions disabled"),
    ("INVALID_TRES", 2115, "Invalid Trackable RESource (TRES) specification"),
    ("INVALID_GRES_TYPE", 2119, "Invalid GRES specification (with and without type identification)"),
    ("INVALID_NICE", 2123, Code::BadNice.phrase()),
    ("INVALID_TIME_MIN_LIMIT", 2124, "Invalid time-min specification (exceeds job's time or other limits)"),
    ("INVALID_PREFER", 2133, "Invalid preferred feature specification"),
    ("MISSING_TIME_LIMIT", 8000, Code::NoTimeLimit.phrase()),
];

pub fn phrase(code: i64) -> String {
    match ERRORS.iter().find(|error| error.1 == code) {
        Some(error) => error.2.to_owned(),
        None if code == -1 => "Unspecified error".to_owned(),
        None => format!("Unknown error {code}"),
    }
}
