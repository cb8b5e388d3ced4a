//! Whether a request that is narrowed to a cluster or a namespace would still give anything.

use std::collections::BTreeSet;

use itertools::Itertools;
use keelward_authority::{Cluster, Error, Result, State};
use keelward_policy::{Binding, Narrowing};

use crate::control::Control;

/// How many namespaces a refusal offers in place of the one that was asked for.
const MOST_SUGGESTIONS: usize = 10;

/// Refuses a request for `offer` that would become active and give nothing.
pub(super) async fn check_gives_something(
    control: &Control,
    state: &State,
    offer: &Binding,
    narrowing: &Narrowing,
) -> Result<()> {
    let key = offer.key();
    if let Some(why) = state.policy.why_not_in_force(key) {
        return Err(Error::bad_input(format!("{key} gives nothing: {why}")));
    }
    let clusters = covered_clusters(state, offer, narrowing)?;
    let Some(wanted) = &narrowing.namespace else { return Ok(()) };

    let mut covered = BTreeSet::new();
    for cluster in clusters {
        let namespaces = control.namespaces(cluster).await?;
        for (name, labels) in namespaces {
            if state.policy.gives_anything_in(offer, cluster.id(), Some((&name, &labels))) {
                covered.insert(name);
            }
        }
        if covered.contains(wanted.as_str()) {
            return Ok(());
        }
    }
    // The same words whether or not it exists: the requester has no right to know.
    let instead = describe_namespaces(&covered);
    Err(Error::bad_input(format!("{key} gives nothing in a namespace named {wanted}; it covers {instead}")))
}

/// The clusters in which the narrowed offer gives anything. It is an error to narrow it to one in which it does not.
fn covered_clusters<'a>(state: &'a State, offer: &Binding, narrowing: &Narrowing) -> Result<Vec<&'a Cluster>> {
    let is_covered = |cluster: &Cluster| state.policy.gives_anything_in(offer, cluster.id(), None);
    let Some(name) = &narrowing.cluster else {
        let clusters = state.records.clusters.values();
        return Ok(clusters.filter(|cluster| !cluster.removing && is_covered(cluster)).collect());
    };

    let Some(cluster) = state.cluster(name) else {
        return Err(Error::bad_input(format!("there is no cluster {name}")));
    };
    if !is_covered(cluster) {
        return Err(Error::bad_input(format!("{} gives nothing in the cluster {name}", offer.key())));
    }
    Ok(vec![cluster])
}

fn describe_namespaces(names: &BTreeSet<String>) -> String {
    let listed = names.iter().take(MOST_SUGGESTIONS).join(", ");
    match names.len() {
        0 => "none that exists".into(),
        1..=MOST_SUGGESTIONS => listed,
        all => format!("{listed} and {} more", all - MOST_SUGGESTIONS),
    }
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::describe_namespaces;

    #[test]
    fn a_refusal_names_at_most_ten_namespaces() {
        let cases = [
            (0, "none that exists"),
            (1, "a"),
            (10, "a, b, c, d, e, f, g, h, i, j"),
            (12, "a, b, c, d, e, f, g, h, i, j and 2 more"),
        ];
        check_each(cases, |(count, expected)| {
            let names = ('a'..='z').take(count).map(String::from).collect();
            assert_eq!(describe_namespaces(&names), expected);
        });
    }
}
