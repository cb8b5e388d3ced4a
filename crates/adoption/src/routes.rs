//! The routes to each power. A direct one is the very request. The others are the escalations that Kubernetes lists in
//! its good practices for RBAC.

use itertools::{Itertools, iproduct};
use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::Rules,
};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    ClusterAdmin,
    ReadSecrets,
    Shell,
    /// Acting as a namespace's ServiceAccounts. It is reported only where that leads to cluster-admin.
    #[serde(skip)]
    BecomeAccount,
}

/// Any of these verbs on any of these resources, in any of these groups.
pub(crate) struct Need {
    verbs: &'static str,
    resources: &'static str,
    groups: &'static str,
    named: Named,
}

/// What comes of a rule that has `resourceNames`.
enum Named {
    /// It is as good as one without, if it has one of these.
    Among(&'static [&'static str]),
    /// It is as good as one without.
    Anything,
    /// The power holds for those names.
    Limits,
}

const fn need(verbs: &'static str, resources: &'static str, groups: &'static str) -> Need {
    Need { verbs, resources, groups, named: Named::Among(&[]) }
}

pub(crate) struct Route {
    pub powers: &'static [Power],
    /// Empty for a direct route.
    pub how: &'static str,
    /// A RoleBinding will do, and then it holds in that namespace.
    pub namespaced: bool,
    pub needs: &'static [Need],
}

const fn route(powers: &'static [Power], namespaced: bool, needs: &'static [Need], how: &'static str) -> Route {
    Route { powers, how, namespaced, needs }
}

use Power::{BecomeAccount, ClusterAdmin, ReadSecrets, Shell};
const ALL: &[Power] = &[ClusterAdmin, ReadSecrets, Shell];
const INSIDE: &[Power] = &[ReadSecrets, Shell, BecomeAccount];
const WRITE: &str = "create update patch";
const CERTIFICATES: &str = "certificates.k8s.io";
const EXEC: Need = need("create get", "pods/exec pods/attach", "");

