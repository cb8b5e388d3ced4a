//! One table of the ledger, which revisions share until one of them changes it.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use itertools::{EitherOrBoth, Itertools};

/// A map that is copied only when it is changed, so a revision costs nothing for the tables that it leaves alone.
#[derive(Debug, Clone)]
pub struct Table<K, V>(Arc<BTreeMap<K, V>>);

impl<K: Ord, V: PartialEq> Table<K, V> {
    /// The entries of `next` that are new or changed, and with `None` those that are gone.
    pub(crate) fn changes_in<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = (&'a K, Option<&'a V>)> {
        let is_shared = Arc::ptr_eq(&self.0, &next.0);
        let pairs = self.iter().merge_join_by(next.iter(), |(a, _), (b, _)| a.cmp(b));
        pairs.take_while(move |_| !is_shared).filter_map(|pair| match pair {
            EitherOrBoth::Both((_, old), (_, new)) if old == new => None,
            EitherOrBoth::Both(_, (key, new)) | EitherOrBoth::Right((key, new)) => Some((key, Some(new))),
            EitherOrBoth::Left((key, _)) => Some((key, None)),
        })
    }

    /// The keys whose entries differ in `next`.
    pub(crate) fn keys_changed_in<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = &'a K> {
        self.changes_in(next).map(|(key, _)| key)
    }
}

impl<K: Ord, V: PartialEq> PartialEq for Table<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.changes_in(other).next().is_none()
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K, V> From<BTreeMap<K, V>> for Table<K, V> {
    fn from(entries: BTreeMap<K, V>) -> Self {
        Self(Arc::new(entries))
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Clone, V: Clone> DerefMut for Table<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        Arc::make_mut(&mut self.0)
    }
}

impl<'a, K, V> IntoIterator for &'a Table<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = std::collections::btree_map::Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
