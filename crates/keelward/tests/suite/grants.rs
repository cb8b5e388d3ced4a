//! What a just-in-time grant leaves behind.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use crate::kit::*;

/// Ana can ask for `owner` in the group, and Dee approves.
fn offer(stack: &Stack, group: &str) -> [User; 2] {
    stack.add_resource_group(group);
    stack.kubectl(&format!("-n {group} create serviceaccount app")).ok();
    stack.admin.apply(&format!(
        "AccessPolicy {group} {{role: keelward-builtin/owner, scope: /acme/{group}, maxDuration: 4h, eligible: {{people: [ana@{group}.example]}}, approvers: {{people: [dee@{group}.example]}}}}"
    ));
    ["ana", "dee"].map(|who| stack.server.user(&format!("{who}@{group}.example")).in_namespace(group))
}

fn grant([ana, dee]: &[User; 2], group: &str, duration: &str) -> String {
    let id = ana.run(&format!("request create {group} --duration {duration} --reason why")).json()["id"].take();
    dee.run(&format!("request approve {}", id.as_str().unwrap())).ok();
    id.as_str().unwrap().into()
}

/// How many minutes a token lasts, by its own claims.
fn minutes_of(token: &str) -> i64 {
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap();
    (claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap()) / 60
}

#[test]
fn a_token_lasts_no_longer_than_the_right_to_make_it() {
    let stack = Stack::shared();
    let people = offer(&stack, "mint");
    let [ana, dee] = &people;
    let token = |user: &User, flags: &str| user.kubectl(&format!("create token app {flags}")).finish();

    let brief = grant(&people, "mint", "5m");
    ana.kubectl("create token app").refused("it takes a longer grant");
    dee.run(&format!("request revoke {brief}")).ok();
    grant(&people, "mint", "4h");
    let shortened = token(ana, "--duration 8760h");
    assert!((234..239).contains(&minutes_of(&shortened.stdout)), "{shortened:?}");
    assert!(shortened.stderr.contains("because your right to make it ends"));
    let within = token(ana, "--duration 30m");
    assert_eq!((minutes_of(&within.stdout), &*within.stderr), (30, ""));

    // Kubernetes makes this one last a year, and answers that it lasts an hour.
    ana.kubectl(&format!("run held --image {IMAGE} --overrides '{{\"spec\": {{\"serviceAccountName\": \"app\"}}}}'"))
        .ok();
    let extended = "--duration 3607s --bound-object-kind Pod --bound-object-name held";
    assert!(minutes_of(&stack.kubectl(&format!("-n mint create token app {extended}")).ok()) > 240);
    assert_eq!(minutes_of(&token(ana, extended).stdout), 60);

    let secret = "kind: Secret\napiVersion: v1\ntype: kubernetes.io/service-account-token\nmetadata: {name: t, annotations: {kubernetes.io/service-account.name: app}}";
    check_each(["create -f -", "apply --server-side -f -"], |line| {
        ana.kubectl(line).stdin(secret).refused("never expires");
    });
    ana.kubectl("create secret generic plain").ok();
    assert!(cluster_allows(&stack.cluster, "ana@mint.example", "create pods -n mint"));
    assert!(!cluster_allows(&stack.cluster, "ana@mint.example", "create serviceaccounts --subresource token -n mint"));

    let owner = stack.user_with_role("owner", "mint");
    assert_eq!(minutes_of(&token(&owner, "--duration 48h").stdout), 48 * 60);
    owner.kubectl("create -f -").stdin(secret).ok();
    ana.kubectl("patch secret t -p 'data: {token: null}'").refused("never expires");
    ana.kubectl("label secret plain a=b").ok();
    assert!(cluster_allows(&stack.cluster, "owner@mint.example", "create serviceaccounts --subresource token -n mint"));
}

