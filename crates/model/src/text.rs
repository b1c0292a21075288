//! Immutable text and bytes that are cheap to clone, and the digest that names stored bytes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use bstr::BStr;
use lean_string::LeanStr;
use minicbor::encode::{Error, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};
use triomphe::ThinArc;

use crate::codec::DecodeError;

/// Up to 16 bytes, which is most names, are held in place and need no allocation.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text(LeanStr);

/// What need not be UTF-8: scripts, paths, arguments and environments. Displays lossily.
///
/// It is one word, since each job has several and leaves most of them unset.
#[derive(Clone, PartialEq, Eq)]
pub struct Bytes(ThinArc<(), u8>);

impl Deref for Text {
    type Target = str;
    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Deref for Bytes {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.slice
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Text(text.into())
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Bytes::default() } else { Bytes(ThinArc::from_header_and_slice((), bytes)) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        static EMPTY: LazyLock<Bytes> = LazyLock::new(|| Bytes(ThinArc::from_header_and_slice((), &[])));
        EMPTY.clone()
    }
}

macro_rules! immutable {
    ($name:ident, $borrowed:ty, $owned:ty, $cbor:ident, $shown:expr) => {
        impl Borrow<$borrowed> for $name {
            fn borrow(&self) -> &$borrowed {
                self
            }
        }

        impl Hash for $name {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                (**self).hash(hasher);
            }
        }

        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                (**self).cmp(other)
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl From<$owned> for $name {
            fn from(value: $owned) -> Self {
                Self::from(&*value)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt($shown(&**self), f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt($shown(&**self), f)
            }
        }

        impl<C> Encode<C> for $name {
            fn encode<W: Write>(&self, encoder: &mut Encoder<W>, _: &mut C) -> Result<(), Error<W::Error>> {
                encoder.$cbor(self)?.ok()
            }
        }

        impl<'a, C> Decode<'a, C> for $name {
            fn decode(decoder: &mut Decoder<'a>, _: &mut C) -> Result<Self, DecodeError> {
                decoder.$cbor().map(Self::from)
            }
        }
    };
}

immutable!(Text, str, String, str, std::convert::identity);
immutable!(Bytes, [u8], Vec<u8>, bytes, BStr::new);

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        **self == *other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        **self == **other
    }
}

impl From<&str> for Bytes {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&OsStr> for Bytes {
    fn from(text: &OsStr) -> Self {
        text.as_bytes().into()
    }
}

impl AsRef<OsStr> for Bytes {
    fn as_ref(&self) -> &OsStr {
        OsStr::from_bytes(self)
    }
}

/// Names a script or an environment by its content. Cryptographic, since users share the table that it keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Digest(#[cbor(with = "minicbor::bytes")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Digest {
        Digest(blake3::hash(bytes).into())
    }
}
