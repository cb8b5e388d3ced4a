//! Teams that are too large to list by member.

use std::collections::BTreeSet;

use itertools::Itertools;
use keelward_policy::{
    ClusterRef, Departure,
    catalogue::Permission,
    rbac::{Cluster, Plan, Rbac, Step, Subject},
    syntax::Principal,
};

use super::*;

const POLICY: &str = "
    Boundary acme {}
    ResourceGroup all {boundary: acme, namespaces: ['*']}
    Role dev {rules: [{name: pods, actions: [k8s/pods/read, k8s/pods/delete]}]}
    Role deleting {rules: [{name: pods, actions: [k8s/pods/delete]}]}
    RoleBinding eng {role: dev, scope: /acme/all, subjects: {teams: [eng]}}
    RoleBinding interns {role: deleting, deny: true, scope: /, subjects: {teams: [interns]}}";

fn person(number: usize) -> Principal {
    format!("person-{number}@acme.example").parse().unwrap()
}

/// A team `eng` of this size, with its first few members locked.
fn team(size: usize, locked: usize) -> Facts {
    let people = (0..size).map(|number| (person(number), ["eng".parse().unwrap()].into())).collect();
    Facts { people, locked: (0..locked).map(person).collect(), ..Facts::default() }
}

fn policy(facts: Facts) -> Policy {
    Policy::compile(objects(&short(POLICY)), facts)
}

fn project(policy: &Policy) -> Rbac {
    let namespaces = ["web", "db"].map(|name| (name.into(), Labels::new())).into();
    let id = ClusterRef { name: "prod", labels: &prod_labels() };
    policy.project(Cluster { id, namespaces: &namespaces, user_prefix: "oidc:", ceiling: None }, now())
}

fn may(rbac: &Rbac, subjects: &[Subject], verb: &str) -> bool {
    rbac.allowing(subjects, Some("web"), &Permission::new("", "pods", verb), None).next().is_some()
}

fn most_subjects(rbac: &Rbac) -> usize {
    rbac.bindings.values().map(|bound| bound.subjects.len()).max().unwrap()
}

#[test]
fn each_member_gets_exactly_their_share_in_small_objects() {
    check_each([(101, 1, 0), (5000, 1, 0), (5000, 300, 0), (5000, 3, 700)], |(size, locked, interns)| {
        let mut facts = team(size, locked);
        let first_intern = size - interns;
        for (_, teams) in &mut facts.people[first_intern..] {
            teams.insert("interns".parse().unwrap());
        }
        let policy = policy(facts);
        let rbac = project(&policy);

        for number in 0..size {
            let token = policy.direct_subjects(&person(number), "oidc:");
            assert_eq!(may(&rbac, &token, "get"), number >= locked, "person {number}");
            assert_eq!(may(&rbac, &token, "delete"), (locked..first_intern).contains(&number), "person {number}");
        }
        assert!(most_subjects(&rbac) <= 256);
    });
}

#[test]
fn one_lock_names_few_subjects_and_leaves_the_gateways_bindings_alone() {
    check_each([5000, 22_000], |size| {
        let before = project(&policy(team(size, 0)));
        let after = project(&policy(team(size, 1)));
        assert!(most_subjects(&after) < 64);

        let plan = Plan::without_interruption(&before, &after);
        let written = plan.revocations.iter().map(|step| step.id().to_string()).collect_vec();
        assert_eq!(written, ["db/keelward:team:eng:role:default:dev", "web/keelward:team:eng:role:default:dev"]);
        assert_eq!(plan.grants, []);
    });
}

#[test]
fn a_leavers_token_counts_for_nothing_while_it_lasts() {
    let token = policy(team(500, 0)).direct_subjects(&person(499), "oidc:");
    assert!(may(&project(&policy(team(500, 0))), &token, "get"));

    let until = "2030-01-01T00:05:00Z".parse().unwrap();
    let departures = vec![Departure { team: "eng".parse().unwrap(), member: person(499), until }];
    assert!(!may(&project(&policy(Facts { departures, ..team(499, 0) })), &token, "get"));
}

#[test]
fn no_teammate_is_refused_at_any_step_of_a_lock_or_an_unlock() {
    check_each([(0, 1), (1, 2), (1, 0), (2, 300), (300, 0)], |(locked_before, locked_after): (usize, usize)| {
        let after = policy(team(2000, locked_after));
        let wants = project(&after);
        let mut has = project(&policy(team(2000, locked_before)));
        let teammates = (300..2000).step_by(23).map(|number| after.direct_subjects(&person(number), "oidc:"));
        let teammates = teammates.collect_vec();

        let plan = Plan::without_interruption(&has, &wants);
        let steps: Vec<Step> = plan.revocations.into_iter().chain(plan.grants).collect();
        for step in steps {
            has.apply(step);
            assert!(teammates.iter().all(|token| may(&has, token, "get")));
        }
        assert_eq!(has, wants);
    });
}

#[test]
fn a_role_that_shrinks_is_not_given_to_new_buckets_among_the_revocations() {
    let has = project(&policy(team(500, 0)));
    let narrower = short(&POLICY.replace("[k8s/pods/read, k8s/pods/delete]", "[k8s/pods/read]"));
    let wants = project(&Policy::compile(objects(&narrower), team(500, 1)));

    let plan = Plan::without_interruption(&has, &wants);
    assert!(!plan.revocations.iter().any(Step::binds_large_team));
    assert!(plan.grants.iter().any(Step::binds_large_team));
}

#[test]
fn a_team_of_a_hundred_is_listed_by_member_beside_the_gateways_group() {
    let rbac = project(&policy(team(100, 1)));
    let names: BTreeSet<&str> = rbac.bindings.keys().map(|id| id.name.as_str()).collect();
    assert_eq!(names.iter().filter(|name| name.contains("dev")).collect_vec(), [&"keelward:role:default:dev"]);
    assert_eq!(most_subjects(&rbac), 100);
}

#[test]
fn strangers_in_an_implicit_team_get_no_more_than_their_denies_allow() {
    let text = POLICY.replace("{teams: [eng]}", r#"{people: ["*"]}"#);
    let text = text.replace("{teams: [interns]}", r#"{people: ["*"]}, except: {teams: [eng]}"#);
    let policy = Policy::compile(objects(&short(&text)), team(500, 0));
    let rbac = project(&policy);

    assert!(may(&rbac, &policy.direct_subjects(&person(1), "oidc:"), "delete"));
    assert!((500..600).all(|number| !may(&rbac, &policy.direct_subjects(&person(number), "oidc:"), "delete")));
}
