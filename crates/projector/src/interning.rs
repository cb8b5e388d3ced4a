//! One Role stands in many namespaces of many clusters, and is kept in memory once.

use std::{
    collections::BTreeSet,
    hash::Hash,
    sync::{Arc, LazyLock, Weak},
};

use keelward_policy::{catalogue::Permission, rbac::Cell};
use parking_lot::Mutex;
use weak_table::WeakHashSet;

/// The rules of every Role that is wanted or held anywhere.
pub(crate) static RULES: Interner<BTreeSet<Cell>> = Interner::new();
/// The ceiling of every cluster.
pub(crate) static CEILINGS: Interner<BTreeSet<Permission>> = Interner::new();

/// Knows the values that are in use, and keeps none of them alive.
pub(crate) struct Interner<T>(LazyLock<Mutex<WeakHashSet<Weak<T>>>>);

impl<T: Eq + Hash> Interner<T> {
    const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    /// The copy of this value that is in use already, or else the value itself.
    pub fn share(&self, value: Arc<T>) -> Arc<T> {
        let mut known = self.0.lock();
        if let Some(copy) = known.get(&*value) {
            return copy;
        }
        known.insert(value.clone());
        value
    }
}
