//! What the monitor of a cluster tells its reconciler.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use keelward_fleet::Failure;
use keelward_policy::catalogue::Permission;

/// Whether Keelward can work with a cluster, and within what limit.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Connectivity {
    /// What the installed ClusterRole holds, wildcards unexpanded. It is kept through an outage.
    pub ceiling: Option<Arc<BTreeSet<Permission>>>,
    /// Why the projector cannot work.
    pub outage: Option<Failure>,
    /// Why the gateway cannot.
    pub gateway_fault: Option<Failure>,
    /// The generation of the credentials with which this was learned.
    pub generation: Option<Timestamp>,
}
