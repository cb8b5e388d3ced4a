//! Changing a Namespace by `k8s/namespaces/manage`.

use jiff::Timestamp;
use keelward_kubernetes::{namespace::Namespace, request::ApiRequest};
use keelward_policy::{
    Kubernetes, NamespaceEdit, POD_SECURITY_LABEL, Request, Verdict,
    catalogue::Class,
    syntax::{Labels, Name, Principal},
};

use super::{duties::Duties, requests::InCluster};
use crate::{Error, Operation, Permit, Result, Right, judge::Judge, routing::Routed};

/// To make one change to a Namespace.
pub struct ManageNamespace {
    /// Where it is.
    pub cluster: Name,
    /// The caller's own request, whose options go with the change.
    pub request: ApiRequest,
    /// What to do.
    pub write: NamespaceWrite,
    pub(super) duties: Option<Box<Duties>>,
}

/// A change to a Namespace. The object that was judged is the one that is sent, so the cluster refuses it if the
/// Namespace has changed or been created since.
pub enum NamespaceWrite {
    /// Creates this object.
    Create(Namespace),
    /// Replaces the Namespace with this object, which has the `resourceVersion` that it was made from.
    Replace(Namespace),
    /// Deletes it, as the caller asked.
    Delete,
}

impl ManageNamespace {
    /// Refuses a caller who may not manage a namespace at all. Only a refusal is recorded.
    pub fn check_caller(operation: &Operation, routed: &Routed, name: &str, labels: &Labels) -> Result<()> {
        let _recorded_later = Judge::new(operation, routed.state).by_policy(routed.right_to_manage(name, labels))?;
        Ok(())
    }

    /// Takes `k8s/namespaces/manage`, within the rules for names and labels. `before` is the Namespace now, and `after`
    /// what the request would make of it. A new one with no Pod Security level is given the lowest that it may have.
    pub async fn permit(
        operation: &Operation,
        routed: &Routed<'_>,
        request: &ApiRequest,
        before: Option<&Namespace>,
        mut after: Option<Namespace>,
    ) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, routed.state);
        let policy = &routed.state.policy;
        let principal = judge.principal()?;
        let cluster = routed.cluster.id();
        let Some(known) = before.or(after.as_ref()).map(|namespace| namespace.metadata.clone()) else {
            return Err(Error::internal("a change to no Namespace"));
        };
        let name = known.name.as_str();
        let fits_request = request.attributes() == Some(routed.attributes)
            && routed.attributes.name.as_deref().is_none_or(|named| named == name)
            && after.is_none() == (routed.attributes.verb == "delete");
        if !fits_request || !routed.changes_namespace() {
            return Err(Error::internal("the Namespace is not that of the request"));
        }

        let right = routed.right_to_manage(name, &known.labels);
        let allowance = judge.by_policy(right)?;
        let edit = NamespaceEdit { principal, cluster, name, before: None, after: Some(&known.labels) };
        if before.is_none()
            && let Some(new) = &mut after
        {
            let lowest = policy.lowest_pod_security(&edit, judge.now);
            new.metadata.labels.entry(POD_SECURITY_LABEL.into()).or_insert(lowest.to_string());
        }

        let edit = NamespaceEdit {
            before: before.map(|namespace| &namespace.metadata.labels),
            after: after.as_ref().map(|namespace| &namespace.metadata.labels),
            ..edit
        };
        policy.check_namespace_edit(&edit, judge.now).map_err(|why| judge.refuse_right(right, why))?;
        if let Some(field) = after.as_ref().and_then(|after| after.other_change_from(before)) {
            return Err(
                judge.refuse_right(right, format!("changing {field} of a Namespace takes k8s/namespaces/write"))
            );
        }

        let write = match after {
            Some(object) if before.is_none() => NamespaceWrite::Create(object),
            Some(object) => NamespaceWrite::Replace(object),
            None => NamespaceWrite::Delete,
        };
        let doing = match write {
            NamespaceWrite::Create(_) => "creating it",
            NamespaceWrite::Replace(_) => "changing it",
            NamespaceWrite::Delete => "deleting it",
        };
        let allowance =
            allowance.because(&if request.is_dry_run() { format!("{doing}, as a dry run") } else { doing.into() });
        let duties = Duties::of(&judge, routed, &allowance)?;
        let action = Self { cluster: routed.cluster.name.clone(), request: request.clone(), write, duties };
        judge.permit_after_durable_record(allowance, action).await
    }
}

impl InCluster for ManageNamespace {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}

impl Routed<'_> {
    /// Whether the request creates, changes or deletes one Namespace, and not a subresource of it.
    fn changes_namespace(&self) -> bool {
        self.class() == Class::NamespaceChange
            && self.attributes.resource == "namespaces"
            && self.attributes.verb != "deletecollection"
    }

    /// Whether the request is a change to a Namespace that its own action neither allows nor denies, from someone with
    /// a right in the cluster. It may be theirs to manage, or be no change at all.
    pub fn may_try_namespace(&self, principal: &Principal) -> bool {
        self.changes_namespace()
            && self.verdict(principal) == Verdict::NotGranted
            && self.state.policy.has_right_in_cluster(principal, self.cluster.id(), Timestamp::now())
    }

    /// Whether the principal has any right in a namespace of the request's cluster, and no deny hides it from them.
    pub fn is_own_namespace(&self, principal: &Principal, name: &str, labels: &Labels) -> bool {
        let policy = &self.state.policy;
        let now = Timestamp::now();
        let Some(read) = policy.catalogue().for_request("", "namespaces", "get") else { return false };
        let reading = Request { action: read, ..self.request_on_namespace(principal, name, labels) };
        !matches!(policy.decide(&reading, now), Verdict::Denied(_))
            && policy.has_right_in_namespace(principal, self.cluster.id(), (name, labels), now)
    }

    /// Whether an allow makes the principal a manager of a namespace. A deny may still refuse them.
    pub fn is_named_as_manager(&self, principal: &Principal, name: &str, labels: &Labels) -> bool {
        let policy = &self.state.policy;
        let managing = self.right_to_manage(name, labels).request(policy.catalogue(), principal);
        managing.is_ok_and(|managing| !policy.matching_allows(&managing, Timestamp::now()).is_empty())
    }

    /// `k8s/namespaces/manage`, in a namespace of the request's cluster.
    pub fn right_to_manage<'p>(&'p self, name: &'p str, labels: &'p Labels) -> Right<'p> {
        let place = Kubernetes {
            cluster: self.cluster.id(),
            namespace: Some(name),
            namespace_labels: Some(labels),
            name: None,
        };
        Right::Kubernetes(self.state.policy.catalogue().manage_namespaces(), place)
    }
}
