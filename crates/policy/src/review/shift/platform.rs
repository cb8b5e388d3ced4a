//! Comparing two policies on Keelward's own resources, such as policy objects, playbooks and catalogue items.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    cohort::Cohort,
    comparison::{Comparison, Flips},
    samples,
};
use crate::{
    Item, Resource,
    catalogue::{Class, ResourceType},
    syntax::ScopePath,
};

/// The place that is reported for a type of resource in general, and for actions that take no resource.
const WHOLE_PLATFORM: &str = "Keelward";

/// What a playbook can be run against.
const TARGET_TYPES: [ResourceType; 3] = [ResourceType::Config, ResourceType::Component, ResourceType::Check];

/// Several resources can have one description. Their flips are merged, so that each place is reported once.
type FlipsByPlace = BTreeMap<String, Flips>;

/// Records what the cohort gains and loses on the platform.
pub(super) fn compare(comparison: &mut Comparison) {
    let mut found = FlipsByPlace::new();

    let without_resource = comparison.flips(|class| class == Class::NoResource, Resource::None, None);
    found.insert(WHOLE_PLATFORM.to_owned(), without_resource);

    for of in comparison.groups.iter().filter_map(|group| group.class.platform_type()).unique() {
        compare_type(comparison, of, &mut found);
        if of == ResourceType::Playbook {
            compare_runs_against_targets(comparison, &mut found);
        }
    }

    for (place, flips) in found {
        comparison.record(&flips, || place.clone());
    }
}

/// Finds what flips for a type in general, and then what flips only for some items of it.
fn compare_type(comparison: &Comparison, of: ResourceType, found: &mut FlipsByPlace) {
    let fits = |class: Class| class.platform_type() == Some(of);

    let general = comparison.flips(fits, Resource::Platform(&Item::any(of)), None);
    found.entry(WHOLE_PLATFORM.to_owned()).or_default().extend(general.iter().copied());

    for item in items_at_each_path(comparison.cohort, of) {
        let flips = comparison.flips(fits, Resource::Platform(&item), None);
        found.entry(samples::describe(&item)).or_default().extend(flips.difference(&general).copied());
    }
}

/// Finds what flips for each sort of playbook, run against each sort of target.
fn compare_runs_against_targets(comparison: &Comparison, found: &mut FlipsByPlace) {
    let cohort = comparison.cohort;
    let targets: Vec<Item> = TARGET_TYPES.into_iter().flat_map(|of| items(cohort, of)).collect();

    for playbook in items_at_each_path(cohort, ResourceType::Playbook) {
        for target in &targets {
            let flips = comparison.flips(|class| class == Class::Playbook, Resource::Platform(&playbook), Some(target));
            let place = format!("{} against {}", samples::describe(&playbook), samples::describe(target));
            found.entry(place).or_default().extend(flips);
        }
    }
}

/// An item of each sort that the cohort's Scopes tell apart.
fn items(cohort: &Cohort, of: ResourceType) -> Vec<Item> {
    samples::items(of, cohort.scopes().into_iter().flat_map(|scope| scope.platform(of)))
}

/// Those items and, for a type that has a `scope` of its own, a copy of each at every path where the cohort is bound.
fn items_at_each_path(cohort: &Cohort, of: ResourceType) -> Vec<Item> {
    let pathless = items(cohort, of);
    if !of.has_path() {
        return pathless;
    }

    let paths: BTreeSet<&ScopePath> = cohort.bindings().map(|binding| binding.path()).collect();
    let mut all = Vec::new();
    for item in pathless {
        for &path in &paths {
            all.push(Item { scope: Some(path.clone()), ..item.clone() });
        }
        all.push(item);
    }
    all
}
