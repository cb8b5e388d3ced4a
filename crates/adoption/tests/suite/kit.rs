//! Writing RBAC objects, scanning and importing them, and asking what a draft allows.

use jiff::Timestamp;
use keelward_adoption::{Draft, Finding, ImportOptions, Power, Survey, read_export, scan};
use keelward_policy::{
    Facts, Policy, Question,
    load::{Bundle, Source},
};
use serde_json::{Value, json};

pub const ANA: &str = "ana@x.example";
pub const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
pub const CORE: &str = "";

pub fn user(name: &str) -> Value {
    json!({"kind": "User", "name": name})
}

pub fn group(name: &str) -> Value {
    json!({"kind": "Group", "name": name})
}

pub fn account(namespace: &str, name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
}

/// An RBAC rule. Spaces separate its verbs, and its resources.
pub fn rule(verbs: &str, resources: &str, api_group: &str) -> Value {
    let verbs: Vec<&str> = verbs.split(' ').collect();
    let resources: Vec<&str> = resources.split(' ').collect();
    json!({"verbs": verbs, "resources": resources, "apiGroups": [api_group]})
}

/// The rule, limited to the objects of one name.
pub fn named(mut rule: Value, name: &str) -> Value {
    rule["resourceNames"] = json!([name]);
    rule
}

pub fn cluster_role(name: &str, rules: &[Value]) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
}

/// A binding to a ClusterRole: a RoleBinding if it has a namespace, and a ClusterRoleBinding if not.
pub fn binding(name: &str, namespace: Option<&str>, role: &str, subject: Value) -> Value {
    let kind = if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" };
    json!({
        "apiVersion": API_VERSION,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    })
}

/// A ClusterRole with these rules and a binding to it, both of this name.
pub fn grant(name: &str, namespace: Option<&str>, subject: Value, rules: &[Value]) -> Vec<Value> {
    vec![cluster_role(name, rules), binding(name, namespace, name, subject)]
}

/// A grant to Ana, called `work`.
pub fn ana_holds(namespace: Option<&str>, rules: &[Value]) -> Vec<Value> {
    grant("work", namespace, user(ANA), rules)
}

/// A ClusterRoleBinding, called `root`, to the stock `cluster-admin`.
pub fn admin(subject: Value) -> Value {
    binding("root", None, "cluster-admin", subject)
}

pub fn survey(objects: &[Value]) -> Survey {
    let source = Source::new("rbac.json", serde_json::to_string(objects).unwrap());
    Survey::of_files(read_export(&source).unwrap())
}

/// What a scan finds of one power for one subject, such as `Group ops`.
pub fn findings_of(subject: &str, power: Power, objects: &[Value]) -> Vec<Finding> {
    let mut findings = scan(&survey(objects));
    findings.retain(|finding| finding.subject == subject && finding.power == power);
    findings
}

pub fn anas_findings(power: Power, objects: &[Value]) -> Vec<Finding> {
    findings_of(&format!("User {ANA}"), power, objects)
}

pub fn ana_has(power: Power, objects: &[Value]) -> bool {
    !anas_findings(power, objects).is_empty()
}

/// An import for the cluster `prod`, with no prefixes and no rounding up.
pub fn options() -> ImportOptions {
    ImportOptions {
        cluster: "prod".parse().unwrap(),
        user_prefix: String::new(),
        group_prefix: String::new(),
        round_up: false,
    }
}

/// Compiles a draft, which must be a valid policy.
pub fn compile(draft: &Draft) -> Policy {
    let objects: Vec<&Value> = draft.objects().collect();
    if objects.is_empty() {
        return Policy::compile(Default::default(), Facts::default());
    }
    let bundle = Bundle::load(vec![Source::new("draft.yaml", serde_json::to_string(&objects).unwrap())]);
    assert!(bundle.is_whole(), "{:#?}", bundle.report([]));

    let policy = Policy::compile(bundle.objects, Facts::default());
    assert_eq!(policy.errors(), []);
    policy
}

/// Whether the policy lets Ana do the action.
pub fn allows(policy: &Policy, action: &str, cluster: &str, namespace: Option<&str>, name: Option<&str>) -> bool {
    let resource = json!({"type": "kubernetes", "cluster": cluster, "namespace": namespace, "name": name});
    let mut question: Question =
        serde_json::from_value(json!({"as": ANA, "action": action, "resource": resource})).unwrap();
    let request = question.request(policy.catalogue()).unwrap();
    policy.decide(&request, Timestamp::UNIX_EPOCH).is_allowed()
}
