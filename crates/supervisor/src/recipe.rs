//! Everything that a new process needs, worked out beforehand, since it can allocate nothing until it has exec'd.

use std::ffi::CString;
use std::os::fd::RawFd;

use drover_model::environment::name_of;
use drover_model::spec::{Resource, ResourceLimit};
use nix::sys::resource::{self, Resource as Rlimit};

use crate::protocol::{Plan, Task};

pub struct Recipe {
    /// `None` for a supervisor without root, which stays who it is.
    pub identity: Option<Identity>,
    pub umask: u32,
    pub niceness: Option<i32>,
    /// Each resource with its soft and hard limit.
    pub limits: Vec<(u32, [u64; 2])>,
    pub streams: [Stream; 3],
    /// Written to standard error once that is open.
    pub notice: String,
    /// Without one, the process ends after the notice.
    pub program: Option<(Program, CString)>,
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
    pub path: CString,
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
        path: &[u8],
        arguments: impl IntoIterator<Item = &'a [u8]>,
        environment: impl Iterator<Item = &'b [u8]>,
    ) -> Program {
        let mut temporary = None;
        let environment = Strings::new(environment.filter(|entry| match name_of(entry) {
            b"TMPDIR" => {
                temporary = Some(c_string(entry)).filter(|_| entry.len() > "TMPDIR=".len());
                false
            }
            name => name != b"SLURM_TASK_PID",
        }));
        Program { path: c_string(path), arguments: Strings::new(arguments), environment, temporary }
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
        let (limits, notice) = (Vec::new(), String::new());
        Recipe { identity, umask: plan.umask, niceness: None, limits, streams, notice, program: None }
    }

    pub fn running(self, program: Program, work_dir: &[u8]) -> Recipe {
        Recipe { program: Some((program, c_string(work_dir))), ..self }
    }

    /// The plan's task at `place` on this node.
    pub fn of_task(plan: &Plan, place: usize, task: &Task, path: &[u8]) -> Recipe {
        let ids = [format!("SLURM_PROCID={}", task.id), format!("SLURM_LOCALID={place}")];
        let common = drover_model::job::variables(&plan.environment)
            .filter(|entry| !matches!(name_of(entry), b"SLURM_PROCID" | b"SLURM_LOCALID"));
        let arguments = [path].into_iter().chain(plan.arguments.iter().map(|argument| &argument[..]));
        let program = Program::new(path, arguments, common.chain(ids.iter().map(String::as_bytes)));

        let [input, output, error] = &task.streams;
        let streams = [
            if &input[..] == b"/dev/null" { Stream::Inherited } else { Stream::File(c_string(input), libc::O_RDONLY) },
            Stream::output(output, plan.append),
            if error == output { Stream::Descriptor(libc::STDOUT_FILENO) } else { Stream::output(error, plan.append) },
        ];
        let limits = plan.limits.iter().filter_map(changed_limit).collect();
        Recipe { limits, niceness: plan.niceness, ..Recipe::new(plan, streams).running(program, &plan.work_dir) }
    }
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
    (wanted != soft).then_some((resource as u32, [wanted, hard]))
}

/// Text with a zero byte in it becomes the empty path, which names no file.
fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}
