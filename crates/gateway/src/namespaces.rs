//! `kubectl get namespaces` for someone who may not read them all. The cluster does the filtering, by a label
//! selector, so paging, watches and every encoding work as they always do.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::Response;
use itertools::Itertools;
use keelward_authority::{Ask, Error, Result};
use keelward_policy::{Kubernetes, Resource, syntax::NAMESPACE_NAME_LABEL};
use serde_json::json;

use crate::{
    Visit,
    attributes::{Attributes, only_value},
    reply::{self, Body, status_object},
    route::{READ_METADATA, Routed},
    secrets::Form,
    upstream::Outgoing,
};

pub(crate) fn unavailable(visit: &Visit) -> Error {
    Error::Unavailable(format!("the namespaces of {} cannot be had just now", visit.link.name))
}

/// The caller's namespaces, among those that the request names.
pub(crate) async fn visible(visit: &Visit, routed: &Routed<'_>) -> Result<BTreeSet<String>> {
    let unknown = || unavailable(visit);
    let who = visit.operation.principal()?;
    let Some(name) = &routed.attributes.name else {
        let view = visit.link.watched().await.ok_or_else(unknown)?;
        return Ok(view
            .labels
            .iter()
            .filter(|(name, labels)| routed.shows(who, name, labels))
            .map(|(name, _)| name.clone())
            .collect());
    };
    if routed.shows(who, name, &visit.link.labels(name).await.ok_or_else(unknown)?) {
        return Ok([name.clone()].into());
    }
    Err(Error::Refused(format!("{who} has no right in the namespace {name:?}, and no k8s/namespaces/read")))
}

pub(crate) fn restrict(outgoing: &mut Outgoing, attributes: &Attributes, shown: &BTreeSet<String>) -> Result<()> {
    if attributes.verb == "watch" {
        outgoing.accept_only_json();
    }
    if attributes.verb != "get" {
        let theirs =
            only_value(outgoing.query.as_deref().unwrap_or_default(), "labelSelector").map_err(Error::bad_input)?;
        let ours = if shown.is_empty() {
            format!("!{NAMESPACE_NAME_LABEL}")
        } else {
            format!("{NAMESPACE_NAME_LABEL} in ({})", shown.iter().join(","))
        };
        // Ours comes first and is closed, so nothing in theirs can reach into it.
        let selector = [Some(ours), theirs.filter(|theirs| !theirs.trim().is_empty()).map(Into::into)]
            .into_iter()
            .flatten()
            .join(",");
        outgoing.set_parameter("labelSelector", &selector);
    }
    Ok(())
}

/// Says that a list or watch shows only some namespaces. A watch is cut into whole events, so that
/// [`expired_event`] can follow any of them.
pub(crate) fn mark_as_partial(mut response: Response<Body>, attributes: &Attributes) -> Response<Body> {
    if attributes.name.is_none() {
        reply::warn(&mut response, "only the namespaces in which you have a right are shown");
    }
    if attributes.verb == "watch" && response.status().is_success() {
        return response.map(|events| reply::lines(events, |event| Ok(event.to_vec())));
    }
    response
}

/// Makes a client list again.
pub(crate) fn expired_event() -> Bytes {
    format!("{}\n", json!({"type": "ERROR", "object": status_object(410, "Expired", "the set of namespaces that you may see has changed")})).into()
}

/// What to add to a refusal, so that the caller knows what to try.
pub(crate) fn advice(visit: &Visit, routed: &Routed, form: Form) -> String {
    const SHOWN: usize = 20;
    if routed.lacks_labels() {
        return ". The namespace's labels could not be read, and the decision may depend on them".into();
    }
    let spans_namespaces = routed.attributes.namespace.is_none() && routed.class().is_namespaced();
    if !spans_namespaces {
        return String::new();
    }
    let Some(view) = visit.link.namespaces.borrow().clone() else { return String::new() };
    let names_will_do = routed.reveals_secrets() && form != Form::Whole;
    let open = view.labels.iter().filter(|(name, labels)| {
        let there = Resource::Kubernetes(Kubernetes {
            cluster: routed.cluster.id(),
            namespace: Some(name),
            namespace_labels: Some(labels),
            name: None,
        });
        let allows = |action| visit.operation.allows(routed.state, Ask::on(action, there));
        allows(routed.action_name()) || (names_will_do && allows(READ_METADATA))
    });
    match &open.map(|(name, _)| name).collect_vec()[..] {
        [] => String::new(),
        names if names.len() > SHOWN => {
            format!(". It is allowed with -n in: {} and {} more", names[..SHOWN].iter().join(", "), names.len() - SHOWN)
        }
        names => format!(". It is allowed with -n in: {}", names.iter().join(", ")),
    }
}
