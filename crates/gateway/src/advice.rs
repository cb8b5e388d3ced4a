//! What is added to a refusal, so that the caller knows what to try. None of it goes into the audit log.

use keelward_authority::{DataAction, Right, routing::Routed};
use keelward_kubernetes::masking::Form;
use keelward_policy::Kubernetes;

use crate::cluster_request::ClusterRequest;

/// For a read of whole Secrets, by someone who may see their names.
pub(crate) const NAMES_OF_SECRETS: &str =
    ". Names can be seen without it: `kubectl get secrets`, `kubectl describe secret NAME`, `keelward helm list`";

/// For a list of one namespace, by a person who may see only some of its objects.
const SOME_NAMES: &str = ". You may see some of them by name, and -A lists those";

const MOST_NAMESPACES_NAMED: usize = 20;

/// Says that a namespace's labels were missing, or where a request across all namespaces would be allowed. It is empty
/// if there is nothing to say.
pub(crate) fn about_namespaces(request: &ClusterRequest, routed: &Routed, form: Form) -> String {
    if routed.labels_needed().is_some() {
        return ". The namespace's labels could not be read, and the decision may depend on them".into();
    }
    let spans_namespaces = routed.attributes().namespace.is_none() && routed.class().is_namespaced();
    if !spans_namespaces {
        let operation = &request.operation;
        let sees_some = operation.is_by_person()
            && operation.principal().is_ok_and(|who| routed.allow_of_some(who, false).is_some());
        return if sees_some { SOME_NAMES.into() } else { String::new() };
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
    if allowed_in.len() <= MOST_NAMESPACES_NAMED {
        return format!(". It is allowed with -n in: {}", allowed_in.join(", "));
    }
    let (named, others) = allowed_in.split_at(MOST_NAMESPACES_NAMED);
    format!(". It is allowed with -n in: {} and {} more", named.join(", "), others.len())
}
