//! The objects that a policy is made of, as their authors write them.

mod access;
mod action;
mod automation;
mod identity;
mod place;
mod playbook;

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

pub use access::*;
pub use action::*;
pub use automation::*;
pub use identity::*;
pub use place::*;
pub use playbook::*;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::{
    Invalid, Item, Problem,
    catalogue::ResourceType,
    syntax::{AutomationKind, BUILTIN_NAMESPACE, Labels, Name, Principal, Reference, ScopePath, written_as_text},
};

pub const API_GROUP: &str = "keelward.dev";
pub const API_VERSION: &str = "keelward.dev/v1";
pub(crate) const API_VERSIONS: [&str; 2] = [API_VERSION, "mission-control.flanksource.com/v1"];

pub type Objects = BTreeMap<Key, Arc<Object>>;

/// What serde cannot check about a spec by its shape.
pub(crate) trait Check {
    fn check(&self, _name: &Name, _problems: &mut Vec<Problem>) {}
}

macro_rules! kinds {
    ($($kind:ident($spec:ident), $plural:literal, namespaced: $namespaced:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray, strum::IntoStaticStr, strum::Display)]
        pub enum Kind { $($kind),+ }

        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Spec { $($kind(Box<$spec>)),+ }

        impl Kind {
            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural),+ }
            }

            pub fn is_namespaced(self) -> bool {
                match self { $(Self::$kind => $namespaced),+ }
            }

            pub fn resource_type(self) -> ResourceType {
                match self { $(Self::$kind => ResourceType::$kind),+ }
            }

            pub fn spec_schema(self, generator: &mut SchemaGenerator) -> Schema {
                match self { $(Self::$kind => generator.subschema_for::<$spec>()),+ }
            }

            pub(crate) fn decode(self, spec: &Value) -> Result<Spec, serde_path_to_error::Error<serde_json::Error>> {
                match self { $(Self::$kind => serde_path_to_error::deserialize(spec).map(Spec::$kind)),+ }
            }
        }

        impl Check for Spec {
            fn check(&self, name: &Name, problems: &mut Vec<Problem>) {
                if let Self::Canary(spec) | Self::Topology(spec) = self && spec.kubernetes.is_some() {
                    problems.push(Invalid::new("only a Scraper reads a cluster").at("spec.kubernetes"));
                }
                match self { $(Self::$kind(spec) => spec.check(name, problems)),+ }
            }
        }
    };
}

kinds! {
    Action(ActionSpec), "actions", namespaced: false;
    IdentityProvider(IdentityProviderSpec), "identityproviders", namespaced: false;
    ServicePrincipal(ServicePrincipalSpec), "serviceprincipals", namespaced: false;
    Team(TeamSpec), "teams", namespaced: false;
    Boundary(BoundarySpec), "boundaries", namespaced: false;
    ResourceGroup(ResourceGroupSpec), "resourcegroups", namespaced: false;
    Scope(ScopeSpec), "scopes", namespaced: true;
    Role(RoleSpec), "roles", namespaced: true;
    RoleBinding(RoleBindingSpec), "rolebindings", namespaced: true;
    AccessPolicy(AccessPolicySpec), "accesspolicies", namespaced: true;
    Connection(ConnectionSpec), "connections", namespaced: true;
    Playbook(PlaybookSpec), "playbooks", namespaced: true;
    Notification(NotificationSpec), "notifications", namespaced: true;
    View(ViewSpec), "views", namespaced: true;
    Scraper(CollectorSpec), "scrapers", namespaced: true;
    Canary(CollectorSpec), "canaries", namespaced: true;
    Topology(CollectorSpec), "topologies", namespaced: true;
    Plugin(PluginSpec), "plugins", namespaced: true;
}

written_as_text!(Kind, Key);

impl Kind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn holds_credentials(self) -> bool {
        matches!(self, Self::IdentityProvider | Self::Connection)
    }
}

/// Singular or plural in any case, as kubectl takes it.
impl FromStr for Kind {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let named = |kind: &&Self| [(*kind).into(), kind.plural()].iter().any(|name| text.eq_ignore_ascii_case(name));
        Self::ALL.iter().find(named).copied().ok_or_else(|| {
            let names = Self::ALL.iter().map(<&str>::from);
            Invalid::new(format!("unknown kind {text:?}"))
                .hint(format!("the kinds are {}", itertools::join(names.clone(), ", ")))
                .suggesting(text, names)
        })
    }
}

