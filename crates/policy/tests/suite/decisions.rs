//! The engine's answers: against examples, against the slow evaluator, and under edits that must not widen them.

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
    let mut wrong = Vec::new();
    for stem in worlds.chain(["examples/acme".into()]) {
        let read = |ending| std::fs::read_to_string(root.join(format!("{stem}.{ending}"))).unwrap();
        let policy = compile(&read("yaml"));
        let cases = Expectation::read(&Source::new(format!("{stem}.cases.jsonl"), read("cases.jsonl"))).unwrap();

        for mut case in cases {
            let decision = policy.explain(&case.question.request(policy.catalogue()).unwrap(), now());
            if decision.allowed != case.expect {
                wrong.push(format!("{}: {decision:?}", case.at));
            }
            count += 1;
        }
    }

    assert!(wrong.is_empty(), "{} wrong answers:\n{}", wrong.len(), wrong.join("\n"));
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
            let allowed_before = allowed(&before, &question);
            let allowed_after = allowed(&after, &question);
            assert!(allowed_before || !allowed_after, "seed {seed} widened {question}");
            added += usize::from(allowed_before != allowed_after);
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
            for field in ["rules", "targets", "members"] {
                if let Some(Value::Array(list)) = object["spec"].get_mut(field) {
                    list.shuffle(dice.rng());
                }
            }
            // Bindings are compiled in the order of their names.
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

/// An hour after [`now`].
const LATER: &str = "2030-01-01T01:00:00Z";

/// A grant under Acme's AccessPolicy for shells, perhaps narrowed to one namespace.
fn grant(holder: &str, namespace: Option<&str>, until: &str) -> Grant {
    Grant {
        id: "r1".into(),
        policy: "AccessPolicy default/payments-shell".parse().unwrap(),
        holder: holder.parse().unwrap(),
        narrowing: Narrowing { cluster: None, namespace: namespace.map(|name| name.parse().unwrap()) },
        until: until.parse().unwrap(),
    }
}

/// Whether the holder of a grant may open a shell in a namespace.
fn opens_shell(grant: Grant, namespace: &str) -> bool {
    let question = in_namespace(grant.holder.as_str(), "k8s/pods/exec", namespace);
    let policy = Policy::compile(objects(ACME), Facts { grants: vec![grant], ..Facts::default() });
    allowed(&policy, &question)
}

#[test]
fn a_grant_allows_until_it_ends() {
    assert!(opens_shell(grant("ana@acme.example", None, LATER), "payments"));
    assert!(!opens_shell(grant("ana@acme.example", None, "2030-01-01T00:00:00Z"), "payments"));
}

#[test]
fn a_grant_can_be_narrowed_and_never_widened() {
    assert!(opens_shell(grant("ana@acme.example", Some("payments-eu"), LATER), "payments-eu"));
    assert!(!opens_shell(grant("ana@acme.example", Some("payments-eu"), LATER), "payments"), "narrowed");
    assert!(!opens_shell(grant("ana@acme.example", Some("billing"), LATER), "billing"), "narrowing cannot widen");
}

#[test]
fn a_grant_gives_nothing_to_someone_who_is_denied_or_not_eligible() {
    assert!(opens_shell(grant("ana@acme.example", None, LATER), "payments"));
    assert!(!opens_shell(grant("cy@contractor.example", None, LATER), "payments"), "denied");
    assert!(!opens_shell(grant("eve@acme.example", None, LATER), "payments"), "not eligible");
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

/// Why a question cannot be asked of Acme's policy, or `None` if it can.
fn why_unfit(question: Value) -> Option<String> {
    let policy = compile(ACME);
    let mut question: Question = serde_json::from_value(question).unwrap();
    let invalid = question.request(policy.catalogue()).err()?;
    Some(invalid.to_string())
}

#[test]
fn a_question_must_name_an_action() {
    let why = |action: &str| why_unfit(in_namespace("a@b", action, "x"));
    assert_eq!(why("k8s/pods/read"), None);
    assert!(why("k8s/pod/read").unwrap().ends_with("did you mean \"k8s/pods/read\"?"));
    assert!(why("read").unwrap().contains("short for an action on a platform resource"));
}

#[test]
fn a_question_must_fit_its_action() {
    let config = json!({"type": "config"});
    assert_eq!(why_unfit(json!({"as": "a@b", "action": "read", "resource": config})), None);

    let unfit = [
        (
            json!({"as": "a@b", "action": "k8s/pods/read", "resource": config}),
            "k8s/pods/read acts on a resource of type kubernetes",
        ),
        (
            json!({"as": "a@b", "action": "access:review", "resource": config}),
            "platform/access/review takes no resource",
        ),
        (
            json!({"as": "a@b", "action": "read", "resource": config, "target": config}),
            "platform/config/read takes no target",
        ),
    ];
    check_each(unfit, |(question, expected)| assert_eq!(why_unfit(question).unwrap(), expected));
}
