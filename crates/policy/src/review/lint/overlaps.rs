//! Resource groups whose patterns take in another team's namespaces, as `search-*` takes in `search-ads`.
//!
//! The group with the wider pattern is called the outer one here, and the group whose namespaces it takes in the inner.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    Invalid, Policy, Problem,
    engine::{
        directory::SubjectId,
        hierarchy::{Group, PlaceId},
    },
    object::ResourceGroupSpec,
    syntax::{Name, Pattern, ScopePath, Selector},
};

/// A pattern of an outer group that matches every name that a pattern of an inner group does.
struct Overlap<'a> {
    outer: &'a Group,
    /// Where the outer group's pattern is among its `namespaces`.
    outer_index: usize,
    inner_pattern: &'a Pattern,
}

/// The warnings for each outer group, by its name.
///
/// Overlaps that are plainly meant are left out: with a group of every namespace or of labels alone, with a group
/// that serves only denies, and between groups of the same holders.
pub(super) fn find(policy: &Policy) -> HashMap<&Name, Vec<Problem>> {
    let holders = holders_by_place(policy);
    let names = group_names(policy);
    let nobody = BTreeSet::new();

    let mut found: HashMap<&Name, Vec<Problem>> = HashMap::default();
    for inner in policy.hierarchy.groups() {
        let serves_only_denies = holders.get(&inner.place).is_some_and(BTreeSet::is_empty);
        if serves_only_denies || inner.spec.namespaces.contains(&Pattern::Any) {
            continue;
        }

        let inner_holders = holders.get(&inner.place).unwrap_or(&nobody);
        for Overlap { outer, outer_index, inner_pattern } in overlaps_with(policy, inner) {
            let outer_holders = holders.get(&outer.place).unwrap_or(&nobody);
            let Some(outsider) = outer_holders.difference(inner_holders).next() else { continue };

            let invalid = Invalid::new(format!(
                "\"{}\" takes in \"{inner_pattern}\" of ResourceGroup {}, so {} has rights there too",
                outer.spec.namespaces[outer_index],
                names[&inner.place],
                policy.directory.name(*outsider)
            ));
            let hint = "name the namespaces so that each is in one group, or give shared ones a group of their own";
            let problem = invalid.hint(hint).at(format!("spec.namespaces[{outer_index}]"));
            found.entry(names[&outer.place]).or_default().push(problem);
        }
    }
    found
}

/// The subjects of the allows at each place. A place with only denies has an empty set, and an unbound one has none.
fn holders_by_place(policy: &Policy) -> HashMap<PlaceId, BTreeSet<SubjectId>> {
    let mut holders: HashMap<PlaceId, BTreeSet<SubjectId>> = HashMap::default();
    for binding in &policy.bindings {
        let of_place = holders.entry(binding.place).or_default();
        if !binding.is_deny() {
            of_place.extend(&binding.subjects);
        }
    }
    holders
}

fn group_names(policy: &Policy) -> HashMap<PlaceId, &Name> {
    let mut names: HashMap<PlaceId, &Name> = HashMap::default();
    for path in policy.hierarchy.paths() {
        if let ScopePath::Group(_, name) = path
            && let Some(place) = policy.hierarchy.find(path)
        {
            names.insert(place, name);
        }
    }
    names
}

/// The first overlap of `inner` with each other group.
fn overlaps_with<'a>(policy: &'a Policy, inner: &'a Group) -> Vec<Overlap<'a>> {
    let mut found = Vec::new();
    for inner_pattern in &inner.spec.namespaces {
        let (Pattern::Exact(stem) | Pattern::Prefix(stem)) = inner_pattern else { continue };
        let takes_it_in = |outer_pattern: &Pattern| {
            let is_prefix_of_it = matches!(outer_pattern, Pattern::Prefix(_)) && outer_pattern.matches(stem);
            is_prefix_of_it || outer_pattern == inner_pattern
        };

        for outer in policy.hierarchy.groups_filed_under(stem) {
            if outer.place == inner.place
                || outer.spec.namespaces.contains(&Pattern::Any)
                || are_kept_apart(&outer.spec, &inner.spec)
            {
                continue;
            }
            // A prefix does not take in a protected namespace: `kube-*` does not hold `kube-system`.
            if inner_pattern.exact().is_some() && !outer.holds_name(stem) {
                continue;
            }
            if let Some(outer_index) = outer.spec.namespaces.iter().position(takes_it_in) {
                found.push(Overlap { outer, outer_index, inner_pattern });
            }
        }
    }
    found.into_iter().unique_by(|overlap| overlap.outer.place).collect()
}

/// Whether their clusters or their selectors leave two groups no namespace in common.
fn are_kept_apart(a: &ResourceGroupSpec, b: &ResourceGroupSpec) -> bool {
    !Pattern::lists_overlap(&a.clusters, &b.clusters)
        || contradict(a.cluster_selector.as_ref(), b.cluster_selector.as_ref())
        || contradict(a.namespace_selector.as_ref(), b.namespace_selector.as_ref())
}

fn contradict(a: Option<&Selector>, b: Option<&Selector>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.contradicts(b),
        _ => false,
    }
}
