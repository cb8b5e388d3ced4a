//! The parts that every resource, and every list of resources, has in a response.

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const USER_SCHEMA: &str = "urn:ietf:params:scim:schemas:core:2.0:User";
pub(crate) const GROUP_SCHEMA: &str = "urn:ietf:params:scim:schemas:core:2.0:Group";

/// What the server knows about a resource, as opposed to what the provider said about it.
#[derive(Debug, Clone, Copy)]
pub struct Meta<'a> {
    /// Where SCIM is served, with no slash at the end, such as `https://keelward.example/scim/v2`.
    pub base_url: &'a str,
    /// The ID that the server gave the resource. It is put into URLs as it is.
    pub id: &'a str,
    /// When the resource was created.
    pub created: Timestamp,
    /// When the resource was last changed.
    pub last_modified: Timestamp,
}

impl Meta<'_> {
    /// A `User` or a `Group` that has only the attributes which are common to both.
    pub(crate) fn new_resource(&self, resource_type: &str, schema: &str, external_id: Option<&str>) -> Value {
        let mut resource = json!({
            "schemas": [schema],
            "id": self.id,
            "meta": {
                "resourceType": resource_type,
                "created": format!("{:.3}", self.created),
                "lastModified": format!("{:.3}", self.last_modified),
                "location": self.location_of(resource_type, self.id),
            },
        });
        if let Some(external_id) = external_id {
            resource["externalId"] = json!(external_id);
        }
        resource
    }

    /// The URL of the `User` or the `Group` with this ID.
    pub(crate) fn location_of(&self, resource_type: &str, id: &str) -> String {
        format!("{}/{resource_type}s/{id}", self.base_url)
    }
}

/// One page out of `total` resources. The first resource of all has the index 1.
pub(crate) fn list_response(page: Vec<Value>, total: usize, start_index: usize) -> Value {
    let mut response = json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
        "totalResults": total,
        "startIndex": start_index,
        "itemsPerPage": page.len(),
    });
    response["Resources"] = Value::Array(page);
    response
}
