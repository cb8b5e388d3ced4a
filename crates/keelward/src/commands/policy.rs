//! Changing the policy on a server, and reading it back.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use keelward_policy::{
    Problem,
    load::Bundle,
    object::{Credential, Kind, Object},
    syntax::Name,
};
use serde_json::{Value, json};

use super::{
    Context,
    desk::{Files, PROBLEM},
    wait::Wait,
};
use crate::{
    client::{ApiError, Client},
    input,
    output::{cell, each, say, table},
};

#[derive(clap::Args)]
pub struct Change {
    /// Check and report, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    wait: Wait,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create or update policy objects: all of them, or none
    Apply {
        /// A file, a folder, or - for stdin
        #[arg(short, long = "filename", required = true, value_name = "FILE|DIR|-")]
        files: Vec<PathBuf>,
        /// The set that these objects belong to
        #[arg(long, value_name = "NAME")]
        set: Option<Name>,
        /// Remove the set's other objects, in the same transaction
        #[arg(long, requires = "set")]
        prune: bool,
        #[command(flatten)]
        change: Change,
    },
    /// List the objects of a kind, or show one
    Get {
        kind: Kind,
        name: Option<Name>,
        /// [default: all for a list, and `default` for a name]
        #[arg(short, long)]
        namespace: Option<Name>,
        #[arg(short = 'A', long, hide = true, conflicts_with = "namespace")]
        all_namespaces: bool,
        #[command(flatten)]
        files: Files,
    },
    /// Show an object with its conditions
    Describe {
        kind: Kind,
        name: Name,
        #[arg(short, long)]
        namespace: Option<Name>,
        #[command(flatten)]
        files: Files,
    },
    /// Remove an object
    Delete {
        kind: Kind,
        name: Name,
        #[arg(short, long)]
        namespace: Option<Name>,
        #[command(flatten)]
        change: Change,
    },
    /// List the latest changes to the policy
    History {
        #[arg(long, default_value_t = 50)]
        limit: u16,
    },
    /// Make the policy what it was at a revision. Locks, grants and tokens stay as they are
    Rollback {
        revision: i64,
        #[command(flatten)]
        change: Change,
    },
}

/// The value of a credential that is named by variable or file. The server reads neither.
fn resolve(credential: &Credential, own_token: &str) -> Result<Credential> {
    let value = match credential {
        // A policy under review must not be able to send the applier's own token to its author.
        Credential::FromEnv(name) if name.starts_with("KEELWARD_") => {
            bail!("Keelward's own variables cannot be a credential")
        }
        Credential::FromEnv(name) => std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .with_context(|| format!("the variable {name} is not set"))?,
        Credential::FromFile(path) => input::read_secret(path.as_ref())?,
        given => return Ok(given.clone()),
    };
    ensure!(!value.contains(own_token), "it holds your own Keelward token, which cannot be a credential");
    Ok(Credential::Value(value))
}

/// The files' objects, as one source for the server.
pub fn upload(files: &[PathBuf], send: impl Fn(&Credential) -> Result<Credential>) -> Result<(Bundle, Value)> {
    let bundle = Bundle::load(input::sources(files)?);
    if !bundle.is_whole() {
        // What is wrong between the readable objects is worth telling in the same breath.
        let between = keelward_policy::Policy::compile(bundle.objects.clone(), Default::default()).errors().to_vec();
        input::report(&bundle.report(between))?;
    }
    ensure!(!bundle.objects.is_empty(), "there are no objects in the input");
    let with_credentials = |object: &Arc<Object>| {
        let Object { key, mut spec, .. } = (**object).clone();
        for (field, _, credential) in spec.credentials_mut() {
            *credential = send(credential).with_context(|| format!("{key}: {field}"))?;
        }
        Ok(Object { spec, ..(**object).clone() }.to_json())
    };
    let objects: Value = bundle.objects.values().map(with_credentials).collect::<Result<_>>()?;
    Ok((bundle, json!([{"name": "objects.json", "text": objects.to_string()}])))
}

/// Shows the server's objections at their lines in the local files.
pub fn located(bundle: &Bundle, outcome: Result<Value>) -> Result<Value> {
    if let Err(error) = &outcome
        && let Some(ApiError { problems, .. }) = error.downcast_ref()
    {
        input::report(&bundle.report(problems.clone()))?;
    }
    outcome
}

