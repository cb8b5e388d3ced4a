//! Escalating a role, with rights that are limited to its name.

use keelward_adoption::Power::{ClusterAdmin, Shell};
use serde_json::{Value, json};

use crate::kit::{
    ANA, API_VERSION, account, admin, ana_has, ana_holds, anas_findings, binding, cluster_role, grant, group, named,
    rule, user,
};

const RBAC: &str = "rbac.authorization.k8s.io";

fn on_cluster_role(verbs: &str, name: &str) -> Value {
    named(rule(verbs, "clusterroles", RBAC), name)
}

/// Ana may escalate and update the ClusterRole `target`, which has no rules. These objects come with that.
fn may_change_target(more: &[Value]) -> Vec<Value> {
    let mut objects = ana_holds(None, &[on_cluster_role("escalate update", "target")]);
    objects.push(cluster_role("target", &[]));
    objects.extend_from_slice(more);
    objects
}

/// The namespaces in which Ana can open a shell. `None` is everywhere.
fn places_with_shell(objects: &[Value]) -> Vec<Option<String>> {
    anas_findings(Shell, objects).into_iter().map(|finding| finding.namespace).collect()
}

#[test]
fn both_rights_must_cover_the_role_that_is_held() {
    let is_admin = |escalate: Value, change: Value| ana_has(ClusterAdmin, &ana_holds(None, &[escalate, change]));
    for verb in ["update", "patch"] {
        assert!(is_admin(on_cluster_role("escalate", "work"), on_cluster_role(verb, "work")), "{verb}");
        assert!(is_admin(rule("escalate", "clusterroles", RBAC), on_cluster_role(verb, "work")), "{verb}");
        assert!(is_admin(on_cluster_role("escalate", "work"), rule(verb, "clusterroles", RBAC)), "{verb}");

        assert!(!is_admin(on_cluster_role("escalate", "other"), on_cluster_role(verb, "work")), "{verb}");
        assert!(!is_admin(on_cluster_role("escalate", "work"), on_cluster_role(verb, "other")), "{verb}");
        assert!(!is_admin(on_cluster_role("escalate", "other"), on_cluster_role(verb, "other")), "{verb}");
    }
    assert!(!is_admin(on_cluster_role("escalate", "work"), on_cluster_role("get", "work")));
}

#[test]
fn the_rights_and_the_role_may_come_from_three_bindings() {
    let may_patch_in = |namespace: Option<&str>| {
        let mut objects = ana_holds(None, &[on_cluster_role("escalate", "target")]);
        objects.extend(grant("more", namespace, user(ANA), &[on_cluster_role("patch", "target")]));
        objects.extend(grant("target", None, user(ANA), &[]));
        anas_findings(ClusterAdmin, &objects)
    };
    assert_eq!(
        may_patch_in(None)[0].chain,
        [
            "ClusterRoleBinding work > ClusterRole work > escalate clusterroles in rbac.authorization.k8s.io",
            "ClusterRoleBinding more > ClusterRole more > patch clusterroles in rbac.authorization.k8s.io",
            "ClusterRoleBinding target > ClusterRole target",
            "can add any rule to that role, which they hold",
        ]
    );
    assert!(may_patch_in(Some("pay")).is_empty());
}

#[test]
fn the_role_may_be_held_through_the_group_that_everyone_is_in() {
    let held_by = |subject: Value| may_change_target(&[binding("held", None, "target", subject)]);
    assert!(ana_has(ClusterAdmin, &held_by(group("system:authenticated"))));
    assert!(!ana_has(ClusterAdmin, &held_by(group("ops"))));
}

#[test]
fn a_right_that_everyone_has_counts_for_those_who_hold_the_role() {
    let ana_is_bound_to = |role: &str| {
        let rules = [on_cluster_role("escalate update", "target")];
        let mut objects = grant("open", None, group("system:authenticated"), &rules);
        objects.extend(grant(role, None, user(ANA), &[]));
        objects
    };
    assert!(ana_has(ClusterAdmin, &ana_is_bound_to("target")));
    assert!(!ana_has(ClusterAdmin, &ana_is_bound_to("other")));
}

#[test]
fn everyone_holds_the_stock_discovery_role_though_the_input_does_not_show_it() {
    let may_change = |role: &str| ana_holds(None, &[on_cluster_role("escalate update", role)]);
    assert!(ana_has(ClusterAdmin, &may_change("system:discovery")));
    assert!(!ana_has(ClusterAdmin, &may_change("system:heapster")));
}

#[test]
fn a_cluster_role_that_is_held_in_a_namespace_gives_that_namespace_and_its_accounts() {
    let mut objects = may_change_target(&[binding("held", Some("ci"), "target", user(ANA))]);
    assert_eq!(places_with_shell(&objects), [Some("ci".to_owned())]);
    assert!(!ana_has(ClusterAdmin, &objects));

    objects.push(admin(account("ci", "runner")));
    assert!(ana_has(ClusterAdmin, &objects));
}

#[test]
fn a_role_binding_gives_no_right_to_change_a_cluster_role() {
    let rules = [on_cluster_role("escalate update", "work")];
    assert!(ana_has(Shell, &ana_holds(None, &rules)));
    assert!(!ana_has(Shell, &ana_holds(Some("pay"), &rules)));
}

#[test]
fn any_cluster_role_will_do_for_someone_who_holds_an_aggregated_one() {
    let holds = |role: &str| may_change_target(&[binding("held", None, role, user(ANA))]);
    assert!(ana_has(ClusterAdmin, &holds("view")));
    assert!(!ana_has(ClusterAdmin, &holds("system:heapster")));
}

#[test]
fn a_new_cluster_role_will_do_for_someone_who_holds_an_aggregated_one() {
    let mut objects = ana_holds(None, &[rule("escalate create", "clusterroles", RBAC)]);
    assert!(!ana_has(ClusterAdmin, &objects));

    objects.push(binding("held", None, "view", user(ANA)));
    assert!(ana_has(ClusterAdmin, &objects));
}

#[test]
fn a_role_that_is_not_held_counts_for_someone_who_can_create_a_binding() {
    let may = |verb: &str, resource: &str, namespace: Option<&str>| {
        may_change_target(&grant("binds", namespace, user(ANA), &[rule(verb, resource, RBAC)]))
    };
    assert!(ana_has(ClusterAdmin, &may("create", "clusterrolebindings", None)));
    assert!(!ana_has(ClusterAdmin, &may("get", "clusterrolebindings", None)));
    assert_eq!(places_with_shell(&may("create", "rolebindings", Some("pay"))), [Some("pay".to_owned())]);
    assert!(places_with_shell(&may("get", "rolebindings", Some("pay"))).is_empty());
}

#[test]
fn a_named_role_gives_its_namespace_if_it_is_held_or_can_be_bound() {
    // Ana holds the Role `pay/own`, which has these rules.
    let holds = |rules: &[Value]| {
        let metadata = json!({"name": "own", "namespace": "pay"});
        let role = json!({"apiVersion": API_VERSION, "kind": "Role", "metadata": metadata, "rules": rules});
        let mut role_binding = binding("own", Some("pay"), "own", user(ANA));
        role_binding["roleRef"]["kind"] = json!("Role");
        [role, role_binding]
    };
    let may_change = |name: &str| named(rule("escalate patch", "roles", RBAC), name);

    assert_eq!(places_with_shell(&holds(&[may_change("own")])), [Some("pay".to_owned())]);
    assert!(!ana_has(Shell, &holds(&[may_change("other")])));
    assert!(ana_has(Shell, &holds(&[may_change("other"), rule("create", "rolebindings", RBAC)])));
}
