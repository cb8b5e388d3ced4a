//! Indirect routes to a Secret: who has them, and what `closeIndirectRoutes` does about it.

use itertools::{Itertools, iproduct};
use keelward_lab::world::{Dice, NAMES, PRINCIPALS};
use keelward_policy::{ClusterRef, Verdict, catalogue::Permission, rbac::Cluster, syntax::Principal};
use serde_json::json;

use super::{
    oracle::{CLOSED_OUTRIGHT, Oracle},
    *,
};

const BASE: &str = "Boundary a {}
    ResourceGroup pay {boundary: a, namespaces: [pay]}
    ResourceGroup shop {boundary: a, namespaces: [shop]}
    Scope db {targets: [{kubernetes: {name: db}}]}
    Scope web {targets: [{kubernetes: {name: web}}]}
    Role secrets {rules: [{name: x, action: k8s/secrets/reveal}]}
    Role shell {rules: [{name: x, action: k8s/pods/exec}]}
    Role deploy {rules: [{name: x, action: k8s/deployments/write}]}
";
const DEPLOYS: &str = "RoleBinding yes {role: deploy, scope: /a/pay, subjects: {people: [cy@x]}}";

fn policy(lines: &[&str]) -> Policy {
    compile(&short(&format!("{BASE}{}", lines.join("\n"))))
}

fn deny(more: &str) -> String {
    format!("RoleBinding no {{deny: true, role: secrets, subjects: {{people: [cy@x]}}, {more}}}")
}

/// Each line of `who-can` for a Secret of `pay`, with the actions of its routes.
fn who_can(policy: &Policy, name: Option<&str>) -> Vec<String> {
    let mut question = in_namespace("cy@x", "k8s/secrets/reveal", "pay");
    question["resource"]["name"] = name.into();
    let mut question: Question = serde_json::from_value(question).unwrap();
    let holders = policy.who_can_with_routes(&question.request(policy.catalogue()).unwrap(), now());
    let refused = holders.iter().filter(|found| !found.answer.allowed);
    refused
        .map(|found| {
            format!("{}: {}", found.answer.principal, found.indirect.iter().flat_map(|route| &route.actions).join(" "))
        })
        .collect()
}

#[test]
fn who_can_lists_a_route_unless_a_deny_closes_it_for_every_secret_that_is_asked_about() {
    let closes = "closeIndirectRoutes: true";
    let for_db = deny(&format!("{closes}, constraint: {{resource: {{scopeRef: db}}}}"));
    let one_deployment = DEPLOYS.replace("scope:", "constraint: {resource: {scopeRef: web}}, scope:");
    let cases = [
        (vec![DEPLOYS.to_owned()], None, true),
        (vec![DEPLOYS.into(), deny("")], None, true),
        (vec![one_deployment], Some("db"), true),
        (vec![DEPLOYS.replace("/a/pay", "/a/shop")], None, false),
        (vec![DEPLOYS.into(), deny(closes)], None, false),
        (vec![DEPLOYS.into(), deny(&format!("{closes}, scope: /a/shop"))], None, true),
        (vec![DEPLOYS.into(), deny(&format!("{closes}, expiresAt: '2001-01-01T00:00:00Z'"))], None, true),
        (vec![DEPLOYS.into(), for_db.clone()], Some("db"), false),
        (vec![DEPLOYS.into(), for_db.clone()], Some("other"), true),
        (vec![DEPLOYS.into(), for_db], None, true),
    ];
    check_each(cases, |(lines, name, has_route)| {
        let expected = if has_route { vec!["cy@x: k8s/deployments/write"] } else { vec![] };
        assert_eq!(who_can(&policy(&[&lines.join("\n")]), name), expected);
    });

    // She reads every Secret but one, and that one is closed.
    let editor = DEPLOYS.replace("deploy", "keelward-builtin/editor");
    let one_closed = deny(&format!("{closes}, constraint: {{resource: {{scopeRef: db}}}}"));
    assert_eq!(who_can(&policy(&[&editor, &one_closed]), None), ["cy@x: "]);
}

#[test]
fn the_field_is_an_error_where_it_would_do_nothing() {
    let on_shells = deny("closeIndirectRoutes: true").replace("secrets", "shell");
    let errors = Policy::compile(objects(&short(&format!("{BASE}{on_shells}"))), Facts::default()).errors().to_vec();
    assert!(errors[0].to_string().contains("such as k8s/pods/exec, are out of its scope"), "{errors:?}");

    let on_an_allow = short(&deny("closeIndirectRoutes: true").replace("deny: true, ", ""));
    let problems = Bundle::load(vec![Source::new("policy.yaml", on_an_allow)]).report([]);
    assert!(problems[0].message.contains("only for a deny"), "{problems:?}");
}

