//! From the question in a review to the request that it is about.

use http::{Method, Uri};
use k8s_openapi::api::authorization::v1::{NonResourceAttributes, ResourceAttributes};
use keelward_kubernetes::request::{self, Attributes, Target};
use keelward_policy::catalogue::Catalogue;

/// What a review asks about: a resource, or else a URL.
pub(crate) fn target_of(resource: Option<&ResourceAttributes>, url: Option<&NonResourceAttributes>) -> Target {
    match (resource, url) {
        (Some(asked), _) => Target::Resource(attributes_of(asked)),
        (None, Some(asked)) => target_of_url(asked).unwrap_or(Target::Unknown),
        (None, None) => Target::Unknown,
    }
}

fn attributes_of(asked: &ResourceAttributes) -> Attributes {
    let mut resource = asked.resource.clone().unwrap_or_default();
    if let Some(subresource) = non_empty(asked.subresource.as_deref()) {
        resource = format!("{resource}/{subresource}");
    }
    Attributes {
        verb: asked.verb.clone().unwrap_or_default().into(),
        group: asked.group.clone().unwrap_or_default(),
        resource,
        namespace: non_empty(asked.namespace.as_deref()),
        name: non_empty(asked.name.as_deref()),
    }
}

/// Kubernetes makes no difference between an empty field and a missing one.
fn non_empty(field: Option<&str>) -> Option<String> {
    match field {
        None | Some("") => None,
        Some(text) => Some(text.to_owned()),
    }
}

/// The verb of a question about a URL is an HTTP method.
fn target_of_url(asked: &NonResourceAttributes) -> Option<Target> {
    let method: Method = asked.verb.as_deref()?.to_uppercase().parse().ok()?;
    let uri: Uri = asked.path.as_deref()?.parse().ok()?;
    request::parse(&method, uri.path(), uri.query()).ok()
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
