//! The finite list of actions.
//!
//! No Kubernetes (group, resource, verb) belongs to two actions. That one rule is what lets a request map to
//! one action at the gateway, and lets the projector subtract a deny from a Role exactly.

mod kubernetes;
mod platform;
mod set;

use foldhash::{HashMap, HashMapExt};
pub use platform::ResourceType;
pub use set::ActionSet;
use wildmatch::WildMatch;

use crate::{
    Invalid, Problem,
    object::{ActionSpec, Key},
};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionId(u32);

/// What sort of resource an action acts on, with whatever else the decision must know about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Namespaced,
    /// Namespaced, served by Keelward alone, and never granted in a cluster's RBAC.
    Data,
    ClusterScoped,
    /// Cluster-scoped, but a deny also sees it inside the namespace that it changes.
    NamespaceChange,
    /// A read or a use of something on the platform.
    Platform(ResourceType),
    /// `create`, `update` or `delete`, which only a whole type can allow.
    PlatformChange(ResourceType),
    /// Acts on a playbook, perhaps with a target.
    Playbook,
    NoResource,
}

impl Class {
    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::Namespaced | Self::Data)
    }

    pub fn is_cluster_scoped(self) -> bool {
        matches!(self, Self::ClusterScoped | Self::NamespaceChange)
    }

    pub fn is_kubernetes(self) -> bool {
        self.is_namespaced() || self.is_cluster_scoped()
    }

    pub fn platform_type(self) -> Option<ResourceType> {
        match self {
            Self::Platform(of) | Self::PlatformChange(of) => Some(of),
            Self::Playbook => Some(ResourceType::Playbook),
            _ => None,
        }
    }
}

/// One cell of Kubernetes RBAC. `resource` includes the subresource: `pods/exec`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    pub group: String,
    pub resource: String,
    pub verb: String,
}

impl Permission {
    pub fn new(group: &str, resource: &str, verb: &str) -> Self {
        Self { group: group.into(), resource: resource.into(), verb: verb.into() }
    }
}

impl std::fmt::Display for Permission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if self.group.is_empty() { Ok(()) } else { write!(f, " in {}", self.group) }
    }
}

#[derive(Debug, Clone)]
pub struct Action {
    pub name: String,
    pub class: Class,
    pub carries: Vec<Permission>,
    /// Whether built-in Roles other than `admin` may take it in.
    pub built_in: bool,
}

impl Action {
    fn new(name: impl Into<String>, class: Class) -> Self {
        Self { name: name.into(), class, carries: Vec::new(), built_in: true }
    }
}

/// An action, described for people.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Listed {
    pub name: String,
    /// `namespaced`, `cluster-scoped`, a platform type, or `nothing`.
    pub on: String,
    pub data: bool,
    pub rules: Vec<String>,
}

#[derive(Debug)]
pub struct Catalogue {
    actions: Vec<Action>,
    /// By name in lower case.
    by_name: HashMap<String, ActionId>,
    by_resource: HashMap<String, Vec<(Permission, ActionId)>>,
}

