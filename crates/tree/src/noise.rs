//! The Noise handshake of a link, on the same primitives as the cluster's TLS.

use aws_lc_rs::{aead, agreement, digest};
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::CryptoResolver;
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, Error, HandshakeState};

use crate::hello::Pass;

/// Both ends prove the step's key, and a key that leaks later opens no recorded traffic.
const PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
pub const TAG_BYTES: usize = 16;

pub fn handshake(pass: &Pass, calling: bool) -> Result<HandshakeState, Error> {
    let hello = pass.hello.to_bytes();
    let builder = Builder::with_resolver(PROTOCOL.parse()?, Box::new(Primitives));
    let builder = builder.prologue(&hello)?.psk(0, &pass.key.0)?;
    if calling { builder.build_initiator() } else { builder.build_responder() }
}

/// Has only what `PROTOCOL` names.
struct Primitives;

impl CryptoResolver for Primitives {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(Kernel))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn Dh>> {
        Some(Box::<X25519>::default())
    }

    fn resolve_hash(&self, _: &HashChoice) -> Option<Box<dyn Hash>> {
        Some(Box::new(Sha256(Vec::new())))
    }

    fn resolve_cipher(&self, _: &CipherChoice) -> Option<Box<dyn Cipher>> {
        Some(Box::new(AesGcm(None)))
    }
}

/// The library's own generator takes longer to seed than a whole step may.
struct Kernel;

impl Random for Kernel {
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        getrandom::fill(bytes).map_err(|_| Error::Rng)
    }
}

#[derive(Default)]
struct X25519 {
    private: [u8; 32],
    public: [u8; 32],
    key: Option<agreement::PrivateKey>,
}

impl Dh for X25519 {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        self.public.len()
    }

    fn priv_len(&self) -> usize {
        self.private.len()
    }

    fn set(&mut self, private: &[u8]) {
        self.private.copy_from_slice(private);
        self.key = agreement::PrivateKey::from_private_key(&agreement::X25519, private).ok();
        if let Some(public) = self.key.as_ref().and_then(|key| key.compute_public_key().ok()) {
            self.public.copy_from_slice(public.as_ref());
        }
    }

    fn generate(&mut self, random: &mut dyn Random) -> Result<(), Error> {
        let mut private = [0; 32];
        random.try_fill_bytes(&mut private)?;
        self.set(&private);
        Ok(())
    }

    fn pubkey(&self) -> &[u8] {
        &self.public
    }

    fn privkey(&self) -> &[u8] {
        &self.private
    }

    fn dh(&self, public: &[u8], out: &mut [u8]) -> Result<(), Error> {
        let theirs = agreement::UnparsedPublicKey::new(&agreement::X25519, &public[..self.pub_len()]);
        agreement::agree(self.key.as_ref().ok_or(Error::Dh)?, theirs, Error::Dh, |secret| {
            out[..secret.len()].copy_from_slice(secret);
            Ok(())
        })
    }
}

/// Holds its input, which is never more than a few keys.
struct Sha256(Vec<u8>);

impl Hash for Sha256 {
    fn name(&self) -> &'static str {
        "SHA256"
    }

    fn block_len(&self) -> usize {
        64
    }

    fn hash_len(&self) -> usize {
        digest::SHA256_OUTPUT_LEN
    }

    fn reset(&mut self) {
        self.0.clear();
    }

    fn input(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn result(&mut self, out: &mut [u8]) {
        out[..digest::SHA256_OUTPUT_LEN].copy_from_slice(digest::digest(&digest::SHA256, &self.0).as_ref());
    }
}

struct AesGcm(Option<aead::LessSafeKey>);

fn nonce(count: u64) -> aead::Nonce {
    let mut bytes = [0; aead::NONCE_LEN];
    bytes[4..].copy_from_slice(&count.to_be_bytes());
    aead::Nonce::assume_unique_for_key(bytes)
}

impl Cipher for AesGcm {
    fn name(&self) -> &'static str {
        "AESGCM"
    }

    fn set(&mut self, key: &[u8; 32]) {
        self.0 = aead::UnboundKey::new(&aead::AES_256_GCM, key).ok().map(aead::LessSafeKey::new);
    }

    fn encrypt(&self, count: u64, associated: &[u8], plain: &[u8], out: &mut [u8]) -> usize {
        let (body, tag) = out[..plain.len() + TAG_BYTES].split_at_mut(plain.len());
        body.copy_from_slice(plain);
        let key = self.0.as_ref().expect("Noise sets a key before it encrypts");
        let sealed = key.seal_in_place_separate_tag(nonce(count), aead::Aad::from(associated), body);
        tag.copy_from_slice(sealed.expect("a Noise message is short enough to seal").as_ref());
        plain.len() + TAG_BYTES
    }

    fn decrypt(&self, count: u64, associated: &[u8], sealed: &[u8], out: &mut [u8]) -> Result<usize, Error> {
        let (body, tag) = sealed.split_at(sealed.len().checked_sub(TAG_BYTES).ok_or(Error::Decrypt)?);
        let (key, out) = self.0.as_ref().zip(out.get_mut(..body.len())).ok_or(Error::Decrypt)?;
        key.open_separate_gather(nonce(count), aead::Aad::from(associated), body, tag, out)
            .map_err(|_| Error::Decrypt)?;
        Ok(body.len())
    }
}
