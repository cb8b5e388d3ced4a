//! `shifts_to` against the plain way: asking both policies.

use keelward_lab::world::{Dice, KUBERNETES_ACTIONS, NAMES, NAMESPACES, PRINCIPALS, namespace_labels};
use keelward_policy::{
    ClusterRef, Policy,
    rbac::{Cluster, Namespaces},
    review::Shift,
};
use serde_json::{Value, json};

use crate::{allowed, compile_values, now};

fn pair(dice: &mut Dice) -> [Policy; 2] {
    let (mut objects, other) = (dice.policy(), dice.policy());
    let before = compile_values(&objects);
    for _ in 0..3 {
        let index = dice.pick(&Vec::from_iter(0..objects.len()));
        objects[index] = other[index].clone();
    }
    [before, compile_values(&objects)]
}

/// The places at which the shifts say that a principal gains, or loses, an action.
fn places<'a>(shifts: &'a [Shift], gained: bool, question: &Value) -> Vec<&'a str> {
    let who = question["as"].as_str().unwrap();
    let is_named = shifts.iter().any(|shift| shift.principals.iter().any(|name| name == who));
    let stands_for = |name: &String| {
        name == who
            || (!is_named && (name == "*" && who.contains('@') || name.contains('*') && name.get(..7) == who.get(..7)))
    };
    let about = shifts.iter().filter(|shift| {
        shift.gained == gained
            && shift.principals.iter().any(stands_for)
            && shift.actions.iter().any(|action| question["action"] == *action)
    });
    about.flat_map(|shift| &shift.places).map(String::as_str).collect()
}

#[test]
fn in_a_real_cluster_the_shifts_are_exactly_the_decisions_that_differ() {
    let labels = [("env".into(), "prod".into())].into();
    let namespaces: Namespaces = NAMESPACES
        .iter()
        .map(|(name, tier)| (name.to_string(), serde_json::from_value(namespace_labels(tier)).unwrap()))
        .collect();
    let cluster = Cluster {
        id: ClusterRef { name: "prod", labels: &labels },
        namespaces: &namespaces,
        user_prefix: "oidc:",
        ceiling: None,
    };
    let (mut dice, mut differing) = (Dice::new(11), 0);
    let actions = KUBERNETES_ACTIONS.into_iter().filter(|action| !action.starts_with("k8s/n"));
    for _ in 0..40 {
        let [before, after] = pair(&mut dice);
        let shifts = before.shifts_to(&after, &before.changes_to(&after), &[cluster], now());
        for (who, action, (namespace, labels)) in itertools::iproduct!(&PRINCIPALS[..4], actions.clone(), &namespaces) {
            let question = |name: Option<&str>| {
                let place = json!({"type": "kubernetes", "cluster": "prod", "clusterLabels": {"env": "prod"}, "namespace": namespace, "namespaceLabels": labels, "name": name});
                json!({"as": who, "action": action, "resource": place})
            };
            let (place, gained) = (format!("prod/{namespace}"), |question: &Value| {
                Some(allowed(&after, question)).filter(|now| *now != allowed(&before, question))
            });
            let general = question(Some("unmentioned"));
            let is_listed = |gain| {
                let named = shifts
                    .iter()
                    .filter(|shift| shift.principals.iter().any(|name| name == who))
                    .cloned()
                    .collect::<Vec<_>>();
                places(&named, gain, &general).contains(&&*place)
            };
            let is_known = [&before, &after]
                .iter()
                .any(|policy| policy.direct_principals().iter().any(|known| known.as_str() == *who));
            assert!(
                !is_known || [true, false].map(is_listed) == [true, false].map(|gain| gained(&general) == Some(gain)),
                "{general}"
            );
            for question in NAMES.map(Some).into_iter().chain([None]).map(question) {
                let Some(gain) = gained(&question) else { continue };
                assert!(
                    places(&shifts, gain, &question).iter().any(|listed| listed.split(' ').next() == Some(&place)),
                    "{question}"
                );
                differing += 1;
            }
        }
    }
    assert!(differing > 1000, "{differing}");
}

#[test]
fn with_no_cluster_every_differing_decision_is_among_the_shifts() {
    let (mut dice, mut differing) = (Dice::new(12), 0);
    for _ in 0..25 {
        let [before, after] = pair(&mut dice);
        let shifts = before.shifts_to(&after, &before.changes_to(&after), &[], now());
        assert_eq!(before.shifts_to(&before, &[], &[], now()), []);
        for question in
            (0..400).map(|_| dice.question()).filter(|question| allowed(&before, question) != allowed(&after, question))
        {
            assert!(!places(&shifts, allowed(&after, &question), &question).is_empty(), "{question}");
            differing += 1;
        }
    }
    assert!(differing > 100, "{differing}");
}
