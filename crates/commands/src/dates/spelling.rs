//! Slurm's spellings of an instant.

use drover_model::{BadValue, Timestamp};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

const FORMS: &str = "write YYYY-MM-DD[THH:MM[:SS]], MM/DD[/YY], HH:MM[:SS] [AM|PM], today, tomorrow, noon, midnight \
                     or now[+|-]COUNT[seconds|minutes|hours|days|weeks]";
const HOURS: [(&str, i8); 5] = [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
const UNITS: [(&str, i64); 5] = [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86400), ("weeks", 604800)];

/// Where to look for a time that lacks its day or its year.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Coming,
    Past,
}

pub fn parse<'a>(
    text: &str,
    direction: Direction,
    now: Timestamp,
    zone: impl Fn() -> &'a TimeZone,
) -> Result<Timestamp, BadValue> {
    let lower = text.trim().to_ascii_lowercase();
    let seconds = if let Some(offset) = lower.strip_prefix("now") {
        offset_seconds(offset.trim_start()).and_then(|offset| now.seconds().checked_add(offset))
    } else if let Some(seconds) = lower.strip_prefix("uts") {
        seconds.parse().ok()
    } else {
        let local = civil(&lower, direction, zone().to_datetime(super::instant(now)));
        local.and_then(|local| zone().to_timestamp(local).ok()).map(|instant| instant.as_second())
    };
    let seconds = seconds.filter(|seconds| jiff::Timestamp::from_second(*seconds).is_ok());
    seconds.map(Timestamp::from_seconds).ok_or_else(|| BadValue::new(text, FORMS))
}

fn offset_seconds(text: &str) -> Option<i64> {
    if text.is_empty() {
        return Some(0);
    }
    let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let count: i64 = count.starts_with(['+', '-']).then(|| count.replace(' ', "").parse().ok())??;
    count.checked_mul(UNITS.iter().find(|row| row.0.starts_with(unit))?.1)
}

fn civil(text: &str, direction: Direction, now: DateTime) -> Option<DateTime> {
    let (day, time) = split(text);
    let time = if time.is_empty() && !day.is_empty() { Time::midnight() } else { time_of_day(time)? };
    let date = match day {
        "" if direction == Direction::Coming && time <= now.time() => now.date().tomorrow().ok()?,
        "" | "today" => now.date(),
        "tomorrow" => now.date().tomorrow().ok()?,
        _ => {
            let (year, month, day) = date_parts(day)?;
            let missed = match direction {
                Direction::Coming => i16::from((month, day, time) < (now.month(), now.day(), now.time())),
                Direction::Past => -i16::from((month, day) > (now.month(), now.day())),
            };
            Date::new(year.unwrap_or(now.year() + missed), month, day).ok()?
        }
    };
    Some(date.to_datetime(time))
}

/// Into the day and the time of day, which may come in either order.
fn split(text: &str) -> (&str, &str) {
    let trim = |part| str::trim_matches(part, [' ', '-']);
    for word in ["today", "tomorrow"] {
        if let Some(time) = text.strip_prefix(word).or_else(|| text.strip_suffix(word)) {
            return (word, trim(time));
        }
    }
    if time_of_day(text).is_some() {
        return ("", text);
    }
    if let Some((time, day)) = text.rsplit_once(' ').filter(|(time, _)| time_of_day(time).is_some()) {
        return (day, time);
    }
    let starts_time = |(at, _): &(usize, &str)| time_of_day(&text[at + 1..]).is_some();
    match text.match_indices(['t', ' ', '-']).find(starts_time) {
        Some((at, _)) => (trim(&text[..at]), &text[at + 1..]),
        None => (text, ""),
    }
}

fn time_of_day(text: &str) -> Option<Time> {
    if let Some((_, hour)) = HOURS.iter().find(|row| row.0 == text) {
        return Time::new(*hour, 0, 0, 0).ok();
    }
    let half = [("am", 0), ("pm", 12)].iter().find_map(|(word, add)| Some((text.strip_suffix(word)?, *add)));
    let clock = half.map_or(text, |(clock, _)| clock).trim_end();
    let (hour, minute, second) = match *numbers::<i8>(clock.split(':'))? {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some((_, add)) if (0..=12).contains(&hour) => hour % 12 + add,
        Some(_) => return None,
        None => hour,
    };
    Time::new(hour, minute, second, 0).ok()
}

/// The year if there is one, the month and the day.
fn date_parts(text: &str) -> Option<(Option<i16>, i8, i8)> {
    let parts: Vec<i16> = if text.contains(['-', '/', '.']) {
        numbers(text.split(['-', '/', '.']))?
    } else if text.len().is_multiple_of(2) {
        numbers((0..text.len()).step_by(2).map(|at| text.get(at..at + 2).unwrap_or_default()))?
    } else {
        return None;
    };
    let (year, month, day) = match *parts {
        [year @ 1000..=9999, month, day] | [month, day, year @ 1000..=9999] => (Some(year), month, day),
        [month, day, year @ 0..100] => (Some(2000 + year), month, day),
        [month, day] => (None, month, day),
        _ => return None,
    };
    Some((year, month.try_into().ok()?, day.try_into().ok()?))
}

fn numbers<'a, T: std::str::FromStr>(parts: impl Iterator<Item = &'a str>) -> Option<Vec<T>> {
    parts.map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// It is 2027-01-15T09:00:00.
    fn read(text: &str, direction: Direction) -> Option<String> {
        let zone = TimeZone::posix("CET-1").unwrap();
        let time = parse(text, direction, Timestamp::from_seconds(1_800_000_000), || &zone).ok()?;
        Some(zone.to_datetime(crate::dates::instant(time)).to_string())
    }

    #[test]
    fn every_spelling_is_read() {
        for (text, expected) in [
            ("2037-03-04T05:06:07", "2037-03-04T05:06:07"),
            ("2037-03-04 05:06", "2037-03-04T05:06:00"),
            ("2037-03-04", "2037-03-04T00:00:00"),
            ("03/04/37-4:45PM", "2037-03-04T16:45:00"),
            ("030437", "2037-03-04T00:00:00"),
            ("01.02", "2028-01-02T00:00:00"),
            ("12:30 am", "2027-01-16T00:30:00"),
            ("teatime", "2027-01-15T16:00:00"),
            ("noon tomorrow", "2027-01-16T12:00:00"),
            ("16:00 02/03", "2027-02-03T16:00:00"),
            ("today", "2027-01-15T00:00:00"),
            ("now+90", "2027-01-15T09:01:30"),
            ("now-1Week", "2027-01-08T09:00:00"),
        ] {
            assert_eq!(read(text, Direction::Coming).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(read("08:00", Direction::Past).unwrap(), "2027-01-15T08:00:00");
        assert_eq!(read("1224", Direction::Past).unwrap(), "2026-12-24T00:00:00");
        for text in ["", "whenever", "25:00", "2027-02-30", "now+1year", "now5", "13pm", "now+99999999999999w"] {
            assert_eq!(read(text, Direction::Coming), None, "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_read_prints_as_a_spelling_of_itself(text in "(now|today|noon|pm|é|[0-9]{1,4}|[-+:/. T]){1,7}") {
            if let Some(time) = read(&text, Direction::Coming).filter(|time| time.starts_with('2')) {
                proptest::prop_assert_eq!(read(&time, Direction::Past), Some(time));
            }
        }
    }
}
