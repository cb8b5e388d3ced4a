//! A request for a Kubernetes resource: decide it, record it, send it on, and look after the answer.
//!
//! Nearly every request takes this path. The futures of its rare steps are boxed, so that the usual request does not
//! carry their memory.

use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use keelward_authority::{
    Error, Permit, Result, Snapshot,
    actions::{ImpliedCreation, ResourceRequest, Serving},
};
use keelward_fleet::{Body, Payload};
use keelward_kubernetes::{
    masking::Form,
    request::{ApiRequest, Attributes},
};

use crate::{
    accept,
    cluster_request::ClusterRequest,
    creation, decision, location, namespaces, reply,
    request_body::RequestBody,
    second_check::{self, SecondCheck},
    secrets,
    streams::{
        guard::StreamGuard,
        upgrade::{self, Upgrade},
    },
};

impl ClusterRequest {
    /// Answers a request for a resource. `attributes` are those of `api_request`.
    pub(crate) async fn serve_resource(
        self,
        state: &Snapshot,
        api_request: &ApiRequest,
        attributes: &Attributes,
        mut request: Request<RequestBody>,
    ) -> Result<Response<Body>> {
        let routed = self.route_or_refuse(state, attributes).await?;
        let form = secrets::form_asked_in(request.headers());
        let decision = decision::decide(&self, &routed, api_request, form).await?;

        let mut creation_permit = None;
        if let Some(implied) = routed.implied_creation(creation::may_be_apply(request.headers())) {
            creation_permit = Box::pin(creation::permit(&self, &routed, implied)).await?;
        }
        let creation_permit = creation_permit.as_deref();

        let upgrade = Upgrade::asked_in(&mut request, attributes, decision.serving.mode());
        let is_spliced = matches!(upgrade, Some(Upgrade::Spliced(_)));
        let stream_record = if is_spliced || attributes.may_stream() { Some(decision.stream_record()) } else { None };
        let permit = decision.record().await?;

        let mut objection = None;
        if self.may_be_ahead_of_projector(attributes, &permit, creation_permit) {
            objection = Box::pin(self.wait_for_projector(attributes, &permit, creation_permit)).await?;
        }

        let payload = payload(request, attributes, &permit.serving, form, is_spliced);
        let mut response = match self.link.forward(&permit, creation_permit, payload).await {
            Ok(response) => response,
            // The request was not sent: for example, its label selector could be read in two ways.
            Err(error @ Error::BadInput(_)) => return Err(self.refuse(error)),
            Err(error) => return Err(error),
        };

        location::keep_behind_gateway(response.headers_mut(), routed.cluster());
        if let Some(objection) = objection
            && response.status() == StatusCode::FORBIDDEN
        {
            reply::warn(&mut response, &objection);
        }
        match &permit.serving {
            Serving::Plain if attributes.subresource() == "proxy" => sandbox(response.headers_mut()),
            Serving::Plain => {}
            Serving::Masked => response = Box::pin(secrets::mask(response, attributes, form)).await?,
            Serving::OwnNamespaces(_) => response = namespaces::mark_as_partial(response, attributes),
        }

        let has_opened = response.status().is_success() || response.status() == StatusCode::SWITCHING_PROTOCOLS;
        match stream_record {
            Some(record) if has_opened => {
                let hangup = self.hangup.clone();
                let guard = StreamGuard::new(self, attributes.clone(), permit.serving.clone(), record);
                Ok(upgrade::deliver(response, upgrade, guard, hangup))
            }
            _ => Ok(response),
        }
    }

    /// Whether the projector may still be writing what the request needs, or what its implied `create` needs.
    fn may_be_ahead_of_projector(
        &self,
        attributes: &Attributes,
        permit: &Permit<ResourceRequest>,
        creation: Option<&Permit<ImpliedCreation>>,
    ) -> bool {
        if second_check::may_be_ahead_of_projector(&self.link, attributes, &permit.backing) {
            return true;
        }
        creation.is_some_and(|creation| {
            second_check::may_be_ahead_of_projector(&self.link, &creation.attributes, &creation.backing)
        })
    }

    /// Waits briefly for the cluster's RBAC to allow the request, and then decides it again. Returns why the cluster
    /// will refuse it, if it still would.
    async fn wait_for_projector(
        &self,
        attributes: &Attributes,
        permit: &Permit<ResourceRequest>,
        creation: Option<&Permit<ImpliedCreation>>,
    ) -> Result<Option<String>> {
        let mut checks = vec![(attributes, &permit.backing)];
        if let Some(creation) = creation {
            checks.push((&creation.attributes, &creation.backing));
        }

        let mut objection = None;
        for &(attributes, backing) in &checks {
            if let SecondCheck::Fails(why) = second_check::ask(&self.link, permit, attributes, backing).await? {
                objection = Some(why);
                break;
            }
        }

        // A lock or a deny may have come in the meantime.
        let state = self.operation.state()?;
        for &(attributes, _) in &checks {
            let routed = self.route_or_refuse(&state, attributes).await?;
            ResourceRequest::recheck(&self.operation, &routed, permit.serving.mode())?;
        }
        Ok(objection)
    }
}

/// The client's headers and body. Where the gateway will read the answer, the headers ask for one that it can read.
fn payload(
    request: Request<RequestBody>,
    attributes: &Attributes,
    serving: &Serving,
    form: Form,
    is_spliced: bool,
) -> Payload {
    let (mut head, body) = request.into_parts();
    match serving {
        Serving::Masked => secrets::ask_for_maskable_answer(&mut head.headers, form),
        Serving::OwnNamespaces(_) if attributes.verb == "watch" => accept::only_json(&mut head.headers),
        Serving::OwnNamespaces(_) | Serving::Plain => {}
    }
    Payload::new(&head.headers, body.into_upstream(), is_spliced)
}

/// A pod's pages must not act as Keelward's own origin.
fn sandbox(headers: &mut HeaderMap) {
    headers.remove(header::SET_COOKIE);
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
}
