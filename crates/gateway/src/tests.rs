//! Whole requests, from the token to the audit record.

use http::{Request, StatusCode, request::Builder};
use keelward_authority::audit::Outcome;
use keelward_lab::check_each;
use keelward_policy::rbac::GATEWAY_GROUP;
use serde_json::{Value, json};

use crate::testing::{ANA, Exchange, GUARD_TOKEN, STRANGER, TestGateway};

const PODS: &str = "/k8s/prod/api/v1/namespaces/payments/pods";
const SECRETS: &str = "/k8s/prod/api/v1/namespaces/payments/secrets";

fn get(token: &str, path: &str) -> Builder {
    Request::get(path).header("authorization", format!("Bearer {token}"))
}

fn post(token: &str, path: &str, body: &Value) -> Request<String> {
    Request::post(path).header("authorization", format!("Bearer {token}")).body(body.to_string()).unwrap()
}

async fn send(test: &TestGateway, request: Builder) -> Exchange {
    test.send(request.body(String::new()).unwrap()).await
}

#[track_caller]
fn assert_answer(exchange: &Exchange, status: StatusCode, words: &str) {
    assert_eq!(exchange.status, status, "{exchange:?}");
    assert!(exchange.body["message"].as_str().unwrap().contains(words), "{exchange:?}");
}

#[track_caller]
fn assert_only_record(exchange: &Exchange, outcome: Outcome, action: &str) {
    let recorded: Vec<_> = exchange.records.iter().map(|record| (record.outcome, record.action.as_str())).collect();
    assert_eq!(recorded, [(outcome, action)]);
}

/// The request was allowed, and got as far as the fleet.
#[track_caller]
fn assert_forwarded(exchange: &Exchange, action: &str) {
    assert_answer(exchange, StatusCode::SERVICE_UNAVAILABLE, "the cluster is unreachable");
    assert_only_record(exchange, Outcome::Allowed, action);
}

#[tokio::test(start_paused = true)]
async fn a_request_is_forwarded_or_else_refused_with_one_record() {
    let test = TestGateway::start();
    assert_forwarded(&send(&test, get(ANA, PODS)).await, "k8s/pods/read");
    assert_forwarded(&send(&test, get(ANA, "/k8s/prod/version")).await, "gateway/discovery");

    let forbidden = StatusCode::FORBIDDEN;
    let bad_request = StatusCode::BAD_REQUEST;
    let gateway = "gateway/request";
    let cases = [
        (get(STRANGER, PODS), forbidden, "no binding gives", "k8s/pods/read"),
        (get(ANA, "/k8s/prod/api/v1/namespaces/other/pods"), forbidden, "no binding gives", "k8s/pods/read"),
        (get(ANA, PODS).header("impersonate-user", "someone"), forbidden, "--as works through Keelward only", gateway),
        (get(ANA, "/k8s/prod/metrics"), forbidden, "no action carries GET /metrics", "k8s/cluster/administer"),
        (get(STRANGER, "/k8s/prod/version"), forbidden, "has no right in a cluster named \"prod\"", gateway),
        (get(ANA, "/k8s/absent/version"), forbidden, "has no right in a cluster named \"absent\"", gateway),
        (get(ANA, &format!("{PODS}?watch=1&watch=0")), bad_request, "given twice", gateway),
        (get(ANA, "/k8s/prod/api/v1/namespaces/payments/nodes"), bad_request, "nodes are not namespaced", gateway),
    ];
    let mut results = Vec::new();
    for (request, status, words, action) in cases {
        results.push((words, status, action, send(&test, request).await));
    }
    check_each(results, |(words, status, action, exchange)| {
        assert_answer(&exchange, status, words);
        assert_only_record(&exchange, Outcome::Refused, action);
    });
}

#[tokio::test(start_paused = true)]
async fn a_reader_of_names_may_ask_for_a_table_of_secrets_and_not_for_whole_ones() {
    let test = TestGateway::start();
    let table = get(ANA, SECRETS).header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    assert_forwarded(&send(&test, table).await, "k8s/secrets/readMetadata");

    let whole = send(&test, get(ANA, SECRETS)).await;
    assert_answer(&whole, StatusCode::FORBIDDEN, "Names can be seen without it");
    assert_only_record(&whole, Outcome::Refused, "k8s/secrets/reveal");
}

#[tokio::test(start_paused = true)]
async fn can_i_says_no_to_what_would_be_refused() {
    let test = TestGateway::start();
    let path = "/k8s/prod/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let in_payments = |verb: &str, resource: &str| {
        let attributes = json!({"namespace": "payments", "verb": verb, "resource": resource});
        json!({"resourceAttributes": attributes})
    };
    let cases = [
        (json!({"nonResourceAttributes": {"verb": "get", "path": "/version"}}), true, "open to whoever"),
        (json!({"nonResourceAttributes": {"verb": "get", "path": "/metrics"}}), false, "k8s/cluster/administer"),
        (in_payments("delete", "pods"), false, "no binding gives"),
        (in_payments("get", "secrets"), false, "Names can be seen without it"),
        (in_payments("*", "widgets"), false, "no action carries * widgets"),
    ];
    let mut results = Vec::new();
    for (spec, allowed, words) in cases {
        results.push((words, allowed, test.send(post(ANA, path, &json!({"spec": spec}))).await));
    }
    check_each(results, |(words, allowed, exchange)| {
        let status = &exchange.body["status"];
        assert_eq!(status["allowed"], allowed);
        assert!(status["reason"].as_str().unwrap().contains(words));
        assert_only_record(&exchange, Outcome::Allowed, "gateway/selfReview");
    });
}

#[tokio::test(start_paused = true)]
async fn the_guard_denies_a_direct_user_what_the_policy_does_not_allow_and_never_allows() {
    let test = TestGateway::start();
    let review = |user: &str, group: &str, verb: &str| {
        let attributes = json!({"namespace": "payments", "verb": verb, "resource": "pods"});
        json!({"spec": {"user": user, "groups": [group], "resourceAttributes": attributes}})
    };
    let ana = format!("oidc:{ANA}");
    let cases = [
        (review(&ana, "system:authenticated", "list"), false),
        (review(&ana, "system:authenticated", "delete"), true),
        (review(&ana, GATEWAY_GROUP, "delete"), false),
        (review("system:kube-scheduler", "system:authenticated", "delete"), false),
    ];
    let mut results = Vec::new();
    for (question, is_denied) in cases {
        let exchange = test.send(post(GUARD_TOKEN, "/guard/prod", &question)).await;
        results.push((question, is_denied, exchange));
    }
    check_each(results, |(_, is_denied, exchange)| {
        assert_eq!(exchange.body["status"]["allowed"], false);
        assert_eq!(exchange.body["status"]["denied"] == true, is_denied);
    });

    let with_own_token = test.send(post(ANA, "/guard/prod", &review(&ana, "system:authenticated", "list"))).await;
    assert_eq!(with_own_token.status, StatusCode::UNAUTHORIZED);
    let without_spec = test.send(post(GUARD_TOKEN, "/guard/prod", &json!({}))).await;
    assert_answer(&without_spec, StatusCode::BAD_REQUEST, "not a SubjectAccessReview");
}
