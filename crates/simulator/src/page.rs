//! One self-contained HTML page that sets the outcomes side by side.

use std::collections::BTreeSet;
use std::io::{self, Write};

use html_escape::encode_text;

use crate::figures::{Figures, Outcome, POINTS, size_name};
use crate::output::{HEADINGS, rows};

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { max-width: 1080px; margin: 2em auto; padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(440px, 1fr)); gap: 1em 2.5em }
h2 { font-size: 1em } table { border-collapse: collapse; width: 100%; font-size: .9em }
th, td { text-align: right; padding: .2em .4em } tr:last-child { font-weight: bold; border-top: 1px solid gray }
text { fill: currentColor; font-size: 12px } line { stroke: gray; opacity: .3 } polyline { fill: none; stroke-width: 2 }";
/// They stay apart for the colour-blind too.
const COLOURS: [&str; 4] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"];
pub const MOST_OUTCOMES: usize = COLOURS.len();

const LEFT: f64 = 50.0;
const WIDTH: f64 = 420.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 180.0;

struct Plot<'a> {
    title: &'a str,
    /// Spread evenly along the bottom.
    ticks: Vec<String>,
    bars: bool,
    /// One list for each outcome.
    values: Vec<Vec<f64>>,
}

pub fn write(trace: &str, outcomes: &[Outcome], out: &mut impl Write) -> io::Result<()> {
    let title = encode_text(trace);
    write!(out, "<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title><style>{STYLE}</style>")?;
    write!(out, "<h1>Replay of {title}</h1><main>")?;
    for (outcome, colour) in outcomes.iter().zip(COLOURS) {
        write!(out, "<section><h2><span style='color:{colour}'>&#9632;</span> {}</h2>", encode_text(&outcome.name))?;
        write!(out, "<table><tr><th>{}", HEADINGS.join("<th>"))?;
        rows(outcome).iter().try_for_each(|row| write!(out, "<tr><td>{}", row.join("<td>")))?;
        write!(out, "</table>")?;
        outcome.unserved.iter().try_for_each(|(cause, (count, _))| write!(out, "<p>{count} did not run: {cause}"))?;
        write!(out, "</section>")?;
    }
    write!(out, "</main><main>")?;
    plots(outcomes).iter().try_for_each(|plot| plot.write(out))?;
    writeln!(out, "</main></html>")
}

fn plots(outcomes: &[Outcome]) -> [Plot<'static>; 5] {
    let sizes: BTreeSet<u64> = outcomes.iter().flat_map(|outcome| outcome.by_size.keys().copied()).collect();
    let by_size = |title, figure: fn(&Figures) -> f64| Plot {
        title,
        ticks: sizes.iter().copied().map(size_name).collect(),
        bars: true,
        values: outcomes
            .iter()
            .map(|one| sizes.iter().map(|size| one.by_size.get(size).map_or(0.0, figure)).collect())
            .collect(),
    };
    let curve = |title, last: f64, scale: f64, points: fn(&Outcome) -> Vec<f64>| Plot {
        title,
        ticks: (0..=4).map(|quarter| number(last * f64::from(quarter) / 4.0)).collect(),
        bars: false,
        values: outcomes.iter().map(|one| points(one).iter().map(|value| value * scale).collect()).collect(),
    };
    let days = outcomes.iter().map(Outcome::days).fold(0.0, f64::max);
    [
        by_size("Mean wait in hours, by CPUs", |figures| figures.mean_wait / 3600.0),
        by_size("Mean bounded slowdown, by CPUs", |figures| figures.mean_slowdown),
        curve("Waiting jobs, by day", days, 1.0, |one| one.queue_over_time()),
        curve("Per cent of CPUs in use, by day", days, 100.0, |one| one.busy_over_time()),
        curve("Wait in hours, by percentile of jobs", 100.0, 1.0 / 3600.0, |one| one.wait_percentiles()),
    ]
}

/// With two or three digits that matter.
fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (1.0 - value.log10().floor()).max(0.0) };
    format!("{value:.0$}", decimals as usize)
}

impl Plot<'_> {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let highest = self.values.iter().flatten().copied().fold(0.001, f64::max);
        let decade = 10f64.powf((highest / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * decade)
            .into_iter()
            .find(|step| highest <= 5.0 * step)
            .unwrap_or(10.0 * decade);
        let steps = (highest / step).ceil();
        let y = |value: f64| TOP + HEIGHT * (1.0 - value / (steps * step));
        write!(out, "<section><h2>{0}</h2><svg viewBox='0 0 490 215' role=img aria-label='{0}'>", self.title)?;
        for value in (0..=steps as u32).map(|line| f64::from(line) * step) {
            let (at, right) = (y(value), LEFT + WIDTH);
            write!(out, "<line x1={LEFT} x2={right} y1={at:.1} y2={at:.1} />")?;
            write!(out, "<text x={} y={:.1} text-anchor=end>{}</text>", LEFT - 6.0, at + 4.0, number(value))?;
        }
        let slot = WIDTH / (self.ticks.len() - usize::from(!self.bars)).max(1) as f64;
        for (place, tick) in self.ticks.iter().enumerate() {
            let x = LEFT + slot * (place as f64 + if self.bars { 0.5 } else { 0.0 });
            write!(out, "<text x={x:.1} y={} text-anchor=middle>{tick}</text>", TOP + HEIGHT + 18.0)?;
        }
        for (series, (values, colour)) in self.values.iter().zip(COLOURS).enumerate() {
            let points = values.iter().enumerate().map(|(place, &value)| (place as f64, y(value)));
            if self.bars {
                let width = slot * 0.8 / self.values.len() as f64;
                for (place, top) in points {
                    let (x, height) = (LEFT + slot * (place + 0.1) + width * series as f64, TOP + HEIGHT - top);
                    write!(out, "<rect x={x:.1} y={top:.1} width={width:.1} height={height:.1} fill='{colour}' />")?;
                }
            } else {
                let points =
                    points.map(|(place, at)| format!("{:.1},{at:.1} ", LEFT + WIDTH * (place + 0.5) / POINTS as f64));
                write!(out, "<polyline stroke='{colour}' points='{}' />", points.collect::<String>())?;
            }
        }
        write!(out, "</svg></section>")
    }
}
