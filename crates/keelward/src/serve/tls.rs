//! The server's certificates: one from its own CA, and perhaps the operator's.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwapOption;
use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use keelward_control::GATEWAY_SERVER_NAME;
use keelward_store::Store;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use serde::{Deserialize, Serialize};

/// How often the operator's files are read again.
const RELOAD_INTERVAL: Duration = Duration::from_secs(2);
const CA_LIFE_DAYS: i32 = 20 * 365;
/// Apple's systems refuse a certificate that lasts over 825 days. Each start makes a new one.
const CERTIFICATE_LIFE_DAYS: i32 = 820;

/// The TLS settings of the listener. The server's own certificate is good for `hosts`, as well as for this machine.
/// With `files`, the operator's certificate is served too, and is read again for as long as the process runs.
pub fn config(ca: &OwnCa, hosts: &[String], files: Option<Files>) -> Result<Arc<ServerConfig>> {
    let operators = match &files {
        Some(files) => Some(files.read()?),
        None => None,
    };
    let own = Arc::new(ca.issue(hosts)?);
    let certificates = Arc::new(Certificates { own, operators: ArcSwapOption::from_pointee(operators) });
    if let Some(files) = files {
        tokio::spawn(certificates.clone().reload_regularly(files));
    }

    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config))
}

/// The server's own certificate authority. It lives in the database, so that every replica, and a restored server, is
/// trusted alike.
#[derive(Serialize, Deserialize)]
pub struct OwnCa {
    /// What clients must trust, as PEM.
    pub certificate: String,
    /// The private key, as PEM.
    key: String,
}

impl OwnCa {
    /// Reads the CA from the store. On the first start, a new one is stored.
    pub async fn load(store: &mut Store) -> Result<Self> {
        let key = KeyPair::generate()?;
        let certificate = ca_parameters()?.self_signed(&key)?.pem();
        let new_ca = || Ok(Self { certificate: certificate.clone(), key: key.serialize_pem() });
        Ok(store.certificate_authority(new_ca).await?)
    }

    /// Makes a server certificate, with a new key.
    fn issue(&self, hosts: &[String]) -> Result<CertifiedKey> {
        let mut names = Vec::from(["localhost", "127.0.0.1", "::1", GATEWAY_SERVER_NAME].map(String::from));
        names.extend_from_slice(hosts);
        let mut parameters = certificate_parameters("Keelward", CERTIFICATE_LIFE_DAYS, names)?;
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        parameters.use_authority_key_identifier_extension = true;

        let issuer = Issuer::new(ca_parameters()?, KeyPair::from_pem(&self.key)?);
        let key = KeyPair::generate()?;
        let certificate = parameters.signed_by(&key, &issuer)?;

        let chain = vec![certificate.der().clone()];
        let private_key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        Ok(CertifiedKey::from_der(chain, private_key, &default_provider())?)
    }
}

fn ca_parameters() -> Result<CertificateParams> {
    let mut parameters = certificate_parameters("Keelward CA", CA_LIFE_DAYS, Vec::new())?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(parameters)
}

/// The certificate is valid from yesterday, so that a client whose clock is behind accepts it.
fn certificate_parameters(common_name: &str, life_days: i32, hosts: Vec<String>) -> Result<CertificateParams> {
    let start_of = |date: Date| rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8);
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();

    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.not_before = start_of(today - 1.day());
    parameters.not_after = start_of(today + life_days.days());
    Ok(parameters)
}

/// Where the operator's certificate and key are.
#[derive(Clone)]
pub struct Files {
    /// A PEM file with the certificate, and then the rest of its chain.
    pub certificate: PathBuf,
    /// A PEM file with its private key.
    pub key: PathBuf,
}

impl Files {
    fn read(&self) -> Result<CertifiedKey> {
        self.parse().with_context(|| format!("cannot use {} with {}", self.certificate.display(), self.key.display()))
    }

    fn parse(&self) -> Result<CertifiedKey> {
        let chain: Vec<_> = CertificateDer::pem_file_iter(&self.certificate)?.collect::<Result<_, _>>()?;
        ensure!(!chain.is_empty(), "there is no PEM certificate");
        let key = PrivateKeyDer::from_pem_file(&self.key)?;
        Ok(CertifiedKey::from_der(chain, key, &default_provider())?)
    }
}

/// Chooses the certificate for each handshake.
#[derive(Debug)]
struct Certificates {
    /// The one from the server's own CA.
    own: Arc<CertifiedKey>,
    /// The last good one from the operator's files, if there are any.
    operators: ArcSwapOption<CertifiedKey>,
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        // The API reaches the gateway by this name, and trusts only the server's own CA.
        if hello.server_name() == Some(GATEWAY_SERVER_NAME) {
            return Some(self.own.clone());
        }
        Some(self.operators.load_full().unwrap_or_else(|| self.own.clone()))
    }
}

impl Certificates {
    /// Follows the operator's files for ever. A half-written pair does not match, and the last good one stays.
    async fn reload_regularly(self: Arc<Self>, files: Files) {
        let mut has_warned = false;
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            match files.read() {
                Ok(certificate) => {
                    self.operators.store(Some(Arc::new(certificate)));
                    has_warned = false;
                }
                Err(error) if !has_warned => {
                    tracing::warn!("keeping the last good certificate: {error:#}");
                    has_warned = true;
                }
                Err(_) => {}
            }
        }
    }
}
