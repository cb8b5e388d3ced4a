use keelward_lab::world::Dice;
use keelward_policy::{Grant, Narrowing, Resource, Verdict, review::Expectation};
use rand::seq::SliceRandom;
use serde_json::json;

use super::{oracle::Oracle, *};

#[test]
fn every_example_gives_its_expected_answer() {
    let root = keelward_lab::repository();
    let worlds = (1..=8).map(|number| format!("crates/policy/tests/suite/worlds/world-{number}"));
    let mut count = 0;
    for stem in worlds.chain(["examples/acme".into()]) {
        let read = |ending| std::fs::read_to_string(root.join(format!("{stem}.{ending}"))).unwrap();
        let policy = compile(&read("yaml"));
        for mut case in Expectation::read(&Source::new(format!("{stem}.cases.jsonl"), read("cases.jsonl"))).unwrap() {
            let decision = policy.explain(&case.question.request(policy.catalogue()).unwrap(), now());
            assert_eq!(decision.allowed, case.expect, "{}: {decision:#?}", case.at);
            count += 1;
        }
    }
    assert_eq!(count, 3228);
}

#[test]
fn the_engine_agrees_with_the_obvious_evaluator() {
    let mut answers = [0, 0];
    for seed in 0..120 {
        let mut dice = Dice::new(seed);
        let objects = dice.policy();
        let policy = compile_values(&objects);
        for question in (0..150).map(|_| dice.question()) {
            let expected = Oracle(&objects).allows(&question);
            assert_eq!(
                allowed(&policy, &question),
                expected,
                "seed {seed}: {question}\n{:#?}",
                explain(&policy, &question)
            );
            answers[usize::from(expected)] += 1;
        }
    }
    assert!(answers.iter().all(|count| *count > 3000), "the questions are lopsided: {answers:?}");
}

/// Counts the questions that `edit` turns to refused, and fails if it turns any to allowed.
fn refusals_added_by(edit: impl Fn(&mut Dice, &mut Vec<Value>)) -> usize {
    let mut added = 0;
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let mut objects = dice.policy();
        let before = compile_values(&objects);
        edit(&mut dice, &mut objects);
        let after = compile_values(&objects);
        for question in (0..150).map(|_| dice.question()) {
            let (was, is) = (allowed(&before, &question), allowed(&after, &question));
            assert!(was || !is, "seed {seed} widened {question}");
            added += usize::from(was != is);
        }
    }
    added
}

#[test]
fn a_deny_never_allows_more() {
    assert!(refusals_added_by(|dice, objects| objects.push(dice.binding("extra", true))) > 50);
}

#[test]
fn a_constraint_never_widens() {
    let added = refusals_added_by(|dice, objects| {
        for spec in objects.iter_mut().map(|object| &mut object["spec"]) {
            // The one exception: a custom Role at `/` gives nothing in Kubernetes until a Scope places it.
            let is_placed = spec["scope"] != "/" || spec["role"].as_str().is_some_and(|role| role.contains('/'));
            if spec["deny"] == false && spec["constraint"].is_null() && is_placed {
                spec["constraint"] = json!({dice.pick(&["resource", "target"]): dice.scope_ref()});
            }
        }
    });
    assert!(added > 50);
}

#[test]
fn order_never_matters() {
    let added = refusals_added_by(|dice, objects| {
        objects.shuffle(dice.rng());
        for object in objects {
            for list in ["rules", "targets", "members"] {
                object["spec"]
                    .get_mut(list)
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|list| list.shuffle(dice.rng()));
            }
            if object["kind"] == "RoleBinding" {
                object["metadata"]["name"] = format!("b{}", rand::Rng::next_u64(dice.rng())).into();
            }
        }
    });
    assert_eq!(added, 0);
}

