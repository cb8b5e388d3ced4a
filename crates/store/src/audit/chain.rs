//! Appending to the chain, trimming it, and checking it.

use std::{fmt, str::FromStr};

use aws_lc_rs::hmac;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as, query_scalar};

use super::Record;
use crate::{Error, ROWS_PER_INSERT, Result, Store, placeholders};

/// A position in the chain, written `<id>:<mac>`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub id: i64,
    pub mac: String,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.id, self.mac)
    }
}

impl FromStr for Link {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let link = text
            .trim()
            .split_once(':')
            .and_then(|(id, mac)| Some(Self { id: id.parse().ok()?, mac: mac.to_lowercase() }));
        link.ok_or_else(|| format!("{text:?} is not a chain head; `audit verify` prints one like 42:9f3c..."))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Ends {
    /// The last record that retention has removed.
    trimmed: Link,
    head: Link,
    signature: String,
}

#[derive(Debug, Clone)]
pub struct Verification {
    pub records: u64,
    pub head: Link,
    /// Empty when the chain is whole.
    pub faults: Vec<String>,
}

impl Store {
    pub(crate) fn mac(&self, parts: &[&[u8]]) -> Vec<u8> {
        let mut context = hmac::Context::with_key(&self.audit_key);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        context.sign().as_ref().into()
    }

    fn link_after(&self, previous: &Link, body: &str) -> Link {
        let id = previous.id + 1;
        Link {
            id,
            mac: hex::encode(self.mac(&[b"record", &id.to_be_bytes(), previous.mac.as_bytes(), body.as_bytes()])),
        }
    }

    fn signature(&self, ends: &Ends) -> String {
        hex::encode(self.mac(&[b"ends", ends.trimmed.to_string().as_bytes(), ends.head.to_string().as_bytes()]))
    }

    fn signed(&self, ends: Ends) -> Result<String> {
        Ok(serde_json::to_string(&Ends { signature: self.signature(&ends), ..ends })?)
    }

    /// An empty chain is signed only while the store is new. Later, that would pass a wiped log off as whole.
    pub(crate) async fn begin_audit_chain(&self) -> Result<()> {
        let is_new = self.sealed("audit/begun").await?.is_none();
        let ends = if is_new { self.signed(Ends::default())? } else { serde_json::to_string(&Ends::default())? };
        query("INSERT INTO audit_ends VALUES (1, $1) ON CONFLICT DO NOTHING").bind(ends).execute(&self.pool).await?;
        self.secret_or_insert("audit/begun", || Ok(true)).await.map(drop)
    }

    /// Locks the ends. If they were tampered with, the log goes on, with a break that no later signature hides.
    async fn lock_ends(&self, connection: &mut AnyConnection) -> Result<Ends> {
        let body: Option<String> =
            query_scalar("UPDATE audit_ends SET id = id RETURNING body").fetch_all(&mut *connection).await?.pop();
        let ends: Ends = serde_json::from_str(&body.ok_or(Error::AuditUnavailable)?).unwrap_or_default();
        if ends.signature == self.signature(&ends) {
            return Ok(ends);
        }
        tracing::error!("the audit chain's signed ends were altered");
        let last = query_scalar("SELECT COALESCE(MAX(id), 0) FROM audit").fetch_one(connection).await?;
        Ok(Ends { head: Link { id: last, mac: "altered".into() }, ..Ends::default() })
    }

    async fn write_ends(&self, connection: &mut AnyConnection, ends: Ends) -> Result<()> {
        query("UPDATE audit_ends SET body = $1").bind(self.signed(ends)?).execute(connection).await?;
        Ok(())
    }

