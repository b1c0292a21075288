//! How long each user's jobs really run, which orders the queue under the tuned policy.

use std::collections::VecDeque;

use drover_model::job::Job;
use drover_model::{TimeLimit, Uid};
use rustc_hash::FxHashMap;

use crate::timeline::length;

/// The runs that are remembered of each user, and how many of them make a guess.
const REMEMBERED: usize = 16;
const CONSULTED: usize = 2;

/// Each user's latest runs, newest first, as their limits and their seconds. A new controller starts without any, and
/// goes by time limits until jobs have ended.
#[derive(Clone, Default)]
pub(crate) struct Habits(FxHashMap<Uid, VecDeque<(TimeLimit, f64)>>);

impl Habits {
    pub fn learn(&mut self, ended: &Job) {
        let Some(end) = &ended.end else { return };
        let runs = self.0.entry(ended.owner.uid).or_default();
        runs.truncate(REMEMBERED - 1);
        runs.push_front((ended.time_limit, ended.elapsed(end.at).0.max(1) as f64));
    }

    /// The seconds that a job will probably run: as the user's last ones with the same limit did, else the same part
    /// of its limit as their last ones did. The mean is geometric, since run times differ by orders of magnitude.
    pub fn guess(&self, uid: Uid, limit: TimeLimit) -> f64 {
        let longest = length(limit) as f64;
        let runs = || self.0.get(&uid).into_iter().flatten();
        let any_alike = runs().any(|run| run.0 == limit);
        let consulted = runs().filter(|run| !any_alike || run.0 == limit).take(CONSULTED);
        let parts = consulted.map(|&(limit, seconds)| seconds / length(limit) as f64);
        let (count, product) = parts.fold((0, 1.0), |(count, product), part| (count + 1, product * part));
        longest * f64::powf(product, 1.0 / f64::from(count.max(1))).min(1.0)
    }
}
