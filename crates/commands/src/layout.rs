//! The columns of `squeue` and `sinfo`, as `--format` and `--Format` describe them.

use std::io::Write;

use drover_model::BadValue;
use drover_report::field::Names;
use drover_wire::cells::Value;
use drover_wire::listing::SortKey;

use crate::program::Failure;
use crate::rows::{self, Answer, Speller};

const NAMED_WIDTH: usize = 20;
/// A column that fits its values is never narrower than this.
const LEAST_WIDEST: usize = 9;
const GREATEST_WIDTH: usize = 1 << 20;

/// The fields to choose from. See [`drover_report::field::names`].
pub type Choices<'a> = &'a [&'static Names];

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub prefix: String,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub field: &'static Names,
    pub size: Size,
    pub right: bool,
    pub suffix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// Each value's own.
    Natural,
    /// Values are cut or padded to it.
    Fixed(usize),
    /// `#`: that of the longest value or the heading.
    Widest,
}

impl Layout {
    /// Reads `--format`: text with `%[.][size]letter` in it, or `%all`. A run of percent signs counts as one, which
    /// ReFrame's `%%i` relies on.
    pub fn from_letters(format: &str, choices: Choices<'_>) -> Result<Layout, BadValue> {
        if format.eq_ignore_ascii_case("%all") {
            return Ok(Layout::of_all_letters(choices));
        }
        let mut layout = Layout::default();
        let mut rest = format;
        while let Some((text, specification)) = rest.split_once('%') {
            layout.end().push_str(text);
            rest = specification.trim_start_matches('%');
            let (right, size, after) = read_size(rest)?;
            let mut letters = after.chars();
            match letters.next() {
                Some(letter) if letter.is_alphabetic() => {
                    let field = by_letter(letter, choices)?;
                    layout.columns.push(Column { field, size, right, suffix: String::new() });
                    rest = letters.as_str();
                }
                _ if rest.is_empty() => {}
                _ => layout.end().push('%'),
            }
        }
        layout.end().push_str(rest);
        Ok(layout.with_a_column(choices))
    }

    /// Reads `--Format`: `name[:[.][size][suffix]]` with commas between.
    pub fn from_names(format: &str, choices: Choices<'_>) -> Result<Layout, BadValue> {
        let column = |entry: &str| {
            let (name, (right, size, suffix)) = match entry.split_once(':') {
                // Here `#` is no size, but a suffix like any other.
                Some((name, rest)) if rest.starts_with('#') => (name, (false, Size::Natural, rest)),
                Some((name, rest)) => (name, read_size(rest)?),
                None => (entry, (false, Size::Fixed(NAMED_WIDTH), "")),
            };
            let unknown = || BadValue::new(name, "there is no such field; --helpFormat lists them");
            Ok(Column { field: by_name(name.trim(), choices).ok_or_else(unknown)?, size, right, suffix: suffix.into() })
        };
        // Tools that pass `-O ,a,b` as one word begin with an entry that names nothing.
        let is_named = |entry: &&str| entry.split(':').next().is_some_and(|name| !name.trim().is_empty());
        let columns = format.split(',').filter(is_named).map(column).collect::<Result<_, _>>()?;
        Ok(Layout { prefix: String::new(), columns }.with_a_column(choices))
    }

    fn of_all_letters(choices: Choices<'_>) -> Layout {
        let column = |field| Column { field, size: Size::Natural, right: false, suffix: "|".into() };
        let letters = ('a'..='z').chain('A'..='Z');
        let columns = letters.filter_map(|letter| by_letter(letter, choices).ok()).map(column).collect();
        let mut layout = Layout { prefix: String::new(), columns };
        layout.end().pop();
        layout
    }

    /// Rows are told apart by their cells, so a format of text alone gets a column that takes no room.
    fn with_a_column(mut self, choices: Choices<'_>) -> Layout {
        if let (true, Some(field)) = (self.columns.is_empty(), choices.first()) {
            self.columns.push(Column { field, size: Size::Fixed(0), right: false, suffix: String::new() });
        }
        self
    }

    /// The text after the last column.
    fn end(&mut self) -> &mut String {
        self.columns.last_mut().map_or(&mut self.prefix, |column| &mut column.suffix)
    }

    /// The fields to ask for.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().map(|column| column.field.key)
    }

    /// Prints rows as they come, unless a column's size depends on them all. `no_time` is as for [`Speller`].
    pub fn print(
        &self,
        answer: Answer<'_>,
        heading: bool,
        no_time: &'static str,
        output: &mut impl Write,
    ) -> Result<(), Failure> {
        let mut printer = Printer { layout: self.clone(), speller: Speller::new(no_time).compact(), line: Vec::new() };
        let headings: Vec<_> = self.columns.iter().map(|column| Value::Text(column.field.heading.as_bytes())).collect();
        let headings = heading.then_some(&headings);
        if self.columns.iter().all(|column| column.size != Size::Widest) {
            headings.map_or(Ok(()), |row| printer.print(row, output))?;
            return answer.each_row(|row| printer.print(row, output)).map(drop);
        }
        let mut chunks = Vec::new();
        let mut widths: Vec<_> =
            self.columns.iter().map(|column| column.field.heading.len().max(LEAST_WIDEST)).collect();
        answer.each_chunk(|chunk| {
            for (value, place) in chunk.values().zip((0..widths.len()).cycle()) {
                widths[place] = widths[place].max(printer.speller.spell(value, self.columns[place].field.unset).len());
            }
            chunks.push(chunk);
            Ok(())
        })?;
        for (column, width) in printer.layout.columns.iter_mut().zip(widths) {
            if column.size == Size::Widest {
                column.size = Size::Fixed(width);
            }
        }
        headings.map_or(Ok(()), |row| printer.print(row, output))?;
        chunks.iter().try_for_each(|chunk| rows::split(chunk, self.columns.len(), |row| printer.print(row, output)))
    }
}

