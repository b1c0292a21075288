//! A value that many records hold, stored once.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::Arc;

use minicbor::encode::{Error, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::codec::{self, DecodeError};

/// A copy-on-write value. Equal encodings that a thread decodes near each other share one allocation, which is what
/// keeps a million similar jobs small, whether they come from a socket, the log or a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shared<T: Eq>(Arc<T>);

const RECENT_SLOTS: usize = 4096;
const LARGEST_REMEMBERED: usize = 2048;

type Remembered = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Recent {
    /// The last value of each type with its encoding, by which a repeat is known without decoding it.
    last: FxHashMap<TypeId, (Vec<u8>, Option<Remembered>)>,
    /// By a hash of type and encoding.
    slots: FxHashMap<u16, Remembered>,
}

thread_local! {
    static RECENT: RefCell<Recent> = RefCell::default();
    static IS_UNSHARED: Cell<bool> = const { Cell::new(false) };
}

/// Nothing that `decode` decodes is shared or remembered.
pub(crate) fn unshared<T>(decode: impl FnOnce() -> T) -> T {
    let (before, value) = (IS_UNSHARED.replace(true), decode());
    IS_UNSHARED.set(before);
    value
}

impl<T: Eq> Shared<T> {
    pub fn new(value: T) -> Self {
        Shared(Arc::new(value))
    }
}

impl<T: Eq + Clone> Shared<T> {
    /// The value for writing, copied first if another record holds it.
    pub fn edit(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

impl<T: Eq + Encode<()> + Send + Sync + 'static> Shared<T> {
    /// For a value that was made and not decoded: an equal one that this thread has met lately, else this one.
    pub fn interned(self) -> Self {
        let encoded = codec::encode(&self);
        RECENT.with_borrow_mut(|recent| recent.share(self, &encoded))
    }
}

/// For `#[cbor(decode_with = "..")]` on text or bytes that records which otherwise differ mostly agree in.
pub(crate) fn decode_common<'a, C, T>(decoder: &mut Decoder<'a>, context: &mut C) -> Result<T, DecodeError>
where
    T: Eq + Clone + Decode<'a, C> + Send + Sync + 'static,
{
    Shared::<T>::decode(decoder, context).map(|shared| Arc::unwrap_or_clone(shared.0))
}

/// For `#[cbor(decode_with = "..")]` on a value that equals no other, though its parts may.
#[inline(never)]
pub fn decode_unique<'a, C, T: Eq + Decode<'a, C>>(
    decoder: &mut Decoder<'a>,
    context: &mut C,
) -> Result<Shared<T>, DecodeError> {
    T::decode(decoder, context).map(Shared::new)
}

impl<T: Eq> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Shared::new(value)
    }
}

impl<T: Eq> Deref for Shared<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Ord> PartialOrd for Shared<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Shared<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl<C, T: Eq + Encode<C>> Encode<C> for Shared<T> {
    #[inline(never)]
    fn encode<W: Write>(&self, encoder: &mut Encoder<W>, context: &mut C) -> Result<(), Error<W::Error>> {
        self.0.encode(encoder, context)
    }
}

impl<'a, C, T: Eq + Decode<'a, C> + Send + Sync + 'static> Decode<'a, C> for Shared<T> {
    #[inline(never)]
    fn decode(decoder: &mut Decoder<'a>, context: &mut C) -> Result<Self, DecodeError> {
        if IS_UNSHARED.get() {
            return decode_unique(decoder, context);
        }
        let (start, input) = (decoder.position(), decoder.input());
        let rest = input.get(start..).unwrap_or_default();
        if let Some((value, length)) = RECENT.with_borrow(|recent| recent.repeated(rest)) {
            decoder.set_position(start + length);
            return Ok(value);
        }
        let value = Shared::new(T::decode(decoder, context)?);
        Ok(RECENT.with_borrow_mut(|recent| recent.share(value, &rest[..decoder.position() - start])))
    }
}

impl Recent {
    /// No item of CBOR is the beginning of another, so input that begins with an encoding holds that value.
    fn repeated<T: Eq + Send + Sync + 'static>(&self, input: &[u8]) -> Option<(Shared<T>, usize)> {
        let (encoded, value) = self.last.get(&TypeId::of::<T>()).filter(|last| input.starts_with(&last.0))?;
        Some((Shared(value.clone()?.downcast().ok()?), encoded.len()))
    }

    fn share<T: Eq + Send + Sync + 'static>(&mut self, mut value: Shared<T>, encoded: &[u8]) -> Shared<T> {
        if encoded.len() > LARGEST_REMEMBERED {
            return value;
        }
        let slot = (FxBuildHasher.hash_one((TypeId::of::<T>(), encoded)) % RECENT_SLOTS as u64) as u16;
        let known = self.slots.get(&slot).filter(|known| known.downcast_ref::<T>() == Some(&*value));
        match known.and_then(|known| known.clone().downcast().ok()) {
            Some(known) => value = Shared(known),
            None => _ = self.slots.insert(slot, value.0.clone()),
        }
        let last = self.last.entry(TypeId::of::<T>()).or_default();
        encoded.clone_into(&mut last.0);
        last.1 = Some(value.0.clone());
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::{decode, decode_unshared, encode};

    #[test]
    fn equal_encodings_decode_to_one_allocation_until_one_is_edited() {
        let bytes = encode(&Shared::new(vec![1u32, 2, 3]));
        let first: Shared<Vec<u32>> = decode(&bytes).unwrap();
        let mut second: Shared<Vec<u32>> = decode(&bytes).unwrap();
        assert!(Arc::ptr_eq(&first.0, &second.0));
        assert_eq!(*Shared::new(vec![1u32, 2]).interned(), [1, 2]);
        assert!(Arc::ptr_eq(&first.0, &decode::<Shared<_>>(&bytes).unwrap().0));
        assert!(Arc::ptr_eq(&first.0, &Shared::new(vec![1u32, 2, 3]).interned().0));
        assert!(!Arc::ptr_eq(&first.0, &decode_unshared::<Shared<_>>(&bytes).unwrap().0));
        second.edit().push(4);
        assert_eq!(*first, [1, 2, 3]);
        assert_eq!(*decode::<Shared<Vec<u64>>>(&bytes).unwrap(), [1, 2, 3]);
    }
}
