use keelward_lab::check_each;
use keelward_policy::{
    object::{Key, Kind as PolicyKind},
    rbac::{Id, Namespaces},
    routes::{Barrier, NamespaceTest, Seal, SealedPrincipals, SealedSecrets, steps},
    syntax::Pattern,
};
use serde_json::{Value, json};

use super::{fields::WORKLOAD_KINDS, *};
use crate::{
    rbac::{Found, Kind},
    request::Attributes,
};

/// The Secret `db` of `pay`.
fn seal() -> Seal {
    let place = NamespaceTest { names: vec![Pattern::Exact("pay".into())], except: Vec::new(), selector: None };
    Seal {
        deny: Key::new(PolicyKind::RoleBinding, None, "No_Secrets.1".parse().unwrap()),
        places: vec![place],
        secrets: vec![SealedSecrets { namespaces: Vec::new(), name: Pattern::Exact("db".into()) }],
    }
}

fn rbac(kind: Kind, mut object: Value, namespace: &str) -> (Id, Sighting) {
    object["metadata"] = json!({"name": "it", "namespace": (!namespace.is_empty()).then_some(namespace)});
    let found: Found = serde_json::from_value(object).unwrap();
    (found.id(), Sighting::of_rbac(kind, &found).unwrap())
}

/// A ClusterRole with one rule, which is bound to a subject in a namespace or, with the empty one, everywhere.
fn given(rule: &str, subject: Value, namespace: &str) -> [(Id, Sighting); 2] {
    let words: Vec<&str> = rule.split(' ').collect();
    let rule = json!({"apiGroups": ["*"], "verbs": [words[0]], "resources": [words[1]], "resourceNames": words[2..]});
    let binding = json!({"roleRef": {"apiGroup": "", "kind": "ClusterRole", "name": "it"}, "subjects": [subject]});
    let kind = if namespace.is_empty() { Kind::ClusterRoleBinding } else { Kind::RoleBinding };
    [rbac(Kind::ClusterRole, json!({"rules": [rule]}), ""), rbac(kind, binding, namespace)]
}

fn pod(namespace: &str, script: &str, mut spec: Value) -> (Id, Sighting) {
    spec["containers"] = json!([{"envFrom": [{"configMapRef": {"name": script}}]}]);
    let object: AnyObject =
        serde_json::from_value(json!({"metadata": {"name": script, "namespace": namespace}, "spec": spec})).unwrap();
    (object.id(), Sighting::of_workload(&WORKLOAD_KINDS[0], &object).unwrap())
}

fn exposure(sightings: &[(Id, Sighting)]) -> Exposure {
    let sightings: Vec<_> = sightings.iter().map(|(id, sighting)| (id, sighting)).collect();
    let mut exposure = Exposure::find(&seal(), &Namespaces::new(), &sightings);
    assert!(exposure.accounts.remove("keelward-system/*"));
    exposure
}

fn app() -> Value {
    json!({"kind": "ServiceAccount", "namespace": "dev", "name": "app"})
}

#[test]
fn an_account_counts_if_it_reads_a_sealed_secret_or_has_a_step_anywhere() {
    let cases = [
        ("get secrets", "pay", true),
        ("watch secrets db", "", true),
        ("get secrets other", "pay", false),
        ("get secrets", "dev", false),
        ("create pods", "dev", true),
        ("patch deployments web", "dev", true),
        ("* */exec", "dev", true),
        ("bind clusterroles edit", "dev", true),
        ("update secrets", "dev", true),
        ("delete secrets", "pay", true),
        ("get pods", "pay", false),
        ("create rolebindings", "pay", false),
        ("update configmaps", "pay", false),
    ];
    check_each(cases, |(rule, namespace, counts)| {
        assert_eq!(exposure(&given(rule, app(), namespace)).accounts.contains("dev/app"), counts);
    });
}

#[test]
fn an_account_is_found_under_each_of_its_names() {
    let cases = [
        ("User", "system:serviceaccount:dev:app", vec!["dev/app"]),
        ("Group", "system:serviceaccounts:dev", vec!["dev/*"]),
        ("Group", "system:serviceaccounts", vec!["*/*"]),
        ("Group", "system:authenticated", vec!["*/*"]),
        ("User", "dev:app", vec![]),
    ];
    check_each(cases, |(kind, name, expected)| {
        let found = exposure(&given("get secrets", json!({"kind": kind, "name": name}), "pay"));
        assert_eq!(Vec::from_iter(found.accounts), expected);
    });
}

#[test]
fn inputs_and_accounts_are_followed_through_each_other() {
    let secret = |name: &str| json!({"volumes": [{"secret": {"secretName": name}}]});
    let mut sightings = vec![
        pod("dev", "of-app", json!({"serviceAccountName": "app"})),
        pod("dev", "of-host", json!({"hostPID": true})),
        pod("dev", "of-namesake", secret("db")),
        pod("pay", "of-other", secret("other")),
        pod("pay", "of-holder", secret("db")),
    ];
    sightings.extend(given("patch configmaps of-holder", app(), "pay"));
    let found = exposure(&sightings);
    assert_eq!(
        Vec::from_iter(found.inputs.into_keys()),
        ["dev/configmaps/of-app", "dev/configmaps/of-host", "pay/configmaps/of-holder"]
    );
    assert_eq!(Vec::from_iter(found.roles), ["/it"]);
}

#[test]
fn each_step_that_is_left_to_admission_is_one_that_it_judges() {
    let left_to_admission = steps().filter(|(_, barrier)| *barrier == Barrier::Admission);
    check_each(
        left_to_admission.flat_map(|(need, _)| need.resources.iter().map(|it| (need.groups, need.verbs[0], *it))),
        |(groups, verb, resource)| {
            let in_group = |group: &&str| Attributes {
                verb: verb.into(),
                group: (*group).into(),
                resource: resource.into(),
                ..Default::default()
            };
            assert!(groups.iter().map(in_group).any(|request| is_judged(&request)));
        },
    );
}

#[test]
fn an_object_is_whole_only_with_the_spec_that_it_was_written_with() {
    let policy = AdmissionPolicy::new(&seal(), &SealedPrincipals::default(), &Exposure::default(), "oidc:");
    assert!(policy.name.starts_with("keelward-seal-no-secrets-1-"));
    let cases = [
        (AdmissionKind::Policy, "ofLaterKubernetes", json!(true), true),
        (AdmissionKind::Policy, "failurePolicy", json!("Ignore"), false),
        (AdmissionKind::Binding, "validationActions", json!(["Deny"]), true),
        (AdmissionKind::Binding, "matchResources", json!({"objectSelector": {"matchLabels": {"a": "b"}}}), false),
    ];
    check_each(cases, |(kind, field, value, is_whole)| {
        let mut object = policy.object(kind).clone();
        object["spec"][field] = value;
        let installed = Installed::read(kind, &serde_json::from_value(object).unwrap());
        assert_eq!((installed.is_whole, policy.is(kind, &installed)), (is_whole, is_whole));
    });
}
