//! Decides where the tasks' standard streams lead, and opens the files that are on this host.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use drover_commands::program::Failure;
use drover_model::job::Job;
use drover_model::{Bytes, StepId, pattern};
use drover_tree::launch::{Route, Streams};

use crate::options::Settings;

/// The ends of one part's streams on this host.
pub struct Ends {
    pub input: Option<File>,
    pub output: File,
    pub error: File,
}

pub struct Naming<'a> {
    pub job: &'a Job,
    pub step: StepId,
    /// `JobFileAppend`.
    pub append: bool,
    pub tasks: u32,
}

enum Target {
    Routed(Route),
    /// A file here, to which the stream comes through `srun`. `--chdir` does not move it.
    Here(Bytes),
}

pub fn plan(settings: &Settings, naming: &Naming) -> Result<(Streams, Ends), Failure> {
    let (process, tasks) = (&settings.process, &settings.tasks);
    let unnamed = tasks.detached.then(|| Bytes::from("slurm-%J.out"));
    let output_name = process.stdout.clone().or(unnamed);
    let error_name = process.stderr.as_ref().or(output_name.as_ref());
    let target =
        |name: Option<&Bytes>| name.map_or(Ok(Target::Routed(Route::Client)), |name| target(name, settings, naming));
    let (output, error) = (target(output_name.as_ref())?, target(error_name)?);
    let input = if tasks.detached && process.stdin.is_none() {
        Target::Routed(Route::Nowhere)
    } else {
        target(process.stdin.as_ref())?
    };

    let create = |name: &Bytes, stream: &str| {
        let truncate = if process.append.unwrap_or(naming.append) { 0 } else { nix::libc::O_TRUNC };
        let file = File::options().append(true).create(true).custom_flags(truncate).open(Path::new(name));
        file.map_err(|error| Failure::new(format_args!("Could not open {stream} file {name}: {error}")))
    };
    let ends = Ends {
        input: match &input {
            Target::Here(name) => Some(
                File::open(Path::new(name))
                    .map_err(|error| Failure::new(format_args!("Could not open stdin file {name}: {error}")))?,
            ),
            Target::Routed(Route::Client | Route::Rank(_)) => Some(own(io::stdin())?),
            Target::Routed(_) => None,
        },
        output: if let Target::Here(name) = &output { create(name, "stdout")? } else { own(io::stdout())? },
        error: if let Target::Here(name) = &error { create(name, "stderr")? } else { own(io::stderr())? },
    };
    let [input, output, error] = [input, output, error].map(|target| match target {
        Target::Routed(route) => route,
        Target::Here(_) => Route::Client,
    });
    Ok((Streams { input, output, error, unbuffered: tasks.unbuffered, terminal: None, label: tasks.label }, ends))
}

pub fn own(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

fn target(name: &Bytes, settings: &Settings, naming: &Naming) -> Result<Target, Failure> {
    let rank = str::from_utf8(name).ok().and_then(|digits| digits.parse().ok()).filter(|&rank| rank < naming.tasks);
    let route = match rank {
        Some(rank) => Route::Rank(rank),
        None if name.eq_ignore_ascii_case(b"all") || **name == *b"-" => Route::Client,
        None if **name == *b"/dev/null" => Route::Nowhere,
        None if settings.tasks.detached || differs_by_node(name) => Route::File(name.clone()),
        None => return Ok(Target::Here(pattern::expand(name, naming.job, naming.step, None, 0).into())),
    };
    if settings.tasks.detached && matches!(route, Route::Rank(_) | Route::Client) {
        return Err(Failure::new(format_args!("with --async, a stream cannot go through srun ({name}); name a file")));
    }
    Ok(Target::Routed(route))
}

fn differs_by_node(name: &Bytes) -> bool {
    let on = |place| {
        let host = pattern::Host { name: if place == 0 { "a" } else { "b" }, place };
        pattern::expand(name, &Job::default(), StepId::Batch, Some(host), place)
    };
    on(0) != on(1)
}
