//! Checking the whole chain.

use futures::TryStreamExt;
use keelward_authority::{Permit, actions::ReadAudit, audit::Record};
use sqlx::{Row, any::AnyRow, query};

use super::{columns::FilterColumns, ends::Ends, link::Link, recordings::ExpectedRecordings};
use crate::{error::Result, store::Store};

/// Once there are this many faults, those of further records are left out.
const MAX_FAULTS: usize = 20;

const SELECT_ALL: &str = "SELECT id, time, principal, cluster, action, outcome, body, mac FROM audit ORDER BY id";

/// What a walk along the whole chain found.
#[derive(Debug, Clone)]
pub struct Verification {
    /// How many records the log holds.
    pub records: u64,
    /// The newest record, as the signed ends name it. Kept elsewhere, it lets a later walk notice a rollback.
    pub head: Link,
    /// What is wrong, in words for the operator. It is empty when the chain is whole.
    pub faults: Vec<String>,
}

/// A row of the log, which is not trusted yet.
struct StoredRecord {
    link: Link,
    columns: FilterColumns,
    body: String,
    /// The body, if it can be read.
    record: Option<Record>,
}

impl StoredRecord {
    /// Reads a row of [`SELECT_ALL`].
    fn read(row: &AnyRow) -> Result<Self> {
        let columns = FilterColumns {
            time: row.try_get(1)?,
            principal: row.try_get(2)?,
            cluster: row.try_get(3)?,
            action: row.try_get(4)?,
            outcome: row.try_get(5)?,
        };
        let body: String = row.try_get(6)?;
        let record = serde_json::from_str(&body).ok();
        Ok(Self { link: Link { id: row.try_get(0)?, mac: row.try_get(7)? }, columns, body, record })
    }

    /// A changed column would hide the record from a filter, and leave its MAC alone.
    fn columns_match_body(&self) -> bool {
        self.record.as_ref().is_some_and(|record| FilterColumns::from(record) == self.columns)
    }
}

impl Store {
    /// Walks the whole chain. `kept` is a head from an earlier walk, which the chain must still pass through.
    pub async fn verify_audit(&self, _: &Permit<ReadAudit>, kept: Option<&Link>) -> Result<Verification> {
        // The ends and the records are read as of one moment, while other replicas go on writing.
        let mut snapshot = self.pools.searches.begin().await?;
        if self.database.is_postgres() {
            query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").execute(&mut *snapshot).await?;
        }
        let ends = Ends::read(&mut snapshot).await?;
        let mut faults = Vec::new();
        if !self.has_signed(&ends) {
            faults.push(String::from("the signed ends of the chain were altered"));
        }

        let mut previous = ends.trimmed.clone();
        let mut has_passed_kept = kept == Some(&previous);
        let mut records = 0;
        let mut recordings = ExpectedRecordings::default();
        let mut rows = query(SELECT_ALL).fetch(&mut *snapshot);
        while let Some(row) = rows.try_next().await? {
            let stored = StoredRecord::read(&row)?;
            if faults.len() < MAX_FAULTS
                && let Some(fault) = self.fault_of(&stored, &previous)
            {
                faults.push(fault);
            }
            if kept == Some(&stored.link) {
                has_passed_kept = true;
            }
            previous = stored.link;
            records += 1;
            if let Some(record) = stored.record {
                recordings.take_in(record);
            }
        }
        drop(rows);
        faults.extend(recordings.faults(self, &mut snapshot).await?.into_iter().take(MAX_FAULTS));

        if previous != ends.head {
            faults.push(format!("the log ends at record {}, and should end at {}", previous.id, ends.head.id));
        }
        if let Some(kept) = kept
            && !has_passed_kept
        {
            if kept.id < ends.trimmed.id {
                faults.push(format!("retention has removed the kept head {}", kept.id));
            } else {
                faults.push(format!("the chain does not pass through the kept head {}", kept.id));
            }
        }
        Ok(Verification { records, head: ends.head, faults })
    }

    /// What is wrong with a row that comes after `previous`, if anything is.
    fn fault_of(&self, stored: &StoredRecord, previous: &Link) -> Option<String> {
        let id = stored.link.id;
        if id > previous.id + 1 {
            return Some(format!("records {} to {} were removed", previous.id + 1, id - 1));
        }
        if stored.link != self.link_after(previous, &stored.body) || !stored.columns_match_body() {
            return Some(format!("record {id} was changed or moved"));
        }
        None
    }
}
