use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{SetupError, reload::Reloading};

const VERSIONS: &str = "aws-lc has the default TLS versions";

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// One process's TLS files, all PEM. New connections use what the files hold at the time.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// The authorities that peers' certificates are checked against, in place of the system's.
    pub ca: Option<PathBuf>,
    /// This process's certificate chain. With it a server speaks TLS, and a client can answer for mutual TLS.
    pub cert: Option<PathBuf>,
    /// The key of `cert`.
    pub key: Option<PathBuf>,
    /// Whether a server takes only clients with a certificate from `ca`.
    pub mutual: bool,
}

/// The server's side of TLS.
#[derive(Clone)]
pub struct ServerTls(Arc<Reloading<TlsAcceptor>>);

impl ServerTls {
    /// An acceptor with the current certificate.
    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.get()
    }
}

impl Tls {
    /// The server's side, offering the ALPN `protocols`; `None` when there is no certificate.
    pub fn server(&self, protocols: &'static [&'static str]) -> Result<Option<ServerTls>, SetupError> {
        if self.mutual && (self.cert.is_none() || self.ca.is_none()) {
            return Err(SetupError("mutual TLS needs --tls-cert, --tls-key and --tls-ca".into()));
        }
        if self.identity()?.is_none() {
            return Ok(None);
        }
        let tls = self.clone();
        Ok(Some(ServerTls(Arc::new(Reloading::new(self.files(), move || tls.acceptor(protocols))?))))
    }

    pub(crate) fn client(&self) -> Result<Reloading<TlsConnector>, SetupError> {
        let tls = self.clone();
        Reloading::new(self.files(), move || tls.connector())
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.ca, &self.cert, &self.key].into_iter().flatten().cloned().collect()
    }

    fn acceptor(&self, protocols: &[&str]) -> Result<TlsAcceptor, SetupError> {
        let verifier = if self.mutual {
            WebPkiClientVerifier::builder_with_provider(self.roots()?.into(), provider())
                .build()
                .map_err(|error| SetupError(error.to_string()))?
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let (chain, key) = self.identity()?.expect("checked by `server`");
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect(VERSIONS)
            .with_client_cert_verifier(verifier);
        let mut config = builder.with_single_cert(chain, key).map_err(mismatch)?;
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        Ok(Arc::new(config).into())
    }

    fn connector(&self) -> Result<TlsConnector, SetupError> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect(VERSIONS)
            .with_root_certificates(self.roots()?);
        let mut config = match self.identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(mismatch)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }

    fn roots(&self) -> Result<RootCertStore, SetupError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(file) => certificates(file)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(roots)
    }

    fn identity(&self) -> Result<Option<Identity>, SetupError> {
        match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => {
                let private = PrivateKeyDer::from_pem_file(key).map_err(|error| SetupError::in_file(key, error))?;
                Ok(Some((certificates(cert)?, private)))
            }
            (None, None) => Ok(None),
            _ => Err(SetupError("--tls-cert and --tls-key go together; one of them is missing".into())),
        }
    }
}

/// Named outright, because a program that links the SDK may bring a second provider.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, SetupError> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read.map_err(|error| SetupError::in_file(file, error))? {
        none if none.is_empty() => Err(SetupError::in_file(file, "holds no PEM certificate")),
        certificates => Ok(certificates),
    }
}

fn mismatch(error: rustls::Error) -> SetupError {
    SetupError(format!("--tls-cert and --tls-key cannot be used together: {error}"))
}