#[test]
fn lint_offers_the_field_and_then_warns_only_of_operators() {
    let warnings = |lines: &[&str]| policy(lines).warnings(now(), |key| key.name.as_str() == "no").iter().join("\n");
    let widgets = "Action widgets {apiGroups: [acme.example]}
        Role widgets {rules: [{name: x, action: k8s/acme.example/write}]}
        RoleBinding widgets {role: widgets, scope: /a/pay, subjects: {people: [cy@x]}}";
    assert!(warnings(&[DEPLOYS, &deny("")]).contains("set `closeIndirectRoutes: true`"));
    assert_eq!(warnings(&[DEPLOYS, &deny("closeIndirectRoutes: true")]), "");
    assert_eq!(warnings(&[DEPLOYS, &deny(""), &deny("closeIndirectRoutes: true").replace(" no ", " too ")]), "");
    let warning = warnings(&[widgets, &deny("closeIndirectRoutes: true")]);
    assert!(
        warning.contains("an operator may still get around this deny: cy@x has k8s/acme.example/write"),
        "{warning}"
    );
}

#[test]
fn only_an_admin_closes_or_opens_routes_and_nobody_under_the_deny_hands_one_on() {
    let owners = "RoleBinding owners {role: keelward-builtin/owner, scope: /a, subjects: {people: [lead@x, cy@x]}}";
    let [open, closed] = ["scope: /a/pay", "scope: /a/pay, closeIndirectRoutes: true"].map(deny);
    let handing_on = "RoleBinding mine {role: deploy, scope: /a/shop, subjects: {people: ['github:cy/ci']}}";
    let maps = "Role maps {rules: [{name: x, action: k8s/configmaps/write}]}";
    let handing_on_maps = handing_on.replace("deploy", "maps");
    let cases = [
        ("lead@x", vec![], vec![&*open], ""),
        ("lead@x", vec![&*open], vec![&*closed], "only an admin may add or widen"),
        ("lead@x", vec![&*open], vec![], ""),
        ("lead@x", vec![&*closed], vec![&*open], "only an admin may lift or narrow"),
        ("lead@x", vec![&*closed], vec![], "only an admin may lift or narrow"),
        ("cy@x", vec![&*open], vec![&*open, handing_on], ""),
        ("cy@x", vec![&*closed], vec![&*closed, handing_on], "cannot grant k8s/deployments/write"),
        ("cy@x", vec![&*open], vec![&*open, &*handing_on_maps], ""),
        ("cy@x", vec![&*closed], vec![&*closed, &*handing_on_maps], "cannot grant k8s/configmaps/write"),
    ];
    check_each(cases, |(author, before, after, words)| {
        let [before, after] = [before, after].map(|lines| policy(&[owners, maps, &lines.join("\n")]));
        let checked = before.check_grant(&after, &before.changes_to(&after)[0], &author.parse().unwrap(), now());
        let refusal = checked.err().map(|problem| problem.message).unwrap_or_default();
        assert!(refusal.contains(words) && refusal.is_empty() == words.is_empty(), "{refusal}");
    });
}

#[test]
fn a_diff_shows_routes_that_close_or_open_and_the_actions_that_are_refused_outright() {
    let operates = "RoleBinding ops {role: keelward-builtin/platform-contributor, subjects: {people: [cy@x]}}";
    let [before, after] =
        ["scope: /a/pay", "scope: /a/pay, closeIndirectRoutes: true"].map(|more| policy(&[operates, &deny(more)]));
    let shifts = before.shifts_to(&after, &before.changes_to(&after), &[], now());
    assert!(shifts.iter().all(|shift| !shift.gained));
    let lost = shifts.iter().flat_map(|shift| &shift.actions).sorted().dedup().join("\n");
    golden!(lost);

    let [closed, open] = [deny("closeIndirectRoutes: true"), deny("")].map(|deny| policy(&[DEPLOYS, &deny]));
    let shifts = closed.shifts_to(&open, &closed.changes_to(&open), &[], now());
    assert!(shifts[0].gained && shifts[0].actions == ["k8s/secrets/reveal (indirectly)"], "{shifts:?}");
}

