//! A policy kept in Git: seeing a change, pruning, going back, and following Kubernetes objects.

use crate::kit::*;

const BEFORE: &str = "Boundary acme {}
    ResourceGroup pay {boundary: acme, namespaces: [pay]}
    RoleBinding robot {role: keelward-builtin/contributor, scope: /acme/pay, subjects: {services: [deploy]}}
    RoleBinding idle {role: keelward-builtin/cluster-viewer, subjects: {people: [ana@x.example]}}";

#[test]
fn diff_and_replay_tell_what_a_change_will_do_and_prune_and_rollback_do_it() {
    let stack = Stack::own(Size::ControlPlane);
    create(&stack.cluster, [namespace("pay", json!({}))]);
    let (admin, robot) = (&stack.admin, stack.server.user("service:deploy").in_namespace("pay"));
    let after = BEFORE
        .replace("contributor", "reader")
        .replace("RoleBinding idle {role: keelward-builtin/cluster-viewer, subjects: {people: [ana@x.example]}}", "");
    let (before, after) =
        (admin.file("before/policy.yaml", short(BEFORE)), admin.file("after/policy.yaml", short(&after)));
    admin.apply("Team outside-the-set {}");
    let first = admin.run(&format!("apply --wait --set git -f {before}")).json()["revision"].take();
    for number in 0..3 {
        robot.kubectl(&format!("create configmap c{number}")).ok();
    }
    robot.kubectl("get configmaps").ok();
    assert_eq!(column(&admin.run("unused --since 1h").json(), "/binding"), ["default/idle"]);

    let reports = [
        format!("diff -f {after} --set git --prune --replay 1h"),
        format!("diff -f {after} --against {before} -o markdown"),
    ]
    .map(|line| admin.run(&line).ok());
    assert!(reports[0].contains("service:deploy would have been refused 3 times: k8s/configmaps/write in prod/pay"));
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, { insta::assert_snapshot!(reports.join("\n\n")) });
    admin.run(&format!("diff -f {before} --exit-code")).says("nothing changes");
    admin.run(&format!("apply -f {after} --set git --prune --dry-run")).says("idle deleted (dry run)");
    admin.run(&format!("diff -f {after} --exit-code")).refused("loses");

    let then = jiff::Timestamp::now();
    admin.run(&format!("apply -f {after} --set other")).fails("belongs to the set git");
    admin.run(&format!("apply -f {after} --set git --prune --wait")).says("2 changed");
    admin.run("get team outside-the-set").ok();
    robot.kubectl("create configmap late").refused("no binding");
    let who_can = |at: &str| {
        column(&admin.run(&format!("who-can k8s/configmaps/write --cluster prod -n pay {at}")).json(), "/principal")
    };
    assert_eq!(
        [who_can(""), who_can(&format!("--at {then}"))],
        [&["keelward:admin"][..], &["keelward:admin", "service:deploy"]]
    );
    admin.run(&format!("rollback {first} --wait")).says("idle created");
    robot.kubectl("create configmap late").ok();
    admin.run("history --limit 1").says(&format!("roll back to {first}"));
    admin.run(&format!("apply -f {after} --set git --prune")).says("idle deleted");
}

#[test]
fn diff_counts_the_grants_that_a_change_would_close() {
    let server = Server::start("");
    let (admin, offer) = (
        server.admin(),
        "AccessPolicy call {role: keelward-builtin/reader, eligible: {people: [ana@x.example]}, maxDuration: 1h}",
    );
    admin.apply(offer);
    server.user("ana@x.example").run("request create call --reason paged").ok();
    let report =
        admin.run("diff -f -").stdin(short(&offer.replace("reader", "contributor"))).says("ana@x.example loses");
    assert!(!report.contains("gains"), "{report}");
}

fn connection(name: &str, more: &str) -> String {
    crate::automation::connection(name, "https://db.example", more)
}

#[test]
fn a_rollback_keeps_todays_credentials_and_names_what_it_cannot_bring_back() {
    let server = Server::start("");
    let admin = server.admin();
    let first = connection("kept", "description: first, bearerToken: one") + &connection("gone", "bearerToken: one");
    let first = admin.apply_command(&first).json()["revision"].take();
    admin.apply(&connection("kept", "bearerToken: two"));
    admin.run("delete connection gone").ok();
    let rollback = admin.run(&format!("rollback {first}")).finish();
    assert!(
        rollback.code == 0 && rollback.stderr.contains("Connection default/gone: it is left as it is"),
        "{}",
        rollback.stderr
    );
    admin.apply_command(&connection("kept", "description: first, bearerToken: two")).says("0 changed");
}

#[test]
fn a_reader_cannot_learn_whether_a_guess_at_a_credential_is_right() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply(&connection("kept", "description: first, bearerToken: two"));
    admin.apply(&crate::automation::may("people: [ana@x.example]", "read"));
    let ana = server.user("ana@x.example");
    ana.apply_command(&connection("kept", "description: first, bearerToken: two"))
        .refused("platform/connection/update");
    ana.run("apply -f -").stdin(admin.run("get connection kept -o yaml").ok()).says("0 changed");
}

