//! `sacct --batch-script` and `--env-vars`: what jobs were submitted with.

use std::io::Write;

use drover_model::filter::JobRef;
use drover_model::{JobId, job};
use drover_wire::cells::Value;
use drover_wire::client::Client;
use drover_wire::listing::{HistoryQuery, Listing, Subject};
use drover_wire::request::{Reply, Request, StoredKind};

use crate::program::{Failure, Output};
use crate::rows::{Answer, Speller};

pub fn print(
    client: &mut Client,
    query: HistoryQuery,
    what: StoredKind,
    heading: bool,
    output: &mut Output,
) -> Result<(), Failure> {
    if query.filter.jobs.is_empty() {
        return Err(Failure::new("--batch-script and --env-vars need the jobs: add -j IDS"));
    }
    let (mut jobs, mut speller) = (Vec::new(), Speller::new(""));
    let listing = Listing::new(Subject::Runs(HistoryQuery { steps: false, ..query }), ["JobID", "Label"]);
    Answer::to(listing, client)?.each_row(|row| {
        if let [Value::Number(id), label] = *row {
            jobs.push((JobId(id as u32), String::from_utf8_lossy(speller.spell(label, "")).into_owned()));
        }
        Ok(())
    })?;
    for (id, label) in jobs {
        let Reply::Stored(stored) = client.call(&Request::Stored { job: JobRef::from(id), what })? else {
            return Err(Failure::unexpected_reply());
        };
        match what {
            _ if !heading => {}
            StoredKind::Script => writeln!(output, "Batch Script for {label}\n{:-<80}", "")?,
            StoredKind::Environment => {
                writeln!(output, "Environment used for {label} (must be batch to display)\n{:-<80}", "")?
            }
        }
        match (stored, what) {
            (None, _) => writeln!(output, "NONE")?,
            (Some(script), StoredKind::Script) => output.write_all(&script)?,
            (Some(environment), StoredKind::Environment) => {
                job::variables(&environment).try_for_each(|variable| output.write_all(&[variable, b"\n"].concat()))?;
            }
        }
    }
    Ok(())
}
