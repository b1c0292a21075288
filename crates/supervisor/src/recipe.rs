//! Everything that a new process needs, worked out beforehand, since it can allocate nothing until it has exec'd.

use std::ffi::CString;
use std::os::fd::{AsRawFd, RawFd};

use drover_model::environment::name_of;
use drover_model::job::variables;
use drover_model::spec::{Resource, ResourceLimit};
use nix::sys::resource::{self, Resource as Rlimit};

use crate::bounds::Placing;
use crate::chore::Chore;
use crate::protocol::{Plan, Work};
use crate::system::FIRST_FILE_LIMIT;
use crate::task::{Lead, Task, overlay};

/// Where programs are looked for without a `PATH`.
const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";

pub struct Recipe {
    /// `None` for a supervisor without root, which stays who it is.
    pub identity: Option<Identity>,
    pub placing: Placing,
    pub umask: u32,
    pub niceness: Option<i32>,
    /// Each resource with its soft and hard limit.
    pub limits: Vec<(u32, [u64; 2])>,
    pub streams: [Stream; 3],
    /// Standard input becomes the controlling terminal.
    pub has_terminal: bool,
    /// Stay open in the program.
    pub inherited: Vec<RawFd>,
    /// Written to standard error once that is open.
    pub notice: String,
    /// Without one, the process ends after the notice.
    pub program: Option<(Program, CString)>,
    /// Comes before the program, or in its place. It makes the process a full copy, which may allocate.
    pub chore: Option<Chore>,
}

pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

pub enum Stream {
    /// The supervisor's own, which is `/dev/null`.
    Inherited,
    Descriptor(RawFd),
    /// A path, and the flags to open it with.
    File(CString, i32),
}

pub struct Program {
    pub name: CString,
    /// Where it may be, to be tried in turn.
    pub paths: Vec<CString>,
    /// The process itself says why it cannot be run.
    pub complains: bool,
    pub arguments: Strings,
    /// Without `TMPDIR` and `SLURM_TASK_PID`, which the process itself fills in.
    pub environment: Strings,
    /// The `TMPDIR=` entry that was asked for.
    pub temporary: Option<CString>,
}

/// C strings, end to end in one allocation.
pub struct Strings(Vec<u8>);

impl Strings {
    fn new<'a>(items: impl IntoIterator<Item = &'a [u8]>) -> Strings {
        let mut bytes = Vec::new();
        for item in items {
            bytes.extend_from_slice(item);
            bytes.push(0);
        }
        Strings(bytes)
    }

    pub fn addresses(&self) -> impl Iterator<Item = usize> {
        self.0.split_inclusive(|&byte| byte == 0).map(|item| item.as_ptr().expose_provenance())
    }
}

impl Program {
    pub fn new<'a, 'b>(
        name: &[u8],
        arguments: impl IntoIterator<Item = &'a [u8]>,
        environment: impl Iterator<Item = &'b [u8]>,
    ) -> Program {
        let mut program = Program {
            name: c_string(name),
            paths: Vec::new(),
            complains: false,
            arguments: Strings::new(arguments),
            environment: Strings::new([]),
            temporary: None,
        };
        program.set_variables(environment);
        program
    }

    pub fn variables(&self) -> impl Iterator<Item = &[u8]> {
        let entries = self.environment.0.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
        entries.chain(self.temporary.as_ref().map(|entry| entry.as_bytes()))
    }

    pub fn set_variables<'a>(&mut self, environment: impl Iterator<Item = &'a [u8]>) {
        let mut folders = DEFAULT_PATH;
        self.temporary = None;
        self.environment = Strings::new(environment.filter(|entry| match name_of(entry) {
            b"TMPDIR" => {
                self.temporary = Some(c_string(entry)).filter(|_| entry.len() > "TMPDIR=".len());
                false
            }
            name => {
                folders = entry.strip_prefix(b"PATH=").unwrap_or(folders);
                name != b"SLURM_TASK_PID"
            }
        }));
        let name = self.name.as_bytes();
        let folders = folders.split(|&byte| byte == b':').filter(|folder| !folder.is_empty() && !name.contains(&b'/'));
        // The work dir comes last.
        self.paths =
            folders.map(|folder| c_string(&[folder, b"/", name].concat())).chain([self.name.clone()]).collect();
    }
}

impl Stream {
    /// Always for appending, so that the job's own writes never cover a line that is added from outside.
    pub fn output(path: &[u8], append: bool) -> Stream {
        let truncate = if append { 0 } else { libc::O_TRUNC };
        Stream::File(c_string(path), libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND | truncate)
    }
}