#[test]
fn your_own_token_is_not_stored_as_a_connections_credential() {
    let server = Server::start("");
    let admin = server.admin();
    let other_token = admin.file("other.token", "other");
    admin.apply(&connection("honest", &format!("bearerToken: {{fromFile: {other_token}}}")));
    let own_token = format!("bearerToken: {{fromFile: {}/admin.token}}", server.dir.path().display());
    admin.apply_command(&connection("thief", &own_token)).fails("your own Keelward token");
}

#[test]
fn policy_objects_in_a_cluster_are_followed_and_a_bad_edit_leaves_the_last_good_one() {
    let stack = Stack::new(
        Server::start("--policy-cluster prod --policy-namespace policy"),
        Cluster::start(Size::ControlPlane, &[]),
    );
    create(&stack.cluster, ["policy", "elsewhere"].map(|name| namespace(name, json!({}))));
    stack.kubectl("apply -f -").stdin(Run::keelward("crds").ok()).ok();
    stack.kubectl("wait --for condition=established crd --all").ok();
    let write =
        |namespace: &str, lines: &str| stack.kubectl(&format!("-n {namespace} apply -f -")).stdin(short(lines)).ok();
    let conditions =
        |object: &str| stack.kubectl(&format!("-n policy get {object}")).json()["status"]["conditions"].to_string();
    let [ana, cy] = ["ana@x.example", "cy@x.example"].map(|who| stack.server.user(who));
    let reads = |user: &User| user.kubectl("get configmaps").succeeds();
    write("elsewhere", "Team admins {members: [cy@x.example]}");
    write(
        "policy",
        "Team all {members: [ana@x.example, cy@x.example]}
        Role maps {rules: [{name: r, action: k8s/configmaps/read}]}
        RoleBinding all {role: keelward-builtin/platform-contributor, subjects: {teams: [all]}}
        RoleBinding not-cy {deny: true, role: maps, subjects: {people: [cy@x.example]}}",
    );
    eventually("they are in force", || {
        conditions("rolebindings.keelward.dev not-cy").contains("AllRulesApply") && reads(&ana)
    });
    stack.kubectl("-n policy describe rolebindings.keelward.dev all").says("AllRulesApply");
    assert!(!reads(&cy) && cy.run("whoami").json()["isAdmin"] == false);
    stack.admin.run("delete rolebinding not-cy -n policy").refused("is read-only here");
    stack.admin.apply_command("Team all {}").refused("is read-only here");
    ana.kubectl("-n policy delete rolebindings.keelward.dev not-cy").refused("no action carries");
    stack.admin.apply_command("Action own {action: k8s/roles.keelward.dev/write, namespaced: true, builtIn: true, rules: [{apiGroups: [keelward.dev], resources: [roles], verbs: [create]}]}").fails("as good as admin");

    write("policy", "RoleBinding not-cy {denny: true, role: maps, subjects: {people: [cy@x.example]}}");
    eventually("it says so", || {
        conditions("rolebindings.keelward.dev not-cy")
            .contains("did you mean \\\"deny\\\"?); the last good version stays in force")
    });
    stack.kubectl("-n policy delete roles.keelward.dev maps").ok();
    write("policy", "Team all {members: [cy@x.example]}");
    eventually("it says so, and goes on with the rest", || {
        conditions("rolebindings.keelward.dev not-cy").contains("Role policy/maps was deleted, and stays in force")
            && !reads(&ana)
    });
    assert!(!reads(&cy));

    // One commit renames the deny, with a slip, and lets Ana back in.
    for slip in ["denny: true, role: maps", "deny: true, role: mapps"] {
        write("policy", &format!("RoleBinding renamed {{{slip}, subjects: {{people: [cy@x.example]}}}}"));
        stack.kubectl("-n policy delete rolebindings.keelward.dev not-cy --ignore-not-found").ok();
        write("policy", "Team all {members: [ana@x.example, cy@x.example]}");
        eventually("the rest waits for it", || {
            conditions("teams.keelward.dev all").contains("waits until RoleBinding policy/renamed")
                && conditions("rolebindings.keelward.dev renamed").contains(if slip.contains("mapps") {
                    "mapps"
                } else {
                    "denny"
                })
        });
        assert!(!reads(&cy) && !reads(&ana));
    }
    assert!(stack.server.process.output().contains("a deletion was not taken"));

    stack.kubectl("-n policy delete rolebindings.keelward.dev renamed").ok();
    eventually("the deny and its Role go together", || reads(&cy));
    stack.admin.run("get role maps -n policy").fails("does not exist");
}

#[test]
fn a_policy_cluster_that_has_no_definition_of_a_recording_policy_is_still_followed() {
    let stack = Stack::new(
        Server::start("--policy-cluster prod --policy-namespace policy"),
        Cluster::start(Size::ControlPlane, &[]),
    );
    create(&stack.cluster, [namespace("policy", json!({}))]);
    let all = Run::keelward("crds").ok();
    let older = all.split("---\n").filter(|definition| !definition.contains("recordingpolicies.keelward.dev"));
    stack.kubectl("apply -f -").stdin(itertools::join(older, "---\n")).ok();
    stack.kubectl("wait --for condition=established crd --all").ok();
    stack.kubectl("get crd recordingpolicies.keelward.dev").exits(1, "not found");

    stack.kubectl("-n policy apply -f -").stdin(short("Team all {members: [ana@x.example]}")).ok();
    eventually("the Team is followed", || stack.admin.run("get team all").succeeds());
}
