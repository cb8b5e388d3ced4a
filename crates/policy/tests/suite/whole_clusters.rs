//! What reaches past single namespaces: administering, `clusterWide` rules, and Actions for whole API groups.

use keelward_policy::catalogue::ADMINISTER;
use serde_json::json;

use super::*;

const PLACES: &str = "Boundary acme {}
    ResourceGroup shop {boundary: acme, clusters: [prod], namespaces: [shop]}
    Scope dev {targets: [{kubernetes: {cluster: dev}}]}
    ";

fn policy_of(lines: &str) -> Policy {
    compile(&short(&format!("{PLACES}{lines}")))
}

fn in_cluster(action: &str, cluster: &str) -> Value {
    json!({"as": "ana@x", "action": action, "resource": {"type": "kubernetes", "cluster": cluster}})
}

#[test]
fn only_a_full_name_or_a_built_in_role_gives_administering() {
    let cases = [
        ("keelward-builtin/admin", "[k8s/pods/read]", true),
        ("keelward-builtin/cluster-admin", "[k8s/pods/read]", true),
        ("keelward-builtin/platform-contributor", "[k8s/pods/read]", false),
        ("mine", "[k8s/cluster/administer]", true),
        ("mine", "[\"*\", \"k8s/cluster/*\", \"*/administer\"]", false),
    ];
    check_each(cases, |(role, actions, expected)| {
        let policy = policy_of(&format!(
            "Role mine {{rules: [{{name: r, actions: {actions}, clusterWide: true}}]}}
            RoleBinding b {{role: {role}, subjects: {{people: [ana@x]}}, constraint: {{resource: {{scopeRef: dev}}}}}}"
        ));
        assert_eq!(allowed(&policy, &in_cluster(ADMINISTER, "dev")), expected);
        assert!(!allowed(&policy, &in_cluster(ADMINISTER, "prod")));
    });
}

#[test]
fn any_deny_that_could_apply_in_the_cluster_refuses_administering_and_is_named() {
    let cases = [
        ("[k8s/pods/exec]", "scope: /acme/shop", false),
        ("[k8s/nodes/proxy]", "scope: /", false),
        ("[k8s/namespaces/delete]", "scope: /acme", false),
        ("[k8s/pods/exec]", "constraint: {resource: {scopeRef: dev}}", true),
        ("[k8s/pods/exec]", "expiresAt: \"2001-01-01T00:00:00Z\"", true),
        ("[platform/audit/read]", "scope: /", true),
    ];
    check_each(cases, |(actions, limit, expected)| {
        let policy = policy_of(&format!(
            "Role some {{rules: [{{name: r, actions: {actions}}}]}}
            RoleBinding runs {{role: keelward-builtin/cluster-admin, subjects: {{people: [ana@x]}}}}
            RoleBinding stop {{deny: true, role: some, subjects: {{people: [ana@x]}}, {limit}}}"
        ));
        let decision = explain(&policy, &in_cluster(ADMINISTER, "prod"));
        assert_eq!(decision.allowed, expected);
        assert_eq!(decision.reason.contains("RoleBinding default/stop"), !expected);
        assert_eq!(decision.matched[0].deny, !expected);
        assert!(allowed(&policy, &in_cluster("k8s/nodes/read", "prod")));
    });
}

#[test]
fn a_custom_rule_reaches_nodes_and_every_namespace_only_if_it_opts_in() {
    check_each([true, false], |is_wide| {
        let policy = policy_of(&format!(
            "Role nodes {{rules: [{{name: r, actions: [k8s/nodes/write, k8s/pods/read], clusterWide: {is_wide}}}]}}
            RoleBinding b {{role: nodes, subjects: {{people: [ana@x]}}}}"
        ));
        assert_eq!(allowed(&policy, &in_cluster("k8s/nodes/write", "prod")), is_wide);
        assert_eq!(allowed(&policy, &in_cluster("k8s/pods/read", "prod")), is_wide);
        assert_eq!(allowed(&policy, &in_namespace("ana@x", "k8s/pods/read", "kube-system")), is_wide);
    });
}

