//! `sbatch`: submits a script.

mod directives;
mod foreign;
mod outcome;
mod script;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use bstr::ByteSlice;
use directives::Directives;
use drover_commands::options::{Command, Given, Scanned};
use drover_commands::program::{self, Failure, Output};
use drover_model::Bytes;
use drover_model::order::Submission;
use drover_model::spec::JobSpec;
use script::Script;

use crate::options::{BAD_OPTION, Settings, TABLES};
use crate::submitter;

static SBATCH: Command<Settings> = Command::new(
    "sbatch",
    "[SCRIPT [ARGUMENTS...]]",
    "Submit a script, from a file or standard input. Options may also stand in its #SBATCH lines.",
    TABLES,
)
.options_first()
.variable_prefix("SBATCH");

/// The options that say which script is read, and how.
const SCRIPT_OPTIONS: [&str; 3] = ["wrap", "chdir", "ignore-pbs"];

const NO_HETEROGENEOUS_JOBS: &str = "heterogeneous jobs are not supported; submit each component as a job";

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    program::run("sbatch", |output| run(arguments, output))
}

fn run(arguments: Vec<OsString>, output: &mut Output) -> Result<(), Failure> {
    let inherited: Vec<_> = std::env::vars_os().collect();
    let (settings, submission) = prepare(arguments, &inherited).map_err(outcome::with_chosen_status)?;
    outcome::submit(submission, &settings, output)
}

fn prepare(arguments: Vec<OsString>, inherited: &[(OsString, OsString)]) -> Result<(Settings, Submission), Failure> {
    let submit_line = submit_line(&arguments);
    let Scanned { options, operands } = SBATCH.scan(arguments).map_err(|failure| failure.status(BAD_OPTION))?;
    if operands.first().is_some_and(|operand| operand == ":") {
        return Err(Failure::new(NO_HETEROGENEOUS_JOBS));
    }
    let mut variables =
        SBATCH.variables(|wanted| inherited.iter().find_map(|(name, value)| (name == wanted).then(|| value.clone())));
    variables.retain(|variable| options.iter().all(|option| option.long() != variable.long()));

    let mut early = Settings::default();
    let mut script_options = variables.iter().chain(&options).filter(|option| SCRIPT_OPTIONS.contains(&option.long()));
    script_options.try_for_each(|option| early.apply_one(option))?;
    let here = std::env::current_dir().map_err(|error| Failure::new(error).context("the current folder is gone"))?;
    let script = match (&early.wrap, operands.first()) {
        (Some(command), None) => Script::wrapping(command),
        (Some(_), Some(_)) => return Err(Failure::new("Script arguments not permitted with --wrap option")),
        (None, Some(name)) => Script::from_file(name.as_ref(), &here, early.work_dir.as_deref())?,
        (None, None) => Script::from_standard_input()?,
    };
    let directives = Directives::read(&script, early.ignore_pbs)?;

    let mut settings = Settings::default();
    let sources = [&directives.native, &directives.foreign, &variables, &options];
    sources.iter().try_for_each(|source| settings.apply(source))?;
    settings.settle()?;
    if settings.verbose {
        sources.into_iter().flatten().for_each(show);
    }

    let work_dir = settings.work_dir.as_ref().map_or_else(|| here.clone(), |folder| here.join(folder));
    settings.process.work_dir = work_dir.as_os_str().into();
    settings.process.login_environment |= settings.exports.needs_login();
    submitter::describe(&mut settings.process);
    let host = nix::unistd::gethostname().unwrap_or_default();
    let mut own = vec![("SLURM_SUBMIT_DIR", here.as_os_str().as_bytes()), ("SLURM_SUBMIT_HOST", host.as_bytes())];
    own.extend(settings.variables.iter().map(|(name, value)| (*name, value.as_bytes())));
    settings.submission.environment = Some(settings.exports.environment(inherited, &own)?);
    settings.submission.script = Some(script.text.into());
    settings.submission.hints = script.hints.into_iter().chain(directives.hints).map(Into::into).collect();

    let arguments = operands.iter().skip(1).map(|argument| argument.as_os_str().into()).collect();
    let spec = JobSpec { name: script.name, command: script.path, arguments, submit_line, ..JobSpec::default() };
    let submission = settings.take_submission(spec);
    Ok((settings, submission))
}

fn show(option: &Given<Settings>) {
    let value = option.value().map(|value| format!("={}", &**value)).unwrap_or_default();
    program::say(format_args!("--{}{value} ({})", option.long(), option.origin.as_deref().unwrap_or("command line")));
}

/// Quotes the arguments whose bounds would otherwise be lost.
fn submit_line(arguments: &[OsString]) -> Bytes {
    let mut line = b"sbatch".to_vec();
    for argument in arguments.iter().map(|argument| argument.as_bytes()) {
        line.push(b' ');
        if argument.is_empty() || argument.find_byteset(b" \t\n'\"").is_some() {
            line.extend([b"'", &argument.replace("'", r"'\''")[..], b"'"].concat());
        } else {
            line.extend(argument);
        }
    }
    line.into()
}

#[cfg(test)]
mod tests {
    use drover_model::TimeLimit;

    use super::*;

    fn prepared(arguments: &[&str], variables: &[(&str, &str)]) -> Result<Submission, Failure> {
        let inherited: Vec<_> = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        prepare(arguments.iter().map(Into::into).collect(), &inherited).map(|(_, submission)| submission)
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
