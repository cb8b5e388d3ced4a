//! A request for a Kubernetes resource: decide it, record it, send it on, and look after the answer.
//!
//! Nearly every request takes this path. The futures of its rare steps are boxed, so that the usual request does not
//! carry their memory.

use http::{Request, Response, StatusCode};
use keelward_authority::{Error, Result, Snapshot, actions::Serving};
use keelward_fleet::{Body, Payload};
use keelward_kubernetes::{
    admission::is_shell,
    masking::Form,
    request::{ApiRequest, Attributes},
};

use crate::{
    absent_namespace, accept, across, administering,
    cluster_request::ClusterRequest,
    creation, decision,
    escalation::{self, HeldRequest},
    grants, location, minting,
    namespace_changes::NamespaceChange,
    namespaces,
    naming::Making,
    reply,
    request_body::RequestBody,
    restarts, seals, secrets,
    streams::{
        guard::{Basis, StreamGuard},
        recorder::Recorder,
        shell,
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
        let who = self.operation.principal()?;
        // A caller whose token does not count goes straight to the refusal that records their attempt.
        let counts = !self.operation.caller()?.is_rejected();
        if counts
            && routed.spans_namespaces()
            && let Some(portion) = Box::pin(across::portion(&self, &routed, api_request.query(), form)).await?
        {
            return Box::pin(across::answer(self, state, api_request, portion, request)).await;
        }
        if counts && routed.may_try_namespace(who) && routed.harm_to_managed_objects().is_none() {
            let change = NamespaceChange { request: &self, routed: &routed, api_request };
            return Box::pin(change.answer(request)).await;
        }
        let mut restart = None;
        if counts && routed.may_be_restart(who) {
            (request, restart) = Box::pin(restarts::time_asked_in(&self, request)).await?;
        }
        let mut decision = match restart {
            Some(time) => Box::pin(decision::decide_restart(&self, api_request, attributes, time)).await?,
            None => decision::decide(&self, &routed, api_request, form).await?,
        };
        if across::continues_a_portion(attributes, api_request.query()) {
            return Ok(across::expired(attributes));
        }

        if let Some(why) = routed.evasion_of_recording(who, upgrade::is_asked_in(request.headers())) {
            return Err(decision.refuse(Error::Refused(why)));
        }
        let mut creation_permit = None;
        if let Some(implied) = routed.implied_creation(creation::may_be_apply(request.headers())) {
            creation_permit = Box::pin(creation::permit(&self, &routed, implied)).await?;
        }
        let creation_permit = creation_permit.as_deref();

        let mut unnamed = None;
        if let Some(making) = Making::of(attributes) {
            let sequel;
            (request, sequel) = Box::pin(making.name_from_request(&self, attributes, &mut decision, request)).await?;
            unnamed = sequel.map(|sequel| (making, sequel));
        }

        let upgrade = Upgrade::asked_in(&mut request, attributes, decision.serving.mode());
        let is_spliced = matches!(upgrade, Some(Upgrade::Spliced(_)));
        let stream_record = if is_spliced || attributes.may_stream() { Some(decision.sequel()) } else { None };
        let mut permit = decision.record().await?;

        if absent_namespace::may_be_read(&self, &routed)
            && let Some(nothing) = Box::pin(absent_namespace::answer(&self, &routed, api_request)).await?
        {
            return Ok(nothing);
        }
        let mut objection = None;
        if self.may_be_ahead_of_projector(attributes, &permit, creation_permit) {
            objection = Box::pin(self.wait_for_projector(attributes, &permit, creation_permit)).await?;
        }

        if !permit.seals().is_empty() {
            Box::pin(seals::require(&self, attributes, &permit)).await?;
            accept::only_json(request.headers_mut());
        }
        if grants::is_under_grant(&permit) {
            grants::ask_for_name(attributes, request.headers_mut());
        }

        // A shell that does not switch protocols never opens.
        let mut recorder = None;
        if is_spliced {
            recorder = Box::pin(Recorder::begin(&*self.gateway.recordings, &permit, &mut request)).await?.map(Box::new);
        }

        let mut response;
        if !is_spliced && escalation::may_follow(&routed, &permit.serving, who) {
            let (head, body) = request.into_parts();
            let held = Box::pin(HeldRequest::read(&self, api_request, creation_permit, head.headers, body)).await?;
            (response, permit) = Box::pin(held.send(permit)).await?;
        } else if let Some(end) = minting::deadline(&permit, attributes) {
            response = Box::pin(minting::send(&self.link, &permit, creation_permit, request, end)).await?;
        } else if grants::is_under_grant(&permit) && grants::is_deletion(attributes) {
            response = Box::pin(grants::delete(&self.link, &permit, request)).await?;
        } else {
            let payload = payload(request, attributes, &permit.serving, form, is_spliced);
            response = match self.link.forward(&permit, creation_permit, payload).await {
                Ok(response) => response,
                // The request was not sent: for example, its label selector could be read in two ways.
                Err(error @ Error::BadInput(_)) => return Err(self.refuse(error)),
                Err(error) => return Err(error),
            };
        }
        if !permit.seals().is_empty() {
            response = Box::pin(seals::unless_refused(&permit, response)).await?;
        }
        if grants::is_under_grant(&permit) {
            response = Box::pin(grants::record(&permit, attributes, response)).await?;
        }
        if let Some((making, sequel)) = unnamed {
            response = Box::pin(making.name_from_answer(sequel, response)).await?;
        }
        if permit.backing.is_administering() {
            response = Box::pin(administering::unless_left_out(&self, &permit, response)).await?;
        }

        location::keep_behind_gateway(response.headers_mut(), routed.cluster());
        if let Some(objection) = objection
            && response.status() == StatusCode::FORBIDDEN
        {
            reply::warn(&mut response, &objection);
        }
        match &permit.serving {
            Serving::Masked => response = Box::pin(secrets::mask(response, attributes, form)).await?,
            Serving::OwnNamespaces(_) => response = namespaces::mark_as_partial(response, attributes),
            _ if attributes.subresource() == "proxy" => reply::sandbox(response.headers_mut()),
            _ => {}
        }

        let has_switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        match (stream_record, upgrade) {
            (Some(record), Some(Upgrade::Spliced(client))) if is_shell(attributes) && has_switched => {
                let recording = recorder.as_ref().map(|recorder| recorder.id().to_owned());
                let basis = Basis::Shell { seals: permit.seals().to_vec(), recording };
                Ok(shell::deliver(
                    response,
                    client,
                    StreamGuard::new(self, attributes.clone(), basis, record),
                    recorder,
                    api_request.has_terminal(),
                ))
            }
            (Some(record), upgrade) if has_switched || response.status().is_success() => {
                let hangup = self.hangup.clone();
                let guard = StreamGuard::new(self, attributes.clone(), Basis::Whole(permit.serving.clone()), record);
                Ok(upgrade::deliver(response, upgrade, guard, hangup))
            }
            _ => Ok(response),
        }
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
        _ => {}
    }
    Payload::new(&head.headers, body.into_upstream(), is_spliced)
}
