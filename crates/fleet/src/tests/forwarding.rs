//! Requests that are sent as a caller.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use keelward_authority::{
    Error, Permit, Result,
    actions::{ResourceRequest, Serving},
};
use keelward_kubernetes::request::values;
use keelward_policy::rbac::{GATEWAY_GROUP, Namespaces};

use super::{
    api_server::{GATEWAY_TOKEN, header_values},
    fixture::Fixture,
};
use crate::{body::full_body, forward::Payload};

const LIST_PODS: &str = "GET /api/v1/namespaces/payments/pods";

fn headers(lines: &[(&'static str, &'static str)]) -> HeaderMap {
    lines.iter().map(|&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect()
}

/// Forwards a request that has no headers and no body, and gives the status of the answer.
async fn forward(fixture: &Fixture, permit: &Permit<ResourceRequest>) -> Result<StatusCode> {
    let payload = Payload::new(&HeaderMap::new(), full_body(""), false);
    Ok(fixture.link.forward(permit, None, payload).await?.status())
}

/// Forwards a request as one for those of the cluster's namespaces that are Ana's own.
async fn forward_for_own_namespaces(fixture: &Fixture, line: &str) -> Result<StatusCode> {
    let visible = fixture.visible_among(&fixture.link.namespaces().unwrap().labels);
    let permit = fixture.permit_in("prod", line, Serving::OwnNamespaces(visible)).await;
    forward(fixture, &permit).await
}

fn parameter(request: &Request<Bytes>, key: &str) -> Vec<String> {
    values(request.uri().query().unwrap_or_default(), key).map(|value| value.into_owned()).collect()
}

#[tokio::test]
async fn the_method_url_user_and_groups_are_those_of_the_permit() {
    let fixture = Fixture::start().await;
    let permit = fixture.permit("PUT /api/v1/namespaces/payments/configmaps/w%65b?dryRun=All").await;
    let payload = Payload::new(&HeaderMap::new(), full_body("the object"), false);
    let response = fixture.link.forward(&permit, None, payload).await.unwrap();
    assert_eq!(response.status(), StatusCode::OK);

    let sent = fixture.server.take_request();
    assert_eq!(sent.method(), Method::PUT);
    assert_eq!(sent.uri().to_string(), "/api/v1/namespaces/payments/configmaps/w%65b?dryRun=All");
    assert_eq!(sent.body().as_ref(), b"the object");
    assert_eq!(header_values(&sent, "authorization"), [format!("Bearer {GATEWAY_TOKEN}")]);
    assert_eq!(header_values(&sent, "impersonate-user"), ["oidc:ana@acme.example"]);
    let binding_group = permit.backing.groups(false).remove(0);
    assert_eq!(header_values(&sent, "impersonate-group"), [GATEWAY_GROUP, binding_group.as_str()]);
    assert_eq!(header_values(&sent, "audit-id"), [permit.operation().request_id()]);
}

#[tokio::test]
async fn a_request_in_a_terminating_namespace_has_one_more_group() {
    let fixture = Fixture::start().await;
    for (namespace, expected_groups) in [("payments", 2), ("payments-old", 3)] {
        let permit = fixture.permit(&format!("GET /api/v1/namespaces/{namespace}/pods")).await;
        forward(&fixture, &permit).await.unwrap();
        let groups = header_values(&fixture.server.take_request(), "impersonate-group");
        assert_eq!(groups.len(), expected_groups, "{groups:?}");
    }
}

#[tokio::test]
async fn no_header_of_the_client_can_say_who_is_asking() {
    let fixture = Fixture::start().await;
    let given = headers(&[
        ("accept", "application/yaml"),
        ("authorization", "Bearer planted"),
        ("cookie", "session=planted"),
        ("impersonate-user", "planted"),
        ("impersonate-group", "planted"),
        ("impersonate-uid", "planted"),
        ("impersonate-extra-scopes", "planted"),
        ("x-remote-user", "planted"),
        ("audit-id", "planted"),
    ]);
    let permit = fixture.permit(LIST_PODS).await;
    for is_upgrade in [false, true] {
        fixture.link.forward(&permit, None, Payload::new(&given, full_body(""), is_upgrade)).await.unwrap();

        let sent = fixture.server.take_request();
        assert_eq!(header_values(&sent, "accept"), ["application/yaml"]);
        for (name, value) in sent.headers() {
            assert!(!value.to_str().unwrap().contains("planted"), "{name} was passed on");
        }
    }
}

#[tokio::test]
async fn an_upgrade_keeps_its_subprotocols_but_not_one_that_holds_a_token() {
    let fixture = Fixture::start().await;
    let given = headers(&[
        ("upgrade", "websocket"),
        ("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.cGxhbnRlZA, v5.channel.k8s.io"),
        ("sec-websocket-protocol", "v4.channel.k8s.io"),
    ]);
    let permit = fixture.permit("GET /api/v1/namespaces/payments/pods/web/exec?command=sh").await;

    fixture.link.forward(&permit, None, Payload::new(&given, full_body(""), true)).await.unwrap();
    let sent = fixture.server.take_request();
    assert_eq!(header_values(&sent, "upgrade"), ["websocket"]);
    assert_eq!(header_values(&sent, "sec-websocket-protocol"), ["v5.channel.k8s.io, v4.channel.k8s.io"]);

    // A request that is not taken as an upgrade cannot become one at the cluster.
    fixture.link.forward(&permit, None, Payload::new(&given, full_body(""), false)).await.unwrap();
    let sent = fixture.server.take_request();
    assert!(!sent.headers().contains_key("upgrade"));
    assert!(!sent.headers().contains_key("sec-websocket-protocol"));
}

#[tokio::test]
async fn a_permit_for_another_cluster_sends_nothing() {
    let fixture = Fixture::start().await;

    let for_staging = fixture.permit_in("staging", LIST_PODS, Serving::Plain).await;
    assert!(forward(&fixture, &for_staging).await.is_err());
    fixture.server.assert_no_request();

    let for_prod = fixture.permit(LIST_PODS).await;
    assert_eq!(forward(&fixture, &for_prod).await.unwrap(), StatusCode::OK);
    fixture.server.take_request();
}

#[tokio::test]
async fn a_list_or_watch_of_own_namespaces_selects_them_before_the_clients_selector() {
    let fixture = Fixture::start().await;
    let own = "kubernetes.io/metadata.name in (payments,payments-old)";

    forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces").await.unwrap();
    assert_eq!(parameter(&fixture.server.take_request(), "labelSelector"), [own]);

    forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces?limit=5&labelSelector=env%3Dprod").await.unwrap();
    let sent = fixture.server.take_request();
    assert_eq!(parameter(&sent, "labelSelector"), [format!("{own},env=prod")]);
    assert_eq!(parameter(&sent, "limit"), ["5"]);

    forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces?watch=true&pretty=true").await.unwrap();
    let sent = fixture.server.take_request();
    assert_eq!(parameter(&sent, "labelSelector"), [own]);
    assert_eq!(parameter(&sent, "pretty"), ["false"]);

    let twice = forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces?labelSelector=a&labelSelector=b").await;
    assert!(matches!(twice, Err(Error::BadInput(_))), "{twice:?}");
    fixture.server.assert_no_request();
}

#[tokio::test]
async fn a_caller_with_no_namespace_gets_a_selector_that_matches_none() {
    let fixture = Fixture::start().await;
    let none = fixture.visible_among(&Namespaces::new());
    let permit = fixture.permit_in("prod", "GET /api/v1/namespaces", Serving::OwnNamespaces(none)).await;
    forward(&fixture, &permit).await.unwrap();
    assert_eq!(parameter(&fixture.server.take_request(), "labelSelector"), ["!kubernetes.io/metadata.name"]);
}

/// The cluster ignores a selector on a request for one object, so the name itself must be checked.
#[tokio::test]
async fn one_namespace_is_fetched_only_if_it_is_the_callers_own() {
    let fixture = Fixture::start().await;

    assert!(forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces/billing").await.is_err());
    fixture.server.assert_no_request();

    forward_for_own_namespaces(&fixture, "GET /api/v1/namespaces/payments").await.unwrap();
    assert_eq!(fixture.server.take_request().uri().path(), "/api/v1/namespaces/payments");
}

#[tokio::test]
async fn a_401_means_that_keelward_is_unavailable_unless_it_may_be_a_pods_own() {
    let fixture = Fixture::start().await;
    let list = fixture.permit(LIST_PODS).await;
    let proxy = fixture.permit("GET /api/v1/namespaces/payments/pods/web/proxy/login").await;

    fixture.server.answer_with(StatusCode::UNAUTHORIZED);
    match forward(&fixture, &list).await {
        Err(Error::Unavailable(why)) => assert!(why.contains("refuses the gateway's own token"), "{why}"),
        other => panic!("the answer was {other:?}"),
    }
    assert_eq!(forward(&fixture, &proxy).await.unwrap(), StatusCode::UNAUTHORIZED);

    fixture.server.answer_with(StatusCode::FORBIDDEN);
    assert_eq!(forward(&fixture, &list).await.unwrap(), StatusCode::FORBIDDEN);
}
