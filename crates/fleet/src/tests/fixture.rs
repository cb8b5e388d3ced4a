//! A fleet whose cluster `prod` is an [`ApiServer`], and the permits to use it.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use keelward_authority::{
    Error, Permit, Result,
    actions::{ProjectorTask, ProjectorWrite, ResourceRequest, Serving},
    routing::{Routed, VisibleNamespaces},
    testing::{TestAuthority, cluster},
};
use keelward_kubernetes::request::ApiRequest;
use keelward_policy::{rbac::Namespaces, syntax::Name};
use parking_lot::Mutex;

use super::api_server::{ApiServer, GATEWAY_TOKEN, PROJECTOR_TOKEN};
use crate::{
    credentials::{Anchor, CredentialStore, Credentials, ServiceToken, StoredCredentials},
    fleet::Fleet,
    link::Link,
};

const ANA: &str = "ana@acme.example";

/// Ana runs the namespaces of `payments` in every cluster, and has no right in `billing`.
const POLICY: &str = r#"
apiVersion: keelward.dev/v1
kind: Boundary
metadata: {name: acme}
spec: {description: The company}
---
apiVersion: keelward.dev/v1
kind: ResourceGroup
metadata: {name: payments}
spec:
  boundary: acme
  namespaces: [payments, "payments-*"]
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: ana}
spec:
  role: keelward-builtin/contributor
  scope: /acme/payments
  subjects: {people: [ana@acme.example]}
"#;

/// The credentials of `prod`. No other cluster has any.
struct MemoryCredentials(Mutex<StoredCredentials>);

#[async_trait]
impl CredentialStore for MemoryCredentials {
    async fn load_unless(&self, cluster: &Name, known_version: Option<&str>) -> Result<Option<StoredCredentials>> {
        let stored = self.0.lock();
        if cluster.as_str() != "prod" || known_version == Some(stored.version.as_str()) {
            return Ok(None);
        }
        Ok(Some(StoredCredentials { credentials: stored.credentials.clone(), version: stored.version.clone() }))
    }

    async fn marks(&self) -> Result<std::collections::HashMap<String, String>> {
        Ok([("prod".into(), self.0.lock().version.clone())].into())
    }

    async fn replace(&self, _: &Permit<ProjectorWrite>, old_version: &str, new: &Credentials) -> Result<()> {
        let mut stored = self.0.lock();
        if stored.version != old_version {
            return Err(Error::Unavailable("the credentials were replaced meanwhile".into()));
        }
        *stored = StoredCredentials { credentials: new.clone(), version: format!("{old_version}+") };
        Ok(())
    }
}

pub fn service_token(token: &str) -> ServiceToken {
    ServiceToken {
        token: token.into(),
        anchor: Anchor { name: "anchor".into(), uid: "uid-of-anchor".into() },
        issued_at: Timestamp::UNIX_EPOCH,
        expires_at: Timestamp::MAX,
    }
}

/// Two clusters are registered, `prod` and `staging`, so that there are permits for a cluster that is not the link's.
pub struct Fixture {
    pub server: Arc<ApiServer>,
    /// The link to `prod`.
    pub link: Arc<Link>,
    authority: TestAuthority,
}

impl Fixture {
    /// Returns once the link has listed the namespaces.
    pub async fn start() -> Self {
        let authority = TestAuthority::new(POLICY);
        authority.overwrite(|records| {
            let staging = cluster("staging");
            records.clusters.insert(staging.name.clone(), staging);
        });

        let server = ApiServer::start().await;
        let credentials = Credentials {
            endpoint: server.endpoint.clone(),
            uid: "uid-of-prod".into(),
            gateway: service_token(GATEWAY_TOKEN),
            projector: service_token(PROJECTOR_TOKEN),
            generation: Timestamp::UNIX_EPOCH,
        };
        let store = MemoryCredentials(Mutex::new(StoredCredentials { credentials, version: "first".into() }));

        let link = Fleet::start(authority.authority.clone(), Arc::new(store)).link("prod").unwrap();
        assert!(link.watched_namespaces().await.is_some(), "the link did not list the namespaces");
        Self { server, link, authority }
    }

    /// Ana's permit to send a request to `prod` as it is. It is written like `GET /api/v1/pods?limit=1`.
    pub async fn permit(&self, line: &str) -> Permit<ResourceRequest> {
        self.permit_in("prod", line, Serving::Plain).await
    }

    /// The same, for any cluster and any way of serving.
    pub async fn permit_in(&self, cluster: &str, line: &str, serving: Serving) -> Permit<ResourceRequest> {
        let request = api_request(line);
        let state = self.authority.state();
        let routed = Routed::new(&state, &cluster.parse().unwrap(), request.attributes().unwrap()).unwrap();
        let decision = ResourceRequest::decide(&self.authority.operation(ANA), &routed, &request, serving).unwrap();
        decision.record().await.unwrap()
    }

    /// Those of these namespaces that Ana may see in `prod`.
    pub fn visible_among(&self, namespaces: &Namespaces) -> VisibleNamespaces {
        let request = api_request("GET /api/v1/namespaces");
        let state = self.authority.state();
        let routed = Routed::new(&state, &"prod".parse().unwrap(), request.attributes().unwrap()).unwrap();
        routed.visible_namespaces(&self.authority.caller(ANA).principal, namespaces)
    }

    /// The projector's permit for a task.
    pub async fn projector_permit(&self, cluster: &str, task: ProjectorTask) -> Permit<ProjectorWrite> {
        let operation = self.authority.actors.projector.operation("test");
        let cluster: Name = cluster.parse().unwrap();
        let decision = ProjectorWrite::decide(&operation, &self.authority.state(), &cluster, task).unwrap();
        decision.record().await.unwrap()
    }
}

fn api_request(line: &str) -> ApiRequest {
    let (method, url) = line.split_once(' ').unwrap();
    let url: http::Uri = url.parse().unwrap();
    ApiRequest::parse(method.parse().unwrap(), url.path(), url.query()).unwrap()
}
