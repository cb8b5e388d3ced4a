//! Becoming cluster-admin by impersonation, with rights that are limited to names or split across bindings.

use keelward_adoption::{Power::ClusterAdmin, scan};
use serde_json::Value;

use crate::kit::{
    ANA, CORE, account, admin, ana_has, ana_holds, anas_findings, binding, findings_of, grant, group, named, rule,
    survey, user,
};

fn impersonate_any(resource: &str) -> Value {
    rule("impersonate", resource, CORE)
}

fn impersonate(resource: &str, name: &str) -> Value {
    named(impersonate_any(resource), name)
}

/// Whether Ana is an admin, if she has these rules in this place and the subject is bound to `cluster-admin`.
fn reaches(admin_subject: Value, namespace: Option<&str>, rules: &[Value]) -> bool {
    let mut objects = ana_holds(namespace, rules);
    objects.push(admin(admin_subject));
    ana_has(ClusterAdmin, &objects)
}

#[test]
fn groups_and_a_user_add_up_across_bindings_where_kubernetes_checks_each() {
    let is_admin = |groups_in: Option<&str>, users_in: Option<&str>, some_user: Value| {
        let mut objects = ana_holds(groups_in, &[impersonate_any("groups")]);
        objects.extend(grant("more", users_in, user(ANA), &[some_user]));
        ana_has(ClusterAdmin, &objects)
    };
    assert!(is_admin(None, None, impersonate("users", "ben")));
    assert!(is_admin(None, Some("pay"), impersonate_any("serviceaccounts")));
    assert!(is_admin(None, Some("pay"), impersonate("serviceaccounts", "default")));

    assert!(!is_admin(None, Some("pay"), impersonate_any("users")));
    assert!(!is_admin(Some("pay"), Some("pay"), impersonate_any("serviceaccounts")));
}

#[test]
fn the_stock_edit_role_in_one_namespace_gives_the_user_that_a_group_needs() {
    let is_admin = |role: &str| {
        let mut objects = ana_holds(None, &[impersonate("groups", "system:masters")]);
        objects.push(binding("team", Some("pay"), role, user(ANA)));
        ana_has(ClusterAdmin, &objects)
    };
    assert!(is_admin("edit"));
    assert!(!is_admin("view"));
}

#[test]
fn either_right_can_come_from_the_group_that_everyone_is_in() {
    let is_admin = |for_groups: Value, for_accounts: Value| {
        let mut objects = grant("groups", None, for_groups, &[impersonate_any("groups")]);
        objects.extend(grant("accounts", Some("pay"), for_accounts, &[impersonate_any("serviceaccounts")]));
        ana_has(ClusterAdmin, &objects)
    };
    assert!(is_admin(group("system:authenticated"), user(ANA)));
    assert!(is_admin(user(ANA), group("system:authenticated")));
    assert!(!is_admin(group("ops"), user(ANA)));
    assert!(!is_admin(user(ANA), group("ops")));
}

#[test]
fn an_impersonation_that_everyone_has_is_reported_for_the_group_alone() {
    let mut objects = ana_holds(Some("pay"), &[rule("get", "configmaps", CORE)]);
    objects.extend(grant("groups", None, group("system:authenticated"), &[impersonate_any("groups")]));
    objects.push(binding("sandbox", Some("play"), "edit", group("system:authenticated")));
    assert_eq!(findings_of("Group system:authenticated", ClusterAdmin, &objects).len(), 1);
    assert!(!ana_has(ClusterAdmin, &objects));
}

#[test]
fn a_named_user_counts_if_that_user_is_an_admin() {
    let rules = [impersonate("users", "ben")];
    assert!(reaches(user("ben"), None, &rules));
    assert!(!reaches(user("cy"), None, &rules));
    assert!(!reaches(group("ben"), None, &rules));
    assert!(!reaches(user("ben"), Some("pay"), &rules));
}

