//! One question: may I do this? A yes needs both the policy and the cluster's own RBAC.

use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use keelward_authority::{
    Error, Permit, Result, Snapshot,
    actions::{OpenRequest, Serving},
    routing::{Backing, Routed, ServingMode},
};
use keelward_kubernetes::{
    masking::Form,
    request::{Attributes, Target},
};
use keelward_policy::{
    NamespaceEdit, POD_SECURITY_LABEL, Verdict,
    catalogue::{Catalogue, Permission},
    object::PodSecurity,
};

use super::{question::as_sent, rehearsal::rehearse};
use crate::{
    across,
    cluster_request::ClusterRequest,
    escalation,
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
    // Any other URL takes what a request with no action does.
    let asked = match target {
        Target::Resource(asked) => asked,
        Target::Discovery | Target::Unknown => {
            Attributes { verb: "*".into(), group: "*".into(), resource: "*".into(), ..Attributes::default() }
        }
    };
    if asked.verb == "impersonate" {
        return Ok(no("nobody can impersonate through Keelward".into()));
    }

    // Every verb that is meant must be allowed.
    let catalogue = state.policy.catalogue();
    let mut status = no(format!("no action carries {}", asked.resource));
    for verb in verbs_meant(catalogue, &asked) {
        let attributes = as_sent(catalogue, Attributes { verb: verb.into(), ..asked.clone() });
        match confirm(request, state, permit, &attributes, asked.name.as_deref()).await {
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

/// The verb `*` stands for every verb that the catalogue has for the resource, if it has any.
fn verbs_meant(catalogue: &Catalogue, asked: &Attributes) -> Vec<String> {
    if asked.verb != "*" {
        return vec![asked.verb.to_string()];
    }
    let permissions = catalogue.iter().flat_map(|(_, action)| &action.carries);
    let is_on_resource =
        |held: &&Permission| held.group == asked.group && [&asked.resource, "*"].contains(&&*held.resource);
    let verbs: Vec<String> = permissions.filter(is_on_resource).map(|held| held.verb.clone()).collect();
    if verbs.is_empty() { vec!["*".into()] } else { verbs }
}

/// The `status` of a yes, or a refusal. `asked_name` is the name in the question, which a `create` does not carry.
async fn confirm(
    request: &ClusterRequest,
    state: &Snapshot,
    permit: &Permit<OpenRequest>,
    attributes: &Attributes,
    asked_name: Option<&str>,
) -> Result<SubjectAccessReviewStatus> {
    let who = request.operation.principal()?;
    let cluster = request.cluster(state)?;
    let routed = request.link.route(state, cluster, attributes).await?;
    if let Some(way) = narrower_way(request, &routed, asked_name).await? {
        return ask_cluster(request, permit, &way.checked, &way.backing, way.reason.into()).await;
    }
    let rehearsal = rehearse(request, &routed).await?;
    let reason = match rehearsal.verdict {
        Some(verdict) => state.policy.reason(&routed.request(who), verdict),
        None => "only namespaces in which you have a right".into(),
    };
    match ask_cluster(request, permit, attributes, &rehearsal.backing, reason.clone()).await {
        // The real request would be sent again.
        Err(Error::Refused(_))
            if escalation::may_follow(&routed, &Serving::Plain, who) && routed.may_administer(who) =>
        {
            ask_cluster(request, permit, attributes, &Backing::administering(), reason).await
        }
        answer => answer,
    }
}

/// How a request that the policy refuses as a whole would still be served.
struct NarrowerWay {
    /// The request that the cluster would check.
    checked: Attributes,
    backing: Backing,
    reason: &'static str,
}

async fn narrower_way(
    request: &ClusterRequest,
    routed: &Routed<'_>,
    asked_name: Option<&str>,
) -> Result<Option<NarrowerWay>> {
    let who = request.operation.principal()?;
    let state = routed.state();
    let attributes = routed.attributes();
    if routed.spans_namespaces()
        && let Some(portion) = across::portion(request, routed, None, Form::Whole).await?
        && let Some(part) = across::first_part(attributes, &portion)
    {
        let allow = request.link.route(state, routed.cluster(), &part).await?.allow_of_some(who, false);
        let backing = Backing::new(state, who, &part, ServingMode::Plain, allow.map(Verdict::Allowed));
        return Ok(Some(NarrowerWay { checked: part, backing, reason: across::PARTIAL }));
    }

    match asked_name {
        Some(name) if routed.may_try_namespace(who) => as_manager(request, routed, name).await,
        _ => Ok(None),
    }
}

/// The same, for a change to the named Namespace by one of its managers.
async fn as_manager(request: &ClusterRequest, routed: &Routed<'_>, name: &str) -> Result<Option<NarrowerWay>> {
    let who = request.operation.principal()?;
    let state = routed.state();
    let attributes = routed.attributes();
    let Some(mut labels) = request.link.labels(name).await else { return Ok(None) };
    if !routed.is_named_as_manager(who, name, &labels) || routed.harm_to_managed_objects().is_some() {
        return Ok(None);
    }
    if attributes.verb == "create" {
        labels.insert(POD_SECURITY_LABEL.into(), PodSecurity::Restricted.to_string());
    }
    let before = if attributes.verb == "create" { None } else { Some(&labels) };
    let after = if attributes.verb == "delete" { None } else { Some(&labels) };
    let edit = NamespaceEdit { principal: who, cluster: routed.cluster().id(), name, before, after };
    state.policy.check_namespace_edit(&edit, Timestamp::now()).map_err(Error::Refused)?;
    let backing = Backing::new(state, who, attributes, ServingMode::NamespaceTrial, None);
    Ok(Some(NarrowerWay { checked: attributes.clone(), backing, reason: "you manage this namespace" }))
}

/// The `status` of a yes for this reason, unless the cluster's own RBAC would refuse.
async fn ask_cluster(
    request: &ClusterRequest,
    permit: &Permit<OpenRequest>,
    attributes: &Attributes,
    backing: &Backing,
    reason: String,
) -> Result<SubjectAccessReviewStatus> {
    match second_check::ask(&request.link, permit, attributes, backing).await? {
        SecondCheck::Passes => Ok(yes(reason)),
        SecondCheck::Fails(why) => Err(Error::Refused(why)),
        SecondCheck::Unknown => {
            let doubt = "the policy allows it, and the cluster did not say whether its own RBAC does";
            Ok(SubjectAccessReviewStatus { evaluation_error: Some(doubt.into()), ..yes(reason) })
        }
    }
}
