//! What `srun` knows of its tasks, how it words that, and the exit status that follows.

use drover_model::job::Outcome;
use drover_model::step::Exit;
use drover_model::{IndexSet, Text};
use nix::sys::signal::Signal;

use crate::allocation::SIGNALLED;

const OUT_OF_MEMORY: u8 = 253;

/// As `strsignal` words them in English, from signal 1 on.
#[rustfmt::skip]
const SIGNAL_WORDS: [&str; 31] = [
    "Hangup", "Interrupt", "Quit", "Illegal instruction", "Trace/breakpoint trap", "Aborted", "Bus error",
    "Floating point exception", "Killed", "User defined signal 1", "Segmentation fault", "User defined signal 2",
    "Broken pipe", "Alarm clock", "Terminated", "Stack fault", "Child exited", "Continued", "Stopped (signal)", "Stopped",
    "Stopped (tty input)", "Stopped (tty output)", "Urgent I/O condition", "CPU time limit exceeded",
    "File size limit exceeded", "Virtual timer expired", "Profiling timer expired", "Window changed", "I/O possible",
    "Power failure", "Bad system call",
];

#[derive(Default)]
pub struct Progress {
    names: Vec<Text>,
    running: IndexSet,
    exited: IndexSet,
    /// Whether it stands for a signal, which outranks every exit code, and the status.
    worst: (bool, u8),
    /// What `MPI_Abort` was given, which outranks the exits that it causes.
    pub aborted: Option<u8>,
    /// Set where the step did not run its course.
    pub cut_short: Option<Outcome>,
}

impl Progress {
    pub fn new(nodes: impl Iterator<Item = (Text, IndexSet)>) -> Progress {
        let (names, ranks): (_, Vec<_>) = nodes.unzip();
        Progress { names, running: ranks.iter().flat_map(IndexSet::iter).collect(), ..Progress::default() }
    }

    pub fn has_running_tasks(&self) -> bool {
        !self.running.is_empty()
    }

    /// Returns the complaint about tasks that failed.
    pub fn exited(&mut self, node: u32, ranks: &IndexSet, exit: Exit) -> Option<String> {
        (self.running, self.exited) = (self.running.difference(ranks), self.exited.union(ranks));
        self.worst = self.worst.max(if exit.signal > 0 { (true, SIGNALLED | exit.signal) } else { (false, exit.code) });
        let how = match usize::from(exit.signal).checked_sub(1) {
            None if exit.code == 0 => return None,
            None => format!("Exited with exit code {}", exit.code),
            Some(place) => {
                SIGNAL_WORDS.get(place).map_or_else(|| format!("Signal {}", exit.signal), |&words| words.into())
            }
        };
        Some(format!("{}: {}: {how}", self.names.get(node as usize)?, tasks(ranks)))
    }

    /// A line for the tasks that run, and one for the others.
    pub fn states(&self) -> impl Iterator<Item = String> {
        let states = [(&self.running, "running"), (&self.exited, "exited")].into_iter();
        states.filter(|(ranks, _)| !ranks.is_empty()).map(|(ranks, state)| format!("{}: {state}", tasks(ranks)))
    }

    /// A step that was cut short is no success, however its tasks took it.
    pub fn status(&self) -> u8 {
        match (self.aborted, self.cut_short, self.worst.1) {
            (Some(status), ..) => status,
            (_, Some(Outcome::OutOfMemory), _) => OUT_OF_MEMORY,
            (_, Some(Outcome::Failed | Outcome::NodeFail), 0) => 1,
            (_, Some(_), 0) => SIGNALLED | Signal::SIGTERM as u8,
            (.., worst) => worst,
        }
    }
}

fn tasks(ranks: &IndexSet) -> String {
    format!("task{} {ranks}", if ranks.len() == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_end_counts() {
        let mut progress = Progress::new([("n1".into(), (0..=2).into())].into_iter());
        assert_eq!(progress.exited(0, &0.into(), Exit::default()), None);
        progress.cut_short = Some(Outcome::Timeout);
        assert_eq!(progress.status(), 143);
        let complaint = progress.exited(0, &(1..=2).into(), Exit { code: 0, signal: 11 });
        assert_eq!((complaint.as_deref(), progress.status()), (Some("n1: tasks 1-2: Segmentation fault"), 139));
        progress.aborted = Some(7);
        assert_eq!(progress.status(), 7);
    }
}
