//! What the operators in a cluster have added to Kubernetes' own `view` and `edit`.

use anyhow::{Context, Result};
use keelward_kubernetes::rbac::Found;
use keelward_policy::catalogue::Permission;
use serde::Deserialize;

use crate::client::Client;

const CLUSTER_ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";

/// The rules of the ClusterRoles that aggregate to the stock roles.
#[derive(Default)]
pub struct StockRules {
    view: Vec<Permission>,
    /// Those of `view` too.
    edit: Vec<Permission>,
    /// The API groups of which any such role speaks, even if only for `admin`.
    groups: Vec<String>,
}

#[derive(Deserialize)]
struct RoleList {
    items: Vec<Found>,
}

impl StockRules {
    /// Reads them through the gateway, which takes `k8s/clusterroles/read`.
    pub async fn read(client: &Client, cluster: &str) -> Result<Self> {
        let roles: RoleList = client
            .get_from_cluster(cluster, CLUSTER_ROLES)
            .await
            .context("--built-in follows the roles that operators ship, and those cannot be read")?;
        let aggregated_to = |stock: &[&str]| -> Vec<Permission> {
            let is_aggregated = |role: &&Found| {
                let labels = role.metadata.labels.iter().flatten();
                labels
                    .filter(|(_, value)| *value == "true")
                    .filter_map(|(key, _)| key.strip_prefix(AGGREGATE_TO))
                    .any(|to| stock.contains(&to))
            };
            let cells = roles.items.iter().filter(is_aggregated).flat_map(Found::cells);
            cells.filter(|(_, name)| name.is_none()).map(|(permission, _)| permission).collect()
        };
        let groups = aggregated_to(&["view", "edit", "admin"]).into_iter().map(|rule| rule.group).collect();
        Ok(Self { view: aggregated_to(&["view"]), edit: aggregated_to(&["view", "edit"]), groups })
    }

    /// Whether the built-in Roles may have a permission: for `reader` if `view` has it, and for the others if `edit`
    /// has. A group whose operator ships no such role is given whole.
    pub fn gives(&self, wanted: &Permission, is_for_readers: bool) -> bool {
        if !self.groups.contains(&wanted.group) {
            return true;
        }
        // These add nothing to what the role must have in any case: the object itself, and the deletion of each.
        let resource = match wanted.verb.as_str() {
            "get" => wanted.resource.trim_end_matches("/status"),
            _ => &wanted.resource,
        };
        let verb = wanted.verb.trim_end_matches("collection");
        let wanted = Permission::new(&wanted.group, resource, verb);
        let rules = if is_for_readers { &self.view } else { &self.edit };
        rules.iter().any(|rule| rule.implies(&wanted))
    }
}
