use keelward_authority::{Error, Result};
use keelward_lab::check_each;
use keelward_policy::{catalogue::ResourceType, object::PlatformTarget};
use serde_json::{Value, json};

use super::{
    entry::Entry,
    service::{delete, get, search},
    storage::PageRequest,
};
use crate::testing::{ADMIN, ANA, TestAutomation, grant, object};

/// Ana may read and change the configs that are not tagged `env=prod`. No facet stands for those, so her searches
/// read past the others.
async fn ana_outside_prod() -> TestAutomation {
    let changes = "platform/config/create, platform/config/update, platform/config/delete";
    let role_in =
        |scope, actions| format!("{{rules: [{{name: r, actions: [{actions}], resource: {{scopeRef: {scope}}}}}]}}");
    TestAutomation::new(&[
        object("Scope", "safe", r#"{targets: [{config: {tagSelector: "env!=prod"}}]}"#),
        object("Role", "safe", &role_in("safe", "platform/config/read")),
        object("RoleBinding", "safe", &format!("{{role: safe, subjects: {{people: [{ANA}]}}}}")),
        // A change can be allowed only on the whole type, and then denied on a part.
        grant("changes", &format!("people: [{ANA}]"), changes),
        object("Scope", "prod", r#"{targets: [{config: {tagSelector: "env=prod"}}]}"#),
        object("Role", "prod", &role_in("prod", changes)),
        object("RoleBinding", "prod", &format!("{{deny: true, role: prod, subjects: {{people: [{ANA}]}}}}")),
    ])
    .await
}

fn config(name: &str, env: &str) -> Value {
    json!({"type": "config", "name": name, "tags": {"env": env}})
}

/// The IDs on each page of a search for every config.
async fn pages(test: &TestAutomation, who: &str, first: usize) -> Result<Vec<Vec<String>>> {
    let everything = PlatformTarget::default();
    let mut pages = Vec::new();
    let mut after = String::new();
    loop {
        let request = PageRequest { first, after: &after };
        let page = search(&test.automation, &test.operation(who), ResourceType::Config, &everything, request).await?;
        pages.push(page.items.into_iter().map(|entry| entry.id).collect());
        match page.next {
            Some(next) => after = next,
            None => return Ok(pages),
        }
    }
}

#[test]
fn an_item_is_stored_with_every_field_and_a_default_id() {
    let entry = Entry::parse(json!({"type": "config", "name": "db", "namespace": "pay"})).unwrap();
    assert_eq!(
        serde_json::to_string(&entry).unwrap(),
        r#"{"type":"config","id":"pay/db","name":"db","namespace":"pay","subtype":null,"agent":null,"tags":{},"labels":{},"data":null}"#
    );
}

#[test]
fn an_item_outside_the_limits_is_refused() {
    assert!(Entry::parse(json!({"type": "config", "name": "x".repeat(700)})).is_ok());
    let cases = [
        ("single lines", json!({"type": "config", "name": "x".repeat(701)})),
        ("single lines", json!({"type": "config", "name": "db", "labels": {"a": "two\nlines"}})),
        ("needs a name", json!({"type": "config", "name": "", "id": "db"})),
        ("its type", json!({"type": "playbook", "name": "db"})),
        ("KiB of data", json!({"type": "config", "name": "db", "data": "x".repeat(256 << 10)})),
    ];
    check_each(cases, |(words, item)| {
        let error = Entry::parse(item).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_hold_every_readable_item_once_and_no_other() {
    let test = ana_outside_prod().await;
    let mut items = Vec::new();
    for number in 10..50 {
        items.push(config(&format!("c{number}"), if number % 10 == 0 { "dev" } else { "prod" }));
    }
    test.push(ADMIN, Value::Array(items)).await.unwrap();

    assert_eq!(pages(&test, ANA, 2).await.unwrap(), [["c10", "c20"], ["c30", "c40"]]);
    assert_eq!(pages(&test, ADMIN, 7).await.unwrap().concat().len(), 40);
    assert!(matches!(pages(&test, "stranger@x.example", 2).await, Err(Error::Refused(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_that_would_take_over_a_hidden_item_writes_nothing() {
    let test = ana_outside_prod().await;
    test.push(ADMIN, json!([config("db", "prod")])).await.unwrap();

    let outcome = test.push(ANA, json!([config("cache", "dev"), config("db", "dev")])).await;
    assert!(matches!(outcome, Err(Error::Refused(_))), "{outcome:?}");
    assert_eq!(pages(&test, ADMIN, 10).await.unwrap(), [["db"]]);

    test.push(ANA, json!([config("cache", "dev")])).await.unwrap();
    assert_eq!(pages(&test, ADMIN, 10).await.unwrap(), [["cache", "db"]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hidden_item_can_be_neither_read_nor_deleted() {
    let test = ana_outside_prod().await;
    test.push(ADMIN, json!([config("db", "prod"), config("toy", "dev")])).await.unwrap();
    let ana = test.operation(ANA);

    assert!(matches!(get(&test.automation, &ana, ResourceType::Config, "db").await, Err(Error::Refused(_))));
    assert!(matches!(delete(&test.automation, &ana, ResourceType::Config, "db").await, Err(Error::Refused(_))));

    get(&test.automation, &ana, ResourceType::Config, "toy").await.unwrap();
    delete(&test.automation, &ana, ResourceType::Config, "toy").await.unwrap();
    assert_eq!(pages(&test, ADMIN, 10).await.unwrap(), [["db"]]);
}