impl Catalogue {
    pub(crate) fn new<'a>(
        custom: impl Iterator<Item = (&'a Key, &'a ActionSpec)>,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut catalogue = Self { actions: Vec::new(), by_name: HashMap::new(), by_resource: HashMap::new() };
        kubernetes::actions().into_iter().chain(platform::actions()).for_each(|action| catalogue.insert(action));
        for (key, spec) in custom {
            let action = kubernetes::custom(spec);
            match catalogue.clash(&action) {
                Some(problem) => problems.push(problem.of(key)),
                None => catalogue.insert(action),
            }
        }
        catalogue
    }

    fn clash(&self, action: &Action) -> Option<Problem> {
        if self.by_name.contains_key(&action.name.to_lowercase()) {
            return Some(Invalid::new(format!("the action {:?} exists already", action.name)).at("spec.action"));
        }
        action.carries.iter().find_map(|permission| {
            let owner = self.for_request(&permission.group, &permission.resource, &permission.verb)?;
            let invalid = Invalid::new(format!("{permission} belongs to {} already", self[owner].name));
            Some(
                invalid
                    .hint("a Kubernetes request maps to one action, so that a deny of it is complete")
                    .at("spec.rules"),
            )
        })
    }

    fn insert(&mut self, action: Action) {
        let id = ActionId(self.actions.len() as u32);
        self.by_name.insert(action.name.to_lowercase(), id);
        for permission in &action.carries {
            self.by_resource.entry(permission.resource.clone()).or_default().push((permission.clone(), id));
        }
        self.actions.push(action);
    }

    pub fn iter(&self) -> impl Iterator<Item = (ActionId, &Action)> {
        (0..).map(ActionId).zip(&self.actions)
    }

    pub fn listing(&self) -> Vec<Listed> {
        let describe = |action: &Action| {
            let by_resource = action.carries.chunk_by(|a, b| (&a.group, &a.resource) == (&b.group, &b.resource));
            let rules = by_resource.map(|cells| Permission {
                verb: itertools::join(cells.iter().map(|cell| &cell.verb), ","),
                ..cells[0].clone()
            });
            let on = match action.class.platform_type() {
                Some(of) => of.name(),
                None if action.class.is_namespaced() => "namespaced",
                None if action.class.is_cluster_scoped() => "cluster-scoped",
                None => "nothing",
            };
            Listed {
                name: action.name.clone(),
                on: on.into(),
                data: action.class == Class::Data,
                rules: rules.map(|rule| rule.to_string()).collect(),
            }
        };
        self.actions.iter().map(describe).collect()
    }

    pub fn select(&self, wanted: impl Fn(&Action) -> bool) -> ActionSet {
        self.iter().filter(|(_, action)| wanted(action)).map(|(id, _)| id).collect()
    }

    pub fn names<'a>(&'a self, set: &'a ActionSet) -> impl Iterator<Item = &'a str> {
        set.iter().map(|id| &*self[id].name)
    }

    /// A few of the set's names, for a message.
    pub fn sample(&self, set: &ActionSet) -> String {
        const SHOWN: usize = 3;
        let shown = itertools::join(self.names(set).take(SHOWN), ", ");
        match set.len().saturating_sub(SHOWN) {
            0 => shown,
            more => format!("{shown} and {more} more"),
        }
    }

    /// The one action that carries a Kubernetes request.
    pub fn for_request(&self, group: &str, resource: &str, verb: &str) -> Option<ActionId> {
        let on_resource = self.by_resource.get(resource)?;
        on_resource.iter().find(|(carried, _)| carried.verb == verb && carried.group == group).map(|(_, id)| *id)
    }

    /// The action that a request names. A short form such as `read` needs the type of the request's resource.
    pub fn resolve(&self, name: &str, on: Option<ResourceType>) -> Result<ActionId, Invalid> {
        let lower = name.to_lowercase();
        let full =
            platform::expand(&lower, on.map_or("*", ResourceType::name)).map_or(lower, |full| full.to_lowercase());
        self.by_name.get(&full).copied().ok_or_else(|| {
            if full.starts_with("platform/*/") && !name.contains('*') {
                return Invalid::new(format!("{name:?} is short for an action on a platform resource"))
                    .hint("for Kubernetes, write the action in full, like k8s/pods/read");
            }
            self.unknown(name)
        })
    }

    /// The actions that an entry of a Role's list matches, control and data alike.
    pub fn matching(&self, entry: &str) -> Result<ActionSet, Invalid> {
        let lower = entry.to_lowercase();
        let short = platform::expand(&lower, "*");
        // `read` means every type, and the audit log is not a type.
        let fits = |id: ActionId| short.is_none() || self[id].class != Class::NoResource;
        let pattern = short.clone().unwrap_or(lower);
        let found: ActionSet = if pattern.contains('*') && !pattern.contains('?') {
            let pattern = WildMatch::new(&pattern);
            self.by_name.iter().filter(|(name, id)| pattern.matches(name) && fits(**id)).map(|(_, id)| *id).collect()
        } else {
            self.by_name.get(&pattern).copied().into_iter().collect()
        };
        if found.is_empty() { Err(self.unknown(entry)) } else { Ok(found) }
    }

    fn unknown(&self, name: &str) -> Invalid {
        let invalid = Invalid::new(format!("{name:?} matches no action"));
        let meant = match name.to_lowercase().split('/').collect::<Vec<_>>()[..] {
            ["k8s", "secrets", "read" | "get" | "list" | "watch"] => {
                return invalid
                    .hint("k8s/secrets/reveal shows values, and the data action k8s/secrets/readMetadata shows names");
            }
            ["k8s", of, "get" | "list" | "watch"] => format!("k8s/{of}/read"),
            ["k8s", of, "create" | "update" | "patch"] => format!("k8s/{of}/write"),
            _ => name.to_owned(),
        };
        let names = self.actions.iter().map(|action| &*action.name).chain(platform::short_forms());
        invalid
            .hint("`keelward actions` lists the catalogue; an Action object adds a custom resource")
            .suggesting(&meant, names)
    }
}

impl std::ops::Index<ActionId> for Catalogue {
    type Output = Action;

    fn index(&self, id: ActionId) -> &Action {
        &self.actions[id.0 as usize]
    }
}
