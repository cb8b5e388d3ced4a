//! `keelward request`: just-in-time access.

use anyhow::Result;
use keelward_policy::syntax::{Duration, Name, Reference};
use serde_json::{Value, json};

use super::Context;
use crate::output::{cell, each};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask for what an AccessPolicy offers
    Create {
        policy: Reference,
        #[arg(long)]
        reason: String,
        /// It runs from approval [default: the longest that the policy gives]
        #[arg(long, value_name = "TIME")]
        duration: Option<Duration>,
        /// Narrow the grant to one cluster
        #[arg(long)]
        cluster: Option<Name>,
        /// Narrow the grant to one namespace
        #[arg(short, long)]
        namespace: Option<Name>,
    },
    /// List your own requests, and those that you may act on
    List {
        /// Only those that are pending or active
        #[arg(long)]
        open: bool,
    },
    /// List what you may ask for
    Offers,
    /// Approve someone else's request
    Approve { id: String },
    /// Turn down someone else's request
    Deny {
        id: String,
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Withdraw a request, or end a grant
    Revoke {
        id: String,
        #[arg(long, default_value = "")]
        reason: String,
    },
}

const FIELDS: &str = "id policy role scope requester reason duration cluster namespace state createdAt approvedBy approvalsNeeded endsAt closedBy closedReason";

fn describe(request: &Value) -> String {
    let (id, state) = (cell(&request["id"]), cell(&request["state"]));
    match &*state {
        "Pending" => format!(
            "request {id} has {} of {} approvals; an approver runs: keelward request approve {id}",
            each(&request["approvedBy"]).count(),
            request["approvalsNeeded"]
        ),
        "Active" => format!("request {id} is active until {}", cell(&request["endsAt"])),
        _ => format!("request {id} is {}", state.to_lowercase()),
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let close = |field, id, reason| {
            (
                format!(
                    "mutation($id: String!, $reason: String!) {{ {field}(id: $id, reason: $reason) {{ {FIELDS} }} }}"
                ),
                json!({"id": id, "reason": reason}),
            )
        };
        let (mutation, variables) = match self {
            Self::Create { policy, reason, duration, cluster, namespace } => (
                format!(
                    "mutation($policy: String!, $reason: String!, $duration: String, $cluster: String, $namespace: String) {{
                        requestAccess(policy: $policy, reason: $reason, duration: $duration, cluster: $cluster, namespace: $namespace) {{ {FIELDS} }} }}"
                ),
                json!({"policy": policy, "reason": reason, "duration": duration, "cluster": cluster, "namespace": namespace}),
            ),
            Self::Approve { id } => (format!("mutation($id: String!) {{ approveRequest(id: $id) {{ {FIELDS} }} }}"), json!({"id": id})),
            Self::Deny { id, reason } => close("denyRequest", id, reason),
            Self::Revoke { id, reason } => close("revokeRequest", id, reason),
            Self::List { open } => {
                let requests = context.call(&format!("{{ accessRequests {{ {FIELDS} }} }}"), json!({})).await?;
                let shown = each(&requests).filter(|request| !open || request["state"] == "Pending" || request["state"] == "Active");
                let columns = [("ID", "/id"), ("STATE", "/state"), ("REQUESTER", "/requester"), ("POLICY", "/policy"), ("FOR", "/duration"), ("ENDS", "/endsAt"), ("REASON", "/reason")];
                return context.output.list(&shown.cloned().collect(), &columns);
            }
            Self::Offers => {
                let offers = context.call("{ offers { policy description role scope maxDuration approvalsNeeded } }", json!({})).await?;
                return context.output.list(&offers, &[("POLICY", "/policy"), ("ROLE", "/role"), ("SCOPE", "/scope"), ("LONGEST", "/maxDuration"), ("APPROVALS", "/approvalsNeeded")]);
            }
        };
        context.output.show(&context.call(&mutation, variables).await?, describe)
    }
}