struct Printer {
    layout: Layout,
    speller: Speller,
    line: Vec<u8>,
}

impl Printer {
    fn print(&mut self, row: &[Value<'_>], output: &mut impl Write) -> Result<(), Failure> {
        self.line.clear();
        self.line.extend_from_slice(self.layout.prefix.as_bytes());
        for (column, &value) in self.layout.columns.iter().zip(row) {
            let text = self.speller.spell(value, column.field.unset);
            match column.size {
                Size::Fixed(width) => rows::pad(&mut self.line, text, width, column.right),
                Size::Natural | Size::Widest => self.line.extend_from_slice(text),
            }
            self.line.extend_from_slice(column.suffix.as_bytes());
        }
        self.line.push(b'\n');
        Ok(output.write_all(&self.line)?)
    }
}

/// Reads `--sort`: letters or names, each with `+` or `-` before it or without.
pub fn sort_keys(list: &str, choices: Choices<'_>) -> Result<Vec<SortKey>, BadValue> {
    let mut keys = Vec::new();
    for entry in list.split(',') {
        let mut descending = entry.starts_with('-');
        if let Some(field) = by_name(entry.trim_start_matches(['+', '-']), choices) {
            keys.push(SortKey { field: field.key.into(), descending });
            continue;
        }
        for letter in entry.chars().filter(|&letter| letter != '%') {
            if !matches!(letter, '+' | '-') {
                keys.push(SortKey { field: by_letter(letter, choices)?.key.into(), descending });
            }
            descending = letter == '-';
        }
    }
    Ok(keys)
}

fn by_letter(letter: char, choices: Choices<'_>) -> Result<&'static Names, BadValue> {
    let field = choices.iter().copied().find(|field| field.letter == Some(letter));
    field.ok_or_else(|| BadValue::new(&letter.to_string(), "no field has this letter; --helpformat lists them"))
}

fn by_name(name: &str, choices: Choices<'_>) -> Option<&'static Names> {
    let is_named = |field: &&Names| field.long.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(name));
    choices.iter().copied().find(is_named)
}

/// Splits `[.][size]` off the text. A dot means that values are on the right.
fn read_size(text: &str) -> Result<(bool, Size, &str), BadValue> {
    let (right, text) = text.strip_prefix('.').map_or((false, text), |rest| (true, rest));
    if let Some(rest) = text.strip_prefix('#') {
        return Ok((right, Size::Widest, rest));
    }
    let number = text.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(text);
    let (digits, rest) = number.split_at(number.bytes().take_while(u8::is_ascii_digit).count());
    let size = match digits.parse() {
        _ if digits.is_empty() => Size::Natural,
        Ok(0) => Size::Natural,
        Ok(width @ ..=GREATEST_WIDTH) => Size::Fixed(width),
        _ => return Err(BadValue::new(digits, format!("a size is at most {GREATEST_WIDTH}"))),
    };
    Ok((right, size, rest))
}

#[cfg(test)]
mod tests {
    use drover_report::field::Field;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const ID: Names = Field::new("JobID", ()).column("JOBID").letter('i').names;
    const NAME: Names = Field::new("Name", ()).column("NAME").letter('j').names;
    const CHOICES: Choices<'_> = &[&ID, &NAME];

    fn line(layout: Result<Layout, BadValue>) -> String {
        let mut printer = Printer { layout: layout.unwrap(), speller: Speller::new(""), line: Vec::new() };
        let mut output = Vec::new();
        printer.print(&[Value::Number(7), Value::Text(b"abcdef")], &mut output).unwrap();
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn sizes_pad_and_cut_and_other_text_is_copied() {
        assert_eq!(line(Layout::from_letters("100%% %.3i|%4j|%", CHOICES)), "100%   7|abcd|\n");
        assert_eq!(line(Layout::from_letters("%%i|%|%%%j", CHOICES)), "7|%|abcdef\n");
        assert_eq!(line(Layout::from_names(" ,jobid:2,:5", CHOICES)), "7 \n");
        assert_eq!(line(Layout::from_letters("%all", CHOICES)), "7|abcdef\n");
        assert_eq!(line(Layout::from_letters("x", CHOICES)), "x\n");
        assert_eq!(line(Layout::from_names("jobid:3|,NAME:.", CHOICES)), "7  |abcdef\n");
    }

    #[test]
    fn unknown_fields_and_huge_sizes_are_refused() {
        assert!(Layout::from_letters("%q", CHOICES).is_err());
        assert!(Layout::from_letters("%99999999999999999999i", CHOICES).is_err());
        assert!(Layout::from_names("jobid,nosuch", CHOICES).is_err());
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_format_is_refused_or_prints_a_line(format in "(%|%[ij]|all|jobid|name|é|[0-9]{1,2}|9{20}|[-+.,:# ]){0,8}") {
            for layout in [Layout::from_letters(&format, CHOICES), Layout::from_names(&format, CHOICES)] {
                assert!(layout.is_err() || line(layout).ends_with('\n'));
            }
            assert!(sort_keys(&format, CHOICES).iter().flatten().all(|key| key.field == "JobID" || key.field == "Name"));
        }
    }

    #[test]
    fn a_sign_turns_only_the_next_sort_key() {
        let keys = sort_keys("-ji,-name", CHOICES).unwrap();
        let keys: Vec<_> = keys.iter().map(|key| (&*key.field, key.descending)).collect();
        assert_eq!(keys, [("Name", true), ("JobID", false), ("Name", true)]);
    }
}
