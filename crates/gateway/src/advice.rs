//! What is added to a refusal, so that the caller knows what to try. None of it goes into the audit log.

use keelward_authority::{DataAction, Right, routing::Routed};
use keelward_kubernetes::masking::Form;
use keelward_policy::{Kubernetes, syntax::Labels};

use crate::cluster_request::ClusterRequest;

/// For a read of whole Secrets, by someone who may see their names.
pub(crate) const NAMES_OF_SECRETS: &str =
    ". Names can be seen without it: `kubectl get secrets`, `kubectl describe secret NAME`, `keelward helm list`";

/// For a list of one namespace, by a person who may see only some of its objects.
const SOME_NAMES: &str = ". You may see some of them by name, and -A lists those";

const MOST_NAMESPACES_NAMED: usize = 20;

/// Says that a namespace's labels were missing, which namespaces are the caller's, or where a request across all
/// namespaces would be allowed. It is empty if there is nothing to say.
pub(crate) fn about_namespaces(request: &ClusterRequest, routed: &Routed, form: Form) -> String {
    if routed.labels_needed().is_some() {
        return ". The namespace's labels could not be read, and the decision may depend on them".into();
    }
    let spans_namespaces = routed.attributes().namespace.is_none() && routed.class().is_namespaced();
    if !spans_namespaces {
        let operation = &request.operation;
        let sees_some = operation.is_by_person()
            && operation.principal().is_ok_and(|who| routed.allow_of_some(who, false).is_some());
        return if sees_some { SOME_NAMES.into() } else { own_namespaces(request, routed).unwrap_or_default() };
    }
    let Some(view) = request.link.namespaces() else { return String::new() };

    let operation = &request.operation;
    let state = routed.state();
    let masked_will_do = routed.reveals_secrets() && form != Form::Whole;
    let mut allowed_in = Vec::new();
    for (name, labels) in &view.labels {
        let place = Kubernetes {
            cluster: routed.cluster().id(),
            namespace: Some(name),
            namespace_labels: Some(labels),
            name: None,
        };
        let masked_right = Right::Data(DataAction::ReadSecretMetadata, place);
        if operation.allows(state, routed.right_at(place)) || (masked_will_do && operation.allows(state, masked_right))
        {
            allowed_in.push(name.as_str());
        }
    }

    if allowed_in.is_empty() {
        return String::new();
    }
    format!(". It is allowed with -n in: {}", first_few(&allowed_in))
}

/// Names the caller's namespaces, if the request is for one in which they have nothing.
fn own_namespaces(request: &ClusterRequest, routed: &Routed) -> Option<String> {
    let asked = routed.place().namespace?;
    let who = request.operation.principal().ok()?;
    let view = request.link.namespaces()?;
    let is_own = |(name, labels): (&String, &Labels)| routed.is_own_namespace(who, name, labels);
    if view.labels.get_key_value(asked).is_some_and(is_own) {
        return None;
    }
    let own: Vec<&str> = view.labels.iter().filter(|it| is_own(*it)).map(|(name, _)| name.as_str()).collect();
    if own.is_empty() { None } else { Some(format!(". Your namespaces in this cluster: {}", first_few(&own))) }
}

fn first_few(names: &[&str]) -> String {
    match names.split_at_checked(MOST_NAMESPACES_NAMED) {
        Some((named, others)) if !others.is_empty() => format!("{} and {} more", named.join(", "), others.len()),
        _ => names.join(", "),
    }
}
