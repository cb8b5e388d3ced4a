//! `keelward action generate`: Action objects for what a cluster serves and the catalogue lacks.

use anyhow::Result;
use itertools::Itertools;
use keelward_policy::{
    Policy,
    catalogue::Catalogue,
    object::{API_GROUP, API_VERSION},
    syntax::Name,
};

use serde_json::{Value, json};

use super::Context;
use crate::output::{cell, each, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print Action objects for a cluster's custom resources
    Generate {
        #[arg(long)]
        cluster: Name,
        /// Only these API groups
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        /// Let the built-in Roles take the actions in
        #[arg(long)]
        built_in: bool,
    },
}

/// The verb of the action that takes in a Kubernetes verb on a subresource.
fn action_verb(subresource: &str, verb: &str) -> Option<String> {
    Some(match (subresource, verb) {
        ("", "get" | "list" | "watch") | ("status", "get") => "read".into(),
        ("", "create" | "update" | "patch") => "write".into(),
        ("", "delete" | "deletecollection") => "delete".into(),
        ("", _) => return None,
        ("status", _) => "updateStatus".into(),
        (other, _) => other.into(),
    })
}

/// From one API group's discovery documents.
fn actions(catalogue: &Catalogue, group: &str, resources: &[Value], built_in: bool) -> Vec<Value> {
    let cells = resources.iter().flat_map(|resource| {
        each(&resource["verbs"]).map(|verb| (cell(&resource["name"]), cell(verb), resource["namespaced"] == true))
    });
    let cells = cells.sorted().dedup().filter(|(resource, verb, _)| {
        catalogue.for_request(group, resource, verb).is_none() && !resource.starts_with("selfsubject")
    });
    let by_action = cells.filter_map(|(resource, verb, namespaced)| {
        let (plural, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
        Some(((format!("{plural}.{group}"), action_verb(subresource, &verb)?, namespaced), (resource.clone(), verb)))
    });
    let objects = by_action.into_group_map().into_iter().sorted().map(|((of, verb, namespaced), cells)| {
        let rules = cells.into_iter().into_group_map().into_iter().sorted().map(|(resource, verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}));
        // Keelward's own policy objects are as good as admin, and never go to the other built-in Roles.
        let built_in = built_in && group != API_GROUP;
        let spec = json!({"action": format!("k8s/{of}/{verb}"), "namespaced": namespaced, "builtIn": built_in, "rules": rules.collect_vec()});
        json!({"apiVersion": API_VERSION, "kind": "Action", "metadata": {"name": format!("{of}-{}", verb.to_lowercase())}, "spec": spec})
    });
    objects.collect()
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self::Generate { cluster, groups, built_in } = self;
        let (client, stock) = (context.client().await?, Policy::compile(Default::default(), Default::default()));
        let mut objects = Vec::new();
        for group in each(&client.get_from(&cluster, "/apis").await?["groups"]) {
            let (name, mut resources) = (cell(&group["name"]), Vec::new());
            for version in each(&group["versions"]).filter(|_| groups.is_empty() || groups.contains(&name)) {
                match client.get_from(&cluster, &format!("/apis/{}", cell(&version["groupVersion"]))).await {
                    Ok(list) => resources.extend(each(&list["resources"]).cloned()),
                    Err(error) => say(format!("warning: {} is left out: {error:#}", cell(&version["groupVersion"]))),
                }
            }
            objects.extend(actions(stock.catalogue(), &name, &resources, built_in));
        }
        say(match objects.len() {
            0 => format!("{cluster} serves no resource that the built-in catalogue lacks"),
            count => format!(
                "{count} Action objects; after applying them, raise each cluster's ceiling with `keelward cluster apply`"
            ),
        });
        context.output.objects(&objects)
    }
}
