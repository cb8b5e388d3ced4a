//! What a change will do, and which bindings do nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use keelward_policy::{
    object::{Credential, Kind},
    review::{RbacChange, Shift},
    syntax::Name,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Context,
    desk::Desk,
    policy::{located, upload},
};
use crate::{
    client::Client,
    input::{self, moment},
    output::{Format, cell, each, finding_if, one_line, progress_bar, say},
};

const PROGRESS: &str = "progress { next read remaining from }";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what applying files would change: objects, who gains and loses what, and each cluster's RBAC.
    /// With -o markdown it suits a pull request
    Diff {
        #[arg(short, long = "filename", required = true, value_name = "FILE|DIR|-")]
        files: Vec<PathBuf>,
        /// Compare with this whole policy, with no server
        #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["replay", "set"])]
        against: Vec<PathBuf>,
        /// Also run the requests recorded since then, such as 7d, against the new policy
        #[arg(long, value_name = "TIME", value_parser = moment)]
        replay: Option<Timestamp>,
        #[arg(long, value_name = "NAME")]
        set: Option<Name>,
        /// As `apply --prune` would
        #[arg(long, requires = "set")]
        prune: bool,
        /// Exit 1 if anything would change
        #[arg(long)]
        exit_code: bool,
    },
    /// List the allowing bindings that no recorded request needed
    Unused {
        #[arg(long, default_value = "90d", value_name = "TIME", value_parser = moment)]
        since: Timestamp,
    },
}

#[derive(Serialize, Deserialize)]
struct Impact {
    objects: Vec<Value>,
    shifts: Vec<Shift>,
    rbac: Vec<RbacChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replay: Option<Vec<Value>>,
}

/// Reads the audit log a part at a time. Returns the time of the first record.
async fn through_the_log(mut part: impl AsyncFnMut(&Value) -> Result<Value>) -> Result<Option<Timestamp>> {
    let (bar, mut after, mut from) = (progress_bar("reading the audit log"), Value::Null, None);
    loop {
        let mut progress = part(&after).await?;
        bar.inc(progress["read"].as_u64().unwrap_or_default());
        bar.set_length(bar.position() + progress["remaining"].as_u64().unwrap_or_default());
        (after, from) = (progress["next"].take(), from.or(serde_json::from_value(progress["from"].take())?));
        if after.is_null() {
            return Ok(from);
        }
    }
}

async fn on_server(
    client: &Client,
    files: &[PathBuf],
    pruned: Option<Name>,
    replay: Option<Timestamp>,
) -> Result<Impact> {
    // A pull request's checks need not hold the credentials.
    let (bundle, sources) = upload(files, |_| Ok(Credential::Sealed("unchanged".into())))?;
    let query = |parameters, fields: &str| {
        format!(
            "query($sources: [SourceInput!]!, $set: String{parameters}) {{ diff(sources: $sources, pruneSet: $set) {{ {fields} }} }}"
        )
    };
    let fields =
        "objects { verb object diff } shifts { gained principals actions places } rbac { cluster verb object }";
    let mut impact: Impact = serde_json::from_value(located(
        &bundle,
        client.call(&query("", fields), json!({"sources": sources, "set": pruned})).await,
    )?)?;
    let Some(since) = replay else { return Ok(impact) };
    let fields = format!(
        "replay(since: $since, after: $after) {{ {PROGRESS} differences {{ allowed principal action place count lastAt }} }}"
    );
    let (query, mut found) = (query(", $since: DateTime!, $after: Int", &fields), BTreeMap::<_, Value>::new());
    let part = async |after: &Value| {
        let mut replay = client
            .call(&query, json!({"sources": sources, "set": pruned, "since": since, "after": after}))
            .await?["replay"]
            .take();
        for mut new in each(&replay["differences"]).cloned() {
            let key = ["allowed", "principal", "action", "place"].map(|field| cell(&new[field]));
            new["count"] =
                found.get(&key).into_iter().chain([&new]).filter_map(|part| part["count"].as_u64()).sum::<u64>().into();
            found.insert(key, new);
        }
        Ok(replay["progress"].take())
    };
    through_the_log(part).await?;
    impact.replay = Some(found.into_values().collect());
    Ok(impact)
}

fn offline(files: &[PathBuf], against: &[PathBuf]) -> Result<Impact> {
    let ((after, _), (before, _)) = (input::policy(files)?, input::policy(against)?);
    let changes = before.changes_to(&after);
    let objects = changes
        .iter()
        .map(|change| json!({"verb": change.verb(), "object": change.key, "diff": change.diff()}))
        .collect();
    Ok(Impact {
        objects,
        shifts: before.shifts_to(&after, &changes, &[], Timestamp::now()),
        rbac: Vec::new(),
        replay: None,
    })
}

/// The same report as plain text or as Markdown.
struct Report {
    markdown: bool,
}

impl Report {
    /// In Markdown a name is code, so that nothing in it is taken for markup.
    fn name(&self, text: &str) -> String {
        let (text, fence) = (one_line(text), fence(text, 1));
        match self.markdown {
            true if text.contains('`') => format!("{fence} {text} {fence}"),
            true => format!("`{text}`"),
            false => text,
        }
    }

