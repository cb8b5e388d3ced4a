//! The routes to each power. A direct one is the very request. The others are the escalations that Kubernetes lists in
//! its good practices for RBAC.

use super::{
    need::{
        NamedRule::{IsEnough, IsEnoughFor, LimitsThePower},
        Need,
        Scope::{AnyNamespace, ClusterWide},
    },
    route::{
        Barrier, ChangedRole,
        Power::{self, BecomeAccount, BecomeGroup, BecomeUser, ClusterAdmin, ReadSecrets, Shell},
        Route,
    },
};
use crate::catalogue::RBAC_GROUP;

const ALL_POWERS: &[Power] = &[ClusterAdmin, ReadSecrets, Shell];
const NAMESPACE_POWERS: &[Power] = &[ReadSecrets, Shell, BecomeAccount];
const CLUSTER_OR_NAMESPACE_POWERS: &[Power] = &[ClusterAdmin, ReadSecrets, Shell, BecomeAccount];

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

const IMPERSONATE_MASTERS: Need =
    Need::new(&["impersonate"], &["groups"], CORE).named_rule(IsEnoughFor(&["system:masters"]));
const IMPERSONATE_GROUPS: Need = Need::new(&["impersonate"], &["groups"], CORE).named_rule(LimitsThePower);
/// Kubernetes lets nobody impersonate a group without also impersonating some user.
const IMPERSONATE_SOME_USER: Need = Need::new(&["impersonate"], &["users"], CORE).named_rule(IsEnough);
/// A ServiceAccount will do for that user. The right is checked in its namespace, and the stock `edit` has it.
const IMPERSONATE_SOME_ACCOUNT: Need =
    Need::new(&["impersonate"], &["serviceaccounts"], CORE).named_rule(IsEnough).scope(AnyNamespace);

const ESCALATE_CLUSTER_ROLE: Need =
    Need::new(&["escalate"], &["clusterroles"], RBAC).named_rule(LimitsThePower).scope(ClusterWide);
const CHANGE_CLUSTER_ROLE: Need =
    Need::new(CHANGE, &["clusterroles"], RBAC).named_rule(LimitsThePower).scope(ClusterWide).ordinary();
const ESCALATE_ROLE: Need = Need::new(&["escalate"], &["roles"], RBAC).named_rule(LimitsThePower);
const CHANGE_ROLE: Need = Need::new(CHANGE, &["roles"], RBAC).named_rule(LimitsThePower).ordinary();
const CREATE_ROLE_BINDING: Need = Need::new(&["create"], &["rolebindings"], RBAC).ordinary();

/// Reading a Secret. It leads to a denied one only where that is.
pub const READ_SECRETS: Need = Need::new(READ, &["secrets"], CORE).ordinary();
/// Changing a ConfigMap. It leads to a Secret only if a workload that holds one takes its commands from there.
pub const WRITE_CONFIG_MAPS: Need = Need::new(WRITE, &["configmaps"], CORE).ordinary();
/// Replacing or deleting a Secret. The one can change what a workload runs, and the answer to the other can hold it.
pub const CHANGE_SECRETS: Need = Need::new(&["update", "delete"], &["secrets"], CORE);
/// Switching an admission policy off, or another on. It gives nothing by itself, and would open routes again.
pub const CHANGE_ADMISSION: Need = Need::new(
    &["create", "update", "patch", "delete", "deletecollection"],
    &["validatingadmissionpolicies", "validatingadmissionpolicybindings", "mutatingadmissionpolicybindings"],
    ADMISSION,
);

