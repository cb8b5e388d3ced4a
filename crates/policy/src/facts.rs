//! What decides access beside the written policy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Request, Resource,
    object::Key,
    syntax::{Name, Narrowing, Principal},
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

/// A change to the [`Facts`] of a compiled policy, for [`Policy::amended`](crate::Policy::amended).
#[derive(Debug, Clone, Default)]
pub struct Amendment {
    /// The new standing of each principal whose standing has changed. Everyone else keeps theirs.
    pub people: BTreeMap<Principal, Standing>,
    /// Every grant, changed or not.
    pub grants: Vec<Grant>,
    /// Every departure, changed or not.
    pub departures: Vec<Departure>,
}

/// What the facts say of one principal. The default is that of someone of whom they say nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Standing {
    /// If they have signed in, the teams that their identity provider puts them in.
    pub teams: Option<BTreeSet<Name>>,
    /// Whether they are refused everything.
    pub is_locked: bool,
}

impl From<Facts> for Amendment {
    /// The change from having no facts to having these.
    fn from(facts: Facts) -> Self {
        let mut people: BTreeMap<Principal, Standing> = BTreeMap::new();
        for (person, teams) in facts.people {
            people.entry(person).or_default().teams.get_or_insert_default().extend(teams);
        }
        for principal in facts.locked {
            people.entry(principal).or_default().is_locked = true;
        }
        Self { people, grants: facts.grants, departures: facts.departures }
    }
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

impl Narrowing {
    /// Whether a grant with this narrowing holds wherever one with the other would.
    pub fn includes(&self, other: &Self) -> bool {
        (self.cluster.is_none() || self.cluster == other.cluster)
            && (self.namespace.is_none() || self.namespace == other.namespace)
    }

    /// Whether it leaves in the resource of a request.
    pub fn admits(&self, request: &Request) -> bool {
        let Resource::Kubernetes(place) = request.resource else { return *self == Self::default() };
        self.cluster.as_deref().is_none_or(|only| only == place.cluster.name)
            && self.namespace.as_deref().is_none_or(|only| Some(only) == place.namespace)
    }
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
