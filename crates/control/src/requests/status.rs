//! A request as one caller is shown it.
use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{AccessRequest, Cluster, Operation, Phase, Result, State};
use keelward_policy::review::Approvers;

use super::offers::Offer;

/// A request as it stands at one moment, for one caller.
#[derive(Debug, Clone)]
pub struct RequestStatus {
    /// What is on record.
    pub request: Arc<AccessRequest>,
    /// The revision that this is as of.
    pub revision: i64,
    /// How far it has come.
    pub phase: Phase,
    /// What its AccessPolicy gives, unless that was deleted.
    pub offer: Option<Offer>,
    /// While it is pending, who can still approve it. A team or a wildcard stands for those who have not signed in.
    pub approvers: Vec<String>,
    /// What its requester and its approvers should know, such as that a deny will take some of it away.
    pub warnings: Vec<String>,
    /// Whether the caller may approve or deny it, and has not approved it yet.
    pub can_answer: bool,
    /// Whether it is open, and the caller may end it.
    pub can_revoke: bool,
    /// Whether it is the caller's own grant, and is active.
    pub can_extend: bool,
}

impl RequestStatus {
    pub(super) fn new(operation: &Operation, state: &State, request: Arc<AccessRequest>) -> Result<Self> {
        let caller = operation.caller()?;
        let who = &caller.principal;
        let now = Timestamp::now();
        let mut status = Self {
            revision: state.revision,
            phase: request.phase(now),
            offer: Offer::find(state, &request.policy, caller),
            approvers: Vec::new(),
            warnings: Vec::new(),
            can_answer: request.why_not_answerable_by(state, who).is_none() && !request.approved_by.contains(who),
            can_revoke: request.is_open(now) && request.is_revocable_by(operation, state),
            can_extend: request.phase(now) == Phase::Active && request.requester == *who,
            request: request.clone(),
        };
        if request.is_open(now) {
            let cluster = request.narrowing.cluster.as_ref().and_then(|name| state.cluster(name)).map(Cluster::id);
            status.warnings = state.policy.denies_blunting(&request.policy, &request.requester, cluster, now);
        }
        if status.phase == Phase::Pending {
            status.add_approvers(state);
        }
        Ok(status)
    }

    fn add_approvers(&mut self, state: &State) {
        let request = &self.request;
        let Approvers { known, open_ended } = state.policy.approvers(&request.policy, &request.requester);
        let needed = self.offer.as_ref().map_or(0, |offer| offer.approvals_needed);
        if known.len() < needed {
            self.warnings.push(match open_ended.as_slice() {
                [] => "too few of its approvers are left for it to be approved".to_owned(),
                teams => {
                    format!("too few of those who have signed in are in {} for it to be approved", teams.join(" or "))
                }
            });
        }
        let yet_to_approve = known.iter().filter(|who| !request.approved_by.contains(who));
        self.approvers = yet_to_approve.map(ToString::to_string).chain(open_ended).collect();
    }
}
