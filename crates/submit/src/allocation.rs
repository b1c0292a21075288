//! How `salloc` and `srun` get a job of their own, and give it back.

use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use drover_commands::clusters;
use drover_commands::program::{self, Failure};
use drover_model::order::Submission;
use drover_model::parallel::StepRequest;
use drover_model::step::Exit;
use drover_model::{Code, JobId, Refusal};
use drover_wire::client::Client;
use drover_wire::interactive::{Call, Grant};
use drover_wire::request::{Reply, Request};
use nix::sys::signal::Signal;

use crate::asking::{Asking, ask};
use crate::options::Settings;
use crate::signals::{Signals, Woken};

/// What a shell adds to a signal's number for the status of a command that the signal ended.
pub const SIGNALLED: u8 = 128;

/// Signals that are no reason to give up waiting.
const HARMLESS: [Signal; 4] = [Signal::SIGCHLD, Signal::SIGWINCH, Signal::SIGCONT, Signal::SIGTTOU];

/// Why a command stops waiting for the controller.
pub enum GaveUp {
    Refused(Refusal),
    Signalled(Signal),
    /// `--immediate` has run out.
    TimedOut,
    Broken(Failure),
}

impl GaveUp {
    pub fn into_failure(self, context: &str) -> Failure {
        match self {
            GaveUp::TimedOut => GaveUp::Refused(Code::NodesBusy.into()).into_failure(context),
            GaveUp::Refused(refusal) => {
                let variable =
                    if refusal.code == Code::NodesBusy { "SLURM_EXIT_IMMEDIATE" } else { "SLURM_EXIT_ERROR" };
                with_status_of(variable, Failure::from(refusal).context(context))
            }
            GaveUp::Signalled(signal) => Failure::silent(SIGNALLED + signal as u8),
            GaveUp::Broken(failure) => failure,
        }
    }
}

/// `SLURM_EXIT_ERROR` lets a script tell a failure of the command from one of the job.
pub fn with_chosen_status(failure: Failure) -> Failure {
    with_status_of("SLURM_EXIT_ERROR", failure)
}

fn with_status_of(variable: &str, failure: Failure) -> Failure {
    match std::env::var(variable).ok().and_then(|status| status.parse().ok()) {
        Some(status @ 1..) => failure.status(status),
        _ => failure,
    }
}

/// Waits until the answer is there to be taken.
pub fn attend(answer: Option<BorrowedFd>, signals: &Signals, deadline: Option<Instant>) -> Result<(), GaveUp> {
    loop {
        match signals.wait(answer, deadline).map_err(|error| GaveUp::Broken(error.into()))? {
            Woken::Ready => return Ok(()),
            Woken::Signal(signal) if HARMLESS.contains(&signal) => {}
            Woken::Signal(signal) => return Err(GaveUp::Signalled(signal)),
            Woken::TimedOut => return Err(GaveUp::TimedOut),
        }
    }
}

/// For a call that is answered at once, and so is not worth a thread.
pub fn call(mut client: Client, call: Call, signals: &Signals) -> Result<Reply, GaveUp> {
    let mut interruption = None;
    let reply = client.call_attending(&Request::Step(call.into()), &mut |socket, time| {
        attend(socket, signals, Some(Instant::now() + time)).map_err(|cause| match cause {
            GaveUp::TimedOut => ErrorKind::WouldBlock.into(),
            cause => {
                interruption = Some(cause);
                ErrorKind::Interrupted.into()
            }
        })
    });
    reply.map_err(|refusal| interruption.unwrap_or(GaveUp::Refused(refusal)))
}

/// For a call that waits for resources.
pub fn wait(call: Call, signals: &Signals, deadline: Option<Instant>) -> Result<Reply, GaveUp> {
    let asking = Asking::start(call).map_err(|error| GaveUp::Broken(error.into()))?;
    attend(Some(asking.as_fd()), signals, deadline)?;
    asking.answer().map_err(GaveUp::Refused)
}

pub fn granted(reply: Reply) -> Result<Grant, GaveUp> {
    match reply {
        Reply::Granted(grant) if !grant.jobs.is_empty() => Ok(*grant),
        _ => Err(GaveUp::Broken(Failure::unexpected_reply())),
    }
}

/// Submits the job and waits for its start. `queued` hears of a job that has to wait.
pub fn obtain(
    mut client: Client,
    submission: Submission,
    steps: Vec<StepRequest>,
    settings: &Settings,
    signals: &Signals,
    queued: impl FnOnce(JobId),
) -> Result<Grant, GaveUp> {
    if let Some(list) = &settings.clusters {
        clusters::check(&mut client, list).map_err(GaveUp::Broken)?;
    }
    let (immediate, deadline) = (settings.immediate == Some(1), settings.deadline());
    let accepted =
        match call(client, Call::Allocate { submission: submission.into(), steps: steps.clone(), immediate }, signals)?
        {
            Reply::Accepted(accepted) => accepted,
            reply => return granted(reply),
        };
    let job = accepted.id;
    queued(job);
    settings.inform(format_args!("job {job} queued and waiting for resources"));
    accepted.warnings.iter().filter(|_| !settings.quiet).for_each(program::hint);
    let started = wait(Call::AwaitStart { job, steps }, signals, deadline).and_then(granted);
    match started {
        Ok(_) => settings.inform(format_args!("job {job} has been allocated resources")),
        Err(GaveUp::Refused(_)) => {}
        Err(_) => {
            relinquish(job, Exit { code: 1, signal: 0 });
            settings.inform(format_args!("Job allocation {job} has been revoked"));
        }
    }
    started
}

/// Sends a [`Call::Withdraw`], since a grant may have been on its way. It waits for no controller that is away.
pub fn withdraw(call: Call, cause: &GaveUp) {
    if matches!(cause, GaveUp::Signalled(_) | GaveUp::TimedOut) {
        _ = Client::default().call_once(&Request::Step(Box::new(call)));
    }
}

pub fn relinquish(job: JobId, exit: Exit) {
    if let Err(refusal) = ask(Call::Relinquish(job, exit)) {
        program::error(format_args!("Unable to clean up job allocation {job}: {refusal}"));
    }
}

impl Settings {
    /// When `--immediate` runs out, counted from now.
    pub fn deadline(&self) -> Option<Instant> {
        self.immediate.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()))
    }

    pub fn inform(&self, message: impl std::fmt::Display) {
        if !self.quiet {
            program::say(message);
        }
    }
}
