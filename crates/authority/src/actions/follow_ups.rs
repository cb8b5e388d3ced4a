//! The second audit record of a request that has [`Duties`]: its refusal after all, or its result.

use jiff::Timestamp;

use super::{
    ManageNamespace,
    duties::Duties,
    grants::{RESULT_ACTION, WriteResult},
    requests::ResourceRequest,
};
use crate::{
    Error, Operation, Permit,
    audit::{Outcome, Record, clip},
};

impl Permit<ResourceRequest> {
    /// Records that one of its duties has refused the request after all, and returns that refusal.
    pub fn refuse_after_all(&self, why: String) -> Error {
        let Some(duties) = &self.duties else { return Error::internal("a request with no duties was refused by one") };
        let deny = duties.seals.iter().map(|seal| &seal.deny).find(|deny| why.contains(&format!("{deny},")));
        let binding = deny.map(|deny| deny.reference().to_string()).unwrap_or_default();
        let record = Record { outcome: Outcome::Refused, time: Timestamp::now(), binding, ..duties.record.clone() };
        self.operation().record_error(record, Error::Refused(why))
    }

    /// Records how a request under a grant ended. `name` is that of an object that it has created.
    pub async fn record_result(&self, result: &WriteResult, name: Option<&str>) {
        if let Some(duties) = &self.duties {
            duties.record_result(self.operation(), result, name).await;
        }
    }
}

impl Permit<ManageNamespace> {
    /// Records how the change ended, if a grant allowed it.
    pub async fn record_result(&self, result: &WriteResult) {
        if let Some(duties) = &self.duties {
            duties.record_result(self.operation(), result, None).await;
        }
    }
}

impl Duties {
    /// The change has been made by now, so a failure to write this is only logged. The result then shows as unknown.
    async fn record_result(&self, operation: &Operation, result: &WriteResult, name: Option<&str>) {
        let Self { grant: Some(grant), record, .. } = self else { return };
        let record = Record {
            time: Timestamp::now(),
            action: RESULT_ACTION.into(),
            name: name.map_or_else(|| record.name.clone(), clip),
            binding: String::new(),
            reason: result.to_reason(grant),
            ..record.clone()
        };
        if let Err(error) = operation.write_outcome(record).await {
            tracing::warn!(%error, "cannot record how a change under a grant ended");
        }
    }
}
