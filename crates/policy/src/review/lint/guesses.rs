//! Guesses at what a name that leads nowhere was meant to be.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::Invalid;

/// Each guess compares one name with all that exist, so a guess for every name would cost the square of the policy.
const MOST_GUESSES: usize = 100;

/// The guesses of one pass over a policy, by the sort of thing and the name that was typed.
#[derive(Default)]
pub(super) struct Guesses(RefCell<HashMap<(&'static str, String), Option<String>>>);

impl Guesses {
    /// Adds the hint "did you mean ...?", if `guess` finds a name. It is asked once for each of the first few names.
    pub fn hint(
        &self,
        invalid: Invalid,
        sort: &'static str,
        typed: &str,
        guess: impl FnOnce() -> Option<String>,
    ) -> Invalid {
        let mut guesses = self.0.borrow_mut();
        let key = (sort, typed.to_owned());
        if guesses.len() >= MOST_GUESSES && !guesses.contains_key(&key) {
            return invalid;
        }
        match guesses.entry(key).or_insert_with(guess) {
            Some(name) => invalid.hint(format!("did you mean {name:?}?")),
            None => invalid,
        }
    }
}
