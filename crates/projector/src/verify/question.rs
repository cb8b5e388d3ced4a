//! One question for a cluster's authorizer.

use std::fmt;

use keelward_policy::{catalogue::Permission, syntax::Principal};

/// The verbs and resources that an operator most needs to hear of, the most alarming first.
const MOST_ALARMING: [(&str, &str); 4] =
    [("get", "secrets"), ("create", "pods/exec"), ("create", "clusterrolebindings"), ("create", "pods")];

/// Whether someone who has signed in directly may do something.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Question<'a> {
    pub who: &'a Principal,
    pub permission: Permission,
    /// `None` asks about the whole cluster.
    pub namespace: Option<&'a str>,
    /// `None` asks about every object.
    pub name: Option<String>,
}

impl Question<'_> {
    /// Its place among the examples of a finding. The lowest is shown first.
    pub fn rank(&self) -> usize {
        let asked = (self.permission.verb.as_str(), self.permission.resource.as_str());
        MOST_ALARMING.iter().position(|alarming| *alarming == asked).unwrap_or(MOST_ALARMING.len())
    }
}

/// Says what is asked for and where, and not by whom.
impl fmt::Display for Question<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.permission)?;
        if let Some(name) = &self.name {
            write!(f, " named {name:?}")?;
        }
        match self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None => f.write_str(" cluster-wide"),
        }
    }
}
