//! The definitions through which a policy is kept as Kubernetes objects.

use itertools::iproduct;
use keelward_policy::{
    catalogue::Permission,
    object::{API_GROUP, Kind},
};
use serde_json::{Value, json};

/// What the projector needs to follow them. The catalogue has no action on them, so no Role can give one by a wildcard.
pub(crate) fn permissions() -> impl Iterator<Item = Permission> {
    let needs = [("", "get"), ("", "list"), ("", "watch"), ("/status", "patch")];
    iproduct!(Kind::ALL, needs)
        .map(|(kind, (subresource, verb))| Permission::new(API_GROUP, &format!("{}{subresource}", kind.plural()), verb))
}

/// Every kind is namespaced here, so that the followed namespaces bound who writes the policy.
pub fn definitions() -> Vec<Value> {
    // Keelward checks the fields. With a schema, the API server would drop a misspelled `deny` in silence.
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let column = |name, condition, field| json!({"name": name, "type": "string", "jsonPath": format!(".status.conditions[?(@.type==\"{condition}\")].{field}")});
    let columns = json!([column("Ready", "Ready", "status"), column("Reason", "Ready", "reason"), {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]);
    let definitions = Kind::ALL.iter().map(|kind| {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{API_GROUP}", kind.plural())},
            "spec": {
                "group": API_GROUP,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": kind.plural(), "singular": kind.to_string().to_lowercase(), "categories": ["keelward"]},
                "versions": [{
                    "name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": anything},
                }],
            },
        })
    });
    definitions.collect()
}
