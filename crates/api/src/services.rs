//! What the API passes requests on to.

use std::sync::Arc;

use keelward_automation::Automation;
use keelward_control::Control;
use keelward_helm::Helm;

/// The services behind the API.
#[derive(Clone)]
pub struct Services {
    /// Policy, clusters, access requests, locks, tokens and the audit log.
    pub control: Arc<Control>,
    /// Helm jobs.
    pub helm: Arc<Helm>,
    /// Playbooks, connections and the catalogue.
    pub automation: Arc<Automation>,
}
