//! Sets of actions, one bit each.

use std::ops::{BitAnd, BitOrAssign, Sub, SubAssign};

use fixedbitset::FixedBitSet;

use super::ActionId;

/// A set of the actions of one catalogue.
///
/// `|=` and `sum` give the union of sets, `&` their intersection, and `-` their difference.
#[derive(Debug, Clone, Default)]
pub struct ActionSet(FixedBitSet);

impl ActionSet {
    /// Whether the action is in the set.
    pub fn contains(&self, action: ActionId) -> bool {
        self.0.contains(action.0 as usize)
    }

    /// Whether the set has no actions.
    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    /// The number of actions in the set.
    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    /// Whether some action is in both sets.
    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    /// The actions in the set, in the catalogue's order.
    pub fn iter(&self) -> impl Iterator<Item = ActionId> {
        self.0.ones().map(|index| ActionId(index as u32))
    }

    /// A new set of those actions for which `keep` is true.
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
        for block in self.0.as_slice() {
            if *block != 0 {
                block.hash(state);
            }
        }
    }
}

impl FromIterator<ActionId> for ActionSet {
    fn from_iter<I: IntoIterator<Item = ActionId>>(actions: I) -> Self {
        let mut bits = FixedBitSet::new();
        for action in actions {
            bits.grow_and_insert(action.0 as usize);
        }
        Self(bits)
    }
}

impl<T: std::borrow::Borrow<ActionSet>> std::iter::Sum<T> for ActionSet {
    fn sum<I: Iterator<Item = T>>(sets: I) -> Self {
        let mut all = Self::default();
        for set in sets {
            all |= set.borrow();
        }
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
