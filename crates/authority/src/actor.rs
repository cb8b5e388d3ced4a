//! The closed set of those who act.

use std::borrow::Cow;

use keelward_policy::syntax::{Name, Principal};

use crate::Caller;

/// Work that Keelward does in its own name. A job has no rights under the policy: only the rules that name it let it
/// act.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SystemJob {
    /// Writes RBAC into clusters, and renews its own tokens there.
    Projector,
    /// Admits the agents of clusters, and takes their keys.
    Agents,
    /// Copies policy objects from the policy cluster into the ledger.
    PolicyFollower,
    /// Forgets what has expired.
    Housekeeping,
    /// Sends the audit log to the Connection that the operator has named.
    AuditFeed,
    /// A command that is run with the database and its key.
    Host,
    /// Asks this identity provider again about someone.
    Provider(Name),
}

#[derive(Debug, Clone)]
pub(crate) enum Actor {
    /// The only sort of actor that has rights under the policy.
    Caller(Caller),
    /// Someone who is signing in or out. It is known who they are, and they hold no credential that counts.
    Identified(Principal),
    /// Someone whose attempt to authenticate failed.
    Unknown,
    System(SystemJob),
}

impl Actor {
    /// Whether they are known to be this principal.
    pub fn is(&self, principal: &str) -> bool {
        match self {
            Self::Caller(caller) => caller.principal.as_str() == principal,
            Self::Identified(who) => who.as_str() == principal,
            Self::Unknown | Self::System(_) => false,
        }
    }

    /// What the audit log calls them.
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::Caller(caller) => caller.principal.as_str().into(),
            Self::Identified(principal) => principal.as_str().into(),
            Self::Unknown => "".into(),
            Self::System(SystemJob::Projector) => "keelward:projector".into(),
            Self::System(SystemJob::Agents) => "keelward:agents".into(),
            Self::System(SystemJob::PolicyFollower) => "keelward:policy-cluster".into(),
            Self::System(SystemJob::Housekeeping) => "keelward:housekeeping".into(),
            Self::System(SystemJob::AuditFeed) => "keelward:audit-feed".into(),
            Self::System(SystemJob::Host) => "keelward:host".into(),
            Self::System(SystemJob::Provider(name)) => format!("keelward:provider/{name}").into(),
        }
    }
}
