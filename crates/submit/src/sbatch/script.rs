//! Finds and reads a batch script, and undoes what editors do to one.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use drover_commands::program::Failure;
use drover_commands::values::{read_file, read_stream};
use drover_model::{Bytes, Text, limits};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Default)]
pub struct Script {
    /// The job's name, unless an option gives one.
    pub name: Text,
    pub path: Option<Bytes>,
    pub text: Vec<u8>,
    /// The blank lines that stood before `#!`, which the line numbers in messages count.
    pub dropped_lines: usize,
    pub hints: Vec<String>,
}

impl Script {
    pub fn wrapping(command: &[u8]) -> Script {
        let text = [b"#!/bin/sh\n# This script was created by sbatch --wrap.\n\n", command, b"\n"].concat();
        Script { name: "wrap".into(), text, ..Script::default() }
    }

    /// Looks in the job's folder, then in the current one, then along `PATH`.
    pub fn from_file(name: &Path, here: &Path, work_dir: Option<&Path>) -> Result<Script, Failure> {
        let search_path = std::env::var_os("PATH").filter(|_| name.is_relative() && !name.starts_with("."));
        let folders = work_dir.map(PathBuf::from).into_iter().chain([PathBuf::new()]);
        let folders = folders.chain(search_path.iter().flat_map(std::env::split_paths));
        let mut paths = folders.map(|folder| here.join(folder).join(name));
        let path = paths.find(|path| path.metadata().is_ok_and(|found| !found.is_dir())).unwrap_or_else(|| name.into());
        let text = read_file(&path, limits::SCRIPT_BYTES).map_err(|error| unreadable(&name.display(), error))?;
        let name = name.file_name().unwrap_or_default().to_string_lossy();
        Ok(Script { name: (*name).into(), path: Some(path.as_os_str().into()), ..Script::from_text(text)? })
    }

    pub fn from_standard_input() -> Result<Script, Failure> {
        let text = read_stream(std::io::stdin(), limits::SCRIPT_BYTES);
        Script::from_text(text.map_err(|error| unreadable(&"on standard input", error))?)
    }

    /// A script with binary data in it is never changed, since it may count on its own bytes and offsets.
    pub fn from_text(mut text: Vec<u8>) -> Result<Script, Failure> {
        let is_binary = text.contains(&0);
        let start = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text).trim_ascii_start();
        let lead = text.len() - start.len();
        let refusal = match start {
            [] if text.is_empty() => Some("Batch script is empty!"),
            [] => Some("Batch script contains only whitespace!"),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                Some("This does not look like a batch script: it is saved as UTF-16; save it as UTF-8")
            }
            [b'#', b'!', ..] if is_binary && (lead > 0 || first_line_ends_as_in_dos(start)) => Some(
                "Batch script contains DOS line breaks or text before #!, which cannot be mended since it also \
                 holds binary data",
            ),
            [b'#', b'!', ..] => None,
            _ => Some(
                "This does not look like a batch script: its first line must name an interpreter, as #!/bin/sh does",
            ),
        };
        if let Some(message) = refusal {
            return Err(Failure::new(message));
        }
        let dropped_lines = text.drain(..lead).filter(|&byte| byte == b'\n').count();
        let mut hints = Vec::new();
        let line_end = if text.contains(&b'\n') { "\r\n" } else { "\r" };
        if !is_binary && text.contains(&b'\r') && text.contains_str(line_end) {
            text = text.replace(line_end, "\n");
            hints.push("the script has DOS line breaks; the job runs a copy with Unix ones".to_owned());
        }
        Ok(Script { name: "sbatch".into(), path: None, text, dropped_lines, hints })
    }
}

fn first_line_ends_as_in_dos(text: &[u8]) -> bool {
    text.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n"))
}

fn unreadable(name: &dyn std::fmt::Display, error: std::io::Error) -> Failure {
    Failure::new(match error.kind() {
        std::io::ErrorKind::FileTooLarge => {
            format!("the script {name} is too large: {error}; keep data in files of its own")
        }
        _ => format!("Unable to open file {name}: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8]) -> Result<Vec<u8>, String> {
        Script::from_text(text.to_vec()).map(|script| script.text).map_err(|failure| failure.to_string())
    }

    #[test]
    fn a_script_as_saved_becomes_the_clean_one() {
        let clean = "#!/bin/sh\ntrue\n";
        for saved in
            ["#!/bin/sh\r\ntrue\r\n", "#!/bin/sh\ntrue\r\n", "#!/bin/sh\rtrue\r", "\u{feff}\r\n #!/bin/sh\ntrue\n"]
        {
            assert_eq!(read(saved.as_bytes()).unwrap(), clean.as_bytes(), "{saved:?}");
        }
    }

    #[test]
    fn binary_data_is_left_alone() {
        let archive = b"#!/bin/sh\nexit\n\x89PNG\r\n\0";
        assert_eq!(read(archive).unwrap(), archive);
        assert!(read(b"#!/bin/sh\r\nexit\r\n\0").unwrap_err().contains("binary data"));
    }

    #[test]
    fn what_is_no_script_is_refused_with_the_cause() {
        for (text, cause) in
            [(&b""[..], "empty"), (b" \n", "whitespace"), (b"true", "#!"), (b"\xff\xfe#\0!\0", "UTF-16")]
        {
            assert!(read(text).unwrap_err().contains(cause), "{cause}");
        }
    }
}
