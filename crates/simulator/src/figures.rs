//! What a replay comes to: waits, slowdowns and utilisation, overall and by job size.

use std::collections::BTreeMap;

use crate::replay::{Fate, Replayed};
use crate::trace::{Trace, TracedJob};

/// A shorter job counts as this long in a bounded slowdown, so that the shortest do not decide the mean.
const SHORTEST_SECONDS: f64 = 10.0;
/// The points of each curve.
pub const POINTS: usize = 100;

/// One job that ran.
#[derive(Clone, Copy)]
pub struct Served<'a> {
    pub job: &'a TracedJob,
    pub start: i64,
    pub end: i64,
}

#[derive(Debug, Default)]
pub struct Figures {
    pub jobs: usize,
    pub mean_wait: f64,
    pub longest_wait: i64,
    pub mean_slowdown: f64,
    /// The part of all CPU time, from the first submit to the last end, that these jobs used.
    pub utilisation: f64,
}

/// One config under one policy.
pub struct Outcome<'a> {
    pub name: String,
    pub served: Vec<Served<'a>>,
    pub overall: Figures,
    /// By the most CPUs of the group, which is a power of four.
    pub by_size: BTreeMap<u64, Figures>,
    /// The jobs that did not run, by cause, with the first one's id and details.
    pub unserved: BTreeMap<&'static str, (u64, String)>,
    span: (i64, i64),
    cpus: u64,
}

impl Served<'_> {
    pub fn wait(&self) -> i64 {
        self.start - self.job.submit
    }

    pub fn slowdown(&self) -> f64 {
        ((self.end - self.job.submit) as f64 / (self.run() as f64).max(SHORTEST_SECONDS)).max(1.0)
    }

    /// Less than the trace says if it was ended early; a suspension does not count.
    pub fn run(&self) -> i64 {
        self.job.run.min(self.end - self.start)
    }
}

impl Figures {
    fn of<'a>(served: impl Iterator<Item = &'a Served<'a>>, cpu_seconds: f64) -> Figures {
        let mut sum = Figures::default();
        for one in served {
            sum.jobs += 1;
            sum.mean_wait += one.wait() as f64;
            sum.longest_wait = sum.longest_wait.max(one.wait());
            sum.mean_slowdown += one.slowdown();
            sum.utilisation += one.run() as f64 * f64::from(one.job.cpus) / cpu_seconds;
        }
        let jobs = sum.jobs.max(1) as f64;
        Figures { mean_wait: sum.mean_wait / jobs, mean_slowdown: sum.mean_slowdown / jobs, ..sum }
    }
}

pub fn size_name(most: u64) -> String {
    if most == 1 { "1".into() } else { format!("{}-{most}", most / 4 + 1) }
}

impl<'a> Outcome<'a> {
    pub fn new(name: String, trace: &'a Trace, replayed: Replayed) -> Outcome<'a> {
        let (mut served, mut unserved) = (Vec::new(), BTreeMap::new());
        for (job, fate) in trace.jobs.iter().zip(replayed.fates) {
            let (cause, detail) = match fate {
                Fate::Ran { start, end } => {
                    served.push(Served { job, start, end });
                    continue;
                }
                Fate::Refused(refusal) => (refusal.code.phrase(), refusal.detail),
                Fate::NeverStarted => ("Never started", "it is over a limit, or its nodes are out of service".into()),
            };
            unserved.entry(cause).or_insert_with(|| (0, format!("job {}: {detail}", job.id))).0 += 1;
        }
        let first = served.first().map_or(0, |one| one.job.submit);
        let span = (first, served.iter().map(|one| one.end).fold(first + 1, i64::max));
        let cpu_seconds = (span.1 - span.0) as f64 * replayed.cpus.max(1) as f64;
        let size = |one: &Served| 4u64.pow(u64::from(one.job.cpus).next_power_of_two().ilog2().div_ceil(2));
        let mut by_size = BTreeMap::new();
        for most in served.iter().map(size) {
            by_size
                .entry(most)
                .or_insert_with(|| Figures::of(served.iter().filter(|one| size(one) == most), cpu_seconds));
        }
        let overall = Figures::of(served.iter(), cpu_seconds);
        Outcome { name, served, overall, by_size, unserved, span, cpus: replayed.cpus }
    }

    pub fn days(&self) -> f64 {
        (self.span.1 - self.span.0) as f64 / 86400.0
    }

    /// The wait, in seconds, that each hundredth of the jobs stays within.
    pub fn wait_percentiles(&self) -> Vec<f64> {
        let mut waits: Vec<_> = self.served.iter().map(Served::wait).collect();
        waits.sort_unstable();
        (1..=POINTS)
            .map(|point| waits.get((waits.len() * point / POINTS).saturating_sub(1)).map_or(0.0, |&wait| wait as f64))
            .collect()
    }

    /// The part of the CPUs that is held in each hundredth of the time.
    pub fn busy_over_time(&self) -> Vec<f64> {
        self.over_time(|one| (one.start, one.end, f64::from(one.job.cpus) / self.cpus.max(1) as f64))
    }

    /// The mean number of waiting jobs in each hundredth of the time.
    pub fn queue_over_time(&self) -> Vec<f64> {
        self.over_time(|one| (one.job.submit, one.start, 1.0))
    }

    fn over_time(&self, stretch: impl Fn(&Served) -> (i64, i64, f64)) -> Vec<f64> {
        let point = |time: i64| (time - self.span.0) as f64 * POINTS as f64 / (self.span.1 - self.span.0) as f64;
        let mut means = vec![0.0; POINTS];
        for (from, until, height) in self.served.iter().map(stretch) {
            let (from, until) = (point(from), point(until));
            for (place, mean) in means.iter_mut().enumerate().take(until.ceil() as usize).skip(from as usize) {
                *mean += height * (until.min(place as f64 + 1.0) - from.max(place as f64));
            }
        }
        means
    }
}
