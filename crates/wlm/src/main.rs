//! The one binary: picks the program by the name that it is called with, or by its first argument.

mod compatibility;
mod entry;
mod files;
mod image;
mod init;
mod join;
mod link;
mod manual;
mod mathematics;
mod registered;
mod service;
mod state;
mod trust;
mod up;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use drover_commands::program::{self, Failure};
use drover_containment::namespace;

struct Program {
    name: &'static str,
    about: &'static str,
    main: fn(Vec<OsString>) -> ExitCode,
}

/// The programs that stand in for Slurm's. A link of that name runs one too.
const SLURM_PROGRAMS: &[Program] = &[
    Program { name: "sbatch", about: "submit a batch script", main: drover_submit::sbatch::main },
    Program { name: "salloc", about: "get resources and run a command or a shell", main: drover_submit::salloc::main },
    Program { name: "srun", about: "run a program's tasks on nodes", main: drover_submit::srun::main },
    Program { name: "sattach", about: "join a step's input and output", main: drover_submit::sattach::main },
    Program { name: "sbcast", about: "copy a file to a job's nodes", main: drover_submit::sbcast::main },
    Program { name: "swait", about: "wait for a job's steps to end", main: drover_submit::swait::main },
    Program { name: "sinfo", about: "show nodes and partitions", main: drover_commands::sinfo::main },
    Program {
        name: "scontrol",
        about: "show and change jobs, nodes and partitions",
        main: drover_commands::scontrol::main,
    },
    Program { name: "scancel", about: "cancel or signal jobs", main: drover_commands::scancel::main },
    Program { name: "squeue", about: "show the jobs in the queue", main: drover_commands::squeue::main },
    Program { name: "sacct", about: "show past and present jobs", main: drover_commands::sacct::main },
    Program { name: "sacctmgr", about: "show and change accounts and QOS", main: drover_commands::sacctmgr::main },
    Program { name: "sprio", about: "show the factors of jobs' priorities", main: drover_commands::sprio::main },
    Program { name: "sshare", about: "show shares and usage", main: drover_commands::sshare::main },
    Program { name: "sreport", about: "report on usage", main: drover_commands::sreport::main },
    Program { name: "sstat", about: "show what running steps use", main: drover_commands::sstat::main },
    Program { name: "seff", about: "show how well a job used its resources", main: drover_commands::seff::main },
    Program { name: "scrontab", about: "manage recurring jobs", main: drover_submit::scrontab::main },
    Program { name: "strigger", about: "run programs when something happens", main: drover_commands::strigger::main },
    Program { name: "sdiag", about: "show the controller's statistics", main: drover_commands::sdiag::main },
    Program { name: "slurmctld", about: "run the controller", main: drover_controller::main },
    Program { name: "slurmrestd", about: "serve the REST API", main: drover_http::slurmrestd::main },
    Program { name: "sackd", about: "relay a login host's commands", main: drover_daemon::sackd::main },
    Program { name: "slurmd", about: "run a node's agent", main: drover_agent::main },
];

