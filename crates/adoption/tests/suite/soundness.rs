//! An import of generated RBAC, checked against a plain reading of that RBAC.

use std::cell::Cell;

use itertools::iproduct;
use keelward_adoption::import;
use keelward_policy::catalogue::Permission;
use proptest::{
    collection, option, prop_assert,
    sample::select,
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestRunner},
};
use serde_json::Value;

use crate::kit::{ANA, allows, compile, grant, named, options, rule, survey, user};

const VERBS: &[&str] =
    &["*", "get", "get list", "get list watch", "get create", "create update patch", "delete deletecollection"];
const RESOURCES: &[&str] =
    &["*", "secrets", "configmaps nodes", "pods pods/status", "pods/exec pods/attach", "deployments deployments/scale"];
const API_GROUPS: &[&str] = &["", "*", "apps"];
const NAMESPACES: &[Option<&str>] = &[None, Some("pay"), Some("kube-system")];
const OBJECT_NAMES: [Option<&str>; 3] = [None, Some("db"), Some("web")];

/// The actions that are asked about. Those on Events are not among them, since a draft gives them in both API groups.
const ACTION_PREFIXES: [&str; 5] = ["k8s/pods/", "k8s/secrets/", "k8s/configmaps/", "k8s/nodes/", "k8s/deployments/"];

#[derive(Debug, Clone)]
struct Rule {
    verbs: &'static str,
    resources: &'static str,
    api_group: &'static str,
    name: Option<&'static str>,
}

/// A role that is bound to Ana, in one namespace or cluster-wide.
#[derive(Debug, Clone)]
struct Grant {
    namespace: Option<&'static str>,
    rules: Vec<Rule>,
}

fn any_rule() -> impl Strategy<Value = Rule> {
    let name = option::weighted(0.25, select(vec!["db", "web*"]));
    (select(VERBS), select(RESOURCES), select(API_GROUPS), name).prop_map(|(verbs, resources, api_group, name)| Rule {
        verbs,
        resources,
        api_group,
        name,
    })
}

fn any_grant() -> impl Strategy<Value = Grant> {
    (select(NAMESPACES), collection::vec(any_rule(), 1..4)).prop_map(|(namespace, rules)| Grant { namespace, rules })
}

impl Rule {
    fn to_json(&self) -> Value {
        let for_all_objects = rule(self.verbs, self.resources, self.api_group);
        match self.name {
            Some(name) => named(for_all_objects, name),
            None => for_all_objects,
        }
    }

    fn allows(&self, wanted: &Permission, name: Option<&str>) -> bool {
        let lists = |list: &str, word: &str| list.split(' ').any(|entry| entry == "*" || entry == word);
        lists(self.verbs, &wanted.verb)
            && lists(self.resources, &wanted.resource)
            && lists(self.api_group, &wanted.group)
            && (self.name.is_none() || self.name == name)
    }
}

fn rbac_objects(grants: &[Grant]) -> Vec<Value> {
    let mut objects = Vec::new();
    for (index, granted) in grants.iter().enumerate() {
        let rules: Vec<Value> = granted.rules.iter().map(Rule::to_json).collect();
        objects.extend(grant(&format!("grant-{index}"), granted.namespace, user(ANA), &rules));
    }
    objects
}

fn rbac_allows(grants: &[Grant], wanted: &Permission, namespace: Option<&str>, name: Option<&str>) -> bool {
    let in_force = grants.iter().filter(|granted| granted.namespace.is_none() || granted.namespace == namespace);
    in_force.flat_map(|granted| &granted.rules).any(|held| held.allows(wanted, name))
}

/// Checks every request that the draft allows against the RBAC, and returns how many there were.
fn check_import(grants: &[Grant]) -> Result<usize, TestCaseError> {
    let policy = compile(&import(&survey(&rbac_objects(grants)), &options()));
    let mut checked = 0;
    for (_, action) in policy.catalogue().iter() {
        if !ACTION_PREFIXES.iter().any(|prefix| action.name.starts_with(prefix)) {
            continue;
        }
        for (&namespace, name) in iproduct!(NAMESPACES, OBJECT_NAMES) {
            let is_possible = namespace.is_none() || action.class.is_namespaced();
            if !is_possible || !allows(&policy, &action.name, "prod", namespace, name) {
                continue;
            }
            // Ephemeral containers come with a shell. That stated exception has a test of its own.
            for wanted in action.carries.iter().filter(|wanted| wanted.resource != "pods/ephemeralcontainers") {
                let was_allowed = rbac_allows(grants, wanted, namespace, name);
                prop_assert!(was_allowed, "the draft adds {} in {:?} on {:?}", wanted, namespace, name);
                checked += 1;
            }
        }
    }
    Ok(checked)
}

#[test]
fn an_import_without_round_up_never_allows_what_the_rbac_did_not() {
    let config = Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let checked = Cell::new(0_usize);

    let outcome = TestRunner::new(config).run(&collection::vec(any_grant(), 1..4), |grants| {
        checked.set(checked.get() + check_import(&grants)?);
        Ok(())
    });

    outcome.unwrap();
    assert!(checked.get() > 100, "the drafts allowed only {} requests, which proves little", checked.get());
}
