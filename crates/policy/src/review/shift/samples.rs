//! Resources to try a policy on, made up from what it says.
//!
//! A policy speaks of infinitely many names and labels, and tells only a few sorts of them apart. For each pattern
//! and selector, this file makes a value that it matches and a value that it does not.

use itertools::{Itertools, iproduct};

use crate::{
    Item,
    catalogue::ResourceType,
    object::PlatformTarget,
    syntax::{Labels, NAMESPACE_NAME_LABEL, Pattern, Selector},
};

/// A name that only `*` matches. It stands for every name that the policy does not mention.
pub(super) const UNMENTIONED_NAME: &str = "(other)";

/// Pairs are tried only among this many samples, since their number is its square.
const MAX_PAIRED_SAMPLES: usize = 12;

/// A made-up namespace. Its name is among its labels, as in a cluster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SampleNamespace {
    pub name: String,
    pub labels: Labels,
}

/// A name that the pattern matches, or `None` for `*`, which tells no names apart.
///
/// A prefix stands for itself: `pay-*` is a name that begins with `pay-`.
fn name_matching(pattern: &Pattern) -> Option<String> {
    if *pattern == Pattern::Any { None } else { Some(pattern.to_string()) }
}

/// A name for each of the patterns other than `*`, sorted and without repeats.
pub(super) fn mentioned_names<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Vec<String> {
    patterns.filter_map(name_matching).sorted().dedup().collect()
}

/// [`UNMENTIONED_NAME`], and then the [`mentioned_names`].
pub(super) fn names<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Vec<String> {
    let mut names = vec![UNMENTIONED_NAME.to_owned()];
    names.extend(mentioned_names(patterns));
    names
}

/// No labels at all, the examples of each selector, and pairs of those.
pub(super) fn label_sets<'a>(selectors: impl Iterator<Item = &'a Selector>) -> Vec<Labels> {
    let mut sets: Vec<Labels> = selectors.flat_map(Selector::examples).collect();
    sets.push(Labels::new());
    sets.sort();
    sets.dedup();
    with_pairs(sets, merge_labels)
}

/// A namespace for each name with each set of labels.
pub(super) fn namespaces(names: &[String], label_sets: &[Labels]) -> Vec<SampleNamespace> {
    let namespaces = iproduct!(names, label_sets).map(|(name, labels)| {
        let mut labels = labels.clone();
        // A selector can ask for a name by that label. The label then decides the name, since the two must agree.
        let name = labels.entry(NAMESPACE_NAME_LABEL.into()).or_insert(name.clone()).clone();
        SampleNamespace { name, labels }
    });
    namespaces.unique().collect()
}

/// An item of which only the type is known, the samples for each target, and pairs of those.
pub(super) fn items<'a>(of: ResourceType, targets: impl Iterator<Item = &'a PlatformTarget>) -> Vec<Item> {
    let mut items = vec![Item::any(of)];
    for target in targets {
        for item in items_for_target(of, target) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
    }
    with_pairs(items, merge_items)
}

/// An item for each of the target's subtypes, with each example of its two selectors.
fn items_for_target(of: ResourceType, target: &PlatformTarget) -> Vec<Item> {
    let subtypes: Vec<Option<String>> =
        if target.types.is_empty() { vec![None] } else { target.types.iter().cloned().map(Some).collect() };
    let tag_sets = examples_of(target.tag_selector.as_ref());
    let label_sets = examples_of(target.label_selector.as_ref());

    let items = iproduct!(subtypes, tag_sets, label_sets).map(|(subtype, tags, labels)| Item {
        of,
        name: target.name.as_ref().and_then(name_matching),
        namespace: target.namespace.as_ref().and_then(name_matching),
        id: target.id.clone(),
        agent: target.agent.clone(),
        subtype,
        tags,
        labels,
        scope: None,
    });
    items.collect()
}

fn examples_of(selector: Option<&Selector>) -> Vec<Labels> {
    match selector {
        Some(selector) => selector.examples(),
        None => vec![Labels::new()],
    }
}

/// Adds the merger of each two samples, for resources that match two things at once, such as an allow and a deny.
fn with_pairs<T: PartialEq>(mut samples: Vec<T>, merge: impl Fn(&T, &T) -> T) -> Vec<T> {
    let paired = &samples[..samples.len().min(MAX_PAIRED_SAMPLES)];
    let pairs: Vec<T> = iproduct!(paired, paired).map(|(a, b)| merge(a, b)).collect();

    for pair in pairs {
        if !samples.contains(&pair) {
            samples.push(pair);
        }
    }
    samples
}

/// The labels of both. Where both have a key, `b` wins.
fn merge_labels(a: &Labels, b: &Labels) -> Labels {
    let mut merged = a.clone();
    merged.extend(b.clone());
    merged
}

/// An item with the fields of both. Where both have one, `b` wins.
fn merge_items(a: &Item, b: &Item) -> Item {
    Item {
        of: a.of,
        name: b.name.as_ref().or(a.name.as_ref()).cloned(),
        namespace: b.namespace.as_ref().or(a.namespace.as_ref()).cloned(),
        id: b.id.as_ref().or(a.id.as_ref()).cloned(),
        agent: b.agent.as_ref().or(a.agent.as_ref()).cloned(),
        subtype: b.subtype.as_ref().or(a.subtype.as_ref()).cloned(),
        tags: merge_labels(&a.tags, &b.tags),
        labels: merge_labels(&a.labels, &b.labels),
        scope: None,
    }
}

/// A name with its labels, as in `prod[env=prod]`. The label that only repeats a namespace's name is left out.
pub(super) fn with_labels(name: &str, labels: &Labels) -> String {
    let pairs = labels
        .iter()
        .filter(|(key, _)| *key != NAMESPACE_NAME_LABEL)
        .map(|(key, value)| format!("{key}={value}"))
        .join(",");
    if pairs.is_empty() { name.into() } else { format!("{name}[{pairs}]") }
}

/// An item with all that sets it apart, as in `config web[env=prod,subtype=Pod]`.
pub(super) fn describe(item: &Item) -> String {
    let mut details = Labels::new();

    // An item that has a name displays its namespace itself.
    if item.name.is_none()
        && let Some(namespace) = &item.namespace
    {
        details.insert("namespace".to_owned(), namespace.clone());
    }
    if let Some(agent) = &item.agent {
        details.insert("agent".to_owned(), agent.clone());
    }
    if let Some(subtype) = &item.subtype {
        details.insert("subtype".to_owned(), subtype.clone());
    }
    if let Some(scope) = &item.scope {
        details.insert("scope".to_owned(), scope.to_string());
    }
    details.extend(merge_labels(&item.tags, &item.labels));

    with_labels(&item.to_string(), &details)
}
