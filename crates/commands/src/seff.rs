//! `seff`: how much of its CPUs and memory a job used.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io::Write;
use std::process::ExitCode;

use drover_model::Seconds;
use drover_model::filter::JobRef;
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{HistoryQuery, Listing, Subject};

use crate::job_listing;
use crate::options::Command;
use crate::program::{self, Failure, Output};
use crate::rows::{Answer, Speller};

static COMMAND: Command<()> = Command::new("seff", "JOB...", "Show how well jobs used their CPUs and memory.", &[]);

const TEXTS: [&str; 7] = ["JobID", "Label", "Cluster", "UserName", "GroupName", "Outcome", "AccountedExit"];
const NUMBERS: [&str; 7] =
    ["GivenNodes", "AllocCPUS", "ElapsedRaw", "GivenMemory", "NTasks", "CPUMicros", "TotalResident"];

struct Run {
    texts: [String; TEXTS.len()],
    nodes: u64,
    cores: u64,
    elapsed: u64,
    memory_given: u64,
    cpu_micros: u64,
    /// Of the step that used the most.
    memory_used: u64,
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("seff", |output| {
        let operands = COMMAND.parse(arguments, &mut ())?;
        if operands.is_empty() {
            return Err(Failure::misuse("name a job, as in `seff 7`"));
        }
        let (mut client, mut separator) = (Client::connect()?, "");
        for operand in operands {
            let runs = runs(&mut client, &JobRef::parse(&operand.to_string_lossy())?)?;
            if runs.is_empty() {
                return Err(Failure::plain("Job not found.").status(2));
            }
            for run in runs {
                output.write_all(std::mem::replace(&mut separator, "\n").as_bytes())?;
                run.print(output)?;
            }
        }
        Ok(())
    })
}

/// One for each task of an array.
fn runs(client: &mut Client, job: &JobRef) -> Result<Vec<Run>, Failure> {
    let query = HistoryQuery { steps: true, ..job_listing::last_run(job) };
    let listing = Listing::new(Subject::Runs(query), TEXTS.into_iter().chain(NUMBERS));
    let (mut runs, mut speller) = (Vec::<Run>::new(), Speller::new(""));
    Answer::to(listing, client)?.each_row(|row| {
        let [nodes, cores, elapsed, mebibytes, tasks, cpu_micros, resident] =
            std::array::from_fn(
                |place| if let Value::Number(number) = row[TEXTS.len() + place] { number as u64 } else { 0 },
            );
        match runs.last_mut() {
            // Only a step has tasks.
            Some(run) if tasks > 0 => {
                run.cpu_micros += cpu_micros;
                run.memory_used = run.memory_used.max(resident);
            }
            _ => {
                let texts = std::array::from_fn(|place| String::from_utf8_lossy(speller.spell(row[place], "")).into());
                runs.push(Run {
                    texts,
                    nodes,
                    cores,
                    elapsed,
                    memory_given: mebibytes << 20,
                    cpu_micros: 0,
                    memory_used: 0,
                });
            }
        }
        Ok(())
    })?;
    Ok(runs)
}

impl Run {
    fn print(&self, out: &mut Output) -> Result<(), Failure> {
        let Run { texts: [id, label, cluster, user, group, outcome, exit], nodes, cores, .. } = self;
        writeln!(out, "Job ID: {id}")?;
        if label.contains('_') {
            writeln!(out, "Array Job ID: {label}")?;
        }
        writeln!(out, "Cluster: {cluster}\nUser/Group: {user}/{group}")?;
        let state = outcome.split(' ').next().unwrap_or_default();
        let unfinished = matches!(state, "PENDING" | "RUNNING" | "SUSPENDED");
        match exit.split_once(':') {
            _ if unfinished => writeln!(out, "State: {state}")?,
            Some(("0", signal)) if signal != "0" => writeln!(out, "State: {state} (exit code {exit})")?,
            split => writeln!(out, "State: {state} (exit code {})", split.unwrap_or_default().0)?,
        }
        match cores {
            0 => return Ok(writeln!(out, "Efficiency not available for jobs in the {state} state.")?),
            1 => writeln!(out, "Cores: 1")?,
            _ => writeln!(out, "Nodes: {nodes}\nCores per node: {}", cores / nodes.max(&1))?,
        }
        let (core_time, elapsed) = (Seconds(self.elapsed.saturating_mul(*cores)), Seconds(self.elapsed));
        let cpu_share = percent(self.cpu_micros, core_time.0.saturating_mul(1_000_000));
        writeln!(out, "CPU Utilized: {}", Seconds((self.cpu_micros + 500_000) / 1_000_000))?;
        writeln!(out, "CPU Efficiency: {cpu_share:.2}% of {core_time} core-walltime\nJob Wall-clock time: {elapsed}")?;
        let (used, given) = (self.memory_used, self.memory_given);
        writeln!(out, "Memory Utilized: {}", size(used))?;
        let (share, per_node) = (percent(used, given), size(given / nodes.max(&1)));
        writeln!(out, "Memory Efficiency: {share:.2}% of {} ({per_node}/node)", size(given))?;
        if unfinished {
            writeln!(out, "WARNING: only the steps that have ended are counted; `sstat -a -j {id}` shows the others.")?;
        }
        Ok(())
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 }
}

fn size(bytes: u64) -> impl Display {
    let power = if bytes == 0 { 2 } else { bytes.ilog(1024).clamp(1, 4) };
    let unit = ["KB", "MB", "GB", "TB"][power as usize - 1];
    fmt::from_fn(move |f| write!(f, "{:.2} {unit}", bytes as f64 / 1024f64.powi(power as i32)))
}
