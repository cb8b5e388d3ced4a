//! Aggregated roles, stock roles and missing roles.

use keelward_adoption::Power::{ClusterAdmin, ReadSecrets, Shell};
use serde_json::{Value, json};

use crate::kit::{ANA, CORE, admin, ana_has, anas_findings, binding, cluster_role, rule, survey, user};

fn labelled(mut role: Value, label: &str) -> Value {
    role["metadata"]["labels"] = json!({label: "true"});
    role
}

/// A ClusterRole that takes in those with this label.
fn aggregating(name: &str, label: &str) -> Value {
    let mut role = cluster_role(name, &[]);
    role["aggregationRule"] = json!({"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]});
    role
}

fn secret_reader(label: &str) -> Value {
    labelled(cluster_role("secret-reader", &[rule("get", "secrets", CORE)]), label)
}

fn ana_is(role: &str) -> Value {
    binding("work", Some("pay"), role, user(ANA))
}

#[test]
fn an_aggregated_role_takes_in_only_the_roles_that_it_selects() {
    assert!(ana_has(ReadSecrets, &[ana_is("whole"), aggregating("whole", "part"), secret_reader("part")]));
    assert!(!ana_has(ReadSecrets, &[ana_is("whole"), aggregating("whole", "part"), secret_reader("other")]));
}

#[test]
fn a_chain_names_the_role_that_a_rule_was_aggregated_from() {
    let findings = anas_findings(ReadSecrets, &[ana_is("whole"), aggregating("whole", "part"), secret_reader("part")]);
    assert_eq!(
        findings[0].chain,
        ["RoleBinding pay/work > ClusterRole whole (aggregated from secret-reader) > get secrets"]
    );
}

#[test]
fn aggregation_is_followed_through_several_roles_and_around_a_circle() {
    let circle = [labelled(aggregating("a", "in-a"), "in-b"), labelled(aggregating("b", "in-b"), "in-a"), ana_is("a")];
    let mut objects = circle.to_vec();
    assert!(!ana_has(ReadSecrets, &objects));

    objects.push(secret_reader("in-b"));
    assert!(ana_has(ReadSecrets, &objects));
}

#[test]
fn the_stock_edit_and_admin_open_shells_and_view_does_not() {
    assert!(ana_has(Shell, &[ana_is("edit")]));
    assert!(ana_has(Shell, &[ana_is("admin")]));
    assert!(!ana_has(Shell, &[ana_is("view")]));
}

#[test]
fn a_manifest_can_add_to_a_stock_role() {
    assert!(ana_has(ReadSecrets, &[ana_is("view"), secret_reader("rbac.authorization.k8s.io/aggregate-to-view")]));
    assert!(!ana_has(ReadSecrets, &[ana_is("view")]));
}

#[test]
fn a_role_in_the_input_wins_over_the_stock_role_of_its_name() {
    assert!(ana_has(ClusterAdmin, &[admin(user(ANA))]));
    assert!(!ana_has(ClusterAdmin, &[admin(user(ANA)), cluster_role("cluster-admin", &[])]));
}

#[test]
fn a_survey_says_which_bound_roles_it_took_to_be_stock() {
    let assumption = survey(&[admin(user(ANA)), ana_is("view")]).assumption().unwrap();
    assert!(assumption.ends_with("ships them: cluster-admin, view"), "{assumption}");
    assert_eq!(survey(&[ana_is("view"), cluster_role("view", &[])]).assumption(), None);
}

#[test]
fn a_binding_to_a_missing_role_is_listed() {
    let dangling: Vec<String> = survey(&[ana_is("elsewhere"), admin(user(ANA))]).dangling().collect();
    assert_eq!(dangling, ["RoleBinding pay/work refers to ClusterRole elsewhere, which is not there"]);
}
