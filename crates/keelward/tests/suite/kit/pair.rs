//! Two replicas on one PostgreSQL, with one cluster.

use std::sync::Arc;

use keelward_lab::{Cluster, Postgres, Size};

use super::{Relay, Server, Stack, eventually};

/// Two replicas. The second reaches the database through a relay.
pub struct Pair {
    /// The first replica, and the cluster `prod`.
    pub stack: Stack,
    pub second: Server,
    pub relay: Relay,
    pub postgres: Postgres,
}

impl Pair {
    /// Returns once the replicas have settled which of them projects the cluster.
    pub fn start(size: Size) -> Self {
        let (postgres, key) = (Postgres::start(), keelward_store::vault::Keyring::generate_key());
        let url = url::Url::parse(postgres.url()).unwrap();
        let address = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap());
        let (relay, dir) = (Relay::to(&address), Arc::new(tempfile::tempdir().unwrap()));
        let replica = |url: &str| {
            Server::start_in(dir.clone(), "", &[("KEELWARD_DATABASE_URL", url), ("KEELWARD_ENCRYPTION_KEY", &key)])
        };
        let (first, second) = (replica(postgres.url()), replica(&postgres.url().replace(&address, &relay.address)));
        let holders = "SELECT count(DISTINCT body) = 2 AND count(*) = 64 FROM notes WHERE name LIKE 'lease/shard/%'";
        eventually("both have their shards", || {
            super::Run::new("psql", "--tuples-only").arg(postgres.url()).arg("-c").arg(holders).ok().trim() == "t"
        });
        Self { stack: Stack::new(first, Cluster::start(size, &[])), second, relay, postgres }
    }

    /// Makes the replica that projects the cluster the first one.
    pub fn with_the_projector_first(mut self) -> Self {
        let projected = [&self.stack.server, &self.second].map(|server| server.metric("projected_clusters"));
        assert_eq!(projected[0] + projected[1], 1.0);
        if projected[1] > 0.0 {
            std::mem::swap(&mut self.stack.server, &mut self.second);
            self.stack.admin = self.stack.server.admin();
        }
        self
    }
}
