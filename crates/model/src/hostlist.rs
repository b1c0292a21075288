//! Host lists: `n[1-4],login` to names and back.

use std::cmp::Ordering;
use std::fmt::Write;

use crate::{BadValue, limits};

/// The names of a host list, in order and with repeats. A list that is too long is refused before it is built.
pub fn expand(list: &str) -> Result<Vec<String>, BadValue> {
    let patterns = split(list).map(pattern).collect::<Result<Vec<_>, _>>().map_err(|why| BadValue::new(list, why))?;
    let count = patterns.iter().fold(0u64, |sum, pattern| sum.saturating_add(pattern.count()));
    if count > limits::HOSTS as u64 {
        return Err(BadValue::new(list, format!("a host list may name at most {} hosts", limits::HOSTS)));
    }
    let mut names = Vec::with_capacity(count as usize);
    for pattern in &patterns {
        pattern.write(0, &mut String::new(), &mut names);
    }
    Ok(names)
}

/// Folds neighbours that differ only in their last number. The order is kept.
pub fn fold<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names: Vec<S> = names.into_iter().collect();
    let parts: Vec<_> = names.iter().map(|name| stem_and_digits(name.as_ref())).collect();
    let mut list = String::new();
    for family in parts.chunk_by(|a, b| a.0 == b.0 && !a.1.is_empty() && !b.1.is_empty()) {
        if !list.is_empty() {
            list.push(',');
        }
        list.push_str(family[0].0);
        if let [(_, digits)] = family {
            list.push_str(digits);
            continue;
        }
        for (place, run) in family.chunk_by(|a, b| follows(a.1, b.1)).enumerate() {
            list.push(if place == 0 { '[' } else { ',' });
            list.push_str(run[0].1);
            if let [_, .., last] = run {
                list.push('-');
                list.push_str(last.1);
            }
        }
        list.push(']');
    }
    list
}

/// Sorts names as people do: `n9` before `n10`, and `r9n1` before `r10n1`.
pub fn sort_key(name: &str) -> SortKey<'_> {
    SortKey(name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortKey<'a>(&'a str);

impl SortKey<'_> {
    /// The runs of digits and of other characters in turn. A longer number is the greater.
    fn runs(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = self.0.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
}

impl Ord for SortKey<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.runs().cmp(other.runs())
    }
}

impl PartialOrd for SortKey<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

const LONGEST_NUMBER: usize = 18;

fn stem_and_digits(name: &str) -> (&str, &str) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if name.len() - stem.len() > LONGEST_NUMBER { (name, "") } else { name.split_at(stem.len()) }
}

fn follows(before: &str, after: &str) -> bool {
    let next = matches!((before.parse::<u64>(), after.parse::<u64>()), (Ok(a), Ok(b)) if a + 1 == b);
    next && (before.len() == after.len()
        || before.len() < after.len() && !after.starts_with('0') && !before.starts_with('0'))
}

/// Splits at commas and blanks outside brackets.
pub fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    list.split(move |c: char| {
        inside = c == '[' || inside && c != ']';
        !inside && (c == ',' || c.is_whitespace())
    })
    .filter(|part| !part.is_empty())
}

struct Numbers {
    first: u64,
    last: u64,
    width: usize,
}

impl Numbers {
    fn longest(&self) -> usize {
        self.width.max(self.last.checked_ilog10().unwrap_or(0) as usize + 1)
    }
}

struct Pattern<'a> {
    /// Each bracket, with the text before it.
    brackets: Vec<(&'a str, Vec<Numbers>)>,
    tail: &'a str,
}

fn pattern(mut text: &str) -> Result<Pattern<'_>, String> {
    let mut brackets = Vec::new();
    let mut length = 0;
    while let Some((before, rest)) = text.split_once('[') {
        let (inside, after) = rest.split_once(']').ok_or("a [ is never closed")?;
        let ranges = inside.split(',').map(numbers).collect::<Result<Vec<_>, _>>()?;
        length += before.len() + ranges.iter().map(Numbers::longest).max().unwrap_or(0);
        brackets.push((before, ranges));
        text = after;
    }
    if text.contains(']') || brackets.iter().any(|(before, _)| before.contains(']')) {
        return Err("a ] is never opened".into());
    }
    if length + text.len() > limits::HOST_NAME_BYTES {
        return Err(format!("a host name may have at most {} characters", limits::HOST_NAME_BYTES));
    }
    Ok(Pattern { brackets, tail: text })
}

fn numbers(range: &str) -> Result<Numbers, &'static str> {
    let number = |digits: &str| {
        let plain = digits.len() <= LONGEST_NUMBER && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<u64>().ok().filter(|_| plain).ok_or("brackets hold numbers and ranges, such as [1,4-9]")
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let numbers = Numbers { first: number(first.trim())?, last: number(last.trim())?, width: first.trim().len() };
    if numbers.first <= numbers.last { Ok(numbers) } else { Err("a range must rise") }
}

impl Pattern<'_> {
    fn count(&self) -> u64 {
        let size = |ranges: &[Numbers]| ranges.iter().fold(0u64, |sum, n| sum.saturating_add(n.last - n.first + 1));
        self.brackets.iter().fold(1, |product, (_, ranges)| product.saturating_mul(size(ranges)))
    }

    fn write(&self, bracket: usize, stem: &mut String, names: &mut Vec<String>) {
        let Some((before, ranges)) = self.brackets.get(bracket) else {
            return names.push([stem, self.tail].concat());
        };
        let length = stem.len();
        for &Numbers { first, last, width } in ranges {
            for number in first..=last {
                let _ = write!(stem, "{before}{number:0width$}");
                self.write(bracket + 1, stem, names);
                stem.truncate(length);
            }
        }
    }
}
