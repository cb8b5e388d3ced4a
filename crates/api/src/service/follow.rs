//! Policy kept as Kubernetes objects, for Argo CD and Flux.
//!
//! Whoever can write those objects writes the policy, so the cluster's own RBAC is the check, and the follower has
//! no principal. An object that cannot be taken keeps its last good version. Unless it is a deny, the rest go on.

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::select_all};
use http::Method;
use itertools::{Itertools, iproduct};
use keelward_authority::{Authority, Error, Result, State};
use keelward_fleet::{Failure, Fleet, call};
use keelward_policy::{
    Problem,
    load::decode,
    object::{API_GROUP, API_VERSION, Key, Kind, Object, Objects, Spec},
    syntax::Name,
};
use kube::{
    Api, Client,
    core::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{self, Event},
};
use serde_json::{Value, json};

use super::policy::{Edit, FOLLOWED_SET, Options, run};

/// Objects that are applied together arrive within this time, and become one revision.
const SETTLE: Duration = Duration::from_millis(300);

/// By kind, namespace and name, as the cluster has them.
type Found = BTreeMap<(Kind, String, String), Value>;

/// Follows the namespaces whenever this replica holds the lease.
pub async fn follow_policy(authority: Arc<Authority>, fleet: Arc<Fleet>, cluster: Name, namespaces: Vec<Name>) {
    let attempt = async || match fleet.link(&cluster) {
        Some(link) => follow(&authority, &link.connected().await?.client, &namespaces).await,
        None => Err(Error::NotFound("it is not registered".into())),
    };
    let keep_trying = || async {
        let mut last = String::new();
        loop {
            let Err(error) = attempt().await;
            if std::mem::replace(&mut last, error.to_string()) != last {
                tracing::warn!(%cluster, %error, "cannot follow the policy cluster; the last good policy stays in force");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    authority.lead("policy-cluster", keep_trying).await
}

async fn follow(authority: &Arc<Authority>, client: &Client, namespaces: &[Name]) -> Result<Infallible> {
    let watches = iproduct!(Kind::ALL.iter().copied(), namespaces.iter().unique().map(Name::to_string).collect_vec())
        .map(|(kind, namespace)| {
            let resource =
                ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(API_GROUP, "v1", kind.into()), kind.plural());
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource);
            watcher::watcher(api, watcher::Config::default().timeout(25))
                .map(move |event| (kind, namespace.clone(), event))
                .boxed()
        });
    let mut events = select_all(watches.collect_vec());
    let (watch_count, mut listed, mut found, mut is_stale) = (events.len(), HashSet::new(), Found::new(), false);
    let mut changes = authority.changes();
    loop {
        tokio::select! {
            Some((kind, namespace, event)) = events.next() => {
                let key = |object: &DynamicObject| (kind, namespace.clone(), object.metadata.name.clone().unwrap_or_default());
                match event.map_err(Failure::from) {
                    Ok(Event::Init) => {
                        listed.remove(&(kind, namespace.clone()));
                        found.retain(|(of, within, _), _| (*of, within) != (kind, &namespace));
                    }
                    Ok(Event::InitDone) => drop(listed.insert((kind, namespace.clone()))),
                    Ok(Event::InitApply(object) | Event::Apply(object)) => drop(found.insert(key(&object), json!(object))),
                    Ok(Event::Delete(object)) => drop(found.remove(&key(&object))),
                    Err(failure) if failure.code() == Some(410) => {}
                    Err(failure) if failure.code() == Some(404) => return Err(Error::NotFound("it lacks the CRDs; apply the output of `keelward crds`".into())),
                    Err(failure) => return Err(failure.into()),
                }
                is_stale = true;
            }
            // Conditions also depend on objects from elsewhere.
            _ = changes.changed() => is_stale = true,
            // Half a list would look like deletions.
            () = tokio::time::sleep(SETTLE), if is_stale && listed.len() == watch_count => {
                reconcile(authority, client, &found).await?;
                is_stale = false;
            }
        }
    }
}

async fn reconcile(authority: &Arc<Authority>, client: &Client, found: &Found) -> Result<()> {
    let (mut wanted, mut keys, mut faults) = (Objects::new(), Vec::new(), BTreeMap::new());
    for ((kind, namespace, name), value) in found {
        let (Ok(namespace), Ok(name)) = (namespace.parse(), name.parse()) else { continue };
        let (key, mut written) = (Key::new(*kind, Some(namespace), name), value.clone());
        (written["apiVersion"], written["kind"]) = (API_VERSION.into(), json!(kind));
        let fault = match decode(written) {
            _ if key.is_builtin() => Some("built-in objects are read-only".into()),
            Ok(object) => wanted.insert(key.clone(), object.into()).map(|_| "it is defined in two namespaces".into()),
            Err(problems) => Some(problems.iter().map(explain).join("; ")),
        };
        faults.extend(fault.map(|fault| (key.clone(), fault)));
        keys.push((key, value));
    }
    wanted.retain(|key, _| !faults.contains_key(key));
    let state = authority.state()?;
    let ours = state.records.sets.iter().filter(|(_, set)| set.as_str() == FOLLOWED_SET).map(|(key, _)| key);
    let mut gone = ours.filter(|key| !wanted.contains_key(key) && !faults.contains_key(key)).cloned().collect_vec();
    let stored = &state.records.objects;
    let may_be_deny = |key: &Key, value: &Value| {
        key.kind == Kind::RoleBinding && (value["spec"]["deny"] == true || !stored.contains_key(key))
    };
    let unreadable = keys.iter().find(|(key, value)| faults.contains_key(key) && may_be_deny(key, value));
    if let Some(deny) = unreadable.map(|(key, _)| key.clone()).or_else(|| idle_deny(&state, &wanted)) {
        // The rest may have been written to go with it, so only what can take access away goes on.
        let waits = |key: &Key, object: &mut Arc<Object>| stored.get(key).map_or(!is_deny(object), |old| old != object);
        let held = wanted.extract_if(.., waits).map(|(key, _)| key).collect_vec();
        let kept =
            gone.extract_if(.., |key| key.kind != Kind::RoleBinding || stored.get(key).is_some_and(|old| is_deny(old)));
        faults.extend(held.into_iter().chain(kept).map(|key| (key, format!("it waits until {deny} can take effect"))));
    }
    let held_back = take(authority, &wanted, gone, &mut faults).await?;
    // These have no object in the cluster to carry a condition.
    for (key, why) in faults.iter().chain(&held_back).filter(|(key, _)| keys.iter().all(|(other, _)| other != *key)) {
        tracing::warn!(object = %key, why, "a deletion was not taken");
    }

    let state = authority.state()?;
    for (key, value) in keys {
        let status = json!({"observedGeneration": value["metadata"]["generation"], "conditions": conditions(&state, &key, faults.get(&key), held_back.get(&key))});
        if value["status"] != status {
            faults
                .get(&key)
                .or(held_back.get(&key))
                .inspect(|why| tracing::warn!(object = %key, why, "the last good version stays in force"));
            let (namespace, name) = (value["metadata"]["namespace"].as_str().unwrap_or_default(), &key.name);
            let path = format!(
                "/apis/{API_VERSION}/namespaces/{namespace}/{}/{name}/status?fieldManager=keelward&force=true",
                key.kind.plural()
            );
            match call(
                client,
                Method::PATCH,
                &path,
                &json!({"apiVersion": API_VERSION, "kind": key.kind, "status": status}),
            )
            .await
            {
                Err(failure) if failure.code() != Some(404) => return Err(failure.into()),
                _ => {}
            }
        }
    }
    Ok(())
}

fn is_deny(object: &Object) -> bool {
    matches!(&object.spec, Spec::RoleBinding(binding) if binding.deny)
}

/// A deny that is wanted and would do nothing, because what it refers to is missing or faulty.
fn idle_deny(state: &State, wanted: &Objects) -> Option<Key> {
    let mut records = state.records.clone();
    records.objects.extend(wanted.clone());
    let next = tokio::task::block_in_place(|| records.compile());
    let is_faulty = |key: Key| next.errors().iter().any(|error| error.object.as_ref() == Some(&key));
    let is_idle = |object: &&Arc<Object>| match &object.spec {
        Spec::RoleBinding(binding) if binding.deny => {
            is_faulty(object.key.resolve(Kind::Role, &binding.role))
                || next.conditions(&object.key).iter().any(|condition| condition.name == "Ready" && !condition.holds())
        }
        _ => false,
    };
    wanted.values().find(is_idle).map(|deny| deny.key.clone())
}

fn explain(problem: &Problem) -> String {
    let field = if problem.field.is_empty() { String::new() } else { format!("{}: ", problem.field) };
    format!("{field}{}{}", problem.message, problem.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default())
}

/// Takes every change at once or, if that is refused, one at a time for as long as any is taken. Returns, for each
/// object on whose account a deletion was refused, why.
async fn take(
    authority: &Arc<Authority>,
    wanted: &Objects,
    gone: Vec<Key>,
    faults: &mut BTreeMap<Key, String>,
) -> Result<BTreeMap<Key, String>> {
    let (operation, options) = (
        authority.operation_of("keelward:policy-cluster", "follow", None),
        Options { set: Some(FOLLOWED_SET.parse()?), ..Options::default() },
    );
    let attempt = async |puts: Objects, removals: Vec<Key>| match run(
        &operation,
        Edit { puts: &puts, removals, options: &options, summary: "follow" },
    )
    .await
    {
        Err(Error::Policy(problems)) => Ok(problems),
        other => other.map(|_| Vec::new()),
    };
    if attempt(wanted.clone(), gone.clone()).await?.is_empty() {
        return Ok(BTreeMap::new());
    }
    let state = authority.state()?;
    let differs = |key: &&Key| {
        state.records.objects.get(key) != wanted.get(key) || state.records.sets.get(key) != options.set.as_ref()
    };
    let mut waiting = wanted.keys().filter(differs).cloned().chain(gone).collect_vec();
    loop {
        let mut refused = Vec::new();
        for key in &waiting {
            let put = Objects::from_iter(wanted.get(key).map(|object| (key.clone(), object.clone())));
            let removal = Vec::from_iter(put.is_empty().then(|| key.clone()));
            refused.extend(attempt(put, removal).await?.into_iter().next().map(|problem| (key.clone(), problem)));
        }
        if refused.len() < waiting.len() {
            waiting = refused.into_iter().map(|(key, _)| key).collect();
            continue;
        }
        let mut held_back = BTreeMap::new();
        for (key, problem) in refused {
            match problem.object.clone().filter(|other| *other != key) {
                Some(other) if wanted.contains_key(&key) => {
                    faults.insert(key, format!("{other}: {}", explain(&problem)))
                }
                Some(other) => {
                    held_back.insert(other, format!("{key} was deleted, and stays in force: {}", problem.message))
                }
                None => faults.insert(key, explain(&problem)),
            };
        }
        return Ok(held_back);
    }
}

fn conditions(state: &State, key: &Key, fault: Option<&String>, holds_back: Option<&String>) -> Value {
    let condition = |name, status, reason, message: &str| json!({"type": name, "status": status, "reason": reason, "message": message});
    let mut conditions = match fault {
        None => state.policy.conditions(key).iter().map(|condition| json!(condition)).collect(),
        Some(fault) if state.records.objects.contains_key(key) => {
            vec![condition("Ready", "False", "Invalid", &format!("{fault}; the last good version stays in force"))]
        }
        Some(fault) => vec![condition("Ready", "False", "Invalid", &format!("{fault}; it has no effect"))],
    };
    conditions.extend(holds_back.map(|why| condition("DependenciesPresent", "False", "DeletionRefused", why)));
    conditions.into()
}
