//! What Keelward writes for Kubernetes' clients fits their schemas.

use k8s_openapi::{
    api::authorization::v1::{SelfSubjectAccessReview, SelfSubjectRulesReview},
    apimachinery::pkg::apis::meta::v1::Status,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::kit::*;

/// A field that the type lacks is lost on the way through it. Kubernetes writes no nulls.
#[track_caller]
fn assert_fits<T: Serialize + DeserializeOwned>(written: Value) {
    fn survives(written: &Value, read: &Value) -> bool {
        match written {
            Value::Object(fields) => fields.iter().all(|(key, value)| survives(value, &read[key])),
            Value::Array(items) => items.iter().enumerate().all(|(index, item)| survives(item, &read[index])),
            other => !other.is_null() && other == read,
        }
    }
    let read = json!(serde_json::from_value::<T>(written.clone()).unwrap());
    assert!(survives(&written, &read), "{written}\nwas read as\n{read}");
}

#[test]
fn the_gateways_own_answers_fit_their_kubernetes_types() {
    let stack = Stack::shared();
    stack.add_resource_group("typed");
    let reader = stack.user_with_role("reader", "typed");
    check_each(["/k8s/prod/api/v1/nodes", "/k8s/prod/api/v1//nodes", "/k8s/none/version", "/api/v1/nodes"], |path| {
        assert_fits::<Status>(reader.http(&format!("GET {path}")).json());
    });
    let review = |resource: &str, spec: Value| {
        let request = reader.request(&format!("POST /k8s/prod/apis/authorization.k8s.io/v1/{resource}"));
        Reply::to(request.json(&json!({"spec": spec}))).json()
    };
    let specs = [
        json!({"resourceAttributes": {"namespace": "typed", "verb": "list", "version": "v1", "resource": "pods"}}),
        json!({"resourceAttributes": {"verb": "delete", "resource": "nodes"}}),
        json!({"nonResourceAttributes": {"verb": "get", "path": "/healthz"}}),
    ];
    check_each(specs, |spec| {
        assert_fits::<SelfSubjectAccessReview>(review("selfsubjectaccessreviews", spec));
    });
    assert_fits::<SelfSubjectRulesReview>(review("selfsubjectrulesreviews", json!({"namespace": "typed"})));
}

#[test]
fn printed_manifests_pass_the_api_servers_strict_validation() {
    let stack = Stack::shared();
    check_each(["cluster manifest prod", "crds"], |line| {
        // Another test may delete a namespace meanwhile, so only those objects are tried that lie in none or in ours.
        let printed = keelward_policy::load::Source::new("printed", stack.admin.run(line).ok());
        let mut objects = keelward_policy::load::parse_documents::<Value>(&printed).unwrap();
        objects.retain(|object| object["metadata"]["namespace"].as_str().is_none_or(|name| name == "keelward-system"));
        let apply = stack.kubectl("apply --server-side --force-conflicts --dry-run=server --validate=strict -f -");
        apply
            .stdin(json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .says("serverside-applied");
    });
}

#[test]
fn go_python_and_rust_clients_take_the_kubeconfig_and_the_exec_plugins_answer() {
    let stack = Stack::shared();
    stack.add_resource_group("plugin");
    let by_variable = stack.user_with_role("reader", "plugin");
    let by_login = stack.server.with_token("");
    by_login.run("login --token-file -").stdin(by_variable.token.clone()).ok();
    let script = "from kubernetes import client, config; config.load_kube_config()
print([item.metadata.name for item in client.CoreV1Api().list_namespace().items])";
    check_each([(by_variable, false), (by_login, true)], |(user, expires)| {
        let kubeconfig = user.run("kubeconfig").json();
        assert_fits::<kube::config::Kubeconfig>(kubeconfig.clone());
        let path = user.file("printed", kubeconfig.to_string());
        user.kubectl("get namespaces").env("KUBECONFIG", &path).says("plugin");
        user.client("python-kube", "-c").arg(script).env("KUBECONFIG", &path).says("['plugin']");

        let status = user.run("credential").json()["status"].take();
        let expiry = status.get("expirationTimestamp").map(|time| time.as_str().unwrap());
        assert_eq!(expiry.map(str::len), expires.then_some("2031-01-01T00:00:00Z".len()), "{status}");
    });
}
