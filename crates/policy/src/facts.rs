//! What decides access beside the written policy.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    object::Key,
    syntax::{Name, Principal},
};

#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// Everyone who has signed in, with the teams that their identity provider puts them in.
    pub people: Vec<(Principal, BTreeSet<Name>)>,
    pub locked: BTreeSet<Principal>,
    pub grants: Vec<Grant>,
    pub departures: Vec<Departure>,
}

/// An approved just-in-time request.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub id: String,
    pub policy: Key,
    pub holder: Principal,
    pub narrowing: Narrowing,
    pub until: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowing {
    pub cluster: Option<Name>,
    pub namespace: Option<Name>,
}

/// Someone who has left a team, and may hold a token that says otherwise until `until`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub team: Name,
    pub member: Principal,
    pub until: Timestamp,
}
