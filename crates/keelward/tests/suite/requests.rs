//! Just-in-time access, locks, tokens, and who may grant.

use crate::kit::*;

#[test]
fn a_request_needs_its_approvals_and_then_works_at_once_within_its_limits() {
    let stack = Stack::shared();
    stack.add_resource_group("jit");
    create(&stack.cluster, [namespace("jit-b", json!({}))]);
    stack.admin.apply("Team jit {members: [ana@jit.example, ben@jit.example, cy@jit.example]}
        AccessPolicy jit {role: keelward-builtin/contributor, scope: /acme/jit, eligible: {teams: [jit]}, approvers: {teams: [jit]}, approvals: 2, maxDuration: 1h}");
    let [ana, ben, cy, dee] =
        ["ana", "ben", "cy", "dee"].map(|name| stack.server.user(&format!("{name}@jit.example")).in_namespace("jit"));
    let directly = || cluster_allows(&stack.cluster, "ana@jit.example", "-n jit list pods");
    ana.kubectl("get pods").refused("keelward request create jit");
    dee.run("request create jit --reason x").refused("not eligible");
    ana.run("request create jit --reason x --duration 2h").fails("at most 1h");
    ana.run("request create jit --reason ' '").fails("needs a reason");

    let ask = |flags: &str| {
        ana.run(&format!("request create jit --reason 'a \u{1b}[2J\nreason' {flags}")).json()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let id = ask("--duration 30m -n jit");
    assert!(ben.run("request list").says("a \\u{1b}[2J\\nreason").contains("Pending"));
    ana.run(&format!("request approve {id}")).refused("nobody answers their own");
    dee.run(&format!("request approve {id}")).refused("not among the approvers");
    ben.run(&format!("request approve {id}")).says("1 of 2 approvals");
    ben.run(&format!("request approve {id}")).refused("approved it already");
    ana.kubectl("get pods").refused("no binding");
    cy.run(&format!("request approve {id}")).says("is active");
    ana.kubectl("get pods").ok();
    ana.kubectl("-n jit-b get pods").refused("no binding");
    eventually("the grant is in the cluster", directly);

    dee.run(&format!("request revoke {id}")).refused("may not revoke");
    ben.run(&format!("request revoke {id}")).says("revoked");
    ana.kubectl("get pods").refused("no binding");
    eventually("the grant has left the cluster", || !directly());

    let id = ask("");
    ben.run(&format!("request deny {id} --reason no")).says("denied");
    cy.run(&format!("request approve {id}")).refused("the request is denied");
}

#[test]
fn a_request_that_would_give_nothing_is_refused() {
    let stack = Stack::shared();
    stack.add_resource_group("narrow");
    stack.add_resource_group("billing");
    let offer = |name: &str, role: &str, scope: &str| {
        format!(
            "AccessPolicy {name} {{role: {role}, scope: {scope}, eligible: {{people: [ana@narrow.example]}}, maxDuration: 1h}}\n"
        )
    };
    stack.admin.apply(
        &[
            "ResourceGroup narrow-dev {boundary: acme, clusters: [dev], namespaces: [narrow]}\n".into(),
            "Role narrow-nodes {rules: [{name: r, action: k8s/nodes/read}]}\n".into(),
            offer("narrow", "keelward-builtin/reader", "/acme/narrow"),
            offer("narrow-dev", "keelward-builtin/reader", "/acme/narrow-dev"),
            offer("narrow-void", "narrow-nodes", "/acme/narrow"),
        ]
        .concat(),
    );
    let ana = stack.server.user("ana@narrow.example");
    let ask = |what: &str| ana.run(&format!("request create --reason page {what}"));
    let cases = [
        ("narrow -n billing", "gives nothing in a namespace named billing; it covers narrow"),
        ("narrow -n narrow-typo --cluster prod", "gives nothing in a namespace named narrow-typo"),
        ("narrow --cluster prd", "there is no cluster prd"),
        ("narrow-dev --cluster prod", "gives nothing in the cluster prod"),
        ("narrow-dev -n narrow", "it covers none that exists"),
        ("narrow-void", "a custom Role gives nothing cluster-scoped"),
    ];
    check_each(cases, |(what, words)| {
        ask(what).fails(words);
    });
    assert_eq!(ana.run("request list").json(), json!([]));
    ask("narrow -n narrow --cluster prod").says("is active");
    ana.kubectl("-n narrow get pods").ok();
}

#[test]
fn locking_or_forgetting_an_id_that_nobody_has_says_so() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("Team named {members: [ben@x.example]}\nServicePrincipal ci {}");
    server.user("ana@x.example");
    let typo = admin.run("lock anna@x.example").finish();
    assert!(typo.code == 0 && typo.stderr.contains("nobody has the ID anna@x.example"), "{typo:?}");
    assert!(typo.stderr.contains("did you mean \"ana@x.example\"?"), "{typo:?}");
    assert_eq!(column(&admin.run("locks").json(), "/principal"), ["anna@x.example"]);
    assert!(admin.run("forget service:cj").json()["warnings"][0].as_str().unwrap().contains("service:ci"));
    check_each(["ana@x.example", "ben@x.example", "service:ci"], |known| {
        assert_eq!(admin.run(&format!("lock {known}")).json()["warnings"], json!([]));
    });
}

#[test]
fn a_grant_ends_on_time_across_a_restart_while_its_cluster_hangs() {
    let mut stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("pay");
    stack.admin.apply("AccessPolicy call {role: keelward-builtin/reader, scope: /acme/pay, eligible: {people: [ana@x.example]}, maxDuration: 12s}");
    stack.admin.apply("RoleBinding nodes {role: keelward-builtin/cluster-viewer, subjects: {people: [ana@x.example]}}");
    let ana = stack.server.user("ana@x.example").in_namespace("pay");
    let ends_at: jiff::Timestamp =
        ana.run("request create call --reason page").json()["endsAt"].as_str().unwrap().parse().unwrap();
    stack.server.restart();
    ana.kubectl("get pods").ok();
    eventually("the grant is in the cluster", || cluster_allows(&stack.cluster, "ana@x.example", "-n pay list pods"));
    let direct_token = r#"mutation { directToken(cluster: "prod") { token } }"#;
    ana.ask(direct_token);
    stack.cluster.signal("STOP");
    eventually("its time", || jiff::Timestamp::now() >= ends_at);
    assert!(ana.error_of(direct_token).contains("has not confirmed a revocation"));
    assert_eq!(ana.http("GET /k8s/prod/api/v1/namespaces/pay/pods").status, 403);

    stack.admin.apply("RoleBinding ben {role: keelward-builtin/reader, subjects: {people: [ben@x.example]}}");
    assert_eq!(stack.admin.run("lock ana@x.example").json()["unconfirmed"], json!(["prod"]));
    stack.cluster.signal("CONT");
    eventually("the grant has left the cluster", || {
        !cluster_allows(&stack.cluster, "ana@x.example", "-n pay list pods")
    });
}

#[test]
fn a_lock_refuses_everything_and_the_last_admin_stays() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run("lock keelward:admin").refused("the last admin");
    admin.apply("Team admins {members: [boss@x.example]}");
    let boss = server.user("Boss@X.example");
    admin.run("lock boss@x.example --reason left").says("locked");
    boss.run("whoami").refused("boss@x.example is locked");
    admin.run("locks").says("left");
    admin.run("unlock boss@x.example").ok();
    boss.run("lock keelward:admin").ok();
    boss.run("lock boss@x.example").refused("the last admin");
    boss.run("delete team admins").fails("would leave no admin");

    let again = server.with_token(&server.run_on_host("admin-token --ttl 1h").ok());
    again.run("whoami").says("keelward:admin");
    admin.run("whoami").refused("revoked");
}

