//! Telling someone where their request stands, and waiting until its grant works.
use anyhow::{Result, bail};
use itertools::Itertools;
use keelward_policy::syntax::Duration;
use tokio::time::{sleep, timeout};

use super::{Context, wait::poll_enforcement};
use crate::{
    client::{
        ApiError,
        graphql::{
            clusters::Enforcement,
            requests::{AccessRequest, RequestState},
        },
    },
    output::{Cell, finding_if, one_line, say},
};

const MOST_APPROVERS_NAMED: usize = 10;
/// How long a new grant waits for the clusters' own RBAC. The gateway has no need of that.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: std::time::Duration = std::time::Duration::from_secs(2);
/// A wait of hours must outlast a restart of the server, and must not go on for ever without one.
const MOST_FAILURES_IN_A_ROW: usize = 60;

// The `--wait` and `--timeout` flags of a request.
#[derive(clap::Args)]
pub struct Wait {
    /// Return when the grant works. If the request is turned down, say why and exit with 1
    #[arg(long)]
    wait: bool,
    /// How long to wait. The request stays open afterwards [default: until it lapses]
    #[arg(long, value_name = "TIME", requires = "wait")]
    timeout: Option<Duration>,
}

impl Wait {
    /// Prints a request that has just been made or, with `--wait`, what became of it.
    pub async fn report(&self, context: &Context, mut request: AccessRequest) -> Result<()> {
        warn(&request);
        if !self.wait {
            return context.output.show(&request, describe);
        }
        if matches!(request.state, RequestState::Pending) {
            say(describe(&request));
            let id = request.id.clone();
            let longest = self.timeout.map_or(std::time::Duration::MAX, Duration::unsigned);
            let Ok(answered) = timeout(longest, wait_for_answer(context, request)).await else {
                bail!("the request {} is still pending; the same command waits for it again", id.cell());
            };
            request = answered?;
        }
        let is_active = matches!(request.state, RequestState::Active);
        if is_active {
            wait_for_clusters(context, &request).await?;
        }
        context.output.show(&request, describe)?;
        finding_if(!is_active)
    }
}

async fn wait_for_answer(context: &Context, mut request: AccessRequest) -> Result<AccessRequest> {
    let mut failures = 0;
    while matches!(request.state, RequestState::Pending) {
        let next = match async { context.client().await?.access_request(&request.id, true).await }.await {
            Ok(next) => next,
            Err(error) if failures < MOST_FAILURES_IN_A_ROW && error.downcast_ref().is_none_or(ApiError::may_pass) => {
                if failures == 0 {
                    say(format!("warning: still waiting, though: {error:#}"));
                }
                failures += 1;
                sleep(RETRY_DELAY).await;
                continue;
            }
            Err(error) => return Err(error),
        };
        failures = 0;
        if matches!(next.state, RequestState::Pending) && next.approved_by != request.approved_by {
            say(describe(&next));
        }
        request = next;
    }
    Ok(request)
}

async fn wait_for_clusters(context: &Context, grant: &AccessRequest) -> Result<()> {
    let client = context.client().await?;
    let matters = |cluster: &Enforcement| grant.cluster.as_deref().is_none_or(|only| only == cluster.name());
    let is_done = |cluster: &Enforcement| !matters(cluster) || cluster.is_settled();
    let clusters = poll_enforcement(&client, grant.revision, CONFIRMATION_TIMEOUT, is_done).await?;
    let behind = clusters
        .iter()
        .filter(|cluster| matters(cluster) && !cluster.enforced)
        .map(Enforcement::name)
        .unique()
        .join(", ");
    if !behind.is_empty() {
        say(format!("warning: the gateway has the grant, but the RBAC of these has not confirmed it: {behind}"));
    }
    Ok(())
}

/// Prints a request's warnings on stderr.
pub fn warn(request: &AccessRequest) {
    for warning in &request.warnings {
        say(format!("warning: {}", warning.cell()));
    }
}

/// Where a request stands, and what comes next.
pub fn describe(request: &AccessRequest) -> String {
    let id = request.id.cell();
    match &request.state {
        RequestState::Pending => format!(
            "request {id} has {} of {} approvals; an approver runs: keelward request approve {id}\n{}",
            request.approved_by.len(),
            request.approvals_needed,
            who_can_approve(&request.approvers)
        ),
        RequestState::Active => format!("request {id} is active until {}", request.ends_at.cell()),
        RequestState::Lapsed => format!("request {id} is lapsed: nobody answered it within 24 hours"),
        RequestState::Extended => format!("request {id} is extended by the request {}", request.extended_by.cell()),
        closed => {
            let mut text = format!("request {id} is {}", closed.to_string().to_lowercase());
            if let Some(by) = &request.closed_by {
                text += &format!(" by {}", by.cell());
            }
            match request.closed_reason.as_deref() {
                None | Some("") => text,
                Some(reason) => format!("{text}: {}", one_line(reason)),
            }
        }
    }
}

fn who_can_approve(approvers: &[String]) -> String {
    let named = approvers.iter().take(MOST_APPROVERS_NAMED).map(Cell::cell).join(", ");
    match approvers.len() {
        0 => "nobody is left who can approve it".into(),
        1..=MOST_APPROVERS_NAMED => format!("who can approve it: {named}"),
        all => format!("who can approve it: {named} and {} more", all - MOST_APPROVERS_NAMED),
    }
}
