//! Narrowed tokens: less than their owner holds, on every path.

use crate::kit::*;

fn narrowed(server: &Server, owner: &User, flags: &str) -> User {
    server.with_token(&owner.run(&format!("token create {flags}")).ok())
}

#[test]
fn a_narrowed_token_does_what_both_its_owner_and_its_role_can_at_its_place() {
    let stack = Stack::shared();
    stack.add_resource_group("only");
    create(&stack.cluster, [namespace("only-b", json!({}))]);
    let owner = stack.user_with_role("owner", "only");
    for place in ["only", "only-b"] {
        owner.kubectl(&format!("-n {place} create configmap kept")).ok();
        owner.kubectl(&format!("-n {place} create secret generic db --from-literal password=s3cret")).ok();
    }
    let flags = "--only platform-reader --cluster prod -n only --description 'the coding agent'";
    let agent = narrowed(&stack.server, &owner, flags).in_namespace("only");

    agent.kubectl("get configmap kept").ok();
    agent.kubectl("get secrets").says("db");
    agent.kubectl("get secret db -o yaml").refused("this token is narrowed to keelward-builtin/platform-reader");
    agent.kubectl("delete configmap kept").refused("which does not give k8s/configmaps/delete");
    agent.kubectl("auth can-i delete configmaps").refused("no - this token is narrowed");
    assert!(!agent.kubectl("auth can-i --list").says("configmaps").contains("delete"));
    agent.kubectl("-n only-b get configmaps").refused("Your namespaces in this cluster: only");
    agent.kubectl("get nodes").refused("");
    assert_eq!(column(&agent.kubectl("get namespaces").json()["items"], "/metadata/name"), ["only"]);
    assert!(!agent.kubectl("get configmaps -A").says("kept").contains("only-b"));
    agent.run("check k8s/configmaps/delete --cluster prod -n only").refused("this token is narrowed");

    let delete = r#"mutation { deleteObject(kind: "RoleBinding", name: "only-owner", dryRun: true) { revision } }"#;
    assert!(agent.error_of(delete).contains("this token is narrowed"));
    owner.ask(delete);
    agent.run("helm list --cluster prod -n only").ok();
    agent.run("helm list --cluster prod -n only-b").refused("this token is narrowed");
    let records = stack.admin.audit("--principal owner@only.example --action k8s/configmaps/delete");
    assert_eq!(column(&records, "/credentialDescription"), ["the coding agent"]);

    // It shrinks with its owner, and its open watch with it.
    let mut watch = agent.kubectl("get configmaps --watch").spawn();
    watch.prints("kept");
    stack.admin.apply(
        "Role only-maps {rules: [{name: r, action: k8s/configmaps/read}]}
        RoleBinding only-no-maps {deny: true, role: only-maps, subjects: {people: [owner@only.example]}}",
    );
    watch.ends();
    agent.kubectl("get configmap kept").refused("is denied");
    agent.kubectl("get pods").ok();
    stack.admin.run("lock owner@only.example").ok();
    agent.kubectl("get pods").refused("is locked");
}

#[test]
fn a_watch_ends_when_the_role_that_its_token_is_narrowed_to_shrinks() {
    let stack = Stack::shared();
    stack.add_resource_group("shrink");
    let owner = stack.user_with_role("editor", "shrink");
    owner.kubectl("create configmap kept").ok();
    stack.admin.apply("Role shrink {rules: [{name: r, action: k8s/configmaps/read}]}");
    let agent = narrowed(&stack.server, &owner, "--only shrink").in_namespace("shrink");
    let mut watch = agent.kubectl("get configmaps --watch").spawn();
    watch.prints("kept");
    stack.admin.apply("Role shrink {rules: [{name: r, action: k8s/pods/read}]}");
    watch.ends();
    agent.kubectl("get pods").ok();
    stack.admin.run("delete role shrink").ok();
    assert_eq!(agent.http("GET /k8s/prod/api/v1/namespaces/shrink/pods").status, 403);
}

#[test]
fn even_with_all_of_its_owners_role_it_cannot_get_itself_more() {
    let stack = Stack::shared();
    stack.add_resource_group("more");
    let owner = stack.user_with_role("owner", "more");
    stack.admin.apply("AccessPolicy more {role: keelward-builtin/reader, scope: /acme/more, eligible: {people: [owner@more.example, ben@more.example]}, approvers: {people: [owner@more.example, ben@more.example]}, maxDuration: 1h}");
    let id = stack.server.user("ben@more.example").run("request create more --reason x").json()["id"].take();
    let agent = narrowed(&stack.server, &owner, "--only owner").in_namespace("more");
    let own_token = column(&owner.run("token list").json(), "/id").pop().unwrap();
    eventually("a default ServiceAccount", || stack.kubectl("-n more get serviceaccount default").succeeds());

    let commands = [
        "request create more --reason x".to_owned(),
        format!("request approve {id}"),
        "credential --direct prod".into(),
        "token create --only reader".into(),
        "token list".into(),
        "access".into(),
    ];
    check_each(commands, |line| {
        agent.run(&line).refused("no narrowed token can be used for");
        eventually(&line, || owner.run(&line).succeeds());
    });
    check_each(["create token default", "create rolebinding out --clusterrole view --user out"], |line| {
        agent.kubectl(line).refused("so it cannot");
        owner.kubectl(line).ok();
    });
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "plain", "annotations": {"kubernetes.io/service-account.name": "default"}}});
    agent.kubectl("create -f -").stdin(secret.to_string()).ok();
    secret["metadata"]["name"] = json!("for-ever");
    secret["type"] = json!("kubernetes.io/service-account-token");
    agent.kubectl("create -f -").stdin(secret.to_string()).refused("so it cannot make a ServiceAccount's token");
    owner.kubectl("create -f -").stdin(secret.to_string()).ok();
    agent.run(&format!("token revoke {own_token}")).refused("no narrowed token");
    let console =
        |user: &User| Reply::to(user.request("POST /auth/session").json(&json!({"token": user.token}))).status;
    assert_eq!((console(&agent), console(&owner)), (403, 204));

    let of_admin = narrowed(&stack.server, &stack.admin, "--only admin");
    of_admin.run("get roles").ok();
    of_admin.run("token list").refused("no narrowed token");
    of_admin.run(&format!("token revoke {own_token}")).refused("no narrowed token");
    of_admin.run("token create --for ana@more.example").refused("no narrowed token can be used for token/create");
}

#[test]
fn a_read_only_kubeconfig_holds_a_narrowed_token_and_no_way_to_the_login() {
    let stack = Stack::shared();
    stack.add_resource_group("readonly");
    let editor = stack.user_with_role("editor", "readonly");
    assert!(!editor.run("kubeconfig --read-only").says("keelward token revoke").contains("exec"));
    let kubectl = editor.kubectl_with_kubeconfig("--read-only");
    kubectl("create configmap x").refused("this token is narrowed to keelward-builtin/platform-reader");
    editor.kubectl("create configmap x").ok();
    kubectl("get configmap x").ok();

    let count = || editor.run("token list").json().as_array().unwrap().len();
    let before = count();
    editor.run("kubeconfig --only cluster-viewer").refused("a token of yours has no right in any cluster");
    editor.run("kubeconfig --only raeder").fails("did you mean \"reader\"?");
    editor.run("kubeconfig --only reader --cluster prd").fails("there is no cluster prd");
    editor.run("kubeconfig --read-only --direct").fails("cannot be used with");
    editor.run("token create --cluster prod").fails("--only");
    assert_eq!(count(), before);
}
