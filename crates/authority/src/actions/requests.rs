//! Requests that go to a cluster as the caller.

use keelward_kubernetes::request::{self, ApiRequest, Attributes, Target};
use keelward_policy::syntax::Name;

use crate::{
    Cluster, Decision, Error, Operation, Permit, Result, Snapshot,
    judge::{Allowance, Entry, Judge},
    permit::Durability,
    routing::{Backing, Routed, ServingMode, VisibleNamespaces},
};

/// An action that a caller takes in one cluster.
pub trait InCluster {
    /// The cluster's name.
    fn cluster(&self) -> &Name;
}

/// How a request is served, with what that mode needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Serving {
    /// As asked.
    Plain,
    /// With the values taken out of the Secrets in the answer.
    Masked,
    /// Narrowed to these namespaces.
    OwnNamespaces(VisibleNamespaces),
}

impl Serving {
    /// The mode alone.
    pub fn mode(&self) -> ServingMode {
        match self {
            Self::Plain => ServingMode::Plain,
            Self::Masked => ServingMode::Masked,
            Self::OwnNamespaces(_) => ServingMode::OwnNamespaces,
        }
    }
}

/// To send one request for a Kubernetes resource.
pub struct ResourceRequest {
    /// Where it goes.
    pub cluster: Name,
    /// The method and URL that were judged.
    pub request: ApiRequest,
    /// What must be done to it, or to its answer, on the way.
    pub serving: Serving,
    /// The groups that it goes with.
    pub backing: Backing,
}

impl ResourceRequest {
    /// Takes the request's own action, or what the way of serving it takes. `routed` must be made from `request`.
    pub fn decide(
        operation: &Operation,
        routed: &Routed,
        request: &ApiRequest,
        serving: Serving,
    ) -> Result<Decision<Self>> {
        let attributes = routed.attributes;
        if request.attributes() != Some(attributes) {
            return Err(Error::internal("a request was routed by the attributes of another"));
        }
        let judge = Judge::new(operation, routed.state);
        let mut allowance = judge.resource_request(routed, serving.mode())?;
        if let Some(why) = routed.harm_to_managed_objects() {
            return Err(judge.refuse_right(routed.right(), why));
        }
        if attributes.subresource() == "exec" {
            let query = request.query().unwrap_or_default();
            allowance.record.command = request::values(query, "command").map(Into::into).collect();
        }

        let only_reads = attributes.is_read() && !attributes.is_interactive() && !routed.reveals_secrets();
        let durability = if only_reads { Durability::Queued } else { Durability::Durable };
        let backing = Backing::new(routed.state, judge.principal()?, attributes, serving.mode(), allowance.verdict);
        let action = Self { cluster: routed.cluster.name.clone(), request: request.clone(), serving, backing };
        Ok(judge.decision(allowance, action, durability))
    }

    /// Decides again, after a wait. Only a refusal is recorded.
    pub fn recheck(operation: &Operation, routed: &Routed, mode: ServingMode) -> Result<()> {
        let _recorded_before = Judge::new(operation, routed.state).resource_request(routed, mode)?;
        Ok(())
    }
}

impl Judge<'_> {
    fn resource_request(&self, routed: &Routed, mode: ServingMode) -> Result<Allowance> {
        match mode {
            ServingMode::Masked if routed.reveals_secrets() => self.by_policy(routed.masked_right()),
            ServingMode::Masked => Err(Error::internal("only a read of Secrets can be masked")),
            ServingMode::OwnNamespaces if routed.open_mode(self.principal()?) == ServingMode::OwnNamespaces => {
                let name = routed.attributes.name.as_deref().unwrap_or_default();
                self.by_rule(Entry::new("gateway/ownNamespaces").named(name).in_cluster(&routed.cluster.name))
            }
            ServingMode::OwnNamespaces | ServingMode::Plain => self.by_policy(routed.right()),
        }
    }
}

impl InCluster for ResourceRequest {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}

/// To let a request also create its object. See [`Routed::implied_creation`].
pub struct ImpliedCreation {
    /// Where the object would be created.
    pub cluster: Name,
    /// The `create` that the cluster's authorizer will be asked about.
    pub attributes: Attributes,
    /// The groups that the request needs for it.
    pub backing: Backing,
}

impl ImpliedCreation {
    /// Takes the action that carries `create`.
    pub async fn permit(operation: &Operation, creation: &Routed<'_>) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, creation.state);
        let allowance = judge.by_policy(creation.right())?;
        let attributes = creation.attributes.clone();
        let backing =
            Backing::new(creation.state, judge.principal()?, &attributes, ServingMode::Plain, allowance.verdict);
        judge
            .permit_after_durable_record(
                allowance,
                Self { cluster: creation.cluster.name.clone(), attributes, backing },
            )
            .await
    }
}

/// To send a request that Kubernetes opens to everyone who is signed in: discovery, or a review of oneself.
pub struct OpenRequest {
    /// Where it goes.
    pub cluster: Name,
    /// The method and URL that were judged.
    pub request: ApiRequest,
}

impl OpenRequest {
    /// For whoever has any right in the cluster.
    pub fn permit(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        request: &ApiRequest,
    ) -> Result<Permit<Self>> {
        let action = match request.target() {
            Target::Discovery => "gateway/discovery",
            review if review.is_open() => "gateway/selfReview",
            _ => return Err(Error::internal("that request is not open to everyone")),
        };
        let judge = Judge::new(operation, state);
        if !judge.has_right_in(cluster)? {
            let error = Error::no_right_in(judge.principal()?.as_str(), &cluster.name);
            return Err(operation.refuse_at_gateway(&cluster.name, error));
        }
        let allowance = judge.by_rule(Entry::new(action).in_cluster(&cluster.name))?;
        judge.permit_and_queue_record(allowance, Self { cluster: cluster.name.clone(), request: request.clone() })
    }
}

impl InCluster for OpenRequest {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}
