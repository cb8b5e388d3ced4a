//! Sets of actions, one bit each.

use std::ops::{BitAnd, BitOrAssign, Sub, SubAssign};

use fixedbitset::FixedBitSet;

use super::ActionId;

#[derive(Debug, Clone, Default)]
pub struct ActionSet(FixedBitSet);

impl ActionSet {
    pub fn contains(&self, action: ActionId) -> bool {
        self.0.contains(action.0 as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = ActionId> {
        self.0.ones().map(|index| ActionId(index as u32))
    }

    pub fn filter(&self, keep: impl Fn(ActionId) -> bool) -> Self {
        self.iter().filter(|action| keep(*action)).collect()
    }
}

// Bit sets of different lengths can hold the same members, so equality and hashing go by members.
impl PartialEq for ActionSet {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0) && other.0.is_subset(&self.0)
    }
}

impl Eq for ActionSet {}

impl std::hash::Hash for ActionSet {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_slice().iter().filter(|block| **block != 0).for_each(|block| block.hash(state));
    }
}

impl FromIterator<ActionId> for ActionSet {
    fn from_iter<I: IntoIterator<Item = ActionId>>(actions: I) -> Self {
        let mut bits = FixedBitSet::new();
        actions.into_iter().for_each(|action| bits.grow_and_insert(action.0 as usize));
        Self(bits)
    }
}

impl<T: std::borrow::Borrow<ActionSet>> std::iter::Sum<T> for ActionSet {
    fn sum<I: Iterator<Item = T>>(sets: I) -> Self {
        let mut all = Self::default();
        sets.for_each(|set| all |= set.borrow());
        all
    }
}

impl BitOrAssign<&Self> for ActionSet {
    fn bitor_assign(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }
}

impl SubAssign<&Self> for ActionSet {
    fn sub_assign(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }
}

impl Sub for &ActionSet {
    type Output = ActionSet;

    fn sub(self, other: Self) -> ActionSet {
        let mut rest = self.clone();
        rest -= other;
        rest
    }
}

impl BitAnd for &ActionSet {
    type Output = ActionSet;

    fn bitand(self, other: Self) -> ActionSet {
        ActionSet(&self.0 & &other.0)
    }
}
