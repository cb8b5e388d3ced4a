//! The JSON Schema of a policy object.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{API_VERSIONS, Kind, Metadata};

/// A JSON Schema that accepts any one object, for editors. It checks the shape alone: loading the object checks more.
pub fn json_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let metadata = generator.subschema_for::<Metadata>();

    let mut by_kind = Vec::new();
    for kind in Kind::ALL {
        let spec = kind.spec_schema(&mut generator);
        by_kind.push(json!({
            "if": {"properties": {"kind": {"const": kind}}},
            "then": {"properties": {"spec": spec}},
        }));
    }

    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Keelward policy object",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"enum": API_VERSIONS},
            "kind": {"enum": Kind::ALL},
            "metadata": metadata,
            "spec": {"type": "object"},
            "status": {"type": "object"},
        },
        "allOf": by_kind,
        "definitions": generator.take_definitions(true),
    })
}
