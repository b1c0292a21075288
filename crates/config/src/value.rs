//! Readers for the kinds of value that keys take.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use drover_model::{BadValue, IndexSet, Mebibytes, Seconds, Text, hostlist};
use itertools::Itertools;

/// A fixed set of words. Where two mean the same, the first is the one that is shown.
pub type Words<T> = &'static [(&'static str, T)];

pub fn word<T: Copy>(text: &str, words: Words<T>) -> Result<T, BadValue> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    let remedy = || format!("write one of {}", words.iter().map(|row| row.0).join(", "));
    found.map(|row| row.1).ok_or_else(|| BadValue::new(text, remedy()))
}

pub fn name_of<T: PartialEq>(value: T, words: Words<T>) -> String {
    words.iter().find(|row| row.1 == value).map_or("", |row| row.0).to_owned()
}

pub const YES_NO: Words<bool> =
    &[("YES", true), ("NO", false), ("true", true), ("false", false), ("1", true), ("0", false)];

pub fn yes(text: &str) -> Result<bool, BadValue> {
    word(text, YES_NO)
}

pub fn within<T: FromStr + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T, BadValue> {
    let remedy = || format!("write a number from {} to {}", range.start(), range.end());
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| BadValue::new(text, remedy()))
}

pub fn number(text: &str) -> Result<u32, BadValue> {
    within(text, 0..=u32::MAX)
}

pub fn is_unlimited(text: &str) -> bool {
    ["unlimited", "infinite", "-1"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// `None` is no limit.
pub fn limit(text: &str) -> Result<Option<u32>, BadValue> {
    if is_unlimited(text) { Ok(None) } else { number(text).map(Some) }
}

pub fn seconds(text: &str) -> Result<Seconds, BadValue> {
    number(text).map(|seconds| Seconds(seconds.into()))
}

/// `None` for zero and for `UNLIMITED`, which both mean that nothing is set.
pub fn memory(text: &str) -> Result<Option<Mebibytes>, BadValue> {
    Ok(memory_or_zero(text)?.filter(|size| size.0 > 0))
}

/// As [`memory`], where zero is an amount.
pub fn memory_or_zero(text: &str) -> Result<Option<Mebibytes>, BadValue> {
    (!is_unlimited(text)).then(|| Mebibytes::parse(text)).transpose()
}

/// A number that may end in K, M, G, T or P, each 1024 times the one before.
pub fn count(text: &str) -> Result<u64, BadValue> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]));
    let count = digits.parse::<u64>().ok().zip(power).and_then(|(count, power)| count.checked_mul(1 << (10 * power)));
    count.ok_or_else(|| BadValue::new(text, "write a whole number, which may end in K, M, G, T or P"))
}

pub fn port(text: &str) -> Result<u16, BadValue> {
    within(text, 1..=u16::MAX)
}

pub fn indices(text: &str) -> Result<IndexSet, BadValue> {
    if text.is_empty() { Ok(IndexSet::default()) } else { IndexSet::parse(text) }
}

const LOG_LEVELS: Words<u8> = &[
    ("quiet", 0),
    ("fatal", 1),
    ("error", 2),
    ("info", 3),
    ("verbose", 4),
    ("debug", 5),
    ("debug2", 6),
    ("debug3", 7),
    ("debug4", 8),
    ("debug5", 9),
];

pub fn log_level(text: &str) -> Result<u8, BadValue> {
    text.parse::<u8>().map(|level| level.min(9)).or_else(|_| word(text, LOG_LEVELS))
}

pub fn log_level_name(text: &str) -> Result<String, BadValue> {
    log_level(text).map(|level| name_of(level, LOG_LEVELS))
}

pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn list(text: &str) -> Vec<Text> {
    items(text).unique().map(Text::from).collect()
}

pub fn optional(text: &str) -> Option<Text> {
    (!text.is_empty()).then(|| text.into())
}

/// The name of a node, partition or the like. An unfilled placeholder such as `<name>` stops here.
pub fn name(text: &str) -> Result<Text, BadValue> {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_.:+@".contains(c));
    if plain { Ok(text.into()) } else { Err(BadValue::new(text, "write a name of letters, digits and - _ . : + @")) }
}

pub fn names(list: &str) -> Result<Vec<Text>, BadValue> {
    hostlist::expand(list)?.iter().map(|host| name(host)).collect()
}
