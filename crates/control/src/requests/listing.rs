//! Showing requests to a caller.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use keelward_authority::{AccessRequest, Operation, Phase, Result, Right, State, actions::Look};

use super::offers::Offer;
use crate::control::Control;

/// A request as it stands at one moment, for one caller.
#[derive(Debug, Clone)]
pub struct RequestStatus {
    /// What is on record.
    pub request: Arc<AccessRequest>,
    /// How far it has come.
    pub phase: Phase,
    /// What its AccessPolicy gives, unless that was deleted.
    pub offer: Option<Offer>,
    /// Whether the caller may approve or deny it, and has not approved it yet.
    pub can_answer: bool,
    /// Whether it is open, and the caller may end it.
    pub can_revoke: bool,
}

impl RequestStatus {
    pub(super) fn new(operation: &Operation, state: &State, request: Arc<AccessRequest>) -> Result<Self> {
        let caller = operation.principal()?;
        let now = Timestamp::now();
        Ok(Self {
            phase: request.phase(now),
            offer: Offer::find(state, &request.policy),
            can_answer: request.why_not_answerable_by(state, caller).is_none() && !request.approved_by.contains(caller),
            can_revoke: request.is_open(now) && request.is_revocable_by(operation, state),
            request,
        })
    }
}

/// The caller's own requests and those that they may act on, newest first. A reviewer sees all.
pub fn list(control: &Control, operation: &Operation) -> Result<Vec<RequestStatus>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::AccessRequests)?;

    let sees_all = operation.allows(&state, Right::ReviewAccess);
    let mut visible = Vec::new();
    for request in state.records.requests.values() {
        if sees_all || request.is_revocable_by(operation, &state) {
            visible.push(RequestStatus::new(operation, &state, request.clone())?);
        }
    }
    visible.sort_by_key(|status| Reverse(status.request.created_at));
    Ok(visible)
}
