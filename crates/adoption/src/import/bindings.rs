//! Turning an RBAC binding into Keelward RoleBindings.
//!
//! What a binding gives inside namespaces becomes a RoleBinding to the imported Role. A ClusterRoleBinding also gives
//! cluster-scoped actions and lists across namespaces. Only a built-in Role gives those, so it gets a second
//! RoleBinding if there is a built-in Role that gives no more than its own role did.

use std::collections::BTreeSet;

use keelward_policy::{
    Policy,
    object::{Key, Kind, Spec},
    rbac::{Id, Rules},
    syntax::{BUILTIN_NAMESPACE, Name},
};
use serde_json::json;

use super::{importer::Importer, subjects::DraftSubjects, text::short_list};
use crate::titles::binding_title;

const PLATFORM_CONTRIBUTOR: &str = "platform-contributor";

/// The built-in Roles that may stand in for a ClusterRole, the widest first.
const BUILT_IN_ROLES: [&str; 2] = [PLATFORM_CONTRIBUTOR, "cluster-viewer"];

impl Importer<'_> {
    /// Adds to the draft what the binding gives these subjects, and the role that it refers to.
    pub(super) fn import_binding(&mut self, id: &Id, role: &Id, rules: &Rules, subjects: &DraftSubjects) {
        let imported = self.import_role(role, rules);
        if let Some(role_name) = &imported.name {
            self.bind_in_namespaces(id, role_name, subjects);
        }
        if id.namespace.is_some() {
            return;
        }

        let built_in = BUILT_IN_ROLES.into_iter().find(|name| holds_all_of_built_in(self.empty_policy, rules, name));
        if let Some(built_in) = built_in {
            self.bind_built_in(id, built_in, subjects);
        }
        let lost = describe_lost_access(built_in, imported.cluster_scoped);
        self.draft.note(&binding_title(id), &format!("left out {lost}"));
    }

    /// Binds an imported Role in the binding's namespace or, for a ClusterRoleBinding, in each namespace.
    fn bind_in_namespaces(&mut self, id: &Id, role_name: &str, subjects: &DraftSubjects) {
        let cluster = self.options.cluster.to_string();
        let boundary = json!({"description": format!("The cluster {cluster}, as imported")});
        self.draft.add(Kind::Boundary, &cluster, boundary);

        let group_name = self.name_in_cluster(id.namespace.as_deref().unwrap_or("_all"));
        let namespaces = match id.namespace.as_deref() {
            Some(namespace) => vec![namespace],
            // A ResourceGroup takes in `kube-system` only by name.
            None => vec!["*", "kube-system"],
        };
        let group = json!({"boundary": cluster, "clusters": [cluster], "namespaces": namespaces});
        self.draft.add(Kind::ResourceGroup, &group_name, group);

        let name = self.name_for(id);
        let binding = json!({
            "description": format!("From {}", binding_title(id)),
            "role": role_name,
            "scope": format!("/{cluster}/{group_name}"),
            "subjects": subjects,
        });
        self.draft.add(Kind::RoleBinding, &name, binding);
    }

    /// Binds a built-in Role, constrained to this one cluster.
    fn bind_built_in(&mut self, id: &Id, built_in: &str, subjects: &DraftSubjects) {
        let cluster = self.options.cluster.to_string();
        let scope = format!("cluster.{cluster}");
        self.draft.add(Kind::Scope, &scope, json!({"targets": [{"kubernetes": {"cluster": cluster}}]}));

        let name = self.name_in_cluster(&format!("_wide.{}", id.name));
        let binding = json!({
            "description": format!("From {}", binding_title(id)),
            "role": format!("{BUILTIN_NAMESPACE}/{built_in}"),
            "constraint": {"resource": {"scopeRef": scope}},
            "subjects": subjects,
        });
        self.draft.add(Kind::RoleBinding, &name, binding);
    }
}

/// Whether the rules hold, on all objects, every permission that the built-in Role's actions carry.
fn holds_all_of_built_in(policy: &Policy, rules: &Rules, built_in: &str) -> bool {
    let Ok(namespace) = BUILTIN_NAMESPACE.parse::<Name>() else { return false };
    let Ok(name) = built_in.parse::<Name>() else { return false };
    let key = Key::new(Kind::Role, Some(namespace), name);
    let Some(Spec::Role(role)) = policy.objects().get(&key).map(|object| &object.spec) else { return false };

    // A built-in Role has one rule, which lists each of its actions by name.
    let catalogue = policy.catalogue();
    let actions = role.rules[0].actions.iter().filter_map(|action| catalogue.resolve(action, None).ok());
    let mut carried = actions.flat_map(|action| &catalogue[action].carries);
    carried.all(|wanted| rules.iter().any(|(held, object_name)| object_name.is_none() && held.implies(wanted)))
}

/// What a ClusterRoleBinding gave and the draft does not, given the built-in Role that stands in for it.
fn describe_lost_access(built_in: Option<&str>, mut cluster_scoped: BTreeSet<String>) -> String {
    if built_in == Some(PLATFORM_CONTRIBUTOR) {
        return "changing cluster-wide RBAC, which only Keelward's `admin` may".to_owned();
    }
    if built_in.is_some() {
        // `cluster-viewer` gives every cluster-scoped read.
        cluster_scoped.retain(|action| !action.ends_with("/read"));
    }

    if cluster_scoped.is_empty() {
        return "listing across namespaces, which only a built-in Role gives".to_owned();
    }
    format!("listing across namespaces and {}, which only a built-in Role gives", short_list(&cluster_scoped))
}
