//! Signing in to a cluster itself, past the gateway, with the API server configured from our own ConfigMap.

use crate::kit::*;

const POLICY: &str = "Team pay {members: [ana@x.example, cy@x.example]}
    RoleBinding pay {role: keelward-builtin/contributor, scope: /acme/pay, subjects: {teams: [pay]}}
    Role secrets {rules: [{name: r, action: k8s/secrets/reveal}]}
    RoleBinding not-cy {deny: true, role: secrets, subjects: {people: [cy@x.example]}}";

/// Restarts the API server with the ConfigMap's files.
pub fn configure(admin: &User, name: &str, cluster: &mut Cluster, with_guard: bool) {
    let files = kubectl(cluster, "-n keelward-system get configmap keelward-kubeapi-oidc").json()["data"].take();
    let guard = admin.file("guard.kubeconfig", admin.run(&format!("cluster guard-kubeconfig {name}")).ok());
    let flag = |sort: &str| {
        let text = files[format!("{sort}.yaml")]
            .as_str()
            .unwrap()
            .replace(keelward_kubernetes::installation::GUARD_KUBECONFIG, &guard);
        format!("--{sort}-config={}", admin.file(&format!("{name}-{sort}.yaml"), text))
    };
    cluster.restart(&[&*flag("authentication"), &flag("authorization")][..if with_guard { 2 } else { 1 }]);
    eventually("the projector is back", || admin.cluster_state(name) == "InSync");
}

fn stack(size: Size, with_guard: bool) -> Stack {
    let mut stack = Stack::own(size);
    stack.add_resource_group("pay");
    stack.kubectl("-n pay create secret generic db").ok();
    stack.admin.apply(POLICY);
    configure(&stack.admin, "prod", &mut stack.cluster, with_guard);
    stack
}