/// What names an object. Written `Kind name` or `Kind namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl Key {
    /// The namespace defaults to `default`, and is dropped for a kind that has none.
    pub fn new(kind: Kind, namespace: Option<Name>, name: Name) -> Self {
        let namespace = kind.is_namespaced().then(|| namespace.unwrap_or_else(|| Name::known("default")));
        Self { kind, namespace, name }
    }

    /// A bound for a range, and no object's key.
    pub fn before_all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: Name::known("") }
    }

    /// The object of `kind` that this one means by `reference`.
    pub fn resolve(&self, kind: Kind, reference: &Reference) -> Self {
        Self::new(kind, reference.namespace.clone().or_else(|| self.namespace.clone()), reference.name.clone())
    }

    pub fn reference(&self) -> Reference {
        Reference { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Whether a list of a kind, in one namespace or in all, holds it.
    pub fn is_among(&self, kind: Kind, namespace: Option<&Name>) -> bool {
        self.kind == kind && (namespace.is_none() || self.namespace.is_none() || self.namespace.as_ref() == namespace)
    }

    pub fn is_builtin(&self) -> bool {
        self.namespace.as_deref() == Some(BUILTIN_NAMESPACE)
    }

    /// The principal that the object defines, if it defines one.
    pub fn principal(&self) -> Option<Principal> {
        let prefix = match self.kind {
            Kind::ServicePrincipal => "service".into(),
            other => other.resource_type().name().parse::<AutomationKind>().ok()?.to_string(),
        };
        format!("{prefix}:{}", self.reference()).parse().ok()
    }

    /// The object as a resource, when only its name is known.
    pub fn as_item(&self) -> Item {
        let namespace = self.namespace.as_ref().map(Name::to_string);
        Item { namespace, ..Item::named(self.kind.resource_type(), &self.name) }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.reference())
    }
}

impl FromStr for Key {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (kind, reference) =
            text.split_once(' ').ok_or_else(|| Invalid::new(format!("{text:?} names no object")))?;
        let Reference { namespace, name } = reference.parse()?;
        Ok(Self::new(kind.parse()?, namespace, name))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metadata {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Name>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub key: Key,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: Spec,
}

// No spec holds a NaN. With `Eq`, two `Arc`s of one object compare equal without being read.
impl Eq for Object {}

impl Object {
    pub fn new(key: Key, spec: Spec) -> Self {
        Self { key, labels: Labels::new(), annotations: Labels::new(), spec }
    }

    /// The `scope` of a RoleBinding or AccessPolicy.
    pub fn path(&self) -> Option<&ScopePath> {
        match &self.spec {
            Spec::RoleBinding(binding) => Some(&binding.scope),
            Spec::AccessPolicy(policy) => Some(&policy.scope),
            _ => None,
        }
    }

    pub(crate) fn constraint(&self) -> Option<&Constraint> {
        match &self.spec {
            Spec::RoleBinding(binding) => binding.constraint.as_deref(),
            Spec::AccessPolicy(policy) => policy.constraint.as_deref(),
            _ => None,
        }
    }

    /// The object as the resource of a platform action.
    pub fn as_item(&self) -> Item {
        Item { labels: self.labels.clone(), scope: self.path().cloned(), ..self.key.as_item() }
    }

    pub fn to_json(&self) -> Value {
        let metadata = Metadata {
            name: self.key.name.clone(),
            namespace: self.key.namespace.clone(),
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
        };
        json!({"apiVersion": API_VERSION, "kind": self.key.kind, "metadata": metadata, "spec": self.spec})
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::load::decode(Value::deserialize(deserializer)?)
            .map_err(|problems| serde::de::Error::custom(itertools::join(problems, "; ")))
    }
}

/// A JSON Schema that accepts any one object, for editors.
pub fn json_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let metadata = generator.subschema_for::<Metadata>();
    let by_kind: Vec<_> = Kind::ALL
        .iter()
        .map(|kind| {
            json!({
                "if": {"properties": {"kind": {"const": kind}}},
                "then": {"properties": {"spec": kind.spec_schema(&mut generator)}},
            })
        })
        .collect();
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

/// Declares a part of a spec: camel case, no unknown fields, and nothing written for what is absent.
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
use spec;

/// Reports a list that must not be left out.
fn require<T>(list: &[T], field: &str, problems: &mut Vec<Problem>) {
    if list.is_empty() {
        let name = field.rsplit('.').next().unwrap_or(field);
        problems.push(Invalid::new(format!("missing field {name:?}")).at(field));
    }
}
