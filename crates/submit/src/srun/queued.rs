//! `srun --async`: a step that cannot start yet gets its number at once, and `srun` waits for it in the background.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;

use drover_commands::program::{Failure, Output};
use drover_model::parallel::StepRequest;
use drover_wire::client::Client;
use drover_wire::interactive::{Call, Grant};
use nix::unistd;

use super::attend;
use crate::allocation::{self, GaveUp, granted};
use crate::options::Settings;
use crate::signals::Signals;

pub fn start(
    client: Client,
    step: StepRequest,
    settings: &Settings,
    signals: &Signals,
    output: &mut Output,
) -> Result<Grant, GaveUp> {
    let grant = granted(allocation::call(client, Call::StartOrQueue(step.clone().into()), signals)?)?;
    let Some(queued) = grant.steps.iter().find(|it| it.step.is_queued()).map(|it| it.step.id) else { return Ok(grant) };
    let waiting = Call::Start { parts: vec![StepRequest { queued: Some(queued), ..step }], wait: true };
    let away = announce(&grant, settings, output).and_then(|()| Ok(output.flush().and_then(|()| leave_caller())?));
    let started = away.map_err(GaveUp::Broken).and_then(|()| allocation::wait(waiting, signals, None));
    started.and_then(granted).inspect_err(|_| attend::cancel(&grant))
}

pub fn announce(grant: &Grant, settings: &Settings, output: &mut Output) -> Result<(), Failure> {
    let words = if settings.parsable { "" } else { "Submitted step " };
    let mut steps = grant.steps.iter().take(1).filter(|_| !settings.quiet);
    steps.try_for_each(|step| Ok(writeln!(output, "{words}{}", attend::named(step))?))
}

/// The caller sees an exit with status 0, and the end of any pipe that it reads. No other thread runs by now.
fn leave_caller() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let kind = std::fs::metadata("/proc/self/fd/2").map(|errors| errors.file_type());
    unistd::daemon(true, true)?;
    if kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket()) {
        unistd::dup2_stderr(&null)?;
    }
    Ok(unistd::dup2_stdin(&null).and(unistd::dup2_stdout(&null))?)
}
