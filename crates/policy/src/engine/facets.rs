//! Narrowing a search of the catalogue before the engine looks at each item.
//!
//! A facet is one exact fact about an item, written as a string under which a store can index it, such as
//! `config tag env=prod`. Facets only say where to look: every item that is found is still decided.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{hierarchy::ROOT, index::Effect, policy::Policy, site::Scope};
use crate::{
    Item,
    catalogue::ResourceType,
    object::PlatformTarget,
    syntax::{Pattern, Principal, Selector},
};

const MAX_STEMS: usize = 6;

/// The beginnings of a name that it is indexed under, shortest first: three letters, and up to each separator. Those of
/// `billing-api.eu` are `bil`, `billing-` and `billing-api.`. They let a search by prefix use an exact index.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let last_characters = name.char_indices().filter(|(at, c)| *at == 2 || c.is_ascii_punctuation());
    last_characters.map(|(at, c)| &name[..at + c.len_utf8()]).take(MAX_STEMS)
}

fn facet(of: ResourceType, field: &str, value: &str) -> String {
    format!("{of} {field} {value}")
}

/// The facet of a tag or a label with one value.
fn pair_facet(of: ResourceType, field: &str, key: &str, value: &str) -> String {
    facet(of, field, &format!("{key}={value}"))
}

impl ResourceType {
    /// The facet that every item of the type has.
    pub fn facet(self) -> String {
        self.name().into()
    }
}

impl Item {
    /// The item's facets: the strings under which a store should index it, such as `config tag env=prod`.
    /// [`PlatformTarget::facets`] and [`Policy::readable_facets`] say which ones to look under.
    pub fn facets(&self) -> BTreeSet<String> {
        let mut facets = BTreeSet::from([self.of.facet()]);

        let fields = [
            ("id", &self.id),
            ("name", &self.name),
            ("namespace", &self.namespace),
            ("agent", &self.agent),
            ("subtype", &self.subtype),
        ];
        for (field, value) in fields {
            if let Some(value) = value {
                facets.insert(facet(self.of, field, value));
            }
        }

        if let Some(name) = &self.name {
            facets.extend(stems(name).map(|stem| facet(self.of, "stem", stem)));
        }

        for (field, pairs) in [("tag", &self.tags), ("label", &self.labels)] {
            for (key, value) in pairs {
                facets.insert(facet(self.of, field, key));
                facets.insert(pair_facet(self.of, field, key, value));
            }
        }
        facets
    }
}

impl PlatformTarget {
    /// Facets such that every item that matches this target has at least one of them. `None` if there are no such
    /// facets, and any item of the type might match.
    ///
    /// A match must satisfy every field of the target, so any one field will do. This takes the field that is likeliest
    /// to leave few items.
    pub fn facets(&self, of: ResourceType) -> Option<Vec<String>> {
        let only = |field: &str, value: &str| Some(vec![facet(of, field, value)]);
        let selectors = [("tag", self.tag_selector.as_ref()), ("label", self.label_selector.as_ref())];

        if let Some(id) = &self.id {
            return only("id", id);
        }
        if let Some(name) = self.name.as_ref().and_then(Pattern::exact) {
            return only("name", name);
        }
        for (field, selector) in selectors {
            if let Some((key, values)) = selector.and_then(Selector::required_label) {
                return Some(values.iter().map(|value| pair_facet(of, field, key, value)).collect());
            }
        }
        if let Some(namespace) = self.namespace.as_ref().and_then(Pattern::exact) {
            return only("namespace", namespace);
        }
        if let Some(Pattern::Prefix(prefix)) = &self.name
            && let Some(longest_stem) = stems(prefix).last()
        {
            return only("stem", longest_stem);
        }
        if let Some(agent) = &self.agent {
            return only("agent", agent);
        }
        for (field, selector) in selectors {
            if let Some(key) = selector.and_then(Selector::required_key) {
                return only(field, key);
            }
        }
        if !self.types.is_empty() {
            return Some(self.types.iter().map(|subtype| facet(of, "subtype", subtype)).collect());
        }
        None
    }
}

/// Facets such that every item of one type in the Scope has at least one. `None` if any item might be in it.
fn scope_facets(scope: &Scope, of: ResourceType) -> Option<Vec<String>> {
    let mut facets = Vec::new();
    for target in scope.platform(of) {
        facets.extend(target.facets(of)?);
    }
    Some(facets)
}

impl Policy {
    /// Facets such that every item of the type that the principal may read has at least one of them. `None` if they
    /// might read any item.
    ///
    /// Denies and locks are not looked at, so each item that is found must still be decided.
    pub fn readable_facets(&self, principal: &Principal, of: ResourceType, now: Timestamp) -> Option<BTreeSet<String>> {
        let read = self.catalogue.resolve("read", Some(of)).ok()?;
        let actor = self.directory.actor(principal);

        let mut facets: BTreeSet<String> = BTreeSet::new();
        let mut might_read_any = false;
        self.each_binding(&[ROOT], Effect::Allow, &actor, now, |terms| {
            for rule in terms.role.rules.iter().filter(|rule| rule.allows.contains(read)) {
                // An item must be in every Scope, so any one will do. The binding's constraint comes last, and is
                // usually the narrower.
                match terms.scopes(rule).filter_map(|scope| scope_facets(scope, of)).last() {
                    Some(of_rule) => facets.extend(of_rule),
                    None => might_read_any = true,
                }
            }
        });

        if might_read_any { None } else { Some(facets) }
    }
}
