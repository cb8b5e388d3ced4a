//! Writing objects as people read them.

use serde_json::Value;

/// A value as one YAML document.
pub fn to_yaml(value: &Value) -> String {
    // If the YAML writer fails, JSON will do, since JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| value.to_string())
}

/// Objects as the documents of one YAML file.
pub fn to_manifest(objects: &[serde_json::Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect()
}
