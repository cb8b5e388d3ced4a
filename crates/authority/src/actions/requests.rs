//! Requests that go to a cluster as the caller.

use jiff::Timestamp;
use keelward_kubernetes::request::{self, ApiRequest, Attributes, Target};
use keelward_policy::{routes::Seal, syntax::Name};

use super::{duties::Duties, grants::STOCK_ROLE_REASON};
use crate::{
    Cluster, Decision, Error, Operation, Permit, Result, Right, Snapshot,
    audit::{Container, clip},
    judge::{Allowance, Entry, Judge},
    permit::Durability,
    routing::{Backing, BindableRole, Routed, ServingMode, VisibleNamespaces},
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
    /// As asked, with the right to bind this stock role.
    BindingStockRole(BindableRole),
    /// As asked, by `k8s/cluster/administer`. The text says why that is needed.
    Administered(String),
    /// With only the objects that the caller may see handed on.
    Filtered {
        /// Whether the values are taken out of them too.
        is_masked: bool,
    },
    /// As a dry run.
    NamespaceTrial,
    /// With the patch that restarts a workload at this time, in place of the caller's own body.
    Restart(Timestamp),
}

impl Serving {
    /// The mode alone.
    pub fn mode(&self) -> ServingMode {
        match self {
            Self::Plain | Self::BindingStockRole(_) => ServingMode::Plain,
            Self::Administered(_) => ServingMode::Administered,
            Self::Filtered { is_masked } => ServingMode::Filtered { is_masked: *is_masked },
            Self::NamespaceTrial => ServingMode::NamespaceTrial,
            Self::Masked => ServingMode::Masked,
            Self::Restart(_) => ServingMode::Restart,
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
    /// What it takes beyond being sent. Nearly every request has none.
    pub duties: Option<Box<Duties>>,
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
        let container = container_in_query(request, attributes);
        let judge = Judge { container: container.as_ref(), ..Judge::new(operation, routed.state) };
        let mut allowance = judge.resource_request(routed, serving.mode())?;
        if let Some(why) = routed.harm_to_managed_objects() {
            return Err(judge.refuse_right(routed.right(), why));
        }
        if let Some(why) = routed.escape_from_limit(judge.principal()?) {
            return Err(judge.refuse_right(routed.right(), why));
        }
        if let Some(container) = &container {
            allowance.record.set_container(container);
        }

        let mut backing = Backing::new(routed.state, judge.principal()?, attributes, serving.mode(), allowance.verdict);
        match &serving {
            Serving::Administered(why) => allowance = allowance.because(why),
            Serving::BindingStockRole(BindableRole(role)) => {
                allowance = allowance.because(&format!("{STOCK_ROLE_REASON} {}", role.name()));
                backing.add_stock_role(*role);
            }
            _ => {}
        }

        // What a request with no action reads may be as secret as a Secret.
        let only_reads =
            attributes.is_read() && !attributes.is_interactive() && !routed.reveals_secrets() && routed.is_carried();
        let durability = if only_reads { Durability::Queued } else { Durability::Durable };
        let duties = Duties::of(&judge, routed, &allowance)?;
        let action = Self { cluster: routed.cluster.name.clone(), request: request.clone(), serving, backing, duties };
        Ok(judge.decision(allowance, action, durability))
    }

    /// The seals whose admission policies must judge it.
    pub fn seals(&self) -> &[Seal] {
        self.duties.as_ref().map_or(&[], |duties| &duties.seals)
    }

    /// Decides again, after a wait. Only a refusal is recorded.
    pub fn recheck(operation: &Operation, routed: &Routed, mode: ServingMode) -> Result<()> {
        let _recorded_before = Judge::new(operation, routed.state).resource_request(routed, mode)?;
        Ok(())
    }
}

/// The container of a shell or a log. Of several, the API server takes the first.
fn container_in_query(request: &ApiRequest, attributes: &Attributes) -> Option<Container> {
    let subresource = attributes.subresource();
    if !matches!(subresource, "exec" | "attach" | "log") {
        return None;
    }
    let query = request.query().unwrap_or_default();
    let name = request::values(query, "container").next().unwrap_or_default().into();
    let mut container = Container { name, ..Container::default() };
    if subresource == "exec" {
        container.command = request::values(query, "command").map(Into::into).collect();
    }
    Some(container)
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
            ServingMode::Filtered { is_masked } => self.filtered(routed, is_masked),
            ServingMode::NamespaceTrial if routed.may_try_namespace(self.principal()?) => {
                let name = routed.attributes.name.as_deref().unwrap_or_default();
                self.by_rule(Entry::new("gateway/tryNamespace").named(name).in_cluster(&routed.cluster.name))
            }
            ServingMode::NamespaceTrial => Err(Error::internal("that request is no trial of a Namespace")),
            ServingMode::Restart => {
                self.by_policy(routed.right_to_restart().ok_or_else(|| Error::internal("that request is no restart"))?)
            }
            ServingMode::Administered => self.administered(routed),
            ServingMode::OwnNamespaces | ServingMode::Plain if !routed.is_carried() => self.administered(routed),
            ServingMode::OwnNamespaces | ServingMode::Plain => self.by_policy(routed.right()),
        }
    }

    /// The right is the same for the whole cluster, so the record is told which object it is used on.
    fn administered(&self, routed: &Routed) -> Result<Allowance> {
        let allowance = self.by_policy(Right::Administer(routed.cluster.id()));
        let allowance = allowance.map_err(|error| error.reworded(|why| routed.explain(why)))?;
        let mut allowance = allowance.about(routed.attributes.object_name().unwrap_or_default());
        allowance.record.namespace = clip(routed.attributes.namespace.as_deref().unwrap_or_default());
        Ok(allowance)
    }

    fn filtered(&self, routed: &Routed, is_masked: bool) -> Result<Allowance> {
        let right = routed.right_to_list(is_masked, routed.place());
        match routed.allow_of_some(self.principal()?, is_masked) {
            Some(allow) if self.operation.is_by_person() => {
                self.by_allow(right, allow, "only the objects that they may see")
            }
            _ => self.by_policy(right),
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
        let allowance = judge.resource_request(creation, ServingMode::Plain)?;
        let attributes = creation.attributes.clone();
        let mode = if creation.is_carried() { ServingMode::Plain } else { ServingMode::Administered };
        let backing = Backing::new(creation.state, judge.principal()?, &attributes, mode, allowance.verdict);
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
