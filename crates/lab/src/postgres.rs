//! A real PostgreSQL, run by `lab/postgres.sh`.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::service::Service;

/// A PostgreSQL server on loopback. Dropping it stops it and deletes its data.
pub struct Postgres {
    service: Service,
    flags: &'static [&'static str],
    dir: TempDir,
}

impl Postgres {
    /// Starts a new server without TLS, and waits until it is ready.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts a new server that also offers TLS, with a certificate from [`Postgres::ca`].
    pub fn start_with_tls() -> Self {
        Self::start_with(&["--tls"])
    }

    fn start_with(flags: &'static [&'static str]) -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        let service = Service::script("postgres.sh", dir.path(), flags);
        Self { service, flags, dir }
    }

    /// The file of the certificate authority of a server that offers TLS.
    pub fn ca(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    /// A superuser's `postgres://` URL.
    pub fn url(&self) -> &str {
        &self.service.address
    }

    /// Stops the server, and keeps its data for [`Postgres::restart`].
    pub fn stop(&mut self) {
        self.service.stop();
    }

    /// Starts the server again, with the same URL and data.
    pub fn restart(&mut self) {
        self.stop();
        self.service = Service::script("postgres.sh", self.dir.path(), self.flags);
    }
}
