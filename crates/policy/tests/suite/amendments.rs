//! A policy that was amended step by step, against one compiled afresh; and what each step says that it touches.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use keelward_lab::world::{Dice, PRINCIPALS, object};
use keelward_policy::{
    Amendment, ClusterRef, Departure, Grant, Narrowing, Standing,
    object::Kind,
    rbac::{Cluster, Rbac},
    syntax::{Name, Principal},
};
use serde_json::json;

use super::*;

/// A random policy, with an AccessPolicy for grants to be under.
fn written(dice: &mut Dice) -> Vec<Value> {
    let mut objects = dice.policy();
    let offer = json!({"role": "keelward-builtin/admin", "scope": dice.pick(&["/", "/a/g0", "/b"]),
        "eligible": {"people": ["*"]}, "maxDuration": "1h"});
    objects.push(object("AccessPolicy", "offer", offer));
    objects
}

fn load(written: &[Value]) -> Objects {
    objects(&serde_json::to_string(written).unwrap())
}

/// The facts of a running server, as they change.
#[derive(Default)]
struct World {
    people: BTreeMap<Principal, Standing>,
    grants: Vec<Grant>,
    departures: Vec<Departure>,
}

impl World {
    fn facts(&self) -> Facts {
        let signed_in = self.people.iter().filter_map(|(who, standing)| Some((who.clone(), standing.teams.clone()?)));
        let locked = self.people.iter().filter(|(_, standing)| standing.is_locked);
        Facts {
            people: signed_in.collect(),
            locked: locked.map(|(who, _)| who.clone()).collect(),
            grants: self.grants.clone(),
            departures: self.departures.clone(),
        }
    }

    /// Changes one thing.
    fn step(&mut self, dice: &mut Dice, objects: &Objects) -> Amendment {
        let who: Principal = dice.pick(&PRINCIPALS).parse().unwrap();
        let written_teams = objects.keys().filter(|key| key.kind == Kind::Team).map(|key| key.name.clone());
        let teams: Vec<Name> = written_teams.chain(["from-provider".parse().unwrap()]).collect();
        let until = "2030-01-01T01:00:00Z".parse().unwrap();

        let mut standing = self.people.get(&who).cloned().unwrap_or_default();
        match dice.pick(&["sign in", "forget", "lock", "grant", "end grant", "leave"]) {
            "sign in" => standing.teams = Some([dice.pick(&teams)].into()),
            "forget" => standing.teams = None,
            "lock" => standing.is_locked = !standing.is_locked,
            "grant" => self.grants.push(Grant {
                id: format!("r{}", self.grants.len()),
                policy: objects.keys().find(|key| key.kind == Kind::AccessPolicy).unwrap().clone(),
                holder: who.clone(),
                narrowing: Narrowing::default(),
                until,
            }),
            "end grant" => self.grants.retain(|grant| grant.holder != who),
            _ => self.departures = vec![Departure { team: dice.pick(&teams), member: who.clone(), until }],
        }
        self.people.insert(who.clone(), standing.clone());
        Amendment { people: [(who, standing)].into(), grants: self.grants.clone(), departures: self.departures.clone() }
    }
}

fn clusters() -> [(&'static str, Labels); 2] {
    [("prod", prod_labels()), ("dev", Labels::from([("env".into(), "dev".into())]))]
}

fn project(policy: &Policy, id: ClusterRef) -> Rbac {
    policy.project(Cluster { id, namespaces: &world_namespaces(), user_prefix: "", ceiling: None }, now())
}

#[test]
fn an_amended_policy_answers_as_one_compiled_afresh() {
    check_each(0..8, |seed: u64| {
        let mut dice = Dice::new(seed);
        let objects = load(&written(&mut dice));
        let mut world = World::default();
        let mut amended = Policy::compile(objects.clone(), Facts::default());

        for _ in 0..12 {
            amended = amended.amended(world.step(&mut dice, &objects));
            let fresh = Policy::compile(objects.clone(), world.facts());

            let known = |policy: &Policy| policy.known_principals().cloned().sorted().collect_vec();
            assert_eq!(known(&amended), known(&fresh));
            for who in PRINCIPALS.map(|who| who.parse().unwrap()) {
                assert_eq!(amended.teams_of(&who), fresh.teams_of(&who));
            }
            for _ in 0..40 {
                let question = dice.question();
                assert_eq!(json!(explain(&amended, &question)), json!(explain(&fresh, &question)), "{question}");
            }
            let prod = ClusterRef { name: "prod", labels: &prod_labels() };
            assert_eq!(project(&amended, prod), project(&fresh, prod));
        }
    });
}

#[test]
fn a_cluster_that_a_change_does_not_touch_keeps_its_rbac() {
    let mut untouched = 0;
    let mut changed = 0;
    for seed in 0..16 {
        let mut dice = Dice::new(seed);
        let mut values = written(&mut dice);
        let mut world = World::default();
        let mut before = Policy::compile(load(&values), Facts::default());

        for _ in 0..12 {
            let after = if dice.chance(40) {
                before.amended(world.step(&mut dice, &load(&values)))
            } else {
                let replacements = written(&mut dice);
                let position = dice.pick(&(0..values.len()).collect_vec());
                values[position] = replacements[position].clone();
                Policy::compile(load(&values), world.facts())
            };

            let impact = after.impact_since(&before);
            for (name, labels) in &clusters() {
                let id = ClusterRef { name, labels };
                let is_same = project(&before, id) == project(&after, id);
                if !impact.changes_rbac_in(id) {
                    assert!(is_same, "seed {seed}, {name}");
                    assert_eq!(before.gateway_only(id, now()), after.gateway_only(id, now()), "seed {seed}, {name}");
                    untouched += 1;
                }
                changed += usize::from(!is_same);
            }
            before = after;
        }
    }
    assert!(untouched > 30 && changed > 30, "{untouched} untouched, {changed} changed");
}

#[test]
fn a_lock_concerns_its_person_and_the_clusters_where_they_have_access() {
    let before = compile(&short(
        "Boundary acme {}
         ResourceGroup live {boundary: acme, clusters: [prod], namespaces: ['*']}
         Team sre {members: [ana@x.example]}
         RoleBinding sre {role: keelward-builtin/admin, scope: /acme/live, subjects: {teams: [sre]}}",
    ));
    let ana: Principal = "ana@x.example".parse().unwrap();
    let locked = Standing { is_locked: true, ..Standing::default() };
    let after = before.amended(Amendment { people: [(ana.clone(), locked)].into(), ..Amendment::default() });

    let impact = after.impact_since(&before);
    let labels = Labels::new();
    assert_eq!(impact.principals(), &BTreeSet::from([ana]));
    assert!(impact.changes_rbac_in(ClusterRef { name: "prod", labels: &labels }));
    assert!(!impact.changes_rules_in(ClusterRef { name: "prod", labels: &labels }));
    assert!(!impact.changes_rbac_in(ClusterRef { name: "dev", labels: &labels }));
}
