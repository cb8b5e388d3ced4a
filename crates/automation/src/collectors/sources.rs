//! Making catalogue items of what a connection or a cluster answers. The items are not checked yet, and have no agent.

use jiff::Timestamp;
use keelward_authority::{Error, Result};
use keelward_control::{kubernetes::LARGEST_PAGE, relay::Relay};
use keelward_kubernetes::times::without_managed_fields;
use keelward_policy::{
    catalogue::ResourceType,
    object::{Key, ScrapedObjects},
    syntax::Labels,
};
use serde_json::{Value, json};

use crate::catalogue::entry::Entry;

/// The most items that one collector may have.
pub(super) const MOST_ITEMS: usize = 100_000;

/// A canary's one check, which has passed unless there is an error.
pub(super) fn check_result(canary: &Key, error: Option<String>) -> Entry {
    Entry {
        of: ResourceType::Check,
        id: "probe".into(),
        name: canary.name.to_string(),
        namespace: canary.namespace.as_ref().map(ToString::to_string),
        subtype: Some("http".into()),
        agent: None,
        tags: Labels::new(),
        labels: Labels::new(),
        data: json!({"passed": error.is_none(), "error": error, "checkedAt": Timestamp::now()}),
    }
}

/// Reads a list, perhaps under `items`. Of each object, the fields that an item has are taken, and the whole is its
/// data. Its tags of the same names as `own_tags` are not read, since the collector's replace them.
pub(super) fn entries_from_json(of: ResourceType, mut body: Value, own_tags: &Labels) -> Result<Vec<Entry>> {
    if let Some(items) = body.get_mut("items") {
        body = items.take();
    }
    let Value::Array(objects) = body else {
        return Err(Error::bad_input("the answer is not a JSON list, or an object with `items`"));
    };

    let mut entries = Vec::new();
    for object in objects {
        let mut tags = object["tags"].as_object().cloned().unwrap_or_default();
        tags.retain(|name, _| !own_tags.contains_key(name));
        let labels = object["labels"].as_object().cloned().unwrap_or_default();
        entries.push(Entry {
            of,
            id: text_of(&object["id"]).unwrap_or_default(),
            name: text_of(&object["name"]).or_else(|| text_of(&object["id"])).unwrap_or_default(),
            namespace: text_of(&object["namespace"]),
            subtype: text_of(&object["subtype"]).or_else(|| text_of(&object["type"])),
            agent: None,
            tags: serde_json::from_value(Value::Object(tags)).map_err(Error::bad_input)?,
            labels: serde_json::from_value(Value::Object(labels)).map_err(Error::bad_input)?,
            data: object,
        });
    }
    Ok(entries)
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A config for each object that the relay's caller may list. It stops reading once it has over [`MOST_ITEMS`].
pub(super) async fn entries_from_cluster(relay: &Relay, wanted: &ScrapedObjects) -> Result<Vec<Entry>> {
    let collections = [relay.discover(&wanted.api_version, &wanted.kind).await?];
    let mut entries = Vec::new();
    let mut after: Option<String> = None;
    loop {
        let page = relay.list(&collections, wanted.namespace.as_deref(), LARGEST_PAGE, after.as_deref()).await?;
        for (_plural, object) in &page.items {
            entries.push(entry_from_object(wanted, object)?);
        }
        if page.next.is_none() || entries.len() > MOST_ITEMS {
            return Ok(entries);
        }
        after = page.next;
    }
}

/// Takes only names and labels. Annotations are left out with the rest: they can hold a copy of the whole object.
pub(super) fn entry_from_object(wanted: &ScrapedObjects, object: &Value) -> Result<Entry> {
    let metadata = without_managed_fields(&object["metadata"]).map_err(Error::bad_input)?;
    Ok(Entry {
        of: ResourceType::Config,
        id: String::new(),
        name: metadata.name.unwrap_or_default(),
        namespace: metadata.namespace,
        subtype: Some(format!("Kubernetes::{}", wanted.kind)),
        agent: None,
        tags: Labels::from([("cluster".to_owned(), wanted.cluster.to_string())]),
        labels: metadata.labels.unwrap_or_default(),
        data: json!({"uid": metadata.uid, "createdAt": metadata.creation_timestamp}),
    })
}
