//! Tokens, locks, and the streams that they end.

use anyhow::Result;
use itertools::Itertools;
use keelward_policy::syntax::{Duration, Principal};
use serde_json::json;

use super::{Context, wait};
use crate::output::{cell, each, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make, list and revoke API tokens
    #[command(subcommand)]
    Token(Token),
    /// Refuse a principal everything, and end their streams and grants
    Lock {
        id: Principal,
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Lift a lock
    Unlock { id: Principal },
    /// List the locks
    Locks,
    /// List those who have signed in or been given a token
    People,
    /// End a person's tokens, and drop what their provider said about them
    Forget { id: Principal },
    /// List the watches, logs, shells and port-forwards that are open
    Streams,
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new token
    Create {
        /// Whose it is [default: yours]
        #[arg(long = "for", value_name = "ID")]
        holder: Option<Principal>,
        /// [default: 24h]
        #[arg(long, value_name = "TIME")]
        ttl: Option<Duration>,
        #[arg(long, default_value = "")]
        description: String,
    },
    List {
        #[arg(long = "for", value_name = "ID")]
        holder: Option<Principal>,
    },
    /// End a token or a sign-in, with its streams
    Revoke { id: String },
    /// Replace the key that signs direct tokens
    RotateIssuerKey,
}

const TOKEN: &str = "id principal kind description issuedBy issuedAt expiresAt";

impl Token {
    async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Create { holder, ttl, description } => {
                let mutation = format!(
                    "mutation($for: String, $ttl: String, $text: String!) {{ createToken(principal: $for, ttl: $ttl, description: $text) {{ secret token {{ {TOKEN} }} }} }}"
                );
                let mut new = context.call(&mutation, json!({"for": holder, "ttl": ttl, "text": description})).await?;
                let mut token = new["token"].take();
                token["token"] = new["secret"].take();
                context.output.show(&token, |token| cell(&token["token"]))
            }
            Self::List { holder } => {
                let tokens = context
                    .call(
                        &format!("query($for: String) {{ tokens(principal: $for) {{ {TOKEN} }} }}"),
                        json!({"for": holder}),
                    )
                    .await?;
                context.output.list(
                    &tokens,
                    &[
                        ("ID", "/id"),
                        ("PRINCIPAL", "/principal"),
                        ("KIND", "/kind"),
                        ("EXPIRES", "/expiresAt"),
                        ("DESCRIPTION", "/description"),
                    ],
                )
            }
            Self::Revoke { id } => {
                let token = context
                    .call(
                        &format!("mutation($id: String!) {{ revokeToken(id: $id) {{ {TOKEN} }} }}"),
                        json!({"id": id}),
                    )
                    .await?;
                context.output.show(&token, |token| format!("token {id} of {} revoked", cell(&token["principal"])))
            }
            Self::RotateIssuerKey => {
                let id = context.call("mutation { rotateIssuerKey }", json!({})).await?;
                context
                    .output
                    .show(&json!({"keyId": id}), |_| format!("direct tokens are now signed with the key {}", cell(&id)))
            }
        }
    }
}

/// The gateway enforces a lock at once. Direct sign-in does when each cluster's RBAC has changed.
async fn confirm(context: &Context, mutation: &str, variables: serde_json::Value, done: String) -> Result<()> {
    let client = context.client().await?;
    let committed = client.call(mutation, variables.clone()).await?;
    let (revision, warnings) = (&committed["revision"], &committed["warnings"]);
    for warning in each(warnings) {
        say(format!("warning: {}", cell(warning)));
    }
    // Someone who has just locked themselves cannot ask.
    let clusters =
        wait::until(&client, revision, Duration::from_secs(10), |cluster| cluster.enforced || !cluster.reachable).await;
    let clusters = clusters
        .inspect_err(|error| say(format!("warning: cannot tell which clusters have confirmed it: {error}")))
        .unwrap_or_default();
    let unconfirmed = clusters
        .iter()
        .filter(|cluster| !cluster.enforced && !cluster.revoked)
        .map(wait::Enforcement::name)
        .collect_vec();
    if !unconfirmed.is_empty() {
        say(format!(
            "warning: the gateway enforces this, but the RBAC of these clusters has not confirmed it: {}",
            unconfirmed.join(", ")
        ));
    }
    context.output.show(
        &json!({"principal": variables["id"], "revision": revision, "unconfirmed": unconfirmed, "warnings": warnings}),
        |_| done,
    )
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let list = async |query, columns| context.output.list(&context.call(query, json!({})).await?, columns);
        match self {
            Self::Token(command) => command.run(context).await,
            Self::Lock { id, reason } => {
                let mutation = "mutation($id: String!, $reason: String!) { lock(principal: $id, reason: $reason) { revision warnings } }";
                confirm(context, mutation, json!({"id": id, "reason": reason}), format!("{id} locked")).await
            }
            Self::Unlock { id } => {
                confirm(
                    context,
                    "mutation($id: String!) { unlock(principal: $id) { revision warnings } }",
                    json!({"id": id}),
                    format!("{id} unlocked"),
                )
                .await
            }
            Self::Forget { id } => {
                confirm(
                    context,
                    "mutation($id: String!) { forgetPerson(principal: $id) { revision warnings } }",
                    json!({"id": id}),
                    format!("{id} forgotten"),
                )
                .await
            }
            Self::Locks => {
                list(
                    "{ locks { principal by at reason } }",
                    &[("PRINCIPAL", "/principal"), ("BY", "/by"), ("SINCE", "/at"), ("REASON", "/reason")],
                )
                .await
            }
            Self::People => {
                list(
                    "{ people { id provider teams mappedTeams locked } }",
                    &[("ID", "/id"), ("PROVIDER", "/provider"), ("TEAMS", "/teams"), ("LOCKED", "/locked")],
                )
                .await
            }
            Self::Streams => {
                let columns = &[
                    ("PRINCIPAL", "/principal"),
                    ("CLUSTER", "/cluster"),
                    ("VERB", "/verb"),
                    ("RESOURCE", "/resource"),
                    ("NAMESPACE", "/namespace"),
                    ("NAME", "/name"),
                    ("SINCE", "/openedAt"),
                ];
                list("{ streams { requestId principal cluster verb resource namespace name openedAt } }", columns).await
            }
        }
    }
}
