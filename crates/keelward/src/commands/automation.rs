//! Playbook runs, the catalogue and connections.

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use itertools::Itertools;
use keelward_policy::{
    load::{Source, parse_documents},
    syntax::{Labels, Name, Reference},
};
use serde_json::{Value, json};

use super::Context;
use crate::{
    input::{self, key_value},
    output::{cell, columns_of, each, finding_if, progress_bar, say},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run playbooks, and follow their runs
    #[command(subcommand)]
    Playbook(Playbook),
    /// Push and search configs, components and checks
    #[command(subcommand)]
    Catalogue(Catalogue),
    /// Look up a connection
    Connection {
        #[command(flatten)]
        name: Named,
        /// With its credentials: for a plugin that may use it
        #[arg(long)]
        reveal: bool,
    },
}

#[derive(clap::Args)]
pub struct Named {
    name: Reference,
    #[arg(short, long)]
    namespace: Option<Name>,
}

impl Named {
    fn reference(self) -> Reference {
        Reference { namespace: self.name.namespace.or(self.namespace), name: self.name.name }
    }
}

#[derive(clap::Subcommand)]
pub enum Playbook {
    Run {
        #[command(flatten)]
        name: Named,
        #[arg(short, long = "param", value_name = "K=V", value_parser = key_value)]
        parameters: Vec<(String, String)>,
        /// The ID or name of the catalogue item to run it against
        #[arg(long)]
        target: Option<String>,
        /// Follow the run, and exit 1 unless it succeeds
        #[arg(long)]
        wait: bool,
    },
    /// Let a waiting run go ahead. Nobody approves their own
    Approve {
        id: String,
        #[arg(long)]
        wait: bool,
    },
    Cancel {
        id: String,
    },
    /// Show a run and its steps
    Status {
        id: String,
        #[arg(long)]
        wait: bool,
    },
    /// List the latest runs
    Runs {
        playbook: Option<Reference>,
        #[arg(long, default_value_t = 100)]
        limit: u16,
    },
}

#[derive(clap::Subcommand)]
pub enum Catalogue {
    /// Create or replace items, from YAML, JSON or JSON Lines. Each 5,000 are stored together or not at all
    Push {
        #[arg(short, long = "filename", value_name = "FILE|-")]
        file: PathBuf,
    },
    /// List the items that match, of those that you may read
    Search {
        #[arg(long, default_value = "config", value_name = "config|component|check")]
        r#type: String,
        #[command(flatten)]
        search: Search,
        /// Run this saved search instead
        #[arg(long, conflicts_with_all = ["type", "filter"])]
        view: Option<Reference>,
        #[arg(long, default_value_t = 100)]
        limit: u16,
        /// Go on from this ID
        #[arg(long, value_name = "ID")]
        after: Option<String>,
    },
    Delete {
        r#type: String,
        id: String,
    },
}

#[derive(clap::Args, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[group(id = "filter")]
pub struct Search {
    /// Exact, or a prefix followed by *
    #[arg(long)]
    name: Option<String>,
    #[arg(short, long)]
    namespace: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    #[arg(long = "subtype")]
    types: Vec<String>,
    #[arg(long = "tags", value_name = "SELECTOR")]
    tag_selector: Option<String>,
    #[arg(long = "labels", value_name = "SELECTOR")]
    label_selector: Option<String>,
}

const RUN: &str = "id playbook parameters target startedBy actingFor startedAt approvedBy state error finishedAt steps { name state message }";
const PAGE: &str = "next items { type id name namespace subtype agent tags labels data }";

fn describe(run: &Value) -> String {
    let (id, state) = (cell(&run["id"]), cell(&run["state"]).to_lowercase());
    let next =
        if state == "waiting" { format!("; an approver runs: keelward playbook approve {id}") } else { String::new() };
    let steps = columns_of(&run["steps"], &[("STEP", "/name"), ("STATE", "/state"), ("MESSAGE", "/message")]);
    format!("run {id} of {}: {state}{next}\n{steps}", cell(&run["playbook"]))
}

