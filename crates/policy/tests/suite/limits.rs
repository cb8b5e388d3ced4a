//! Narrowed tokens: a limit only ever takes away, in every question that the engine answers.

use keelward_lab::world::Dice;
use keelward_policy::{
    ClusterRef,
    object::{Key, Kind},
    syntax::{Limit, Principal, Reference},
};
use serde_json::json;

use super::{oracle::Oracle, *};

fn limited(who: &str, only: &Value) -> Principal {
    let Reference { namespace, name } = only["role"].as_str().unwrap().parse().unwrap();
    let place = serde_json::from_value(json!({"cluster": only["cluster"], "namespace": only["namespace"]})).unwrap();
    who.parse::<Principal>().unwrap().limited_to(Limit { role: Key::new(Kind::Role, namespace, name), place })
}

fn explain_limited(policy: &Policy, question: &Value, only: &Value) -> Decision {
    let mut parsed: Question = serde_json::from_value(question.clone()).unwrap();
    parsed.principal = limited(question["as"].as_str().unwrap(), only);
    policy.explain(&parsed.request(policy.catalogue()).unwrap(), now())
}

#[test]
fn the_engine_agrees_with_the_obvious_evaluator_about_narrowed_tokens() {
    let (mut kept, mut taken) = (0, 0);
    for seed in 0..80 {
        let mut dice = Dice::new(seed);
        let objects = dice.policy();
        let policy = compile_values(&objects);
        let bindings = objects.iter().filter(|object| object["kind"] == "RoleBinding");
        let roles: Vec<&Value> = bindings.map(|binding| &binding["spec"]["role"]).collect();
        for _ in 0..200 {
            let question = dice.question();
            let cluster = dice.pick(&[None, None, None, Some("prod")]);
            let namespace = dice.pick(&[None, None, None, Some("pay")]);
            let only = json!({"role": dice.pick(&roles), "cluster": cluster, "namespace": namespace});
            let mut narrowed = question.clone();
            narrowed["only"] = only.clone();

            let decision = explain_limited(&policy, &question, &only);
            assert_eq!(decision.allowed, Oracle(&objects).allows(&narrowed), "seed {seed}: {narrowed}\n{decision:#?}");
            let is_allowed_to_owner = allowed(&policy, &question);
            assert!(is_allowed_to_owner || !decision.allowed, "seed {seed} widened {narrowed}");
            kept += usize::from(decision.allowed);
            taken += usize::from(is_allowed_to_owner && !decision.allowed);
        }
    }
    assert!(kept > 500 && taken > 500, "the questions are lopsided: {kept} kept and {taken} taken");
}

const POLICY: &str = "
Team admins {members: [root@x.example]}
Boundary acme {}
ResourceGroup pay {boundary: acme, namespaces: [pay, pay-eu]}
Role pods {rules: [{name: r, action: k8s/pods/read}]}
RoleBinding ana {role: keelward-builtin/editor, scope: /acme/pay, subjects: {people: [ana@x.example]}}
AccessPolicy more {role: keelward-builtin/reader, eligible: {people: [ana@x.example]}, maxDuration: 1h}";

#[test]
fn a_refusal_says_whether_the_token_or_its_owner_lacks_the_right() {
    let policy = compile(&short(POLICY));
    let cases = [
        ("pods", "k8s/pods/read", "pay", "is allowed"),
        ("pods", "k8s/pods/write", "pay", "this token is narrowed to default/pods, which does not give k8s/pods/write"),
        ("pods", "k8s/pods/read", "shop", "no binding gives ana@x.example"),
        ("gone", "k8s/pods/read", "pay", "this token is narrowed to Role default/gone, which does not exist"),
    ];
    check_each(cases, |(role, action, namespace, words)| {
        let decision =
            explain_limited(&policy, &in_namespace("ana@x.example", action, namespace), &json!({"role": role}));
        assert!(decision.reason.contains(words), "{decision:#?}");
    });
}

#[test]
fn a_narrowed_token_has_only_its_own_clusters_and_namespaces() {
    let policy = compile(&short(POLICY));
    let labels = Labels::new();
    let ana = limited("ana@x.example", &json!({"role": "pods", "cluster": "prod", "namespace": "pay-eu"}));
    let cluster = |name| ClusterRef { name, labels: &labels };
    assert!(policy.has_right_in_cluster(&ana, cluster("prod"), now()));
    assert!(!policy.has_right_in_cluster(&ana, cluster("dev"), now()));
    assert!(policy.has_right_in_namespace(&ana, cluster("prod"), ("pay-eu", &labels), now()));
    assert!(!policy.has_right_in_namespace(&ana, cluster("prod"), ("pay", &labels), now()));
}

#[test]
fn an_admins_narrowed_token_hands_on_no_more_than_its_role() {
    let before = compile(&short(POLICY));
    let cases = [
        (json!({"role": "keelward-builtin/admin"}), "cluster-admin", true),
        (json!({"role": "keelward-builtin/admin", "cluster": "prod"}), "reader", false),
        (json!({"role": "keelward-builtin/owner"}), "editor", true),
        (json!({"role": "keelward-builtin/owner"}), "cluster-admin", false),
    ];
    check_each(cases, |(only, role, may_grant)| {
        let new = format!("RoleBinding new {{role: keelward-builtin/{role}, subjects: {{people: [ben@x.example]}}}}");
        let after = compile(&short(&format!("{POLICY}\n{new}")));
        let change = before.changes_to(&after).remove(0);
        assert_eq!(before.check_grant(&after, &change, &limited("root@x.example", &only), now()).is_ok(), may_grant);
    });
}
