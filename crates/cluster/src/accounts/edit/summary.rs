//! Writes the lines that say what an edit does.

use std::fmt::Write;

use drover_model::accounts::{Association, Measure};
use drover_model::{Refusal, Seconds, Shared};
use itertools::Itertools;

use super::Editor;
use crate::accounts::settings::PARENT_SHARES;
use crate::accounts::spelling::Spelled;
use crate::accounts::words::{Key, Words};

impl Editor<'_> {
    /// Says that there was nothing to do, unless the edit has said why.
    pub(super) fn end(&mut self, in_vain: bool, phrase: &str) -> Result<(), Refusal> {
        if in_vain && !self.plan.summary.in_vain {
            self.plan.summary.in_vain = true;
            self.say(phrase);
        }
        Ok(())
    }

    pub(super) fn say(&mut self, line: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.plan.summary.text, "{line}");
    }

    /// A heading with its lines, unless there are none. Without a heading, they go on from the lines before.
    pub(super) fn list(&mut self, heading: &str, lines: impl IntoIterator<Item: std::fmt::Display>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() && !heading.is_empty() {
            self.say(format_args!(" {heading}"));
        }
        lines.for_each(|line| self.say(format_args!("  {line}")));
    }

    /// The settings of a new record that its command gave.
    pub(super) fn list_given(&mut self, heading: &str, width: usize, spelled: Spelled, given: &Words<'_>) {
        let line = |(key, value): (Key, String)| match (key, value.parse()) {
            (Key::Shares, Ok(PARENT_SHARES)) => format!("{:<width$} = parent", key.heading()),
            (Key::Limit(limit, _), Ok(minutes)) if limit.measure() == Measure::Minutes => {
                format!("{:<width$} = {}", key.heading(), Seconds::from_minutes(minutes))
            }
            (Key::Limit(limit, _), _) if limit.measure() == Measure::Count => {
                format!("{:<width$} = {value}", key.name())
            }
            _ => format!("{:<width$} = {value}", key.heading()),
        };
        self.list(heading, spelled.into_iter().filter(|(key, _)| given.has(*key)).map(line));
    }

    pub(super) fn label(&self, own: &Association) -> String {
        self.label_with(own, 20)
    }

    pub(super) fn label_with(&self, own: &Association, width: usize) -> String {
        let cluster = self.accounts.cluster(own.cluster).or(self.before.cluster(own.cluster));
        let mut label = format!("C = {:<10} A = {:<width$}", cluster.map_or("", |it| &it.name), own.account);
        label.extend(own.user.iter().map(|user| format!(" U = {user:<9}")));
        label.extend(own.partition.iter().map(|partition| format!(" P = {partition}")));
        label
    }

    pub(super) fn list_associations(&mut self, heading: &str, all: &[Shared<Association>]) {
        self.list(heading, all.iter().map(|own| self.label(own)).collect_vec());
    }

    pub(super) fn list_deleted(&mut self, heading: &str, all: &[Shared<Association>]) {
        self.list(heading, all.iter().map(|own| self.label_with(own, 10)).collect_vec());
    }
}
