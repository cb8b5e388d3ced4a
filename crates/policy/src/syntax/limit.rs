//! How far a narrowed token falls short of its owner.
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Name;
use crate::object::Key;

/// Limits a grant, or a token, to a part of where it would hold. The default limits nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowing {
    /// If set, it holds in this cluster alone.
    pub cluster: Option<Name>,
    /// If set, it holds in Kubernetes namespaces of this name alone.
    pub namespace: Option<Name>,
}

/// Holds a principal to what one Role allows at one place. It only ever takes away: they must also have the right.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// The Role, as the policy has it at each decision. While it is missing or not Ready, nothing is allowed.
    pub role: Key,
    /// The cluster and the namespace. With either, nothing is allowed on the platform.
    pub place: Narrowing,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.role.reference())?;
        match (&self.place.namespace, &self.place.cluster) {
            (Some(namespace), Some(cluster)) => write!(f, " in namespace {namespace} of cluster {cluster}"),
            (Some(namespace), None) => write!(f, " in namespace {namespace}"),
            (None, Some(cluster)) => write!(f, " in cluster {cluster}"),
            (None, None) => Ok(()),
        }
    }
}
