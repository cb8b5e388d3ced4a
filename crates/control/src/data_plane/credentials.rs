//! The credentials of clusters, for the fleet.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use keelward_authority::{Permit, Result, actions::ProjectorWrite};
use keelward_fleet::{CredentialStore, Credentials, StoredCredentials};
use keelward_policy::syntax::Name;
use keelward_store::{Ledger, vault::ClusterKey};

/// Opens the credentials that are sealed in the store. Their sealed text serves as their version.
pub struct SealedCredentials {
    ledger: Arc<Ledger>,
    key: ClusterKey,
}

impl SealedCredentials {
    /// Takes the key, which only a process that runs the gateway has.
    pub fn new(ledger: Arc<Ledger>, key: ClusterKey) -> Self {
        Self { ledger, key }
    }
}

#[async_trait]
impl CredentialStore for SealedCredentials {
    async fn load_unless(&self, cluster: &Name, known_version: Option<&str>) -> Result<Option<StoredCredentials>> {
        match self.ledger.store().cluster_credentials(&self.key, cluster).await? {
            Some(sealed) if Some(sealed.as_str()) != known_version => {
                let credentials = self.key.open(cluster, &sealed)?;
                Ok(Some(StoredCredentials { credentials, version: sealed.as_str().into() }))
            }
            _ => Ok(None),
        }
    }

    async fn marks(&self) -> Result<HashMap<String, String>> {
        Ok(self.ledger.store().cluster_credential_marks(&self.key).await?)
    }

    async fn replace(&self, permit: &Permit<ProjectorWrite>, old_version: &str, new: &Credentials) -> Result<()> {
        self.ledger.store().replace_cluster_credentials(permit, &old_version.to_owned().into(), new).await?;
        Ok(())
    }
}
