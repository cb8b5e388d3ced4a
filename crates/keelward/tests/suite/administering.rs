//! Running a cluster with no credentials of its own.

use crate::kit::*;

const ADMINISTER: &str = "k8s/cluster/administer";

/// An operator for the group `<name>.example`, which gives `view` and `edit` these of its kinds.
fn operator(name: &str, kinds: &str) -> String {
    include_str!("operator.yaml").replace("GROUP", name).replace("KINDS", kinds)
}

fn object(group: &str, kind: &str, name: &str) -> String {
    let metadata = json!({"name": name, "finalizers": ["clay.example/cooling"]});
    json!({"apiVersion": format!("{group}.example/v1"), "kind": kind, "metadata": metadata}).to_string()
}

/// A server whose cluster has lost its admin's kubeconfig, and a person who is an admin.
fn without_admin_kubeconfig() -> (Stack, User) {
    let stack = Stack::own(Size::Controllers);
    stack.add_resource_group("shop");
    stack.admin.apply("Team admins {members: [root@x.example]}");
    std::fs::remove_file(stack.cluster.kubeconfig()).unwrap();
    let root = stack.server.user("root@x.example");
    (stack, root)
}

#[test]
fn an_admin_installs_operators_in_three_ways_and_a_team_then_uses_them() {
    let (stack, root) = without_admin_kubeconfig();
    let editor = stack.user_with_role("editor", "shop");
    let chart_of = |name| chart(root.home.path(), &[("templates/operator.yaml", &operator(name, "\"*\""))]);
    root.kubectl("apply -f -").stdin(operator("clay", "\"*\"")).ok();
    root.client("helm", &format!("install glass {} --wait", chart_of("glass"))).ok();
    root.run(&format!("helm install iron {} --cluster prod -n default", chart_of("iron"))).says("succeeded");

    // It was used only for RBAC that hands on more than the catalogue has.
    let used = root.audit(&format!("--action {ADMINISTER} --outcome allowed"));
    let names = column(&used, "/reason");
    assert!(!names.is_empty() && names.iter().all(|why| why.contains("hands on more")), "{used}");
    assert!(column(&used, "/operation").iter().all(|operation| operation.contains("rbac")), "{used}");

    for name in ["clay", "glass", "iron"] {
        let account = format!("--as system:serviceaccount:default:{name}");
        eventually("the aggregated role", || root.kubectl(&format!("auth can-i get /metrics {account}")).succeeds());
        root.kubectl(&format!("auth can-i --list {account}")).says(&format!("*.{name}.example"));
        root.kubectl(&format!("auth can-i delete nodes {account}")).refused("no");
    }
    root.kubectl("get --raw /metrics").says("apiserver_request_total");
    root.kubectl("create -f -").stdin(object("clay", "Glaze", "blue")).says("created");
    editor.kubectl("create -f -").stdin(object("clay", "Kiln", "big")).refused("no action carries create kilns");

    let actions = root.run("action generate --cluster prod --whole-groups --built-in").ok();
    assert_eq!(actions.matches("kind: Action").count(), 3);
    root.run("apply --wait -f -").stdin(actions).fails("over the ceiling");
    // An Action that is over the ceiling takes nothing from an admin.
    root.kubectl("get glazes.clay.example").says("blue");
    editor.run("cluster apply prod --through-gateway").refused(ADMINISTER);
    root.run("cluster apply --all --through-gateway").says("prod");
    assert_eq!(root.cluster_state("prod"), "InSync");
    let raised = column(&root.audit(&format!("--action {ADMINISTER} --principal root@x.example")), "/reason");
    assert!(raised.contains(&"raising the ceiling".into()));

    editor.kubectl("create -f -").stdin(object("clay", "Kiln", "big")).says("created");
    editor.kubectl("get kilns.clay.example -A").says("big");
    editor.kubectl("delete kilns.clay.example big --wait=false").ok();
    editor.kubectl("patch kilns.clay.example big --type merge -p '{\"metadata\": {\"finalizers\": null}}'").ok();
    editor.kubectl("get kilns.clay.example big").refused("not found");
    editor.kubectl("get glazes.clay.example").refused("no binding gives");

    // A later version adds a kind, which needs nothing more.
    root.kubectl("apply -f -").stdin(widget_definition("clay.example").to_string()).ok();
    eventually("the new kind", || {
        editor.http("GET /k8s/prod/apis/clay.example/v1/namespaces/shop/widgets").status == 200
    });
    root.run("cluster verify prod").says("0 beyond the policy");
    root.client("helm", "uninstall glass").ok();
}

