//! What takes `k8s/cluster/administer` and is no request for a resource.

use http::Method;
use keelward_kubernetes::{
    installation::{Account, ceiling_role},
    rbac::Kind,
    request::{ApiRequest, Target},
};
use keelward_policy::{rbac::Id, syntax::Name};
use serde_json::Value;

use super::requests::InCluster;
use crate::{Cluster, Error, Operation, Permit, Result, Right, Snapshot, judge::Judge};

const SERVICE_ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// To send one request with the rights of `cluster-admin`.
pub struct AdministerRequest {
    /// Where it goes.
    pub cluster: Name,
    /// The method and URL that were judged.
    pub request: ApiRequest,
    /// The object to apply, if the body is Keelward's and not the caller's.
    pub applied: Option<Value>,
}

impl AdministerRequest {
    /// For a URL that is no resource, such as `/metrics`.
    pub async fn for_url(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        request: &ApiRequest,
    ) -> Result<Permit<Self>> {
        if *request.target() != Target::Unknown {
            return Err(Error::internal("that request has a rule of its own"));
        }
        let why = format!("no action carries {} {}", request.method(), request.path());
        let action = Self { cluster: cluster.name.clone(), request: request.clone(), applied: None };
        permit(operation, state, cluster, &why, action)
            .await
            .map_err(|error| error.reworded(|it| format!("{why}, and {it}")))
    }

    /// For making the projector's ClusterRole that of today's catalogue. This is the one change to Keelward's own
    /// objects that goes through the gateway, and the caller has no say in what is written.
    pub async fn for_ceiling(operation: &Operation, state: &Snapshot, cluster: &Cluster) -> Result<Permit<Self>> {
        let path = Kind::ClusterRole.path(&Id { namespace: None, name: Account::Projector.name().into() });
        let request = ApiRequest::parse(Method::PATCH, &path, Some("fieldManager=keelward&force=true"));
        let applied = Some(ceiling_role(state.policy.catalogue()));
        let action = Self { cluster: cluster.name.clone(), request: request.map_err(Error::internal)?, applied };
        permit(operation, state, cluster, "raising the ceiling", action).await
    }
}

impl InCluster for AdministerRequest {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}

/// To ask, as a ServiceAccount, what it may do. `kubectl auth can-i --as` does that.
pub struct ReviewAsServiceAccount {
    /// Where it goes.
    pub cluster: Name,
    /// A review of oneself, or the discovery that comes before one.
    pub request: ApiRequest,
    /// The ServiceAccount, as `system:serviceaccount:<namespace>:<name>`.
    pub user: String,
}

impl ReviewAsServiceAccount {
    /// Whether a request as this user is one that can be permitted.
    pub fn fits(request: &ApiRequest, user: &str) -> bool {
        let account = user.strip_prefix(SERVICE_ACCOUNT_PREFIX).and_then(|rest| rest.split_once(':'));
        let is_account =
            account.is_some_and(|(namespace, name)| namespace.parse::<Name>().is_ok() && name.parse::<Name>().is_ok());
        is_account && request.target().is_open()
    }

    /// The groups that Kubernetes puts the ServiceAccount in.
    pub fn groups(&self) -> Vec<String> {
        let namespace = self.user.rsplit(':').nth(1).unwrap_or_default();
        let all = "system:serviceaccounts";
        vec![all.into(), format!("{all}:{namespace}"), "system:authenticated".into()]
    }

    /// Takes `k8s/cluster/administer`. The request must be one that [fits](Self::fits).
    pub async fn permit(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        request: &ApiRequest,
        user: &str,
    ) -> Result<Permit<Self>> {
        if !Self::fits(request, user) {
            return Err(Error::internal("that is no review by a ServiceAccount"));
        }
        let action = Self { cluster: cluster.name.clone(), request: request.clone(), user: user.into() };
        permit(operation, state, cluster, &format!("asking what {user} may do"), action).await
    }
}

impl InCluster for ReviewAsServiceAccount {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}

async fn permit<A>(
    operation: &Operation,
    state: &Snapshot,
    cluster: &Cluster,
    why: &str,
    action: A,
) -> Result<Permit<A>> {
    let judge = Judge::new(operation, state);
    let allowance = judge.by_policy(Right::Administer(cluster.id()))?.because(why);
    judge.permit_after_durable_record(allowance, action).await
}
