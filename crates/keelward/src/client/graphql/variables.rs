//! The variables that operations of several topics share.
//!
//! For each struct, the derive also makes one whose name ends in `Fields`. An operation must import both.

use super::schema;

/// The variables of an operation that takes only an ID.
#[derive(cynic::QueryVariables)]
pub(super) struct ById<'a> {
    pub(super) id: &'a str,
}

/// The variables of an operation that takes only a name.
#[derive(cynic::QueryVariables)]
pub(super) struct ByName<'a> {
    pub(super) name: &'a str,
}

/// The variables of an operation that takes an ID, and the reason to record.
#[derive(cynic::QueryVariables)]
pub(super) struct ByIdWithReason<'a> {
    pub(super) id: &'a str,
    pub(super) reason: &'a str,
}
