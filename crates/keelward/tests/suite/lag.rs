//! What the policy allows works, in a namespace that is new or on its way out, and under a binding that is new.

use crate::kit::*;

fn write_map(user: &User, namespace: &str) -> Reply {
    let request = user.request(&format!("POST /k8s/prod/api/v1/namespaces/{namespace}/configmaps"));
    Reply::to(request.json(&json!({"metadata": {"generateName": "first-"}})))
}

#[test]
fn the_first_write_in_a_new_namespace_or_under_a_new_binding_succeeds() {
    let stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("new");
    let (ana, reader) = (stack.user_with_role("contributor", "new"), stack.user_with_role("reader", "new"));
    for round in 0..5 {
        let name = format!("new-{round}");
        let made =
            Reply::to(stack.admin.request("POST /k8s/prod/api/v1/namespaces").json(&namespace(&name, json!({}))));
        assert_eq!((made.status, write_map(&ana, &name).status, write_map(&reader, &name).status), (201, 201, 403));

        let who = format!("p{round}@new.example");
        let newcomer = stack.server.user(&who);
        let binding = format!(
            "RoleBinding b{round} {{role: keelward-builtin/contributor, scope: /acme/new, subjects: {{people: [{who}]}}}}"
        );
        let apply = "mutation($text: String!) { apply(sources: [{name: \"b\", text: $text}]) { revision } }";
        stack.admin.graphql(apply, json!({"text": short(&binding)}));
        assert_eq!(write_map(&newcomer, "new").status, 201);
    }
    ana.kubectl("-n new-typo create configmap x").refused("has no namespace");
}

#[test]
fn a_request_that_waits_for_the_projector_is_decided_again() {
    let stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("slow");
    let ana = stack.user_with_role("reader", "slow");
    stack.kubectl("delete clusterrolebinding keelward-projector").ok();
    eventually("the projector is stopped", || stack.admin.cluster_state("prod") == "NeedsClusterAdmin");
    let wider = |name| {
        format!(
            "RoleBinding {name} {{role: keelward-builtin/contributor, subjects: {{people: [reader@slow.example]}}}}"
        )
    };

    stack.admin.run("apply -f -").stdin(short(&wider("first"))).ok();
    let refused = write_map(&ana, "slow");
    assert!(refused.text.contains("cannot create resource"), "{refused:?}");
    assert!(refused.headers["warning"].to_str().unwrap().contains("the RBAC of prod does not"));
    ana.kubectl("auth can-i create configmaps").refused("the RBAC of prod does not");
    ana.kubectl("auth can-i list configmaps").ok();

    stack.admin.run("delete rolebinding first").ok();
    stack.admin.run("apply -f -").stdin(short(&wider("second"))).ok();
    let allowed = || stack.admin.audit("--action k8s/configmaps/write --outcome allowed").as_array().unwrap().len();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| write_map(&ana, "slow"));
        eventually("it is waiting", || allowed() == 2);
        stack.admin.ask(r#"mutation { lock(principal: "reader@slow.example") { revision } }"#);
        let answer = waiting.join().unwrap();
        assert!(answer.text.contains("is locked"), "{answer:?}");
    });
}

#[test]
fn the_owner_of_a_terminating_namespace_can_clear_the_finalizer_that_holds_it() {
    let stack = Stack::shared();
    stack.add_resource_group("stuck");
    stack.add_resource_group("beside");
    stack.admin.apply(
        "Role stuck {rules: [{name: r, actions: [k8s/configmaps/*]}]}
        RoleBinding stuck {role: stuck, scope: /acme/stuck, subjects: {people: [ana@stuck.example]}}",
    );
    let (ana, reader) =
        (stack.server.user("ana@stuck.example").in_namespace("stuck"), stack.user_with_role("reader", "stuck"));
    let held = |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": "stuck", "name": "held", "finalizers": ["acme.example/hold"]}});
    create(&stack.cluster, [held("ConfigMap"), held("Secret")]);
    stack.kubectl("delete namespace stuck --wait=false").ok();
    eventually("its RBAC is gone", || stack.kubectl("-n stuck get rolebindings -o name").ok().is_empty());

    let clear = r#"--type merge -p '{"metadata": {"finalizers": null}}'"#;
    reader.kubectl("get secrets").says("held");
    reader.run("helm list --cluster prod -n stuck").ok();
    reader.kubectl(&format!("patch configmap held {clear}")).refused("no binding");
    ana.kubectl("auth can-i patch configmaps").ok();
    ana.kubectl("-n beside get configmaps").refused("no binding");
    assert!(!cluster_allows(&stack.cluster, "ana@stuck.example", "-n beside list configmaps"));
    ana.kubectl(&format!("patch configmap held {clear}")).says("patched");

    let leftovers = || stack.kubectl("get clusterrolebindings -o wide").ok().contains("terminating:default/stuck");
    assert!(leftovers());
    stack.kubectl(&format!("-n stuck patch secret held {clear}")).ok();
    eventually("the namespace has gone, and its groups with it", || !leftovers());
}
