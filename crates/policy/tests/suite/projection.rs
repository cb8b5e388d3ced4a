use std::collections::BTreeSet;

use itertools::iproduct;
use keelward_lab::world::{self, Dice, KUBERNETES_ACTIONS, NAMES, NAMESPACES, PRINCIPALS};
use keelward_policy::{
    ClusterRef, Departure, Kubernetes, Request, Resource, Verdict,
    catalogue::Permission,
    rbac::{Cluster, Namespaces, Plan, Rbac, Subject},
    syntax::{Labels, Principal},
};

use super::*;

fn namespaces() -> Namespaces {
    NAMESPACES
        .iter()
        .map(|(name, tier)| (name.to_string(), serde_json::from_value(world::namespace_labels(tier)).unwrap()))
        .collect()
}

fn project_within(policy: &Policy, namespaces: &Namespaces, ceiling: Option<&BTreeSet<Permission>>) -> Rbac {
    let labels = Labels::from([("env".into(), "prod".into())]);
    policy.project(
        Cluster { id: ClusterRef { name: "prod", labels: &labels }, namespaces, user_prefix: "oidc:", ceiling },
        now(),
    )
}

fn project(policy: &Policy) -> Rbac {
    project_within(policy, &namespaces(), None)
}

fn signed_in(policy: &Policy, who: &Principal) -> Vec<Subject> {
    policy.direct_subjects(who, "oidc:")
}

/// Visits every request in the vocabulary, with a way to ask RBAC about it.
fn each_request(policy: &Policy, mut visit: impl FnMut(&Request, &dyn Fn(&Rbac, &[Subject]) -> bool)) {
    let (namespaces, labels) = (namespaces(), Labels::from([("env".into(), "prod".into())]));
    for (who, action) in iproduct!(PRINCIPALS, KUBERNETES_ACTIONS) {
        let (principal, action) = (who.parse().unwrap(), policy.catalogue().resolve(action, None).unwrap());
        let Some(permission) = policy.catalogue()[action].carries.first() else { continue };
        let somewhere = || namespaces.keys().map(|name| Some(name.as_str())).chain([None]);
        let places: Vec<_> = match &*permission.resource {
            "namespaces" => somewhere().map(|name| (name, name)).collect(),
            "nodes" => vec![(None, None), (None, Some("web"))],
            _ => iproduct!(somewhere(), NAMES.map(Some).into_iter().chain([None])).collect(),
        };
        for (namespace, name) in places {
            let cluster = ClusterRef { name: "prod", labels: &labels };
            let resource =
                Kubernetes { cluster, namespace, namespace_labels: namespace.map(|name| &namespaces[name]), name };
            let request =
                Request { principal: &principal, action, resource: Resource::Kubernetes(resource), target: None };
            visit(&request, &|rbac, subjects| rbac.allowing(subjects, namespace, permission, name).next().is_some());
        }
    }
}

#[test]
fn direct_sign_in_never_gets_more_and_the_gateway_never_gets_less() {
    let mut allowed = 0;
    for seed in 0..40 {
        let policy = compile_values(&Dice::new(seed).policy());
        let rbac = project(&policy);
        each_request(&policy, |request, rbac_allows| match policy.decide(request, now()) {
            Verdict::Allowed(found) => {
                assert!(
                    rbac_allows(&rbac, &[Subject::Group(policy.binding(found).via_group())]),
                    "seed {seed}: {request:?}"
                );
                allowed += 1;
            }
            _ => assert!(!rbac_allows(&rbac, &signed_in(&policy, request.principal)), "seed {seed}: {request:?}"),
        });
    }
    assert!(allowed > 10_000);
}

#[test]
fn direct_sign_in_gets_less_only_where_rbac_cannot_say_it() {
    let (mut exact, mut explained) = (0, 0);
    for seed in 0..60 {
        let objects = objects(&serde_json::to_string(&Dice::new(seed).policy()).unwrap());
        let people = PRINCIPALS.map(|who| (who.parse().unwrap(), BTreeSet::new())).into();
        let policy = Policy::compile(objects, Facts { people, ..Facts::default() });
        let (rbac, labels) = (project(&policy), Labels::from([("env".into(), "prod".into())]));
        let gaps = policy.gateway_only(ClusterRef { name: "prod", labels: &labels }, now());
        each_request(&policy, |request, rbac_allows| {
            if !policy.decide(request, now()).is_allowed() {
                return;
            }
            if rbac_allows(&rbac, &signed_in(&policy, request.principal)) {
                return exact += 1;
            }
            let theirs = policy.access(request.principal, now());
            let action = &policy.catalogue()[request.action].name;
            let mut with_action =
                theirs.allows.iter().chain(&theirs.denies).filter(|holding| holding.actions.contains(action));
            let listed = with_action.any(|holding| {
                gaps.iter().any(|gap| gap.binding == holding.binding && gap.reason.starts_with("RBAC cannot"))
            });
            assert!(listed, "seed {seed}: {request:?}");
            explained += 1;
        });
    }
    assert!(exact > 10 * explained && explained > 0, "{exact} exact, {explained} explained");
}