/// Those without a description are started only by Drover itself.
const OWN_PROGRAMS: &[Program] = &[
    Program { name: "up", about: "start a personal cluster and open a shell on it", main: up::main },
    Program { name: "init", about: "write the config and the key of a new cluster", main: init::main },
    Program { name: "join", about: "make this host a node of a cluster", main: join::main },
    Program { name: "link", about: "give this binary the names of Slurm's programs", main: link::main },
    Program { name: "manual", about: "write manual pages and shell completions", main: manual::main },
    Program {
        name: "why",
        about: "say why a job waits or failed, or why a node is out",
        main: drover_commands::why::main,
    },
    Program { name: "watch", about: "follow jobs as they change", main: drover_commands::watch::main },
    Program { name: "web", about: "serve the dashboard and print its link", main: drover_http::web::main },
    Program { name: "limits", about: "show your limits and what is left of them", main: drover_commands::limits::main },
    Program { name: "status", about: "show the controllers and releases", main: drover_commands::controllers::status },
    Program { name: "key", about: "rotate the cluster key, or make a node's own", main: trust::key },
    Program { name: "revoke", about: "shut a node or a login host out", main: trust::revoke },
    Program { name: "admit", about: "let a wiped controller join again", main: drover_commands::controllers::admit },
    Program {
        name: "efficiency",
        about: "say what jobs asked for and did not use",
        main: drover_commands::efficiency::main,
    },
    Program { name: "doctor", about: "check a live cluster for trouble", main: drover_commands::doctor::main },
    Program { name: "audit", about: "list who changed what", main: drover_commands::audit::main },
    Program { name: "import", about: "bring in what a Slurm cluster has exported", main: drover_import::main },
    Program { name: "check", about: "say what a slurm.conf describes and does", main: drover_commands::check::main },
    Program { name: "compatibility", about: "list what each key, option and field does", main: compatibility::main },
    Program { name: "simulate", about: "replay a workload through the scheduler", main: drover_simulator::main },
    Program { name: drover_containment::gpu::PROGRAM, about: "", main: drover_containment::gpu::main },
    Program { name: "config", about: "plan, list and undo changes of slurm.conf", main: drover_commands::config::main },
    Program { name: "state", about: "verify, repair, back up or restore the state", main: state::main },
    Program {
        name: "adopt",
        about: "for pam_exec: keep a login inside its user's job",
        main: drover_agent::adopt::main,
    },
    Program { name: "spank.h", about: "print the header that SPANK plugins are built with", main: spank_header },
    Program { name: drover_spank::helper::NAME, about: "", main: drover_spank::helper::main },
    Program { name: namespace::program::NAME, about: "", main: namespace::program::main },
    Program { name: "serve-metrics", about: "", main: drover_http::metrics::main },
    Program { name: "supervisor", about: "", main: drover_supervisor::main },
    Program { name: drover_hooks::keeper::NAME, about: "", main: drover_hooks::keeper::main },
    Program { name: drover_hooks::lua::WORKER, about: "", main: drover_lua::main },
    Program { name: drover_mpi::SERVER, about: "", main: drover_mpi::main },
    Program { name: up::keeper::NAME, about: "", main: up::keeper::main },
];

impl Program {
    fn find(programs: &'static [Program], name: &OsStr) -> Option<&'static Program> {
        programs.iter().find(|program| name == program.name)
    }

    /// The one that a link of this path stands for.
    fn called(path: &OsStr) -> Option<&'static Program> {
        Program::find(SLURM_PROGRAMS, Path::new(path).file_name()?)
    }

    fn is_daemon(&self) -> bool {
        matches!(self.name, "slurmctld" | "slurmd" | "slurmrestd" | "sackd")
    }

    fn run(&self, arguments: Vec<OsString>) -> ExitCode {
        match self.name {
            _ if self.is_daemon() => image::gather(),
            "supervisor" | drover_spank::helper::NAME => image::keep_small(),
            _ => {}
        }
        (self.main)(arguments)
    }
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    if let Some(program) = arguments.next().and_then(|called| Program::called(&called)) {
        return program.run(arguments.collect());
    }
    let (mut first, mut arguments) = (arguments.next().unwrap_or_default(), Vec::from_iter(arguments));
    if let ("help", [topic]) = (first.to_str().unwrap_or_default(), arguments.as_mut_slice()) {
        first = std::mem::replace(topic, "--help".into());
    }
    if let Some(program) = Program::find(OWN_PROGRAMS, &first).or_else(|| Program::find(SLURM_PROGRAMS, &first)) {
        return program.run(arguments);
    }
    program::run("drover", |out| match first.to_str() {
        Some("-h" | "--help" | "help") => Ok(out.write_all(usage().as_bytes())?),
        Some("-V" | "--version") => {
            Ok(writeln!(out, "drover {} (Slurm {})", env!("CARGO_PKG_VERSION"), drover_model::SLURM_VERSION)?)
        }
        Some("") => Err(Failure::plain(usage()).status(2)),
        _ => Err(Failure::misuse(format!("{first:?} is not one of its programs")).status(2)),
    })
}

fn spank_header(arguments: Vec<OsString>) -> ExitCode {
    let about = "Print the header that SPANK plugins are built with. Save it as slurm/spank.h";
    clap::Command::new("drover spank.h").about(about).no_binary_name(true).get_matches_from(arguments);
    program::run("drover", |out| Ok(out.write_all(drover_spank::HEADER.as_bytes())?))
}

fn usage() -> String {
    let list = |programs: &[Program]| -> String {
        let described = programs.iter().filter(|program| !program.about.is_empty());
        described.map(|program| format!("  {:<15}{}\n", program.name, program.about)).collect()
    };
    let (own, slurm) = (list(OWN_PROGRAMS), list(SLURM_PROGRAMS));
    format!(
        "Usage: drover PROGRAM [ARGUMENT...]\n\
         A workload manager that replaces Slurm. `drover up` tries it, and `drover help PROGRAM` says more.\n\n\
         Its own programs:\n{own}\nSlurm's programs, also by a link of that name:\n{slurm}"
    )
}
