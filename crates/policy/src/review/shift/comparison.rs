//! Asking both policies the same question about one cohort, and recording where their answers differ.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    actions::{ActionGroup, INDIRECT_ROUTES, group_actions},
    cohort::Cohort,
};
use crate::{
    Item, Policy, Request, Resource,
    catalogue::{ActionId, Class},
};

/// A group of actions that one policy allows on some resource and the other does not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Flip {
    /// True if it is the new policy that allows them.
    gained: bool,
    /// An index into [`Comparison::groups`].
    group: usize,
}

pub(super) type Flips = BTreeSet<Flip>;

/// All the groups that are gained, or all that are lost, in one place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FlippedGroups {
    gained: bool,
    groups: Vec<usize>,
}

/// Actions that a cohort gains or loses, and the places where it does.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Difference {
    pub gained: bool,
    pub actions: Vec<String>,
    pub places: Vec<String>,
}

/// One cohort under both policies, and the differences found so far.
pub(super) struct Comparison<'a> {
    pub cohort: &'a Cohort<'a>,
    pub groups: Vec<ActionGroup<'a>>,
    now: Timestamp,
    /// Places where the same groups flip are listed together, in the order in which they were recorded.
    places: BTreeMap<FlippedGroups, Vec<String>>,
}

impl<'a> Comparison<'a> {
    pub fn new(cohort: &'a Cohort<'a>, now: Timestamp) -> Self {
        Self { cohort, groups: group_actions(cohort), now, places: BTreeMap::new() }
    }

    /// Tries on one resource each group whose class `fits` it, and gives those on which the policies disagree.
    pub fn flips(&self, fits: impl Fn(Class) -> bool, resource: Resource, target: Option<&Item>) -> Flips {
        let principal = &self.cohort.members[0];
        let allows = |policy: &Policy, action: Option<ActionId>| {
            let Some(action) = action else { return false };
            policy.decide(&Request { principal, action, resource, target }, self.now).is_allowed()
        };

        let has_route = |policy: &Policy, action: Option<ActionId>| {
            let Some(action) = action else { return false };
            !policy.indirect_routes(&Request { principal, action, resource, target }, self.now).is_empty()
        };
        let (before, after) = (self.cohort.before.policy, self.cohort.after.policy);

        let mut flips = Flips::new();
        for (index, group) in self.groups.iter().enumerate() {
            if !fits(group.class) {
                continue;
            }
            let mut allowed_before = allows(before, group.id_before);
            let mut allowed_after = allows(after, group.id_after);
            if group.names == [INDIRECT_ROUTES] {
                // Whoever may read the Secret needs no route, and a change to that is reported by itself.
                if allowed_before || allowed_after {
                    continue;
                }
                allowed_before = has_route(before, group.id_before);
                allowed_after = has_route(after, group.id_after);
            }
            if allowed_before != allowed_after {
                flips.insert(Flip { gained: allowed_after, group: index });
            }
        }
        flips
    }

    /// Records what flips in one place. Nothing does in most places, so the place is named only when it is needed.
    pub fn record(&mut self, flips: &Flips, name_place: impl Fn() -> String) {
        for gained in [false, true] {
            let groups: Vec<usize> = flips.iter().filter(|flip| flip.gained == gained).map(|flip| flip.group).collect();
            if !groups.is_empty() {
                self.places.entry(FlippedGroups { gained, groups }).or_default().push(name_place());
            }
        }
    }

    /// What was recorded, with each group spelled out as the names of its actions.
    pub fn into_differences(self) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (flipped, places) in self.places {
            let mut actions: Vec<String> = Vec::new();
            for index in flipped.groups {
                actions.extend(self.groups[index].names.iter().map(|name| (*name).to_owned()));
            }
            actions.sort();
            differences.push(Difference { gained: flipped.gained, actions, places });
        }
        differences
    }
}
