//! The grammar that Slurm's files share: comments, continued lines, quotes, and `Key=value` settings.

use std::path::Path;

use drover_model::BadValue;

use crate::finding::{Error, Place};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

/// Holds at least one setting.
#[derive(Clone, Debug)]
pub struct Line {
    pub place: Place,
    pub settings: Vec<Setting>,
}

const QUOTES: [char; 3] = ['"', '\u{201c}', '\u{201d}'];

impl Setting {
    pub fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }
}

impl Line {
    pub fn parse(place: Place, text: &str) -> Result<Line, Error> {
        let settings = settings(text).map_err(|bad| place.error(bad))?;
        Ok(Line { place, settings })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.is(key)).map(|setting| &*setting.value)
    }
}

/// The lines that say something, without comments and joined where they end in a backslash.
pub fn statements(text: &str, file: &Path) -> Vec<(Place, String)> {
    let whole = Place::whole(file);
    let mut statements: Vec<(Place, String)> = Vec::new();
    let mut continued = false;
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let line = without_comment(line.trim_start_matches('\u{feff}'));
        let line = line.trim_end();
        let content = line.trim_end_matches('\\');
        let joins = content.len() < line.len();
        match statements.last_mut() {
            Some((_, statement)) if continued => statement.push_str(content),
            _ if line.is_empty() => {}
            _ => statements.push((Place { line: Some(index + 1), ..whole.clone() }, content.to_owned())),
        }
        continued = joins;
    }
    statements.retain(|(_, statement)| !statement.trim().is_empty());
    statements
}

fn without_comment(line: &str) -> String {
    let (mut kept, mut quoted) = (String::new(), false);
    for character in line.chars() {
        match character {
            '#' if kept.ends_with('\\') => drop(kept.pop()),
            '#' if !quoted => break,
            _ => quoted ^= QUOTES.contains(&character),
        }
        kept.push(character);
    }
    kept
}

/// The file name, if the statement is an `Include`.
pub fn included(statement: &str) -> Option<&str> {
    let (word, name) = statement.trim().split_once(char::is_whitespace)?;
    word.eq_ignore_ascii_case("include").then(|| name.trim().trim_matches(QUOTES))
}

fn settings(statement: &str) -> Result<Vec<Setting>, BadValue> {
    if statement.contains(|c: char| c.is_control() && c != '\t' || c == char::REPLACEMENT_CHARACTER) {
        return Err(BadValue::new(statement, "this line is not plain text; save the file as UTF-8"));
    }
    let mut settings = Vec::new();
    let mut rest = statement.trim();
    while !rest.is_empty() {
        let (key, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
        let Some(after) = after.trim_start().strip_prefix('=').filter(|_| !key.is_empty()) else {
            return Err(BadValue::new(rest, "write Key=value, and put a value that holds spaces in double quotes"));
        };
        let (value, after) =
            value(after, settings.is_empty()).ok_or_else(|| BadValue::new(rest, "close the quotes"))?;
        settings.push(Setting { key: key.to_owned(), value });
        rest = after.trim_start();
    }
    Ok(settings)
}

/// Blanks after the `=` or after a comma belong to the value, unless what follows is the line's next setting. The
/// first value of a line is read greedily, since lists such as `SchedulerParameters` hold `=` themselves. `None`
/// where quotes are left open.
fn value(mut text: &str, first: bool) -> Option<(String, &str)> {
    if let Some(inside) = text.trim_start().strip_prefix(QUOTES) {
        let (value, rest) = inside.split_once(QUOTES)?;
        return Some((value.to_owned(), rest));
    }
    let mut value = String::new();
    while !text.is_empty() && (value.is_empty() || value.ends_with(',')) {
        let start = text.trim_start();
        let (word, rest) = start.split_at(start.find(char::is_whitespace).unwrap_or(start.len()));
        if !first && start.len() < text.len() && word.contains('=') {
            break;
        }
        value.push_str(word);
        text = rest;
    }
    Some((value, text))
}
