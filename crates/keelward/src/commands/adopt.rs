//! From the RBAC that a cluster has. These commands need no server, and only read.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use keelward_adoption::{Finding, ImportOptions, Power, Survey, import, read_export, scan};
use keelward_fleet::kubeconfig;
use keelward_policy::syntax::Name;
use keelward_projector::{crds, objects::list_all};
use serde_json::json;

use super::{Context, cluster::Admin};
use crate::{
    input,
    output::{one_line, say},
};

#[derive(clap::Args)]
pub struct From {
    #[command(flatten)]
    admin: Admin,
    /// Exported roles and bindings, in place of a cluster
    #[arg(short, long = "filename", value_name = "FILE|DIR|-", conflicts_with_all = ["kubeconfig", "context"])]
    files: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show who in a cluster is as good as cluster-admin, can read Secrets, or can open a shell. It needs no server
    Scan {
        #[command(flatten)]
        from: From,
        /// Also Kubernetes' own components, and every place and power of each subject
        #[arg(long)]
        all: bool,
    },
    /// Print a draft policy
    #[command(subcommand)]
    Import(Import),
    /// Print the CRDs for keeping a policy as Kubernetes objects
    Crds,
}

#[derive(clap::Subcommand)]
pub enum Import {
    /// From a cluster's RBAC. What cannot be carried over exactly is listed on stderr
    Rbac {
        #[command(flatten)]
        from: From,
        /// The cluster's name in Keelward. The draft grants nothing in any other [default: the context's name]
        #[arg(long)]
        cluster: Option<Name>,
        /// Give the whole action where a role holds part of one. This widens access, but never from reading to writing
        #[arg(long)]
        round_up: bool,
        /// What the cluster's authenticator puts before user names
        #[arg(long, default_value = "", value_name = "TEXT")]
        user_prefix: String,
        /// What it puts before group names
        #[arg(long, default_value = "", value_name = "TEXT")]
        group_prefix: String,
    },
}

impl From {
    /// With the name of the context, if it came from one.
    async fn survey(self) -> Result<(Survey, Option<String>)> {
        if self.files.is_empty() {
            let kubeconfig = kubeconfig::read(self.admin.kubeconfig.as_deref())?;
            let context = self.admin.context.or(kubeconfig.current_context.clone());
            return Ok((
                Survey::new(&list_all(&kubeconfig::client(kubeconfig, context.clone()).await?).await?),
                context,
            ));
        }
        let (found, problems): (Vec<_>, Vec<_>) =
            input::sources(&self.files)?.iter().map(read_export).partition_result();
        input::report(&problems.into_iter().map(|problem| *problem).collect_vec())?;
        let found = found.concat();
        ensure!(!found.is_empty(), "the input holds no Role, ClusterRole or binding");
        let survey = Survey::of_files(found);
        if let Some(assumption) = survey.assumption() {
            say(format!("note: {}", one_line(&assumption)));
        }
        Ok((survey, None))
    }
}

fn report(findings: &[Finding], all: bool) -> String {
    const PLACES_SHOWN: usize = 3;
    let admins = findings
        .iter()
        .filter(|finding| finding.power == Power::ClusterAdmin)
        .map(|finding| &finding.subject)
        .collect::<std::collections::HashSet<_>>();
    let sections = [
        (Power::ClusterAdmin, "As good as cluster-admin"),
        (Power::ReadSecrets, "Can read Secrets"),
        (Power::Shell, "Can open a shell"),
    ]
    .map(|(power, title)| {
        let shown = findings.iter().filter(|finding| {
            finding.power == power && (all || power == Power::ClusterAdmin || !admins.contains(&finding.subject))
        });
        let subjects = shown
            .chunk_by(|finding| &finding.subject)
            .into_iter()
            .map(|(subject, own)| (subject, own.collect_vec()))
            .collect_vec();
        let entries = subjects.iter().map(|(subject, own)| {
            let ways = own.iter().take(if all { usize::MAX } else { PLACES_SHOWN }).map(|finding| {
                let place =
                    finding.namespace.as_ref().map_or("everywhere".into(), |namespace| format!("in {namespace}"));
                let names = if finding.names.is_empty() {
                    String::new()
                } else {
                    format!(", only {}", finding.names.join(", "))
                };
                format!(
                    "\n    {}: {}",
                    one_line(&format!("{place}{names}")),
                    finding.chain.iter().map(|link| one_line(link)).join("\n      ")
                )
            });
            let more = own
                .len()
                .checked_sub(PLACES_SHOWN)
                .filter(|more| *more > 0 && !all)
                .map(|more| format!("\n    and in {more} more namespaces"))
                .unwrap_or_default();
            format!("\n  {}{}{more}", one_line(subject), ways.format(""))
        });
        let besides = if power == Power::ClusterAdmin || all { "" } else { ", besides those" };
        format!("{title}{besides}: {}{}", subjects.len(), entries.format(""))
    });
    sections.join("\n\n")
}

/// In a manifest, a binding's role may be in another file, and may give anything.
fn not_judged(dangling: &[String]) -> String {
    if dangling.is_empty() {
        return String::new();
    }
    let lines = dangling.iter().map(|binding| one_line(binding)).join("\n  ");
    format!("\n\nNot judged, because the role is missing: {}\n  {lines}", dangling.len())
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Scan { from, all } => {
                let (survey, _) = from.survey().await?;
                let (shown, folded): (Vec<_>, Vec<_>) =
                    scan(&survey).into_iter().partition(|finding| all || !finding.system);
                let dangling = survey.dangling().collect_vec();
                context.output.show(&json!({"findings": shown, "dangling": dangling}), |_| {
                    report(&shown, all) + &not_judged(&dangling)
                })?;
                match folded.iter().unique_by(|finding| &finding.subject).count() {
                    0 => {}
                    count => say(format!("{count} system components are folded away; --all shows them")),
                }
                Ok(())
            }
            Self::Import(Import::Rbac { from, cluster, round_up, user_prefix, group_prefix }) => {
                let (survey, named) = from.survey().await?;
                let cluster = cluster
                    .or_else(|| named?.parse().ok())
                    .or_else(|| "imported".parse().ok())
                    .context("give the cluster's name with --cluster")?;
                say(format!("the draft holds only in a cluster registered as {cluster}; --cluster names another"));
                let draft = import(&survey, &ImportOptions { cluster, user_prefix, group_prefix, round_up });
                draft.notes.iter().for_each(|note| say(format!("note: {}", one_line(note))));
                context.output.objects(&draft.objects().cloned().collect_vec())
            }
            Self::Crds => context.output.objects(&crds::definitions()),
        }
    }
}