impl Recipe {
    /// A process of the plan's user that opens these streams.
    pub fn new(plan: &Plan, streams: [Stream; 3]) -> Recipe {
        let user = &plan.user;
        let identity = nix::unistd::geteuid().is_root().then(|| Identity {
            uid: user.uid.0,
            gid: user.gid.0,
            groups: user.groups.iter().map(|group| group.0).collect(),
        });
        Recipe {
            identity,
            placing: Placing::default(),
            umask: plan.process.umask,
            niceness: None,
            limits: Vec::new(),
            streams,
            has_terminal: false,
            inherited: Vec::new(),
            notice: String::new(),
            program: None,
            chore: None,
        }
    }

    /// Those that its process needs beyond the standard three.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        let sources = self.streams.iter().filter_map(|stream| match stream {
            Stream::Descriptor(source) if *source > libc::STDERR_FILENO => Some(*source),
            _ => None,
        });
        sources.chain(self.inherited.iter().chain(&self.placing.doors).copied())
    }

    pub fn running(self, program: Program, work_dir: &[u8]) -> Recipe {
        Recipe { program: Some((program, c_string(work_dir))), ..self }
    }

    /// The task's program with its variables, and no streams.
    pub fn beside_task(plan: &Plan, task: &Task) -> Recipe {
        let environment = overlay(variables(&plan.environment), task.variables.iter().map(|entry| &entry[..]));
        let name = task.words.first().cloned().unwrap_or_default();
        let mut program = Program::new(&name, task.words.iter().map(|word| &word[..]), environment);
        program.complains = matches!(plan.work, Work::Admitted(_));
        let streams = [Stream::Inherited, Stream::Inherited, Stream::Inherited];
        Recipe::new(plan, streams).running(program, &plan.process.work_dir)
    }

    /// `appends` says of a file whether to keep what it holds.
    pub fn of_task(plan: &Plan, task: &Task, appends: impl Fn(&[u8]) -> bool) -> Recipe {
        let stream = |lead: &Lead, is_input| match lead {
            Lead::Nowhere => Stream::Inherited,
            Lead::Descriptor(descriptor) => Stream::Descriptor(descriptor.as_raw_fd()),
            Lead::File(path) if is_input && &path[..] == b"/dev/null" => Stream::Inherited,
            Lead::File(path) if is_input => Stream::File(c_string(path), libc::O_RDONLY),
            Lead::File(path) | Lead::Labelled(path, _) => Stream::output(path, appends(path)),
        };
        let [input, output, error] = &task.streams;
        let shared = error.path().is_some() && error.path() == output.path();
        let error = if shared { Stream::Descriptor(libc::STDOUT_FILENO) } else { stream(error, false) };

        let (process, rules) = (&plan.process, &plan.rules);
        Recipe {
            streams: [stream(input, true), stream(output, false), error],
            has_terminal: task.has_terminal,
            inherited: task.inherited.iter().map(AsRawFd::as_raw_fd).collect(),
            limits: limits(plan, true),
            niceness: rules.least_niceness.map(|least| process.niceness.max(least)),
            ..Recipe::beside_task(plan, task)
        }
    }
}

/// Where a task's limits differ from this process's. `own_files` says that the one on files is the supervisor's doing.
pub fn limits(plan: &Plan, own_files: bool) -> Vec<(u32, [u64; 2])> {
    let propagated = plan.process.propagate.as_deref().unwrap_or(&plan.rules.propagate);
    let asked = plan.process.limits.iter().filter(|limit| propagated.contains(&limit.resource));
    let first = FIRST_FILE_LIMIT.get().filter(|_| own_files);
    let first = first.map(|&(soft, hard)| (Rlimit::RLIMIT_NOFILE as u32, [soft, hard]));
    first.into_iter().chain(asked.filter_map(changed_limit)).collect()
}

/// The submitter's soft limit, as far as this node's hard limit allows.
fn changed_limit(limit: &ResourceLimit) -> Option<(u32, [u64; 2])> {
    let resource = match limit.resource {
        Resource::AddressSpace => Rlimit::RLIMIT_AS,
        Resource::Core => Rlimit::RLIMIT_CORE,
        Resource::Cpu => Rlimit::RLIMIT_CPU,
        Resource::Data => Rlimit::RLIMIT_DATA,
        Resource::FileSize => Rlimit::RLIMIT_FSIZE,
        Resource::LockedMemory => Rlimit::RLIMIT_MEMLOCK,
        Resource::OpenFiles => Rlimit::RLIMIT_NOFILE,
        Resource::Processes => Rlimit::RLIMIT_NPROC,
        Resource::ResidentSet => Rlimit::RLIMIT_RSS,
        Resource::Stack => Rlimit::RLIMIT_STACK,
    };
    let (soft, hard) = resource::getrlimit(resource).ok()?;
    let wanted = limit.soft.min(hard);
    (wanted != soft || resource == Rlimit::RLIMIT_NOFILE && FIRST_FILE_LIMIT.get().is_some())
        .then_some((resource as u32, [wanted, hard]))
}

/// Text with a zero byte in it becomes the empty path, which names no file.
fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}
