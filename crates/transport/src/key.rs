//! The secret that all of a cluster's hosts hold, and the proof of holding it.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::hmac;

const SHORTEST: usize = 32;
const LONGEST: usize = 64 << 10;

#[derive(Clone)]
pub struct ClusterKey(hmac::Key);

/// Each side proves something else, so that neither can hand the other's proof back.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    Host = 0,
    Controller = 1,
}

/// What the two ends of one TLS session, and nobody else, can derive.
pub(crate) type Session = [u8; 32];

impl ClusterKey {
    /// Reads `slurm.key` beside the config file, else `munge.key` beside it or in `/etc/munge`.
    pub fn find(conf: &Path) -> io::Result<ClusterKey> {
        let path = ClusterKey::path(conf).ok_or_else(|| missing(&places(conf)))?;
        File::open(&path)
            .and_then(ClusterKey::read)
            .map_err(|error| io::Error::other(format!("cannot use the cluster key {}: {error}", path.display())))
    }

    /// The file that [`ClusterKey::find`] reads.
    pub fn path(conf: &Path) -> Option<PathBuf> {
        places(conf).into_iter().find(|path| !matches!(path.try_exists(), Ok(false)))
    }

    pub fn new(secret: &[u8]) -> io::Result<ClusterKey> {
        if !(SHORTEST..=LONGEST).contains(&secret.len()) {
            return Err(io::Error::other(format!("it must hold from {SHORTEST} to {LONGEST} random bytes")));
        }
        Ok(ClusterKey(hmac::Key::new(hmac::HMAC_SHA256, secret)))
    }

    fn read(file: File) -> io::Result<ClusterKey> {
        let mode = file.metadata()?.permissions().mode() & 0o777;
        if mode & 0o007 != 0 {
            return Err(io::Error::other(format!("its mode {mode:03o} opens it to every user; chmod it to 600")));
        }
        let mut secret = Vec::new();
        file.take(LONGEST as u64 + 1).read_to_end(&mut secret)?;
        ClusterKey::new(&secret)
    }

    /// The key of a batch step, which its node and the controller each work out, so that none is stored or sent. `run`
    /// names one run of one job, for all time.
    pub fn for_batch_step(&self, run: &[u8]) -> [u8; 32] {
        let mut key = [0; 32];
        key.copy_from_slice(hmac::sign(&self.0, &[b"drover batch step".as_slice(), run].concat()).as_ref());
        key
    }

    pub(crate) fn prove(&self, side: Side, session: &Session) -> Vec<u8> {
        hmac::sign(&self.0, &statement(side, session)).as_ref().to_vec()
    }

    pub(crate) fn is_proved(&self, side: Side, session: &Session, proof: &[u8]) -> bool {
        hmac::verify(&self.0, &statement(side, session), proof).is_ok()
    }
}

fn statement(side: Side, session: &Session) -> Vec<u8> {
    [b"drover enrolment".as_slice(), &[side as u8], session].concat()
}

fn places(conf: &Path) -> [PathBuf; 3] {
    [conf.with_file_name("slurm.key"), conf.with_file_name("munge.key"), "/etc/munge/munge.key".into()]
}

fn missing([wanted, munge, system]: &[PathBuf; 3]) -> io::Error {
    let (wanted, munge, system) = (wanted.display(), munge.display(), system.display());
    io::Error::other(format!(
        "no cluster key at {wanted}, {munge} or {system}; make one with `(umask 077; head -c 1024 /dev/urandom \
         >{wanted})` and copy it to every host"
    ))
}