#[test]
fn no_step_of_a_plan_gives_what_neither_policy_does() {
    let cells = |rbac: &Rbac| -> std::collections::HashSet<_> {
        let bound =
            rbac.bindings.iter().filter_map(|(id, bound)| Some((id, bound, rbac.roles.get(&bound.role_id(id))?)));
        let sampled = |cell: &&keelward_policy::rbac::Cell| {
            cell.0.verb == "get" && cell.0.resource.starts_with(['p', 's']) && cell.0.group.is_empty()
        };
        bound
            .flat_map(|(id, bound, rules)| {
                iproduct!(
                    [id.clone()],
                    bound.subjects.iter().cloned(),
                    rules.iter().filter(sampled).cloned().collect::<Vec<_>>()
                )
            })
            .collect()
    };
    for seed in 0..4 {
        let mut dice = Dice::new(seed);
        let (mut has, wants) = (project(&compile_values(&dice.policy())), project(&compile_values(&dice.policy())));
        let (plan, old, new) = (Plan::between(&has, &wants), cells(&has), cells(&wants));
        assert!(old.difference(&new).all(|(_, subject, _)| plan.owed.contains(subject)));
        for (steps, bound) in [(plan.revocations, old), (plan.grants, new)] {
            for step in steps {
                has.apply(step);
                assert!(cells(&has).is_subset(&bound), "seed {seed}");
            }
        }
        assert_eq!(has, wants);
        assert!(Plan::between(&has, &wants).is_empty());
    }
}

fn acme_namespaces() -> Namespaces {
    ["payments", "billing"].map(|name| (name.into(), Labels::new())).into()
}

#[test]
fn acme_as_rbac() {
    let rbac = project_within(&compile(ACME), &acme_namespaces(), None);
    let lines = rbac.bindings.iter().map(|(id, bound)| {
        format!(
            "{id} ({} permissions)\n  {}",
            rbac.roles[&bound.role_id(id)].len(),
            itertools::join(&bound.subjects, "\n  ")
        )
    });
    golden!(itertools::join(lines, "\n"));
}

#[test]
fn a_team_is_one_group_until_someone_who_must_get_less_could_present_it() {
    let sre = |facts: Facts| {
        let policy = Policy::compile(
            objects(&ACME.replace("[dee@acme.example]", "[dee@acme.example, fay@acme.example]")),
            facts,
        );
        let rbac = project_within(&policy, &acme_namespaces(), None);
        let (_, bound) = rbac.bindings.iter().find(|(id, _)| id.name.contains("platform-contributor")).unwrap();
        (
            rbac.len(),
            itertools::join(bound.subjects.iter().filter(|subject| !subject.to_string().contains(":via:")), ", "),
        )
    };
    let left = |until: &str| Facts {
        departures: vec![Departure {
            team: "sre".parse().unwrap(),
            member: "gone@x".parse().unwrap(),
            until: until.parse().unwrap(),
        }],
        ..Facts::default()
    };
    let whole = sre(Facts::default());
    assert_eq!(whole.1, "Group team:sre");
    let crowd = (0..300).map(|n| (format!("p{n}@x").parse().unwrap(), ["sre".parse().unwrap()].into())).collect();
    assert_eq!(sre(Facts { people: crowd, ..Facts::default() }), whole);
    assert_eq!(sre(left("2029-01-01T00:00:00Z")), whole);
    assert_eq!(sre(left("2030-01-01T00:05:00Z")).1, "User oidc:dee@acme.example, User oidc:fay@acme.example");
    assert_eq!(
        sre(Facts { locked: ["dee@acme.example".parse().unwrap()].into(), ..Facts::default() }).1,
        "User oidc:fay@acme.example"
    );
}

#[test]
fn roles_are_clipped_to_the_ceiling() {
    let ceiling = BTreeSet::from([Permission::new("", "pods", "get")]);
    let rbac = project_within(&compile(ACME), &acme_namespaces(), Some(&ceiling));
    let held: BTreeSet<_> =
        rbac.roles.values().flat_map(|rules| rules.iter().map(|(permission, _)| permission.clone())).collect();
    assert_eq!(held, ceiling);
}
