//! What is left of one node, or of the licenses, from now on: a row of amounts that changes in steps.

use drover_model::{TimeLimit, Timestamp};
use drover_placement::{Amount, lower};

/// Seconds since the Unix epoch.
pub(crate) type Time = i64;

/// What a job without a time limit is planned for.
const YEAR: Time = 365 * 24 * 60 * 60;

/// Later than any plan reaches, and far from overflowing.
pub(crate) const NEVER: Time = Time::MAX / 4000;

pub(crate) fn length(limit: TimeLimit) -> Time {
    limit.seconds().map_or(YEAR, |seconds| (seconds.0 as Time).clamp(1, YEAR))
}

/// Includes its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    pub fn new(start: Time, length: Time) -> Span {
        Span { start, end: start + length }
    }

    /// The time that a job which starts now may take.
    pub fn of_run(now: Timestamp, limit: TimeLimit) -> Span {
        Span::new(now.seconds(), length(limit))
    }

    pub fn until(end: Time) -> Span {
        Span { start: Time::MIN, end }
    }
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// When each step begins, ascending from `Time::MIN`. The last step never ends, and nothing is taken from it.
    times: Vec<Time>,
    /// One row for each step.
    rows: Vec<Amount>,
    width: usize,
}

impl Timeline {
    pub fn new(capacity: &[Amount]) -> Timeline {
        Timeline { times: vec![Time::MIN], rows: capacity.to_vec(), width: capacity.len() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn take(&mut self, span: Span, cost: &[Amount]) {
        self.shift(span, cost, -1);
    }

    pub fn give_back(&mut self, span: Span, cost: &[Amount]) {
        self.shift(span, cost, 1);
    }

    /// Fills in what is left throughout a span.
    pub fn room(&self, span: Span, room: &mut Vec<Amount>) {
        let first = self.step_at(span.start);
        room.clear();
        room.extend_from_slice(self.row(first));
        let rest = (first + 1..self.times.len()).take_while(|&step| self.times[step] < span.end);
        rest.for_each(|step| lower(room, self.row(step)));
    }

    /// The first time from `start` on at which the first columns stay at `floor` or above for `length`, and the number
    /// of steps that were read. Where they never do, the beginning of the last step.
    #[inline]
    pub fn earliest(&self, mut start: Time, length: Time, floor: &[Amount]) -> (Time, usize) {
        let first = self.step_at(start);
        let rows = self.rows[first * self.width..].chunks_exact(self.width.max(1));
        for (steps, (row, &end)) in rows.zip(&self.times[first + 1..]).enumerate() {
            if row.iter().zip(floor).any(|(left, least)| left < least) {
                start = end;
            } else if end - start >= length {
                return (start, steps);
            }
        }
        (start, self.times.len() - first)
    }

    /// The beginnings of the steps after a time.
    pub fn changes_after(&self, time: Time) -> &[Time] {
        &self.times[self.step_at(time) + 1..]
    }

    /// From when on nothing is taken.
    pub fn idle_from(&self) -> Time {
        self.times.last().copied().unwrap_or(Time::MIN)
    }

    fn shift(&mut self, span: Span, cost: &[Amount], sign: Amount) {
        let (first, end) = (self.split(span.start), self.split(span.end));
        for row in self.rows[first * self.width..end * self.width].chunks_exact_mut(self.width.max(1)) {
            row.iter_mut().zip(cost).for_each(|(left, cost)| *left += sign * cost);
        }
        self.merge(end);
        self.merge(first);
    }

    /// Makes a step begin at a time, and returns it.
    fn split(&mut self, time: Time) -> usize {
        let step = self.step_at(time);
        if self.times[step] == time {
            return step;
        }
        self.times.insert(step + 1, time);
        let (from, old_length) = (step * self.width, self.rows.len());
        self.rows.resize(old_length + self.width, 0);
        self.rows.copy_within(from..old_length, from + self.width);
        step + 1
    }

    fn merge(&mut self, step: usize) {
        if step > 0 && step < self.times.len() && self.row(step - 1) == self.row(step) {
            self.times.remove(step);
            self.rows.drain(step * self.width..(step + 1) * self.width);
        }
    }

    fn step_at(&self, time: Time) -> usize {
        self.times.partition_point(|&begins| begins <= time) - 1
    }

    fn row(&self, step: usize) -> &[Amount] {
        &self.rows[step * self.width..][..self.width]
    }
}
