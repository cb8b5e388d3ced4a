//! The routes to each power. A direct one is the very request. The others are the escalations that Kubernetes lists in
//! its good practices for RBAC.

use keelward_policy::catalogue::RBAC_GROUP;

use super::{
    finding::Power::{self, BecomeAccount, BecomeGroup, BecomeUser, ClusterAdmin, ReadSecrets, Shell},
    need::{
        NamedRule::{IsEnough, IsEnoughFor, LimitsThePower},
        Need,
        Scope::{AnyNamespace, ClusterWide},
    },
};

/// A set of permissions that together give some powers.
pub(super) struct Route {
    /// What the route gives.
    pub powers: &'static [Power],
    /// Whether a RoleBinding will do, and then the powers hold in its namespace. If not, it takes a ClusterRoleBinding.
    /// A route that holds only in a namespace does not give `ClusterAdmin`.
    pub namespaced: bool,
    /// All of these must be met, though not by one role. Only the first may limit the powers to named objects,
    /// unless the route has a `changed_role`.
    pub needs: &'static [Need],
    /// For a route that works only on certain roles, which those are. Its first two needs are to escalate a role and to
    /// write it, and they must be met for one and the same role.
    pub changed_role: Option<ChangedRole>,
    /// How the permissions lead to the powers, in words for the report. A direct route has none.
    pub escalation: Option<&'static str>,
}

/// Which role a subject must be able to change, for the rules that they add to come back to them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChangedRole {
    /// A ClusterRole that they are bound to, in the place where the route is to hold.
    BoundClusterRole,
    /// A Role that they are bound to.
    BoundRole,
    /// Any ClusterRole, if they are bound to an aggregated one. Whoever writes a role also chooses its labels, and so
    /// which roles take it in.
    Aggregated,
    /// Any role, because the route's other needs let them bind it. Binding a role with no rules takes no `bind`, so
    /// they can empty it, bind it and then fill it.
    Any,
}

impl Route {
    /// Whether RBAC allows the very request.
    pub fn is_direct(&self) -> bool {
        self.escalation.is_none()
    }
}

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
    Need::new(CHANGE, &["clusterroles"], RBAC).named_rule(LimitsThePower).scope(ClusterWide);
const ESCALATE_ROLE: Need = Need::new(&["escalate"], &["roles"], RBAC).named_rule(LimitsThePower);
const CHANGE_ROLE: Need = Need::new(CHANGE, &["roles"], RBAC).named_rule(LimitsThePower);
const CREATE_ROLE_BINDING: Need = Need::new(&["create"], &["rolebindings"], RBAC);

