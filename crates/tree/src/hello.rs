//! The first bytes on a node's port, which tell its agent the step that the caller wants.

use std::time::Duration;

use drover_model::parallel::StepKey;
use drover_model::{RunId, StepId, codec};
pub use drover_wire::interactive::Address;
use minicbor::{Decode, Encode};

/// Its last byte counts the versions of the protocol.
pub const MAGIC: &[u8] = b"\xd7drover\x01";
pub const BYTES: usize = 32;
/// How long a caller waits for the step's ticket, and a ticket for its caller. One node's prolog may be that much slower.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// What starts the answer to a hello.
pub(crate) const WELCOME: u8 = 0;
pub(crate) const REFUSAL: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Hello {
    #[n(0)]
    pub run: RunId,
    #[n(1)]
    pub step: StepId,
}

/// A step, and the secret that opens it.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Pass {
    #[n(0)]
    pub hello: Hello,
    #[n(1)]
    pub key: StepKey,
}

impl Hello {
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        codec::encode_into(&self, &mut bytes);
        bytes.resize(BYTES, 0);
        bytes
    }

    pub fn parse(bytes: &[u8]) -> Option<Hello> {
        codec::decode(bytes.strip_prefix(MAGIC)?).ok()
    }
}

/// The answer that turns a caller away.
pub fn refusal(cause: &str) -> Vec<u8> {
    let cause = &cause.as_bytes()[..cause.len().min(1000)];
    [&(cause.len() as u16 + 1).to_be_bytes()[..], &[REFUSAL], cause].concat()
}

#[cfg(test)]
mod tests {
    use drover_model::JobId;

    use super::*;

    #[test]
    fn the_largest_ids_fit() {
        let hello = Hello { run: RunId { job: JobId(u32::MAX), attempt: u32::MAX }, step: StepId::Numbered(u32::MAX) };
        assert_eq!(Hello::parse(&hello.to_bytes()), Some(hello));
        assert_eq!(Hello::parse(b"GET / HTTP/1.1"), None);
    }
}
