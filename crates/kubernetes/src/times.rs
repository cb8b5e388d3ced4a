//! Times that a cluster holds and we cannot.
//!
//! Kubernetes takes `9999-12-31T23:59:59Z`, the usual way to write "never", and our times end a day before it. Whoever
//! can write an object can put that into its `managedFields`. If reading the object then failed, one such object would
//! stop a whole list or watch, and with it the projector's revocations.

use jiff::Timestamp;
use kube_core::ObjectMeta;
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

/// Maps whose keys and values are the user's own text, and hold no times.
const FREE_TEXT: [&str; 5] = ["labels", "annotations", "data", "binaryData", "selector"];

/// Reads metadata without its `managedFields`, which hold the only times in it that a client can choose. It is for
/// `#[serde(deserialize_with)]`.
pub fn without_managed_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default, rename = "managedFields")]
        _managed_fields: IgnoredAny,
        #[serde(flatten)]
        rest: ObjectMeta,
    }
    Ok(Metadata::deserialize(deserializer)?.rest)
}

/// Changes each time in an object that is later than we can hold into the last that we can.
pub fn clamp(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(clamp),
        Value::Object(fields) => {
            for (name, field) in fields {
                if is_time_field(name) && field.as_str().is_some_and(|text| text.parse::<Timestamp>().is_err()) {
                    *field = format!("{:.0}", Timestamp::MAX).into();
                } else if !FREE_TEXT.contains(&name.as_str()) {
                    clamp(field);
                }
            }
        }
        _ => {}
    }
}

/// Kubernetes' conventions name a time `lastTimestamp`, `startTime` or `startedAt`. A taint has `timeAdded`.
fn is_time_field(name: &str) -> bool {
    matches!(name, "time" | "timeAdded") || ["Timestamp", "Time", "At"].iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Event;
    use serde_json::json;

    use super::*;

    const NEVER: &str = "9999-12-31T23:59:59Z";

    #[test]
    fn only_a_time_that_is_too_late_is_changed() {
        let mut event = json!({
            "metadata": {"annotations": {"dueAt": NEVER}, "managedFields": [{"time": NEVER}]},
            "involvedObject": {},
            "message": NEVER,
            "firstTimestamp": "2026-01-02T03:04:05Z",
            "lastTimestamp": NEVER,
        });
        assert!(Event::deserialize(&event).is_err());

        clamp(&mut event);
        let event = Event::deserialize(&event).unwrap();
        assert_eq!(event.last_timestamp.unwrap().0.to_string(), "9999-12-30T22:00:00Z");
        assert_eq!(event.first_timestamp.unwrap().0.to_string(), "2026-01-02T03:04:05Z");
        assert_eq!([&event.message.unwrap(), &event.metadata.annotations.unwrap()["dueAt"]], [NEVER, NEVER]);
    }

    #[test]
    fn metadata_is_read_whatever_its_managed_fields_hold() {
        let metadata = json!({"name": "web", "deletionTimestamp": null, "managedFields": [{"time": NEVER}]});
        assert!(ObjectMeta::deserialize(&metadata).is_err());
        let expected = ObjectMeta { name: Some("web".into()), ..ObjectMeta::default() };
        assert_eq!(without_managed_fields(&metadata).unwrap(), expected);
    }
}
