//! The TLS and TCP settings of both ends.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};
use rcgen::KeyPair;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, ServerConfig, SignatureScheme,
    WantsVerifier,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// From the first packet to the end of the greeting.
pub(crate) const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);

/// A host's key, its certificate, and the certificate of the authority that signed it.
pub(crate) struct Credentials {
    pub authority: CertificateDer<'static>,
    pub certificate: CertificateDer<'static>,
    pub key: KeyPair,
}

impl Credentials {
    /// Lets in peers without a certificate, which can only enrol.
    pub fn acceptor(self) -> Result<TlsAcceptor, Error> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, provider()).allow_unauthenticated();
        let verifier = verifier.build().map_err(|error| Error::General(error.to_string()))?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![self.certificate], PrivateKeyDer::from(self.key))?;
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }

    pub fn connector(self) -> Result<TlsConnector, Error> {
        let mut config = (client()?.with_root_certificates(self.roots()?))
            .with_client_auth_cert(vec![self.certificate], PrivateKeyDer::from(self.key))?;
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config).into())
    }

    fn roots(&self) -> Result<Arc<RootCertStore>, Error> {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.clone())?;
        Ok(Arc::new(roots))
    }
}

/// For a host that knows no authority yet, and so learns who answers from the proof of the cluster key.
pub(crate) fn enrolling_connector() -> Result<TlsConnector, Error> {
    let config = client()?.dangerous().with_custom_certificate_verifier(Arc::new(AnyIssuer)).with_no_client_auth();
    Ok(Arc::new(config).into())
}

/// Sends small messages at once, and notices within about a minute that the peer's machine is gone.
pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    setsockopt(stream, sockopt::KeepAlive, &true)?;
    setsockopt(stream, sockopt::TcpKeepIdle, &30)?;
    setsockopt(stream, sockopt::TcpKeepInterval, &10)?;
    Ok(setsockopt(stream, sockopt::TcpKeepCount, &3)?)
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, Error> {
    ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13])
}

#[derive(Debug)]
struct AnyIssuer;

impl ServerCertVerifier for AnyIssuer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = provider().signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }
}
