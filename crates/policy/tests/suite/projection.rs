//! The RBAC that a policy implies, against the engine's own decisions.

use std::collections::{BTreeSet, HashSet};

use itertools::iproduct;
use keelward_lab::world::{Dice, KUBERNETES_ACTIONS, NAMES, PRINCIPALS};
use keelward_policy::{
    ClusterRef, Departure, Kubernetes, Request, Resource, Verdict,
    catalogue::Permission,
    rbac::{Cell, Cluster, Id, Plan, Rbac, Step, Subject},
    syntax::Principal,
};

use super::*;

/// The RBAC for the cluster `prod`.
fn project_within(policy: &Policy, namespaces: &Namespaces, ceiling: Option<&BTreeSet<Permission>>) -> Rbac {
    let labels = prod_labels();
    let id = ClusterRef { name: "prod", labels: &labels };
    policy.project(Cluster { id, namespaces, user_prefix: "oidc:", ceiling }, now())
}

fn project(policy: &Policy) -> Rbac {
    project_within(policy, &world_namespaces(), None)
}

/// What the cluster sees of someone who signs in to it directly.
fn signed_in(policy: &Policy, who: &Principal) -> Vec<Subject> {
    policy.direct_subjects(who, "oidc:")
}

/// A request as Kubernetes RBAC sees it, apart from who makes it.
struct RbacRequest<'a> {
    permission: &'a Permission,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

impl RbacRequest<'_> {
    fn is_allowed(&self, rbac: &Rbac, subjects: &[Subject]) -> bool {
        rbac.allowing(subjects, self.namespace, self.permission, self.name).next().is_some()
    }
}

/// Visits every request in the vocabulary of generated policies, as the engine sees it and as RBAC does.
fn each_request(policy: &Policy, mut visit: impl FnMut(&Request, &RbacRequest)) {
    let namespaces = world_namespaces();
    let labels = prod_labels();
    let cluster = ClusterRef { name: "prod", labels: &labels };
    let each_namespace_or_all = || namespaces.keys().map(|name| Some(name.as_str())).chain([None]);

    for (who, action) in iproduct!(PRINCIPALS, KUBERNETES_ACTIONS) {
        let principal: Principal = who.parse().unwrap();
        let action = policy.catalogue().resolve(action, None).unwrap();
        // A data action is never in RBAC.
        let Some(permission) = policy.catalogue()[action].carries.first() else { continue };

        let namespaces_and_names: Vec<_> = match permission.resource.as_str() {
            // To RBAC, a request about a Namespace object lies in that namespace.
            "namespaces" => each_namespace_or_all().map(|name| (name, name)).collect(),
            "nodes" => vec![(None, None), (None, Some("web"))],
            _ => iproduct!(each_namespace_or_all(), NAMES.map(Some).into_iter().chain([None])).collect(),
        };
        for (namespace, name) in namespaces_and_names {
            let namespace_labels = namespace.map(|name| &namespaces[name]);
            let resource = Resource::Kubernetes(Kubernetes { cluster, namespace, namespace_labels, name });
            let request = Request { principal: &principal, action, resource, target: None };
            visit(&request, &RbacRequest { permission, namespace, name });
        }
    }
}

#[test]
fn direct_sign_in_never_gets_more_and_the_gateway_never_gets_less() {
    let mut allowed = 0;
    for seed in 0..40 {
        let policy = compile_values(&Dice::new(seed).policy());
        let rbac = project(&policy);

        each_request(&policy, |request, in_rbac| {
            if let Verdict::Allowed(found) = policy.decide(request, now()) {
                let through_gateway = [Subject::Group(policy.binding(found).via_group())];
                assert!(in_rbac.is_allowed(&rbac, &through_gateway), "seed {seed}: {request:?}");
                allowed += 1;
            } else {
                let direct = signed_in(&policy, request.principal);
                assert!(!in_rbac.is_allowed(&rbac, &direct), "seed {seed}: {request:?}");
            }
        });
    }
    assert!(allowed > 10_000);
}

