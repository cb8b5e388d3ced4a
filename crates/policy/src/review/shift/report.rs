//! Running the comparison for every cohort, and merging what it finds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    cohort::affected_cohorts,
    comparison::{Comparison, Difference},
    kubernetes, platform,
    reach::Reach,
};
use crate::{Policy, rbac::Cluster, review::Change};

/// Access that a change of policy gives or takes: each of the principals gains, or loses, each action in each place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    /// True if the new policy allows what the old one did not, and false for the reverse.
    pub gained: bool,
    /// Sorted IDs. A team or a wildcard, such as `team:ops` or `*`, stands for someone whom it alone selects.
    pub principals: Vec<String>,
    /// The names of the actions, sorted. Under a deny with `closeIndirectRoutes`, `k8s/secrets/reveal (indirectly)` stands
    /// for the routes that it closes.
    pub actions: Vec<String>,
    /// Where the answer differs. Each is written in one of these ways:
    ///
    /// ```text
    /// prod/payments             the namespace `payments` of the cluster `prod`
    /// prod/payments named web   only the objects of that name there
    /// prod/*                    all namespaces at once
    /// prod                      what is cluster-scoped
    /// Keelward                  platform resources in general, and actions that take no resource
    /// playbook restart          only that platform resource
    /// ```
    pub places: Vec<String>,
}

impl Policy {
    /// Who would gain and lose what if `next` replaced this policy. Gains come first.
    ///
    /// `changes` is what [`Self::changes_to`] gives for `next`. Without `clusters`, the places are made up from the
    /// policies' own patterns and selectors.
    pub fn shifts_to(&self, next: &Self, changes: &[Change], clusters: &[Cluster], now: Timestamp) -> Vec<Shift> {
        let mut principals_by_difference: BTreeMap<Difference, BTreeSet<String>> = BTreeMap::new();
        let clusters: Vec<Reach> = clusters.iter().map(|cluster| Reach::new(cluster, self, next)).collect();
        for cohort in affected_cohorts(self, next, changes, now) {
            let mut comparison = Comparison::new(&cohort, now);
            kubernetes::compare(&mut comparison, &clusters);
            platform::compare(&mut comparison);

            for difference in comparison.into_differences() {
                let principals = principals_by_difference.entry(difference).or_default();
                principals.extend(cohort.members.iter().map(|member| member.to_string()));
            }
        }

        let mut shifts = Vec::new();
        for (Difference { gained, actions, places }, principals) in principals_by_difference {
            shifts.push(Shift { gained, principals: Vec::from_iter(principals), actions, places });
        }
        // The sort is stable, so the shifts of the same principals stay in order of actions and places.
        shifts.sort_by(|a, b| (!a.gained, &a.principals).cmp(&(!b.gained, &b.principals)));
        shifts
    }
}