#[test]
fn labels_that_cannot_be_had_allow_no_more_than_any_real_labels() {
    let mut refused_for_it = 0;
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let policy = compile_values(&dice.policy());
        for _ in 0..150 {
            let mut question: Question = serde_json::from_value(dice.question()).unwrap();
            let mut request = question.request(policy.catalogue()).unwrap();
            let with_labels = policy.decide(&request, now()).is_allowed();
            if let Resource::Kubernetes(resource) = &mut request.resource {
                resource.namespace_labels = None;
            }
            let without = policy.decide(&request, now()).is_allowed();
            assert!(with_labels || !without, "seed {seed}: {request:?}");
            refused_for_it += usize::from(with_labels != without);
        }
    }
    assert!(refused_for_it > 20);
}

#[test]
fn a_decision_names_its_rules_or_the_nearest_miss() {
    let policy = compile(ACME);
    let ask = |who, action, namespace| {
        serde_json::to_string_pretty(&explain(&policy, &in_namespace(who, action, namespace))).unwrap()
    };
    golden!(
        [
            ask("ana@acme.example", "k8s/pods/read", "payments"),
            ask("cy@contractor.example", "k8s/secrets/reveal", "payments"),
            ask("ana@acme.example", "k8s/pods/exec", "payments"),
            ask("ana@acme.example", "k8s/pods/read", "billing"),
        ]
        .join("\n")
    );
}

fn grant(holder: &str, namespace: Option<&str>, until: &str) -> Grant {
    Grant {
        id: "r1".into(),
        policy: "AccessPolicy default/payments-shell".parse().unwrap(),
        holder: holder.parse().unwrap(),
        narrowing: Narrowing { cluster: None, namespace: namespace.map(|name| name.parse().unwrap()) },
        until: until.parse().unwrap(),
    }
}

#[test]
fn a_grant_is_an_allow_like_any_other() {
    let later = "2030-01-01T01:00:00Z";
    let shell = |grant: Grant, namespace| {
        let question = in_namespace(grant.holder.as_str(), "k8s/pods/exec", namespace);
        allowed(&Policy::compile(objects(ACME), Facts { grants: vec![grant], ..Facts::default() }), &question)
    };
    assert!(shell(grant("ana@acme.example", None, later), "payments"));
    assert!(shell(grant("ana@acme.example", Some("payments-eu"), later), "payments-eu"));
    assert!(!shell(grant("ana@acme.example", Some("payments-eu"), later), "payments"), "narrowed");
    assert!(!shell(grant("ana@acme.example", Some("billing"), later), "billing"), "narrowing cannot widen");
    assert!(!shell(grant("ana@acme.example", None, "2030-01-01T00:00:00Z"), "payments"), "ended");
    assert!(!shell(grant("cy@contractor.example", None, later), "payments"), "denied");
    assert!(!shell(grant("eve@acme.example", None, later), "payments"), "not eligible");
}

#[test]
fn a_lock_refuses_everything() {
    let locked = ["ana@acme.example".parse().unwrap()].into();
    let policy = Policy::compile(objects(ACME), Facts { locked, ..Facts::default() });
    let mut question: Question =
        serde_json::from_value(in_namespace("Ana@Acme.Example", "k8s/pods/read", "payments")).unwrap();
    assert_eq!(policy.decide(&question.request(policy.catalogue()).unwrap(), now()), Verdict::Locked);
    assert!(allowed(&policy, &in_namespace("ben@acme.example", "k8s/pods/read", "payments")));
}

#[test]
fn a_question_must_fit_its_action() {
    let policy = compile(ACME);
    let error = |question: Value| {
        serde_json::from_value::<Question>(question).unwrap().request(policy.catalogue()).unwrap_err().to_string()
    };
    let config = json!({"type": "config"});
    assert!(error(in_namespace("a@b", "k8s/pod/read", "x")).ends_with("did you mean \"k8s/pods/read\"?"));
    assert!(error(in_namespace("a@b", "read", "x")).contains("short for an action on a platform resource"));
    assert_eq!(
        error(json!({"as": "a@b", "action": "k8s/pods/read", "resource": config})),
        "k8s/pods/read acts on a resource of type kubernetes"
    );
    assert_eq!(
        error(json!({"as": "a@b", "action": "access:review", "resource": config})),
        "platform/access/review takes no resource"
    );
    assert_eq!(
        error(json!({"as": "a@b", "action": "read", "resource": config, "target": config})),
        "platform/config/read takes no target"
    );
}
