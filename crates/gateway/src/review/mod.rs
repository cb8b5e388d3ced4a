//! `kubectl auth can-i`, answered as the real request would be. The cluster alone would answer for direct sign-in.

mod access;
mod endpoints;
mod messages;
mod question;
mod rehearsal;
mod rules;

pub(crate) use endpoints::answer;
pub(crate) use messages::access_review_spec;
pub(crate) use question::target_of;