#[test]
fn a_deny_holds_past_the_gateway_and_a_direct_token_opens_nothing_else() {
    let stack = stack(Size::ControlPlane, false);
    let mut other = Cluster::start(Size::ControlPlane, &[]);
    stack.admin.add_cluster("other", &other);
    configure(&stack.admin, "other", &mut other, false);

    let [ana, cy] = ["ana@x.example", "cy@x.example"].map(|who| stack.server.user(who));
    let [as_ana, as_cy, as_ana_elsewhere] = [(&ana, "prod"), (&cy, "prod"), (&ana, "other")]
        .map(|(user, cluster)| user.kubectl_with_kubeconfig(&format!("--direct --cluster {cluster}")));
    eventually("both API servers have our keys", || {
        as_ana("auth whoami").succeeds() && as_ana_elsewhere("auth whoami").succeeds()
    });
    as_ana("auth whoami").says("team:pay");
    as_ana("-n pay get secret db").ok();
    as_cy("-n pay get pods").ok();
    as_cy("-n pay get secret db").refused("User \"oidc:cy@x.example\" cannot get resource \"secrets\"");
    assert_eq!(stack.admin.audit("--action k8s/*"), json!([]), "none of that went through the gateway");

    let token = ana.ask(r#"mutation { directToken(cluster: "prod") { token } }"#)["token"].as_str().unwrap().to_owned();
    let with_it = format!("--token {token} -n pay get pods");
    as_ana(&with_it).ok();
    as_ana_elsewhere(&with_it).refused("logged in");
    assert_eq!(stack.server.with_token(&token).http("GET /k8s/prod/version").status, 401);
    assert!(stack.server.with_token(&token).error_of("{ me { principal } }").starts_with("UNAUTHENTICATED"));

    stack.admin.run("token rotate-issuer-key").ok();
    as_ana("-n pay get pods").ok();
    as_ana(&with_it).ok();

    // The token still claims the team.
    stack.admin.apply("Team pay {members: [cy@x.example]}");
    as_ana(&with_it).refused("forbidden");

    stack.cluster.signal("STOP");
    stack
        .admin
        .run("apply -f -")
        .stdin(short(
            "Team pay {}\nRoleBinding cy {role: keelward-builtin/cluster-viewer, subjects: {people: [cy@x.example]}}",
        ))
        .ok();
    assert!(
        cy.error_of(r#"mutation { directToken(cluster: "prod") { token } }"#)
            .contains("has not confirmed a revocation")
    );
    stack.cluster.signal("CONT");
    eventually("the revocation is confirmed", || as_cy("get nodes").succeeds());
}

#[test]
fn verify_names_a_hand_written_binding_that_goes_beyond_the_policy() {
    let stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("pay");
    stack.admin.apply(POLICY);
    stack.admin.run("cluster verify prod").says(" 0 beyond the policy");
    stack.kubectl("create clusterrolebinding back-door --clusterrole cluster-admin --user oidc:cy@x.example").ok();
    stack.kubectl("-n default create role peek --verb get --resource secrets --resource-name one").ok();
    stack.kubectl("-n default create rolebinding peek --role peek --group team:pay").ok();
    let report = stack
        .admin
        .run("cluster verify prod")
        .refused("ClusterRoleBinding back-door gives cy@x.example more than the policy does:\n  get secrets");
    assert!(report.contains("RoleBinding default/peek gives ana@x.example"), "{report}");

    stack
        .admin
        .apply("RoleBinding mapped {role: keelward-builtin/reader, scope: /acme/pay, subjects: {teams: [mapped]}}");
    let unmet = "--user oidc:zed@x.example --user oidc:service:new --group team:mapped";
    let not_ours = "--user yan@x.example --user oidc:Xi@x.example --group developers";
    stack.kubectl(&format!("create clusterrolebinding early --clusterrole cluster-admin {unmet} {not_ours}")).ok();
    let report = stack.admin.run("cluster verify prod -o json").refused("");
    let findings = serde_json::from_str::<Value>(&report).unwrap()["beyondPolicy"].take();
    let early = findings.as_array().unwrap().iter().filter(|found| found["binding"] == "ClusterRoleBinding early");
    assert_eq!(column(&early.cloned().collect(), "/principal"), ["service:new", "team:mapped", "zed@x.example"]);
}

#[test]
fn the_guard_beats_cluster_admin_and_its_outage_stops_only_direct_users() {
    let mut stack = stack(Size::Controllers, true);
    stack.kubectl("create clusterrolebinding back-door --clusterrole cluster-admin --user oidc:cy@x.example --user oidc:ana@x.example").ok();
    let [ana, cy] = ["ana@x.example", "cy@x.example"].map(|who| stack.server.user(who));
    let [as_ana, as_cy] = [&ana, &cy].map(|user| user.kubectl_with_kubeconfig("--direct --embed-token"));
    eventually("the API server has our keys", || as_ana("-n pay get secret db").succeeds());
    as_cy("-n pay get pods").ok();
    as_cy("-n pay get secret db").refused("keelward: cy@x.example is denied k8s/secrets/reveal");
    as_ana("get nodes").refused("keelward: no binding gives");
    as_ana("--as system:admin --as-group system:masters get nodes").refused("keelward: ");
    cy.kubectl("-n pay get pods").ok();
    stack.admin.run("cluster verify prod").says(" 0 beyond the policy");
    assert_eq!(
        Reply::to(stack.admin.request("POST /guard/prod").body("{}")).status,
        401,
        "only the cluster's own token opens the guard"
    );

    stack.server.process.kill();
    as_ana("-n pay get pods").refused("");
    // A ServiceAccount is not in system:masters, so its requests pass the guard's match conditions.
    stack.kubectl("--as system:serviceaccount:keelward-system:keelward-projector get nodes").ok();
    create(&stack.cluster, [deployment("pay", "web")]);
    eventually("the controllers work", || stack.kubectl("-n pay get replicasets").ok().contains("web"));
}

#[test]
fn a_lock_in_a_large_team_lists_one_bucket_and_leaves_teammates_alone() {
    let stack = stack(Size::ControlPlane, false);
    let members = itertools::join((0..2000).map(|number| format!("p{number}@x.example")), ", ");
    stack.admin.apply(&format!("Team pay {{members: [{members}]}}"));
    let users = ["p1@x.example", "p2@x.example"].map(|who| stack.server.user(who));
    let as_teammate = users[1].kubectl_with_kubeconfig("--direct --cluster prod");
    eventually("the API server has our keys", || as_teammate("auth whoami").succeeds());
    let [locked, teammate] = users.each_ref().map(|user| {
        let answer = user.ask(r#"mutation { directToken(cluster: "prod") { token } }"#);
        format!("--token {} -n pay get pods", answer["token"].as_str().unwrap())
    });
    as_teammate(&locked).ok();

    std::thread::scope(|scope| {
        let locking = scope.spawn(|| stack.admin.run("lock p1@x.example").ok());
        while !locking.is_finished() {
            as_teammate(&teammate).ok();
        }
    });
    as_teammate(&teammate).ok();
    as_teammate(&locked).refused("forbidden");
    users[1].kubectl("-n pay get pods").ok();

    let bindings = stack.kubectl("-n pay get rolebindings").json()["items"].take();
    let subjects = bindings.as_array().unwrap().iter().flat_map(|binding| binding["subjects"].as_array().unwrap());
    assert!(subjects.filter(|subject| subject["kind"] == "User").count() < 200, "{bindings:#}");
}