    fn names(&self, names: &[String]) -> String {
        const SHOWN: usize = 8;
        let shown = names.iter().take(SHOWN).map(|name| self.name(name)).join(", ");
        if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
    }

    fn section(&self, title: &str, lines: Vec<String>, nothing: &str) -> String {
        let lines = if lines.is_empty() { vec![nothing.into()] } else { lines };
        let (heading, bullet) = if self.markdown { (format!("### {title}\n"), "- ") } else { (title.into(), "  ") };
        format!(
            "{heading}\n{}",
            lines
                .iter()
                .map(|line| format!("{bullet}{}", line.replace('\n', if self.markdown { "\n  " } else { "\n    " })))
                .join("\n")
        )
    }

    fn of(&self, impact: &Impact) -> String {
        let objects = impact.objects.iter().map(|change| {
            let diff =
                change["diff"].as_str().unwrap_or_default().lines().filter(|line| !line.starts_with("@@")).join("\n");
            let diff = if self.markdown { format!("{0}diff\n{diff}\n{0}", fence(&diff, 3)) } else { diff };
            format!("{} {}\n{diff}", cell(&change["verb"]), self.name(&cell(&change["object"]))).trim_end().to_owned()
        });
        let shifts = impact.shifts.iter().map(|shift| {
            let verb = format!(
                "{}{}",
                if shift.gained { "gain" } else { "lose" },
                if shift.principals.len() == 1 { "s" } else { "" }
            );
            let verb = if self.markdown { format!("**{verb}**") } else { verb };
            format!(
                "{} {verb} {}\nin {}",
                self.names(&shift.principals),
                self.names(&shift.actions),
                self.names(&shift.places)
            )
        });
        let rbac = impact
            .rbac
            .iter()
            .into_group_map_by(|change| (&change.cluster, &change.verb))
            .into_iter()
            .sorted_by_key(|(key, _)| *key);
        let rbac = rbac
            .map(|((cluster, verb), changes)| {
                format!(
                    "{}: {verb} {}",
                    self.name(cluster),
                    self.names(&changes.iter().map(|change| change.object.clone()).collect_vec())
                )
            })
            .collect_vec();
        let replay = impact.replay.as_ref().map(|differences| {
            let line = |found: &Value| {
                let place = found["place"]
                    .as_str()
                    .filter(|place| !place.is_empty())
                    .map(|place| format!(" in {}", self.name(place)))
                    .unwrap_or_default();
                let times = if found["count"] == 1 { "once".into() } else { format!("{} times", found["count"]) };
                let outcome = if found["allowed"] == true { "allowed" } else { "refused" };
                format!(
                    "{} would have been {outcome} {times}: {}{place}",
                    self.name(&cell(&found["principal"])),
                    self.name(&cell(&found["action"]))
                )
            };
            self.section(
                "Recorded requests",
                differences.iter().map(line).collect(),
                "none would have gone the other way",
            )
        });
        let sections = [
            self.section("Objects", objects.collect(), "nothing changes"),
            self.section("Access", shifts.collect(), "nobody gains or loses anything"),
        ];
        sections
            .into_iter()
            .chain((!rbac.is_empty()).then(|| self.section("Cluster RBAC", rbac, "")))
            .chain(replay)
            .join("\n\n")
    }
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

async fn unused(context: &Context, since: Timestamp) -> Result<()> {
    let (client, mut used) = (context.client().await?, BTreeSet::new());
    let query = format!(
        "query($since: DateTime!, $after: Int) {{ usedBindings(since: $since, after: $after) {{ {PROGRESS} bindings }} }}"
    );
    let part = async |after: &Value| {
        let mut part = client.call(&query, json!({"since": since, "after": after})).await?;
        used.extend(each(&part["bindings"]).map(cell));
        Ok(part["progress"].take())
    };
    through_the_log(part).await?.into_iter().for_each(|from| {
        say(format!(
            "the records read begin at {from:.0}; direct sign-in is among them only in clusters with the guard"
        ))
    });
    let (desk, mut idle) = (Desk::Server(client), Vec::new());
    for kind in [Kind::RoleBinding, Kind::AccessPolicy] {
        for object in desk.objects(kind, None, None).await? {
            let (metadata, spec) = (&object["metadata"], &object["spec"]);
            let name = format!("{}/{}", cell(&metadata["namespace"]), cell(&metadata["name"]));
            // A deny that was never met has done its job.
            if spec["deny"] != true
                && metadata["namespace"] != keelward_policy::syntax::BUILTIN_NAMESPACE
                && !used.contains(&name)
            {
                idle.push(json!({"kind": kind, "binding": name, "role": spec["role"], "scope": spec["scope"]}));
            }
        }
    }
    context
        .output
        .list(&idle.into(), &[("KIND", "/kind"), ("NAME", "/binding"), ("ROLE", "/role"), ("SCOPE", "/scope")])
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Unused { since } => unused(context, since).await,
            Self::Diff { files, against, replay, set, prune, exit_code } => {
                let impact = if against.is_empty() {
                    on_server(&context.client().await?, &files, set.filter(|_| prune), replay).await?
                } else {
                    offline(&files, &against)?
                };
                context
                    .output
                    .show(&impact, |impact| Report { markdown: context.output == Format::Markdown }.of(impact))?;
                finding_if(exit_code && !impact.objects.is_empty())
            }
        }
    }
}
