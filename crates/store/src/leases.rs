//! Things that one holder at a time has. They share the table of notes, and their names are a stored format too.

use std::time::Duration;

use keelward_policy::syntax::Principal;
use sqlx::query;

use crate::{
    error::Result,
    sql::{end_of, now},
    store::Store,
};

/// The name of a lease.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease(String);

impl Lease {
    /// To write RBAC into the clusters.
    pub fn projector() -> Self {
        Self("lease/projector".into())
    }

    /// To follow the policy cluster.
    pub fn policy_follower() -> Self {
        Self("lease/policy-cluster".into())
    }

    /// To run schedules and deliveries.
    pub fn automation() -> Self {
        Self("lease/automation".into())
    }

    /// To make the first admin's token.
    pub fn first_admin() -> Self {
        Self("lease/first-admin".into())
    }

    /// To ask someone's identity provider about them.
    pub fn provider_refresh(who: &Principal) -> Self {
        Self(format!("lease/refresh/{who}"))
    }

    /// To carry out a playbook run.
    pub fn run(id: &str) -> Self {
        Self(format!("lease/run/{id}"))
    }

    /// To run Helm on a release.
    pub fn helm_release(cluster: &str, namespace: &str, release: &str) -> Self {
        Self(format!("lease/helm/{cluster}/{namespace}/{release}"))
    }

    /// To be the one use of a token that works once. `digest` stands for the token.
    pub fn single_use(digest: &str) -> Self {
        Self(format!("spent/{digest}"))
    }

    /// Its whole name, which a job's token carries.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl Store {
    /// Takes or renews a lease. It returns false while another holder has it.
    pub async fn lease(&self, lease: &Lease, holder: &str, life: Duration) -> Result<bool> {
        let take = query(
            "INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET expires = $2, body = $3
             WHERE notes.body = $3 OR notes.expires <= $4",
        );
        let take = take.bind(&lease.0).bind(end_of(life)).bind(serde_json::to_string(holder)?).bind(now());
        Ok(take.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Who holds a lease, if anyone does.
    pub async fn lease_holder(&self, lease: &Lease) -> Result<Option<String>> {
        self.note_named(&lease.0).await
    }

    /// Whether the lease of this [`Lease::name`] is with this holder.
    pub async fn is_leased_to(&self, name: &str, holder: &str) -> Result<bool> {
        Ok(self.note_named::<String>(name).await?.as_deref() == Some(holder))
    }

    /// Gives a lease up, if this holder has it.
    pub async fn release(&self, lease: &Lease, holder: &str) -> Result<()> {
        let delete = query("DELETE FROM notes WHERE name = $1 AND body = $2");
        delete.bind(&lease.0).bind(serde_json::to_string(holder)?).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn release_all(&self, holder: &str) -> Result<()> {
        let delete = query("DELETE FROM notes WHERE name LIKE 'lease/%' AND body = $1");
        delete.bind(serde_json::to_string(holder)?).execute(&self.pool).await?;
        Ok(())
    }
}
