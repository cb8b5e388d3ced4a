//! Scrapers, topologies and canaries. Each owns the items that have it as their `agent`, and no others.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use http::Method;
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Result};
use keelward_policy::{
    catalogue::ResourceType,
    object::{CollectorSpec, Key, Kind, Object, PlatformTarget, ScrapedObjects, Spec},
};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{
    catalogue::{self, Entry},
    connection,
    events::Event,
    log_failure, notify,
};
use crate::{Api, relay::Relay, service::kubernetes::LARGEST_PAGE};

/// Remembers every collector that has run, so that its items go when it does.
const KNOWN: &str = "collectors";
const MOST_ITEMS: usize = 100_000;
const FIRST_RETRY: Duration = Duration::from_secs(2);

fn yields(kind: Kind) -> ResourceType {
    match kind {
        Kind::Canary => ResourceType::Check,
        Kind::Topology => ResourceType::Component,
        _ => ResourceType::Config,
    }
}

/// Runs for ever, with a task for each collector.
pub(super) async fn schedule(api: &Arc<Api>) {
    let (mut changes, mut running) =
        (api.authority.changes(), HashMap::<Key, (Arc<Object>, AbortOnDropHandle<()>)>::new());
    loop {
        let state = api.authority.last_known();
        running.retain(|key, (object, _)| state.records.objects.get(key) == Some(object));
        for object in
            [Kind::Scraper, Kind::Canary, Kind::Topology].into_iter().flat_map(|kind| state.records.of_kind(kind))
        {
            running.entry(object.key.clone()).or_insert_with(|| {
                (object.clone(), AbortOnDropHandle::new(tokio::spawn(repeat(api.clone(), object.clone()))))
            });
        }
        let tidy = async {
            for task in api.authority.store().tasks::<Key>(KNOWN, Timestamp::MAX, i64::MAX).await? {
                if !running.contains_key(&task.value) {
                    replace(&api.act_as(&task.value, None, "schedule", "retire")?, yields(task.value.kind), Vec::new())
                        .await?;
                    api.authority.store().remove_task(&task.name).await?;
                }
            }
            Ok(())
        };
        log_failure("removing a deleted collector's items", tidy.await);
        drop(state);
        let _ = changes.changed().await;
    }
}

async fn repeat(api: Arc<Api>, object: Arc<Object>) {
    let (Spec::Scraper(spec) | Spec::Canary(spec) | Spec::Topology(spec)) = &object.spec else { return };
    let (interval, mut backoff) = (spec.interval.unsigned(), FIRST_RETRY);
    loop {
        let (mut changes, outcome) = (api.authority.changes(), collect(&api, &object.key, spec).await);
        let awaits_a_right = matches!(outcome, Err(Error::Refused(_) | Error::NotFound(_)));
        let pause = if outcome.is_ok() { interval } else { backoff.min(interval) };
        backoff = if outcome.is_ok() { FIRST_RETRY } else { pause * 2 };
        log_failure(&object.key.to_string(), outcome);
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            // A new right reaches the cluster a moment after it reaches the policy.
            _ = changes.changed(), if awaits_a_right => backoff = FIRST_RETRY,
        }
    }
}

async fn collect(api: &Arc<Api>, key: &Key, spec: &CollectorSpec) -> Result<()> {
    let (operation, of) = (api.act_as(key, None, "schedule", "collect")?, yields(key.kind));
    api.authority.store().add_task(&format!("collector/{key}"), KNOWN, Timestamp::now(), key).await?;
    let found = match (&spec.kubernetes, &spec.connection) {
        (Some(objects), _) => from_cluster(Relay::new(api, operation.clone(), &objects.cluster)?, objects).await?,
        (None, Some(reference)) => {
            let connection = key.resolve(Kind::Connection, reference);
            let answer =
                connection::call(&operation, &connection, Method::GET, spec.path.as_deref().unwrap_or_default(), None)
                    .await;
            match (answer.and_then(|answer| answer.successful(&connection)), of) {
                (Ok(_), ResourceType::Check) => vec![check(key, None)],
                (Err(Error::Unavailable(why)), ResourceType::Check) => vec![check(key, Some(why))],
                (answer, _) => from_json(answer?.body)?,
            }
        }
        (None, None) => Vec::new(),
    };
    let entries = found.into_iter().map(|mut item| {
        (item["type"], item["agent"]) = (json!(of), operation.actor().into());
        spec.tags.iter().flatten().for_each(|(key, value)| item["tags"][key] = value.clone().into());
        Entry::parse(item).map(|entry| Entry { id: format!("{}/{}", operation.actor(), entry.id), ..entry })
    });
    for (before, now) in replace(&operation, of, entries.collect::<Result<_>>()?).await? {
        if let Some(why) = now.data["error"]
            .as_str()
            .filter(|_| of == ResourceType::Check && before.is_none_or(|before| before.data["passed"] == true))
        {
            notify::announce(api, &Event::check_failed(&now, why)).await?;
        }
    }
    Ok(())
}

