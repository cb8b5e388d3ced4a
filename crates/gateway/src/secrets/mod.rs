//! Secrets for someone who may see their names and not their values.
//!
//! A client cannot tell a Secret whose values were taken out from a real one, and would print it, act on it or
//! store it back. So such a reader is served only the forms that make no claim to hold a value, and a read of whole
//! Secrets is refused.

mod answer;
mod form;
mod list;

pub(crate) use answer::mask;
pub(crate) use form::{ask_for_maskable_answer, form_asked_in};
