//! What can be asked for.

use keelward_authority::{Operation, Result, State, actions::Look};
use keelward_policy::{
    object::{Key, Kind},
    syntax::{Duration, ScopePath},
};

use crate::control::Control;

/// What one AccessPolicy gives, and on what terms.
#[derive(Debug, Clone)]
pub struct Offer {
    /// The AccessPolicy.
    pub policy: Key,
    /// What the access is for, in its author's words.
    pub description: Option<String>,
    /// The Role that a grant gives.
    pub role: Key,
    /// Where a grant applies.
    pub scope: ScopePath,
    /// The longest that a grant lasts.
    pub max_duration: Duration,
    /// How many approvers must agree. With none, a request is active at once.
    pub approvals_needed: usize,
}

impl Offer {
    /// The offer of an AccessPolicy, if that exists.
    pub(super) fn find(state: &State, policy: &Key) -> Option<Self> {
        let spec = state.access_policy(policy)?;
        Some(Self {
            policy: policy.clone(),
            description: spec.description.clone(),
            role: policy.resolve(Kind::Role, &spec.role),
            scope: spec.scope.clone(),
            max_duration: spec.max_duration,
            approvals_needed: spec.approvals_needed(),
        })
    }
}

/// The offers that the caller is eligible for.
pub fn offers(control: &Control, operation: &Operation) -> Result<Vec<Offer>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Offers)?;

    let eligible_for = state.policy.offers_to(operation.principal()?);
    Ok(eligible_for.into_iter().filter_map(|binding| Offer::find(&state, binding.key())).collect())
}