#[test]
fn generated_actions_follow_an_operators_own_roles_and_a_missing_group_needs_no_admin() {
    let (_stack, root) = without_admin_kubeconfig();
    root.apply("Action elsewhere {apiGroups: [elsewhere.example]}");
    assert_eq!(root.cluster_state("prod"), "InSync");

    root.kubectl("apply -f -").stdin(operator("clay", "kilns")).ok();
    root.kubectl("wait --for condition=established crd --all").ok();
    let built_in = |flags: &str| {
        let objects = root.run(&format!("action generate --cluster prod {flags}")).json();
        let objects = objects.get("items").unwrap_or(&objects).as_array().unwrap().clone();
        Vec::from_iter(
            objects.iter().filter(|it| it["spec"]["builtIn"] == true).map(|it| it["metadata"]["name"].clone()),
        )
    };
    let given = ["kilns.clay.example-delete", "kilns.clay.example-read", "kilns.clay.example-write"];
    assert_eq!(built_in("--built-in"), given);
    assert_eq!(built_in("--built-in --whole-groups"), given);
    assert!(built_in("--whole-groups").is_empty());

    root.kubectl("apply -f -").stdin(widget_definition("elsewhere.example").to_string()).ok();
    eventually("the group to be missed", || root.cluster_state("prod") == "NeedsClusterAdmin");
    root.run("cluster status prod").says("keelward cluster apply prod --through-gateway");
}

#[test]
fn administering_is_refused_under_any_deny_and_never_reaches_keelwards_own_objects() {
    let (stack, root) = without_admin_kubeconfig();
    root.kubectl("apply -f -").stdin(widget_definition("acme.example").to_string()).ok();
    root.kubectl("wait --for condition=established crd --all").ok();
    let own_objects = [
        "delete clusterrolebinding keelward-administer",
        "label clusterrole keelward-projector a=b",
        "label clusterrole keelward-gateway-bind-edit a=b",
        "delete namespace keelward-system",
        "-n keelward-system create token keelward-gateway",
    ];
    check_each(own_objects, |line| drop(root.kubectl(line).refused("objects that Keelward manages")));
    let other_impersonation = [
        "get pods --as system:serviceaccount:default:default",
        "auth can-i get pods --as someone",
        "auth can-i get pods --as system:serviceaccount:a:b --as-group system:masters",
    ];
    check_each(other_impersonation, |line| drop(root.kubectl(line).refused("--as works through Keelward only")));
    root.kubectl("auth can-i '*' '*'").says("yes");

    let mut watch = root.kubectl("-n shop get widgets --watch").spawn();
    root.kubectl("-n shop create -f -").stdin(object("acme", "Widget", "seen")).ok();
    watch.prints("seen");
    stack.admin.apply(
        "Role shells {rules: [{name: r, actions: [k8s/pods/exec]}]}
        RoleBinding no-shells {deny: true, role: shells, scope: /acme/shop, subjects: {people: [root@x.example]}}",
    );
    watch.ends();
    let needing = [
        "get widgets",
        "get --raw /metrics",
        "create clusterrolebinding me --clusterrole cluster-admin --user oidc:root@x.example",
        "auth can-i get pods --as system:serviceaccount:default:default",
        "auth can-i '*' '*'",
    ];
    check_each(needing, |line| drop(root.kubectl(line).refused("RoleBinding default/no-shells")));
    root.run("cluster apply prod --through-gateway").refused("RoleBinding default/no-shells");
    root.kubectl("create clusterrole plain --verb get --resource nodes").ok();
}

#[test]
fn administering_can_be_asked_for_and_left_out_of_a_cluster() {
    let stack = Stack::own(Size::ControlPlane);
    let apply = |flags: &str| {
        stack.admin.run(&format!("cluster apply prod --kubeconfig {} {flags}", stack.cluster.kubeconfig()))
    };
    stack.admin.apply(
        "AccessPolicy rescue {role: keelward-builtin/cluster-admin, eligible: {people: [sre@x.example]}, maxDuration: 1h}",
    );
    let sre = stack.server.user("sre@x.example");
    sre.kubectl("get --raw /metrics").refused("keelward request create rescue");
    sre.run("request create rescue --cluster prod --reason outage").ok();
    sre.kubectl("get --raw /metrics").ok();
    sre.kubectl("create clusterrolebinding x --clusterrole cluster-admin --user x").ok();
    assert!(!cluster_allows(&stack.cluster, "sre@x.example", "get /metrics"));

    apply("--no-administer").says("nobody can administer");
    apply("").says("nobody can administer");
    eventually("the status", || stack.admin.run("cluster status prod").json()["canAdminister"] == false);
    stack.kubectl("get clusterrolebinding keelward-administer").refused("not found");
    let needing = [
        "get --raw /metrics",
        "create clusterrolebinding y --clusterrole cluster-admin --user y",
        "auth can-i get pods --as system:serviceaccount:default:default",
        "auth can-i '*' '*'",
    ];
    check_each(needing, |line| drop(sre.kubectl(line).refused("installed without")));
    sre.run("cluster apply prod --through-gateway").refused("installed without");
    sre.kubectl("get nodes").ok();
    assert!(stack.admin.audit("--principal sre@x.example --outcome refused").to_string().contains("installed without"));

    apply("--administer").says("keelward:administer is bound to cluster-admin");
    eventually("the binding", || sre.kubectl("get --raw /metrics").succeeds());
    eventually("the status", || stack.admin.run("cluster status prod").json()["canAdminister"] == true);
}
