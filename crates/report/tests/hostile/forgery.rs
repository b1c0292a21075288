//! Changes a message at the level of CBOR, so that fields are reached whether or not a test knows of them.

use std::ops::Range;

use drover_model::codec;
use minicbor::data::Type;
use minicbor::{Decode, Decoder, Encode};
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// The first byte of a map with no entries. Up to 23, it counts them.
const EMPTY_MAP: u8 = 0xa0;

/// Replaces an item or, if that is a map, gives it an entry with this key.
pub type Edit = (Index, u8, Vec<u8>);

pub fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let edges = [255, 65_535, 65_536, i32::MAX as u64, u32::MAX as u64 - 1, u32::MAX.into(), i64::MAX as u64, u64::MAX];
    let number = || prop_oneof![3 => 0..5u64, 1 => 0..62u64, 3 => select(edges.to_vec())];
    let value = prop_oneof![
        6 => number().prop_map(|number| codec::encode(&number)),
        1 => select(vec![-1, i32::MIN.into(), i64::MIN]).prop_map(|number| codec::encode(&number)),
        1 => any::<Option<bool>>().prop_map(|flag| codec::encode(&flag)),
        2 => r"|a|b|gpu|n1|n\[1-3\]|n1,n1|é%9j\\|-1|ALL".prop_map(|text| codec::encode(&text)),
        2 => prop::collection::vec(number(), 0..3).prop_map(|numbers| codec::encode(&numbers)),
        1 => (number(), number()).prop_map(|range| codec::encode(&[range])),
    ];
    prop::collection::vec((any::<Index>(), 0..32u8, value), 0..40)
}

/// Keeps the edits after which it still decodes.
pub fn forge<T: Encode<()> + for<'a> Decode<'a, ()>>(message: T, edits: &[Edit]) -> T {
    edits.iter().fold(message, |message, (place, key, value)| {
        let mut bytes = codec::encode(&message);
        let items = items(&bytes).expect("it was just encoded");
        // Most of the fields of a job are absent from maps, so a map is tried far more often than another item.
        let maps = items.iter().filter(|item| (EMPTY_MAP..EMPTY_MAP + 23).contains(&bytes[item.start]));
        let places: Vec<_> = maps.flat_map(|map| [(map, true); 12]).chain(items.iter().map(|it| (it, false))).collect();
        match *place.get(&places) {
            (map, true) => {
                bytes.splice(map.end..map.end, [codec::encode(key), value.clone()].concat());
                bytes[map.start] += 1;
            }
            (item, false) => _ = bytes.splice(item.clone(), value.iter().copied()),
        }
        codec::decode(&bytes).unwrap_or(message)
    })
}

/// Where each item is, at every depth.
fn items(bytes: &[u8]) -> Result<Vec<Range<usize>>, codec::DecodeError> {
    let (mut decoder, mut items) = (Decoder::new(bytes), Vec::new());
    while decoder.position() < bytes.len() {
        let mut whole = decoder.clone();
        whole.skip()?;
        items.push(decoder.position()..whole.position());
        match decoder.datatype()? {
            Type::Array => _ = decoder.array()?,
            Type::Map => _ = decoder.map()?,
            _ => decoder = whole,
        }
    }
    Ok(items)
}
