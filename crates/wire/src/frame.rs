//! Messages on a byte stream: a little-endian 32-bit length, then that much CBOR.

use std::io::{self, Read, Write};

use drover_model::{codec, limits};
use minicbor::{Decode, Encode};

pub const HEADER_BYTES: usize = 4;

/// Appends the message, with its header.
pub fn push<T: Encode<()>>(buffer: &mut Vec<u8>, message: &T) {
    let start = buffer.len();
    buffer.extend([0; HEADER_BYTES]);
    codec::encode_into(message, buffer);
    let length = u32::try_from(buffer.len() - start - HEADER_BYTES).unwrap_or(u32::MAX);
    buffer[start..start + HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
}

/// The length that a header announces, if it is within the limit.
pub fn length(header: [u8; HEADER_BYTES]) -> io::Result<usize> {
    within_limit(u32::from_le_bytes(header) as usize)
}

pub fn within_limit(length: usize) -> io::Result<usize> {
    match length {
        ..=limits::MESSAGE_BYTES => Ok(length),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("a message of {length} bytes is over the limit of {} bytes", limits::MESSAGE_BYTES),
        )),
    }
}

pub fn decode<T: for<'a> Decode<'a, ()>>(body: &[u8]) -> io::Result<T> {
    codec::decode(body)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, format!("unreadable message: {error}")))
}

pub fn write<T: Encode<()>>(stream: &mut impl Write, message: &T) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(4096);
    push(&mut buffer, message);
    stream.write_all(&buffer)
}

pub fn read<T: for<'a> Decode<'a, ()>>(stream: &mut impl Read) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    stream.read_exact(&mut header)?;
    let mut body = vec![0; length(header)?];
    stream.read_exact(&mut body)?;
    decode(&body)
}
