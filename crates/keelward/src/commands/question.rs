//! One request, from flags.

use anyhow::{Context as _, Result};
use keelward_policy::syntax::Labels;
use serde_json::{Value, json};

use crate::input::key_value;

#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub struct Where {
    /// For a Kubernetes or Helm action
    #[arg(long, conflicts_with = "resource")]
    cluster: Option<String>,
    /// Left out, a namespaced action means all namespaces
    #[arg(short, long)]
    namespace: Option<String>,
    /// The object's name
    #[arg(long)]
    name: Option<String>,
    /// A server fills in the real labels if none are given
    #[arg(long = "cluster-label", value_name = "K=V", value_parser = key_value, requires = "cluster")]
    cluster_labels: Vec<(String, String)>,
    #[arg(long = "namespace-label", value_name = "K=V", value_parser = key_value, requires = "cluster")]
    namespace_labels: Vec<(String, String)>,
    /// For a platform action: TYPE, TYPE/NAME, or the resource as JSON
    #[arg(long, value_parser = item)]
    resource: Option<Value>,
    /// What a playbook is run against: TYPE/NAME, or the target as JSON
    #[arg(long, value_parser = item, requires = "resource")]
    target: Option<Value>,
}

fn item(text: &str) -> Result<Value> {
    match text.split_once('/') {
        _ if text.starts_with('{') => serde_json::from_str(text).context("it is not valid JSON"),
        Some((of, name)) => Ok(json!({"type": of, "name": name})),
        None => Ok(json!({"type": text})),
    }
}

impl Where {
    pub fn question(self, action: &str) -> Result<Value> {
        let labels = |pairs: Vec<(String, String)>| (!pairs.is_empty()).then(|| Labels::from_iter(pairs));
        let mut resource = match (self.cluster, self.resource) {
            (Some(cluster), _) => {
                json!({"type": "kubernetes", "cluster": cluster, "clusterLabels": labels(self.cluster_labels), "namespaceLabels": labels(self.namespace_labels)})
            }
            (None, Some(item)) => item,
            (None, None) => {
                let is_kubernetes =
                    ["k8s/", "helm/"].iter().any(|provider| action.to_lowercase().starts_with(provider));
                anyhow::ensure!(
                    !is_kubernetes && self.namespace.is_none() && self.name.is_none(),
                    "say where with --cluster, or for a platform action with --resource"
                );
                return Ok(json!({"action": action}));
            }
        };
        for (key, value) in [("namespace", self.namespace), ("name", self.name)] {
            value.into_iter().for_each(|value| resource[key] = value.into());
        }
        Ok(json!({"action": action, "resource": resource, "target": self.target}))
    }
}
