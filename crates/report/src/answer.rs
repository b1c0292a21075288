//! Turns records into the rows of an answer: picks the fields, sorts, and sends the cells in chunks.

use std::collections::BinaryHeap;

use drover_model::{Code, Refusal, Text};
use drover_wire::cells::{Rows, Value};
use drover_wire::listing::{Listing, Page, SortKey, Style};

use crate::cell::Cell;
use crate::field::Field;

const CHUNK_BYTES: usize = 64 * 1024;

/// About as many cache misses as a core has under way at once.
const WARMED_AT_ONCE: usize = 32;

/// Keeps a row well below the size of a message.
const MOST_FIELDS: usize = 1024;

/// How far into a listing a page may reach, since all the rows up to there are held.
const DEEPEST_ROW: u64 = 100_000;

/// Takes each chunk of an answer. An error ends the listing.
pub type Sink<'a> = &'a mut dyn FnMut(Rows) -> Result<(), Refusal>;

pub struct Answer<'a> {
    rows: Rows,
    sink: Sink<'a>,
    is_data: bool,
}

impl<'a> Answer<'a> {
    pub fn new(sink: Sink<'a>) -> Answer<'a> {
        Answer { rows: Rows::default(), sink, is_data: false }
    }

    pub fn in_style(self, style: Style) -> Answer<'a> {
        Answer { is_data: style.data, ..self }
    }

    pub fn row<R>(&mut self, record: &R, values: &[impl Fn(&R, Cell<'_>)]) -> Result<(), Refusal> {
        for value in values {
            let before = self.rows.bytes();
            value(record, if self.is_data { Cell::Data(&mut self.rows) } else { Cell::Answer(&mut self.rows) });
            if self.rows.bytes() == before {
                self.rows.push(Value::Unset);
            }
        }
        if self.rows.bytes() >= CHUNK_BYTES {
            (self.sink)(std::mem::replace(&mut self.rows, Rows::with_capacity(CHUNK_BYTES + 1024)))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), Refusal> {
        if self.rows.bytes() == 0 { Ok(()) } else { (self.sink)(self.rows) }
    }
}

/// Answers a listing with these records. Those that its sort keys do not tell apart keep their order.
pub fn send<R, F: Fn(&R, Cell<'_>) + Copy>(
    records: &[R],
    table: &[Field<F>],
    listing: &Listing,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    send_warmed(records, |_| (), table, listing, sink)
}

/// As [`send`], for records that lie all over memory. `warm` reads one into the cache, and doing that for several in
/// a row lets their misses overlap.
pub fn send_warmed<R, F: Fn(&R, Cell<'_>) + Copy>(
    records: &[R],
    warm: impl Fn(&R),
    table: &[Field<F>],
    listing: &Listing,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let values = pick(&listing.fields, |key| find(table, key))?;
    let mut answer = Answer::new(sink).in_style(listing.style);
    let (mut sorted, mut next) = (order(records, &warm, table, &listing.sort)?.peekable(), Vec::new());
    while sorted.peek().is_some() {
        next.extend(sorted.by_ref().take(WARMED_AT_ONCE).inspect(|record| warm(record)));
        next.drain(..).try_for_each(|record| answer.row(record, &values))?;
    }
    answer.finish()
}

/// As [`send`], for one page of the answer. It holds only the rows up to the page's end.
pub fn send_page<R, F: Fn(&R, Cell<'_>) + Copy>(
    records: impl Iterator<Item = R>,
    table: &[Field<F>],
    listing: &Listing,
    page: Page,
    sink: Sink<'_>,
) -> Result<(), Refusal> {
    let end = u64::from(page.skip) + u64::from(page.rows);
    if end > DEEPEST_ROW {
        let remedy = "narrow the search, or reverse the order";
        return Err(Code::BadRequest.because(format!("row {end} is past the limit of {DEEPEST_ROW}; {remedy}")));
    }
    let (values, sorter) = (pick(&listing.fields, |key| find(table, key))?, Sorter::new(table, &listing.sort)?);
    // Each key ends with the record's number, and comes with its place in `kept`.
    let (mut best, mut kept, mut key) = (BinaryHeap::new(), Vec::new(), Vec::new());
    for (number, record) in records.enumerate() {
        key.clear();
        sorter.push_key(&record, &mut key);
        key.extend(number.to_be_bytes());
        if (kept.len() as u64) < end {
            best.push((key.clone(), kept.len()));
            kept.push(record);
        } else if let Some(mut worst) = best.peek_mut().filter(|worst| key < worst.0) {
            std::mem::swap(&mut worst.0, &mut key);
            kept[worst.1] = record;
        }
    }
    let mut answer = Answer::new(sink).in_style(listing.style);
    for (_, place) in best.into_sorted_vec().into_iter().skip(page.skip as usize) {
        answer.row(&kept[place], &values)?;
    }
    answer.finish()
}

pub fn find<F: Copy>(table: &[Field<F>], key: &str) -> Option<F> {
    table.iter().find(|field| field.names.key == key).map(|field| field.value)
}

/// What `find` gives for each key.
pub fn pick<'a, F>(
    keys: impl IntoIterator<Item = &'a Text, IntoIter: ExactSizeIterator>,
    find: impl Fn(&str) -> Option<F>,
) -> Result<Vec<F>, Refusal> {
    let keys = keys.into_iter();
    if keys.len() > MOST_FIELDS {
        return Err(Code::BadRequest.because(format!("{} fields are over the limit of {MOST_FIELDS}", keys.len())));
    }
    let unknown =
        |key| Code::BadRequest.because(format!("the controller has no field {key:?}; is it an older version?"));
    keys.map(|key| find(key).ok_or_else(|| unknown(key))).collect()
}

/// The records in sorted order. Each record's key is made once, in one buffer for all. Neighbours often have the same
/// key, and are then sorted as one run.
fn order<'a, R, F: Fn(&R, Cell<'_>) + Copy>(
    records: &'a [R],
    warm: impl Fn(&R),
    table: &[Field<F>],
    sort: &[SortKey],
) -> Result<impl Iterator<Item = &'a R>, Refusal> {
    let (sorter, mut keys) = (Sorter::new(table, sort)?, Vec::new());
    // Where each run begins among the keys and among the records, and then where the last one ends.
    let mut starts: Vec<(usize, usize)> = Vec::new();
    for (place, record) in records.iter().enumerate() {
        if place % WARMED_AT_ONCE == 0 {
            records[place..].iter().take(WARMED_AT_ONCE).for_each(&warm);
        }
        let start = keys.len();
        sorter.push_key(record, &mut keys);
        match starts.last() {
            Some(&(before, _)) if keys[before..start] == keys[start..] => keys.truncate(start),
            _ => starts.push((start, place)),
        }
    }
    let mut runs = Vec::from_iter(0..starts.len());
    starts.push((keys.len(), records.len()));
    sort_runs(&mut runs, &starts, &keys);
    Ok(runs.into_iter().flat_map(move |run| &records[starts[run].1..starts[run + 1].1]))
}

