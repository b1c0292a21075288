//! `sinfo --reservation`: a line for each reservation.

use std::io::Write;

use drover_wire::client::Client;
use drover_wire::listing::{Listing, Subject};

use crate::program::{Failure, Output};
use crate::rows::{Answer, Speller};

const KEYS: [&str; 6] = ["Name", "State", "Start", "End", "Duration", "Nodes"];
const HEADINGS: [&str; 6] = ["RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST"];

pub fn print(client: &mut Client, heading: bool, output: &mut Output) -> Result<(), Failure> {
    let (mut speller, mut rows) = (Speller::new("Unknown"), Vec::new());
    Answer::to(Listing::new(Subject::Reservations(None), KEYS), client)?.each_row(|row| {
        rows.push(std::array::from_fn(|at| String::from_utf8_lossy(speller.spell(row[at], "(null)")).into_owned()));
        Ok(())
    })?;
    let Some(width) = rows.iter().map(|row: &[String; 6]| row[0].len().max(HEADINGS[0].len())).max() else {
        return Ok(writeln!(output, "No reservations in the system")?);
    };
    for [name, state, start, end, duration, nodes] in
        heading.then(|| HEADINGS.map(String::from)).into_iter().chain(rows)
    {
        writeln!(output, "{name:width$}  {state:>8}  {start:>19}  {end:>19}  {duration:>11}  {nodes}")?;
    }
    Ok(())
}