#[test]
fn forgetting_a_person_or_a_service_ends_their_tokens() {
    let server = Server::start("");
    check_each(["ana@x.example", "service:deploy"], |who| {
        let stolen = server.user(who);
        stolen.run("whoami").ok();
        server.admin().run(&format!("forget {who}")).ok();
        stolen.run("whoami").refused("revoked");
    });
    server.admin().run("forget anna@x.example").fails("has never signed in");
}

#[test]
fn a_token_expires_and_cannot_outlive_its_services_limit() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("ServicePrincipal ci {maxTokenLifetime: 1h}");
    admin.run("token create --for service:ci --ttl 2h").fails("at most 1h");
    let brief = server.with_token(&admin.run("token create --for service:ci --ttl 1s").ok());
    eventually("it expires", || brief.run("whoami").finish().stderr.contains("the token has expired"));
}

#[test]
fn a_token_cannot_outgrow_its_parent_and_is_revoked_with_it() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("ServicePrincipal ci {maxTokenLifetime: 1h}");
    let ci = server.user("service:ci");
    ci.run("token create --for ana@x.example").refused("platform/token/issue");
    let parent = column(&ci.run("token list").json(), "/id").remove(0);
    let child = server.with_token(&ci.run("token create").ok());
    child.run("whoami").says("service:ci");
    child.run("token create").refused("cannot make more");
    admin.run(&format!("token revoke {parent}")).ok();
    ci.run("whoami").refused("revoked");
    child.run("whoami").refused("revoked");
}

