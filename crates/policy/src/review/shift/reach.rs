//! Which namespaces of a real cluster a change can reach, so that a cohort is not asked about all of them.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::cohort::Cohort;
use crate::{
    Policy,
    engine::{
        hierarchy::PlaceId,
        site::{Cover, Extent, Naming, Site},
    },
    rbac::Cluster,
    syntax::Labels,
};

/// A namespace's name and labels.
type Namespace<'a> = (&'a String, &'a Labels);

/// A cluster, with its namespaces filed under the places that hold them.
pub(super) struct Reach<'a> {
    pub cluster: &'a Cluster<'a>,
    before: HashMap<PlaceId, Vec<Namespace<'a>>>,
    after: HashMap<PlaceId, Vec<Namespace<'a>>>,
}

impl<'a> Reach<'a> {
    pub fn new(cluster: &'a Cluster<'a>, before: &Policy, after: &Policy) -> Self {
        Self { cluster, before: namespaces_by_place(cluster, before), after: namespaces_by_place(cluster, after) }
    }

    /// The namespaces in which one of the cohort's altered bindings stands, in order of name.
    pub fn altered_for(&self, cohort: &Cohort) -> BTreeSet<Namespace<'a>> {
        let before = cohort.before.altered_places.iter().filter_map(|place| self.before.get(place));
        let after = cohort.after.altered_places.iter().filter_map(|place| self.after.get(place));
        before.chain(after).flatten().copied().collect()
    }
}

fn namespaces_by_place<'a>(cluster: &'a Cluster<'a>, policy: &Policy) -> HashMap<PlaceId, Vec<Namespace<'a>>> {
    let mut by_place: HashMap<PlaceId, Vec<Namespace>> = HashMap::default();
    for (name, labels) in cluster.namespaces {
        let site = Site { cluster: cluster.id, extent: Extent::Namespace(name, Some(labels)), name: Naming::Whichever };
        for place in policy.hierarchy.covering(&site, Cover::Any) {
            by_place.entry(place).or_default().push((name, labels));
        }
    }
    by_place
}
