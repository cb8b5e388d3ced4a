//! Showing requests to a caller.
use std::{cmp::Reverse, time::Duration};

use keelward_authority::{
    Operation, Phase, Result, Right, Topic,
    actions::{Look, ReadGrantUse},
};
use tokio::time::timeout;

use super::status::RequestStatus;
use crate::control::Control;

/// Short enough for any proxy on the way, and long enough that a day's wait adds little to the audit log.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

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

/// One request, for someone who may see it. With `wait`, a pending one is returned when somebody answers it, or after
/// a while.
pub async fn find(control: &Control, operation: &Operation, id: &str, wait: bool) -> Result<RequestStatus> {
    let authority = control.authority();
    // Subscribing comes first, or an answer that is given in between would be missed.
    let mut changes = authority.changes(Topic::Revisions);
    let read = || {
        let state = authority.state()?;
        RequestStatus::new(operation, &state, ReadGrantUse::permit(operation, &state, id)?.request.clone())
    };
    let first = read()?;
    if !wait || first.phase != Phase::Pending {
        return Ok(first);
    }
    let answered = async {
        while authority.last_known().records.requests.get(id) == Some(&first.request) {
            let _ = changes.changed().await;
        }
    };
    match timeout(LONGEST_WAIT, answered).await {
        Ok(()) => read(),
        Err(_) => Ok(first),
    }
}
