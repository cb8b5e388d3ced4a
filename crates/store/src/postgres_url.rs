//! Makes a PostgreSQL URL mean to sqlx what it means to psql, where sqlx alone would check less.

use std::env;

use url::Url;

use crate::{Error, Result};

/// Each parameter under every spelling that sqlx takes.
const MODE: &[&str] = &["sslmode", "ssl-mode"];
const ROOT_CERTIFICATE: &[&str] = &["sslrootcert", "ssl-root-cert", "ssl-ca"];
const CLIENT_CERTIFICATE: &[&str] = &["sslcert", "ssl-cert", "sslkey", "ssl-key"];
/// sqlx passes over these. They say nothing of which server to trust, so a URL that has them still connects.
const PASSED_OVER: &[&str] = &[
    "sslcertmode",
    "sslcompression",
    "sslkeylogfile",
    "sslnegotiation",
    "sslpassword",
    "sslsni",
    "ssl_max_protocol_version",
    "ssl_min_protocol_version",
];

/// libpq takes a root certificate as the wish to check against it, even under `sslmode=require`.
pub(crate) fn as_libpq_reads_it(text: &str) -> Result<String> {
    let mut url = Url::parse(text).map_err(|why| Error::Unusable(format!("the database URL is not valid: {why}")))?;
    let known = [MODE, ROOT_CERTIFICATE, CLIENT_CERTIFICATE, PASSED_OVER, &["ssl"]].concat();
    if let Some((name, _)) = url.query_pairs().find(|(name, _)| name.starts_with("ssl") && !known.contains(&&**name)) {
        return Err(Error::Unusable(format!("the database URL has the TLS parameter {name:?}, which Keelward lacks")));
    }
    // This is JDBC's way to say it.
    if url.query_pairs().any(|(name, value)| name == "ssl" && value == "true") && parameter(&url, MODE).is_none() {
        url.query_pairs_mut().append_pair("sslmode", "require");
    }
    let mode = parameter(&url, MODE).or_else(|| env::var("PGSSLMODE").ok()).unwrap_or_default().to_lowercase();
    let root = parameter(&url, ROOT_CERTIFICATE).or_else(|| env::var("PGSSLROOTCERT").ok());
    if let Some(root) = root.filter(|root| !root.is_empty()).or_else(default_root_certificate)
        && matches!(&*mode, "require" | "verify-ca" | "verify-full")
    {
        let mode = if mode == "require" { "verify-ca" } else { &mode };
        // Of two values, sqlx keeps the last.
        url.query_pairs_mut().append_pair("sslmode", mode).append_pair("sslrootcert", &root);
    }
    Ok(url.into())
}

fn parameter(url: &Url, spellings: &[&str]) -> Option<String> {
    let values = url.query_pairs().filter(|(name, _)| spellings.contains(&&**name));
    values.last().map(|(_, value)| value.into_owned())
}

fn default_root_certificate() -> Option<String> {
    let path = env::home_dir()?.join(".postgresql/root.crt");
    path.exists().then(|| path.display().to_string())
}
