//! Where pods come from, and which of their fields lead to a Secret.
//!
//! A path is written with dots, and `[]` stands for each item of a list: `volumes[].secret.secretName`.

use std::sync::LazyLock;

use itertools::iproduct;
use serde_json::Value;

/// A built-in kind that is a pod, or has a template for one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WorkloadKind {
    /// Its API group. The core group is the empty string.
    pub group: &'static str,
    /// What an object's `kind` says.
    pub kind: &'static str,
    /// What URLs call it.
    pub resource: &'static str,
    /// The path of the pod's `metadata` and `spec`, with a dot at its end. It is empty for a Pod.
    pub template: &'static str,
}

/// Every such kind.
pub static WORKLOAD_KINDS: [WorkloadKind; 9] = [
    WorkloadKind { group: "", kind: "Pod", resource: "pods", template: "" },
    WorkloadKind { group: "", kind: "PodTemplate", resource: "podtemplates", template: "template." },
    WorkloadKind { group: "", kind: "ReplicationController", resource: "replicationcontrollers", template: TEMPLATE },
    WorkloadKind { group: "apps", kind: "DaemonSet", resource: "daemonsets", template: TEMPLATE },
    WorkloadKind { group: "apps", kind: "Deployment", resource: "deployments", template: TEMPLATE },
    WorkloadKind { group: "apps", kind: "ReplicaSet", resource: "replicasets", template: TEMPLATE },
    WorkloadKind { group: "apps", kind: "StatefulSet", resource: "statefulsets", template: TEMPLATE },
    WorkloadKind { group: "batch", kind: "Job", resource: "jobs", template: TEMPLATE },
    WorkloadKind { group: "batch", kind: "CronJob", resource: "cronjobs", template: "spec.jobTemplate.spec.template." },
];

/// The earlier templates of a StatefulSet, from which it may still make pods. Its schema does not show them.
pub static REVISIONS: WorkloadKind = WorkloadKind {
    group: "apps",
    kind: "ControllerRevision",
    resource: "controllerrevisions",
    template: "data.spec.template.",
};

const TEMPLATE: &str = "spec.template.";
const CONTAINER_LISTS: [&str; 3] = ["containers[].", "initContainers[].", "ephemeralContainers[]."];

/// The capabilities that Kubernetes' baseline standard lets a container add.
const HARMLESS_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Which values of a field reach the node.
#[derive(Debug, Clone, Copy)]
pub(super) enum Danger {
    AnyValue,
    True,
    AllBut(&'static [&'static str]),
}

impl Danger {
    pub(super) fn is_in(self, value: &Value) -> bool {
        match self {
            Self::AnyValue => true,
            Self::True => *value == true,
            Self::AllBut(harmless) => !harmless.iter().any(|text| value == text),
        }
    }
}

/// The fields of a pod's `spec` whose Secret goes to a container, or to a storage server that the pod names.
///
/// `imagePullSecrets` is not among them: the kubelet shows that Secret only to the registry that it is for.
pub static SECRET_FIELDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let of_pod = [
        "volumes[].secret.secretName",
        "volumes[].projected.sources[].secret.name",
        "volumes[].azureFile.secretName",
        "volumes[].cephfs.secretRef.name",
        "volumes[].cinder.secretRef.name",
        "volumes[].csi.nodePublishSecretRef.name",
        "volumes[].flexVolume.secretRef.name",
        "volumes[].iscsi.secretRef.name",
        "volumes[].rbd.secretRef.name",
        "volumes[].scaleIO.secretRef.name",
        "volumes[].storageos.secretRef.name",
    ];
    paths(&of_pod, &["env[].valueFrom.secretKeyRef.name", "envFrom[].secretRef.name"])
});

/// The fields of a pod's `spec` that name a ConfigMap.
pub static CONFIG_MAP_FIELDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let of_pod = ["volumes[].configMap.name", "volumes[].projected.sources[].configMap.name"];
    paths(&of_pod, &["env[].valueFrom.configMapKeyRef.name", "envFrom[].configMapRef.name"])
});

/// The fields of a pod's `spec` that lead out of its containers, to a node that has every Secret of its pods.
pub(super) static NODE_FIELDS: LazyLock<Vec<(String, Danger)>> = LazyLock::new(|| {
    let of_pod = [
        ("volumes[].hostPath", Danger::AnyValue),
        // The kubelet runs git on the node, and with it the repository's hooks.
        ("volumes[].gitRepo", Danger::AnyValue),
        ("hostNetwork", Danger::True),
        ("hostPID", Danger::True),
        ("hostIPC", Danger::True),
        ("securityContext.windowsOptions.hostProcess", Danger::True),
    ];
    let of_container = [
        ("securityContext.privileged", Danger::True),
        ("securityContext.capabilities.add[]", Danger::AllBut(HARMLESS_CAPABILITIES)),
        ("securityContext.procMount", Danger::AllBut(&["Default"])),
        ("securityContext.windowsOptions.hostProcess", Danger::True),
    ];
    let in_containers =
        iproduct!(CONTAINER_LISTS, of_container).map(|(list, (path, danger))| ([list, path].concat(), danger));
    of_pod.into_iter().map(|(path, danger)| (path.to_owned(), danger)).chain(in_containers).collect()
});

fn paths(of_pod: &[&str], of_container: &[&str]) -> Vec<String> {
    let in_containers = iproduct!(CONTAINER_LISTS, of_container).map(|(list, path)| [list, path].concat());
    of_pod.iter().map(|path| (*path).to_owned()).chain(in_containers).collect()
}

/// Every value at a path.
pub(super) fn values_at<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values = vec![root];
    for part in path.split_terminator('.') {
        let field = part.trim_end_matches("[]");
        values = values.into_iter().filter_map(|value| value.get(field)).collect();
        if part.ends_with("[]") {
            values = values.into_iter().filter_map(Value::as_array).flatten().collect();
        }
    }
    values
}
