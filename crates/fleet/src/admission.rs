//! Asking a cluster whether it enforces a seal, and what the seal makes of a pod.

use http::{HeaderMap, Method, Response};
use http_body_util::{BodyExt, Limited};
use keelward_authority::{Error, Permit, Result, actions::ResourceRequest};
use keelward_kubernetes::{
    admission::{AdmissionKind, AnyObject, Installed, name_for, probe_for},
    request::Attributes,
};
use keelward_policy::{routes::Seal, syntax::Name};
use serde_json::Value;

use crate::{
    body::Body,
    failure::Failure,
    forward::{Outgoing, Payload},
    link::Link,
};

const LARGEST_POD: usize = 16 << 20;

/// Why a cluster does not enforce a seal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SealFault {
    /// The admission policy or its binding is not there.
    #[error("is missing")]
    Missing,
    /// Someone has changed one of them.
    #[error("was altered")]
    Altered,
    /// They are of an earlier version of the deny, or the API server has not loaded them.
    #[error("is not in force")]
    NotInForce,
}

impl Link {
    /// Looks at a seal's admission policy as it is at this moment. It needs no projector.
    pub async fn fault_of(&self, seal: &Seal) -> Result<Option<SealFault>, Failure> {
        let reader = self.connected().await?.own_reader();
        for kind in AdmissionKind::ALL {
            match reader.find::<AnyObject>(&kind.path(&name_for(seal))).await? {
                None => return Ok(Some(SealFault::Missing)),
                Some(object) if !Installed::read(kind, &object).is_whole => return Ok(Some(SealFault::Altered)),
                Some(_) => {}
            }
        }
        Ok(if reader.refuses_probe(&probe_for(seal)).await? { None } else { Some(SealFault::NotInForce) })
    }

    /// Has admission judge the pod of the permit's shell, by a dry run of adding no debug container to it. The action
    /// of a shell includes that request. It returns the cluster's answer if that is a refusal.
    pub(crate) async fn inspect_pod(
        &self,
        permit: &Permit<ResourceRequest>,
        groups: Vec<String>,
    ) -> Result<Option<Response<Body>>> {
        let Some(Attributes { namespace: Some(namespace), name: Some(pod), .. }) = permit.request.attributes() else {
            return Err(Error::bad_input("a shell takes a namespace and a pod"));
        };
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}/ephemeralcontainers",
            namespace.parse::<Name>()?,
            pod.parse::<Name>()?
        );
        let payload = Payload::new(&HeaderMap::new(), Body::default(), false);
        let payload = payload.with_body("application/merge-patch+json", b"{}".into());
        let mut outgoing = Outgoing::new(Method::PATCH, &path, payload, groups);
        outgoing.query = Some("dryRun=All".into());
        let answer = self.send_as_caller(permit, outgoing).await?;
        if !answer.status().is_success() {
            return Ok(Some(answer));
        }

        // A kubelet finds a pod by its name. Until this one runs, that could be a deleted pod which is still stopping.
        let body = Body::new(Limited::new(answer.into_body(), LARGEST_POD)).collect().await.map_err(Error::internal)?;
        let pod_now: Value = serde_json::from_slice(&body.to_bytes()).map_err(Error::internal)?;
        if !has_running_container(&pod_now) {
            return Err(Error::bad_input(format!("the pod {pod} has no running container")));
        }
        Ok(None)
    }
}

fn has_running_container(pod: &Value) -> bool {
    let lists = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
    let mut statuses = lists.iter().filter_map(|list| pod["status"][list].as_array()).flatten();
    statuses.any(|status| status["state"]["running"].is_object())
}
