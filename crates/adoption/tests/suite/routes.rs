//! Each route that a scan knows, with a control that is one permission short of it.

use keelward_adoption::Power::{self, ClusterAdmin, ReadSecrets, Shell};
use serde_json::{Value, json};

use crate::kit::{CORE, account, admin, ana_has, ana_holds, anas_findings, named, rule};

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Whether the rules give Ana the power by a chain with this step, in a cluster where `ci/runner` is an admin.
fn has_step(power: Power, namespace: Option<&str>, rules: &[Value], step: &str) -> bool {
    let mut objects = ana_holds(namespace, rules);
    objects.push(admin(account("ci", "runner")));
    let findings = anas_findings(power, &objects);
    findings.iter().any(|finding| !finding.direct && finding.chain.iter().any(|line| line == step))
}

/// Checks that the rules give the power by this step, and that they do not once any one of them has a harmless verb.
#[track_caller]
fn assert_escalation(power: Power, namespace: Option<&str>, rules: &[Value], step: &str) {
    assert!(has_step(power, namespace, rules, step), "not found");
    for (index, needed) in rules.iter().enumerate() {
        let mut weakened = rules.to_vec();
        weakened[index]["verbs"] = json!(["delete"]);
        assert!(!has_step(power, namespace, &weakened, step), "found without {needed}");
    }
}

fn has_directly(power: Power, namespace: Option<&str>, rule: Value) -> bool {
    anas_findings(power, &ana_holds(namespace, &[rule])).iter().any(|finding| finding.direct)
}

#[test]
fn every_verb_on_everything_is_cluster_admin_only_if_it_is_bound_cluster_wide() {
    assert!(has_directly(ClusterAdmin, None, rule("*", "*", "*")));
    assert!(!ana_has(ClusterAdmin, &ana_holds(Some("pay"), &[rule("*", "*", "*")])));
}

#[test]
fn each_reading_verb_reads_secrets_directly() {
    for verb in ["get", "list", "watch"] {
        assert!(has_directly(ReadSecrets, Some("pay"), rule(verb, "secrets", CORE)), "{verb}");
        assert!(!has_directly(ReadSecrets, Some("pay"), rule(verb, "secrets", "example.com")), "{verb}");
    }
}

#[test]
fn exec_and_attach_open_a_shell_by_create_or_by_get() {
    for resource in ["pods/exec", "pods/attach"] {
        assert!(has_directly(Shell, Some("pay"), rule("create", resource, CORE)), "{resource}");
        assert!(has_directly(Shell, Some("pay"), rule("get", resource, CORE)), "{resource}");
    }
    assert!(!has_directly(Shell, Some("pay"), rule("get create", "pods", CORE)));
}

#[test]
fn impersonating_any_user_is_cluster_admin() {
    assert_escalation(ClusterAdmin, None, &[rule("impersonate", "users", CORE)], "can act as any user");
}

#[test]
fn impersonating_system_masters_and_some_user_is_cluster_admin() {
    let rules = [
        named(rule("impersonate", "groups", CORE), "system:masters"),
        named(rule("impersonate", "users", CORE), "ops"),
    ];
    assert_escalation(ClusterAdmin, None, &rules, "can act as a member of system:masters");
}

#[test]
fn escalating_cluster_roles_is_cluster_admin() {
    let rules = [rule("escalate", "clusterroles", RBAC), rule("update", "clusterroles", RBAC)];
    assert_escalation(ClusterAdmin, None, &rules, "can add any rule to their own role");
}

#[test]
fn binding_cluster_admin_cluster_wide_is_cluster_admin() {
    let rules =
        [named(rule("bind", "clusterroles", RBAC), "cluster-admin"), rule("create", "clusterrolebindings", RBAC)];
    assert_escalation(ClusterAdmin, None, &rules, "can bind cluster-admin to themselves");
}

#[test]
fn approving_ones_own_client_certificate_is_cluster_admin() {
    let rules = [
        rule("create", "certificatesigningrequests", CERTIFICATES),
        rule("update", "certificatesigningrequests/approval", CERTIFICATES),
        named(rule("approve", "signers", CERTIFICATES), "kubernetes.io/kube-apiserver-client"),
    ];
    assert_escalation(ClusterAdmin, None, &rules, "can issue themselves a client certificate for any user");
}

#[test]
fn changing_a_mutating_webhook_or_policy_is_cluster_admin() {
    for resource in ["mutatingwebhookconfigurations", "mutatingadmissionpolicies"] {
        let rules = [named(rule("patch", resource, ADMISSION), "injector")];
        assert_escalation(ClusterAdmin, None, &rules, "can rewrite every object that the cluster admits");
    }
}

#[test]
fn a_proxy_to_the_kubelet_is_cluster_admin() {
    let rules = [rule("get", "nodes/proxy", CORE)];
    assert_escalation(ClusterAdmin, None, &rules, "can run commands in every pod, through the kubelet");
}