/// The plainest first: a subject is reported by the first that it has.
pub(crate) const ROUTES: &[Route] = &[
    route(&[ClusterAdmin], false, &[need("*", "*", "*")], ""),
    route(&[ReadSecrets], true, &[need("get list watch", "secrets", "").named(Named::Limits)], ""),
    route(&[Shell], true, &[EXEC.named(Named::Limits)], ""),
    route(ALL, false, &[need("impersonate", "users", "")], "can act as any user"),
    route(
        ALL,
        false,
        &[
            need("impersonate", "groups", "").named(Named::Among(&["system:masters"])),
            need("impersonate", "users serviceaccounts", "").named(Named::Anything),
        ],
        "can act as a member of system:masters",
    ),
    route(
        ALL,
        false,
        &[need("escalate", "clusterroles", RBAC_GROUP), need("update patch", "clusterroles", RBAC_GROUP)],
        "can add any rule to their own role",
    ),
    route(
        ALL,
        false,
        &[
            need("bind", "clusterroles", RBAC_GROUP).named(Named::Among(&["cluster-admin"])),
            need(WRITE, "clusterrolebindings", RBAC_GROUP),
        ],
        "can bind cluster-admin to themselves",
    ),
    route(
        ALL,
        false,
        &[
            need("create", "certificatesigningrequests", CERTIFICATES),
            need("update patch", "certificatesigningrequests/approval", CERTIFICATES),
            need("approve", "signers", CERTIFICATES)
                .named(Named::Among(&["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"])),
        ],
        "can issue themselves a client certificate for any user",
    ),
    route(
        ALL,
        false,
        &[need(WRITE, "mutatingwebhookconfigurations mutatingadmissionpolicies", "admissionregistration.k8s.io")
            .named(Named::Anything)],
        "can rewrite every object that the cluster admits",
    ),
    route(ALL, false, &[need("get create", "nodes/proxy", "")], "can run commands in every pod, through the kubelet"),
    route(
        &[ReadSecrets],
        false,
        &[need(WRITE, "validatingwebhookconfigurations", "admissionregistration.k8s.io").named(Named::Anything)],
        "can have every Secret that is written sent to them",
    ),
    route(
        &[ReadSecrets, BecomeAccount],
        true,
        &[need("create", "pods", "")],
        "can run a pod that mounts any Secret, as any ServiceAccount",
    ),
    route(
        &[ReadSecrets, BecomeAccount],
        true,
        &[need(
            WRITE,
            "deployments statefulsets daemonsets replicasets replicationcontrollers jobs cronjobs",
            "apps batch ",
        )
        .named(Named::Anything)],
        "can run a workload that mounts any Secret, as any ServiceAccount",
    ),
    route(
        &[ReadSecrets],
        true,
        &[need("patch deletecollection", "secrets", "")],
        "gets a Secret's value back in the answer",
    ),
    route(&[ReadSecrets, BecomeAccount], true, &[EXEC], "can read what running pods have mounted"),
    route(
        INSIDE,
        true,
        &[need("update patch", "pods/ephemeralcontainers", "")],
        "can add a container to a running pod",
    ),
    route(
        INSIDE,
        true,
        &[need("escalate", "roles", RBAC_GROUP), need(WRITE, "roles", RBAC_GROUP)],
        "can add any rule to a role",
    ),
    route(
        INSIDE,
        true,
        &[
            need("bind", "clusterroles", RBAC_GROUP).named(Named::Among(&["cluster-admin"])),
            need(WRITE, "rolebindings", RBAC_GROUP),
        ],
        "can bind any ClusterRole to themselves",
    ),
    route(
        &[BecomeAccount],
        true,
        &[need("create", "serviceaccounts/token", "").named(Named::Limits)],
        "can make a token for a ServiceAccount",
    ),
    route(
        &[BecomeAccount],
        true,
        &[need("impersonate", "serviceaccounts", "").named(Named::Limits)],
        "can act as a ServiceAccount",
    ),
    route(
        &[BecomeAccount],
        true,
        &[need("create", "secrets", ""), need("get list watch", "secrets", "").named(Named::Anything)],
        "can have a ServiceAccount's token put into a Secret",
    ),
    route(
        &[ReadSecrets],
        false,
        &[need("create", "persistentvolumes", ""), need("create", "persistentvolumeclaims", "")],
        "can hand a node's files to a pod, by a hostPath volume",
    ),
];

/// How a role meets a need: the rule, and the names that it is limited to.
#[derive(Clone)]
pub(crate) struct Met {
    pub permission: Permission,
    pub names: Vec<String>,
}

impl Need {
    const fn named(self, named: Named) -> Self {
        Self { named, ..self }
    }

    pub fn met_by(&self, rules: &Rules) -> Option<Met> {
        let wanted = iproduct!(self.verbs.split(' '), self.resources.split(' '), self.groups.split(' '))
            .map(|(verb, resource, group)| Permission::new(group, resource, verb));
        // A create carries no name, unless it is of a subresource.
        let counts = |wanted: &Permission, name: &Option<String>| {
            name.is_none() || wanted.resource.contains('/') || !["create", "deletecollection"].contains(&&*wanted.verb)
        };
        let cells = wanted
            .flat_map(|wanted| rules.iter().filter(move |(held, name)| held.implies(&wanted) && counts(&wanted, name)))
            .collect_vec();
        let (permission, name) = cells.iter().min_by_key(|(_, name)| name.is_some())?;
        let names: Vec<_> =
            cells.iter().filter_map(|(_, only)| only.clone()).filter(|_| name.is_some()).sorted().dedup().collect();
        let names = match self.named {
            Named::Limits => names,
            Named::Among(good) if name.is_some() && !names.iter().any(|name| good.contains(&&**name)) => return None,
            Named::Among(_) | Named::Anything => Vec::new(),
        };
        Some(Met { permission: permission.clone(), names })
    }
}
