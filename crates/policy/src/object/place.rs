//! Where a binding holds: the hierarchy, and Scopes.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use strum::VariantArray;

use super::{Check, require, spec};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Name, Pattern, Selector, is_namespace_byte},
};

spec! {
    /// The top level of the hierarchy: `/<boundary>`.
    pub struct BoundarySpec {
        pub description: Option<String>,
    }

    /// A set of namespaces: `/<boundary>/<group>`. All given fields must match.
    pub struct ResourceGroupSpec {
        pub description: Option<String>,
        pub boundary: Name,
        /// Any of these patterns. Omitted means any cluster.
        pub clusters: Vec<Pattern>,
        pub cluster_selector: Option<Selector>,
        /// Any of these patterns. `kube-system` and `keelward-system` must be named exactly.
        pub namespaces: Vec<Pattern>,
        pub namespace_selector: Option<Selector>,
    }

    /// A set of resources: those that any target matches.
    pub struct ScopeSpec {
        pub description: Option<String>,
        pub display_name: Option<String>,
        pub icon: Option<String>,
        pub targets: Vec<Target>,
    }

    #[derive(Default)]
    pub struct KubernetesTarget {
        pub cluster: Option<Pattern>,
        pub cluster_selector: Option<Selector>,
        pub namespace: Option<Pattern>,
        pub namespace_selector: Option<Selector>,
        pub name: Option<Pattern>,
    }

    #[derive(Default)]
    pub struct PlatformTarget {
        pub name: Option<Pattern>,
        pub namespace: Option<Pattern>,
        pub id: Option<String>,
        pub agent: Option<String>,
        /// Any of these.
        pub types: Vec<String>,
        pub tag_selector: Option<Selector>,
        pub label_selector: Option<Selector>,
    }
}

/// Written as a map with one key, the type.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Kubernetes(KubernetesTarget),
    Platform(ResourceType, PlatformTarget),
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Kubernetes(target) => serializer.collect_map([("kubernetes", target)]),
            Self::Platform(of, target) => serializer.collect_map([(of, target)]),
        }
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneKey;

        impl<'de> Visitor<'de> for OneKey {
            type Value = Target;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a map with one type key, such as `kubernetes`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Target, A::Error> {
                let target = match map.next_key::<String>()?.as_deref() {
                    None => return Err(Error::invalid_length(0, &self)),
                    Some("kubernetes") => Target::Kubernetes(map.next_value()?),
                    Some(other) => Target::Platform(other.parse().map_err(Error::custom)?, map.next_value()?),
                };
                match map.next_key::<IgnoredAny>()? {
                    None => Ok(target),
                    Some(_) => Err(Error::custom(
                        Invalid::new("a target has one type key").hint("start each type with its own \"- \""),
                    )),
                }
            }
        }

        deserializer.deserialize_map(OneKey)
    }
}

impl JsonSchema for Target {
    fn schema_name() -> Cow<'static, str> {
        "Target".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let platform = generator.subschema_for::<PlatformTarget>();
        let mut types: BTreeMap<_, _> = ResourceType::VARIANTS.iter().map(|of| (of.name(), platform.clone())).collect();
        types.insert("kubernetes", generator.subschema_for::<KubernetesTarget>());
        json_schema!({"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false, "properties": types})
    }
}

/// Kubernetes namespaces are in lower case, so a pattern with capitals would select nothing, silently.
fn check_namespace(pattern: &Pattern, field: String, problems: &mut Vec<Problem>) {
    let text = pattern.to_string();
    if !text.bytes().all(|b| is_namespace_byte(b) || b == b'*') {
        let invalid = Invalid::new(format!("{text:?} can match no Kubernetes namespace"));
        problems.push(invalid.hint("namespaces have only lower-case letters, digits and '-'").at(field));
    }
}

impl Check for BoundarySpec {}

impl Check for ResourceGroupSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            let invalid = Invalid::new("a ResourceGroup needs `namespaces` or `namespaceSelector`");
            problems.push(invalid.hint("for every namespace, write namespaces: [\"*\"]").at("spec"));
        }
        for (index, pattern) in self.namespaces.iter().enumerate() {
            check_namespace(pattern, format!("spec.namespaces[{index}]"), problems);
        }
    }
}

impl Check for ScopeSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        require(&self.targets, "spec.targets", problems);
        for (index, target) in self.targets.iter().enumerate() {
            if let Target::Kubernetes(KubernetesTarget { namespace: Some(pattern), .. }) = target {
                check_namespace(pattern, format!("spec.targets[{index}].kubernetes.namespace"), problems);
            }
        }
    }
}
