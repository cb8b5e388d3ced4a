//! `shifts_to` against the plain way: asking both policies.

use itertools::iproduct;
use keelward_lab::world::{Dice, KUBERNETES_ACTIONS, NAMES, PRINCIPALS};
use keelward_policy::{ClusterRef, Policy, catalogue::ADMINISTER, rbac::Cluster, review::Shift};
use serde_json::{Value, json};

use crate::{allowed, compile_values, now, prod_labels, world_namespaces};

/// A generated policy, and the same policy with up to three of its objects replaced.
struct Edit {
    before: Policy,
    after: Policy,
}

impl Edit {
    fn generate(dice: &mut Dice) -> Self {
        let mut objects = dice.policy();
        let replacements = dice.policy();
        let before = compile_values(&objects);

        for _ in 0..3 {
            let index = dice.pick(&Vec::from_iter(0..objects.len()));
            objects[index] = replacements[index].clone();
        }
        Self { before, after: compile_values(&objects) }
    }

    fn shifts(&self, clusters: &[Cluster]) -> Vec<Shift> {
        self.before.shifts_to(&self.after, &self.before.changes_to(&self.after), clusters, now())
    }

    /// `Some(true)` if the edit gains the request, `Some(false)` if it loses it, and `None` if the answer is the same.
    fn gains(&self, question: &Value) -> Option<bool> {
        let allowed_after = allowed(&self.after, question);
        if allowed(&self.before, question) == allowed_after { None } else { Some(allowed_after) }
    }

    fn knows(&self, who: &str) -> bool {
        let is_known_to = |policy: &Policy| policy.direct_principals().iter().any(|known| known.as_str() == who);
        is_known_to(&self.before) || is_known_to(&self.after)
    }
}

fn names_principal(shift: &Shift, who: &str) -> bool {
    shift.principals.iter().any(|name| name == who)
}

/// Whether `name` is a wildcard for principals of the sort of `who`.
fn is_wildcard_for(name: &str, who: &str) -> bool {
    if name == "*" {
        return who.contains('@');
    }
    // Seven bytes tell the generated sorts apart: `github:`, `service` and `playboo`.
    name.contains('*') && name.get(..7) == who.get(..7)
}

/// The places at which the shifts say that a question's principal gains, or loses, its action.
///
/// A wildcard speaks only for someone whom no shift names.
fn listed_places<'a>(shifts: &'a [Shift], gained: bool, question: &Value) -> Vec<&'a str> {
    let who = question["as"].as_str().unwrap();
    let is_named = shifts.iter().any(|shift| names_principal(shift, who));

    let mut places = Vec::new();
    for shift in shifts {
        let has_principal = if is_named {
            names_principal(shift, who)
        } else {
            shift.principals.iter().any(|name| is_wildcard_for(name, who))
        };
        let has_action = shift.actions.iter().any(|action| question["action"] == *action);
        if shift.gained == gained && has_principal && has_action {
            places.extend(shift.places.iter().map(String::as_str));
        }
    }
    places
}

/// Checks that the shifts which name a question's principal list `place` if, and only if, the answer differs.
fn assert_listed_exactly(edit: &Edit, shifts: &[Shift], question: &Value, place: &str) {
    let who = question["as"].as_str().unwrap();
    let naming_them: Vec<Shift> = shifts.iter().filter(|shift| names_principal(shift, who)).cloned().collect();

    for gained in [true, false] {
        let is_listed = listed_places(&naming_them, gained, question).contains(&place);
        assert_eq!(is_listed, edit.gains(question) == Some(gained), "gained: {gained}, {question}");
    }
}

#[test]
fn in_a_real_cluster_the_shifts_are_exactly_the_decisions_that_differ() {
    let labels = prod_labels();
    let namespaces = world_namespaces();
    let cluster = Cluster {
        id: ClusterRef { name: "prod", labels: &labels },
        namespaces: &namespaces,
        user_prefix: "oidc:",
        ceiling: None,
    };
    // Nodes, Namespaces and the cluster itself are in no namespace.
    let actions = KUBERNETES_ACTIONS.into_iter().filter(|action| !action.starts_with("k8s/n") && *action != ADMINISTER);

    let mut dice = Dice::new(11);
    let mut differing = 0;
    for _ in 0..40 {
        let edit = Edit::generate(&mut dice);
        let shifts = edit.shifts(&[cluster]);

        for who in PRINCIPALS[..4].iter().filter(|who| edit.knows(who)) {
            let resource = json!({"type": "kubernetes", "cluster": "prod", "clusterLabels": {"env": "prod"}});
            assert_listed_exactly(
                &edit,
                &shifts,
                &json!({"as": who, "action": ADMINISTER, "resource": resource}),
                "prod",
            );
        }
        for (who, action, (namespace, labels)) in iproduct!(&PRINCIPALS[..4], actions.clone(), &namespaces) {
            let place = format!("prod/{namespace}");
            let question_about = |name: Option<&str>| {
                json!({"as": who, "action": action, "resource": {
                    "type": "kubernetes", "cluster": "prod", "clusterLabels": {"env": "prod"},
                    "namespace": namespace, "namespaceLabels": labels, "name": name,
                }})
            };

            if edit.knows(who) {
                assert_listed_exactly(&edit, &shifts, &question_about(Some("unmentioned")), &place);
            }

            // What differs for one name is listed under the place alone, or as `<place> named <name>`.
            for name in NAMES.map(Some).into_iter().chain([None]) {
                let question = question_about(name);
                let Some(gained) = edit.gains(&question) else { continue };
                let listed = listed_places(&shifts, gained, &question);
                assert!(listed.iter().any(|listed| listed.split(' ').next() == Some(place.as_str())), "{question}");
                differing += 1;
            }
        }
    }
    assert!(differing > 1000, "{differing}");
}

#[test]
fn with_no_cluster_every_differing_decision_is_among_the_shifts() {
    let mut dice = Dice::new(12);
    let mut differing = 0;
    for _ in 0..25 {
        let edit = Edit::generate(&mut dice);
        let shifts = edit.shifts(&[]);

        for _ in 0..400 {
            let question = dice.question();
            let Some(gained) = edit.gains(&question) else { continue };
            assert!(!listed_places(&shifts, gained, &question).is_empty(), "{question}");
            differing += 1;
        }
    }
    assert!(differing > 100, "{differing}");
}

#[test]
fn nothing_shifts_between_a_policy_and_itself() {
    for seed in 0..25 {
        let policy = compile_values(&Dice::new(seed).policy());
        assert_eq!(policy.shifts_to(&policy, &[], &[], now()), [], "seed {seed}");
    }
}
