//! A request that the policy allows, and for which the cluster may want more rights than its binding gives.
//!
//! Kubernetes lets a writer of RBAC hand on only what they hold, and an Action may be over the ceiling. Such a request
//! is first sent as any other is. A refusal by the authorizer or the escalation check comes before any write, so the
//! request can then be sent again, with the least that will do: the right to bind a stock role, or `cluster-admin`.

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, header, response::Parts};
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use keelward_authority::{
    Decision, Error, Permit, Result, Right,
    actions::{ImpliedCreation, ResourceRequest, Serving},
    routing::{BindableRole, Routed},
};
use keelward_fleet::{Body, Payload, full_body};
use keelward_kubernetes::{escalation::Lack, installation::StockRole, request::ApiRequest};
use keelward_policy::{Kubernetes, catalogue::Permission, syntax::Principal};

use crate::{accept, bodies, cluster_request::ClusterRequest, request_body::RequestBody};

const MOST_ACTIONS_NAMED: usize = 10;

/// Whether the cluster may refuse a request that more rights would get through, or that needs explaining.
pub(crate) fn may_follow(routed: &Routed, serving: &Serving, who: &Principal) -> bool {
    *serving == Serving::Plain
        && (routed.attributes().writes_rbac() || (routed.is_custom() && routed.may_administer(who)))
}

/// A request that is held, so that it can be sent more than once.
pub(crate) struct HeldRequest<'a> {
    request: &'a ClusterRequest,
    api_request: &'a ApiRequest,
    creation: Option<&'a Permit<ImpliedCreation>>,
    headers: HeaderMap,
    body: Bytes,
}

/// What the cluster made of one attempt.
enum Answer {
    Final(Response<Body>),
    Lacking(Box<Refusal>),
}

/// A refusal for want of rights.
struct Refusal {
    head: Parts,
    status: Status,
    lack: Lack,
}

impl<'a> HeldRequest<'a> {
    pub async fn read(
        request: &'a ClusterRequest,
        api_request: &'a ApiRequest,
        creation: Option<&'a Permit<ImpliedCreation>>,
        mut headers: HeaderMap,
        body: RequestBody,
    ) -> Result<Self> {
        if api_request.attributes().is_some_and(|attributes| attributes.writes_rbac()) {
            accept::only_json(&mut headers);
        }
        Ok(Self { request, api_request, creation, headers, body: body.read_object().await? })
    }

    /// Sends the request until it is answered, or no more rights can be had. Returns the answer and its permit.
    pub async fn send(&self, first: Permit<ResourceRequest>) -> Result<(Response<Body>, Permit<ResourceRequest>)> {
        let mut refusal = match self.attempt(&first).await? {
            Answer::Final(response) => return Ok((response, first)),
            Answer::Lacking(refusal) => refusal,
        };
        // Reading the body and waiting for the cluster took time, in which a deny may have come.
        let state = self.request.operation.state()?;
        let attributes =
            self.api_request.attributes().ok_or_else(|| Error::internal("a held request has no resource"))?;
        let routed = self.request.route_or_refuse(&state, attributes).await?;
        let who = self.request.operation.principal()?;

        let mut advice = None;
        match self.stock_role(&routed, &refusal.lack).await? {
            Some(Ok(role)) => {
                let permit = self.decide(&routed, Serving::BindingStockRole(role))?.record().await?;
                refusal = match self.attempt(&permit).await? {
                    Answer::Final(response) => return Ok((response, permit)),
                    Answer::Lacking(refusal) => refusal,
                };
            }
            Some(Err(why)) => advice = Some(why),
            None => {}
        }
        if refusal.lack == Lack::Request && !routed.may_administer(who) {
            return Ok((refusal.into_response(None), first));
        }

        match self.decide(&routed, Serving::Administered(refusal.need())) {
            Ok(decision) => {
                let permit = decision.record().await?;
                Ok((self.request.link.forward(&permit, None, self.payload()).await?, permit))
            }
            Err(Error::Refused(why_not_administer)) => {
                let advice = missing_actions(&routed, who, &refusal.lack).or(advice);
                let advice =
                    advice.unwrap_or(format!("handing that on takes k8s/cluster/administer, and {why_not_administer}"));
                Ok((refusal.into_response(Some(&advice)), first))
            }
            Err(other) => Err(other),
        }
    }