/// Every route, the plainest first. For each power, a subject is reported by the first route that they have.
pub(super) const ROUTES: &[Route] = &[
    // The direct routes.
    Route {
        powers: &[ClusterAdmin],
        namespaced: false,
        needs: &[Need::new(&["*"], &["*"], &["*"])],
        changed_role: None,
        escalation: None,
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[Need::new(READ, &["secrets"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: None,
    },
    Route {
        powers: &[Shell],
        namespaced: true,
        needs: &[EXEC.named_rule(LimitsThePower)],
        changed_role: None,
        escalation: None,
    },
    // Escalations to cluster-admin.
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["impersonate"], &["users"], CORE)],
        changed_role: None,
        escalation: Some("can act as any user"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[IMPERSONATE_MASTERS, IMPERSONATE_SOME_USER],
        changed_role: None,
        escalation: Some("can act as a member of system:masters"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[IMPERSONATE_MASTERS, IMPERSONATE_SOME_ACCOUNT],
        changed_role: None,
        escalation: Some("can act as a member of system:masters"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["escalate"], &["clusterroles"], RBAC), Need::new(CHANGE, &["clusterroles"], RBAC)],
        changed_role: None,
        escalation: Some("can add any rule to their own role"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["clusterrolebindings"], RBAC)],
        changed_role: None,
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
        changed_role: None,
        escalation: Some("can issue themselves a client certificate for any user"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(WRITE, &["mutatingwebhookconfigurations", "mutatingadmissionpolicies"], ADMISSION)
            .named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can rewrite every object that the cluster admits"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[Need::new(&["get", "create"], &["nodes/proxy"], CORE)],
        changed_role: None,
        escalation: Some("can run commands in every pod, through the kubelet"),
    },
    // Escalations to Secrets, shells and ServiceAccounts.
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[Need::new(WRITE, &["validatingwebhookconfigurations"], ADMISSION).named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can have every Secret that is written sent to them"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["pods"], CORE)],
        changed_role: None,
        escalation: Some("can run a pod that mounts any Secret, as any ServiceAccount"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[Need::new(WRITE, WORKLOADS, WORKLOAD_GROUPS).named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can run a workload that mounts any Secret, as any ServiceAccount"),
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: true,
        needs: &[Need::new(&["patch", "deletecollection"], &["secrets"], CORE)],
        changed_role: None,
        escalation: Some("gets a Secret's value back in the answer"),
    },
    Route {
        powers: &[ReadSecrets, BecomeAccount],
        namespaced: true,
        needs: &[EXEC],
        changed_role: None,
        escalation: Some("can read what running pods have mounted"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(CHANGE, &["pods/ephemeralcontainers"], CORE)],
        changed_role: None,
        escalation: Some("can add a container to a running pod"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[Need::new(&["escalate"], &["roles"], RBAC), Need::new(WRITE, &["roles"], RBAC)],
        changed_role: None,
        escalation: Some("can add any rule to a role"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[BIND_CLUSTER_ADMIN, Need::new(WRITE, &["rolebindings"], RBAC)],
        changed_role: None,
        escalation: Some("can bind any ClusterRole to themselves"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["serviceaccounts/token"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can make a token for a ServiceAccount"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["impersonate"], &["serviceaccounts"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can act as a ServiceAccount"),
    },
    Route {
        powers: &[BecomeAccount],
        namespaced: true,
        needs: &[Need::new(&["create"], &["secrets"], CORE), Need::new(READ, &["secrets"], CORE).named_rule(IsEnough)],
        changed_role: None,
        escalation: Some("can have a ServiceAccount's token put into a Secret"),
    },
    Route {
        powers: &[ReadSecrets],
        namespaced: false,
        needs: &[
            Need::new(&["create"], &["persistentvolumes"], CORE),
            Need::new(&["create"], &["persistentvolumeclaims"], CORE).scope(AnyNamespace),
        ],
        changed_role: None,
        escalation: Some("can hand a node's files to a pod, by a hostPath volume"),
    },
    // Escalations that work only on certain roles.
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE],
        changed_role: Some(ChangedRole::BoundClusterRole),
        escalation: Some("can add any rule to that role, which they hold"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_ROLE, CHANGE_ROLE],
        changed_role: Some(ChangedRole::BoundRole),
        escalation: Some("can add any rule to that role, which they hold"),
    },
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE],
        changed_role: Some(ChangedRole::Aggregated),
        escalation: Some("can write any rule into a role that this one aggregates"),
    },
    Route {
        powers: CLUSTER_OR_NAMESPACE_POWERS,
        namespaced: true,
        needs: &[
            Need::new(&["escalate"], &["clusterroles"], RBAC).scope(ClusterWide),
            Need::new(&["create"], &["clusterroles"], RBAC).scope(ClusterWide),
        ],
        changed_role: Some(ChangedRole::Aggregated),
        escalation: Some("can write any rule into a role that this one aggregates"),
    },
    Route {
        powers: ALL_POWERS,
        namespaced: false,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE, Need::new(&["create"], &["clusterrolebindings"], RBAC)],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_CLUSTER_ROLE, CHANGE_CLUSTER_ROLE, CREATE_ROLE_BINDING],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
    },
    Route {
        powers: NAMESPACE_POWERS,
        namespaced: true,
        needs: &[ESCALATE_ROLE, CHANGE_ROLE, CREATE_ROLE_BINDING],
        changed_role: Some(ChangedRole::Any),
        escalation: Some("can bind a role to themselves, and then add any rule to it"),
    },
    // Steps to named users and groups, who may be admins.
    Route {
        powers: &[BecomeUser],
        namespaced: false,
        needs: &[Need::new(&["impersonate"], &["users"], CORE).named_rule(LimitsThePower)],
        changed_role: None,
        escalation: Some("can act as a named user"),
    },
    Route {
        powers: &[BecomeGroup],
        namespaced: false,
        needs: &[IMPERSONATE_GROUPS, IMPERSONATE_SOME_USER],
        changed_role: None,
        escalation: Some("can act as a member of a named group"),
    },
    Route {
        powers: &[BecomeGroup],
        namespaced: false,
        needs: &[IMPERSONATE_GROUPS, IMPERSONATE_SOME_ACCOUNT],
        changed_role: None,
        escalation: Some("can act as a member of a named group"),
    },
];
