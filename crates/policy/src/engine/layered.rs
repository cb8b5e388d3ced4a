//! A list in two parts, so that the facts can change without the written policy being copied.

use std::{iter::Chain, ops::Index, slice, sync::Arc};

/// What the written objects compile to, followed by what the grants do. Positions run through both.
#[derive(Debug)]
pub(crate) struct Layered<T> {
    /// Shared by every policy that was amended from the same objects.
    written: Arc<[T]>,
    granted: Vec<T>,
}

impl<T> Layered<T> {
    pub fn new(written: Vec<T>) -> Self {
        Self { written: written.into(), granted: Vec::new() }
    }

    /// The same written part, followed by other grants.
    pub fn with_granted(&self, granted: Vec<T>) -> Self {
        Self { written: self.written.clone(), granted }
    }

    pub fn written(&self) -> &[T] {
        &self.written
    }

    pub fn granted(&self) -> &[T] {
        &self.granted
    }

    pub fn iter(&self) -> Chain<slice::Iter<'_, T>, slice::Iter<'_, T>> {
        self.written.iter().chain(&self.granted)
    }
}

impl<T> Index<usize> for Layered<T> {
    type Output = T;

    fn index(&self, position: usize) -> &T {
        match self.written.get(position) {
            Some(item) => item,
            None => &self.granted[position - self.written.len()],
        }
    }
}

impl<'a, T> IntoIterator for &'a Layered<T> {
    type Item = &'a T;
    type IntoIter = Chain<slice::Iter<'a, T>, slice::Iter<'a, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
