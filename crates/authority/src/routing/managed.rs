//! The objects in a cluster that Keelward manages, which nobody may change through it.

use keelward_kubernetes::{
    admission::{ADMISSION_PREFIX, is_on_admission_policy},
    installation::SYSTEM_NAMESPACE,
    request::Attributes,
};
use keelward_policy::{catalogue::RBAC_GROUP, rbac::NAME_PREFIX};

use super::routed::Routed;

/// What the names of the installed objects begin with.
const INSTALLED: [&str; 5] =
    ["keelward-administer", "keelward-agent", "keelward-gateway", "keelward-projector", "keelward-kubeapi-oidc"];

impl Routed<'_> {
    /// Why the request must be refused whatever the policy says, if it would touch Keelward's own objects. The
    /// projector would undo such a write, or lose its footing by it.
    pub fn harm_to_managed_objects(&self) -> Option<&'static str> {
        if self.attributes.is_read() {
            return None;
        }
        let Attributes { verb, group, resource, namespace, name } = self.attributes;
        if group == RBAC_GROUP && verb == "deletecollection" {
            return Some("deleting a collection of RBAC objects could take Keelward's with it; delete them by name");
        }

        let is_admission_policy = is_on_admission_policy(self.attributes);
        if is_admission_policy && verb == "deletecollection" {
            return Some(
                "deleting a collection of admission policies could take Keelward's with it; delete them by name",
            );
        }

        let name = name.as_deref().unwrap_or_default();
        let in_system_namespace = namespace.as_deref() == Some(SYSTEM_NAMESPACE) && !self.attributes.is_namespace();
        let has_installed_name = INSTALLED.iter().any(|installed| name.starts_with(installed));
        let is_managed = match (group.as_str(), resource.split('/').next().unwrap_or_default()) {
            (RBAC_GROUP, _) => {
                let may_be_installed = in_system_namespace || self.class().is_cluster_scoped();
                name.starts_with(NAME_PREFIX) || (has_installed_name && may_be_installed)
            }
            _ if is_admission_policy => name.starts_with(ADMISSION_PREFIX),
            ("", "namespaces") => name == SYSTEM_NAMESPACE,
            ("", "secrets" | "serviceaccounts" | "configmaps") => {
                in_system_namespace && (has_installed_name || verb == "deletecollection")
            }
            _ => false,
        };
        if is_managed {
            Some("that would change objects that Keelward manages; change the policy instead")
        } else {
            None
        }
    }
}