#[test]
fn direct_sign_in_gets_no_token_from_a_right_that_ends() {
    check_each([("", true), ("expiresAt: '2031-01-01T00:00:00Z'", false)], |(expiry, mints)| {
        let policy = policy(&[&format!(
            "RoleBinding b {{role: keelward-builtin/owner, scope: /a/pay, subjects: {{people: [cy@x]}}, {expiry}}}"
        )]);
        let (labels, namespaces) = (prod_labels(), Namespaces::from([("pay".into(), Labels::new())]));
        let id = ClusterRef { name: "prod", labels: &labels };
        let rbac = policy.project(Cluster { id, namespaces: &namespaces, user_prefix: "oidc:", ceiling: None }, now());
        let cy = policy.direct_subjects(&"cy@x".parse().unwrap(), "oidc:");
        let may =
            |resource| rbac.allowing(&cy, Some("pay"), &Permission::new("", resource, "create"), None).next().is_some();
        assert_eq!((may("pods"), may("serviceaccounts/token")), (true, mints));
    });
}

/// A generated policy in which every deny of Secrets closes routes, and everyone may reach the kubelets.
fn closed_world(seed: u64) -> Vec<Value> {
    let mut world = Dice::new(seed).policy();
    for index in 0..world.len() {
        if world[index]["spec"]["deny"] == true {
            let mut closed = world.clone();
            closed[index]["spec"]["closeIndirectRoutes"] = true.into();
            if Policy::compile(objects(&json!(closed).to_string()), Facts::default()).errors().is_empty() {
                world = closed;
            }
        }
    }
    let object = |kind, spec| json!({"apiVersion": "keelward.dev/v1", "kind": kind, "metadata": {"name": "kubelets"}, "spec": spec});
    world.push(object("Role", json!({"rules": [{"name": "x", "actions": [CLOSED_OUTRIGHT], "clusterWide": true}]})));
    world.push(object("RoleBinding", json!({"role": "kubelets", "scope": "/", "subjects": {"people": ["*"]}})));
    world
}

#[test]
fn a_seal_holds_just_the_secrets_and_the_people_that_its_deny_does() {
    let (labels, namespaces) = (prod_labels(), world_namespaces());
    let cluster = ClusterRef { name: "prod", labels: &labels };
    let (mut sealed, mut refused_outright) = (0, 0);
    for seed in 0..25 {
        let world = closed_world(seed);
        let policy = compile_values(&world);
        let rbac = policy
            .project(Cluster { id: cluster, namespaces: &namespaces, user_prefix: "oidc:", ceiling: None }, now());
        for who in PRINCIPALS {
            let principal: Principal = who.parse().unwrap();
            let seals = policy.seals_on(&principal, cluster, now());
            for seal in policy.seals(cluster, now()).iter().filter(|_| !who.starts_with("playbook:")) {
                let under = policy.principals_under(seal);
                let by_team = principal.implicit_team().is_some_and(|team| under.implicit_teams.contains(&team));
                assert_eq!(
                    by_team != under.exceptions.contains(&principal),
                    seals.contains(seal),
                    "seed {seed}: {who}"
                );
            }

            for ((namespace, labels), name) in iproduct!(&namespaces, NAMES) {
                let mut question = in_namespace(who, "k8s/secrets/reveal", namespace);
                question["resource"]["name"] = name.into();
                question["resource"]["namespaceLabels"] = json!(labels);
                let mut question: Question = serde_json::from_value(question).unwrap();
                let is_denied =
                    matches!(policy.decide(&question.request(policy.catalogue()).unwrap(), now()), Verdict::Denied(_));
                let is_sealed =
                    seals.iter().flat_map(|seal| seal.names_in(namespace, Some(labels))).any(|it| it.matches(name));
                assert_eq!(is_sealed, is_denied, "seed {seed}: {who} {namespace}/{name}");
                sealed += usize::from(is_sealed);
            }

            let question = json!({"as": who, "action": CLOSED_OUTRIGHT, "resource": {"type": "kubernetes", "cluster": "prod", "clusterLabels": labels}});
            assert_eq!(allowed(&policy, &question), Oracle(&world).allows(&question), "seed {seed}: {who}");
            if !seals.is_empty() {
                let (subjects, proxy) =
                    (policy.direct_subjects(&principal, "oidc:"), Permission::new("", "nodes/proxy", "get"));
                assert!(!allowed(&policy, &question) && rbac.allowing(&subjects, None, &proxy, None).next().is_none());
                refused_outright += 1;
            }
        }
    }
    assert!(sealed > 100 && refused_outright > 10, "{sealed} {refused_outright}");
}
