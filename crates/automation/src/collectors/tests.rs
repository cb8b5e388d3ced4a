use keelward_policy::{
    catalogue::ResourceType,
    object::{Kind, PlatformTarget, ScrapedObjects},
    syntax::Labels,
};
use serde_json::{Value, json};

use super::{
    collector::Collector,
    sources::{check_result, entries_from_json, entry_from_object},
};
use crate::{
    catalogue::{service::search, storage::PageRequest},
    testing::{ADMIN, TestAutomation, key},
};

/// Stores what a Scraper would, had its source answered with `body`.
async fn scrape(test: &TestAutomation, scraper: &str, body: Value) {
    let scraper = key(Kind::Scraper, scraper);
    let collector = Collector::begin(&test.automation, &scraper, "collect").unwrap();
    let found = entries_from_json(ResourceType::Config, body, &Labels::new()).unwrap();
    let entries = found.into_iter().map(|entry| collector.claim(entry, &Labels::new()).unwrap()).collect();
    collector.replace_items(entries).await.unwrap();
}

async fn config_ids(test: &TestAutomation) -> Vec<String> {
    let everything = PlatformTarget::default();
    let request = PageRequest { first: 100, after: "" };
    let page = search(&test.automation, &test.operation(ADMIN), ResourceType::Config, &everything, request).await;
    page.unwrap().items.into_iter().map(|entry| entry.id).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_replaces_and_removes_only_its_own_items() {
    let test = TestAutomation::new(&[]).await;
    test.push(ADMIN, json!([{"type": "config", "name": "db"}])).await.unwrap();

    scrape(&test, "a", json!([{"id": "db", "agent": "scraper:default/b"}])).await;
    scrape(&test, "b", json!({"items": [{"id": 7}]})).await;
    assert_eq!(config_ids(&test).await, ["db", "scraper:default/a/db", "scraper:default/b/7"]);

    scrape(&test, "b", json!([])).await;
    assert_eq!(config_ids(&test).await, ["db", "scraper:default/a/db"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_is_reported_when_it_starts_to_fail_and_not_while_it_goes_on() {
    let test = TestAutomation::new(&[]).await;
    let canary = key(Kind::Canary, "web");
    let collector = Collector::begin(&test.automation, &canary, "collect").unwrap();

    let mut reported = Vec::new();
    for error in [Some("first"), Some("second"), None, Some("third")] {
        let check = collector.claim(check_result(&canary, error.map(String::from)), &Labels::new()).unwrap();
        for change in collector.replace_items(vec![check]).await.unwrap() {
            reported.extend(change.new_failure().map(String::from));
        }
    }
    assert_eq!(reported, ["first", "third"]);
}

#[test]
fn an_answer_that_is_no_list_is_an_error_and_not_an_empty_list() {
    let read = |body| entries_from_json(ResourceType::Config, body, &Labels::new());
    assert!(read(json!({"items": []})).unwrap().is_empty());
    assert!(read(json!({"error": "try later"})).is_err());
    assert!(read(json!("<html>")).is_err());
}

#[test]
fn only_names_and_labels_are_taken_from_a_cluster_object() {
    let wanted: ScrapedObjects =
        serde_json::from_value(json!({"cluster": "prod", "apiVersion": "v1", "kind": "ConfigMap"})).unwrap();
    let object = json!({
        "metadata": {
            "name": "db",
            "namespace": "pay",
            "uid": "u1",
            "creationTimestamp": "2025-01-02T03:04:05Z",
            "labels": {"app": "web"},
            "annotations": {"last-applied": "hunter2"},
        },
        "data": {"password": "hunter2"},
    });

    let entry = entry_from_object(&wanted, &object).unwrap().checked().unwrap();

    let expected = json!({
        "type": "config",
        "id": "pay/db",
        "name": "db",
        "namespace": "pay",
        "subtype": "Kubernetes::ConfigMap",
        "agent": null,
        "tags": {"cluster": "prod"},
        "labels": {"app": "web"},
        "data": {"uid": "u1", "createdAt": "2025-01-02T03:04:05Z"},
    });
    assert_eq!(json!(entry), expected);
}
