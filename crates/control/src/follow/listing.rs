//! The policy objects that the cluster has, as its watches report them.

use std::collections::BTreeMap;

use keelward_policy::{
    object::{Key, Kind},
    syntax::Name,
};
use kube::{core::DynamicObject, runtime::watcher::Event};

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Watch {
    /// The kind of its objects.
    pub kind: Kind,
    /// Their Kubernetes namespace.
    pub namespace: Name,
}

/// One object of the cluster. It has not been checked.
pub(super) struct Found<'a> {
    /// Its key in the policy. If its kind has no namespaces there, two objects of the cluster can have the same key.
    pub key: Key,
    /// Its Kubernetes namespace.
    pub namespace: &'a Name,
    /// The object as the cluster has it.
    pub object: &'a DynamicObject,
}

/// What every watch has reported so far.
pub(super) struct Listing {
    watches: BTreeMap<Watch, Reported>,
}

#[derive(Default)]
struct Reported {
    /// Whether the watch has finished its list.
    is_complete: bool,
    by_name: BTreeMap<String, DynamicObject>,
}

impl Listing {
    /// Expects a watch of every kind in each of the namespaces.
    pub fn new(namespaces: &[Name]) -> Self {
        let mut watches = BTreeMap::new();
        for &kind in Kind::ALL {
            for namespace in namespaces {
                watches.insert(Watch { kind, namespace: namespace.clone() }, Reported::default());
            }
        }
        Self { watches }
    }

    /// The watches that it expects.
    pub fn watches(&self) -> Vec<Watch> {
        self.watches.keys().cloned().collect()
    }

    /// Takes in what a watch reports.
    pub fn update(&mut self, watch: Watch, event: Event<DynamicObject>) {
        let reported = self.watches.entry(watch).or_default();
        match event {
            Event::Init => *reported = Reported::default(),
            Event::InitDone => reported.is_complete = true,
            Event::InitApply(object) | Event::Apply(object) => {
                reported.by_name.insert(name_of(&object), object);
            }
            Event::Delete(object) => {
                reported.by_name.remove(&name_of(&object));
            }
        }
    }

    /// Whether every watch has finished its list. Half a list would look like deletions.
    pub fn is_complete(&self) -> bool {
        self.watches.values().all(|reported| reported.is_complete)
    }

    /// Every object whose name a policy can have, by kind, namespace and name.
    pub fn objects(&self) -> Vec<Found<'_>> {
        let mut found = Vec::new();
        for (Watch { kind, namespace }, reported) in &self.watches {
            for (name, object) in &reported.by_name {
                if let Ok(name) = name.parse::<Name>() {
                    found.push(Found { key: Key::new(*kind, Some(namespace.clone()), name), namespace, object });
                }
            }
        }
        found
    }
}

fn name_of(object: &DynamicObject) -> String {
    object.metadata.name.clone().unwrap_or_default()
}
