//! What a narrowed token may do beside what the engine allows it.
//!
//! The engine judges its limit in every decision. But some rules are outside the catalogue, and are open to anyone for
//! their own affairs, such as making a token or asking for access. By those, a narrowed token could get more.
use keelward_policy::syntax::Principal;

use crate::routing::Routed;

/// The rules outside the catalogue that a narrowed token passes. Each shows only what the engine then allows it, or what
/// any client needs. A list of what may pass, not of what may not: a rule that is added tomorrow is not on it.
const OPEN_RULES: [&str; 19] = [
    "access/check",
    "api/applyManifest",
    "api/discovery",
    "api/ownNamespaces",
    "catalogue/list",
    "catalogue/read",
    "cluster/enforcement",
    "cluster/list",
    "gateway/discovery",
    "gateway/ownNamespaces",
    "gateway/selfReview",
    "gateway/tryNamespace",
    "helm/jobs/read",
    "helm/repositories/list",
    "me/read",
    "person/list",
    "policy/apply",
    "policy/list",
    "run/list",
];

/// Why a rule outside the catalogue is closed to the principal, if it is.
pub(crate) fn why_closed_to(principal: &Principal, rule: &str) -> Option<String> {
    if OPEN_RULES.contains(&rule) {
        return None;
    }
    Some(format!("this token is narrowed to {}, and no narrowed token can be used for {rule}", principal.limit()?))
}

impl Routed<'_> {
    /// Why the request is refused to a narrowed token although its Role has the action, if it is.
    pub fn escape_from_limit(&self, principal: &Principal) -> Option<String> {
        let limit = principal.limit()?;
        let what = if self.attributes.resource == "serviceaccounts/token" {
            "make a ServiceAccount's token"
        } else if self.attributes.writes_rbac() && !self.may_administer(principal) {
            "write RBAC: the cluster would let it hand on all that its owner holds"
        } else {
            return None;
        };
        Some(format!("this token is narrowed to {limit}, so it cannot {what}"))
    }
}
