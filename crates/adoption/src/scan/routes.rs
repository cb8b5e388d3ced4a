//! The routes to each power. A direct one is the very request. The others are the escalations that Kubernetes lists in
//! its good practices for RBAC.

use keelward_policy::catalogue::RBAC_GROUP;

use super::{
    finding::Power::{self, BecomeAccount, ClusterAdmin, ReadSecrets, Shell},
    need::{
        NamedRule::{IsEnough, IsEnoughFor, LimitsThePower},
        Need,
    },
};

/// A set of permissions that together give some powers.
pub(super) struct Route {
    /// What the route gives.
    pub powers: &'static [Power],
    /// Whether a RoleBinding will do, and then the powers hold in its namespace. If not, it takes a ClusterRoleBinding.
    pub namespaced: bool,
    /// All of these must be met, though not by one role. Only the first may limit the powers to named objects.
    pub needs: &'static [Need],
    /// How the permissions lead to the powers, in words for the report. A direct route has none.
    pub escalation: Option<&'static str>,
}

impl Route {
    /// Whether RBAC allows the very request.
    pub fn is_direct(&self) -> bool {
        self.escalation.is_none()
    }
}

const ALL_POWERS: &[Power] = &[ClusterAdmin, ReadSecrets, Shell];
const NAMESPACE_POWERS: &[Power] = &[ReadSecrets, Shell, BecomeAccount];

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch"];
const CHANGE: &[&str] = &["update", "patch"];

const CORE: &[&str] = &[""];
const RBAC: &[&str] = &[RBAC_GROUP];
const CERTIFICATES: &[&str] = &["certificates.k8s.io"];
const ADMISSION: &[&str] = &["admissionregistration.k8s.io"];

const WORKLOADS: &[&str] =
    &["deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "jobs", "cronjobs"];
const WORKLOAD_GROUPS: &[&str] = &["apps", "batch", ""];

/// Over WebSocket, a shell is a `get`.
const EXEC: Need = Need::new(&["create", "get"], &["pods/exec", "pods/attach"], CORE);
const BIND_CLUSTER_ADMIN: Need =
    Need::new(&["bind"], &["clusterroles"], RBAC).named_rule(IsEnoughFor(&["cluster-admin"]));

/// Every route, the plainest first. For each power, a subject is reported by the first route that they have.
pub(super) const ROUTES: &[Route] = &[
    // The direct routes.
    Route { powers: &[ClusterAdmin], namespaced: false, needs: &[Need::new(&["*"], &["*"], &["*"])], escalation: None },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[Need::new(READ, &["secrets"], CORE).named_rule(LimitsThePower)],
        escalation: None,
    },
    Route { powers: &[Shell], namespaced: true, needs: &[EXEC.named_rule(LimitsThePower)], escalation: None },
    // Escalations to cluster-admin.
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["impersonate"], &["users"], CORE)],
        escalation: Some("can act as any user"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[
            Need::new(&["impersonate"], &["groups"], CORE).named_rule(IsEnoughFor(&["system:masters"])),
            // Kubernetes lets nobody impersonate a group without also impersonating some user.
            Need::new(&["impersonate"], &["users", "serviceaccounts"], CORE).named_rule(IsEnough),
        ],
        escalation: Some("can act as a member of system:masters"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["escalate"], &["clusterroles"], RBAC), Need::new(CHANGE, &["clusterroles"], RBAC)],
        escalation: Some("can add any rule to their own role"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["clusterrolebindings"], RBAC)],
        escalation: Some("can bind cluster-admin to themselves"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[
            Need::new(&["create"], &["certificatesigningrequests"], CERTIFICATES),
            Need::new(CHANGE, &["certificatesigningrequests/approval"], CERTIFICATES),
            Need::new(&["approve"], &["signers"], CERTIFICATES)
                .named_rule(IsEnoughFor(&["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"])),
        ],
        escalation: Some("can issue themselves a client certificate for any user"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(WRITE, &["mutatingwebhookconfigurations", "mutatingadmissionpolicies"], ADMISSION)
            .named_rule(IsEnough)],
        escalation: Some("can rewrite every object that the cluster admits"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["get", "create"], &["nodes/proxy"], CORE)],
        escalation: Some("can run commands in every pod, through the kubelet"),
    },
    // Escalations to Secrets, shells and ServiceAccounts.
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[Need::new(WRITE, &["validatingwebhookconfigurations"], ADMISSION).named_rule(IsEnough)],
        escalation: Some("can have every Secret that is written sent to them"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["pods"], CORE)],
        escalation: Some("can run a pod that mounts any Secret, as any ServiceAccount"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(WRITE, WORKLOADS, WORKLOAD_GROUPS).named_rule(IsEnough)],
        escalation: Some("can run a workload that mounts any Secret, as any ServiceAccount"),
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[Need::new(&["patch", "deletecollection"], &["secrets"], CORE)],
        escalation: Some("gets a Secret's value back in the answer"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[EXEC],
        escalation: Some("can read what running pods have mounted"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(CHANGE, &["pods/ephemeralcontainers"], CORE)],
        escalation: Some("can add a container to a running pod"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(&["escalate"], &["roles"], RBAC), Need::new(WRITE, &["roles"], RBAC)],
        escalation: Some("can add any rule to a role"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["rolebindings"], RBAC)],
        escalation: Some("can bind any ClusterRole to themselves"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["serviceaccounts/token"], CORE).named_rule(LimitsThePower)],
        escalation: Some("can make a token for a ServiceAccount"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["impersonate"], &["serviceaccounts"], CORE).named_rule(LimitsThePower)],
        escalation: Some("can act as a ServiceAccount"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["secrets"], CORE), Need::new(READ, &["secrets"], CORE).named_rule(IsEnough)],
        escalation: Some("can have a ServiceAccount's token put into a Secret"),
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[
            Need::new(&["create"], &["persistentvolumes"], CORE),
            Need::new(&["create"], &["persistentvolumeclaims"], CORE),
        ],
        escalation: Some("can hand a node's files to a pod, by a hostPath volume"),
    },
];
