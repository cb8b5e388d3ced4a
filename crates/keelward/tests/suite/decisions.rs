//! Decisions that other tools get wrong, on the gateway and in the cluster's own RBAC.

use crate::kit::*;

#[test]
fn reading_everything_opens_no_shell() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("eyes");
    stack.pod("eyes");
    stack.admin.apply(
        "Role read-all {rules: [{name: r, actions: [k8s/*/read]}]}
        RoleBinding eyes-read {role: read-all, scope: /acme/eyes, subjects: {people: [eye@eyes.example]}}",
    );
    let eye = stack.server.user("eye@eyes.example").in_namespace("eyes");
    eye.kubectl("get pod web").ok();
    eye.kubectl("exec web -- true").env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "true").refused("k8s/pods/exec");
    assert!(cluster_allows(&stack.cluster, "eye@eyes.example", "-n eyes get pods"));
    assert!(!cluster_allows(&stack.cluster, "eye@eyes.example", "-n eyes get pods --subresource exec"));
}

#[test]
fn a_deny_of_shells_stops_every_kind() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("shells");
    stack.pod("shells");
    let ana = stack.user_with_role("contributor", "shells");
    let (copy, debug) = (
        format!("cp {} web:/tmp/x", ana.file("x", "x")),
        format!("debug web --image {IMAGE} --profile general -- true"),
    );
    check_each(["exec web -- true", &copy, &debug], |line| {
        ana.kubectl(line).ok();
    });
    stack.admin.apply(
        "Role shells {rules: [{name: r, action: k8s/pods/exec}]}
        RoleBinding no-shells {deny: true, role: shells, subjects: {people: [contributor@shells.example]}}",
    );
    check_each(["exec web -- true", "attach web", &copy, &debug], |line| {
        ana.kubectl(line).refused(
            "denied k8s/pods/exec on \"web\" in namespace shells of cluster prod by RoleBinding default/no-shells",
        );
    });
}

