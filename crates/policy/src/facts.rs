//! What decides access beside the written policy.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    object::Key,
    syntax::{Name, Principal},
};

/// The state that a running server adds to the policy's objects. The default is empty, which suits a policy that is
/// only files.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// Everyone who has signed in, with the teams that their identity provider puts them in.
    pub people: Vec<(Principal, BTreeSet<Name>)>,
    /// The principals that are refused everything, whatever is bound to them.
    pub locked: BTreeSet<Principal>,
    /// The just-in-time requests that have been approved.
    pub grants: Vec<Grant>,
    /// Those who left a team so recently that a token of theirs may still name it.
    pub departures: Vec<Departure>,
}

/// An approved just-in-time request. It acts as an allowing binding for one principal, until its time is up.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    /// The ID of the request.
    pub id: String,
    /// The AccessPolicy that was asked for, which supplies the Role and the place.
    pub policy: Key,
    /// Who has the access.
    pub holder: Principal,
    /// The part of the AccessPolicy's place that was asked for.
    pub narrowing: Narrowing,
    /// When the access ends.
    pub until: Timestamp,
}

/// Limits a grant to a part of what its AccessPolicy offers. The default limits nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowing {
    /// If set, the grant holds in this cluster alone.
    pub cluster: Option<Name>,
    /// If set, the grant holds in Kubernetes namespaces of this name alone.
    pub namespace: Option<Name>,
}

/// Someone who has left a team, and may still hold a token that says that they are in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    /// The team that they left.
    pub team: Name,
    /// Who left.
    pub member: Principal,
    /// When the last such token has expired.
    pub until: Timestamp,
}
