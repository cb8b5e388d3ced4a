#![allow(clippy::unwrap_used)]

mod catalogue;
mod decisions;
mod granting;
mod lint;
mod loading;
mod oracle;
mod projection;
mod review;
mod shifts;
mod syntax;

use jiff::Timestamp;
use keelward_lab::world::short;
use keelward_policy::{
    Decision, Facts, Policy, Question,
    load::{Bundle, Source},
    object::Objects,
};
use serde_json::Value;

const ACME: &str = include_str!("../../../../examples/acme.yaml");

/// Compares text with the golden file named after the test. `INSTA_UPDATE=always` rewrites it.
macro_rules! golden {
    ($text:expr) => {
        insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, { insta::assert_snapshot!($text) })
    };
}
use golden;

fn now() -> Timestamp {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

fn objects(text: &str) -> Objects {
    let bundle = Bundle::load(vec![Source::new("policy.yaml", text)]);
    assert!(bundle.is_whole(), "{:#?}", bundle.report([]));
    bundle.objects
}

fn compile(text: &str) -> Policy {
    let policy = Policy::compile(objects(text), Facts::default());
    assert_eq!(policy.errors(), []);
    policy
}

fn compile_values(objects: &[Value]) -> Policy {
    compile(&serde_json::to_string(objects).unwrap())
}

fn explain(policy: &Policy, question: &Value) -> Decision {
    let mut question: Question = serde_json::from_value(question.clone()).unwrap();
    policy.explain(&question.request(policy.catalogue()).unwrap(), now())
}

fn allowed(policy: &Policy, question: &Value) -> bool {
    let mut question: Question = serde_json::from_value(question.clone()).unwrap();
    policy.decide(&question.request(policy.catalogue()).unwrap(), now()).is_allowed()
}

fn in_namespace(who: &str, action: &str, namespace: &str) -> Value {
    serde_json::json!({"as": who, "action": action, "resource": {
        "type": "kubernetes", "cluster": "prod", "clusterLabels": {"env": "prod"}, "namespace": namespace,
    }})
}