#[test]
fn an_editor_is_a_contributor_who_cannot_lift_the_limits_of_a_namespace() {
    let policy = policy_of(
        "RoleBinding e {role: keelward-builtin/editor, scope: /acme/shop, subjects: {people: [ana@x]}}
        RoleBinding c {role: keelward-builtin/contributor, scope: /acme/shop, subjects: {people: [ben@x]}}",
    );
    let cases = [
        ("k8s/resourcequotas/delete", false),
        ("k8s/resourcequotas/updateStatus", false),
        ("k8s/limitranges/write", false),
        ("k8s/endpoints/write", false),
        ("k8s/endpointslices/write", false),
        ("k8s/serviceaccounts/token", false),
        ("k8s/resourcequotas/read", true),
        ("k8s/deployments/write", true),
        ("helm/releases/install", true),
    ];
    check_each(cases, |(action, expected)| {
        assert_eq!(allowed(&policy, &in_namespace("ana@x", action, "shop")), expected);
        assert!(allowed(&policy, &in_namespace("ben@x", action, "shop")));
    });
}

#[test]
fn one_action_object_covers_every_kind_of_its_groups_and_is_built_in_only_if_it_says_so() {
    check_each([true, false], |built_in| {
        let policy = policy_of(&format!(
            "Action flux {{apiGroups: [source.flux.example, helm.flux.example], builtIn: {built_in}}}
            RoleBinding r {{role: keelward-builtin/reader, scope: /acme/shop, subjects: {{people: [ana@x]}}}}"
        ));
        let catalogue = policy.catalogue();
        let action_of =
            |group, resource, verb| Some(catalogue[catalogue.for_request(group, resource, verb)?].name.as_str());
        assert_eq!(action_of("helm.flux.example", "novelties", "watch"), Some("k8s/helm.flux.example/read"));
        assert_eq!(action_of("source.flux.example", "buckets/status", "patch"), Some("k8s/source.flux.example/write"));
        assert_eq!(action_of("source.flux.example", "buckets", "escalate"), None);
        assert_eq!(action_of("flux.example", "buckets", "get"), None);
        assert_eq!(allowed(&policy, &in_namespace("ana@x", "k8s/helm.flux.example/read", "shop")), built_in);
        assert!(!allowed(&policy, &in_namespace("ana@x", "k8s/helm.flux.example/write", "shop")));
    });
}

#[test]
fn a_whole_group_that_could_be_read_in_two_ways_is_refused() {
    let one = "{action: k8s/x.a.example/read, namespaced: true, rules: [{apiGroups: [a.example], resources: [x], verbs: [get]}]}";
    let cases = [
        (format!("Action a {{apiGroups: [a.example]}}\nAction b {one}"), "belongs to k8s/a.example/read already"),
        (format!("Action a {one}\nAction b {{apiGroups: [a.example]}}"), "has requests to a.example already"),
        ("Action a {apiGroups: [rbac.authorization.k8s.io]}".into(), "already"),
        ("Action a {apiGroups: [apps]}".into(), "cannot carry"),
        ("Action a {apiGroups: [a.example/v1]}".into(), "cannot carry"),
        ("Action a {apiGroups: [\"*.example\"]}".into(), "cannot carry"),
        ("Action a {apiGroups: [a.example, a.example]}".into(), "listed twice"),
        ("Action a {apiGroups: [a.example], namespaced: false}".into(), "cannot be cluster-scoped"),
        ("Action a {apiGroups: [a.example], action: k8s/a/read, namespaced: true}".into(), "has no `action`"),
        ("Action a {apiGroups: [keelward.dev], builtIn: true}".into(), "as good as admin"),
        ("Action a {builtIn: true}".into(), "needs `apiGroups`"),
        (format!("Action a {}", one.replace("namespaced: true, ", "")), "missing field `namespaced`"),
    ];
    check_each(cases, |(lines, words)| {
        let bundle = Bundle::load(vec![Source::new("policy.yaml", short(&lines))]);
        let policy = Policy::compile(bundle.objects.clone(), Facts::default());
        let problems = format!("{:?} {:?}", bundle.report([]), policy.errors());
        assert!(problems.contains(words), "{problems}");
    });
}

#[test]
fn lint_warns_of_exceptions_to_administering_and_of_managers_who_do_not_exist() {
    let cases = [
        (
            "Role r {rules: [{name: r, actions: [k8s/cluster/administer], notActions: [k8s/pods/exec]}]}",
            "leave out none",
        ),
        (
            "ResourceGroup g {boundary: acme, namespaces: [g-*], namespaceManagers: {teams: [nobody]}}",
            "there is no team",
        ),
    ];
    check_each(cases, |(line, words)| {
        let warnings = format!("{:?}", policy_of(line).warnings(now(), |_| true));
        assert!(warnings.contains(words), "{warnings}");
    });
    assert_eq!(
        policy_of("Role r {rules: [{name: r, actions: [k8s/cluster/administer]}]}").warnings(now(), |_| true),
        []
    );
}
