//! What a finished draft hands to the ledger.

use std::{fmt, sync::Arc};

use keelward_policy::{
    object::Key,
    syntax::{Name, Principal},
};
use serde_json::Value;

use crate::{Edit, State, audit::Record};

/// What becomes durable together.
pub struct Commit {
    /// The state that it leads to.
    pub next: Arc<State>,
    /// Who made it.
    pub author: String,
    /// What it does to the written policy, for the history. It is empty for any other change.
    pub summary: String,
    /// The records that change.
    pub edits: Vec<Edit>,
    /// The secrets that change.
    pub secrets: Vec<SecretEdit>,
    /// The decisions that allowed it.
    pub audit: Vec<Record>,
}

/// A secret to seal, or to delete.
pub struct SecretEdit {
    /// Which secret it is.
    pub name: SecretName,
    /// Its value in the clear, or `None` to delete it.
    pub value: Option<Value>,
}

/// A secret that belongs to a record of the ledger. It displays as the name of its row, which is a stored format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretName {
    /// The credential in this field of a policy object.
    Credential(Key, String),
    /// The password of a Helm repository.
    Repository(Name),
    /// The refresh token that a person's provider gave.
    Person(Principal),
    /// A cluster's credentials, which only a process that runs the gateway can open.
    Cluster(Name),
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential(object, field) => write!(f, "object/{object}/{field}"),
            Self::Repository(name) => write!(f, "repository/{name}"),
            Self::Person(who) => write!(f, "person/{who}"),
            Self::Cluster(name) => write!(f, "cluster/{name}"),
        }
    }
}
