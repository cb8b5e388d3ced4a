//! Who may open which secret.

use std::collections::HashMap;

use keelward_authority::{
    Authenticator, Permit, SecretEdit, SecretName,
    actions::{AskProvider, ChangeRelease, ProjectorWrite, RotateIssuerKey, UseConnection},
};
use keelward_policy::{
    object::{Key, Kind, SignIn},
    syntax::Name,
};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::query_as;

use crate::{
    error::{Error, Result},
    store::Store,
    vault::{cluster_key::ClusterKey, sealed::Sealed},
};

/// A key with which Keelward signs tokens. It displays as the name of its row, which is a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum SigningKey {
    /// Signs the tokens with which the API goes to the gateway.
    #[strum(to_string = "relay")]
    Relay,
    /// Signs the tokens that clusters accept directly.
    #[strum(to_string = "issuer")]
    Issuer,
}

impl Store {
    /// Keelward's own certificate authority, which `make` makes on the first start.
    pub async fn certificate_authority<T: Serialize + DeserializeOwned>(
        &mut self,
        make: impl Fn() -> Result<T>,
    ) -> Result<T> {
        self.secret_or_insert("ca", make).await
    }

    /// A signing key, which `make` makes on its first use.
    pub async fn signing_key<T: Serialize + DeserializeOwned>(
        &self,
        _: &Authenticator,
        key: SigningKey,
        make: impl Fn() -> Result<T>,
    ) -> Result<T> {
        self.secret_or_insert(&key.to_string(), make).await
    }

    /// Replaces the issuer's key with what `rotate` makes of it, and returns that. The key must exist. If another
    /// replica replaces it first, `rotate` runs again on what that one wrote.
    pub async fn rotate_issuer_key<T: Serialize + DeserializeOwned>(
        &self,
        _: &Permit<RotateIssuerKey>,
        rotate: impl Fn(T) -> Result<T>,
    ) -> Result<T> {
        let row = SigningKey::Issuer.to_string();
        loop {
            let old = self.sealed(&row).await?.ok_or_else(|| Error::Unusable("there is no key to rotate".into()))?;
            let new = rotate(self.unseal(&row, &old)?)?;
            if self.swap_sealed(&row, &old, &self.seal(&row, &new)?).await? {
                return Ok(new);
            }
        }
    }

    /// The secret with which Keelward signs people in at an identity provider.
    pub async fn client_secret(&self, _: &Authenticator, provider: &Name) -> Result<Option<String>> {
        let provider = Key::new(Kind::IdentityProvider, None, provider.clone());
        self.secret(&SecretName::Credential(provider, SignIn::SECRET_FIELD.into()).to_string()).await
    }

    /// The refresh token that the permit's person has from their provider.
    pub async fn refresh_token<T: DeserializeOwned>(&self, permit: &Permit<AskProvider>) -> Result<Option<T>> {
        self.secret(&SecretName::Person(permit.person.clone()).to_string()).await
    }

    /// Replaces that refresh token.
    pub async fn put_refresh_token(&self, permit: &Permit<AskProvider>, token: &impl Serialize) -> Result<()> {
        self.put_secret(&SecretName::Person(permit.person.clone()).to_string(), token).await
    }

    /// The credential in one field of the permit's Connection.
    pub async fn connection_credential(&self, permit: &Permit<UseConnection>, field: &str) -> Result<Option<String>> {
        self.secret(&SecretName::Credential(permit.connection.clone(), field.into()).to_string()).await
    }

    /// The password of a Helm repository, for fetching the chart of a release.
    pub async fn repository_password(&self, _: &Permit<ChangeRelease>, repository: &Name) -> Result<Option<String>> {
        self.secret(&SecretName::Repository(repository.clone()).to_string()).await
    }

    /// A cluster's credentials as they are stored. Only the [`ClusterKey`] opens them.
    pub async fn cluster_credentials(&self, _: &ClusterKey, cluster: &Name) -> Result<Option<Sealed>> {
        self.sealed(&SecretName::Cluster(cluster.clone()).to_string()).await
    }

    /// For each cluster, a short text that is different after every write of its credentials.
    pub async fn cluster_credential_marks(&self, _: &ClusterKey) -> Result<HashMap<String, String>> {
        // Sealed text begins with a key that is made anew each time.
        let select = query_as("SELECT substr(name, 9), substr(sealed, 1, 48) FROM secrets WHERE name LIKE 'cluster/%'");
        let marks: Vec<(String, String)> = select.fetch_all(&self.pools.reads).await?;
        Ok(marks.into_iter().collect())
    }

    /// Replaces the credentials of the permit's cluster. It returns false if they are no longer `old`.
    pub async fn replace_cluster_credentials(
        &self,
        permit: &Permit<ProjectorWrite>,
        old: &Sealed,
        new: &impl Serialize,
    ) -> Result<bool> {
        if !permit.replaces_credentials() {
            return Err(Error::NotCovered(format!("new credentials for {}", permit.cluster)));
        }
        let row = SecretName::Cluster(permit.cluster.clone()).to_string();
        self.swap_sealed(&row, old, &self.seal_for_gateway(&row, new).await?).await
    }

    /// A keyed digest. It shows whether a secret has changed, and nothing about its value.
    pub fn fingerprint(&self, name: &SecretName, value: &str) -> String {
        hex::encode(&self.mac(&[b"fingerprint", name.to_string().as_bytes(), value.as_bytes()])[..8])
    }

    /// Seals the secrets of a commit, each after the name of its row.
    pub(crate) async fn seal_all(&self, secrets: Vec<SecretEdit>) -> Result<Vec<(String, Option<Sealed>)>> {
        let mut rows = Vec::new();
        for SecretEdit { name, value } in secrets {
            let row = name.to_string();
            let sealed = match (name, value) {
                (SecretName::Cluster(_), Some(value)) => Some(self.seal_for_gateway(&row, &value).await?),
                (_, Some(value)) => Some(self.seal(&row, &value)?),
                (_, None) => None,
            };
            rows.push((row, sealed));
        }
        Ok(rows)
    }
}
