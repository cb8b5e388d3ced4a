//! What someone who is not an admin may do to bindings. `lead@x` owns `/a/pay`, and `root@x` is an admin.

use super::*;

const BASE: &str = "Boundary a {}
    ResourceGroup pay {boundary: a, namespaces: [pay]}
    ResourceGroup shop {boundary: a, namespaces: [shop]}
    Team admins {members: [root@x]}
    Scope web {targets: [{kubernetes: {name: web}}]}
    Role shell {rules: [{name: x, action: k8s/pods/exec}]}
    RoleBinding lead {role: keelward-builtin/owner, scope: /a/pay, subjects: {people: [lead@x]}}
";

/// Makes admins of `eve@x` and of the team `bosses`, and puts `root@x` in an ordinary team too.
const MORE_ADMINS: &str = "Team sre {members: [root@x, ben@x]}
    RoleBinding boss {role: keelward-builtin/admin, subjects: {teams: [bosses], people: [eve@x]}}";

/// What stops `author` from turning the object `before` into `after`, in a policy that also has `standing`.
///
/// An empty `before` creates the object, and an empty `after` deletes it.
fn refusal(author: &str, standing: &str, before: &str, after: &str) -> Option<String> {
    let before = compile(&short(&format!("{BASE}{standing}\n{before}")));
    let after = compile(&short(&format!("{BASE}{standing}\n{after}")));

    let changes = before.changes_to(&after);
    assert_eq!(changes.len(), 1);

    let problem = before.check_grant(&after, &changes[0], &author.parse().unwrap(), now()).err()?;
    Some(problem.message)
}

fn binding(rest: &str) -> String {
    format!("RoleBinding b {{{rest}}}")
}

fn allow_for_ana(role: &str, scope: &str) -> String {
    binding(&format!("role: {role}, scope: {scope}, subjects: {{people: [ana@x]}}"))
}

fn deny_in_pay(role: &str, rest: &str) -> String {
    binding(&format!("role: {role}, deny: true, scope: /a/pay, {rest}"))
}

#[test]
fn a_lead_hands_on_what_they_hold() {
    check_each(["shell", "keelward-builtin/contributor", "keelward-builtin/owner"], |role| {
        assert_eq!(refusal("lead@x", "", "", &allow_for_ana(role, "/a/pay")), None);
    });
}

#[test]
fn a_lead_hands_on_nothing_outside_their_own_path() {
    check_each(["/a/shop", "/a"], |scope| {
        let allow = allow_for_ana("shell", scope);
        assert!(refusal("lead@x", "", "", &allow).unwrap().starts_with("cannot grant k8s/pods/exec"));
        assert_eq!(refusal("root@x", "", "", &allow), None);
    });
}

#[test]
fn only_an_admin_stores_an_allow_that_is_not_ready() {
    let of_a_missing_role = allow_for_ana("later", "/a/pay");
    assert!(refusal("lead@x", "", "", &of_a_missing_role).unwrap().contains("not Ready"));
    assert_eq!(refusal("root@x", "", "", &of_a_missing_role), None);
}

#[test]
fn an_access_policy_is_checked_like_an_allow() {
    let offer = |scope: &str| {
        format!("AccessPolicy p {{role: shell, scope: {scope}, eligible: {{people: [lead@x]}}, maxDuration: 1h}}")
    };
    assert_eq!(refusal("lead@x", "", "", &offer("/a/pay")), None);
    assert!(refusal("lead@x", "", "", &offer("/a/shop")).is_some());
}

#[test]
fn only_lasting_unscoped_rights_count() {
    let allow = allow_for_ana("shell", "/a/shop");
    let holding = |rest: &str| {
        format!("RoleBinding mine {{role: shell, scope: /a/shop, subjects: {{people: [lead@x]}}, {rest}}}")
    };

    assert_eq!(refusal("lead@x", &holding("deny: false"), "", &allow), None);
    check_each(["constraint: {resource: {scopeRef: web}}", "expiresAt: '2031-01-01T00:00:00Z'"], |limit| {
        assert!(refusal("lead@x", &holding(limit), "", &allow).is_some());
    });
}

