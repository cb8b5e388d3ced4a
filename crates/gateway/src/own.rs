//! What the gateway serves itself, because it takes the cluster's credentials and the API has none.

use http::{Response, StatusCode};
use keelward_authority::{Ask, Error, Result, State};

use crate::{Body, Visit, releases, reply};

pub(crate) const PREFIX: &str = "/keelward/v1/";

pub(crate) async fn answer(visit: &Visit, state: &State, endpoint: &str, query: &str) -> Result<Response<Body>> {
    match endpoint {
        "verify" => {
            let permit = visit.operation.read(state, Ask::to("rbac/projector/read"))?;
            let prefix = &visit.gateway.authority.settings().user_prefix;
            let report =
                keelward_projector::verify::verify(state, visit.cluster(state)?, &visit.link, prefix, &permit).await?;
            Ok(reply::json(StatusCode::OK, &report))
        }
        "releases" => Ok(reply::json(StatusCode::OK, &releases::read(visit, state, query).await?)),
        "helm" => releases::confirm_change(visit, state, query).await.map(|()| reply::json(StatusCode::OK, &true)),
        _ => Err(Error::NotFound(format!("the gateway has no endpoint {endpoint:?}"))),
    }
}
