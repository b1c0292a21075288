//! Records to bytes and back, as CBOR.
//!
//! Fields and variants are stored under their `#[n(..)]` numbers, so names may change and numbers may not. Once
//! released, a record grows only by fields that are an `Option` or `#[cbor(default)]`; readers skip fields that they
//! do not know.

use std::convert::Infallible;

pub use minicbor::decode::Error as DecodeError;
use minicbor::encode::Write;
use minicbor::{Decode, Encode};

pub use crate::shared::decode_unique;

/// Compiles the codec of these records in the calling crate, for all that depend on it. Each of those would otherwise
/// get a copy, megabytes in all: the compiler shares a generic function only if it is `#[inline(never)]`, and only with
/// the crates that come after one that uses it.
#[macro_export]
macro_rules! compile_codec {
    ($($record:ty),+ $(,)?) => {
        #[doc(hidden)]
        #[inline(never)]
        pub fn compiled_codec() {
            $(std::hint::black_box((
                $crate::codec::decode::<$record> as fn(_) -> _,
                $crate::codec::encode_into::<$record> as fn(_, _),
            ));)+
        }
    };
}

pub fn encode<T: Encode<()>>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    encode_into(value, &mut bytes);
    bytes
}

#[inline(never)]
pub fn encode_into<T: Encode<()>>(value: &T, bytes: &mut Vec<u8>) {
    minicbor::encode(value, Appender(bytes)).expect("writing to memory cannot fail");
}

/// The size of its encoding.
pub fn length<T: Encode<()>>(value: &T) -> usize {
    let mut counter = Counter(0);
    minicbor::encode(value, &mut counter).expect("counting cannot fail");
    counter.0
}

struct Appender<'a>(&'a mut Vec<u8>);
struct Counter(usize);

impl Write for Appender<'_> {
    type Error = Infallible;

    /// Most writes are of one byte, for each of which a plain vector would call `memcpy`.
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }
}

impl Write for Counter {
    type Error = Infallible;

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0 += bytes.len();
        Ok(())
    }
}

#[inline(never)]
pub fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    minicbor::decode(bytes)
}

/// For a record that is looked at and dropped. It saves the search for equal parts, which costs as much as decoding.
pub fn decode_unshared<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    crate::shared::unshared(|| decode(bytes))
}

/// For `#[cbor(with = "..")]` on a persistent map.
pub mod ord_map {
    use imbl::OrdMap;
    use minicbor::encode::{Error, Write};
    use minicbor::{Decode, Decoder, Encode, Encoder};

    pub fn encode<C, K: Ord + Encode<C>, V: Encode<C>, W: Write>(
        map: &OrdMap<K, V>,
        encoder: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), Error<W::Error>> {
        encoder.map(map.len() as u64)?;
        for (key, value) in map {
            encoder.encode_with(key, context)?.encode_with(value, context)?;
        }
        Ok(())
    }

    pub fn decode<'a, C, K: Ord + Clone + Decode<'a, C>, V: Clone + Decode<'a, C>>(
        decoder: &mut Decoder<'a>,
        context: &mut C,
    ) -> Result<OrdMap<K, V>, super::DecodeError> {
        decoder.map_iter_with::<C, K, V>(context)?.collect()
    }
}

/// For `#[cbor(with = "..")]` on a list that takes one word.
pub mod thin_vec {
    use minicbor::encode::{Error, Write};
    use minicbor::{Decode, Decoder, Encode, Encoder};
    use thin_vec::ThinVec;

    pub fn encode<C, T: Encode<C>, W: Write>(
        list: &[T],
        encoder: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), Error<W::Error>> {
        list.encode(encoder, context)
    }

    pub fn decode<'a, C, T: Decode<'a, C>>(
        decoder: &mut Decoder<'a>,
        context: &mut C,
    ) -> Result<ThinVec<T>, super::DecodeError> {
        Vec::decode(decoder, context).map(ThinVec::from)
    }
}