#[test]
fn a_recording_policy_takes_shells_from_direct_sign_in_where_it_holds_and_nothing_from_the_gateway() {
    let (mut withheld, mut left_direct) = (0, 0);
    for (seed, (scope, env)) in iproduct!(0..12, [("/", "prod"), ("/a", "prod"), ("/", "staging")]) {
        let mut objects = Dice::new(seed).policy();
        let unrecorded = project(&compile_values(&objects));
        objects.push(serde_json::json!({
            "apiVersion": "keelward.dev/v1", "kind": "RecordingPolicy", "metadata": {"name": "shells"},
            "spec": {"scope": scope, "clusterSelector": format!("env={env}")},
        }));
        let policy = compile_values(&objects);
        let rbac = project(&policy);

        each_request(&policy, |request, in_rbac| {
            let direct = signed_in(&policy, request.principal);
            let (was_direct, is_direct) =
                (in_rbac.is_allowed(&unrecorded, &direct), in_rbac.is_allowed(&rbac, &direct));
            let is_shell = policy.catalogue()[request.action].name == "k8s/pods/exec";
            let is_recorded = policy.recording_policy_for(request).is_some();
            assert!(scope != "/" || is_recorded == (is_shell && env == "prod"), "seed {seed}: {request:?}");
            assert_eq!(is_direct, was_direct && !is_recorded, "seed {seed}, at {scope}: {request:?}");
            withheld += usize::from(was_direct && !is_direct);
            left_direct += usize::from(is_shell && is_direct);

            if let Verdict::Allowed(found) = policy.decide(request, now()) {
                let through_gateway = [Subject::Group(policy.binding(found).via_group())];
                assert!(in_rbac.is_allowed(&rbac, &through_gateway), "seed {seed}: {request:?}");
            }
        });
    }
    assert!(withheld > 100 && left_direct > 100, "{withheld} withheld, {left_direct} left");
}

#[test]
fn direct_sign_in_gets_less_only_where_rbac_cannot_say_it() {
    let labels = prod_labels();
    let mut exact = 0;
    let mut explained = 0;
    for seed in 0..60 {
        let objects = objects(&serde_json::to_string(&Dice::new(seed).policy()).unwrap());
        let people = PRINCIPALS.map(|who| (who.parse().unwrap(), BTreeSet::new())).into();
        let policy = Policy::compile(objects, Facts { people, ..Facts::default() });
        let rbac = project(&policy);
        let gaps = policy.gateway_only(ClusterRef { name: "prod", labels: &labels }, now());

        each_request(&policy, |request, in_rbac| {
            if !policy.decide(request, now()).is_allowed() {
                return;
            }
            if in_rbac.is_allowed(&rbac, &signed_in(&policy, request.principal)) {
                exact += 1;
                return;
            }

            // One of their bindings with this action must be reported as something that RBAC cannot say.
            let access = policy.access(request.principal, now());
            let action = &policy.catalogue()[request.action].name;
            let mut with_action =
                access.allows.iter().chain(&access.denies).filter(|holding| holding.actions.contains(action));
            let is_reported = with_action.any(|holding| {
                gaps.iter().any(|gap| gap.binding == holding.binding && gap.reason.starts_with("RBAC cannot"))
            });
            assert!(is_reported, "seed {seed}: {request:?}");
            explained += 1;
        });
    }
    assert!(exact > 10 * explained && explained > 0, "{exact} exact, {explained} explained");
}

/// One thing that one binding lets one subject do.
#[derive(PartialEq, Eq, Hash)]
struct Right {
    binding: Id,
    subject: Subject,
    cell: Cell,
}

/// A sample of the rights that RBAC gives, small enough to take after every step of a plan.
fn sampled_rights(rbac: &Rbac) -> HashSet<Right> {
    let is_sampled = |permission: &Permission| {
        permission.verb == "get" && permission.resource.starts_with(['p', 's']) && permission.group.is_empty()
    };

    let mut rights = HashSet::new();
    for (id, bound) in &rbac.bindings {
        let Some(rules) = rbac.roles.get(&bound.role_id(id)) else { continue };
        for cell in rules.iter().filter(|(permission, _)| is_sampled(permission)) {
            for subject in &bound.subjects {
                rights.insert(Right { binding: id.clone(), subject: subject.clone(), cell: cell.clone() });
            }
        }
    }
    rights
}

/// Applies the steps one at a time, and checks after each that RBAC gives nothing beyond `limit`.
fn apply_within(rbac: &mut Rbac, steps: Vec<Step>, limit: &HashSet<Right>) {
    for step in steps {
        rbac.apply(step);
        assert!(sampled_rights(rbac).is_subset(limit));
    }
}

#[test]
fn no_step_of_a_plan_gives_what_neither_policy_does() {
    check_each(0..4, |seed: u64| {
        let mut dice = Dice::new(seed);
        let mut has = project(&compile_values(&dice.policy()));
        let wants = project(&compile_values(&dice.policy()));
        let old_rights = sampled_rights(&has);
        let new_rights = sampled_rights(&wants);

        let plan = Plan::between(&has, &wants);
        assert!(old_rights.difference(&new_rights).all(|lost| plan.owed.contains(&lost.subject)));

        apply_within(&mut has, plan.revocations, &old_rights);
        apply_within(&mut has, plan.grants, &new_rights);
        assert_eq!(has, wants);
        assert!(Plan::between(&has, &wants).is_empty());
    });
}

fn acme_namespaces() -> Namespaces {
    ["payments", "billing"].map(|name| (name.into(), Labels::new())).into()
}

