//! `sprio`: the factors that add up to each waiting job's priority.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use drover_model::filter::{JobFilter, JobRef};
use drover_model::{Code, LazyTable, Refusal, Text, lazy_table};
use drover_report::field;
use drover_report::standing::priorities::FIELDS;
use drover_wire::client::Client;
use drover_wire::listing::{Listing, Subject};
use drover_wire::standing::Standing;

use crate::layout::{self, Layout};
use crate::options::{Argument, Command, Opt, set};
use crate::program::{self, Failure};
use crate::rows::Answer;
use crate::sheet::Sheet;
use crate::shown::Shown;
use crate::{clusters, users};

#[derive(Default)]
struct Settings {
    filter: JobFilter,
    /// `--jobs` came without its list, which may follow as an operand.
    awaits_ids: bool,
    format: Option<Text>,
    sort: Option<Text>,
    clusters: Option<Text>,
    long: bool,
    normalized: bool,
    weights: bool,
    no_heading: bool,
}

static COMMAND: Command<Settings> =
    Command::new("sprio", "", "Show the factors of waiting jobs' priorities.", &[&OPTIONS]);

const ALONE: &str = "this cluster is in no federation";

type Row = Opt<Settings>;

#[rustfmt::skip]
static OPTIONS: LazyTable<Row> = lazy_table![
    Row::value("clusters", "NAME", "the cluster to ask, which must be this one", |s, v| set(&mut s.clusters, Some(v.text()))).short('M').alias("cluster").env("SLURM_CLUSTERS"),
    Row::without_effect("federation", Argument::None, ALONE).env("SPRIO_FEDERATION"),
    Row::value("format", "FORMAT", "columns by letter: %[.][SIZE]LETTER", |s, v| set(&mut s.format, Some(v.text()))).short('o').env("SPRIO_FORMAT"),
    Row::optional("jobs", "IDS", "only these jobs", |s, v| match v { Some(list) => set(&mut s.filter.jobs, JobRef::parse_list(list)?), None => set(&mut s.awaits_ids, true) }).short('j').complaint("Invalid job id"),
    Row::without_effect("local", Argument::None, ALONE).env("SPRIO_LOCAL"),
    Row::flag("long", "show every factor", |s| s.long = true).short('l'),
    Row::flag("noheader", "print no heading", |s| s.no_heading = true).short('h'),
    Row::flag("norm", "show the factors without their weights", |s| s.normalized = true).short('n'),
    Row::value("partition", "NAMES", "only jobs in these partitions", |s, v| set(&mut s.filter.partitions, v.list())).short('p'),
    Row::without_effect("sibling", Argument::None, ALONE).env("SPRIO_SIBLING"),
    Row::value("sort", "LETTERS", "the order of the lines, such as u,-y", |s, v| set(&mut s.sort, Some(v.text()))).short('S'),
    Row::value("user", "USERS", "only jobs of these users", |s, v| set(&mut s.filter.users, users::uids(v)?)).short('u').alias("users").complaint("Invalid user"),
    Row::without_effect("verbose", Argument::None, "there is no more to tell").short('v'),
    Row::flag("weights", "show the weights in place of jobs", |s| s.weights = true).short('w'),
];

/// Each column's weight, its weighted form, and its plain one. Those without a weight are only in `--long`.
const FACTORS: [(&str, &str, &str); 9] = [
    ("PriorityWeightAge", " %.10A", " %10a"),
    ("PriorityWeightAssoc", " %.10B", " %10b"),
    ("PriorityWeightFairShare", " %.10F", " %10f"),
    ("PriorityWeightJobSize", " %.10J", " %10j"),
    ("PriorityWeightPartition", " %.10P", " %10p"),
    ("", " %.10n", " %10n"),
    ("PriorityWeightQOS", " %.10Q", " %10q"),
    ("", " %.11N", ""),
    ("PriorityWeightTRES", " %.20T", " %20t"),
];

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sprio", |output| {
        let mut settings = Settings::default();
        for operand in COMMAND.parse(arguments, &mut settings)? {
            let operand = operand.to_string_lossy();
            if !settings.awaits_ids {
                return Err(Failure::new(format_args!("Unrecognized option: {operand}; to pick jobs, write -j IDS")));
            }
            let ids = JobRef::parse_list(&operand).map_err(|bad| Failure::from(bad).context("Invalid job id"))?;
            settings.filter.jobs.extend(ids);
        }
        let mut client = Client::connect()?;
        settings.clusters.as_ref().map(|list| clusters::check(&mut client, list)).transpose()?;
        let config = Shown::ask(&mut client)?;
        if config.value("PriorityType") == "priority/basic" {
            return Err(Failure::plain(
                "You are not running a supported priority plugin\n(priority/basic).\nOnly 'priority/multifactor' is supported.",
            ));
        }
        let choices = field::names(&FIELDS);
        let format = settings.format.as_ref().map_or_else(|| standard(&settings, &config), Text::to_string);
        let layout = Layout::from_letters(&format, &choices)
            .map_err(|bad| Failure::from(bad).context("Invalid job format specification"))?;
        let sort = layout::sort_keys(settings.sort.as_deref().unwrap_or("i"), &choices)
            .map_err(|bad| Failure::from(bad).context("Invalid sort specification"))?;
        let standing = if settings.weights { Standing::Weights } else { Standing::Priorities(settings.filter) };
        let listing = Listing { sort, ..Listing::new(Subject::Standing(standing), layout.keys()) };
        match Answer::to(listing, &mut client) {
            Err(Refusal { code: Code::UnknownJob, .. }) => {
                Ok(writeln!(output, "Unable to find jobs matching user/id(s) specified")?)
            }
            answer => layout.print(answer?, !settings.no_heading, "N/A", output),
        }
    })
}

fn standard(settings: &Settings, config: &Shown) -> String {
    let mut format = String::from("%.15i %9r");
    match settings.long {
        true => format += " %.8u %.8o",
        false if !settings.filter.users.is_empty() => format += " %.8u",
        false => {}
    }
    format += if settings.normalized { " %10y" } else { " %.10Y %.10S" };
    let shown = FACTORS.iter().filter(|row| settings.long || !matches!(config.value(row.0), "" | "0" | "(null)"));
    format.extend(shown.map(|row| if settings.normalized { row.2 } else { row.1 }));
    format
}

pub(crate) fn sheet() -> Sheet {
    COMMAND.sheet().columns("Fields", &field::names(&FIELDS))
}
