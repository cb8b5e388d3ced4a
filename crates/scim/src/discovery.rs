//! The documents that tell a provider what is supported. The schemas list only the attributes that are kept.

use serde_json::{Value, json};

use crate::{
    Error, Result,
    query::MAX_COUNT,
    resource::{GROUP_SCHEMA, USER_SCHEMA, list_response},
};

/// Answers a GET of `/ServiceProviderConfig`, `/ResourceTypes[/<ID>]` or `/Schemas[/<URN>]`.
///
/// `path` holds the decoded segments after `base_url`. The answer is `None` if the path is none of those, and an error
/// if there is no document with that ID.
pub fn discovery(base_url: &str, path: &[&str]) -> Option<Result<Value>> {
    match *path {
        ["ServiceProviderConfig"] => Some(Ok(service_provider_config(base_url))),
        ["ResourceTypes"] => Some(Ok(list_all(resource_types(base_url)))),
        ["ResourceTypes", id] => Some(find(resource_types(base_url), id)),
        ["Schemas"] => Some(Ok(list_all(schemas(base_url)))),
        ["Schemas", id] => Some(find(schemas(base_url), id)),
        _ => None,
    }
}

fn list_all(documents: Vec<Value>) -> Value {
    let total = documents.len();
    list_response(documents, total, 1)
}

fn find(documents: Vec<Value>, id: &str) -> Result<Value> {
    let found = documents.into_iter().find(|document| document["id"].as_str() == Some(id));
    found.ok_or_else(|| Error::not_found(format!("nothing has the ID `{id:.100}`")))
}

fn service_provider_config(base_url: &str) -> Value {
    json!({
        "schemas": ["urn:ietf:params:scim:schemas:core:2.0:ServiceProviderConfig"],
        "patch": { "supported": true },
        "filter": { "supported": true, "maxResults": MAX_COUNT },
        "bulk": { "supported": false, "maxOperations": 0, "maxPayloadSize": 0 },
        "sort": { "supported": false },
        "etag": { "supported": false },
        "changePassword": { "supported": false },
        "authenticationSchemes": [{
            "type": "oauthbearertoken",
            "name": "Bearer token",
            "description": "A token in the Authorization header.",
            "primary": true,
        }],
        "meta": { "resourceType": "ServiceProviderConfig", "location": format!("{base_url}/ServiceProviderConfig") },
    })
}

fn resource_types(base_url: &str) -> Vec<Value> {
    let resource_type = |name: &str, schema: &str| {
        json!({
            "schemas": ["urn:ietf:params:scim:schemas:core:2.0:ResourceType"],
            "id": name,
            "name": name,
            "endpoint": format!("/{name}s"),
            "schema": schema,
            "meta": { "resourceType": "ResourceType", "location": format!("{base_url}/ResourceTypes/{name}") },
        })
    };
    vec![resource_type("User", USER_SCHEMA), resource_type("Group", GROUP_SCHEMA)]
}

fn schemas(base_url: &str) -> Vec<Value> {
    let schema = |id: &str, name: &str, attributes: Vec<Value>| {
        json!({
            "schemas": ["urn:ietf:params:scim:schemas:core:2.0:Schema"],
            "id": id,
            "name": name,
            "attributes": attributes,
            "meta": { "resourceType": "Schema", "location": format!("{base_url}/Schemas/{id}") },
        })
    };
    vec![schema(USER_SCHEMA, "User", user_attributes()), schema(GROUP_SCHEMA, "Group", group_attributes())]
}

fn user_attributes() -> Vec<Value> {
    let name = [
        string("formatted", "The whole name, written out."),
        string("givenName", "The given name."),
        string("middleName", "The middle name."),
        string("familyName", "The family name."),
    ];
    let email = [
        string("value", "The address."),
        attribute("type", "What the address is for.", json!({ "canonicalValues": ["work", "home", "other"] })),
        attribute("primary", "Whether this is the main address.", json!({ "type": "boolean" })),
    ];
    let group = [
        attribute("value", "The group's ID.", json!({ "mutability": "readOnly", "caseExact": true })),
        attribute("display", "The group's name.", json!({ "mutability": "readOnly" })),
        reference("Group", "readOnly"),
    ];
    vec![
        attribute("userName", "The name to sign in with.", json!({ "required": true, "uniqueness": "server" })),
        string("displayName", "The name to show to people."),
        attribute("name", "The parts of the person's name.", json!({ "type": "complex", "subAttributes": name })),
        attribute("active", "Whether the user may have access.", json!({ "type": "boolean" })),
        list("emails", "The user's e-mail addresses.", "readWrite", &email),
        list("groups", "The groups that the user is in.", "readOnly", &group),
    ]
}

fn group_attributes() -> Vec<Value> {
    let member = [
        attribute("value", "The user's ID.", json!({ "mutability": "immutable", "caseExact": true })),
        reference("User", "immutable"),
    ];
    vec![
        attribute("displayName", "The group's name.", json!({ "required": true, "uniqueness": "server" })),
        list("members", "The users in the group.", "readWrite", &member),
    ]
}

fn list(name: &str, description: &str, mutability: &str, parts: &[Value]) -> Value {
    let traits = json!({ "type": "complex", "multiValued": true, "mutability": mutability, "subAttributes": parts });
    attribute(name, description, traits)
}

fn reference(target: &str, mutability: &str) -> Value {
    let traits = json!({ "type": "reference", "referenceTypes": [target], "mutability": mutability });
    attribute("$ref", "The URL of the resource.", traits)
}

/// The definition of an attribute that differs from a [`string`] in these traits.
fn attribute(name: &str, description: &str, traits: Value) -> Value {
    let mut definition = string(name, description);
    if let Value::Object(traits) = traits {
        for (key, value) in traits {
            definition[key.as_str()] = value;
        }
    }
    definition
}

/// The definition of one optional string that the provider may change.
fn string(name: &str, description: &str) -> Value {
    json!({
        "name": name,
        "description": description,
        "type": "string",
        "multiValued": false,
        "required": false,
        "caseExact": false,
        "mutability": "readWrite",
        "returned": "default",
        "uniqueness": "none",
    })
}
