//! Conditions, objections to a change, and the lists of who holds what.

use keelward_policy::object::Kind;

use super::*;

const PLACES: &str = "Boundary a {}
    ResourceGroup g {boundary: a, namespaces: [web]}
    Team t {members: [ana@x]}
    Scope some {targets: [{config: {tagSelector: env=prod}}, {kubernetes: {namespaceSelector: tier=gold}}]}
";

fn policy(lines: &str) -> Policy {
    compile(&short(&format!("{PLACES}{lines}")))
}

#[test]
fn conditions_and_warnings_say_what_is_left_out_and_why() {
    let policy = policy(
        "Role pods {rules: [{name: pods, actions: [k8s/pods/*]}]}
         Role writer {rules: [{name: secrets, actions: [k8s/secrets/write, k8s/pods/read]}, {name: helm, actions: [helm/*]}]}
         Role remover {rules: [{name: see, action: read}, {name: remove, action: delete}]}
         Role secrets {rules: [{name: all, action: k8s/secrets/reveal}]}
         RoleBinding fine {role: pods, scope: /a/g, subjects: {teams: [t]}}
         RoleBinding no-role {role: reader, subjects: {teams: [tt]}}
         RoleBinding no-path {role: pods, scope: /a/h, deny: true, subjects: {teams: [t]}}
         RoleBinding no-scope {role: pods, constraint: {resource: {scopeRef: sone}}, subjects: {teams: [t]}}
         RoleBinding unplaced {role: pods, subjects: {playbooks: [{namespace: ops}]}}
         RoleBinding partial {role: writer, scope: /a, subjects: {teams: [t]}, expiresAt: '2020-01-01T00:00:00Z'}
         RoleBinding narrowed {role: remover, constraint: {resource: {scopeRef: some}}, subjects: {teams: [t]}}
         RoleBinding leaky {role: secrets, deny: true, constraint: {resource: {scopeRef: some}}, subjects: {teams: [t]}}",
    );

    let mut lines = Vec::new();
    for key in policy.objects().keys().filter(|key| key.kind == Kind::RoleBinding) {
        let conditions = policy
            .conditions(key)
            .into_iter()
            .map(|condition| format!("{}={} ({})", condition.name, condition.status, condition.reason));
        lines.push(format!("{key}: {}", itertools::join(conditions, " ")));
    }
    for warning in policy.warnings(now(), |_| true) {
        lines.push(warning.to_string());
    }
    golden!(lines.join("\n"));
}

#[test]
fn a_deny_in_force_cannot_lapse_by_accident() {
    let deny = "Role r {rules: [{name: x, action: k8s/pods/exec}]}
        RoleBinding no {role: r, deny: true, scope: /a/g, constraint: {resource: {scopeRef: some}}, subjects: {teams: [t]}}";
    let before = policy(deny);
    let objections_without = |gone: &[&str]| {
        let mut objects = objects(&short(&format!("{PLACES}{deny}")));
        objects.retain(|key, _| !gone.contains(&&*key.name));
        itertools::join(before.objections_to(&Policy::compile(objects, Facts::default()), now()), "\n")
    };

    // Its Role, its Scope, its group, that group's boundary and its team.
    check_each(["r", "some", "g", "a", "t"], |needed| {
        assert!(objections_without(&[needed]).starts_with("error: RoleBinding default/no: this deny is in force"));
        assert_eq!(objections_without(&[needed, "no"]), "", "the deny itself may go");
    });
}

#[test]
fn the_last_admin_stays() {
    // The first admin is locked throughout, so that only the team makes admins.
    let with = |lines: &str, locked: &[&str]| {
        let locked = locked.iter().map(|id| id.parse().unwrap()).collect();
        Policy::compile(objects(&short(lines)), Facts { locked, ..Facts::default() })
    };
    let before = with("Team admins {members: [root@x]}", &["keelward:admin"]);

    let replaced = with("Team admins {members: [new@x]}", &["keelward:admin"]);
    assert_eq!(before.objections_to(&replaced, now()), []);

    let removed = with("", &["keelward:admin"]);
    assert_eq!(before.objections_to(&removed, now())[0].message, "the change would leave no admin");

    let locked = with("Team admins {members: [root@x]}", &["keelward:admin", "root@x"]);
    assert_eq!(before.objections_to(&locked, now())[0].message, "the change would leave no admin");
}

#[test]
fn who_can_lists_the_allowed_and_then_the_denied() {
    let policy = compile(ACME);
    let mut question: Question =
        serde_json::from_value(in_namespace("any@x", "k8s/secrets/reveal", "payments")).unwrap();
    let holders = policy.who_can(&question.request(policy.catalogue()).unwrap(), now());

    let holders: Vec<_> =
        holders.iter().map(|holder| (&*holder.principal, holder.allowed, &*holder.matched[0].through)).collect();
    assert_eq!(
        holders,
        [
            ("ana@acme.example", true, "team:payments"),
            ("ben@acme.example", true, "team:payments"),
            ("dee@acme.example", true, "team:sre"),
            ("keelward:admin", true, "keelward:admin"),
            ("cy@contractor.example", false, "team:contractors"),
        ]
    );
}

#[test]
fn access_lists_teams_allows_denies_and_what_can_be_asked_for() {
    let access = compile(ACME).access(&"cy@contractor.example".parse().unwrap(), now());
    assert_eq!(access.teams, ["contractors", "payments"]);
    assert_eq!(access.denies[0].within, ["resource in Scope default/production"]);
    assert_eq!(access.requestable[0].binding, "default/payments-shell");

    let gives = |action: &str| access.allows[0].actions.iter().any(|held| held == action);
    assert!(gives("k8s/pods/logs"));
    assert!(!gives("k8s/nodes/read"));
    assert!(!gives("k8s/pods/exec"));
}

#[test]
fn a_diff_says_that_a_credential_has_changed_and_shows_neither_value() {
    let with = |token: &str, password: &str| {
        policy(&format!(
            "Connection chat {{type: http, url: 'https://chat.example', bearerToken: {token}, headers: {{X-Key: {password}}}}}"
        ))
    };
    let changes = with("first", "same").changes_to(&with("second", "same"));

    let diff = changes[0].diff();
    let added: Vec<_> = diff.lines().filter(|line| line.starts_with('+')).collect();
    assert_eq!(added, ["+    sealed: hidden and changed"]);
    assert!(!diff.contains("first") && !diff.contains("second") && !diff.contains("same"), "{diff}");
}