    fn decide(&self, routed: &Routed, serving: Serving) -> Result<Decision<ResourceRequest>> {
        ResourceRequest::decide(&self.request.operation, routed, self.api_request, serving)
    }

    fn payload(&self) -> Payload {
        Payload::new(&self.headers, full_body(self.body.clone()), false)
    }

    async fn attempt(&self, permit: &Permit<ResourceRequest>) -> Result<Answer> {
        let response = self.request.link.forward(permit, self.creation, self.payload()).await?;
        if response.status() != StatusCode::FORBIDDEN {
            return Ok(Answer::Final(response));
        }
        let (head, body) = response.into_parts();
        let body = bodies::collect(body, bodies::LARGEST_OBJECT).await?;
        if let Ok(status) = serde_json::from_slice::<Status>(&body)
            && let Some(lack) = status.message.as_deref().and_then(Lack::in_message)
        {
            return Ok(Answer::Lacking(Box::new(Refusal { head, status, lack })));
        }
        Ok(Answer::Final(Response::from_parts(head, full_body(body))))
    }

    /// If all that is lacking lies in a stock role, whether the caller may bind that. The cluster does not say which
    /// role the binding has, and checks that itself.
    async fn stock_role(&self, routed: &Routed<'_>, lack: &Lack) -> Result<Option<Result<BindableRole, String>>> {
        let Lack::Permissions(lacking) = lack else { return Ok(None) };
        if !routed.writes_role_binding() {
            return Ok(None);
        }
        for role in StockRole::ALL {
            let rules = self.request.link.rules_of(role).await?;
            if lacking.iter().all(|permission| rules.contains(permission)) {
                let bindable = routed.bindable_role(self.request.operation.principal()?, role, &rules);
                let explain = |why| format!("binding {} takes all that it gives, and {why}", role.name());
                return Ok(Some(bindable.map_err(explain)));
            }
        }
        Ok(None)
    }
}

impl Refusal {
    /// Why administering is needed, for the audit log. The name of an object that is being created is only in here.
    fn need(&self) -> String {
        let name = self.status.details.as_ref().and_then(|details| details.name.as_deref()).unwrap_or("it");
        match self.lack {
            Lack::Request => "the cluster's RBAC does not give the request's own action".into(),
            Lack::Permissions(_) | Lack::Everything => format!("{name} hands on more than their bindings give"),
        }
    }

    /// The cluster's refusal, with advice before its own words.
    fn into_response(mut self, advice: Option<&str>) -> Response<Body> {
        if let Some(advice) = advice {
            let message = self.status.message.unwrap_or_default();
            self.status.message = Some(format!("keelward: {advice}. The cluster says: {message}"));
        }
        self.head.headers.remove(header::CONTENT_LENGTH);
        Response::from_parts(self.head, full_body(serde_json::to_vec(&self.status).unwrap_or_default()))
    }
}

/// Names the actions that would do, if what is lacking is all in the catalogue and the caller lacks some of them.
fn missing_actions(routed: &Routed, who: &Principal, lack: &Lack) -> Option<String> {
    let Lack::Permissions(lacking) = lack else { return None };
    let state = routed.state();
    let catalogue = state.policy.catalogue();
    let action_of = |lacked: &Permission| catalogue.for_request(&lacked.group, &lacked.resource, &lacked.verb);
    let actions: Vec<_> = lacking.iter().map(action_of).collect::<Option<_>>()?;

    let place = Kubernetes { name: None, ..routed.place() };
    let missing = actions.into_iter().unique().filter(|action| !state.allows(who, Right::Kubernetes(*action, place)));
    let names: Vec<&str> = missing.map(|action| catalogue[action].name.as_str()).collect();
    let more = match names.len().saturating_sub(MOST_ACTIONS_NAMED) {
        0 if names.is_empty() => return None,
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let named = names.iter().take(MOST_ACTIONS_NAMED).join(", ");
    Some(format!("you can hand on only what you hold, and that takes {named}{more}"))
}
