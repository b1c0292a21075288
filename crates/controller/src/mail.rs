//! Runs `MailProg`, in a bounded number of child processes that each have a deadline.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use drover_cluster::{Mail, State};
use drover_model::environment::Variables;
use drover_model::job::{JobState, variables};
use drover_model::{Bytes, JobId};
use drover_transport::Complaints;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::controller::now;

const AT_ONCE: usize = 16;
const WAITING: usize = 10_000;
/// Long enough for Slurm's `smail`, which waits for the job's accounting.
const DEADLINE: Duration = Duration::from_secs(60);

pub struct Mailer(Arc<Queue>);

struct Queue {
    turns: Semaphore,
    complaints: Complaints<()>,
}

impl Default for Mailer {
    fn default() -> Mailer {
        Mailer(Arc::new(Queue { turns: Semaphore::new(AT_ONCE), complaints: Complaints::default() }))
    }
}

impl Mailer {
    pub fn send(&self, view: &State, mail: &Mail) {
        let (queue, job) = (self.0.clone(), mail.job.id);
        if Arc::strong_count(&queue) > WAITING {
            return queue.complain(job, format!("{WAITING} messages are waiting for MailProg"));
        }
        // Mail programs take options, pipes and files in place of an address, and this one runs as SlurmUser.
        let is_odd =
            |to: &str| to.starts_with(['-', '+', '~', '!']) || to.contains(['|', '/', '`', '$', ';', '<', '>']);
        if mail.recipient.split(|c: char| c == ',' || c.is_whitespace()).any(is_odd) {
            return queue.complain(job, format!("{:?} is not an address", mail.recipient));
        }
        let (program, mut command) = (view.config().controller.mail_program.clone(), command(view, mail));
        tokio::spawn(async move {
            let _turn = queue.turns.acquire().await;
            // Starting a process blocks for as long as its file takes to read.
            let started = tokio::task::spawn_blocking(move || command.spawn()).await;
            if let Err(error) = async { finish(started??).await }.await {
                queue.complain(job, format!("MailProg={program}: {error}"));
            }
        });
    }
}

impl Queue {
    fn complain(&self, job: JobId, cause: String) {
        self.complaints.log((), format_args!("no mail for job {job}: {cause}"));
    }
}

async fn finish(mut child: tokio::process::Child) -> io::Result<()> {
    match tokio::time::timeout(DEADLINE, child.wait()).await {
        Ok(status) => match status? {
            status if status.success() => Ok(()),
            status => Err(io::Error::other(status.to_string())),
        },
        Err(_) => {
            child.id().map(|leader| killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL)).transpose()?;
            Err(io::Error::other(format!("killed after {} s", DEADLINE.as_secs())))
        }
    }
}

fn command(view: &State, mail: &Mail) -> Command {
    let mut command = Command::new(&*view.config().controller.mail_program);
    command.args(["-s", &mail.subject, &mail.recipient]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let environment = Bytes::from(describe(view, mail).over(std::iter::empty()));
    for entry in variables(&environment) {
        command.envs(String::from_utf8_lossy(entry).split_once('='));
    }
    command
}

fn describe(view: &State, mail: &Mail) -> Variables {
    let job = &mail.job;
    let mut told = Variables::of_job(job, &view.config().cluster_name);
    told.set("PATH", "/usr/local/bin:/usr/bin:/bin");
    told.set("SLURM_JOB_MAIL_TYPE", mail.occasion);
    told.set("SLURM_JOB_STATE", job.end.as_ref().map_or(job.state(), |end| JobState::Ended(end.outcome)).name());
    told.set("SLURM_JOB_GROUP", &job.owner.group);
    told.set("SLURM_JOB_WORK_DIR", &job.spec.process.work_dir);
    told.set("SLURM_JOB_RESTART_COUNT", job.attempt);
    if let Some(comment) = &job.spec.labels.comment {
        told.set("SLURM_JOB_COMMENT", comment);
    }
    if let Some(run) = &job.run {
        told.set("SLURM_JOB_QUEUED_TIME", run.started_at.since(job.submitted_at));
        told.set("SLURM_JOB_RUN_TIME", job.elapsed(now()));
    }
    if job.end.is_some() {
        let tally = job.array.as_ref().and_then(|part| view.array(part.id));
        let exits = || tally.iter().flat_map(|tally| tally.finished.keys().map(|result| result.1)).chain([job.exit]);
        told.set("SLURM_JOB_EXIT_CODE2", job.exit);
        told.set("SLURM_JOB_EXIT_CODE_MIN", exits().map(|exit| exit.code).min().unwrap_or(0));
        told.set("SLURM_JOB_EXIT_CODE_MAX", exits().map(|exit| exit.code).max().unwrap_or(0));
        told.set("SLURM_JOB_TERM_SIGNAL_MAX", exits().map(|exit| exit.signal).max().unwrap_or(0));
    }
    told
}
