use super::*;

const BASE: &str = "Boundary a {}
    ResourceGroup pay {boundary: a, namespaces: [pay]}
    ResourceGroup shop {boundary: a, namespaces: [shop]}
    Team admins {members: [root@x]}
    Scope web {targets: [{kubernetes: {name: web}}]}
    Role shell {rules: [{name: x, action: k8s/pods/exec}]}
    RoleBinding lead {role: keelward-builtin/owner, scope: /a/pay, subjects: {people: [lead@x]}}
";

/// What stops `author` from turning `before` into `after`, beside `standing`.
fn refusal(author: &str, standing: &str, before: &str, after: &str) -> Option<String> {
    let [before, after] = [before, after].map(|lines| compile(&short(&format!("{BASE}{standing}\n{lines}"))));
    let changes = before.changes_to(&after);
    assert_eq!(changes.len(), 1);
    before.check_grant(&after, &changes[0], &author.parse().unwrap(), now()).err().map(|problem| problem.message)
}

fn binding(rest: &str) -> String {
    format!("RoleBinding b {{{rest}}}")
}

#[test]
fn a_lead_hands_on_what_they_hold_where_they_hold_it() {
    let gives =
        |role: &str, scope: &str| binding(&format!("role: {role}, scope: {scope}, subjects: {{people: [ana@x]}}"));
    for role in ["shell", "keelward-builtin/contributor", "keelward-builtin/owner"] {
        assert_eq!(refusal("lead@x", "", "", &gives(role, "/a/pay")), None);
    }
    for scope in ["/a/shop", "/a"] {
        assert!(refusal("lead@x", "", "", &gives("shell", scope)).unwrap().starts_with("cannot grant k8s/pods/exec"));
        assert_eq!(refusal("root@x", "", "", &gives("shell", scope)), None);
    }
    assert!(refusal("lead@x", "", "", &gives("later", "/a/pay")).unwrap().contains("not Ready"));
    let offer = |scope: &str| {
        format!("AccessPolicy p {{role: shell, scope: {scope}, eligible: {{people: [lead@x]}}, maxDuration: 1h}}")
    };
    assert_eq!(refusal("lead@x", "", "", &offer("/a/pay")), None);
    assert!(refusal("lead@x", "", "", &offer("/a/shop")).is_some());
}

#[test]
fn only_lasting_unscoped_undenied_rights_count() {
    let shop = binding("role: shell, scope: /a/shop, subjects: {people: [ana@x]}");
    let holding = |rest: &str| {
        format!("RoleBinding mine {{role: shell, scope: /a/shop, subjects: {{people: [lead@x]}}, {rest}}}")
    };
    assert_eq!(refusal("lead@x", &holding("deny: false"), "", &shop), None);
    assert!(refusal("lead@x", &holding("constraint: {resource: {scopeRef: web}}"), "", &shop).is_some());
    assert!(refusal("lead@x", &holding("expiresAt: '2031-01-01T00:00:00Z'"), "", &shop).is_some());

    let pay = binding("role: shell, scope: /a/pay, subjects: {people: [ana@x]}");
    let denied = |scope: &str| {
        format!("RoleBinding no {{role: shell, deny: true, scope: {scope}, subjects: {{people: [lead@x]}}}}")
    };
    assert_eq!(refusal("lead@x", &denied("/a/shop"), "", &pay), None, "that deny is elsewhere");
    assert!(refusal("lead@x", &denied("/"), "", &pay).unwrap().contains("RoleBinding default/no denies it"));
}

#[test]
fn lifting_a_deny_is_granting_and_narrowing_an_allow_is_not() {
    let deny = |rest: &str| binding(&format!("role: shell, deny: true, scope: /a/pay, {rest}"));
    let on_lead = deny("subjects: {people: [lead@x, ana@x]}");
    for after in [
        String::new(),
        deny("subjects: {people: [ana@x]}"),
        deny("subjects: {people: [lead@x, ana@x]}, except: {people: [lead@x]}"),
        deny("subjects: {people: [lead@x, ana@x]}, expiresAt: '2030-01-02T00:00:00Z'"),
        deny("subjects: {people: [lead@x, ana@x]}, constraint: {resource: {scopeRef: web}}"),
    ] {
        assert!(refusal("lead@x", "", &on_lead, &after).unwrap().starts_with("cannot lift a deny"), "{after}");
    }
    assert_eq!(refusal("lead@x", "", &on_lead, &deny("subjects: {people: [lead@x, ana@x, ben@x]}")), None);
    assert_eq!(refusal("lead@x", "", &deny("subjects: {people: [ana@x]}"), ""), None);

    let elsewhere = |people: &str| binding(&format!("role: shell, scope: /a/shop, subjects: {{people: [{people}]}}"));
    assert_eq!(refusal("lead@x", "", &elsewhere("ana@x, ben@x"), &elsewhere("ana@x")), None);
    assert!(refusal("lead@x", "", &elsewhere("ana@x"), &elsewhere("ana@x, ben@x")).is_some());
}

#[test]
fn only_an_admin_writes_a_deny_that_holds_on_an_admin() {
    let standing = "Team sre {members: [root@x, ben@x]}
        RoleBinding boss {role: keelward-builtin/admin, subjects: {teams: [bosses], people: [eve@x]}}";
    let deny = |role: &str, rest: &str| binding(&format!("role: {role}, deny: true, scope: /a/pay, {rest}"));
    for (subjects, admin) in [
        ("subjects: {teams: [admins]}", "team:admins"),
        ("subjects: {teams: [bosses]}", "team:bosses"),
        ("subjects: {people: ['*']}, except: {people: [root@x, eve@x]}", "team:"),
        ("subjects: {people: ['*']}, except: {teams: [admins, bosses]}", "eve@x"),
        ("subjects: {people: [ana@x, root@x]}", "root@x"),
        ("subjects: {teams: [sre]}", "root@x"),
    ] {
        for role in ["shell", "not-yet-there"] {
            let why = refusal("lead@x", standing, "", &deny(role, subjects)).unwrap();
            assert!(why.starts_with("only an admin may deny an admin") && why.contains(admin), "{subjects}: {why}");
            assert_eq!(refusal("root@x", standing, "", &deny(role, subjects)), None);
        }
    }
    for subjects in [
        "subjects: {people: [ana@x, ben@x]}",
        "subjects: {teams: [sre]}, except: {teams: [admins]}",
        "subjects: {people: ['*']}, except: {teams: [admins, bosses], people: [eve@x]}",
    ] {
        assert_eq!(refusal("lead@x", standing, "", &deny("shell", subjects)), None, "{subjects}");
    }
    let (wide, narrow) =
        (deny("shell", "subjects: {people: [root@x, ana@x]}"), deny("shell", "subjects: {people: [root@x]}"));
    assert_eq!(refusal("lead@x", standing, &wide, &narrow), None, "an admin's own deny can still be narrowed");
    assert!(refusal("lead@x", standing, &narrow, &wide).is_some());
}
