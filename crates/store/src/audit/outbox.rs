//! Where the records of a commit to the ledger wait, durably, for their place in the chain.
//!
//! Writers of the chain take turns at one row. A commit that joined them would wait behind every read that is being
//! recorded, and a lock must not.

use jiff::Timestamp;
use keelward_authority::audit::Record;
use sqlx::{AnyConnection, query, query_as, query_scalar};

use crate::{error::Result, store::Store};

impl Store {
    /// Keeps a revision's records, in the transaction that commits it.
    pub(crate) async fn put_in_outbox(
        &self,
        connection: &mut AnyConnection,
        revision: i64,
        records: &[Record],
    ) -> Result<()> {
        let body = serde_json::to_string(records)?;
        let mac = self.outbox_mac(revision, &body);
        let insert = query("INSERT INTO audit_outbox VALUES ($1, $2, $3)").bind(revision).bind(body).bind(mac);
        insert.execute(connection).await?;
        Ok(())
    }

    pub(super) async fn is_outbox_empty(&self) -> Result<bool> {
        let select = query_scalar("SELECT revision FROM audit_outbox LIMIT 1");
        let any: Option<i64> = select.fetch_optional(&self.pools.reads).await?;
        Ok(any.is_none())
    }

    /// Removes every waiting record and returns them, in the order of their revisions. Whatever a holder of the audit
    /// key did not write is not signed into the chain: a record that says so stands in its place.
    pub(super) async fn take_outbox(&self, connection: &mut AnyConnection) -> Result<Vec<Record>> {
        let delete = query_as("DELETE FROM audit_outbox RETURNING revision, body, mac");
        let mut rows: Vec<(i64, String, String)> = delete.fetch_all(connection).await?;
        rows.sort_unstable();

        let mut records = Vec::new();
        for (revision, body, mac) in rows {
            if mac == self.outbox_mac(revision, &body) {
                records.extend(serde_json::from_str::<Vec<Record>>(&body)?);
            } else {
                tracing::error!(revision, "the audit records of a revision were altered");
                records.push(record_of_alteration(revision));
            }
        }
        Ok(records)
    }

    fn outbox_mac(&self, revision: i64, body: &str) -> String {
        hex::encode(self.mac(&[b"outbox", &revision.to_be_bytes(), body.as_bytes()]))
    }
}

fn record_of_alteration(revision: i64) -> Record {
    Record {
        time: Timestamp::now(),
        action: "audit/altered".into(),
        reason: format!("the records of revision {revision} were altered before they reached the chain"),
        policy_version: revision,
        ..Record::default()
    }
}