fn check(canary: &Key, error: Option<String>) -> Value {
    json!({"id": "probe", "name": canary.name, "namespace": canary.namespace, "subtype": "http", "data": {"passed": error.is_none(), "error": error, "checkedAt": Timestamp::now()}})
}

/// A list, perhaps under `items`. Of each object, the fields that an item has are taken, and the whole is its data.
fn from_json(mut body: Value) -> Result<Vec<Value>> {
    let Value::Array(objects) = body.get_mut("items").map(Value::take).unwrap_or(body) else {
        return Err(Error::bad_input("the answer is not a JSON list, or an object with `items`"));
    };
    let items = objects.into_iter().map(|object| {
        let text = |field| object.get(field).filter(|value| value.is_string() || value.is_number()).map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
        let pairs = |field| object.get(field).filter(|value| value.is_object()).cloned().unwrap_or_else(|| json!({}));
        json!({
            "id": text("id").unwrap_or_default(), "name": text("name").or(text("id")).unwrap_or_default(), "namespace": text("namespace"),
            "subtype": text("subtype").or(text("type")), "tags": pairs("tags"), "labels": pairs("labels"), "data": object,
        })
    });
    Ok(items.collect())
}

/// Annotations are left out with the rest: they can hold a copy of the whole object.
async fn from_cluster(relay: Relay, wanted: &ScrapedObjects) -> Result<Vec<Value>> {
    let (of, mut items, mut after) = ([relay.discover(&wanted.api_version, &wanted.kind).await?], Vec::new(), None);
    loop {
        let page = relay.list(&of, wanted.namespace.as_deref(), LARGEST_PAGE, after.as_deref()).await?;
        items.extend(page.items.iter().map(|(_, object)| &object["metadata"]).map(|metadata| {
            json!({
                "name": metadata["name"], "namespace": metadata["namespace"], "subtype": format!("Kubernetes::{}", wanted.kind),
                "tags": {"cluster": wanted.cluster}, "labels": metadata.get("labels").unwrap_or(&json!({})),
                "data": {"uid": metadata["uid"], "createdAt": metadata["creationTimestamp"]},
            })
        }));
        after = page.next.filter(|_| items.len() <= MOST_ITEMS);
        if after.is_none() {
            return Ok(items);
        }
    }
}

/// Makes the collector's items these. Returns each that changed, with what it was.
async fn replace(operation: &Operation, of: ResourceType, entries: Vec<Entry>) -> Result<Vec<(Option<Entry>, Entry)>> {
    if entries.len() > MOST_ITEMS {
        return Err(Error::bad_input(format!("a collector yields at most {MOST_ITEMS} items")));
    }
    let (store, own) =
        (operation.authority().store(), PlatformTarget { agent: Some(operation.actor().into()), ..Default::default() });
    let old = catalogue::scan(store, of, &own, None, (usize::MAX, ""), |_| true).await?.items;
    let by_key =
        |entries: Vec<Entry>| entries.into_iter().map(|entry| (entry.key(), entry)).collect::<BTreeMap<_, _>>();
    let mut old = by_key(old);
    let changed: Vec<_> = by_key(entries)
        .into_iter()
        .map(|(key, entry)| (old.remove(&key), entry))
        .filter(|(old, new)| old.as_ref() != Some(new))
        .collect();
    if !changed.is_empty() || !old.is_empty() {
        let permit =
            operation.write(&*operation.authority().state()?, Ask::own("catalogue/collect", of.name())).await?;
        catalogue::write(
            store,
            Vec::from_iter(changed.iter().map(|(_, new)| new)),
            &Vec::from_iter(old.into_keys()),
            &permit,
        )
        .await?;
    }
    Ok(changed)
}
