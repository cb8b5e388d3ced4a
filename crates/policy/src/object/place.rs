//! Where a binding holds: the hierarchy, and Scopes.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use strum::VariantArray;

use super::{
    Check, Subjects,
    check::require,
    declare::{plain_enum, spec},
};
use crate::{
    Invalid, Problem,
    catalogue::ResourceType,
    syntax::{Name, Pattern, Selector, is_namespace_byte},
};

spec! {
    /// The top level of the hierarchy, at the path `/<boundary>`. It holds the ResourceGroups that name it.
    pub struct BoundarySpec {
        /// What the Boundary is for.
        pub description: Option<String>,
    }

    /// A set of Kubernetes namespaces, at the path `/<boundary>/<group>`. Every field that is given must match.
    pub struct ResourceGroupSpec {
        /// What the group is for.
        pub description: Option<String>,
        /// The name of the Boundary that the group is in.
        pub boundary: Name,
        /// The cluster's name must match one of these: an exact name, `*` or `prefix*`. The default is any cluster.
        pub clusters: Vec<Pattern>,
        /// A label selector that the cluster must match, such as `env=prod`.
        pub cluster_selector: Option<Selector>,
        /// The namespace's name must match one of these: an exact name, `*` or `prefix*`. Only their exact names put
        /// `kube-system` and `keelward-system` in a group.
        pub namespaces: Vec<Pattern>,
        /// A label selector that the namespace must match. A group needs this, `namespaces` or both.
        pub namespace_selector: Option<Selector>,
        /// Who may create, relabel and delete the group's namespaces. They hold the built-in Role `namespace-manager`
        /// there.
        pub namespace_managers: Option<Box<Subjects>>,
        /// The lowest Pod Security level that they may enforce in a namespace. The default is `restricted`.
        pub pod_security: Option<PodSecurity>,
    }

    /// Any set of resources, for what a path cannot say. Rules and bindings refer to it with `scopeRef`.
    pub struct ScopeSpec {
        /// What the Scope is for.
        pub description: Option<String>,
        /// A name for people to read. It has no effect on access.
        pub display_name: Option<String>,
        /// The name of an icon. It has no effect on access.
        pub icon: Option<String>,
        /// The Scope holds whatever matches one of these. Each has one key: `kubernetes`, or a type such as `playbook`.
        pub targets: Vec<Target>,
    }

    /// Selects objects in clusters. Every field that is given must match.
    #[derive(Default)]
    pub struct KubernetesTarget {
        /// The cluster's name: exact, `*` or `prefix*`.
        pub cluster: Option<Pattern>,
        /// A label selector that the cluster must match, such as `env=prod`.
        pub cluster_selector: Option<Selector>,
        /// The namespace's name: exact, `*` or `prefix*`. With it, the target matches no cluster-scoped object.
        pub namespace: Option<Pattern>,
        /// A label selector that the namespace must match. With it, the target matches no cluster-scoped object.
        pub namespace_selector: Option<Selector>,
        /// The object's name: exact, `*` or `prefix*`. A list or a create names no object, so only `*` allows those.
        pub name: Option<Pattern>,
    }

    /// Selects resources of one type that Keelward itself keeps. Every field that is given must match.
    #[derive(Default)]
    pub struct PlatformTarget {
        /// The resource's name: exact, `*` or `prefix*`.
        pub name: Option<Pattern>,
        /// The resource's namespace: exact, `*` or `prefix*`.
        pub namespace: Option<Pattern>,
        /// The exact `id` of a catalogue item.
        pub id: Option<String>,
        /// The exact `agent` of a catalogue item.
        pub agent: Option<String>,
        /// A catalogue item's `subtype` must be one of these, such as `Postgres`.
        pub types: Vec<String>,
        /// A selector that a catalogue item's tags must match, such as `env in (prod,dr)`.
        pub tag_selector: Option<Selector>,
        /// A selector that the resource's labels must match.
        pub label_selector: Option<Selector>,
    }
}

/// A level of Kubernetes' Pod Security Standards. A stricter one sorts higher.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(transform = plain_enum)]
pub enum PodSecurity {
    /// Admits any pod.
    Privileged,
    /// Refuses the known ways from a pod to its node.
    Baseline,
    /// Also requires that a pod is hardened.
    #[default]
    Restricted,
}

impl ResourceGroupSpec {
    /// The name of the built-in RoleBinding for the `namespaceManagers` of a group, unless that would be too long.
    pub(crate) fn managers_binding(group: &Name) -> Option<Name> {
        format!("{group}.namespace-managers").parse().ok()
    }

    fn check_managers(&self, managers: &Subjects, name: &Name, problems: &mut Vec<Problem>) {
        const FIELD: &str = "spec.namespaceManagers";
        managers.check(FIELD, problems);
        if self.namespaces.is_empty() || self.namespaces.contains(&Pattern::Any) {
            let invalid = Invalid::new("the managers of this group could take any name for a namespace");
            problems.push(invalid.hint("limit it with `namespaces`, such as [\"payments-*\"]").at(FIELD));
        }
        if Self::managers_binding(name).is_none() {
            problems.push(Invalid::new("the group's name is too long for it to have managers").at(FIELD));
        }
    }
}

/// One entry of a Scope's `targets`. It is written as a map whose one key is the type of resource.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// Objects in clusters, written like `kubernetes: {cluster: prod}`.
    Kubernetes(KubernetesTarget),
    /// Resources of one platform type, written like `playbook: {name: restart}`.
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
        deserializer.deserialize_map(TargetVisitor)
    }
}

struct TargetVisitor;

impl<'de> Visitor<'de> for TargetVisitor {
    type Value = Target;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map with one type key, such as `kubernetes`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Target, A::Error> {
        let Some(key) = map.next_key::<String>()? else {
            return Err(Error::invalid_length(0, &self));
        };
        let target = if key == "kubernetes" {
            Target::Kubernetes(map.next_value()?)
        } else {
            let of = key.parse::<ResourceType>().map_err(<A::Error as Error>::custom)?;
            Target::Platform(of, map.next_value()?)
        };

        if map.next_key::<IgnoredAny>()?.is_some() {
            let invalid = Invalid::new("a target has one type key").hint("start each type with its own \"- \"");
            return Err(Error::custom(invalid));
        }
        Ok(target)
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

        json_schema!({
            "type": "object",
            "minProperties": 1,
            "maxProperties": 1,
            "additionalProperties": false,
            "properties": types
        })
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

impl ScopeSpec {
    pub(crate) fn kubernetes_targets(&self) -> impl Iterator<Item = &KubernetesTarget> {
        self.targets.iter().filter_map(Target::as_kubernetes)
    }
}

impl Target {
    pub(crate) fn as_kubernetes(&self) -> Option<&KubernetesTarget> {
        match self {
            Self::Kubernetes(target) => Some(target),
            Self::Platform(..) => None,
        }
    }
}

impl Check for BoundarySpec {}

impl Check for ResourceGroupSpec {
    fn check(&self, name: &Name, problems: &mut Vec<Problem>) {
        if let Some(managers) = &self.namespace_managers {
            self.check_managers(managers, name, problems);
        }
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
