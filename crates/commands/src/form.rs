//! The forms in which `scontrol show` prints a record.
//!
//! In a form, `{Key}` is a field, and `{Key|TEXT}` one that shows `TEXT` when it is unset. `{Key;}` is a list, with the
//! text before it repeated for each item. What stands between `<` and `>` is left out if its first field is unset and has
//! no such text, and after `<+` also without `--details`. Blanks at the ends of lines are Slurm's.

use std::io::Write;

use drover_model::Text;
use drover_wire::cells::Value;
use drover_wire::listing::{Listing, Subject};

use crate::program::Failure;
use crate::rows::{Answer, Speller};

/// The options of `scontrol` that bear on what it shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub details: bool,
    pub one_line: bool,
    pub hidden: bool,
}

pub struct Form {
    stretches: Vec<Stretch>,
    hidden: bool,
}

struct Stretch {
    optional: bool,
    slots: Vec<Slot>,
    end: String,
}

struct Slot {
    before: String,
    key: Text,
    unset: String,
    is_list: bool,
}

impl Form {
    /// `unset_of` gives the text for an unset field, where the form has none.
    pub fn read(text: &str, detail: Detail, unset_of: impl Fn(&str) -> &'static str) -> Form {
        let text = match detail.one_line {
            true => text.trim_end().replace("\n     ", "   ").replace("\n    ", " ").replace("\n   ", " "),
            false => text.to_owned(),
        };
        let slot = |(before, field): (&str, &str)| {
            let key = field.trim_end_matches(';');
            let (key, unset) = key.split_once('|').unwrap_or_else(|| (key, unset_of(key)));
            Slot { before: before.into(), key: key.into(), unset: unset.into(), is_list: field.ends_with(';') }
        };
        let stretch = |(place, text): (usize, &str)| {
            let text = text.trim_start_matches('+');
            let (fields, end) = text.rsplit_once('}').unwrap_or(("", text));
            let slots = fields.split('}').filter_map(|piece| piece.split_once('{')).map(&slot).collect();
            let always = fields.split('}').next().is_some_and(|first| first.contains('|'));
            Stretch { optional: place % 2 == 1 && !always, slots, end: end.into() }
        };
        let stretches = text.split(['<', '>']).enumerate();
        let stretches = stretches.filter(|(_, text)| detail.details || !text.starts_with('+')).map(stretch).collect();
        Form { stretches, hidden: detail.hidden }
    }

    pub fn listing(&self, subject: Subject) -> Listing {
        Listing { fields: self.keys(), hidden: self.hidden, ..Listing::new(subject, []) }
    }

    fn keys(&self) -> Vec<Text> {
        self.stretches.iter().flat_map(|stretch| &stretch.slots).map(|slot| slot.key.clone()).collect()
    }

    #[cfg(test)]
    pub fn all_keys(text: &str) -> Vec<Text> {
        Form::read(text, Detail { details: true, ..Detail::default() }, |_| "").keys()
    }

    /// Returns the number of records, and tells `shown` the first field of each.
    pub fn print(
        &self,
        answer: Answer<'_>,
        output: &mut (impl Write + ?Sized),
        mut shown: impl FnMut(&[u8]),
    ) -> Result<u64, Failure> {
        let mut speller = Speller::new("Unknown");
        answer.each_row(|mut row| {
            shown(speller.spell(row[0], ""));
            for stretch in &self.stretches {
                let values;
                (values, row) = row.split_at(stretch.slots.len());
                if stretch.optional && values.first() == Some(&Value::Unset) {
                    continue;
                }
                for (slot, &value) in stretch.slots.iter().zip(values) {
                    let text = speller.spell(value, &slot.unset);
                    let mut put = |item| output.write_all(slot.before.as_bytes()).and_then(|()| output.write_all(item));
                    if slot.is_list { text.split(|&byte| byte == b';').try_for_each(put) } else { put(text) }?;
                }
                output.write_all(stretch.end.as_bytes())?;
            }
            Ok(writeln!(output)?)
        })
    }
}
