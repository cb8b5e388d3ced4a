//! Restarting a workload without the right to write it.
use keelward_policy::{Verdict, catalogue::RESTARTABLE, syntax::Principal};

use super::routed::Routed;
use crate::Right;

impl Routed<'_> {
    /// What the policy must allow for the request to be served as a restart, if it patches a workload that has one.
    pub fn right_to_restart(&self) -> Option<Right<'_>> {
        let attributes = self.attributes;
        if attributes.verb != "patch" || attributes.group != "apps" {
            return None;
        }
        let index = RESTARTABLE.iter().position(|plural| *plural == attributes.resource)?;
        Some(Right::Kubernetes(self.state.policy.catalogue().restarts()[index].restart, self.place()))
    }

    /// Whether the request is to be judged as a restart, if its body is one. It is not if writing is allowed or denied.
    pub fn may_be_restart(&self, principal: &Principal) -> bool {
        self.right_to_restart().is_some() && self.verdict(principal) == Verdict::NotGranted
    }
}
