//! Actions on Kubernetes, and the RBAC rules that they carry.

use itertools::iproduct;

use super::{
    Action,
    Class::{self, ClusterScoped, Data, NamespaceChange, Namespaced},
    Permission, RBAC_GROUP,
};
use crate::object::ActionSpec;

/// What Kubernetes itself stores: group, namespaced resources, cluster-scoped resources. A `+` marks those with `/status`.
const STORED: &[(&str, &str, &str)] = &[
    (
        "",
        "pods+ services+ configmaps secrets serviceaccounts endpoints events limitranges persistentvolumeclaims+ \
         podtemplates replicationcontrollers+ resourcequotas+",
        "namespaces+ nodes+ persistentvolumes+",
    ),
    ("apps", "deployments+ statefulsets+ daemonsets+ replicasets+ controllerrevisions", ""),
    ("batch", "jobs+ cronjobs+", ""),
    ("autoscaling", "horizontalpodautoscalers+", ""),
    ("policy", "poddisruptionbudgets+", ""),
    ("networking.k8s.io", "ingresses+ networkpolicies", "ingressclasses ipaddresses servicecidrs+"),
    ("discovery.k8s.io", "endpointslices", ""),
    ("events.k8s.io", "events", ""),
    ("coordination.k8s.io", "leases leasecandidates", ""),
    (RBAC_GROUP, "roles rolebindings", "clusterroles clusterrolebindings"),
    (
        "storage.k8s.io",
        "csistoragecapacities",
        "csidrivers csinodes storageclasses volumeattachments+ volumeattributesclasses",
    ),
    ("resource.k8s.io", "resourceclaims+ resourceclaimtemplates", "deviceclasses devicetaintrules resourceslices"),
    ("certificates.k8s.io", "podcertificaterequests+", "certificatesigningrequests+ clustertrustbundles"),
    (
        "admissionregistration.k8s.io",
        "",
        "mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations \
         validatingadmissionpolicies+ validatingadmissionpolicybindings validatingwebhookconfigurations",
    ),
    ("apiextensions.k8s.io", "", "customresourcedefinitions+"),
    ("apiregistration.k8s.io", "", "apiservices+"),
    ("flowcontrol.apiserver.k8s.io", "", "flowschemas+ prioritylevelconfigurations+"),
    ("internal.apiserver.k8s.io", "", "storageversions+"),
    ("storagemigration.k8s.io", "", "storageversionmigrations+"),
    ("node.k8s.io", "", "runtimeclasses"),
    ("scheduling.k8s.io", "", "priorityclasses"),
];

const SCALE: &str = "get update patch";
const PROXY: &str = "get create update patch delete";

