//! What a change or a shell takes beyond being sent, when a deny closes routes to its caller or their right will end.

use jiff::Timestamp;
use keelward_kubernetes::admission;
use keelward_policy::{Origin, Verdict, routes::Seal};

use super::{
    grants::{RESULT_ACTION, WriteResult},
    requests::ResourceRequest,
};
use crate::{
    Error, Permit, Result,
    audit::{Outcome, Record, clip},
    judge::{Allowance, Judge},
    routing::Routed,
};

/// The duties that come with one request.
pub struct Duties {
    /// The seals on its caller, if their admission policies have a say in it. It must not be sent unless each of those
    /// is in force.
    pub seals: Vec<Seal>,
    /// When the last allow of it expires, if they all do. No token that it makes may last longer.
    pub right_ends_at: Option<Timestamp>,
    /// The ID of the just-in-time request that allowed it. How it ended must then be recorded.
    pub grant: Option<String>,
    record: Record,
}

impl Duties {
    pub(super) fn of(judge: &Judge, routed: &Routed, allowance: &Allowance) -> Result<Option<Box<Self>>> {
        let attributes = routed.attributes;
        if attributes.is_read() && !attributes.is_interactive() {
            return Ok(None);
        }
        let (policy, who) = (&routed.state.policy, judge.principal()?);
        let mut seals = Vec::new();
        if admission::is_judged(attributes) {
            seals = routed.seals_on(who);
        }
        let allow = allowance.verdict.and_then(Verdict::deciding).map(|allow| policy.binding(allow));
        if seals.is_empty() && allow.is_none_or(|allow| allow.expires().is_none()) {
            return Ok(None);
        }
        let grant = match allow.map(|allow| &allow.origin) {
            Some(Origin::Grant(grant)) => Some(grant.id.clone()),
            _ => None,
        };
        let right_ends_at = policy.allowed_until(&routed.request(who), judge.now);
        Ok(Some(Box::new(Self { seals, right_ends_at, grant, record: allowance.record.clone() })))
    }
}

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
