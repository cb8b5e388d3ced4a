//! The second audit record of a request that has [`Duties`]: its refusal after all, or its result.

use jiff::Timestamp;

use super::{
    duties::Duties,
    grants::{RESULT_ACTION, WriteResult},
    requests::ResourceRequest,
};
use crate::{
    Error, Permit,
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
    ///
    /// The change has been made by now, so a failure to write this is only logged. The result then shows as unknown.
    pub async fn record_result(&self, result: &WriteResult, name: Option<&str>) {
        let Some(Duties { grant: Some(grant), record, .. }) = self.duties.as_deref() else { return };
        let record = Record {
            time: Timestamp::now(),
            action: RESULT_ACTION.into(),
            name: name.map_or_else(|| record.name.clone(), clip),
            binding: String::new(),
            reason: result.to_reason(grant),
            ..record.clone()
        };
        if let Err(error) = self.operation().write_outcome(record).await {
            tracing::warn!(%error, "cannot record how a change under a grant ended");
        }
    }
}
