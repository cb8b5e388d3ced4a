//! Deciding recorded requests again, under the policy that a change leads to.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::{
    Result, State,
    audit::{Outcome, Record},
};
use keelward_policy::{
    Item, Kubernetes, Request, Resource,
    catalogue::{Class, ResourceType},
    object::{Key, Kind},
    syntax::{Labels, Name, Principal},
};

use super::{
    comparison::{Impact, NamespacesByCluster},
    log::{Progress, for_each_record},
};
use crate::control::Control;

/// Once there are this many differences, all further requests are counted together under [`OTHERS`].
const MAX_DIFFERENCES: usize = 10_000;
const OTHERS: &str = "(others)";

/// What a change would have done to the requests in one part of the log.
#[derive(Debug)]
pub struct Replay {
    /// Which part that was.
    pub progress: Progress,
    /// The requests that would have gone the other way. Those that would be refused come first.
    pub differences: Vec<Difference>,
}

/// Recorded requests of one principal, for one action in one place, that would have gone the other way.
#[derive(Debug)]
pub struct Difference {
    /// Whether they would be allowed after the change.
    pub allowed: bool,
    /// Who made them.
    pub principal: String,
    /// What they asked for.
    pub action: String,
    /// The cluster and namespace, as `prod/payments`. A part that does not apply is left out.
    pub place: String,
    /// How many there were.
    pub count: u64,
    /// When the latest was made.
    pub last_at: Timestamp,
}

/// What the requests of one [`Difference`] have in common. Differences are sorted by these fields.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    allowed: bool,
    principal: String,
    action: String,
    place: String,
}

struct Tally {
    count: u64,
    last_at: Timestamp,
}

impl Impact {
    /// The recorded requests whose outcome the change, and nothing else, would have turned around. It takes
    /// `platform/audit/read`.
    pub async fn replay(&self, control: &Control, since: Timestamp, after: Option<i64>) -> Result<Replay> {
        let namespaces = self.namespaces(control).await?;
        let mut tallies = BTreeMap::new();
        let replay_record = |record: Record| {
            if self.turns_around(&namespaces, &record) {
                add_to_tally(&mut tallies, record);
            }
        };
        let progress = for_each_record(control, self.permit.operation(), since, after, replay_record).await?;

        let mut differences = Vec::new();
        for (Group { allowed, principal, action, place }, Tally { count, last_at }) in tallies {
            differences.push(Difference { allowed, principal, action, place, count, last_at });
        }
        Ok(Replay { progress, differences })
    }

    fn turns_around(&self, namespaces: &NamespacesByCluster, record: &Record) -> bool {
        let was_allowed = match record.outcome {
            Outcome::Allowed => true,
            Outcome::Refused => false,
            Outcome::Ended | Outcome::Closed => return false,
        };
        let Ok(who) = record.principal.parse::<Principal>() else { return false };

        let would_be_allowed = decide_again(&self.after, namespaces, &who, record).unwrap_or(false);
        if would_be_allowed == was_allowed {
            return false;
        }
        // If the policy before the change disagrees with the record too, the change is not the cause.
        decide_again(&self.before, namespaces, &who, record) == Some(was_allowed)
    }
}

fn add_to_tally(tallies: &mut BTreeMap<Group, Tally>, record: Record) {
    let allowed = record.outcome != Outcome::Allowed;
    let group = if tallies.len() < MAX_DIFFERENCES {
        let place = [&record.cluster, &record.namespace].into_iter().filter(|part| !part.is_empty()).join("/");
        Group { allowed, principal: record.principal, action: record.action, place }
    } else {
        Group { allowed, principal: OTHERS.into(), action: String::new(), place: String::new() }
    };
    let tally = tallies.entry(group).or_insert(Tally { count: 0, last_at: record.time });
    tally.count += record.count.unwrap_or(1);
    tally.last_at = tally.last_at.max(record.time);
}

/// Whether a state allows a recorded request. It is `None` if the state has no such action or no such cluster.
///
/// A record holds no labels, so those of today are used.
fn decide_again(state: &State, namespaces: &NamespacesByCluster, who: &Principal, record: &Record) -> Option<bool> {
    let action = state.policy.catalogue().resolve(&record.action, None).ok()?;
    let class = state.policy.catalogue()[action].class;
    let allows = |resource: Resource<'_>| {
        let request = Request { principal: who, action, resource, target: None };
        state.policy.decide(&request, record.time).is_allowed()
    };
    let namespace = unless_empty(&record.namespace);
    let name = unless_empty(&record.name);

    if let Some(of) = class.platform_type() {
        return Some(allows(Resource::Platform(&platform_item(state, of, namespace, name))));
    }
    if !class.is_kubernetes() {
        return Some(allows(Resource::None));
    }

    // A change to a Namespace is judged by that Namespace's own labels.
    let labelled = if class == Class::NamespaceChange { name } else { namespace };
    let no_labels = Labels::new();
    let labels = labelled.and_then(|labelled| namespaces.get(record.cluster.as_str())?.get(labelled));
    let place = Kubernetes {
        cluster: state.cluster(&record.cluster)?.id(),
        namespace,
        namespace_labels: Some(labels.unwrap_or(&no_labels)),
        name,
    };
    Some(allows(Resource::Kubernetes(place)))
}

/// What a record names on the platform. A policy object or a cluster comes with what the state knows of it.
fn platform_item(state: &State, of: ResourceType, namespace: Option<&str>, name: Option<&str>) -> Item {
    if let Some(name) = name {
        if let Some(&kind) = Kind::ALL.iter().find(|kind| kind.resource_type() == of)
            && let Ok(name) = name.parse::<Name>()
        {
            let namespace = namespace.and_then(|namespace| namespace.parse::<Name>().ok());
            return state.item(&Key::new(kind, namespace, name));
        }
        if of == ResourceType::Cluster
            && let Some(cluster) = state.cluster(name)
        {
            return cluster.as_item();
        }
    }
    Item { name: name.map(String::from), namespace: namespace.map(String::from), ..Item::any(of) }
}

/// In a record, a field that does not apply is empty.
fn unless_empty(field: &str) -> Option<&str> {
    if field.is_empty() { None } else { Some(field) }
}
