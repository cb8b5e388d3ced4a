//! What can be asked for.

use jiff::Timestamp;
use keelward_authority::{Caller, Operation, Result, SignInNeeded, State, actions::Look};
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
    /// The Scopes that constrain it, in words.
    pub within: Vec<String>,
    /// The longest that a grant lasts.
    pub max_duration: Duration,
    /// How many approvers must agree. With none, a request is active at once.
    pub approvals_needed: usize,
    /// Set if the caller must sign in again before they ask for it or approve it.
    pub sign_in_needed: Option<SignInNeeded>,
}

impl Offer {
    /// The offer of an AccessPolicy, if that exists.
    pub(super) fn find(state: &State, policy: &Key, caller: &Caller) -> Option<Self> {
        let spec = state.access_policy(policy)?;
        Some(Self {
            policy: policy.clone(),
            description: spec.description.clone(),
            role: policy.resolve(Kind::Role, &spec.role),
            scope: spec.scope.clone(),
            within: state.policy.describe_constraint(policy),
            max_duration: spec.max_duration,
            approvals_needed: spec.approvals_needed(),
            sign_in_needed: state.sign_in_needed(policy, caller, Timestamp::now()),
        })
    }
}

/// The offers that the caller is eligible for.
pub fn offers(control: &Control, operation: &Operation) -> Result<Vec<Offer>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Offers)?;

    let caller = operation.caller()?;
    let eligible_for = state.policy.offers_to(&caller.principal);
    Ok(eligible_for.into_iter().filter_map(|binding| Offer::find(&state, binding.key(), caller)).collect())
}
