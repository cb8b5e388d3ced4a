//! Objects as a client sees them.

use async_graphql::{EmptyMutation, EmptySubscription, ObjectType, Schema};
use keelward_authority::Error;
use keelward_kubernetes::masking::mask_secret;
use keelward_lab::check_each;
use serde_json::{Value, json};

use super::{configuration::Secret, pods::Pod, summary::Summary, workloads::Workload};

/// The answer to a query for some fields of an object.
async fn shown<T: Summary + ObjectType + 'static>(plural: &str, object: &Value, query: &str) -> Value {
    let schema = Schema::new(T::read(plural, object).unwrap(), EmptyMutation, EmptySubscription);
    let response = schema.execute(query).await;
    assert!(response.errors.is_empty(), "{:?}", response.errors);
    response.data.into_json().unwrap()
}

#[tokio::test]
async fn a_secret_is_read_whole_and_masked() {
    let whole = json!({"metadata": {"name": "db"}, "type": "Opaque", "data": {"word": "cGxhbnRlZA=="}});
    let masked = mask_secret(whole.clone()).unwrap();
    for (secret, value) in [(whole, "cGxhbnRlZA=="), (masked, "(hidden)")] {
        let answer = shown::<Secret>("secrets", &secret, "{ name secretType data }").await;
        assert_eq!(answer, json!({"name": "db", "secretType": "Opaque", "data": {"word": value}}));
    }
}

#[tokio::test]
async fn each_kind_of_workload_is_counted_by_its_own_fields() {
    let pod = json!({"containers": [{"name": "web", "image": "shop:1"}]});
    let workload = json!({
        "metadata": {"name": "shop"},
        "spec": {"replicas": 3, "template": {"spec": pod}},
        "status": {"readyReplicas": 2, "desiredNumberScheduled": 7, "numberReady": 6},
    });
    let cases =
        [("deployments", "Deployment", 3, 2), ("statefulsets", "StatefulSet", 3, 2), ("daemonsets", "DaemonSet", 7, 6)];
    for (plural, kind, desired, ready) in cases {
        let answer = shown::<Workload>(plural, &workload, "{ kind desired ready updated images }").await;
        assert_eq!(
            answer,
            json!({"kind": kind, "desired": desired, "ready": ready, "updated": 0, "images": ["shop:1"]})
        );
    }
}

fn printed() -> Value {
    json!({"Ready": "1/2", "Status": "Init:Error", "Restarts": "3 (5m ago)"})
}

#[tokio::test]
async fn a_pod_has_the_api_servers_status_and_kubectls_default_container() {
    let spec = json!({"containers": [{"name": "proxy"}, {"name": "web"}], "initContainers": [{"name": "migrate"}]});
    let mut pod =
        json!({"metadata": {"name": "web"}, "spec": spec, "status": {"phase": "Pending"}, "printed": printed()});
    assert_eq!(
        shown::<Pod>("pods", &pod, "{ status readyContainers totalContainers restarts initContainers }").await,
        json!({"status": "Init:Error", "readyContainers": 1, "totalContainers": 2, "restarts": 3, "initContainers": ["migrate"]})
    );
    for (annotated, expected) in [("web", "web"), ("gone", "proxy")] {
        pod["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/default-container": annotated});
        assert_eq!(shown::<Pod>("pods", &pod, "{ defaultContainer }").await["defaultContainer"], expected);
    }
}

#[test]
fn an_object_that_cannot_be_read_is_an_error_that_quotes_no_value() {
    assert!(Pod::read("pods", &json!({"metadata": {"name": "web"}, "spec": {}, "printed": printed()})).is_ok());
    let cases = [
        Value::Null,
        json!({"metadata": {}, "spec": {}, "printed": printed()}),
        json!({"metadata": {"name": "web"}, "spec": {}}),
        json!({"metadata": {"name": "web"}}),
        json!({"metadata": {"name": "web"}, "spec": {"containers": "planted"}}),
        json!({"kind": "Status", "metadata": {"name": "web"}, "spec": {}}),
    ];
    check_each(cases, |object| {
        assert!(matches!(Pod::read("pods", &object), Err(Error::Unavailable(why)) if !why.contains("planted")));
    });
}
