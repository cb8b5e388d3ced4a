//! The names that random policies and random questions share.

use serde_json::{Value, json};

/// Who asks questions. The first five are people whom bindings may name, and the sixth is a service. No policy names
/// the last.
pub const PRINCIPALS: [&str; 7] = [
    "ana@x.example",
    "ben@x.example",
    "cy@x.example",
    "dee@x.example",
    "github:octo",
    "service:ci",
    "stranger@x.example",
];

/// Each namespace, with the value of its `tier` label. An empty tier means that it has no such label.
pub const NAMESPACES: [(&str, &str); 5] =
    [("pay", "gold"), ("pay-eu", "tin"), ("shop", "gold"), ("sandbox", ""), ("kube-system", "gold")];

/// The names of the objects that questions ask about. One is a prefix of another, to tell `web` from `web*`.
pub const NAMES: [&str; 3] = ["web", "web-1", "db"];

/// The actions on a cluster that questions ask about: namespaced ones, cluster-scoped ones and data actions.
pub const KUBERNETES_ACTIONS: [&str; 18] = [
    "k8s/pods/read",
    "k8s/pods/write",
    "k8s/pods/exec",
    "k8s/pods/logs",
    "k8s/deployments/scale",
    "k8s/secrets/reveal",
    "k8s/secrets/write",
    "k8s/secrets/delete",
    "k8s/rolebindings/write",
    "k8s/nodes/read",
    "k8s/namespaces/read",
    "k8s/namespaces/write",
    "k8s/namespaces/delete",
    "k8s/namespaces/manage",
    "k8s/cluster/administer",
    "k8s/serviceaccounts/token",
    "k8s/secrets/readMetadata",
    "helm/releases/readValues",
];

/// Places in the hierarchy. The root is repeated so that it is drawn more often, and `/a/gone` does not exist.
pub(super) const PATHS: [&str; 9] = ["/", "/", "/", "/a", "/b", "/a/g0", "/a/g1", "/b/g2", "/a/gone"];

/// The types of the platform's own resources that Scopes select and questions ask about.
pub(super) const ITEM_TYPES: [&str; 3] = ["config", "playbook", "roleBinding"];

/// The labels of a namespace that has this tier in [`NAMESPACES`], such as `{"tier": "gold"}`.
pub fn namespace_labels(tier: &str) -> Value {
    if tier.is_empty() { json!({}) } else { json!({"tier": tier}) }
}
