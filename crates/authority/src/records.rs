//! What the ledger holds. These are stored formats: a field may be added with a default, and none may go.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::{EitherOrBoth, Itertools};
use jiff::Timestamp;
use keelward_policy::{
    ClusterRef, Departure, Item, Narrowing,
    catalogue::ResourceType,
    object::{Key, Object},
    syntax::{Duration, Labels, Name, Principal},
};
use keelward_store::ledger::Edit;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

macro_rules! tables {
    ($($(#[$meta:meta])* $table:ident: $key:ty => $value:ty,)+) => {
        #[derive(Debug, Clone, Default)]
        pub struct Records {
            $($(#[$meta])* pub $table: BTreeMap<$key, $value>,)+
        }

        impl Records {
            pub(crate) fn edited(mut self, edits: Vec<Edit>) -> Result<Self> {
                for (name, body) in edits {
                    // Skipping what cannot be read could skip a deny.
                    let unreadable = |why: &dyn std::fmt::Display| Error::internal(format!("the record {name} cannot be read: {why}"));
                    match name.split_once('/') {
                        $(Some((stringify!($table), key)) => {
                            let key: $key = key.parse().map_err(|why| unreadable(&why))?;
                            match body {
                                Some(body) => self.$table.insert(key, serde_json::from_str(&body).map_err(|why| unreadable(&why))?),
                                None => self.$table.remove(&key),
                            };
                        })+
                        _ => return Err(unreadable(&"it is from a newer version")),
                    }
                }
                Ok(self)
            }

            pub(crate) fn edits_to(&self, next: &Self) -> Result<Vec<Edit>> {
                let mut edits = Vec::new();
                $(for (key, value) in differences(&self.$table, &next.$table) {
                    let body = value.map(serde_json::to_string).transpose().map_err(Error::internal)?;
                    edits.push((format!("{}/{key}", stringify!($table)), body));
                })+
                Ok(edits)
            }
        }
    };
}

tables! {
    objects: Key => Arc<Object>,
    /// The named set that an object was last applied as part of.
    sets: Key => Name,
    clusters: Name => Cluster,
    /// Helm repositories, by name. Their credentials are sealed apart.
    repositories: Name => Repository,
    people: Principal => Arc<Person>,
    locks: Principal => Lock,
    requests: String => Arc<AccessRequest>,
    /// By team and member.
    departures: String => Departure,
    /// Revoked tokens and sign-ins, until they would have expired.
    revoked: String => Timestamp,
    /// No token of the principal from before this time counts.
    cutoffs: Principal => Timestamp,
}

/// The entries of `next` that are new or changed, and with `None` those that are gone.
pub(crate) fn differences<'a, K: Ord, V: PartialEq>(
    before: &'a BTreeMap<K, V>,
    next: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>)> {
    before.iter().merge_join_by(next, |(a, _), (b, _)| a.cmp(b)).filter_map(|pair| match pair {
        EitherOrBoth::Both((_, old), (_, new)) if old == new => None,
        EitherOrBoth::Both(_, (key, new)) | EitherOrBoth::Right((key, new)) => Some((key, Some(new))),
        EitherOrBoth::Left((key, _)) => Some((key, None)),
    })
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub name: Name,
    pub labels: Labels,
    pub server: String,
    /// With `tls_server_name`, what a client needs to sign in to it directly. PEM.
    pub ca: Option<String>,
    pub tls_server_name: Option<String>,
    /// The UID of its `kube-system` namespace, so that it cannot be registered twice.
    pub uid: String,
    pub added_at: Timestamp,
    /// When its credentials were last supplied or asked to rotate.
    pub credentials_at: Timestamp,
    /// When they were last supplied, with the address. Format 1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supplied_at: Option<Timestamp>,
    /// Set while the projector takes Keelward's objects out of it.
    pub removing: bool,
}

impl Cluster {
    pub fn id(&self) -> ClusterRef<'_> {
        ClusterRef { name: &self.name, labels: &self.labels }
    }

    pub fn as_item(&self) -> Item {
        Item { labels: self.labels.clone(), ..Item::named(ResourceType::Cluster, &self.name) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// `https://`, or `oci://` for a registry.
    pub url: String,
    pub username: Option<String>,
}

/// Someone who has signed in or been given a token.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    pub account: Option<Account>,
}

/// What an identity provider last said about someone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub provider: Name,
    pub subject: String,
    pub teams: BTreeSet<Name>,
    /// A digest of the provider's settings when it said so. If they have changed, it must be asked again.
    pub settings: String,
    /// The provider has stopped vouching for them. Until they sign in again, that is as good as a lock.
    pub disowned: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub by: String,
    pub at: Timestamp,
    pub reason: String,
}

/// A request for just-in-time access.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessRequest {
    pub id: String,
    pub policy: Key,
    pub requester: Principal,
    pub reason: String,
    pub duration: Duration,
    pub narrowing: Narrowing,
    pub created_at: Timestamp,
    pub approved_by: Vec<Principal>,
    /// Set when the last needed approval arrives.
    pub ends_at: Option<Timestamp>,
    pub closed: Option<Closure>,
}

/// How a request ended before its time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closure {
    pub by: String,
    pub at: Timestamp,
    pub reason: String,
    pub denied: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Active,
    Denied,
    Revoked,
    /// Nobody answered in time.
    Lapsed,
    Expired,
}

impl AccessRequest {
    const PATIENCE: Duration = Duration::from_secs(24 * 3600);

    pub fn phase(&self, now: Timestamp) -> Phase {
        match (&self.closed, self.ends_at) {
            (Some(Closure { denied: true, .. }), _) => Phase::Denied,
            (Some(_), _) => Phase::Revoked,
            (None, Some(end)) if now < end => Phase::Active,
            (None, Some(_)) => Phase::Expired,
            (None, None) if now < self.created_at + Self::PATIENCE.signed() => Phase::Pending,
            (None, None) => Phase::Lapsed,
        }
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        matches!(self.phase(now), Phase::Pending | Phase::Active)
    }
}
