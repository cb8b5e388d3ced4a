//! One question: may I do this? A yes needs both the policy and the cluster's own RBAC.

use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use keelward_authority::{Error, Permit, Result, Snapshot, actions::OpenRequest};
use keelward_kubernetes::request::{Attributes, Target};
use keelward_policy::catalogue::Catalogue;

use super::{question::as_sent, rehearsal::rehearse};
use crate::{
    cluster_request::ClusterRequest,
    second_check::{self, SecondCheck},
};

/// The `status` of a SelfSubjectAccessReview.
pub(super) async fn status(
    request: &ClusterRequest,
    state: &Snapshot,
    permit: &Permit<OpenRequest>,
    target: Target,
) -> Result<SubjectAccessReviewStatus> {
    if target.is_open() {
        return Ok(yes("open to whoever has a right in this cluster".into()));
    }
    let Target::Resource(asked) = target else { return Ok(no("no action carries that URL".into())) };
    if asked.group == "*" || asked.resource.contains('*') {
        let why = "Keelward gives no right to every resource, so ask about one, or use --list";
        return Ok(SubjectAccessReviewStatus {
            allowed: false,
            evaluation_error: Some(why.into()),
            ..Default::default()
        });
    }

    // Every verb that is meant must be allowed, and there must be at least one.
    let catalogue = state.policy.catalogue();
    let mut status = no(format!("no action carries {}", asked.resource));
    for verb in verbs_meant(catalogue, &asked) {
        let attributes = as_sent(catalogue, Attributes { verb: verb.into(), ..asked.clone() });
        match confirm(request, state, permit, &attributes).await {
            Ok(allowed) => status = allowed,
            Err(Error::Refused(why)) => return Ok(no(why)),
            Err(other) => return Err(other),
        }
    }
    Ok(status)
}

fn yes(reason: String) -> SubjectAccessReviewStatus {
    SubjectAccessReviewStatus { allowed: true, reason: Some(reason), ..Default::default() }
}

fn no(reason: String) -> SubjectAccessReviewStatus {
    SubjectAccessReviewStatus { allowed: false, reason: Some(reason), ..Default::default() }
}

/// The verb `*` stands for every verb that the catalogue has for the resource.
fn verbs_meant(catalogue: &Catalogue, asked: &Attributes) -> Vec<String> {
    if asked.verb != "*" {
        return vec![asked.verb.to_string()];
    }
    let permissions = catalogue.iter().flat_map(|(_, action)| &action.carries);
    let on_resource = permissions.filter(|held| held.group == asked.group && held.resource == asked.resource);
    on_resource.map(|held| held.verb.clone()).collect()
}

/// The `status` of a yes, or a refusal.
async fn confirm(
    request: &ClusterRequest,
    state: &Snapshot,
    permit: &Permit<OpenRequest>,
    attributes: &Attributes,
) -> Result<SubjectAccessReviewStatus> {
    let who = request.operation.principal()?;
    let cluster = request.cluster(state)?;
    let routed = request.link.route(state, cluster, attributes).await?;
    let rehearsal = rehearse(request, &routed).await?;
    let reason = match rehearsal.verdict {
        Some(verdict) => state.policy.reason(&routed.request(who), verdict),
        None => "only namespaces in which you have a right".into(),
    };
    match second_check::ask(&request.link, permit, attributes, &rehearsal.backing).await? {
        SecondCheck::Passes => Ok(yes(reason)),
        SecondCheck::Fails(why) => Err(Error::Refused(why)),
        SecondCheck::Unknown => {
            let doubt = "the policy allows it, and the cluster did not say whether its own RBAC does";
            Ok(SubjectAccessReviewStatus { evaluation_error: Some(doubt.into()), ..yes(reason) })
        }
    }
}