#[test]
fn a_validating_webhook_reads_secrets() {
    let rules = [rule("create", "validatingwebhookconfigurations", ADMISSION)];
    assert_escalation(ReadSecrets, None, &rules, "can have every Secret that is written sent to them");
}

#[test]
fn creating_a_pod_reads_secrets() {
    let rules = [rule("create", "pods", CORE)];
    assert_escalation(ReadSecrets, Some("pay"), &rules, "can run a pod that mounts any Secret, as any ServiceAccount");
}

#[test]
fn changing_one_workload_of_any_kind_reads_secrets() {
    let workloads = [
        ("deployments", "apps"),
        ("statefulsets", "apps"),
        ("daemonsets", "apps"),
        ("replicasets", "apps"),
        ("replicationcontrollers", CORE),
        ("jobs", "batch"),
        ("cronjobs", "batch"),
    ];
    for (resource, api_group) in workloads {
        let rules = [named(rule("patch", resource, api_group), "web")];
        let step = "can run a workload that mounts any Secret, as any ServiceAccount";
        assert_escalation(ReadSecrets, Some("pay"), &rules, step);
    }
}

#[test]
fn patching_secrets_or_deleting_them_all_reads_them() {
    for verb in ["patch", "deletecollection"] {
        let rules = [rule(verb, "secrets", CORE)];
        assert_escalation(ReadSecrets, Some("pay"), &rules, "gets a Secret's value back in the answer");
    }
}

#[test]
fn a_shell_reads_secrets() {
    let rules = [rule("create", "pods/exec", CORE)];
    assert_escalation(ReadSecrets, Some("pay"), &rules, "can read what running pods have mounted");
}

#[test]
fn an_ephemeral_container_is_a_shell() {
    let rules = [rule("patch", "pods/ephemeralcontainers", CORE)];
    assert_escalation(Shell, Some("pay"), &rules, "can add a container to a running pod");
}

#[test]
fn escalating_roles_gives_a_shell() {
    let rules = [rule("escalate", "roles", RBAC), rule("update", "roles", RBAC)];
    assert_escalation(Shell, Some("pay"), &rules, "can add any rule to a role");
}

#[test]
fn binding_cluster_admin_in_a_namespace_gives_a_shell() {
    let rules = [named(rule("bind", "clusterroles", RBAC), "cluster-admin"), rule("create", "rolebindings", RBAC)];
    assert_escalation(Shell, Some("pay"), &rules, "can bind any ClusterRole to themselves");
}

#[test]
fn making_a_token_for_an_admin_account_is_cluster_admin() {
    let rules = [rule("create", "serviceaccounts/token", CORE)];
    assert_escalation(ClusterAdmin, Some("ci"), &rules, "can make a token for a ServiceAccount");
}

#[test]
fn impersonating_an_admin_account_is_cluster_admin() {
    let rules = [rule("impersonate", "serviceaccounts", CORE)];
    assert_escalation(ClusterAdmin, Some("ci"), &rules, "can act as a ServiceAccount");
}

#[test]
fn creating_and_reading_a_secret_beside_an_admin_account_is_cluster_admin() {
    let rules = [rule("create", "secrets", CORE), named(rule("get", "secrets", CORE), "mine")];
    assert_escalation(ClusterAdmin, Some("ci"), &rules, "can have a ServiceAccount's token put into a Secret");
}

#[test]
fn creating_a_volume_and_a_claim_reads_secrets() {
    let rules = [rule("create", "persistentvolumes", CORE), rule("create", "persistentvolumeclaims", CORE)];
    assert_escalation(ReadSecrets, None, &rules, "can hand a node's files to a pod, by a hostPath volume");
}

#[test]
fn a_route_through_cluster_scoped_resources_needs_a_cluster_role_binding() {
    let rules = [rule("get", "nodes/proxy", CORE)];
    assert!(ana_has(ClusterAdmin, &ana_holds(None, &rules)));
    assert!(!ana_has(ClusterAdmin, &ana_holds(Some("pay"), &rules)));
}

#[test]
fn a_right_to_bind_one_role_counts_only_if_that_role_is_cluster_admin() {
    let may_bind = |role: &str| {
        ana_holds(None, &[named(rule("bind", "clusterroles", RBAC), role), rule("create", "clusterrolebindings", RBAC)])
    };
    assert!(ana_has(ClusterAdmin, &may_bind("cluster-admin")));
    assert!(!ana_has(ClusterAdmin, &may_bind("view")));
}

#[test]
fn a_rule_with_a_name_allows_no_create() {
    let deployments = |verb: &str| ana_holds(Some("pay"), &[named(rule(verb, "deployments", "apps"), "web")]);
    assert!(ana_has(ReadSecrets, &deployments("update")));
    assert!(!ana_has(ReadSecrets, &deployments("create")));
}
