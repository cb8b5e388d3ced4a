//! How each collector's last pass went, for those who may read the collector.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::policy::ReadableObject;
use keelward_policy::{
    object::{Key, Kind},
    review::Condition,
};
use keelward_store::{Folder, Note};
use serde::{Deserialize, Serialize};

use crate::automation::Automation;

/// How long a pass is remembered after the next was due.
const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);
const CONDITION: &str = "LastPassSucceeded";

/// One pass of a collector. The names of its fields are a stored format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pass {
    /// When it ended.
    pub at: Timestamp,
    /// Why it failed, or for a Canary why its check did.
    pub error: Option<String>,
}

impl Pass {
    /// The pass as one of its collector's conditions.
    pub fn into_condition(self) -> Condition {
        let (status, reason) = if self.error.is_none() { ("True", CONDITION) } else { ("False", "Failing") };
        let message = self.error.unwrap_or_default();
        Condition { name: CONDITION.into(), status: status.into(), reason: reason.into(), message }
    }
}

fn note(collector: &Key) -> Note<Pass> {
    Note::new(Folder::CollectorPass, collector)
}

/// The last pass of an object, if it is a collector that has made one.
pub async fn last_pass(automation: &Automation, object: &ReadableObject) -> Result<Option<Pass>> {
    let key = &object.object().key;
    if !matches!(key.kind, Kind::Scraper | Kind::Canary | Kind::Topology) {
        return Ok(None);
    }
    Ok(automation.store().note(&note(key)).await?)
}

pub(super) async fn record(
    automation: &Automation,
    collector: &Key,
    interval: Duration,
    error: Option<String>,
) -> Result<()> {
    let pass = Pass { at: Timestamp::now(), error };
    Ok(automation.store().put_note(&note(collector), &pass, interval + RETENTION).await?)
}

/// A later collector of the same name must not be taken to have run.
pub(super) async fn forget(automation: &Automation, collector: &Key) -> Result<()> {
    automation.store().take_note(&note(collector)).await?;
    Ok(())
}
