//! The small languages inside a policy. Each type here can only hold a valid value.

mod name;
mod pattern;
mod principal;
mod selector;

pub use name::{BUILTIN_NAMESPACE, Duration, Name, Reference, ScopePath};
pub use pattern::Pattern;
pub use principal::{AutomationKind, People, Principal, PrincipalKind, provider_name};
pub use selector::{Labels, NAMESPACE_NAME_LABEL, Selector, check_label};

pub(crate) fn is_namespace_byte(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-'
}

/// Gives a type with `FromStr` and `Display` its written form: a string.
macro_rules! written_as_text {
    ($($type:ident),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "minLength": 1})
            }
        }
    )+};
}
pub(crate) use written_as_text;
