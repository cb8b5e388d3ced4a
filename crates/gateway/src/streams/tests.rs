//! When a guard ends its stream, and when it leaves it alone.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use keelward_authority::{
    actions::{ResourceRequest, Serving},
    audit::Outcome,
    routing::Routed,
};
use keelward_fleet::{Body, BoxError};
use keelward_kubernetes::request::ApiRequest;
use keelward_policy::object::Kind;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    guard::{Basis, StreamGuard},
    guarded_body::guarded,
};
use crate::{
    cluster_request::ClusterRequest,
    testing::{ANA, TestGateway},
};

const ONE_SECOND: Duration = Duration::from_secs(1);

/// The client's side of a watch on which the cluster sends nothing.
struct Watch {
    body: Body,
    hangup: CancellationToken,
}

/// Opens a watch of pods, and checks that its guard leaves it open.
async fn open_watch(test: &TestGateway) -> Watch {
    let api_request = ApiRequest::parse(Method::GET, "/api/v1/namespaces/payments/pods", Some("watch=1")).unwrap();
    let attributes = api_request.attributes().unwrap();
    let operation = test.authority.operation(ANA);
    let state = test.authority.state();
    let routed = Routed::new(&state, &"prod".parse().unwrap(), attributes).unwrap();
    let record = ResourceRequest::decide(&operation, &routed, &api_request, Serving::Plain).unwrap().sequel();

    let hangup = CancellationToken::new();
    let link = test.gateway.fleet.link("prod").unwrap();
    let request = ClusterRequest { gateway: test.gateway.clone(), operation, link, hangup: hangup.clone() };
    let guard = StreamGuard::new(request, attributes.clone(), Basis::Whole(Serving::Plain), record);
    let silence = StreamBody::new(futures::stream::pending::<Result<Frame<Bytes>, BoxError>>()).boxed_unsync();
    let mut watch = Watch { body: guarded(silence, guard, hangup.clone()), hangup };
    assert_stays_open(test, &mut watch).await;
    watch
}

async fn assert_stays_open(test: &TestGateway, watch: &mut Watch) {
    assert!(timeout(ONE_SECOND, watch.body.frame()).await.is_err());
    assert!(!watch.hangup.is_cancelled());
    assert_eq!(test.gateway.open_streams(), 1);
}

/// The client reads nothing until it has been hung up on.
async fn assert_is_cut(test: &TestGateway, mut watch: Watch, words: &str) {
    timeout(ONE_SECOND, watch.hangup.cancelled()).await.unwrap();
    let error = watch.body.frame().await.unwrap().unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(test.gateway.open_streams(), 0);

    let records = test.authority.audit.take();
    let recorded: Vec<_> = records.iter().map(|record| (record.outcome, record.action.as_str())).collect();
    assert_eq!(recorded, [(Outcome::Ended, "k8s/pods/read")]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_outlasts_a_change_of_policy_that_leaves_its_right_and_not_one_that_takes_it() {
    let test = TestGateway::start();
    let mut watch = open_watch(&test).await;

    test.authority.overwrite(|records| {
        records.clusters.get_mut("prod").unwrap().labels.insert("region".into(), "north".into());
    });
    assert_stays_open(&test, &mut watch).await;

    test.authority.overwrite(|records| records.objects.retain(|key, _| key.kind != Kind::RoleBinding));
    assert_is_cut(&test, watch, "no binding gives").await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_when_its_cluster_is_being_removed() {
    let test = TestGateway::start();
    let watch = open_watch(&test).await;
    test.authority.overwrite(|records| records.clusters.get_mut("prod").unwrap().removing = true);
    assert_is_cut(&test, watch, "has no right in a cluster").await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_with_its_credential() {
    let test = TestGateway::start();
    let watch = open_watch(&test).await;
    test.revocation.cancel();
    assert_is_cut(&test, watch, "the token was revoked").await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_its_client_closes_leaves_the_list_and_a_record_of_its_end() {
    let test = TestGateway::start();
    let watch = open_watch(&test).await;
    timeout(ONE_SECOND, test.gateway.streams_changed()).await.unwrap();
    assert_eq!(test.gateway.take_changed_stream_pages()[&0][0].principal, ANA);

    drop(watch.body);
    timeout(ONE_SECOND, test.gateway.streams_changed()).await.unwrap();
    assert!(test.gateway.take_changed_stream_pages()[&0].is_empty());
    sleep(ONE_SECOND).await;
    assert!(!watch.hangup.is_cancelled());
    let ends: Vec<_> = test.authority.audit.take().iter().map(|record| (record.outcome, record.duration_ms)).collect();
    assert_eq!(ends, [(Outcome::Closed, Some(1000))]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_with_a_record_when_the_server_stops() {
    let test = TestGateway::start();
    let watch = open_watch(&test).await;
    test.gateway.close_streams().await;
    assert_is_cut(&test, watch, "the server is stopping").await;
}