/// Every route, the plainest first. For each power, a subject is reported by the first route that they have.
pub const ROUTES: &[Route] = &[
    // The direct routes.
    Route {
        powers: &[ClusterAdmin],
        namespaced: false,
        needs: &[Need::new(&["*"], &["*"], &["*"])],
        changed_role: None,
        escalation: None,
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[READ_SECRETS.named_rule(LimitsThePower)],
        changed_role: None,
        escalation: None,
        barrier: Barrier::Deny,
    },
    Route {
        powers: &[Shell],
        namespaced: true,
        needs: &[EXEC.named_rule(LimitsThePower)],
        changed_role: None,
        escalation: None,
        barrier: Barrier::Admission,
    },
    // Escalations to cluster-admin.
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["impersonate"], &["users"], CORE)],
        changed_role: None,
        escalation: Some("can act as any user"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[IMPERSONATE_MASTERS, IMPERSONATE_SOME_USER],
        changed_role: None,
        escalation: Some("can act as a member of system:masters"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[IMPERSONATE_MASTERS, IMPERSONATE_SOME_ACCOUNT],
        changed_role: None,
        escalation: Some("can act as a member of system:masters"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[
            Need::new(&["escalate"], &["clusterroles"], RBAC),
            Need::new(CHANGE, &["clusterroles"], RBAC).ordinary(),
        ],
        changed_role: None,
        escalation: Some("can add any rule to their own role"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["clusterrolebindings"], RBAC).ordinary()],
        changed_role: None,
        escalation: Some("can bind cluster-admin to themselves"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[
            Need::new(&["create"], &["certificatesigningrequests"], CERTIFICATES).ordinary(),
            Need::new(CHANGE, &["certificatesigningrequests/approval"], CERTIFICATES),
            Need::new(&["approve"], &["signers"], CERTIFICATES)
                .named_rule(IsEnoughFor(&["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"])),
        ],
        changed_role: None,
        escalation: Some("can issue themselves a client certificate for any user"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(WRITE, &["mutatingwebhookconfigurations", "mutatingadmissionpolicies"], ADMISSION)
            .named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can rewrite every object that the cluster admits"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["get", "create"], &["nodes/proxy"], CORE)],
        changed_role: None,
        escalation: Some("can run commands in every pod, through the kubelet"),
        barrier: Barrier::Engine,
    },
    // Escalations to Secrets, shells and ServiceAccounts.
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[Need::new(WRITE, &["validatingwebhookconfigurations"], ADMISSION).named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can have every Secret that is written sent to them"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["pods"], CORE)],
        changed_role: None,
        escalation: Some("can run a pod that mounts any Secret, as any ServiceAccount"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(WRITE, WORKLOADS, WORKLOAD_GROUPS).named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can run a workload that mounts any Secret, as any ServiceAccount"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(CHANGE, &["pods"], CORE)],
        changed_role: None,
        escalation: Some("can change the image of a running pod"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["controllerrevisions"], &["apps"])],
        changed_role: None,
        escalation: Some("can forge a revision from which a StatefulSet makes its pods"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[Need::new(&["patch", "deletecollection"], &["secrets"], CORE)],
        changed_role: None,
        escalation: Some("gets a Secret's value back in the answer"),
        barrier: Barrier::Deny,
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[EXEC],
        changed_role: None,
        escalation: Some("can read what running pods have mounted"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(CHANGE, &["pods/ephemeralcontainers"], CORE)],
        changed_role: None,
        escalation: Some("can add a container to a running pod"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(&["escalate"], &["roles"], RBAC), Need::new(WRITE, &["roles"], RBAC).ordinary()],
        changed_role: None,
        escalation: Some("can add any rule to a role"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["rolebindings"], RBAC).ordinary()],
        changed_role: None,
        escalation: Some("can bind any ClusterRole to themselves"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["serviceaccounts/token"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can make a token for a ServiceAccount"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["impersonate"], &["serviceaccounts"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can act as a ServiceAccount"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["secrets"], CORE), READ_SECRETS.named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can have a ServiceAccount's token put into a Secret"),
        barrier: Barrier::Admission,
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[
            Need::new(&["create"], &["persistentvolumes"], CORE),
            Need::new(&["create"], &["persistentvolumeclaims"], CORE).scope(AnyNamespace).ordinary(),
        ],
        changed_role: None,
        escalation: Some("can hand a node's files to a pod, by a hostPath volume"),
        barrier: Barrier::Engine,
    },
    // Escalations that work only on certain roles.
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE],
        changed_role: Some(ChangedRole::BoundClusterRole),
        escalation: Some("can add any rule to that role, which they hold"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_ROLE, CHANGE_ROLE],
        changed_role: Some(ChangedRole::BoundRole),
        escalation: Some("can add any rule to that role, which they hold"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE],
        changed_role: Some(ChangedRole::Aggregated),
        escalation: Some("can write any rule into a role that this one aggregates"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[
            Need::new(&["escalate"], &["clusterroles"], RBAC).scope(ClusterWide),
            Need::new(&["create"], &["clusterroles"], RBAC).scope(ClusterWide).ordinary(),
        ],
        changed_role: Some(ChangedRole::Aggregated),
        escalation: Some("can write any rule into a role that this one aggregates"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[
            ESCALATE_CLUSTER_ROLE,
            CHANGE_CLUSTER_ROLE,
            Need::new(&["create"], &["clusterrolebindings"], RBAC).ordinary(),
        ],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE, CREATE_ROLE_BINDING],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_ROLE, CHANGE_ROLE, CREATE_ROLE_BINDING],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
        barrier: Barrier::Engine,
    },
    // Steps to named users and groups, who may be admins.
    Route {
        powers: &[BecomeUser],
        namespaced: false,
        needs: &[Need::new(&["impersonate"], &["users"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can act as a named user"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[BecomeGroup],
        namespaced: false,
        needs: &[IMPERSONATE_GROUPS, IMPERSONATE_SOME_USER],
        changed_role: None,
        escalation: Some("can act as a member of a named group"),
        barrier: Barrier::Engine,
    },
    Route {
        powers: &[BecomeGroup],
        namespaced: false,
        needs: &[IMPERSONATE_GROUPS, IMPERSONATE_SOME_ACCOUNT],
        changed_role: None,
        escalation: Some("can act as a member of a named group"),
        barrier: Barrier::Engine,
    },
];
