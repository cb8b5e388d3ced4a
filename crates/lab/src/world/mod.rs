//! Seeded random policies and questions. The vocabulary is tiny, so that rules collide often.
//!
//! What a seed gives depends on the order in which values are drawn. Adding, removing or moving a draw changes every
//! policy and question after it.

mod dice;
mod documents;
mod policies;
mod questions;
mod vocabulary;

pub use dice::Dice;
pub use documents::{object, short};
pub use vocabulary::{KUBERNETES_ACTIONS, NAMES, NAMESPACES, PRINCIPALS, namespace_labels};