impl Playbook {
    async fn run(self, context: &Context) -> Result<()> {
        let by_id =
            |sort, field, id| (format!("{sort}($id: String!) {{ {field}(id: $id) {{ {RUN} }} }}"), json!({"id": id}));
        let ((operation, variables), wait) = match self {
            Self::Run { name, parameters, target, wait } => {
                let mutation = format!(
                    "mutation($name: String!, $parameters: JSON, $target: String) {{ runPlaybook(playbook: $name, parameters: $parameters, target: $target) {{ {RUN} }} }}"
                );
                (
                    (
                        mutation,
                        json!({"name": name.reference(), "parameters": Labels::from_iter(parameters), "target": target}),
                    ),
                    wait,
                )
            }
            Self::Approve { id, wait } => (by_id("mutation", "approveRun", id), wait),
            Self::Cancel { id } => (by_id("mutation", "cancelRun", id), false),
            Self::Status { id, wait } => (by_id("query", "playbookRun", id), wait),
            Self::Runs { playbook, limit } => {
                let query = format!(
                    "query($name: String, $first: Int!) {{ playbookRuns(playbook: $name, first: $first) {{ {RUN} }} }}"
                );
                let columns = [
                    ("ID", "/id"),
                    ("PLAYBOOK", "/playbook"),
                    ("STATE", "/state"),
                    ("STARTED BY", "/startedBy"),
                    ("AT", "/startedAt"),
                    ("ERROR", "/error"),
                ];
                return context
                    .output
                    .list(&context.call(&query, json!({"name": playbook, "first": limit})).await?, &columns);
            }
        };
        let mut run = context.call(&operation, variables).await?;
        if wait && run["state"] == "Waiting" {
            say(format!("waiting for an approver to run: keelward playbook approve {}", cell(&run["id"])));
        }
        while wait && run["finishedAt"].is_null() {
            run = context
                .call(
                    &format!("query($id: String!) {{ playbookRun(id: $id, wait: true) {{ {RUN} }} }}"),
                    json!({"id": run["id"]}),
                )
                .await?;
        }
        context.output.show(&run, describe)?;
        finding_if(wait && run["state"] != "Succeeded")
    }
}

/// One item, a list of them, or a page as `search -o json` prints it, in each JSON value or YAML document.
fn items(source: &Source) -> Result<Vec<Value>> {
    let as_json = serde_json::Deserializer::from_str(&source.text).into_iter().try_collect();
    let documents: Vec<Value> = as_json.or_else(|_| {
        parse_documents(source).map_err(|problem| anyhow!("{}", problem.to_string().trim_start_matches("error: ")))
    })?;
    let items = documents.iter().flat_map(|document| {
        document.get("items").unwrap_or(document).as_array().map_or(std::slice::from_ref(document), Vec::as_slice)
    });
    Ok(items.filter(|item| !item.is_null()).cloned().collect_vec())
}

impl Catalogue {
    async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Push { file } => {
                let (items, client, bar) =
                    (items(&input::read(&file)?)?, context.client().await?, progress_bar("pushing"));
                ensure!(!items.is_empty(), "there are no items in the input");
                for (number, item) in (1..).zip(&items) {
                    keelward_api::check_catalogue_item(item.clone())
                        .with_context(|| format!("item {number} is wrong, and nothing was pushed"))?;
                }
                bar.set_length(items.len() as u64);
                for chunk in items.chunks(5000) {
                    let pushed = client
                        .call("mutation($items: [JSON!]!) { pushCatalogue(items: $items) }", json!({"items": chunk}))
                        .await;
                    pushed.inspect_err(|_| say(format!("{} items were stored before this", bar.position())))?;
                    bar.inc(chunk.len() as u64);
                }
                context.output.show(&json!({"pushed": items.len()}), |_| format!("{} items pushed", items.len()))
            }
            Self::Search { r#type, search, view, limit, after } => {
                let query = match view {
                    Some(_) => format!(
                        "query($view: String!, $first: Int!, $after: String) {{ view(name: $view, first: $first, after: $after) {{ {PAGE} }} }}"
                    ),
                    None => format!(
                        "query($type: String!, $search: CatalogueSearch!, $first: Int!, $after: String) {{ catalogue(type: $type, search: $search, first: $first, after: $after) {{ {PAGE} }} }}"
                    ),
                };
                let page = context
                    .call(
                        &query,
                        json!({"view": view, "type": r#type, "search": search, "first": limit, "after": after}),
                    )
                    .await?;
                let is_checks = each(&page["items"]).any(|item| item["type"] == "check");
                let last = if is_checks { ("PASSED", "/data/passed") } else { ("SUBTYPE", "/subtype") };
                context.output.show(&page, |page| {
                    columns_of(&page["items"], &[("ID", "/id"), ("NAME", "/name"), ("TAGS", "/tags"), last])
                })?;
                page["next"].as_str().into_iter().for_each(|next| say(format!("there is more: --after {next:?}")));
                Ok(())
            }
            Self::Delete { r#type: of, id } => {
                context
                    .call(
                        "mutation($type: String!, $id: String!) { deleteCatalogueItem(type: $type, id: $id) }",
                        json!({"type": of, "id": id}),
                    )
                    .await?;
                context.output.show(&json!({"type": of, "id": id}), |_| format!("{of} {id} deleted"))
            }
        }
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Playbook(command) => command.run(context).await,
            Self::Catalogue(command) => command.run(context).await,
            Self::Connection { name, reveal } => {
                let query = "query($name: String!, $reveal: Boolean!) { connection(name: $name, reveal: $reveal) }";
                context
                    .output
                    .document(&context.call(query, json!({"name": name.reference(), "reveal": reveal})).await?)
            }
        }
    }
}
