//! Someone who may see the names of Secrets gets the truth or a refusal, and never a value.

use crate::kit::*;

const PLAIN: &str = "planted-value";
const ENCODED: &str = "cGxhbnRlZC12YWx1ZQ==";

/// A reader and a contributor of a new namespace, which holds the Secret `db`.
fn vault(stack: &Stack, place: &str) -> (User, User) {
    stack.add_resource_group(place);
    // A client-side apply also copies the whole object into an annotation.
    let metadata = json!({"name": "db", "annotations": {"note": PLAIN}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": PLAIN}});
    stack.kubectl(&format!("-n {place} apply -f -")).stdin(secret.to_string()).ok();
    (stack.user_with_role("reader", place), stack.user_with_role("contributor", place))
}

#[track_caller]
fn assert_no_value(text: &str) {
    assert!(!text.contains(PLAIN) && !text.contains(ENCODED), "{text}");
}

#[test]
fn secrets_can_be_listed_and_described_by_kubectl_with_no_value() {
    let stack = Stack::shared();
    let (reader, contributor) = vault(&stack, "vault");
    contributor.kubectl("get secret db -o yaml").says(ENCODED);

    let described = "password (hidden, so shown as):  0 bytes";
    let cases = [
        ("get secrets", "db "),
        ("get secret db -o wide --show-labels", "db "),
        ("get secrets --sort-by .metadata.name", "db "),
        ("describe secret db", described),
        ("describe secrets", described),
    ];
    check_each(cases, |(line, words)| assert_no_value(&reader.kubectl(line).says(words)));
    assert!(!cluster_allows(&stack.cluster, "reader@vault.example", "-n vault list secrets"));
}

#[test]
fn secrets_can_be_listed_and_watched_in_any_format_with_no_value() {
    let stack = Stack::shared();
    let (reader, _) = vault(&stack, "formats");
    let summaries = [
        "application/json;as=Table;g=meta.k8s.io;v=v1",
        "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
    ];
    let whole = ["application/json", "application/vnd.kubernetes.protobuf", "application/yaml", "application/cbor"];
    let cases = itertools::iproduct!(
        summaries.into_iter().chain(whole),
        ["?includeObject=Object", "?watch=1&resourceVersion=0&timeoutSeconds=1&includeObject=Object&pretty=true"]
    );
    check_each(cases, |(accept, tail)| {
        let request = || {
            // A watch sends single objects.
            let accept = if tail.contains("watch") { accept.replace("List", "") } else { accept.into() };
            let request = reader.request(&format!("GET /k8s/prod/api/v1/namespaces/formats/secrets{tail}"));
            request.header("accept", accept).header("accept-encoding", "gzip")
        };
        let (unasked, asked) = (Reply::to(request()), Reply::to(request().header("keelward-redact", "true")));
        let is_served = unasked.status == 200 && unasked.text.contains("\"db\"");
        assert!(
            if whole.contains(&accept) { unasked.status == 403 } else { is_served },
            "{accept} {tail}: {unasked:?}"
        );
        assert!(asked.status == 200 && asked.text.contains("\"db\""), "{accept} {tail}: {asked:?}");
        assert_no_value(&unasked.text);
        assert_no_value(&asked.text);
    });
    let patch =
        reader.request("PATCH /k8s/prod/api/v1/namespaces/formats/secrets/db").header("keelward-redact", "true");
    let patched = Reply::to(patch.header("content-type", "application/merge-patch+json").body("{}"));
    assert!(patched.status == 403 && patched.text.contains("k8s/secrets/write"), "{patched:?}");
}

#[test]
fn secrets_can_be_read_through_graphql_with_no_value() {
    let stack = Stack::shared();
    let (reader, _) = vault(&stack, "fields");
    let listed = reader.ask(r#"{ secrets(cluster: "prod") { items { name data } } }"#);
    assert_eq!(listed["items"], json!([{"name": "db", "data": {"password": "(hidden)"}}]));
    let yaml = reader
        .ask(r#"{ resourceYaml(cluster: "prod", apiVersion: "v1", kind: "Secret", namespace: "fields", name: "db") }"#);
    assert_no_value(&yaml.to_string());
}

#[test]
fn stock_clients_that_want_whole_secrets_are_refused_and_told_what_works() {
    let stack = Stack::shared();
    let (reader, contributor) = vault(&stack, "whole");
    contributor.client("helm", &format!("install greeting {}", chart(contributor.home.path(), &[]))).says("deployed");
    reader.run("helm list --cluster prod").says("greeting");
    let python = "-c \"from kubernetes import client, config; config.load_kube_config(); \
        print(client.CoreV1Api().read_namespaced_secret('db', 'whole').data)\"";
    let cases = [
        ("kubectl", "get secret db -o yaml", ENCODED),
        ("kubectl", "get secrets -o json", ENCODED),
        ("kubectl", "get secret db -o jsonpath={.data.password}", ENCODED),
        ("kubectl", "get secrets -o custom-columns=VALUE:.data.password", ENCODED),
        ("kubectl", "auth can-i get secrets", "yes"),
        ("kubectl", "auth can-i list secrets", "yes"),
        ("helm", "list", "greeting"),
        ("helm", "history greeting", "deployed"),
        ("helm", "status greeting", "deployed"),
        ("helm3", "list", "greeting"),
        ("helm3", "history greeting", "deployed"),
        ("python-kube", python, ENCODED),
    ];
    check_each(cases, |(program, line, truth)| {
        contributor.client(program, line).says(truth);
        reader.client(program, line).refused("Names can be seen without it: `kubectl get secrets`");
    });
}

#[test]
fn stock_k9s_shows_secrets_and_releases_only_to_whoever_may_reveal_them() {
    let stack = Stack::shared();
    let (reader, contributor) = vault(&stack, "drawn");
    contributor.client("helm", &format!("install greeting {}", chart(contributor.home.path(), &[]))).says("deployed");
    contributor.k9s("secrets", &["Opaque"]);
    assert!(!reader.k9s("secrets", &["denied"]).contains("Opaque"));
    contributor.k9s("helm", &["greeting"]);
    assert!(!reader.k9s("helm", &["k8s/secrets/reveal"]).contains("greeting"));
}

#[test]
fn a_masked_copy_cannot_be_stored_by_any_way() {
    let stack = Stack::shared();
    let (reader, contributor) = vault(&stack, "copies");
    let path = "/k8s/prod/api/v1/namespaces/copies/secrets/db";
    let yaml =
        r#"{ resourceYaml(cluster: "prod", apiVersion: "v1", kind: "Secret", namespace: "copies", name: "db") }"#;
    let copies = [
        Reply::to(reader.request(&format!("GET {path}")).header("keelward-redact", "true")).text,
        Reply::to(reader.request(&format!("GET {path}")).header("kubectl-command", "kubectl describe")).text,
        reader.ask(yaml).as_str().unwrap().to_owned(),
        contributor.ask(yaml).as_str().unwrap().to_owned(),
    ];
    let by_api = |manifest: &str| {
        let mutation = r#"mutation($text: String!) { applyManifest(cluster: "prod", manifest: $text) }"#;
        contributor.graphql(mutation, json!({"text": manifest})).to_string()
    };
    let stored = || stack.kubectl("-n copies get secret db -o yaml").says(ENCODED);
    let before = stored();
    check_each(&copies, |copy| {
        check_each(["apply -f -", "apply --server-side --force-conflicts -f -", "replace -f -"], |line| {
            contributor.kubectl(line).stdin(copy.clone()).refused("");
            stack.kubectl(line).stdin(copy.clone()).refused("");
        });
        assert!(by_api(copy).contains("Secret db is a masked copy"), "{copy}");
    });
    let values = reader.ask(r#"{ secret(cluster: "prod", namespace: "copies", name: "db") { data } }"#);
    contributor.kubectl("patch secret db -p").arg(values.to_string()).refused("base64");
    assert_eq!(stored(), before);

    contributor.kubectl("replace -f -").stdin(before.clone()).says("replaced");
    assert!(by_api(&before).contains("Secret copies/db"));
}
