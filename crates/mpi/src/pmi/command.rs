//! PMI's commands as bytes: lines of `key=value` words in version 1, counted lists of `key=value;` in version 2.

use std::fmt::Display;

/// Far above the longest real command, which is a spawn with its arguments.
pub const COMMAND_BYTES: usize = 64 << 10;
const LENGTH_DIGITS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    One,
    Two,
}

/// A request or a reply. Its first field is its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub version: Version,
    fields: Vec<(String, String)>,
}

impl Command {
    pub fn new(version: Version, name: impl Display) -> Command {
        Command { version, fields: Vec::new() }.with("cmd", name)
    }

    pub fn with(mut self, key: &str, value: impl Display) -> Command {
        self.fields.push((key.to_owned(), value.to_string()));
        self
    }

    pub fn name(&self) -> &str {
        self.fields.first().map_or("", |(_, name)| name)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Whether the commands after this one are of version 2.
    pub fn asks_for_version_two(&self) -> bool {
        self.name() == "init" && self.get("pmi_version") == Some("2")
    }

    pub fn to_text(&self) -> String {
        let fields = self.fields.iter();
        match self.version {
            Version::One => fields.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ") + "\n",
            Version::Two => {
                let body: String = fields.map(|(key, value)| format!("{key}={};", value.replace(';', ";;"))).collect();
                format!("{:<LENGTH_DIGITS$}{body}", body.len())
            }
        }
    }
}

/// Cuts one client's bytes into commands.
#[derive(Default)]
pub struct Reader {
    version: Version,
    unread: Vec<u8>,
}

impl Reader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
    }

    /// `None` until a whole command has come.
    pub fn take(&mut self) -> Result<Option<Command>, String> {
        let Some((start, end)) = self.bounds()? else { return Ok(None) };
        let text = str::from_utf8(&self.unread[start..end]).map_err(|_| "a command is not UTF-8")?;
        let fields = match self.version {
            Version::One => words(text),
            Version::Two => counted(text).ok_or("a command is not a list of key=value;")?,
        };
        let command = Command { version: self.version, fields };
        self.unread.drain(..end);
        if command.asks_for_version_two() {
            self.version = Version::Two;
        }
        Ok(Some(command))
    }

    fn bounds(&self) -> Result<Option<(usize, usize)>, String> {
        let too_long = || format!("a command is over the limit of {COMMAND_BYTES} bytes");
        if self.version == Version::Two {
            let Some(digits) = self.unread.get(..LENGTH_DIGITS) else { return Ok(None) };
            let length = str::from_utf8(digits).ok().and_then(|digits| digits.trim().parse::<usize>().ok());
            let end = LENGTH_DIGITS + length.ok_or("a command does not start with its length")?;
            return match end {
                ..=COMMAND_BYTES => Ok((end <= self.unread.len()).then_some((LENGTH_DIGITS, end))),
                _ => Err(too_long()),
            };
        }
        let last: &[u8] = if self.unread.starts_with(b"mcmd=") { b"\nendcmd\n" } else { b"\n" };
        match self.unread.windows(last.len()).take(COMMAND_BYTES).position(|window| window == last) {
            Some(place) => Ok(Some((0, place + last.len()))),
            None if self.unread.len() >= COMMAND_BYTES + last.len() => Err(too_long()),
            None => Ok(None),
        }
    }
}

/// A `value` takes the rest of its line, spaces included.
fn words(text: &str) -> Vec<(String, String)> {
    let text = text.trim_end_matches('\n');
    let (start, value) = text.split_once(" value=").map_or((text, None), |(start, value)| (start, Some(value)));
    let fields = start.split_ascii_whitespace().filter_map(|word| word.split_once('='));
    fields.chain(value.map(|value| ("value", value))).map(|(key, value)| (key.into(), value.into())).collect()
}

fn counted(mut text: &str) -> Option<Vec<(String, String)>> {
    let mut fields = Vec::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=')?;
        let mut end = rest.find(';')?;
        while rest[end..].starts_with(";;") {
            end += 2 + rest[end + 2..].find(';')?;
        }
        fields.push((key.to_owned(), rest[..end].replace(";;", ";")));
        text = &rest[end + 1..];
    }
    Some(fields)
}
