//! Kubernetes objects and a Helm chart for tests to install.

use serde_json::{Value, json};

/// The one image that a lab cluster's node has.
pub const IMAGE: &str = "localhost/busybox:lab";

/// The manifest of a Namespace.
pub fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// The CustomResourceDefinition of the namespaced `widgets` in a group.
pub fn widget_definition(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")}, "spec": spec})
}

/// The manifest of a Deployment with no replicas.
pub fn deployment(namespace: &str, name: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": IMAGE}]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": name}, "spec": {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": pod}})
}

/// Writes a chart of one ConfigMap that holds `.Values.word`, with more files if given. Returns its folder.
pub fn chart(parent: &std::path::Path, more: &[(&str, &str)]) -> String {
    let config_map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {word: {{ .Values.word | quote }} } }";
    let template = format!("# A map.\n{config_map}");
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: greeter, version: 1.2.3}"),
        ("values.yaml", "word: plain"),
        ("templates/map.yaml", template.as_str()),
    ];
    let folder = tempfile::tempdir_in(parent).unwrap().keep();
    std::fs::create_dir(folder.join("templates")).unwrap();
    for (name, text) in files.iter().chain(more) {
        std::fs::write(folder.join(name), text).unwrap();
    }
    folder.display().to_string()
}
