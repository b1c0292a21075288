//! The stated limits on input. Each is checked before the memory for the input is taken.

/// A batch script, unless `SchedulerParameters=max_script_size` says otherwise.
pub const DEFAULT_SCRIPT_BYTES: usize = 4 << 20;
/// The most that `max_script_size` may be.
pub const SCRIPT_BYTES: usize = 32 << 20;
pub const ENVIRONMENT_BYTES: usize = 4 << 20;
/// Everything else that describes one job: its arguments, names, paths and lists.
pub const SPEC_BYTES: usize = 2 << 20;
/// A job's name, comment, account and the like.
pub const LABEL_BYTES: usize = 1024;
/// One message between two programs.
pub const MESSAGE_BYTES: usize = SCRIPT_BYTES + ENVIRONMENT_BYTES + 2 * SPEC_BYTES;
/// The numbers, strings and lists in one message, each of which may take far more memory than bytes.
pub const MESSAGE_ITEMS: usize = 1 << 21;
/// The most that `MaxArraySize` may be.
pub const ARRAY_TASKS: u32 = 4_000_001;
/// The names in one host list.
pub const HOSTS: usize = 1 << 20;
pub const HOST_NAME_BYTES: usize = 255;
/// The jobs that one job may depend on.
pub const DEPENDENCIES: usize = 100_000;
/// Of a heterogeneous job.
pub const COMPONENTS: u32 = 128;