#[test]
fn deleting_a_service_revokes_its_tokens() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("ServicePrincipal ci {maxTokenLifetime: 1h}");
    let last = server.user("service:ci");
    last.run("whoami").ok();
    admin.run("delete serviceprincipal ci").ok();
    last.run("whoami").refused("revoked");
}

#[test]
fn no_token_is_stored() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("ServicePrincipal ci {maxTokenLifetime: 1h}");
    let ci = server.user("service:ci");
    ci.run("whoami").ok();
    let stored = ["keelward.db", "keelward.db-wal"]
        .map(|name| String::from_utf8_lossy(&std::fs::read(server.dir.path().join(name)).unwrap()).into_owned())
        .concat();
    assert!(stored.contains("service:ci") && !stored.contains(&ci.token) && !stored.contains(&admin.token));
}

#[test]
fn a_team_lead_manages_their_own_group_and_no_more() {
    let server = Server::start("");
    server.admin().apply(
        "Boundary acme {}
        ResourceGroup pay {boundary: acme, namespaces: [pay]}
        ResourceGroup shop {boundary: acme, namespaces: [shop]}
        RoleBinding lead {role: keelward-builtin/owner, scope: /acme/pay, subjects: {people: [lead@x.example]}}",
    );
    let lead = server.user("lead@x.example");
    let give = |role, scope| {
        lead.apply_command(&format!(
            "RoleBinding new {{role: keelward-builtin/{role}, scope: {scope}, subjects: {{people: [ana@x.example]}}}}"
        ))
    };
    give("reader", "/acme/shop").refused("platform/roleBinding/create");
    give("reader", "/acme/pay").says("created");
    give("reader", "/").refused("platform/roleBinding/update");
    lead.apply_command("ResourceGroup pay {boundary: acme, namespaces: [\"*\"]}")
        .refused("platform/resourceGroup/update");
    assert_eq!(column(&lead.run("get rolebindings").json()["items"], "/metadata/name"), ["lead", "new"]);

    server.admin().apply(
        "Role secrets {rules: [{name: r, action: k8s/secrets/reveal}]}
        RoleBinding not-lead {deny: true, role: secrets, scope: /acme/pay, subjects: {people: [lead@x.example]}}",
    );
    give("contributor", "/acme/pay").refused("denies it to lead@x.example");
    lead.run("delete rolebinding not-lead").refused("cannot lift a deny");
    server.admin().run("delete role secrets").fails("this deny is in force");
}
