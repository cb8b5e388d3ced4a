//! Deciding a request as the gateway would, without sending it or recording anything.

use jiff::Timestamp;
use keelward_authority::{
    Error, Result,
    routing::{Backing, Routed, ServingMode},
};
use keelward_policy::{Verdict, catalogue::Class};

use crate::{advice, cluster_request::ClusterRequest, creation, namespaces};

/// How a request would be allowed.
pub(super) struct Rehearsal {
    /// The policy's verdict. A list of one's own namespaces has none.
    pub verdict: Option<Verdict>,
    /// The groups that it would go to the cluster with.
    pub backing: Backing,
}

/// Says how a request would be allowed, or fails with the refusal that it would get.
pub(super) async fn rehearse(request: &ClusterRequest, routed: &Routed<'_>) -> Result<Rehearsal> {
    let who = request.operation.principal()?;
    let mode = routed.open_mode(who);
    let verdict = match mode {
        // A question about reading Secrets is about reading them whole.
        ServingMode::Masked => {
            return Err(Error::Refused(format!("{}{}", routed.reason(who), advice::NAMES_OF_SECRETS)));
        }
        ServingMode::OwnNamespaces => {
            namespaces::visible(request, routed).await?;
            None
        }
        _ => Some(rehearse_plain(request, routed).await?),
    };
    let backing = Backing::new(routed.state(), who, routed.attributes(), mode, verdict);
    Ok(Rehearsal { verdict, backing })
}

async fn rehearse_plain(request: &ClusterRequest, routed: &Routed<'_>) -> Result<Verdict> {
    let who = request.operation.principal()?;
    let verdict = routed.verdict(who);
    if !verdict.is_allowed() {
        return Err(Error::Refused(routed.reason(who)));
    }
    if let Some(why) = routed.harm_to_managed_objects() {
        return Err(Error::Refused(why.into()));
    }
    if let Some(why) = routed.evasion_of_recording(who, false).or_else(|| routed.escape_from_limit(who)) {
        return Err(Error::Refused(why));
    }
    check_every_namespace(request, routed).await?;

    // A question about `patch` is taken to mean an edit, and not a server-side apply.
    let is_apply = false;
    if let Some(implied) = routed.implied_creation(is_apply)
        && let Some(creating) = creation::route(request, routed, &implied).await?
        && !creating.verdict(who).is_allowed()
    {
        return Err(creation::explain(Error::Refused(creating.reason(who))));
    }
    Ok(verdict)
}

/// A deny inside a namespace protects that Namespace, but only from a request that names it, as every real change
/// does. So a question with no name is put for each.
async fn check_every_namespace(request: &ClusterRequest, routed: &Routed<'_>) -> Result<()> {
    let attributes = routed.attributes();
    if routed.class() != Class::NamespaceChange || attributes.name.is_some() || attributes.verb == "create" {
        return Ok(());
    }
    let policy = &routed.state().policy;
    let who = request.operation.principal()?;
    let now = Timestamp::now();
    let view = namespaces::all(&request.link).await?;
    for (name, labels) in &view.labels {
        let question = routed.request_on_namespace(who, name, labels);
        let verdict = policy.decide(&question, now);
        if !verdict.is_allowed() {
            return Err(Error::Refused(policy.reason(&question, verdict)));
        }
    }
    Ok(())
}
