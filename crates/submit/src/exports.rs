//! Builds a job's environment from the submitter's, as `--export` and `--export-file` say.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use drover_commands::program::Failure;
use drover_commands::values;
use drover_model::environment::{assignment, describes_a_job};
use drover_model::{BadValue, Bytes, limits};

#[derive(Default)]
pub struct Exports {
    /// The items of `--export`. Empty if it was not given, or is `ALL`.
    items: Vec<Vec<u8>>,
    /// The list as it was written, which the job's steps read again.
    pub for_steps: Vec<u8>,
    file: Vec<u8>,
}

impl Exports {
    /// Splits at the commas outside quotes. Only the quotes around a whole item are taken off.
    pub fn choose(&mut self, list: &[u8]) {
        let (mut at, mut quote) = (0, None);
        let items = list.split(|&byte| {
            at += 1;
            match (byte, quote) {
                (b'\'' | b'"', None) if list[at..].contains(&byte) => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
            byte == b',' && quote.is_none()
        });
        let bare = |item: &[u8]| match item {
            [b'\'', inner @ .., b'\''] | [b'"', inner @ .., b'"'] => inner.to_vec(),
            _ => item.to_vec(),
        };
        self.items = items.map(bare).filter(|item| !item.is_empty()).collect();
        if self.items.len() == 1 && self.holds("ALL") {
            self.items.clear();
        }
        self.for_steps = if self.items.is_empty() { Vec::new() } else { list.to_vec() };
    }

    /// `source` is a path, or the number of an open file.
    pub fn read_file(&mut self, source: &str) -> Result<(), BadValue> {
        let path = source.parse::<u16>().map_or_else(|_| source.to_owned(), |number| format!("/dev/fd/{number}"));
        let contents = values::read_file(path, limits::ENVIRONMENT_BYTES);
        self.file = contents.map_err(|error| BadValue::new(source, error.to_string()))?;
        Ok(())
    }

    /// Whether the job starts from the environment of a login, as with every choice but `ALL` and `NIL`.
    pub fn needs_login(&self) -> bool {
        !self.items.is_empty() && !self.holds("NIL")
    }

    /// The environment in its stored form. `own` is what the command adds, which nothing overrides.
    pub fn environment(&self, inherited: &[(OsString, OsString)], own: &[(&str, Bytes)]) -> Result<Bytes, Failure> {
        self.environment_with(inherited, own, |_| false)
    }

    /// `holds` says which of the variables that describe the job around this command are not stale.
    pub fn environment_with(
        &self,
        inherited: &[(OsString, OsString)],
        own: &[(&str, Bytes)],
        holds: impl Fn(&[u8]) -> bool,
    ) -> Result<Bytes, Failure> {
        let changed = crate::plugins::environment();
        let inherited = changed.as_deref().unwrap_or(inherited);
        let inherited = inherited.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let nested = inherited.clone().any(|(name, _)| name == b"SLURM_JOB_ID");
        let stale = |name: &[u8]| nested && (describes_a_job(name) || name == b"SLURM_TRES_BIND") && !holds(name);
        let all = self.items.is_empty() || self.holds("ALL");
        let passes = |name: &[u8]| {
            self.items.iter().any(|item| item == name) || (all || name.starts_with(b"SLURM_")) && !stale(name)
        };
        let mut variables: BTreeMap<_, _> = inherited.filter(|(name, _)| passes(name)).collect();
        let assignments = self.file.split(|&byte| byte == 0).chain(self.items.iter().map(Vec::as_slice));
        variables.extend(assignments.filter_map(assignment));
        if !self.for_steps.is_empty() {
            variables.insert(b"SLURM_EXPORT_ENV", &self.for_steps);
        }
        variables.extend(own.iter().map(|(name, value)| (name.as_bytes(), &**value)));

        let stored = stored(variables.iter().map(|(name, value)| (*name, *value)));
        if stored.len() > limits::ENVIRONMENT_BYTES {
            return Err(Failure::new(format_args!(
                "the environment holds {} bytes and the limit is {}; choose variables with --export",
                stored.len(),
                limits::ENVIRONMENT_BYTES
            )));
        }
        Ok(stored)
    }

    fn holds(&self, word: &str) -> bool {
        self.items.iter().any(|item| item.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// The stored form of names and values.
pub fn stored<'a>(variables: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone) -> Bytes {
    let parts = variables.flat_map(|(name, value)| [name, b"=", value, b"\0"]);
    let mut stored = Vec::with_capacity(parts.clone().map(<[u8]>::len).sum());
    parts.for_each(|part| stored.extend_from_slice(part));
    stored.into()
}

/// The names and values of a stored environment.
pub fn entries(stored: &Bytes) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    let entries = drover_model::job::variables(stored).filter_map(assignment);
    entries.map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exported(list: &str, file: &str, inherited: &[&str]) -> String {
        let mut exports = Exports { file: file.into(), ..Exports::default() };
        exports.choose(list.as_bytes());
        let inherited: Vec<_> = inherited.iter().map(|name| (name.into(), "old".into())).collect();
        exports.environment(&inherited, &[]).unwrap().to_string().replace('\0', " ").replace("SLURM_EXPORT_ENV", "E")
    }

    #[test]
    fn the_list_chooses_and_overrides() {
        let inherited = ["A", "B", "SLURM_CONF"];
        assert_eq!(exported("all", "", &inherited), "A=old B=old SLURM_CONF=old ");
        assert_eq!(exported("NONE", "", &inherited), "SLURM_CONF=old E=NONE ");
        assert_eq!(exported("B,'C=x,y',D", "", &inherited), "B=old C=x,y SLURM_CONF=old E=B,'C=x,y',D ");
        assert_eq!(exported("A=it's,ALL", "", &inherited), "A=it's B=old SLURM_CONF=old E=A=it's,ALL ");
    }

    #[test]
    fn a_file_adds_to_any_choice() {
        assert_eq!(exported("", "A=a\nb\0C==\0", &["A", "B"]), "A=a\nb B=old C== ");
        assert_eq!(exported("NIL", "C=c", &["A"]), "C=c E=NIL ");
    }

    #[test]
    fn an_outer_job_leaves_nothing_that_describes_it() {
        assert_eq!(exported("", "", &["A", "SLURM_JOB_ID", "SLURM_NTASKS", "SLURM_TRES_BIND"]), "A=old ");
    }
}
