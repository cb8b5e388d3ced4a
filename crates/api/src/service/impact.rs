//! What a change would do, and what the audit log says of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Permit, Result, State};
use keelward_fleet::Published;
use keelward_policy::{
    Item, Kubernetes, Request, Resource,
    catalogue::Class,
    load::{Bundle, Source},
    object::{Credential, Key, Kind, Objects},
    rbac::{self, Namespaces},
    review::{RbacChange, Shift},
    syntax::{Labels, Name, Principal},
};
use keelward_store::audit::{Outcome, Record};
use serde::Serialize;
use tokio::task::block_in_place;

use super::review::{READ_AUDIT, REVIEW};

/// One call reads this many records, a part at a time, so that memory is flat and a client can show progress.
const RECORDS_A_CALL: i64 = 250_000;
const RECORDS_A_READ: i64 = 5000;
const MOST_FINDINGS: usize = 10_000;

/// Two states, and a permit to compare them.
pub struct Impact {
    pub operation: Operation,
    pub before: Arc<State>,
    pub after: Arc<State>,
    pub permit: Permit,
}

/// The state that applying the sources would lead to, whoever did it. Credentials are taken to be unchanged.
pub fn of_sources(operation: Operation, sources: Vec<Source>, pruned_set: Option<Name>) -> Result<Impact> {
    let (permit, bundle) = (operation.read(&*operation.authority().state()?, Ask::to(REVIEW))?, Bundle::load(sources));
    let (before, after) = operation.rehearse(|draft| {
        let (before, objects) = (draft.base, &mut draft.records(&permit).objects);
        objects.retain(|key, _| pruned_set.is_none() || before.records.sets.get(key) != pruned_set.as_ref());
        objects.extend(with_marks_of(&before.records.objects, &bundle.objects));
        Ok((before.clone(), draft.preview()))
    })?;
    match bundle.report(before.policy.objections_to(&after.policy, Timestamp::now())) {
        problems if problems.is_empty() => Ok(Impact { operation, before, after, permit }),
        problems => Err(Error::Policy(problems)),
    }
}

fn with_marks_of(stored: &Objects, given: &Objects) -> Objects {
    let mut objects = given.clone();
    for (key, object) in objects.iter_mut().filter(|(key, _)| key.kind.holds_credentials()) {
        let mut old = stored.get(key).map(|old| old.spec.clone());
        let marks: HashMap<_, _> = old
            .iter_mut()
            .flat_map(|spec| spec.credentials_mut())
            .map(|(field, _, mark)| (field, mark.clone()))
            .collect();
        for (field, _, credential) in Arc::make_mut(object).spec.credentials_mut() {
            *credential = marks.get(&field).cloned().unwrap_or(Credential::Sealed("new".into()));
        }
    }
    objects
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    /// Whether it would now be allowed.
    allowed: bool,
    principal: String,
    action: String,
    place: String,
    count: u64,
    last_at: Timestamp,
}

/// How far a pass over the log has come.
#[derive(Serialize)]
pub struct Progress {
    pub next: Option<i64>,
    pub read: i64,
    pub remaining: i64,
    /// The time of the first record read.
    pub from: Option<Timestamp>,
}

async fn each_record(
    operation: &Operation,
    since: Timestamp,
    after: Option<i64>,
    mut visit: impl FnMut(Record),
) -> Result<Progress> {
    let authority = operation.authority();
    let _permit = operation.read(&*authority.state()?, Ask::to(READ_AUDIT))?;
    authority.audit().flush().await?;
    let (first, newest) = authority.store().audit_span(if after.is_some() { Timestamp::MAX } else { since }).await?;
    let start = after.unwrap_or(first - 1).clamp(0, newest);
    let (end, mut from) = (newest.min(start + RECORDS_A_CALL), None);
    for low in (start..end).step_by(RECORDS_A_READ as usize) {
        let text = authority.store().audit_text(low, end.min(low + RECORDS_A_READ)).await?;
        block_in_place(|| {
            for record in text
                .lines()
                .filter_map(|line| serde_json::from_str::<Record>(line).ok())
                .filter(|record| record.time >= since)
            {
                from = from.or(Some(record.time));
                visit(record);
            }
        });
    }
    Ok(Progress { next: (end < newest).then_some(end), read: end - start, remaining: newest - end, from })
}

/// The bindings that decided an allowed request.
pub async fn used_bindings(
    operation: &Operation,
    since: Timestamp,
    after: Option<i64>,
) -> Result<(Progress, BTreeSet<String>)> {
    let mut used = BTreeSet::new();
    let note = |record: Record| {
        used.extend((record.outcome == Outcome::Allowed && !record.binding.is_empty()).then_some(record.binding))
    };
    each_record(operation, since, after, note).await.map(|progress| (progress, used))
}

