//! A real S3-compatible store, run by `lab/s3.sh`.

use std::fs;

use tempfile::TempDir;

use crate::service::Service;

/// A store on loopback, with one bucket named `recordings`. Dropping it stops it and deletes its data.
pub struct Bucket {
    service: Service,
    dir: TempDir,
}

impl Bucket {
    /// Starts a new store, and waits until it is ready.
    pub fn start() -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        Self { service: Service::script("s3.sh", dir.path(), &[]), dir }
    }

    /// The `AWS_` variables that a client needs.
    pub fn variables(&self) -> Vec<(String, String)> {
        let text = fs::read_to_string(self.dir.path().join("env")).expect("the store's variables");
        text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The names of the folders directly under a prefix, as the store's own disk has them.
    pub fn folders_in(&self, prefix: &str) -> Vec<String> {
        let entries =
            fs::read_dir(self.dir.path().join("data/recordings").join(prefix)).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
    }

    /// Stops the store, and keeps its data for [`Bucket::restart`].
    pub fn stop(&mut self) {
        self.service.stop();
    }

    /// Starts the store again, with the same address and data.
    pub fn restart(&mut self) {
        self.stop();
        self.service = Service::script("s3.sh", self.dir.path(), &[]);
    }
}
