//! `keelward request`: just-in-time access.

use anyhow::Result;
use keelward_policy::syntax::{Duration, Name, Reference};

use super::{Context, grant_use};
use crate::{
    client::graphql::requests::{AccessRequest, NewRequest, Offer, RequestState},
    output::Cell,
};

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
    /// Show one request, what was changed under it, and what of that could outlive it
    Show { id: String },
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

impl Command {
    /// Runs a subcommand of `request`.
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.client().await?;
        let output = context.output;
        match self {
            Self::Create { policy, reason, duration, cluster, namespace } => {
                let request = NewRequest {
                    policy: policy.to_string(),
                    reason: &reason,
                    duration: duration.map(|duration| duration.to_string()),
                    cluster: cluster.as_deref(),
                    namespace: namespace.as_deref(),
                };
                output.show(&client.request_access(request).await?, describe)
            }
            Self::Approve { id } => output.show(&client.approve_request(&id).await?, describe),
            Self::Deny { id, reason } => output.show(&client.deny_request(&id, &reason).await?, describe),
            Self::Revoke { id, reason } => output.show(&client.revoke_request(&id, &reason).await?, describe),
            Self::List { open } => {
                let mut requests = client.access_requests().await?;
                if open {
                    requests.retain(|request| request.state.is_open());
                }
                output.list(&requests, ["ID", "STATE", "REQUESTER", "POLICY", "FOR", "ENDS", "REASON"], request_row)
            }
            Self::Show { id } => output.show(&client.grant_use(&id).await?, grant_use::describe),
            Self::Offers => {
                let offers = client.offers().await?;
                output.list(&offers, ["POLICY", "ROLE", "SCOPE", "LONGEST", "APPROVALS"], offer_row)
            }
        }
    }
}

fn describe(request: &AccessRequest) -> String {
    let id = request.id.cell();
    match &request.state {
        RequestState::Pending => format!(
            "request {id} has {} of {} approvals; an approver runs: keelward request approve {id}",
            request.approved_by.len(),
            request.approvals_needed
        ),
        RequestState::Active => format!("request {id} is active until {}", request.ends_at.cell()),
        closed => format!("request {id} is {}", closed.to_string().to_lowercase()),
    }
}

fn request_row(request: &AccessRequest) -> [String; 7] {
    [
        request.id.cell(),
        request.state.to_string(),
        request.requester.cell(),
        request.policy.cell(),
        request.duration.cell(),
        request.ends_at.cell(),
        request.reason.cell(),
    ]
}

fn offer_row(offer: &Offer) -> [String; 5] {
    [
        offer.policy.cell(),
        offer.role.cell(),
        offer.scope.cell(),
        offer.max_duration.cell(),
        offer.approvals_needed.to_string(),
    ]
}
