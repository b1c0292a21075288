//! Immutable text and bytes that are cheap to clone, and the digest that names stored bytes.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use bstr::BStr;
use minicbor::encode::{Error, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};

use crate::codec::DecodeError;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<str>);

/// What need not be UTF-8: scripts, paths, arguments and environments. Displays lossily.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(Arc<[u8]>);

macro_rules! immutable {
    ($name:ident, $borrowed:ty, $owned:ty, $cbor:ident, $shown:expr) => {
        impl Deref for $name {
            type Target = $borrowed;
            fn deref(&self) -> &$borrowed {
                &self.0
            }
        }

        impl Borrow<$borrowed> for $name {
            fn borrow(&self) -> &$borrowed {
                &self.0
            }
        }

        impl From<&$borrowed> for $name {
            fn from(value: &$borrowed) -> Self {
                Self(value.into())
            }
        }

        impl From<$owned> for $name {
            fn from(value: $owned) -> Self {
                Self(value.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt($shown(&*self.0), f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt($shown(&*self.0), f)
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
