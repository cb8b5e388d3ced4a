//! What every type in a spec shares: how it is written, and how it appears in the JSON Schema.

use schemars::Schema;
use serde_json::Value;

/// Declares structs that are part of a spec.
///
/// Their fields are written in camel case, and an unknown field is an error. A field of type `Option`, `Vec` or `bool`
/// may be left out, and is not written when it is `None`, empty or false.
macro_rules! spec {
    ($($(#[$meta:meta])* pub struct $name:ident $body:tt)+) => {$(
        #[serde_with::apply(
            Option => #[serde(skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")],
        )]
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name $body
    )+};
}
pub(super) use spec;

/// Makes the schema of an enum of documented unit variants a plain `enum` of their names.
///
/// Left alone, schemars writes a `oneOf` with a `const` for each documented variant, whose validation errors are much
/// harder to read.
pub(super) fn plain_enum(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.remove("oneOf") else {
        return;
    };
    let names: Vec<Value> = variants.iter().filter_map(|variant| variant.get("const")).cloned().collect();
    schema.insert("type".to_owned(), Value::from("string"));
    schema.insert("enum".to_owned(), Value::Array(names));
}