#[test]
fn acme_as_rbac() {
    let rbac = project_within(&compile(ACME), &acme_namespaces(), None);
    let lines = rbac.bindings.iter().map(|(id, bound)| {
        let permissions = rbac.roles[&bound.role_id(id)].len();
        format!("{id} ({permissions} permissions)\n  {}", itertools::join(&bound.subjects, "\n  "))
    });
    golden!(itertools::join(lines, "\n"));
}

/// How Acme's team `sre`, of `dee` and `fay`, comes out in RBAC.
#[derive(Debug, PartialEq)]
struct SreInRbac {
    /// The subjects of the team's binding, without the gateway's groups.
    subjects: String,
    /// How many RBAC objects the whole policy takes.
    objects: usize,
}

fn sre_in_rbac(facts: Facts) -> SreInRbac {
    let text = ACME.replace("[dee@acme.example]", "[dee@acme.example, fay@acme.example]");
    let rbac = project_within(&Policy::compile(objects(&text), facts), &acme_namespaces(), None);

    let (_, bound) = rbac.bindings.iter().find(|(id, _)| id.name.contains("platform-contributor")).unwrap();
    let direct = bound.subjects.iter().filter(|subject| !subject.to_string().contains(":via:"));
    SreInRbac { subjects: itertools::join(direct, ", "), objects: rbac.len() }
}

#[test]
fn a_team_is_one_group_whoever_joins_it() {
    let small = sre_in_rbac(Facts::default());
    assert_eq!(small.subjects, "Group team:sre");

    let crowd = (0..90).map(|n| (format!("p{n}@x").parse().unwrap(), ["sre".parse().unwrap()].into())).collect();
    assert_eq!(sre_in_rbac(Facts { people: crowd, ..Facts::default() }), small);
}

#[test]
fn a_team_is_listed_by_member_while_someone_who_left_could_present_it() {
    let token_lasts_until = |until: &str| Facts {
        departures: vec![Departure {
            team: "sre".parse().unwrap(),
            member: "gone@x".parse().unwrap(),
            until: until.parse().unwrap(),
        }],
        ..Facts::default()
    };

    assert_eq!(sre_in_rbac(token_lasts_until("2029-01-01T00:00:00Z")), sre_in_rbac(Facts::default()));
    assert_eq!(
        sre_in_rbac(token_lasts_until("2030-01-01T00:05:00Z")).subjects,
        "User oidc:dee@acme.example, User oidc:fay@acme.example"
    );
}

#[test]
fn a_team_is_listed_by_member_while_one_of_them_is_locked() {
    let facts = Facts { locked: ["dee@acme.example".parse().unwrap()].into(), ..Facts::default() };
    assert_eq!(sre_in_rbac(facts).subjects, "User oidc:fay@acme.example");
}

#[test]
fn roles_are_clipped_to_the_ceiling() {
    let ceiling = BTreeSet::from([Permission::new("", "pods", "get")]);
    let rbac = project_within(&compile(ACME), &acme_namespaces(), Some(&ceiling));

    let held: BTreeSet<_> =
        rbac.roles.values().flat_map(|rules| rules.iter().map(|(permission, _)| permission.clone())).collect();
    assert_eq!(held, ceiling);
}

#[test]
fn taking_each_subject_out_at_its_deadline_leaves_what_the_policy_still_gives() {
    let hours = |hours: i64| now() + jiff::SignedDuration::from_hours(hours);
    let (labels, namespaces) = (prod_labels(), world_namespaces());
    let id = ClusterRef { name: "prod", labels: &labels };
    let cluster = Cluster { id, namespaces: &namespaces, user_prefix: "oidc:", ceiling: None };
    let mut taken_out = 0;
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let mut objects = dice.policy();
        for object in &mut objects {
            if object["kind"] == "RoleBinding" && object["spec"]["deny"] == false && dice.chance(70) {
                object["spec"]["expiresAt"] = hours(dice.pick(&[1, 2, 3])).to_string().into();
            }
        }
        let policy = compile_values(&objects);
        let (mut rbac, deadlines) = policy.project_with_deadlines(cluster, &BTreeSet::new(), now());

        for later in [1, 2, 3].map(hours) {
            for (binding, deadlines) in &deadlines {
                for (subject, _) in deadlines.iter().filter(|(_, deadline)| **deadline == later) {
                    assert!(rbac.bindings.get_mut(binding).unwrap().subjects.remove(subject));
                    taken_out += 1;
                }
            }
            let mut left = rbac.bindings.clone();
            left.retain(|_, bound| !bound.subjects.is_empty());
            assert_eq!(left, policy.project(cluster, later).bindings, "seed {seed}");
        }
    }
    assert!(taken_out > 500, "only {taken_out} were taken out");
}