    /// Must run in a transaction.
    pub(crate) async fn append_audit(&self, connection: &mut AnyConnection, records: &[Record]) -> Result<()> {
        let mut ends = self.lock_ends(connection).await?;
        for records in records.chunks(ROWS_PER_INSERT) {
            let mut insert =
                query(AssertSqlSafe(format!("INSERT INTO audit VALUES {}", placeholders(records.len(), 8))));
            for record in records {
                let body = serde_json::to_string(record)?;
                ends.head = self.link_after(&ends.head, &body);
                insert = insert.bind(ends.head.id).bind(record.time.as_millisecond());
                insert = record
                    .columns()
                    .into_iter()
                    .fold(insert, |insert, text| insert.bind(text))
                    .bind(body)
                    .bind(ends.head.mac.clone());
            }
            insert.execute(&mut *connection).await?;
        }
        self.write_ends(connection, ends).await
    }

    /// Removes some of the records from before `cutoff`, oldest first, and returns how many. Call it until that is none.
    pub async fn trim_audit(&self, cutoff: Timestamp) -> Result<u64> {
        let mut transaction = self.pool.begin().await?;
        let mut ends = self.lock_ends(&mut transaction).await?;
        let oldest = query_as("SELECT body, mac FROM audit WHERE id > $1 ORDER BY id LIMIT 2000").bind(ends.trimmed.id);
        let oldest: Vec<(String, String)> = oldest.fetch_all(&mut *transaction).await?;
        // Only what verifies is trimmed: otherwise a forged date would have retention remove the evidence.
        for (body, mac) in oldest {
            let link = self.link_after(&ends.trimmed, &body);
            if link.mac != mac || serde_json::from_str::<Record>(&body)?.time >= cutoff {
                break;
            }
            ends.trimmed = link;
        }
        let removed =
            query("DELETE FROM audit WHERE id <= $1").bind(ends.trimmed.id).execute(&mut *transaction).await?;
        self.write_ends(&mut transaction, ends).await?;
        transaction.commit().await?;
        Ok(removed.rows_affected())
    }

    /// Walks the whole chain. `kept` is a head from an earlier run, which the chain must still pass through.
    pub async fn verify_audit(&self, kept: Option<&Link>) -> Result<Verification> {
        const MOST_FAULTS: usize = 20;
        let mut snapshot = self.pool.begin().await?;
        if self.database.is_postgres() {
            query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").execute(&mut *snapshot).await?;
        }
        let ends: Option<String> = query_scalar("SELECT body FROM audit_ends").fetch_optional(&mut *snapshot).await?;
        let ends: Ends = ends.and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default();
        let mut faults = Vec::new();
        if ends.signature != self.signature(&ends) {
            faults.push("the signed ends of the chain were altered".into());
        }

        let (mut previous, mut records, mut passed_kept) =
            (ends.trimmed.clone(), 0, kept.is_none_or(|kept| *kept == ends.trimmed));
        let mut rows = query_as("SELECT * FROM audit ORDER BY id").fetch(&mut *snapshot);
        while let Some((id, time, principal, cluster, action, outcome, body, mac)) = rows.try_next().await? {
            let (link, body): (_, String) = (Link { id, mac }, body);
            let columns: (i64, [String; 4]) = (time, [principal, cluster, action, outcome]);
            let agrees = |record: Record| (record.time.as_millisecond(), record.columns()) == columns;
            let fault = if id > previous.id + 1 {
                Some(format!("records {} to {} were removed", previous.id + 1, id - 1))
            } else {
                let is_sound =
                    link == self.link_after(&previous, &body) && serde_json::from_str(&body).is_ok_and(agrees);
                (!is_sound).then(|| format!("record {id} was changed or moved"))
            };
            faults.extend(fault.filter(|_| faults.len() < MOST_FAULTS));
            passed_kept |= Some(&link) == kept;
            (previous, records) = (link, records + 1);
        }
        if previous != ends.head {
            faults.push(format!("the log ends at record {}, and should end at {}", previous.id, ends.head.id));
        }
        match kept.filter(|_| !passed_kept) {
            Some(kept) if kept.id < ends.trimmed.id => {
                faults.push(format!("retention has removed the kept head {}", kept.id))
            }
            Some(kept) => faults.push(format!("the chain does not pass through the kept head {}", kept.id)),
            None => {}
        }
        Ok(Verification { records, head: ends.head, faults })
    }
}
