//! Logging what peers do wrong: with a guess at what they are, and at a bounded rate.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(30);
const LINES_PER_PEER: u32 = 10;
const PEERS: usize = 32;

/// Logs a few lines a window for each peer, so that a noisy one neither fills the log nor hides the others.
pub struct Complaints<Peer>(Mutex<Window<Peer>>);

struct Window<Peer> {
    began: Instant,
    lines: BTreeMap<Peer, u32>,
    left_out: u64,
}

impl<Peer> Default for Complaints<Peer> {
    fn default() -> Self {
        Complaints(Mutex::new(Window { began: Instant::now(), lines: BTreeMap::new(), left_out: 0 }))
    }
}

impl<Peer: Ord> Complaints<Peer> {
    pub fn log(&self, peer: Peer, complaint: fmt::Arguments) {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).admit(peer, Instant::now()) {
            Some(0) => tracing::warn!("{complaint}"),
            Some(left_out) => tracing::warn!("{complaint} ({left_out} earlier complaints were left out of the log)"),
            None => {}
        }
    }
}

impl<Peer: Ord> Window<Peer> {
    /// If a line may be logged, how many were left out since the last one.
    fn admit(&mut self, peer: Peer, now: Instant) -> Option<u64> {
        if now - self.began >= WINDOW {
            self.began = now;
            self.lines.clear();
        }
        if self.lines.get(&peer).map_or(self.lines.len() >= PEERS, |&lines| lines >= LINES_PER_PEER) {
            self.left_out += 1;
            return None;
        }
        *self.lines.entry(peer).or_default() += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}

/// What a connection that starts with these bytes seems to speak, with the bytes themselves.
pub fn guess_protocol(start: &[u8]) -> String {
    const HTTP: [&str; 8] = ["GET ", "POST ", "PUT ", "HEAD ", "DELETE ", "OPTIONS ", "CONNECT ", "PRI * "];
    let start = &start[..start.len().min(48)];
    let guess = match start {
        _ if HTTP.iter().any(|method| start.starts_with(method.as_bytes())) => "HTTP".to_owned(),
        _ if start.starts_with(b"SSH-") => "SSH".to_owned(),
        _ if start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) => "plain text".to_owned(),
        [0x16, 3, ..] => "TLS".to_owned(),
        // A big-endian length, then a version whose high byte counts releases.
        [0, _, _, _, 30..=60, 0, ..] => "Slurm's own RPC, from a Slurm command or daemon to be replaced".to_owned(),
        &[a, b, c, d, ..] => format!("binary data, perhaps a length of {}", u32::from_be_bytes([a, b, c, d])),
        _ => "binary data".to_owned(),
    };
    format!("{guess} (\"{}\")", start.escape_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noisy_peer_hides_no_other_and_is_heard_again_later() {
        let now = Instant::now();
        let mut window = Window { began: now, lines: BTreeMap::new(), left_out: 0 };
        assert_eq!((0..300).filter_map(|_| window.admit("noisy", now)).count(), 10);
        assert_eq!(window.admit("other", now), Some(290));
        assert_eq!(window.admit("noisy", now + WINDOW), Some(0));
    }

    #[test]
    fn guesses_name_the_protocol_and_escape_the_bytes() {
        assert_eq!(guess_protocol(b"gnet\r\n"), r#"plain text ("gnet\r\n")"#);
        assert!(guess_protocol(b"GET / HTTP/1.1").starts_with("HTTP"));
        assert!(guess_protocol(b"\0\0\0\xc8\x2d\0\0\0").starts_with("Slurm's own RPC"));
        assert!(guess_protocol(b"\x7f\xff\xff\xf0\x1b").ends_with(r#"2147483632 ("\x7f\xff\xff\xf0\x1b")"#));
    }
}
