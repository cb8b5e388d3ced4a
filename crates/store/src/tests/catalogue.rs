//! Filing and finding catalogue items.

use keelward_authority::{
    Permit,
    actions::{ChangeCatalogue, catalogue_key},
    testing::TestAuthority,
};
use keelward_policy::{Item, catalogue::ResourceType};

use super::fixtures::{ADMIN, TestDatabase, authority, on_both_databases};
use crate::{catalogue::Filed, error::Error};

on_both_databases!(only_the_items_of_the_permit_are_written_or_removed, items_are_paged_by_their_present_facets);

fn item(id: &str) -> Item {
    Item { id: Some(id.into()), ..Item::named(ResourceType::Config, id) }
}

fn key(id: &str) -> String {
    catalogue_key(ResourceType::Config, id)
}

/// An item whose body is its ID.
fn filed(id: &str, facets: &[&str]) -> Filed {
    Filed { key: key(id), body: id.into(), facets: facets.iter().map(|facet| facet.to_string()).collect() }
}

fn bodies(rows: Vec<(String, String)>) -> Vec<String> {
    rows.into_iter().map(|(_, body)| body).collect()
}

async fn permit_to_write(authority: &TestAuthority, ids: &[&str]) -> Permit<ChangeCatalogue> {
    let items: Vec<(Option<Item>, Item)> = ids.iter().map(|id| (None, item(id))).collect();
    ChangeCatalogue::push(&authority.operation(ADMIN), &authority.state(), &items).await.unwrap()
}

async fn only_the_items_of_the_permit_are_written_or_removed(db: TestDatabase) {
    let store = db.open().await;
    let authority = authority();
    let stored = async || {
        let rows = store.items(&authority.actors.automation, &[key("a"), key("b"), key("c")]).await.unwrap();
        let mut stored = bodies(rows);
        stored.sort();
        stored
    };

    let writing = permit_to_write(&authority, &["a", "b"]).await;
    let with_another = store.file_items(&writing, &[filed("a", &[]), filed("c", &[])]).await;
    assert!(matches!(with_another, Err(Error::NotCovered(_))));
    assert_eq!(stored().await, [""; 0]);
    store.file_items(&writing, &[filed("a", &[]), filed("b", &[])]).await.unwrap();
    assert_eq!(stored().await, ["a", "b"]);

    let removing = ChangeCatalogue::delete(&authority.operation(ADMIN), &authority.state(), &item("a")).await.unwrap();
    let rewritten = store.file_items(&removing, &[filed("a", &[])]).await;
    assert!(matches!(rewritten, Err(Error::NotCovered(_))));
    assert_eq!(stored().await, ["a", "b"]);
    store.file_items(&removing, &[]).await.unwrap();
    assert_eq!(stored().await, ["b"]);
}

async fn items_are_paged_by_their_present_facets(db: TestDatabase) {
    let store = db.open().await;
    let authority = authority();
    let permit = permit_to_write(&authority, &["a", "b", "c", "d"]).await;
    let items = [filed("a", &["red", "blue"]), filed("b", &["green"]), filed("c", &["blue"]), filed("d", &["red"])];
    store.file_items(&permit, &items).await.unwrap();
    let facets = ["red".to_string(), "blue".to_string()];
    let page_after = async |after: String| {
        bodies(store.items_under(&authority.actors.automation, &facets, &after, 2).await.unwrap())
    };

    assert_eq!(page_after(String::new()).await, ["a", "c"]);
    assert_eq!(page_after(key("c")).await, ["d"]);

    store.file_items(&permit, &[filed("a", &["green"])]).await.unwrap();
    assert_eq!(page_after(String::new()).await, ["c", "d"]);
}