impl Change {
    async fn make(
        &self,
        context: &Context,
        client: &Client,
        bundle: &Bundle,
        (parameters, call): (&str, &str),
        mut variables: Value,
    ) -> Result<()> {
        let mutation = format!(
            "mutation($dryRun: Boolean!, {parameters}) {{ {call} {{ revision unchanged changes {{ verb object }} notInForce {{ object deny reason }} warnings {{ {PROBLEM} }} }} }}"
        );
        variables["dryRun"] = self.dry_run.into();
        let mut applied = located(bundle, client.call(&mutation, variables).await)?;
        let warnings = bundle.report(serde_json::from_value::<Vec<Problem>>(applied["warnings"].take())?);
        warnings.iter().for_each(say);
        applied["warnings"] = json!(warnings);
        context.output.show(&applied, |applied| {
            let changes = each(&applied["changes"])
                .map(|change| {
                    format!(
                        "{} {}d{}\n",
                        cell(&change["object"]),
                        cell(&change["verb"]),
                        if self.dry_run { " (dry run)" } else { "" }
                    )
                })
                .collect_vec();
            let end = if self.dry_run { "dry run".into() } else { format!("revision {}", applied["revision"]) };
            format!("{}{} changed, {} unchanged ({end})", changes.concat(), changes.len(), applied["unchanged"])
        })?;
        let changed = each(&applied["changes"]).map(|change| cell(&change["object"]));
        let objects = bundle.objects.keys().map(ToString::to_string).chain(changed).collect();
        self.wait.for_policy(client, &applied, &objects).await
    }
}

fn listing(objects: &[Value]) -> String {
    let row = |object: &Value| {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let failing = each(&object["status"]["conditions"]).find(|condition| condition["status"] != "True");
        let gives = spec["role"].as_str().map(|role| {
            format!("{} {role} at {}", if spec["deny"] == true { "denies" } else { "allows" }, cell(&spec["scope"]))
        });
        let about = gives
            .or(spec.get("members").or(spec.get("action")).or(spec.get("description")).map(cell))
            .unwrap_or_default();
        let name = [&metadata["namespace"], &metadata["name"]].into_iter().filter_map(Value::as_str).join("/");
        [name, failing.map_or("Ready".into(), |condition| cell(&condition["reason"])), about]
    };
    table(&["NAME", "STATUS", "ABOUT"], objects.iter().map(row))
}

fn description(object: &Value) -> String {
    let mut written = object.clone();
    let conditions = written.as_object_mut().and_then(|fields| fields.shift_remove("status")).unwrap_or_default();
    let columns = [("CONDITION", "/type"), ("STATUS", "/status"), ("REASON", "/reason"), ("MESSAGE", "/message")];
    format!(
        "{}\n{}",
        keelward_projector::manifest::to_yaml(&written),
        crate::output::columns_of(&conditions["conditions"], &columns)
    )
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let none = Bundle::default();
        match self {
            Self::Apply { files, set, prune, change } => {
                let client = context.client().await?;
                let (bundle, sources) = upload(&files, |credential| resolve(credential, &client.token))?;
                let call = (
                    "$sources: [SourceInput!]!, $set: String, $prune: Boolean!",
                    "apply(sources: $sources, set: $set, prune: $prune, dryRun: $dryRun)",
                );
                change
                    .make(context, &client, &bundle, call, json!({"sources": sources, "set": set, "prune": prune}))
                    .await
            }
            Self::Delete { kind, name, namespace, change } => {
                let call = (
                    "$kind: String!, $namespace: String, $name: String!",
                    "deleteObject(kind: $kind, namespace: $namespace, name: $name, dryRun: $dryRun)",
                );
                change
                    .make(
                        context,
                        &context.client().await?,
                        &none,
                        call,
                        json!({"kind": kind, "namespace": namespace, "name": name}),
                    )
                    .await
            }
            Self::Rollback { revision, change } => {
                let call = ("$revision: Int!", "rollbackPolicy(revision: $revision, dryRun: $dryRun)");
                change.make(context, &context.client().await?, &none, call, json!({"revision": revision})).await
            }
            Self::Get { kind, name, namespace, files, .. } => {
                let objects = files.desk(context).await?.objects(kind, namespace, name.clone()).await?;
                let result = match (name, &objects[..]) {
                    (Some(_), [one]) => one.clone(),
                    _ => json!({"apiVersion": "v1", "kind": "List", "items": objects}),
                };
                context.output.show(&result, |_| listing(&objects))
            }
            Self::Describe { kind, name, namespace, files } => {
                let object = files.desk(context).await?.objects(kind, namespace, Some(name)).await?.pop();
                context.output.show(&object.unwrap_or_default(), description)
            }
            Self::History { limit } => {
                let history = context
                    .call(
                        "query($first: Int!) { policyHistory(first: $first) { revision time author summary } }",
                        json!({"first": limit}),
                    )
                    .await?;
                context.output.list(
                    &history,
                    &[("REVISION", "/revision"), ("TIME", "/time"), ("AUTHOR", "/author"), ("CHANGE", "/summary")],
                )
            }
        }
    }
}
