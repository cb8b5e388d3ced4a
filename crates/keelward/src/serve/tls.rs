//! The server's certificates: one from its own CA, and perhaps the operator's.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwapOption;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use keelward_api::GATEWAY_SERVER_NAME;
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

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

/// It lives in the database, so that every replica, and a restored server, is trusted alike.
#[derive(Serialize, Deserialize)]
pub struct OwnCa {
    pub certificate: String,
    key: String,
}

fn parameters(name: &str, days: i32, hosts: Vec<String>) -> Result<CertificateParams> {
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
    let [from, to] = [today - 1.day(), today + days.days()]
        .map(|date| rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8));
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name.push(DnType::CommonName, name);
    (parameters.not_before, parameters.not_after) = (from, to);
    Ok(parameters)
}

fn ca_parameters() -> Result<CertificateParams> {
    let mut parameters = parameters("Keelward CA", 20 * 365, Vec::new())?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(parameters)
}

impl OwnCa {
    pub async fn load(store: &Store) -> Result<Self> {
        let key = KeyPair::generate()?;
        let certificate = ca_parameters()?.self_signed(&key)?.pem();
        Ok(store
            .secret_or_insert("ca", || Ok(Self { certificate: certificate.clone(), key: key.serialize_pem() }))
            .await?)
    }

    fn issue(&self, hosts: &[String]) -> Result<CertifiedKey> {
        let always = ["localhost", "127.0.0.1", "::1", GATEWAY_SERVER_NAME].map(String::from);
        // Apple's systems refuse a certificate that lasts over 825 days. Each start makes a new one.
        let mut leaf = parameters("Keelward", 820, [&always, hosts].concat())?;
        (leaf.extended_key_usages, leaf.use_authority_key_identifier_extension) =
            (vec![ExtendedKeyUsagePurpose::ServerAuth], true);
        let key = KeyPair::generate()?;
        let certificate = leaf.signed_by(&key, &Issuer::new(ca_parameters()?, KeyPair::from_pem(&self.key)?))?;
        Ok(CertifiedKey::from_der(
            vec![certificate.der().clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            &default_provider(),
        )?)
    }
}

/// The operator's certificate and key.
#[derive(Clone)]
pub struct Files(pub PathBuf, pub PathBuf);

impl Files {
    fn read(&self) -> Result<CertifiedKey> {
        let read = || {
            let chain: Vec<_> = CertificateDer::pem_file_iter(&self.0)?.collect::<Result<_, _>>()?;
            ensure!(!chain.is_empty(), "there is no PEM certificate");
            Ok(CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_file(&self.1)?, &default_provider())?)
        };
        read().with_context(|| format!("cannot use {} with {}", self.0.display(), self.1.display()))
    }
}

#[derive(Debug)]
struct Certificates {
    own: Arc<CertifiedKey>,
    given: ArcSwapOption<CertifiedKey>,
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        let given = self.given.load_full().filter(|_| hello.server_name() != Some(GATEWAY_SERVER_NAME));
        Some(given.unwrap_or_else(|| self.own.clone()))
    }
}

impl Certificates {
    /// A half-written pair does not match, and the last good one stays.
    async fn reload(self: Arc<Self>, files: Files) {
        let mut was_readable = true;
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let read = files.read();
            match (&read, was_readable) {
                (Ok(new), _) => self.given.store(Some(Arc::new(new.clone()))),
                (Err(error), true) => tracing::warn!("keeping the last good certificate: {error:#}"),
                (Err(_), false) => {}
            }
            was_readable = read.is_ok();
        }
    }
}

pub fn config(ca: &OwnCa, hosts: &[String], files: Option<Files>) -> Result<Arc<ServerConfig>> {
    let given = ArcSwapOption::from_pointee(files.as_ref().map(Files::read).transpose()?);
    let certificates = Arc::new(Certificates { own: ca.issue(hosts)?.into(), given });
    if let Some(files) = files {
        tokio::spawn(certificates.clone().reload(files));
    }
    let builder =
        ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config.into())
}
