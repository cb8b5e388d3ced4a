//! One question: may I do this? A yes needs both the policy and the cluster's own RBAC.

use jiff::Timestamp;
use keelward_authority::{Error, Permit, Result, State};
use keelward_policy::{
    Verdict,
    catalogue::{Catalogue, Class},
};
use serde_json::{Value, json};

use crate::{
    Visit,
    attributes::{Attributes, Target},
    backing::{Backing, SecondCheck},
    creation, namespaces,
    route::{Routed, Way},
    secrets,
};

/// The `status` of a SelfSubjectAccessReview.
pub(super) async fn status(visit: &Visit, state: &State, target: Target, permit: &Permit) -> Result<Value> {
    if target.is_open() {
        return Ok(json!({"allowed": true, "reason": "open to whoever has a right in this cluster"}));
    }
    let Target::Resource(asked) = target else { return Ok(no("no action carries that URL")) };
    if asked.group == "*" || asked.resource.contains('*') {
        let why = "Keelward gives no right to every resource, so ask about one, or use --list";
        return Ok(json!({"allowed": false, "evaluationError": why}));
    }
    let mut status = no(&format!("no action carries {}", asked.resource));
    for verb in verbs_meant(state.policy.catalogue(), &asked) {
        let request = as_sent(state.policy.catalogue(), Attributes { verb: verb.into(), ..asked.clone() });
        match confirm(visit, state, &request, permit).await {
            Ok(yes) => status = yes,
            Err(Error::Refused(why)) => return Ok(no(&why)),
            Err(other) => return Err(other),
        }
    }
    Ok(status)
}

fn no(reason: &str) -> Value {
    json!({"allowed": false, "reason": reason})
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

/// What the real request would carry, where a question can say more. kubectl asks in the current namespace even about
/// nodes, and it can ask about creating a named object, whose name the authorizer never sees.
pub(super) fn as_sent(catalogue: &Catalogue, mut asked: Attributes) -> Attributes {
    if asked.verb == "deletecollection" || (asked.verb == "create" && asked.subresource().is_empty()) {
        asked.name = None;
    }
    let action = catalogue.for_request(&asked.group, &asked.resource, &asked.verb);
    if asked.is_namespace() {
        asked.namespace.clone_from(&asked.name);
    } else if action.is_some_and(|action| catalogue[action].class.is_cluster_scoped()) {
        asked.namespace = None;
    }
    asked
}

/// The `status` of a yes, or a refusal.
async fn confirm(visit: &Visit, state: &State, request: &Attributes, permit: &Permit) -> Result<Value> {
    let who = visit.operation.principal()?;
    let routed = Routed::new(state, visit.cluster(state)?, &visit.link, request).await?;
    let (way, verdict) = rehearse(visit, &routed).await?;
    let reason = match verdict {
        Some(verdict) => state.policy.reason(&routed.request(who), verdict),
        None => "only namespaces in which you have a right".into(),
    };
    match visit.second_check(&Backing::new(state, who, request, way, verdict), permit).await? {
        SecondCheck::Passes => Ok(json!({"allowed": true, "reason": reason})),
        SecondCheck::Fails(why) => Err(Error::Refused(why)),
        SecondCheck::Unknown => {
            let doubt = "the policy allows it, and the cluster did not say whether its own RBAC does";
            Ok(json!({"allowed": true, "reason": reason, "evaluationError": doubt}))
        }
    }
}

/// Decides a request as the gateway would, and records nothing. Returns how it would be served, and on what verdict.
pub(super) async fn rehearse(visit: &Visit, routed: &Routed<'_>) -> Result<(Way, Option<Verdict>)> {
    let who = visit.operation.principal()?;
    let refusal = |routed: &Routed| routed.state.policy.reason(&routed.request(who), routed.verdict(who));
    let verdict = routed.verdict(who);
    match routed.way(who) {
        Way::Redacted => Err(Error::Refused(refusal(routed) + secrets::WHAT_WORKS)),
        Way::OwnNamespaces => namespaces::visible(visit, routed).await.map(|_| (Way::OwnNamespaces, None)),
        Way::Plain if !verdict.is_allowed() => Err(Error::Refused(refusal(routed))),
        Way::Plain => {
            routed.spare_our_own()?;
            check_every_namespace(visit, routed).await?;
            if let Some(implied) = creation::implied_by(routed, false)
                && let Some(creating) = visit.route_creation(routed, &implied).await?
                && !creating.verdict(who).is_allowed()
            {
                return Err(creation::explain(Error::Refused(refusal(&creating))));
            }
            Ok((Way::Plain, Some(verdict)))
        }
    }
}

/// A deny inside a namespace protects that Namespace, but only from a request that names it, as every real change
/// does. So a question with no name is put for each.
async fn check_every_namespace(visit: &Visit, routed: &Routed<'_>) -> Result<()> {
    let Attributes { verb, name, .. } = routed.attributes;
    if routed.class() != Class::NamespaceChange || name.is_some() || verb == "create" {
        return Ok(());
    }
    let (policy, who, now) = (&routed.state.policy, visit.operation.principal()?, Timestamp::now());
    let view = visit.link.watched().await.ok_or_else(|| namespaces::unavailable(visit))?;
    for (name, labels) in &view.labels {
        let request = routed.request_on_namespace(who, name, labels);
        let verdict = policy.decide(&request, now);
        if !verdict.is_allowed() {
            return Err(Error::Refused(policy.reason(&request, verdict)));
        }
    }
    Ok(())
}
