//! The Rust types for the schema's scalars. Each is serialized as the value that it wraps.

use std::fmt;

use jiff::Timestamp;
use keelward_policy::syntax::Labels;
use serde_json::Value;

use super::schema;
use crate::output::Cell;

/// An `Int` of 64 bits. cynic's own has 32, which the server's revisions and audit IDs may outgrow.
#[derive(Clone, Copy, cynic::Scalar)]
pub struct Int(pub i64);

/// An `Int` that counts something, and so is never negative.
#[derive(Clone, Copy, Default, cynic::Scalar)]
#[cynic(graphql_type = "Int")]
pub struct Count(pub usize);

/// A point in time, written as in RFC 3339.
#[derive(Clone, Copy, cynic::Scalar)]
pub struct DateTime(pub Timestamp);

/// `JSON` of any shape.
#[derive(cynic::Scalar)]
#[cynic(graphql_type = "JSON")]
pub struct Json(pub Value);

/// `JSON` that is an object of strings, as labels, tags and a playbook's parameters are.
#[derive(cynic::Scalar)]
#[cynic(graphql_type = "JSON")]
pub struct StringMap(pub Labels);

impl fmt::Display for Int {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

impl Cell for DateTime {
    fn cell(&self) -> String {
        self.0.cell()
    }
}

impl Cell for StringMap {
    fn cell(&self) -> String {
        self.0.cell()
    }
}
