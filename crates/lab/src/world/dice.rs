//! The seeded source of random choices.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, Value};

/// Makes random choices, policies and questions. The same seed and the same calls give the same results.
pub struct Dice(StdRng);

/// A field that a random JSON object may have.
pub(super) struct Field {
    percent: u32,
    key: &'static str,
    value: Value,
}

/// A field that is kept this many times in a hundred.
pub(super) fn field(percent: u32, key: &'static str, value: impl Into<Value>) -> Field {
    Field { percent, key, value: value.into() }
}

impl Dice {
    /// Begins the sequence of choices that belongs to this seed.
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// The generator itself, for choices that have no method here, such as a shuffle.
    pub fn rng(&mut self) -> &mut StdRng {
        &mut self.0
    }

    /// Is true this many times in a hundred.
    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    /// One of the options, each as likely as the others. It panics if there are none.
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).expect("something to pick").clone()
    }

    /// At least one of the options and at most `most`, without repeats.
    pub(super) fn pick_several<T: Clone>(&mut self, options: &[T], most: usize) -> Vec<T> {
        let count = self.0.random_range(1..=most);
        options.sample(&mut self.0, count).cloned().collect()
    }

    /// A JSON object that keeps each field by its chance, and has at least one.
    pub(super) fn keep_some(&mut self, fields: &[Field]) -> Value {
        let mut kept = Map::new();
        while kept.is_empty() {
            for field in fields {
                if self.chance(field.percent) {
                    kept.insert(field.key.to_owned(), field.value.clone());
                }
            }
        }
        Value::Object(kept)
    }
}