#[test]
fn a_grant_fills_an_exception_and_never_beats_a_deny() {
    let stack = Stack::shared();
    stack.add_resource_group("but");
    stack.admin.apply("Role but-secrets {rules: [{name: r, actions: [k8s/*], notActions: [k8s/secrets/*]}]}
        Role but-reveal {rules: [{name: r, action: k8s/secrets/reveal}]}
        RoleBinding but {role: but-secrets, scope: /acme/but, subjects: {people: [a@but.example, b@but.example]}}
        RoleBinding but-never {deny: true, role: but-reveal, subjects: {people: [b@but.example]}}
        AccessPolicy but {role: but-reveal, scope: /acme/but, eligible: {people: [a@but.example, b@but.example]}, maxDuration: 1h}");
    let [excepted, denied] =
        ["a", "b"].map(|name| stack.server.user(&format!("{name}@but.example")).in_namespace("but"));
    excepted.kubectl("get secrets").refused("keelward request create but");
    for user in [&excepted, &denied] {
        user.run("request create but --reason incident").says("active");
    }
    excepted.kubectl("get secrets").ok();
    denied.kubectl("get secrets").refused("default/but-never");
}

#[test]
fn one_member_is_denied_one_namespace_on_both_paths() {
    let stack = Stack::shared();
    stack.add_resource_group("crew");
    create(&stack.cluster, [namespace("crew-vault", json!({}))]);
    stack.admin.apply("Team crew {members: [a@crew.example, b@crew.example]}
        Scope crew-vault {targets: [{kubernetes: {namespace: crew-vault}}]}
        RoleBinding crew {role: keelward-builtin/contributor, scope: /acme/crew, subjects: {teams: [crew]}}
        RoleBinding crew-not-b {deny: true, role: keelward-builtin/contributor, subjects: {people: [b@crew.example]}, constraint: {resource: {scopeRef: crew-vault}}}");
    create(&stack.cluster, [namespace("crew-new", json!({}))]);
    let directly =
        |who, namespace| cluster_allows(&stack.cluster, who, &format!("-n {namespace} list pods --as-group team:crew"));
    eventually("the new namespace's bindings", || directly("b@crew.example", "crew-new"));
    let cases = itertools::iproduct!(["a@crew.example", "b@crew.example"], ["crew", "crew-vault", "crew-new"]);
    check_each(cases, |(who, namespace)| {
        let expected = (who, namespace) != ("b@crew.example", "crew-vault");
        let through_gateway = stack.server.user(who).kubectl(&format!("-n {namespace} get pods")).succeeds();
        assert_eq!((through_gateway, directly(who, namespace)), (expected, expected), "{who} in {namespace}");
    });
}

#[test]
fn a_secret_denied_by_name_is_in_no_list_and_can_i_matches_each_request() {
    let stack = Stack::shared();
    stack.add_resource_group("named");
    for name in ["open", "root"] {
        stack.kubectl(&format!("-n named create secret generic {name} --from-literal k=v")).ok();
    }
    let ana = stack.user_with_role("contributor", "named");
    stack.admin.apply("Scope named-root {targets: [{kubernetes: {name: root}}]}
        Role named-secrets {rules: [{name: r, actions: [k8s/secrets/*]}]}
        RoleBinding named-not-root {deny: true, role: named-secrets, subjects: {people: [contributor@named.example]}, constraint: {resource: {scopeRef: named-root}}}");
    let cases = [
        ("get secret/open", "GET /open", true),
        ("get secret/root", "GET /root", false),
        ("list secrets", "GET ", false),
        ("watch secrets", "GET ?watch=1", false),
        ("list secret/open", "GET ?fieldSelector=metadata.name=open", true),
        ("list secret/root", "GET ?fieldSelector=metadata.name=root", false),
        ("deletecollection secrets", "DELETE ?dryRun=All", false),
        ("delete secret/root", "DELETE /root?dryRun=All", false),
        ("delete secret/open", "DELETE /open?dryRun=All", true),
    ];
    check_each(cases, |(can_i, request, allowed)| {
        let reply = ana.http(&request.replace(' ', " /k8s/prod/api/v1/namespaces/named/secrets"));
        assert_eq!(
            (ana.kubectl(&format!("auth can-i {can_i}")).succeeds(), reply.status),
            (allowed, if allowed { 200 } else { 403 }),
            "{can_i}"
        );
    });
    assert!(!cluster_allows(&stack.cluster, "contributor@named.example", "-n named get secret/root"));
}

#[test]
fn someone_with_two_of_fifty_namespaces_sees_those_two() {
    let stack = Stack::shared();
    create(
        &stack.cluster,
        (0..48)
            .map(|number| format!("others-{number}"))
            .chain(["two-b".into()])
            .map(|name| namespace(&name, json!({}))),
    );
    stack.add_resource_group("two");
    let ana = stack.user_with_role("reader", "two");
    assert_eq!(ana.kubectl("get namespaces --chunk-size=1 -o name").ok(), "namespace/two\nnamespace/two-b");
    assert_eq!(ana.kubectl("auth can-i list namespaces").ok(), "yes");
    ana.kubectl("get namespace others-1").refused("no right in the namespace");
    ana.kubectl("get pods -A --field-selector spec.nodeName=x").refused("It is allowed with -n in: two, two-b");

    let mut watch = ana.kubectl("get --raw /api/v1/namespaces?watch=1&resourceVersion=0").spawn();
    watch.prints("\"name\":\"two-b\"");
    create(&stack.cluster, [namespace("two-c", json!({}))]);
    watch.prints("\"code\":410");
    assert!(!watch.output().contains("others-"));
}

#[test]
fn the_halves_of_two_roles_never_combine() {
    let stack = Stack::shared();
    stack.add_resource_group("halves");
    stack.add_resource_group("wide");
    let ana = stack.user_with_role("contributor", "halves");
    stack.admin.apply(
        "RoleBinding halves-wide {role: keelward-builtin/reader, subjects: {people: [contributor@halves.example]}}",
    );
    ana.kubectl("create configmap x").ok();
    ana.kubectl("-n wide get configmaps").ok();
    ana.kubectl("-n wide create configmap x").refused("k8s/configmaps/write");
    assert!(!cluster_allows(&stack.cluster, "contributor@halves.example", "-n wide create configmaps"));
}
