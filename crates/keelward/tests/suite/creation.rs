//! A request that can create is judged as a create.

use crate::kit::*;

#[test]
fn a_deny_on_create_stops_a_server_side_apply_and_spares_what_cannot_create() {
    let stack = Stack::own(Size::ControlPlane);
    create(&stack.cluster, [widget_definition("acme.example")]);
    stack.add_resource_group("shop");
    let action = |name, group, verbs| {
        format!(
            "Action {group}-{name} {{action: k8s/widgets.{group}/{name}, namespaced: true, rules: [{{apiGroups: [{group}], resources: [widgets], verbs: [{verbs}]}}]}}\n"
        )
    };
    // No definition serves the second group, as none does for an aggregated API server, whose update may create.
    let actions = ["acme.example", "served.example"]
        .map(|group| action("make", group, "create") + &action("edit", group, "get, list, update, patch"));
    stack.admin.run("apply -f -").stdin(short(&actions.concat())).ok();
    stack.admin.run(&format!("cluster apply prod --kubeconfig {}", stack.cluster.kubeconfig())).ok();
    stack.admin.apply(
        "Role all {rules: [{name: r, actions: [k8s/widgets.*, k8s/configmaps/*]}]}
        Role make {rules: [{name: r, actions: [k8s/widgets.*/make]}]}
        RoleBinding all {role: all, scope: /acme/shop, subjects: {people: [ana@x.example, ben@x.example]}}
        RoleBinding no-making {deny: true, role: make, subjects: {people: [ben@x.example]}}",
    );
    let [ana, ben] = ["ana", "ben"].map(|name| stack.server.user(&format!("{name}@x.example")).in_namespace("shop"));
    let widget =
        |name| json!({"apiVersion": "acme.example/v1", "kind": "Widget", "metadata": {"name": name}}).to_string();

    ana.kubectl("apply --server-side -f -").stdin(widget("old")).says("serverside-applied");
    ben.kubectl("apply --server-side -f -").stdin(widget("new")).refused("no-making");
    check_each(["application/apply-patch+yaml; charset=utf-8", "application/apply-patch+cbor"], |content_type| {
        let request = ben.request("PATCH /k8s/prod/apis/acme.example/v1/namespaces/shop/widgets/new?fieldManager=x");
        assert_eq!(Reply::to(request.header("content-type", content_type).body(widget("new"))).status, 403);
    });
    let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: before}}}}\n---\n{}", widget("new"));
    let apply = "mutation($m: String!) { applyManifest(cluster: \"prod\", namespace: \"shop\", manifest: $m) }";
    assert!(ben.graphql(apply, json!({"m": manifest})).to_string().contains("no-making"));
    assert_eq!(stack.kubectl("-n shop get widgets,configmaps -o name").ok(), "widget.acme.example/old");
    assert_eq!(
        column(&stack.admin.audit("--action k8s/widgets.acme.example/make --outcome allowed"), "/name"),
        ["old"]
    );

    ben.kubectl("label widget old edited=yes").says("labeled");
    ben.kubectl("replace -f -").stdin(ben.kubectl("get widget old -o json").ok()).says("replaced");
    ben.kubectl("auth can-i update widgets").ok();
    let put = "PUT /k8s/prod/apis/served.example/v1/namespaces/shop/widgets/new";
    assert_eq!((ana.http(put).status, ben.http(put).status), (404, 403));
}