#[test]
fn a_named_group_counts_if_it_is_an_admin_and_some_user_can_be_impersonated() {
    let ops = impersonate("groups", "ops");
    let rules = [ops.clone(), impersonate("users", "nobody")];
    assert!(reaches(group("ops"), None, &rules));
    assert!(!reaches(group("dev"), None, &rules));

    let mut objects = ana_holds(None, &[ops]);
    objects.push(admin(group("ops")));
    assert!(!ana_has(ClusterAdmin, &objects));
    objects.push(binding("team", Some("pay"), "edit", user(ANA)));
    assert!(ana_has(ClusterAdmin, &objects));
}

#[test]
fn a_named_account_is_reached_by_a_rule_on_accounts_and_not_on_users() {
    let runner = || account("ci", "runner");
    assert!(reaches(runner(), Some("ci"), &[impersonate("serviceaccounts", "runner")]));
    assert!(reaches(runner(), None, &[impersonate("serviceaccounts", "runner")]));
    assert!(!reaches(runner(), Some("pay"), &[impersonate("serviceaccounts", "runner")]));
    assert!(!reaches(runner(), None, &[impersonate("users", "system:serviceaccount:ci:runner")]));
}

#[test]
fn a_token_for_a_harmless_account_does_not_hide_the_impersonation_of_an_admin() {
    let token = named(rule("create", "serviceaccounts/token", CORE), "default");
    let rules = [token, impersonate("serviceaccounts", "runner")];
    assert!(reaches(account("ci", "runner"), Some("ci"), &rules));
    assert!(!reaches(account("ci", "other"), Some("ci"), &rules));
}

#[test]
fn any_account_is_an_admin_if_the_group_of_all_accounts_is() {
    let rules = [impersonate("serviceaccounts", "default")];
    assert!(reaches(group("system:serviceaccounts"), Some("pay"), &rules));
    assert!(!reaches(group("system:serviceaccounts-old"), Some("pay"), &rules));
}

#[test]
fn a_named_component_counts_though_the_input_does_not_show_it() {
    let as_controller = |name: &str| ana_holds(Some("kube-system"), &[impersonate("serviceaccounts", name)]);
    assert!(ana_has(ClusterAdmin, &as_controller("clusterrole-aggregation-controller")));
    assert!(ana_has(ClusterAdmin, &as_controller("replicaset-controller")));
    assert!(!ana_has(ClusterAdmin, &as_controller("ttl-controller")));

    let as_user = |name: &str| ana_holds(None, &[impersonate("users", name)]);
    assert!(ana_has(ClusterAdmin, &as_user("system:kube-controller-manager")));
    assert!(!ana_has(ClusterAdmin, &as_user("system:kube-proxy")));
}

#[test]
fn a_chain_shows_the_binding_that_names_the_admin_and_why_that_one_is_an_admin() {
    let mut objects = grant("a-harmless", None, user(ANA), &[impersonate("users", "cy")]);
    objects.extend(ana_holds(None, &[impersonate("users", "ben")]));
    objects.extend(grant("pods", Some("ci"), user("ben"), &[rule("create", "pods", CORE)]));
    assert!(!ana_has(ClusterAdmin, &objects));

    objects.push(admin(account("ci", "runner")));
    let findings = anas_findings(ClusterAdmin, &objects);
    assert_eq!(findings.len(), 1);
    assert_eq!(
        findings[0].chain,
        [
            "ClusterRoleBinding work > ClusterRole work > impersonate users",
            "can act as a named user",
            "such as User ben",
            "RoleBinding ci/pods > ClusterRole pods > create pods",
            "can run a pod that mounts any Secret, as any ServiceAccount",
            "such as ServiceAccount ci/runner",
            "ClusterRoleBinding root > ClusterRole cluster-admin > * * in *",
        ]
    );
}

#[test]
fn neither_a_step_nor_an_assumed_component_is_a_finding() {
    let rules = [impersonate("users", "ben"), impersonate("groups", "ops"), impersonate("serviceaccounts", "runner")];
    let mut objects = ana_holds(None, &rules);
    assert!(scan(&survey(&objects)).is_empty());

    objects.push(admin(user("ben")));
    assert!(ana_has(ClusterAdmin, &objects));
}
