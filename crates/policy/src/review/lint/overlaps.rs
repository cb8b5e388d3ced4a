//! Resource groups whose patterns take in another team's namespaces, as `search-*` takes in `search-ads`.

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

/// For each group, what is wrong with its patterns. Overlaps that are plainly meant are left out: with a group of
/// every namespace or of labels alone, with a group that serves only denies, and between groups of the same holders.
pub(super) fn find(policy: &Policy) -> HashMap<&Name, Vec<Problem>> {
    let mut holders: HashMap<PlaceId, BTreeSet<SubjectId>> = HashMap::default();
    for binding in &policy.bindings {
        let of_place = holders.entry(binding.place).or_default();
        if !binding.is_deny() {
            of_place.extend(&binding.subjects);
        }
    }
    let paths = policy.hierarchy.paths().filter_map(|path| match path {
        ScopePath::Group(_, name) => Some((policy.hierarchy.find(path)?, name)),
        _ => None,
    });
    let names: HashMap<PlaceId, &Name> = paths.collect();

    let (nobody, mut found) = (BTreeSet::new(), HashMap::<_, Vec<_>>::default());
    for inner in policy.hierarchy.groups() {
        let serves_only_denies = holders.get(&inner.place).is_some_and(BTreeSet::is_empty);
        if serves_only_denies || inner.spec.namespaces.contains(&Pattern::Any) {
            continue;
        }
        let own_holders = holders.get(&inner.place).unwrap_or(&nobody);
        for (outer, index, theirs) in taking_in(policy, inner) {
            let mut strangers = holders.get(&outer.place).unwrap_or(&nobody).difference(own_holders);
            let Some(stranger) = strangers.next() else { continue };
            let invalid = Invalid::new(format!(
                "\"{}\" takes in \"{theirs}\" of ResourceGroup {}, so {} has rights there too",
                outer.spec.namespaces[index],
                names[&inner.place],
                policy.directory.name(*stranger)
            ));
            let hint = "name the namespaces so that each is in one group, or give shared ones a group of their own";
            let problem = invalid.hint(hint).at(format!("spec.namespaces[{index}]"));
            found.entry(names[&outer.place]).or_default().push(problem);
        }
    }
    found
}

/// Each other group with a pattern that holds all of one of `inner`'s: the index of the first, and the second.
fn taking_in<'a>(policy: &'a Policy, inner: &'a Group) -> impl Iterator<Item = (&'a Group, usize, &'a Pattern)> {
    let mut found = Vec::new();
    for theirs in &inner.spec.namespaces {
        let (Pattern::Exact(stem) | Pattern::Prefix(stem)) = theirs else { continue };
        let holds_theirs = |ours: &Pattern| matches!(ours, Pattern::Prefix(_)) && ours.matches(stem) || ours == theirs;
        for outer in policy.hierarchy.groups_filed_under(stem) {
            if outer.place != inner.place
                && !outer.spec.namespaces.contains(&Pattern::Any)
                && !are_kept_apart(&outer.spec, &inner.spec)
                && let Some(index) = outer.spec.namespaces.iter().position(holds_theirs)
                && (outer.holds_name(stem) || theirs.exact().is_none())
            {
                found.push((outer, index, theirs));
            }
        }
    }
    found.into_iter().unique_by(|(outer, ..)| outer.place)
}

/// Whether their clusters or their selectors leave two groups no namespace in common.
fn are_kept_apart(a: &ResourceGroupSpec, b: &ResourceGroupSpec) -> bool {
    let contradict = |a: &Option<Selector>, b: &Option<Selector>| match (a, b) {
        (Some(a), Some(b)) => a.contradicts(b),
        _ => false,
    };
    !Pattern::lists_overlap(&a.clusters, &b.clusters)
        || contradict(&a.cluster_selector, &b.cluster_selector)
        || contradict(&a.namespace_selector, &b.namespace_selector)
}