fn changes_of(shown: &Value) -> Vec<String> {
    let line = |change: &Value| {
        ["verb", "resource", "name", "result", "outlives"].map(|field| change[field].as_str().unwrap_or("-")).join(" ")
    };
    shown["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_deny_that_was_lifted_under_a_grant_is_marked() {
    let stack = Stack::shared();
    let people = offer(&stack, "lift");
    let [ana, dee] = &people;
    stack.admin.apply("RoleBinding lift-not {deny: true, role: keelward-builtin/reader, scope: /acme/lift, subjects: {people: [cy@lift.example]}}
        AccessPolicy lift {role: keelward-builtin/admin, maxDuration: 1h, eligible: {people: [ana@lift.example]}, approvers: {people: [dee@lift.example]}}");
    let id = grant(&people, "lift", "1h");
    ana.run("delete RoleBinding lift-not").ok();
    dee.run(&format!("request revoke {id}")).ok();
    let shown = dee.run(&format!("request show {id}")).json();
    assert_eq!(changes_of(&shown), ["delete keelward roleBinding lift-not Done Binding"]);
}

#[test]
fn an_installation_that_was_only_begun_under_a_grant_is_not_listed_as_done() {
    let server = Server::start("");
    server
        .admin()
        .apply("AccessPolicy all {role: keelward-builtin/admin, maxDuration: 1h, eligible: {people: [ana@x.example]}}");
    let ana = server.user("ana@x.example");
    let id = ana.run("request create all --duration 1h --reason why").json()["id"].take();
    ana.ask(r#"mutation { prepareCluster(name: "edge", uid: "one", registerWith: {}) }"#);
    ana.apply("Team ops {members: [ben@x.example]}");
    let shown = ana.run(&format!("request show {}", id.as_str().unwrap())).json();
    let expected = ["create keelward cluster edge Unknown Binding", "create keelward team ops Done Binding"];
    assert_eq!(changes_of(&shown), expected);
}

#[test]
fn each_object_of_a_helm_job_is_listed_though_another_of_its_kind_failed() {
    let stack = Stack::new(Server::start("--helm helm3"), Cluster::start(Size::ControlPlane, &[]));
    let people = offer(&stack, "job");
    let [ana, _] = &people;
    let id = grant(&people, "job", "1h");
    let accounts = ["a", "b", "Not_Valid"]
        .map(|name| format!("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {name}}}\n"));
    let folder = chart(ana.home.path(), &[("templates/accounts.yaml", &accounts.join("---\n"))]);
    ana.run(&format!("helm install shop {folder} --cluster prod -n job")).fails("Not_Valid");

    let mut changes = changes_of(&ana.run(&format!("request show {id}")).json());
    changes.retain(|change| change.contains("serviceaccounts"));
    changes.sort();
    assert_eq!(changes, ["create serviceaccounts a Done -", "create serviceaccounts b Done -"]);
}

#[test]
fn a_managers_changes_to_namespaces_are_listed_with_their_results() {
    let stack = Stack::shared();
    let people = offer(&stack, "rooms");
    let [ana, _] = &people;
    stack.admin.apply("AccessPolicy rooms {role: keelward-builtin/namespace-manager, scope: /acme/rooms, maxDuration: 1h, eligible: {people: [ana@rooms.example]}, approvers: {people: [dee@rooms.example]}}");
    let id = grant(&people, "rooms", "1h");
    ana.kubectl("create namespace rooms-a").ok();
    ana.kubectl("delete namespace rooms-a --dry-run=server").ok();
    let stale = json!({"preconditions": {"uid": "another"}}).to_string();
    ana.kubectl("delete --raw /api/v1/namespaces/rooms-a -f -").stdin(stale).refused("Conflict");
    ana.kubectl("delete namespace rooms-a --wait=false").ok();
    let expected = ["create namespaces - Done -", "delete namespaces - DryRun -", "delete namespaces - Done -"];
    let shown = ana.run(&format!("request show {id}")).json();
    assert_eq!(changes_of(&shown), expected);
    assert_eq!(column(&shown["changes"], "/namespace"), ["rooms-a"; 3]);
}

#[test]
fn a_request_shows_what_was_changed_under_it_and_what_could_outlive_it() {
    let stack = Stack::shared();
    let people = offer(&stack, "trace");
    let [ana, dee] = &people;
    let earlier = grant(&people, "trace", "1h");
    ana.kubectl("create configmap earlier").ok();
    dee.run(&format!("request revoke {earlier}")).ok();

    let id = grant(&people, "trace", "1h");
    dee.run(&format!("request show {id}")).says("Nothing was changed under it");
    ana.kubectl(&format!("create deployment left --image {IMAGE} --replicas 0")).ok();
    ana.kubectl("create rolebinding left --clusterrole view --serviceaccount trace:app").ok();
    ana.kubectl("create token app --duration 20m").ok();
    ana.kubectl("create configmap earlier").refused("already exists");
    ana.kubectl("-n default create configmap elsewhere").refused("no binding");
    ana.kubectl("get pods").ok();
    ana.kubectl(&format!("run tried --image {IMAGE} --dry-run=server")).ok();
    ana.kubectl("delete configmap earlier --dry-run=server").ok();
    ana.kubectl("delete configmap earlier").ok();
    ana.ask(r#"mutation { scaleWorkload(cluster: "prod", kind: Deployment, namespace: "trace", name: "left", replicas: 0) }"#);
    dee.run(&format!("request revoke {id}")).ok();

    let shown = dee.run(&format!("request show {id}")).json();
    let expected = [
        "create deployments left Done Workload",
        "create rolebindings left Done Binding",
        "create serviceaccounts/token app Done Token",
        "create pods tried DryRun -",
        "delete configmaps earlier DryRun -",
        "delete configmaps earlier Done -",
        "patch deployments/scale left Done -",
    ];
    assert_eq!(changes_of(&shown), expected);
    assert_eq!((&shown["state"], &shown["incomplete"]), (&json!("Revoked"), &Value::Null));
    ana.run(&format!("request show {id}")).says("done, until 20");

    let later = grant(&people, "trace", "1h");
    let long_path = format!("/k8s/prod/api/v1/namespaces/trace/configmaps/{}", "%61".repeat(400));
    assert_eq!(ana.http(&format!("DELETE {long_path}")).status, 404);
    dee.run(&format!("request show {later}")).says("INCOMPLETE: a request's path is too long");
    stack.server.user("eve@trace.example").run(&format!("request show {id}")).refused("there is no request");
}
