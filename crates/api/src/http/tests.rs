//! The routes, called in process.

use std::{net::Ipv4Addr, time::Duration};

use axum::{
    Router,
    body::{Body, to_bytes},
    response::Response,
};
use http::{Request, StatusCode, header, request::Builder};
use keelward_automation::Automation;
use keelward_control::testing::TestControl;
use keelward_helm::Helm;
use serde_json::json;
use tower::ServiceExt;

use super::{routes::router, state::ClientAddress};
use crate::services::Services;

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [ada@acme.example]}
";
const QUERY: &str = r#"{"query": "{ __typename }"}"#;
const JSON: &str = "application/json";

struct Fixture {
    router: Router,
    test: TestControl,
}

impl Fixture {
    async fn new() -> Self {
        let mut test = TestControl::new(POLICY).await;
        let control = test.control.clone();
        let helm = Helm::new(control.clone(), "helm".into(), Duration::from_secs(1));
        let automation = Automation::new(control.clone(), helm.clone(), test.automation.take().unwrap());
        Self { router: router(Services { control, helm, automation }), test }
    }

    async fn token_for(&self, who: &str) -> String {
        let admin = self.test.operation("ada@acme.example");
        let identity = self.test.control.identity();
        identity.create_token(&admin, Some(who.parse().unwrap()), None, String::new(), None).await.unwrap().secret
    }

    async fn send(&self, request: Builder, body: &str) -> Response {
        let request = request.extension(ClientAddress(Ipv4Addr::LOCALHOST.into()));
        self.router.clone().oneshot(request.body(Body::from(body.to_string())).unwrap()).await.unwrap()
    }
}

async fn text_of(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().to_vec()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn graphql_takes_a_token_and_json() {
    let fixture = Fixture::new().await;
    let token = fixture.token_for("ana@acme.example").await;
    let cases = [
        (token.as_str(), JSON, QUERY, StatusCode::OK),
        (token.as_str(), "Application/JSON; charset=utf-8", QUERY, StatusCode::OK),
        ("kw_unknown", JSON, QUERY, StatusCode::UNAUTHORIZED),
        (token.as_str(), "text/plain", QUERY, StatusCode::BAD_REQUEST),
        (token.as_str(), JSON, "{", StatusCode::BAD_REQUEST),
    ];
    for (token, content_type, body, expected) in cases {
        let request = Request::post("/graphql")
            .header(header::AUTHORIZATION, format!("Bearer {token}"))
            .header(header::CONTENT_TYPE, content_type);
        let response = fixture.send(request, body).await;
        assert_eq!(response.status(), expected, "{content_type} {body}");
        assert_eq!(response.headers()[header::CACHE_CONTROL], "no-store");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_console_cookie_works_until_it_is_signed_out() {
    let fixture = Fixture::new().await;
    let typed = json!({"token": fixture.token_for("ana@acme.example").await}).to_string();
    let opened = fixture.send(Request::post("/auth/session").header(header::CONTENT_TYPE, JSON), &typed).await;
    let (cookie, attributes) = opened.headers()[header::SET_COOKIE].to_str().unwrap().split_once(';').unwrap();
    for attribute in ["HttpOnly", "Secure", "SameSite=Strict"] {
        assert!(attributes.contains(attribute), "{attributes}");
    }
    let query = || Request::post("/graphql").header(header::COOKIE, cookie).header(header::CONTENT_TYPE, JSON);
    assert_eq!(fixture.send(query(), QUERY).await.status(), StatusCode::OK);

    let closed = fixture.send(Request::delete("/auth/session").header(header::COOKIE, cookie), "").await;

    assert!(closed.headers()[header::SET_COOKIE].to_str().unwrap().contains("Max-Age=0"));
    assert_eq!(fixture.send(query(), QUERY).await.status(), StatusCode::UNAUTHORIZED);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_device_is_told_to_wait_only_for_a_code_that_it_was_given() {
    let fixture = Fixture::new().await;
    let form = |path: &str| Request::post(path).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let codes = text_of(fixture.send(form("/auth/device/code"), "").await).await;
    let codes: keelward_identity::DeviceCode = serde_json::from_str(&codes).unwrap();

    for (code, expected) in [(codes.device_code.as_str(), "authorization_pending"), ("unknown", "invalid_grant")] {
        let grant = format!("grant_type=urn:ietf:params:oauth:grant-type:device_code&device_code={code}");
        let answer = text_of(fixture.send(form("/auth/token"), &grant).await).await;
        assert!(answer.contains(expected), "{answer}");
    }
}
