//! `sbatch`: submits a script.

pub(crate) mod directives;
mod foreign;
pub(crate) mod outcome;
pub(crate) mod script;

use std::ffi::OsString;
use std::process::ExitCode;

use directives::Directives;
use drover_commands::options::Command;
use drover_commands::program::{self, Failure, Output};
use drover_model::order::Submission;
use drover_model::spec::{JobKind, JobSpec};
use script::Script;

use crate::allocation::with_chosen_status;
use crate::components::{self, Inherited};
use crate::filters::{Called, Filters};
use crate::options::{Settings, TABLES};
use crate::plugins::{self, Context};
use crate::submitter;

pub(crate) static SBATCH: Command<Settings> = Command::new(
    "sbatch",
    "[SCRIPT [ARGUMENTS...]]",
    "Submit a script, from a file or standard input. Options may also stand in its #SBATCH lines.",
    TABLES,
)
.options_first()
.with_more(crate::plugins::rows)
.common(crate::options::COMMON)
.variable_prefix("SBATCH");

/// The options that say which script is read, and how.
const SCRIPT_OPTIONS: [&str; 3] = ["wrap", "chdir", "ignore-pbs"];

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sbatch", |output| plugins::around(Context::Allocator, || run(arguments, output)))
}

fn run(arguments: Vec<OsString>, output: &mut Output) -> Result<(), Failure> {
    let inherited = Inherited(std::env::vars_os().collect());
    let compose = prepare(arguments, &inherited).map_err(with_chosen_status)?;
    let (settings, submission) = compose(&Filters::default()).map_err(with_chosen_status)?;
    outcome::submit(submission, &settings, output, |output| {
        let (settings, submission) =
            Filters::ask(&mut Default::default()).and_then(|filters| compose(&filters)).map_err(with_chosen_status)?;
        outcome::submit_filtered(submission, &settings, output)
    })
}

type Composed = Result<(Settings, Submission), Failure>;

/// Reads the script, which can be done only once, and returns what makes the submission.
fn prepare(arguments: Vec<OsString>, inherited: &Inherited) -> Result<impl Fn(&Filters) -> Composed, Failure> {
    let submit_line = components::submit_line("sbatch", &arguments);
    let (typed, operands) = components::scan(&SBATCH, arguments)?;
    let variables = inherited.options(&SBATCH, &typed[0]);

    let mut early = Settings::default();
    let mut script_options =
        variables.iter().chain(typed.iter().flatten()).filter(|option| SCRIPT_OPTIONS.contains(&option.long()));
    script_options.try_for_each(|option| early.apply_one(option))?;
    let here = submitter::here()?;
    let script = match (&early.wrap, operands.first()) {
        (Some(command), None) => Script::wrapping(command),
        (Some(_), Some(_)) => return Err(Failure::new("Script arguments not permitted with --wrap option")),
        (None, Some(name)) => Script::from_file(name.as_ref(), &here, early.work_dir.as_deref())?,
        (None, None) => Script::from_standard_input()?,
    };
    let directives = Directives::read(&script, early.ignore_pbs)?;

    let text = drover_model::Bytes::from(script.text);
    let arguments = operands.iter().skip(1).map(|argument| argument.as_encoded_bytes()).collect();
    let spec = JobSpec { name: script.name, command: script.path, arguments, submit_line, ..JobSpec::default() };

    Ok(move |filters: &Filters| {
        let component = |place| {
            let sources = [directives.native.get(place), Some(&directives.foreign), Some(&variables), typed.get(place)];
            let mut settings = filters.settings(
                Called {
                    command: &SBATCH,
                    options: sources.into_iter().flatten().flatten(),
                    operands: &operands,
                    in_job: false,
                },
                |settings| {
                    components::apply(settings, &directives.native, place)?;
                    settings.apply(&directives.foreign)?;
                    settings.apply(&variables)?;
                    components::apply(settings, &typed, place)
                },
            )?;
            components::show(&settings, sources.into_iter().flatten().flatten());
            settings.settle()?;
            settings.process.login_environment |= settings.exports.needs_login();
            submitter::describe(&mut settings).map(|()| settings)
        };
        let mut all = (0..typed.len().max(directives.native.len())).map(component).collect::<Result<Vec<_>, _>>()?;
        plugins::options_are_in(&all[0])?;
        let mut submission = components::together(all.iter().map(|own| own.submission(JobKind::Batch, spec.clone())));
        let settings = all.swap_remove(0);
        submission.environment =
            Some(settings.exports.environment(&inherited.0, &submitter::variables(&settings, &here))?);
        submission.script = Some(text.clone());
        let missing = settings.work_dir.as_ref().filter(|folder| !folder.is_dir());
        let missing =
            missing.map(|folder| format!("the working folder {} is not there on this host", folder.display()));
        submission.hints.extend(script.hints.iter().chain(&directives.hints).cloned().chain(missing).map(Into::into));
        Ok((settings, submission))
    })
}

#[cfg(test)]
mod tests {
    use drover_model::TimeLimit;

    use super::*;

    fn prepared(arguments: &[&str], variables: &[(&str, &str)]) -> Result<Submission, Failure> {
        let inherited = Inherited(variables.iter().map(|(name, value)| (name.into(), value.into())).collect());
        prepare(arguments.iter().map(Into::into).collect(), &inherited)?(&Filters::default())
            .map(|(_, submission)| submission)
    }

    #[test]
    fn the_command_line_beats_variables_and_they_beat_directives() {
        let variables = [("SBATCH_JOB_NAME", "variable"), ("SBATCH_TIMELIMIT", "soon"), ("SLURM_NTASKS", "4")];
        let spec = prepared(&["-t3", "--wrap", "#SBATCH -J script -t1 -p long"], &variables).unwrap().spec;
        assert_eq!((&*spec.name, spec.demand.time_limit), ("variable", Some(TimeLimit::Minutes(3))));
        assert_eq!((&*spec.demand.partitions[0], spec.demand.shape.tasks), ("long", None));
    }

    #[test]
    fn a_bad_variable_is_named() {
        let failure = prepared(&["--wrap=true"], &[("SBATCH_TIMELIMIT", "soon")]).unwrap_err();
        assert!(failure.to_string().starts_with("Invalid --time specification (SBATCH_TIMELIMIT)"), "{failure}");
    }

    #[test]
    fn the_submit_line_keeps_its_quoting() {
        let spec = prepared(&["--comment", "", "--wrap", "echo it's"], &[]).unwrap().spec;
        assert_eq!(spec.submit_line.to_string(), r"sbatch --comment '' --wrap 'echo it'\''s'");
    }
}
