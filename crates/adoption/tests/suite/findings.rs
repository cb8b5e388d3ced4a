//! How a subject's bindings add up, and what a finding says.

use keelward_adoption::Power::{ClusterAdmin, ReadSecrets, Shell};
use serde_json::Value;

use crate::kit::{
    ANA, CORE, account, admin, ana_has, ana_holds, anas_findings, binding, findings_of, grant, group, named, rule, user,
};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Where Ana can read Secrets, in the order of the report.
fn places_with_secrets(objects: &[Value]) -> Vec<String> {
    let findings = anas_findings(ReadSecrets, objects);
    findings.into_iter().map(|finding| finding.namespace.unwrap_or_else(|| "everywhere".to_owned())).collect()
}

#[test]
fn a_chain_names_the_binding_the_role_and_the_rule() {
    let findings = anas_findings(ReadSecrets, &ana_holds(Some("pay"), &[rule("list", "secrets", CORE)]));
    assert_eq!(findings[0].chain, ["RoleBinding pay/work > ClusterRole work > list secrets"]);
}

#[test]
fn a_finding_lists_the_named_secrets_of_every_binding() {
    let mut objects = grant("one", Some("pay"), user(ANA), &[named(rule("get", "secrets", CORE), "tls")]);
    objects.extend(grant("two", Some("pay"), user(ANA), &[named(rule("get", "secrets", CORE), "db")]));
    assert_eq!(anas_findings(ReadSecrets, &objects)[0].names, ["db", "tls"]);
}

#[test]
fn a_rule_for_all_secrets_outweighs_one_for_a_name() {
    let rules = [named(rule("get", "secrets", CORE), "db"), rule("list", "secrets", CORE)];
    let findings = anas_findings(ReadSecrets, &ana_holds(Some("pay"), &rules));
    assert_eq!(findings.len(), 1);
    assert!(findings[0].names.is_empty());
}

#[test]
fn a_power_that_holds_everywhere_is_not_repeated_for_a_namespace() {
    let mut objects = ana_holds(Some("pay"), &[rule("get", "secrets", CORE)]);
    assert_eq!(places_with_secrets(&objects), ["pay"]);

    objects.push(binding("wide", None, "work", user(ANA)));
    assert_eq!(places_with_secrets(&objects), ["everywhere"]);
}

#[test]
fn a_direct_power_in_a_namespace_is_shown_beside_an_indirect_one_everywhere() {
    let mut objects = ana_holds(Some("pay"), &[rule("get", "secrets", CORE)]);
    objects.extend(grant("wide", None, user(ANA), &[rule("create", "pods", CORE)]));
    assert_eq!(places_with_secrets(&objects), ["everywhere", "pay"]);
}

#[test]
fn two_bindings_complete_a_route_only_where_both_hold() {
    let may_escalate_in = |namespace: Option<&str>| {
        let mut objects = ana_holds(Some("pay"), &[rule("update", "roles", RBAC)]);
        objects.extend(grant("more", namespace, user(ANA), &[rule("escalate", "roles", RBAC)]));
        objects
    };
    assert!(ana_has(Shell, &may_escalate_in(Some("pay"))));
    assert!(ana_has(Shell, &may_escalate_in(None)));
    assert!(!ana_has(Shell, &may_escalate_in(Some("shop"))));
}

#[test]
fn a_group_that_everyone_is_in_can_complete_a_route() {
    let group_may_escalate = |name: &str| {
        let mut objects = ana_holds(Some("pay"), &[rule("update", "roles", RBAC)]);
        objects.extend(grant("more", None, group(name), &[rule("escalate", "roles", RBAC)]));
        objects
    };
    assert!(ana_has(Shell, &group_may_escalate("system:authenticated")));
    assert!(!ana_has(Shell, &group_may_escalate("ops")));
}

#[test]
fn a_groups_role_binding_completes_a_route_where_the_subject_has_no_binding() {
    let group_may_update = |name: &str| {
        let mut objects = ana_holds(None, &[rule("escalate", "roles", RBAC)]);
        objects.extend(grant("more", Some("pay"), group(name), &[rule("update", "roles", RBAC)]));
        objects
    };
    assert_eq!(places_with_secrets(&group_may_update("system:authenticated")), ["pay"]);
    assert!(places_with_secrets(&group_may_update("ops")).is_empty());
}

#[test]
fn the_group_of_all_accounts_completes_a_route_for_the_accounts_of_a_namespace() {
    let is_admin = |name: &str| {
        let mut objects = grant("one", None, group(name), &[rule("update", "clusterroles", RBAC)]);
        objects.extend(grant("two", None, group("system:serviceaccounts"), &[rule("escalate", "clusterroles", RBAC)]));
        !findings_of(&format!("Group {name}"), ClusterAdmin, &objects).is_empty()
    };
    assert!(is_admin("system:serviceaccounts:ci"));
    assert!(!is_admin("ops"));
}

#[test]
fn a_claim_in_one_namespace_is_enough_for_a_volume_but_the_volume_needs_a_cluster_role_binding() {
    let may_create_volumes_in = |namespace: Option<&str>| {
        let mut objects = ana_holds(Some("pay"), &[rule("create", "persistentvolumeclaims", CORE)]);
        objects.extend(grant("more", namespace, user(ANA), &[rule("create", "persistentvolumes", CORE)]));
        objects
    };
    assert!(ana_has(ReadSecrets, &may_create_volumes_in(None)));
    assert!(!ana_has(ReadSecrets, &may_create_volumes_in(Some("pay"))));
}

#[test]
fn what_everyone_has_is_reported_for_the_group_alone() {
    let mut objects = ana_holds(None, &[rule("get", "configmaps", CORE)]);
    objects.extend(grant("open", None, group("system:authenticated"), &[rule("get", "secrets", CORE)]));
    assert_eq!(findings_of("Group system:authenticated", ReadSecrets, &objects).len(), 1);
    assert!(!ana_has(ReadSecrets, &objects));
}

#[test]
fn a_component_is_marked_as_system_and_a_group_of_admins_is_not() {
    let is_marked = |name: &str| findings_of(&format!("Group {name}"), ClusterAdmin, &[admin(group(name))])[0].system;
    assert!(is_marked("system:nodes"));
    assert!(!is_marked("system:masters"));
    assert!(!is_marked("system:authenticated"));
}

#[test]
fn an_account_in_kube_system_is_a_component_only_if_its_binding_has_a_system_name() {
    let is_marked = |binding_name: &str| {
        let objects = [binding(binding_name, None, "cluster-admin", account("kube-system", "helper"))];
        findings_of("ServiceAccount kube-system/helper", ClusterAdmin, &objects)[0].system
    };
    assert!(is_marked("system:controller:helper"));
    assert!(!is_marked("tiller"));
}
