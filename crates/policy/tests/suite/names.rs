//! Which objects of a namespace someone may see, against a decision for each.

use itertools::iproduct;
use keelward_lab::world::{Dice, PRINCIPALS};
use keelward_policy::{ClusterRef, Kubernetes, Names, Request, Resource, syntax::Principal};

use super::*;

#[test]
fn a_set_of_names_has_just_those_that_are_allowed_one_by_one() {
    let (labels, namespaces) = (prod_labels(), world_namespaces());
    let cluster = ClusterRef { name: "prod", labels: &labels };
    let mut partial = 0;
    for seed in 0..80 {
        let policy = compile_values(&Dice::new(seed).policy());
        let action = policy.catalogue().resolve("k8s/pods/read", None).unwrap();
        for (who, (namespace, labels)) in iproduct!(PRINCIPALS, &namespaces) {
            let principal: Principal = who.parse().unwrap();
            let request = |name| {
                let place = Kubernetes { cluster, namespace: Some(namespace), namespace_labels: Some(labels), name };
                Request { principal: &principal, action, resource: Resource::Kubernetes(place), target: None }
            };
            let patterns = policy.name_patterns(&principal, now());
            let names = policy.allowed_names(&request(None), &patterns, now()).map(|(names, _)| names);
            for name in ["we", "web", "web-1", "db", "db-1", "other"] {
                let is_in_set = names.as_ref().is_some_and(|names| names.contains(name));
                assert_eq!(
                    is_in_set,
                    policy.decide(&request(Some(name)), now()).is_allowed(),
                    "seed {seed}: {who} {name}"
                );
            }
            partial += usize::from(names.is_some_and(|names| names != Names::ALL));
        }
    }
    assert!(partial > 20, "only {partial} sets went by name");
}
