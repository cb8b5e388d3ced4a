//! What a team does for itself: binding the stock roles, and making namespaces.

use crate::kit::*;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

#[test]
fn an_owner_binds_view_and_edit_unless_a_deny_touches_them_and_is_told_what_else_would_do() {
    let stack = Stack::shared();
    stack.add_resource_group("stock");
    let owner = stack.user_with_role("owner", "stock");
    let bind = |name: &str, role: &str| {
        owner.kubectl(&format!("create rolebinding {name} --clusterrole {role} --serviceaccount stock:robot"))
    };
    eventually("the stock roles", || stack.kubectl("get clusterrole edit -o json").ok().contains("impersonate"));
    bind("looks", "view").says("created");
    bind("works", "edit").says("created");
    owner.kubectl("set subject rolebinding works --user another").says("updated");
    bind("rules", "cluster-admin").refused("k8s/cluster/administer");
    owner.kubectl("create role nodes --verb get --resource nodes").refused("that takes k8s/nodes/read");
    owner.kubectl("create clusterrolebinding stock --clusterrole view --user x").refused("no binding gives");

    stack.admin.apply(
        "Role stock-shells {rules: [{name: r, actions: [k8s/pods/exec]}]}
        RoleBinding stock-no-shells {deny: true, role: stock-shells, scope: /acme/stock, subjects: {people: [owner@stock.example]}}
        Role stock-binder {rules: [{name: r, actions: [k8s/rolebindings/*]}]}
        RoleBinding stock-binder {role: stock-binder, scope: /acme/stock, subjects: {people: [binder@stock.example]}}",
    );
    bind("works-again", "edit").refused("RoleBinding default/stock-no-shells");
    bind("looks-again", "view").says("created");
    let binder = stack.server.user("binder@stock.example").in_namespace("stock");
    binder
        .kubectl("create rolebinding mine --clusterrole view --user x")
        .refused("binding view takes all that it gives");
}

#[test]
fn managers_make_and_delete_namespaces_that_stay_in_their_group() {
    let stack = Stack::shared();
    stack.add_resource_group("pr");
    let ana = stack.user_with_role("editor", "pr");
    ana.kubectl("create namespace pr-1").refused("k8s/namespaces/write");
    stack.admin.apply(
        "ResourceGroup pr {boundary: acme, namespaces: [pr, pr-*], namespaceManagers: {people: [editor@pr.example]}, podSecurity: baseline}
        ResourceGroup pr-vault {boundary: acme, namespaces: [pr-vault]}
        ResourceGroup pr-gold {boundary: acme, namespaces: [pr-*], namespaceSelector: tier=gold}",
    );

    ana.kubectl("-n pr-1 get pods").says("No resources found");
    ana.kubectl("-n pr-1 get pod web").refused("NotFound");
    ana.kubectl("create namespace pr-1").says("gets the label");
    ana.kubectl("-n pr-1 create configmap at-once").says("created");
    let labels = |name: &str| stack.kubectl(&format!("get namespace {name}")).json()["metadata"]["labels"].take();
    assert_eq!(labels("pr-1")[ENFORCE], "baseline");
    ana.kubectl("label namespace pr-1 colour=red").ok();
    assert_eq!(labels("pr-1")["colour"], "red");
    ana.kubectl("create namespace pr-dry --dry-run=server").ok();
    stack.kubectl("get namespace pr-dry").refused("not found");

    let with = |labels: Value| namespace("pr-2", labels).to_string();
    let mut owned = namespace("pr-2", json!({}));
    owned["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Node", "name": "x", "uid": "1"}]);
    let cases = [
        ("create namespace elsewhere", String::new(), "k8s/namespaces/write"),
        ("create namespace pr-vault", String::new(), "/acme/pr-vault"),
        ("create -f -", with(json!({"tier": "gold"})), "/acme/pr-gold"),
        ("apply --server-side -f -", with(json!({ENFORCE: "privileged"})), "weaken Pod Security"),
        ("create -f -", owned.to_string(), "metadata.ownerReferences"),
        ("label namespace pr-1 tier=gold", String::new(), "/acme/pr-gold"),
        ("label namespace pr-1 pod-security.kubernetes.io/enforce-", String::new(), "weaken Pod Security"),
        ("annotate namespace pr-1 scheduler.alpha.kubernetes.io/node-selector=a=b", String::new(), "node-selector"),
        ("delete namespace default", String::new(), "k8s/namespaces/delete"),
    ];
    check_each(cases, |(line, input, words)| drop(ana.kubectl(line).stdin(input).refused(words)));
    stack.kubectl("get namespace pr-2").refused("not found");

    for (program, name) in [("helm", "pr-4"), ("helm3", "pr-3")] {
        let folder = chart(ana.home.path(), &[]);
        ana.client(program, &format!("install hi {folder} -n {name} --create-namespace")).says("deployed");
        assert_eq!(labels(name)[ENFORCE], "baseline");
    }
    ana.kubectl("auth can-i delete namespace/pr-1").says("yes");
    ana.kubectl("delete namespace pr-1").says("deleted");
    stack.kubectl("get namespace pr-1").refused("not found");
    let managed = stack.admin.audit("--action k8s/namespaces/manage --namespace pr-1 --outcome allowed");
    assert_eq!(column(&managed, "/binding"), ["keelward-builtin/pr.namespace-managers"; 3]);
    assert_eq!(column(&managed, "/reason"), ["creating it", "changing it", "deleting it"]);

    // Each apply owns its labels, and so can change and remove them.
    for applied in [json!({"v": "a"}), json!({"v": "b"}), json!({"v": "c"}), json!({})] {
        ana.kubectl("apply --server-side -f -").stdin(with(applied.clone())).ok();
        assert_eq!((&labels("pr-2")["v"], &labels("pr-2")[ENFORCE]), (&applied["v"], &json!("baseline")));
    }

    ana.kubectl("auth can-i create namespace/pr-9").says("yes");
    ana.kubectl("auth can-i create namespace/pr-vault").refused("/acme/pr-vault");
    stack.admin.run("who-can k8s/namespaces/delete --cluster prod").says("k8s/namespaces/manage");
    stack.admin.apply(
        "Role pr-all {rules: [{name: r, actions: [k8s/*]}]}
        Scope pr-hidden {targets: [{kubernetes: {namespace: pr-*, name: hidden}}]}
        RoleBinding pr-stop {deny: true, role: pr-all, subjects: {people: [editor@pr.example]}, constraint: {resource: {scopeRef: pr-hidden}}}",
    );
    let stopped =
        ["create namespace pr-9", "create namespace pr-2", "delete namespace pr-2", "auth can-i delete namespace/pr-2"];
    check_each(stopped, |line| drop(ana.kubectl(line).refused("RoleBinding default/pr-stop")));
}

#[test]
fn tools_that_apply_the_teams_own_namespace_unchanged_work_without_any_right_to_it() {
    let stack = Stack::shared();
    stack.add_resource_group("same");
    let ana = stack.user_with_role("editor", "same");
    let version = || stack.kubectl("get namespace same").json()["metadata"]["resourceVersion"].take();
    let before = version();

    for (program, release) in [("helm", "four"), ("helm3", "three")] {
        let folder = chart(ana.home.path(), &[]);
        ana.client(program, &format!("upgrade --install {release} {folder} -n same --create-namespace"))
            .says("deployed");
    }
    let releases = format!("releases:\n  - {{name: filed, namespace: same, chart: {}}}\n", chart(ana.home.path(), &[]));
    ana.client("helmfile", &format!("sync -f {}", ana.file("helmfile.yaml", releases))).says("deployed");
    ana.file("site/namespace.yaml", namespace("same", json!({})).to_string());
    let site = ana.file("site/kustomization.yaml", "{resources: [namespace.yaml], configMapGenerator: [{name: site}]}");
    let site = site.trim_end_matches("/kustomization.yaml");
    ana.kubectl(&format!("apply -k {site}")).says("nothing was written");
    ana.kubectl(&format!("apply --server-side -k {site}")).ok();
    assert_eq!(version(), before);

    ana.kubectl("label namespace same colour=red").refused("k8s/namespaces/write");
    ana.kubectl("delete namespace same").refused("k8s/namespaces/delete");
    ana.kubectl("create namespace same").refused("already exists");
    ana.kubectl("create namespace kube-public").refused("k8s/namespaces/write");

    // The answer is the Namespace, so it is not for someone who is denied the sight of that.
    let touch = || {
        let request = ana.request("PATCH /k8s/prod/api/v1/namespaces/same");
        Reply::to(request.header("content-type", "application/merge-patch+json").body("{}"))
    };
    assert_eq!(touch().status, 200);
    stack.admin.apply(
        "Role same-sight {rules: [{name: r, actions: [k8s/namespaces/read]}]}
        RoleBinding same-unseen {deny: true, role: same-sight, subjects: {people: [editor@same.example]}}",
    );
    assert_eq!(touch().status, 403);
    assert_eq!(version(), before);
}

#[test]
fn a_node_operator_with_a_custom_role_drains_a_node() {
    let stack = Stack::own(Size::ControlPlane);
    create(&stack.cluster, [json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one"}})]);
    stack.admin.apply(
        "Role nodes {rules: [{name: r, clusterWide: true, actions: [k8s/nodes/read, k8s/nodes/write, k8s/pods/read, k8s/pods/evict]}]}
        RoleBinding nodes {role: nodes, subjects: {people: [ops@x.example]}}",
    );
    let ops = stack.server.user("ops@x.example");
    ops.kubectl("drain one").says("drained");
    ops.kubectl("delete node one").refused("no binding gives");
    assert!(cluster_allows(&stack.cluster, "ops@x.example", "patch nodes"));
}
