//! Options for the folder, files, environment and limits that a job's processes start with.

use drover_commands::options::Value;
use drover_commands::values::choice;
use drover_model::spec::Resource;
use drover_model::{Bytes, LazyTable, lazy_table};

use super::{Row, set};

pub static ROWS: LazyTable<Row> = lazy_table![
    Row::value("chdir", "FOLDER", "start in this folder", |job, folder| {
        set(&mut job.work_dir, (!folder.is_empty()).then(|| folder.raw().into()))
    })
    .short('D')
    .env("srun:SLURM_REMOTE_CWD srun:SLURM_WORKING_DIR"),
    Row::value("output", "PATTERN", "write output here; %j is the job's id", |job, pattern| {
        set(&mut job.process.stdout, file(pattern))
    })
    .short('o')
    .only("sbatch srun")
    .env("sbatch:SBATCH_OUTPUT srun:SRUN_OUTPUT srun:SLURM_STDOUTMODE"),
    Row::value("error", "PATTERN", "write errors here", |job, pattern| set(&mut job.process.stderr, file(pattern)))
        .short('e')
        .only("sbatch srun")
        .env("sbatch:SBATCH_ERROR srun:SRUN_ERROR srun:SLURM_STDERRMODE"),
    Row::value("input", "PATTERN", "read input from here", |job, pattern| set(&mut job.process.stdin, file(pattern)))
        .short('i')
        .only("sbatch srun")
        .env("sbatch:SBATCH_INPUT srun:SRUN_INPUT srun:SLURM_STDINMODE"),
    Row::value("open-mode", "append|truncate", "what to do with files that exist", |job, mode| {
        let append = choice(mode, &[("append", true), ("truncate", false), ("a", true), ("t", false)])?;
        job.variables.insert("SLURM_OPEN_MODE", if append { "a" } else { "t" }.to_owned());
        set(&mut job.process.append, append)
    })
    .only("sbatch srun")
    .env("*_OPEN_MODE"),
    Row::value("export", "ALL|NONE|LIST", "choose and add environment variables", |job, list| {
        job.exports.choose(&list.bytes());
        Ok(())
    })
    .only("sbatch srun")
    .env("sbatch:SBATCH_EXPORT srun:SRUN_EXPORT_ENV srun:SLURM_EXPORT_ENV"),
    Row::value("export-file", "FILE|FD", "add the variables in a file, each ended by a zero byte", |job, path| {
        job.exports.read_file(path)
    })
    .only("sbatch")
    .complaint("Could not open user environment file"),
    // Old releases took a timeout and a letter here, and tools still send them.
    Row::optional("get-user-env", "MODE", "start from the environment of a login", |job, mode| {
        set(&mut job.process.login_environment, mode.is_none_or(|mode| !["0", "no"].contains(&&**mode)))
    })
    .only("sbatch")
    .env("*_GET_USER_ENV"),
    Row::optional("propagate", "LIMITS", "pass on only these resource limits", |job, list| {
        set(&mut job.process.propagate, Some(Resource::parse_list(list.map_or("ALL", |list| list))?.into()))
    })
    .only("sbatch srun")
    .complaint("Bad rlimit name"),
];

fn file(pattern: &Value) -> Option<Bytes> {
    match &**pattern {
        "" => None,
        none if none.eq_ignore_ascii_case("none") => Some("/dev/null".into()),
        _ => Some(pattern.bytes()),
    }
}
