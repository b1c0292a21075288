//! A script's arguments, in one allocation however many they are.

use std::fmt;

use minicbor::bytes::ByteSlice;
use minicbor::encode::{Error, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};

use crate::Bytes;
use crate::codec::{self, DecodeError};

/// Holds the words' encodings end to end. It is encoded as a list of [`Bytes`] is.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Words(Bytes);

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut decoder = Decoder::new(&self.0);
        std::iter::from_fn(move || (decoder.position() < self.0.len()).then(|| decoder.bytes().ok())?)
    }
}

impl<W: AsRef<[u8]>> FromIterator<W> for Words {
    fn from_iter<I: IntoIterator<Item = W>>(words: I) -> Words {
        let mut encoded = Vec::new();
        words.into_iter().for_each(|word| codec::encode_into(&<&ByteSlice>::from(word.as_ref()), &mut encoded));
        Words(encoded.into())
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(bstr::BStr::new)).finish()
    }
}

impl<C> Encode<C> for Words {
    fn encode<W: Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), Error<W::Error>> {
        encoder.array(self.iter().count() as u64)?.writer_mut().write_all(&self.0).map_err(Error::write)
    }
}

impl<'a, C> Decode<'a, C> for Words {
    fn decode(decoder: &mut Decoder<'a>, _: &mut C) -> Result<Words, DecodeError> {
        decoder.array_iter::<&ByteSlice>()?.map(|word| word.map(|word| &**word)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn words_are_kept_and_encoded_as_a_list_of_them_is(list: Vec<Vec<u8>>) {
            let words = Words::from_iter(&list);
            prop_assert!(words.iter().eq(&list));
            let encoded = codec::encode(&Vec::from_iter(list.into_iter().map(Bytes::from)));
            prop_assert_eq!(&codec::encode(&words), &encoded);
            prop_assert_eq!(codec::decode::<Words>(&encoded).unwrap(), words);
            prop_assert!(codec::decode::<Words>(&encoded[..encoded.len() - 1]).is_err());
        }
    }
}
