//! Resources to try a policy on, made up from what it says.
//!
//! A policy speaks of infinitely many names and labels, and tells only a few sorts of them apart. For each pattern
//! and selector these are values on both of its sides.

use itertools::{Itertools, iproduct};

use crate::{
    Item,
    catalogue::ResourceType,
    object::PlatformTarget,
    syntax::{Labels, NAMESPACE_NAME_LABEL, Pattern, Selector},
};

/// A name that only `*` matches.
pub(super) const OTHER: &str = "(other)";
/// Pairs are tried only among this many, since their number is its square.
const MOST_PAIRED: usize = 12;

/// A prefix stands for itself: `pay-*` is a name that begins with `pay-`.
pub(super) fn names<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Vec<String> {
    let named = patterns.filter(|pattern| **pattern != Pattern::Any).map(Pattern::to_string).sorted().dedup();
    [OTHER.into()].into_iter().chain(named).collect()
}

fn with_pairs<T: Clone + PartialEq>(mut singles: Vec<T>, merge: impl Fn(&T, &T) -> T) -> Vec<T> {
    let paired = &singles[..singles.len().min(MOST_PAIRED)];
    for pair in iproduct!(paired, paired).map(|(a, b)| merge(a, b)).collect_vec() {
        if !singles.contains(&pair) {
            singles.push(pair);
        }
    }
    singles
}

fn merged(a: &Labels, b: &Labels) -> Labels {
    a.clone().into_iter().chain(b.clone()).collect()
}

pub(super) fn label_sets<'a>(selectors: impl Iterator<Item = &'a Selector>) -> Vec<Labels> {
    with_pairs(selectors.flat_map(Selector::examples).chain([Labels::new()]).sorted().dedup().collect(), merged)
}

/// Namespaces, each with its name among its labels as in a cluster.
pub(super) fn namespaces(names: &[String], label_sets: &[Labels]) -> Vec<(String, Labels)> {
    let namespaces = iproduct!(names, label_sets).map(|(name, labels)| {
        let mut labels = labels.clone();
        (labels.entry(NAMESPACE_NAME_LABEL.into()).or_insert(name.clone()).clone(), labels)
    });
    namespaces.unique().collect()
}

pub(super) fn items<'a>(of: ResourceType, targets: impl Iterator<Item = &'a PlatformTarget>) -> Vec<Item> {
    let mut items = vec![Item::any(of)];
    for target in targets {
        let text = |pattern: &Option<Pattern>| {
            pattern.as_ref().filter(|pattern| **pattern != Pattern::Any).map(Pattern::to_string)
        };
        let examples = |selector: &Option<Selector>| selector.as_ref().map_or(vec![Labels::new()], Selector::examples);
        let subtypes =
            if target.types.is_empty() { vec![None] } else { target.types.iter().cloned().map(Some).collect() };
        for (subtype, tags, labels) in
            iproduct!(subtypes, examples(&target.tag_selector), examples(&target.label_selector))
        {
            let (id, agent) = (target.id.clone(), target.agent.clone());
            let item = Item {
                of,
                name: text(&target.name),
                namespace: text(&target.namespace),
                id,
                agent,
                subtype,
                tags,
                labels,
                scope: None,
            };
            if !items.contains(&item) {
                items.push(item);
            }
        }
    }
    with_pairs(items, |a, b| {
        let either = |field: fn(&Item) -> &Option<String>| field(b).clone().or(field(a).clone());
        let [name, namespace, id, agent, subtype] = [
            either(|i| &i.name),
            either(|i| &i.namespace),
            either(|i| &i.id),
            either(|i| &i.agent),
            either(|i| &i.subtype),
        ];
        Item {
            of,
            name,
            namespace,
            id,
            agent,
            subtype,
            tags: merged(&a.tags, &b.tags),
            labels: merged(&a.labels, &b.labels),
            scope: None,
        }
    })
}

/// `prod[env=prod]`.
pub(super) fn labelled(name: &str, labels: &Labels) -> String {
    let pairs = labels
        .iter()
        .filter(|(key, _)| *key != NAMESPACE_NAME_LABEL)
        .map(|(key, value)| format!("{key}={value}"))
        .join(",");
    if pairs.is_empty() { name.into() } else { format!("{name}[{pairs}]") }
}

pub(super) fn describe(item: &Item) -> String {
    let more = [
        ("namespace", item.namespace.clone().filter(|_| item.name.is_none())),
        ("agent", item.agent.clone()),
        ("subtype", item.subtype.clone()),
        ("scope", item.scope.as_ref().map(ToString::to_string)),
    ];
    let more = more.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    labelled(&item.to_string(), &more.chain(merged(&item.tags, &item.labels)).collect())
}
