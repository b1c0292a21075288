//! Slurm's numbers for errors, which JSON replies give and a site's Lua returns.

use drover_model::{Code, Refusal};

const UNSPECIFIED: i64 = -1;

/// Those that a site's script may return. Each name follows `ESLURM_`.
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
    ("BAD_TASK_COUNT", 2025, Code::BadTaskCount.phrase()),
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

#[rustfmt::skip]
const OTHERS: &[(Code, i64)] = &[
    (Code::QueueFull, 11), (Code::Unreachable, 1800), (Code::TooManyJobs, 2007), (Code::NoScript, 2009),
    (Code::TooLarge, 2012), (Code::NodesBusy, 2016), (Code::UnknownJob, 2017), (Code::JobDone, 2021),
    (Code::JobPending, 2024), (Code::BadNodeState, 2028), (Code::ReservationInUse, 2055),
    (Code::ReservationOverlap, 2058), (Code::CircularDependency, 2071), (Code::JobNotPending, 2073),
    (Code::PartitionInUse, 2075), (Code::TooManySteps, 2076), (Code::JobSuspended, 2077),
    (Code::DuplicateReservation, 2082), (Code::JobFinished, 2084), (Code::JobNotSuspended, 2087),
    (Code::BadTimeMin, 2124), (Code::UnknownTopology, 2178), (Code::BadTransition, 2180), (Code::BadToken, 6000),
    (Code::BadRequest, 9001),
];

/// The phrase of a number of Slurm's that Drover gives.
pub fn phrase(number: i64) -> Option<&'static str> {
    let others = OTHERS.iter().map(|&(code, number)| (number, code.phrase()));
    let mut known = ERRORS.iter().map(|error| (error.1, error.2)).chain(others);
    known.find(|known| known.0 == number && !known.1.is_empty()).map(|known| known.1)
}

/// The refusal's number and phrase.
pub fn of(refusal: &Refusal) -> (i64, &'static str) {
    let phrase = refusal.code.phrase();
    let is_meant = |words: &str| if phrase.is_empty() { refusal.detail.starts_with(words) } else { words == phrase };
    match ERRORS.iter().find(|error| is_meant(error.2)) {
        Some(&(_, number, phrase)) => (number, phrase),
        None => (OTHERS.iter().find(|other| other.0 == refusal.code).map_or(UNSPECIFIED, |other| other.1), phrase),
    }
}
