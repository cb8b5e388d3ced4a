//! What a change or a shell takes beyond being sent, when a deny closes routes to its caller, their right will end, or
//! shells are recorded.

use jiff::Timestamp;
use keelward_kubernetes::admission;
use keelward_policy::{Origin, Verdict, routes::Seal};

use crate::{
    Result,
    audit::Record,
    judge::{Allowance, Judge},
    routing::Routed,
};

/// The duties that come with one request.
pub struct Duties {
    /// The seals on its caller, if their admission policies have a say in it. It must not be sent unless each of those
    /// is in force.
    pub seals: Vec<Seal>,
    /// When the last allow of it expires, if they all do, or else the narrowed token that it came with.
    /// No token that it makes may last longer.
    pub right_ends_at: Option<Timestamp>,
    /// The ID of the just-in-time request that allowed it. How it ended must then be recorded.
    pub grant: Option<String>,
    /// Whether it is a shell that must be recorded.
    pub is_recorded: bool,
    /// The record of its decision.
    pub(super) record: Record,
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
        let is_recorded = admission::is_shell(attributes) && routed.recording_policy(who).is_some();
        // A Secret can ask for a ServiceAccount's token, which would outlast a narrowed token and be free of its limit.
        let token_ends_at = match who.limit() {
            Some(_) if attributes.resource == "secrets" => Some(judge.operation.caller()?.credential.ends_at),
            _ => None,
        };
        if seals.is_empty()
            && !is_recorded
            && token_ends_at.is_none()
            && allow.is_none_or(|allow| allow.expires().is_none())
        {
            return Ok(None);
        }
        let grant = match allow.map(|allow| &allow.origin) {
            Some(Origin::Grant(grant)) => Some(grant.id.clone()),
            _ => None,
        };
        let right_ends_at =
            policy.allowed_until(&routed.request(who), judge.now).into_iter().chain(token_ends_at).min();
        Ok(Some(Box::new(Self { seals, right_ends_at, grant, is_recorded, record: allowance.record.clone() })))
    }
}