/// Decides a recorded request again. A record holds no labels, so those of today are used.
fn would_allow(
    state: &State,
    namespaces: &BTreeMap<Name, Namespaces>,
    who: &Principal,
    record: &Record,
) -> Option<bool> {
    let action = state.policy.catalogue().resolve(&record.action, None).ok()?;
    let (class, item, none) = (state.policy.catalogue()[action].class, &mut None, Labels::new());
    let [namespace, name] =
        [&record.namespace, &record.name].map(|text| Some(text.as_str()).filter(|text| !text.is_empty()));
    let resource = match class.platform_type() {
        Some(of) => {
            let named =
                Kind::ALL.iter().find(|kind| kind.resource_type() == of).zip(name.and_then(|name| name.parse().ok()));
            let known = named
                .map(|(kind, name)| state.item(&Key::new(*kind, namespace.and_then(|text| text.parse().ok()), name)));
            let known = known
                .or_else(|| state.cluster(name?).map(|cluster| cluster.as_item()).filter(|cluster| cluster.of == of));
            Resource::Platform(item.insert(known.unwrap_or(Item {
                name: name.map(Into::into),
                namespace: namespace.map(Into::into),
                ..Item::any(of)
            })))
        }
        None if class.is_kubernetes() => {
            let labelled = if class == Class::NamespaceChange { name } else { namespace };
            let labels =
                labelled.and_then(|namespace| namespaces.get(&*record.cluster)?.get(namespace)).unwrap_or(&none);
            Resource::Kubernetes(Kubernetes {
                cluster: state.cluster(&record.cluster)?.id(),
                namespace,
                namespace_labels: Some(labels),
                name,
            })
        }
        None => Resource::None,
    };
    Some(state.policy.decide(&Request { principal: who, action, resource, target: None }, record.time).is_allowed())
}

impl Impact {
    async fn namespaces(&self) -> Result<BTreeMap<Name, Namespaces>> {
        let mut all = BTreeMap::new();
        for cluster in self.before.records.clusters.values() {
            all.insert(
                cluster.name.clone(),
                Namespaces::read(self.operation.authority().store(), cluster).await?.unwrap_or_default(),
            );
        }
        Ok(all)
    }

    async fn in_clusters<T>(&self, _: &Permit, compare: impl FnOnce(&[rbac::Cluster]) -> T) -> Result<T> {
        let (namespaces, user_prefix) = (self.namespaces().await?, &self.operation.authority().settings().user_prefix);
        let clusters = self.before.records.clusters.values().zip(namespaces.values());
        let clusters: Vec<_> = clusters
            .map(|(cluster, namespaces)| rbac::Cluster { id: cluster.id(), namespaces, user_prefix, ceiling: None })
            .collect();
        Ok(block_in_place(|| compare(&clusters)))
    }

    pub async fn shifts(&self) -> Result<Vec<Shift>> {
        let (before, after) = (&self.before.policy, &self.after.policy);
        self.in_clusters(&self.permit, |clusters| {
            before.shifts_to(after, &before.changes_to(after), clusters, Timestamp::now())
        })
        .await
    }

    pub async fn rbac(&self) -> Result<Vec<RbacChange>> {
        let (before, after) = (&self.before.policy, &self.after.policy);
        self.in_clusters(&self.permit, |clusters| {
            clusters.iter().flat_map(|cluster| before.rbac_changes_to(after, *cluster, Timestamp::now())).collect()
        })
        .await
    }

    /// The recorded requests whose outcome the change, and nothing else, would have turned around.
    pub async fn replay(&self, since: Timestamp, after: Option<i64>) -> Result<(Progress, Vec<Difference>)> {
        let (namespaces, mut found) = (self.namespaces().await?, BTreeMap::new());
        let replay = |record: Record| {
            let (Ok(who), Outcome::Allowed | Outcome::Refused) =
                (record.principal.parse::<Principal>(), record.outcome)
            else {
                return;
            };
            let (was_allowed, under) =
                (record.outcome == Outcome::Allowed, |state| would_allow(state, &namespaces, &who, &record));
            if under(&self.after).unwrap_or(false) != was_allowed && under(&self.before) == Some(was_allowed) {
                let place = itertools::join(
                    [&record.cluster, &record.namespace].into_iter().filter(|part| !part.is_empty()),
                    "/",
                );
                let key = if found.len() < MOST_FINDINGS {
                    (record.principal, record.action, place)
                } else {
                    ("(others)".into(), String::new(), String::new())
                };
                let (count, last_at) = found.entry((!was_allowed, key)).or_insert((0, record.time));
                (*count, *last_at) = (*count + 1, record.time.max(*last_at));
            }
        };
        let progress = each_record(&self.operation, since, after, replay).await?;
        let differences = found.into_iter().map(|((allowed, (principal, action, place)), (count, last_at))| {
            Difference { allowed, principal, action, place, count, last_at }
        });
        Ok((progress, differences.collect()))
    }
}
