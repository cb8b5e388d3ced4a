//! Writes with Keelward's own tokens.

use std::{sync::Arc, time::Duration};

use http::Method;
use jiff::Timestamp;
use keelward_authority::{Tenure, actions::ProjectorTask};
use keelward_kubernetes::installation::Account;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    api_server::{PROJECTOR_TOKEN, header_values},
    fixture::{Fixture, service_token},
};
use crate::failure::Failure;

const OWN_CONFIG_MAP: &str = "/api/v1/namespaces/keelward-system/configmaps/keelward-kubeapi-oidc";

#[track_caller]
fn assert_outside_task<T: std::fmt::Debug>(result: Result<T, Failure>) {
    let failure = result.unwrap_err();
    assert!(failure.to_string().contains("is no part of the task"), "{failure}");
}

#[tokio::test]
async fn a_writer_sends_only_the_writes_of_its_task() {
    let fixture = Fixture::start().await;
    let permit = fixture.projector_permit("prod", ProjectorTask::Configure).await;
    let connection = fixture.link.connected().await.unwrap();
    let writer = connection.writer(&permit, Account::Projector).unwrap();
    let object = json!({});

    for path in [
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/web",
        "/api/v1/namespaces/keelward-system/secrets/web",
        "/api/v1/namespaces/payments/configmaps/web",
        "/api/v1/namespaces/keelward-system/configmaps/../secrets/web",
    ] {
        assert_outside_task(writer.apply(path, &object).await);
        assert_outside_task(writer.create::<Value>(path, &object).await);
        assert_outside_task(writer.replace::<Value>(path, &object).await);
        assert_outside_task(writer.delete(path).await);
    }
    fixture.server.assert_no_request();

    writer.apply(OWN_CONFIG_MAP, &object).await.unwrap();
    let sent = fixture.server.take_request();
    assert_eq!(sent.method(), Method::PATCH);
    assert_eq!(sent.uri().path(), OWN_CONFIG_MAP);
    assert_eq!(header_values(&sent, "authorization"), [format!("Bearer {PROJECTOR_TOKEN}")]);
}

#[tokio::test]
async fn a_permit_for_another_cluster_gives_no_writer_and_stores_no_tokens() {
    let fixture = Fixture::start().await;
    let link = &fixture.link;
    let connection = link.connected().await.unwrap();

    for (cluster, is_allowed) in [("staging", false), ("prod", true)] {
        let permit = fixture.projector_permit(cluster, ProjectorTask::RenewTokens).await;
        assert_eq!(connection.writer(&permit, Account::Projector).is_ok(), is_allowed, "{cluster}");

        let token = service_token("renewed");
        let stored = link.store_tokens(&permit, &connection, token.clone(), token, Timestamp::UNIX_EPOCH).await;
        assert_eq!(stored.is_ok(), is_allowed, "{cluster}");
        let was_replaced = !link.is_newest(&connection).await.unwrap();
        assert_eq!(was_replaced, is_allowed, "{cluster}");
    }
}

#[tokio::test]
async fn a_write_under_a_tenure_goes_only_if_the_tenure_outlasts_its_timeout() {
    let fixture = Fixture::start().await;
    let permit = fixture.projector_permit("prod", ProjectorTask::SyncRbac).await;
    let connection = fixture.link.connected().await.unwrap();
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/web";
    let lasting = |seconds| Arc::new(Tenure::until(Instant::now() + Duration::from_secs(seconds)));

    let (ending, ample) = (lasting(5), lasting(600));
    let late = connection.writer(&permit, Account::Projector).unwrap().under(&ending);
    let failure = late.replace::<Value>(path, &json!({})).await.unwrap_err();
    assert!(failure.to_string().contains("lease on the cluster may end"), "{failure}");
    late.delete(path).await.unwrap_err();
    fixture.server.assert_no_request();

    let prompt = connection.writer(&permit, Account::Projector).unwrap().under(&ample);
    prompt.replace::<Value>(path, &json!({})).await.unwrap();
    let sent = fixture.server.take_request();
    assert_eq!(sent.uri().query(), Some("timeout=5s"));
    assert_eq!(header_values(&sent, "expect"), ["100-continue"]);
    assert!(ample.end(), "the write was answered, so nothing is left that could land");
}
