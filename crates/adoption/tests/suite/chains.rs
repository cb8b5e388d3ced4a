//! Becoming cluster-admin by acting as a ServiceAccount.

use keelward_adoption::Power::ClusterAdmin;
use serde_json::Value;

use crate::kit::{CORE, account, admin, ana_has, ana_holds, anas_findings, grant, group, named, rule, user};

fn runs_pods() -> Value {
    rule("create", "pods", CORE)
}

/// Whether Ana is an admin, if she has this rule in this namespace and the subject is bound to `cluster-admin`.
fn reaches(admin_subject: Value, namespace: &str, rule: Value) -> bool {
    let mut objects = ana_holds(Some(namespace), &[rule]);
    objects.push(admin(admin_subject));
    ana_has(ClusterAdmin, &objects)
}

#[test]
fn running_pods_reaches_the_admin_accounts_of_that_namespace_only() {
    assert!(reaches(account("ci", "runner"), "ci", runs_pods()));
    assert!(!reaches(account("ci", "runner"), "pay", runs_pods()));
}

#[test]
fn a_token_for_a_named_account_reaches_that_account_only() {
    let token_for = |name: &str| named(rule("create", "serviceaccounts/token", CORE), name);
    assert!(reaches(account("ci", "runner"), "ci", token_for("runner")));
    assert!(!reaches(account("ci", "runner"), "ci", token_for("default")));
}

#[test]
fn an_account_that_is_bound_by_its_user_name_is_reached() {
    assert!(reaches(user("system:serviceaccount:ci:runner"), "ci", runs_pods()));
    assert!(!reaches(user("ci:runner"), "ci", runs_pods()));
}

#[test]
fn a_binding_to_all_accounts_of_a_namespace_makes_each_one_an_admin() {
    let token = named(rule("create", "serviceaccounts/token", CORE), "default");
    assert!(reaches(group("system:serviceaccounts:ci"), "ci", token.clone()));
    assert!(!reaches(group("system:serviceaccounts:pay"), "ci", token));
}

#[test]
fn running_pods_in_kube_system_reaches_the_controllers_that_the_input_does_not_show() {
    assert!(ana_has(ClusterAdmin, &ana_holds(Some("kube-system"), &[runs_pods()])));
    assert!(!ana_has(ClusterAdmin, &ana_holds(Some("pay"), &[runs_pods()])));
}

#[test]
fn a_chain_shows_each_account_on_the_way() {
    let mut objects = ana_holds(Some("dev"), &[runs_pods()]);
    objects.extend(grant(
        "tokens",
        Some("ci"),
        account("dev", "bot"),
        &[rule("create", "serviceaccounts/token", CORE)],
    ));
    objects.push(admin(account("ci", "runner")));

    let findings = anas_findings(ClusterAdmin, &objects);
    assert_eq!(findings.len(), 1);
    assert_eq!(
        findings[0].chain,
        [
            "RoleBinding dev/work > ClusterRole work > create pods",
            "can run a pod that mounts any Secret, as any ServiceAccount",
            "such as ServiceAccount dev/bot",
            "RoleBinding ci/tokens > ClusterRole tokens > create serviceaccounts/token",
            "can make a token for a ServiceAccount",
            "such as ServiceAccount ci/runner",
            "ClusterRoleBinding root > ClusterRole cluster-admin > * * in *",
        ]
    );
}

#[test]
fn accounts_that_can_act_as_each_other_are_admins_only_if_one_is_so_by_other_means() {
    let mut objects = ana_holds(Some("one"), &[runs_pods()]);
    objects.extend(grant("there", Some("two"), account("one", "bot"), &[runs_pods()]));
    objects.extend(grant("back", Some("one"), account("two", "bot"), &[runs_pods()]));
    assert!(!ana_has(ClusterAdmin, &objects));

    objects.push(admin(account("two", "bot")));
    assert!(ana_has(ClusterAdmin, &objects));
}
