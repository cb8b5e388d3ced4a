//! What the policy says about one cluster, in that cluster's own terms.

use jiff::Timestamp;
use keelward_authority::{Cluster, State};
use keelward_policy::{
    Kubernetes, Request, Resource,
    catalogue::{ActionId, Permission},
    rbac::{self, Namespaces, Rbac, Subject},
    syntax::{Labels, Principal},
};

use super::question::Question;

/// The policy, as it applies to one cluster at one moment.
pub(super) struct PolicyView<'a> {
    pub state: &'a State,
    pub cluster: &'a Cluster,
    pub namespaces: &'a Namespaces,
    pub user_prefix: &'a str,
    pub now: Timestamp,
}

impl<'a> PolicyView<'a> {
    /// The user and the groups that a principal is to the cluster, after signing in directly.
    pub fn subjects(&self, who: &Principal) -> Vec<Subject> {
        let mut subjects = self.state.policy.direct_subjects(who, self.user_prefix);
        subjects.push(Subject::Group("system:authenticated".into()));
        subjects
    }

    /// Each namespace, and then `None` for the whole cluster.
    pub fn places(&self) -> Vec<Option<&'a str>> {
        self.namespaces.keys().map(|name| Some(name.as_str())).chain([None]).collect()
    }

    /// The RBAC that the cluster would hold if it had no ceiling.
    pub fn projection(&self) -> Rbac {
        let cluster = rbac::Cluster {
            id: self.cluster.id(),
            namespaces: self.namespaces,
            user_prefix: self.user_prefix,
            ceiling: None,
        };
        self.state.policy.project(cluster, self.now)
    }

    /// The action that a request with this permission is, if the catalogue has one.
    pub fn action_of(&self, permission: &Permission) -> Option<ActionId> {
        self.state.policy.catalogue().for_request(&permission.group, &permission.resource, &permission.verb)
    }

    /// The policy's answer to a question. It refuses whatever is not in the catalogue.
    pub fn allows(&self, question: &Question) -> bool {
        let Some(action) = self.action_of(&question.permission) else { return false };
        self.allows_action(question.who, action, question.namespace, question.name.as_deref())
    }

    /// The engine's decision, for someone who signs in directly. A namespace that the cluster does not have is taken to
    /// have no labels.
    pub fn allows_action(
        &self,
        who: &Principal,
        action: ActionId,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> bool {
        let no_labels = Labels::new();
        let labels = namespace.and_then(|namespace| self.namespaces.get(namespace)).unwrap_or(&no_labels);
        let place = Kubernetes { cluster: self.cluster.id(), namespace, namespace_labels: Some(labels), name };
        let request = Request { principal: who, action, resource: Resource::Kubernetes(place), target: None };
        let policy = &self.state.policy;
        policy.decide(&request, self.now).is_allowed() && policy.recording_policy_for(&request).is_none()
    }
}