#[test]
fn a_right_that_is_denied_in_the_same_place_does_not_count() {
    let allow = allow_for_ana("shell", "/a/pay");
    let denied = |scope: &str| {
        format!("RoleBinding no {{role: shell, deny: true, scope: {scope}, subjects: {{people: [lead@x]}}}}")
    };

    assert_eq!(refusal("lead@x", &denied("/a/shop"), "", &allow), None, "that deny is elsewhere");
    assert!(refusal("lead@x", &denied("/"), "", &allow).unwrap().contains("RoleBinding default/no denies it"));
}

#[test]
fn lifting_a_deny_is_granting() {
    let deny = |rest: &str| deny_in_pay("shell", rest);
    assert_eq!(refusal("lead@x", "", &deny("subjects: {people: [ana@x]}"), ""), None, "the lead holds all of it");

    let on_lead = deny("subjects: {people: [lead@x, ana@x]}");
    let lifted = [
        String::new(),
        deny("subjects: {people: [ana@x]}"),
        deny("subjects: {people: [lead@x, ana@x]}, except: {people: [lead@x]}"),
        deny("subjects: {people: [lead@x, ana@x]}, expiresAt: '2030-01-02T00:00:00Z'"),
        deny("subjects: {people: [lead@x, ana@x]}, constraint: {resource: {scopeRef: web}}"),
    ];
    check_each(lifted, |after| {
        assert!(refusal("lead@x", "", &on_lead, &after).unwrap().starts_with("cannot lift a deny"));
    });
}

#[test]
fn widening_a_deny_is_not_granting() {
    let before = deny_in_pay("shell", "subjects: {people: [lead@x, ana@x]}");
    let after = deny_in_pay("shell", "subjects: {people: [lead@x, ana@x, ben@x]}");
    assert_eq!(refusal("lead@x", "", &before, &after), None);
}

#[test]
fn narrowing_an_allow_is_not_granting() {
    let elsewhere = |people: &str| binding(&format!("role: shell, scope: /a/shop, subjects: {{people: [{people}]}}"));
    assert_eq!(refusal("lead@x", "", &elsewhere("ana@x, ben@x"), &elsewhere("ana@x")), None);
    assert!(refusal("lead@x", "", &elsewhere("ana@x"), &elsewhere("ana@x, ben@x")).is_some());
}

#[test]
fn only_an_admin_writes_a_deny_that_holds_on_an_admin() {
    // Each deny, and the admin whom the refusal must name.
    let denies = [
        ("subjects: {teams: [admins]}", "team:admins"),
        ("subjects: {teams: [bosses]}", "team:bosses"),
        ("subjects: {people: ['*']}, except: {people: [root@x, eve@x]}", "team:"),
        ("subjects: {people: ['*']}, except: {teams: [admins, bosses]}", "eve@x"),
        ("subjects: {people: [ana@x, root@x]}", "root@x"),
        ("subjects: {teams: [sre]}", "root@x"),
    ];
    let roles = ["shell", "not-yet-there"];

    check_each(itertools::iproduct!(denies, roles), |((subjects, admin), role)| {
        let deny = deny_in_pay(role, subjects);
        let why = refusal("lead@x", MORE_ADMINS, "", &deny).unwrap();
        assert!(why.starts_with("only an admin may deny an admin") && why.contains(admin), "{why}");
        assert_eq!(refusal("root@x", MORE_ADMINS, "", &deny), None);
    });
}

#[test]
fn a_lead_writes_a_deny_that_leaves_every_admin_out() {
    let denies = [
        "subjects: {people: [ana@x, ben@x]}",
        "subjects: {teams: [sre]}, except: {teams: [admins]}",
        "subjects: {people: ['*']}, except: {teams: [admins, bosses], people: [eve@x]}",
    ];
    check_each(denies, |subjects| {
        assert_eq!(refusal("lead@x", MORE_ADMINS, "", &deny_in_pay("shell", subjects)), None);
    });
}

#[test]
fn a_lead_narrows_a_deny_that_holds_on_an_admin_but_does_not_widen_it() {
    let wide = deny_in_pay("shell", "subjects: {people: [root@x, ana@x]}");
    let narrow = deny_in_pay("shell", "subjects: {people: [root@x]}");
    assert_eq!(refusal("lead@x", MORE_ADMINS, &wide, &narrow), None);
    assert!(refusal("lead@x", MORE_ADMINS, &narrow, &wide).is_some());
}
