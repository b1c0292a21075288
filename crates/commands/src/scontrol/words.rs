//! The words of an `scontrol` command: shortened keywords, `Key=value` settings and quoted lines.

use drover_model::{BadValue, Text};

use crate::program::Failure;

/// Finds the row that has a name which starts with the word, in any letter case. A row's names have blanks between
/// them. Of several names, the one that all the others begin with wins, as `requeue` does over `requeuehold`.
pub fn look_up<T: Copy>(table: &[(&str, T)], word: &str) -> Result<T, String> {
    find(table, word).map(|(_, value)| value)
}

/// Also gives the name in full.
fn find<'a, T: Copy>(table: &[(&'a str, T)], word: &str) -> Result<(&'a str, T), String> {
    let names = table.iter().enumerate().flat_map(|(row, (names, _))| names.split(' ').map(move |name| (name, row)));
    let found: Vec<_> = names.filter(|(name, _)| shortens(word, name)).collect();
    let &(shortest, row) = found.iter().min_by_key(|(name, _)| name.len()).ok_or("there is none of this name")?;
    if found.iter().all(|&(name, other)| other == row || shortens(shortest, name)) {
        return Ok((shortest, table[row].1));
    }
    Err(format!("it could be {}", found.iter().map(|entry| entry.0).collect::<Vec<_>>().join(" or ")))
}

pub fn shortens(word: &str, name: &str) -> bool {
    !word.is_empty() && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// `Key=value`, `Key+=value`, `Key-=value` or a bare `Key`.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub key: &'a str,
    /// The `+` or `-` before the `=`.
    pub sign: Option<char>,
    pub value: Option<&'a str>,
}

impl<'a> Setting<'a> {
    pub fn of(word: &'a str) -> Setting<'a> {
        let Some((key, value)) = word.split_once('=') else { return Setting { key: word, sign: None, value: None } };
        let bare = key.strip_suffix(['+', '-']).unwrap_or(key);
        Setting { key: bare, sign: key[bare.len()..].chars().next(), value: Some(value) }
    }

    /// The first may be written as two words, as in `update job 7`.
    pub fn list(words: &[&'a str]) -> Vec<Setting<'a>> {
        let mut settings: Vec<_> = words.iter().copied().map(Setting::of).collect();
        if let [first @ Setting { value: None, .. }, Setting { value: None, key, .. }, ..] = &mut settings[..] {
            first.value = Some(key);
            settings.remove(1);
        }
        settings
    }

    /// Whether its key is at least the first three letters of the name.
    pub fn is(&self, name: &str) -> bool {
        self.key.len() >= 3 && shortens(self.key, name)
    }

    /// Its value, which must replace the old one.
    pub fn plain_value(&self) -> Result<&'a str, Failure> {
        let malformed = || Failure::plain(format_args!("Invalid input: {}: write {0}=VALUE", self.key));
        self.value.filter(|_| self.sign.is_none()).ok_or_else(malformed)
    }

    /// Itself with its key as the table spells it, and that key's row.
    pub fn row<T: Copy>(&self, table: &[(&'a str, T)]) -> Result<(Setting<'a>, T), Failure> {
        let (key, row) = find(table, self.key).map_err(|why| self.unsupported(&why))?;
        Ok((Setting { key, ..*self }, row))
    }

    pub fn unsupported(&self, why: &str) -> Failure {
        let value = self.value.unwrap_or_default();
        Failure::plain(format_args!("Update of this parameter is not supported: {}={value}: {why}", self.key))
    }

    pub fn invalid(&self, bad: BadValue) -> Failure {
        Failure::new(format_args!("Invalid {} value: {bad}", self.key))
    }
}

pub fn number<T: std::str::FromStr>(value: &str) -> Result<T, BadValue> {
    value.trim().parse().map_err(|_| BadValue::new(value, "write a whole number within the setting's range"))
}

/// The items between commas, without the empty ones.
pub fn items(value: &str) -> Vec<Text> {
    value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Text::from).collect()
}

/// Splits a line at the blanks outside quotes, and drops the quotes.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in line.chars() {
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (None, _) if letter.is_whitespace() => words.extend(word.take()),
            (Some(open), _) if letter == open => quote = None,
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_may_be_shortened_while_it_stays_clear() {
        let table = [("requeuehold", 1), ("requeue", 2), ("release", 3), ("node nodes", 4)];
        assert_eq!(["REQ", "requeueh", "rel", "n"].map(|word| look_up(&table, word)), [Ok(2), Ok(1), Ok(3), Ok(4)]);
        assert_eq!(look_up(&table, "re"), Err("it could be requeuehold or requeue or release".into()));
        assert!(["", "é", "nodesx"].iter().all(|word| look_up(&table, word).is_err()));
    }

    #[test]
    fn quotes_keep_words_together() {
        assert_eq!(split(" update  reason=\"it's bad\" x='a b'\r"), ["update", "reason=it's bad", "x=a b"]);
    }
}