/// Everything else: action, class, group, resources, verbs. Rows with one name make one action.
const SPECIAL: &[(&str, Class, &str, &str, &str)] = &[
    ("pods/logs", Namespaced, "", "pods/log", "get"),
    // Over WebSocket a shell is a GET, and an ephemeral container is a shell by another name.
    ("pods/exec", Namespaced, "", "pods/exec pods/attach", "get create"),
    ("pods/exec", Namespaced, "", "pods/ephemeralcontainers", "get update patch"),
    ("pods/portForward", Namespaced, "", "pods/portforward", "get create"),
    ("pods/evict", Namespaced, "", "pods/eviction", "create"),
    ("pods/resize", Namespaced, "", "pods/resize", SCALE),
    ("pods/schedule", Namespaced, "", "pods/binding bindings", "create"),
    ("pods/proxy", Namespaced, "", "pods/proxy", PROXY),
    ("services/proxy", Namespaced, "", "services/proxy", PROXY),
    ("nodes/proxy", ClusterScoped, "", "nodes/proxy", PROXY),
    ("serviceaccounts/token", Namespaced, "", "serviceaccounts/token", "create"),
    ("deployments/scale", Namespaced, "apps", "deployments/scale", SCALE),
    ("statefulsets/scale", Namespaced, "apps", "statefulsets/scale", SCALE),
    ("replicasets/scale", Namespaced, "apps", "replicasets/scale", SCALE),
    ("replicationcontrollers/scale", Namespaced, "", "replicationcontrollers/scale", SCALE),
    // Both can rewrite a Namespace's labels, so a deny of writing it must stop them too.
    ("namespaces/write", NamespaceChange, "", "namespaces/status namespaces/finalize", "update patch"),
    ("componentstatuses/read", ClusterScoped, "", "componentstatuses", "get list watch"),
    (
        "certificatesigningrequests/approve",
        ClusterScoped,
        "certificates.k8s.io",
        "certificatesigningrequests/approval",
        SCALE,
    ),
    ("certificatesigningrequests/approve", ClusterScoped, "certificates.k8s.io", "signers", "approve"),
    ("tokenreviews/create", ClusterScoped, "authentication.k8s.io", "tokenreviews", "create"),
    ("subjectaccessreviews/create", ClusterScoped, "authorization.k8s.io", "subjectaccessreviews", "create"),
    ("localsubjectaccessreviews/create", Namespaced, "authorization.k8s.io", "localsubjectaccessreviews", "create"),
    ("pods.metrics.k8s.io/read", Namespaced, "metrics.k8s.io", "pods", "get list watch"),
    ("nodes.metrics.k8s.io/read", ClusterScoped, "metrics.k8s.io", "nodes", "get list watch"),
];

const DATA: [&str; 7] = [
    "k8s/secrets/readMetadata",
    "helm/releases/read",
    "helm/releases/readValues",
    "helm/releases/install",
    "helm/releases/upgrade",
    "helm/releases/rollback",
    "helm/releases/uninstall",
];

pub(super) fn actions() -> Vec<Action> {
    let mut actions: Vec<Action> = Vec::new();
    let mut carry = |name: &str, class, group, resources: &str, verbs: &str| {
        let name = format!("k8s/{name}");
        let permissions =
            iproduct!(resources.split(' '), verbs.split(' ')).map(|(on, verb)| Permission::new(group, on, verb));
        match actions.iter_mut().find(|action| action.name == name) {
            Some(action) => action.carries.extend(permissions),
            None => actions.push(Action { carries: permissions.collect(), ..Action::new(name, class) }),
        }
    };
    for &(group, namespaced, cluster_scoped) in STORED {
        let with = |list: &'static str, class| list.split_whitespace().map(move |entry| (entry, class));
        for (entry, class) in with(namespaced, Namespaced).chain(with(cluster_scoped, ClusterScoped)) {
            let plural = entry.trim_end_matches('+');
            // Secrets have no `read`, so that `*/read` never shows a value.
            let read = format!("{plural}/{}", if plural == "secrets" { "reveal" } else { "read" });
            let change = if plural == "namespaces" { NamespaceChange } else { class };
            carry(&read, class, group, plural, "get list watch");
            carry(&format!("{plural}/write"), change, group, plural, "create update patch");
            carry(&format!("{plural}/delete"), change, group, plural, "delete deletecollection");
            if entry != plural {
                let status = format!("{plural}/status");
                carry(&read, class, group, &status, "get");
                if change != NamespaceChange {
                    carry(&format!("{plural}/updateStatus"), class, group, &status, "update patch");
                }
            }
        }
    }
    SPECIAL.iter().for_each(|&(name, class, group, resources, verbs)| carry(name, class, group, resources, verbs));
    actions.extend(DATA.map(|name| Action::new(name, Data)));
    actions
}

pub(super) fn custom(spec: &ActionSpec) -> Action {
    let cells = spec.rules.iter().flat_map(|rule| iproduct!(&rule.api_groups, &rule.resources, &rule.verbs));
    Action {
        name: spec.action.clone(),
        class: if spec.namespaced { Namespaced } else { ClusterScoped },
        carries: cells.map(|(group, resource, verb)| Permission::new(group, resource, verb)).collect(),
        built_in: spec.built_in,
    }
}
