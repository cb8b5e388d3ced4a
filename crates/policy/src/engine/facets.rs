//! Narrowing a search of the catalogue before the engine looks at each item.
//!
//! A facet is one exact fact about an item, such as a tag, under which a store can file it. Facets only say where
//! to look: every item found is still decided.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Policy, hierarchy::ROOT, site::Scope};
use crate::{
    Item,
    catalogue::ResourceType,
    object::PlatformTarget,
    syntax::{Pattern, Principal, Selector},
};

/// The beginnings of a name that it is filed under, shortest first: three letters, and up to each separator.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.char_indices().filter(|(at, c)| *at == 2 || c.is_ascii_punctuation());
    ends.map(|(at, c)| &name[..at + c.len_utf8()]).take(6)
}

fn facet(of: ResourceType, field: &str, value: &str) -> String {
    format!("{of} {field} {value}")
}

impl ResourceType {
    /// The facet that every item of the type has.
    pub fn facet(self) -> String {
        self.name().into()
    }
}

impl Item {
    pub fn facets(&self) -> BTreeSet<String> {
        let fields = [
            ("id", &self.id),
            ("name", &self.name),
            ("namespace", &self.namespace),
            ("agent", &self.agent),
            ("subtype", &self.subtype),
        ];
        let fields = fields.into_iter().filter_map(|(field, value)| Some(facet(self.of, field, value.as_ref()?)));
        let stems = self.name.iter().flat_map(|name| stems(name)).map(|stem| facet(self.of, "stem", stem));
        let pairs = [("tag", &self.tags), ("label", &self.labels)].into_iter();
        let pairs = pairs.flat_map(|(field, pairs)| {
            pairs.iter().flat_map(move |(key, value)| {
                [facet(self.of, field, key), facet(self.of, field, &format!("{key}={value}"))]
            })
        });
        fields.chain(stems).chain(pairs).chain([self.of.facet()]).collect()
    }
}

impl PlatformTarget {
    /// Facets of which every match has one, likeliest to be rare first. `None` if any item might match.
    pub fn facets(&self, of: ResourceType) -> Option<Vec<String>> {
        let one = |field, value: Option<&str>| Some(vec![facet(of, field, value?)]);
        let labelled = |field, selector: &Option<Selector>| {
            let (key, values) = selector.as_ref()?.required_label()?;
            Some(values.iter().map(|value| facet(of, field, &format!("{key}={value}"))).collect())
        };
        let stem = match &self.name {
            Some(Pattern::Prefix(prefix)) => stems(prefix).last(),
            _ => None,
        };
        one("id", self.id.as_deref())
            .or_else(|| one("name", self.name.as_ref().and_then(Pattern::exact)))
            .or_else(|| labelled("tag", &self.tag_selector))
            .or_else(|| labelled("label", &self.label_selector))
            .or_else(|| one("namespace", self.namespace.as_ref().and_then(Pattern::exact)))
            .or_else(|| one("stem", stem))
            .or_else(|| one("agent", self.agent.as_deref()))
            .or_else(|| one("tag", self.tag_selector.as_ref().and_then(Selector::required_key)))
            .or_else(|| one("label", self.label_selector.as_ref().and_then(Selector::required_key)))
            .or_else(|| {
                (!self.types.is_empty())
                    .then(|| self.types.iter().map(|subtype| facet(of, "subtype", subtype)).collect())
            })
    }
}

impl Policy {
    /// Facets of which every item that the principal may read has one. `None` if they might read any.
    pub fn readable_facets(&self, principal: &Principal, of: ResourceType, now: Timestamp) -> Option<BTreeSet<String>> {
        let read = self.catalogue.resolve("read", Some(of)).ok()?;
        let of_scope = |scope: &Scope| scope.platform(of).map(|target| target.facets(of)).collect::<Option<Vec<_>>>();
        let mut each_rule = Vec::new();
        self.each_binding(&[ROOT], false, &self.directory.actor(principal), now, |terms| {
            let reading = terms.role.rules.iter().filter(|rule| rule.actions(false).contains(read));
            // An item must be in every Scope, so any one will do. A binding's constraint is usually the narrower.
            each_rule.extend(reading.map(|rule| terms.scopes(rule).filter_map(of_scope).last()));
        });
        Some(each_rule.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().flatten().collect())
    }
}
