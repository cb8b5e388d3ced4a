//! Tests of the public API, with requests in the shapes that Okta and Microsoft Entra ID send.

mod discovery;
mod group;
mod query;
mod user;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Meta;

const BASE_URL: &str = "https://keelward.example/scim/v2";

fn meta(id: &str) -> Meta<'_> {
    let time: Timestamp = "2026-03-04T05:06:07Z".parse().unwrap();
    Meta { base_url: BASE_URL, id, created: time, last_modified: time }
}

fn body(value: Value) -> Vec<u8> {
    value.to_string().into_bytes()
}

/// The body of a PATCH with one operation, or with a list of them.
fn patch(operations: Value) -> Vec<u8> {
    let operations = if operations.is_array() { operations } else { json!([operations]) };
    body(json!({ "schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations }))
}
