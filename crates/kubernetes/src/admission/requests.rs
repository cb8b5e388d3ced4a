//! Which requests an admission policy of ours judges.

use itertools::Itertools;
use k8s_openapi::api::admissionregistration::v1::NamedRuleWithOperations;
use keelward_policy::catalogue::RBAC_GROUP;

use super::{fields::WORKLOAD_KINDS, names::ADMISSION_GROUP};
use crate::request::Attributes;

const SHELLS: [&str; 2] = ["pods/exec", "pods/attach"];

/// Whether our admission policies have a say in a request.
pub fn is_judged(request: &Attributes) -> bool {
    let is_listed =
        || written_resources().any(|(group, resource)| group == request.group && resource == request.resource);
    is_shell(request) || (request.creates_or_changes() && is_listed())
}

/// Whether a request runs a command in a pod, or attaches to one.
pub fn is_shell(request: &Attributes) -> bool {
    request.group.is_empty() && SHELLS.contains(&request.resource.as_str())
}

/// Whether a request is about a ValidatingAdmissionPolicy or the binding of one, whoever made it.
pub fn is_on_admission_policy(request: &Attributes) -> bool {
    request.group == ADMISSION_GROUP && request.resource.starts_with("validatingadmissionpolic")
}

/// The API group and the resource of each write that is judged.
fn written_resources() -> impl Iterator<Item = (&'static str, &'static str)> {
    let core = ["pods/ephemeralcontainers", "pods/status", "serviceaccounts/token", "secrets", "configmaps"];
    let rbac = ["roles", "clusterroles", "rolebindings", "clusterrolebindings"];
    let workloads = WORKLOAD_KINDS.iter().map(|kind| (kind.group, kind.resource));
    workloads.chain(core.map(|resource| ("", resource))).chain(rbac.map(|resource| (RBAC_GROUP, resource)))
}

/// The requests that are judged, with every default spelled out.
pub(super) fn resource_rules() -> Vec<NamedRuleWithOperations> {
    let texts = |texts: &[&str]| Some(texts.iter().map(|text| (*text).to_owned()).collect());
    let rule = |group: &str, resources: &[&str], operations: &[&str]| NamedRuleWithOperations {
        api_groups: texts(&[group]),
        api_versions: texts(&["v1"]),
        operations: texts(operations),
        resources: texts(resources),
        scope: Some("*".into()),
        ..Default::default()
    };
    let by_group = written_resources().into_group_map().into_iter().sorted();
    let writes = by_group.map(|(group, resources)| rule(group, &resources, &["CREATE", "UPDATE"]));
    writes.chain([rule("", &SHELLS, &["CONNECT"])]).collect()
}
