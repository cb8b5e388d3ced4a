//! Whether a request that is narrowed to a cluster or a namespace would still give anything.

use std::collections::BTreeSet;

use itertools::Itertools;
use keelward_authority::{Error, Operation, Result, State};
use keelward_fleet::Published;
use keelward_policy::{Binding, Narrowing, rbac::Namespaces};

/// How many namespaces a refusal offers in place of the one that was asked for.
const SUGGESTED: usize = 10;

/// Refuses a request for `offer` that would become active and give nothing.
pub async fn check(operation: &Operation, state: &State, offer: &Binding, narrowing: &Narrowing) -> Result<()> {
    let (policy, key) = (&state.policy, offer.key());
    if let Some(why) = policy.why_not_in_force(key) {
        return Err(Error::bad_input(format!("{key} gives nothing: {why}")));
    }
    let mut clusters = state.records.clusters.values().filter(|cluster| !cluster.removing).collect_vec();
    if let Some(name) = &narrowing.cluster {
        let cluster = state.cluster(name).ok_or_else(|| Error::bad_input(format!("there is no cluster {name}")))?;
        if !policy.gives_anything_in(offer, cluster.id(), None) {
            return Err(Error::bad_input(format!("{key} gives nothing in the cluster {name}")));
        }
        clusters = vec![cluster];
    }
    let Some(wanted) = &narrowing.namespace else { return Ok(()) };

    let mut covered = BTreeSet::new();
    for cluster in clusters.into_iter().filter(|cluster| policy.gives_anything_in(offer, cluster.id(), None)) {
        for (name, labels) in Namespaces::read(operation.authority().store(), cluster).await?.unwrap_or_default() {
            if policy.gives_anything_in(offer, cluster.id(), Some((&name, &labels))) {
                covered.insert(name);
            }
        }
        if covered.contains(wanted.as_str()) {
            return Ok(());
        }
    }
    // The same words whether or not it exists: the requester has no right to know.
    let listed = covered.iter().take(SUGGESTED).join(", ");
    let instead = match covered.len() {
        0 => "none that exists".into(),
        1..=SUGGESTED => listed,
        all => format!("{listed} and {} more", all - SUGGESTED),
    };
    Err(Error::bad_input(format!("{key} gives nothing in a namespace named {wanted}; it covers {instead}")))
}
