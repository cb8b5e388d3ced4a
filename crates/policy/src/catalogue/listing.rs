//! Describes actions for people.

use super::{Action, ActionSet, Catalogue, Class, Permission};

/// An action as `keelward actions` shows it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Listed {
    /// The action's full name.
    pub name: String,
    /// What it acts on: `namespaced`, `cluster-scoped`, a platform type, or `nothing`.
    pub on: String,
    /// Whether it is a data action, which a Role lists under `dataActions`.
    pub data: bool,
    /// The Kubernetes requests that it carries, such as `get,list,watch deployments in apps`.
    pub rules: Vec<String>,
}

impl Catalogue {
    /// Describes every action, in the catalogue's order.
    pub fn listing(&self) -> Vec<Listed> {
        self.iter().map(|(_, action)| describe(action)).collect()
    }

    /// A few of the set's names, for a message: `a, b, c and 4 more`.
    pub fn sample(&self, set: &ActionSet) -> String {
        const SHOWN: usize = 3;
        let shown = itertools::join(self.names(set).take(SHOWN), ", ");
        match set.len().saturating_sub(SHOWN) {
            0 => shown,
            more => format!("{shown} and {more} more"),
        }
    }
}

fn describe(action: &Action) -> Listed {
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
        rules: describe_permissions(&action.carries),
    }
}

/// One line for each run of permissions on the same resource, with their verbs joined by commas.
fn describe_permissions(permissions: &[Permission]) -> Vec<String> {
    let mut lines = Vec::new();
    for run in permissions.chunk_by(|a, b| a.group == b.group && a.resource == b.resource) {
        let verbs = itertools::join(run.iter().map(|permission| &permission.verb), ",");
        lines.push(Permission::new(&run[0].group, &run[0].resource, &verbs).to_string());
    }
    lines
}