/// Apart, so that it is not compiled for each kind of record.
fn sort_runs(runs: &mut [usize], starts: &[(usize, usize)], keys: &[u8]) {
    runs.sort_by_key(|&run| &keys[starts[run].0..starts[run + 1].0]);
}

/// The fields that decide an order, each with whether it descends.
struct Sorter<F>(Vec<(F, bool)>);

impl<F: Copy> Sorter<F> {
    fn new(table: &[Field<F>], sort: &[SortKey]) -> Result<Sorter<F>, Refusal> {
        let values = pick(sort.iter().map(|key| &key.field), |key| find(table, key))?;
        // A field that is named again decides nothing, and would only lengthen every key.
        let is_first = |place: &usize| sort[..*place].iter().all(|earlier| earlier.field != sort[*place].field);
        Ok(Sorter((0..sort.len()).filter(is_first).map(|place| (values[place], sort[place].descending)).collect()))
    }

    #[inline]
    fn push_key<R>(&self, record: &R, keys: &mut Vec<u8>)
    where
        F: Fn(&R, Cell<'_>),
    {
        for (value, descending) in &self.0 {
            let start = keys.len();
            value(record, Cell::Key(keys));
            keys.push(0);
            if *descending {
                keys[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Record = (Option<&'static str>, i64);
    type Value = fn(&Record, Cell<'_>);
    const TABLE: &[Field<Value>] = &[
        Field::new("name", |record, cell| cell.put(record.0)),
        Field::new("number", |record, cell| cell.put(record.1)),
    ];

    #[test]
    fn keys_order_records_as_their_values_do() {
        let names = [Some("ab"), None, Some(""), Some("a"), Some("b")];
        let records: Vec<Record> =
            [256, -1, i64::MAX, 0, 3].iter().flat_map(|&n| names.map(|name| (name, n))).collect();
        for descending in [false, true] {
            let sort =
                [SortKey { field: "name".into(), descending }, SortKey { field: "number".into(), descending: true }];
            let sorted: Vec<_> = order(&records, |_| (), TABLE, &sort).unwrap().copied().collect();
            let mut expected = records.clone();
            expected.sort_by(|a, b| if descending { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) }.then(b.1.cmp(&a.1)));
            assert_eq!(sorted, expected);
        }
    }

    #[test]
    fn records_with_one_key_keep_their_order_whether_neighbours_or_not() {
        let names = ["b", "b", "ab", "a", "a", "a", "b", "ab", "ab", "", "", "a"].repeat(9);
        let mut records: Vec<Record> = names.into_iter().map(Some).zip(0..).collect();
        let sort = [SortKey { field: "name".into(), descending: false }];
        let sorted: Vec<_> = order(&records, |_| (), TABLE, &sort).unwrap().copied().collect();
        assert!(order(&records, |_| (), TABLE, &[]).unwrap().eq(&records));
        records.sort();
        assert_eq!(sorted, records);
    }

    #[test]
    fn pages_make_up_the_whole_listing() {
        let records: Vec<Record> = (0..50).map(|n| ([Some("b"), None, Some("a")][n % 3], n as i64 * 37 % 50)).collect();
        let mut listing = Listing::new(drover_wire::listing::Subject::Licenses(None), ["number"]);
        listing.sort.push(SortKey { field: "name".into(), descending: true });
        let (mut whole, mut paged) = (Rows::default(), Rows::default());
        let join = |all: &mut Rows, rows: Rows| {
            rows.values().for_each(|value| all.push(value));
            Ok(())
        };
        send(&records, TABLE, &listing, &mut |rows| join(&mut whole, rows)).unwrap();
        for page in (0..9).map(|page| Page { skip: page * 7, rows: 7 }) {
            send_page(records.iter().copied(), TABLE, &listing, page, &mut |rows| join(&mut paged, rows)).unwrap();
        }
        assert_eq!((paged.values().count(), paged), (50, whole));
    }
}
