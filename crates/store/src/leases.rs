//! Things that one holder at a time has. They share the table of notes, and their names are a stored format too.

use std::{collections::BTreeSet, slice, time::Duration};

use itertools::Itertools;
use keelward_policy::syntax::Principal;
use sqlx::{AnyPool, AssertSqlSafe, query, query_scalar};

use crate::{error::Result, sql::milliseconds, store::Store};

/// The name of a lease.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lease(String);

impl Lease {
    /// To write RBAC into all of the clusters, as a replica of an earlier release does.
    pub(crate) fn projector() -> Self {
        Self("lease/projector".into())
    }

    /// To be counted among the replicas that share the clusters.
    pub(crate) fn projector_member(replica: &str) -> Self {
        Self(format!("lease/projector-member/{replica}"))
    }

    /// To write RBAC into the clusters of one shard.
    pub(crate) fn shard(number: u32) -> Self {
        Self(format!("lease/shard/{number}"))
    }

    /// To follow the policy cluster.
    pub fn policy_follower() -> Self {
        Self("lease/policy-cluster".into())
    }

    /// To run schedules and deliveries.
    pub fn automation() -> Self {
        Self("lease/automation".into())
    }

    /// To send the audit log to its Connection.
    pub fn audit_feed() -> Self {
        Self("lease/audit-feed".into())
    }

    /// To make the first admin's token.
    pub fn first_admin() -> Self {
        Self("lease/first-admin".into())
    }

    /// To ask someone's identity provider about them.
    pub fn provider_refresh(who: &Principal) -> Self {
        Self(format!("lease/refresh/{who}"))
    }

    /// To ask identity providers about people who are idle.
    pub fn idle_checks() -> Self {
        Self("lease/idle-checks".into())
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
        Ok(self.take_leases(&self.pools.writes, slice::from_ref(lease), holder, life).await?.contains(lease))
    }

    /// Takes or renews the leases of a leader, ahead of other writes, and returns those that the holder now has.
    pub(crate) async fn hold(&self, leases: &[Lease], holder: &str, life: Duration) -> Result<BTreeSet<Lease>> {
        let _right_of_way = self.pools.take_right_of_way().await;
        self.take_leases(&self.pools.vital, leases, holder, life).await
    }

    async fn take_leases(
        &self,
        pool: &AnyPool,
        leases: &[Lease],
        holder: &str,
        life: Duration,
    ) -> Result<BTreeSet<Lease>> {
        let now = self.database.clock();
        let rows = (0..leases.len()).map(|row| format!("(${}, {now} + $1, $2)", row + 3)).join(",");
        let sql = format!(
            "INSERT INTO notes VALUES {rows}
             ON CONFLICT (name) DO UPDATE SET expires = excluded.expires, body = excluded.body
             WHERE notes.body = excluded.body OR notes.expires <= {now} RETURNING name"
        );
        let mut take = query_scalar(AssertSqlSafe(sql)).bind(milliseconds(life)).bind(serde_json::to_string(holder)?);
        // Replicas that lock rows in one order cannot deadlock.
        for lease in leases.iter().sorted() {
            take = take.bind(&lease.0);
        }
        Ok(take.fetch_all(pool).await?.into_iter().map(Lease).collect())
    }

    /// The replicas that hold a [`Lease::projector_member`].
    pub(crate) async fn projector_members(&self) -> Result<Vec<String>> {
        Ok(self.notes_under(&self.pools.vital, &Lease::projector_member("").0).await?.into_values().collect())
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
        delete.bind(&lease.0).bind(serde_json::to_string(holder)?).execute(&self.pools.writes).await?;
        Ok(())
    }

    /// Gives up all of a holder's leases but those of shards, which are safe to release only one by one.
    pub(crate) async fn release_all(&self, holder: &str) -> Result<()> {
        let delete =
            query("DELETE FROM notes WHERE name LIKE 'lease/%' AND name NOT LIKE 'lease/shard/%' AND body = $1");
        delete.bind(serde_json::to_string(holder)?).execute(&self.pools.writes).await?;
        Ok(())
    }
}
