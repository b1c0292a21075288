//! A story as one screen of text.

use std::io::{self, Write};

use drover_model::Timestamp;
use drover_wire::story::{Phrase, Story, Word};

use super::files::Seen;
use super::spell_word;
use crate::dates::{self, TimeFormat};
use crate::program::escaped;

/// A longer timeline loses its middle.
const MOST_EVENTS: usize = 16;
const LONGEST_QUOTE: usize = 200;

pub fn print(out: &mut impl Write, story: &Story, files: &[Seen], all: bool) -> io::Result<()> {
    writeln!(out, "{}", said(&story.verdict))?;
    if !story.timeline.is_empty() {
        writeln!(out, "\nTimeline")?;
        timeline(out, &story.timeline, all)?;
    }
    writeln!(out, "\nEvidence")?;
    let facts = story.evidence.iter().map(|(label, what)| (&**label, said(what)));
    let places = files.iter().map(|seen| (seen.label, escaped(&format!("{} ({})", seen.path, seen.remark)).into()));
    let rows: Vec<(&str, String)> = facts.chain(places).collect();
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(label, what)| writeln!(out, "  {label:width$}  {what}"))?;
    for line in files.iter().flat_map(|seen| &seen.last_lines) {
        let (start, rest) = line.split_at(line.floor_char_boundary(LONGEST_QUOTE));
        let more = if rest.is_empty() { "" } else { "..." };
        writeln!(out, "  {:width$}  | {}{more}", "", escaped(&start.replace('\t', "    ")))?;
    }
    if !story.advice.is_empty() {
        writeln!(out, "\nWhat to do")?;
    }
    story.advice.iter().try_for_each(|advice| writeln!(out, "  {}", said(advice)))
}

fn timeline(out: &mut impl Write, events: &[(Timestamp, Phrase)], all: bool) -> io::Result<()> {
    let is_long = events.len() > MOST_EVENTS + 1 && !all;
    let left_out = if is_long { MOST_EVENTS / 4..events.len() - MOST_EVENTS / 4 * 3 } else { 0..0 };
    let mut last_day = String::new();
    for (place, (at, what)) in events.iter().enumerate() {
        if !left_out.contains(&place) {
            let is_new_day = std::mem::replace(&mut last_day, day(*at)) != last_day;
            writeln!(out, "  {:10} {}  {}", if is_new_day { &last_day } else { "" }, clock(*at), said(what))?;
        } else if place == left_out.start {
            writeln!(out, "  {:19}  ({} more, which --all shows)", "", left_out.len())?;
        }
    }
    Ok(())
}

/// Safe for a terminal, and with the date only where it is not today's.
fn said(phrase: &Phrase) -> String {
    let words = phrase.0.iter().map(|word| match *word {
        Word::Time(at) if day(at) == day(dates::now()) => clock(at),
        Word::Time(at) => format!("{} {}", day(at), clock(at)),
        Word::Break => "\n".into(),
        _ => escaped(&spell_word(word, &TimeFormat::Standard)).into(),
    });
    words.collect()
}

fn day(at: Timestamp) -> String {
    TimeFormat::Strftime("%F".into()).show(at).to_string()
}

fn clock(at: Timestamp) -> String {
    TimeFormat::Strftime("%T".into()).show(at).to_string()
}
