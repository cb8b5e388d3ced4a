//! The kinds and fields that a seal knows of, against the API server's own schema.

use std::collections::BTreeSet;

use keelward_kubernetes::admission::fields::{CONFIG_MAP_FIELDS, SECRET_FIELDS, WORKLOAD_KINDS};

use crate::kit::*;

const POD_SPEC: &str = "io.k8s.api.core.v1.PodSpec";

/// The fields that speak of a Secret and give none to a container, and why.
const HARMLESS: [(&str, &str); 2] = [
    ("imagePullSecrets[].name", "the kubelet shows it only to the registry that it is for"),
    ("volumes[].cephfs.secretFile", "it names a file on the node, and no Secret"),
];

/// Calls `visit` with the path, the type's name and the schema of everything below a schema.
fn walk(definitions: &Value, schema: &Value, path: &str, types: &[&str], visit: &mut impl FnMut(&str, &str, &Value)) {
    if let Some(name) = schema["$ref"].as_str().map(|reference| reference.trim_start_matches("#/definitions/")) {
        visit(path, name, schema);
        if !types.contains(&name) {
            walk(definitions, &definitions[name], path, &[types, &[name]].concat(), visit);
        }
    } else if let Some(properties) = schema["properties"].as_object() {
        for (name, property) in properties {
            walk(definitions, property, format!("{path}.{name}").trim_start_matches('.'), types, visit);
        }
    } else if let Some(inner) = schema.get("items").or(schema.get("additionalProperties")) {
        walk(definitions, inner, &format!("{path}[]"), types, visit);
    } else {
        visit(path, schema["type"].as_str().unwrap_or_default(), schema);
    }
}

/// The fields of a pod that could hold the name of such an object: texts that are called a name or the like, and that
/// have the word in their own path or description.
fn fields_naming(definitions: &Value, word: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    walk(definitions, &definitions[POD_SPEC], "", &[], &mut |path, of, schema| {
        let (path_words, field) = (path.to_lowercase(), path.rsplit('.').next().unwrap().to_lowercase());
        let is_described =
            schema["description"].as_str().unwrap_or_default().to_lowercase().contains(&format!("name of the {word}"));
        if of == "string" && (field.contains(word) || is_described || (field == "name" && path_words.contains(word))) {
            found.insert(path.to_owned());
        }
    });
    found
}

#[test]
fn every_kind_with_a_pod_template_and_every_field_that_names_a_secret_is_covered() {
    let cluster = Cluster::start(
        Size::ControlPlane,
        &["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"],
    );
    let schema: Value = serde_json::from_str(&kubectl(&cluster, "get --raw /openapi/v2").ok()).unwrap();
    let definitions = &schema["definitions"];

    let mut with_pods = BTreeSet::new();
    for definition in definitions.as_object().unwrap().values() {
        let names = &definition["x-kubernetes-group-version-kind"][0];
        let Some(kind) = names["kind"].as_str().filter(|kind| !kind.ends_with("List")) else { continue };
        walk(definitions, definition, "", &[], &mut |path, of, _| {
            if of == POD_SPEC {
                with_pods.insert(format!(
                    "{}/{} {kind} {path}",
                    names["group"].as_str().unwrap(),
                    names["version"].as_str().unwrap()
                ));
            }
        });
    }
    let known = WORKLOAD_KINDS.iter().map(|kind| format!("{}/v1 {} {}spec", kind.group, kind.kind, kind.template));
    assert_eq!(with_pods, known.collect());

    let harmless = HARMLESS.map(|(path, _)| path.to_owned());
    assert_eq!(fields_naming(definitions, "secret"), SECRET_FIELDS.iter().cloned().chain(harmless).collect());
    assert_eq!(fields_naming(definitions, "configmap"), CONFIG_MAP_FIELDS.iter().cloned().collect());
}
