//! The built-in Roles, and the binding that makes admins. They are ordinary objects, so `get` can show them.

use crate::{
    catalogue::{Action, Catalogue, Class, RBAC_GROUP},
    object::{Key, Kind, Object, RoleBindingSpec, RoleSpec, RuleSpec, Spec, Subjects},
    syntax::{BUILTIN_NAMESPACE, Name, ScopePath},
};

type Gives = fn(&Action) -> bool;

const ROLES: [(&str, &str, Gives); 10] = [
    ("admin", "Every action, with any target or none", |_| true),
    ("platform-contributor", "Every Kubernetes and Helm action but changing RBAC objects", contributes),
    ("platform-reader", "Reads Kubernetes objects, logs, Secret metadata and Helm releases", reads),
    ("cluster-viewer", "Reads cluster-scoped resources", |action| reads(action) && action.class.is_cluster_scoped()),
    ("contributor", "The namespaced actions of platform-contributor", contributes_in_namespaces),
    ("reader", "The namespaced actions of platform-reader", reads_in_namespaces),
    ("owner", "contributor, namespaced RBAC, and managing RoleBindings and AccessPolicies", |action| {
        action.class.is_namespaced() || action.class.platform_type().is_some_and(|of| of.has_path())
    }),
    ("apps-operator", "reader, plus exec, port-forward, scale, evict and deleting pods", |action| {
        let on_pods =
            matches!(action.name.strip_prefix("k8s/pods/"), Some("exec" | "portForward" | "evict" | "delete"));
        reads_in_namespaces(action) || on_pods || (action.class.is_namespaced() && verb(action) == "scale")
    }),
    ("helm-operator", "contributor without exec, port-forward and proxy", |action| {
        contributes_in_namespaces(action) && !matches!(verb(action), "exec" | "portForward" | "proxy")
    }),
    ("viewer", "Reads the catalogue, playbooks, views, people, teams and clusters", |action| {
        use crate::catalogue::ResourceType::*;
        let shown = matches!(
            action.class,
            Class::Platform(Config | Component | Check | Canary | Playbook | View | Person | Team | Cluster)
        );
        shown && verb(action) == "read"
    }),
];

fn verb(action: &Action) -> &str {
    action.name.rsplit('/').next().unwrap_or_default()
}

fn contributes(action: &Action) -> bool {
    let changes_rbac = verb(action) != "read" && action.carries.iter().any(|permission| permission.group == RBAC_GROUP);
    action.class.is_kubernetes() && !changes_rbac
}

fn reads(action: &Action) -> bool {
    action.class.is_kubernetes() && matches!(verb(action), "read" | "logs" | "readMetadata")
}

fn contributes_in_namespaces(action: &Action) -> bool {
    contributes(action) && action.class.is_namespaced()
}

fn reads_in_namespaces(action: &Action) -> bool {
    reads(action) && action.class.is_namespaced()
}

fn key(kind: Kind, name: &str) -> Key {
    Key::new(kind, Some(Name::known(BUILTIN_NAMESPACE)), Name::known(name))
}

pub(super) fn objects(catalogue: &Catalogue) -> impl Iterator<Item = Object> {
    let roles = ROLES.into_iter().map(|(name, description, gives)| {
        let list = |data: bool| {
            let listed = |action: &Action| gives(action) && action.built_in && (action.class == Class::Data) == data;
            if name == "admin" {
                vec!["*".into()]
            } else {
                catalogue.names(&catalogue.select(listed)).map(Into::into).collect()
            }
        };
        let rule = RuleSpec { name: name.into(), actions: list(false), data_actions: list(true), ..Default::default() };
        let spec =
            RoleSpec { description: Some(description.into()), display_name: None, icon: None, rules: vec![rule] };
        Object::new(key(Kind::Role, name), Spec::Role(spec.into()))
    });
    let admins = RoleBindingSpec {
        description: Some("Makes admins of the team `admins` and of the holder of the server's first token".into()),
        display_name: None,
        icon: None,
        role: key(Kind::Role, "admin").reference(),
        subjects: Subjects { teams: vec![Name::known("admins")], ..Default::default() },
        except: None,
        scope: ScopePath::Root,
        constraint: None,
        expires_at: None,
        deny: false,
    };
    roles.chain([Object::new(key(Kind::RoleBinding, "admins"), Spec::RoleBinding(admins.into()))])
}
