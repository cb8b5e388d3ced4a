//! What the managers of a resource group may do to its namespaces.

use keelward_policy::{ClusterRef, NamespaceEdit, POD_SECURITY_LABEL};

use super::*;

const POLICY: &str = "Boundary acme {}
    ResourceGroup pay {boundary: acme, namespaces: [pay, pay-*, kube-*], namespaceManagers: {people: [ana@x, cy@x]}, podSecurity: baseline}
    ResourceGroup everything {boundary: acme, namespaces: [\"*\"]}
    ResourceGroup ledger {boundary: acme, namespaces: [pay-ledger]}
    ResourceGroup gold {boundary: acme, namespaceSelector: tier=gold}
    Scope watched {targets: [{kubernetes: {namespaceSelector: \"!exempt\"}}]}
    Role keeping {rules: [{name: r, actions: [k8s/persistentvolumeclaims/delete]}]}
    RoleBinding keep {deny: true, role: keeping, scope: /acme/pay, subjects: {people: [cy@x]}}
    Role changing {rules: [{name: r, actions: [k8s/namespaces/write]}]}
    Scope frozen {targets: [{kubernetes: {namespace: pay-frozen}}]}
    RoleBinding freeze {deny: true, role: changing, subjects: {people: [ana@x]}, constraint: {resource: {scopeRef: frozen}}}";

/// Labels written as `key=value key=value`, where `pod/` stands for the prefix of Pod Security's.
fn labels(text: &str) -> Labels {
    let text = text.replace("pod/", POD_SECURITY_LABEL.trim_end_matches("enforce"));
    text.split_whitespace().map(|pair| pair.split_once('=').unwrap()).map(|(k, v)| (k.into(), v.into())).collect()
}

#[test]
fn a_manager_can_neither_leave_the_group_nor_weaken_pod_security() {
    const PLAIN: Option<&str> = Some("pod/enforce=baseline");
    const STRICT: Option<&str> = Some("pod/enforce=restricted");
    let cases = [
        ("ana", "pay-1", None, PLAIN, ""),
        ("ana", "pay-1", None, Some("pod/enforce=restricted pod/warn=baseline colour=red"), ""),
        ("ana", "pay-1", PLAIN, STRICT, ""),
        ("ana", "pay-1", Some("pod/enforce=privileged"), Some("pod/enforce=privileged colour=red"), ""),
        ("ana", "pay-1", PLAIN, None, ""),
        ("cy", "pay-1", None, PLAIN, ""),
        ("ben", "pay-1", None, PLAIN, "no binding gives ben@x k8s/namespaces/manage"),
        ("ana", "shop", None, PLAIN, "no binding gives ana@x k8s/namespaces/manage"),
        ("ana", "kube-public", None, PLAIN, "belongs to the cluster"),
        ("ana", "pay-ledger", None, PLAIN, "is also in the resource group /acme/ledger"),
        ("ana", "pay-ledger", PLAIN, None, "is also in the resource group /acme/ledger"),
        ("ana", "pay-1", None, Some("pod/enforce=baseline tier=gold"), "resource group /acme/gold"),
        ("ana", "pay-1", PLAIN, Some("pod/enforce=baseline tier=gold"), "resource group /acme/gold"),
        ("ana", "pay-1", Some("pod/enforce=baseline tier=gold"), PLAIN, "resource group /acme/gold"),
        ("ana", "pay-1", Some("pod/enforce=baseline tier=gold"), None, "resource group /acme/gold"),
        ("ana", "pay-1", None, Some("pod/enforce=baseline exempt=yes"), "Scope default/watched"),
        ("ana", "pay-1", None, Some(""), "needs the label"),
        ("ana", "pay-1", None, Some("pod/enforce=privileged"), "must be at least baseline"),
        ("ana", "pay-1", STRICT, PLAIN, "must be at least restricted"),
        ("ana", "pay-1", PLAIN, Some(""), "must be at least baseline"),
        ("ana", "pay-1", PLAIN, Some("pod/enforce=baseline pod/enforce-version=v1.0"), "can only become latest"),
        ("ana", "pay-frozen", None, PLAIN, "RoleBinding default/freeze"),
        ("cy", "pay-1", PLAIN, None, "RoleBinding default/keep"),
    ];
    let policy = compile(&short(POLICY));
    let cluster_labels = prod_labels();
    check_each(cases, |(who, name, before, after, refusal)| {
        let (before, after) = (before.map(labels), after.map(labels));
        let edit = NamespaceEdit {
            principal: &format!("{who}@x").parse().unwrap(),
            cluster: ClusterRef { name: "prod", labels: &cluster_labels },
            name,
            before: before.as_ref(),
            after: after.as_ref(),
        };
        let why = policy.check_namespace_edit(&edit, now()).err().unwrap_or_default();
        assert!(why.contains(refusal) && why.is_empty() == refusal.is_empty(), "{why}");
    });
}

#[test]
fn managers_are_only_those_whom_the_group_names_and_its_names_must_be_limited() {
    let policy = compile(&short(POLICY));
    let manages = |who| allowed(&policy, &in_namespace(who, "k8s/namespaces/manage", "pay-1"));
    assert!(manages("ana@x") && !manages("keelward:admin"));

    let open = "ResourceGroup any {boundary: acme, namespaceSelector: team=a, namespaceManagers: {teams: [a]}}";
    let problems = Bundle::load(vec![Source::new("policy.yaml", short(open))]).report([]);
    assert!(problems[0].to_string().contains("could take any name"));
}
