//! The outcomes as a table, as JSON, and as a CSV file of every job.

use std::io::{self, Write};

use drover_model::Seconds;
use serde_json::{Value, json};

use crate::figures::{Figures, Outcome, size_name};

pub const HEADINGS: [&str; 6] = ["CPUs", "Jobs", "Mean wait", "Longest wait", "Bounded slowdown", "Utilisation"];

/// A row for each size, then one for all.
pub fn rows(outcome: &Outcome) -> Vec<[String; 6]> {
    let sizes = outcome.by_size.iter().map(|(&most, figures)| (size_name(most), figures));
    let row = |(name, figures): (String, &Figures)| {
        [
            name,
            figures.jobs.to_string(),
            Seconds(figures.mean_wait.round() as u64).to_string(),
            Seconds(figures.longest_wait as u64).to_string(),
            format!("{:.2}", figures.mean_slowdown),
            format!("{:.1}%", figures.utilisation * 100.0),
        ]
    };
    sizes.chain([("all".into(), &outcome.overall)]).map(row).collect()
}

pub fn table(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", outcome.name.escape_debug())?;
    for [size, jobs, mean, longest, slowdown, used] in [HEADINGS.map(String::from)].into_iter().chain(rows(outcome)) {
        writeln!(out, "{size:>12} {jobs:>9} {mean:>12} {longest:>13} {slowdown:>17} {used:>12}")?;
    }
    for (cause, (count, example)) in &outcome.unserved {
        writeln!(out, "{count} did not run: {cause} ({})", example.escape_debug())?;
    }
    Ok(())
}

pub fn json(outcome: &Outcome) -> Value {
    let figures = |key: &str, name: &str, figures: &Figures| {
        json!({
            key: name,
            "jobs": figures.jobs,
            "mean_wait_seconds": figures.mean_wait,
            "max_wait_seconds": figures.longest_wait,
            "mean_bounded_slowdown": figures.mean_slowdown,
            "utilisation": figures.utilisation,
        })
    };
    let mut all = figures("name", &outcome.name, &outcome.overall);
    all["not_run"] = outcome.unserved.iter().map(|(cause, (count, _))| (*cause, *count)).collect();
    all["by_size"] = outcome.by_size.iter().map(|(&most, group)| figures("cpus", &size_name(most), group)).collect();
    all
}

pub fn csv(outcomes: &[Outcome], file: impl Write) -> csv::Result<()> {
    // A spreadsheet would run a cell that starts like a formula.
    let text =
        |text: &str| if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() };
    let mut file = csv::Writer::from_writer(file);
    file.write_record([
        "scenario",
        "job",
        "user",
        "cpus",
        "submit",
        "start",
        "end",
        "wait_seconds",
        "bounded_slowdown",
    ])?;
    for outcome in outcomes {
        for one in &outcome.served {
            let names = [&*outcome.name, &one.job.id, &one.job.user].map(text);
            let numbers =
                [one.job.cpus.into(), one.job.submit, one.start, one.end, one.wait()].map(|number| number.to_string());
            file.write_record(names.into_iter().chain(numbers).chain([format!("{:.3}", one.slowdown())]))?;
        }
    }
    Ok(file.flush()?)
}
